"""Three switches over the timeline of bad changes."""

import plotly.graph_objects as go

from .. import drift, plots
from ..engine.utils import markup
from ._live import Control, Live

_SWITCHES = {"eval_set": "Eval set", "monitoring": "Monitoring", "pinned": "Pinned version"}


def timeline(changes: drift.Changes, *, cost_per_person: float | None = None) -> Live:
    """Switch each defence on or off, and see who notices each change, when, and how many people it reaches."""
    unguarded = drift.simulate(changes)

    def draw(**defences: bool) -> tuple[str, go.Figure]:
        outcome = drift.simulate(unguarded, cost_per_person=cost_per_person, **defences)
        people, most = outcome["people"].sum(), unguarded["people"].sum()
        tiles = [
            ("customers hit", f"{people:,.0f}", f"{most:,.0f} with no defence", "good" if people < most else "bad"),
            ("stopped before release", outcome["found_day"].isna().sum(), f"of {len(outcome)} changes", "flat"),
        ]
        if cost_per_person is not None:
            tiles.append(
                ("cost", markup.dollars(outcome["cost"].sum()), f"{markup.dollars(cost_per_person)} each", "flat")
            )
        return markup.tiles(tiles), plots.timeline(outcome)

    return Live(draw, {name: Control(label) for name, label in _SWITCHES.items()})
