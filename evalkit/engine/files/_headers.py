"""Find the header and the separator of a table, and fold a column's name."""

import csv
import functools
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

TABBED = (".tsv", ".txt")  # Excel saves UTF-16 as .txt
Score = Callable[[Sequence[str]], int]  # how many known names a row holds, or 0 if it lacks the one that is needed
_HEADER_WITHIN = 50  # rows
_REFERENCE = re.compile(
    "(?:reference|ideal|gold|golden|groundtruth|expected|correct|best|target)(?:answer|response|output)s?"
    "|reference|ideal|truth|groundtruths?|正解|正答|模範[解回]答|(?:想定|期待する|期待される)回答"
)


class Header(NamedTuple):
    """A score of 0 means that no header was found. The cells are then those of the table's first row."""

    score: int
    position: int  # the number of rows above it
    cells: list[str]


@functools.lru_cache(maxsize=1024)
def normalize_header(name: str) -> str:
    """Drop a header's case, width, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def is_reference(name: str) -> bool:
    """Tell whether a column has a usual name for the right answer. A bare "Answer" may be the app's, so it has not."""
    return bool(_REFERENCE.fullmatch(normalize_header(name)))


def find_header(rows: Iterable[list[str]], score: Score) -> Header:
    """Find the header below any titles. A data row is never taken for it, whatever its cells spell."""
    top = list(islice(rows, _HEADER_WITHIN))
    widths = [sum(map(bool, map(str.strip, cells))) for cells in top]
    best, best_width = None, 0
    for position, (cells, width) in enumerate(zip(top, widths, strict=True)):
        if width <= best_width or not (known := score(cells)):
            continue
        if best and known <= best.score and not (best_width == 1 and best.cells[0]):  # a lone first cell is a title
            continue
        as_wide = sum(above >= width for above in widths[:position])  # a title is narrower than its table
        stands_out = 2 * known > width and (as_wide == 1 or not widths[position - 1])
        if stands_out or not as_wide:
            best, best_width = Header(known, position, cells), width
    if best or not any(widths):
        return best or Header(0, 0, [])
    first = next(position for position, width in enumerate(widths) if 2 * width > max(widths))
    return Header(0, first, top[first])


def find_separator(text: str, score: Score, separators: str = ",;\t|") -> tuple[str, Header]:
    """Find what separates the cells of delimited text, and its header. The first separator wins a tie."""

    def fit(separator: str) -> tuple[tuple[int, int], Header]:
        rows = list(islice(csv.reader(io.StringIO(text[:130_000]), delimiter=separator), _HEADER_WITHIN))
        header = find_header(rows, score)
        alike = Counter(len(cells) for cells in rows if len(cells) > 1)
        return (header.score, len(header.cells) if header.score else max(alike.values(), default=0)), header

    fits = {separator: fit(separator) for separator in separators}
    separator = max(fits, key=lambda separator: fits[separator][0])
    return separator, fits[separator][1]
