"""Read Excel workbooks as rows of the text that their cells show."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...errors import EvalkitError
from ._cell_syntax import Converted, Formatted, Uncomputed
from ._file_bytes import read_bytes, require_small

MAX_CELLS = 20_000_000
_BUILT_IN_FORMATS = {"0": "General", "1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%"}
_BUILT_IN_FORMATS |= {"37": "#,##0;", "38": "#,##0;", "39": "#,##0.00;", "40": "#,##0.00;", "49": "@"}
_PLAIN_FORMATS = ("general", "@")
_LITERAL = r'(?:"[^"]*"|\\.|_.|\[\$[^\]]*\]|[^\w#?.,;"\\\[*@/]|[^\x00-\x7f])*'
_NUMBER_FORMAT = re.compile(f"({_LITERAL})((?:#,##)?0+)(?:\\.(0+))?({_LITERAL})(?:;.*)?")
_NUMBER_CELL = re.compile(rb'<(?:\w+:)?c\b(?![^>]* t="(?:s|inlineStr)")([^>]*)(?<!/)>(.*?)</(?:\w+:)?c>', re.DOTALL)
_FORMULA = re.compile(rb"<(?:\w+:)?f[ />]")


def read_workbook(path: str | Path) -> dict[str, list[list[str]]]:
    """Read the rows of each visible sheet, from row 1."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data, grids = read_bytes(path), {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_small(path, sum(part.file_size for part in archive.infolist()))
            book, parts = CalamineWorkbook.from_filelike(io.BytesIO(data)), _sheet_parts(archive)
            for sheet in book.sheets_metadata:
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
                    _require_compact(xml := archive.read(parts[sheet.name]), path)
                    cells = book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                    grids[sheet.name] = _rows_of(cells, _special_cells(xml, archive))
    except (CalamineError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, ElementTree.ParseError) as error:
        raise EvalkitError(f"Cannot read {path} as a workbook ({error}). Save it as .xlsx with no password.") from None
    return grids


def _elements(archive: zipfile.ZipFile, part: str, path: str) -> list[dict[str, str]]:
    if part not in archive.namelist():
        return []
    found = ElementTree.fromstring(archive.read(part)).iterfind(path)
    return [{name.rpartition("}")[2]: value for name, value in element.items()} for element in found]


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    targets = {link["Id"]: link["Target"] for link in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    sheets = _elements(archive, "xl/workbook.xml", "{*}sheets/*")
    return {sheet["name"]: "xl/" + targets[sheet["id"]].removeprefix("/xl/") for sheet in sheets}


def _require_compact(sheet_xml: bytes, path: str | Path) -> None:
    """The reader fills in a sheet's whole rectangle, so one stray cell far away would take all the memory."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    if filled := re.findall(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', sheet_xml):
        column = max({letters for letters, _ in filled}, key=lambda letters: (len(letters), letters)).decode()
        row = max(int(number) for _, number in filled)
        if row * (xl_cell_to_rowcol(f"{column}1")[1] + 1) > MAX_CELLS:
            raise EvalkitError(
                f"{path} has a sheet that reaches column {column} and row {row:,}; the limit is {MAX_CELLS:,} cells. "
                "Delete stray cells, or save it as CSV."
            )


def _special_cells(xml: bytes, archive: zipfile.ZipFile) -> Iterator[tuple[tuple[int, int], str | None]]:
    """Find what the reader leaves out: each formatted number's format, and None for a formula with no value."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    own = {each["numFmtId"]: each["formatCode"] for each in _elements(archive, "xl/styles.xml", "{*}numFmts/*")}
    codes = _BUILT_IN_FORMATS | own
    formats = [
        codes.get(style.get("numFmtId", "0"), "?") for style in _elements(archive, "xl/styles.xml", "{*}cellXfs/*")
    ]
    if all(code.lower() in _PLAIN_FORMATS for code in formats) and not _FORMULA.search(xml):
        return
    # A program that cannot calculate stores nothing or 0, and asks Excel to calculate when it opens the file.
    stale = any(
        each.get("fullCalcOnLoad") in ("1", "true") for each in _elements(archive, "xl/workbook.xml", "{*}calcPr")
    )
    for attributes, content in _NUMBER_CELL.findall(xml):
        cell, stored = dict(re.findall(r'(\w+)="([^"]*)"', attributes.decode())), re.search(rb"v>([^<]+)</", content)
        is_empty_text = cell.get("t") == "str" and not stale
        if _FORMULA.search(content) and ((stale and stored[1] == b"0") if stored else not is_empty_text):
            yield xl_cell_to_rowcol(cell["r"]), None
        elif formats and (code := formats[int(cell.get("s", 0))]).lower() not in _PLAIN_FORMATS:
            yield xl_cell_to_rowcol(cell["r"]), code


def _rows_of(sheet: Any, special: Iterator[tuple[tuple[int, int], str | None]]) -> list[list[str]]:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_text, row)) for row in cells]
    for (row, column), code in special:
        if code is None:
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = Uncomputed("a formula with no stored value")
        elif row < len(cells) and column < len(cells[row]) and type(cells[row][column]) in (int, float):
            rows[row][column] = _as_shown(cells[row][column], code)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():  # a cell merged downwards holds for each row
        for merged in rows[top + 1 : bottom + 1]:
            merged[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return (Converted if abs(cell) >= 1e15 else str)(f"{cell:.15g}")
    return (
        Converted(cell)
        if isinstance(cell, datetime.date | datetime.time | datetime.timedelta)
        else Uncomputed(cell.value)
    )


def _as_shown(number: float, code: str) -> str:
    """Apply a format of digits between literal text. With any other format, or one that rounds, return `Converted`."""
    stored = f"{number:.15g}"
    if not (parts := _NUMBER_FORMAT.fullmatch(code)) or abs(number) >= 1e15 or (number <= 0 and ";" in code):
        return Converted(stored)
    before, integer_part, decimals, after = parts.groups("")
    size = abs(number) * (100 if "%" in re.sub(r'"[^"]*"|\\.', "", code) else 1)
    if abs(round(size, len(decimals)) - size) > 1e-13 * size:
        return Converted(stored)
    width = integer_part.count("0") + len(decimals) + bool(decimals)
    digits = f"{size:0{width}{',' if ',' in integer_part else ''}.{len(decimals)}f}"
    before, after = (re.sub(r'"([^"]*)"|\\(.)|_.|\[\$([^\]-]*)[^\]]*\]', r"\1\2\3", text) for text in (before, after))
    shown = Formatted(f"{'-' if number < 0 else ''}{before}{digits}{after}".strip())
    shown.stored = stored
    return shown
