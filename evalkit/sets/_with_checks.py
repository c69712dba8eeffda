"""`with_checks`: join checks that are kept in a file of their own to the questions of any set."""

from pathlib import Path

from ..core._load_set import load_set
from ..engine.data._as_check import Item
from ..engine.data._item import EvalSet, as_items, question_text


def with_checks(items: EvalSet, path: str | Path) -> list[Item]:
    """Copy the items, each with the fields that the set at `path`, if there is one, has for the same question.

    Only the question's text counts, so checks stay with it when rows are renumbered. `widgets.edit_checks` writes the file.
    """
    typed: dict[str, Item] = {}
    for item in load_set(path) if Path(path).expanduser().exists() else ():
        typed.setdefault(asked_in(item), {}).update(item)
    return [joined(item, typed.get(asked_in(item), {})) for item in as_items(items)]


def asked_in(item: Item) -> str:
    return question_text(item).strip()


def joined(item: Item, typed: Item) -> Item:
    return item | typed | {"id": item["id"], "question": item["question"]}
