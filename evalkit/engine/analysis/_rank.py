"""`rank`: order several runs, and say how far the order can be trusted."""

import itertools

import numpy as np
import pandas as pd

from ... import stats
from ...errors import EvalkitError, join_limited
from ..frame._run import Run
from ..store._find_runs import Runs, find_matrix
from ._decision import verdict_of
from ._summarize import summarize


def rank(matrix: Runs) -> pd.DataFrame:
    """Return a row for each run, best first, with the best and worst rank that it could have.

    It takes a `run_matrix` frame, or a list or dict of runs, their files, or their names or ids in the history.

    A run is above another only if `compare`'s paired test says so, after Holm's adjustment for all the pairs. An error
    lowers its own run's pass rate, but is no evidence that another run is better. Runs that `stop_early` stopped come
    last. Each is compared on the `stopped_after` items that it answered, and ranks below the run that beat it.
    """
    frame = find_matrix(matrix, "matrix")
    if (no_verdict := Run(frame).ungraded).any():
        raise EvalkitError(
            f"Nothing graded {join_limited(frame['id'][no_verdict].unique())}. Add a check that can fail."
        )
    totals = summarize(frame.filter(["id", "ok", "error", "run", "cluster", "stopped_after"]))
    table = totals[["run", "pass_rate", "low", "high"]]
    run, names = pd.factorize(frame["run"])
    item = frame.groupby([frame["id"].astype("str"), "item_hash"], sort=False).ngroup().to_numpy()
    passed, asked, answered = (np.zeros((len(table), item.max() + 1)) for _ in range(3))
    for counts, counted in ((passed, frame["ok"]), (asked, True), (answered, frame["error"] == "")):
        np.add.at(counts, (run, item), np.asarray(counted, float))
    if (clusters := Run(frame).clusters) is not None:
        clusters = clusters[np.unique(item, return_index=True)[1]]

    def lead(first: int, second: int) -> stats.Paired:
        both = (asked[first] > 0) & (answered[second] > 0)
        gains = passed[first, both] / asked[first, both] - passed[second, both] / answered[second, both]
        return stats.paired(gains, clusters=None if clusters is None else clusters[both])

    winners = [Run(rows).stopped_by for _, rows in frame.filter(["stopped_by"]).groupby(run)]
    by_rate = np.argsort(-table["pass_rate"].to_numpy(), kind="stable").tolist()
    finished, stopped = [at for at in by_rate if not winners[at]], [at for at in by_rate if winners[at]]
    if finished:  # a stopped run saw only some items, so order it by its gap to the leader on those
        stopped.sort(key=lambda at: lead(finished[0], at).difference)
    order = finished + stopped

    is_above = np.equal.outer(np.array(names, object), np.array(winners, object)) & np.array(winners, bool)
    leads = {pair: lead(*pair) for pair in itertools.combinations(order, 2)}
    for (pair, test), p_value in zip(leads.items(), stats.holm([test.p_value for test in leads.values()]), strict=True):
        is_above[pair] |= verdict_of(test, p_value) == "better"
    table = table.assign(best_rank=1 + is_above.sum(axis=0), worst_rank=len(table) - is_above.sum(axis=1))
    return table.join(totals.filter(["stopped_after"])).take(order).reset_index(drop=True)
