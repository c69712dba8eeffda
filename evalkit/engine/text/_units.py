"""Is it the same amount? Tell which unit or currency a number is stated in. Nothing is converted."""

import functools
import re

from ._fold import fold
from ._numbers import CURRENCY_CODES, CURRENCY_SIGNS

# A row holds the spellings of one unit, folded. A spelling may be in several rows, as "pound" is.
_UNITS = """
    $ usd dollar ドル | € eur euro ユーロ | £ gbp pound ポンド | ¥ jpy yen 円 | ₹ inr rupee | cent ¢ セント
    | mg milligram ミリグラム | g gram グラム | kg kilo kilogram キロ キログラム | ton tonne トン | oz ounce
    | lb pound ポンド | mm millimeter millimetre ミリ | cm centimeter centimetre センチ | m meter metre メートル
    | km kph kilometer kilometre キロ キロメートル | inch inches インチ | ft foot feet | yd yard | mi mph mile マイル
    | ml milliliter millilitre ミリ ミリリットル | l liter litre リットル | gal gallon | cup | tsp teaspoon
    | tbsp tablespoon | ms millisecond | s sec second 秒 | m min minute 分 | h hr hour 時間 | day dai 日
    | workday 営業日 | week wk 週 | month mo か月 ヶ月 ケ月 カ月 ヵ月 箇月 | 月 | yr year annual 年 歳 才
    | am a.m 午前 時 | pm p.m 午後 時 | % percent パーセント | kb kilobyte | mb megabyte | gb gigabyte | tb terabyte
    | °c celsius ° degree 度 摂氏 | °f fahrenheit ° degree 度 華氏 | 割 | ‰ | point pt ポイント 点 | night 泊
    | fortnight | decade | century centuries | ca$ c$ cad | au$ a$ aud | nz$ | hk$ | w watt | kw kilowatt | v volt
    | kelvin | radian | yuan 元 | won ウォン
"""
_ROWS = [row.split() for row in _UNITS.split("|")]
_SPELLINGS = "|".join(map(re.escape, sorted({word for row in _ROWS for word in row}, key=len, reverse=True)))
_BEFORE = re.compile(
    rf"((?:\b(?:ca?|au?|nz|hk))?[{CURRENCY_SIGNS}]|{'|'.join(CURRENCY_CODES)}|午前|午後|[摂華]氏)[ -]?\Z"
)
_AFTER = re.compile(
    rf"[ -]?(?:calendar |full |whole |more |us |degrees? (?=[cfk]))?(?:(square |sq\.? |平方)|(cubic |立方))?"
    rf"({_SPELLINGS})s?(?![a-z])(?:(\^2|(?<=m)2(?!\d)| squared)|(\^3|(?<=m)3(?!\d)| cubed))?"
)
_WORKDAY = re.compile(r"(?:business|working)[ -]day")
# Any other word after a number is its unit too, unless it is one that goes on with the sentence.
_OTHER_WORD = re.compile(
    r"[ -]?(?!(?:a[nst]?|the|and|or|but|so|i[fnst]|are|was|o[fn]|to|by|for|from|with\w*|per|each|total|more|less|when|which"
    r"|because|since|after|before|only|plus|now|today|here|st|nd|rd|th|jan\w*|feb\w*|march|april|may|june|aug\w*|\w+ber|\w+ly|\w+ing)\b)([a-z]{2,}?(?=s?\b)|[ァ-ー]+|[一-鿿])"
)
_RATE = re.compile(
    rf"[^\d,.;]{{0,12}}?(?:/| per | an? | each | (?=\w+ly\b))({_SPELLINGS})(?:s|ly)?(?![a-z])"
)  # the month of $5 a month
_ASKED = re.compile(rf"(?:\bhow many |(?<!\d )\bin (?=\w+s\b)|何)({_SPELLINGS})s?(?![a-z])")

Unit = tuple[int, int]  # its row and its power


def units_of(number: re.Match[str]) -> set[Unit]:
    """List the known units that a number may be in."""
    text, start, end = number.string, number.start("number"), number.end("number")
    if number["half"] or (number["money"] is None and text[end - 1] == "m"):  # 2時間半 and 5m hold their unit
        end = number.start("half") if number["half"] else end - 1
    if before := _BEFORE.search(text, max(0, start - 4), start):
        return _rows_of(before[1])
    if after := _AFTER.match(_WORKDAY.sub("workday", text[end : end + 40])):
        return _rows_of(after[3], 2 if after[1] or after[4] else 3 if after[2] or after[5] else 1)
    return set()


@functools.cache
def _rows_of(spelling: str, power: int = 1) -> set[Unit]:
    return {(at, power) for at, row in enumerate(_ROWS) if spelling in row}


def is_percent(number: re.Match[str]) -> bool:
    return units_of(number) == _rows_of("%")


def has_same_unit(said: re.Match[str], wanted: re.Match[str], question: str) -> bool:
    """Tell whether a number is in the unit of the wanted one, or else of the question. One with no unit is."""
    got, right = units_of(said), units_of(wanted)
    word, its_word = (_OTHER_WORD.match(one.string, one.end()) for one in (said, wanted))
    if not right and its_word and its_word.end() + 1 >= len(wanted.string):  # 12 eggs, but not the 1990 World Cup
        return not (got or word) or bool(re.search(rf"(?<![a-z]){its_word[1]}", said.string[said.end() :][:30]))
    if not right:
        asked = _ASKED.search(_WORKDAY.sub("workday", fold(question)))
        return not (asked and got) or not got.isdisjoint(_rows_of(asked[1]))
    rate, its_rate = (_RATE.match(one.string, one.end()) for one in (said, wanted))
    if rate and its_rate and _rows_of(rate[1]).isdisjoint(_rows_of(its_rate[1])):
        return False
    return not got.isdisjoint(right) if got else not word
