"""`dry_run`: what a run would call and cost, without calling anything."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

from ...errors import EvalkitError, plural
from .._plan import Checks, Plan
from ..data._answer import as_answer
from ..data._as_check import Check, Item
from ..data._item import EvalSet
from ..data._reply import Reply
from ..data._row import Row
from ..store._sqlite import Store
from ..utils.concurrency import run_sync
from ..utils.markup import HtmlRepr, paragraph
from ._attempts import Request, estimated_cost
from ._jobs import Job
from ._model_calls import ModelCalls
from ._options import Options, RunOptions, read_options, shows_options
from ._scheduler import Scheduler
from ._session import RowCosts, Session, current_row
from ._sources import SourceLike
from ._suite import Suite


@dataclasses.dataclass(frozen=True, repr=False)
class Estimate(HtmlRepr):
    """`calls` would be made to the source and at most `judge_calls` to judges. `cost` is NaN if a price is unknown."""

    calls: int
    judge_calls: int
    cached: int
    cost: float
    output_tokens: int

    def __str__(self) -> str:
        judges = f" and up to {plural(self.judge_calls, 'judge call')}" if self.judge_calls else ""
        cost = (
            f"about ${self.cost:.4f}, assuming replies of {self.output_tokens:,} tokens, or the token limit if lower"
            if self.cost
            else "nothing"
        )
        cost = "unknown (no price: only a Model has one, listed or in price=)" if math.isnan(self.cost) else cost
        return f"{plural(self.calls, 'call')}{judges} to make; {self.cached:,} already cached. Cost: {cost}."

    def html(self) -> str:
        return paragraph(str(self))


class _PricedCalls(ModelCalls):
    """Prices each call that the cache lacks, instead of making it."""

    session: "_Rehearsal"

    def _count(self, request: Request, key: str, row: RowCosts) -> None:
        tokens = min(self.session.output_tokens, request.model.token_limit or self.session.output_tokens)
        cost = estimated_cost(request, tokens)
        entry = (bool(request.schema), math.nan if cost is None else cost)
        self.session.missed[key if row.may_use_the_cache else object()] = entry

    async def call(self, request: Request, key: str, row: RowCosts) -> Reply:
        self._count(request, key, row)
        if request.schema:  # a judge: with no verdict, its next criterion and the next check of an any_of still run
            return Reply("{}")
        if self.session.playing:
            return self.session.stand_in(key)
        raise EvalkitError("not called")

    async def check_version(self, request: Request, key: str, cached: Reply, row: RowCosts) -> None:
        self._count(request, key, row)

    async def ask(self, request: Request, row: RowCosts) -> Reply:
        reply = await super().ask(request, row)
        self.session.hits += reply.cache_age_s is not None
        return reply


class _Rehearsal(Session):
    """A session that calls nothing."""

    def __init__(self, options: Options, store: Store, output_tokens: int) -> None:
        super().__init__(options, store)
        self.models = _PricedCalls(self)
        self.output_tokens, self.hits, self.playing = output_tokens, 0, False
        self.missed: dict[object, tuple[bool, float]] = {}  # whether the call is a judge's, and its cost

    def stand_in(self, unique: object) -> Reply:
        return Reply(f"{unique} {'word' * self.output_tokens}")

    async def ask_app(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], question: object, row: RowCosts
    ) -> Reply:
        return self.stand_in(len(self.missed))

    async def play(self, job: Job) -> None:
        """Price each conversation as if it went on to its last turn, calling no function."""
        self.playing = True
        for row in job.rows:
            current_row.set(costs := RowCosts(self, repeat=row.repeat))
            if not job.earlier_reply(row):
                await job.source.answer(row, costs)

    async def judge_stand_ins(self, rows: list[Row]) -> None:
        """Estimate the judges' cost with placeholder answers, where the real ones are not known yet."""
        current_row.set(costs := RowCosts(self))
        costs.start_grading()
        for number, row in enumerate(rows):
            text = self.stand_in(number).text
            answer = as_answer(Reply(text, sources=["a stand-in passage"], messages=[("assistant", text)]))
            for judge in _judges(row.plan.checks, row.item):
                await judge.function(answer, row.item)


def _judges(checks: Sequence[Check], item: Item) -> Iterator[Check]:
    """Yield each check that may ask a model about the item, also from inside an `any_of`."""
    for check in checks:
        if check._alternatives:
            yield from _judges(check._alternatives, item)
        elif check.models and (not check.applies or check.applies(item)):
            yield check


def _without_users_code(checks: Sequence[Check]) -> Iterator[Check]:
    """Keep only the kit's checks, since users' own may be slow or paid for."""
    for check in checks:
        if check._inline or check.models:
            yield dataclasses.replace(check, _alternatives=tuple(_without_users_code(check._alternatives)))


@shows_options
def dry_run(
    source: SourceLike,
    eval_set: EvalSet,
    *,
    checks: Checks = (),
    name: str | None = None,
    output_tokens: int = 300,
    **options: Unpack[RunOptions],
) -> Estimate:
    """Check the inputs as `run_eval` would, count the calls that are not cached, and estimate their cost. Call nothing."""
    settings = read_options("dry_run", **options)
    settings.max_cost = None
    suite = Suite(eval_set, checks, settings)
    suite.require_every_check_used()
    job = Job(name, source, suite, settings)
    lighter = {plan: Plan(_without_users_code(plan.checks)) for plan in set(suite.plans)}
    for row in job.rows:
        row.plan = lighter[row.plan]
    with contextlib.closing(Store()) as store:
        session = _Rehearsal(settings, store, output_tokens)
        if job.source.is_conversation:
            run_sync(session.play(job))
        if job.source.is_function:
            unanswered = [row for row in job.rows if not job.earlier_reply(row)]
        else:
            run_sync(Scheduler([job], session).run())
            unanswered = [row for row in job.rows if not job.is_recorded and not row.has_answer]
        run_sync(session.judge_stand_ins(unanswered))
        store.require()
    asked = [cost for is_judge, cost in session.missed.values() if not is_judge]
    judged = [cost for is_judge, cost in session.missed.values() if is_judge]
    if job.source.is_function and not job.source.is_conversation:
        asked = [math.nan] * len(unanswered)
    return Estimate(len(asked), len(judged), session.hits, sum(asked) + sum(judged), output_tokens)
