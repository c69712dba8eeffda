"""Find API keys, and keep them out of any text that is stored or shown."""

import os
import re
from collections.abc import Iterable

from .errors import EvalkitError, shorten

_SECRET_NAME = re.compile(r"(key|token|secret|password|authorization|cookie)$", re.IGNORECASE)
_KEY_SHAPE = re.compile(r"\b(?:sk-[\w*-]{12,}|AIza[\w-]{30,})|(?<=Bearer )[\w.~+/=-]{12,}")
_SHORTEST_SECRET = 8  # local servers take placeholders such as "none", which are ordinary words
_remembered: set[str] = set()


def environment() -> dict[str, str]:
    """The nearest `.env` file, overlaid by the real environment."""
    from dotenv import dotenv_values, find_dotenv

    from_file = dotenv_values(find_dotenv(usecwd=True), encoding="utf-8-sig")
    merged = {name: value for name, value in (*from_file.items(), *os.environ.items()) if value}
    remember(value for name, value in from_file.items() if is_secret(name))
    return merged


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def remember(secrets: Iterable[str | None]) -> None:
    """Hide these from now on, wherever `scrub` is applied."""
    _remembered.update(secret for secret in secrets if secret and len(secret) >= _SHORTEST_SECRET)


def scrub(text: str) -> str:
    remember(os.environ[name] for name in os.environ if is_secret(name))
    for secret in sorted(_remembered, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return _KEY_SHAPE.sub("[hidden]", text)


def describe(error: BaseException) -> str:
    """An exception as one line that is safe to store."""
    message = str(error) if isinstance(error, EvalkitError) else f"{type(error).__name__}: {error}"
    return shorten(scrub(message.removesuffix(": ")), 2000)
