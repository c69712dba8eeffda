"""Grade a baseline's answers with today's checks, so that both sides of a challenge are held to the same."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence

from ...errors import EvalkitError, join_limited, plural
from .._plan import Checks, Plan
from ..analysis._pairs import cells_differ, pair
from ..data._as_check import Check, Item, Outcome
from ..data._item import item_hash
from ..data._row import Calls, Grades, Row
from ..frame._baseline_grades import baseline_grades_cell, grades_differ, judged_in, stored_outcomes
from ..frame._run import Run
from ..utils import secrets
from ..utils.markup import dollars
from ._jobs import Job
from ._options import Options
from ._runner import Runner
from ._suite import Suite

_Stored = Mapping[str, Sequence[Outcome | None]]  # by a check's name, what it said of each of the baseline's rows


def regrade(baseline: Run, layout: Run, runner: Runner, checks: Checks) -> list[str]:
    """Keep the new grades with the candidate's rows, and return any note. `layout` is the candidate's empty run."""
    candidate = runner.jobs[-1]
    if not baseline.item_hashes.any() or not (baseline.answers.any() or baseline.cells("tools").any()):
        return []  # a frame that was made by hand, or has lost its answers, has only its own word for what passed
    options = Options(**vars(runner.options) | {"repeats": 1, "history": False, "resume": False})
    items, edited, touched = _items_as_asked(baseline, layout, candidate.suite, checks, options)
    if not items:
        return []
    old = baseline.where(baseline.keys.isin(items))
    repeats = old.frame.groupby(old.keys.to_numpy()).cumcount()
    answers = old.frame.assign(id=old.keys, repeat=repeats).drop(columns="question")
    job = Job(None, answers, Suite(items.values(), checks, options), options)
    number_of = {key: number for number, key in enumerate(items)}
    positions = old.keys.map(number_of).to_numpy(int) * job.repeats + repeats.to_numpy()
    rows = [job.rows[position] for position in positions]  # one for each row of `old`

    declared, unexplained = _stored_verdicts(old, layout, job.suite.checks.values())
    for at, (key, row, judged) in enumerate(zip(old.keys, rows, judged_in(old), strict=True)):
        row.judged_before = judged
        if declared and key not in edited:
            row.plan = Plan(_repeating(check, declared, at) for check in row.plan.checks)
    runner.fill_aside(job)
    if job.spent:
        candidate.rows[0].calls = Calls(job.spent)
    if runner.stop:
        return []

    touched.update(old.keys[grades_differ(old, Run(job.frame()), positions)])
    gained = 0
    for key in touched.intersection(items):
        before = old.rows_by_key[key]
        grades = [_grades_of(rows[at]) for at in before]
        if key in edited and old.ok[before].any() and not any(one.ok for one in grades):
            continue  # the right answer has changed, so the item counts as new
        gained += sum(one.ok for one in grades) - old.ok[before].sum()
        doubted = {} if key in edited else _differing(unexplained, grades, before)
        as_stored = [_as_stored(one, doubted, at) for one, at in zip(grades, before, strict=True)]
        first_row = candidate.rows_of(candidate.suite.index_of[items[key]["id"]])[0]
        first_row.baseline_grades = baseline_grades_cell(old.answers[before], grades, list(doubted), as_stored)
    changed = old.checks_unlike(layout)
    if not (gained or changed or job.spent > 0):
        return []
    which = f" (changed: {join_limited(changed)})" if changed else ""
    cost = f" Judging them cost {dollars(job.spent)}." if job.spent > 0 else ""
    passed = f"{old.ok.sum() + gained:,} of the baseline's {plural(len(old), 'answer')} pass"
    return [f"Graded again by today's checks{which}, {passed}, where {old.ok.sum():,} did.{cost}"]


def _items_as_asked(
    baseline: Run, layout: Run, suite: Suite, checks: Checks, options: Options
) -> tuple[dict[str, Item], set[str], set[str]]:
    """Return today's items by id, each with the question that the baseline was asked, and two sets of ids.

    The first has the items whose grading was edited. The second has those that differ from the baseline's in any way.
    """
    table = pair(baseline, layout).astype({"id": "str"})
    changed = table[table["change"] == "edited"]
    items = {str(item["id"]): item for item in suite.items if str(item["id"]) in baseline.rows_by_key}
    edited = set(changed["id"][~changed["reworded"]])
    edited |= _with_other(baseline, layout, {*baseline.fields_read, *layout.fields_read})
    for key in changed["id"][changed["reworded"]]:
        row = baseline.rows_by_key[key][0]
        question = secrets.restore(baseline.questions[row], strict=False)
        try:
            item = items[key] | {"question": json.loads(question) if question.startswith('[{"') else question}
            as_asked = Suite([item], checks, options)
        except (EvalkitError, ValueError):  # today's checks cannot grade that question, or its image is gone
            del items[key]
            continue
        items[key] = as_asked.items[0]
        if item_hash(as_asked.stored_items[0]) != baseline.item_hashes[row]:
            edited.add(key)
    return items, edited, {*changed["id"], *_with_other(baseline, layout, layout.metadata)}


def _with_other(baseline: Run, layout: Run, fields: Iterable[str]) -> set[str]:
    """Find the ids of the items that now have another value in one of these fields."""
    rows = [layout.rows_by_key.get(key, [-1])[0] for key in baseline.keys]
    changed: set[str] = set()
    for name in fields:
        changed.update(baseline.keys[cells_differ(baseline.cells(name), layout.cells(name, rows))])
    return changed


def _stored_verdicts(old: Run, layout: Run, checks: Iterable[Check]) -> tuple[_Stored, _Stored]:
    """Collect the verdicts of two kinds of check: those whose declared version is the same, and users' unchanged ones.

    The first stand. The second are made again, and if they then differ, nothing in the check's source explains it.
    """
    declared, unexplained = {}, {}
    for check in checks:
        if not (was := old.checks.get(check.name)):
            continue
        if check.version and was.version:  # a new version says that it was meant to change
            if check.version == was.version:
                declared[check.name] = stored_outcomes(old, check.name)
        elif _runs_users_code(check) and was.settings in ("", layout.checks[check.name].settings):
            unexplained[check.name] = stored_outcomes(old, check.name)
    return declared, unexplained


def _runs_users_code(check: Check) -> bool:
    return check.is_users or any(map(_runs_users_code, check._alternatives))


def _repeating(check: Check, stored: _Stored, row: int) -> Check:
    """Make a check give its stored verdict on one row, if it has one."""
    if check.name not in stored or (outcome := stored[check.name][row]) is None:
        return check
    return Check(lambda answer, item: outcome, check.name, check.layer, _inline=True)


def _grades_of(row: Row) -> Grades:
    assert row.grades
    return row.grades


def _differing(stored: _Stored, grades: Sequence[Grades], rows: Iterable[int]) -> _Stored:
    """Pick the checks that now say something else about one of an item's answers."""
    differing = {}
    for one, row in zip(grades, rows, strict=True):
        for check, now in zip(one.checks, one.outcomes, strict=True):
            was = stored[check.name][row] if check.name in stored else None
            if was is not None and (bool(was) != bool(now) or now.score not in (None, was.score)):
                differing[check.name] = stored[check.name]
    return differing


def _as_stored(grades: Grades, stored: _Stored, row: int) -> Grades:
    """Put back what some checks said of a row when it was recorded."""
    outcomes = list(grades.outcomes)
    for at, check in enumerate(grades.checks):
        if check.name in stored and (was := stored[check.name][row]) is not None:
            outcomes[at] = was
    return dataclasses.replace(grades, outcomes=outcomes)
