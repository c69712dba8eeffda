"""`save_set`: write an eval set, without losing what the file held."""

import json
import warnings
from pathlib import Path

from ..core._load_set import load_set
from ..engine.data._as_check import Item
from ..engine.data._images import paths_for_file
from ..engine.data._item import CORE_KEYS, EvalSet, as_items, question_text
from ..engine.files._cell_syntax import to_rows
from ..engine.files._delimited import delimited_bytes
from ..engine.files._item_rows import ANSWER_WORD, with_references
from ..engine.files._tables import SPREADSHEETS, format_of
from ..engine.files._write import atomic_write, write_sealed
from ..engine.utils.json_data import to_json
from ..errors import EvalkitError


def save_set(eval_set: EvalSet, path: str | Path) -> None:
    """Write the items in the format that the suffix names. The file is replaced atomically.

    A file that holds anything but an earlier version of this set, such as comments, other sheets, recorded answers or
    another set, is first copied to NAME.bak.SUFFIX.
    """
    suffix, items = format_of(path), _as_saved(as_items(eval_set, copy=False), path)

    def is_earlier_version(file: Path) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                old = _as_saved(load_set(file), file)
        except EvalkitError:
            return False
        return _carries_on(old, items) and (suffix == ".xlsx" or _content(old, suffix) == file.read_bytes())

    if suffix == ".xlsx":
        from ..engine.files._xlsx import workbook_bytes

        content = workbook_bytes(path, {"Sheet1": to_rows(json.loads(to_json(items)))})
        return write_sealed(path, content, "set", is_earlier_version)
    with atomic_write(path, is_own=is_earlier_version) as draft:
        draft.write_bytes(_content(items, suffix))


def _as_saved(items: list[Item], path: str | Path) -> list[Item]:
    """Leave out an `expected` that loading fills from another column. The copy would hide later edits of that column."""
    bare = [{key: item[key] for key in item if key != "expected"} for item in items]
    return paths_for_file(bare if with_references(bare) == items else items, path)


def _carries_on(old: list[Item], new: list[Item]) -> bool:
    """Tell whether the new items share a question with the old, and keep their answers and their own columns."""
    asked, keys = set(map(question_text, new)), set(CORE_KEYS).union(*new)
    shared = [item for item in old if question_text(item) in asked]
    answer_keys = list(filter(ANSWER_WORD.search, keys.union(*old)))

    def answers(items: list[Item]) -> set[str]:
        return {str(item[key]) for key in answer_keys for item in items if key in item}

    return (bool(shared) or not old) and answers(old) <= answers(new) and all(item.keys() <= keys for item in shared)


def _content(items: list[Item], suffix: str) -> bytes:
    if suffix == ".parquet":
        raise EvalkitError("Parquet files are only read. Save the set as .jsonl, .csv or .xlsx.")
    if suffix in SPREADSHEETS:
        return delimited_bytes(to_rows(json.loads(to_json(items))), suffix)  # JSON drops NumPy's and pandas' types
    if suffix in (".yaml", ".yml"):
        from ..engine.files._yaml import yaml_text

        text = yaml_text(json.loads(to_json(items)))
    elif suffix == ".json":
        text = "[\n" + ",\n".join(map(to_json, items)) + "\n]\n"
    else:
        text = "".join(to_json(item) + "\n" for item in items)
    return text.encode("utf-8", "backslashreplace")
