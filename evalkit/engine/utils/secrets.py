"""Find API keys, and keep them out of any text that is stored or shown."""

import contextlib
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ...errors import EvalkitError, shorten

if TYPE_CHECKING:
    import pandas as pd

_TELLING_WORDS = ("key", "apikey", "token", "secret", "password", "passwd", "passphrase", "authorization", "cookie")
_HARMLESS_ENDINGS = ("url", "name", "dir", "path", "file", "id")
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # api and Key in apiKey2, DB and PASSWORD in DB_PASSWORD
_ORDINARY = re.compile(
    r"""
      [\d.]+                   # a number: 10000000
    | [A-Z]?[a-z_]+ | [A-Z_]+  # a word or a field's name: postgres, created_at, DISABLED
    """,
    re.VERBOSE,
)
_PART = re.compile(r"[\w+/.~-]+", re.ASCII)  # a line of a PEM key, a cookie's value, or the token after "Bearer"
_KEY_SHAPE = re.compile(r"\b(?:sk-[\w*-]{12,}|AIza[\w-]{30,})|(?<=Bearer )[\w.~+/=-]{12,}")
_MARKER = re.compile(r"\[hidden:([\w-]+):([0-9a-f]{6})\]")
_MIN_LENGTH = 8
_NO_WORD_IS_THIS_LONG = 16
_markers: dict[str, str] = {}  # by secret, the longest first; replaced and never changed, as threads read it


def environment() -> dict[str, str]:
    """Read the nearest `.env` file, overlaid by the real environment."""
    from dotenv import dotenv_values, find_dotenv

    path = find_dotenv(usecwd=True)
    try:
        from_file = dotenv_values(path, encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise EvalkitError(f"Cannot read {path}. Save it as UTF-8 text.") from None
    remember_environment()
    remember_named(from_file)
    return {name: value for name, value in (*from_file.items(), *os.environ.items()) if value}


@functools.lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    """Tell whether a variable, header or setting is named like a credential, as OPENAI_API_KEY_2 and PGPASSWORD are."""
    words = [word.lower() for word in _WORD_OF_A_NAME.findall(name)]
    if not words or words[-1] in _HARMLESS_ENDINGS or words[-2:] == ["cache", "key"]:
        return False
    return words[-1].endswith(_TELLING_WORDS) or any(word in _TELLING_WORDS for word in words)


def remember(secrets: Iterable[str | None], name: str = "key") -> None:
    """Hide these from now on. `name` says in the marker where they came from."""
    global _markers
    for secret in filter(None, secrets):
        if unknown := [form for form in _forms_of(secret.strip()) if form not in _markers]:
            label = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
            new = {form: f"[hidden:{label}:{_tag(form)}]" for form in unknown}
            _markers = dict(sorted((_markers | new).items(), key=lambda pair: -len(pair[0])))


@functools.lru_cache(maxsize=1024)
def _forms_of(secret: str) -> set[str]:
    """List how a secret may come back: whole or one part of it, and as it is or escaped for a URL, Python or JSON."""
    parts = [part.strip("-") for part in _PART.findall(secret.replace(r"\n", "\n"))]
    long_words = [word for word in secret.split(" ") if len(word) >= _NO_WORD_IS_THIS_LONG]
    forms = set(filter(_is_worth_hiding, [secret, *parts, *long_words]))
    forms |= {form for text in forms for form in (quote(text, safe="", errors="replace"), repr(text)[1:-1])}
    for _ in range(3):  # a tool's result is JSON, within the JSON of the messages, within that of a stored row
        forms |= {json.dumps(text, ensure_ascii=in_ascii)[1:-1] for text in forms for in_ascii in (True, False)}
    return forms


def _is_worth_hiding(text: str) -> bool:
    if len(text) < _MIN_LENGTH or (text.isidentifier() and text.isascii() and text in os.environ):
        return False  # a placeholder such as "none", or the name of the variable that holds the key
    return len(text) >= _NO_WORD_IS_THIS_LONG or not _ORDINARY.fullmatch(text)


def _tag(secret: str) -> str:
    """Hash a secret, with enough bits to tell two values apart and too few to reveal either."""
    return hashlib.blake2b(secret.encode("utf-8", "replace"), digest_size=3).hexdigest()


def remember_named(value: object, name: str = "") -> None:
    """Remember whatever is named like a credential, at any depth of these settings and in the queries of their URLs."""
    if isinstance(value, Mapping):
        for key, entry in value.items():
            remember_named(entry, str(key))
    elif isinstance(value, list | tuple):
        for entry in value:
            remember_named(entry, name)
    elif isinstance(value, str) and is_secret(name):
        remember([value], name)
    elif isinstance(value, str) and value.startswith(("http://", "https://")):
        remember(re.findall(r"^\w+://[^/:@]*:([^/@]+)@", value), "password")
        remember_named({key: [text, unquote(text)] for key, text in re.findall(r"[?&]([^=&]+)=([^&#]+)", value)})


def remember_environment() -> None:
    for name in filter(is_secret, os.environ):
        remember([os.environ[name]], name)


def remember_all() -> None:
    """Remember the secrets of the environment and of `.env`, where a file that cannot be read is no reason to stop."""
    try:
        environment()
    except EvalkitError:
        remember_environment()


def redact_known(text: str) -> str:
    """Replace each known secret with a marker, which `restore` can undo."""
    for secret, marker in _markers.items():
        if secret[:_MIN_LENGTH] in text:
            text = text.replace(secret, marker)
            # A reason quotes only the start of an answer, and may end inside the secret.
            for dots in filter(text.__contains__, ("…", r"\u2026")):
                for length in range(len(secret) - 1, _MIN_LENGTH - 1, -1):
                    text = text.replace(secret[:length] + dots, "[hidden]" + dots)
    return text


def restore(text: str, *, strict: bool = True) -> str:
    """Undo `redact_known`. A marker whose secret is not known here is an error, or stays if `strict` is off."""
    if "[hidden:" not in text:
        return text
    by_tag = {marker.rpartition(":")[2].rstrip("]"): secret for secret, marker in _markers.items()}

    def secret_for(marker: re.Match[str]) -> str:
        if strict and marker[2] not in by_tag:
            raise EvalkitError(
                f"This answer was stored with the value of {marker[1]} hidden, so it cannot be graded as it was said. "
                f"Set {marker[1]} to the value that it had then, or get the answer again."
            )
        return by_tag.get(marker[2], marker[0])

    return _MARKER.sub(secret_for, text)


def redact_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Apply `redact_known` to every text cell but the ids. The frame that is given does not change."""
    remember_all()
    starts = {secret[:_MIN_LENGTH] for secret in _markers}
    for name in frame.columns if starts else ():
        column = frame[name]
        if name != "id" and column.dtype.kind == "O" and _holds_any(column, starts):
            frame = frame.copy(deep=False)
            frame[name] = column.map(lambda cell: redact_known(cell) if isinstance(cell, str) else cell)
    return frame


def _holds_any(column: "pd.Series[str]", needles: set[str]) -> bool:
    import numpy as np

    cells = np.asarray(column, dtype=object)
    for first in range(0, len(cells), 10_000):
        part = cells[first : first + 10_000].tolist()
        with contextlib.suppress(TypeError):
            part = set(part)  # most columns repeat a few values
        text = "\0".join(cell for cell in part if isinstance(cell, str))
        if any(needle in text for needle in needles):
            return True
    return False


def redact(text: str, *, look_again: bool = True) -> str:
    """Hide for good every known secret, and whatever is shaped like a key."""
    if look_again:
        remember_environment()
    for secret in _markers:
        text = text.replace(secret, "[hidden]")
    return _KEY_SHAPE.sub("[hidden]", text)


def safe_message(error: BaseException) -> str:
    """Describe an exception in one line that is safe to store."""
    message = str(error) if isinstance(error, EvalkitError) else f"{type(error).__name__}: {error}"
    return shorten(redact(message.removesuffix(": ")), 2000)
