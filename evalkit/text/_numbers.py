"""Find the numbers in folded text and read each one whole. `must` and `rules.number` share this reading."""

import re
from collections.abc import Iterator
from fractions import Fraction

from ..errors import EvalkitError, shorten

MAX_DIGITS = 1000
_KANJI_DIGITS = "〇一二三四五六七八九"
NUMERALS = frozenset(_KANJI_DIGITS + "十百千万億兆")
_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "億": 8, "兆": 12, "hundred": 2, "thousand": 3, "k": 3, "lakh": 5}
_POWERS |= {"million": 6, "mn": 6, "m": 6, "crore": 7, "billion": 9, "bn": 9, "b": 9, "trillion": 12, "tn": 12}
_SCALES = "hundred|thousand|lakh|million|crore|billion|trillion|bn"
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TENS = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_NOT_READ = ("pi", "dozen", "factorial", "squared", "cubed")
_FIGURE = r"(?:\d++(?:\.\d++)*|(?<![\w.])\.\d++)"
_SIGN = r"""(?<![a-z\d)%°-])- | (?<==[ ])-[ ] | (?<!\d[ ]|.[a-z])(?:minus|negative)[ ](?![$¥€£]) | (?<=\b(?:is|of)[ ])minus[ ]
    | (?<=:[ ])\((?=[$¥€£][\d.]+\)) | [▲△] | (?<![ァ-ー\d])ー | マイナス | 氷点下 | 零下"""
_IN_PARTS = r"""(?<![ァ-鿿]) \d++ (?::\d++)++ (?:\.\d++)? | \d++ (?::\d\d?(?!\d))++ | \d'[ ]?\d\d?(?=")
    | \d++ (?: [ ]?(?:hours?|hrs?|h|min(?:ute)?s?|f(?:ee|oo)?t)[ ](?:and[ ])? \d++ (?=[ ]?(?:min|sec|inch|in\b))
             | (?:時間?|[分年割]) \d++ (?=分(?!の)|秒|[ヶかカ]月) )++"""
_OPERATION = rf"""e[-+]?\d++ | [ ]?[×x*·][ ]?10(?:\^|\*\*)\(?[-+]?\d++\)? | (?:\^|\*\*)\(?-?[\w.]*\w\)?
    | (?:/-?{_FIGURE})++ | (?:[ ](?:/|out[ ]of|(?<=(?<![\d.])1[ ])in)[ ]|分の|[xh])\d++
    | [ ]?(?:π|√\(?\d*+|(?:{"|".join(_NOT_READ)})\b) | /[(π√]"""
# Where a word and a space can make a number part of a longer one, the word starts or ends like one of these.
_UNITS = ("hour", "hours", "hr", "hrs", "min", "mins", "minute", "minutes", "feet", "foot", "ft", "and", "out", "below")
WORDS_BEFORE = (*_UNITS, *_ONES.split("|"), "ty", " in", " of", "degree", "degrees", "minus", "negative", "sqrt")
WORDS_AFTER = (
    *_UNITS,
    *_ONES.split("|"),
    *_SCALES.split("|"),
    r"(?:in|of) \d",
    "zero",
    "half",
    "mn",
    "tn",
    "degree",
    *_NOT_READ,
)
_NUMBER = re.compile(
    rf"""(?: (?<![a-z])(?=[a-z]) | (?=[-.^()\d√π±▲△ーマ氷零十百千{_KANJI_DIGITS}]) ) (?:
      (?<![a-z])(?!(?:usd|jpy|eur|gbp)\d) [a-z]++ \d++(?:\.\d++)* | \^\(?-?\d++ | div/0!  # no numbers: CO2, m^2, #DIV/0!
    | (?:{_TENS}(?:[- ](?:{_ONES}|\d))?|{_ONES}|ten|hundred|thousand) (?:[ ](?:{_SCALES}))* (?![a-z])
    | (?P<minus> (?:{_SIGN}) [$¥€£]? )? (?P<money> (?<=[$¥€£]) )?
      (?P<number>
          [{_KANJI_DIGITS}十百千] [{_KANJI_DIGITS}十百千万億兆]*+ (?:分の[{_KANJI_DIGITS}十]++)?
        | (?P<parts> {_IN_PARTS} )                                                   # 2:30, 2 hours 30 minutes
        | \d++ (?P<half> [ ]and[ ]a[ ]half | (?:時間?|週間|[ヶかカ]月|[年日分歳])半(?![額ば分]) )
        | (?: (?:[√±]|sqrt)[ ]?\(? | [π)][ ]?/[ ]? )?                                # the rest of a formula
          (?: \d++ [ ](?:and[ ])? (?=\d\d?/\d\d?(?![\d/])) )?                        # 1 1/2
          (?: (?<!\d,) \d++ (?:\.\d{{3}})* ,\d++ (?![.,]\d) | {_FIGURE} )            # 9,50
          (?: {_OPERATION} )*
          (?: (?:[十百千万億兆]++ {_FIGURE}?)++ | (?:[ -]?(?:{_SCALES})s?(?![a-z]))++
            | (?(money)[ ]?) (?:k|mn|m|b|tn) (?![a-z\d^)]) )? )
      (?P<below> (?:[ ]?°[cf]?|[ ]degrees?)? [ ]below[ ]zero )? )""",
    re.VERBOSE,
)
_TERM = re.compile(rf"([\d.]+|[{_KANJI_DIGITS}]+)|({'|'.join(sorted(_POWERS, key=len, reverse=True))})")
_PLAIN = r"\d*\.?\d+"
_FORMULA = re.compile(
    rf"(?:(?P<whole>\d+) (?:and )?)?(?P<base>{_PLAIN})(?:(?:e| ?[×x*·] ?10\^)(?P<tens>[-+]?\d{{1,3}})"
    rf"|\^(?P<power>-?\d{{1,3}})| ?(?:/|out of|in) ?(?P<under>-?{_PLAIN})|分の(?P<over>\d+))?(?P<scale>[ a-z-]*)"
)
_COMPOUND = re.compile(r"(?!\d+/\d+$)\d+(?:[/.xh]\d+)+")  # a date, a version or a size


def find(text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Yield each number with its sign, and each name that holds digits, such as `b12`."""
    at, end = start, len(text) if end is None else end
    while match := _NUMBER.search(text, at, end):
        at = match.end()
        unit, before = text[at : at + 1], text[max(0, match.start() - 2) : match.start()]
        if match["minus"] == "-" and before[:1].isdigit() and before[1:] == unit != " ":  # a range: 3日-5日
            at = match.start() + 1
        else:
            yield match


def value_of(match: re.Match[str]) -> Fraction | str:
    """Work out a number. One that has no single value, such as the time 2:30, is given as text."""
    text = match["number"]
    if len(text) > MAX_DIGITS:
        raise EvalkitError(f"a number has more than {MAX_DIGITS:,} digits.")
    if text.isascii() and text.isdigit():
        return Fraction(-int(text) if match["minus"] or match["below"] else int(text))
    if match["parts"]:
        return ":".join(part.lstrip("0") for part in re.findall(r"[\d.]+", text))
    if match["half"]:
        text = text.removesuffix(match["half"]) + ".5"
    elif "," in text:
        text = text.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3}){2,}", text):
        text = text.replace(".", "")
    if match["money"] is None:
        text = text.removesuffix("m").removesuffix("b")  # metres and bytes
    try:
        value = _formula(text) if NUMERALS.isdisjoint(text) else _kanji(text)
    except (ValueError, ZeroDivisionError):
        if _COMPOUND.fullmatch(text):
            return re.sub(r"(?<![\d.])0+(?=\d)", "", text)
        raise EvalkitError(f'cannot read "{shorten(match[0], 40)}" as one number. Use equals, or a judge.') from None
    return -value if match["minus"] or match["below"] else value


def _formula(text: str) -> Fraction:
    parts = _FORMULA.fullmatch(re.sub(r"[()]", "", text.replace("**", "^")))
    if not parts or re.sub(rf"(?:{'|'.join(_POWERS)})s?\b|[ -]", "", parts["scale"]):
        raise ValueError(text)
    value = Fraction(parts["base"]) ** int(parts["power"] or 1) * Fraction(10) ** int(parts["tens"] or 0)
    value = Fraction(parts["over"]) / value if parts["over"] else value / Fraction(parts["under"] or 1)
    return (value + int(parts["whole"] or 0)) * Fraction(10) ** sum(
        _POWERS[s] for _, s in _TERM.findall(parts["scale"])
    )


def _kanji(text: str) -> Fraction:
    """Read 二十五, 1万2千 or 1億2千500万, which is 1億 and (2千 + 500)万."""
    if "分の" in text:
        under, _, over = text.partition("分の")
        return _kanji(over) / _kanji(under)
    if _TERM.sub("", text):
        raise ValueError(text)
    total = group = figure = Fraction(0)
    for digits, scale in _TERM.findall(text):
        if digits:
            figure = Fraction(digits.translate(str.maketrans(_KANJI_DIGITS, "0123456789")))
        elif _POWERS[scale] < 4:
            group, figure = group + (figure or 1) * 10 ** _POWERS[scale], Fraction(0)
        else:
            total, group, figure = total + (group + figure) * 10 ** _POWERS[scale], Fraction(0), Fraction(0)
    return total + group + figure
