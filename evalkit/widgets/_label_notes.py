"""`LabelNotes`: the reviewer's name, and the notes and tags that have been typed but are in no label yet."""

import os
from pathlib import Path

from ..engine.store._tags import as_tags, renamed
from ..engine.utils.json_data import to_json
from ._journal import Journal

Typed = dict[str, str]  # the "note" and "tags" boxes
Key = tuple[str, str]  # an answer's id and hash


class LabelNotes:
    """What is typed stays with its reviewer and answer, also when the cell is run again."""

    def __init__(self, labels: Path, reviewer: str) -> None:
        self._typed = Journal(f"notes {labels.resolve()}")
        self._names = Journal(f"names {labels.resolve()} {reviewer}")
        # Two people who share a login each have their name back, as long as each keeps to a notebook.
        self._notebook, names = os.environ.get("JPY_SESSION_NAME", ""), self._names.read()
        self.reviewer: str = names.get(self._notebook) or [reviewer, *names.values()][-1]
        self.renames: list[dict[str, str]] = []  # those that the page has been shown

    def set_reviewer(self, name: str) -> None:
        self.reviewer = name
        self._names.put(self._notebook, name or None)

    def get(self, key: Key) -> Typed | None:
        if (kept := self._typed.read().get(to_json([self.reviewer, *key]))) is None:
            return None
        tags = as_tags(kept["tags"])
        for names in self.renames[kept["renames"] :]:
            tags = renamed(tags, names)
        return {"note": kept["note"], "tags": kept["tags"] if tags == as_tags(kept["tags"]) else ", ".join(tags)}

    def put(self, key: Key, typed: Typed | None) -> None:
        self._typed.put(to_json([self.reviewer, *key]), typed and {**typed, "renames": len(self.renames)})
