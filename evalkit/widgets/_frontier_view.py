"""What `costs.frontier` chose, under a quality floor and a traffic slider."""

import math

import plotly.graph_objects as go

from .. import costs, plots
from ..engine.store._find_runs import Runs
from ..engine.utils import markup
from ..engine.utils.markup import dollars, percent
from ..engine.utils.validate import require_between
from ._live import Control, Live, read_share

_TRAFFIC = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]


def frontier(result: costs.Frontier | Runs, *, per_day: int = 1000) -> Live:
    """Show what `costs.frontier` chose, with controls for the answers a day and for the lowest pass rate to accept."""
    require_between(1, per_day=per_day)
    found = result if isinstance(result, costs.Frontier) else costs.frontier(result)
    table, kept = found.table, found.baseline if found.choice is None else found.choice
    row = table.to_dict("index")[kept]

    def draw(floor: float, per_day: int) -> tuple[str, go.Figure]:
        bills = found.bill(per_day)["dollars"]
        failing, at_most = (per_day * (1 - row[rate]) for rate in ("pass_rate", "at_least"))
        tiles = [
            ("a month", dollars(bills[kept]), f"{per_day:,} answers a day", "flat"),
            ("saved", dollars(bills[found.baseline] - bills[kept]), f"against {found.baseline!r}", "flat"),
            ("pass rate", percent(row["pass_rate"]), f"at least {percent(row['at_least'])}", "flat"),
            ("failed answers a day", f"{failing:,.0f}", f"at most {at_most:,.0f}", "flat"),
        ]
        verdict = markup.banner(found.sentence, "flat" if found.choice is None else "good")
        text = verdict + markup.tiles(tiles) + _against_floor(found, kept, floor)
        return text, plots.frontier(found, floor=floor, per_day=per_day)

    start = max(0, math.floor(200 * (table["at_least"][found.baseline] - found.margin)))
    lowest = min(start, 20 * math.floor(10 * table["at_least"].min()))
    floor = Control("Quality floor", start / 200, [step / 200 for step in range(lowest, 201)], percent, read_share)
    return Live(draw, {"floor": floor, "per_day": Control("Answers a day", per_day, _TRAFFIC)})


def _against_floor(found: costs.Frontier, kept: str, floor: float) -> str:
    """Say whether the choice clears the floor. Any other configuration that does comes with the table's verdict on it."""
    clears, cheapest = found.table["at_least"][kept] >= floor, found.cheapest_above(floor)
    headline = f"{kept!r} is {'shown' if clears else 'not shown'} to pass at least {percent(floor)}."
    if cheapest is None:
        most = percent(found.table["at_least"].max())
        detail = f"No configuration of known cost is. The highest pass rate that {found.n:,} items can show is {most}."
    elif cheapest == kept:
        detail = "No cheaper configuration is."
    else:
        detail = f"The cheapest that clears it is {cheapest!r}."
        if found.table["verdict"][cheapest] in ("worse", "not shown"):
            detail += f" That is not shown to be within {100 * found.margin:g} points of {found.baseline!r}."
    return markup.banner(headline, "flat" if clears else "warn", detail)
