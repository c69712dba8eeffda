"""What runs cost and how long they take, which set-up to choose, and what-ifs that need no new calls."""

from .caching import cache_answers, cache_prompt, repeat_rate
from .choice import Frontier
from .choosing import frontier
from .escalating import Tuned, escalate, tune_escalation
from .pricing import reprice
from .spending import breakdown, latency, monthly

__all__ = [
    "Frontier",
    "Tuned",
    "breakdown",
    "cache_answers",
    "cache_prompt",
    "escalate",
    "frontier",
    "latency",
    "monthly",
    "repeat_rate",
    "reprice",
    "tune_escalation",
]
