"""The report as a pull-request comment: one verdict, and then each broken item before and after."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd
from rapidfuzz.distance import Prefix

from ..engine.analysis._comparison import Comparison
from ..engine.analysis._pairs import item_name
from ..engine.analysis._verdict import Verdict
from ..errors import plural
from ._record import Row
from ._run_facts import Findings, items_of, usage
from ._text import public

_MAX_COMMENT = 60_000  # GitHub takes 65,536 characters
_MAX_ITEMS, _MAX_ITEMS_IN_A_MATRIX = 10, 3
_MAX_LINES = 20
_ANSWER_CHARACTERS, _SENTENCE_CHARACTERS = 300, 1000
_SEARCHED_CHARACTERS = 20_000  # how far into two answers to look for where they part
_CONTEXT_CHARACTERS = 80
_MARKS = {"good": "✅", "warn": "⚠️", "bad": "❌"}

# Each of these loses its meaning after a backslash.
_MARKDOWN = re.compile(
    r"""
      [\\`*_~\[\]<>&|\#]     # inline marks, HTML and table cells, as in **bold** or <img>
    | ^[-+=]                 # a list or a rule at the start, as in "- item"
    | (?<=\d)[.)](?=\s|$)    # a numbered list, as in "1. item"
    """,
    re.VERBOSE,
)
# GitHub reads these in text that is already escaped, so a space of no width goes after each.
_GITHUB = re.compile(
    r"""
      @                      # a mention or an address: @octocat
    | \#(?=\d) | GH-(?=\d)   # an issue: #12 or GH-12
    | :(?=[/a-z+-]|\w+:)     # a link or an emoji: https://example.com or :smile:
    | www(?=\.)              # a link: www.example.com
    """,
    re.VERBOSE | re.IGNORECASE,
)


def markdown(findings: Findings) -> str:
    ranking = findings.ranking
    parts = [_table(ranking[0], ranking[1:])] if ranking else []
    for name, verdict in findings.named():
        parts += _verdict(verdict, name)
    text = "\n\n".join(filter(None, parts))
    if len(text) > _MAX_COMMENT:
        text = text[:_MAX_COMMENT].rpartition("\n")[0] + "\n\nCut: the rest is in the HTML report."
    return text + "\n"


def _verdict(verdict: Verdict, name: str) -> list[str]:
    items = items_of(verdict.run, verdict.comparison)
    failing = items[~items["result"].isin(["passed", ""])]
    is_broken = failing["id"].astype(str).isin(verdict._blamed)
    if not (verdict.passed or is_broken.any()):  # with no one item to blame, show those that fell, or else all
        is_broken = failing["priority"] == failing["priority"].min()
    most, others = _MAX_ITEMS_IN_A_MATRIX if name else _MAX_ITEMS, failing[~is_broken]
    title = f"{name}: {verdict.heading}" if name else verdict.heading
    return [
        f"### {_MARKS[verdict.tone]} {_text(title)}",
        _text(verdict.tally),
        _bullets(verdict.reasons),
        *_items(failing[is_broken], most),
        _folded(plural(len(others), "failing item" if verdict.passed else "other failing item"), _items(others, most)),
        *(_figures(verdict.comparison) if verdict.comparison else ()),
        _bullets(f"Note: {note}" for note in verdict.notes),
        _text(usage(verdict.run)),
        _text(verdict.advice),
    ]


def _items(items: pd.DataFrame, most: int) -> list[str]:
    shown = [_item(item) for item in items.head(most).to_dict("records")]
    return [*shown, f"{len(items) - most:,} more are in the HTML report."] if len(items) > most else shown


def story_of(item: Row) -> dict[str, str]:
    """Label the question, the answers before and after, and the reason, for a row of `items_of`."""
    before, after = _from_where_they_part(str(item["answer_before"]), str(item["answer_after"]))
    lines = {"Question": item["question"]}
    if item["status"] != item["result"] and item["samples_before"]:  # the two are the same with no baseline
        earlier = "Before the item was edited" if item["status"] == "edited" else f"Before ({_tally(item, 'before')})"
        lines |= {earlier: before, f"After ({_tally(item, 'after')})": after}
    else:
        lines["Answer"] = item["answer_after"]
    return lines | {"Reason": item["reason"] or "Nothing graded it."}


def _item(item: Row) -> str:
    lines = story_of(item)
    listed = (f"- **{label}:** {_text(text, _ANSWER_CHARACTERS) or '*nothing*'}" for label, text in lines.items())
    change = f" ({item['status']})" if item["status"] in ("added", "edited") else ""
    return "\n".join([f"#### {_text(item_name(item['id'], item['question']), 80)}{change}", *listed])


def _tally(item: Row, side: str) -> str:
    passed, samples = item[f"passed_{side}"], item[f"samples_{side}"]
    return f"passed {passed} of {samples}" if samples > 1 else "passed" if passed else "failed"


def _from_where_they_part(before: str, after: str) -> tuple[str, str]:
    """Leave out a long opening that two answers share, which would fill the room for both."""
    if before == after or max(len(before), len(after)) <= _ANSWER_CHARACTERS:
        return before, after
    before, after = (public(answer, _SEARCHED_CHARACTERS) for answer in (before, after))
    start = Prefix.similarity(before, after) - _CONTEXT_CHARACTERS
    return (f"…{before[start:]}", f"…{after[start:]}") if start > _CONTEXT_CHARACTERS else (before, after)


def _figures(comparison: Comparison) -> list[str]:
    """List what moved. The pass rate has no mark, since the heading is the verdict on it."""
    counts = ", ".join(f"{count:,} {change}" for change, count in comparison.counts.items() if count)
    marks = {"good": " 🟢 better", "bad": " 🔴 worse"}
    rows = [
        (label, span, change + ("" if label == "pass rate" else marks.get(tone, "")))
        for label, change, span, tone in comparison.tiles()[:_MAX_LINES]
    ]
    return [_table(["", "baseline → now", "change"], rows) if rows else "", f"Items: {counts}."]


def _folded(summary: str, parts: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"]) if parts else ""


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join([f"- {_text(sentence)}" for sentence in sentences][:_MAX_LINES])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell, 120) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object, most: int = _SENTENCE_CHARACTERS) -> str:
    """Put text on one line, in which GitHub reads no Markdown, HTML, maths, link or mention."""
    line = " ".join(public(value, most).split())
    escaped = _MARKDOWN.sub(r"\\\g<0>", line)
    return _GITHUB.sub(r"\g<0>&#8203;", escaped).replace("$", "<span>$</span>")
