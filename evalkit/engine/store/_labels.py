"""People's labels: an append-only log that the labelling widget writes, or any table of id and label."""

import getpass
import json
import os
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError
from ..data._as_check import digest
from ..data._item import as_typed
from ..files._column_map import Columns
from ..files._file_bytes import read_bytes
from ..files._tables import read_table
from ..files._write import require_writable
from ..text._fold import fold
from ..utils.gc import relaxed_gc
from ..utils.json_data import is_blank
from ..utils.validate import NO, YES
from ._answer_hash import names_for
from ._tags import as_tags, rename_in, require_tags

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[str, dict[str, Any]]  # its place, such as "labels.csv, row 7", and its fields
FORMAT_VERSION = 4
COLUMNS = ("id", "label", "note", "reviewer", "tags", "answer_hash", "sampled")
_HEADER = b'{"evalkit_labels": %d}\n' % FORMAT_VERSION
_MEANINGS: dict[str, bool | None] = {
    **dict.fromkeys((*YES, "pass", "passed", "good", "ok", "○", "合格"), True),
    **dict.fromkeys((*NO, "fail", "failed", "bad", "ng", "×", "不合格"), False),
    **dict.fromkeys(("skip", "none", ""), None),
}


@relaxed_gc()
def load_labels(
    path: str | Path,
    *,
    encoding: str | None = None,
    columns: Mapping[Any, str] | None = None,
    header: bool = True,
    sheet: str | None = None,
    rename_tags: Mapping[str, str] | None = None,
) -> "pd.DataFrame":
    """Read the labelling widget's file, or any table with `id` and `label`: a row for each answer and reviewer.

    `label` is True, False, or None if skipped, and `tags` is a list. If a table has an `answer` column, each label holds
    only for that text. `rename_tags` maps old tags to new ones, and so merges those that get the same name.
    """
    import pandas as pd

    if logged := _is_log(path):
        rows = _log_rows(path)
    else:
        table = read_table(path, Columns(["label"], [*COLUMNS, "answer"], columns or {}, header), encoding, sheet)
        rows = [(table.place(index), fields) for index, fields in enumerate(table.records)]
    labels: dict[tuple[str, ...], dict[str, Any]] = {}
    for place, fields in rows:
        label = _read_label(place, fields)
        key = label["id"], label["answer_hash"], label["reviewer"]
        if logged:  # a correction also replaces an older version's label, which names less of the reply
            for name in names_for(label["answer_hash"]):
                labels.pop((label["id"], name, label["reviewer"]), None)
        elif earlier := labels.pop(key, None):
            if label["label"] is None:  # a report of several runs may have the same answer on several rows
                label, earlier = earlier, label
            if earlier["label"] not in (None, label["label"]):
                raise EvalkitError(
                    f"{place}: {label['id']!r} has two different labels. Keep one, or add a 'reviewer' column."
                )
            label["tags"] = as_tags(earlier["tags"] + label["tags"])
        labels[key] = label
    if rename_tags:
        require_tags(rename_tags, labels.values())
        rename_in(rename_tags, labels.values())
    return pd.DataFrame(list(labels.values()), columns=list(COLUMNS), dtype=object)


def _read_label(place: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    texts = {name: "" if is_blank(value := fields.get(name)) else as_typed(value) for name in COLUMNS}
    if not texts["answer_hash"]:  # a person typed the id, and a set's cell loses its outer spaces too
        texts["id"] = texts["id"].strip()
    word = fold(texts["label"]).rstrip(".")
    if not texts["id"] or word not in _MEANINGS:
        raise EvalkitError(f"{place}: a row needs an id and a label of pass, fail or skip; its label is {word!r}.")
    if not texts["answer_hash"] and "answer" in fields:
        texts["answer_hash"] = digest(str(fields["answer"]))
    return texts | {
        "label": _MEANINGS[word],
        "reviewer": texts["reviewer"].strip(),
        "tags": as_tags(fields.get("tags")),
    }


def _is_log(path: str | Path) -> bool:
    return b'{"evalkit_labels"' in read_bytes(path)[:40]


def _log_rows(path: str | Path) -> list[Row]:
    """Replay the log, and return the labels that have not been taken back, oldest first."""
    rows: dict[object, Row] = {}
    for number, line in enumerate(read_bytes(path).splitlines(), 1):
        place = f"{path}, line {number}"
        try:
            fields = json.loads(line)
        except ValueError:
            if line.rstrip().endswith(b"}") or (not line.startswith(b"{") and line.strip()):
                raise EvalkitError(f"{place}: this is not a label. Mend or remove the line.") from None
            continue  # the unfinished line that a crash leaves
        if not isinstance(fields, dict) or fields.get("evalkit_labels", 1) not in (1, 2, 3, FORMAT_VERSION):
            raise EvalkitError(f"{place}: this is damaged, or from a newer evalkit. Mend it, or upgrade.")
        # Version 1 has no keys: a line there replaces, or takes back, the last one on the same answer.
        key = str(fields.get("key") or (fields.get("id"), fields.get("answer_hash")))
        rows.pop(key, None)
        if "rename_tag" in fields:
            rename_in({str(fields["rename_tag"]): fields.get("to", "")}, (label for _, label in rows.values()))
        elif "evalkit_labels" not in fields and fields.get("label") != "undo":
            rows[key] = place, fields
    return list(rows.values())


def login_name() -> str:
    """Name the reviewer who gives no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a user id that has no name
        return "reviewer"


class LabelLog:
    """One writer's handle on a labels file, to which other writers may be appending too."""

    def __init__(self, path: str | Path) -> None:
        self.path = require_writable(path).absolute()
        started = self.path.exists() and self.path.stat().st_size > 0
        if self.path.suffix != ".jsonl" or (started and not _is_log(self.path)):
            raise EvalkitError(f"{path} is not a labels file that the widget wrote. Name a new .jsonl file.")
        self._written: list[dict[str, Any]] = []
        # A second header makes an older release refuse the file, where it would misread the newer labels.
        self._needs_header = started and _HEADER not in read_bytes(self.path)
        if not started:
            self._append(b"")

    def add(
        self,
        item_id: str,
        answer_hash: str,
        label: str,
        *,
        reviewer: str,
        note: str = "",
        tags: str | Iterable[str] = (),
        sampled: str = "random",
    ) -> None:
        """Save a label of pass, fail or skip. `sampled` is "failures" if the reviewer is shown those alone."""
        fields = {"id": item_id, "label": label, "note": note, "reviewer": reviewer, "tags": as_tags(tags)}
        fields |= {"answer_hash": answer_hash, "sampled": sampled, "key": uuid.uuid4().hex[:16]}
        _read_label(str(self.path), fields)
        self._write(fields)
        self._written.append(fields)

    def undo(self) -> dict[str, Any] | None:
        """Undo this handle's last label, restoring any that it replaced. Return it, with its tags under their current names."""
        if not self._written:
            return None
        last = self._written[-1]
        in_file = {fields.get("key"): fields for _, fields in _log_rows(self.path)}
        self._write({"label": "undo", "key": last["key"]})
        return in_file.get(last["key"], self._written.pop())

    @property
    def can_undo(self) -> bool:
        return bool(self._written)

    def amend(self, label: Any, note: str, tags: str) -> bool:
        """Change the note and tags of a row of `load_labels`, if it still stands. It keeps its key, so one undo covers both."""
        for _, fields in reversed(_log_rows(self.path)):
            if all(fields.get(name, "") == getattr(label, name) for name in ("id", "answer_hash", "reviewer")):
                self._write(fields | {"note": note, "tags": as_tags(tags)})
                return True
        return False

    def rename_tag(self, old: str, new: str) -> None:
        """Rename a tag in every reviewer's labels so far. A name in use merges the two, and "" removes the tag."""
        require_tags([old], (fields for _, fields in _log_rows(self.path)))
        if len(as_tags(new)) > 1:
            raise EvalkitError(f"{new!r} would be read as several tags. Choose a name with no comma, semicolon or bar.")
        self._write({"rename_tag": old, "to": new})

    def _write(self, fields: dict[str, Any]) -> None:
        line = json.dumps(fields | {"time": datetime.now(UTC).isoformat(timespec="seconds")}, ensure_ascii=False)
        self._append(line.encode("utf-8", "backslashreplace") + b"\n")

    def _append(self, line: bytes) -> None:
        """Append in one system call, which is what keeps two processes' lines apart."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as file:
                file.seek(max(0, file.tell() - 1))
                last = file.read(1)
                if not last or self._needs_header:
                    line = _HEADER + line
                if last not in (b"", b"\n"):
                    line = b"\n" + line
                if file.write(line) != len(line):
                    raise OSError(0, "the disk is full")
                os.fsync(file.fileno())
        except OSError as error:
            raise EvalkitError(f"The label was not saved: cannot write {self.path}: {error.strerror}.") from None
        self._needs_header = False
