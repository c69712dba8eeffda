"""`Journal`: what a person has typed and not yet saved, kept on disk so that it outlives the widget and the kernel."""

import json
from typing import Any

from ..engine.data._as_check import digest
from ..engine.files._write import atomic_write
from ..engine.store._sqlite import make_home
from ..engine.utils.json_data import to_json
from ..errors import EvalkitError


class Journal:
    """A JSON object in `.evalkit/edits/`. Widgets that give the same name share it, so read it before each change."""

    def __init__(self, name: str) -> None:
        try:
            self.path = make_home().absolute() / "edits" / f"{digest(name)}.json"
        except OSError as error:
            raise EvalkitError(
                f"Cannot keep edits in {error.filename}: {error.strerror}. Set EVALKIT_HOME to a writable folder."
            ) from None

    def read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_text("utf-8")))
        except FileNotFoundError:
            return {}
        except (OSError, TypeError, ValueError):
            raise self.damaged() from None

    def damaged(self) -> EvalkitError:
        return EvalkitError(f"Cannot read the unsaved edits in {self.path}. Move it away to go on.")

    def write(self, entries: dict[str, Any]) -> None:
        if not entries:
            self.path.unlink(missing_ok=True)
            return
        with atomic_write(self.path) as draft:
            draft.write_text(to_json(entries), "utf-8", errors="backslashreplace")

    def put(self, key: str, value: object) -> None:
        """Make this the last entry, or with None remove it."""
        entries = self.read()
        if entries.pop(key, None) is not None or value is not None:
            self.write(entries if value is None else entries | {key: value})
