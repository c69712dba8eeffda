"""Find which item each recorded answer belongs to, where the answers have no ids."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..data._as_check import Item
from ..data._images import images_of
from ..data._item import question_text, value_text
from ..text._fold import fold


def match_rows(items: Sequence[Item], rows: Sequence[Item], column: str) -> dict[str, str]:
    """Find the row of each item by its question, and among equal questions by the other columns that both have."""
    written = {path for row in rows if "image" in row for path in images_of(row)}
    if written:
        items = [_with_paths_as_written(item, written) for item in items]
        rows = [_with_paths_as_written(row, written) for row in rows]
    matches, twins = {}, None
    answers = _by_question(rows)
    for question, asked in _by_question(items).items():
        answered = answers[question]
        if len(asked) == len(answered) == 1:
            matches[str(asked[0]["id"])] = str(answered[0]["id"])
        elif asked and answered:
            twins = _twin_columns(items, rows, column) if twins is None else twins
            matches |= _match_equal_questions(asked, answered, twins)
    return matches


def _by_question(records: Sequence[Item]) -> defaultdict[str, list[Item]]:
    groups = defaultdict(list)
    for record in records:
        groups[fold(question_text(record))].append(record)
    return groups


def _with_paths_as_written(record: Item, written: set[str]) -> Item:
    """Take off the folder that `load_set` put before each image's path, so that it reads as in the answers' file."""
    paths = []
    for path in images_of(record):
        endings = (path.split("/", count)[-1] for count in range(path.count("/") + 1))
        paths.append(next((ending for ending in endings if ending in written), path))
    return record | {"image": paths}


def _twin_columns(items: Sequence[Item], rows: Sequence[Item], column: str) -> list[tuple[str, str]]:
    """Pair the columns that have the same name or the same values. The answer's own column is never used to match."""
    ours, theirs = set[str]().union(*items) - {"id", "answer"}, set[str]().union(*rows) - {"id", "answer", column}
    twins = [(key, key) for key in ours & theirs]
    renamed = {key: _values(rows, key) for key in theirs - ours}
    for key in ours - theirs if renamed else ():
        held = _values(items, key)
        twins += [(key, other) for other in renamed if held <= renamed[other]]
    return twins


def _values(records: Sequence[Item], key: str) -> set[tuple[str, str]]:
    return set(zip(map(question_text, records), _texts(records, key), strict=True))


def _texts(records: Sequence[Item], key: str) -> list[str]:
    return [value_text(record.get(key)) for record in records]


def _match_equal_questions(items: list[Item], rows: list[Item], twins: list[tuple[str, str]]) -> dict[str, str]:
    """Match by the twin columns, and then in order. Where the counts differ, only equal generated ids match."""
    our_columns, their_columns = [], []
    for our_key, their_key in twins:
        ours, theirs = _texts(items, our_key), _texts(rows, their_key)
        fewer, more = map(Counter, sorted((ours, theirs), key=len))
        if fewer <= more:  # skip a column that was edited on one side
            our_columns.append(ours)
            their_columns.append(theirs)
    row_ids, matches = _ids_by_cells(rows, their_columns), dict[str, str]()
    for cells, ids in _ids_by_cells(items, our_columns).items():
        if len(ids) == len(row_ids[cells]):
            matches.update(zip(ids, row_ids[cells], strict=True))
        else:
            matches |= dict.fromkeys(set(ids) - set(row_ids[cells]), "")
    return matches


def _ids_by_cells(records: list[Item], columns: list[list[str]]) -> defaultdict[tuple[str, ...], list[str]]:
    ids = defaultdict(list)
    for record, *cells in zip(records, *columns, strict=True):
        ids[tuple(cells)].append(str(record["id"]))
    return ids
