"""Find phrases in English and Japanese text, matching only entire words and numbers."""

import functools
import re
from collections.abc import Iterable, Iterator

from . import _numbers as numbers
from ._fold import fold, join_spaced_thousands, plain
from ._plain_text import without_markup

_DIGITS = frozenset("0123456789")
_LATIN = frozenset(filter(str.isalpha, map(chr, [*range(0x41, 0x7B), *range(0xC0, 0x250), *range(0x1E00, 0x1F00)])))
_ALPHABETS = _LATIN | frozenset(filter(str.isalpha, map(chr, range(0x370, 0x530))))  # with Greek and Cyrillic
_WORD = _LATIN | _DIGITS
_POWERS = frozenset(numbers.KANJI_POWERS) - {"十"}
_NO_CENTS = re.compile(r"\.00(?!\.?\d)")
_NUMBER_REACH = 20  # characters before or after a figure that may still belong to it
_WHOLE_WORD = re.compile(  # with a prefix that negates it, or a number such as 1,550
    r"(?:non[- ]|un-|anti-)?(?:[\da-zß-ɏḀ-ỿ]++(?:[,.'](?=[\da-z]))?)++|[不非未無无불]."
)
_CUTS_A_WORD = re.compile(r"(?:(?<=[\da-zß-ỿ])[,.']?|(?<=[\da-z][,.']))[\da-zß-ỿ]").match
_WILDCARD = re.compile(r"(?<![\s(\[{])\*\s*$")  # refund* and sk-*, but not SELECT * or COUNT(*
_QUOTED = re.compile(r""""[^"]+"|「[^」]+」|『[^』]+』|(?<!\w)'[^']+'(?!\w)""")  # in pairs: not 5" or the shop's
_QUOTE = "[\"']?"
_VARIANTS = {  # what may vary in a phrase, and what the answer may have in its place
    "dash": (r"(?<=\w) ?[-—~] ?(?=\w)", " ?[-—~] ?"),  # 1820 - 1895, 3〜5日
    "initial": (r"(?<=\b[a-z])\. ?(?=[a-z](?:\.|[a-z]))", r"\. ?"),  # j. r. tanner
    "serial_comma": (r",? (?=(?:and|or) )", f"{_QUOTE},?{_QUOTE}[ -]"),  # milk, and sugar
    "comma": (r", ", f"{_QUOTE},{_QUOTE} {_QUOTE}"),  # "tea", "milk"
    "space": (" ", rf"(?:{_QUOTE} {_QUOTE}|(?<=[a-z\d])-(?=[a-z]))"),  # the "silver leaf" award, a 14-day window
    "no_space": (r"(?<=[ぁ-ん])(?=[ァ-鿿])|(?<=[ァ-鿿])(?=[ぁ-ん])", '[「」『』"]?'),  # 「未開封」の商品
}
_MAY_VARY = re.compile("|".join(f"(?P<{name}>{found})" for name, (found, _) in _VARIANTS.items()))
_NEGATING_PREFIX = re.compile(
    r"(?:(?<=\bnon[- ])|(?<=\bun-)|(?<=\banti-))[a-z]|(?<=[不非未無无])(?<!是非|有無)[\u30a1-\u9fff]|(?<=불)"
)
_ONLY_IN_SOURCE = re.compile(
    r"[*_`\\<&\[【]|~~|[a-z][./@][a-z]|://|\$[a-z]|^\d\d?[.)] |^[千万億]"
)  # markup, or a link's address
_AFTER_A_WORD = re.compile(  # の is left out, since it makes 3分の2
    r"(?<=[a-z]{2} )|(?<=[a-z][.:;!?] )|(?<=[ぁ-ねは-ん、。])|(?<=[ぁ-鿿][:：])"
).match
_SENTENCE_GOES_ON = r"[.,!?](?:\s\D|$)|$|[ぁ-ねは-ん、。]|[(（][ァ-鿿]"
_BEFORE_A_WORD = re.compile(
    rf"(?: ?\[\d\])?(?:{_SENTENCE_GOES_ON}| (?!{'|'.join(numbers.WORDS_AFTER)})[a-z]{{2}})"
).match
_JOINS_NEXT = tuple(f"{word} " for word in ("non", *numbers.WORDS_BEFORE))
_JOINING_ENDS = frozenset(word[-3:] for word in _JOINS_NEXT)  # only saves time
_MAY_HIDE_LETTERS = b"[<&\\"  # links, tags and the like, which put letters of their own between a phrase's
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum() and code not in _MAY_HIDE_LETTERS)
# An answer may write these as 1万, 3ヶ月 or É, so the letters of such a phrase rule nothing out.
_MAY_BE_RESPELT = re.compile(r"\d{4}|か月|[^\0-\x7f、-鿿]").search
_MARK = ord("[")
_ONE_CASE_AND_MARK = bytes(_MARK if code in _MAY_HIDE_LETTERS else code for code in range(256)).lower()


@functools.lru_cache(maxsize=16)
def as_read(answer: str) -> tuple[str, str]:
    """Fold an answer twice: as it reads without its markup, and as it was written."""
    written, read = fold(answer), join_spaced_thousands(without_markup(answer))
    return numbers.in_one_spelling(written if read == answer else fold.__wrapped__(read)), written


@functools.lru_cache(maxsize=4096)
def needle_of(phrase: str) -> str:
    return fold.__wrapped__(phrase.rstrip()[:-1] if _WILDCARD.search(phrase) else phrase)


@functools.lru_cache(maxsize=4096)
def _needles(phrase: str) -> tuple[str, str, bytes]:
    """Fold a phrase to match an answer as it reads, as it was written, and by its letters alone."""
    read = numbers.in_one_spelling(needle_of(join_spaced_thousands(phrase)))
    return read, needle_of(phrase), b"" if _MAY_BE_RESPELT(read) else _letters(read)


def _letters(text: str) -> bytes:
    if not text.isascii():
        text = plain(text).replace("【", "[").replace("ß", "ss").replace("ẞ", "ss")
        for mark in "「」『』—":  # which may vary
            text = text.replace(mark, "")
    return text.encode("utf-8", "replace").translate(_ONE_CASE_AND_MARK, _NOT_LETTERS)


def contains(answer: str, phrase: str) -> bool:
    """Tell whether the phrase is in the answer, neither starting nor ending inside a word or a number."""
    (needle, _, letters), text = _needles(phrase), answer.lower()
    start = text.find(needle)
    if start > 0 and "<" not in text:  # the usual case, which needs no folding
        end = start + len(needle)
        if text[start - 1] == "*" and text[start - 2 : start] == "**" == text[end : end + 2]:
            start, end = start - 2, end + 2
        if _stands_clear(text, start, end):
            return True
    return _all_letters(answer).find(letters) >= 0 and any(occurrences(answer, phrase))


def _all_letters(answer: str) -> bytes:
    """Return only the letters and digits of an answer: a quick way to rule most phrases out before folding."""
    letters = _letters(answer)
    may_hide = _MARK in letters or ("(" in answer and b"source" in letters)
    return letters + _letters(without_markup(answer)) if may_hide else letters


def banned_in(answer: str, phrases: Iterable[str | Iterable[str]]) -> list[str]:
    """List the phrases that are in the answer. This is looser than `contains`: any ending, sign or markup counts."""
    letters, found = _all_letters(answer), []
    for phrase in phrases:
        if not isinstance(phrase, str):  # a list of alternatives, each of which is banned
            found += banned_in(answer, phrase)
        elif letters.find(_needles(phrase)[2]) >= 0 and any(occurrences(answer, phrase, banned=True)):
            found.append(phrase)
    return found


def _stands_clear(text: str, start: int, end: int) -> bool:
    """Tell whether a phrase is between plain words, so that no markup or number around it can matter."""
    if not _AFTER_A_WORD(text, start) or _may_join_next(text, start):
        return False
    if text[end : end + 1] == " " and text[end - 3 : end].isalpha() and text[end - 1] <= "z":
        return not _may_join_next(text, end + 1)  # 2 hours goes on in 2 hours 30 minutes, and 550 yen cannot
    return bool(_BEFORE_A_WORD(text, end))


def _may_join_next(text: str, at: int) -> bool:
    return text[at - 3 : at] in _JOINING_ENDS and text.endswith(_JOINS_NEXT, 0, at)


def occurrences(answer: str, phrase: str, *, banned: bool = False) -> Iterator[tuple[str, int, int]]:
    """Yield each place where the phrase is found: the folded text, the start and the end."""
    (text, written), (needle, written_needle, _) = as_read(answer), _needles(phrase)
    searches = [(text, needle)]
    if text is not written and (banned or _ONLY_IN_SOURCE.search(written_needle)):
        searches.append((written, written_needle))
    whole_word = not (banned or _WILDCARD.search(phrase))
    for text, needle in searches:
        for start, end in _places(text, needle):
            if _starts_inside(text, start, not banned) or _ends_inside(text, end, whole_word):
                continue
            if banned or _has_entire_numbers(text, start, end):
                yield text, start, end


def _places(text: str, needle: str) -> Iterator[tuple[int, int]]:
    """Yield where the needle stands as it is, and then where it stands with other punctuation."""
    start = -1
    while (start := text.find(needle, start + 1)) >= 0:
        yield start, start + len(needle)
    start, (core, pattern) = 0, _loosely(needle)
    while pattern and core in text and (match := pattern.search(text, start)):
        start = match.start() + 1
        if match[0] != needle:
            yield match.span()


@functools.lru_cache(maxsize=4096)
def _loosely(needle: str) -> tuple[str, re.Pattern[str] | None]:
    """Return a substring that every match contains, and a pattern in which punctuation may vary (None if none can)."""
    bare = _QUOTED.sub(lambda quoted: quoted[0][1:-1], needle)
    if bare == needle and not _MAY_VARY.search(needle):
        return needle, None
    pattern, at = "", 0
    for gap in _MAY_VARY.finditer(bare):
        pattern += re.escape(bare[at : gap.start()]) + _VARIANTS[str(gap.lastgroup)][1]
        at = gap.end()
    return max(re.findall(r"[a-z\d]+|.", bare), key=len), re.compile(pattern + re.escape(bare[at:]))


def _has_entire_numbers(text: str, start: int, end: int) -> bool:
    """Tell whether the numbers of a phrase are the same numbers where it stands: 5 is not in -5, 1/5 or 5 million."""
    if not _has_number(text[start:end]) or _stands_clear(text, start, end):
        return True
    found = _numbers_at(text, start, end)
    if text[start] == "-" and found and found[0].start() == start + 1:  # -5 is not in 3-5
        return False
    return all(start <= one.start() <= end - len(one[0].removesuffix(".00")) for one in found)


def _numbers_at(text: str, start: int, end: int) -> list[re.Match[str]]:
    near = numbers.find(text, max(0, start - _NUMBER_REACH), end + _NUMBER_REACH)
    return [match for match in near if match.start() < end and match.end() > start]


@functools.lru_cache(maxsize=4096)
def _has_number(needle: str) -> bool:
    return any(numbers.find(needle))


def _starts_inside(text: str, start: int, strict: bool) -> bool:
    first, before, further = text[start], text[start - 1 : start], text[max(0, start - 2) : max(0, start - 1)]
    if strict and before == "_" and first in _WORD and further in _WORD:  # labels such as card_not_working
        return True
    if first not in _DIGITS:
        return (first in _ALPHABETS and before in _ALPHABETS) or bool(_NEGATING_PREFIX.match(text, start))
    if before in _LATIN:
        return not text.endswith(numbers.CURRENCY_CODES, 0, start)
    return before in _DIGITS or (before == "." and further not in _LATIN) or (before in _POWERS and further in _DIGITS)


def _ends_inside(text: str, end: int, whole_word: bool) -> bool:
    last, after, further = text[end - 1], text[end : end + 1], text[end + 1 : end + 2]
    if whole_word and after == "_" and last in _WORD and further in _WORD:
        return True
    if last in _DIGITS:
        return (
            after in _DIGITS
            or after in _POWERS
            or (after == "." and further in _DIGITS and not _NO_CENTS.match(text, end))
        )
    return whole_word and last in _LATIN and (after in _LATIN or after + further == "'t")


def closest(answer: str, phrase: str) -> str:
    """Find the whole words of the answer that come nearest to the phrase, or "" when nothing is near."""
    text, needle = plain(without_markup(answer)), needle_of(phrase)
    lowered = text.lower()
    start = lowered.find(needle)
    end = start + len(needle)
    wholes = _numbers_at(lowered, start, end) if start >= 0 else []  # the 5 of -5 or of 5 million
    if start < 0:
        from rapidfuzz import fuzz  # loaded only when a phrase is missing

        match = fuzz.partial_ratio_alignment(needle, lowered, score_cutoff=70)
        if match is None or len(text) < 0.7 * len(needle):
            return ""
        start, end = match.dest_start, match.dest_end
        if not (_CUTS_A_WORD(lowered, start) or _CUTS_A_WORD(lowered, end)):  # the usual case
            return " ".join(text[start:end].split())
    wholes += _WHOLE_WORD.finditer(lowered, max(0, start - _NUMBER_REACH), end + _NUMBER_REACH)
    for whole in wholes:
        if whole.start() < end and whole.end() > start:
            start, end = min(start, whole.start()), max(end, whole.end())
    return " ".join(text[start:end].split())
