"""`gate`: decide whether a run may be released, and say why not."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..engine.analysis._comparison import Comparison, Directions, comparison_of
from ..engine.analysis._decision import decide
from ..engine.analysis._evidence import evidence_of
from ..engine.analysis._limits import Limits, MinPass
from ..engine.analysis._pairs import lined_up, listed
from ..engine.analysis._regressions import Regressions
from ..engine.analysis._resample import Metrics
from ..engine.analysis._summarize import run_warnings
from ..engine.analysis._verdict import Cause, Finding, Verdict, name_items
from ..engine.data._row import CheckRecord
from ..engine.frame._baseline_grades import doubted_checks
from ..engine.frame._run import Mask, Run
from ..engine.store._find_runs import RunLike, one_run
from ..errors import EvalkitError, join_limited, plural


def gate(
    run: RunLike,
    baseline: RunLike | None = None,
    *,
    min_pass: MinPass = None,
    min_item_pass: float | None = None,
    min_score: Mapping[str, float] | None = None,
    max_mean_cost: float | None = None,
    max_p95_latency: float | None = None,
    allow_flips: bool = False,
    metrics: Metrics | None = None,
    directions: Directions | None = None,
) -> Verdict:
    """Decide whether a finished run may be released. The run and the baseline may be any frames with `id` and `ok`.

    An error always blocks, and format and safety checks must pass on every answer. With no baseline, content checks
    must pass on every answer too, and quality checks on 90%. With a baseline, content and quality must be no worse than
    it: in any item, in the pass rate, and in each score or metric that has a direction (see `compare`). With too few
    samples, or rows that were never run, the result is "cannot tell", which does not pass. `challenge` asks for more.

    - `min_pass`: the lowest pass rate to allow in each layer, as in `{"quality": 0.8}`. One number sets content and
      quality.
    - `min_item_pass`: the share of its repeats that every item must pass.
    - `min_score`: the lowest value to allow for each named score, or for each of `metrics`.
    - `max_mean_cost` is in dollars per answer, and `max_p95_latency` in seconds.
    - `allow_flips`: let single items go from pass to fail, and test each class of `expected` instead. Use it for a
      classifier.
    """
    limits = Limits.among(locals())
    verdict, _ = verdict_on(one_run(run, "run"), None if baseline is None else usable_baseline(baseline), limits)
    return verdict


@dataclasses.dataclass
class Wanted:
    """The further answers that would let the gate tell."""

    of_candidate: list[Any] = dataclasses.field(default_factory=list)  # an item's id, once for each answer
    of_baseline: list[Any] = dataclasses.field(default_factory=list)
    whole_set: bool = False


def verdict_on(run: Run, baseline: Run | None, limits: Limits) -> tuple[Verdict, Wanted]:
    """Return the gate's verdict, and what is worth asking again."""
    if baseline is None:
        return _weigh(run, None, limits)
    verdict, wanted = _weigh(run, lined_up(baseline, run), limits)
    verdict.findings.extend(_lost_checks(run, baseline))
    if not (verdict.passed and (doubted := doubted_checks(run))):
        return verdict, wanted
    # A check that has changed its mind for no visible reason may excuse nothing, so its old verdicts count too.
    strict, wanted = _weigh(run, lined_up(baseline, run, as_stored=True), limits)
    if strict.passed:
        return verdict, wanted
    said = f"The app passes only because {join_limited(doubted)} now grades the baseline's answers lower."
    doubt = Cause.CHECK_CHANGED, f"{said} By the grades as recorded: {strict.reasons[0]}"
    return dataclasses.replace(strict, findings=[doubt]), Wanted() if strict.result == "blocked" else wanted


def _weigh(run: Run, baseline: Run | None, limits: Limits) -> tuple[Verdict, Wanted]:
    comparison = None if baseline is None else comparison_of(baseline, run, limits.metrics, limits.directions)
    if not len(run):
        return Verdict([(Cause.ERRORS, "The run is empty.")], [], run.frame, comparison), Wanted()
    done = run.where(~run.not_run)
    findings = [
        *_faults(done.with_further, baseline),
        *_gaps(run),
        *limits.breaches(done, has_baseline=bool(comparison)),
    ]
    notes = [*limits.notes(run), *(comparison.cautions if comparison else run_warnings(run.frame))]
    notes += [f"No check read these fields of some items: {fields}." for fields in run.distinct("fields_unread")]
    if run.stopped_note:
        notes = [note for note in notes if not note.endswith(run.stopped_note)]  # it is a reason
    verdict, wanted = Verdict(findings, notes, run.frame, comparison), Wanted()
    if comparison:
        verdict, wanted = _with_regressions(verdict, comparison, limits.allow_flips)
    if verdict.passed and not run.ok.any():
        verdict.findings.append((Cause.FAILED, f"No answer passed: {name_items(run.frame)}"))
    return verdict, wanted


def _with_regressions(verdict: Verdict, comparison: Comparison, allow_flips: bool) -> tuple[Verdict, Wanted]:
    """Lay out both sides' samples, test them, and add the outcome to the verdict in words."""
    evidence = evidence_of(comparison, allow_flips)
    decision = decide(evidence)
    found = Regressions(comparison, evidence, decision)
    verdict.findings.extend(found.findings())
    if removed := comparison.removed:
        lacking = plural(len(removed), "item")
        verdict.findings.append(
            (Cause.LOST, f"The run lacks {lacking} that the baseline has: {comparison.listed('removed')}.")
        )
    verdict = dataclasses.replace(
        verdict,
        notes=[*found.notes(doubts_shown=verdict.result != "blocked"), *verdict.notes],
        confirmed=found.confirmed,
        flaky=found.flaky,
        mended=list(found.mended["id"]),
        could_miss=decision.could_miss,
    )
    ids = comparison.items["id"]
    of_candidate = [ids[item] for item, times in decision.ask_candidate.items() for _ in range(times)]
    return verdict, Wanted(of_candidate, list(ids.take(decision.ask_baseline)), decision.needs_pass)


def usable_baseline(baseline: RunLike) -> Run:
    run = one_run(baseline, "baseline")
    if stopped := run.stopped_note:
        raise EvalkitError(f"The baseline is not a finished run. {stopped} Run it again on the whole set.")
    if run.has_error.all():
        what = f"Every row of the baseline is an error ({run.errors[0]})" if len(run) else "The baseline is empty"
        raise EvalkitError(f"{what}, so there is nothing to compare with. Record it again, with --accept or repeats=5.")
    return run


def _faults(run: Run, baseline: Run | None) -> Iterator[Finding]:
    """Say what blocks a run whatever its pass rate: errors, and items that are not graded."""
    if len(errors := run.frame[run.has_error]):
        yield (
            Cause.ERRORS,
            f"{plural(len(errors), 'row')} ended in an error: {name_items(errors, 'error')}",
            *errors["id"],
        )
    if len(ungraded := run.frame[run.ungraded]):
        yield Cause.UNGRADED, f"Nothing graded {listed(ungraded)}. Only a check that can fail counts.", *ungraded["id"]
    if len(unchecked := run.frame[_unchecked(run, baseline) & ~run.has_error & ~run.ungraded]):
        said = f"Nothing checks what the answers to {listed(unchecked)} say, so nonsense would pass."
        yield Cause.UNGRADED, said, *unchecked["id"]


def _gaps(run: Run) -> Iterator[Finding]:
    """Say which answers the run should have and lacks."""
    if run.stopped_note:
        yield Cause.STOPPED, run.stopped_note
    if run.not_run.any():
        yield Cause.UNFINISHED, f"The run lacks {plural(run.not_run.sum(), 'answer')} ({run.errors[run.not_run][0]})."
    for failure in run.distinct("failed_call"):
        yield Cause.ERRORS, f"Its answers are from the cache, and the one real call to the app failed: {failure}"


def _lost_checks(run: Run, baseline: Run) -> Iterator[Finding]:
    """Name the safety checks that the baseline had and the run lacks, and likewise the grading of `expected`."""
    if not run.item_hashes.any():  # a frame made by hand does not say what checked it
        return
    old, lost = baseline.where(baseline.keys.isin(run.keys)), []
    for name in ("must_not", *old.checks):
        if name not in old.scores or not (graded := ~np.isnan(old.scores[name])).any():
            continue
        was, now = (side.checks.get(name, CheckRecord()).layer for side in (old, run))
        # An older run does not name each check's layer. It says only which rows had some safety check.
        was_safety = was == "safety" or (not was and old.checked_in("safety")[graded].all())
        is_dropped = name not in run.scores and (was_safety or name == "reference")
        if is_dropped or (was == "safety" and now not in ("safety", "")):
            lost.append(name)
    if lost:
        yield Cause.LOST, f"These checks guarded the baseline, and do not guard this run: {join_limited(lost)}."


def _unchecked(run: Run, baseline: Run | None) -> Mask:
    """Mark the rows with no content or quality check, where the baseline or other items have one.

    An item with any check of its own is not marked, unless it had a content check in the baseline.
    """
    if not (lacking := ~run.checked_in("content", "quality")).any():
        return lacking
    if baseline is not None and not baseline.item_hashes.any():
        baseline = None  # a frame made by hand does not say what checked it
    if lacking.all() and (baseline is None or not baseline.checked_in("content", "quality").any()):
        return ~lacking
    has_its_own = np.zeros(len(run), bool)
    for name, scores in run.scores.items():
        if run.owner_of(name) not in run.shared_checks:
            has_its_own |= ~np.isnan(scores)
    if baseline is not None:
        has_its_own &= ~run.keys.isin(baseline.keys[baseline.checked_in("content")])
    return lacking & ~has_its_own
