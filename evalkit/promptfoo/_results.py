"""Write an evaluation as promptfoo's results file: its verdicts, outputs and usage, and none of the config's settings."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.files._write import atomic_write, require_writable, starts_with
from ..engine.utils import secrets
from ..errors import EvalkitError
from . import js
from ._config_folder import section
from ._rows import Row
from ._run_config import Evaluation
from .assertions.grade import Grade, failure, weighted_means

Result = dict[str, Any]
_TOKEN_COUNTS = ("prompt", "completion", "cached", "total", "numRequests")


def require_results_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".json", ".jsonl"):
        raise EvalkitError(f"Output as {path} is not supported. End the name in .json or .jsonl.")
    require_writable(path)


def tally(rows: Iterable[Row]) -> dict[str, int]:
    ends = Counter(row.grade and row.grade.ok for row in rows)
    return {"successes": ends[True], "failures": ends[False], "errors": ends[None]}


def save_results(evaluation: Evaluation, paths: Sequence[str | Path]) -> None:
    rows = evaluation.rows.values()
    stats = {**tally(rows), "tokenUsage": _token_usage(rows), "durationMs": round(evaluation.seconds * 1000)}
    results = _results(evaluation)
    document = {
        "evalId": time.strftime("eval-%Y-%m-%dT%H:%M:%S"),
        "results": {"version": 3, "results": results, "stats": stats},
    }
    for path in paths:
        is_lines = str(path).lower().endswith(".jsonl")
        with (
            atomic_write(path, is_own=starts_with(b'"testIdx"' if is_lines else b'"evalId"')) as draft,
            draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            lines = results if is_lines else [document]
            file.writelines(secrets.redact_known(_json(line)) + "\n" for line in lines)


def _json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # JavaScript writes NaN as null
        return _json(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _results(evaluation: Evaluation) -> list[Result]:
    """List the rows in promptfoo's order. In a test, repeats go outside and combinations of vars inside."""
    tests = defaultdict(list)
    for (_, key, repeat), row in evaluation.rows.items():
        tests[row.case.number, repeat, key].append(_result(row))
    order = sorted(tests, key=lambda test: test[:2])
    return [{"testIdx": number, **result} for number, test in enumerate(order) for result in tests[test]]


def _result(row: Row) -> Result:
    grade, test, provider = row.grade or failure(row.error), row.case.test, row.column.provider
    result = {
        "promptIdx": row.column.position,
        "success": grade.ok,
        "score": _number(grade.score),
        "namedScores": weighted_means(grade.all_metrics()),
        "failureReason": int(not grade.ok) if row.grade else 2,
        "prompt": {"raw": row.prompt, "label": row.column.prompt.label},
        "provider": {"id": provider.id, "label": provider.label},
        "vars": test["vars"],
        "testCase": _only(test, "description", "vars", "metadata"),
        "cost": 0 if row.response.get("cached") else row.response.get("cost") or 0,
        "latencyMs": row.response.get("latencyMs", 0),
    }
    if not grade.ok:
        result["error"] = grade.reason
    if row.grade:
        result["response"] = row.response
        result["gradingResult"] = _graded(grade) | {"componentResults": list(map(_graded, grade.every_part()))}
    return result


def _only(fields: Mapping[str, Any], *keys: str) -> Result:
    """Keep the user's data, and leave out the settings, which may hold a key."""
    return {key: fields[key] for key in keys if key in fields}


def _number(score: float) -> float:
    return int(score) if score == int(score) else score  # jq would print 1.0 as it is


def _graded(grade: Grade) -> Result:
    assertion = _only(grade.assertion, "type", "value", "metric")
    return {"pass": grade.ok, "score": _number(grade.score), "reason": grade.reason, "assertion": assertion}


def _token_usage(rows: Iterable[Row]) -> Result:
    """Count the providers' tokens as promptfoo does: those of a cache hit are cached, and not prompt or completion."""
    totals: Result = dict.fromkeys(_TOKEN_COUNTS, 0)
    for row in rows:
        usage = {"numRequests": int(bool(row.response)), **section(row.response, "tokenUsage")}
        if row.response.get("cached"):
            usage = dict.fromkeys(("cached", "total"), usage.get("total"))
        for name in totals:
            if js.is_number(count := usage.get(name)):
                totals[name] += count
    return totals
