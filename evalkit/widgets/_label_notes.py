"""`LabelNotes`: the notes and tags that a reviewer has typed but that are in no label yet."""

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
        self.reviewer = reviewer
        self.renames: list[dict[str, str]] = []  # those that the page has been shown

    def get(self, key: Key) -> Typed | None:
        if (kept := self._typed.read().get(to_json([self.reviewer, *key]))) is None:
            return None
        tags = as_tags(kept["tags"])
        for names in self.renames[kept["renames"] :]:
            tags = renamed(tags, names)
        return {"note": kept["note"], "tags": kept["tags"] if tags == as_tags(kept["tags"]) else ", ".join(tags)}

    def put(self, key: Key, typed: Typed | None) -> None:
        self._typed.put(to_json([self.reviewer, *key]), typed and {**typed, "renames": len(self.renames)})
