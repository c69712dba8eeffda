"""Browse, add and edit the items of a set, try an answer against one, and save."""

import contextlib
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import traitlets

from ..core._check import check
from ..core._load_set import load_set
from ..engine._plan import Checks, Planner
from ..engine.data._as_check import LAYERS, Item
from ..engine.data._item import CORE_KEYS, EvalSet, as_items, made_id
from ..engine.data._reply import Reply
from ..engine.files._tables import format_of
from ..engine.files._write import CopyKept
from ..engine.store._unsaved import taking_turns
from ..engine.text._fold import fold
from ..engine.utils import markup
from ..errors import EvalkitError, plural, shorten
from ._app import App, assets, page_of
from ._set_draft import Draft, Entry
from ._typed_reply import typed_list

_PAGE = 12
_MAX_FIELDS = 30


def edit_set(
    eval_set_or_path: "EvalSet | str | Path", *, path: str | Path | None = None, checks: Checks = ()
) -> "Editor":
    """Open an editor that saves to `path`, or to its file. `checks` join an item's own when you try an answer.

    Its `items` are the set as edited. Unsaved edits outlive the kernel: open the same set again and they are back.
    Once the items are saved, the same call opens what was saved. Any other set at `path` opens with them added.
    """
    if not isinstance(eval_set_or_path, str | Path):
        return Editor(Draft(as_items(eval_set_or_path), str(path or "")), checks)
    return Editor(Draft(load_set(eval_set_or_path), str(path)) if path else Draft(None, str(eval_set_or_path)), checks)


class Editor(App):
    """The page holds one page of the items and the open one, so that a large set makes no large notebook."""

    _esm, _css = assets("edit_set")
    fields: Any = traitlets.List().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)
    checks_only = traitlets.Bool().tag(sync=True)  # the questions and the file cannot be changed
    originals = traitlets.Dict().tag(sync=True)  # apart from the view, so that a keystroke does not send them again

    def __init__(self, draft: Draft, checks: Checks) -> None:
        if draft.path:
            format_of(draft.path)
        self._planner, self._draft = Planner(checks), draft
        self._seen = draft.entries  # as the page had them when the action under way began
        self._warned_of: dict[str, list[list[str]]] = {}
        originals = (entry.original for entry in draft.entries.values())
        fields = list(dict.fromkeys(chain(CORE_KEYS, *originals, ["tags"])))[:_MAX_FIELDS]
        self._found, self._verdict, self._note = list(self._listed()), "", ""
        self._open = next(iter(self._found), None)
        if draft.given is not None and draft.in_file:
            self._note = f"Opened the {plural(draft.in_file, 'item')} saved in {draft.path}. {draft.status()}."
        if back := len(self._draft.unsaved()):
            self._note = f"Brought back unsaved edits to {plural(back, 'item')}."
        values = dict.fromkeys(("search", "only", "answer", "tools", "sources"), "") | {"path": draft.path, "page": 0}
        super().__init__(fields=fields, values=values)
        self._show()

    @property
    def items(self) -> list[Item]:
        """The set as edited, whether saved or not."""
        self.act("set")
        return self._draft.items()

    def _listed(self) -> dict[str, Entry]:
        return self._draft.entries

    def _as_graded(self, entry: Entry) -> Item:
        return entry.item()

    def _do(self, action: str, arguments: dict[str, Any]) -> None:
        draft, path = self._draft, self._draft.path
        self._seen, self._note, self._verdict = draft.entries, "", ""
        try:
            # Trying an answer writes nothing, and may wait for a judge.
            with contextlib.nullcontext() if action == "try" else taking_turns(draft.home):
                draft.refresh()
                if self.values["path"] == path:
                    self.values = self.values | {"path": draft.path}
                super()._do(action, arguments)
        finally:
            self._show()

    def _entry(self, key: str) -> Entry:
        """Find the entry that the page means. If it has just gone from the file, it comes back to take the edit."""
        if key not in self._draft.entries:
            self._draft.entries[key] = self._seen[key]
        return self._draft.entries[key]

    def on_set(self, **values: Any) -> None:
        """A new `search` or `only` lists the items anew. `only` is "", "unsaved", or what a row's mark says."""
        self.values = self.values | values
        if values.keys().isdisjoint(("search", "only")):
            return
        wanted, only = fold(self.values["search"]), self.values["only"]
        self.values, self._found = self.values | {"page": 0}, []
        for key, entry in self._listed().items():
            if wanted and wanted not in entry.text():
                continue
            if not only or (entry.changed if only == "unsaved" else self._state(entry)[0] == only):
                self._found.append(key)

    def on_open(self, key: str) -> None:
        if key in self._draft.entries:  # a save may just have dropped the row
            self._open = key

    def on_add(self, key: str) -> None:
        """Add a blank item. The page makes up the key, so that typing can start at once."""
        self._draft.entries[key] = Entry({})
        self._found.append(key)
        self.on_open(key)
        self.on_set(page=len(self._found))

    def on_edit(self, key: str, field: str, text: str) -> None:
        entry = self._entry(key)
        entry.note_changes_since(self._seen.get(key, entry), [field])
        entry.typed.pop(field, None)
        if (field, text) not in map(entry.cell, self.fields) or entry.replaced:
            entry.typed[field] = text
        entry.removed = False
        self._draft.keep(key)

    def on_remove(self, key: str) -> None:
        entry = self._entry(key)
        entry.note_changes_since(self._seen.get(key, entry), self.fields)
        entry.removed = True
        self._draft.keep(key)

    def on_undo(self, key: str) -> None:
        """Bring back a removed item with its edits, or else drop the edits that the page showed."""
        entry = self._entry(key)
        seen = self._seen.get(key, entry)
        entry.drop({} if seen.removed else seen.typed)
        entry.removed = False
        self._draft.keep(key)

    def on_try(self, key: str) -> None:
        entry = self._entry(key)
        if self._state(entry)[0] == "no check":
            self._verdict = markup.banner(
                "Nothing checks this item yet.", "warn", "Add a phrase to must, then try again."
            )
            return
        tools, sources = (typed_list(self.values[name], name) for name in ("tools", "sources"))
        reply = Reply(self.values["answer"], tools=tools, sources=sources)
        result = check(reply, self._as_graded(entry), self._planner.checks)
        layers = ", ".join(f"{layer}: {result[layer]}" for layer in LAYERS if result[layer])
        headline = (
            ("Passes.", "good") if result["ok"] else ("Not graded.", "warn") if result["error"] else ("Fails.", "bad")
        )
        self._verdict = markup.banner(
            *headline, shorten(result["reason"] or result["error"], 2000), markup.tag("small", layers)
        )

    def on_save(self) -> None:
        draft = self._draft
        if not (path := self.values["path"].strip() or draft.path):
            raise EvalkitError("Type a file name, such as eval_set.csv, then save.")
        for key, entry in draft.unsaved().items():
            if obstacle := self._obstacle(key, entry):
                self.on_open(key)
                raise EvalkitError(f"Not saved. {obstacle}")
        with warnings.catch_warnings(record=True, action="always", category=CopyKept) as caught:
            items = draft.save(path)
        notes = [str(warning.message) for warning in caught if warning.category is CopyKept]
        if draft.file(path) != draft.file(draft.path):
            notes.append(f"That is a copy: this editor stays on {draft.path}, which is as it was.")
        self._note = " ".join([f"Saved {plural(len(items), 'item')} to {path}.", *notes])

    def _obstacle(self, key: str, entry: Entry) -> str:
        """Say why an edited item cannot be saved yet, or return ""."""
        if entry.replaced not in ([], self._warned_of.get(key)):
            return "The open item was also changed elsewhere. Read the notice under it, then save again."
        if not entry.is_kept:
            return ""
        try:
            item = entry.item()
            if "checks" in entry.typed:
                Planner(()).plan({"id": made_id(item)} | item)
        except EvalkitError as error:
            return f"Mend the open item first. {error}"
        return ""

    def _state(self, entry: Entry) -> tuple[str, str]:
        """Return the mark on an item's row, and what is wrong with it."""
        if entry.removed:
            return "removed", ""
        try:
            item = self._as_graded(entry)
            if "id" in entry.typed and "id" in item:
                others = (other for other in self._draft.kept().values() if other is not entry)
                if any(other.typed.get("id", str(other.original.get("id"))) == item["id"] for other in others):
                    raise EvalkitError(f"Another item has the id {item['id']!r}.")
            return "" if self._planner.plan({"id": made_id(item)} | item).has_verdict else "no check", ""
        except EvalkitError as error:
            return "to fix", str(error)

    def _show(self) -> None:
        entries = self._draft.entries
        if entries is not self._seen:  # items may have come or gone, through a save or in another editor
            listed = {*self._found, self._open}
            self._found = [key for key in self._listed() if key in listed or key not in self._seen]
            self._open = self._open if self._open in entries else next(iter(self._found), None)
        number, shown, paging = page_of(len(self._found), self.values["page"], _PAGE)
        page, self.values = self._found[shown], self.values | {"page": number}
        rows = [
            {"key": key, "changed": entries[key].changed, "mark": self._state(entries[key])[0]}
            | {name: markup.printable(shorten(entries[key].cell(name)[1], 120)) for name in ("id", "question")}
            for key in page
        ]
        at_hand = {key: entries[key] for key in (*page, self._open) if key is not None}
        self.originals = {key: list(map(Entry(entry.original).cell, self.fields)) for key, entry in at_hand.items()}
        self.view = {
            "rows": rows,
            "edits": {key: {"typed": dict(entry.typed), "removed": entry.removed} for key, entry in at_hand.items()},
            "status": self._note or self._draft.status(),
            "open": self._open,
            "warning": "" if self._open is None else self._warning(self._open),
            "verdict": self._verdict,
            **paging,
        }

    def _warning(self, key: str) -> str:
        entry = self._draft.entries[key]
        wrong = self._state(entry)[1]
        banners = [markup.banner(wrong, "warn")] if wrong and entry.original | entry.typed else []
        if entry.replaced:
            self._warned_of[key] = list(entry.replaced)
            texts = (f"{field}: {text}" for field, text in entry.replaced)
            banners.append(
                markup.banner("Saving replaces this, which was written elsewhere meanwhile:", "warn", *texts)
            )
        return "".join(banners)
