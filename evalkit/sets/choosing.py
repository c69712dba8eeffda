"""Choose items: by their metadata, or as a sample of a log."""

import re
from typing import Any

from ..errors import EvalkitError, some
from ..grading.outcomes import Item
from .items import EvalSet, as_items


def select(items: EvalSet, /, **wanted: object) -> list[Item]:
    """The items whose metadata equals each value, as text and in any case. A list, and `tags`, need only hold it."""
    chosen = as_items(items)
    for key, value in wanted.items():
        asked = {text.casefold() for text in _texts(value, "")}
        held = [
            [text for name in item if name.casefold() == key.casefold() for text in _texts(item[name], key)]
            for item in chosen
        ]
        matching = [
            item for item, texts in zip(chosen, held, strict=True) if not asked.isdisjoint(map(str.casefold, texts))
        ]
        if not matching:
            values = some(sorted({text for texts in held for text in texts}), 30)
            keys = some(dict.fromkeys(name for item in chosen for name in item), 30)
            there = f"Its values are {values}" if values else f"The keys are {keys or 'none'}"
            raise EvalkitError(f"No item has {key}={value}. {there}.")
        chosen = matching
    return chosen


def _texts(value: Any, key: str) -> list[str]:
    if isinstance(value, str) and key.casefold() == "tags":
        value = re.split("[|｜,;、\n]", value)
    entries = value if isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) else [value]
    return [str(int(entry) if isinstance(entry, float) and entry.is_integer() else entry).strip() for entry in entries]
