"""How many items it takes to see a change."""

import bisect
import math
from typing import Any

import numpy as np

from ..engine.utils.validate import require_between
from ..errors import EvalkitError
from ._intervals import require_chance, z_score

MAX_ITEMS = 10**9
_STEPS = 2**20  # into which the search for a difference divides 0 to 1


def chance_to_see(difference: float, n: float, *, noise: float = 0.05, confidence: float = 0.95) -> float:
    """Return the power of `compare`: the chance that it detects a real change of this size on n items.

    `noise` is the share of items that flip between two runs of an unchanged system.
    """
    change = abs(difference)
    require_between(0, 1, difference=change, noise=noise)
    flipping, z = min(1.0, change + noise), z_score(confidence)
    if not flipping or n < 1:
        return 0.0
    reach = 6 * math.sqrt(n * flipping * (1 - flipping)) + 6
    flips = np.arange(max(0, int(n * flipping - reach)), min(int(n), n * flipping + reach) + 1, 1 + int(reach) // 100)
    critical = np.floor((flips - z * np.sqrt(flips)) / 2) + 1  # the most flips the other way that mid-p still rejects
    for _ in range(3):
        critical -= _at_most(critical, flips, 0.5) + _at_most(critical - 1, flips, 0.5) >= 1 - confidence
    seen = _at_most(critical, flips, (flipping - change) / (2 * flipping))
    return float(np.average(seen, weights=_at_most(flips, int(n), flipping) - _at_most(flips - 1, int(n), flipping)))


def _at_most(successes: Any, trials: Any, chance: float) -> Any:
    """Return the binomial distribution function, without the half second that scipy.stats takes to load."""
    from scipy.special import betainc

    inside = betainc(np.maximum(trials - successes, 1), np.maximum(successes + 1, 1), 1 - chance)
    return np.where(successes < 0, 0.0, np.where(successes >= trials, 1.0, inside))


def items_needed(difference: float, *, noise: float = 0.05, power: float = 0.8, confidence: float = 0.95) -> int:
    """Count the items that it takes to see a change of this size with the chance `power`."""
    require_chance(power=power, difference=abs(difference))

    def is_enough(n: int) -> bool:
        return chance_to_see(difference, n, noise=noise, confidence=confidence) >= power

    too_few, enough = 0, 8
    while not is_enough(enough):
        too_few, enough = enough, enough * 2
        if enough > MAX_ITEMS:
            raise EvalkitError(f"A difference of {difference:g} would take more than {MAX_ITEMS:,} items.")
    return bisect.bisect_left(range(enough), True, lo=too_few + 1, key=is_enough)


def smallest_difference(n: int, *, noise: float = 0.05, power: float = 0.8, confidence: float = 0.95) -> float:
    """Find the smallest change that n items show with the chance `power`, or NaN if they are too few to show any."""
    require_chance(power=power)

    def is_seen(steps: int) -> bool:
        return chance_to_see(steps / _STEPS, n, noise=noise, confidence=confidence) >= power

    return bisect.bisect_left(range(_STEPS), True, lo=1, key=is_seen) / _STEPS if is_seen(_STEPS) else math.nan
