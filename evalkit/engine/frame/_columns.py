"""The names of a run's columns, and how lists and checks are spelt in its cells."""

import csv
import dataclasses
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from ..data._as_check import LAYERS, Item, field_key
from ..data._item import CORE_KEYS
from ..data._reply import COUNTS, STRUCTURED
from ..data._row import CheckRecord
from ..utils.json_data import to_json

Cells = dict[str, Any]
SCORE, WHY = "score_", "why_"
VERDICT_COLUMNS = ("ok", "missing", "reason", "answer", "error")
GRADE_COLUMNS = (*LAYERS, "failed", "measures")
CALL_COLUMNS = (
    *("model", "served_model", "latency_s", "input_tokens", "output_tokens"),
    *("cost", "judge_cost", "spent", "cached"),
)
DETAIL_COLUMNS = (
    *("cache_age_s", "judge_cache_age_s", "cached_tokens", "reasoning_tokens"),
    *(*STRUCTURED, "reasoning", "reasoning_shown", "is_record", "not_run", "judge_requests"),
)
SETUP_COLUMNS = (
    *("source", "prompt", "system", "variables", "settings", "price", "judge_model", "checks", "fields_read"),
    *("git_commit", "git_changes", "stopped_after", "stopped_by", "left_out", "failed_call", "fields_unread"),
)
# No frame that users get has `asked_again`. It marks the further answers while they are laid out as rows.
CHALLENGE_COLUMNS = ("asked_again", "further_answers", "baseline_grades")
OPTIONAL_COLUMNS = (*CALL_COLUMNS, *DETAIL_COLUMNS, *CHALLENGE_COLUMNS, *SETUP_COLUMNS)
_ITEM_COLUMNS = ("id", "question", "expected", "item_hash")
OWN_COLUMNS = frozenset(
    (*_ITEM_COLUMNS, "run", "repeat", "best_accepted", *VERDICT_COLUMNS, *GRADE_COLUMNS, *OPTIONAL_COLUMNS)
)
NUMBER_COLUMNS = frozenset((*COUNTS, "judge_cost", "spent", "cache_age_s", "judge_cache_age_s"))
FLAG_COLUMNS = ("ok", "cached", "reasoning_shown", "is_record", "asked_again", "not_run")
BETWEEN_PHRASES = " | "
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|^ ')


def is_own_column(name: str) -> bool:
    """Tell whether the kit writes this column. Every other column of a run is the items' metadata."""
    return name in OWN_COLUMNS or is_check_column(name)


def is_check_column(name: str) -> bool:
    return name.startswith((SCORE, WHY))


def metadata_column(key: str, keys: Iterable[str]) -> str:
    """Name the column of an item's field, which gives way to the kit's own columns and to the other `keys`."""
    name = key
    while is_own_column(name) or (name != key and name in keys):
        name = f"item_{name}"
    return name


def metadata_columns_among(names: Iterable[str], items: Sequence[Item]) -> list[str]:
    """Find the columns of those fields that the items have, however they spell them."""
    wanted = set(map(field_key, names))
    fields = keys_of(items) if wanted else {}
    return sorted(metadata_column(key, fields) for key in fields if key not in CORE_KEYS and field_key(key) in wanted)


def keys_of(dicts: Iterable[Mapping[str, Any]]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, dicts))))


def quoted_name(name: str) -> str:
    """Spell a check's name for `failed` or `measures`, which are lists as in a CSV file."""
    return '"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name


def failed_checks(cell: str) -> list[str]:
    """List the names in a row's `failed` or `measures`."""
    return next(csv.reader([cell], skipinitialspace=True))


def missing_phrases(cell: str) -> list[str]:
    """List the phrases in a row's `missing`."""
    return cell.split(BETWEEN_PHRASES) if cell else []


def owner_of(score: str, checks: Collection[str]) -> str:
    """Name the check that a score comes from: the check of that name, or else the one that has it as a part."""
    owners = [name for name in checks if f"{score}_".startswith((f"{name}_", f"{name}."))]
    return max(owners, key=len, default=score)


def part_name(check: str, part: str, checks: Collection[str]) -> str:
    """Name a part's score CHECK_PART, or CHECK.PART where the first would be taken for another check's."""
    usual = f"{check}_{part}"
    return usual if owner_of(usual, checks) == owner_of(check, checks) else f"{check}.{part}"


def scores_of(row: Mapping[Any, Any]) -> dict[str, tuple[float, str]]:
    """Map each check or part of one row to its score and its reason."""
    names = [str(column).removeprefix(SCORE) for column in row if str(column).startswith(SCORE)]
    return {name: (row[SCORE + name], row.get(WHY + name, "")) for name in names}


def checks_cell(checks: Mapping[str, CheckRecord]) -> str:
    records = {name: _filled(dataclasses.asdict(record)) for name, record in checks.items()}
    return to_json(records) if records else ""


def _filled(fields: Cells) -> Cells:
    return {name: value for name, value in fields.items() if value}


def checks_in(cell: str) -> dict[str, CheckRecord]:
    """Read the `checks` cell. A frame made by hand may use that column for something else."""
    try:
        return {name: CheckRecord(**fields) for name, fields in json.loads(cell).items()}
    except (AttributeError, TypeError, ValueError):
        return {}
