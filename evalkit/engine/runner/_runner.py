"""`Runner`: fill in the rows of some sources, in one round or in several, with one budget, history and progress bar."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ...errors import EvalkitError, RunStopped
from .._plan import Checks
from ..data._answer import as_answer
from ..data._as_check import error_cells
from ..data._frame import only_asked, stack, was_run
from ..data._item import EvalSet
from ..data._reply_cells import no_answer_cells, reply_cells
from ..store._git import git_state
from ..store._sqlite import Store
from ..utils import secrets
from ..utils.concurrency import run_sync
from ._call_limits import Budget, why_not_run
from ._jobs import Job, Source, Suite
from ._model_calls import Session, require_ready
from ._options import Options
from ._progress import Progress
from ._recorded import restored
from ._scheduler import Scheduler

if TYPE_CHECKING:
    import pandas as pd

Batches = Iterable[Iterable[tuple[Job, int]]]  # of jobs and positions among their rows
_BATCH = 50


class Runner:
    """Making one refuses what cannot be run. Rows are filled inside a `with` block, whose end closes the history."""

    def __init__(
        self, sources: Mapping[Any, Source], eval_set: EvalSet, checks: Checks, options: Options, stacklevel: int = 3
    ) -> None:
        suite = Suite(eval_set, checks, options)
        self.options, self._stacklevel = options, stacklevel
        self.jobs = [Job(name, source, suite, options) for name, source in sources.items()]
        self.scheduled = [job for job in self.jobs if job.calls_something or options.executor]
        self._models = [*suite.judges, *(model for job in self.jobs for model in (job.model, *job.asks) if model)]
        for model in self._models:
            require_ready(model, options.max_cost)
        self.stop: EvalkitError | None = None  # what ended the run early
        self._budget = Budget(options.max_cost) if options.max_cost else None
        self._notes: list[str] = []
        self._done, self._reused, self._spent, self._rows_aside = 0, 0, 0.0, 0

    def __enter__(self) -> Self:
        self._store = Store(wanted=bool(self.scheduled) or any(job.kept for job in self.jobs))
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._store.close)
            code_version = git_state() if any(job.kept and job.recorded is None for job in self.jobs) else {}
            for job in self.jobs:
                if job.recorded is None:  # recorded answers came from some other version
                    job.constants |= code_version
                if job.kept:
                    job.keep_in(self._store)
            if self._models and self.options.cache:
                self._store.require()  # before any money is spent on calls that could not be kept
            for job in self.jobs:
                if why := job.earlier.passed_over:
                    warnings.warn(f"{job.constants['run']!r} starts again: {why}.", stacklevel=self._stacklevel)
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
                if job.recorder and "stopped_by" in job.constants:
                    job.recorder.mark_stopped(job.constants)
                elif job.recorder and not self.stop and all(job.rows):
                    job.recorder.finish()
        if self._store.problem:
            self._notes.append(f"{self._store.problem} The run that is returned has every row: keep it with save_run.")
        for note in dict.fromkeys(self._notes):
            warnings.warn(note, stacklevel=self._stacklevel)
        if isinstance(self.stop, RunStopped):
            self.stop.run = self.frame(*self.jobs)
            raise self.stop.with_traceback(None)
        if self.stop:
            warnings.warn(f"The remaining rows were {self.stop}. {self._how_to_go_on()}", stacklevel=self._stacklevel)

    def fill(self, batches: Batches | None = None) -> None:
        """Grade the recorded answers, and fill every other row, or those of each batch in turn."""
        for job in self.jobs:
            if job not in self.scheduled:
                self._grade(job)
        if self.scheduled:
            self._schedule(self.scheduled, batches, self.options)

    def fill_aside(self, job: Job) -> None:
        """Fill a job that is no part of the run, within the run's budget."""
        self._rows_aside += len(job.rows)
        if job.calls_something or self.options.executor:
            self._schedule([job], None, self.options)
        else:
            self._grade(job)

    def ask_again(self, items: Sequence[tuple[Job, int]]) -> None:
        """Get one more answer, past the cache, for each of these jobs and positions in the eval set."""
        rows = [(job, job.add_row(index)) for job, index in items]
        self._schedule(self.scheduled, [rows], Options(**vars(self.options) | {"cache": False}))

    def add_pass(self, jobs: Sequence[Job]) -> None:
        """Ask these jobs the whole set once more. The cache serves it as it would a further repeat."""
        rows = [
            (job, job.add_row(index, repeat=job.passes)) for index in range(len(jobs[0].suite.items)) for job in jobs
        ]
        self._schedule(self.scheduled, [rows], self.options)
        if all(was_run(job.rows[position]) for job, position in rows):
            for job in jobs:
                job.complete_pass()
            self._store.commit()

    def frame(self, *jobs: Job) -> "pd.DataFrame":
        """Lay out the rows of these jobs. One that was stopped early has only the items that it was asked."""
        frames = [job.frame(why_not_run(self.stop)) for job in jobs]
        for at, job in enumerate(jobs):
            if "stopped_by" in job.constants:
                frames[at] = only_asked(frames[at], [row is not None for row in job.rows])
        return secrets.redact_frame(frames[0] if len(frames) == 1 else stack(frames))

    def _grade(self, job: Job) -> None:
        self._progress.total = self._rows_to_fill()
        for graded in _grade_recorded(job):
            self._done += graded
            self._progress.show(self._done)

    def _schedule(self, jobs: Sequence[Job], batches: Batches | None, options: Options) -> None:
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
        filled = [row for job in self.scheduled for row in job.rows if row]
        rows = [row for row in filled if was_run(row)]
        cost = sum(row.get("cost", 0) + row.get("judge_cost", 0) for row in rows)
        self._progress.finish(self._done - len(filled) + len(rows), self._reused, cost, self._spent)

    def _rows_to_fill(self) -> int:
        stopped = {job: job.constants.get("stopped_after") for job in self.jobs}
        return self._rows_aside + sum(items * job.repeats if items else len(job.rows) for job, items in stopped.items())

    def _how_to_go_on(self) -> str:
        done = sum(bool(row and not row.get("no_answer")) for job in self.jobs for row in job.rows)
        said = f"Stopped after {done:,} of {self._rows_to_fill() - self._rows_aside:,} rows."
        for job in self.jobs:
            if job.function and job.kept:
                named = f"name={job.constants['run']!r}, " if len(self.jobs) == 1 else ""
                return f"{said} To go on, make the same call with {named}resume=True."
        if self.options.cache and any(job.model or job.suite.judges for job in self.jobs):
            return f"{said} Finished calls are in the cache: make the same call to go on."
        return f"{said} Make the same call to start again."


def _grade_recorded(job: Job) -> Iterator[int]:
    """Grade in the caller's thread, with no event loop, since nothing here waits. Yield the size of each batch."""
    assert job.recorded is not None
    items, plans = job.suite.items, job.suite.plans
    if job.repeats > 1:
        items, plans = (
            [item for item in items for _ in range(job.repeats)],
            [plan for plan in plans for _ in range(job.repeats)],
        )
    for first in range(0, len(job.rows), _BATCH):
        part, rows = slice(first, first + _BATCH), []
        for recorded, item, plan in zip(job.recorded[part], items[part], plans[part], strict=True):
            try:
                answer = as_answer(restored(recorded), item["question"])
            except EvalkitError as error:
                cells = no_answer_cells(error) | error_cells(plan.checks, str(error))
                answer = cells.get("answer", "")
            else:
                cells = plan.grade(answer, item)
            job.answers.append(text := str(answer))
            rows.append(cells if text is answer and not job.recorder else cells | reply_cells(answer))
        if job.marks:
            rows = [row | job.marks.get(position, {}) for position, row in enumerate(rows, first)]
        job.rows[part] = rows
        if job.recorder:
            for position, row in enumerate(rows, first):
                job.recorder.add(position, row)
            job.recorder.store.commit()
        yield len(rows)
