"""Write a row, and a run's set-up, as cells. Empty cells are left out."""

import functools
from collections.abc import Collection

from ..data._as_check import SKIPPED, Outcome
from ..data._reply import Answer
from ..data._row import Grades, Row, SetUp
from ..utils.json_data import to_json
from ._columns import BETWEEN_PHRASES, SCORE, WHY, Cells, checks_cell, part_name, quoted_name
from ._reply_cells import partial_reply_cells, reply_cells

UNGRADED = "ungraded: nothing checks this item"
UNFINISHED = "not run: the run did not finish"
_SEVERITY = {None: 0, "pass": 1, "skipped": 2, "fail": 3, "error": 4}  # a layer shows the worst of its checks


def set_up_cells(set_up: SetUp) -> Cells:
    cells = {name: value for name, value in vars(set_up).items() if value is not None}
    cells["checks"] = checks_cell(set_up.checks)
    if set_up.fields_read:
        cells["fields_read"] = to_json(set_up.fields_read)
    return cells


def row_cells(row: Row, why_unreached: str = UNFINISHED) -> Cells:
    """Return all that a row knows, but for its item. A row whose turn never came is an error."""
    grades = row.grades or Grades.without_answer(row.plan.checks, why_unreached)
    if grades.no_answer:
        cells = partial_reply_cells(row.answer) | grade_cells(grades) | {"no_answer": True}
    else:
        cells = reply_cells(row.answer) | grade_cells(grades)
    if not row.was_run:
        cells["not_run"] = True
    if row.is_further:
        cells["asked_again"] = True
    if row.baseline_grades:
        cells["baseline_grades"] = row.baseline_grades
    if calls := row.calls:
        cells["spent"], cells["cached"] = calls.spent, "cache_age_s" in cells
        if calls.judge_cost is not None:
            cells["judge_cost"] = calls.judge_cost
        if calls.judge_cache_age_s is not None:
            cells["judge_cache_age_s"] = calls.judge_cache_age_s
        if calls.judged:
            cells["judge_requests"] = to_json(calls.judged)
        if calls.variables:
            cells["variables"] = to_json(calls.variables)
        if calls.variables is not None and cells.get("tools") == "[]":
            del cells["tools"]  # of a Model, an empty cell says so
    return cells


def shared_cells(row: Row, why_unreached: str) -> Cells:
    """Return a row's cells but for the answer's text. Most rows of a large run then share one dict: do not change it."""
    if row.grades is None or row.grades.no_answer or row.calls or row.baseline_grades or type(row.answer) is Answer:
        return row_cells(row, why_unreached)
    return grade_cells(row.grades)


@functools.lru_cache(maxsize=1024)
def grade_cells(grades: Grades) -> Cells:
    cells: Cells = {"ok": grades.ok}
    names = [check.name for check in grades.checks]
    for check, outcome in zip(grades.checks, grades.outcomes, strict=True):
        _add_score(cells, check.name, outcome, names)
        status = "error" if grades.no_answer else _add_result(cells, check.name, outcome, names)
        if _SEVERITY[status] > _SEVERITY[cells.get(check.layer)]:
            cells[check.layer] = status
    if grades.no_answer:
        cells["error"] = cells["reason"] = grades.no_answer
    elif not grades.ok:
        cells.setdefault("reason", UNGRADED)
    return cells


def _add_result(cells: Cells, name: str, outcome: Outcome, checks: Collection[str]) -> str | None:
    """Add what one check has to say, and return its status for its layer."""
    if outcome is SKIPPED:
        return "skipped"
    if outcome.error:
        _append(cells, "error", f"{name}: {outcome.error}", "; ")
        _append(cells, "reason", f"{name} could not decide: {outcome.error}", "; ")
        return "error"
    if outcome.ok is None:
        if outcome.score is not None:
            _append(cells, "measures", quoted_name(name), ", ")
        return None
    if outcome.ok:
        return "pass"
    parts = [part_name(name, key, checks) for key, part in (outcome.parts or {}).items() if not part]
    _append(cells, "failed", ", ".join(map(quoted_name, [name, *parts])), ", ")
    _append(cells, "reason", outcome.reason or f"{name} failed", "; ")
    if outcome.missing:
        _append(cells, "missing", BETWEEN_PHRASES.join(outcome.missing), BETWEEN_PHRASES)
    return "fail"


def _add_score(cells: Cells, name: str, outcome: Outcome, checks: Collection[str]) -> None:
    score = outcome.ok if outcome.score is None else outcome.score
    cells[SCORE + name] = None if score is None or outcome.error else float(score)
    cells[WHY + name] = outcome.reason or outcome.error
    for key, part in (outcome.parts or {}).items():
        _add_score(cells, part_name(name, key, checks), part, checks)


def _append(cells: Cells, column: str, text: str, separator: str) -> None:
    cells[column] = f"{cells[column]}{separator}{text}" if column in cells else text
