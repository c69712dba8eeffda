"""The cell `baseline_grades`: how a run's own checks graded its baseline's answers, so that it gates the same later."""

import json
from collections.abc import Iterable, Sequence

import pandas as pd

from ..data._as_check import LAYERS, digest
from ..data._row import Grades
from ..utils.json_data import to_json
from ._build_frame import stack
from ._columns import WHY, is_check_column
from ._row_cells import grade_cells
from ._run import Run

_BLANKS = dict.fromkeys(("failed", "missing", "reason", "error", *LAYERS), "")


def baseline_grades_cell(answers: Iterable[str], grades: Sequence[Grades]) -> str:
    """Record the new grades of the baseline's answers to one item."""
    records = []
    for cells in map(grade_cells, grades):
        records.append({name: cell for name, cell in cells.items() if not name.startswith(WHY)})
    return to_json({"answers": _answers_hash(answers), "grades": records})


def _answers_hash(answers: Iterable[str]) -> str:
    return digest("\0".join(answers))


def with_new_grades(baseline: Run, run: Run) -> Run:
    """Give the baseline the grades that the run holds for it. Its items then count as the run's."""
    if "baseline_grades" not in run.frame:
        return baseline
    rows_of = baseline.rows_by_key
    old_rows, new_rows, grades = [], [], []
    for row, (key, cell) in enumerate(zip(run.keys, run.cells("baseline_grades"), strict=True)):
        if cell and key in rows_of:
            found, rows = json.loads(cell), rows_of[key]
            if found["answers"] == _answers_hash(baseline.answers[rows]):  # else it was set against another baseline
                old_rows += rows.tolist()
                new_rows += [row] * len(rows)
                grades += [_BLANKS | cells for cells in found["grades"]]
    if not grades:
        return baseline
    of_item = run.frame.take(new_rows).filter(["item_hash", "checks", "expected", *run.fields_read])
    graded = pd.DataFrame(grades)
    stale = ["further_answers", *filter(is_check_column, map(str, baseline.frame.columns))]
    kept = baseline.frame.take(old_rows).drop(columns=[*stale, *of_item, *graded], errors="ignore")
    regraded = pd.concat([part.reset_index(drop=True) for part in (kept, of_item, graded)], axis=1)
    return Run(stack([baseline.frame[~baseline.keys.isin(baseline.keys[old_rows])], regraded]))
