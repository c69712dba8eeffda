"""Name the reply that a label belongs to."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...errors import EvalkitError
from ..data._as_check import digest
from ..data._reply import STRUCTURED
from ..frame._reply_cells import reply_from
from ..replies._conversation import turns_of
from ..utils.json_data import is_blank, to_json


def answer_hash(row: Mapping[Any, Any]) -> str:
    """Name the reply in a run's row: a hash of its text, a dot, and a hash of its turns, tool calls and passages.

    The ids of calls and the scores of passages are left out, as they differ between replies that read the same.
    """
    parts: list[Any] = [cell for name in STRUCTURED if not is_blank(cell := row.get(name)) and cell != ""]
    if parts:
        with contextlib.suppress(EvalkitError):  # a frame made by hand may hold anything in these cells
            reply = reply_from(row, restore=False)
            passages = [[passage["id"], passage["text"]] for passage in reply.passages]
            parts = [turns_of(reply.messages), reply.tool_calls, passages]
    return f"{digest(row['answer'])}.{digest(to_json(parts) if any(parts) else '')}"


def text_hash(full_hash: str) -> str:
    """Return the part of an `answer_hash` that names the text. An older label, or one from a table, has only that part."""
    return full_hash.partition(".")[0]


def fullest_hashes(ids: Iterable[str], hashes: Sequence[str]) -> list[str]:
    """Complete each partial hash (text only, or none) from another label of the same item that has the full one."""
    labels = list(zip(ids, hashes, strict=True))
    fullest = {
        (item_id, part): full_hash
        for item_id, full_hash in sorted(labels)
        for part in ("", text_hash(full_hash), full_hash)
    }
    return [fullest[label] for label in labels]
