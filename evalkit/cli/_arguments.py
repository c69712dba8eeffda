"""Read the text of a command-line argument as a setting, a template, a check, a metric or a function."""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..engine.utils import secrets
from ..errors import EvalkitError


def key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise EvalkitError(f"Write {text!r} as KEY=VALUE.")
    return key, value


def value_of(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def settings_from(given: list[str] | None) -> dict[str, Any]:
    return {key: value_of(value) for key, value in map(key_value, given or [])}


def text_of(given: str | None) -> str | None:
    """Return the text itself, or that of the file it names."""
    looks_like_file = (
        given and " " not in given and Path(given).suffix[1:].isascii() and Path(given).suffix[1:].isalnum()
    )
    if not given or not (os.path.isfile(given) or looks_like_file):
        return given
    from ..engine.files._file_bytes import read_text

    return read_text(given)


def check_from(spec: str) -> Any:
    if spec.lstrip().startswith("{") or ":" not in spec:
        return value_of(spec)
    return imported(spec)


def metric_from(spec: str) -> tuple[str, Any]:
    """Name and build a metric from f1, recall=LABEL, pass_all=K or module:function."""
    from .. import metrics

    name, _, argument = spec.partition("=")
    if spec == "f1":
        return name, metrics.f1()
    if argument and name in ("precision", "recall"):
        return f"{name}_{argument}", getattr(metrics, name)(argument)
    if argument and name in ("pass_all", "pass_any"):
        return f"{name}_{argument}", getattr(metrics, name)(value_of(argument))
    if ":" not in spec:
        raise EvalkitError(
            f"--metric takes f1, precision=LABEL, recall=LABEL, pass_all=K, pass_any=K or module:function, not {spec!r}."
        )
    return spec.rpartition(":")[2], imported(spec)


def imported(reference: str) -> Any:
    module, _, attribute = reference.rpartition(":")
    if not module:
        raise EvalkitError(f"Write {reference!r} as module:function.")
    folder, module = (str(Path(module).parent), Path(module).stem) if module.endswith(".py") else ("", module)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise EvalkitError(f"Cannot load {reference}: {secrets.safe_message(error)}") from None
