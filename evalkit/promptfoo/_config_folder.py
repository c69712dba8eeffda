"""The folder of a config: its files, its environment, and the notes on what in it is not supported."""

import contextlib
import glob
import os
import re
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..engine.data._as_check import digest
from ..engine.files._file_bytes import read_bytes
from ..engine.files._json_files import json_values
from ..engine.utils import secrets
from ..engine.utils.validate import require_at_most
from ..errors import EvalkitError, join_limited
from ._lenient_parsing import parse_yaml
from ._references import References
from .templates import each_string

T = TypeVar("T")
NUMBER = (int, float)
FILE = "file://"
JAVASCRIPT = (".js", ".cjs", ".mjs")
SCRIPTS = (".py", *JAVASCRIPT)
YAML = (".yaml", ".yml")
DATA = (*YAML, ".json")
_MAX_PATTERNS = 1000
_FUNCTION = re.compile(r"(.*\.(?:py|[cm]?[jt]s)):([\w.$]+)")


def is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def split_reference(reference: str) -> tuple[str, str]:
    """Split `file://checks.py:name` into its path and its function."""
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


def section(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the mapping under a key, which is empty if the key is left out."""
    return require(fields.get(key), dict, key) or {}


def refuse(names: Collection[str]) -> None:
    if names:
        raise EvalkitError(f"{join_limited(sorted(names))} is not supported")


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Put the place in front of any error from inside."""
    try:
        yield
    except EvalkitError as error:
        raise EvalkitError(f"{place}: {error}") from None


class Project:
    """Holds a config's files for one run, so a file is read once and the next run sees its edits."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self._cleanup = folder.absolute(), cleanup
        self._made: dict[object, Any] = {}
        self._notes: dict[str, dict[str, None]] = {}
        self.references = References(self.folder, self.data, self.note)

    def once(self, key: object, make: Callable[[], T]) -> T:
        """Return what `make` gave the first time that this key was asked for."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]

    def note(self, place: str, problem: str) -> None:
        self._notes.setdefault(problem.rstrip("."), {})[place] = None

    def problem(self, place: str, error: EvalkitError) -> str:
        """Warn of what stops only some rows, and return the error that those rows end in."""
        self.note(place, f"{str(error).rstrip('.')}. Rows that need it end in an error")
        return f"{place}: {error}"

    def note_unknown(self, place: str, fields: Mapping[str, Any], known: Collection[str]) -> None:
        for key in fields:
            if key not in known:
                self.note(place, f"the key {key!r} means nothing here, and promptfoo ignores it too")

    @property
    def notes(self) -> list[str]:
        return [secrets.redact(f"{join_limited(places, 3)}: {problem}.") for problem, places in self._notes.items()]

    def set_environment(self, values: Mapping[str, str | None]) -> None:
        """Set variables for this run only. They go in os.environ, since users' Python scripts read it too."""
        for name, value in values.items():
            if value is not None and value != (before := os.environ.get(name)):
                self._cleanup.callback(_restore, name, before)
                try:
                    os.environ[name] = value
                except (OSError, ValueError):
                    raise EvalkitError(f"{name!r} or its value cannot be put in the environment.") from None
        secrets.remember(value for name, value in values.items() if secrets.is_secret(name))

    def matches(self, reference: str) -> list[str]:
        """List the references that a glob stands for, in promptfoo's order: from z to a, and files before subfolders."""
        path, function = split_reference(reference)
        if os.path.isfile(self.folder / path):
            return [reference]
        found = {name for each in _spelt_out(path) for name in glob.glob(each, root_dir=self.folder, recursive=True)}
        files = sorted((name for name in found if os.path.isfile(self.folder / name)), reverse=True)
        if not files:
            raise EvalkitError(f"there is no file {path} in {self.folder}")
        files.sort(key=lambda name: (*Path(name).parent.parts, chr(sys.maxunicode)), reverse=True)
        return [FILE + (f"{name}:{function}" if function else name) for name in files]

    def text(self, reference: str) -> str:
        """Read a file as promptfoo does: UTF-8, with any byte order mark and Windows line ends left in."""
        path = split_reference(reference)[0]
        return self.once(("text", path), lambda: _decoded(read_bytes(self.folder / path), path))

    def data(self, reference: str) -> Any:
        """Read the value in a YAML, JSON or JSON Lines file."""
        path = split_reference(reference)[0]
        return self.once(("data", path), lambda: _parsed(self.text(path), path))

    def content(self, reference: str) -> Any:
        return self.data(reference) if suffix_of(reference) in DATA else self.text(reference)

    def inlined(self, value: Any) -> Any:
        """Replace each `file://` in a value by the file's content, and those in that content too."""

        def read(text: str) -> Any:
            return self.content(text) if is_file(text) and suffix_of(text) not in SCRIPTS else text

        return each_string(each_string(value, read), read)

    def config(self, reference: str) -> Any:
        """Read a file of the config, with `$ref` and `{{ env.NAME }}` filled in."""
        return self.references.resolved(split_reference(reference)[0], self.text(reference))

    def module(self, reference: str) -> types.ModuleType:
        """Import a Python file of the user's, which may import the files beside it. It runs once, even if it fails."""
        path = self.folder / split_reference(reference)[0]
        module = self.once(path, lambda: self._imported(path))
        if isinstance(module, str):
            raise EvalkitError(f"{path.name} cannot be loaded: {module}")
        return module

    def _imported(self, path: Path) -> types.ModuleType | str:
        module = types.ModuleType(f"promptfoo_{digest(str(path))}")
        module.__file__ = str(path)
        self._cleanup.callback(_forget, str(path.parent), set(sys.modules))
        sys.path.insert(0, str(path.parent))
        sys.modules[module.__name__] = module
        try:
            exec(compile(read_bytes(path), path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            return secrets.safe_message(error)
        return module


def _spelt_out(pattern: str) -> list[str]:
    """Expand `*.{yaml,json}` to `*.yaml` and `*.json`."""
    if not (braces := re.fullmatch(r"(.*)\{([^{}]*,[^{}]*)\}(.*)", pattern)):
        return [pattern]
    patterns = [spelt for choice in braces[2].split(",") for spelt in _spelt_out(braces[1] + choice + braces[3])]
    require_at_most(len(patterns), _MAX_PATTERNS, "patterns in the braces of a glob")
    return patterns


def _decoded(data: bytes, path: str) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:  # English in UTF-16 is valid UTF-8 too
            return data.decode()
    raise EvalkitError(f"{path} is not UTF-8 text. Save it as UTF-8.")


def _parsed(text: str, path: str) -> Any:
    suffix = suffix_of(path)
    if suffix == ".jsonl":
        return [value for _, value in json_values(text, path)]
    if suffix == ".json" and len(values := json_values(text, path)) == 1:
        return values[0][1]
    return parse_yaml(text, path)


def _restore(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value


def _forget(folder: str, imported_before: set[str]) -> None:
    with contextlib.suppress(ValueError):
        sys.path.remove(folder)
    for name in sys.modules.keys() - imported_before:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
        if os.path.dirname(file) == folder or file.startswith(os.path.join(folder, name.partition(".")[0], "")):
            del sys.modules[name]
