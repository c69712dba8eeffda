"""`challenge`: run a candidate against a baseline, and ask for more answers until the gate can tell."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from .. import stats
from ..engine._plan import Checks, Planner
from ..engine.analysis._comparison import Directions
from ..engine.analysis._decision import STOP_EARLY_EVIDENCE
from ..engine.analysis._evidence import samples_of_baseline
from ..engine.analysis._limits import Limits, MinPass
from ..engine.analysis._pairs import ids_hash, lined_up, with_matching_ids
from ..engine.analysis._resample import Metric, Metrics, checked_metrics
from ..engine.analysis._verdict import Cause, Verdict, name_items
from ..engine.data._as_check import Item
from ..engine.data._item import EvalSet, as_items
from ..engine.data._row import Row
from ..engine.frame._run import Run, as_run
from ..engine.runner._batches import batches, rows_in
from ..engine.runner._jobs import Job
from ..engine.runner._options import CacheUse, OptionsButCache, read_options, shows_options
from ..engine.runner._regrade import regrade
from ..engine.runner._runner import Runner
from ..engine.runner._scheduler import Batch
from ..engine.runner._sources import SourceLike
from ..engine.store._find_runs import RunLike
from ..engine.utils.markup import dollars
from ..errors import EvalkitError, join_limited, plural
from ._gate import Wanted, usable_baseline, verdict_on
from ._run_eval import run_eval

_BASELINE, _CANDIDATE = "challenged", "challenger"  # names that hide none of the user's runs


@shows_options
def challenge(
    baseline_source: "SourceLike | RunLike",
    candidate_source: SourceLike,
    eval_set: EvalSet,
    *,
    checks: Checks = (),
    only: "EvalSet | None" = None,
    stop_early: bool = False,
    min_pass: MinPass = None,
    min_item_pass: float | None = None,
    min_score: Mapping[str, float] | None = None,
    max_mean_cost: float | None = None,
    max_p95_latency: float | None = None,
    allow_flips: bool = False,
    metrics: Metrics | None = None,
    directions: Directions | None = None,
    name: str | None = None,
    seed: int = 0,
    cache: CacheUse = "judges",
    **options: Unpack[OptionsButCache],
) -> Verdict:
    """Run your app, compare it with a baseline, and decide whether it may be released.

    The baseline is a saved run, best made with `repeats=5`, and its answers are first graded again with today's checks.
    It may also be a function or a `Model`, which is then run too. Where the first answers cannot tell a regression from
    chance, `challenge` asks for more: an item that has only failed is asked again on its own, and the whole set is run
    up to five times in all.

    - `only`: a part of the set to run, such as `sets.select(eval_set, tags="smoke")`. The rest does not count as
      missing.
    - `stop_early`: take the items in an order shuffled by `seed`, and stop once the candidate is clearly worse.
    - `cache`: the app is asked afresh, and only judges' calls are reused. True reuses its answers too.

    The options from `min_pass` to `directions` are those of `gate`, and the others those of `run_eval`.
    """
    limits, settings = Limits.among(locals()), read_options("challenge", cache=cache, **options)
    saved, sources = None, dict[Any, Any]({_BASELINE: baseline_source, name or _CANDIDATE: candidate_source})
    is_frame = isinstance(baseline_source, pd.DataFrame)
    if isinstance(baseline_source, str | int | Path) or (is_frame and "ok" in baseline_source):  # type: ignore[operator]
        saved, sources = usable_baseline(baseline_source), {name: candidate_source}  # type: ignore[arg-type]
    elif settings.resume:
        raise EvalkitError(
            "Only a challenge of a saved run can be resumed. Run it again: a Model's answers are in the cache."
        )
    checks = Planner(checks).checks
    runner = Runner(
        sources, eval_set if only is None else only, checks, settings, baseline_name=saved.name if saved else ""
    )
    candidate = runner.jobs[-1]
    require_scorable(candidate.suite.items, checks, candidate.repeats, limits, settings.judge)
    if saved is not None and only is not None:
        saved = _without_the_rest(saved, eval_set, candidate)
    with runner:
        contest = _Contest(runner, saved, limits)
        notes = []
        if saved is not None:
            layout = Run(as_run(candidate.frame()))
            notes = regrade(with_matching_ids(saved, layout), layout, runner, checks)
        runner.fill(contest.until_clearly_worse(seed) if stop_early and contest.live else None)
        verdict = contest.settle()
    if extra_calls := sum(job.later_answers for job in runner.jobs):
        spent = sum(job.spent for job in runner.jobs)
        cost = f", which makes {dollars(spent)} spent in all" if spent > 0 else ""
        notes.append(f"Asking again took {plural(extra_calls, 'call')}{cost}.")
    return dataclasses.replace(verdict, notes=verdict.notes + notes, extra_calls=extra_calls)


def require_scorable(items: list[Item], checks: Checks, repeats: int | None, limits: Limits, judge: Any) -> None:
    """Before any call, refuse a metric that these items cannot give, and a score name that no check has."""
    metrics, names = limits.metrics, [*(limits.min_score or {}), *(limits.directions or {})]
    if not metrics and not names:
        return
    blank = run_eval(
        {}, items, checks=checks, judge=judge, repeats=repeats or 1, history=False, progress=False, allow_ungraded=True
    )
    for metric in checked_metrics(metrics, set(Run(blank).score_names)).values():
        if isinstance(metric, Metric):
            metric(blank)
    known = [*Run(blank).score_names, *(metrics or {}), "must", "must_not", "latency_s", "cost"]
    for name in names:  # a check's parts are known only once it has run, so any name after the check's will do
        if not any(f"{name}_".startswith(f"{owner}_") for owner in known):
            raise EvalkitError(
                f"{name!r} is not the name of a check's score or of a metric. There are: {join_limited(known, 25)}."
            )


def _without_the_rest(baseline: Run, whole_set: EvalSet, candidate: Job) -> Run:
    """Cut from the baseline the items that are left out on purpose, and note them in the run, for `gate`."""
    rest = {str(item["id"]) for item in as_items(whole_set)} - {str(item["id"]) for item in candidate.suite.items}
    left_out = baseline.keys.isin(rest)
    if left_out.all():
        raise EvalkitError("The baseline has none of the chosen items. Record it again, with --accept or repeats=5.")
    if left_out.any():
        candidate.set_up.left_out = ids_hash(baseline.keys[left_out])
    return baseline.where(~left_out)


def _result(row: Row) -> float:
    return float(row.grades.ok) if row.grades and not row.grades.has_error else np.nan


class _Contest:
    """Gets answers from both sides. A saved baseline has no job, and recorded answers cannot be asked again."""

    def __init__(self, runner: Runner, saved: Run | None, limits: Limits) -> None:
        self.runner, self.saved, self.limits, self.candidate = runner, saved, limits, runner.jobs[-1]
        self.live = [] if self.candidate.is_recorded else [job for job in runner.jobs if not job.is_recorded]

    def _run_of(self, job: Job) -> Run:
        return Run(as_run(self.runner.frame(job)))

    def until_clearly_worse(self, seed: int) -> Iterator[Batch]:
        """Yield the rows of the first pass in batches, until the items run out or the candidate is clearly worse."""
        jobs, items, layout = self.runner.jobs, self.candidate.suite.items, self._run_of(self.candidate)
        tables = [np.full((len(items), job.repeats), np.nan) for job in jobs]
        before = tables[0] if self.saved is None else samples_of_baseline(lined_up(self.saved, layout), layout)
        # With allow_flips, single items may really change, so each item or cluster counts only once.
        samples = 1 if self.limits.allow_flips else None
        clusters = layout.where(~layout.keys.duplicated()).clusters if self.limits.allow_flips else None
        asked = 0
        for batch in batches(items, seed):
            yield rows_in(batch, self.runner.scheduled)
            asked += len(batch)
            for job, table in zip(jobs, tables, strict=True):
                table[batch] = [list(map(_result, job.rows_of(index))) for index in batch]
            old, new = before[:, :samples], tables[-1][:, :samples]
            paired = (old >= 0).any(axis=1) & (new >= 0).any(axis=1)
            counts = stats.Samples.of(old[paired], new[paired], None if clusters is None else clusters[paired])
            if asked < len(items) and paired.any() and counts.evidence_of_drop() >= STOP_EARLY_EVIDENCE:
                self.candidate.set_up.stopped_after, self.candidate.set_up.stopped_by = asked, "baseline"
                return

    def settle(self) -> Verdict:
        """Keep getting the answers that the gate asks for, until it blocks or asks for no more."""
        while True:
            verdict, wanted = self._verdict()
            if verdict.result == "blocked" or self.runner.stop or not self.live:
                return verdict
            single_items = [(self.candidate, key) for key in wanted.of_candidate]
            single_items += [(baseline, key) for baseline in self.live[:-1] for key in wanted.of_baseline]
            if single_items:  # these come first, as they may block for far fewer calls
                self.runner.ask_again([(job, job.suite.index_of[key]) for job, key in single_items])
            elif wanted.whole_set:
                self.runner.add_pass(self.live)
            else:
                return verdict

    def _verdict(self) -> tuple[Verdict, Wanted]:
        run, old, findings = self._run_of(self.candidate), self.saved, []
        if old is None:
            old = self._run_of(self.runner.jobs[0])
            old = old.where(old.keys.isin(run.keys))
            answers = old.with_further
            if len(crashed := answers.frame[answers.has_error & ~answers.not_run]):
                findings.append((Cause.ERRORS, f"The baseline ended in an error: {name_items(crashed, 'error')}"))
        if self.runner.stop and not run.has_error.any():
            findings.append((Cause.UNFINISHED, f"The gate needs more answers than it could get ({self.runner.stop})."))
        verdict, wanted = verdict_on(run, None if old.has_error.all() else old, self.limits)
        return dataclasses.replace(verdict, findings=findings + verdict.findings), wanted
