"""Lay out items and the cells of their rows as a flat DataFrame."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data._as_check import LAYERS, Item
from ..data._item import CORE_KEYS, item_hash, question_text
from ..utils.json_data import is_blank, to_json
from ._columns import (
    CALL_COLUMNS,
    DETAIL_COLUMNS,
    FLAG_COLUMNS,
    GRADE_COLUMNS,
    NUMBER_COLUMNS,
    OPTIONAL_COLUMNS,
    SCORE,
    VERDICT_COLUMNS,
    Cells,
    is_check_column,
    keys_of,
    metadata_column,
)


def build_frame(
    items: Sequence[Item], repeats: int, rows: Sequence[Cells], constants: Cells, answers: list[str] | None = None
) -> pd.DataFrame:
    """Lay out a run. `rows` has `repeats` entries for each item, and `constants` holds for the whole run.

    Where the `answers` are given apart, most rows are one and the same dict, which is then read only once.
    """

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


def uneven_frame(items: Sequence[Item], rows: dict[tuple[int, int], Cells], constants: Cells) -> pd.DataFrame:
    """Lay out a run whose items have unequal numbers of rows. Each row is keyed by its item's index and its repeat."""
    places = sorted(rows)
    frame = build_frame([items[index] for index, _ in places], 1, [rows[place] for place in places], constants)
    return folded(frame.assign(repeat=[repeat for _, repeat in places]))


def _item_fields(items: Sequence[Item]) -> dict[str, list[Any]]:
    """Return the column of `expected`, and one for each field of the items' metadata."""
    fields, columns = keys_of(items), {}
    for key in fields:
        if key == "expected" or key not in CORE_KEYS:
            name = key if key == "expected" else metadata_column(key, fields)
            columns[name] = _flat([item.get(key) for item in items])
    return columns


def _flat(values: list[Any]) -> list[Any]:
    """Keep numbers as numbers, and a full column of bools as bools. Anything else becomes text."""
    kinds = set(map(type, values))
    if kinds in ({str}, {bool}) or all(
        kind is not bool and issubclass(kind, (int, float, np.number, type(None))) for kind in kinds
    ):
        return values
    return list(map(_as_cell, values))


def _as_cell(value: object) -> str:
    if isinstance(value, list | tuple | dict | np.ndarray):
        return to_json(value)
    return "" if value is None else str(value)


class _RowCells:
    """The graded cells of a run's rows. Rows that share one dict are read once."""

    def __init__(self, rows: Sequence[Cells], constants: Cells) -> None:
        self._constants = constants
        self._codes = pd.factorize(np.fromiter(map(id, rows), np.uint64, len(rows)), size_hint=1000)[0]
        self._distinct = list(dict(zip(map(id, rows), rows, strict=True)).values())
        self._present = keys_of(self._distinct)

    def further_columns(self) -> list[str]:
        """Name the columns that follow the verdict and the item, in their order."""
        wanted = {*self._present, *self._constants, *LAYERS, "failed"}
        if self._constants["source"] != "recorded" or "judge_model" in self._constants:
            wanted.update(CALL_COLUMNS)
        scores = filter(is_check_column, self._present)
        return [name for name in (*GRADE_COLUMNS, *scores, *OPTIONAL_COLUMNS) if name in wanted]

    def column(self, name: str) -> Any:
        """Return a column's values, or the one value that fills it."""
        if name in self._constants:
            return self._constants[name]
        if name in FLAG_COLUMNS:
            return np.array([row.get(name, False) for row in self._distinct], dtype=bool)[self._codes]
        is_number = name in NUMBER_COLUMNS or name.startswith(SCORE)
        if name not in self._present:
            return np.nan if is_number else ""
        if is_number:
            return np.array([row.get(name) for row in self._distinct], dtype=float)[self._codes]
        return pd.Series([row.get(name, "") for row in self._distinct], dtype=str).array.take(self._codes)


def answer_columns(frame: pd.DataFrame) -> list[str]:
    """Name the columns that may differ between two answers to one item."""
    known = {"repeat", *VERDICT_COLUMNS, *GRADE_COLUMNS, *CALL_COLUMNS, *DETAIL_COLUMNS} - {"model"}
    return [name for name in map(str, frame.columns) if name in known or is_check_column(name)]


def folded(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the rows from asking single items again into the `further_answers` cell of their item's first row.

    They were chosen for failing, so as rows they would bias every mean. What they cost is added to that row's `spent`.
    """
    if "asked_again" not in frame:
        return frame
    is_further = frame["asked_again"].eq(True)
    run = frame[~is_further].drop(columns="asked_again").reset_index(drop=True)
    first_rows: Any = run.reset_index().groupby(["run", "id"])["index"].first()
    cells = [""] * len(run)
    for item, rows in frame[is_further].groupby(["run", "id"]):
        records = rows[answer_columns(frame)].to_dict("records")
        cells[first_rows[item]] = to_json(list(map(_filled_cells, records)))
        run.loc[first_rows[item], "spent"] += rows["spent"].sum(skipna=False)
    return run.assign(further_answers=cells) if any(cells) else run


def _filled_cells(row: dict[Any, Any]) -> Cells:
    return {name: cell for name, cell in row.items() if not is_blank(cell) and cell != ""}


def unfolded(frame: pd.DataFrame) -> pd.DataFrame:
    """Lay out the further answers as rows after the others, marked by `asked_again`."""
    holders: list[int] = []
    answers: list[Cells] = []
    for position, cell in enumerate(frame.get("further_answers", ())):
        if cell and isinstance(cell, str):
            answers += json.loads(cell)
            holders += [position] * (len(answers) - len(holders))
    if not answers:
        return frame
    items = frame.take(holders).drop(columns=[*answer_columns(frame), "baseline_grades"], errors="ignore")
    further = pd.concat([items.reset_index(drop=True), pd.DataFrame(answers)], axis=1)
    return stack([frame, further.assign(asked_again=True)]).drop(columns="further_answers")


def stack(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put several runs in one frame, with the usual blanks where one lacks a column."""
    frame = pd.concat(runs, ignore_index=True)
    frame = frame.assign(**{name: frame[name].eq(True) for name in FLAG_COLUMNS if name in frame})
    return frame.fillna({name: "" for name in frame if is_text(frame[name])})


def is_text(column: "pd.Series[Any]") -> bool:
    """Tell whether a column holds only text and blanks, whichever type this pandas gives to text."""
    return pd.api.types.infer_dtype(column, skipna=True) == "string"
