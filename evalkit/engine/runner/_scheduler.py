"""Take each row from its question to its grades, many at a time."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from itertools import chain, repeat, zip_longest
from typing import Any

from ..data._answer import as_answer, partial_answer
from ..data._as_check import Check, Item
from ..data._reply import NotRun
from ..data._row import Calls, Grades, Row
from ..utils import secrets
from ._jobs import Job
from ._session import RowCosts, Session, current_row

Batch = Iterable[tuple[Job, Row]]
_STARTED_AT_ONCE = 16
# A run stores only an error's message. To get the exceptions too, set this to a dict. Its keys are the run and the id.
crashes: ContextVar[dict[tuple[str, str], Exception]] = ContextVar("crashes")


class Scheduler:
    """A fixed number of workers share the rows of every job. Each grades its answer as soon as it has it."""

    def __init__(self, jobs: Sequence[Job], session: Session) -> None:
        self.jobs, self.session = jobs, session
        self.done, self.reused, self.spent = 0, 0, 0.0
        secrets.remember_all()
        self._used_cache: dict[tuple[Job, Row], RowCosts] = {}

    async def run(self, batches: Iterable[Batch] | None = None) -> None:
        """Fill every row, or those of each batch in turn. A batch is taken only once the last one is filled."""
        in_turns = zip_longest(*(zip(repeat(job), job.rows) for job in self.jobs))
        async with contextlib.aclosing(self.session):
            for batch in batches or [filter(None, chain.from_iterable(in_turns))]:
                await self._work_through(batch)
                await self._replace_stale_rows()
                if self.session.stop:
                    return

    async def _work_through(self, batch: Batch) -> None:
        waiting = iter(batch)

        async def work() -> None:
            for job, row in waiting:
                if self.session.stop:
                    return
                await self._fill(job, row)
                if job.recorder:
                    job.recorder.add(row)
                    await job.recorder.store.committed()
                else:
                    await asyncio.sleep(0)  # cache hits never wait, and an interrupt must get through

        wanted = min(self.session.options.workers, sum(len(job.rows) for job in self.jobs))
        workers: list[asyncio.Future[None]] = []
        try:
            while len(workers) < wanted and not (workers and workers[0].done()):
                workers.append(asyncio.ensure_future(work()))
                # Started all at once, workers move in step, and each call waits for the CPU time of all the others.
                if len(workers) > _STARTED_AT_ONCE:
                    await asyncio.sleep(0.0005)
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _fill(self, job: Job, row: Row) -> None:
        """Get the row's answer and grade it. Whatever goes wrong becomes an error, which never passes."""
        costs = RowCosts(self.session, job.set_up.run, row.repeat, prompt_fields=job.prompt_fields)
        costs.judged_before = row.judged_before
        current_row.set(costs)
        try:
            answer = await self._answer(job, row, costs)
            costs.start_grading()
            row.answer, row.grades = answer, await row.plan.grade_async(answer, row.item, self._check)
        except Exception as error:
            row.answer, row.not_run = partial_answer(error), isinstance(error, NotRun)
            row.grades = Grades.without_answer(row.plan.checks, secrets.safe_message(error))
            crashes.get({})[costs.run, str(row.item["id"])] = error
        if job.calls_something:
            spent_before = row.calls.spent if row.calls else 0.0
            variables = job.source.variables(row.item)
            judge_cost = costs.judge_cost(has_judges=bool(job.suite.judges))
            row.calls = Calls(spent_before + costs.spent, judge_cost, costs.judge_cache_age_s, variables, costs.judged)
        if costs.failed_call:
            job.set_up.failed_call = costs.failed_call
        if costs.hits:
            self._used_cache[job, row] = costs
        self.done += 1
        self.reused += row.is_cached
        self.spent += costs.spent

    async def _answer(self, job: Job, row: Row, costs: RowCosts) -> str:
        if row.has_answer and not row.is_cached and not job.source.is_conversation:
            return row.answer  # only its judge's verdict was stale
        if earlier := job.earlier_reply(row):
            return as_answer(earlier, row.item["question"])
        return await job.source.answer(row, costs)

    async def _check(self, check: Check, answer: str, item: Item) -> Any:
        if check.models:  # the session times each call that the check makes
            return await check.function(answer, item)
        return await self.session.call_function(check.function, answer, item)

    async def _replace_stale_rows(self) -> None:
        """Ask again where a live reply has shown that a cache hit came from a version that is gone."""
        stale = [entry for entry, costs in self._used_cache.items() if costs.used_a_retired_version]
        for job, row in stale:
            del self._used_cache[job, row]
            self.done -= 1
            self.reused -= row.is_cached
        if stale:
            await self._work_through(stale)
