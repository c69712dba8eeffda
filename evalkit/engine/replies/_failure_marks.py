"""Decide whether a cell, a record or a tool's result says that something failed. The monitor asks here too."""

import contextlib
import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from ...errors import shorten
from ..utils.json_data import as_data, is_blank
from ..utils.validate import NO, NOTHING, YES

# What an error or status cell holds, in lower case, when all went well. Anything else is a failure.
# The monitor runs this pattern in DuckDB.
NO_ERROR = "|".join(
    [
        *map(re.escape, (*NOTHING, *NO, "[]", "{}", "()")),
        r"[123]\d\d(\.0| [a-z ]+)?",  # an HTTP status: 200, 200.0, 204 no content
        r"(status_?code[_.])?(ok|unset)",  # OpenTelemetry's: unset, status_code_ok, statuscode.ok
        *("pass", "passed", "success", "succeeded", "successful", "complete", "completed", "done", "finished", "stop"),
        *("info", "default"),  # a log level
    ]
)
# Each server has its own words. An ending that is not known to mean "finished" is an error.
FINISHED = (
    *("", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call", "finish_reason_unspecified"),
)
_ERROR_KEYS = ("error", "error_message", "exception", "status_code")
_ENDING_KEYS = ("finishReason", "finish_reason", "stopReason", "stop_reason", "done_reason")
_GOOD_ENDINGS = (*FINISHED, *NOTHING, "unknown", "1")  # 1 is Gemini's STOP
FAILURE_COLUMNS = (*_ENDING_KEYS, *_ERROR_KEYS, "truncated")
# The Agents SDK's fixed results are its only marks of a tool that did not do its job.
_AGENTS_SDK_FAILURE = re.compile(
    r"An error occurred while running the tool\.|Tool execution was not approved\.|Tool '[^']+' (timed out|not found)"
)


def why_failed(row: Mapping[str, Any]) -> str:
    """Say how a row shows that its answer is no finished answer, or return ""."""
    for key, value in row.items():
        is_stop_token = key == "stop_reason" and not is_blank(row.get("finish_reason")) and row["finish_reason"]  # vLLM
        if key in FAILURE_COLUMNS and not is_blank(value) and not is_stop_token and _is_failure(key, str(value)):
            if key == "error":
                return str(value)
            return f"The reply failed or was cut off: its {key} is {shorten(repr(value))}."
    return ""


def error_in(record: object) -> str:
    """Give the `error` at the top level of a record or of its JSON, or "" if that is empty or absent."""
    return why_failed({"error": fields_in(record).get("error")})


def is_failed_result(result: object) -> bool:
    """Tell whether a tool's result is an error: a record with one, MCP's or a provider's error, or a framework's."""
    if isinstance(result, str) and "rror" not in result:
        return bool(_AGENTS_SDK_FAILURE.match(result))
    fields = fields_in(result)
    is_marked = fields.get("isError") or str(fields.get("type")).endswith("_error")
    return bool(is_marked or error_in(fields) or _AGENTS_SDK_FAILURE.match(str(result)))


def fields_in(record: object) -> dict[str, Any]:
    """Give the fields of a record or of its JSON. Anything else has none."""
    if isinstance(record, str):
        with contextlib.suppress(RecursionError, ValueError):
            record = json.loads(record)
    return data if isinstance(data := as_data(record), dict) else {}


@functools.lru_cache(maxsize=256)
def _is_failure(key: str, cell: str) -> bool:
    word = cell.strip().lower()
    if key in _ERROR_KEYS:
        return not re.fullmatch(NO_ERROR, word)
    if key in _ENDING_KEYS:
        return word.replace("-", "_").removeprefix("finishreason.").strip("_") not in _GOOD_ENDINGS
    return word in YES
