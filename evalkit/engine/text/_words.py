"""Split a text into words and numbers, in forms that compare equal however they were spelt."""

import contextlib
import functools
import re
import unicodedata

from ...errors import EvalkitError
from . import _numbers as numbers
from ._fold import fold

_SMALL = "a an the of in on at to by for from with and or is was are were as it its s st nd rd th"
_MONTHS = "january february march april may june july august september october november december"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ROMAN = "I ii iii iv V vi vii viii ix X xi xii xiii xiv xv xvi xvii xviii xix xx"  # see _LONE_NUMERAL
_SPELLINGS = {month[:3]: month for month in _MONTHS.split()}
_SPELLINGS |= {"sept": "september", "jr": "junior", "jnr": "junior", "beneath": "below"}
_COUNTING = {word: str(value) for words in (_ORDINALS, _ROMAN) for value, word in enumerate(words.split(), 1)}
_NOT_CONTENT = frozenset([*_SMALL.split(), *numbers.WORD_VALUES, *numbers.SCALE_POWERS, *_COUNTING])

_NO_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff"  # Thai to kanji
UNSPACED_WORD = re.compile(f"[{_NO_SPACES}]+")
_BREAK = r"\d+|[,;:()&\n]|(?<=\w\w)[.!?]"  # what keeps two words apart; the stop after an initial does not
_SIGNS = r"(?:\+\+|#)?"  # C++ is not C#
_INDIC = "\u0900-\u0dff"  # whose vowel signs are no letters to `re`
_TOKEN = re.compile(rf"{UNSPACED_WORD.pattern}|(?:[^\W\d_{_NO_SPACES}]|[{_INDIC}])+{_SIGNS}|{_BREAK}")
_ASCII_TOKEN = re.compile(rf"[A-Za-z]+{_SIGNS}|{_BREAK}")  # the same, and quicker
_ACCENT = re.compile("[\u0300-\u036f]")
# 十四日, but not the name 花千代
_KANJI_NUMBER = re.compile(f"[0-9{''.join(numbers.NUMERALS)}]++(?={numbers.COUNTS.pattern})")
_ISO_DATE = re.compile(r"(\d(?<!\w.)\d{3})[-/](0?[1-9]|1[0-2])[-/](\d\d?)\b")  # 2018-03-08
_LONE_NUMERAL = re.compile(
    r"[A-Z](?<!\w.)\w++ ([IVX])\b(?!'|\. [A-Z]\w+$)"
)  # Henry V, but not "and I" or John V. Smith


class Words:
    """The words of a text that is already `plain`. Accents are dropped. Its numbers are slow to read, so they wait."""

    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
            text = numbers.in_one_spelling(text)
        text = _ISO_DATE.sub(lambda date: f"{date[3]} {_MONTHS.split()[int(date[2]) - 1]} {date[1]}", text)
        self._text = text
        # The words, and the punctuation between them.
        self.written = _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(_KANJI_NUMBER.sub("0", text))
        lowered = [word if word == "A" else word.casefold() for word in self.written]  # A may be a name: vitamin A
        self.folded = [_SPELLINGS.get(word, word) for word in lowered]
        self.joined = "".join(self.folded)

    @functools.cached_property
    def amounts(self) -> list[re.Match[str]]:
        """The numbers that may have a unit, and the names that hold digits."""
        if self.joined.isalpha() and _NOT_CONTENT.isdisjoint(self.folded):  # only saves time
            return []
        return [number for number in numbers.find(fold(self._text)) if not numbers.is_part_of_a_word(number)]

    @functools.cached_property
    def values(self) -> set[str]:
        """The values of all its numbers, so that 8, eight, eighth and VIII are one."""
        counting = (_COUNTING.keys() & self.folded).union(_LONE_NUMERAL.findall(self._text))
        return {*map(_COUNTING.__getitem__, counting), *map(written_value, self.amounts)}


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
