"""Take Markdown, inline HTML, LaTeX and citation marks out of an answer, leaving what a reader would see."""

import functools
import html
import re
from typing import Any

_LIST_NUMBER = re.compile(r"\n[ #*]*+\d{1,2}[.)](?=\** \S)")
_MARK = r"\[(?:\^\w++|(?i:(?:source|doc|document|ref|cite|web|資料|出典)[ :_-]{0,2})?\d{1,3}(?:[,、–-] ?\d{1,3})*+)\]"
_LEADS_TO_VALUE = ("=", ",", "[", "(", ":", "：", "は", " is", " are")
_LEADS_TO_SOURCE = ("source:", "sources:", "references:", "出典:", "出典：", "参考:", "参考：")
_ENDS_VALUE = re.compile(r" *(?:[.,。、)\]}\n]|です|$)")
_GROUP = r"\s*\{((?:[^{}]|\{[^{}]*+\})*+)\}"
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


# Each step has a text without which it cannot match. So that the time is linear, none reads past the next such mark.
_STEPS: tuple[tuple[str, str, Any], ...] = (
    # LaTeX
    ("!", r"!(?<=\d!)(?=[$}]|\\\))", " factorial"),
    ("{", r"\{(?<=\d\{)([,.])\}", r"\1"),
    ("\\", r"\\(?:(?<=[\d,]\\),(?=\d)|!)", ""),
    ("\\", r"\\[,;: ]", " "),
    ("\\", rf"\\(?:text|math|operatorname|mbox)[a-z]*+{_GROUP}", r"\1"),
    ("^", r"\^\{?\\circ\}?", "°"),
    ("{", rf"(\^|\\sqrt){_GROUP}", lambda match: match[1] + _group(match[2])),
    ("\\", rf"\\[dtc]?frac(?:{_GROUP}{_GROUP}| ?(\d) ?(\d))", _fraction),
    ("\\", rf"\\(?:boxed|fbox){_GROUP}", r"\1"),
    ("\\", rf"\\({'|'.join(_SYMBOLS)})(?![a-z])", lambda match: _SYMBOLS[match[1]]),
    ("\\", r"\\(?<=[^\n:]\\)\[(\d{1,2})\\\]", r"[\1]"),  # an escaped citation, and not display maths
    ("$", r"\$(?<!\\\$)(?:\$|([^\s$][^$\n]*+)(?<=[^\s\\])\$(?![A-Za-z\d]))", r"\1"),
    ("\\", r"\\[][()]|\\([!-/:-@^-`{-~])", r"\1"),
    # HTML
    ("<", r"(?s)<!--.*?(?:-->|\Z)", ""),
    ("<", r"<sup>(?=-?\d+</)", "^"),
    ("<", r"<br ?/?>", "\n"),
    ("<", r"</?(?:[abius]|em|strong|code|mark|span|su[bp]|del|ins|small|kbd)(?: \w+=[^<>]*+)?>", ""),
    ("&", r"&#?\w{2,8};", lambda match: html.unescape(match[0])),
    # Emphasis. 2**3, 2*3 and 3~~5 are numbers.
    ("`", r"`", ""),
    ("*", r"\*\*(?!(?<=\d\*\*)\d)", ""),
    ("~", r"~~(?!(?<=\d~~)\d)", ""),
    ("*", r"\*(?!(?<=\d\*)\d)([^\s*][^*\n]*+)(?<=\S)\*", r"\1"),
    ("_", r"_(?:(?<![A-Za-z\d_]_)_*+|(?<!__)_*+(?![A-Za-z\d]))", ""),
    # Citations and links
    ("](", r"(\[\d{1,2}\])\([^()\s]*+\)(?=[.,。\[]|\s*+$)", r"\1"),
    ("](", r"\[((?:[^][]|\[\d+\])*+)\]\((?:[^()\n]|\([^()]*+\))*+\)", r"\1"),
    ("【", r"【 ?((?:資料|出典)? ?\d{1,2})(?:[:†][^【】]*+)?】", r"[\1]"),
    ("(", r"\((?i:source):? (\d{1,3})\)", r"[source \1]"),
    ("[", rf" ?{_MARK}(?:[,、]? ?{_MARK})*+", _citation),
)
_ANY_MARK = re.compile(f"[{re.escape(''.join(mark[0] for mark, *_ in _STEPS))}]").search
_compiled = functools.cache(re.compile)  # most runs need few of the steps


def without_markup(text: str) -> str:
    """Return the text as it reads once rendered. A link keeps its words, and a list loses its numbers."""
    if "\n" in text and (listed := _LIST_NUMBER.subn("\n-", "\n" + text))[1] > 1:
        text = listed[0][1:]
    if _ANY_MARK(text):
        for mark, pattern, replacement in _STEPS:
            if mark in text:
                text = _compiled(pattern).sub(replacement, text)
    return text
