"""A verdict in promptfoo's terms: how a script's result becomes one, and how several add up."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import shorten
from .. import js

PASSED = "Assertion passed"
Metric = tuple[str, float, float]  # name, score and weight
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_PYTHON_NAMES = {"pass_": "pass", "named_scores": "namedScores"}


@dataclass(slots=True)
class Grade:
    ok: bool
    score: float
    reason: str
    assertion: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 1
    parts: Sequence["Grade"] = ()
    metrics: list[Metric] = field(default_factory=list)
    skipped: bool = False

    def every_part(self) -> Iterator["Grade"]:
        for part in self.parts:
            yield part
            yield from part.every_part()

    def all_metrics(self) -> list[Metric]:
        """List the metrics of all the parts, each weighted by the sets that it is in."""
        metrics: list[Metric] = []
        for part in self.parts:
            metrics += part.metrics
            metrics += [(name, score, (weight or 1) * (part.weight or 1)) for name, score, weight in part.all_metrics()]
        return metrics


def failure(reason: str) -> Grade:
    return Grade(False, 0, reason)


def combined(parts: Sequence[Grade], threshold: float | None) -> Grade:
    """Grade a test or an assert-set. With a threshold, the score alone decides."""
    weight = sum(part.weight for part in parts)
    score = sum(part.score * part.weight for part in parts) / weight if weight > 0 else 0
    if threshold is not None:
        ok = score >= threshold
        return Grade(
            ok, score, f"The score {score:.2f} is {'not ' if ok else ''}below the threshold {threshold:g}", parts=parts
        )
    reasons = [part.reason for part in parts if not part.ok and not part.skipped]
    return Grade(
        all(part.ok for part in parts), score, reasons[-1] if reasons else "All assertions passed", parts=parts
    )


def weighted_means(metrics: Iterable[Metric]) -> dict[str, float]:
    totals: dict[str, tuple[float, float]] = {}
    for name, score, weight in metrics:
        scores, weights = totals.get(name, (0, 0))
        totals[name] = scores + score * (weight or 1), weights + (weight or 1)
    return {name: scores / weights if weights else 0 for name, (scores, weights) in totals.items()}


def script_grade(script: str, result: Any, threshold: float | None, *, negated: bool, python: bool) -> Grade:
    """Grade a script's result. `not-` flips the verdict and keeps the score; what is no verdict fails either way."""
    result = _from_python(result) if python else result
    if isinstance(result, bool):
        return Grade(result != negated, int(result != negated), f"{script} returned {js.as_string(result)}")
    if js.is_number(result):
        enough = result > 0 if threshold is None else result >= threshold
        return Grade(enough != negated, result, f"{script} returned {result:g}")
    fields = result if isinstance(result, dict) else {}
    ok, score, reason = (fields.get(key) for key in ("pass", "score", "reason"))
    if not (isinstance(ok, bool) and js.is_number(score) and isinstance(reason, str)):
        wanted = "a boolean, a number, or an object with pass, score and reason"
        return failure(f"{script} must return {wanted}, not {shorten(repr(result), 80)}")
    if python and threshold is not None and score < threshold:
        ok, reason = False, f"The score {score:g} is below the threshold {threshold:g}: {reason}"
    named = fields["namedScores"] if isinstance(fields.get("namedScores"), dict) else {}
    metrics: list[Metric] = [(name, value, 1) for name, value in named.items() if js.is_number(value)]
    return Grade(ok != negated, score, reason, metrics=metrics)


def _from_python(result: Any) -> Any:
    if isinstance(result, str):
        if result.lower() in ("true", "false"):
            return result.lower() == "true"
        if number := _LEADING_NUMBER.match(result):
            return float(number[0])
        result = js.parse(result) if result.startswith("{") else result
    return {_PYTHON_NAMES.get(key, key): result[key] for key in result} if isinstance(result, dict) else result
