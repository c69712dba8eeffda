"""The run's columns: lay out items and their graded cells as a flat DataFrame."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError, join_limited
from ..utils.json_data import to_json
from ._as_check import LAYERS, Item, field_key
from ._item import CORE_KEYS, item_hash, question_text
from ._reply import COUNTS, STRUCTURED

if TYPE_CHECKING:
    import pandas as pd

Cells = dict[str, Any]
MOST_PASSES = 5  # that `challenge` makes over the whole set
VERDICT_COLUMNS = ("ok", "missing", "reason", "answer", "error")
GRADE_COLUMNS = (*LAYERS, "failed", "measures")
CALL_COLUMNS = (
    *("model", "served_model", "latency_s", "input_tokens", "output_tokens"),
    *("cost", "judge_cost", "spent", "cached"),
)
_DETAIL_COLUMNS = (
    *("cache_age_s", "judge_cache_age_s", "cached_tokens", "reasoning_tokens"),
    *(*STRUCTURED, "reasoning", "reasoning_shown", "is_record", "not_run"),
)
SETUP_COLUMNS = (
    *("source", "prompt", "system", "variables", "settings", "price", "judge_model"),
    *("checks", "fields_read", "directions"),
    *("git_commit", "git_changes", "stopped_after", "stopped_by", "left_out"),
)
_CHALLENGE_COLUMNS = ("asked_again", "baseline_grades")
_OPTIONAL_COLUMNS = (*CALL_COLUMNS, *_DETAIL_COLUMNS, *_CHALLENGE_COLUMNS, *SETUP_COLUMNS)
_ITEM_COLUMNS = ("id", "question", "expected", "item_hash")
OWN_COLUMNS = frozenset(
    (*_ITEM_COLUMNS, "run", "repeat", "best_accepted", *VERDICT_COLUMNS, *GRADE_COLUMNS, *_OPTIONAL_COLUMNS)
)
_NUMBER_COLUMNS = frozenset((*COUNTS, "judge_cost", "spent", "cache_age_s", "judge_cache_age_s"))
_FLAG_COLUMNS = ("ok", "cached", "reasoning_shown", "is_record", "asked_again", "not_run")
_ALWAYS_TEXT = (*VERDICT_COLUMNS[1:], "failed", "run", "question", "item_hash", "checks", "source")


def is_own_column(name: str) -> bool:
    """Tell whether the kit writes this column. Every other column of a run is the items' metadata."""
    return name in OWN_COLUMNS or name.startswith(("score_", "why_"))


def metadata_column(key: str, keys: Iterable[str]) -> str:
    """Name the column of an item's field, which gives way to the kit's own columns and to the other `keys`."""
    name = key
    while is_own_column(name) or (name != key and name in keys):
        name = f"item_{name}"
    return name


def build_frame(
    items: Sequence[Item], repeats: int, rows: Sequence[Cells], constants: Cells, answers: list[str] | None = None
) -> "pd.DataFrame":
    """Lay out a run. `rows` has `repeats` entries for each item, and `constants` holds for the whole run.

    Where the `answers` are given apart, most rows are one and the same dict, which is then read only once.
    """
    import numpy as np
    import pandas as pd

    if len(rows) > len(items) * repeats:
        return _frame_with_later_rows(items, repeats, rows, constants)

    def per_item(values: list[Any]) -> Any:
        column = pd.Series(values).array
        return column.repeat(repeats) if repeats > 1 else column

    cells = _RowCells(rows, constants)
    columns = {"id": per_item([item["id"] for item in items])} | {name: cells.column(name) for name in VERDICT_COLUMNS}
    if answers:
        columns["answer"] = pd.Series(answers, dtype=str).array
    columns["question"] = per_item(list(map(question_text, items)))
    columns |= {"run": constants["run"], "repeat": np.tile(np.arange(repeats), len(items))}
    columns |= {name: per_item(values) for name, values in _item_fields(items).items()}
    columns |= {name: cells.column(name) for name in cells.further_columns()}
    columns["item_hash"] = per_item(list(map(item_hash, items)))
    return pd.DataFrame(columns, copy=False)


def _item_fields(items: Sequence[Item]) -> dict[str, list[Any]]:
    """Return the column of `expected`, and one for each field of the items' metadata."""
    fields = _keys_of(items)
    return {
        key if key == "expected" else metadata_column(key, fields): _flat([item.get(key) for item in items])
        for key in fields
        if key == "expected" or key not in CORE_KEYS
    }


class _RowCells:
    """The graded cells of a run's rows. Rows that share one dict are read once."""

    def __init__(self, rows: Sequence[Cells], constants: Cells) -> None:
        import numpy as np
        import pandas as pd

        self._constants = constants
        self._codes = pd.factorize(np.fromiter(map(id, rows), np.uint64, len(rows)), size_hint=1000)[0]
        self._distinct = list(dict(zip(map(id, rows), rows, strict=True)).values())
        self._present = _keys_of(self._distinct)

    def further_columns(self) -> list[str]:
        """Name the columns that follow the verdict and the item, in their order."""
        wanted = {*self._present, *self._constants, *LAYERS, "failed"}
        if self._constants["source"] != "recorded" or "judge_model" in self._constants:
            wanted.update(CALL_COLUMNS)
        scores = [name for name in self._present if name.startswith(("score_", "why_"))]
        return [name for name in (*GRADE_COLUMNS, *scores, *_OPTIONAL_COLUMNS) if name in wanted]

    def column(self, name: str) -> Any:
        """Return a column's values, or the one value that fills it."""
        import numpy as np
        import pandas as pd

        if name in self._constants:
            return self._constants[name]
        if name in _FLAG_COLUMNS:
            return np.array([row.get(name, False) for row in self._distinct], dtype=bool)[self._codes]
        is_number = name in _NUMBER_COLUMNS or name.startswith("score_")
        if name not in self._present:
            return np.nan if is_number else ""
        if is_number:
            return np.array([row.get(name) for row in self._distinct], dtype=float)[self._codes]
        return pd.Series([row.get(name, "") for row in self._distinct], dtype=str).array.take(self._codes)


def _frame_with_later_rows(
    items: Sequence[Item], repeats: int, rows: Sequence[Cells], constants: Cells
) -> "pd.DataFrame":
    """Lay out a run to which `challenge` added rows. Each of those names its `item`, by position, and its `repeat`."""
    size = len(items) * repeats
    placed = {divmod(position, repeats): row for position, row in enumerate(rows[:size])}
    placed |= {(row["item"], row["repeat"]): row for row in rows[size:] if was_run(row)}
    places = sorted(placed)
    frame = build_frame([items[index] for index, _ in places], 1, [placed[place] for place in places], constants)
    return frame.assign(repeat=[repeat for _, repeat in places])


def was_run(row: Cells | None) -> bool:
    return row is not None and not row.get("not_run")


def asked_again(run: "pd.DataFrame") -> Any:
    """Mark the rows that belong to no complete pass over the set. They were chosen for failing, so no rate counts them."""
    return _flags(run, "asked_again")


def complete_passes(run: "pd.DataFrame") -> "pd.DataFrame":
    """Leave out the rows from asking single items again, and number the rest from 0."""
    again = asked_again(run)
    return (run[~again] if again.any() else run).reset_index(drop=True)


def not_run(run: "pd.DataFrame") -> Any:
    """Mark the rows whose call was never made, because the run ended first."""
    return _flags(run, "not_run")


def _flags(run: "pd.DataFrame", name: str) -> Any:
    import numpy as np

    return run[name].eq(True).to_numpy(bool) if name in run else np.zeros(len(run), bool)


def only_asked(run: "pd.DataFrame", asked: list[bool]) -> "pd.DataFrame":
    """Keep the rows that a run was asked before `stop_early` ended it."""
    run = run[asked].reset_index(drop=True)
    return run if not_run(run).any() else run.drop(columns="not_run", errors="ignore")


def metadata_columns_among(names: Iterable[str], items: Sequence[Item]) -> list[str]:
    """Find the columns of those fields that the items have, however they spell them."""
    wanted = set(map(field_key, names))
    fields = _keys_of(items) if wanted else {}
    return sorted(metadata_column(key, fields) for key in fields if key not in CORE_KEYS and field_key(key) in wanted)


def fields_read(run: "pd.DataFrame") -> list[str]:
    """List the columns of the items' metadata that the run's checks read."""
    return list(dict.fromkeys(chain.from_iterable(_recorded_once(run, "fields_read"))))


def score_directions(run: "pd.DataFrame") -> dict[str, int]:
    """Map each score column whose check says which way is better to 1 (higher) or -1 (lower)."""
    declared = {name: better for record in _recorded_once(run, "directions") for name, better in record.items()}
    directions = {}
    for column in map(str, run.columns):
        owners = [name for name in declared if f"{column}_".startswith(f"score_{name}_")]
        if owners and (better := declared[max(owners, key=len)]):
            directions[column] = 1 if better == "higher" else -1
    return directions


def _recorded_once(run: "pd.DataFrame", name: str) -> list[Any]:
    return [json.loads(text) for text in run[name].dropna().unique() if text] if name in run else []


def stack(runs: Sequence["pd.DataFrame"]) -> "pd.DataFrame":
    """Put several runs in one frame, with the usual blanks where one lacks a column."""
    import pandas as pd

    frame = pd.concat(runs, ignore_index=True)
    frame = frame.assign(**{name: frame[name].eq(True) for name in _FLAG_COLUMNS if name in frame})
    return frame.fillna({name: "" for name in frame if is_text(frame[name])})


def is_text(column: "pd.Series[Any]") -> bool:
    """Tell whether a column holds only text and blanks, whichever type this pandas gives to text."""
    import pandas as pd

    return pd.api.types.infer_dtype(column, skipna=True) == "string"


def _keys_of(dicts: Iterable[Mapping[str, Any]]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, dicts))))


def _flat(values: list[Any]) -> list[Any]:
    """Keep numbers as numbers, and a full column of bools as bools. Anything else becomes text."""
    import numpy as np

    kinds = set(map(type, values))
    if kinds in ({str}, {bool}) or all(
        kind is not bool and issubclass(kind, (int, float, np.number, type(None))) for kind in kinds
    ):
        return values
    structured = (list, tuple, dict, np.ndarray)
    return [
        "" if value is None else to_json(value) if isinstance(value, structured) else str(value) for value in values
    ]


def as_run(run: object, role: str = "run", *, every_row: bool = False) -> "pd.DataFrame":
    """Check that a frame is a run, and return its complete passes, or with `every_row` the rows from asking again too.

    A run that went through a CSV file gets its empty text back.
    """
    import pandas as pd

    if not isinstance(run, pd.DataFrame):
        raise EvalkitError(f"The {role} must be a DataFrame from run_eval or load_run, not {type(run).__name__}.")
    if lacking := [name for name in ("id", "ok") if name not in run]:
        raise EvalkitError(f"The {role} has no {join_limited(lacking)} column. Pass a frame from run_eval or load_run.")
    if run["id"].isna().any() or not (run["ok"].dtype == bool or run["ok"].isin([True, False]).all()):
        raise EvalkitError(f"Every row of the {role} needs an id, and True or False in 'ok'.")
    texts = {name: _as_text(run[name]) for name in (*_ALWAYS_TEXT, *LAYERS) if name in run}
    frame = run.assign(**{name: "" for name in _ALWAYS_TEXT if name not in run}, **texts)
    if "repeat" in frame and frame["id"].duplicated().any() and frame.duplicated(["run", "id", "repeat"]).any():
        raise EvalkitError(
            f"The {role} holds the same rows twice, as when two runs share a name. Give each its own name=."
        )
    frame["ok"] = frame["ok"].astype(bool) & (frame["error"] == "")
    return frame.reset_index(drop=True) if every_row else complete_passes(frame)


def _as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    import numpy as np
    import pandas as pd

    if pd.api.types.infer_dtype(np.asarray(column), skipna=False) != "string":
        column = column.convert_dtypes().astype("string").fillna("")
    elif column.dtype == pd.Series([""]).dtype:
        return column
    return column.astype(str)
