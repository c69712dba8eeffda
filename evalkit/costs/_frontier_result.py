"""`Frontier`: the configurations side by side, the one to choose, and how that reads."""

import math
from dataclasses import dataclass

import pandas as pd

from ..engine.utils import markup
from ..engine.utils.markup import percent, signed
from ..engine.utils.validate import require_between
from ..errors import plural
from ._usage import DAYS_IN_MONTH

_TONES = {"within": "good", "worse": "bad", "not shown": "warn", "stopped": "warn"}


@dataclass(frozen=True, repr=False, eq=False)
class Frontier(markup.HtmlRepr):
    """The result of `frontier`. `table` has a row for each run, indexed by name.

    `choice` names the cheapest run that is shown to keep the quality and to cost less, or is None.
    """

    table: pd.DataFrame
    baseline: str
    margin: float
    n: int
    tried: int
    notes: list[str]

    @property
    def choice(self) -> str | None:
        savings = self.table["saving"][(self.table["verdict"] == "within") & (self.table["least_saving"] > 0)]
        return str(savings.idxmax()) if len(savings) else None

    def cheapest_above(self, floor: float) -> str | None:
        """Find the cheapest configuration, the baseline included, that is shown to pass at least this share of items."""
        require_between(0, 1, floor=floor)
        costs = self.table["cost_per_answer"][self.table["at_least"] >= floor].dropna()
        return str(costs.idxmin()) if len(costs) else None

    def bill(self, per_day: float | None = None) -> pd.DataFrame:
        """Return dollars with `low` and `high`, for 1,000 answers or for a month at `per_day` answers a day."""
        require_between(0, per_day=per_day or 0)
        each = self.table[["cost_per_answer", "cost_low", "cost_high"]].set_axis(["dollars", "low", "high"], axis=1)
        return each * (1000 if per_day is None else per_day * DAYS_IN_MONTH)

    @property
    def sentence(self) -> str:
        claim = f"shown to be within {100 * self.margin:g} points of {self.baseline!r} on {plural(self.n, 'item')}"
        if self.choice is not None:
            return (
                f"Choose {self.choice!r}: it costs {percent(self.table['saving'][self.choice])} less, and is {claim}."
            )
        if math.isnan(self.table["cost_per_answer"][self.baseline]):
            return f"No saving can be shown, because the cost of {self.baseline!r} is unknown."
        if ((self.table["verdict"] == "within") & (self.table["saving"] > 0)).any():
            return f"Keep {self.baseline!r}: no configuration that keeps the quality is shown to cost less."
        return f"Keep {self.baseline!r}: no cheaper configuration is {claim}."

    def rows(self, per_day: float | None = None) -> tuple[list[str], list[list[str]]]:
        """Write the table as people read it: a header, and a row of text for each configuration."""
        money = "cost per 1,000" if per_day is None else "cost per month"
        header = ["configuration", "pass rate", money, "median time", "p95 time", "change in points", "verdict"]
        rows = []
        for (name, row), dollars in zip(self.table.iterrows(), self.bill(per_day)["dollars"], strict=True):
            change, low, high = (signed(100 * row[part]) for part in ("difference", "worst_case", "best_case"))
            said = "" if name == self.baseline else f"{change} ({low} to {high})"
            times = [_seconds(row[f"{part}_latency_s"]) for part in ("median", "p95")]
            rows.append([str(name), percent(row["pass_rate"]), markup.dollars(dollars), *times, said, row["verdict"]])
        return header, rows

    def __str__(self) -> str:
        header, rows = self.rows()
        listing = pd.DataFrame(rows, columns=header).to_string(index=False)
        return markup.printable("\n".join([self.sentence, listing, *self.notes]))

    def html(self) -> str:
        header, rows = self.rows()
        listing = markup.table(
            header, [(*row[:-1], markup.tag("b", row[-1], kind=_TONES.get(row[-1], ""))) for row in rows]
        )
        allowed = f"The range of each change allows for {plural(self.tried, 'configuration')} tried."
        banner = markup.banner(self.sentence, "flat" if self.choice is None else "good", *self.notes)
        return banner + listing + markup.paragraph(allowed, "muted")


def _seconds(value: float) -> str:
    return "unknown" if math.isnan(value) else "no answer" if math.isinf(value) else f"{value:,.2f} s"
