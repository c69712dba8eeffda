"""Check the runs that the cost functions take, and give every run the same columns."""

import math

import pandas as pd

from ..engine.data._reply import COUNTS
from ..engine.frame._run import Run
from ..engine.store._find_runs import Runs, find_run, find_runs
from ..errors import EvalkitError, join_limited

WHAT_IF = "what-if:"
_NAMES = ("model", "served_model", "price", "tools")


def measured(run: object) -> pd.DataFrame:
    """Give a run every column of tokens, money and time. NaN means unknown."""
    frame = find_run(run)
    if frame.empty:
        raise EvalkitError("The run has no rows.")
    for name in (*COUNTS, *(name for name in ("judge_cost", "first_try_cost") if name in frame)):
        given = frame[name] if name in frame else pd.Series(math.nan, frame.index)
        frame[name] = values = pd.to_numeric(given, errors="coerce").astype(float)
        if (bad := given.notna() & ~values.between(0, math.inf, inclusive="left")).any():
            raise EvalkitError(
                f"{name} must be a number of 0 or more, or empty if unknown, "
                f"but item {frame['id'][bad].tolist()[0]!r} has {given[bad].tolist()[0]!r}."
            )
    frame = frame.fillna({"first_try_cost": 0.0})  # blank in a run that was stacked with an escalation
    return frame.assign(**frame.reindex(columns=_NAMES).astype("string").fillna("").astype("str"))


def named_runs(runs: Runs) -> dict[str, pd.DataFrame]:
    """Find each run by its name, from a matrix, a list of runs and matrices, or a dict from names to runs."""
    return {name: measured(run) for name, run in find_runs(runs).items()}


def single_run(run: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    runs = named_runs(run)
    if len(runs) > 1:
        raise EvalkitError(
            f"Expected one run, but the frame holds {join_limited(runs)}. Pick one: frame[frame.run == NAME]."
        )
    return runs.popitem()


def same_checks(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return Run(first).shared_checks == Run(second).shared_checks


def what_if(frame: pd.DataFrame, kind: str, name: str) -> pd.DataFrame:
    """Mark a run as worked out from recorded ones."""
    return frame.assign(run=name, source=f"{WHAT_IF}{kind}", spent=0.0)
