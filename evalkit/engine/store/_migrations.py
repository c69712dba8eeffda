"""Bring a run that an earlier release stored, in a file or in the history, up to date."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_OLD_NOT_RUN = "not run: "  # before the column `not_run`, the error of such a row started like this


def to_format_3(run: "pd.DataFrame") -> "pd.DataFrame":
    """Update a run of format 1 or 2."""
    if "error" in run and (never_called := run["error"].astype(str).str.startswith(_OLD_NOT_RUN)).any():
        run["not_run"] = never_called
    if "source" not in run or not (by_function := run["source"].astype(str).str.startswith("function:")).any():
        return run
    # A function that reported no tools or sources had none. Now a blank cell means that they are unknown.
    answered = by_function & (run["answer"].ne("") | run["error"].eq(""))
    for name in ("tools", "sources"):
        cells = run[name] if name in run else run["answer"].str[:0]
        run[name] = cells.mask(answered & cells.eq(""), "[]")
    return run
