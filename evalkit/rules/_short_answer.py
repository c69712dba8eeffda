"""The rule `short_answer`: look for `expected`, or one of its aliases, inside a sentence."""

import functools
import re
from itertools import pairwise

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text._fold import plain
from ..engine.text._plain_text import without_markup
from ..engine.text._words import UNSPACED_WORD, Words, is_content, pairs_of, read_words
from ._expected import references, require_text
from ._rule import last_question, make_rule, quoted, rule

_ENOUGH_LETTERS = 0.5  # the share of an alias that must be in the answer
_ENOUGH_PAIRS = 0.75  # the same for a word of a script with no spaces, by its pairs of characters
_NOT = re.compile(r"\bnot\b|n't|では(?:な|ありま)")
_DENIED = re.compile(  # not in New York, 京都ではなく
    r"(?:\bnot|n't) (?:(?:a|an|the|in|by|on) )?[\w.]*\w(?: [A-Z]\w+)*|[^\Wぁ-ん]{1,12}では(?:な|ありま)"
)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")  # the second word of "Red (colour)"


@rule
def short_answer() -> Check:
    """Require the answer to state `expected`, or one of a list of aliases. The answer may word its sentence freely."""

    def grade(answer: str, item: Item) -> Outcome:
        aliases, text = references(item), plain(without_markup(answer))
        if _NOT.search(text) and not _NOT.search(plain(" ".join(aliases)).lower()):
            text = _DENIED.sub(";", text)
        said, asked = read_words(text), _read(last_question(item))
        if any(_states(said, _read(_ASIDE.sub("", alias)), asked) for alias in aliases):
            return PASSED
        others = " or any of its aliases" if len(aliases) > 1 else ""
        return Outcome(False, reason=f"the answer does not state {quoted(aliases[0])}{others}")

    return make_rule(grade, "content", validate=require_text, reads=("expected",))


@functools.lru_cache(maxsize=4096)
def _read(text: str) -> Words:
    return read_words(plain(text))


def _states(said: Words, alias: Words, asked: Words) -> bool:
    """Tell whether all the alias's numbers are there, and enough of its words, with no other word in their place."""
    if not alias.numbers <= said.numbers:
        return False
    words = [word for word in alias.folded if is_content(word)]
    if not words or (alias.numbers and not any(map(is_content, said.folded))):
        return bool(alias.numbers) or (bool(alias.folded) and set(alias.folded) <= set(said.folded))
    if not (found := {word for word in words if _has(said, word)}):
        return bool(alias.numbers - asked.numbers) and set(words) <= set(asked.folded)  # "2,579" for "2,579 steps"
    if (shortened := _shortened_words(said, alias, words, found)) is None:
        return False
    return _covers(alias, asked, words, found | shortened)


def _shortened_words(said: Words, alias: Words, words: list[str], found: set[str]) -> set[str] | None:
    """Find the missing words that the answer shortens, as in A. Lind. Return None if another word replaces one."""
    shortened: set[str] = set()
    for left, right in pairwise(words):
        for word, beside, step in ((left, right, -1), (right, left, 1)):
            rivals = [] if word in found | shortened else _rivals(said, alias, beside, step)
            if any(rival and (word.startswith(rival.lower()) or rival.startswith(word.lower())) for rival in rivals):
                shortened.add(word)
            elif rivals and all(rivals):
                return None
    return shortened


def _covers(alias: Words, asked: Words, words: list[str], found: set[str]) -> bool:
    """Tell whether the words found make up enough of the alias. Every word of a list is needed."""
    is_list = "and" in alias.folded
    if (
        not is_list and alias.folded.count(",") == 1 and alias.written[0][0].isupper()
    ):  # Paris is enough for Paris, France
        words = [word for word in alias.folded[: alias.folded.index(",")] if is_content(word)] or words
    new = [word for word in words if word not in asked.folded] or words  # repeating the question proves nothing
    return sum(len(word) for word in new if word in found) >= (1 if is_list else _ENOUGH_LETTERS) * sum(map(len, new))


def _has(said: Words, word: str) -> bool:
    if UNSPACED_WORD.match(word):
        pairs, text = pairs_of(word), " ".join(said.folded)
        return sum(pair in text for pair in pairs) >= _ENOUGH_PAIRS * len(pairs)
    plurals = (word + "s", word + "es", word.removesuffix("s"), word.removesuffix("es")) if len(word) > 2 else ()
    return word in said.folded or any(map(said.folded.__contains__, plurals))


def _rivals(said: Words, alias: Words, beside: str, step: int) -> list[str]:
    """List the word next to each `beside` in the answer, such as North in North Carolina, or "" if there is none."""
    is_name, has_comma = any(word[0].isupper() for word in alias.written), "," in alias.folded
    skipped = ("of", ",") if has_comma else ("of",)  # so that Ohio is next to University in University of Ohio
    tokens = [pair for pair in zip(said.folded, said.written, strict=True) if pair[0] not in skipped]
    rivals = []
    for at in (at for at, (word, _) in enumerate(tokens) if word == beside):
        near = [tokens[to] for to in ((at - 1, at + 1) if has_comma else (at + step,)) if 0 <= to < len(tokens)]
        others = (word for word, written in near if is_content(word) and (written[0].isupper() or not is_name))
        rivals.append(next((word for word in others if word not in alias.folded), ""))
    return rivals
