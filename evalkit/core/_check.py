"""`check`: grade one answer."""

from collections.abc import Mapping
from typing import Any

from ..engine._plan import Checks, Planner, unchecked
from ..engine.data import _as_check as outcomes
from ..engine.data._answer import as_answer
from ..engine.data._as_check import LAYERS
from ..engine.data._item import as_item, made_id
from ..engine.data._outcome_of import call_on_a_thread
from ..engine.utils.concurrency import run_sync
from ..errors import EvalkitError


def check(answer: object, item: Mapping[str, Any], checks: Checks = ()) -> dict[str, Any]:
    """Grade one answer (text or a `Reply`). The result has the same graded cells as a row of a run."""
    try:
        valid = as_item(item)
    except EvalkitError as error:
        raise EvalkitError(f"Cannot use this item: {error}") from None
    valid.setdefault("id", made_id(valid))
    plan = Planner(checks).plan(valid)
    if not plan.has_verdict:
        raise unchecked(f"item {valid['id']!r}")
    try:
        text = as_answer(answer, valid.get("question"))
    except EvalkitError as error:
        cells = outcomes.error_cells(plan.checks, str(error))
    else:
        cells = run_sync(plan.grade_async(text, valid, call_on_a_thread)) if plan.is_async else plan.grade(text, valid)
    blank = dict.fromkeys(("missing", "reason", "error", "failed", *LAYERS), "")
    return {"id": valid["id"], "ok": False, **blank} | {k: float("nan") if v is None else v for k, v in cells.items()}
