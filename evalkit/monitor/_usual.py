"""What is usual for a metric: its level, its spread from day to day, and the shape of its week."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Literal

Kind = Literal["rate", "total", "mean"]
Day = tuple[float, float, int]  # the value, its weight in chats, and the weekday from 0 to 6
_DAYS_TO_SEE_A_WEEK = 21
_CLEAR_PATTERN = 3.5  # the F statistic of the weekdays, which chance exceeds in about 1 baseline in 70
_LEAST_SIZE = 0.25
_CARRY_OVER = 3  # scales up the lag-1 autocorrelation, which noise hides and which lasts more than a day
INCIDENT_SCORE = 5  # standard deviations


def share_gap(share: float, n: float, other: float, other_n: float) -> float:
    """Measure one share's lead over another in standard deviations: the signed root of the G statistic."""
    pooled = (share * n + other * other_n) / (n + other_n)
    if not 0 < pooled < 1:
        return 0.0
    g = 0.0
    for part, size in ((share, n), (other, other_n)):
        g += size * part * math.log(part / pooled) if part > 0 else 0
        g += size * (1 - part) * math.log((1 - part) / (1 - pooled)) if part < 1 else 0
    return math.copysign(math.sqrt(2 * max(g, 0)), share - other)


def incidents(days: Sequence[Day], kind: Kind) -> set[int]:
    """Find the outliers to leave out of the baseline: days far from both the median day and their own weekday."""
    chats, is_positive = sum(n for _, n, _ in days), all(value > 0 for value, _, _ in days)

    def gap(day: Day, usual: float) -> float:
        value, n, _ = day
        if kind == "rate":
            return abs(share_gap(value, n, usual, chats))
        return abs(math.log(value / usual) if kind == "mean" and is_positive else value - usual) * math.sqrt(n)

    median = statistics.median(value for value, _, _ in days)
    gaps = [gap(day, median) for day in days]
    limit = INCIDENT_SCORE * max(1.4826 * statistics.median(gaps), 1 if kind == "rate" else 0)
    found = set()
    for place in (place for place, size in enumerate(gaps) if size > limit > 0):
        alike = [
            value for other, (value, _, weekday) in enumerate(days) if weekday == days[place][2] and other != place
        ]
        if alike and gap(days[place], statistics.median(alike)) > limit:
            found.add(place)
    return found


def daily_growth(days: Mapping[int, Day]) -> float:
    """Estimate how much a total's logarithm grows in a day, from days by position. Each is set against its own weekday."""
    products = squares = 0.0
    for weekday in range(7):
        logs = {place: math.log(value) for place, (value, _, own) in days.items() if own == weekday and value > 0}
        middle = sum(logs) / max(len(logs), 1)
        products += sum((place - middle) * log for place, log in logs.items())
        squares += sum((place - middle) ** 2 for place in logs)
    return products / squares if squares else 0.0


class Level:
    """The mean and spread of some days, each weighted by its number of chats."""

    def __init__(self, is_rate: bool, days: Sequence[tuple[float, float]]) -> None:
        self.is_rate, self.days = is_rate, 0
        self.n = self.n_squared = self.mean = self.squares = self.steps = 0.0
        self._last = (0.0, 0.0)
        self.add(days)

    def add(self, days: Sequence[tuple[float, float]]) -> None:
        for value, n in days:
            gap = value - self.mean
            self.days, self.n, self.n_squared = self.days + 1, self.n + n, self.n_squared + n * n
            self.mean += gap * (n / self.n)
            self.squares += n * gap * (value - self.mean)
            last, last_n = self._last
            self.steps += (value - last) ** 2 * n * last_n / (n + last_n)
            self._last = value, n

    def persistence(self) -> float:
        """Estimate the factor by which day-to-day autocorrelation widens the spread of a sum of days."""
        correlation = 1 - self.steps / self.squares if self.squares > 0 else 0
        return 1 + _CARRY_OVER * max(correlation - 1 / math.sqrt(self.days), 0)

    def inflation(self, n: float) -> float:
        """Estimate a rate's variance on a day of n chats, over what sampling alone would give."""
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

    def score(self, value: float, n: float, centre: "Level") -> float:
        """Measure the day's distance from `centre`, in this level's standard deviations."""
        if not self.is_rate:
            return (value - centre.mean) / self.spread(n) / math.sqrt(1 + 1 / centre.days) / self.persistence()
        gap = share_gap(value, n, centre.mean, centre.n)
        # The signed root leans away from the rarer outcome by a sixth of the count's skewness.
        lean = (1 - 2 * centre.mean) / (6 * math.sqrt(max(n * centre.mean * (1 - centre.mean), 1)))
        return (gap + lean) / math.sqrt(self.inflation(n)) / self.persistence()


class Week:
    """Restates each day as an average day of the week, once the ordinary days show that weekdays differ.

    A mean that is always positive, such as a latency or a cost, has a long upper tail and is restated as its logarithm.
    """

    def __init__(self, kind: Kind, days: Sequence[Day], *, had_pattern: bool = False) -> None:
        self.kind, self._had_pattern = kind, had_pattern
        self._floor = max(min(value for value, _, _ in days) / 100, 0) if kind == "mean" else 0
        self._whole, self._weekdays = Level(False, []), [Level(False, []) for _ in range(7)]
        self.centre: float | None = None  # of an average day, once there is a pattern
        self.add(days)

    def add(self, days: Sequence[Day]) -> None:
        for value, n, weekday in days:
            day = [(self._scaled(value), n)]
            self._whole.add(day)
            self._weekdays[weekday].add(day)
        if self.centre is None and self._whole.days >= _DAYS_TO_SEE_A_WEEK and (self._had_pattern or self._differs()):
            self.centre = self._whole.mean

    def flatten(self, day: Day, *, learned: bool = False) -> tuple[float, float]:
        """Remove the weekly pattern from a day. A `learned` day is part of its weekday's mean, so its gap is scaled up."""
        value, n, weekday = day
        own = self._weekdays[weekday]
        if self.centre is None or own.days < 2:
            return self._scaled(value), n
        size = self._size(own, self.centre)
        flat = self.centre + (self._scaled(value) - own.mean) / size / math.sqrt(1 + (-1 if learned else 1) / own.days)
        return min(max(flat, 0), 1) if self.kind == "rate" else flat, n * size

    def restore(self, flat: float, weekday: int) -> float:
        own = self._weekdays[weekday]
        if self.centre is not None and own.days >= 2:
            flat = own.mean + (flat - self.centre) * self._size(own, self.centre) * math.sqrt(1 + 1 / own.days)
        return math.exp(min(flat, 700)) if self._floor else flat

    def _scaled(self, value: float) -> float:
        return math.log(max(value, self._floor)) if self._floor else value

    def _differs(self) -> bool:
        whole, within = self._whole, sum(own.squares for own in self._weekdays)
        least_noise = whole.mean * (1 - whole.mean) if self.kind == "rate" else 0
        return (whole.squares - within) / 6 > _CLEAR_PATTERN * max(within / (whole.days - 7), least_noise, 0)

    def _size(self, own: Level, centre: float) -> float:
        """Return a weekday's variance relative to an average day's. A count's variance grows with its mean."""
        if self.kind == "mean" or centre <= 0 or (self.kind == "rate" and centre >= 1):
            return 1.0
        rest = (1 - own.mean) / (1 - centre) if self.kind == "rate" else 1
        return max(own.mean / centre * rest, _LEAST_SIZE)
