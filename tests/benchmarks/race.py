"""How many calls `run_matrix(stop_early=True)` saves, and how often it stops the wrong run: `race.py [TRIALS]`.

The real models' results come from the public data beside the checkout. The other rows are simulations.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import ROOT
from support.races import equal_in_clusters, race, related_runs, wins_the_large_clusters


def settings():
    """Yield each row's name, and a function from a random generator to the results and the items' clusters."""
    if (path := ROOT.parent / "shared/realdata/graders/models.csv").exists():
        real = pd.read_csv(path).drop(columns="id").to_numpy(bool).T
        real = real[np.argsort(-real.mean(axis=1))]
        yield "14 real models, 1,000 items", lambda dice: (real, None)
        yield "14 real models, 200 of the items", lambda dice: (real[:, dice.permutation(1000)[:200]], None)
        yield "14 real models, 50 of the items", lambda dice: (real[:, dice.permutation(1000)[:50]], None)
        yield "The 4 real models from 41% to 53%", lambda dice: (real[1:5], None)
    for items in (1000, 200):
        rates = np.linspace(0.8, 0.71, 10)
        yield f"10 runs a point apart, {items:,} items", lambda dice, n=items, r=rates: (related_runs(dice, r, n), None)
    yield "2 equal runs, 1,000 items", lambda dice: (related_runs(dice, [0.7] * 2, 1000), None)
    yield "10 equal runs, 1,000 items", lambda dice: (related_runs(dice, [0.7] * 10, 1000), None)
    yield "10 equal runs, 200 clusters of 5", lambda dice: equal_in_clusters(dice, 10, 200, 5)
    yield "The best wins only the large clusters", wins_the_large_clusters


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"{'':40} median calls   best stopped   any stopped")
    for name, make in settings():
        dice = np.random.default_rng(0)
        asked = np.array([race(*make(dice), seed=seed) for seed in range(trials)])
        calls, stopped = np.median(asked.mean(axis=1)), asked < 1
        print(f"{name:40} {calls:12.1%} {stopped[:, 0].mean():14.1%} {stopped.any(axis=1).mean():13.1%}", flush=True)
