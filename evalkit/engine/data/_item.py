"""Validate eval-set items and bring them to one shape."""

import functools
import json
import numbers
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from ...errors import EvalkitError, shorten
from ..text._phrases import needle_of
from ..utils.json_data import is_blank, text_or_json, to_json
from ._as_check import Item, digest, field_key

if TYPE_CHECKING:
    import pandas as pd

EvalSet: TypeAlias = "Iterable[Mapping[str, Any]] | pd.DataFrame"
GRADING_KEYS = ("must", "must_not", "expected", "rubric", "checks")
CORE_KEYS = ("id", "question", *GRADING_KEYS)
_PHRASE_KEYS = ("must", "must_not")
_ALIASES = {"input": "question", "expected_output": "expected"}


class DuplicateId(EvalkitError):
    """Two items have the same id."""


def as_items(
    eval_set: EvalSet, place: Callable[[int], str] = lambda index: f"Item {index + 1}", *, copy: bool = True
) -> list[Item]:
    """Validate the items, and give each an id. `place` names a position for error messages.

    With `copy=False`, for a caller that changes no item, those that need no change may be the very dicts given.
    """
    records = records_of(eval_set)
    items = records if not copy and _are_valid(records) else []
    for raw in records[len(items) :]:
        try:
            item = as_item(raw)
            if "question" not in item:
                keys = ", ".join(item) or "blanks"
                raise EvalkitError(
                    f"it has no 'question', only {keys}. Add one, or name the key that holds it, as in load_set(..., "
                    "columns={'KEY': 'question'}). For a question that is empty on purpose, type (empty) in its "
                    "cell."
                )
        except EvalkitError as error:
            named = f" (id {raw['id']!r})" if isinstance(raw, Mapping) and raw.get("id") is not None else ""
            raise EvalkitError(f"{place(len(items))}{named}: {error}") from None
        items.append(item)
    _settle_ids(items, place)
    return items


def records_of(table: Any) -> list[Any]:
    """List the records of a pandas, Polars or Arrow table, or of any iterable."""
    if hasattr(table, "reset_index") and hasattr(table, "columns"):
        table = (table.reset_index() if table.index.name == "id" and "id" not in table else table).to_dict("records")
    elif method := getattr(table, "to_dicts", None) or getattr(table, "to_pylist", None):
        table = method()
    if isinstance(table, str | os.PathLike | Mapping) or not isinstance(table, Iterable):
        raise EvalkitError(
            f"An eval set is a list of dicts or a DataFrame, not {type(table).__name__}. Read a file with load_set."
        )
    return list(table)


def _are_valid(records: list[Any]) -> bool:
    """Tell whether `as_item` would change nothing. Looking at a column at a time is several times quicker."""
    if set(map(type, records)) != {dict}:
        return False
    layouts = set(map(tuple, records))
    try:
        if not all("question" in keys and _has_plain_keys(keys) for keys in layouts):
            return False
    except EvalkitError:
        return False
    for key in set(chain.from_iterable(layouts)):
        holders = records if len(layouts) == 1 else [record for record in records if key in record]
        if not _is_valid_column(key, list(map(itemgetter(key), holders))):
            return False
    return True


def _is_valid_column(key: str, values: list[Any]) -> bool:
    kinds = set(map(type, values))
    if key in _PHRASE_KEYS:
        if kinds == {list} and all(values):
            values = list(chain.from_iterable(values))
            kinds = set(map(type, values))
        return kinds == {str} and all(phrase[:1].isalnum() or needle_of(phrase) for phrase in set(values))
    if key not in CORE_KEYS:
        return kinds <= {str, int, bool, list, dict}
    if kinds == {int}:
        return key == "id"
    return kinds == {str} and key != "checks" and (key == "question" or all(values))


def as_item(raw: object) -> Item:
    """Validate and copy one item. A key with nothing in it is the same as no key."""
    if type(raw) is not dict and not isinstance(raw, Mapping):
        raise EvalkitError(f"an item must be a dict, not {shorten(repr(raw), 60)}.")
    item = dict(raw)
    if not _has_plain_keys(tuple(item)):
        item = _unpack_aliases(item)
    for key, value in tuple(item.items()):
        if type(value) is str and (value or key == "question") and key not in ("must", "must_not", "checks"):
            continue
        if key == "expected" or getattr(value, "ndim", 0):
            item[key] = value = _without_arrays(value)
        if is_blank(value) or (key in CORE_KEYS and isinstance(value, str | list | tuple) and not value):
            del item[key]
        elif key in _READERS:
            item[key] = _READERS[key](value, key)
    if type(chat := item.get("question")) is list and chat[-1]["role"] in ("assistant", "model"):
        item["question"], answer = _split_chat(chat)
        item["logged_answer" if "answer" in item else "answer"] = answer
    return item


def _without_arrays(value: Any) -> Any:
    """Turn NumPy arrays, as a frame read from Parquet holds them, into lists."""
    if getattr(value, "ndim", 0):
        value = value.tolist()
    if type(value) is dict:
        return {key: _without_arrays(entry) for key, entry in value.items()}
    return list(map(_without_arrays, value)) if type(value) is list else value


def _split_chat(chat: list[Item]) -> tuple[list[Item], object]:
    """Split a chat that ends with the assistant into a question (up to the user's last turn) and its answer."""
    asked = [at for at, turn in enumerate(chat) if turn["role"] in ("user", "human") and not _is_tool_result(turn)]
    if not asked:
        raise EvalkitError("its chat ends with the assistant and has no turn of the user, so it asks nothing.")
    question, answer = chat[: asked[-1] + 1], chat[asked[-1] + 1 :]
    is_text = len(answer) == 1 and isinstance(answer[0].get("content"), str) and not answer[0].get("tool_calls")
    return question, answer[0]["content"] if is_text else answer


def _is_tool_result(turn: Item) -> bool:
    blocks = turn["content"] if isinstance(turn.get("content"), list) else ()
    return any(isinstance(block, Mapping) and block.get("type") == "tool_result" for block in blocks)


@functools.lru_cache(maxsize=1024)
def _has_plain_keys(keys: tuple[object, ...]) -> bool:
    """Refuse a misspelt key, which would become metadata and leave a check unrun."""
    for key in keys:
        if not isinstance(key, str):
            raise EvalkitError(f"the key {key!r} is not text.")
        if (meant := likely_typo_of(key)) and not (meant in ("id", "question") and meant in keys):
            raise EvalkitError(f"the key {key!r} looks like {meant!r}. Correct it, or rename it if it is metadata.")
    return not any(key == "metadata" or key in _ALIASES for key in keys)


def likely_typo_of(key: str) -> str | None:
    """Find the item key that this one was probably meant to be."""
    if key in CORE_KEYS or key in (*_ALIASES, "rust", "just", "most", "dust", "mist", "cheeks", "chunks", "checked"):
        return None
    from rapidfuzz.distance import OSA

    letters = field_key(key)
    if letters.startswith("must") and (re.match(r"(?i:must)(not|n't)?([\W_\d]|[A-Z])", key) or "not" in letters):
        return "must_not" if letters.startswith(("mustnot", "mustnt")) else "must"
    for known in (*CORE_KEYS, "expected_output"):
        most_typos = 0 if known == "id" else 1  # too many short words are one letter from "id"
        if OSA.distance(letters, field_key(known)) <= most_typos:
            return known
    return None


def _unpack_aliases(item: Item) -> Item:
    item = {_ALIASES[key] if key in _ALIASES and _ALIASES[key] not in item else key: item[key] for key in item}
    asked = item.get("question")
    nested = [item.pop("metadata")] if isinstance(item.get("metadata"), Mapping) else []
    if isinstance(asked, Mapping):  # Langfuse's inputs are often a dict of template variables
        nested.append({key: value for key, value in asked.items() if key not in ("question", "messages")})
        item["question"] = asked.get("question") or asked.get("messages") or to_json(asked)
    for fields in nested:
        item |= {f"metadata_{key}" if key in item else key: value for key, value in fields.items()}
    _has_plain_keys(tuple(item))
    return item


def as_typed(value: object) -> str:
    """Write a value as text. pandas turns 7 into 7.0 in a column that has a gap."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(value: object, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise EvalkitError(f"{key!r} must hold text, not {shorten(repr(value), 60)}.")
    return as_typed(value)


def _id(value: object, key: str) -> str | int:
    text = _text(value, key)
    return int(text) if not isinstance(value, str) and text.lstrip("-").isdigit() else text


def _question(value: Any, key: str) -> object:
    if not isinstance(value, list | tuple):
        return _text(value, key)
    if not all(isinstance(m, Mapping) and "role" in m and m.keys() & {"content", "tool_calls", "parts"} for m in value):
        raise EvalkitError(
            "a 'question' that is a list must hold chat messages, each with 'role' and 'content'. To take one entry "
            "of a list, give load_set its path, such as turns.0, in columns=."
        )
    chat = list(map(dict, value))
    for message in chat:
        if "content" not in message and "parts" in message:  # Gemini's name for it
            message["content"] = message.pop("parts")
    return chat


def _phrases(value: Any, key: str, depth: int = 0) -> object:
    if type(value) is not str:
        if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
            if depth == 2 or not len(value):
                raise EvalkitError(f"{key!r} holds phrases, or non-empty lists of phrases of which any one will do.")
            return [_phrases(entry, key, depth + 1) for entry in value]
        value = _text(value, key)
    if not (value[:1].isalnum() or needle_of(value)):
        raise EvalkitError(f"{key!r} has an empty phrase, which every answer would contain. Remove it.")
    return value


def _rules(value: object, key: str) -> list[object]:
    specs = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(spec, str | Mapping) for spec in specs):
        raise EvalkitError("'checks' names rules as data. Pass functions to run_eval(checks=[...]) instead.")
    return specs


_READERS: dict[str, Callable[[Any, str], object]] = {
    "id": _id,
    "question": _question,
    "must": _phrases,
    "must_not": _phrases,
    "checks": _rules,
}


def _settle_ids(items: list[Item], place: Callable[[int], str]) -> None:
    """Make the ids that are missing. Stored runs pair by them, so how they are made must never change."""
    made = {index: made_id(item) for index, item in enumerate(items) if "id" not in item}
    uses = Counter(made.values())
    taken: Counter[str] = Counter()
    for index, new_id in made.items():
        if uses[new_id] > 1:  # the same question with other template variables is another item
            new_id = "q-" + digest(inputs_of({key: value for key, value in items[index].items() if key != "answer"}))
        taken[new_id] += 1
        items[index] = {"id": new_id if taken[new_id] == 1 else f"{new_id}-{taken[new_id]}", **items[index]}
    ids = [item["id"] for item in items]
    if len(set(map(type, ids))) > 1:
        ids = list(map(str, ids))
        items[:] = [item | {"id": text} for item, text in zip(items, ids, strict=True)]
    if len(set(ids)) == len(items):
        return
    first_use: dict[object, int] = {}
    for index, item in enumerate(items):
        if (first := first_use.setdefault(item["id"], index)) != index:
            raise DuplicateId(
                f"{place(index)}: duplicate id {item['id']!r} (see {place(first)}). Give each item its own id."
            )


def made_id(item: Item) -> str:
    """Make an id from the question alone, so that reordering rows or editing a check keeps it."""
    return "q-" + digest(question_text(item))


def question_text(item: Item) -> str:
    question = item.get("question", "")
    return text_or_json(question)


def inputs_of(item: Item) -> str:
    """Write out everything about an item that a source may have based its answer on."""
    return to_json(sorted((key, value) for key, value in item.items() if key not in GRADING_KEYS))


def item_hash(item: Item) -> str:
    """Hash the question, its images, and what is required of the answer. Stored in runs, so it must never change."""
    text = question_text(item)
    for key in GRADING_KEYS:
        if key in item:
            text += f"\0{key}\0{value_text(item[key])}"
    if "image_hash" in item and "image" in item:
        text += f"\0image\0{item['image_hash']}"
    return digest(text)


def value_text(value: object) -> str:
    """Return the same text for "a" and ["a"], and for 5 and "5", since file formats differ in these."""
    if isinstance(value, list):
        try:
            return "\x1f".join(value)
        except TypeError:
            pass
    return json.dumps(value, sort_keys=True, default=str) if isinstance(value, list | dict) else str(value)
