"""Shorten the time limit of code that has just timed out, so that it does not use the full limit on every row."""

import time

SHORT_LIMIT_S = 0.05
_FORGIVEN_AFTER_S = 10
_overran_at: dict[str, float] = {}


def limit_for(code: str, usual_s: float) -> float:
    recent = code in _overran_at and time.monotonic() - _overran_at[code] < _FORGIVEN_AFTER_S
    return SHORT_LIMIT_S if recent else usual_s


def record(code: str) -> None:
    _overran_at[code] = time.monotonic()
