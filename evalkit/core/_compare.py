"""`compare`: what changed between two runs, and whether it is more than noise."""

from ..engine.analysis._comparison import Comparison, Directions, comparison_of
from ..engine.analysis._pairs import lined_up
from ..engine.analysis._resample import Metrics
from ..engine.store._find_runs import RunLike, one_run


def compare(
    baseline: RunLike,
    candidate: RunLike,
    *,
    metrics: Metrics | None = None,
    directions: Directions | None = None,
) -> Comparison:
    """Pair the items of two runs by id, and test whether the difference is more than noise.

    Each run is a frame with `id` and `ok`, a saved file, or a name or id from the history. `metrics` names functions of
    a whole run, as in `{"f1": metrics.f1()}`. Metrics and checks' scores are better when higher, and latency and cost
    when lower. The score of a check that only measures, such as `word_count`, is neither. To change that, pass
    `directions={"emoji": "lower"}`.
    """
    old, new = one_run(baseline, "baseline"), one_run(candidate, "candidate")
    return comparison_of(lined_up(old, new), new, metrics, directions)
