"""The alert rule: a two-sided CUSUM over each day's distance from the usual level."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine.utils.validate import require_between, require_one_of
from ..errors import EvalkitError
from ._usual import INCIDENT_SCORE, Day, Kind, Level, Week, daily_growth, incidents

SHORTEST_BASELINE = 7
ALLOWANCE = 0.75  # in standard deviations: the quickest for a shift of twice this
SIDES = {"both": (1, -1), "rise": (1,), "fall": (-1,)}
_PASSING_DAYS = 4
_NEW_SCALE = 3  # a total this many times the usual, as after a launch, cannot be scored by its old spread
_GROWTH_DAYS = 84  # the latest ordinary days, from which a total's level and growth are taken


@dataclass(frozen=True)
class AlertConfig:
    baseline_days: int = 28
    false_alarms_per_year: float = 1.5
    direction: str = "both"

    def __post_init__(self) -> None:
        require_one_of(SIDES, direction=self.direction)
        require_between(0.01, 24, false_alarms_per_year=self.false_alarms_per_year)
        if self.baseline_days < SHORTEST_BASELINE or self.baseline_days % 1:
            raise EvalkitError(
                f"baseline_days is too short, or not an integer: {self.baseline_days}. Use {SHORTEST_BASELINE} or more."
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


@dataclass
class _Sum:
    total: float = 0.0
    scores: list[float] = field(default_factory=list)  # since the total was last zero

    def add(self, score: float, allowance: float) -> None:
        self.total = max(0.0, self.total + score - allowance)
        self.scores.append(score)
        if not self.total:
            self.scores.clear()

    def changed_days(self) -> int:
        """Find the most likely number of latest days that share a shift."""
        return max(range(1, len(self.scores) + 1), key=lambda days: sum(self.scores[-days:]) / math.sqrt(days))


class CusumDetector:
    """Runs the rule over days in order, and keeps the `alarms`. No day looks at a later one.

    With `band`, a number of standard deviations, `expected` holds each day's low, usual and high.
    """

    def __init__(self, days: Sequence[Day], rule: AlertConfig, kind: Kind, *, band: float = 0) -> None:
        self.alarms: list[Alarm] = []
        self.expected: list[list[float]] = []
        self._days, self._rule, self._kind = days, rule, kind
        self._flat: list[tuple[float, float]] = []  # each day so far, with the weekly pattern taken out
        self._week, self._growth = Week(kind, days[:1]), 0.0
        self._learn_afresh(0, int(rule.baseline_days))
        for today in range(len(days)):
            if today == len(self._flat):
                self._flat.append(self._week.flatten(self._without_growth(today)))
            if band:
                usual, reach = self._usual.mean, band * self._usual.spread(self._flat[today][1])
                self.expected.append([self._restore(usual + side * reach, today) for side in (-1, 0, 1)])
            if today >= rule.baseline_days:
                self._judge(today)

    def _learn_afresh(self, first: int, end: int) -> None:
        odd = incidents(self._days[first:end], self._kind)
        self._ordinary = [place for place in range(first, end) if place - first not in odd]
        self._fit()
        self._flat[first:] = [self._week.flatten(self._without_growth(place)) for place in range(first, end)]
        self._shifted = self._usual
        self._sums, self._further = {side: _Sum() for side in SIDES[self._rule.direction]}, _Sum()
        self._standing: Alarm | None = None
        self._learned = end

    def _fit(self) -> None:
        if self._kind == "total":  # steady growth in traffic should raise no alert
            del self._ordinary[: -max(_GROWTH_DAYS, int(self._rule.baseline_days))]
            self._growth = daily_growth({place: self._days[place] for place in self._ordinary})
        days = list(map(self._without_growth, self._ordinary))
        self._week = Week(self._kind, days, had_pattern=self._week.centre is not None)
        self._usual = Level(self._kind == "rate", [self._week.flatten(day, learned=True) for day in days])

    def _learn_until(self, end: int) -> None:
        self._ordinary += range(self._learned, end)
        if self._kind == "total":
            self._fit()
        else:
            self._usual.add(self._flat[self._learned :])
            self._week.add(self._days[self._learned : end])
        self._learned = end

    def _grown(self, place: int) -> float:
        return math.exp(self._growth * (place - self._ordinary[-1]))

    def _without_growth(self, place: int) -> Day:
        value, n, weekday = self._days[place]
        return value / self._grown(place), n, weekday

    def _restore(self, flat: float, place: int) -> float:
        return self._week.restore(flat, self._days[place][2]) * self._grown(place)

    def _allowance(self, today: int) -> float:
        """Return the CUSUM's slack. A total's includes the standard error of its fitted growth, which would accumulate."""
        if self._kind != "total":
            return ALLOWANCE
        n, middle = len(self._ordinary), statistics.fmean(self._ordinary)
        return ALLOWANCE + math.sqrt(12 / n**3) * (today - middle)

    def _judge(self, today: int) -> None:
        usual, standing, (value, n) = self._usual, self._standing, self._flat[today]
        score = usual.score(value, n, usual)
        for side, running in self._sums.items():
            # After a large change, a day must look much like it to keep its alarm standing.
            size = side * usual.score(self._shifted.mean, n, usual) if standing and standing.side == side else 0
            running.add(side * score, max(self._allowance(today), 0.4 * size))
        if standing:
            self._follow(standing, today)
        for side in self._sums:
            self._alarm_if_due(side, today)
        if self._standing and self._shifted.days >= self._rule.baseline_days:  # it has lasted, so it is the new usual
            self._learn_afresh(self._standing.began, today + 1)
        elif not any(running.total for running in self._sums.values()):
            self._learn_until(today + 1)  # days join the baseline only when the sums are zero
        elif self._kind == "total" and not self._standing and today - _PASSING_DAYS > self._learned:
            self._learn_until(today - _PASSING_DAYS)  # or a growth that was misjudged would never be corrected

    def _follow(self, standing: Alarm, today: int) -> None:
        """Update the standing alarm. It ends when its sum reaches zero, and only a further shift raises another."""
        usual, shifted, running = self._usual, self._shifted, self._sums[standing.side]
        if running.total >= self._rule.limit:
            running.total, standing.last = self._rule.limit, today
        self._further.add(standing.side * self._score_since_shift(today), self._allowance(today))
        if not self._further.total:
            shifted.add(self._flat[standing.began + shifted.days :])
        if running.total:
            return
        for alarm in itertools.takewhile(lambda alarm: alarm.day >= self._learned, reversed(self.alarms)):
            alarm.over, alarm.last = True, standing.last
        # A mild, brief alarm was probably noise. Leaving its days out of the baseline would understate the noise.
        mild = all(abs(usual.score(*day, usual)) < INCIDENT_SCORE for day in self._flat[self._learned :])
        if not (mild and standing.last - standing.day < _PASSING_DAYS):
            self._learned = standing.last + 1
        self._standing = None

    def _score_since_shift(self, today: int) -> float:
        """Score a day against the shifted level. A total that has doubled may vary twice as much."""
        usual, shifted = self._usual, self._shifted
        score = usual.score(*self._flat[today], shifted)
        if self._kind != "total" or not shifted.mean > usual.mean >= 0:
            return score
        return 0.0 if shifted.mean > _NEW_SCALE * usual.mean else score * usual.mean / shifted.mean

    def _alarm_if_due(self, side: int, today: int) -> None:
        again = self._standing is not None and self._standing.side == side
        evidence, before = (self._further, self._shifted) if again else (self._sums[side], self._usual)
        if evidence.total <= self._rule.limit:
            return
        began = today + 1 - evidence.changed_days()
        values, weights, _ = zip(*self._days[began : today + 1], strict=True)
        usual = statistics.fmean([self._restore(before.mean, place) for place in range(began, today + 1)], weights)
        self._standing = Alarm(today, side, began, usual, statistics.fmean(values, weights), today)
        self.alarms.append(self._standing)
        self._shifted, self._further = Level(self._kind == "rate", self._flat[began:]), _Sum()
        self._sums[side].total = self._rule.limit
