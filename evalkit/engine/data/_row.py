"""What a run is made of while it is being run: a `Row` for each item and repeat, with its `Grades`, and one `SetUp`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._as_check import SKIPPED, Check, Direction, Item, Outcome
from ._reply import Answer

if TYPE_CHECKING:
    from .._plan import Plan

MOST_PASSES = 5  # that `challenge` makes over the whole set


@dataclass(frozen=True, slots=True, eq=False)
class Grades:
    """What each check said of one answer. Rows that were graded alike share one."""

    checks: Sequence[Check]
    outcomes: Sequence[Outcome]
    no_answer: str = ""  # why there was nothing to grade

    @classmethod
    def without_answer(cls, checks: Sequence[Check], why: str) -> "Grades":
        return cls(checks, [SKIPPED] * len(checks), why)

    @property
    def ok(self) -> bool:
        """An answer passes if some check passed it, and none failed it or ended in an error."""
        # An outcome is false if it failed or is an error. One that was skipped, or is only a score, is true.
        return all(self.outcomes) and any(outcome.ok for outcome in self.outcomes)

    @property
    def has_error(self) -> bool:
        return bool(self.no_answer) or any(outcome.error for outcome in self.outcomes)


@dataclass(slots=True)
class Calls:
    """What the calls for one row cost, in dollars. An amount that is not known is NaN."""

    spent: float  # by this run, so nothing for a call that came from the cache
    judge_cost: float | None = None
    judge_cache_age_s: float | None = None
    variables: Mapping[str, Any] | None = None  # what a Model's prompt took from the item. None for any other source.
    judged: Mapping[str, Any] | None = None  # each verdict of the kit's judges, by a hash of the request


@dataclass(slots=True, eq=False)
class Row:
    """One answer to one item. It is known by the item's id and its `repeat`."""

    item: Item
    plan: "Plan"
    repeat: int = 0
    answer: str = ""  # an `Answer`, where there is more to it than text
    grades: Grades | None = None  # None until its turn has come
    calls: Calls | None = None  # None if nothing was called
    not_run: bool = False  # its turn came when the run was already stopping
    is_further: bool = False  # it belongs to no complete pass over the set, so no rate counts it
    baseline_grades: str = ""  # how today's checks grade the baseline's answers to this item
    judged_before: Mapping[str, Any] | None = None  # `Calls.judged` of a saved answer that is being graded again

    @property
    def was_run(self) -> bool:
        return self.grades is not None and not self.not_run

    @property
    def is_cached(self) -> bool:
        """Its answer came from the cache, or from a resumed run."""
        return isinstance(self.answer, Answer) and self.answer.reply.cache_age_s is not None

    @property
    def cost(self) -> float:
        """Add up what is known of the cost of the answer and of judging it, as when they were first made."""
        cost = self.answer.reply.cost if isinstance(self.answer, Answer) else None
        return (cost or 0) + ((self.calls and self.calls.judge_cost) or 0)

    @property
    def has_answer(self) -> bool:
        return self.grades is not None and not self.grades.no_answer


@dataclass(frozen=True)
class CheckRecord:
    """What a run remembers about one of its checks."""

    layer: str = ""  # not known for some checks of a run from before format 4
    settings: str = ""  # a hash. It is empty for a check that items name, since each may give it other settings.
    better: Direction | None = None
    version: str = ""  # as the user declared it


@dataclass
class SetUp:
    """What holds for a whole run. A field that is None does not apply to it."""

    source: str
    run: str = ""  # its name
    checks: dict[str, CheckRecord] = field(default_factory=dict)
    fields_read: list[str] | None = None
    fields_unread: str | None = None  # the grading fields that some item has and none of its checks read
    judge_model: str | None = None
    # Of a Model. A function may have a `system` too.
    model: str | None = None
    prompt: str | None = None
    system: str | None = None
    settings: str | None = None
    price: str | None = None
    failed_call: str | None = None  # why a call failed whose answer was then taken from the cache
    # Of the code that answers.
    git_commit: str | None = None
    git_changes: str | None = None
    fingerprint: str | None = None  # only the history keeps it, for `resume`
    # Of a run that is not meant to cover the whole set.
    stopped_after: int | None = None
    stopped_by: str | None = None
    left_out: str | None = None
