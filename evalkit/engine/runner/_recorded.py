"""Line up recorded answers, or those of a saved run, with the items of an eval set."""

from collections.abc import Iterator
from typing import Any

from ...errors import EvalkitError, join_limited
from ..data._as_check import Item
from ..data._item import as_typed, question_text
from ..files._answers import Answers
from ..frame._columns import Cells
from ..frame._reply_cells import replies_from
from ..utils import secrets


def recorded_answers(source: Any, items: list[Item], stored_items: list[Item], repeats: int) -> tuple[list[Any], int]:
    """Return the answer for each row, and the number of repeats. A frame with repeats of its own sets that number."""
    secrets.remember_all()  # to restore what was hidden in them
    if isinstance(source, Answers):
        source = source.matched_to(items)
    if not hasattr(source, "columns"):
        answers = _by_item(_as_dict(source), items)
        if repeats > 1:
            answers = [answer for answer in answers for _ in range(repeats)]
        return answers, repeats
    frame = source.reset_index() if source.index.name == "id" and "id" not in source else source
    trials = _by_item(replies_from(frame), items)
    if "item_hash" in frame and "question" in frame:
        for at, what in _changed_inputs(frame, items, stored_items):
            trials[at] = [EvalkitError(f"The saved answer is to another {what} than this item's.")] * len(trials[at])
    return _by_row(trials, repeats)


def _by_row(trials: list[Any], repeats: int) -> tuple[list[Any], int]:
    """Flatten each item's answers into rows, with an error wherever an item has fewer answers than the others."""
    most = max((len(answers) for answers in trials if answers), default=1)
    if most == 1:
        return [answers and answers[0] for answers in trials for _ in range(repeats)], repeats
    if repeats not in (1, most):
        raise EvalkitError(f"The recorded answers have {most} repeats, not {repeats}. Leave out repeats=.")
    lacking = [EvalkitError(f"There is no answer: other items have {most} recorded, and this one has fewer.")] * most
    return [answer for answers in trials for answer in [*(answers or ()), *lacking][:most]], most


def _changed_inputs(run: Any, items: list[Item], stored_items: list[Item]) -> Iterator[tuple[int, str]]:
    """Yield the position of each item whose "question" or "image" differs from the saved run's, with that word."""
    asked = _by_item(dict(zip(run["id"], run["question"], strict=True)), items)
    shown = _by_item(dict(zip(run["id"], run.get("image_hash", ()), strict=False)), items)
    for at, (item, kept) in enumerate(zip(items, stored_items, strict=True)):
        saved = secrets.restore(asked[at], strict=False) if isinstance(asked[at], str) else None
        if saved not in (None, question_text(item), question_text(kept)) and "[hidden:" not in str(saved):
            yield at, "question"
        elif shown[at] and isinstance(shown[at], str) and shown[at] != kept.get("image_hash"):
            yield at, "image"


def recorded_set_up(source: Any) -> Cells:
    """Keep what a saved run says about the model behind its answers."""
    if "item_hash" not in getattr(source, "columns", ()):
        return {}
    known = source.filter(["model", "prompt", "system", "settings", "price"])
    values = {name: column.unique() for name, column in known.items()}
    return {name: value[0] for name, value in values.items() if len(value) == 1 and isinstance(value[0], str)}


def _as_dict(source: Any) -> dict[Any, Any]:
    if not hasattr(source, "items"):
        raise EvalkitError(
            "A source is a mapping or Series from id to answer, a DataFrame with id and answer, a function of the item, "
            f"or a Model, not {type(source).__name__}. Read a file with load_answers or load_run."
        )
    answers = source if type(source) is dict else dict(source.items())
    if len(answers) < len(source):
        twice = source.index[source.index.duplicated()].unique()
        raise EvalkitError(f"There is more than one recorded answer for {join_limited(twice)}. Keep one for each id.")
    return answers


def _by_item(values: dict[Any, Any], items: list[Item]) -> list[Any]:
    """Look up each item's value. An id matches whether it is written 7 or "7"."""
    try:
        return [values[item["id"]] for item in items]
    except KeyError:
        by_text = {as_typed(key): value for key, value in values.items()}
        return [by_text.get(str(item["id"])) for item in items]
