"""The rule `short_answer`: look for `expected`, or one of its aliases, inside a sentence."""

import functools
import re
from itertools import pairwise, product

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text._fold import plain
from ..engine.text._plain_text import without_markup
from ..engine.text._stance import ASSERTED, REVERSING, UNCLEAR, around, by_stance, is_plain, stance_of
from ..engine.text._units import has_same_unit, units_of
from ..engine.text._words import UNSPACED_WORD, Words, is_content, pairs_of, written_value
from ._expected import references, require_text
from ._rule import last_question, make_rule, quoted, rule

_ENOUGH_LETTERS = 0.5  # the share of an alias that must be in the answer
_ENOUGH_PAIRS = 0.75  # the same for a word of a script with no spaces, by its pairs of characters
_DIGITS_OF_A_YEAR = 4
_NEEDS_EVERY_WORD = re.compile(
    r".* and |(?:\S+ ){1,3}(?:is|are|can|will)(?: \S+){1,3}$|.*[ぁ-鿿]"
)  # a list, a short statement, Japanese
_KANJI_OR_KATAKANA = re.compile("[ァ-鿿]+")
_ONLY_GRAMMAR = re.compile(  # what an alias can do without, once its stance is known
    r"(?=[でにとまNnCc])(?:(?<=.)(?:です|でした|でございます|になります|となります|ます|ません)(?=[。 ]|$)"
    r"|(?i:\b(?:not|non|no|never|cannot)\b|n't))"
)
_YES_OR_NO = re.compile(r"(?i)(?:^\W*|answer(?: is|:) \W?)(yes|no|はい|いいえ)(?: ?[^\w\s]|\n|$)")
_STRUCK_OUT = re.compile("~~[^~]+~~")
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")  # the second word of "Red (colour)"

_by_stance_of_alias = functools.lru_cache(maxsize=4096)(by_stance)


@rule
def short_answer() -> Check:
    """Require the answer to state `expected`, or one of a list of aliases. The answer may word its sentence freely."""

    def grade(answer: str, item: Item) -> Outcome:
        aliases, question = references(item), plain(last_question(item))
        text = plain(without_markup(_STRUCK_OUT.sub("", answer)))
        said = Words(text)
        if any(_is_stated(plain(_ASIDE.sub("", alias)), text, said, question) for alias in aliases):
            return PASSED
        others = " or any of its aliases" if len(aliases) > 1 else ""
        return Outcome(False, reason=f"the answer does not state {quoted(aliases[0])}{others}")

    return make_rule(grade, "content", validate=require_text, reads=("expected",))


@functools.lru_cache(maxsize=4096)
def _read(text: str) -> Words:
    return Words(_ONLY_GRAMMAR.sub(" ", text))


def _is_stated(alias: str, text: str, said: Words, question: str) -> bool:
    """Tell whether the answer asserts what the alias asserts, denies what it denies, and so on."""
    if _YES_OR_NO.fullmatch(alias):
        word = _YES_OR_NO.search(text)
        return bool(word and word[1].lower() in alias.lower() and stance_of(text, *word.span(1)) in (ASSERTED, UNCLEAR))
    if not (_states(said, _read(alias), question) and _is_in_plain_words(alias.lower(), text.lower(), question)):
        return False
    has_numbers = bool(_read(alias).values)
    if has_numbers and _has_a_rival_amount(said, _read(alias), question):
        return False
    wanted, parts = _by_stance_of_alias(alias, "", has_numbers), by_stance(text, question, has_numbers)
    if {*wanted, *parts} == {ASSERTED}:
        return True
    if {*wanted} != {ASSERTED} and (whole := re.search(rf"(?ia)(?<!\w){re.escape(alias)}(?!\w)", text)):
        return stance_of(text, *whole.span(), question) == ASSERTED  # it may be a title, such as Never Again
    for stance, piece in wanted.items():
        also = "" if stance in REVERSING else parts[ASSERTED]  # "card" will do for "cash or card"
        part, words = Words(parts[stance] + also), _read(piece[:-1])
        # Half of a name is not enough where the other half is held back, as in "Fiddler on the Roof or Cats".
        is_split = any(_has(said, word) != _has(part, word) for word in filter(is_content, words.folded))
        if is_split or (words.folded and not _states(part, words, question)):
            return False
    return True


def _is_in_plain_words(alias: str, text: str, question: str) -> bool:
    """Tell whether the words round the alias are understood. If it is all spelt otherwise, they cannot be found."""
    words = [alias] if alias in text else filter(is_content, _read(alias).folded)
    spans = [(text.find(word), text.find(word) + len(word)) for word in words if word in text]
    return not spans or is_plain(text, min(spans)[0], max(spans)[1], question)


def _has_a_rival_amount(said: Words, alias: Words, question: str) -> bool:
    """Tell whether another amount in the alias's unit comes before it, or in its sentence: was $30, now $35."""
    for wanted, rival in product(alias.amounts, said.amounts):
        if written_value(rival) in alias.values | _read(question).values or not _is_like(rival, wanted):
            continue
        competes = alias.values & Words(rival.string[around(rival.string, rival.start())[0] :]).values
        if competes and stance_of(rival.string, *rival.span(), question) in (ASSERTED, UNCLEAR):
            return True
    return False


def _is_like(rival: re.Match[str], wanted: re.Match[str]) -> bool:
    """Tell whether two numbers have one unit, or have none while the wanted one is a small count and all of its alias."""
    if not (rival["number"] and wanted["number"]) or units_of(rival) != units_of(wanted):
        return False
    is_a_count = wanted[0] == wanted.string and len(wanted[0]) < _DIGITS_OF_A_YEAR > len(rival[0])
    return bool(units_of(wanted)) or (is_a_count and rival["words"] != "one")  # "one box holds 6" has no rival


def _has_amounts(said: Words, alias: Words, question: str) -> bool:
    """Tell whether each of the alias's numbers is there, in its unit."""
    for wanted in alias.amounts:
        equal = [one for one in said.amounts if one["number"] and written_value(one) == written_value(wanted)]
        if equal and not any(has_same_unit(one, wanted, question) for one in equal):
            return False
    return alias.values <= said.values


def _states(said: Words, alias: Words, question: str) -> bool:
    """Tell whether all the alias's numbers are there, and enough of its words, with no other word in their place."""
    if alias.values and not _has_amounts(said, alias, question):
        return False
    words = [word for word in alias.folded if is_content(word)]
    if not words or (alias.values and not any(map(is_content, said.folded))):
        return bool(alias.values) or (bool(alias.folded) and set(alias.folded) <= set(said.folded))
    asked, found = _read(question), {word for word in words if _has(said, word)}
    if (
        len({*words} - {"business", "working"}) <= len(alias.amounts)
        and all(map(units_of, alias.amounts))
        and any(map(units_of, said.amounts))
    ):
        return True  # its only words are units, which may be spelt otherwise: 48 hrs
    if not found:
        return set(words) <= set(asked.folded) and bool(alias.values - asked.values)  # "2,579" for "2,579 steps"
    if (shortened := _shortened_words(said, alias, words, found)) is None:
        return False
    return _covers(alias, asked, words, found | shortened)


def _shortened_words(said: Words, alias: Words, words: list[str], found: set[str]) -> set[str] | None:
    """Find the missing words that the answer shortens, as in A. Lind. Return None if another word replaces one."""
    shortened: set[str] = set()
    for left, right in pairwise(words):
        for word, beside, step in ((left, right, -1), (right, left, 1)):
            rivals = [] if word in found | shortened else _rivals(said, alias, beside, step)
            if any(rival and (word.startswith(rival) or rival.startswith((word, words[0]))) for rival in rivals):
                shortened.add(word)
            elif rivals and all(rivals):
                return None
    return shortened


def _covers(alias: Words, asked: Words, words: list[str], found: set[str]) -> bool:
    """Tell whether the words found make up enough of the alias. Some aliases need all."""
    is_list = bool(_NEEDS_EVERY_WORD.match(" ".join(alias.folded)))
    if (
        not is_list and alias.folded.count(",") == 1 and alias.written[0][0].isupper()
    ):  # Paris is enough for Paris, France
        words = [word for word in alias.folded[: alias.folded.index(",")] if is_content(word)] or words
    new = [word for word in words if word not in asked.folded] or words  # repeating the question proves nothing
    return sum(len(word) for word in new if word in found) >= (1 if is_list else _ENOUGH_LETTERS) * sum(map(len, new))


def _has(said: Words, word: str) -> bool:
    if UNSPACED_WORD.match(word):
        pairs, is_there = pairs_of(word), said.joined.__contains__
        has_nouns = all(map(is_there, _KANJI_OR_KATAKANA.findall(word)))  # only its grammar may vary
        return has_nouns and sum(map(is_there, pairs)) >= _ENOUGH_PAIRS * len(pairs)
    if word[:-2] not in said.joined:  # only saves time
        return False
    plurals = (word + "s", word + "es", word.removesuffix("s"), word.removesuffix("es")) if len(word) > 2 else ()
    return not {word, *plurals}.isdisjoint(said.folded) or word in map("".join, pairwise(said.folded))  # tea pot


def _rivals(said: Words, alias: Words, beside: str, step: int) -> list[str]:
    """List the word next to each `beside` in the answer, such as North in North Carolina, or "" if there is none."""
    is_name, has_comma = any(word[0].isupper() for word in alias.written), "," in alias.folded
    skipped = ("of", ",") if has_comma else ("of",)  # so that Ohio is next to University in University of Ohio
    tokens = [pair for pair in zip(said.folded, said.written, strict=True) if pair[0] not in skipped]
    rivals = []
    for at in (at for at, (word, _) in enumerate(tokens) if word == beside):
        near = [tokens[to] for to in ((at - 1, at + 1) if has_comma else (at + step,)) if 0 <= to < len(tokens)]
        others = (
            word
            for word, written in near
            if is_content(word) and (written[0].isupper() or not is_name or said.written == said.folded)
        )
        rivals.append(next((word.lower() for word in others if word not in alias.folded), ""))
    return rivals
