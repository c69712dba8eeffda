"""Read a baseline's grades, and keep in the cell `baseline_grades` how a later run's checks graded the same answers.

With that cell, a saved run gates as it did in its challenge.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data._as_check import LAYERS, Outcome, digest
from ..data._row import Grades
from ..utils.json_data import to_json
from ._build_frame import stack
from ._columns import GRADE_COLUMNS, SCORE, WHY, Cells, failed_checks, is_check_column
from ._row_cells import grade_cells
from ._run import Mask, Run

_BLANKS = dict.fromkeys(("failed", "missing", "reason", "error", *LAYERS), "")


def judged_in(run: Run) -> list[dict[str, Any] | None]:
    """List, for each row, the verdicts of the kit's judges by a hash of their requests."""
    return [json.loads(cell) if cell else None for cell in run.cells("judge_requests")]


def stored_outcomes(run: Run, check: str) -> list[Outcome | None]:
    """Rebuild what one check said of each row, or give None where it said nothing."""
    whys = {name: run.why(name) for name in run.scores if run.owner_of(name) == check}
    outcomes: list[Outcome | None] = []
    rows = zip(run.failed(), run.missing(slice(None)), run.cells("measures"), strict=True)
    for row, (failed, missing, measures) in enumerate(rows):
        said = {}
        for name, why in whys.items():
            if not np.isnan(score := float(run.scores[name][row])):
                ok = None if check in failed_checks(measures) else name not in failed
                said[name] = Outcome(ok, score=score, reason=why[row], missing=missing)
        if (outcome := said.pop(check, None)) is not None:
            outcome.parts = {name[len(check) + 1 :]: part for name, part in said.items()} or None
        outcomes.append(outcome)
    return outcomes


def grades_differ(old: Run, new: Run, rows: Any) -> Mask:
    """Mark the old rows whose stored grades cannot stand for those in these rows of the new run."""
    differs = np.full(len(old), old.checks != new.checks) | (old.cells("further_answers") != "")
    for name in ("ok", "missing", *GRADE_COLUMNS, *(SCORE + score for score in {*old.scores, *new.scores})):
        differs |= old.cells(name) != new.cells(name, rows)
    return np.asarray(differs)


def baseline_grades_cell(
    answers: Iterable[str], grades: Sequence[Grades], doubted: Sequence[str], as_stored: Sequence[Grades]
) -> str:
    """Record the new grades of the baseline's answers to one item.

    `doubted` names the checks that changed their minds for no visible reason. `as_stored` has their earlier verdicts.
    """
    record: Cells = {"answers": _answers_hash(answers), "grades": list(map(_without_explanations, grades))}
    if doubted:
        record |= {"doubted": doubted, "as_stored": list(map(_without_explanations, as_stored))}
    return to_json(record)


def _without_explanations(grades: Grades) -> Cells:
    return {name: cell for name, cell in grade_cells(grades).items() if not name.startswith(WHY)}


def _answers_hash(answers: Iterable[str]) -> str:
    return digest("\0".join(answers))


def doubted_checks(run: Run) -> list[str]:
    return sorted({name for cell in run.distinct("baseline_grades") for name in json.loads(cell).get("doubted", ())})


def with_new_grades(baseline: Run, run: Run, *, as_stored: bool = False) -> Run:
    """Give the baseline the grades that the run holds for it. Its items then count as the run's.

    With `as_stored`, the doubted checks keep the verdicts that they gave when the baseline was recorded.
    """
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
                chosen = found["as_stored" if as_stored and "doubted" in found else "grades"]
                grades += [_BLANKS | cells for cells in chosen]
    if not grades:
        return baseline
    of_item = run.frame.take(new_rows).filter(["item_hash", "checks", "expected", *run.fields_read])
    graded = pd.DataFrame(grades)
    stale = ["further_answers", *filter(is_check_column, map(str, baseline.frame.columns))]
    kept = baseline.frame.take(old_rows).drop(columns=[*stale, *of_item, *graded], errors="ignore")
    regraded = pd.concat([part.reset_index(drop=True) for part in (kept, of_item, graded)], axis=1)
    return Run(stack([baseline.frame[~baseline.keys.isin(baseline.keys[old_rows])], regraded]))
