"""Bring a run that an earlier release stored, in a file or in the history, up to date."""

import json
import re

import pandas as pd

from ..data._row import CheckRecord
from ..frame._build_frame import folded
from ..frame._columns import SCORE, checks_cell, metadata_column, owner_of, quoted_name

_OLD_NOT_RUN = "not run: "  # before the column `not_run`, the error of such a row started like this
_OLD_CHECK = re.compile(r"(.+?):([0-9a-f]{6})(?:, |$)", re.DOTALL)
_SAFETY_RULES = ("no_personal_data", "no_promises", "no_invented_ids")
# The columns that each format added. In an older file, a column of such a name is a field of the items.
_NEW_COLUMNS = {
    2: ("messages", "metadata", "reasoning", "reasoning_shown", "fields_read"),
    3: (
        *("git_commit", "git_changes", "stopped_after", "stopped_by", "asked_again", "baseline_grades"),
        *("left_out", "best_accepted", "is_record", "not_run"),
    ),
    4: ("further_answers", "judge_requests", "failed_call", "fields_unread"),
}


def file_up_to_date(run: pd.DataFrame, version: int) -> pd.DataFrame:
    taken_since = [name for added_in, names in _NEW_COLUMNS.items() if added_in > version for name in names]
    run = run.rename(columns={name: metadata_column(name, run.columns) for name in taken_since})
    if version == 1 or "directions" not in run:
        return up_to_date(run, version, "")
    directions = max(run.pop("directions").fillna(""), default="")
    return up_to_date(run, version, directions)


def up_to_date(run: pd.DataFrame, version: int, directions: str) -> pd.DataFrame:
    """`directions` is the JSON in which formats 2 and 3 said which way each check's score is better."""
    if version < 3:
        run = _to_format_3(run)
    if "checks" in run and "item_hash" in run:
        better = json.loads(directions or "{}")
        run["checks"] = run["checks"].map({cell: _checks(cell, better, run) for cell in run["checks"].unique()})
    return folded(run)


def _to_format_3(run: pd.DataFrame) -> pd.DataFrame:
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


def _checks(cell: str, better: dict[str, str | None], run: pd.DataFrame) -> str:
    """Rewrite a `checks` cell, which listed only the whole run's checks, as "NAME:HASH, NAME:HASH"."""
    settings = dict(_OLD_CHECK.findall(cell))
    for score in (name.removeprefix(SCORE) for name in map(str, run.columns) if name.startswith(SCORE)):
        part = score.removeprefix(owner_of(score, settings))
        if not part or part[1:].isdigit():  # `regex_2` is another check than `regex`
            settings.setdefault(score, "")
    records = {}
    for name in settings:
        if name not in ("must", "must_not"):
            layer = "safety" if owner_of(name, _SAFETY_RULES) in _SAFETY_RULES else ""
            records[name] = CheckRecord(layer, settings[name], better.get(name))  # type: ignore[arg-type]
        if quoted_name(name) != name:
            for column in run.filter(["failed", "measures"]):
                run[column] = run[column].str.replace(name, quoted_name(name))
    return checks_cell(records)
