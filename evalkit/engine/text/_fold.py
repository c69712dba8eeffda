"""Bring text to the form in which it is compared."""

import functools
import re
import unicodedata

_CJK = "\u3001-\u30ff\u3400-\u9fff"
_MAY_HAVE_THOUSANDS = re.compile(r",\d\d\d")
_THOUSANDS = re.compile(  # 1,200,000, or India's 1,20,000. A pattern that starts with a set of characters is quick.
    r"[1-9](?<![\d.].)(?<!\d,.)\d{0,2}(?:,\d\d){0,4}(?:,\d{3})++(?!\d)"
)
_SPACED_THOUSANDS = re.compile(  # 41 200 or 41'200, but not the phone number 555 123 4567
    r"[1-9](?<![\d.,:/_A-Za-z-].)\d{0,2}(?:[ \xa0\u2009\u202f'’_]\d{3})++(?![\d/]|[,-]\d{3}| \d{4})"
)
_SPACE_BESIDE_CJK = re.compile(rf" (?:(?=[{_CJK}])|(?<=[{_CJK}] ))")
# NFKC would glue these to their neighbours: ①550円 to 1550円, Kettle™ to KettleTM, 10⁸ to 108.
_MARKS = re.compile("[\u2460-\u24ff™℠¼½¾⅐-⅞]")
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_LOOK_ALIKE = {"‘": "'", "’": "'", "“": '"', "”": '"', "‐": "-", "–": "-", "−": "-", "〜": "~", "⁄": "/"}
_TYPOGRAPHY = re.compile(f"[{''.join(_LOOK_ALIKE)}\u00ad\u200b-\u200d\u2060\ufeff]")


def plain(text: str) -> str:
    """Normalise a text to NFKC, with straight quotes, plain hyphens and no invisible characters."""
    return text if text.isascii() else _normalized(text)


@functools.lru_cache(maxsize=16)  # the checks of one row read the same answer
def _normalized(text: str) -> str:
    text = text.replace("（", "(").replace("）", ")").replace("：", ":").replace("！", "!").replace("？", "?")
    if not unicodedata.is_normalized("NFKC", text):  # slow, and in Japanese mostly needed for the signs above
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", _MARKS.sub(r" \g<0> ", text)))
    return _TYPOGRAPHY.sub(lambda match: _LOOK_ALIKE.get(match[0], ""), text)


@functools.lru_cache(maxsize=16)
def fold(text: str) -> str:
    """Bring text to the form in which it is compared: no case, width, runs of spaces or thousands separators."""
    text = plain(text).casefold()
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    if _MAY_HAVE_THOUSANDS.search(text):
        text = _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    return text.strip() if text.isascii() else _SPACE_BESIDE_CJK.sub("", text).strip()


def join_spaced_thousands(text: str) -> str:
    """Write 41 200 as 41,200, which `fold` then reads as one number."""
    return _SPACED_THOUSANDS.sub(lambda match: re.sub(r"\D", ",", match[0]), text)
