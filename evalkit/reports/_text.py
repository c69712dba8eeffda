"""Users' text in a report: masked, or as HTML that is shown in full, folded, or marked where it differs from another text."""

import re

from rapidfuzz.distance import Indel, Postfix, Prefix

from ..engine.text._personal_data import mask
from ..engine.utils.markup import Html, printable, tag
from ..errors import shorten

_LEAD = 400  # characters in view at each end of a folded text or change
_CONTEXT = 100  # characters in view on each side of a change
_MAX_TOKENS = 20_000  # the diff's memory grows with the square of what differs
# Words where a script has spaces, and single characters where it has none.
_TOKEN = re.compile(r"[^\W\u0e00-\u0e7f\u3040-\u9fff]+|\s+|.", re.DOTALL)
_CUT_NUMBER = re.compile(r"\d[\d .*_-]{6,30}…")  # a reason may end inside a number, as in "4111 1111 11…"


def public(value: object, most: int) -> str:
    """Mask personal data, since comments and CI logs are widely read, and only then cut the text."""
    text = _CUT_NUMBER.sub("…", printable(value)[: 2 * most + 100])
    return shorten(mask(text), most)


def user_text(*parts: object) -> Html:
    """Mark text as the user's, which keeps its line breaks and is what the report's search reads."""
    return tag("span", *parts, kind="ek-text")


def folded(text: object, most: int | None = None) -> Html:
    """Show both ends of a long text, and the rest on a click. A fold of over `most` characters is left out."""
    return user_text(*_fold(printable(text), _LEAD, _CONTEXT, most))


def _fold(text: str, head: int, tail: int, most: int | None) -> list[str]:
    hidden = len(text) - head - tail
    if hidden < _CONTEXT:
        return [text]
    if most is not None and hidden > most:
        middle = tag("small", f" … {hidden:,} characters, in the record … ")
    else:  # the style sheet shows the title, so that a search reads the text unbroken
        middle = tag("details", tag("summary", title=f"… {hidden:,} characters …"), text[head : head + hidden])
    return [text[:head], middle, text[head + hidden :]]


def diff(before: str, after: str, most: int | None = None) -> tuple[Html, Html]:
    """Mark what was removed in the first text and what was added in the second, then fold what did not change."""
    spans = [] if before == after else _spans(printable(before), printable(after))
    if not spans:
        return folded(before, most), folded(after, most)
    old: list[str] = []
    new: list[str] = []
    for place, (same, removed, added) in enumerate(spans):
        if same:
            shared = _fold(removed, _CONTEXT, _CONTEXT if place < len(spans) - 1 else 0, most)
            old += shared
            new += shared
        else:
            old.append(tag("del", *_fold(removed, _LEAD, _LEAD, most)) if removed.strip() else removed)
            new.append(tag("ins", *_fold(added, _LEAD, _LEAD, most)) if added.strip() else added)
    return user_text(*old), user_text(*new)


def _spans(before: str, after: str) -> list[tuple[bool, str, str]]:
    """Split two texts into (same, old, new) spans, or into none if too much differs to line up."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if min(len(old), len(new)) - Prefix.similarity(old, new) - Postfix.similarity(old, new) > _MAX_TOKENS:
        return []
    steps, merged = Indel.opcodes(old, new).as_list(), list[tuple[bool, int, int]]()
    for place, (kind, start, end, new_start, _) in enumerate(steps):
        # A lone space or kana that happens to match would split one change into many.
        crumb = end - start == 1 and (old[start].isspace() or "ぁ" <= old[start] <= "ー") and 0 < place < len(steps) - 1
        same = kind == "equal" and not crumb
        if not merged or merged[-1][0] != same:
            merged.append((same, start, new_start))
    ends = [*merged[1:], (True, len(old), len(new))]
    return [
        (same, "".join(old[start:end]), "".join(new[new_start:new_end]))
        for (same, start, new_start), (_, end, new_end) in zip(merged, ends, strict=False)
    ]
