"""Find API keys, and keep them out of any text that is stored or shown."""

import contextlib
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from ... import errors
from ...errors import EvalkitError, shorten

if TYPE_CHECKING:
    import pandas as pd

_TELLING_WORDS = ("key", "apikey", "token", "secret", "password", "passwd", "passphrase", "authorization", "cookie")
_TELLING_ENDINGS = ("pass", "pwd", "pw", "pat")  # as in DB_PASS, and not in PASS_MESSAGE or PWD
# These say something about a credential, and are not one: COOKIE_DOMAIN, TOKEN_ISSUER, PASSWORD_RESET_EMAIL.
_HARMLESS_ENDINGS = (
    *("url", "uri", "endpoint", "domain", "domains", "host", "origin", "region", "email", "issuer", "audience"),
    *("name", "dir", "path", "file", "id", "type", "model", "algorithm", "policy", "message"),
)
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # api and Key in apiKey2, DB and PASSWORD in DB_PASSWORD
_ORDINARY = re.compile(
    r"""
      [\d.]+                   # a number: 10000000
    | [A-Z]?[a-z_]+ | [A-Z_]+  # a word or a field's name: postgres, created_at, DISABLED
    """,
    re.VERBOSE,
)
_PART = re.compile(r"[\w+/.~-]+", re.ASCII)  # a line of a PEM key, a cookie's value, or the token after "Bearer"
_KEY_SHAPE = re.compile(r"\b(?:sk-[\w*-]{12,}|(?:AIza|gh[pousr]_|github_pat_)[\w-]{30,})|(?<=Bearer )[\w.~+/=-]{12,}")
_PASSWORD_IN_AN_ADDRESS = re.compile(
    r"""
    ( :// (?: [^/:@\s]*: (?!\d+[/?,;\"])  # after the user, and no port: postgres://app:PASSWORD@host
            | (?=\w{20}) ) )             # or a token in the user's place: https://TOKEN@host
    ( [^\s@"]+ (?:@[^\s@/"]+)* ) @
    """,
    re.VERBOSE | re.ASCII,
)
_HAS_SETTINGS = re.compile(r"^\S+://|password=", re.IGNORECASE)  # an address, or a database's connection string
_SETTING = re.compile(r"(?<![\w.-])([\w.-]+)=([^&#;\s]+)")
_UNLIKE_WORDS = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_TOO_LONG_FOR_A_WORD = re.compile(r"[a-z]{21}|[A-Z]{21}")
_RUN = re.compile(
    r"""
      \\+ (?:u[0-9a-f]{4}|[bfnrt])  # an escape of JSON, which a marker must not split
    | ( [!\#-\[\]-~]{12,} )         # ASCII with no space, quote or backslash
    """,
    re.VERBOSE,
)
_MARKER = re.compile(r"\[hidden:([\w-]+):([0-9a-f]{6})(?::(\d+)-(\d+))?\]")  # a piece's also has its place
_MIN_LENGTH = 8
_PIECE_LENGTH = 12
_NO_WORD_IS_THIS_LONG = 16
# These are replaced and never changed, as threads read them.
_markers: dict[str, str] = {}  # by secret, the longest first
_pieces: dict[str, tuple[str, str, int]] = {}  # for each shortest piece: its secret, the marker, and where it starts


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
    if len(words) > 1 and words[-1] in _TELLING_ENDINGS:
        return True
    return words[-1].endswith(_TELLING_WORDS) or any(word in _TELLING_WORDS for word in words)


def remember(secrets: Iterable[str | None], name: str = "key") -> None:
    """Hide these from now on. `name` says in the marker where they came from."""
    global _markers, _pieces
    for secret in map(str.strip, filter(None, secrets)):
        if unknown := [form for form in _forms_of(secret) if form not in _markers]:
            label = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
            new = {form: f"[hidden:{label}:{_tag(form)}]" for form in unknown}
            _markers = dict(sorted((_markers | new).items(), key=lambda pair: -len(pair[0])))
            _pieces = _pieces_of(secret) | _pieces
            errors.hide_secrets = redact_known


def _pieces_of(secret: str) -> dict[str, tuple[str, str, int]]:
    """List the pieces that ordinary text would not hold, which leaves out the words in "my-development-key-7Qx"."""
    has_no_words = _TOO_LONG_FOR_A_WORD.search(secret) and not re.search(r"\s", secret)  # a PEM key has a title
    pieces = {}
    for form in filter(_markers.get, (secret.lower(), secret)):
        for start in range(len(secret) - _PIECE_LENGTH + 1):
            if has_no_words or _UNLIKE_WORDS.search(secret, start, start + _PIECE_LENGTH):
                pieces[form[start : start + _PIECE_LENGTH]] = form, _markers[form], start
    return pieces


@functools.lru_cache(maxsize=1024)
def _forms_of(secret: str) -> set[str]:
    """List how a secret may come back: whole or one part of it, and as it is or escaped for a URL, Python or JSON."""
    parts = [part.strip("-") for part in _PART.findall(secret.replace(r"\n", "\n"))]
    long_words = [word for word in secret.split(" ") if len(word) >= _NO_WORD_IS_THIS_LONG]
    forms = set(filter(_is_worth_hiding, [secret, *parts, *long_words]))
    if forms and len(secret) >= _NO_WORD_IS_THIS_LONG and _UNLIKE_WORDS.search(secret):
        forms.add(secret.lower())  # a check may quote the answer as it compared it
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
    """Remember whatever is named like a credential, at any depth of these settings and in their addresses."""
    if isinstance(value, Mapping):
        for key, entry in value.items():
            remember_named(entry, str(key))
    elif isinstance(value, list | tuple):
        for entry in value:
            remember_named(entry, name)
    elif isinstance(value, str):
        remember(_secrets_in(name, value), name or "key")


@functools.lru_cache(maxsize=4096)
def _secrets_in(name: str, value: str) -> list[str]:
    found = [value] if is_secret(name) or _KEY_SHAPE.fullmatch(value) else []
    for _, password in _PASSWORD_IN_AN_ADDRESS.findall(value):
        found += [password, unquote(password)]
        if not _is_worth_hiding(password):  # a plain word is a secret only where it stands in an address
            found.append(f":{password}@")
    if _HAS_SETTINGS.search(value):
        for setting, text in _SETTING.findall(value):
            found += [text, unquote(text)] if is_secret(setting) else []
    return found


def remember_environment() -> None:
    for name, value in os.environ.items():
        if found := _secrets_in(name, value):
            remember(found, name)


def remember_all() -> None:
    """Remember the secrets of the environment and of `.env`, where a file that cannot be read is no reason to stop."""
    try:
        environment()
    except EvalkitError:
        remember_environment()


def redact_known(text: str) -> str:
    """Replace each known secret, and each long piece of one, with a marker, which `restore` can undo."""
    for secret, marker in _markers.items():
        if secret[:_MIN_LENGTH] in text:
            text = text.replace(secret, marker)
            # A reason quotes only the start of an answer, and may end inside a passphrase, which has no pieces.
            for dots in filter(text.__contains__, ("…", r"\u2026")):
                for length in range(len(secret) - 1, _MIN_LENGTH - 1, -1):
                    text = text.replace(secret[:length] + dots, f"{marker[:-1]}:0-{length}]{dots}")
    return _RUN.sub(_with_pieces_marked, text) if _pieces else text


def _with_pieces_marked(run: re.Match[str]) -> str:
    text, marked, done = run[0], "", 0
    for start in range(len(run[1] or "") - _PIECE_LENGTH + 1):
        if start >= done and (found := _pieces.get(text[start : start + _PIECE_LENGTH])):
            from rapidfuzz.distance import Prefix

            secret, marker, place = found
            length = Prefix.similarity(secret[place:], text[start : start + len(secret)])
            marked += f"{text[done:start]}{marker[:-1]}:{place}-{place + length}]"
            done = start + length
    return marked + text[done:]


def restore(text: str, *, strict: bool = True) -> str:
    """Undo `redact_known`. A marker whose secret is not known here is an error, or stays if `strict` is off."""
    if "[hidden:" not in text:
        return text
    by_tag = {marker.rpartition(":")[2].rstrip("]"): secret for secret, marker in _markers.items()}

    def secret_for(marker: re.Match[str]) -> str:
        if secret := by_tag.get(marker[2]):
            return secret[int(marker[3]) : int(marker[4])] if marker[3] else secret
        if strict:
            raise EvalkitError(
                f"This answer was stored with the value of {marker[1]} hidden, so it cannot be graded as it was said. "
                f"Set {marker[1]} to the value that it had then, or get the answer again."
            )
        return marker[0]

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
        if any(needle in text for needle in needles) or (_pieces and _may_hold_a_piece(text)):
            return True
    return False


def _may_hold_a_piece(text: str) -> bool:
    """Search a long text quickly. Of its eight-byte blocks that start at every fifth byte, each piece holds one."""
    import numpy as np
    import pandas as pd

    def blocks(text: str, step: int) -> Any:
        data = text.encode("utf-8", "replace") + bytes(8)
        return pd.Index(np.ndarray((len(data) - 8) // step + 1, np.uint64, data, strides=(step,)))

    return bool(blocks(text, _PIECE_LENGTH - 7).isin(blocks("\1".join(_pieces), 1)[:-1]).any())


def redact(text: str, *, look_again: bool = True) -> str:
    """Hide for good every known secret, whatever is shaped like a key, and the password in any address."""
    if look_again:
        remember_environment()
    text = _MARKER.sub("[hidden]", redact_known(text))
    return _PASSWORD_IN_AN_ADDRESS.sub(r"\1[hidden]@", _KEY_SHAPE.sub("[hidden]", text))


def safe_message(error: BaseException) -> str:
    """Describe an exception in one line that is safe to store."""
    message = str(error) if isinstance(error, EvalkitError) else f"{type(error).__name__}: {error}"
    return shorten(redact(message.removesuffix(": ")), 2000)
