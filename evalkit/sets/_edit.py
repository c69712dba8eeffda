"""Grow a set: see what it lacks, mask and add items, tag some, and list what changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..engine.data._as_check import Item
from ..engine.data._images import images_of
from ..engine.data._item import EvalSet, as_items, as_typed, question_text
from ..engine.files._cell_syntax import to_cell
from ..engine.store._tags import as_tags
from ..engine.text import _personal_data as personal
from ..engine.utils.json_data import is_blank, to_json
from ..errors import EvalkitError, join_limited

if TYPE_CHECKING:
    import pandas as pd

NO_GROUP = "(none)"


def texts_of(value: Any, key: str) -> list[str]:
    """Read a metadata value as the texts that it holds, which are the same from every file format."""
    if isinstance(value, str) and key.casefold() == "tags":
        return as_tags(value)
    entries = value if isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0 else [value]
    return [as_typed(entry).strip() for entry in entries]


def groups_of(items: Sequence[Item], by: str, role: str) -> list[str]:
    if not any(by in item for item in items):
        keys = join_limited(dict.fromkeys(key for item in items for key in item), 30)
        raise EvalkitError(f"The {role} has no {by!r} to group by. Its keys are {keys or 'none'}.")
    values = [item.get(by) for item in items]
    return [NO_GROUP if is_blank(value) else " | ".join(texts_of(value, by)) or NO_GROUP for value in values]


def coverage(items: EvalSet, traffic: Any, *, by: str) -> "pd.DataFrame":
    """Compare the set's mix with real traffic: a row for each value of `by`, the most under-tested first.

    The columns are items, asked, set_share, traffic_share and gap, which is the first share less the second.
    """
    import pandas as pd

    if isinstance(traffic, pd.DataFrame) and by in traffic:  # it needs no questions
        rows = [{by: value} for value in traffic[by].tolist()]
    else:
        rows = as_items(traffic)
    counts = {"items": Counter(groups_of(as_items(items), by, "set")), "asked": Counter(groups_of(rows, by, "traffic"))}
    table = pd.DataFrame(counts).fillna(0).astype(int).rename_axis(by).sort_index()
    table["set_share"], table["traffic_share"] = (table[name] / table[name].sum() for name in counts)
    return table.assign(gap=table["set_share"] - table["traffic_share"]).sort_values("gap", kind="stable")


def mask(items: EvalSet, *, allow: Iterable[str] = ()) -> list[Item]:
    """Copy the items, with personal data masked. Ids, images and what is checked (must, must_not, checks) stay."""
    allowed = (allow,) if isinstance(allow, str) else tuple(allow)

    def masked(value: Any) -> Any:
        if isinstance(value, Mapping):
            is_image = "content" not in value and images_of({"question": [value]})
            return value if is_image else {key: masked(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [masked(entry) for entry in value]
        return personal.mask(value, allow=allowed) if isinstance(value, str) else value

    copies = as_items(items)
    for item in copies:
        for key in item.keys() - {"id", "must", "must_not", "checks", "image"}:
            item[key] = masked(item[key])
    return copies


def _fields(item: Item) -> dict[str, str]:
    """Return each field but the id as text that does not depend on the file's format."""
    return {
        key: to_cell(key, value) or to_json(value) for key, value in item.items() if key != "id" and value != ""
    } | {"question": question_text(item)}


def add(items: EvalSet, new: EvalSet) -> list[Item]:
    """Put the new items at the end of a copy of the set. A new item whose id is taken gets another.

    One whose fields all match an existing item's is left out, so adding the same items again changes nothing.
    """
    grown, additions = as_items(items), as_items(new)
    taken, reserved = ({str(item["id"]) for item in some_items} for some_items in (grown, additions))
    asked = set(map(question_text, additions))
    saying = defaultdict[tuple[str, str], set[int]](set)
    for position, item in enumerate(grown):
        for field in _fields(item).items() if question_text(item) in asked else ():
            saying[field].add(position)
    for item in additions:
        fewest, *others = sorted((saying.get(field, set()) for field in _fields(item).items()), key=len)
        if any(all(position in other for other in others) for position in fewest):
            continue
        name, number = item["id"], 1
        while str(name) in taken or (number > 1 and name in reserved):
            number += 1
            name = f"{item['id']}-{number}"
        taken.add(str(name))
        grown.append(item | {"id": name})
    return as_items(grown)


def tag(items: EvalSet, name: str, chosen: Any) -> list[Item]:
    """Copy the items, with `name` among the tags of those `chosen`, given as ids or as items."""
    tagged = as_items(items)
    entries = as_items(chosen) if hasattr(chosen, "columns") else [chosen] if isinstance(chosen, str) else chosen
    ids = {str(entry["id"] if isinstance(entry, Mapping) else entry) for entry in entries}
    if unknown := ids - {str(item["id"]) for item in tagged}:
        raise EvalkitError(f"Cannot tag {join_limited(sorted(unknown))}: the set has no such id.")
    for item in tagged:
        tags = texts_of(item.get("tags", ""), "tags")
        if str(item["id"]) in ids and name.casefold() not in map(str.casefold, tags):
            item["tags"] = [*tags, name] if isinstance(item.get("tags"), list) else " | ".join([*tags, name])
    return tagged


def changes(old: EvalSet, new: EvalSet) -> "pd.DataFrame":
    """List each added or removed item and each edited field: id, change, field, before and after."""
    import pandas as pd

    before, after = ({str(item["id"]): item for item in as_items(version)} for version in (old, new))
    rows = []
    for name, item in (before | after).items():
        if name not in before:
            rows.append((item["id"], "added", "question", "", question_text(item)))
        elif name not in after:
            rows.append((item["id"], "removed", "question", question_text(item), ""))
        elif to_json(before[name]) != to_json(item):
            was, now = _fields(before[name]), _fields(item)
            edited = (key for key in was | now if was.get(key) != now.get(key))
            rows += [(item["id"], "edited", key, was.get(key, ""), now.get(key, "")) for key in edited]
    return pd.DataFrame(rows, columns=["id", "change", "field", "before", "after"])
