"""`run_matrix(stop_early=True)`: ask in shuffled batches, and stop asking the runs that have clearly lost."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...stats import evidence_of_lead
from ..data._row import Row
from ._batches import batches, cluster_numbers, rows_in
from ._jobs import Job

_ALPHA = 0.05


class Race:
    """Decides batch by batch which jobs go on. The best job is stopped at most 5% of the time.

    As in `rank`, an error counts against its own run's lead, and is no evidence that another run is better.
    """

    def __init__(self, jobs: Sequence[Job], seed: int) -> None:
        items = jobs[0].suite.items
        self._jobs, self._batches = jobs, list(batches(items, seed))
        self._clusters = np.array(cluster_numbers(items))
        # The pass rate of each job on each item, with errors as failures and with errors left out. NaN: not asked yet.
        self._rates = np.full((len(jobs), len(self._clusters)), np.nan)
        self._rates_if_answered = self._rates.copy()

    def batches(self, scheduled: Sequence[Job]) -> Iterator[list[tuple[Job, Row]]]:
        """Yield the rows to fill next. Jobs that are not `scheduled` have all their rows, and are never stopped."""
        running, asked = list(scheduled), 0
        for number, batch in enumerate(self._batches):
            rivals = [job for job in self._jobs if not job.set_up.stopped_by]
            if len(rivals) == 1:  # it cannot lose any more, so it need not wait between batches
                batch = [index for rest in self._batches[number:] for index in rest]
            yield rows_in(batch, running)
            asked += len(batch)
            if asked == len(self._clusters):
                return
            self._count(rivals, batch)
            for loser, winner in self._beaten(running, rivals):
                loser.set_up.stopped_after, loser.set_up.stopped_by = asked, winner.set_up.run
            running = [job for job in running if not job.set_up.stopped_by]

    def _count(self, jobs: Sequence[Job], batch: list[int]) -> None:
        for job in jobs:
            row_number = self._jobs.index(job)
            for index in batch:
                grades = [row.grades for row in job.rows_of(index) if row.grades]
                passed, answered = sum(one.ok for one in grades), sum(not one.has_error for one in grades)
                self._rates[row_number, index] = passed / job.repeats
                self._rates_if_answered[row_number, index] = passed / answered if answered else np.nan

    def _beaten(self, running: Sequence[Job], rivals: Sequence[Job]) -> Iterator[tuple[Job, Job]]:
        """Yield each job that has clearly lost, with the rival that has the most evidence against it."""
        # Bonferroni over the ordered pairs still running, so equal jobs all finish 95% of the time. The count is at
        # least the number of other jobs, since each of those has had a chance to beat the best one.
        tests = max(len(rivals) * (len(rivals) - 1), len(self._jobs) - 1)
        rival_rates = self._rates[[self._jobs.index(job) for job in rivals]]
        for job in running:
            leads = np.nan_to_num(rival_rates - self._rates_if_answered[self._jobs.index(job)])
            evidence = [evidence_of_lead(lead, self._clusters) for lead in leads]
            if max(evidence) >= math.log(tests / _ALPHA):
                yield job, rivals[int(np.argmax(evidence))]
