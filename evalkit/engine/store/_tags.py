"""Read and rename the tags of labels and items."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import EvalkitError, join_limited
from ..data._item import as_typed
from ..text._fold import fold
from ..utils.json_data import is_blank


def as_tags(value: Any) -> list[str]:
    """Read tags from a list, or from a cell such as `rude | slow`, `rude, slow` or `['rude', 'slow']`."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        value = [part.strip()[1:-1] for part in re.findall(r"'[^']*'|\"[^\"]*\"", value)] or value[1:-1]
    if isinstance(value, str):
        value = re.split("[|｜,;、\n]", value)
    entries = value if isinstance(value, Iterable) else [value]
    return list(dict.fromkeys(tag for entry in entries if not is_blank(entry) and (tag := as_typed(entry).strip())))


def require_tags(names: Iterable[str], labels: Iterable[Mapping[str, Any]]) -> None:
    used = {fold(tag): tag for label in labels for tag in as_tags(label.get("tags"))}
    if unknown := [repr(name) for name in names if fold(name) not in used]:
        tags = join_limited(used.values(), 30) or "none"
        raise EvalkitError(f"No label has the tag {join_limited(unknown)}. The tags are {tags}.")


def rename_in(names: Mapping[str, str], labels: Iterable[dict[str, Any]]) -> None:
    for label in labels:
        label["tags"] = renamed(label.get("tags"), names)


def renamed(tags: Any, names: Mapping[str, str]) -> list[str]:
    new = {fold(old): name for old, name in names.items()}
    return as_tags([new.get(fold(tag), tag) for tag in as_tags(tags)])
