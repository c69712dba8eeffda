"""The folder of a config: its files, its `$ref`s, and the notes on what in it is not supported."""

import contextlib
import glob
import os
import re
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .. import keys
from ..errors import EvalkitError, some
from ..grading.outcomes import digest
from ..sets.decoding import read_text
from ..sets.nested import MAX_DEPTH, json_values
from .parsing import MAX_REPEATED, parse_yaml
from .templates import each_string, with_environment

FILE = "file://"
JAVASCRIPT = (".js", ".cjs", ".mjs")
SCRIPTS = (".py", *JAVASCRIPT)
YAML = (".yaml", ".yml")
DATA = (*YAML, ".json")
_FUNCTION = re.compile(r"(.*\.(?:py|[cm]?[jt]s)):([\w.$]+)")


def is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def split_reference(reference: str) -> tuple[str, str]:
    """`file://checks.py:name` as its path and its function."""
    path = reference.removeprefix(FILE)
    return (named[1], named[2]) if (named := _FUNCTION.fullmatch(path)) else (path, "")


def suffix_of(reference: str) -> str:
    return os.path.splitext(split_reference(reference)[0])[1].lower()


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def require(value: Any, kind: Any, what: str) -> Any:
    """Refuse a value of the wrong shape. None passes, as a key that is left out."""
    if value is not None and (not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool)):
        wanted = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}.get(kind, "a number")
        raise EvalkitError(f"{what} must be {wanted}, not {value!r:.60}")
    return value


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Put the place in front of any error from inside."""
    try:
        yield
    except EvalkitError as error:
        raise EvalkitError(f"{place}: {error}") from None


class Project:
    """Lives as long as one run, so a file is read once and the next run sees its edits."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self._cleanup = folder.absolute(), cleanup
        self.made: dict[object, Any] = {}
        self.referred_to: set[str] = set()
        self._notes: dict[str, dict[str, None]] = {}
        self._room = MAX_REPEATED

    def note(self, place: str, problem: str) -> None:
        self._notes.setdefault(problem.rstrip("."), {})[place] = None

    def note_unknown(self, place: str, fields: Mapping[str, Any], known: Collection[str]) -> None:
        for key in fields:
            if key not in known:
                self.note(place, f"the key {key!r} means nothing here, and promptfoo ignores it too")

    @property
    def notes(self) -> list[str]:
        return [keys.scrub(f"{some(places, 3)}: {problem}.") for problem, places in self._notes.items()]

    def set_environment(self, values: Mapping[str, str | None]) -> None:
        """For this run only. Users' Python reads the environment too, so nothing less would reach it."""
        for name, value in values.items():
            if value is not None and value != (before := os.environ.get(name)):
                self._cleanup.callback(_restore, name, before)
                try:
                    os.environ[name] = value
                except (OSError, ValueError):
                    raise EvalkitError(f"{name!r} or its value cannot be put in the environment.") from None
        keys.remember(value for name, value in values.items() if keys.is_secret(name))

    def path(self, reference: str) -> Path:
        return self.folder / split_reference(reference)[0]

    def matches(self, reference: str) -> list[str]:
        """The references that a glob stands for, in alphabetical order."""
        path, function = split_reference(reference)
        if os.path.isfile(self.folder / path):
            return [reference]
        found = glob.glob(path, root_dir=self.folder, recursive=True)
        if not (files := sorted(name for name in found if os.path.isfile(self.folder / name))):
            raise EvalkitError(f"there is no file {path} in {self.folder}")
        return [FILE + name + f":{function}" * bool(function) for name in files]

    def text(self, reference: str) -> str:
        if (key := ("text", reference)) not in self.made:
            self.made[key] = read_text(self.path(reference))
        return str(self.made[key])

    def data(self, reference: str) -> Any:
        """The value in a YAML, JSON or JSON Lines file."""
        if (key := ("data", reference)) not in self.made:
            path, text = split_reference(reference)[0], self.text(reference)
            if suffix_of(reference) == ".jsonl":
                self.made[key] = [value for _, value in json_values(text, path)]
            elif suffix_of(reference) == ".json" and len(values := json_values(text, path)) == 1:
                self.made[key] = values[0][1]
            else:
                self.made[key] = parse_yaml(text, path)
        return self.made[key]

    def content(self, reference: str) -> Any:
        return self.data(reference) if suffix_of(reference) in DATA else self.text(reference)

    def inlined(self, value: Any) -> Any:
        """The value with each `file://` replaced by the file's content, and those in that content too."""

        def read(text: str) -> Any:
            return self.content(text) if is_file(text) and suffix_of(text) not in SCRIPTS else text

        return each_string(each_string(value, read), read)

    def config(self, reference: str) -> Any:
        """A file of the config, with `$ref` and `{{ env.NAME }}` filled in."""
        data, text = self.data(reference), self.text(reference)
        self._room += len(text)
        return self._resolved(data, reference, 0) if "$ref" in text or "env." in text or "env[" in text else data

    def _resolved(self, value: Any, file: str, depth: int, in_schema: bool = False) -> Any:
        self._room -= 1
        if depth > MAX_DEPTH or self._room < 0:
            raise EvalkitError(f"{file}: a $ref holds itself, or repeats more than {MAX_REPEATED:,} values.")
        if isinstance(value, list):
            return [self._resolved(entry, file, depth + 1, in_schema) for entry in value]
        if not isinstance(value, dict):
            return with_environment(value) if isinstance(value, str) and "{{" in value else value
        fields = {
            key: self._resolved(entry, file, depth + 1, in_schema or key in ("value", "config"))
            for key, entry in value.items()
        }
        if not isinstance(fields.get("$ref"), str):
            return fields
        name, _, pointer = fields["$ref"].partition("#")
        home = os.path.join(os.path.dirname(split_reference(file)[0]), name.removeprefix(FILE)) if name else file
        steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        self.referred_to.update(steps[:1])
        try:
            target = self.data(home)
            for step in steps:
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            if not in_schema:
                raise EvalkitError(f"{file}: the $ref {fields['$ref']!r} points at nothing.") from None
            target = None
        if in_schema and (target is None or not (name or steps)):  # a JSON Schema's reference to a part of itself
            return fields
        del fields["$ref"]
        target = self._resolved(target, home, depth + 1, in_schema)
        return target | fields if isinstance(target, dict) else target

    def module(self, reference: str) -> types.ModuleType:
        """A Python file of the user's, which may import the files beside it."""
        path = self.path(reference)
        if path not in self.made:
            module = types.ModuleType(f"promptfoo_{digest(str(path))}")
            module.__file__ = str(path)
            self._cleanup.callback(_forget, str(path.parent), set(sys.modules))
            sys.path.insert(0, str(path.parent))
            sys.modules[module.__name__] = self.made[path] = module
            try:
                exec(compile(self.text(reference), path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                self.made[path] = f"{split_reference(reference)[0]} cannot be loaded: {keys.describe(error)}"
        if isinstance(self.made[path], str):
            raise EvalkitError(self.made[path])
        return self.made[path]  # type: ignore[no-any-return]


def _restore(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value


def _forget(folder: str, imported_before: set[str]) -> None:
    with contextlib.suppress(ValueError):
        sys.path.remove(folder)
    for name in sys.modules.keys() - imported_before:
        if os.path.dirname(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "") == folder:
            del sys.modules[name]
