"""The rule `choice`: which option an answer to a multiple-choice question finally picks."""

import functools
import re
from collections.abc import Iterable

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text._fold import plain
from ..engine.text._marks import LABEL, MARK
from ..engine.text._plain_text import without_markup
from ..engine.text._stance import ASSERTED, DENIED, UNCLEAR, sentences_of, stance_of
from ..errors import EvalkitError
from ._expected import references
from ._rule import last_question, make_rule, quoted, require_expected, rule

_LISTED = re.compile(r"[).:](?<=(?<![^\s(,、。:])([A-Za-z]).)(?![a-z]\.)[ \t]*")  # the "B. " of a question's options

_NOT_A_LETTER = r"[AI] (?!(?:and|or|is|because|since|as)\b)[a-z]|I'|[A-Z]-[a-z]"  # A cat, I think, I'd, X-ray
_ENDS_A_PICK = (
    r"\)|\.? *(?:\n|$)|(?:[,、・と]|,? and|,? or) ?[a-z](?![A-Za-z'])|です|[。が]"  # what follows a small letter
)
_LETTER = (  # (B), B, b
    rf"(?:[(\[「][A-Za-z][)\]」]|(?!{_NOT_A_LETTER})[A-Z](?![A-Za-z\d])\)?|[a-z](?={_ENDS_A_PICK})\)?)"
)
_OR = r"(?:,? \(?(?:or|maybe|perhaps|possibly) ?){1,2}|/|か|または|もしくは"
_AND = r",? and |[,、・&と] ?| & | (?=\()|\n[- ]*(?=\([A-Z]\)\.?(?:\n|$))"  # or a line with only the next letter
_OWN_CLAUSE = r" (?!and\b|or\b|are\b|because|since|only)[a-z]"  # B, and A is black
_NEXT_LETTER = rf"(?:{_OR})(?:option )?{_LETTER}|(?:{_AND})(?:option )?{_LETTER}(?!\)?{_OWN_CLAUSE})"
_LETTERS = rf"(?P<letters>{_LETTER}(?:{_NEXT_LETTER}){{0,25}})"
_read_letters = re.compile(_LETTERS).match

# A null character stands for an option's text.
_LABELLED_OPTION = re.compile(
    r"(?<![A-Za-z\d])\(?([A-Za-z])\)?(?:(?<=\))|[.:]| -|(?= \())[ :-]{0,4}(?:\(\0\)?|\0)(?![A-Za-z\d]|[.,]\d)"
)
_WHOLE_OPTION = re.compile(r"\(\0\)|(?<![A-Za-z\d])(?<!\d[.,])(?<!\B-)\0(?![A-Za-z\d]|[.,]\d)")
_BOX = re.compile(r"(\}[$\\() ]{0,6}(?:or|and|,)[$\\() ]{0,6})?\\boxed\{")  # a box, perhaps joined to the one before
_MADE_UP_QUESTION = re.compile(r"\n\s{0,9}Q(?:uestion)?:")

_PRAISE = r" (?:is|are|seems|would be) (?:also |the |most ){0,3}(?:correct|right|best|answer)\b|が正"
_IS_CORRECT = re.compile(rf"(?<![A-Za-z\d]){_LETTERS}(?:{_PRAISE})")  # B is the best answer, Bが正解
_ALONE = re.compile(
    rf"[#\"' -]*(?i:option |選択肢|はい、)?{_LETTERS}"
    r"(?:[.:] .*|\"?(?:で(?:す|した|ある|ございます)|だよ?|[とに]な(?:り|っており)ます|で間違いありません)?[.。]?"
    r"|,? because.*| - .*) *(?m:$)"
)
_NAMED = re.compile(
    rf"(?:\b(?i:option|choice|it's|it is|that would be|but|so),? |選択肢|ではなく、?|(?<![A-Za-z\d])(?=\([A-Za-z]\))){_LETTERS}"
)
_LABEL = r"[-* ]*(?:Option )?\(?[A-Z][.):]"
_IN_A_LIST = re.compile(rf"(?m)^{_LABEL}(?:.*(?:\n{_LABEL}.*)+| .+(?:\n+{_LABEL} .+)+)")  # lines that go through them
_CONCLUDES = re.compile(r"(?i)\b(?:so|therefore|thus|hence|leaves|matches|conclusion)\b|したがって|よって")


@rule
def choice() -> Check:
    """Require the option that the answer settles on to be `expected`: a letter such as "B", or "A, C" for several."""

    def grade(answer: str, item: Item) -> Outcome:
        question = last_question(item)
        wanted, chosen = [_wanted(text, question) for text in references(item)], _chosen(answer, question)
        if chosen in wanted:
            return PASSED
        said = f"the answer picks {chosen}" if chosen else "the answer settles on no option"
        return Outcome(False, reason=f"{said}; expected {' or '.join(wanted)}")

    def validate(item: Item) -> None:
        require_expected(item)
        for text in references(item):
            if not _wanted(text, last_question(item)):
                raise EvalkitError(
                    "the rule choice needs 'expected' to be a letter, several such as \"A, C\", or the text of an "
                    f"option that the question lists, not {quoted(text)}."
                )

    return make_rule(grade, "content", validate=validate, reads=("expected",))


@functools.lru_cache(maxsize=256)
def _options(question: str) -> dict[str, str]:
    """Map each listed option's text, in lower case, to its letter. The longest is first, so that it is found first."""
    text = plain(question)
    runs: list[list[re.Match[str]]] = [[]]
    for label in _LISTED.finditer(text):
        if label[1] in "Aa":
            runs.append([label])
        elif runs[-1] and ord(label[1]) == ord(runs[-1][-1][1]) + 1:
            runs[-1].append(label)
    labels = max(reversed(runs), key=len)
    ends = [*(label.start() - 1 for label in labels[1:]), len(text)]
    texts = [text[label.end() : end].partition("\n")[0] for label, end in zip(labels, ends, strict=False)]
    options = {one.strip(" (.,、。").lower(): label[1].upper() for one, label in zip(texts, labels, strict=True)}
    return {one: options[one] for one in sorted(options, key=len, reverse=True) if one and len(labels) > 1}


def _wanted(expected: str, question: str) -> str:
    text = plain(expected).strip(" .")
    if (letters := _read_letters(text)) and letters.end() == len(text):
        return _picked(letters)
    return _options(question).get(text.lower()) or (", ".join(sorted(text)) if re.fullmatch("[A-J]{2,6}", text) else "")


def _picked(*found: re.Match[str]) -> str:
    """Write the letters as "A, C". A hedge is written "A or C", which never equals `expected`."""
    text = " ".join(match["letters"] for match in found)
    letters = sorted(set(re.findall(r"(?<![A-Z])[A-Z](?![A-Z])", text.upper())))
    return (" or " if len(letters) > 1 and re.search(_OR, text) else ", ").join(letters)


def _with_letters(text: str, question: str) -> str:
    """Write each option's text as its letter, so that `B. Sencha` and `Sencha` both read `(B)`."""
    for option, letter in _options(question).items():
        if option in text.lower() and not _read_letters(option):  # a lone letter is read as a letter
            text = re.sub(f"(?i){re.escape(option)}", "\0", text)
            text = _LABELLED_OPTION.sub(r"(\1)", text)  # where the two disagree, the letter counts
            text = _WHOLE_OPTION.sub(f"({letter})", text).replace("\0", option)
    return text


def _chosen(answer: str, question: str) -> str:
    """Take the last answer that is marked as one, or else read the prose. A question that it makes up is left out."""
    answer = _BOX.sub(lambda box: box[0] if box[1] else "answer: " + box[0], answer)
    text = plain(without_markup(answer)).strip()
    for part in dict.fromkeys((_MADE_UP_QUESTION.split(text, 1)[0], text)):
        for mark in [*MARK.finditer(part.lower())][:-20:-1]:
            rest = _with_letters(part[mark.end() : mark.end() + 600], question)
            if letters := _read_letters(rest):
                stance = stance_of(part[: mark.end()] + rest, mark.start(), mark.end() + letters.end(), question)
                if stance != DENIED:
                    return _picked(letters) if stance in (ASSERTED, UNCLEAR) else ""  # the mark is plain enough
        if picked := _chosen_in_prose(_with_letters(part[-5000:], question), question):
            return picked
    return ""


def _chosen_in_prose(text: str, question: str) -> str:
    def asserted(found: Iterable[re.Match[str] | None]) -> list[re.Match[str]]:
        return [one for one in found if one and stance_of(text, *one.span("letters"), question) == ASSERTED]

    if praised := asserted(_IS_CORRECT.finditer(text)):
        return _picked(*praised)
    labelled = asserted(_ALONE.match(text, label.end()) for label in LABEL.finditer(text))
    if only := labelled or asserted([_ALONE.fullmatch(text)]):
        return _sole(set(map(_picked, only)))
    text = _IN_A_LIST.sub("", text)
    # The picks of each sentence that speaks for one option, outside any list that goes through them all.
    firm, passing = set[str](), set[str]()
    for start, end in sentences_of(text.lower()):
        alone = _ALONE.match(text, start, end)
        named = asserted([alone] if alone else _NAMED.finditer(text, start, end))
        if pick := _sole(set(map(_picked, named))):
            (firm if alone or _CONCLUDES.search(text, start, end) else passing).add(pick)
    return _sole(firm or passing)


def _sole(picks: set[str]) -> str:
    return picks.pop() if len(picks) == 1 else ""
