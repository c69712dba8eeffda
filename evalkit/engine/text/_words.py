"""Split a text into words and numbers, in forms that compare equal however they were spelt."""

import contextlib
import re
import unicodedata
from typing import NamedTuple

from ...errors import EvalkitError
from . import _numbers as numbers
from ._fold import fold

_SMALL = "a an the of in on at to by for from with and or is was are were as it its s st nd rd th"
_MONTHS = "january february march april may june july august september october november december"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ROMAN = "I ii iii iv V vi vii viii ix X xi xii xiii xiv xv xvi xvii xviii xix xx"  # see _LONE_NUMERAL
_SPELLINGS = {month[:3]: month for month in _MONTHS.split()} | {"sept": "september", "jr": "junior", "jnr": "junior"}
_SPELLINGS |= {"beneath": "below"}
_COUNTING = {word: str(value) for words in (_ORDINALS, _ROMAN) for value, word in enumerate(words.split(), 1)}
_NUMBER_WORDS = frozenset([*numbers.WORD_VALUES, *numbers.SCALE_POWERS])
_NOT_CONTENT = frozenset([*_SMALL.split(), *_NUMBER_WORDS, *_COUNTING])

_NO_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff"  # Thai to kanji
UNSPACED_WORD = re.compile(f"[{_NO_SPACES}]+")
_BREAK = r"\d+|[,;:()&\n]|(?<=\w\w)[.!?]"  # what keeps two words apart; the stop after an initial does not
_SIGNS = r"(?:\+\+|#)?"  # C++ is not C#
_INDIC = "\u0900-\u0dff"  # whose vowel signs are no letters to `re`
_TOKEN = re.compile(rf"{UNSPACED_WORD.pattern}|(?:[^\W\d_{_NO_SPACES}]|[{_INDIC}])+{_SIGNS}|{_BREAK}")
_ASCII_TOKEN = re.compile(rf"[A-Za-z]+{_SIGNS}|{_BREAK}")  # the same, and quicker
_ACCENT = re.compile("[\u0300-\u036f]")
_DIGIT = re.compile(f"[0-9{''.join(numbers.NUMERALS)}]")
_KANJI_NUMBER = re.compile(f"{_DIGIT.pattern}++(?={numbers.COUNTS.pattern})")  # 十四日, but not the name 花千代
_ISO_DATE = re.compile(r"\b(\d{4})[-/](0?[1-9]|1[0-2])[-/](\d\d?)\b")  # 2018-03-08
_LONE_NUMERAL = re.compile(r"\b[A-Z]\w++ ([IVX])\b(?!'|\. [A-Z]\w+$)")  # Henry V, but not "and I" or John V. Smith


class Words(NamedTuple):
    written: list[str]  # the words, and the punctuation between them
    folded: list[str]  # the same with no capitals, but for A, which may be a name: vitamin A
    numbers: frozenset[str]  # their values, so that 8, eight, eighth and VIII are one
    amounts: list[re.Match[str]]  # those that may have a unit


def read_words(text: str) -> Words:
    """Read text that is already `plain`. Accents are dropped."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
        text = numbers.in_one_spelling(text)
    if has_digits := bool(_DIGIT.search(text)):
        text = _ISO_DATE.sub(lambda date: f"{date[3]} {_MONTHS.split()[int(date[2]) - 1]} {date[1]}", text)
    written = _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(_KANJI_NUMBER.sub("0", text))
    lowered = [word if word == "A" else word.casefold() for word in written]
    folded = [_SPELLINGS.get(word, word) for word in lowered]
    counting = _COUNTING.keys() & folded
    if "I" in written or "V" in written or "X" in written:
        counting.update(_LONE_NUMERAL.findall(text))
    values = {_COUNTING[word] for word in counting}
    amounts = []
    if has_digits or not _NUMBER_WORDS.isdisjoint(folded):
        amounts = [number for number in numbers.find(fold(text)) if not numbers.is_part_of_a_word(number)]
    return Words(written, folded, frozenset([*values, *map(written_value, amounts)]), amounts)


def written_value(number: re.Match[str]) -> str:
    """Write a number's value. A name such as b12, or what cannot be read, stays as it is."""
    with contextlib.suppress(EvalkitError, ValueError):
        return str(numbers.value_of(number)) if number["number"] else number[0]
    return number[0]


def is_content(word: str) -> bool:
    """Tell whether this is a content word, and not punctuation, a number or a word such as "the"."""
    return word[0].isalpha() and word not in _NOT_CONTENT


def pairs_of(word: str) -> list[str]:
    """List the pairs of neighbouring characters, which stand for words in a script with no spaces."""
    return [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
