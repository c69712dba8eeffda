"""Read what a retriever returned as passages, each {"id", "text"}, in rank order."""

import numbers
import re
from collections.abc import Container, Iterator
from typing import Any

from ...errors import EvalkitError, shorten
from ..utils.json_data import as_data, first_of, text_or_json

Passage = dict[str, Any]
ID_KEYS = ("id", "doc_id", "docid", "document_id", "chunk_id", "_id", "id_", "doc_uri", "source", "url", "uri", "path")
FILE_KEYS = ("file_name", "filename", "file_path", "source", "path")
_HOLDERS = ("node", "payload", "_source", "metadata", "extra_info")  # stores keep the text, id or file further down
_TEXT_KEYS = ("text", "page_content", "content", "contents", "passage", "chunk", "snippet", "body")
_HAS_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,4}$")
# One ASCII word, a file name, or a few characters of a script that has no spaces.
looks_like_id = re.compile(r"[!-~]+|[^\n]{1,100}\.(?:pdf|md|txt|html?|docx?)|[\w./#:-]{1,8}").fullmatch


def as_passages(sources: Any) -> list[Passage]:
    """Read ids, texts, records or (id, text) pairs, or a mapping from id to text or to score."""
    sources = as_data(sources)
    if not isinstance(sources, dict):
        return [_as_passage(source) for source in sources]
    if "text" in sources or "page_content" in sources:
        return [_as_passage(sources)]
    if isinstance(first_of(sources, ("ids", "documents", "hits", "matches", "results")), list):
        raise EvalkitError("The sources are a search's whole result. Give the list of passages in it.")
    if all(isinstance(score, numbers.Real) for score in sources.values()):
        scores = list(sources.values())
        if scores not in (sorted(scores), sorted(scores, reverse=True)):
            raise EvalkitError("The sources map ids to scores that are in no order. Sort them, the best first.")
    return [_as_passage(pair) for pair in sources.items()]


def names_of(passage: Passage) -> list[str]:
    """List what a passage answers to: its id, then its file's path and each end of it, as in a/b.md and b.md."""
    names = [name for name in (passage["id"], *_files_in(passage)) if name]
    paths = [re.split(r"[/\\]", name) for name in names if _HAS_SUFFIX.search(name)]
    return names + ["/".join(path[start:]) for path in paths for start in range(len(path))]


def _files_in(record: Passage) -> Iterator[str]:
    for key, value in record.items():
        if key in _HOLDERS and isinstance(value, dict):
            yield from _files_in(value)
        elif key in FILE_KEYS and isinstance(value, str):
            yield value


def name_among(passage: Passage, wanted: Container[str]) -> str | None:
    """Find the name by which a list of relevant passages knows this one: its text, its id or its file's name."""
    is_bare = len(passage) == 2 and "." not in str(passage["id"])  # it names no file, and looking takes time
    for name in (passage["text"], passage["id"]) if is_bare else (passage["text"], *names_of(passage)):
        if name in wanted:
            return str(name)
    return None


def _as_passage(given: object) -> Passage:
    if isinstance(given, str):
        return {"id": given, "text": None} if looks_like_id(given) else {"id": None, "text": given or None}
    if isinstance(given, tuple) and len(given) == 2:
        first, second = given
        if isinstance(second, numbers.Real):
            return _as_passage(first) | {"score": second}
        return (_as_passage(second) if not isinstance(second, str | list) else _text(second)) | {"id": str(first)}
    record = as_data(given)
    if isinstance(record, numbers.Integral):
        return {"id": str(record), "text": None}
    if not isinstance(record, dict):
        raise EvalkitError(f'Cannot read the source {shorten(repr(given), 80)}. Give {{"id": ..., "text": ...}}.')
    inner = as_data(first_of(record, _HOLDERS))
    places = [record, inner] if isinstance(inner, dict) else [record]
    name = next((found for place in places if (found := first_of(place, ID_KEYS)) is not None), None)
    text = next((found for place in places if (found := first_of(place, _TEXT_KEYS)) is not None), None)
    others = {key: value for key, value in record.items() if key not in ("id", *_TEXT_KEYS)}
    if name is None and text is None:
        return _text(others)
    return {**_text(text), "id": None if name is None else str(name), **others}


def _text(value: object) -> Passage:
    return {"id": None, "text": (text_or_json(value)) if value else None}
