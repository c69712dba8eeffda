"""Models as judges of answers, and ways to audit them."""

from ..analysis.habits import Habit, consistency, length_bias, position_bias
from ..analysis.preferences import Preference, preference
from .duels import pairwise
from .judges import agrees_with_expected, faithful

__all__ = [
    "Habit",
    "Preference",
    "agrees_with_expected",
    "consistency",
    "faithful",
    "length_bias",
    "pairwise",
    "position_bias",
    "preference",
]
