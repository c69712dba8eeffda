"""Find the numbers in folded text and read all of each. `must` and the rules share this reading.

The pattern is built from named parts. `-$1.5 × 10^3 million` is a sign, a currency, a figure, an operation and a scale.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction

from ...errors import EvalkitError, shorten

MAX_DIGITS = 1000

CURRENCY_SIGNS = "$¥€£₹"
CURRENCY_CODES = ("usd", "jpy", "eur", "gbp", "inr")
_KANJI_DIGITS = "〇一二三四五六七八九"
KANJI_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "億": 8, "兆": 12}
NUMERALS = frozenset([*_KANJI_DIGITS, *KANJI_POWERS])
SCALE_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SHORT_POWERS = {"k": 3, "mn": 6, "m": 6, "bn": 9, "b": 9, "tn": 12}
_POWERS = KANJI_POWERS | SCALE_POWERS | _SHORT_POWERS
_ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
WORD_VALUES = dict(zip(("zero", *_ONES, *_TEENS, *_TENS), (*range(20), *range(20, 100, 10)), strict=True))
_NOT_READ = ("pi", "dozen", "factorial", "squared", "cubed")  # they change a number, so it is an error to skip them


def _either(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(words)})"


_CURRENCY = f"[{CURRENCY_SIGNS}]"
_KANJI_POWER = f"[{''.join(KANJI_POWERS)}]"
_SCALE_WORD = _either([*SCALE_POWERS, "bn"])

# What holds digits and is no number.
_NAME = rf"(?<![a-z]) (?!{_either(CURRENCY_CODES)}\d) [a-z]++ \d++ (?:\.\d++)*"  # co2, but not usd5
_UNITS_POWER = r"\^\(?-?\d++"  # the ^2 of m^2
_SHEET_ERROR = "div/0!"

# Numbers in English words.
_BELOW_100 = (  # twenty-one
    rf"(?: {_either(_TENS)} (?:[- ](?:{_either(_ONES)}|\d)\b)? | {_either(_TEENS)} | {_either(_ONES)} ) (?![a-z])"
)
_BELOW_1000 = (  # one hundred and five, but "one hundred and two hundred" is two numbers
    rf"(?: (?:{_BELOW_100}[ ])? hundred (?:[ ](?:and[ ])? {_BELOW_100} (?![ ]hundred))? | {_BELOW_100} )"
)
_AFTER_A_SCALE = rf"(?: [ ]{_BELOW_1000} | [ ]and[ ]{_BELOW_100} (?![ ]{_SCALE_WORD}) )"  # ... thousand and one
_IN_WORDS = rf"(?: zero | (?:{_BELOW_1000}|thousand) (?:[ ]{_SCALE_WORD} {_AFTER_A_SCALE}?)* ) (?![a-z])"

_MINUS = _either(
    [
        # -5, but not 3-5, 3日-5日, kt-5 or the list entry - 三重県
        rf"(?<![a-z\d)%°-]) (?! (?<=\d(?P<unit>\S)) -[\d.]++ (?P=unit) ) - (?![{_KANJI_DIGITS}十百千])",
        r"(?<==[ ]) -[ ]",  # x = - 5
        rf"(?<!\d[ ]|.[a-z]) (?:minus|negative) [ ] (?!{_CURRENCY})",  # minus 5, but not 7 minus 5
        r"(?<=\b(?:is|of)[ ]) minus[ ]",  # is minus $5
        rf"(?<=:[ ]) \( (?={_CURRENCY}[\d.]+\))",  # net income: ($20)
        rf"(?<={_CURRENCY}) \( (?=[\d.]+\))",  # a loss as accounts write it: $(20)
        r"[▲△] | マイナス | 氷点下 | 零下",  # ▲500
        r"(?<![ァ-ー\d]) ー",  # ー3%, but not コーヒー3杯
    ]
)
_BELOW_ZERO = r"(?:[ ]?°[cf]? | [ ]degrees?)? [ ]below[ ]zero"  # 8 degrees below zero

_IN_KANJI = (  # 二十五, 三分の二
    rf"[{_KANJI_DIGITS}十百千] (?:[{_KANJI_DIGITS}]|{_KANJI_POWER})*+ (?:分の[{_KANJI_DIGITS}十]++)?"
)
_NEXT_PART = _either(
    [
        r"[ ]?(?:hours?|hrs?|h|min(?:ute)?s?|f(?:ee|oo)?t) [ ](?:and[ ])? \d++ (?=[ ]?(?:min|sec|inch|in\b))",
        r"(?:時間?|[分年割]) \d++ (?=分(?!の)|秒|[ヶかカ]月)",
    ]
)
_IN_PARTS = _either(
    [
        r"(?<![ァ-鿿]) \d++ (?::\d++)++ (?:\.\d++)?",  # 2:30, 16:9
        r"\d++ (?::\d\d?(?!\d))++",  # 午後2:30, but not 方法1:550円
        r"""\d'[ ]?\d\d? (?=")""",  # 5'11"
        rf"\d++ {_NEXT_PART}++",  # 2 hours 30 minutes, 2時間30分
    ]
)
_AND_A_HALF = r"[ ]and[ ]a[ ]half | (?:時間?|週間|[ヶかカ]月|[年日分歳]) 半 (?![額ば分])"  # 2 and a half, 2時間半

_FORMULA_START = r"(?: (?:[√±]|sqrt) [ ]?\(? | [π)] [ ]?/[ ]? )"  # the √ of √3, and the π/ of π/3
_INTEGER_PART = r"(?: \d++ [ ] (?:and[ ])? (?=\d\d?/\d\d?(?![\d/])) )"  # the first 1 of 1 1/2
_WITH_DECIMAL_COMMA = r"(?<!\d,) \d++ (?:\.\d{3})* ,\d++ (?![.,]\d)"  # 1.234,50, but not the list 1,2,3
_FIGURE = r"(?: \d++ (?:\.\d++)* | (?<![\w.]) \.\d++ )"  # 5, 5.25, .25, and the version 1.2.3
_OPERATION = _either(
    [
        r"e[-+]?\d++",  # 3e8
        r"[ ]?[×x*·][ ]? 10 (?:\^|\*\*) \(?[-+]?\d++\)?",  # 3 × 10^8
        r"(?:\^|\*\*) \(?-?[\w.]*\w\)?",  # 2^10
        rf"(?:/-?{_FIGURE})++",  # 3/4, and the date 3/4/2027
        rf"(?:[ ]/[ ] | [ ]out[ ]of[ ] | 分の) {_FIGURE}",  # 4 out of 5, 3 / 7.5
        r"[xh]\d++",  # the size 4x6, and the time 9h30
        rf"[ ]? (?: π | √\(?\d*+ | {_either(_NOT_READ)}\b )",  # 2√3, 3 dozen
        r"/[(π√]",  # 1/(x + 5)
    ]
)
_SCALE = _either(
    [
        rf"(?:{_KANJI_POWER}++ {_FIGURE}?)++",  # 1万2千
        rf"(?:[ -]? {_SCALE_WORD} s? (?![a-z]))++",  # 5 million
        rf"(?(money)[ ]?) {_either(_SHORT_POWERS)} (?![a-z\d^)])",  # 5k, $5 m
    ]
)
_IN_FIGURES = rf"{_FORMULA_START}? {_INTEGER_PART}? (?:{_WITH_DECIMAL_COMMA}|{_FIGURE}) {_OPERATION}* {_SCALE}?"

# This only saves time: nothing else can start a match.
_MAY_START = rf"(?: (?<![a-z])(?=[a-z]) | (?=[-.^()\d√π±▲△ーマ氷零十百千{_KANJI_DIGITS}]) )"
_NUMBER = re.compile(
    rf"""{_MAY_START} (?:
          {_NAME} | {_UNITS_POWER} | {_SHEET_ERROR}
        | (?P<minus> {_MINUS} {_CURRENCY}? )? (?P<money> (?<={_CURRENCY}) )?
          (?P<number> {_IN_KANJI} | (?P<parts>{_IN_PARTS}) | \d++ (?P<half>{_AND_A_HALF}) | {_IN_FIGURES}
                    | (?=[efhnostz]) (?P<words>{_IN_WORDS}) (?P<word_and_half>[ ]and[ ]a[ ]half)? )
          (?P<below> {_BELOW_ZERO} )? )""",
    re.VERBOSE,
)

# Where a word and a space can make a number part of a longer one, the word ends or starts like one of these.
_PART_WORDS = ("hour", "hours", "hr", "hrs", "min", "mins", "minute", "minutes", "feet", "foot", "ft")
_JOINING = (*_PART_WORDS, *WORD_VALUES, *SCALE_POWERS, "bn", "and", "out", "below", "degree", "degrees")
WORDS_BEFORE = (*_JOINING, "out of", "minus", "negative", "sqrt")
WORDS_AFTER = (*_JOINING, r"of \d", r"in\b", "half", "mn", "tn", *_NOT_READ)

_DECIMAL = r"\d*\.?\d+"
_FORMULA = re.compile(
    rf"""(?: (?P<integer>\d+) [ ] (?:and[ ])? )?                       # 1 1/2
         (?P<base>{_DECIMAL})
         (?: (?:e | [ ]?[×x*·][ ]?10\^) (?P<tens>[-+]?\d{{1,3}})     # 3e8, 3 × 10^8
           | \^ (?P<power>-?\d{{1,3}})                               # 2^10
           | [ ]?(?:/|out[ ]of)[ ]? (?P<under>-?{_DECIMAL})          # 3/4, 3 out of 4
           | 分の (?P<over>{_DECIMAL}) )?                             # 4分の3
         (?P<scale>[ a-z-]*)                                         # million""",
    re.VERBOSE,
)
_TERM = re.compile(rf"([\d.]+|[{_KANJI_DIGITS}]+)|({'|'.join(sorted(_POWERS, key=len, reverse=True))})")  # 25, or 万
_DOTS_PART_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2,}")  # 1.200.000
_COMPOUND = re.compile(r"(?!\d+/\d+$)\d+(?:[/.xh]\d+)+")  # a date, a version or a size
COUNTS = re.compile("[円日個人本枚回歳年件名倍冊台匹点度週時]|営業日|[ヶかカ]月|です|。?$")
_ENDS_SENTENCE = re.compile("[つ円日個人本枚回歳年件]?(?:です|。?$)")
_MONTHS = re.compile("[ヶケカヵ箇]月")
_WITH_KANJI_POWERS = re.compile(r"(?<![\d.])(?:\d{1,4}(?:\.\d)?[千万億]{1,2}){1,4}\d{0,4}(?![\d.百十])")


def find(text: str, start: int = 0, end: int = sys.maxsize) -> Iterator[re.Match[str]]:
    """Yield each number with its sign, and each name that holds digits, such as `b12`, whose group `number` is None."""
    return _NUMBER.finditer(text, start, end)


def numbers_in(text: str, start: int = 0) -> list[re.Match[str]]:
    return [match for match in find(text, start) if match["number"] and not is_part_of_a_word(match)]


def is_part_of_a_word(match: re.Match[str]) -> bool:
    """Tell whether kanji numerals are part of a word, as in 十分 and 千葉. 一 counts only at a sentence's end."""
    if match[0][0] not in NUMERALS:
        return False
    return not (_ENDS_SENTENCE if match["number"] == "一" else COUNTS).match(match.string, match.end())


def in_one_spelling(text: str) -> str:
    """Write Japanese amounts in folded text one way: 1万円 as 10000円, and 3ヶ月 as 3か月."""
    return text if text.isascii() else _WITH_KANJI_POWERS.sub(_in_figures, _MONTHS.sub("か月", text))


def _in_figures(amount: re.Match[str]) -> str:
    return str(_kanji(amount[0]))


def value_of(match: re.Match[str]) -> Fraction | str:
    """Work out a number. One that has no single value, such as the time 2:30, is given as text."""
    text, sign = match["number"], -1 if match["minus"] or match["below"] else 1
    if len(text) > MAX_DIGITS:
        raise EvalkitError(f"a number has more than {MAX_DIGITS:,} digits.")
    if text.isascii() and text.isdigit():
        return Fraction(sign * int(text))
    if match["words"]:
        return sign * (_words(match["words"]) + Fraction(1 if match["word_and_half"] else 0, 2))
    if match["parts"]:
        return ":".join(part.lstrip("0") for part in re.findall(r"[\d.]+", text))
    if match["half"]:
        text = text.removesuffix(match["half"]) + ".5"
    elif "," in text or _DOTS_PART_THOUSANDS.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    if match["money"] is None:
        text = text.removesuffix("m").removesuffix("b")  # metres and bytes
    try:
        return sign * (_formula(text) if NUMERALS.isdisjoint(text) else _kanji(text))
    except (ValueError, ZeroDivisionError):
        if _COMPOUND.fullmatch(text):
            return re.sub(r"(?<![\d.])0+(?=\d)", "", text)
        raise EvalkitError(f'cannot read "{shorten(match[0], 40)}" as one number. Use equals, or a judge.') from None


def _formula(text: str) -> Fraction:
    parts = _FORMULA.fullmatch(re.sub(r"[()]", "", text.replace("**", "^")))
    if not parts or re.sub(rf"{_either(_POWERS)}s?\b|[ -]", "", parts["scale"]):
        raise ValueError(text)
    value = Fraction(parts["base"]) ** int(parts["power"] or 1) * Fraction(10) ** int(parts["tens"] or 0)
    value = Fraction(parts["over"]) / value if parts["over"] else value / Fraction(parts["under"] or 1)
    power = sum(_POWERS[scale] for _, scale in _TERM.findall(parts["scale"]))
    return (value + int(parts["integer"] or 0)) * Fraction(10) ** power


def _words(text: str) -> int:
    """Read "two hundred and five thousand", which is (2 × 100 + 5) × 1000."""
    total = group = 0
    for word in re.findall(r"\w+", text):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _POWERS:
            total, group = (total + group * 10 ** _POWERS[word] if group else (total or 1) * 10 ** _POWERS[word]), 0
        elif word != "and":
            group += int(WORD_VALUES.get(word, word))
    return total + group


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
