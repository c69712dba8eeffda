"""Unsaved edits to an eval set, kept as typed in a journal until they are safely in the set's file."""

import functools
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..core._check import Item
from ..core._item import as_item, as_items
from ..core._reply import to_json
from ..errors import EvalkitError, plural
from ..files._cell_syntax import EMPTY_QUESTION, JSON_COLUMN, from_cells, to_cell
from ..files._sets import load_set, save_set
from ..files._write import atomic_write
from ..sets._edit import changes
from ..text._fold import fold


@dataclass
class Entry:
    """An item as it was, and the cells typed over it. They need not be valid yet."""

    original: Item
    typed: dict[str, str] = field(default_factory=dict)
    removed: bool = False

    @property
    def changed(self) -> bool:
        return bool(self.typed or self.removed)

    @functools.cached_property
    def _folded(self) -> str:
        return fold(" ".join(map(str, self.original.values())))

    def text(self) -> str:
        """Join the item's values and the typed ones, folded for searching."""
        return f"{self._folded} {fold(' '.join(self.typed.values()))}" if self.typed else self._folded

    def cell(self, key: str) -> tuple[str, str]:
        """Give the header and the text of a field."""
        value = self.original.get(key)
        text = "" if value is None else to_cell(key, value)
        if text is None or (isinstance(value, int | float) and key != "id"):
            key, text = key + JSON_COLUMN, to_json(value)
        return key, self.typed.get(key, text)

    def item(self) -> Item:
        if not self.typed:
            return self.original
        typed = from_cells({key: text for key, text in self.typed.items() if text.strip()})
        cleared = dict.fromkeys(key.removesuffix(JSON_COLUMN) for key in self.typed)
        item = as_item(self.original | cleared | typed)
        if "question" not in item:
            raise EvalkitError(f"Type a question, or {EMPTY_QUESTION} for one that is empty on purpose.")
        return item


class Draft:
    """The entries by a key that never changes. Edits left in the journal are laid over the items, field by field."""

    def __init__(self, items: list[Item], journal: Path, saved: list[Item]) -> None:
        self.journal = journal
        self._start, self._given = saved, len(items) - len(saved)
        self.entries = {str(item["id"]): Entry(item) for item in items}
        if journal.exists():
            try:
                for key, kept in json.loads(journal.read_text("utf-8")).items():
                    now = self.entries[key].original if key in self.entries else kept["original"]
                    self.entries[key] = Entry(now, kept["typed"], kept["removed"])
            except (OSError, ValueError, LookupError, TypeError, AttributeError):
                raise EvalkitError(f"Cannot read the unsaved edits in {journal}. Move it away to go on.") from None

    def unsaved(self) -> dict[str, Entry]:
        return {key: entry for key, entry in self.entries.items() if entry.changed}

    def status(self) -> str:
        if edited := len(self.unsaved()):
            return f"{plural(edited, 'item')} with unsaved edits"
        return f"{plural(self._given, 'item')} not saved to a file yet" if self._given else "No unsaved edits"

    def keep(self) -> None:
        if unsaved := {entry.original.get("id", key): asdict(entry) for key, entry in self.unsaved().items()}:
            with atomic_write(self.journal) as draft:
                draft.write_text(to_json(unsaved), "utf-8", errors="backslashreplace")
        else:
            self.journal.unlink(missing_ok=True)

    def kept(self) -> dict[str, Entry]:
        """Give the entries that saving would write."""
        return {
            key: e for key, e in self.entries.items() if not e.removed and (e.original or "".join(e.typed.values()))
        }

    def items(self) -> list[Item]:
        items = []
        for number, entry in enumerate(self.kept().values(), 1):
            try:
                items.append(entry.item())
            except EvalkitError as error:
                raise EvalkitError(f"Item {entry.cell('id')[1] or number}: {error}") from None
        return as_items(items)

    def save(self, path: Path) -> list[Item]:
        """Write to a new file, or to one that holds just what the edits started from."""
        items = self.items()
        if path.exists() and not self._started_from(path):
            raise EvalkitError(
                f"{path} has changed on disk or holds another set, so it was left alone. Your edits are kept: "
                "save under another name, or open the file again to lay them over its new version."
            )
        save_set(items, path)
        self._start, self._given = items, 0
        self.entries = dict(zip(self.kept(), map(Entry, items), strict=True))
        self.keep()
        return items

    def _started_from(self, path: Path) -> bool:
        try:
            on_disk = load_set(path)
        except EvalkitError:
            return False
        same_order = [str(item["id"]) for item in on_disk] == [str(item["id"]) for item in self._start]
        return same_order and changes(on_disk, self._start).empty
