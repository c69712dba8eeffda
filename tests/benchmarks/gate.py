"""In simulation: how often the gate blocks, what it costs, and how often the intervals cover: gate.py [TRIALS]."""

import sys
from pathlib import Path

import numpy as np
from timing import print_table

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import simulated_apps as simulated
from support.edited_sets import edited_challenge
from support.simulated_apps import COMPARISONS, SUITES, changed, pass_chances, results
from test_stats import corrected_in_simulation

CHANGES = ("none", 100, 95, "10 points")
BLOCKED = ("Unchanged", "An item from 100% to 0", "From 95% to 0", "10 points worse")
MAX_TRIES = 80
SMALL = [("steady", 20), ("steady", 50), ("15% flaky", 100), ("half flaky", 100), ("τ-bench", 50)]
LARGE = [(suite, 1000) for suite in SUITES]
EDITS = (("clusters", "reworded items", "a stricter set"), ("a noisy judge", "a skewed score"), ("new items",))


def outcomes(decide, suite, size, change, tries, trials, **options):
    dice, (before, after) = np.random.default_rng(size), changed(pass_chances(suite, size), change)
    pairs = ((results(dice, before, tries[0]), results(dice, after, tries[1])) for _ in range(trials))
    return np.array([decide(old, new, **options) for old, new in pairs])


def challenges(suites, trials, **options):
    tries = (20 if options.get("live") else 5, MAX_TRIES)
    for suite, size in suites:
        rows = [outcomes(simulated.challenge, suite, size, change, tries, trials, **options) for change in CHANGES]
        calls = f"{rows[0][:, 1].mean() / size:.2f}", f"{np.median(rows[-1][rows[-1][:, 0] == 1, 1]):,.0f}"
        yield suite, f"{size:,}", *(f"{row[:, 0].mean():.1%}" for row in rows), *calls


def with_scores(trials):
    """The share of unchanged apps that are blocked when a judge fails 5% of good answers, or a score is skewed."""
    for suite, size in [*SMALL, ("half flaky", 1000)]:
        dice, chances, blocked = np.random.default_rng(size), pass_chances(suite, size), np.zeros(2)
        for _ in range(trials):
            sides = [results(dice, chances, MAX_TRIES) for _ in range(2)]
            judged = [np.where(side, dice.random(side.shape) > 0.05, np.nan) for side in sides]
            skewed = [np.where(dice.random(s.shape) < 0.05, 0.95, dice.normal(0.6, 0.01, s.shape)) for s in sides]
            blocked[0] += simulated.challenge(*(side == 1 for side in judged), scores=judged)[0]
            blocked[1] += simulated.challenge(*sides, scores=skewed)[0]
        yield suite, f"{size:,}", *(f"{count / trials:.1%}" for count in blocked)


def with_a_noisy_check(trials):
    """The share of unchanged apps that are stopped when a user's check fails 5% or 20% of the answers by chance."""
    for suite, size in SMALL:
        dice, chances = np.random.default_rng(size), pass_chances(suite, size)
        stopped = np.zeros(2)
        for _ in range(trials):
            sides = [results(dice, chances, MAX_TRIES) for _ in range(2)]
            stopped += [simulated.challenge_with_a_noisy_check(dice, *sides, noise) for noise in (0.05, 0.2)]
        yield suite, size, *(f"{count / trials:.1%}" for count in stopped)


def stopping_early(trials):
    for suite, size in LARGE:
        same, worse = (
            outcomes(simulated.challenge, suite, size, change, (5, MAX_TRIES), trials, stop_early=True)
            for change in ("none", "10 points")
        )
        yield (
            suite,
            f"{size:,}",
            f"{same[:, 0].mean():.1%}",
            f"{worse[:, 0].mean():.1%}",
            f"{np.median(worse[:, 1]):,.0f}",
        )


def through_challenge(trials):
    """Whole runs of an unchanged app on 50 items, half of them flaky. Half of the items are reworded or new."""
    chances = pass_chances("half flaky", 50)
    for edits in EDITS:
        blocked = [not edited_challenge(chances, chances, edits, seed)[1] for seed in range(trials)]
        yield ", ".join(edits), f"{np.mean(blocked):.1%}"


def gates(trials):
    for repeats in (5, 3):
        for suite, size in [*SMALL[2:4], ("τ-bench", 100), *LARGE]:
            blocked = outcomes(simulated.gate, suite, size, "none", (repeats, repeats), trials)
            yield suite, f"{size:,}", repeats, f"{blocked.mean():.1%}"


def coverages(trials):
    for name, (truth, compare) in COMPARISONS.items():
        dice = np.random.default_rng(1)
        low, high = np.transpose([compare(dice).interval for _ in range(trials)])
        yield name, f"{((low <= truth) & (truth <= high)).mean():.1%}", f"{(high - low).mean():.3f}"


def corrections():
    """1,000 answers, 50 labels, and a judge with sensitivity 0.95 and specificity 0.70."""
    for truth in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        bias, coverage = corrected_in_simulation(truth, trials=10_000)
        yield f"{truth:.0%}", f"{100 * bias:+.2f}", f"{coverage:.1%}"


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 1000
    columns = ["Items", *BLOCKED, "Calls an item, unchanged", "Median calls to block the drop"]
    print_table(["Saved baseline", *columns], challenges([*SMALL, ("half flaky", 1000)], trials))
    print_table(["Unchanged, blocked", "Items", "With a noisy judge", "With a skewed score"], with_scores(trials))
    print_table(["Unchanged, a noisy check", "Items", "Fails 5%", "Fails 20%"], with_a_noisy_check(trials))
    print_table(
        ["Saved baseline, `stop_early`", "Items", "Unchanged", "10 points worse", "Median calls"],
        stopping_early(trials),
    )
    print_table(["Two live sides", *columns], challenges(SMALL[3:], trials, live=True))
    print_table(["`gate` on finished runs", "Items", "Repeats", "Unchanged"], gates(trials))
    print_table(["Through `challenge`, with", "Unchanged"], through_challenge(trials // 10))
    print_table(["Comparison", "Coverage of the 95% interval", "Mean width"], coverages(trials))
    print_table(["True pass rate", "Bias, points", "Coverage of the 95% interval"], corrections())
