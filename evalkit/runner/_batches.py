"""Take an eval set in shuffled, growing batches, so that a run that has clearly lost can stop early."""

import random
from collections.abc import Iterator, Sequence

from ..core._check import Item
from ..core._reply import is_blank

_FIRST_BATCH = 16


def batches(items: Sequence[Item], seed: int) -> Iterator[list[int]]:
    """Yield the items' positions, a batch at a time. A cluster stays whole.

    The order is shuffled because sets are often grouped by topic. After each batch, `stats.Samples.evidence_of_drop`
    says how clearly one run is behind another, however often it is asked.
    """
    clusters: dict[int | str, list[int]] = {}
    for position, item in enumerate(items):
        clusters.setdefault(position if is_blank(item.get("cluster")) else str(item["cluster"]), []).append(position)
    shuffled = random.Random(seed).sample(list(clusters.values()), len(clusters))
    done = 0
    while done < len(shuffled):
        start, done = done, done + max(_FIRST_BATCH, done // 5)
        yield [position for cluster in shuffled[start:done] for position in cluster]
