"""The rule that scores a reply's ranked passages against the item's relevant ones."""

import math
from collections.abc import Iterable
from typing import Any

from ..engine.data._as_check import Check, Item, Outcome
from ..engine.data._item import as_typed
from ..engine.data._reply import reply_of
from ..engine.replies._passages import ID_KEYS, as_passages, looks_like_id, name_among, names_of
from ..engine.utils.json_data import as_data, first_of
from ..errors import EvalkitError, join_limited, shorten
from ._how_made import unknown
from ._rule import make_rule, quoted, rule


def relevant_grades(item: Item) -> dict[str, float]:
    """Read the item's `relevant` as a map from id to grade, with only the grades above 0."""
    relevant = as_data(item.get("relevant", ""))
    entries = relevant if isinstance(relevant, list) else [relevant]
    try:
        pairs = relevant.items() if isinstance(relevant, dict) else map(_id_and_grade, entries)
        grades = {name if type(name) is str else as_typed(name): float(grade) for name, grade in pairs if name != ""}
        if math.isfinite(sum(grades.values())):
            return {name: grade for name, grade in grades.items() if grade > 0}
    except (TypeError, ValueError):
        pass
    raise EvalkitError(f"'relevant' holds ids, or maps each id to a number, not {shorten(repr(relevant), 60)}.")


def _id_and_grade(entry: Any) -> tuple[object, Any]:
    grade = first_of(entry, ("relevance", "grade", "score", "rating")) if isinstance(entry, dict) else None
    name = first_of(entry, ID_KEYS) if isinstance(entry, dict) else entry
    if not isinstance(name, str | int | float):
        raise TypeError
    return name, 1 if grade is None else grade


def _require_relevant(item: Item) -> None:
    if not relevant_grades(item):
        raise EvalkitError("the rule retrieval needs at least one id in the item's 'relevant'. Add it.")


def _dcg(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1) if gain)


@rule
def retrieval(k: float = 5) -> Check:
    """One of the item's `relevant` ids or file names is among the reply's first `k` passages.

    It scores recall, precision, MRR and nDCG at `k`, as trec_eval does. A name that comes again earns nothing more.
    """
    if k < 1 or k != int(k):
        raise EvalkitError(f"k must be an integer of 1 or more, not {k:g}.")
    cut = int(k)

    def grade(answer: str, item: Item) -> Outcome:
        grades, sources = relevant_grades(item), reply_of(answer).sources
        if sources is None:
            return unknown("sources")
        passages = as_passages(sources[:cut]) if isinstance(sources, list) else as_passages(sources)[:cut]
        ranked = [name_among(passage, grades) or passage["id"] for passage in passages]
        unseen = dict(grades)
        gains = [unseen.pop(name, 0) for name in ranked]
        if None in ranked and len(unseen) == len(grades) and all(map(looks_like_id, grades)):
            return Outcome(
                error="the passages have no ids to match 'relevant'. Give sources=[{'id': ..., 'text': ...}]"
            )
        hits = [rank for rank, gain in enumerate(gains, 1) if gain]
        scores = {
            "recall": len(hits) / len(grades),
            "precision": len(hits) / cut,
            "mrr": 1 / hits[0] if hits else 0,
            "ndcg": _dcg(gains) / _dcg(sorted(grades.values(), reverse=True)[:cut]),
        }
        parts = {name: Outcome(score=score) for name, score in scores.items()}
        if hits:
            return Outcome(True, parts=parts)
        got = join_limited((quoted([passage["text"], *names_of(passage)][-1], 30) for passage in passages), 5)
        wanted = join_limited((quoted(name, 30) for name in grades), 5)
        return Outcome(False, reason=f"the first {cut} passages lack {wanted} (got {got or 'none'})", parts=parts)

    return make_rule(
        grade,
        "content",
        applies=lambda item: bool(relevant_grades(item)),
        validate=_require_relevant,
        reads=("relevant",),
        better="higher",
        takes_records=True,
    )
