"""`run_eval` and `run_matrix`: validate, get every answer, grade it, and return the rows."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from .._check import Checks
from .._utils import secrets
from .._utils.concurrency import run_sync
from .._utils.gc import relaxed_gc
from ..core._check import error_cells
from ..core._item import EvalSet
from ..core._reply import as_answer
from ..core._reply_cells import reply_cells
from ..core._run import stack
from ..errors import EvalkitError, RunStopped
from ..store._git import git_state
from ..store._sqlite import Store
from ._jobs import Job, Source, Suite
from ._limits import not_run
from ._model_calls import Session
from ._options import Options, RunOptions, read_options, shows_options
from ._progress import Progress
from ._recorded import restored
from ._scheduler import Scheduler

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 50


@shows_options
def run_eval(
    source: Source, eval_set: EvalSet, *, checks: Checks = (), name: str | None = None, **options: Unpack[RunOptions]
) -> "pd.DataFrame":
    """Answer and grade every item, and return one row for each item and repeat.

    `source` is a `Model`, a sync or async function of the item, a mapping from id to recorded answer, or a frame
    with `id` and `answer`, such as a saved run.

    - `concurrency`: rows in progress; by default 16, and one call at a time to Ollama.
    - `resume`: go on with a function's unfinished run of the same `name`.
    - `cache`: False neither reads nor writes the cache, and "refresh" asks again and stores the answer.
    - `timeout` is in seconds a call, and `max_cost` in dollars.
    - `executor`: where sync functions and checks run, such as a process pool or Dask.
    - `metadata`: a dict to show in `list_runs`. `history=False` keeps the run out of it.
    - `allow_ungraded`: accept items with no check; they never pass.
    """
    return _run({name: source}, eval_set, checks, read_options("run_eval", **options))


@shows_options
def run_matrix(
    sources: Mapping[str, Source],
    eval_set: EvalSet,
    *,
    checks: Checks = (),
    stop_early: bool = False,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> "pd.DataFrame":
    """Run several named sources on one scheduler. The `run` column tells them apart. Options are `run_eval`'s.

    `stop_early` takes the items in an order shuffled by `seed`, and stops asking a run once another has a clearly
    higher pass rate. A stopped run has rows only for the items that it was asked, marked by `stopped_after` and
    `stopped_by`. The others finish the set.
    """
    if not isinstance(sources, Mapping) or not sources:
        raise EvalkitError("run_matrix needs a dict from each run's name to its source.")
    return _run(sources, eval_set, checks, read_options("run_matrix", **options), seed if stop_early else None)


def _run(
    sources: Mapping[Any, Source], eval_set: EvalSet, checks: Checks, options: Options, race_seed: int | None = None
) -> "pd.DataFrame":
    with relaxed_gc(), contextlib.ExitStack() as closing:
        suite = Suite(eval_set, checks, options)
        jobs = [Job(name, source, suite, options) for name, source in sources.items()]
        models = [*suite.judges, *(model for job in jobs for model in (job.model, *job.asks) if model)]
        for model in models:
            model.require_key()
            if options.max_cost and not model.price_for(1, model.endpoint()):
                raise EvalkitError(f"max_cost needs a price for {model.label}. Pass price={{'input': …, 'output': …}}.")
        scheduled = [job for job in jobs if job.calls_something or options.executor]
        store = Store(wanted=bool(scheduled) or any(job.kept for job in jobs))
        closing.callback(store.close)
        code_version = git_state() if any(job.kept and job.recorded is None for job in jobs) else {}
        for job in jobs:
            if job.recorded is None:  # recorded answers came from some other version
                job.constants |= code_version
            if job.kept:
                job.keep_in(store)
        if models and options.cache:
            store.require()  # before any money is spent on calls that could not be kept
        for job in jobs:
            if job.earlier.passed_over:
                warnings.warn(f"{job.constants['run']!r} starts again: {job.earlier.passed_over}.", stacklevel=3)
        try:
            stop, notes = _fill(jobs, scheduled, Session(options, store), race_seed)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(_how_to_go_on(jobs, options)) from None
        frames = [_finish(job, stop) for job in jobs]
        run = secrets.redact_frame(frames[0] if len(frames) == 1 else stack(frames))
    if store.problem:
        notes.append(f"{store.problem} The run that is returned is whole: keep it with save_run.")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    if isinstance(stop, RunStopped):
        stop.run = run
        raise stop.with_traceback(None)
    if stop:
        warnings.warn(f"The rest was {stop}. {_how_to_go_on(jobs, options)}", stacklevel=3)
    return run


def _fill(
    jobs: Sequence[Job], scheduled: Sequence[Job], session: Session, race_seed: int | None
) -> tuple[EvalkitError | None, list[str]]:
    """Fill in the jobs' rows. Give what stopped the run early, if anything did, and what to warn of."""
    progress, done = Progress(_rows_to_fill(jobs), wanted=session.options.progress), 0
    scheduler = Scheduler(scheduled, session)

    def show_progress() -> None:
        progress.total = _rows_to_fill(jobs)
        progress.show(done + scheduler.done, scheduler.reused, scheduler.spent)

    try:
        for job in jobs:
            if job not in scheduled:
                for graded in _grade_recorded(job):
                    progress.show(done := done + graded)
        if scheduled and race_seed is not None:
            from ._race import Race  # it needs NumPy

            run_sync(scheduler.run(Race(jobs, race_seed).batches(scheduled)), show_progress)
        elif scheduled:
            run_sync(scheduler.run(), show_progress)
    finally:
        rows = [row for job in scheduled for row in job.rows if row and not row.get("error", "").startswith("not run")]
        cost = sum(row.get("cost", 0) + row.get("judge_cost", 0) for row in rows)
        progress.total = _rows_to_fill(jobs)
        progress.finish(done + len(rows), scheduler.reused, cost, scheduler.spent)
    return session.stop, session.notes


def _rows_to_fill(jobs: Sequence[Job]) -> int:
    return sum(job.constants.get("stopped_after", len(job.suite.items)) * job.repeats for job in jobs)


def _finish(job: Job, stop: EvalkitError | None) -> "pd.DataFrame":
    """Tell the history how the job ended, and lay out its rows."""
    frame = job.frame(not_run(stop))
    if "stopped_by" in job.constants:
        if job.recorder:
            job.recorder.mark_stopped(job.constants)
        return frame[[row is not None for row in job.rows]].reset_index(drop=True)
    if job.recorder and not stop:
        job.recorder.finish()
    return frame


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
                answer = as_answer(restored(recorded))
            except EvalkitError as error:
                answer, cells = "", error_cells(plan.checks, str(error))
            else:
                cells = plan.grade(answer, item)
            job.answers.append(text := str(answer))
            rows.append(cells if text is answer and not job.recorder else cells | reply_cells(answer, recorded=True))
        job.rows[part] = rows
        if job.recorder:
            for position, row in enumerate(rows, first):
                job.recorder.add(position, row)
            job.recorder.store.commit()
        yield len(rows)


def _how_to_go_on(jobs: Sequence[Job], options: Options) -> str:
    done = sum(bool(row and not row.get("no_answer")) for job in jobs for row in job.rows)
    said = f"Stopped after {done:,} of {_rows_to_fill(jobs):,} rows."
    for job in jobs:
        if job.function and job.kept:
            named = f"name={job.constants['run']!r}, " if len(jobs) == 1 else ""
            return f"{said} To go on, make the same call with {named}resume=True."
    if options.cache and any(job.model or job.suite.judges for job in jobs):
        return f"{said} Finished calls are in the cache: make the same call to go on."
    return f"{said} Make the same call to start again."
