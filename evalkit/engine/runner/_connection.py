"""One model's connection for the length of a run: its cache keys, and a count of its answers and refusals."""

import json
import re
import time
from urllib.parse import urlsplit

from ..data._as_check import digest
from ..models._client import CallError, Client, Messages, Schema
from ..models._model import Model

QUOTA_WINDOW_S = 75  # a per-minute quota has come back by then
_FIRST_REFUSALS, _LATER_REFUSALS = 8, 32  # this many in a row, all the same, stop a run
# These say only who is asking, like api_key. Any other header may choose a gateway's route, and so the model.
_LOGIN_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_REQUEST_ID = re.compile(r"\b(?=[\w-]*\d)[\w-]{12,}")
_ABOUT_THE_ITEM = re.compile(r"content.(filter|policy)|context.(length|size|window)|invalid_prompt", re.IGNORECASE)


class ModelConnection:
    def __init__(self, model: Model) -> None:
        self.endpoint = at = model.endpoint()
        address = digest(json.dumps([model.label, (at.url or "").rstrip("/"), at.project, at.location]), 12)
        headers = sorted(header for header in at.headers.items() if header[0].lower() not in _LOGIN_HEADERS)
        self.prefix = address + at.api + model.settings_text() + json.dumps(headers)
        # The calls of one scope reach one model, so they share its version and its rate limit.
        self.scope = digest(address + json.dumps(headers), 12) if headers else address
        # Ollama serves one request at a time unless told otherwise, and time in its queue would count as latency.
        self.is_serial = (at.provider == "ollama" and not at.api_key) or ":11434" in urlsplit(at.url or "").netloc
        self.client: Client | None = None
        self.takes_schema = True
        self.answers = 0  # from the cache too
        self._limited_since: float | None = None
        self._started = self._last_accepted = 0
        self._pending: dict[int, None] = {}
        self._refusal: CallError | None = None
        self._refused: list[int] = []

    def key(self, messages: Messages, schema: Schema | None, repeat: int) -> str:
        return digest(self.prefix + json.dumps([messages, schema, repeat]), 16)

    def start(self) -> int:
        """Number a call. Refusals return sooner than answers, so calls "in a row" are counted in starting order."""
        self._started += 1
        self._pending[self._started] = None
        return self._started

    def answered(self, number: int, *, live: bool = True) -> None:
        self._pending.pop(number)
        self.answers += 1
        self._last_accepted = max(self._last_accepted, number)
        if live:
            self._limited_since = None

    def failed(self, number: int, failure: CallError) -> bool:
        """Note a call that has no attempt left, and tell whether every further call would fail too."""
        self._pending.pop(number)
        if failure.kind == "fatal" or (failure.kind == "forbidden" and not self.answers):
            return True
        refused = failure.kind == "request_failed" and failure.status and not _ABOUT_THE_ITEM.search(str(failure))
        if not refused and failure.kind not in ("unreachable", "forbidden"):
            self._last_accepted = max(self._last_accepted, number)
            return False
        if not self._refusal or _wording(self._refusal) != _wording(failure):
            self._refusal, self._refused = failure, []
        self._refused = [each for each in (*self._refused, number) if each > self._last_accepted]
        oldest_pending = next(iter(self._pending), self._started + 1)
        in_a_row = sum(each < oldest_pending for each in self._refused)
        return in_a_row >= (_FIRST_REFUSALS if refused and not self._last_accepted else _LATER_REFUSALS)

    def only_refusal(self) -> CallError | None:
        """Return the server's refusal if every call got the same one. This covers runs too short for `failed`."""
        always = self._refusal and self._refusal.status and len(self._refused) == self._started > 2
        return self._refusal if always else None

    def quota_may_return(self) -> bool:
        """Note a 429 that names no wait, and tell whether a per-minute quota could still explain it."""
        self._limited_since = self._limited_since or time.monotonic()
        return time.monotonic() - self._limited_since < QUOTA_WINDOW_S


def _wording(failure: CallError) -> str:
    return _REQUEST_ID.sub("", str(failure)) if failure.kind == "request_failed" else failure.kind
