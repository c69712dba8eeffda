"""Count characters, words, sentences and emoji, with or without spaces between words."""

import re
from collections.abc import Callable

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..errors import EvalkitError, plural
from ._regex import builtin_pattern
from ._rule import make_rule, rule

UNSPACED = "\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U0003ffff"  # kana and kanji
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_SPACED_WORD = re.compile(r"[^\W_][^\s、。・—]*")
_SENTENCE_END = re.compile(
    r"""[.!?。！？｡\n] (?:
      (?<=\n)
    | (?<=[。！？｡]) [。！？!?]*+ (?![」』）)])
    | (?<=[!?]) (?=[\u3041-\u30fa\u3400-\u9fff])
    | (?<!\b(?:Mr|Ms|Dr|St|vs)\.) (?<!\bMrs\.) (?<!\b(?:e\.g|i\.e)\.) (?<!^\d\.) (?<!^\d\d\.)
      (?! (?<=\bNo\.)[ ]\d ) ["'”’)*]{0,3} (?=\s) (?! (?<=\.[A-Za-z]\.)[ ][a-z\d] | (?<=tc\.|\.\.\.)[ ][a-z] )
    )""",
    re.VERBOSE | re.MULTILINE,
)
_ONE_CHARACTER = r"(?:\p{Regional_Indicator}{2}|\X)"  # \X alone takes quadratic time on a run of flags
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Find where each sentence starts and ends. A line break ends one too, as in a list."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return [span for span in zip([0, *ends], [*ends, len(text)], strict=True) if _LETTER_OR_DIGIT.search(text, *span)]


def _characters(text: str) -> int:
    """Count as a reader does: a letter with its accents, or a composed emoji, is one."""
    text = text.strip().replace("\r\n", "\n")
    may_join = not text.isascii() and builtin_pattern(r"[^\p{GCB=Other}\n]").search(text)
    return len(builtin_pattern(_ONE_CHARACTER).findall(text)) if may_join else len(text)


def _words(text: str) -> int:
    """Count words, with two kana or kanji as one, which is the usual rate between Japanese and English."""
    spaced, runs = (text, 0) if text.isascii() else _UNSPACED_RUN.subn(" ", text)
    return len(_SPACED_WORD.findall(spaced)) + (len(text) - len(spaced) + runs + 1) // 2


@rule
def length(
    *,
    min_characters: float | None = None,
    max_characters: float | None = None,
    min_words: float | None = None,
    max_words: float | None = None,
    min_sentences: float | None = None,
    max_sentences: float | None = None,
) -> Check:
    """Require the answer's length to be within every limit that is given."""
    units: list[tuple[str, Callable[[str], int], float | None, float | None]] = [
        ("character", _characters, min_characters, max_characters),
        ("word", _words, min_words, max_words),
        ("sentence", lambda text: len(sentence_spans(text)), min_sentences, max_sentences),
    ]
    limits = [(unit, measure, low or 0, high) for unit, measure, low, high in units if low or high is not None]
    if not limits:
        raise EvalkitError("give a limit, such as max_words=50.")
    for unit, _, low, high in limits:
        if high is not None and low > high:
            raise EvalkitError(f"min_{unit}s is above max_{unit}s, so no answer could pass.")

    def grade(answer: str, item: Item) -> Outcome:
        for unit, measure, low, high in limits:
            if (size := measure(answer)) < low:
                return Outcome(False, reason=f"too short: {plural(size, unit)}, and the least is {low:,.10g}")
            if high is not None and size > high:
                return Outcome(False, reason=f"too long: {plural(size, unit)}, and the most is {high:,.10g}")
        return PASSED

    return make_rule(grade, "format")


@rule
def word_count() -> Check:
    """Measure the number of words."""
    return make_rule(lambda answer, item: Outcome(score=_words(answer)), "format", score_only=True)


@rule
def emoji_count() -> Check:
    """Measure the number of emoji. A composed one, such as a flag or a hand with a skin tone, is one."""
    # ©, ® and ™ are text unless a selector asks for the picture.
    starts = r"(?=[\p{Emoji}--[#*0-9©®™]]|[#*0-9]\ufe0f?\u20e3|[©®™]\ufe0f)"
    findall = builtin_pattern(rf"(?V1)(?=\p{{Emoji}}){starts}{_ONE_CHARACTER}").findall
    return make_rule(
        lambda answer, item: Outcome(score=0 if answer.isascii() else len(findall(answer))), "format", score_only=True
    )
