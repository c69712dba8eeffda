"""`Runner`: fill in the rows of some sources, in one round or in several, with one budget, history and progress bar."""

import contextlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from ...errors import EvalkitError, RunStopped
from .._plan import Checks
from ..data._answer import as_recorded_answer, partial_answer
from ..data._item import EvalSet
from ..data._reply import NotRun
from ..data._row import Grades
from ..frame._build_frame import stack
from ..store._sqlite import Store
from ..utils import secrets
from ..utils.concurrency import run_sync
from ._call_limits import Budget, why_not_run
from ._jobs import Job
from ._options import Options
from ._progress import Progress
from ._scheduler import Batch, Scheduler
from ._session import Session
from ._sources import SourceLike
from ._suite import Suite

_GRADED_BETWEEN_COMMITS = 50


class Runner:
    """Making one refuses what cannot be run. Rows are filled inside a `with` block, whose end closes the history."""

    def __init__(
        self,
        sources: Mapping[Any, SourceLike],
        eval_set: EvalSet,
        checks: Checks,
        options: Options,
        stacklevel: int = 3,
        baseline_name: str = "",
    ) -> None:
        suite = Suite(eval_set, checks, options)
        suite.require_every_check_used()
        self.options, self._stacklevel = options, stacklevel
        self.jobs = [Job(name, source, suite, options, baseline_name) for name, source in sources.items()]
        self.scheduled = [job for job in self.jobs if job.calls_something or options.executor]
        self._models = [*suite.judges, *(model for job in self.jobs for model in job.source.models)]
        for model in self._models:
            model.require_ready(options.max_cost)
        self.stop: EvalkitError | None = None  # what ended the run early
        self._budget = Budget(options.max_cost) if options.max_cost else None
        self._notes: list[str] = []
        self._done, self._reused, self._spent, self._rows_aside = 0, 0, 0.0, 0

    def __enter__(self) -> Self:
        self._store = Store(wanted=bool(self.scheduled) or any(job.is_kept for job in self.jobs))
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._store.close)
            for job in self.jobs:
                if job.is_kept:
                    job.keep_in(self._store)
                if why := job.why_not_resumed:
                    warnings.warn(f"{job.set_up.run!r} starts again: {why}.", stacklevel=self._stacklevel)
            if self._models and self.options.cache:
                self._store.require()  # before any money is spent on calls that could not be kept
            on_error.pop_all()
        self._progress = Progress(self._rows_to_fill(), wanted=self.options.progress)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.closing(self._store):
            self._finish_progress()
            if kind is KeyboardInterrupt:
                raise KeyboardInterrupt(self._how_to_go_on()) from None
            if kind:
                return
            for job in self.jobs:
                if job.recorder:
                    job.note_fields_read()
                    job.recorder.close(finished=not self.stop and all(row.grades for row in job.rows))
        if self._store.problem:
            self._notes.append(f"{self._store.problem} The run that is returned has every row: keep it with save_run.")
        for note in dict.fromkeys(self._notes):
            warnings.warn(note, stacklevel=self._stacklevel)
        if isinstance(self.stop, RunStopped):
            self.stop.run = self.frame(*self.jobs)
            raise self.stop.with_traceback(None)
        if self.stop:
            warnings.warn(f"The remaining rows were {self.stop}. {self._how_to_go_on()}", stacklevel=self._stacklevel)

    def fill(self, batches: Iterable[Batch] | None = None) -> None:
        """Grade the recorded answers, and fill every other row, or those of each batch in turn."""
        for job in self.jobs:
            if job not in self.scheduled:
                self._grade_here(job)
        if self.scheduled:
            self._schedule(self.scheduled, batches, self.options)

    def fill_aside(self, job: Job) -> None:
        """Fill a job that is no part of the run, within the run's budget."""
        self._rows_aside = len(job.rows)
        if job.calls_something or self.options.executor:
            self._schedule([job], None, self.options)
        else:
            self._grade_here(job)
        self._done = self._rows_aside = 0  # from here on, the bar shows the run's own rows

    def ask_again(self, items: Sequence[tuple[Job, int]]) -> None:
        """Get one more answer, past the cache, for each of these jobs and places in the eval set."""
        rows = [(job, job.add_row(index)) for job, index in items]
        self._schedule(self.scheduled, [rows], Options(**vars(self.options) | {"cache": False}))

    def add_pass(self, jobs: Sequence[Job]) -> None:
        """Ask these jobs the whole set once more. The cache serves it as it would a further repeat."""
        rows = [(job, job.add_row(index, job.passes)) for index in range(len(jobs[0].suite.items)) for job in jobs]
        self._schedule(self.scheduled, [rows], self.options)
        if all(row.was_run for _, row in rows):
            for job in jobs:
                job.complete_pass()
            self._store.commit()

    def frame(self, *jobs: Job) -> pd.DataFrame:
        frames = [job.frame(why_not_run(self.stop)) for job in jobs]
        return secrets.redact_frame(frames[0] if len(frames) == 1 else stack(frames))

    def _grade_here(self, job: Job) -> None:
        """Grade recorded answers in the caller's thread. Nothing here waits, and the scheduler would take five times as long."""
        assert job.source.recorded is not None
        self._progress.total = self._rows_to_fill()
        for first in range(0, len(job.rows), _GRADED_BETWEEN_COMMITS):
            part = slice(first, first + _GRADED_BETWEEN_COMMITS)
            rows = job.rows[part]
            for row, recorded in zip(rows, job.source.recorded[part], strict=True):
                try:
                    row.answer = as_recorded_answer(recorded, row.item["question"])
                except EvalkitError as error:
                    row.answer, row.not_run = partial_answer(error), isinstance(error, NotRun)
                    row.grades = Grades.without_answer(row.plan.checks, str(error))
                else:
                    row.grades = row.plan.grade(row.answer, row.item)
            if job.recorder:
                for row in rows:
                    job.recorder.add(row)
                self._store.commit()
            self._done += len(rows)
            self._progress.show(self._done)

    def _schedule(self, jobs: Sequence[Job], batches: Iterable[Batch] | None, options: Options) -> None:
        if self.stop:
            return
        session = Session(options, self._store)
        session.budget, scheduler = self._budget, Scheduler(jobs, session)

        def totals() -> tuple[int, int, float]:
            self._progress.total = self._rows_to_fill()
            return self._done + scheduler.done, self._reused + scheduler.reused, self._spent + scheduler.spent

        try:
            run_sync(scheduler.run(batches), lambda: self._progress.show(*totals()))
        finally:
            self._done, self._reused, self._spent = totals()
        self.stop = session.stop
        self._notes += session.notes

    def _finish_progress(self) -> None:
        rows = [row for job in self.scheduled for row in job.rows]
        cost = sum(row.cost for row in rows)
        self._progress.finish(self._done - sum(row.not_run for row in rows), self._reused, cost, self._spent)

    def _rows_to_fill(self) -> int:
        planned = ((job.set_up.stopped_after or 0) * job.repeats or len(job.rows) for job in self.jobs)
        return self._rows_aside + sum(planned)

    def _how_to_go_on(self) -> str:
        done = sum(row.has_answer for job in self.jobs for row in job.rows)
        said = f"Stopped after {done:,} of {self._rows_to_fill() - self._rows_aside:,} rows."
        for job in self.jobs:
            if job.source.is_function and job.is_kept:
                named = f"name={job.set_up.run!r}, " if len(self.jobs) == 1 else ""
                return f"{said} To go on, make the same call with {named}resume=True."
        if self.options.cache and self._models:
            option = "" if self.options.cache is True else " with cache=True"
            return f"{said} Finished calls are in the cache: make the same call{option} to go on."
        return f"{said} Make the same call to start again."
