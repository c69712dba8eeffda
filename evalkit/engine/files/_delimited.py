"""Read and write CSV and TSV text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from ._file_bytes import MAX_FILE_BYTES
from ._headers import TABBED, Header, Score, find_separator

_FORMULA = re.compile(r"'*(\t|\s*[=+@-](?![\d.]+\Z))|'*\s*[=@]")


def delimited_rows(text: str, suffix: str, score: Score) -> tuple[Iterator[list[str]], Header]:
    """Split text into rows of cells, and find its header."""
    csv.field_size_limit(MAX_FILE_BYTES)
    mark, header = find_separator(text, score, "\t,;" if suffix in TABBED else ",;\t")
    cells = header.cells
    spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])  # typed as "id, question"
    quote = None if mark == "\t" and _has_bare_quotes(text, header) else '"'
    if quote and re.search(rf'" +(?:{mark}|$)', text, re.MULTILINE):  # drop spaces after a cell's closing quote
        quoted_cell = rf'(?<![^{mark}\n]) *"(?:[^"]++|"")*+"'
        text = re.sub(rf"({quoted_cell}) *(?={mark}|$)", r"\1", text, flags=re.MULTILINE)
    grid: Iterator[list[str]] = csv.reader(
        io.StringIO(text), delimiter=mark, skipinitialspace=spaced, strict=True, quotechar=quote
    )
    if re.search(r"'[\s=+@-]*[\t=+@-]", text):
        grid = map(_unguarded, grid)
    return grid, header


def _unguarded(cells: list[str]) -> list[str]:
    """Remove the apostrophe that keeps a formula from running."""
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]


def _has_bare_quotes(text: str, header: Header) -> bool:
    """Tell whether each line of a TSV is a row, and reading its quotes as CSV does would fail or join rows."""
    if '"' not in text:
        return False
    lines = [line for line in text.split("\n")[header.position :] if line.strip()]
    tabs = lines[0].count("\t") if lines else 0
    if (header.score and '"' in lines[0]) or not all(min(1, tabs) <= line.count("\t") <= tabs for line in lines):
        return False
    try:
        rows = list(csv.reader((line + "\n" for line in lines), delimiter="\t", strict=True))
    except csv.Error:
        return True
    return any(len(row) > tabs + 1 or any("\t" in cell and "\n" in cell for cell in row) for row in rows)


def delimited_bytes(rows: Sequence[Sequence[str]], suffix: str) -> bytes:
    """Write rows as CSV or TSV, in which an apostrophe keeps a formula from running."""
    tabbed = suffix in TABBED
    has_tabs = tabbed and any("\t" in cell for row in rows for cell in row)  # a quoted header says that quotes count
    text = io.StringIO(newline="")
    writer = csv.writer(
        text, delimiter="\t" if tabbed else ",", quoting=csv.QUOTE_ALL if has_tabs else csv.QUOTE_MINIMAL
    )
    for row in rows:
        writer.writerow(["'" + cell if _FORMULA.match(cell) else cell for cell in row])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
