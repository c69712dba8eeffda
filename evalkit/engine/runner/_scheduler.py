"""Take each row from question to graded cells, many at a time."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ..data._answer import as_answer, as_reply
from ..data._as_check import Check, Item, copy_item, error_cells
from ..data._frame import Cells
from ..data._reply import NotRun, Reply
from ..data._reply_cells import no_answer_cells, reply_cells, reply_from
from ..models._client import CallError
from ..models._model import Model
from ..utils import secrets
from ..utils.json_data import to_json
from ._jobs import Job
from ._model_calls import Request, RowCosts, Session, current_row
from ._recorded import restored

_STARTED_AT_ONCE = 16
_NO_COST = (
    "returns neither Reply(cost=...) nor the tokens of a model with a listed price, so max_cost cannot be kept. "
    "Report the cost, or leave max_cost out"
)


class Scheduler:
    """A fixed number of workers share the rows of every job. Each grades its answer as soon as it has it."""

    def __init__(self, jobs: Sequence[Job], session: Session) -> None:
        self.jobs, self.session, self.options = jobs, session, session.options
        self.done, self.reused, self.spent = 0, 0, 0.0
        secrets.remember_all()
        self._used_cache: dict[tuple[Job, int], list[tuple[str, str]]] = {}

    async def run(self, batches: Iterable[Iterable[tuple[Job, int]]] | None = None) -> None:
        """Fill every row, or those of each batch in turn. A batch is taken only once the last one is filled."""
        longest = max(len(job.rows) for job in self.jobs)
        every_row = ((job, at) for at in range(longest) for job in self.jobs if at < len(job.rows))
        async with contextlib.aclosing(self.session):
            for batch in batches or [every_row]:
                await self._work_through(batch)
                await self._replace_stale_rows()
                if self.session.stop:
                    return

    async def _replace_stale_rows(self) -> None:
        """Ask again where a live reply has shown that a cache hit came from a version that is gone."""
        is_retired = self.session.cache.is_retired
        stale = [row for row, hits in self._used_cache.items() if any(is_retired(*hit) for hit in hits)]
        for job, at in stale:
            del self._used_cache[job, at]
            self.done -= 1
            self.reused -= bool((job.rows[at] or {}).get("cached"))
        if stale:
            await self._work_through(stale)

    async def _work_through(self, rows: Iterable[tuple[Job, int]]) -> None:
        waiting = iter(rows)

        async def work() -> None:
            for job, position in waiting:
                if self.session.stop:
                    return
                job.rows[position] = cells = await self._row(job, position)
                self.done += 1
                self.reused += cells.get("cached", False)
                if job.recorder:
                    job.recorder.add(position, cells)
                    await job.recorder.store.committed()
                else:
                    await asyncio.sleep(0)  # cache hits never wait, and an interrupt must get through

        size = sum(len(job.rows) for job in self.jobs)
        workers: list[asyncio.Future[None]] = []
        try:
            while len(workers) < min(self.options.workers, size) and not (workers and workers[0].done()):
                workers.append(asyncio.ensure_future(work()))
                # Started all at once, workers move in step, and each call waits for the CPU time of all the others.
                if len(workers) > _STARTED_AT_ONCE:
                    await asyncio.sleep(0.0005)
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _row(self, job: Job, position: int) -> Cells:
        item, plan, repeat = job.at(position)
        marks = job.marks.get(position, {})
        before = job.rows[position] or marks
        current_row.set(row := RowCosts(self.session, job.constants["run"], repeat, before.get("spent", 0.0)))
        row.prompt_fields = job.prompt_fields
        try:
            cells = await self._graded(job, position, row)
        except Exception as error:
            cells = no_answer_cells(error) | error_cells(plan.checks, secrets.safe_message(error)) | {"no_answer": True}
            if job.suite.judges:
                cells["judge_cost"] = 0.0
        if job.model and cells.get("tools") == "[]":
            del cells["tools"]  # of a Model, an empty cell says so
        if job.model and job.model.variables:
            cells["variables"] = to_json({name: item[name] for name in job.model.variables if name in item})
        if row.hits:
            self._used_cache[job, position] = [(scope, reply.served_model) for scope, reply in row.hits]
        if job.calls_something:
            cells["cached"] = "cache_age_s" in cells
            cells["spent"] = row.spent
            self.spent += row.spent - before.get("spent", 0.0)
        return marks | cells if marks else cells

    async def _graded(self, job: Job, position: int, row: RowCosts) -> Cells:
        """Get the row's answer and grade it, with what the grading cost."""
        item, plan, _ = job.at(position)
        answer = as_answer(await self._answer(job, position, row), item["question"])
        answer_calls, answer_hits, live = len(row.costs), len(row.hits), row.live_check
        cells = reply_cells(answer) | await plan.grade_async(answer, item, self._check)
        if live and job.model and cells["ok"]:
            cells = await self._failure_of(live, job, position, row) or cells
        if job.sides:  # the user's side is part of what evaluating costs, like a judge
            cells["judge_cost"] = max(sum(row.costs) - cells.get("cost", 0), 0)
        elif len(row.costs) > answer_calls or job.suite.judges:
            cells["judge_cost"] = sum(row.costs[answer_calls:])
        if judge_hits := row.hits[answer_hits:]:
            cells["judge_cache_age_s"] = max(reply.cache_age_s or 0 for _, reply in judge_hits)
        return cells

    async def _failure_of(self, live: Reply | CallError, job: Job, position: int, row: RowCosts) -> Cells | None:
        """Grade the call that checked the model's version. If it fails, it is the row's answer, and the rest are asked afresh."""
        item, plan, _ = job.at(position)
        passed = False
        try:
            if isinstance(live, CallError):
                raise live
            cells = reply_cells(answer := as_answer(live)) | await plan.grade_async(answer, item, self._check)
            passed = cells["ok"]
        finally:
            if not passed:
                scope, _ = row.hits.pop(0)
                self.session.cache.doubted.add(scope)
        return None if passed else cells

    async def _answer(self, job: Job, position: int, row: RowCosts) -> object:
        item, _, repeat = job.at(position)
        if job.model:
            return await self.session.ask(Request(job.model, job.model.messages(item)), row)
        if job.recorded is not None:
            return restored(job.recorded[position])
        before = job.rows[position]
        if before and not before["cached"] and not before.get("no_answer") and not job.sides:
            return reply_from(before)  # only its judge's verdict was stale
        return job.earlier_reply(item, repeat) or await self._call_function(job, item, row)

    async def _call_function(self, job: Job, item: Item, row: RowCosts) -> Reply:
        name, function = job.constants["run"], job.function
        assert function
        if job.asks or job.sides:  # the session limits and times each call that the function makes
            started = time.perf_counter()
            reply = as_reply(await function(copy_item(item)))
            if reply.latency_s is None:
                reply.latency_s = time.perf_counter() - started
            if job.sides and row.hits and not row.asked_live and isinstance(job.sides[0], Model):
                reply.cache_age_s = max(hit.cache_age_s or 0 for _, hit in row.hits)
            return reply
        if self.options.requests_per_minute:
            await self.session.pause(self.session.throttle(name).delay_s())
        reply = await self.session.ask_app(name, function, [copy_item(item)], item["question"], row)
        if reply.cost is None:
            row.pay(None)
        if self.session.budget and reply.cost is None and not job.suite.judged:
            self.session.halt(NotRun(f"not run: {name} {_NO_COST}"))
        return reply

    async def _check(self, check: Check, answer: str, item: Item) -> Any:
        if check.models:  # the session times each call that the check makes
            return await check.function(answer, item)
        return await self.session.call_function(check.function, answer, item)
