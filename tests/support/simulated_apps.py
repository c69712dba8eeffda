"""Apps that pass each item by chance, and the gate's own decision code applied to their counts.

Building frames for every trial would take hours, so `challenge` and `gate` here call `analysis._decision.decide`
directly. tests/analysis/test_varying_apps.py shows that they decide as the product does, with as many calls.
"""

import numpy as np
import pandas as pd

from evalkit import stats
from evalkit.engine.analysis._decision import STOP_EARLY_EVIDENCE, Evidence, decide
from evalkit.engine.runner._batches import batches

# How many of τ-bench's 50 airline tasks gpt-4o passed 0, 1, 2, 3 and 4 times in 4 trials (Sierra, MIT licence).
TAU_BENCH = (14, 12, 10, 4, 10)
SUITES = ("15% flaky", "half flaky", "τ-bench")


def pass_chances(suite, size):
    """The last item always passes. A flaky one passes with a chance from 0.5 to 0.95."""
    if suite == "τ-bench":
        return np.repeat(np.linspace(0, 1, 5), np.multiply(TAU_BENCH, size // 50))
    flaky = size * {"steady": 0, "15% flaky": 15, "half flaky": 50}[suite] // 100
    return np.append(np.linspace(0.5, 0.95, flaky), np.ones(size - flaky))


def changed(chances, change):
    """The chances before and after: "none", "10 points", or the percentage from which one item falls to 0."""
    if change == "none":
        return chances, chances
    if change == "10 points":
        return chances, chances * (1 - 0.1 / chances.mean())
    return np.append(chances[:-1], change / 100), np.append(chances[:-1], 0)


def results(dice, chances, tries):
    return dice.random((len(chances), tries)) < chances[:, None]


def as_frame(passes):
    items, tries = passes.shape
    return pd.DataFrame(
        {"id": np.repeat(range(items), tries), "repeat": np.tile(range(tries), items), "ok": passes.ravel()}
    )


class Side:
    """Hands out each item's results, and its scores if there are any, in the order in which they are asked for."""

    def __init__(self, results, passes, scores=None):
        self.results, self.scores, self.asked = results, scores, np.full(len(results), passes)
        self.passes_so_far = results.cumsum(axis=1, dtype=np.int16)
        self.columns = np.tile(np.arange(passes), (len(results), 1))  # of the complete passes

    def add_pass(self):
        self.columns = np.column_stack([self.columns, self.asked])
        self.asked += 1

    def table(self, values):
        return np.take_along_axis(values, self.columns, 1).astype(float)

    def passed(self):
        return np.take_along_axis(self.passes_so_far, self.asked[:, None] - 1, 1)[:, 0]


def decision_on(old, new):
    before, counts = old.table(old.results), (np.where(new.passed(), 0, new.asked), old.passed(), old.asked)
    scores = {} if new.scores is None else {"score": (old.table(old.scores), new.table(new.scores))}
    return decide(Evidence(before, new.table(new.results), before, *counts, scores))


def result_of(decision):
    fell = decision.rate_fell is not None or decision.new_items_fell is not None
    if fell or decision.worse_scores or decision.worse_classes or decision.worse_items or decision.failing_items:
        return "worse"
    return "cannot tell" if decision.needs_pass or decision.doubtful_items else "passed"


def challenge(old, new, *, live=False, stop_early=False, scores=(None, None)):
    """Whether it blocks, and its calls. A baseline that is not `live` has five saved samples."""
    old, new = Side(old, 1 if live else 5, scores[0]), Side(new, 1, scores[1])
    size, done = len(new.asked), []
    for batch in batches([{}] * size, 0) if stop_early else ():
        done += batch
        counts = stats.Samples.of(old.table(old.results)[done], new.table(new.results)[done])
        if len(done) < size and counts.evidence_of_drop() >= STOP_EARLY_EVIDENCE:
            return True, len(done) * (1 + live)
    while result_of(decision := decision_on(old, new)) != "worse":
        if decision.ask_candidate or (live and decision.ask_baseline):
            for item, times in decision.ask_candidate.items():
                new.asked[item] += times
            old.asked[decision.ask_baseline] += live
        elif decision.needs_pass:
            for side in (old, new) if live else (new,):
                side.add_pass()
        else:
            break
    return result_of(decision) != "passed", new.asked.sum() + live * old.asked.sum()


def challenge_with_a_noisy_check(dice, old, new, noise):
    """Whether it is stopped, when a check fails answers by chance. The baseline's are graded twice, and both count."""

    def graded(answers, passes):
        check = dice.random(answers.shape) > noise
        return Side(answers & check, passes, check.astype(float))

    stored, again, new = graded(old, 5), graded(old, 5), graded(new, 1)
    while True:
        if result_of(decision := decision_on(again, new)) == "passed":
            decision = decision_on(stored, new)
        if result_of(decision) == "worse" or not (decision.ask_candidate or decision.needs_pass):
            return result_of(decision) != "passed"
        for item, times in decision.ask_candidate.items():
            new.asked[item] += times
        if not decision.ask_candidate:
            new.add_pass()


def gate(old, new):
    return result_of(decision_on(Side(old, old.shape[1]), Side(new, new.shape[1]))) != "passed"


def _rates(dice, before, after, repeats=1, **options):
    return stats.paired(results(dice, after, repeats).mean(1) - results(dice, before, repeats).mean(1), **options)


def _rewordings(dice):
    before, after = (np.repeat(dice.beta(0.4, 0.1, 40), 5) for _ in range(2))
    return _rates(dice, before, after, clusters=np.repeat(range(40), 5))


def _unseen_breaks(dice):
    chances = np.where(dice.random(100) < 0.15, 0.8, 1.0)
    return _rates(dice, chances, chances * (dice.random(100) > 0.02), repeats=5)


def _tau_bench(dice):
    chances = pass_chances("τ-bench", 50)
    return _rates(dice, chances, 0.8 * chances, repeats=5)


# Each comparison's true difference, and a function that draws the items and tests them.
COMPARISONS = {
    "A score shifts by 0.2, spread 0.02, 44 items": (
        0.2,
        lambda dice: stats.paired(dice.normal(0.2, 0.02, 44), unit=0),
    ),
    "20 items go from 98% to 93%": (-0.05, lambda dice: _rates(dice, np.full(20, 0.98), np.full(20, 0.93))),
    "2% of 100 items break, 5 repeats": (-0.02 * 0.97, _unseen_breaks),
    "τ-bench's rates fall by a fifth, 5 repeats": (-0.2 * 0.42, _tau_bench),
    "Equal systems, 40 questions in 5 rewordings": (0, _rewordings),
}


def classifier_run(dice, size, classes, accuracy=0.8):
    expected = np.arange(size) % classes
    answered = np.where(dice.random(size) < accuracy, expected, (expected + dice.integers(1, classes, size)) % classes)
    labels = np.array([f"c{k}" for k in range(classes)])
    return pd.DataFrame(
        {"id": range(size), "ok": expected == answered, "expected": labels[expected], "answer": labels[answered]}
    )


def scored_run(dice, size):
    """A retriever that finds the one relevant page at a random rank, and a judge's score that is mostly high."""
    rank = dice.geometric(np.linspace(0.2, 0.9, size))
    scores = {"score_mrr": 1 / rank, "score_ndcg": 1 / np.log2(1 + rank), "score_judge": dice.beta(5, 1, size)}
    return pd.DataFrame({"id": range(size), "ok": rank <= 5, **scores})
