"""`gate`: decide whether a run may be released, and say why not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..engine.analysis._comparison import Comparison, Directions, comparison_of
from ..engine.analysis._decision import Decision, decide
from ..engine.analysis._evidence import evidence_of
from ..engine.analysis._limits import Limits, MinPass
from ..engine.analysis._pairs import with_matching_ids
from ..engine.analysis._regressions import Regressions
from ..engine.analysis._resample import Metrics
from ..engine.analysis._summarize import run_warnings
from ..engine.analysis._verdict import Verdict, name_items
from ..engine.data._as_check import digest
from ..engine.frame._baseline_grades import with_new_grades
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
    samples the result is "cannot tell", which does not pass; `challenge` asks for more samples.

    - `min_pass`: the lowest pass rate to allow in each layer, as in `{"quality": 0.8}`. One number sets content and
      quality.
    - `min_item_pass`: the share of its repeats that every item must pass.
    - `min_score`: the lowest value to allow for each named score, or for each of `metrics`.
    - `max_mean_cost` is in dollars per answer, and `max_p95_latency` in seconds.
    - `allow_flips`: let single items go from pass to fail, and test each class of `expected` instead. Use it for a
      classifier.
    """
    limits = Limits.among(locals())
    verdict, decision = verdict_on(one_run(run, "run"), None if baseline is None else usable_baseline(baseline), limits)
    if verdict.result == "cannot tell" and (decision.needs_pass or decision.ask_candidate):
        verdict.notes.insert(0, "challenge(), or `evalkit run --baseline`, asks the app again until it can tell.")
    return verdict


def verdict_on(run: Run, baseline: Run | None, limits: Limits) -> tuple[Verdict, Decision]:
    """Return the gate's verdict, and the decision behind it, which says what is worth asking again."""
    old = None if baseline is None else lined_up(baseline, run)
    comparison = None if old is None else comparison_of(old, run, limits.metrics, limits.directions)
    if not len(run):
        return Verdict(["The run is empty."], [], run.frame, comparison), Decision()
    done = run.where(~run.not_run)
    reasons, doubts = [*_faults(done.with_further, old)], []
    notes = [*limits.notes(run), *(comparison.cautions if comparison else run_warnings(run.frame))]
    if stopped := run.stopped_note:
        reasons.append(stopped)
        notes = [note for note in notes if not note.endswith(stopped)]
    if run.not_run.any():
        doubts.append(f"The run lacks {plural(run.not_run.sum(), 'answer')} ({run.errors[run.not_run][0]}).")

    decision, found = Decision(), dict[str, Any]()
    if comparison:
        evidence = evidence_of(comparison, limits.allow_flips)
        decision = decide(evidence)
        regressions = Regressions(comparison, evidence, decision)
        reasons += [*_missing_items(comparison), *regressions.reasons()]
        doubts += regressions.doubts()
        found = {"confirmed": regressions.confirmed, "flaky": regressions.flaky, "could_miss": decision.could_miss}
    reasons += limits.breaches(done, has_baseline=old is not None)
    if not reasons and not doubts and not run.ok.any():
        reasons.append(f"No answer passed: {name_items(run.frame)}")
    if comparison:
        notes = [*regressions.notes(doubts_shown=not reasons), *notes]
    return Verdict(reasons or doubts, notes, run.frame, comparison, lacks_evidence=not reasons, **found), decision


def usable_baseline(baseline: RunLike) -> Run:
    run = one_run(baseline, "baseline")
    if stopped := run.stopped_note:
        raise EvalkitError(f"The baseline is not a finished run. {stopped} Run it again on the whole set.")
    if run.has_error.all():
        what = f"Every row of the baseline is an error ({run.errors[0]})" if len(run) else "The baseline is empty"
        raise EvalkitError(f"{what}, so there is nothing to compare with. Record it again, with --accept or repeats=5.")
    return run


def ids_hash(ids: Iterable[Any]) -> str:
    return digest("\0".join(sorted(set(map(str, ids)))))


def lined_up(baseline: Run, run: Run) -> Run:
    """Apply to the baseline what `challenge` stored in the run: its new grades, and which items were left out."""
    baseline = with_new_grades(with_matching_ids(baseline, run), run)
    if run.left_out:
        asked = baseline.keys.isin(run.keys)
        if ids_hash(baseline.keys[~asked]) == run.left_out:
            return baseline.where(asked)
    return baseline


def _missing_items(comparison: Comparison) -> Iterator[str]:
    if removed := comparison.removed:
        yield (
            f"The run lacks {plural(len(removed), 'item')} that the baseline has: {join_limited(removed)}. "
            "If that is on purpose, record the baseline again."
        )


def _faults(run: Run, baseline: Run | None) -> Iterator[str]:
    """Say what blocks a run whatever its pass rate: errors, and items that are not graded."""
    if run.has_error.any():
        yield f"{plural(run.has_error.sum(), 'row')} ended in an error: {name_items(run.frame[run.has_error], 'error')}"
    if run.ungraded.any():
        yield f"Nothing graded {join_limited(run.keys[run.ungraded].unique())}. Add a check that can fail."
    if len(ids := run.keys[_unchecked(run, baseline) & ~run.has_error & ~run.ungraded].unique()):
        yield (
            f"Ungraded: nothing checks what the answers to {join_limited(ids)} say, so nonsense would pass. Give each "
            "a 'must', a rubric or a check of its own."
        )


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
