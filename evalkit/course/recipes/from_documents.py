"""A simulated model for `sets.draft`. It knows the shop's help pages, and makes the mistakes that real writers make."""

import json
import re
from collections import ChainMap
from pathlib import Path

from ...errors import EvalkitError
from ..folder import read_data
from ..shop import Shop

_TEXT = read_data("recipes/from_documents")
_QUESTIONS = _TEXT["questions"]  # for each page, the questions that it writes and their facts
_ANSWERS = ChainMap(_TEXT["answers_on_reading"], *_QUESTIONS.values())


def help_pages() -> Path:
    """Write the shop's policy as a folder of Markdown files, and return the folder."""
    folder = Path("my_work/shop_help")
    folder.mkdir(parents=True, exist_ok=True)
    for title, text in Shop().policy.items():
        (folder / f"{title.replace(' ', '_')}.md").write_text(f"# {title.capitalize()}\n\n{text}\n", "utf-8")
    return folder


def practice_writer(prompt: str) -> str:
    """Reply to each kind of prompt that `sets.draft` sends."""
    data = json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])
    if "passages" not in data:
        return json.dumps({"questions": [{"question": opening + data["question"]} for opening in _TEXT["openings"]]})
    if "question" in data:
        fact = _ANSWERS.get(re.sub("|".join(_TEXT["openings"]), "", data["question"]))
        return f"{fact}." if fact else "NOT COVERED"
    if not all(Path(passage["from"]).stem in _QUESTIONS for passage in data["passages"]):
        raise EvalkitError("The practice writer knows only the shop's pages. Pass a real model, as ek.Model(...).")
    if "key terms" not in prompt:
        return json.dumps({"questions": [{"question": question} for question in _TEXT["not_on_any_page"]]})
    records = [
        {"passage": passage["passage"], "question": question, "term": fact}
        for passage in data["passages"]
        for question, fact in _QUESTIONS[Path(passage["from"]).stem].items()
        if question not in data["already_asked"]
    ]
    return json.dumps({"questions": records})
