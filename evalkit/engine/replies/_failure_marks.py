"""Decide whether a cell says that an answer failed or was cut off. Recorded answers and the monitor both ask here."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...errors import shorten
from ..utils.json_data import is_blank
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


def why_failed(row: Mapping[str, Any]) -> str:
    """Say how a row shows that its answer is no finished answer, or return ""."""
    for key, value in row.items():
        is_stop_token = key == "stop_reason" and not is_blank(row.get("finish_reason")) and row["finish_reason"]  # vLLM
        if key in FAILURE_COLUMNS and not is_blank(value) and not is_stop_token and _is_failure(key, str(value)):
            if key == "error":
                return str(value)
            return f"The reply failed or was cut off: its {key} is {shorten(repr(value))}."
    return ""


@functools.lru_cache(maxsize=256)
def _is_failure(key: str, cell: str) -> bool:
    word = cell.strip().lower()
    if key in _ERROR_KEYS:
        return not re.fullmatch(NO_ERROR, word)
    if key in _ENDING_KEYS:
        return word.replace("-", "_").removeprefix("finishreason.").strip("_") not in _GOOD_ENDINGS
    return word in YES
