"""Is it asserted? Tell which parts of a text it states as fact, and which it denies, doubts, bounds or offers.

Each character gets a stance. The words that decide it, in English and Japanese, are in `_cues.py` and
`_plain_wording.py`.
"""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, pairwise

from . import _cues as cues
from ._plain_wording import PLAIN, TOPIC

ASSERTED, DENIED, DOUBTED, OFFERED = "asserted", "denied", "doubted", "offered among others"
UNCLEAR = "not plainly stated"
REVERSING = (DENIED, "only a bound (above)", "only a bound (below)")  # without these, a phrase means something else
_SENTENCES_BACK = 2  # how far "That is wrong" reaches
_OPENING = 12  # a second thought within this many characters of a sentence's start is about the one before
_REACH = 200  # characters on each side of a phrase that are read to find its stance

Span = tuple[int, int]


def stance_of(text: str, start: int, end: int, question: str = "") -> str:
    """Return the stance towards one phrase. Its own words decide nothing: it may be the title "Never Again"."""
    before, stand_in = text[max(0, start - _REACH) : start], text[start:end]
    if not stand_in.isdigit():  # a figure stays, since "1 in 1984" is no ratio
        stand_in = "0" if cues.FIGURE.match(stand_in) else cues.NAME
    stance = _stances(before + stand_in + text[end : end + _REACH], question, stand_in != cues.NAME)[len(before)]
    return stance if stance != ASSERTED or is_plain(text, start, end, question) else UNCLEAR


def is_plain(text: str, start: int, end: int, question: str) -> bool:
    """Tell whether the words round a phrase are understood: they take up the question, or have a known wording."""
    rest, asked = f" {text[:start]}\0{text[end:]}".lower().replace('"', " "), " " + question.lower()
    is_on_topic = any(word[0] in asked for word in TOPIC.finditer(rest))
    return is_on_topic or bool(PLAIN.search(rest, start - _REACH, start + _REACH))


def sentences_of(text: str) -> Iterator[Span]:
    return pairwise(_edges(text, cues.SENTENCE_BREAK))


def by_stance(text: str, question: str, has_numbers: bool) -> dict[str, str]:
    """Sort a text into what it asserts, what it denies, and so on."""
    parts, at = defaultdict[str, str](str), 0
    for stance, run in groupby(_stances(text, question, has_numbers)):
        start, at = at, at + len(list(run))
        parts[stance] += text[start:at] + ";"
    return parts


def _stances(text: str, question: str, has_numbers: bool) -> list[str]:
    stances = [ASSERTED] * len(text)
    text = _lowered(cues.TITLE.sub(lambda words: cues.NAME * len(words[0]), text))
    for bound in cues.BOUND.finditer(text) if has_numbers else ():  # the test only saves time
        if bound.lastgroup not in {asked.lastgroup for asked in cues.ASKED_BOUND.finditer(question.lower())}:
            stances[bound.start() : bound.end()] = [f"only a bound ({bound.lastgroup})"] * len(bound[0])
    for stance, spans in _unasserted(text, _lowered(question)).items():
        for start, end in spans:
            stances[start:end] = [stance] * (end - start)
    return stances


def _lowered(text: str) -> str:
    """Write a text as the cues read it, with each character in its place."""
    return text.replace("İ", "I").lower().replace("n't", " nt")


def _unasserted(text: str, question: str) -> dict[str, set[Span]]:
    """Find the stretches that are not asserted. A later stance overrules an earlier one."""
    offered, denied, doubted = set[Span](), set[Span](), set[Span]()
    for cue in chain(cues.ENGLISH.finditer(text), cues.JAPANESE_AND_SIGNS.finditer(text)):
        kind, at = cue.lastgroup, cue.start()
        next_word = cues.NEXT_WORD.match(text, cue.end())
        if kind == "alternative":
            if not cues.FREE_CHOICE.search(text, *around(text, at)):
                offered.add(around(text, at, cues.PHRASE_BREAK))
        elif kind == "idiom" or (next_word and cue[0] + next_word[0] in question):  # Which did she not win?
            continue
        elif kind == "doubt":
            doubted.add(around(text, at))
        elif kind == "unsure":
            doubted.add(around(text, at, back=_SENTENCES_BACK, forward=1))
        elif kind == "second_thought":
            doubted.add((around(text, at - _OPENING)[0], at))
        elif (clause := around(text, at, cues.CLAUSE_BREAK)) in denied:  # a double negative is no plain denial
            doubted.add(clause)
        else:
            denied.add(clause)
            is_bare_verdict = kind == "wrong" and not cues.OWN_SUBJECT.search(text, *clause)
            if is_bare_verdict or cues.POINTS_BACK.match(text, *clause):
                doubted.add((around(text, at, back=_SENTENCES_BACK)[0], clause[0]))
    return {OFFERED: offered, DENIED: denied, DOUBTED: doubted}


def around(text: str, at: int, breaks: re.Pattern[str] = cues.SENTENCE_BREAK, back: int = 0, forward: int = 0) -> Span:
    """Find the sentence or clause that holds a place, with some of its neighbours."""
    edges = _edges(text, breaks)
    after = bisect.bisect(edges, at)
    return edges[max(0, after - 1 - back)], edges[min(len(edges) - 1, after + forward)]


@functools.lru_cache(maxsize=3)
def _edges(text: str, breaks: re.Pattern[str]) -> list[int]:
    return [0, *map(re.Match.end, breaks.finditer(text)), len(text)]
