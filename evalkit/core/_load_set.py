"""`load_set`: read an eval set from a file or a table."""

from ..engine.data._as_check import Item
from ..engine.files._column_map import ColumnMap, Columns
from ..engine.files._item_rows import ITEM_KEYS, QUESTION_KEYS, items_of
from ..engine.files._tables import Source, read_table
from ..engine.utils.gc import relaxed_gc


@relaxed_gc()  # a large set makes many objects and no garbage
def load_set(
    path: Source,
    *,
    columns: ColumnMap | None = None,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[Item]:
    """Load the items of a .csv, .tsv, .xlsx, .json, .jsonl, .yaml or .parquet file, a DataFrame, or any dicts.

    `columns` maps your headers or dotted paths to the kit's names, as in {"turns.0": "question"}. With `header=False`
    it maps positions, from 0. `sheet` is a workbook's sheet, or the dotted path to a list in JSON or YAML.
    """
    # A header must name the question. The other keys of an item are recognised in any case and spacing.
    names = Columns(expect=QUESTION_KEYS, known=ITEM_KEYS, columns=columns or {}, header=header)
    # Every format becomes the same thing: one dict for each row, and where in the file that row was.
    table = read_table(path, names, encoding, sheet)
    # Cells such as "14 days | unused" become values, and each item is checked and given an id.
    return items_of(table, path)
