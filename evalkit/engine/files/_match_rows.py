"""Find which item each recorded answer belongs to, where the answers have no ids."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..data._as_check import Item
from ..data._images import images_of
from ..data._item import question_text, value_text
from ..text._fold import fold


def match_rows(items: Sequence[Item], rows: Sequence[Item], column: str) -> dict[str, str]:
    """Find the row of each item by its question, and among equal questions by the other columns that both have."""
    if written := {path for row in rows if "image" in row for path in images_of(row)}:
        items, rows = ([_with_paths_as_written(record, written) for record in side] for side in (items, rows))
    groups: defaultdict[str, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for side, records in enumerate((items, rows)):
        for record in records:
            groups[fold(question_text(record))][side].append(record)
    matches, twins = {}, None
    for asked, answered in groups.values():
        if len(asked) == len(answered) == 1:
            matches[str(asked[0]["id"])] = str(answered[0]["id"])
        elif asked and answered:
            twins = _twin_columns(items, rows, column) if twins is None else twins
            matches |= _match_equal_questions(asked, answered, twins)
    return matches


def _with_paths_as_written(record: Item, written: set[str]) -> Item:
    """Take off the folder that `load_set` put before each image's path, so that it reads as in the answers' file."""
    paths = []
    for path in images_of(record):
        endings = (path.split("/", count)[-1] for count in range(path.count("/") + 1))
        paths.append(next((ending for ending in endings if ending in written), path))
    return record | {"image": paths}


def _twin_columns(items: Sequence[Item], rows: Sequence[Item], column: str) -> list[tuple[str, str]]:
    """Pair the columns that have the same name or the same values. The answer's own column is never used to match."""
    ours, theirs = ({key for record in side for key in record} - {"id", "answer"} for side in (items, rows))
    theirs.discard(column)

    def values(side: Sequence[Item], key: str) -> set[tuple[str, str]]:
        return {(question_text(record), value_text(record.get(key))) for record in side}

    renamed = {key: values(rows, key) for key in theirs - ours}
    held = {key: values(items, key) for key in ours - theirs} if renamed else {}
    return [(key, key) for key in ours & theirs] + [(a, b) for a in held for b in renamed if held[a] <= renamed[b]]


def _match_equal_questions(items: list[Item], rows: list[Item], twins: list[tuple[str, str]]) -> dict[str, str]:
    marks: tuple[list[list[str]], list[list[str]]] = ([[] for _ in items], [[] for _ in rows])
    for keys in twins:
        texts = [
            [value_text(record.get(key)) for record in side] for side, key in zip((items, rows), keys, strict=True)
        ]
        fewer, more = map(Counter, sorted(texts, key=len))
        if fewer <= more:  # skip a column that was edited on one side
            for mark, text in zip(marks[0] + marks[1], texts[0] + texts[1], strict=True):
                mark.append(text)
    alike: defaultdict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, records in enumerate((items, rows)):
        for record, mark in zip(records, marks[side], strict=True):
            alike[tuple(mark)][side].append(str(record["id"]))
    # Rows that are still alike are matched in order. If their counts differ, only equal generated ids match.
    matches: dict[str, str] = {}
    for ours, theirs in alike.values():
        if len(ours) == len(theirs):
            matches |= dict(zip(ours, theirs, strict=True))
        else:
            matches |= dict.fromkeys(set(ours) - set(theirs), "")
    return matches
