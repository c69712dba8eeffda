"""Browse, add and edit the items of a set, try an answer against one, and save."""

import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import traitlets

from .._check import Checks, Planner, check
from .._utils import markup
from ..core._check import LAYERS, Item, digest
from ..core._item import CORE_KEYS, EvalSet, as_items, made_id
from ..core._reply import Reply, to_json
from ..errors import EvalkitError, plural, shorten
from ..files._sets import load_set
from ..files._tables import format_of
from ..files._write import CopyKept, atomic_write
from ..sets._edit import add
from ..store._sqlite import make_home
from ..text._fold import fold
from ._base import App, assets, page_of
from ._set_draft import Draft, Entry
from ._typed_reply import typed_list

_PAGE = 12
_MAX_FIELDS = 30
_TRIAL = ("answer", "tools", "sources")
_HINTS = {
    "id": "made from the question if left empty",
    "must": "phrases that every good answer has, with | between them",
    "must_not": "phrases that no answer may have, with | between them",
    "expected": "a good answer, for rules and judges to read",
    "rubric": "what a judge should look for",
    "checks": 'rules, such as no_promises or [{"length": {"max_words": 50}}]',
    "tags": "words to select items by, such as smoke",
}


def edit_set(
    eval_set_or_path: "EvalSet | str | Path", *, path: str | Path | None = None, checks: Checks = ()
) -> "Editor":
    """Open an editor that saves to `path`, or to its file. `checks` join an item's own when you try an answer.

    Its `items` are the set as edited. Unsaved edits outlive the kernel: open the same set again and they are back.
    Once the items are saved, the same call opens what was saved. Any other set at `path` opens with them added.
    """
    items = load_set(eval_set_or_path) if isinstance(eval_set_or_path, str | Path) else as_items(eval_set_or_path)
    if isinstance(eval_set_or_path, str | Path) and not path:
        return Editor(items, items, str(eval_set_or_path), checks)
    # Saving leaves a note of where these very items went, so that one which was removed there does not come back.
    went_to = _journal(f"{Path.cwd()} {path} {to_json(items)}").with_suffix(".saved")
    was_saved = went_to.exists()
    target = went_to.read_text("utf-8") if was_saved else str(path or "")
    try:
        saved = load_set(target)
    except EvalkitError:  # there is no file yet, or it is no set, which is refused on saving
        return Editor(items, [], str(path or ""), checks, went_to)
    return Editor(saved if was_saved else add(saved, items), saved, target, checks, went_to)


def _journal(name: str) -> Path:
    try:
        return make_home() / "edits" / f"{digest(name)}.json"
    except OSError as error:
        raise EvalkitError(f"Cannot keep edits in {error.filename}: {error.strerror}. Set EVALKIT_HOME.") from None


class Editor(App):
    """The page holds one page of the items and the open one, so that a large set makes no large notebook."""

    _esm, _css = assets("edit_set")
    hints: Any = traitlets.List().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)
    originals = traitlets.Dict().tag(sync=True)  # apart from the view, so that a keystroke does not send them again

    def __init__(
        self, items: list[Item], saved: list[Item], path: str, checks: Checks, went_to: Path | None = None
    ) -> None:
        if path:
            format_of(path)
        self._planner, self._path, self._folder, self._went_to = Planner(checks), path, Path.cwd(), went_to
        name = str(Path(path).expanduser().resolve()) if path else to_json([item["id"] for item in items])
        self._draft = Draft(items, _journal(name), saved)
        self._fields = list(dict.fromkeys(chain(CORE_KEYS, *items, ["tags"])))[:_MAX_FIELDS]
        self._found, self._verdict, self._note = list(self._draft.entries), "", ""
        self._open = next(iter(self._found), None)
        if went_to and saved:
            self._note = f"Opened the {plural(len(saved), 'item')} saved in {path}. {self._draft.status()}."
        if back := len(self._draft.unsaved()):
            self._note = f"Brought back unsaved edits to {plural(back, 'item')}."
        values = dict.fromkeys(("search", "only", *_TRIAL), "") | {"path": self._path, "page": 0}
        super().__init__(hints=[[name, _HINTS.get(name, "")] for name in self._fields], values=values)
        self._show()

    @property
    def items(self) -> list[Item]:
        """The set as edited, whether saved or not."""
        return self._draft.items()

    def act(self, action: str, **arguments: Any) -> None:
        with self.hold_sync():
            self._note = ""
            super().act(action, **arguments)
            self._show()

    def on_set(self, **values: Any) -> None:
        self.values = self.values | values
        if values.keys() & _TRIAL:
            self._verdict = ""
        if values.keys() & {"search", "only"}:
            self._find(self.values["search"], self.values["only"])

    def _find(self, text: str, only: str) -> None:
        """List the items that hold the text. `only` is "", "unsaved", or what a row's mark says."""
        wanted = fold(text)
        self.values, self._found = self.values | {"page": 0}, []
        for key, entry in self._draft.entries.items():
            if wanted and wanted not in entry.text():
                continue
            if not only or (entry.changed if only == "unsaved" else self._state(entry)[0] == only):
                self._found.append(key)

    def on_open(self, key: str) -> None:
        if key in self._draft.entries:  # a save may just have dropped the row
            self._open, self._verdict = key, ""

    def on_add(self, key: str) -> None:
        """Add a blank item. The page makes up the key, so that typing can start at once."""
        self._draft.entries[key] = Entry({})
        self._found.append(key)
        self.on_open(key)
        self.on_set(page=len(self._found))

    def on_edit(self, key: str, field: str, text: str) -> None:
        entry = self._draft.entries[key]
        entry.typed.pop(field, None)
        if (field, text) not in map(entry.cell, self._fields):
            entry.typed[field] = text
        self._verdict = ""
        self._draft.keep()

    def on_remove(self, key: str) -> None:
        self._draft.entries[key].removed = True
        self._draft.keep()

    def on_undo(self, key: str) -> None:
        """Bring back a removed item with its edits, or else drop the edits."""
        entry = self._draft.entries[key]
        entry.typed, entry.removed, self._verdict = entry.typed if entry.removed else {}, False, ""
        self._draft.keep()

    def on_try(self, key: str) -> None:
        self._verdict, entry = "", self._draft.entries[key]
        if self._state(entry)[0] == "no check":
            self._verdict = markup.banner(
                "Nothing checks this item yet.", "warn", "Add a phrase to must, then try again."
            )
            return
        tools, sources = (typed_list(self.values[name], name) for name in ("tools", "sources"))
        result = check(Reply(self.values["answer"], tools=tools, sources=sources), entry.item(), self._planner.checks)
        layers = ", ".join(f"{layer}: {result[layer]}" for layer in LAYERS if result[layer])
        headline = (
            ("Passes.", "good") if result["ok"] else ("Not graded.", "warn") if result["error"] else ("Fails.", "bad")
        )
        self._verdict = markup.banner(
            *headline, shorten(result["reason"] or result["error"], 2000), markup.tag("small", layers)
        )

    def on_save(self) -> None:
        if not (path := self.values["path"].strip() or self._path):
            raise EvalkitError("Type a file name, such as eval_set.csv, then save.")
        target = (self._folder / Path(path).expanduser()).resolve()
        blank = {key: entry for key, entry in self._draft.entries.items() if not (entry.original or entry.changed)}
        with warnings.catch_warnings(record=True, action="always", category=CopyKept) as caught:
            items = self._draft.save(target)
        if self._went_to:
            with atomic_write(self._went_to) as note:
                note.write_text(path, "utf-8")
        self._draft.entries |= blank  # not in the file, but typing may be on its way to one
        self._path, self._draft.journal = path, _journal(str(target))
        copies = (str(warning.message) for warning in caught if warning.category is CopyKept)
        self._note = " ".join([f"Saved {plural(len(items), 'item')} to {path}.", *copies])
        self._found = [key for key in self._found if key in self._draft.entries]
        self._open = self._open if self._open in self._draft.entries else next(iter(self._found), None)

    def _state(self, entry: Entry) -> tuple[str, str]:
        """Give the mark on an item's row, and what is wrong with it."""
        if entry.removed:
            return "removed", ""
        try:
            item = entry.item()
            if "id" in entry.typed and "id" in item:
                others = (other for other in self._draft.kept().values() if other is not entry)
                if any(other.typed.get("id", str(other.original.get("id"))) == item["id"] for other in others):
                    raise EvalkitError(f"Another item has the id {item['id']!r}.")
            return "" if self._planner.plan({"id": made_id(item)} | item).has_verdict else "no check", ""
        except EvalkitError as error:
            return "to fix", str(error)

    def _show(self) -> None:
        number, shown, paging = page_of(len(self._found), self.values["page"], _PAGE)
        entries, page, self.values = self._draft.entries, self._found[shown], self.values | {"page": number}
        rows = [
            {"key": key, "changed": entries[key].changed, "mark": self._state(entries[key])[0]}
            | {name: markup.printable(shorten(entries[key].cell(name)[1], 120)) for name in ("id", "question")}
            for key in page
        ]
        at_hand = {key: entries[key] for key in (*page, self._open) if key is not None}
        self.originals = {key: list(map(Entry(entry.original).cell, self._fields)) for key, entry in at_hand.items()}
        self.view = {
            "rows": rows,
            "edits": {key: {"typed": dict(entry.typed), "removed": entry.removed} for key, entry in at_hand.items()},
            "status": self._note or self._draft.status(),
            "open": self._open,
            "warning": "" if self._open is None else self._warning(entries[self._open]),
            "verdict": self._verdict,
            **paging,
        }

    def _warning(self, entry: Entry) -> str:
        wrong = self._state(entry)[1]
        return markup.banner(wrong, "warn") if wrong and entry.original | entry.typed else ""
