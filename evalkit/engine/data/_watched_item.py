"""The copy of an item that a user's check is given."""

from collections.abc import Iterator
from typing import Any

from ._as_check import Item, copy_item


class WatchedItem(dict[str, Any]):
    """Notes in `read` each field that is looked up. An edit of such a field is then an edit of the item."""

    __slots__ = ("_read",)

    def __init__(self, item: Item, read: set[str]) -> None:
        super().__init__(copy_item(item))
        self._read = read

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        self._read.add(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return super().get(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self._read.add(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()  # with this, dict(item) and **item look up each key through __getitem__

    # These hand over every field.
    def items(self) -> Any:
        return dict(self).items()

    def values(self) -> Any:
        return dict(self).values()

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # in another process, what is read cannot be seen
