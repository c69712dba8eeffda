"""The alert rule: a two-sided CUSUM over each day's distance from the usual level."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import EvalkitError

SHORTEST_BASELINE = 7
ALLOWANCE = 0.75  # in standard deviations: the quickest for a shift of twice this
SIDES = {"both": (1, -1), "rise": (1,), "fall": (-1,)}
_MILD_SCORE, _PASSING_DAYS = 5, 4


@dataclass(frozen=True)
class Rule:
    baseline_days: int = 28
    false_alarms_per_year: float = 1.5
    direction: str = "both"

    def __post_init__(self) -> None:
        if self.direction not in SIDES:
            raise EvalkitError(f"direction must be 'both', 'rise' or 'fall', not {self.direction!r}.")
        if not 0.01 <= self.false_alarms_per_year <= 24:
            raise EvalkitError(f"false_alarms_per_year must be from 0.01 to 24, not {self.false_alarms_per_year}.")
        if self.baseline_days < SHORTEST_BASELINE or self.baseline_days % 1:
            raise EvalkitError(
                f"A baseline of {self.baseline_days} days is too short, or not whole. Use {SHORTEST_BASELINE} or more."
            )

    @functools.cached_property
    def limit(self) -> float:
        """The sum at which to alert, from Siegmund's formula for the days between false alarms."""
        days = 365 * len(SIDES[self.direction]) / self.false_alarms_per_year
        scaled = 0.0
        for _ in range(30):
            scaled = math.log(2 * ALLOWANCE**2 * days + 1 + scaled)
        return scaled / (2 * ALLOWANCE) - 1.166


@dataclass
class Alarm:
    """Days are positions in the series. `last` is the latest day that looked changed."""

    day: int
    side: int
    began: int
    usual: float
    value: float
    last: int
    over: bool = False


def share_gap(share: float, n: float, other: float, other_n: float) -> float:
    """How many standard deviations one share lies above another: the signed root of the G statistic."""
    pooled = (share * n + other * other_n) / (n + other_n)
    if not 0 < pooled < 1:
        return 0.0
    g = 0.0
    for part, size in ((share, n), (other, other_n)):
        g += size * part * math.log(part / pooled) if part > 0 else 0
        g += size * (1 - part) * math.log((1 - part) / (1 - pooled)) if part < 1 else 0
    return math.copysign(math.sqrt(2 * max(g, 0)), share - other)


class _Level:
    """The mean and spread of some days, each weighted by its number of chats."""

    def __init__(self, is_rate: bool, days: Sequence[tuple[float, float]]) -> None:
        self.is_rate, self.days = is_rate, 0
        self.n = self.n_squared = self.mean = self.squares = 0.0
        self.add(days)

    def add(self, days: Sequence[tuple[float, float]]) -> None:
        for value, n in days:
            gap = value - self.mean
            self.days, self.n, self.n_squared = self.days + 1, self.n + n, self.n_squared + n * n
            self.mean += gap * (n / self.n)
            self.squares += n * gap * (value - self.mean)

    def inflation(self, n: float) -> float:
        """A rate's variance on a day of n chats, over what sampling alone would give."""
        if not 0 < self.mean < 1:
            return 1.0
        excess = self.squares / (self.mean * (1 - self.mean)) - (self.days - 1)
        return 1 + n * max(excess, 0) / (self.n - self.n_squared / self.n)

    def spread(self, n: float) -> float:
        if self.is_rate:
            return math.sqrt(max(self.mean * (1 - self.mean), 0) * self.inflation(n) / n)
        # Sampling noise and wobble cannot be told apart here, so a quiet day widens this and a busy one does not narrow it.
        variance = max(self.squares, 0) / (self.days - 1) / min(n, self.n / self.days)
        return max(math.sqrt(variance), 1e-9 * abs(self.mean), 1e-100)

    def score(self, value: float, n: float, centre: "_Level") -> float:
        """The day's distance from `centre`, in this level's standard deviations."""
        if not self.is_rate:
            return (value - centre.mean) / self.spread(n) / math.sqrt(1 + 1 / centre.days)
        gap = share_gap(value, n, centre.mean, centre.n)
        # The signed root leans away from the rarer outcome by a sixth of the count's skewness.
        lean = (1 - 2 * centre.mean) / (6 * math.sqrt(max(n * centre.mean * (1 - centre.mean), 1)))
        return (gap + lean) / math.sqrt(self.inflation(n))


@dataclass
class _Sum:
    total: float = 0.0
    scores: list[float] = field(default_factory=list)  # since the total was last zero

    def add(self, score: float, allowance: float = ALLOWANCE) -> None:
        self.total = max(0.0, self.total + score - allowance)
        self.scores.append(score)
        if not self.total:
            self.scores.clear()

    def changed_days(self) -> int:
        """The most likely number of latest days that share a shift."""
        return max(range(1, len(self.scores) + 1), key=lambda days: sum(self.scores[-days:]) / math.sqrt(days))


def watch(
    days: Sequence[tuple[float, float]], rule: Rule, *, is_rate: bool
) -> tuple[list[Alarm], list[tuple[float, float]]]:
    """The alarms over days of (value, n), and each day's usual level and spread. No day looks at a later one."""
    learned = int(rule.baseline_days)
    usual = shifted = _Level(is_rate, days[:learned])
    expected = [(usual.mean, usual.spread(n)) for _, n in days[:learned]]
    sums, further = {side: _Sum() for side in SIDES[rule.direction]}, _Sum()
    alarms: list[Alarm] = []
    standing: Alarm | None = None
    for today, (value, n) in enumerate(days[learned:], learned):
        expected.append((usual.mean, usual.spread(n)))
        score = usual.score(value, n, usual)
        for side, running in sums.items():
            # After a large change, a day must look much like it to keep its alarm standing.
            size = side * usual.score(shifted.mean, n, usual) if standing and standing.side == side else 0
            running.add(side * score, max(ALLOWANCE, 0.4 * size))
        if standing:
            # One change is one alarm. It stands until its sum runs down, and only a further move raises another.
            running = sums[standing.side]
            if running.total >= rule.limit:
                running.total, standing.last = rule.limit, today
            further.add(standing.side * usual.score(value, n, shifted))
            if not further.total:
                shifted.add(days[standing.began + shifted.days : today + 1])
            if not running.total:
                for alarm in reversed(alarms):
                    if alarm.day < learned:
                        break
                    alarm.over, alarm.last = True, standing.last
                # A mild, passing alarm was probably wobble. To leave it out would understate the wobble for good.
                mild = all(abs(usual.score(*day, usual)) < _MILD_SCORE for day in days[learned : today + 1])
                if not (mild and standing.last - standing.day < _PASSING_DAYS):
                    learned = standing.last + 1
                standing = None
        for side, running in sums.items():
            evidence, before = (further, shifted) if standing and standing.side == side else (running, usual)
            if evidence.total > rule.limit:
                began = today + 1 - evidence.changed_days()
                shifted, further, running.total = _Level(is_rate, days[began : today + 1]), _Sum(), rule.limit
                standing = Alarm(today, side, began, before.mean, shifted.mean, today)
                alarms.append(standing)
        if standing and shifted.days >= rule.baseline_days:  # it has lasted, so it is the new usual
            usual, standing, learned = shifted, None, today + 1
            sums = {side: _Sum() for side in sums}
        elif not any(running.total for running in sums.values()):  # days under suspicion stay out of the baseline
            usual.add(days[learned : today + 1])
            learned = today + 1
    return alarms, expected
