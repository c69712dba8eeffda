"""Read the defaults of `evalkit run` from `[tool.evalkit]` in the nearest pyproject.toml."""

import json
import os
import sys
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from ..engine.utils.validate import closest_name
from ..errors import EvalkitError

# In the file, each of these would let every later run exit 0 without a verdict.
_ONLY_WHEN_TYPED = ("accept", "dry-run")
_PATHS = ("set", "answers", "baseline", "output", "report")
_TEXTS_OR_PATHS = ("prompt", "system", "rubric", "challenge-prompt", "challenge-system")
_FUNCTIONS = ("task", "check", "metric", "challenge-task")
_MODEL = ("model", "prompt", "system", "base-url", "setting", "price")
# A typed option sets aside the file's options that it cannot be used with.
_SETS_ASIDE = {
    "task": ("answers", *_MODEL),
    "answers": ("task", "stop-early", *_MODEL),
    "model": ("task", "answers"),
    "accept": ("filter", "first", "stop-early"),
    **{f"challenge-{part}": ("baseline",) for part in ("prompt", "system", "model", "task")},
}


@dataclass
class Project:
    """`table` is `[tool.evalkit]` as it is written in `file`."""

    file: Path
    table: dict[str, Any]

    @classmethod
    def nearest(cls) -> "Project":
        files = [folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents)]
        if not (file := next(filter(os.path.isfile, files), None)):
            return cls(files[0], {})
        try:
            return cls(file, dict(tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("evalkit", {})))
        except (OSError, AttributeError, TypeError, ValueError) as error:
            raise EvalkitError(f"Cannot read [tool.evalkit] in {file}: {error}.") from None

    def defaults(self, context: Any, parameters: Iterable[Any], typed: Collection[str]) -> dict[str, Any]:
        """Return the command's `default_map`. `typed` names the parameters that are on the command line."""
        by_key = {_key_of(parameter): parameter for parameter in parameters}
        set_aside = {other for key, others in _SETS_ASIDE.items() if by_key[key].name in typed for other in others}
        defaults = {}
        for key in self.table:
            self._require_known(key, by_key)
            parameter = by_key[key]
            values = self.values(key)
            if parameter.multiple or parameter.nargs > 1:
                value: Any = values
            elif len(values) == 1:
                [value] = values
            else:
                raise EvalkitError(f"{self.file}: {key} in [tool.evalkit] takes one value, not {len(values)}.")
            try:
                parameter.process_value(context, value)
            except typer.BadParameter as error:
                raise EvalkitError(f"{self.file}: {key} in [tool.evalkit] has a bad value. {error}") from None
            if key not in set_aside:
                defaults[parameter.name] = value
        if self.table:
            sys.path.insert(0, str(self.file.parent))  # for its module:function options
        return defaults

    def values(self, key: str) -> list[str]:
        """Return a key's values as one would type them in the working folder."""
        given = self.table.get(key, [])
        if isinstance(given, dict) and key != "check":  # a check's table is a rule with its options
            given = [f"{name}={_as_text(value)}" for name, value in given.items()]
        return [self._from_here(key, _as_text(value)) for value in (given if isinstance(given, list) else [given])]

    def _from_here(self, key: str, text: str) -> str:
        """Convert a path relative to pyproject.toml into one relative to the working folder."""
        folder = os.path.relpath(self.file.parent)
        path = os.path.join(folder, os.path.expanduser(text))
        names_a_file = key in _TEXTS_OR_PATHS and os.path.isfile(path)
        names_a_module = key in _FUNCTIONS and os.path.isfile(path.rpartition(":")[0])
        return path if folder != "." and (key in _PATHS or names_a_file or names_a_module) else text

    def _require_known(self, key: str, known: Collection[str]) -> None:
        if key in _ONLY_WHEN_TYPED:
            raise EvalkitError(f"{self.file}: {key} cannot be a default. Type --{key} when you mean it.")
        if key not in known:
            meant = closest_name(key, known)
            advice = f"Did you mean {meant}?" if meant else "The keys are set and the flags of `evalkit run --help`."
            raise EvalkitError(f"{self.file}: [tool.evalkit] has no key {key!r}. {advice}")


def _key_of(parameter: Any) -> str:
    """Name a parameter as the file does: by its long flag, or `set` for the eval set."""
    return next((str(flag[2:]) for flag in parameter.opts if flag.startswith("--")), "set")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
