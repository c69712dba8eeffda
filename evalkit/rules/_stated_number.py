"""Choose which of a text's numbers is its answer. `text/_numbers.py` reads them, and `_number.py` compares them."""

import functools
import re

from ..engine.text import _numbers as numbers
from ..engine.text._fold import fold, join_spaced_thousands
from ..engine.text._marks import MARK
from ..engine.text._numbers import numbers_in
from ..engine.text._plain_text import without_markup
from ..engine.text._stance import around, sentences_of

Number = re.Match[str]
_TAIL = 2000  # characters that are searched first, since the answer is seldom far from the end
_NEAR = 40  # characters beside a number in which its neighbouring words are looked for
_NO_AMOUNT = re.compile(  # https://shop.example/2, KL-1042, the form 10-K, to 2 decimal places
    r"https?://[!-~]++|[A-Z](?<![A-Za-z].)(?<!\d .)[A-Z]{1,7}-\d[\d.-]*+|\d(?<!\w.)\d?-[KQ]\b"
    r"|to \w+ (?:decimal (?:place|point)|significant (?:figure|digit))s?\b|\b24/7\b"
)
_CAPITAL_SCALE = re.compile(r"[MB](?<=\d.)(?![A-Za-z\d])")  # 5M is five million, and 5m is five metres

# Marked answers.
_HASH_MARK = re.compile(r"(?m)^#### [-$\d., ]{1,40}$(?=(\n\s{0,9}Q(?:uestion)?:)?)")  # #### 42
_BOX = r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
_CLAUSE_END = r"(?<!\\)[,;]\D|(?<!\\)\(|\. |[。、\n]|$"
_ANOTHER_NUMBER = r"(?<=[ $ぁ-ん])\d(?!0\^|\d? ?(?:min|sec|inch))"  # but not × 10^3 or 30 minutes, which belong to it
_BOX_CLAUSE = re.compile(rf"{_BOX}.*?(?={_CLAUSE_END}|{_ANOTHER_NUMBER})")
_ONLY_A_UNIT = re.compile(  # 17 km. or 17, because: the number stands alone, and starts no working
    r"(?:[ /]?[^\s\d.,;!¶。、(=+*×÷/<-]{1,20}+){0,3}? ?(?:[.,;](?!\d| or )|[!¶。、<]|\((?![\d$])|$|because|since)"
)

# Numbers that are not the answer.
_WORD_BEFORE = re.compile(rf"([a-z]+|[^\W\d]{{1,2}}|[=:≈¶])[ (\"'{numbers.CURRENCY_SIGNS}]*\Z")
_WORDS_AFTER = re.compile(r"[%) -]*+([a-z]++|[^\W\d])?+ ?([a-z]++|[^\W\d]{2})?")
_INTRODUCES = re.compile(r"|is|are|was|were|be|ha[sdv]e?|costs?|needs?|only|just|exactly|[=:≈¶]|.?は")  # "is 5"
_DESCRIBES = re.compile(r"the|these|those|all|first|last|of|between|for|with|to|from|on")  # "of two people"
_ASKS = re.compile(r"\?$|か。?$|^ ?(?:find|calculate|compute|determine|evaluate|work out|give|round|answer)\b")
_OFFERS_NUMBERS = re.compile(r"\d\S* (?:\w+ )?or (?:\w+ )?\W?\d")  # in 1984 or in 1990?
_YEAR = r"(?:1[5-9]|20)\d\d(?!\d|\.\d|%)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,6}(?:ry|ch|il|ust|ber)|[ey.])?"
_BEFORE_A_YEAR = r"in|for|since|during|until|from|between|the|its|year|end|fy|fiscal|q\d|(?:as|end|quarter|half|q\d) of"
_DATE = re.compile(  # in 2018, from 2017 to 2019, December 31, 2018, (2018), 2018年
    rf"\b(?:{_BEFORE_A_YEAR}|(?:\d\d? )?{_MONTH}(?: \d\d?,?)?) {_YEAR}(?:(?:,? and |, | to | ?- ?){_YEAR})*"
    rf"|\({_YEAR}\)|(?<!\d){_YEAR}年(?!間)"
)


def last_box(text: str) -> re.Match[str] | None:
    return _BOX_CLAUSE.match(text, at) if (at := text.rfind("\\boxed{")) >= 0 else None


def stated_in(text: str, question: str = "", *, skip_dates: bool = False, count: int = 50) -> list[Number]:
    """Take a marked answer. Failing that, take the last numbers that neither repeat the question nor are a date."""
    end = _end_of_box_or_hash_mark(text)
    text, marked = _as_read(text[:end]), end is not None
    if not marked and (found := _after_answer_mark(text)):
        return found
    for start in (len(text) - _TAIL, 0) if len(text) > _TAIL else (0,):
        found = numbers_in(text, start)
        if not marked:
            found = _without_asides(found, question, skip_dates)
        found = _without_stray_words(found)
        if len(found) > count + 1:
            break
    return found


def _as_read(text: str) -> str:
    text = _CAPITAL_SCALE.sub(lambda match: " million" if match[0] == "M" else " billion", text)
    text = _NO_AMOUNT.sub(" # ", without_markup(text))
    return fold(join_spaced_thousands(text).strip().replace("\n", " ¶ "))


def _end_of_box_or_hash_mark(text: str) -> int | None:
    end = None
    if marks := text.count("####"):  # several are Markdown headings, unless a made-up question follows one
        end = next((mark.end() for mark in _HASH_MARK.finditer(text) if marks == 1 or mark[1]), None)
    return box.end() if (box := last_box(text[:end])) else end


def _after_answer_mark(text: str) -> list[Number]:
    """Find the number that stands alone after the last "Answer:" or its like."""
    for mark in reversed(list(MARK.finditer(text))):
        first = next(numbers.find(text, mark.end(), mark.end() + 3 * _NEAR), None)
        is_next = first and not text[mark.end() : first.start()].strip(numbers.CURRENCY_SIGNS)
        if first and first["number"] and is_next and not numbers.is_part_of_a_word(first):
            # A later mark with working after it overrules an earlier one, so only the last is tried.
            return [first] if _ONLY_A_UNIT.match(text, first.end()) else []
    return []


def _without_asides(found: list[Number], question: str, skip_dates: bool) -> list[Number]:
    if skip_dates and found:
        in_dates = {
            at for date in _DATE.finditer(found[0].string, found[0].start() - _NEAR) for at in range(*date.span())
        }
        found = [number for number in found if number.end() - 1 not in in_dates]
    asked = _numbers_asked_about(question)
    return [number for number in found if not _repeats(number, asked.get(number["number"], []))]


@functools.lru_cache(maxsize=256)
def _numbers_asked_about(question: str) -> dict[str, list[tuple[str, str, str]]]:
    """Map each number in the question's asking sentences to the words around it. Other numbers may be the answer."""
    text = _as_read(question)
    sentences = [text[start:end].strip(" ¶") for start, end in sentences_of(text)]
    asked: dict[str, list[tuple[str, str, str]]] = {}
    for sentence in [*filter(_ASKS.search, sentences)] or [*filter(None, sentences)][-1:]:
        for number in [] if _OFFERS_NUMBERS.search(sentence) else numbers_in(sentence):
            asked.setdefault(number["number"], []).append(_neighbours(number))
    return asked


def _neighbours(number: Number) -> tuple[str, str, str]:
    """Return the word before a number and the two after it. Each is "" where punctuation comes first."""
    before = _WORD_BEFORE.search(number.string, max(0, number.start() - _NEAR), number.start())
    after = _WORDS_AFTER.match(number.string, number.end())
    assert after  # all of it is optional
    return before[1] if before else "", after[1] or "", after[2] or ""


def _repeats(number: Number, in_question: list[tuple[str, str, str]]) -> bool:
    """Tell whether a number stands in the same words as in the question, as in `g(0)` or `under 40`."""
    if not in_question:
        return False
    before, after, further = _neighbours(number)
    return not _INTRODUCES.fullmatch(before) and any(
        (before == its_before and (after == its_after or not after or not its_after))
        or (after and after == its_after and before in ("the", "these", "those"))  # over the 3 years
        or (further and (after, further) == (its_after, its_further))
        for its_before, its_after, its_further in in_question
    )


def _without_stray_words(found: list[Number]) -> list[Number]:
    """Keep a spelled-out number only if it is alone in its sentence, and is a stated result or the text has no digits."""
    has_figures = not all(number["words"] for number in found)

    def counts(at: int, number: Number) -> bool:
        start, end = around(number.string, number.start())
        if sum(start <= near.start() < end for near in found[max(0, at - 1) : at + 2]) > 1:
            return False
        before, after, _ = _neighbours(number)
        is_result = number.start() == 0 or bool(before.strip("¶") and _INTRODUCES.fullmatch(before))
        if number["words"] == "one":  # which one, one of them, there is one more thing
            return is_result and after != "of" and not (has_figures and after)
        return is_result or not (has_figures or _DESCRIBES.fullmatch(before))

    return [number for at, number in enumerate(found) if not number["words"] or counts(at, number)]
