"""Read a user's documents, and cut them into passages to draft questions from."""

import glob
import itertools
import os
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..engine.files._file_bytes import read_text
from ..errors import EvalkitError, shorten

Documents: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[Any, str]
PASSAGE_BYTES = 1000  # about 300 tokens, in English as in Japanese
_SUFFIXES = (".md", ".txt")
_PLACES_TO_CUT = [  # the best first
    re.compile(r"\n(?=#+ )"),  # before a heading: "# Returns"
    re.compile(r"(?<=[.!。！])[ \t]*\n\s*\n"),  # after a paragraph, but not after a title or an FAQ's question
    re.compile(r"[.!](?=\s)|[。！]"),  # after a sentence
    re.compile(r"\n"),
    re.compile(r"\s"),
]
_TERM = re.compile(
    r"""(?=(
      [\u0e00-\u0e7f\u3040-\ud7af]{2}        # any two characters of Thai, Japanese, Chinese or Korean
    | (?<![^\W\u3040-\ud7af]) \w{1,4}        # or the start of a word, so that "ship" finds "shipping"
    ))""",
    re.VERBOSE,
)
_COMMON = 200  # a term in more passages than this tells none of them apart
_PATH = re.compile(r"[!-~]+\.[a-z]{2,5}|.+\.(md|txt|rst|html?|pdf|docx?)", re.IGNORECASE)


class Passage(NamedTuple):
    id: str  # its document's, since that is what an app's search returns
    text: str


def read_passages(documents: Documents, seed: int) -> list[Passage]:
    """List the passages in a shuffled order that takes one from each document in turn."""
    shuffle = random.Random(seed).shuffle
    by_document = [[Passage(name, part) for part in _cut(text)] for name, text in _texts(documents).items()]
    for passages in by_document:
        shuffle(passages)
    shuffle(by_document)
    turns = sorted(itertools.chain.from_iterable(map(enumerate, by_document)), key=lambda pair: pair[0])
    if not turns:
        raise EvalkitError("The documents hold no text to draft from.")
    return list({passage.text: passage for _, passage in turns}.values())  # a repeated footer counts once


class PassageSearch:
    """Finds the passages that share the rarest words with a question."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._holders: defaultdict[str, list[Passage]] = defaultdict(list)
        for passage in passages:
            for term in set(_TERM.findall(passage.text.casefold())):
                self._holders[term].append(passage)

    def closest(self, question: str, count: int) -> list[Passage]:
        scores = Counter(dict.fromkeys(self._passages[:count], 0))
        for term in dict.fromkeys(_TERM.findall(question.casefold())):
            if 0 < len(holders := self._holders[term]) <= _COMMON:
                scores.update(dict.fromkeys(holders, len(self._passages) // len(holders)))
        return [passage for passage, _ in scores.most_common(count)]


def _texts(documents: Documents) -> dict[str, str]:
    if isinstance(documents, str | os.PathLike):
        return _read_files(Path(documents).expanduser())
    if hasattr(documents, "columns") or not isinstance(documents, Iterable):
        raise EvalkitError("documents is a folder, a glob, a list of texts, or a dict from id to text.")
    texts = {}
    for name, text in documents.items() if hasattr(documents, "items") else enumerate(documents):
        if isinstance(text, os.PathLike) or (isinstance(text, str) and (os.path.exists(text) or _PATH.fullmatch(text))):
            texts[str(name) if isinstance(documents, Mapping) else Path(text).as_posix()] = read_text(Path(text))
        elif isinstance(text, str):
            texts[str(name)] = text
        else:
            raise EvalkitError(f"Document {name!r} must be text, not {shorten(repr(text), 60)}.")
    return texts


def _read_files(path: Path) -> dict[str, str]:
    """Read a folder, a file or a glob. A file's id is its path from the folder, or from where the glob starts."""
    if os.path.isdir(path):
        root, pattern = path, "**/*"
    elif os.path.isfile(path):
        root, pattern = path.parent, glob.escape(path.name)
    else:
        root = next((folder for folder in path.parents if os.path.isdir(folder)), Path())
        pattern = str(path.relative_to(root))
    names = sorted(
        name for name in glob.glob(pattern, root_dir=root, recursive=True) if name.lower().endswith(_SUFFIXES)
    )
    if not names:
        raise EvalkitError(
            f"Found no .md or .txt file in {shorten(str(path), 100)!r}. Name a folder or a glob. For other kinds of "
            "file, or for the text itself, pass a list of texts or a dict from id to text."
        )
    return {Path(name).as_posix(): read_text(root / name) for name in names}


def _cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        part = text[start : start + PASSAGE_BYTES].encode(errors="replace")[:PASSAGE_BYTES].decode(errors="ignore")
        if start + len(part) < len(text):
            for place in _PLACES_TO_CUT:
                if ends := [found.end() for found in place.finditer(part, len(part) // 3)]:
                    part = part[: ends[-1]]
                    break
        start += len(part)
        if any(map(str.isalnum, part)):
            yield part.strip()
