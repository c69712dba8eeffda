"""Append one JSON line per chat to a log, without ever breaking the app that calls."""

import contextlib
import json
import logging
import math
import numbers
import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..engine.data._reply import COUNTS, Reply
from ..engine.text import _personal_data as personal
from ..engine.utils import secrets
from ..engine.utils.json_data import is_blank
from ..engine.utils.validate import require_one_of
from ..errors import EvalkitError, shorten

VERSION = 1
MAX_CHARACTERS = 100_000
# POSIX appends a whole write at once, across threads and processes. Windows seeks and then writes.
_TURN = threading.Lock() if os.name == "nt" else contextlib.nullcontext()
_VERBATIM = ("served_model", "prompt_version")  # a date or a long number in these is not personal


def hidden(text: str, allow: Iterable[str] = (), *, look_again: bool = True) -> str:
    """Remove keys and personal data from a text."""
    return personal.mask(secrets.redact(text, look_again=look_again), allow=allow)


class Logger:
    """Writes chats to a log. `{day}` in the path starts a file each UTC day, and `{pid}` one per process.

    Personal data is masked, except for the texts in `allow`. Other keywords go on every line, as `prompt_version` might.
    A line that cannot be written adds one to `failures`, and is reported through Python's `logging`.
    """

    def __init__(self, path: str | Path, *, mask: bool = True, allow: Iterable[str] = (), **constants: Any) -> None:
        self.path, self.failures = os.path.abspath(os.path.expanduser(path)), 0
        self._mask, self._allow, self._constants = mask, (allow,) if isinstance(allow, str) else tuple(allow), constants

    def log(
        self,
        question: Any,
        answer: str | Reply | None = None,
        *,
        id: str | int | None = None,
        time: datetime | None = None,
        error: BaseException | str | None = None,
        **fields: Any,
    ) -> str:
        """Record a chat and return its id. A `Reply` brings its own model, tools, tokens, cost and latency."""
        chat_id = uuid.uuid4().hex if id is None else str(id)
        with self._never_raising():
            reply = answer if isinstance(answer, Reply) else Reply("")
            error = secrets.safe_message(error) if isinstance(error, BaseException) else error
            line = {
                "question": question,
                "answer": reply.text if answer is reply else answer,
                "served_model": reply.served_model,
                "prompt_version": "",
                "tools": reply.tool_names,
                **{name: getattr(reply, name) for name in COUNTS},
                "error": error or "",
                "feedback": None,
            }
            self._append("chat", chat_id, time, line | self._constants | fields)
        return chat_id

    def feedback(self, id: str | int, feedback: str, *, time: datetime | None = None) -> None:
        """Record "up" or "down" for an earlier chat, from any process and on any later day. The latest counts."""
        with self._never_raising():
            require_one_of(("up", "down"), feedback=feedback)
            self._append("feedback", str(id), time, {"feedback": feedback})

    @contextlib.contextmanager
    def _never_raising(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures += 1
            logging.getLogger("evalkit").warning(
                "A line was not logged to %s. %s", self.path, secrets.safe_message(error)
            )

    def _append(self, event: str, chat_id: str, time: datetime | None, fields: Mapping[str, Any]) -> None:
        moment = (time or datetime.now(UTC)).astimezone(UTC)
        line = {"v": VERSION, "event": event, "id": chat_id, "time": moment.isoformat(timespec="microseconds")}
        secrets.remember_environment()  # once a line, as it costs more than the rest
        for name, value in fields.items():
            own_name = f"app_{name}" if name in line else name
            line[own_name] = self._clean(value, self._mask and name not in _VERBATIM)
        data = (json.dumps(line, ensure_ascii=False) + "\n").encode("utf-8", "replace")
        path = Path(self.path.replace("{day}", f"{moment:%Y-%m-%d}").replace("{pid}", str(os.getpid())))
        path.parent.mkdir(parents=True, exist_ok=True)
        with _TURN, open(path, "a+b", buffering=0) as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a crash left half a line, which must not spoil this one
                    data = b"\n" + data
            if file.write(data) != len(data):
                raise EvalkitError("Only part of it was written. The disk may be full.")

    def _clean(self, value: Any, masking: bool) -> Any:
        """Make a value that JSON can hold, with no key and, when masking, no personal data in any of its text."""
        if is_blank(value):
            return None
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, int):
            return value
        if isinstance(value, numbers.Number):
            return number if math.isfinite(number := float(value)) else None  # type: ignore[arg-type]
        if isinstance(value, Mapping):
            return {self._clean(str(key), masking): self._clean(entry, masking) for key, entry in value.items()}
        if isinstance(value, list | tuple | set):
            return [self._clean(entry, masking) for entry in value]
        # The cut comes last, so that it cannot leave half an address that the mask no longer knows.
        text = str(value)[: 2 * MAX_CHARACTERS]
        if text:
            text = hidden(text, self._allow, look_again=False) if masking else secrets.redact(text, look_again=False)
        return shorten(text, MAX_CHARACTERS)
