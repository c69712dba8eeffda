"""Type checks for the questions of a sheet that stays as it is."""

from pathlib import Path

from ..engine._plan import Checks
from ..engine.data._as_check import Item
from ..engine.data._item import EvalSet, as_items
from ..sets._with_checks import asked_in, joined
from ._edit_set import Editor
from ._set_draft import Draft, Entry


def edit_checks(items: EvalSet, path: str | Path, *, checks: Checks = ()) -> "ChecksEditor":
    """Open an editor of the checks for these items' questions. It saves them to `path`, for `sets.with_checks`.

    That file keeps its checks for any other question, so one file serves every sheet and every upload.
    """
    return ChecksEditor({asked_in(item): item for item in as_items(items)}, str(path), checks)


class ChecksEditor(Editor):
    """It edits a set whose ids are made from the questions, and lists only the sheet's questions, in their order."""

    def __init__(self, sheet: dict[str, Item], path: str, checks: Checks) -> None:
        self._sheet = sheet
        questions = as_items({"question": text} for text in sheet)
        super().__init__(Draft(questions, path, always_join=True), checks)
        self.checks_only = True

    def _listed(self) -> dict[str, Entry]:
        keys = {asked_in(entry.original): key for key, entry in self._draft.entries.items()}
        return {keys[text]: self._draft.entries[keys[text]] for text in self._sheet if text in keys}

    def _as_graded(self, entry: Entry) -> Item:
        return joined(self._sheet.get(asked_in(entry.original), entry.original), entry.item())
