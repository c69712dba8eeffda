"""Write Excel workbooks in which text stays text."""

import html
import io
import math
import numbers
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from ...errors import EvalkitError, shorten
from ..utils.json_data import is_blank
from ..utils.validate import require_at_most
from ._write import write_sealed

MAX_CELL_CHARACTERS = 32_767  # Excel's own limits
MAX_ROWS = 1_048_576
_TEXT, _NUMBER, _HEADER = 1, 2, 3  # the styles, in the order that they are added
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SURROGATE = re.compile("[\ud800-\udfff]")


def write_workbook(path: str | Path, sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    write_sealed(path, workbook_bytes(path, sheets), "report")


def workbook_bytes(path: str | Path, sheets: Mapping[str, Iterable[Sequence[object]]]) -> bytes:
    """Write each sheet's rows, the header first. Numbers and bools stay so, and text never becomes a formula or a link.

    XlsxWriter makes the workbook, and the cells are put in afterwards, since it takes five times as long over them.
    """
    import xlsxwriter

    empty, content, bodies = io.BytesIO(), io.BytesIO(), {}
    with xlsxwriter.Workbook(empty, {"in_memory": True}) as book:
        as_text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        styles = [as_text, book.add_format({"valign": "top"}), book.add_format({"num_format": "@", "bold": True})]
        for number, (name, given) in enumerate(sheets.items(), 1):
            sheet, rows = book.add_worksheet(name), list(given)
            require_at_most(len(rows), MAX_ROWS, f"rows for Excel in {path}", "Use .csv or .jsonl.")
            for column, cells in enumerate(zip_longest(*rows[:1000], fillvalue="")):
                width = min(max(8, *map(len, map(str, cells))), 60) + 2
                sheet.set_column(column, column, width, as_text)  # so that what is typed later stays text too
            for column, style in enumerate(styles):
                sheet.write_blank(0, column, None, style)  # a style is written only once a cell has it
            sheet.freeze_panes(1, 0)
            bodies[f"xl/worksheets/sheet{number}.xml"] = _sheet_data(rows, path)
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(content, "w") as archive:
        for part in parts.infolist():
            data = parts.read(part)
            if part.filename in bodies:
                head, tail = re.split(rb"<sheetData>.*</sheetData>", re.sub(rb"<dimension [^>]*>", b"", data))
                data = head + bodies[part.filename] + tail
            archive.writestr(part, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


def _sheet_data(rows: Sequence[Sequence[object]], path: str | Path) -> bytes:
    from xlsxwriter.utility import xl_col_to_name

    letters, lines = [xl_col_to_name(column) for column in range(max(map(len, rows), default=0))], []
    for number, cells in enumerate(rows, 1):
        lines.append(f'<row r="{number}">')
        opening = f'{number}" s="{_TEXT if number > 1 else _HEADER}" t="inlineStr"><is><t xml:space="preserve">'
        for letter, cell in zip(letters, cells, strict=False):
            if type(cell) is not str:
                if isinstance(cell, bool):
                    lines.append(f'<c r="{letter}{number}" s="{_NUMBER}" t="b"><v>{cell:d}</v></c>')
                    continue
                if isinstance(cell, float | int | numbers.Real) and math.isfinite(cell):
                    lines.append(f'<c r="{letter}{number}" s="{_NUMBER}"><v>{float(cell):.16G}</v></c>')
                    continue
                cell = "" if is_blank(cell) else str(cell)
            if len(cell) > MAX_CELL_CHARACTERS:
                raise EvalkitError(
                    f"Cannot write {path}, row {number}: {shorten(cell, 40)!r} does not fit. Excel holds "
                    f"{MAX_CELL_CHARACTERS:,} characters a cell. Use .csv or .jsonl."
                )
            if cell:
                if not cell.isprintable() or "_x" in cell:
                    cell = _SURROGATE.sub("\ufffd", _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", cell))
                lines.append(f'<c r="{letter}{opening}{html.escape(cell, quote=False)}</t></is></c>')
        lines.append("</row>")
    return f"<sheetData>{''.join(lines)}</sheetData>".encode()
