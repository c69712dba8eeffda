"""Read and write eval-set files."""

import json
from pathlib import Path
from typing import Any

from ..disk import replacing
from ..errors import EvalkitError
from ..grading.outcomes import Item
from ..grading.replies import to_json
from .items import EvalSet, as_items


def _rows(path: str | Path) -> list[Any]:
    try:
        text = Path(path).read_text("utf-8-sig")
        if Path(path).suffix == ".json":
            return list(json.loads(text))
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise EvalkitError(f"Cannot read {path}: {error}") from None


def load_set(path: str | Path) -> list[Item]:
    return as_items(_rows(path), lambda index: f"{path}, item {index + 1}")


def load_answers(path: str | Path) -> dict[str, Any]:
    return {str(row["id"]): row["answer"] for row in _rows(path)}


def save_set(eval_set: EvalSet, path: str | Path) -> None:
    items = as_items(eval_set)
    text = to_json(items) if Path(path).suffix == ".json" else "\n".join(map(to_json, items))
    with replacing(path) as draft:
        draft.write_text(text + "\n", "utf-8")
