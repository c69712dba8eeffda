"""Fill in what promptfoo resolves as it loads a file of the config: `$ref`, `{{ env.NAME }}` and unquoted dates."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..engine.files._json_files import MAX_DEPTH
from ..errors import EvalkitError
from ._lenient_parsing import MAX_REPEATED, Timestamp
from .templates import with_environment

_TO_RESOLVE = re.compile(r"\$ref|env[.\[]|\d{4}-\d\d-\d\d")


class References:
    def __init__(self, folder: Path, data_in: Callable[[str], Any], note: Callable[[str, str], None]) -> None:
        self._folder, self._data_in, self._note = folder, data_in, note
        self.top_keys: set[str] = set()  # those that a $ref points into, which are therefore not misspelt
        self._led_to: set[str] = set()
        self._used, self._most = 0, MAX_REPEATED

    def resolved(self, file: str, text: str) -> Any:
        self._most += len(text)
        data = self._data_in(file)
        return self._resolved(data, file, 0, in_schema=False) if _TO_RESOLVE.search(text) else data

    def _resolved(self, value: Any, file: str, depth: int, in_schema: bool) -> Any:
        self._used += 1
        if depth > MAX_DEPTH or self._used > self._most:
            raise EvalkitError(f"{file}: a $ref holds itself, or repeats more than {MAX_REPEATED:,} values.")
        if isinstance(value, list):
            return [self._resolved(entry, file, depth + 1, in_schema) for entry in value]
        if isinstance(value, Timestamp):
            self._note(file, "promptfoo reads an unquoted date as {}, and so does this. Put it in quotes")
            return {}
        if not isinstance(value, dict):
            return with_environment(value) if isinstance(value, str) and "{{" in value else value
        fields = {
            key: self._resolved(entry, file, depth + 1, in_schema or key in ("value", "config"))
            for key, entry in value.items()
        }
        return self._followed(fields, file, depth, in_schema) if isinstance(fields.get("$ref"), str) else fields

    def _followed(self, fields: dict[str, Any], file: str, depth: int, in_schema: bool) -> Any:
        name, _, pointer = fields["$ref"].removeprefix("file://").partition("#")
        home = self._file_named(name, file) if name else file
        steps = [step.replace("~1", "/").replace("~0", "~") for step in unquote(pointer).split("/")[1:]]
        self.top_keys.update(steps[:1])
        try:
            target = self._data_in(home)
            for step in steps:
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            if not in_schema:
                raise EvalkitError(f"{file}: the $ref {fields['$ref']!r} points at nothing.") from None
            target = None
        if in_schema and (target is None or not (name or steps)):  # a JSON Schema's reference to a part of itself
            return fields
        target = self._resolved(target, home, depth + 1, in_schema)
        del fields["$ref"]
        return target | fields if isinstance(target, dict) else target

    def _file_named(self, name: str, file: str) -> str:
        """Find a file as promptfoo does: in the working folder, and beside the file only if a $ref led to that file."""
        if file in self._led_to:
            path = os.path.join(os.path.dirname(file), name)
        else:
            path = os.path.abspath(name if os.path.exists(name) else self._folder / name)
        self._led_to.add(path)
        return path
