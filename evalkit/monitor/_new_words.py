"""Find the words that are much more common in one group of questions than in another."""

import math
from collections import Counter
from collections.abc import Iterable

import regex

from ..engine.text import _personal_data as personal
from ..engine.text._fold import plain
from ._usual import share_gap

# Japanese has no spaces, but its nouns are mostly runs of katakana or of kanji.
_WORD = regex.compile(
    r"(?V1)\p{Katakana}[\p{Katakana}ー]+|\p{Han}+|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}ー]]{2,}"
)
_MASK = regex.compile(r"\[[a-z _]+\]")
_MAX_QUESTION = 2000
_FEWEST_USES = 3


def words_of(question: str) -> set[str]:
    return set(_WORD.findall(_MASK.sub(" ", plain(personal.mask(question[:_MAX_QUESTION])).casefold())))


def _uses(questions: Counter[str]) -> Counter[str]:
    uses: Counter[str] = Counter()
    for question, times in questions.items():
        uses.update(dict.fromkeys(words_of(question), times))
    return uses


def overrepresented_words(questions: Iterable[str], others: Iterable[str], *, times: float = 3) -> dict[str, float]:
    """Find each word `times` as common, with its distance in standard deviations, the clearest first."""
    asked, asked_otherwise = Counter(questions), Counter(others)
    n, other_n = asked.total(), asked_otherwise.total()
    uses, other_uses = _uses(asked), _uses(asked_otherwise)
    if not uses or not other_n:
        return {}
    bar = math.sqrt(2 * math.log(100 * len(uses)))  # so that chance gives a word less than 1 time in 100
    gaps = {
        word: share_gap(used / n, n, other_uses[word] / other_n, other_n)
        for word, used in uses.items()
        if used >= _FEWEST_USES and used / n >= times * other_uses[word] / other_n
    }
    return {word: gaps[word] for word in sorted(gaps, key=lambda word: (-gaps[word], word)) if gaps[word] > bar}
