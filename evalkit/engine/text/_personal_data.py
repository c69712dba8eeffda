"""Find and mask e-mail addresses, phone numbers, card numbers and postal codes in English and Japanese text."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# One character for one, unlike NFKC, so that positions hold in the original text.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u3000\xa0‐‑‒–−ーｰ", "  -------")
_WORTH_A_LOOK = re.compile(r"[\d+＋](?:\d\d|\d[ .]\d\d[ .]\d|[A-Z][A-Z\d]|(?<=[+＋])\d)")
_EMAIL = re.compile(
    r"(?<![\w.%+À-ɏ-])[\w.%+À-ɏ-]++(?:'[\w.%+-]++)?@(?:[a-z\dÀ-ɏ-]{1,63}\.){1,8}[a-z]{2,24}", re.A | re.I
)
_UNSEEN = re.compile(r"[*`\\\u00ad\u200b-\u200d\u2060\ufeff]|~~|</?[a-z]{1,6}>")
_MAY_BE_UNSEEN = re.compile(r"[*`\\~<\u00ad\u200b-\u200d\u2060\ufeff]")
_EMPHASIS = re.compile(r"_(?:(?<![A-Za-z\d]_)|(?![A-Za-z\d]))")
# Every repeat is bounded, so the search is linear.
_NUMBER = re.compile(
    r"""(?=[\d+(A-Z]) (?: (?<!\w) (?<![\dA-Z][-.]) | (?<=(?i:tel|fax)) | (?<=(?i:tel|fax)[-.]) ) (?:
      (?P<card> (?:[2-6]\d{3}|1800) (?: \d{10,15} | (?:[ .-]\d{4}){3} | [ -]\d{6}[ -]\d{4,5} ) )
    | (?P<international> \+[1-9] (?:[ .()-]{0,2}\d){7,14} (?<=\d\d) )
    | (?P<american> (?:1[ .-])? (?:\([2-9]\d\d\)[ -]?|[2-9]\d\d[ .-]) \d{3}[ .-]\d{4} )
    | (?P<national> \(?0[1-9] (?:[ .()-]{0,3}\d){8,9} (?<=\d\d) )
    | (?P<unbroken> \d{7} | \d{10,11} )
    | (?P<three_four> \d{3}-\d{4} )
    | (?P<zip> \d{5} (?:-\d{4})? )
    | (?P<lettered> [A-Z]{1,2}\d[A-Z\d]?[ ]\d[ABD-HJLNP-UW-Z]{2} (?<![GMT]B) | [A-Z]\d[A-Z][ ]\d[A-Z]\d )
    | (?P<maybe_card> \d{12,19} | \d{4} (?:[ -]\d{4}){2} (?:[ -]\d{1,4}(?!/))? )
    ) (?![\dA-Za-wyz_]|[-.:]\d)""",
    re.ASCII | re.VERBOSE,
)
_NATIONAL = re.compile(r"0[5789]0\d{8}|0\d{9}|\(?0\d{1,4}(?:[ .()-]{1,3}\d{2,4}){1,2}\d{0,4}|0\d(?:[ .]\d\d){4}")
_LINK = r"(?:\W|is|are|number|no|code|id|me|us|on|at|番号|[はがの]){0,8}$"
# "order number is", "order #" and "order" directly before a number label it. "my order is" does not.
_LABELLED = re.compile(
    r"(?:\b(?:order|invoice|tracking|ticket|product|item|model|part|ref|reference|sku|isbn)"
    r"(?:[ _]?(?:number|no|code|id|#)(?:\W|is){0,8}|[ #]*)"
    r"|\b(?:ref|reference|sku|isbn)\W{1,4}"
    r"|(?:(?:注文|伝票|追跡|商品|製品|受付|予約|管理)(?:番号|コ-ド|ID|No)|型番|品番)(?:\W|[はが]){0,8}|[$¥￥€£])$",
    re.I,
)
_SPEAKS_OF_PHONE = re.compile(r"(?:phone|\bmobile|\bcell|電話|携帯)[^.!?。\n]*$", re.I)
_SPEAKS_OF_CARD = re.compile(
    r"(?:card|\b(?:cc|visa|maestro|amex|jcb|credit|debit)\b|カ-ド|クレカ)[^.!?。\n]*$|card no\. ?$", re.I
)
_SHORT_CARD = re.compile(
    r"""
      (?:5018|5020|5038|5893|6304|6759|676[1-3]|0604) \d{8,9}  # Maestro: 501800000009
    | 4[^59] \d{11}                                           # Visa: 4222222222222. Japan's barcodes start 45 or 49.
    """,
    re.VERBOSE,
)
_MANY_DIGITS = re.compile(r"\d{4}(?:\D{0,5}\d){8}")
_SAYS_PHONE = re.compile(rf"(?:phone|\b(?:tel|call|text|mobile|cell|fax|reach)|電話|携帯|連絡先){_LINK}", re.I)
_SAYS_POSTAL = re.compile(rf"(?:\bzip|\bpost(?:al)? ?code|〒|郵便){_LINK}", re.I)
_US_STATE = re.compile(
    r"[a-z],? (?:A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ALN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT"
    r"|V[AT]|W[AIVY]|(?<=, )ID) $"
)
_RANGE = re.compile(r"[1-9]\d[05]-[1-9]\d\d0|.{8} ?(?:[円個件人名]|(?:yen|dollars|g|ml|words)\b)")


class Found(NamedTuple):
    start: int
    end: int
    kind: str  # "email", "phone", "card" or "postal code"


def find(text: str, *, allow: Iterable[str] = ()) -> list[Found]:
    """List the personal data in a text, in order. `allow` lists values that are public, or "@domain" for its addresses."""
    found = _find_as_written(text)
    if _MAY_BE_UNSEEN.search(text) and (seen := _find_as_written(_UNSEEN.sub("", text))):
        # It may be split by marks that a reader does not see, as in 4111 **1111** 1111 1111.
        hidden = {at for match in _UNSEEN.finditer(text) for at in range(*match.span())}
        places = [at for at in range(len(text)) if at not in hidden]
        read = [Found(places[start], places[end - 1] + 1, kind) for start, end, kind in seen]
        covered = {at for start, end, _ in read for at in range(start, end)}
        found = read + [one for one in found if covered.isdisjoint(range(one.start, one.end))]
    if found and allow:
        public = _identities((allow,) if isinstance(allow, str) else tuple(allow))
        found = [one for one in found if public.isdisjoint(_names(text[one.start : one.end]))]
    return sorted(found)


def _find_as_written(text: str) -> list[Found]:
    has_at, has_digits = "@" in text or "＠" in text, _WORTH_A_LOOK.search(text)
    if not has_at and not has_digits:
        return []
    text = text if text.isascii() else text.translate(_NARROW)
    found = []

    def take_out(email: re.Match[str]) -> str:  # so that its digits are not read as a number too
        found.append(Found(*email.span(), "email"))
        return " " * len(email[0])

    rest = _EMAIL.sub(take_out, text) if has_at else text
    if has_digits:
        found += _numbers(_EMPHASIS.sub(" ", rest) if "_" in rest else rest)
    return found


def mask(text: str, *, allow: Iterable[str] = ()) -> str:
    """Put `[email]`, `[phone]`, `[card]` or `[postal code]` in place of each piece of personal data."""
    parts, done = [], 0
    for start, end, kind in find(text, allow=allow):
        parts += [text[done:start], f"[{kind}]"]
        done = end
    return "".join(parts) + text[done:]


def shorten_cards(text: str) -> str:
    """Leave only the last four digits of each card number, as in `[card ending 4242]`."""
    cards = [one for one in find(text) if one.kind == "card"] if _MANY_DIGITS.search(text) else []
    for start, end, _ in reversed(cards):
        digits = "".join(filter(str.isdigit, text[start:end]))
        text = f"{text[:start]}[card ending {digits[-4:]}]{text[end:]}"
    return text


def _numbers(text: str) -> Iterator[Found]:
    at = 0
    while match := _NUMBER.search(text, at):
        if kind := _kind(match, text[max(0, match.start() - 60) : match.start()]):
            yield Found(*match.span(), kind)
        at = match.end() if kind else match.start() + 1  # a look-alike may overlap the real thing


def _kind(match: re.Match[str], before: str) -> str | None:
    """Name what a number is. Some patterns are enough by themselves, and the rest depend on the words before them."""
    shape, value = match.lastgroup, match[0]
    if shape == "international":
        return "phone"
    if shape in ("unbroken", "three_four", "zip") and _SAYS_POSTAL.search(before):
        return "postal code"
    if shape == "zip":
        return "postal code" if _US_STATE.search(before) else None
    # A label never excuses a number that is grouped as a card's or a phone's is.
    if (value.isdigit() or shape in ("three_four", "lettered")) and _LABELLED.search(before):
        return None
    if shape in ("card", "maybe_card"):
        return "card" if _is_card(match, before) else None
    return _phone_or_postal(match, before)


def _is_card(match: re.Match[str], before: str) -> bool:
    is_likely = match.lastgroup == "card" or _SHORT_CARD.fullmatch(match[0]) or _SPEAKS_OF_CARD.search(before)
    return bool(is_likely) and _passes_luhn(match[0])


def _phone_or_postal(match: re.Match[str], before: str) -> str | None:
    shape, value = match.lastgroup, match[0]
    if _SAYS_PHONE.search(before) or (shape == "unbroken" and len(value) > 7 and _SPEAKS_OF_PHONE.search(before)):
        return "phone"
    if shape == "national":
        return "phone" if _NATIONAL.fullmatch(value) else None
    if shape == "unbroken" or (shape == "three_four" and _RANGE.match(match.string, match.start())):
        return None
    return "phone" if shape == "american" else "postal code"


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


@functools.lru_cache(maxsize=64)
def _identities(values: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_names(str(value))[0] for value in values)


def _names(value: str) -> tuple[str, ...]:
    """List what a value is known by, however it is written: +81 3-1234-5678 is 03(1234)5678."""
    value = _UNSEEN.sub("", value.translate(_NARROW))  # without Markdown's escapes and emphasis
    value = value.strip().lower().lstrip("_")
    if "@" in value:
        return value, value[value.index("@") :]
    return (re.sub(r"^(?:\+81|\+44|\+1|1(?=\D))|[^a-z\d]", "", value).lstrip("0"),)
