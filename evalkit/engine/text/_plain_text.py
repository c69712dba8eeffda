"""Take Markdown, inline HTML, LaTeX and citation marks out of an answer, leaving what a reader would see."""

import functools
import html
import re
from collections.abc import Callable
from typing import NamedTuple

_LIST_NUMBER = re.compile(r"\n[ #*]*+\d{1,2}[.)](?=\** \S)")  # the 1. that starts a line
_SOURCE_WORD = r"(?i:(?:source|doc|document|ref|cite|web|資料|出典)[ :_-]{0,2})"
_CITATION = rf"\[(?:\^\w++|{_SOURCE_WORD}?\d{{1,3}}(?:[,、–-] ?\d{{1,3}})*+)\]"  # [^note], [1, 2], [source 3]
_LEADS_TO_VALUE = ("=", ",", "[", "(", ":", "：", "は", " is", " are")
_LEADS_TO_SOURCE = ("source:", "sources:", "references:", "出典:", "出典：", "参考:", "参考：")
_ENDS_VALUE = re.compile(r" *(?:[.,。、)\]}\n]|です|$)")
_GROUP = r"\s*\{((?:[^{}]|\{[^{}]*+\})*+)\}"  # a LaTeX argument: {3}, {x^{2}}
_SYMBOLS = {"times": "×", "cdot": "×", "div": "÷", "pm": "±", "pi": "π", "sqrt": "√", "circ": "°", "approx": "≈"}
_SYMBOLS |= dict.fromkeys(("left", "right", "displaystyle", "bf", "rm", "boldsymbol", "large"), "")
_SYMBOLS |= dict.fromkeys(("quad", "qquad"), " ")


def _group(text: str) -> str:
    return text if re.fullmatch(r"-?[\d.,]+", text := text.strip()) else f"({text})"


def _fraction(match: re.Match[str]) -> str:
    over, under = (_group(part) for part in match.groups() if part is not None)
    return f"{' ' if match.string[match.start() - 1 : match.start()].isdigit() else ''}{over}/{under}"


def _citation(match: re.Match[str]) -> str:
    """Drop a citation mark, but keep a list that is itself the answer, as in `the ids are [1, 2].`"""
    text, (start, end) = match.string, match.span()
    before = text[max(0, start - 20) : start].rstrip().lower()
    announced = not before or (before.endswith(_LEADS_TO_VALUE) and not before.endswith(_LEADS_TO_SOURCE))
    if announced and _ENDS_VALUE.match(text, end) and not match[0].strip("[], 0123456789"):
        return match[0]
    if before[-1:].isdigit() and text[end : end + 2].strip()[:1].isdigit():
        return " ;"  # or two numbers would run together
    return " " if text[end : end + 1].isalnum() else ""


class Step(NamedTuple):
    """One replacement. So that the time is linear, no pattern reads past the next of its own `mark`."""

    name: str  # a test has an example for each
    mark: str  # the text without which the pattern cannot match
    pattern: str
    replacement: str | Callable[[re.Match[str]], str] = ""


# The order matters: inner LaTeX commands go before the ones that wrap them, all commands before the bare backslashes,
# and each kind of citation is first rewritten as [1], which the last step takes out.
_LATEX = (
    Step("factorial", "!", r"!(?<=\d!)(?=[$}]|\\\))", " factorial"),
    Step("braced separator", "{", r"\{(?<=\d\{)([,.])\}", r"\1"),
    Step("space inside a number", "\\", r"\\(?:(?<=[\d,]\\),(?=\d)|!)"),
    Step("space", "\\", r"\\[,;: ]", " "),
    Step("font", "\\", rf"\\(?:text|math|operatorname|mbox)[a-z]*+{_GROUP}", r"\1"),
    Step("degrees", "^", r"\^\{?\\circ\}?", "°"),
    Step("power or root", "{", rf"(\^|\\sqrt){_GROUP}", lambda match: match[1] + _group(match[2])),
    Step("fraction", "\\", rf"\\[dtc]?frac(?:{_GROUP}{_GROUP}| ?(\d) ?(\d))", _fraction),
    Step("box", "\\", rf"\\(?:boxed|fbox){_GROUP}", r"\1"),
    Step("symbol", "\\", rf"\\({'|'.join(_SYMBOLS)})(?![a-z])", lambda match: _SYMBOLS[match[1]]),
    Step("escaped citation", "\\", r"\\(?<=[^\n:]\\)\[(\d{1,2})\\\]", r"[\1]"),
    Step("dollar maths", "$", r"\$(?<!\\\$)(?:\$|([^\s$][^$\n]*+)(?<=[^\s\\])\$(?![A-Za-z\d]))", r"\1"),
    Step("bracket maths, escaped sign", "\\", r"\\[][()]|\\([!-/:-@^-`{-~])", r"\1"),
)
_INLINE_TAGS = "[abius]|em|strong|code|mark|span|su[bp]|del|ins|small|kbd"
_HTML = (
    Step("comment", "<", r"(?s)<!--.*?(?:-->|\Z)"),
    Step("superscript", "<", r"<sup>(?=-?\d+</)", "^"),
    Step("line break", "<", r"<br ?/?>", "\n"),
    Step("inline tag", "<", rf"</?(?:{_INLINE_TAGS})(?: \w+=[^<>]*+)?>"),
    Step("entity", "&", r"&#?\w{2,8};", lambda match: html.unescape(match[0])),
)
_EMPHASIS = (
    Step("code", "`", r"`"),
    Step("bold", "*", r"\*\*(?!(?<=\d\*\*)\d)"),
    Step("strikethrough", "~", r"~~(?!(?<=\d~~)\d)"),
    Step("italics", "*", r"\*(?!(?<=\d\*)\d)([^\s*][^*\n]*+)(?<=\S)\*", r"\1"),
    Step("underscores", "_", r"_(?:(?<![A-Za-z\d_]_)_*+|(?<!__)_*+(?![A-Za-z\d]))"),
)
_LINKS = (
    Step("linked citation", "](", r"(\[\d{1,2}\])\([^()\s]*+\)(?=[.,。\[]|\s*+$)", r"\1"),
    Step("link", "](", r"\[((?:[^][]|\[\d+\])*+)\]\((?:[^()\n]|\([^()]*+\))*+\)", r"\1"),
    Step("wide citation", "【", r"【 ?((?:資料|出典)? ?\d{1,2})(?:[:†][^【】]*+)?】", r"[\1]"),
    Step("source in brackets", "(", r"\((?i:source):? (\d{1,3})\)", r"[source \1]"),
    Step("citations", "[", rf"(?: {_CITATION}|{_CITATION})(?:[,、]? ?{_CITATION})*+", _citation),
)
STEPS = (*_LATEX, *_HTML, *_EMPHASIS, *_LINKS)
_ANY_MARK = re.compile(f"[{re.escape(''.join(step.mark[0] for step in STEPS))}]").search
_compiled = functools.cache(re.compile)  # most runs need few of the steps


def without_markup(text: str) -> str:
    """Return the text as it reads once rendered. A link keeps its words, and a list loses its numbers."""
    if "\n" in text and (listed := _LIST_NUMBER.subn("\n-", "\n" + text))[1] > 1:
        text = listed[0][1:]
    if _ANY_MARK(text):
        for _, mark, pattern, replacement in STEPS:
            if mark in text:
                text = _compiled(pattern).sub(replacement, text)
    return text
