"""Hold calls back: for a provider's rate limit, and for the user's budget."""

import asyncio
import random
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from ..data._reply import NotRun

FIRST_BACKOFF_S = 0.5
_GROWTH = 100  # a call with no token limit may cost this many times the mean


class Throttle:
    """Concurrency for one model that drops by one at each 429 and climbs by one for eight other replies.

    Halving, as TCP does, would let a few stray 429s starve a run.
    """

    def __init__(self, concurrency: int, per_minute: float | None) -> None:
        self._most, self._limit, self._taken = concurrency, float(concurrency), 0
        self._gap_s = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()

    async def enter(self, slots: int) -> None:
        """Wait in turn for room. A retry after a 429 takes two slots, so that it is unlikely to meet another."""
        if not self._waiting and self._taken + slots <= self._limit:
            self._taken += slots
            return
        self._waiting.append((turn := asyncio.get_running_loop().create_future(), slots))
        self._admit()
        await turn

    def _admit(self) -> None:
        while self._waiting and (not self._taken or self._taken + self._waiting[0][1] <= self._limit):
            turn, slots = self._waiting.popleft()
            if not turn.done():
                self._taken += slots
                turn.set_result(None)

    def delay_s(self) -> float:
        """Book the next start that the requests-per-minute limit allows."""
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap_s
        return start - now

    def leave(self, slots: int, *, limited: bool) -> None:
        self._taken -= slots
        self._limit = max(1, self._limit - 1) if limited else min(self._most, self._limit + 1 / 8)
        self._admit()


def backoff_s(attempts: int) -> float:
    return FIRST_BACKOFF_S * min(40, 2.0 ** (attempts - 1)) * random.uniform(0.5, 1)


def why_not_run(stop: object) -> str:
    """Word the error of a row that was given up because `stop` ended the run."""
    return str(stop) if isinstance(stop, NotRun) else f"not run: {stop}"


@dataclass(frozen=True, slots=True)
class Reservation:
    key: str
    expected: float
    ceiling: float


@dataclass(slots=True)
class _CostsSeen:
    calls: int = 0
    total: float = 0.0
    highest: float = 0.0


class Budget:
    """Lets a call start only if it would fit the budget even if every call in flight cost its maximum."""

    def __init__(self, dollars: float) -> None:
        self.dollars, self.spent = dollars, 0.0
        self._reserved, self._active = 0.0, 0
        self._seen: defaultdict[str, _CostsSeen] = defaultdict(_CostsSeen)
        self._settled, self._in_turn = asyncio.Event(), asyncio.Lock()

    async def reserve(self, key: str, least: float, most: float, *, capped: bool) -> Reservation:
        """Wait for room for a call that costs from `least` to `most`, or more still unless a token limit caps it."""
        seen = self._seen[key]
        async with self._in_turn:
            while True:
                expected = max(least, seen.highest)
                fits = self.spent + self._reserved + expected <= self.dollars * (1 + 1e-9)
                if fits and self._active <= seen.calls // 2:  # concurrency grows as costs become known
                    break
                if not self._active:
                    raise NotRun(
                        f"not run: max_cost=${self.dollars:g} has too little left for the next call, which may cost "
                        f"${expected:.2g}. Raise max_cost"
                    )
                self._settled.clear()
                await self._settled.wait()
        ceiling = max(expected, most, 0 if capped else _GROWTH * seen.total / max(1, seen.calls))
        self._active += 1
        self._reserved += ceiling
        return Reservation(key, expected, ceiling)

    def charge_reserved(self, reservation: Reservation) -> None:
        """Count the expected cost as spent, for a call that may be billed though no reply came."""
        self.spent += reservation.expected

    def settle(self, reservation: Reservation, cost: float | None) -> None:
        self._active -= 1
        self._reserved -= reservation.ceiling
        if cost is not None:
            self.spent += cost
            seen = self._seen[reservation.key]
            seen.calls, seen.total, seen.highest = seen.calls + 1, seen.total + cost, max(seen.highest, cost)
        self._settled.set()
