"""Escaped HTML, and the look that notebooks, widgets and reports share.

GitHub and an untrusted notebook drop the style sheet, so the elements and punctuation alone must carry the meaning.
"""

import contextlib
import functools
import html
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from importlib.resources import files

from ...errors import shorten
from .secrets import redact_known

# Control characters, lone surrogates and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_also_hide: ContextVar[Callable[[str], str]] = ContextVar("also_hide", default=str)


class Html(str):
    """Text that is already safe HTML."""


class HtmlRepr:
    """A result that prints well in a terminal, through `__str__`, and shows itself in a notebook, through `html`."""

    def html(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<style>{stylesheet()}</style>{panel(self.html())}"


@functools.cache
def stylesheet(name: str = "engine/utils/style.css") -> str:
    return re.sub(r"/\*.*?\*/|\n\s*", "", files("evalkit").joinpath(name).read_text("utf-8"))


@contextlib.contextmanager
def hiding(hide: Callable[[str], str]) -> Iterator[None]:
    """Within this block, pass every text that is shown through `hide`, before it is cut, compared or escaped."""
    token = _also_hide.set(hide)
    try:
        yield
    finally:
        _also_hide.reset(token)


def printable(value: object) -> str:
    """Hide known keys, and make control characters visible so that they do nothing. Call it before cutting a text."""
    text = _also_hide.get()(redact_known(str(value)))
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape(value: object) -> Html:
    if isinstance(value, Html):
        return value
    # Jupyter looks for $…$ in each text node, so a dollar sign gets a node of its own.
    return Html(html.escape(printable(value)).replace("$", "<span>$</span>"))


def tag(name: str, *children: object, kind: str = "", title: str = "") -> Html:
    """Build an element. Children that are not `Html` are escaped. `kind` holds class names from style.css."""
    attributes = f' class="{kind}"' if kind else ""
    if title:
        attributes += f' title="{html.escape(printable(title))}"'
    content = "".join([child if isinstance(child, Html) else escape(child) for child in children])
    return Html(f"<{name}{attributes}>{content}</{name}>")


def panel(content: str) -> Html:
    return tag("div", Html(content), kind="ek tex2jax_ignore mathjax_ignore")


def paragraph(text: object, kind: str = "") -> Html:
    return tag("p", text, kind=kind)


def banner(headline: str, tone: str = "flat", *details: object) -> Html:
    """Show a verdict. `tone` is good, bad, warn or flat, and a symbol says the same as the colour."""
    symbol = {"good": "✓", "bad": "✗", "warn": "!", "flat": "•"}[tone]
    lines = (tag("div", line) for line in details)
    return tag("blockquote", tag("b", f"{symbol} {headline}"), *lines, kind=f"ek-banner {tone}")


def tiles(entries: Iterable[tuple[str, object, object, str]]) -> Html:
    """Show headline numbers, each as (label, value, note, tone). With no style they are a list: "label: value (note)"."""
    colon, opening, closing = (tag("span", mark, kind="ek-unstyled") for mark in (": ", " (", ")"))
    boxes = []
    for label, value, note, tone in entries:
        remark = [opening, tag("span", note, kind="muted"), closing] if note else []
        boxes.append(tag("li", tag("span", label, kind="muted"), colon, tag("b", value, kind=tone), *remark))
    return tag("ul", *boxes, kind="ek-tiles")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], most: int = 300) -> Html:
    """Lay out a table in which any text cell is cut at `most` characters."""

    def line(name: str, values: Iterable[object]) -> Html:
        texts = (value if isinstance(value, Html) else escape(shorten(printable(value), most)) for value in values)
        # Jupyter aligns cells to the right, and keeps this attribute even where it drops the sheet.
        return tag("tr", *(Html(f'<{name} style="text-align:left">{text}</{name}>') for text in texts))

    return tag("table", tag("thead", line("th", header)), tag("tbody", *(line("td", row) for row in rows)))


def percent(share: float) -> str:
    """Format a share. One that is not quite 0 or 1 is never rounded to it."""
    if math.isnan(share):
        return "n/a"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def signed(number: float) -> str:
    return "n/a" if math.isnan(number) else f"{number:+z.1f}".replace("-", "−")


def dollars(amount: float) -> str:
    if math.isnan(amount):
        return "unknown"
    digits = 2 if abs(amount) >= 1 or not amount else min(8, 2 - math.floor(math.log10(abs(amount))))
    return f"${amount:,.{digits}f}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
