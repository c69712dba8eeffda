"""What every kind of report says: the items in order of interest, the runs' ranks, and their usage."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.analysis._comparison import Comparison
from ..engine.analysis._pairs import pair
from ..engine.analysis._summarize import cost_columns, stopped_remark
from ..engine.analysis._verdict import Verdict
from ..engine.frame._run import Run, as_run
from ..engine.utils.markup import dollars, percent


class Findings(NamedTuple):
    """A verdict for each run, the comparisons to show, and the rows of the ranking, if any, under its header."""

    verdicts: list[Verdict]
    comparisons: list[Comparison]
    ranking: list[list[str]]

    def named(self) -> list[tuple[str, Verdict]]:
        """Pair each verdict with its run's name, which a lone run does not need."""
        return [(name_of(verdict.run) if len(self.verdicts) > 1 else "", verdict) for verdict in self.verdicts]


def items_of(run: pd.DataFrame, comparison: Comparison | None) -> pd.DataFrame:
    """List `compare`'s table with the items that matter first, by `priority`, and each one's `position` there.

    `result` says how each item did in this run. `status` is `compare`'s class or, with no baseline, the result.
    """
    run = as_run(run)
    table = comparison.table if comparison else pair(Run(run), Run(run))
    rows = table["row_after"].to_numpy()
    tests: list[Any] = [
        rows < 0,
        table["errors_after"] > 0,
        np.append(Run(run).ungraded, False)[rows],
        table["after"] == 1,
    ]
    result = np.select(tests, np.array(["", "error", "ungraded", "passed"], object), "failed")
    change = table["change"].to_numpy(object)
    urgent = [change == "regressed", result == "error", change != "unchanged", result == "failed"]
    table = table.assign(
        result=result, status=change if comparison else result, priority=np.select(urgent, range(4), 4)
    )
    return table.sort_values("priority", kind="stable").reset_index(names="position")


def name_of(run: pd.DataFrame) -> str:
    return str(run["run"].iloc[0]) if len(run) else ""


def ranking_table(ranking: pd.DataFrame) -> list[list[str]]:
    """Word `rank`'s table, with a header row."""
    rows = [["run", "pass rate", "95% interval", "rank"]]
    for row in ranking.to_dict("records"):
        rate = percent(row["pass_rate"]) + stopped_remark(row.get("stopped_after"))
        places = " to ".join(dict.fromkeys(str(row[end]) for end in ("best_rank", "worst_rank")))
        rows.append([str(row["run"]), rate, f"{percent(row['low'])} to {percent(row['high'])}", places])
    return rows


def usage(run: pd.DataFrame) -> str:
    """Word the tokens and money in one line, or return "" if the run reports neither."""
    if run.empty:
        return ""
    totals, parts = {name: costs.sum(skipna=False) for name, costs in cost_columns(run).items()}, []
    if "input_tokens" in run and "output_tokens" in run and run["input_tokens"].notna().any():
        parts.append(f"{run['input_tokens'].sum():,.0f} tokens in and {run['output_tokens'].sum():,.0f} out")
    if parts or ("cost" in run and run["cost"].notna().any()):
        parts.append(f"cost of the answers: {dollars(totals.get('cost', float('nan')))}")
    if "judge_cost" in totals:
        parts.append(f"cost of judging: {dollars(totals['judge_cost'])}")
    if parts and "spent" in totals:
        parts.append(f"spent when it ran: {dollars(totals['spent'])}")
    return f"Usage: {'; '.join(parts)}." if parts else ""
