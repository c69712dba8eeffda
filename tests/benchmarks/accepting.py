"""Simulate a team that accepts every release: `accepting.py [HISTORIES]`. When is it told of the best it once had?"""

import sys

import numpy as np
import pandas as pd

import evalkit as ek
from evalkit.engine.analysis._baseline import below_the_best, next_baseline

ITEMS, SAMPLES = 100, 5


def run(dice, chances):
    ok = (dice.random((ITEMS, SAMPLES)) < chances[:, None]).ravel()
    ids, repeats = np.divmod(np.arange(ITEMS * SAMPLES), SAMPLES)
    return pd.DataFrame({"id": ids, "repeat": repeats, "ok": ok})


def history(dice, loss, releases):
    """Say for each release whether --accept finds it below the best. Half the items are flaky."""
    chances = np.append(np.ones(ITEMS // 2), dice.uniform(0.5, 0.95, ITEMS // 2))
    baseline, told = run(dice, chances), []
    for _ in range(releases):
        chances = chances * (1 - loss / chances.mean())
        comparison = ek.compare(baseline, run(dice, chances))
        baseline = next_baseline(comparison)
        told.append(bool(below_the_best(ek.compare(baseline, comparison.candidate))))
    return told


if __name__ == "__main__":
    histories, dice = int(sys.argv[1]) if len(sys.argv) > 1 else 100, np.random.default_rng(0)
    losing = np.mean([history(dice, 0.03, 5) for _ in range(histories)], axis=0)
    print("Losing 3 points a release, told at each:", *(f"{share:.0%}" for share in losing))
    unchanged = np.array([history(dice, 0, 20) for _ in range(histories)])
    print(f"Unchanged for 20 releases, told at {unchanged.mean():.1%} of them")
