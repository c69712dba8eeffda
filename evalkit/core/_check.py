"""`check`: grade one answer."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..engine._plan import Checks, Planner, require_verdicts
from ..engine.data._answer import as_recorded_answer
from ..engine.data._as_check import LAYERS
from ..engine.data._item import as_item, made_id
from ..engine.data._outcome_of import call_on_a_thread
from ..engine.data._row import Grades
from ..engine.frame._row_cells import grade_cells
from ..engine.utils.concurrency import run_sync
from ..errors import EvalkitError

if TYPE_CHECKING:
    from ..judging._prompt import JudgeModel


class Graded(dict[str, Any]):
    """The graded cells of one answer. It is true only if the answer passed, so `assert check(...)` can fail."""

    def __bool__(self) -> bool:
        return bool(self["ok"])


def check(answer: object, item: Mapping[str, Any], checks: Checks = (), *, judge: "JudgeModel | None" = None) -> Graded:
    """Grade one answer (text or a `Reply`). The result has the same graded cells as a row of a run.

    `checks` and `judge` are those of `run_eval`.
    """
    try:
        valid = as_item(item)
    except EvalkitError as error:
        raise EvalkitError(f"Cannot use this item: {error}") from None
    valid.setdefault("id", made_id(valid))

    plan = Planner(checks, judge).plan(valid)
    require_verdicts([valid], [plan])

    try:
        text = as_recorded_answer(answer, valid.get("question"))
    except EvalkitError as error:
        grades = Grades.without_answer(plan.checks, str(error))
    else:
        grades = run_sync(plan.grade_async(text, valid, call_on_a_thread)) if plan.is_async else plan.grade(text, valid)

    graded = Graded(id=valid["id"], ok=False, **dict.fromkeys(("missing", "reason", "error", "failed", *LAYERS), ""))
    for name, cell in grade_cells(grades).items():
        graded[name] = math.nan if cell is None else cell
    return graded
