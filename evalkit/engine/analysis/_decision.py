"""`decide`: from both sides' samples to passed, worse or cannot tell. It works on arrays, with no frames or wording."""

import dataclasses
import math
from typing import Any

import numpy as np

from ... import stats
from ..data._row import MOST_PASSES

ALPHA = 0.05  # the chance of blocking an unchanged app, which all the tests share
# The whole set is tested after each pass, so each look gets a part of ALPHA.
# tests/benchmarks/gate.py measures the total.
_EARLY_ALPHA, _LAST_ALPHA = 0.008, 0.015
_OVER_ITEMS_ALPHA = ALPHA / 2  # for the test over items, which looks once
_NEW_ITEMS_SHARE, _SCORES_SHARE = 1 / 2, 2 / 3  # of the alpha of each look
SCORE_ALPHA = ALPHA / 4  # shared by the metrics and, in a test over items, by the scores
_ITEM_ALPHA = ALPHA / 4  # shared by the single items or, with `allow_flips`, by the classes
STOP_EARLY_EVIDENCE = math.log(4 / ALPHA)
_NO_SIGN_OF_A_DROP = 0.27  # a p-value over this needs no further pass
_SMALL_DROP = 0.05  # nor does a run in which a drop of this size is ruled out

ENOUGH_SAMPLES = 3  # with fewer in the baseline, no item can be confirmed
_TRIES = 12  # how often such an item, or a new one, may fail before it blocks
_USUALLY = 0.75  # the pass rate in the baseline from which an item is worth asking again
_LIVE_SAMPLES = 12  # how often a baseline that can be called is asked about such an item


@dataclasses.dataclass(frozen=True, eq=False)
class Evidence:
    """The samples of the candidate's items, with a row or an entry for each.

    A table has a column for each complete pass, and holds 1 for a pass, 0 for a failure and NaN for no sample.
    """

    before: Any  # table; the row of a new item is all NaN
    after: Any  # table
    baseline: Any  # the table of all the baseline's items, which new items are held to
    # These three count the answers from asking single items again too.
    streak: Any  # the number of the candidate's answers if they all fail, or else 0
    clean: Any  # the number of the baseline's answers that pass the checks which the candidate's fail
    samples: Any  # the number of the baseline's answers
    scores: dict[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)  # tables in which higher is better
    clusters: Any = None
    classes: Any = None  # given with `allow_flips`, and judged in place of single items
    recorded: bool = False  # the candidate's answers were recorded, so there can be no more samples


@dataclasses.dataclass(eq=False)
class Decision:
    """What the samples show, and what to ask next. Items and classes are given by their positions."""

    rate_fell: float | None = None  # the p-value, if the paired items clearly pass less often
    new_items_fell: float | None = None  # the same, for the new items against the baseline's pass rate
    worse_scores: list[str] = dataclasses.field(default_factory=list)
    worse_classes: list[int] = dataclasses.field(default_factory=list)
    worse_items: list[int] = dataclasses.field(default_factory=list)  # by more than chance
    failing_items: list[int] = dataclasses.field(default_factory=list)  # new or recorded, and never passing
    doubtful_items: list[int] = dataclasses.field(default_factory=list)
    needs_pass: bool = False  # the whole set cannot tell yet
    ask_candidate: dict[int, int] = dataclasses.field(default_factory=dict)  # how many more answers, for each item
    ask_baseline: list[int] = dataclasses.field(default_factory=list)  # one more each, if it can be called
    could_miss: float | None = None  # the largest drop in the pass rate that the samples leave possible


def decide(evidence: Evidence) -> Decision:
    """Decide whether the candidate is worse than the baseline: overall, in a score, or in a single item or class."""
    decision = Decision()
    answered, known = (evidence.after >= 0).any(axis=1), (evidence.before >= 0).any(axis=1)
    paired = np.flatnonzero(answered & known)
    clusters = None if evidence.clusters is None else evidence.clusters[paired]
    counts = stats.Samples.of(evidence.before[paired], evidence.after[paired], clusters)
    allow_flips = evidence.classes is not None
    is_last_look = allow_flips or evidence.recorded or evidence.after.shape[1] >= MOST_PASSES
    alpha = _LAST_ALPHA if is_last_look else _EARLY_ALPHA

    if len(paired) and (allow_flips or (evidence.recorded and evidence.after.shape[1] == 1)):
        test = stats.paired(counts.differences, clusters=clusters)
        if verdict_of(test, test.p_value, 2 * _OVER_ITEMS_ALPHA) == "worse":
            decision.rate_fell = test.p_value / 2
        decision.could_miss = max(0, -test.interval[0])
    elif len(paired):  # the question is whether these very items got worse, so their clusters do not matter
        p_value = counts.p_of_drop()
        decision.rate_fell = p_value if p_value < alpha else None
        decision.needs_pass = p_value < _NO_SIGN_OF_A_DROP and counts.largest_drop(0.9) > _SMALL_DROP
        decision.could_miss = counts.largest_drop(0.95)

    p_value, drop = _test_new_items(evidence.baseline, evidence.after[answered & ~known], alone=allow_flips)
    decision.new_items_fell = p_value if p_value < alpha * _NEW_ITEMS_SHARE else None
    decision.needs_pass |= p_value < _NO_SIGN_OF_A_DROP and drop > _SMALL_DROP
    decision.needs_pass &= not is_last_look

    decision.worse_scores = _worse_scores(evidence.scores, alpha * _SCORES_SHARE)

    if allow_flips:
        decision.worse_classes = _worse_classes(counts, evidence.classes[paired])
    else:
        clear = paired[counts.p_of_item_drops() <= _ITEM_ALPHA] if len(paired) else paired
        decision.worse_items = clear.tolist()
        for item in np.setdiff1d(np.flatnonzero(evidence.streak), clear).tolist():
            _decide_on_item(decision, evidence, item)
    return decision


def _decide_on_item(decision: Decision, evidence: Evidence, item: int) -> None:
    """Classify an item that the candidate has failed every time, or ask for more samples of it."""
    streak, clean, samples = (int(counts[item]) for counts in (evidence.streak, evidence.clean, evidence.samples))
    if samples < _LIVE_SAMPLES and samples - clean <= min(clean + 2, (1 - _USUALLY) * _LIVE_SAMPLES):
        decision.ask_baseline.append(item)
    if clean < _USUALLY * samples:
        return
    needed = _failures_needed(clean, samples, len(evidence.streak))
    if streak >= needed:
        certain = decision.worse_items if samples >= ENOUGH_SAMPLES else decision.doubtful_items
        (certain if samples else decision.failing_items).append(item)
    elif evidence.recorded:
        # A single recorded answer is taken as all there is. Several show that the app varies, and are too few to tell.
        if clean == samples:
            (decision.failing_items if streak == 1 or not samples else decision.doubtful_items).append(item)
    else:
        # Most flakes pass at once. A break takes many calls, which are then made side by side.
        decision.ask_candidate[item] = min(max(1, streak // 3), needed - streak)
        # Large flaky sets often have an item that slipped in the baseline and fails all five passes of a finished run.
        if clean == samples or streak > evidence.after.shape[1] or streak < MOST_PASSES:
            decision.doubtful_items.append(item)


def _failures_needed(clean: int, samples: int, items: int) -> int:
    if samples < ENOUGH_SAMPLES:
        return _TRIES
    usual_counts = samples + 1 - math.ceil(_USUALLY * samples)  # of five samples, 4 and 5
    return stats.failures_to_confirm(clean, samples, _ITEM_ALPHA / items / usual_counts)


def most_answers(items: int) -> int:
    """Bound the answers to one item in a challenge. One that passed 3 times of 4 in the baseline takes the most."""
    return max(_TRIES, _failures_needed(3, 4, items)) + MOST_PASSES - 1


def _test_new_items(baseline: Any, new: Any, *, alone: bool) -> tuple[float, float]:
    """Return the p-value and size of the new items' shortfall. Unless `alone`, one failing item is left to its own rule."""
    baseline = baseline[(baseline >= 0).any(axis=1)]
    if not len(baseline) or (new == 0).any(axis=1).sum() < (1 if alone else 2):
        return 1.0, 0.0
    # A rate from fewer samples varies more, so both sides give as many. Errors sort last.
    taken = min(baseline.shape[1], new.shape[1])
    in_order = (np.take_along_axis(side, np.isnan(side).argsort(axis=1, kind="stable"), 1) for side in (baseline, new))
    usual, rates = (np.nanmean(side[:, :taken], axis=1) for side in in_order)
    return stats.p_of_lower_group(usual, rates), float(usual.mean() - rates.mean())


def _worse_scores(scores: dict[str, tuple[Any, Any]], alpha: float) -> list[str]:
    p_values = stats.holm([stats.p_of_lower_score(*tables) for tables in scores.values()])
    return [name for name, p_value in zip(scores, p_values, strict=True) if p_value < alpha]


def _worse_classes(counts: stats.Samples, classes: Any) -> list[int]:
    """List the classes, numbered from 0, whose pass rate fell. One with too few changes to tell is not tested."""
    differences = counts.differences
    moved = np.flatnonzero(differences)
    moved = moved[np.argsort(classes[moved], kind="stable")]
    p_values = {}
    for items in np.split(moved, np.flatnonzero(np.diff(classes[moved])) + 1):
        if stats.mcnemar(len(items), 0) / 2 <= _ITEM_ALPHA:
            units = items if counts.clusters is None else counts.clusters[items]
            worse, better = stats.as_flips(np.bincount(np.unique(units, return_inverse=True)[1], differences[items]))
            p_values[int(classes[items[0]])] = stats.mcnemar(worse, better) / 2 if worse > better else 1
    return [number for number, p in zip(p_values, stats.holm([*p_values.values()]), strict=True) if p <= _ITEM_ALPHA]


def verdict_of(test: stats.Paired, p_value: float, alpha: float = ALPHA) -> str:
    """Say better or worse only if the test and the interval agree: with few flips, either alone errs too often."""
    low, high = test.interval
    return "unclear" if p_value >= alpha or low <= 0 <= high else "better" if test.difference > 0 else "worse"
