"""Check a source against an eval set before any call, and hold its rows as they finish."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ...errors import EvalkitError, join_limited
from .._plan import Checks, Plan, Planner, unchecked
from ..data._as_check import Check, Item, code_of, digest, error_cells, name_of, require_arguments
from ..data._frame import MOST_PASSES, Cells, as_run, build_frame, was_run
from ..data._images import as_stored, may_have_images
from ..data._item import EvalSet, as_items, inputs_of
from ..data._reply import Reply
from ..models._model import Model
from ..store._history import UNFINISHED, Recorder, UnfinishedRun, unfinished_run
from ..store._sqlite import Store, make_images_folder
from ..text._templates import variables_of
from ..utils import secrets
from ..utils.json_data import to_json
from ._fingerprint import fingerprint
from ._options import MAX_ROWS, Options
from ._recorded import recorded_answers, recorded_set_up

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Mapping[Any, Any] | pd.Series[Any] | pd.DataFrame | Callable[[Item], Any] | Model"


class Suite:
    """An eval set, with the plan for each item."""

    def __init__(self, eval_set: EvalSet, checks: Checks, options: Options) -> None:
        self.items = as_items(eval_set, copy=False)
        if not self.items:
            raise EvalkitError("The eval set is empty. Add an item such as {'question': ..., 'must': [...]}.")
        _require_room(len(self.items) * options.repeats)
        self._stored = {item["id"]: as_stored(item, make_images_folder) for item in filter(may_have_images, self.items)}
        self.stored_items = list(map(self.stored, self.items)) if self._stored else self.items
        planner = Planner(checks)
        self.plans = [planner.plan(item) for item in self.items]
        distinct = set(self.plans)
        if not options.allow_ungraded and not all(plan.has_verdict for plan in distinct):
            ids = [repr(item["id"]) for item, plan in zip(self.items, self.plans, strict=True) if not plan.has_verdict]
            raise unchecked(f"item {join_limited(ids)}")
        _require_used(planner.checks, distinct)
        self.is_async = any(plan.is_async for plan in distinct)
        self.judged = any(check.layer == "quality" for check in planner.checks)
        self.judges: list[Model] = [model for check in planner.checks for model in check.models]
        self.constants = planner.constants(self.items)
        if self.judges:
            self.constants["judge_model"] = ", ".join(dict.fromkeys(model.label for model in self.judges))

    def stored(self, item: Item) -> Item:
        """Return an item as a run keeps it, with its images' paths and hashes and not their bytes."""
        return self._stored.get(item["id"], item)


class Job:
    """One source on a suite. Row number `position` is repeat `position % repeats` of item `position // repeats`.

    The rows that `challenge` adds come after those, and their `marks` say which item and repeat they are.
    """

    def __init__(self, name: str | None, source: Source, suite: Suite, options: Options) -> None:
        if name is not None and (not isinstance(name, str) or not name):
            raise EvalkitError(f"A run's name must be text, not {name!r}.")
        self.suite, self.options, self.named = suite, options, name is not None
        self.model = source if isinstance(source, Model) else None
        self.function = source if callable(source) else None
        # A conversation lists its agent and its user, each a Model or a function.
        self.sides: tuple[Any, ...] = getattr(self.function, "evalkit_sides", ())
        # An async function that calls `ask` lists its Models, so that the session alone limits and times them.
        self.asks: tuple[Model, ...] = (
            *getattr(self.function, "evalkit_models", ()),
            *(side for side in self.sides if isinstance(side, Model)),
        )
        self.constants: Cells = {**suite.constants, "source": "recorded"}
        self.repeats, self.recorded = int(options.repeats), None
        if self.model:
            self._take_model(self.model)
        elif self.function:
            self._take_function(self.function)
        else:
            if "asked_again" in getattr(source, "columns", ()):
                source = as_run(source)
            self.recorded, self.repeats = recorded_answers(source, suite.items, suite.stored_items, self.repeats)
            self.constants |= recorded_set_up(source)
            _require_room(len(self.recorded))
        self.prompt_fields = _prompt_fields(self.constants)
        self.rows: list[Cells | None] = [None] * (len(suite.items) * self.repeats)
        self.marks: dict[int, Cells] = {}  # by position, the cells that a row has before it is answered
        self.passes = self.repeats  # how many passes over the set are complete
        self._times_asked_again = Counter[int]()
        self.answers: list[str] = []  # kept apart from the rows when nothing is called
        self.constants["run"] = name or self.constants["source"].removeprefix("function:")
        if options.resume and self.function and not self.named:
            raise EvalkitError("resume=True needs name=, to find the run to go on with.")
        self.earlier = unfinished_run(self.constants) if options.resume and self.function else UnfinishedRun()
        self.recorder: Recorder | None = None

    def _take_model(self, model: Model) -> None:
        self.constants |= {**_set_up(model), "source": model.label}
        for item, plan in zip(self.suite.items, self.suite.plans, strict=True):
            plan.validate_text_only(item)
            if model.prompt or model.system:
                model.messages(item)

    def _take_function(self, function: Callable[[Item], Any]) -> None:
        require_arguments(function, "item")
        agent = self.sides[0] if self.sides else function
        if isinstance(agent, Model):
            self.constants |= _set_up(agent)
        elif isinstance(prompt := getattr(agent, "prompt", None), str):  # lets the compare view show what changed
            self.constants["system"] = prompt
        self.constants["source"] = f"function:{name_of(function)}"
        self.constants["code"] = digest(code_of(function))
        self.constants["fingerprint"] = "".join(map(fingerprint, self.sides or [function]))

    @property
    def calls_something(self) -> bool:
        return self.recorded is None or self.suite.is_async

    @property
    def kept(self) -> bool:
        return self.options.history and (self.named or self.calls_something)

    def keep_in(self, store: Store) -> None:
        notes = self.options.metadata or {}
        self.recorder = Recorder(store, self.suite.stored_items, self.repeats, self.constants, notes, self.earlier.id)

    def at(self, position: int) -> tuple[Item, Plan, int]:
        index, repeat = divmod(position, self.repeats)
        if index >= len(self.suite.items):
            index, repeat = self.marks[position]["item"], self.marks[position]["repeat"]
        return self.suite.items[index], self.suite.plans[index], repeat

    def positions(self, index: int) -> range:
        """Return the positions of one item's repeats among the rows."""
        return range(index * self.repeats, (index + 1) * self.repeats)

    def add_row(self, index: int, repeat: int | None = None) -> int:
        """Make room for one more answer to an item, and return its position. No rate counts it until its pass is complete."""
        if repeat is None:  # a single extra answer, numbered after the last possible pass
            repeat = max(MOST_PASSES, self.repeats) + self._times_asked_again[index]
            self._times_asked_again[index] += 1
        self.marks[len(self.rows)] = {"item": index, "repeat": repeat, "asked_again": True}
        self.rows.append(None)
        return len(self.rows) - 1

    def complete_pass(self) -> None:
        """Let the last rows, which hold one answer to each item, count as a repeat."""
        self.passes += 1
        for position in range(len(self.rows) - len(self.suite.items), len(self.rows)):
            row = self.rows[position] or {}
            del row["asked_again"]
            if self.recorder:
                self.recorder.add(position, row)

    @property
    def later_answers(self) -> int:
        return sum(map(was_run, self.rows[len(self.suite.items) * self.repeats :]))

    @property
    def spent(self) -> float:
        return float(sum(row.get("spent", 0) for row in self.rows if row))

    def earlier_reply(self, item: Item, repeat: int) -> Reply | None:
        return self.earlier.replies.get((inputs_of(self.suite.stored(item)), repeat)) if self.earlier.replies else None

    def frame(self, unfinished: str = UNFINISHED) -> "pd.DataFrame":
        rows = [
            row
            or error_cells(self.at(position)[1].checks, unfinished) | {"not_run": True} | self.marks.get(position, {})
            for position, row in enumerate(self.rows)
        ]
        return build_frame(self.suite.stored_items, self.repeats, rows, self.constants, self.answers)


def _require_used(checks: list[Check], plans: set[Plan]) -> None:
    used = {check.name for plan in plans for check in plan.checks}
    if idle := [check.name for check in checks if check.name not in used]:
        raise EvalkitError(
            f"{join_limited(idle)} would grade no item. Drop it, or give items the field that it reads: 'rubric' for "
            "a judge with no rubric of its own, 'relevant' for retrieval, 'expected_tools' for tool_calls, or "
            "'hand_off' for hand_off."
        )


def _require_room(rows: int) -> None:
    if rows > MAX_ROWS:
        raise EvalkitError(f"A run holds at most {MAX_ROWS:,} rows. Lower repeats or split the set.")


def _prompt_fields(constants: Cells) -> tuple[str, ...]:
    """List the variables in the templates of the Model that answers, or that gave a saved run's answers."""
    templates = [constants.get(name, "") for name in ("prompt", "system")] if "settings" in constants else []
    return tuple(sorted({name for template in templates for name in variables_of(template)} - {"question"}))


def _set_up(model: Model) -> Cells:
    cells = {"model": model.label, "prompt": model.prompt or "", "system": model.system or ""}
    if model.price:
        cells["price"] = to_json(dataclasses.asdict(model.price))
    return cells | {"settings": secrets.redact(model.settings_text())}
