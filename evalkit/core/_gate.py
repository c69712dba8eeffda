"""`gate`: decide whether a run may be released, and say why not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..engine.analysis._comparison import Comparison, Directions, comparison_of
from ..engine.analysis._decision import Decision, decide
from ..engine.analysis._evidence import belongs_to, evidence_of, run_checks, with_new_grades
from ..engine.analysis._limits import Limits, MinPass
from ..engine.analysis._pairs import errored, one_run, stopped_note, ungraded, with_matching_ids
from ..engine.analysis._regressions import Regressions
from ..engine.analysis._resample import Metrics
from ..engine.analysis._summarize import run_warnings
from ..engine.analysis._verdict import Verdict, name_items
from ..engine.data._as_check import digest
from ..engine.data._frame import asked_again, complete_passes, not_run
from ..engine.store._find_runs import Run
from ..errors import EvalkitError, join_limited, plural


def gate(
    run: Run,
    baseline: Run | None = None,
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
    verdict, decision = verdict_on(run, baseline, Limits.among(locals()))
    if verdict.result == "cannot tell" and (decision.needs_pass or decision.ask_candidate):
        verdict.notes.insert(0, "challenge(), or `evalkit run --baseline`, asks the app again until it can tell.")
    return verdict


def verdict_on(run: Run, baseline: Run | None, limits: Limits) -> tuple[Verdict, Decision]:
    """Return the gate's verdict, and the decision behind it, which says what is worth asking again."""
    run = one_run(run, "run", every_row=True)
    old = None if baseline is None else lined_up(usable_baseline(baseline), run)
    comparison = None
    if old is not None:
        comparison = comparison_of(complete_passes(old), complete_passes(run), limits.metrics, limits.directions)
    if run.empty:
        return Verdict(["The run is empty."], [], run, comparison), Decision()
    unasked = not_run(run)
    done = run[~unasked] if unasked.any() else run
    reasons, doubts = [*_faults(done, old)], []
    notes = [*limits.notes(run), *(comparison.cautions if comparison else run_warnings(run))]
    if stopped := stopped_note(run):
        reasons.append(stopped)
        notes = [note for note in notes if not note.endswith(stopped)]
    if unasked.any():
        doubts.append(f"The run lacks {plural(unasked.sum(), 'answer')} ({run['error'][unasked].iloc[0]}).")

    decision, found = Decision(), dict[str, Any]()
    if comparison and old is not None:
        evidence = evidence_of(comparison, old, run, limits.allow_flips)
        decision = decide(evidence)
        regressions = Regressions(comparison, evidence, decision, run)
        reasons += [*_missing_items(comparison), *regressions.reasons()]
        doubts += regressions.doubts()
        found = {"confirmed": regressions.confirmed, "flaky": regressions.flaky, "could_miss": decision.could_miss}
    reasons += limits.breaches(done, has_baseline=old is not None)
    if not reasons and not doubts and not run["ok"][~asked_again(run)].any():
        reasons.append(f"No answer passed: {name_items(run)}")
    if comparison:
        notes = [*regressions.notes(doubts_shown=not reasons), *notes]
    return Verdict(reasons or doubts, notes, run, comparison, lacks_evidence=not reasons, **found), decision


def usable_baseline(baseline: Run) -> pd.DataFrame:
    frame = one_run(baseline, "baseline", every_row=True)
    if stopped := stopped_note(frame):
        raise EvalkitError(f"The baseline is not a finished run. {stopped} Run it again on the whole set.")
    if errored(frame).all():
        what = f"Every row of the baseline is an error ({frame['error'][0]})" if len(frame) else "The baseline is empty"
        raise EvalkitError(f"{what}, so there is nothing to compare with. Record it again, with --accept or repeats=5.")
    return frame


def ids_hash(ids: Iterable[Any]) -> str:
    return digest("\0".join(sorted(set(map(str, ids)))))


def lined_up(baseline: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Apply to the baseline what `challenge` stored in the run: its new grades, and which items were left out."""
    baseline = with_new_grades(with_matching_ids(baseline, run), run)
    if "left_out" in run and len(run):
        asked = baseline["id"].astype("str").isin(run["id"].astype("str"))
        if ids_hash(baseline["id"][~asked]) == run["left_out"].iloc[0]:
            return baseline[asked]
    return baseline


def _missing_items(comparison: Comparison) -> Iterator[str]:
    if removed := comparison.removed:
        yield (
            f"The run lacks {plural(len(removed), 'item')} that the baseline has: {join_limited(removed)}. "
            "If that is on purpose, record the baseline again."
        )


def _faults(run: pd.DataFrame, baseline: pd.DataFrame | None) -> Iterator[str]:
    """Say what blocks a run whatever its pass rate: errors, and items that are not graded."""
    if (error := errored(run)).any():
        yield f"{plural(error.sum(), 'row')} ended in an error: {name_items(run[error], 'error')}"
    if (no_verdict := ungraded(run).to_numpy()).any():
        yield f"Nothing graded {join_limited(run['id'][no_verdict].unique())}. Add a check that can fail."
    if len(ids := run["id"][_unchecked(run, baseline) & ~error & ~no_verdict].unique()):
        yield (
            f"Ungraded: nothing checks what the answers to {join_limited(ids)} say, so nonsense would pass. Give each "
            "a 'must', a rubric or a check of its own."
        )


def _unchecked(run: pd.DataFrame, baseline: pd.DataFrame | None) -> Any:
    """Mark the rows with no content or quality check, where the baseline or other items have one.

    An item with any check of its own is not marked, unless it had a content check in the baseline.
    """

    def has(frame: pd.DataFrame, *layers: str) -> Any:
        return np.logical_or.reduce([np.asarray(frame.get(layer, frame["ok"])) != "" for layer in layers])

    if not (lacking := ~has(run, "content", "quality")).any():
        return lacking
    if baseline is not None and not baseline["item_hash"].any():
        baseline = None  # a frame made by hand does not say what checked it
    if lacking.all() and (baseline is None or not has(baseline, "content", "quality").any()):
        return ~lacking
    scores, shared = [name for name in map(str, run.columns) if name.startswith("score_")], run_checks(run)
    own = run[[name for name in scores if not belongs_to(name.removeprefix("score_"), shared)]].notna().any(axis=1)
    if baseline is not None:
        own &= ~run["id"].astype("str").isin(baseline["id"][has(baseline, "content")].astype("str"))
    return lacking & ~own.to_numpy()
