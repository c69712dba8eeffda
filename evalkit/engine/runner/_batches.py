"""Take an eval set in shuffled, growing batches, so that a run that has clearly lost can stop early."""

import random
from collections.abc import Iterator, Sequence

from ..data._as_check import Item
from ..data._row import Row
from ..utils.json_data import is_blank
from ._jobs import Job

_FIRST_BATCH = 16


def cluster_numbers(items: Sequence[Item]) -> list[int]:
    """Number each item's cluster. An item that names none is a cluster by itself."""
    names = [index if is_blank(item.get("cluster")) else str(item["cluster"]) for index, item in enumerate(items)]
    numbers = {name: number for number, name in enumerate(names)}
    return [numbers[name] for name in names]


def batches(items: Sequence[Item], seed: int) -> Iterator[list[int]]:
    """Yield the items' positions, a batch at a time. A cluster is never split.

    The order is shuffled because sets are often grouped by topic. After each batch, `stats.Samples.evidence_of_drop`
    says how clearly one run is behind another. That test stays valid when it is repeated.
    """
    clusters: dict[int, list[int]] = {}
    for position, number in enumerate(cluster_numbers(items)):
        clusters.setdefault(number, []).append(position)
    shuffled = random.Random(seed).sample(list(clusters.values()), len(clusters))
    done = 0
    while done < len(shuffled):
        start, done = done, done + max(_FIRST_BATCH, done // 5)
        yield [position for cluster in shuffled[start:done] for position in cluster]


def rows_in(batch: list[int], jobs: Sequence[Job]) -> list[tuple[Job, Row]]:
    """List every job's rows of these items, an item at a time."""
    rows: list[tuple[Job, Row]] = []
    for index in batch:
        rows += [(job, row) for job in jobs for row in job.rows_of(index)]
    return rows
