"""Hold calls back: for a provider's rate limit, and for the user's budget."""

import asyncio
import time
from collections import deque

from ..errors import EvalkitError


class _Queue:
    """Callers waiting their turn, first come first served."""

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def wait(self) -> None:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        await turn

    def wake(self, most: float = float("inf")) -> int:
        woken = 0
        while self._waiting and woken + 1 <= most:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                woken += 1
        return woken


class Throttle:
    """Concurrency for one model that drops by one at each 429 and climbs by one for eight other replies.

    Halving, as TCP does, would let a few stray 429s starve a run.
    """

    def __init__(self, concurrency: int, per_minute: float | None) -> None:
        self._most, self._limit, self._active = concurrency, float(concurrency), 0
        self._gap_s = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._queue = _Queue()

    async def enter(self) -> None:
        if self._active + 1 <= self._limit:
            self._active += 1
        else:
            await self._queue.wait()

    def delay_s(self) -> float:
        """Book the next start that the requests-per-minute limit allows."""
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap_s
        return start - now

    def leave(self, *, busy: bool) -> None:
        self._active -= 1
        self._limit = max(1, self._limit - 1) if busy else min(self._most, self._limit + 1 / 8)
        # Places are handed over in turn. Otherwise a retry would only ever get the place that tests the limit.
        self._active += self._queue.wake(self._limit - self._active)


class NotRun(EvalkitError):
    """A call was not made, because the run is stopping."""


class Budget:
    """Lets a call start only if it would fit beside those in flight. Until one is priced, they go one at a time."""

    def __init__(self, dollars: float) -> None:
        self.dollars, self.spent = dollars, 0.0
        self._held, self._active = 0.0, 0
        self._dearest: dict[str, float] = {}
        self._queue = _Queue()

    async def hold(self, payee: str, least: float) -> float:
        while True:
            expected = max(least, self._dearest.get(payee, 0.0))
            if not self._active:
                if self.spent + expected > self.dollars * (1 + 1e-9):
                    self._queue.wake()
                    raise NotRun(f"not run: max_cost=${self.dollars:g} was reached")
                break
            # Twice the dearest so far, since a reply's length is only known once it is paid for.
            if payee in self._dearest and self.spent + 2 * (self._held + expected) <= self.dollars:
                break
            await self._queue.wait()
        self._active += 1
        self._held += expected
        return expected

    def settle(self, payee: str, held: float, cost: float | None) -> None:
        self._active -= 1
        self._held -= held
        if cost is not None:
            self.spent += cost
            self._dearest[payee] = max(cost, self._dearest.get(payee, 0.0))
        self._queue.wake()
