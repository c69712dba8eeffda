"""A progress bar that ends with what the run cost, in a terminal or a notebook."""

import html
import math
import sys
import time
from typing import Any

from ..utils.markup import dollars

QUIET_FOR_S = 2.0
_REDRAW_S = 0.5


class Progress:
    """Appears once the run has lasted a while, so that a quick run prints and imports nothing.

    In a notebook it is plain output and no widget, so that it still reads right after a reload.
    """

    def __init__(self, total: int, *, wanted: bool) -> None:
        self.total, self._started = total, time.monotonic()
        self._next_draw = self._started + QUIET_FOR_S if wanted else math.inf
        self._drawn = ""
        self._handle: Any = None

    def show(self, done: int, reused: int = 0, spent: float = 0) -> None:
        if time.monotonic() >= self._next_draw:
            self._draw(done, reused, f"{dollars(spent)} spent" if spent > 0 else "")
            self._next_draw = time.monotonic() + _REDRAW_S

    def finish(self, done: int, reused: int = 0, cost: float = 0, spent: float = 0) -> None:
        """Draw the last state. `cost` includes the rows that came from the cache or a resumed run."""
        if not self._drawn:
            return
        if math.isnan(cost + spent):
            money = "cost unknown"
        elif math.isclose(cost, spent) or spent > cost:
            money = f"cost {dollars(spent)}" if spent else ""
        else:
            money = f"cost {dollars(cost)}, of which {dollars(spent)} just now"
        self._draw(done, reused, money)
        if not self._handle:
            print(file=sys.stderr)

    def _draw(self, done: int, reused: int, money: str) -> None:
        from tqdm.std import tqdm

        elapsed = time.monotonic() - self._started
        left = "<{remaining}" if done < self.total else ""
        note = ", ".join(filter(None, (f"{reused:,} reused" if reused else "", money)))
        form = "{n:,}/{total:,} rows [{elapsed}" + left + ", {rate_fmt}{postfix}]"
        # Rows that were reused take no time, so they count toward neither the rate nor the time left.
        text = tqdm.format_meter(done, self.total, elapsed, unit="row", bar_format=form, postfix=note, initial=reused)
        share = done / self.total
        line = f"{share:4.0%} |{'#' * int(20 * share):20}| {text}"
        if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
            # Outside <code>, Jupyter would set the text between two dollar signs as a formula.
            page = f'<progress value="{done}" max="{self.total}"></progress> <code>{html.escape(text)}</code>'
            bundle = {"text/html": page, "text/plain": line}
            if self._handle:
                self._handle.update(bundle, raw=True)
            else:
                from IPython.display import display

                self._handle = display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]
        else:
            print("\r" + line.ljust(len(self._drawn)), end="", file=sys.stderr, flush=True)
        self._drawn = line
