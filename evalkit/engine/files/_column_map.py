"""Turn a file's own headers, dotted paths and positions into the names that the caller reads."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from ...errors import EvalkitError, join_limited, shorten
from .. import replies
from ..utils.validate import require_type
from ._headers import normalize_header
from ._json_files import parsed_or_text

ColumnMap: TypeAlias = Mapping[Any, str]  # from a header, a dotted path or a position to one of the kit's names
USUAL_QUESTIONS = (
    *("prompt", "query", "user_input", "user_query", "user_message", "questions", "inputs", "instruction", "problem"),
    *("messages", "質問", "質問文", "問題", "問題文", "問い合わせ"),
)
_USUAL = frozenset(map(normalize_header, USUAL_QUESTIONS))


class Columns:
    """A header must hold a name in `expect`. Those and the names in `known` match in any case and spacing."""

    def __init__(self, expect: Sequence[str], known: Sequence[str], columns: ColumnMap, header: bool) -> None:
        if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns.values()):
            raise EvalkitError("columns maps your headers to the kit's names, as in columns={'Prompt': 'question'}.")
        require_type(header, bool, "The header row is found by its names, so header must be True or False")
        if header and any(isinstance(theirs, int) for theirs in columns):
            raise EvalkitError("Positions in columns= are for a file with no header row. Add header=False.")
        self.expect, self.header, self.seen = expect, header, dict[str, None]()
        self.optional, self.absent = False, set[str]()  # an optional entry of `columns` may be absent from the file
        self.given = {self.title(theirs): ours for theirs, ours in columns.items()}
        self._mapped = {normalize_header(theirs): ours for theirs, ours in self.given.items()}
        self._spellings = {normalize_header(name): name for name in (*known, *expect)} | self._mapped
        heads = {normalize_header(path.split(".")[0]): ours for path, ours in self.given.items()}
        self._in_header = self._spellings | heads | self._mapped  # a path's first step marks a header too
        self.names = functools.cache(self._names)

    def title(self, column: str | int) -> str:
        """Return the header of a column. In a file with no header, position 2 is called column_2."""
        return str(column) if self.header else re.sub(r"^\d+", r"column_\g<0>", str(column))

    def name(self, cell: str) -> str:
        return self._spellings.get(normalize_header(cell)) or cell.strip()

    def _names(self, cells: tuple[str, ...]) -> tuple[str, ...]:
        self.seen |= dict.fromkeys(cells)
        case = str.lower if "".join(cells).isupper() else str  # a header all in capitals is only a style
        names = [self.name(case(cell)) or f"column_{number}" for number, cell in enumerate(cells, 1)]
        uses = Counter(names)
        for at, (cell, name) in enumerate(zip(cells, names, strict=True)):
            if uses[name] > 1 and name in self.given.values() and normalize_header(cell) not in self._mapped:
                names[at] = f"original_{name}"  # the column that the user chose takes its place
        uses = Counter(names)
        if twice := [cell for cell, name in zip(cells, names, strict=True) if uses[name] > 1]:
            raise ValueError(f"the columns {join_limited(map(repr, twice))} mean the same. Rename or remove one")
        return tuple(names)

    def score(self, cells: Sequence[str]) -> int:
        """Count the known names in a row, or give 0 if it has none that is expected."""
        spellings = [normalize_header(cell) for cell in cells if len(cell) < 200]
        names = set(map(self._in_header.get, spellings))
        is_title = len(cells) > 1 and not any(cells[1:])
        if "question" in self.expect and not is_title and not _USUAL.isdisjoint(spellings):
            names.add("question")
        return 0 if names.isdisjoint(self.expect) else len(names - {None})

    def complete(self, records: list[dict[str, Any]], place: object) -> None:
        """Follow the dotted paths, and take a usual name for `question`."""
        present, names = set(map(normalize_header, self.seen)), set(map(self.name, self.seen))
        for theirs, ours in self.given.items():
            if normalize_header(theirs) in present:
                continue
            values = self.values_at(theirs, records) if "." in theirs else []
            if any(value is not None for value in values):
                names.add(ours)
                for fields, value in zip(records, values, strict=True):
                    if ours in fields:
                        fields[f"original_{ours}"] = fields[ours]
                    fields[ours] = value
            elif self.optional:
                self.absent.add(theirs)
            else:
                raise EvalkitError(
                    f"{place} has no column {theirs!r} for columns=; it has {paths_in(records)}. "
                    "columns= maps your headers to the kit's names, not the other way round."
                )
        if not names.isdisjoint(self.expect):
            return
        usual = [name for name in self.names(tuple(self.seen)) if normalize_header(name) in _USUAL]
        if "question" not in self.expect or len(usual) != 1:
            raise self.lacking(place, records)
        for index, fields in enumerate(records):
            records[index] = {"question" if key == usual[0] else key: value for key, value in fields.items()}

    def values_at(self, path: str, records: Sequence[dict[str, Any]]) -> list[Any]:
        """Return each record's value in a column or at a dotted path, or None where it has none."""
        present = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, records))))
        keys = {normalize_header(cell): self.name(cell) for cell in self.seen}
        keys |= {normalize_header(key): key for key in present}
        steps = path.split(".")
        for size in range(len(steps), 0, -1):  # a header may itself hold dots
            head, rest = ".".join(steps[:size]), steps[size:]
            if key := head if head in present else keys.get(normalize_header(head)):
                return [follow(fields.get(key), rest) for fields in records]
        return [None] * len(records)

    def lacking(self, place: object, records: Sequence[Mapping[str, Any]]) -> Exception:
        """Say that the expected column is not there, and list those that are."""
        wanted = "question" if "question" in self.expect else self.expect[0]
        return EvalkitError(
            f"{place} has no {wanted!r} column; it has {paths_in(records)}. Name one so, or pass "
            f"columns={{YOURS: {wanted!r}}}. If there is no header row, pass header=False, "
            f"columns={{POSITION: {wanted!r}}}, counting from 0."
        )


def follow(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, str):
        value = parsed_or_text(value)
    if isinstance(value, (dict, Mapping)):
        for size in range(1, len(steps) + 1):  # a key may itself hold dots
            if (key := ".".join(steps[:size])) in value:
                return follow(value[key], steps[size:])
    elif not isinstance(value, str) and hasattr(value, "__len__") and steps[0].removeprefix("-").isdecimal():
        return follow(value[int(steps[0])], steps[1:]) if -len(value) <= int(steps[0]) < len(value) else None
    return None


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Return the dotted path to each plain value in a record. A list gives two entries at most.

    A chat or a response counts as one value, since one part of it may be the user's words or the reasoning.
    """
    value = parsed_or_text(value) if isinstance(value, str) else value
    if not value or not isinstance(value, Mapping | list) or (path and replies.is_known_format(value)):
        yield path, value
        return
    entries: Iterable[tuple[Any, Any]] = value.items() if isinstance(value, Mapping) else enumerate(value[:2])
    if isinstance(value, list) and not isinstance(value[0], Mapping | list):
        yield path, value  # the whole list comes first, as one entry of it would drop the other phrases
    for key, entry in entries:
        yield from leaves(entry, f"{path}.{key}" if path else str(key))


def paths_in(records: Sequence[Mapping[str, Any]]) -> str:
    paths = dict.fromkeys(path for fields in records[:20] for path, _ in leaves(fields) if path)
    return join_limited((repr(shorten(path, 60)) for path in paths), 20) or "none"
