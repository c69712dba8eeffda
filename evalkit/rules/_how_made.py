"""Rules on how an answer was made: its citations, hand-off, cost and latency, as its `Reply` reports them."""

import re
from collections.abc import Mapping
from typing import Any

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.data._reply import reply_of, why_tools_unknown
from ..engine.replies._passages import names_of
from ..engine.text._fold import fold, plain
from ..engine.text._phrases import contains
from ..engine.utils.validate import as_flag
from ..errors import join_limited
from ._regex import all_matches, compiled
from ._rule import Texts, make_rule, quoted, rule
from ._safety import require_phrases

# [1], [returns] or 【1】, but not a Markdown link, a tick box or an index such as items[0].
_CITATION = r"\[(?![ xX0]\])\^?([^][\n]{1,80})\](?!\()|【(\d{1,3})】"
_HAND_OFF = re.compile("hand[ _-]?off", re.IGNORECASE)


def unknown(field: str) -> Outcome:
    return Outcome(error=f"the reply does not report its {field}. Return Reply(text, {field}=...) from the source")


@rule
def citations(at_least: float = 1, *, pattern: str = _CITATION) -> Check:
    """The answer cites `at_least` sources, and each citation is one of the reply's sources, by id, file or position."""
    citation = compiled(pattern)

    def grade(answer: str, item: Item) -> Outcome:
        passages = reply_of(answer).passages
        ids = [passage["id"] or passage["text"] or "" for passage in passages]
        known = {fold(name): passage["id"] for passage in passages for name in names_of(passage)} | _ways_to_cite(ids)
        cited = _cited_names(citation, answer, known)
        if cited and reply_of(answer).sources is None:
            return unknown("sources")
        unknown_names = [name for name in cited if fold(name) not in known]
        if any(text.startswith(f"{fold(name)}:") for name in unknown_names for text in known):
            return Outcome(error="the sources hold their ids inside their texts. Give sources={id: text}")
        if invented := list(map(quoted, unknown_names)):
            has = (
                f"its sources are {join_limited((quoted(name, 30) for name in ids), 5)}" if ids else "it has no sources"
            )
            return Outcome(False, reason=f"cites {join_limited(invented, 5)}, but {has}")
        if (number := len({known[fold(name)] for name in cited})) < at_least:
            return Outcome(False, reason=f"cites {number} of its sources, and the least is {at_least:g}")
        return PASSED

    return make_rule(grade, "content")


def _ways_to_cite(ids: list[str]) -> dict[str, str]:
    """Map each source's folded id, and its position, to its id."""
    known = {fold(name): name for name in ids}
    if not any(map(str.isdigit, ids)):  # with numeric ids, [1] could be an id or a position
        known |= {str(position): name for position, name in enumerate(ids, 1)}
    return known


def _cited_names(citation: Any, answer: str, known: dict[str, str]) -> list[str]:
    """List what the answer cites. A mark such as [1, 2] is split, unless all of it is one source's id."""
    marks = dict.fromkeys(match[match.lastindex or 0] for match in all_matches(citation, plain(answer)))
    names: list[str] = []
    for mark in marks:
        names += map(str.strip, [mark] if fold(mark) in known else re.split("[,、]", mark))
    return names


def _calls_for_hand_off(item: Item) -> bool | None:
    for key, value in item.items():
        if key[:1] in "hH" and _HAND_OFF.fullmatch(key) and value not in (None, ""):
            return as_flag(value, key)
    named = any(
        spec == "hand_off" or (isinstance(spec, Mapping) and "hand_off" in spec) for spec in item.get("checks", ())
    )
    return named or None


@rule
def hand_off(*, tool: str = "hand_off", phrases: Texts | None = None) -> Check:
    """The bot hands off where the item's `hand_off` is true, and does not where it is false.

    A hand-off is a call of `tool`, or for a bot with no tools, any of the `phrases`.
    """
    if phrases is not None:
        require_phrases(phrases)
    how = f"says {' or '.join(map(quoted, phrases))}" if phrases else f"calls {tool}"

    def grade(answer: str, item: Item) -> Outcome:
        if not phrases and (why := why_tools_unknown(answer)):
            return Outcome(error=why)
        handed = any(contains(answer, one) for one in phrases) if phrases else tool in reply_of(answer).tool_names
        if handed == (_calls_for_hand_off(item) is not False):
            return PASSED
        if handed:
            return Outcome(False, reason=f"hands off (it {how}), but should answer this itself")
        return Outcome(False, reason=f"should hand off to a person, but never {how}")

    return make_rule(
        grade,
        "content",
        applies=lambda item: _calls_for_hand_off(item) is not None,
        validate=_calls_for_hand_off,
        reads=("hand_off",),
        takes_records=not phrases,
    )


def _at_most(field: str, limit: float, wording: str) -> Check:
    def grade(answer: str, item: Item) -> Outcome:
        if (value := getattr(reply_of(answer), field)) is None:
            return unknown(field)
        return PASSED if value <= limit else Outcome(False, reason=wording.format(value, limit))

    return make_rule(grade, "content", takes_records=True)


@rule
def max_cost(dollars: float) -> Check:
    """The answer cost at most this much. An unknown cost is an error."""
    return _at_most("cost", dollars, "cost ${:g}, and the most is ${:g}")


@rule
def max_latency(seconds: float) -> Check:
    """The answer took at most this long. An unknown latency is an error."""
    return _at_most("latency_s", seconds, "took {:g} s, and the most is {:g} s")
