"""Unsaved edits to an eval set, kept as typed in the store until they are safely in the set's file."""

import contextlib
import functools
import hashlib
import operator
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..core._load_set import load_set
from ..engine.data._as_check import Item
from ..engine.data._item import as_item, as_items, made_id
from ..engine.files._cell_syntax import EMPTY_QUESTION, JSON_COLUMN, from_cells, to_cell
from ..engine.store._sqlite import home
from ..engine.store._unsaved import Unsaved
from ..engine.text._fold import fold
from ..engine.utils.json_data import to_json
from ..errors import EvalkitError, plural
from ..sets._edit import add
from ..sets._save_set import save_set

_VERSION_OF = operator.attrgetter("st_ino", "st_mtime_ns", "st_size")  # changes when a file does


@dataclass
class Entry:
    """An item as it was, and the cells typed over it. They need not be valid yet.

    `replaced` has each field and text that was written elsewhere in the meantime, and that these edits would replace.
    """

    original: Item
    typed: dict[str, str] = field(default_factory=dict)
    removed: bool = False
    replaced: list[list[str]] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        return bool(self.typed or self.removed)

    @property
    def is_kept(self) -> bool:
        """Whether saving would write it: it is neither removed nor blank."""
        return not self.removed and any([self.original, *self.typed.values()])

    @functools.cached_property
    def _folded(self) -> str:
        return fold(" ".join(map(str, self.original.values())))

    def text(self) -> str:
        """Join the item's values and the typed ones, folded for searching."""
        return f"{self._folded} {fold(' '.join(self.typed.values()))}" if self.typed else self._folded

    def cell(self, key: str) -> tuple[str, str]:
        """Return the header and the text of a field."""
        value = self.original.get(key)
        text = "" if value is None else to_cell(key, value)
        if text is None or (isinstance(value, int | float) and key != "id"):
            key, text = key + JSON_COLUMN, to_json(value)
        return key, self.typed.get(key, text)

    def item(self) -> Item:
        if not self.typed:
            return self.original
        try:  # a cell that would draw a warning from a file can be mended here and now
            with warnings.catch_warnings(action="error", category=UserWarning):
                typed = from_cells({key: text for key, text in self.typed.items() if text.strip()})
        except UserWarning as doubt:
            raise EvalkitError(str(doubt)) from None
        cleared = dict.fromkeys(key.removesuffix(JSON_COLUMN) for key in self.typed)
        item = as_item(self.original | cleared | typed)
        if "question" not in item:
            raise EvalkitError(f"Type a question, or {EMPTY_QUESTION} for one that is empty on purpose.")
        return item

    def note_changes_since(self, seen: "Entry", headers: list[str]) -> None:
        """Before these fields are overwritten, keep any text in them that `seen` did not have."""
        for key in (header.removesuffix(JSON_COLUMN) for header in headers):
            if (text := self.cell(key)[1]) not in ("", seen.cell(key)[1]) and [key, text] not in self.replaced:
                self.replaced.append([key, text])

    def drop(self, typed: dict[str, str]) -> None:
        """Take back these edits where they still stand. Unsaved text that one of them replaced comes back."""
        self.typed = {header: text for header, text in self.typed.items() if typed.get(header) != text}
        for key, text in reversed(self.replaced):
            header, saved = Entry(self.original).cell(key)
            if text != saved:
                self.typed.setdefault(header, text)
        self.replaced = [[key, text] for key, text in self.replaced if text != self.cell(key)[1]]


class Draft:
    """The set's file with the unsaved edits laid over it, as entries by a key that never changes.

    Every editor of a file shares that file's edits. So it waits for its turn, and calls `refresh`, before it acts.
    """

    def __init__(self, given: list[Item] | None, path: str, *, always_join: bool = False) -> None:
        """`given` items join those in the file until they have been saved once. With None, the file must be there."""
        self.entries, self.in_file = dict[str, Entry](), 0
        self._folder, self.home = Path.cwd(), home()
        self.given, self._items, self._always_join = given, given or [], always_join
        self._belong_to(path)
        # Saving leaves a note of where the given items went, so that one which was removed there does not come back.
        self._went_to = Unsaved(self.home, self._folder, path, to_json(given))
        self._copies = Unsaved(self.home, "files written")
        self._seen: tuple[object, object] = None, None  # the state of the file, and the edits
        self._is_set = False
        self.refresh()

    def file(self, path: str) -> Path:
        return (self._folder / Path(path).expanduser()).resolve()

    def _belong_to(self, path: str) -> None:
        self.path = path
        self._edits = Unsaved(self.home, self.file(path) if path else to_json([item["id"] for item in self._items]))

    def refresh(self) -> None:
        """Take in what has been saved or typed elsewhere. If there is any, `entries` becomes a new dict."""
        went_to = self._went_to.read().get("path")
        file, status = self.file(went_to or self.path), None
        if file.is_file():
            status = _VERSION_OF(file.stat())
        if (state := (went_to, status)) != self._seen[0]:
            self._read_file(went_to or self.path, join=self._always_join or not went_to)
        if (state, edits := self._edits.read()) != self._seen:
            self._lay_over(edits)
            self._seen = state, edits

    def _read_file(self, path: str, join: bool) -> None:
        try:
            saved = load_set(self.file(path))
        except EvalkitError:  # there is no file yet, or it is no set, which is refused on saving
            if self.given is None and self._seen[0] is None:
                raise
            self._is_set = False
            return
        self._items = add(saved, self.given) if self.given and join else saved
        self.in_file, self._is_set = len(saved), True
        self._belong_to(path)

    def _lay_over(self, edits: dict[str, Any]) -> None:
        named = {str(item["id"]): Entry(item) for item in self._items}
        for name, kept in edits.items():
            entry = Entry(named[name].original if name in named else kept["original"])
            entry.replaced = list(kept.get("replaced", ()))
            entry.note_changes_since(
                Entry(kept["original"]), list(entry.original if kept["removed"] else kept["typed"])
            )
            entry.typed, entry.removed = dict(kept["typed"]), kept["removed"]
            named[name] = entry
        keys = {_name(key, entry): key for key, entry in self.entries.items()}
        for key, entry in self.unsaved().items():  # another editor may have saved it, under its new id
            if _name(key, entry) not in named:
                with contextlib.suppress(EvalkitError):
                    keys.setdefault(str((item := entry.item()).get("id") or made_id(item)), key)
        entries = self.entries
        self.entries = {keys.get(name, f"{name} again" if name in entries else name): e for name, e in named.items()}
        self.entries |= {key: entry for key, entry in _blank(entries).items() if key not in self.entries}

    def unsaved(self) -> dict[str, Entry]:
        return {key: entry for key, entry in self.entries.items() if entry.changed}

    def status(self) -> str:
        if edited := len(self.unsaved()):
            return f"{plural(edited, 'item')} with unsaved edits"
        given = len(self._items) - self.in_file
        return f"{plural(given, 'item')} not saved to a file yet" if given else "No unsaved edits"

    def keep(self, key: str) -> None:
        entry = self.entries[key]
        self._edits.update({_name(key, entry): asdict(entry) if entry.changed else None})
        self._seen = self._seen[0], self._edits.read()

    def kept(self) -> dict[str, Entry]:
        """Return the entries that saving would write."""
        return {key: entry for key, entry in self.entries.items() if entry.is_kept}

    def items(self) -> list[Item]:
        items = []
        for number, entry in enumerate(self.kept().values(), 1):
            try:
                items.append(entry.item())
            except EvalkitError as error:
                raise EvalkitError(f"Item {entry.cell('id')[1] or number}: {error}") from None
        return as_items(items)

    def save(self, path: str) -> list[Item]:
        """Write the set. Once it has a file, any other name gets a copy, and the edits stay with the first."""
        items, file = self.items(), self.file(path)
        is_own = self._is_set and file == self.file(self.path)
        if file.exists() and not is_own and self._copies.read().get(str(file)) != [self.path, _hash_of(file)]:
            raise EvalkitError(
                f"{path} holds something else, so it was left alone. Your edits are kept: save under another name."
            )
        save_set(items, file)
        has_file = self._is_set or self.given is None
        if has_file and file != self.file(self.path):
            self._copies.update({str(file): [self.path, _hash_of(file)]})
            return items
        if self.given is not None:
            self._went_to.update({"path": path})
        self._edits.update(dict.fromkeys(self._edits.read()))
        # A blank entry is not in the file, but typing may be on its way to it.
        self.entries = dict(zip(self.kept(), map(Entry, items), strict=True)) | _blank(self.entries)
        self.refresh()
        return items


def _name(key: str, entry: Entry) -> str:
    """Name an entry in the store: by its id in the file, or by its key if it is new."""
    return str(entry.original.get("id", key))


def _blank(entries: dict[str, Entry]) -> dict[str, Entry]:
    return {key: entry for key, entry in entries.items() if not (entry.original or entry.changed)}


def _hash_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
