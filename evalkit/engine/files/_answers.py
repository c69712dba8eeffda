"""Load recorded answers, with what each row says about how its answer was made."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...errors import EvalkitError
from ..data._as_check import Item
from ..data._item import DuplicateId, as_items
from ..utils.gc import relaxed_gc
from ..utils.json_data import is_blank
from ._column_map import ColumnMap, Columns
from ._item_rows import ITEM_KEYS, QUESTION_KEYS, first_rows, items_of, read_cells
from ._tables import Source, Table, read_table

if TYPE_CHECKING:
    import pandas as pd


class Repeats(tuple[Any, ...]):
    """The answers to one item, in the order of their `repeat`."""


class Answers(dict[str, Any]):
    """Each id's answer. Where the file has no ids, it keeps its rows, to find their items by what they say."""

    rows: Sequence[Item] = ()
    column = "answer"

    def matched_to(self, items: Sequence[Item]) -> "dict[str, Any] | pd.DataFrame":
        """Return the answers by these items' ids: a dict, or a frame if there are repeats."""
        answers = dict(self)
        if self.rows:
            from ._match_rows import match_rows

            for item_id, row_id in match_rows(items, self.rows, self.column).items():
                answers[item_id] = self.get(row_id)
        if Repeats not in set(map(type, answers.values())):
            return answers
        import pandas as pd

        each = {key: value if isinstance(value, Repeats) else (value,) for key, value in answers.items()}
        rows = [(key, repeat, answer) for key, values in each.items() for repeat, answer in enumerate(values)]
        return pd.DataFrame(rows, columns=["id", "repeat", "answer"], dtype=object)


@relaxed_gc()
def load_answers(
    path: Source,
    *,
    column: str | int = "answer",
    columns: ColumnMap | None = None,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Answers:
    """Load each id's answer, from a file with an id or a question on each row. An empty cell is a missing answer.

    `column` is the header, dotted path or position of the answers, and the other options are `load_set`'s. An answer
    keeps its row's `tools`, `sources`, `messages`, tokens, `cost` and `latency_s`. `repeat` numbers several to one item.
    """
    return _load(path, column, _answer_columns(columns, header), encoding, sheet)


@relaxed_gc()
def load_both(
    set_path: Source,
    answers_path: Source,
    *,
    column: str | int,
    columns: ColumnMap,
    header: bool,
    sheet: str | None,
    encoding: str | None,
) -> tuple[list[Item], Answers]:
    """Load a set and its answers with one `columns`, of which each file takes the entries that it has."""
    of_set = Columns(QUESTION_KEYS, ITEM_KEYS, columns, header)
    of_answers = _answer_columns(columns, header)
    of_set.optional = of_answers.optional = True
    items = items_of(read_table(set_path, of_set, encoding, sheet), set_path)
    answers = _load(answers_path, column, of_answers, encoding, sheet)
    if absent := sorted(of_set.absent & of_answers.absent):
        raise EvalkitError(f"Neither {set_path} nor {answers_path} has a column {absent[0]!r} for columns=.")
    return items, answers


def _answer_columns(columns: ColumnMap | None, header: bool) -> Columns:
    """Each row needs an id or a question, to say which item it answers."""
    from ._answer_values import REPLY_KEYS

    return Columns(("id", *QUESTION_KEYS), (*ITEM_KEYS, *REPLY_KEYS), columns or {}, header)


def _load(source: Source, column: str | int, columns: Columns, encoding: str | None, sheet: str | None) -> Answers:
    from ._answer_values import answer_values

    column = columns.title(column)
    table = read_table(source, columns, encoding, sheet, by_id=column)
    if not table.records:
        raise EvalkitError(f"{table.name} holds no answers: it has no rows.")
    read_cells(table)
    firsts = first_rows(table)
    distinct = list(dict.fromkeys(firsts))
    rows = _identify(table, distinct)
    values = answer_values(table, columns, column)
    if len(rows) < len(values):
        repeats = defaultdict(list)
        for index in sorted(range(len(values)), key=lambda index: int(table.records[index]["repeat"])):
            repeats[firsts[index]].append(values[index])
        values = [Repeats(repeats[first]) for first in distinct]
    answers = Answers({str(row["id"]): value for row, value in zip(rows, values, strict=True) if value is not None})
    answers.rows = [row for row in rows if row["question"]]
    answers.column = columns.name(column)
    return answers


def _identify(table: Table, indexes: list[int]) -> list[Item]:
    """Give each of these rows the id that it has, or else the one that `load_set` would make."""
    named = []
    for index in indexes:
        given = (fields := table.records[index]).get("id")
        if given if type(given) is str else not is_blank(given):
            named.append({"id": given, "question": ""})
        elif "question" in fields or "input" in fields:
            named.append(fields)
        else:
            raise EvalkitError(f"{table.place(index)}: it has no 'id' and no 'question' to say which item it answers.")
    try:
        return as_items(named, lambda index: table.place(indexes[index]), copy=False)
    except DuplicateId as error:
        raise EvalkitError(f"{error} If these are repeats, number them in a column called 'repeat'.") from None
