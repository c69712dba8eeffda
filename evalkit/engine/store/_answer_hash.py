"""Name the reply that a label belongs to."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...errors import EvalkitError
from ..data._as_check import digest
from ..data._reply import STRUCTURED
from ..frame._reply_cells import reply_from
from ..replies._conversation import turns_of
from ..utils.json_data import is_blank, to_json

HASHED = ("answer", "image_hash", *STRUCTURED)  # the columns that `answer_hash` reads


def answer_hash(row: Mapping[Any, Any]) -> str:
    """Name the reply in a run's row: hashes of its text, of its turns, tool calls and passages, and of its pictures.

    The ids of calls and the scores of passages are left out, as they differ between replies that read the same.
    """
    parts: list[Any] = [cell for name in STRUCTURED if not is_blank(cell := row.get(name)) and cell != ""]
    if parts:
        with contextlib.suppress(EvalkitError):  # a frame made by hand may hold anything in these cells
            reply = reply_from(row, restore=False)
            passages = [[passage["id"], passage["text"]] for passage in reply.passages]
            parts = [turns_of(reply.messages), reply.tool_calls, passages]
    pictures = row.get("image_hash")
    texts = row["answer"], to_json(parts) if any(parts) else "", pictures if isinstance(pictures, str) else ""
    return ".".join(map(digest, texts))


def names_for(full_hash: str) -> list[str]:
    """List the hashes by which a label may name this reply, the fullest last.

    A label from a table or from before version 3 has only the first part, and one of version 3 lacks the last.
    """
    return list(itertools.accumulate(full_hash.split("."), "{}.{}".format))


def fullest_hashes(ids: Iterable[str], hashes: Sequence[str]) -> list[str]:
    """Complete each partial hash (or one that is missing) from another label of the same item that has the full one."""
    labels = list(zip(ids, hashes, strict=True))
    fullest = {(item_id, name): full for item_id, full in sorted(labels) for name in ("", *names_for(full))}
    return [fullest[label] for label in labels]
