"""Write an evaluation as promptfoo's results file."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..engine.files._write import atomic_write, require_writable, starts_with
from ..engine.utils import secrets
from ..errors import EvalkitError
from . import js
from ._rows import Row
from ._run_config import Evaluation
from .assertions.grade import Grade, weighted_means
from .config.load import Column

Result = dict[str, Any]
_COUNTS = ("prompt", "completion", "cached", "total", "numRequests")
_DETAILS = ("reasoning", "acceptedPrediction", "rejectedPrediction", "cacheReadInputTokens", "cacheCreationInputTokens")


def require_results_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".json", ".jsonl"):
        raise EvalkitError(f"Output as {path} is not supported. End the name in .json or .jsonl.")
    require_writable(path)


def _numbered(evaluation: Evaluation) -> list[tuple[int, int, Row]]:
    """Give each row its testIdx and promptIdx. In a test, repeats go outside and combinations of vars inside."""
    cases = evaluation.config.cases
    order = sorted(
        (case.number, repeat, index) for index, case in enumerate(cases) for repeat in range(evaluation.repeats)
    )
    return [
        (number, position, row)
        for number, (_, repeat, index) in enumerate(order)
        for position in range(len(evaluation.config.columns))
        if (row := evaluation.rows.get((position, index, repeat)))
    ]


def tally(rows: Iterable[Row]) -> dict[str, int]:
    ends = Counter("errors" if not row.grade else "successes" if row.grade.ok else "failures" for row in rows)
    return {name: ends[name] for name in ("successes", "failures", "errors")}


def save_results(evaluation: Evaluation, paths: Sequence[str | Path]) -> None:
    config, rows = evaluation.config, list(evaluation.rows.values())
    prompts = [_prompt(column, [row for row in rows if row.column is column]) for column in config.columns]
    results = [_result(*entry, prompts[entry[1]]["id"]) for entry in _numbered(evaluation)]
    duration = dict.fromkeys(("durationMs", "evaluationDurationMs"), round(evaluation.seconds * 1000))
    stats = {**tally(rows), "tokenUsage": _token_usage(rows), **duration}
    now = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
    document = {
        "evalId": f"eval-{uuid.uuid4().hex[:3]}-{now[:19]}",
        "results": {"version": 3, "timestamp": now, "prompts": prompts, "results": results, "stats": stats},
        "config": _without_keys(config.written),
        "shareableUrl": None,
        "metadata": {"exportedAt": now},
        "vars": list(dict.fromkeys(name for case in config.cases for name in case.vars)),
        "runtimeOptions": {"repeat": evaluation.repeats, "cache": config.options.get("cache", True)},
    }
    for path in paths:
        with (
            atomic_write(path, is_own=_is_results) as draft,
            draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            lines = results if str(path).lower().endswith(".jsonl") else [document]
            file.writelines(secrets.redact_known(_json(line)) + "\n" for line in lines)


def _is_results(file: Path) -> bool:
    return any(starts_with(marker)(file) for marker in (b'"evalId"', b'"testIdx"'))


def _json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # JavaScript writes NaN as null
        return _json(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _without_keys(value: Any, secret: bool = False) -> Any:
    """Hide every key in the settings. Vars and assertion values are the user's data, and stay."""
    if isinstance(value, dict):
        return {
            name: entry if name in ("vars", "value") else _without_keys(entry, secrets.is_secret(name))
            for name, entry in value.items()
        }
    if isinstance(value, list):
        return [_without_keys(entry, secret) for entry in value]
    if isinstance(value, str) and (secret or "://" in value):
        return "[hidden]" if secret else value if value.startswith("file://") else secrets.redact(value)
    return value


def _prompt(column: Column, rows: Sequence[Row]) -> Result:
    ends, grades = tally(rows), [row.grade for row in rows if row.grade]
    parts = Counter(part.ok for grade in grades for part in grade.every_part())
    named: dict[str, float] = {}
    counts, weights = Counter[str](), dict[str, float]()
    for name, score, weight in (metric for grade in grades for metric in grade.all_metrics()):
        named[name] = named.get(name, 0) + score * (weight or 1)
        weights[name] = weights.get(name, 0) + (weight or 1)
        counts[name] += 1
    responses = [row.reported.fields for row in rows if row.reported]
    metrics = {
        "score": sum(grade.score for grade in grades),
        **dict(zip(("testPassCount", "testFailCount", "testErrorCount"), ends.values(), strict=True)),
        "testCacheHitCount": sum(bool(fields.get("cached")) for fields in responses),
        "assertPassCount": parts[True],
        "assertFailCount": parts[False],
        "totalLatencyMs": sum(fields["latencyMs"] for fields in responses),
        "tokenUsage": _token_usage(rows),
        "namedScores": named,
        "namedScoresCount": counts,
        "namedScoreWeights": weights,
        "cost": sum(map(_spent, responses)),
    }
    label, provider = column.prompt.label, column.provider.label or column.provider.id
    key = sha256(label.encode("utf-8", "replace")).hexdigest()
    return {"raw": column.prompt.raw, "label": label, "id": key, "provider": provider, "metrics": metrics}


def _spent(fields: Mapping[str, Any]) -> float:
    return 0 if fields.get("cached") else fields.get("cost") or 0


def _result(number: int, position: int, row: Row, prompt_id: str) -> Result:
    grade, column, fields = row.grade, row.column, row.reported.fields if row.reported else {}
    named, usage = weighted_means(grade.all_metrics()) if grade else {}, _token_usage([row])
    result = {
        "id": str(uuid.uuid4()),
        "testIdx": number,
        "promptIdx": position,
        "promptId": prompt_id,
        "success": bool(grade and grade.ok),
        "score": _number(grade.score) if grade else 0,
        "namedScores": named,
        "failureReason": 2 if not grade else 0 if grade.ok else 1,
        "prompt": {"raw": row.prompt, "label": column.prompt.label, "config": _without_keys(column.prompt.config)},
        "provider": {"id": column.provider.id, "label": column.provider.label},
        "vars": row.case.test["vars"],
        "testCase": _without_keys(row.case.test),
        "metadata": row.case.test["metadata"]
        | (fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}),
        "cost": _spent(fields),
        "latencyMs": fields.get("latencyMs", 0),
        "tokenUsage": usage,
        "gradingResult": None,
    }
    if not result["success"]:
        result["error"] = grade.reason if grade else row.error
    if grade:
        result["response"] = fields | {"tokenUsage": usage} | ({"cost": 0} if fields.get("cached") else {})
        result["gradingResult"] = _graded(grade) | {"namedScores": named, "tokensUsed": usage["assertions"]}
    return result


def _number(score: float) -> float:
    return int(score) if score == int(score) else score  # jq would print 1.0 as it is


def _graded(grade: Grade) -> Result:
    fields = {"pass": grade.ok, "score": _number(grade.score), "reason": grade.reason}
    if components := [result for part in grade.every_part() for result in (_graded(part), *part.components)]:
        fields["componentResults"] = components
    return fields | {"assertion": _without_keys(grade.assertion)} if grade.assertion else fields


def _token_usage(rows: Sequence[Row]) -> Result:
    graders = [part.usage for row in rows if row.grade for part in row.grade.every_part() if part.usage]
    return _added([row.reported.usage for row in rows if row.reported]) | {"assertions": _added(graders)}


def _added(usages: Sequence[Mapping[str, Any]]) -> Result:
    details = [usage.get("completionDetails") for usage in usages]
    return _totals(_COUNTS, usages) | {"completionDetails": _totals(_DETAILS, details)}


def _totals(names: Sequence[str], entries: Iterable[Any]) -> Result:
    sums: Result = dict.fromkeys(names, 0)
    for entry in entries:
        for name, value in entry.items() if isinstance(entry, dict) else ():
            if name in sums and js.is_number(value):
                sums[name] += value
    return sums
