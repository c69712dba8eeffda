"""Drive the decisions of `run_matrix(stop_early=True)` on results that are known in advance. Run 0 is the best."""

import types

import numpy as np
from scipy.special import ndtri

from evalkit.engine.data._row import SetUp
from evalkit.engine.runner._race import Race

ROWS = [[types.SimpleNamespace(grades=types.SimpleNamespace(ok=ok, has_error=False))] for ok in (False, True)]


def race(results, clusters=None, seed=0):
    """Give the share of the items that each run is asked. `results` has a row of passes and failures for each run."""
    size = len(results[0])
    suite = types.SimpleNamespace(items=[{}] * size if clusters is None else [{"cluster": each} for each in clusters])
    jobs = [
        types.SimpleNamespace(
            suite=suite, repeats=1, set_up=SetUp("", name), rows_of=[ROWS[ok] for ok in oks.tolist()].__getitem__
        )
        for name, oks in enumerate(results, 1)
    ]
    asked = np.zeros(len(jobs))
    for batch in Race(jobs, seed).batches(jobs):
        asked += np.bincount([job.set_up.run - 1 for job, _ in batch], minlength=len(jobs))
    return asked / size


def related_runs(dice, rates, size):
    """Runs with these true pass rates, which tend to fail the same items."""
    difficulty, luck = dice.normal(size=size), dice.normal(size=(len(rates), size))
    return 0.8 * difficulty + 0.6 * luck < ndtri(rates)[:, None]


def equal_in_clusters(dice, runs, clusters, size):
    """Equal runs that pass or fail a whole cluster at a time."""
    return related_runs(dice, [0.7] * runs, clusters).repeat(size, axis=1), np.arange(clusters).repeat(size)


def wins_the_large_clusters(dice):
    """Two runs at 60% and 50%. The worse one wins most clusters, as it is good at the items that stand alone."""
    sizes = np.repeat([10, 1], [70, 300])
    chances = np.repeat([[0.75, 0.25], [0.4, 0.733]], [70, 300], axis=1)
    return (dice.random(chances.shape) < chances).repeat(sizes, axis=1), np.arange(len(sizes)).repeat(sizes)
