"""`Suite`: an eval set with the plan for each item. Making one refuses what could not be graded."""

import functools
from typing import Any

from ...errors import EvalkitError, join_limited
from .._plan import Checks, Planner, require_verdicts
from ..data._as_check import Item
from ..data._images import as_stored, may_have_images
from ..data._item import EvalSet, as_items
from ..store._sqlite import make_images_folder
from ._options import Options, require_room


class Suite:
    def __init__(self, eval_set: EvalSet, checks: Checks, options: Options) -> None:
        self.items = as_items(eval_set, copy=False)
        if not self.items:
            raise EvalkitError("The eval set is empty. Add an item such as {'question': ..., 'must': [...]}.")
        require_room(len(self.items) * options.repeats)
        self._stored = {item["id"]: as_stored(item, make_images_folder) for item in filter(may_have_images, self.items)}
        self.stored_items = list(map(self.stored, self.items)) if self._stored else self.items

        self.planner = Planner(checks, options.judge)
        self.plans = [self.planner.plan(item) for item in self.items]
        if not options.allow_ungraded:
            require_verdicts(self.items, self.plans)
        elif options.allow_ungraded == "strict":
            for plan in set(self.plans):
                plan.can_pass = any(one.layer in ("content", "quality") and not one.score_only for one in plan.checks)
        self.checks = self.planner.checks_used()
        self.is_async = any(plan.is_async for plan in set(self.plans))
        self.judged = any(check.layer == "quality" for check in self.checks.values())
        self.judges = [model for check in self.checks.values() for model in check.models]

    def require_every_check_used(self) -> None:
        if idle := [check.name for check in self.planner.checks if check.name not in self.checks]:
            raise EvalkitError(
                f"{join_limited(idle)} would grade no item. Drop it, or give items the field that it reads: 'rubric' for "
                "a judge with no rubric of its own, 'relevant' for retrieval, 'expected_tools' for tool_calls, or "
                "'hand_off' for hand_off."
            )

    @functools.cached_property
    def index_of(self) -> dict[Any, int]:
        """Map each id to its item's place in the set."""
        return {item["id"]: index for index, item in enumerate(self.items)}

    def stored(self, item: Item) -> Item:
        """Return an item as a run keeps it, with its images' paths and hashes and not their bytes."""
        return self._stored.get(item["id"], item)
