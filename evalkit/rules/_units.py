"""Tell which unit or currency a number is stated in. Nothing is converted."""

import re

from ..engine.text._numbers import CURRENCY_CODES, CURRENCY_SIGNS

# A row holds the spellings of one unit, folded. A spelling may be in several rows, as "pound" is.
_UNITS = """
    $ usd dollar ドル | € eur euro ユーロ | £ gbp pound ポンド | ¥ jpy yen 円 | ₹ inr rupee | cent ¢ セント
    | mg milligram ミリグラム | g gram グラム | kg kilo kilogram キロ キログラム | ton tonne トン | oz ounce | lb pound ポンド
    | mm millimeter millimetre ミリ | cm centimeter centimetre センチ | m meter metre メートル
    | km kph kilometer kilometre キロ キロメートル | inch inches インチ | ft foot feet | yd yard | mi mph mile マイル
    | ml milliliter millilitre ミリ ミリリットル | l liter litre リットル | gal gallon | cup | tsp teaspoon | tbsp tablespoon
    | ms millisecond | s sec second 秒 | m min minute 分 | h hr hour 時間 | day 日 営業日 | week 週 | month ヶ月 か月 カ月
    | yr year 年 歳 | am a.m 午前 | pm p.m 午後 | % percent パーセント | kb kilobyte | mb megabyte | gb gigabyte | tb terabyte
    | °c celsius ° degree 度 | °f fahrenheit ° degree 度 | 割 | ‰
"""
_ROWS = [row.split() for row in _UNITS.split("|")]
_SPELLINGS = "|".join(map(re.escape, sorted({word for row in _ROWS for word in row}, key=len, reverse=True)))
_BEFORE = re.compile(rf"([{CURRENCY_SIGNS}]|{'|'.join(CURRENCY_CODES)}|午前|午後)[ -]?\Z")
_AFTER = re.compile(
    rf"[ -]?(?:business |working |degrees? (?=[cf]))?(?:(square |sq\.? |平方)|(cubic |立方))?"
    rf"({_SPELLINGS})s?(?![a-z])(?:(\^2|(?<=m)2(?!\d)| squared)|(\^3|(?<=m)3(?!\d)| cubed))?"
)


def units_of(number: re.Match[str]) -> set[tuple[int, int]]:
    """List the units that a number may be in, each as its row and power. None are listed if it states no known one."""
    text, start, end = number.string, number.start("number"), number.end("number")
    if number["half"] or (number["money"] is None and text[end - 1] == "m"):  # 2時間半 and 5m hold their unit
        end = number.start("half") if number["half"] else end - 1
    if before := _BEFORE.search(text, max(0, start - 4), start):
        spelling, power = before[1], 1
    elif after := _AFTER.match(text, end):
        spelling, power = after[3], 2 if after[1] or after[4] else 3 if after[2] or after[5] else 1
    else:
        return set()
    return {(at, power) for at, row in enumerate(_ROWS) if spelling in row}


def is_percent(number: re.Match[str]) -> bool:
    return any("%" in _ROWS[row] for row, _ in units_of(number))
