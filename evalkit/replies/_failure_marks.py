"""Read the marks by which a recorded row says that its answer failed or was cut off."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from .._utils.validate import NO, NOTHING, YES
from ..errors import shorten
from ._turn import FINISHED

_ENDING_KEYS = ("finishReason", "finish_reason", "stopReason", "stop_reason", "done_reason")
_MEANS_FAILURE: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(_ENDING_KEYS, lambda word: word not in (*FINISHED, *NOTHING, "unknown", "1")),  # 1 is Gemini's STOP
    **dict.fromkeys(("error", "error_message", "exception"), lambda word: word not in (*NOTHING, *NO, "{}", "[]")),
    "truncated": YES.__contains__,
    "status_code": re.compile(r"[45]\d\d(\.0)?").fullmatch,
}
FAILURE_COLUMNS = tuple(_MEANS_FAILURE)


def why_failed(row: Mapping[str, Any]) -> str:
    """Say how a row shows that its answer is no finished answer, or give ""."""
    for key, value in row.items():
        is_stop_token = key == "stop_reason" and row.get("finish_reason")  # vLLM adds the token that stopped it
        if key in _MEANS_FAILURE and value is not None and not is_stop_token and _is_failure(key, str(value)):
            return f"The reply failed or was cut off: its {key} is {shorten(repr(value))}."
    return ""


@functools.lru_cache(maxsize=256)
def _is_failure(key: str, value: str) -> bool:
    return bool(_MEANS_FAILURE[key](value.lower().replace("-", "_").removeprefix("finishreason.").strip(" _")))
