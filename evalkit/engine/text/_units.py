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
    | km kilometer kilometre キロ キロメートル | inch inches インチ | ft foot feet | yd yard | mi mile マイル | kph km/h
    | mph | ml milliliter millilitre ミリ ミリリットル | l liter litre リットル | gal gallon | cup | tsp teaspoon
    | tbsp tablespoon | ms millisecond | s sec second 秒 | m min minute 分 | h hr hour 時間 | day dai 日
    | workday business working 営業日 | week wk 週 | month mo か月 ヶ月 ケ月 カ月 ヵ月 箇月 | 月 | yr year annual 年
    | yr year 歳 才 | am a.m 午前 時 | pm p.m 午後 時 | % percent パーセント | kb kilobyte | mb megabyte | gb gigabyte
    | tb terabyte | °c celsius ° degree 度 摂氏 | °f fahrenheit ° degree 度 華氏 | 割 | ‰ | point pt ポイント 点
    | night 泊 | fortnight | decade | century centuries | ca$ c$ cad | au$ a$ aud | nz$ | hk$ | w watt | kw kilowatt
    | v volt | kelvin | radian | yuan 元 | ₩ won ウォン | chf franc | r$ reais | person people 人 名 | item piece 個 点
    | box boxes 箱 | room 室
"""
_ROWS = [tuple(row.split()) for row in _UNITS.split("|")]
_SPELLINGS = "|".join(map(re.escape, sorted(set().union(*_ROWS), key=len, reverse=True)))

# These read the words round a number, for which a null character stands.
_UNIT = re.compile(
    rf"""(?P<before> \b(?:cad|aud|chf|{"|".join(CURRENCY_CODES)})
                   | (?:\b(?:ca?|au?|nz|hk|r))?[{CURRENCY_SIGNS}₩](?!\0[ ](?:cad|aud))
                   | 午[前後] | [摂華]氏 ) [ ]?\$?-?\0
       | \0 [ -]?\(? (?:(?:calendar|full|whole|more|us)[ ] | (?:business|working)[ ](?=hour|week) | degrees?[ ](?=[cfk]))?
         (?P<square>square[ ]|sq\.?[ ]|平方)? (?P<cubic>cubic[ ]|立方)? (?P<after>{_SPELLINGS}) s?(?![a-z])
         (?P<squared>\^2|(?<=m)2(?!\d)|[ ]squared)? (?P<cubed>\^3|(?<=m)3(?!\d)|[ ]cubed)?""",
    re.VERBOSE,
)
# Any other word after a number is its unit too, unless it is one that goes on with the sentence.
_OTHER_WORD = re.compile(
    r"[ -]?(?!(?:a[nst]?|the|and|or|but|so|i[fnst]|are|was|o[fn]|to|by|for|from|with\w*|per|each|total|more|less|when"
    r"|which|because|since|after|before|only|plus|now|today|here|st|nd|rd|th|jan\w*|feb\w*|march|april|may|june|aug\w*"
    r"|\w+ber|\w+ly|\w+ing)\b)([a-z]{2,}?(?=s?\b)|[ァ-ー]+|[一-鿿])"
)
_RATE = re.compile(  # the month of $5 a month, or of 月額500円
    rf"(?:\0[^\d,.;]{{0,12}}?(?:/| per | an? | each | (?=\w+ly\b))|(?=[日週月年][額に間]?\0))"
    rf"({_SPELLINGS})(?:s|ly)?(?![a-z])"
)
_ASKED = re.compile(rf"(?:\bhow many |(?<!\d )\bin (?=\w+s\b|[kcm][gmlb]\b)|何)({_SPELLINGS})s?(?![a-z])")

Unit = tuple[tuple[str, ...], bool, bool]  # its spellings, and whether it is squared or cubed


def _words_round(number: re.Match[str]) -> str:
    text, start = number.string, number.start("number")
    end = number.start("half") if number["half"] else number.end("number")  # 2時間半 holds its unit
    if number["money"] is None and text[end - 1] == "m":  # and so does 5m
        end -= 1
    return f"{text[max(0, start - 5) : start]}\0{text[end : end + 40]}"


def units_of(number: re.Match[str]) -> set[Unit]:
    """List the known units that a number may be in."""
    if not (unit := _UNIT.search(_words_round(number))):
        return set()
    is_square, is_cubic = any(unit.group("square", "squared")), any(unit.group("cubic", "cubed"))
    return _units_spelt(unit["before"] or unit["after"], is_square, is_cubic)


@functools.cache
def _units_spelt(spelling: str, is_square: bool = False, is_cubic: bool = False) -> set[Unit]:
    return {(row, is_square, is_cubic) for row in _ROWS if spelling in row}


PERCENT = _units_spelt("%")


def has_same_unit(said: re.Match[str], wanted: re.Match[str], question: str) -> bool:
    """Tell whether a number is in the unit of the wanted one, or else of the question. One with no unit is."""
    got, right = units_of(said), units_of(wanted)
    word, its_word = (_OTHER_WORD.match(one.string, one.end()) for one in (said, wanted))
    if not right and its_word and its_word.end() + 1 >= len(wanted.string):  # 12 eggs, but not the 1990 World Cup
        return not (got or word) or its_word[1] in _words_round(said)
    if not right and (asked := _ASKED.search(fold(question))):
        right = _units_spelt(asked[1])
    rate, its_rate = (_RATE.search(_words_round(one)) for one in (said, wanted))
    if rate and its_rate and _units_spelt(rate[1]).isdisjoint(_units_spelt(its_rate[1])):
        return False
    return not right or bool(got & right) or not (got or word)
