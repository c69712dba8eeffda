"""Take a run as users give it: a frame, a saved file, or a name or id from the history."""

import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from ...errors import EvalkitError, join_limited
from ..frame._build_frame import stack
from ..frame._run import Run, as_run

RunLike: TypeAlias = pd.DataFrame | str | int | Path
Runs: TypeAlias = RunLike | Sequence[RunLike] | Mapping[str, RunLike]


def find_run(given: object, role: str = "run") -> pd.DataFrame:
    """Return the run itself, or load the one that a path, name or id refers to."""
    if isinstance(given, numbers.Integral):  # such as a cell of `list_runs`
        given = int(given)
    if isinstance(given, str | int | Path):
        from ._run_files import load_run

        given = load_run(given)
    return as_run(given, role)


def one_run(given: object, role: str) -> Run:
    """Find a run, and refuse a matrix."""
    if isinstance(given, Run):
        return given
    frame = find_run(given, role)
    if len(names := frame["run"].unique()) > 1:
        raise EvalkitError(
            f"The {role} holds several runs ({join_limited(names)}). Pick one: frame[frame.run == {names[0]!r}]."
        )
    return Run(frame)


def find_runs(given: Runs) -> dict[str, pd.DataFrame]:
    """Return each run by its name, from a matrix, a list of runs and matrices, or a dict from names to runs."""
    if isinstance(given, Mapping):
        frames = [find_run(run).assign(run=str(name)) for name, run in given.items()]
    else:
        frames = [_named_as_asked(run) for run in (given if isinstance(given, list | tuple | pd.Series) else [given])]
    if not frames:
        raise EvalkitError("There are no runs. Pass the frame from run_matrix, or a list of runs or of their names.")
    found: dict[str, pd.DataFrame] = {}
    for frame in frames:
        if frame.empty:
            raise EvalkitError("The run has no rows.")
        for name, part in frame.groupby("run", sort=False):
            if str(name) in found:
                raise EvalkitError(
                    f"Two runs are named {name!r}. Give each its own name, as in {{'a': run, 'b': other}}."
                )
            found[str(name)] = part.reset_index(drop=True)
    return found


def find_matrix(given: Runs, role: str = "run") -> pd.DataFrame:
    """Return one or more runs as one frame, in which the `run` column tells them apart."""
    if isinstance(given, list | tuple | pd.Series | Mapping):
        return stack(list(find_runs(given).values()))
    return find_run(given, role)


def _named_as_asked(given: object) -> pd.DataFrame:
    """Name a run after the id or file that it was asked for by, since many runs of one app share their name."""
    frame = find_run(given)
    if isinstance(given, pd.DataFrame) or frame["run"].nunique() != 1:
        return frame
    return frame.assign(run=str(given) if isinstance(given, str | Path) else f"{frame['run'][0]} (run {given})")
