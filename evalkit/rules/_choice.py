"""The rule `choice`: which option an answer to a multiple-choice question finally picks."""

import functools
import re

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text._fold import plain
from ..engine.text._plain_text import without_markup
from ..errors import EvalkitError
from ._expected import references
from ._rule import last_question, make_rule, quoted, require_expected, rule

_LISTED = re.compile(r"[).:](?<=(?<![^\s(,、。:])([A-Za-z]).)(?![a-z]\.)[ \t]*")  # the "B. " of a question's options

_NOT_A_LETTER = r"[AI] (?!(?:and|or|is|because|since|as)\b)[a-z]|I'|[A-Z]-[a-z]"  # A cat, I think, I'd, X-ray
_LETTER = (
    rf"(?:[(\[「][A-Za-z][)\]」]|(?!{_NOT_A_LETTER})[A-Z](?![A-Za-z\d])\)?|[a-z](?=\)|\.? *(?:\n|$))\)?)"  # (B), B, b
)
_OR = r"(?:,? \(?(?:or|maybe|perhaps|possibly) ?){1,2}|/|か|または|もしくは"
_AND = r",? and |[,、・&と] ?| & | (?=\()|\n[- ]*(?=\([A-Z]\)\.?(?:\n|$))"  # or a line with only the next letter
_OWN_CLAUSE = r" (?!and\b|or\b|are\b|because|since|only)[a-z]"  # B, and A is black
_NEXT_LETTER = rf"(?:{_OR})(?:option )?{_LETTER}|(?:{_AND})(?:option )?{_LETTER}(?!\)?{_OWN_CLAUSE})"
_LETTERS = rf"(?P<letters>{_LETTER}(?:{_NEXT_LETTER}){{0,25}})"
_read_letters = re.compile(_LETTERS).match

_IS = r"(?:\"? ?[:=>\n-]|(?: to [\w ]{1,30}?| here)?(?: \w+ly| would| must| should| most){0,3} (?:is|are|be)\b)"
_BEST = r"\b(?:correct|right|best|closest|final|likely|appropriate|accurate) (?:\w+ )?(?:option|choice|letter|one)s?"
_ANSWER_IS = rf"(?:(?<!incorrect )(?<!wrong )answers?|{_BEST}){_IS}"  # Answer:, the best option would be
_I_CHOOSE = r"\b(?:choose|pick|select|go with)|(?<!不)(?:正解|正答|答[え案]?|正しい(?:の|もの|選択肢))[は:】]"
_FILLER = r"(?:[\s:\"'、-]|options?|choice|letter|therefore|most|\w+ly\b|both|either|選択肢){0,12}"
_MARK = re.compile(rf"(?=[abcfglprs正答])(?:{_ANSWER_IS}|{_I_CHOOSE}){_FILLER}")  # the first letter only saves time
_BOX = re.compile(r"(\}[$\\() ]{0,6}(?:or|and|,)[$\\() ]{0,6})?\\boxed\{")  # a box, perhaps joined to the one before
_MADE_UP_QUESTION = re.compile(r"\n\s{0,9}Q(?:uestion)?:")

_PRAISE = r" (?:is|are|seems|would be) (?:also |the |most ){0,3}(?:correct|right|best|answer)\b|が正"
_IS_CORRECT = re.compile(rf"(?<![A-Za-z\d]){_LETTERS}(?:{_PRAISE})")  # B is the best answer, Bが正解
_ALONE = re.compile(rf"[#\"' -]*(?i:option |選択肢)?{_LETTERS}(?:[.:] .*|\"?(?:です)?[.。]?|,? because.*| - .*)(?m:$)")
_NAMED = re.compile(rf"(?:\b(?i:option|choice|it's|it is|say|so),? |選択肢|(?<![A-Za-z\d])(?=\([A-Za-z]\))){_LETTERS}")
_LABEL = r"[-* ]*(?:Option )?\(?[A-Z][.):]"
_IN_A_LIST = re.compile(rf"(?m)^{_LABEL}(?:.*(?:\n{_LABEL}.*)+| .+(?:\n+{_LABEL} .+)+)")  # lines that go through them
_DENIED = re.compile(r",? (?:not|rather than|unlike) \([A-Z]\)")
_DOUBT = re.compile(
    r"(?i)\b(?:not|no|neither|cannot|unable|incorrect|wrong|false|if|ruled?)\b|n't|\?|ない|ません|誤|不正解"
)
_CONCLUDES = re.compile(r"(?i)\b(?:so|therefore|thus|hence|leaves|matches|conclusion)\b|したがって|よって")
_SENTENCE_END = re.compile(r"(?<=[.!])(?<!\b[A-Z]\.)\s+|(?<=。)|\n+|[,;] (?=so\b|therefore|thus|hence)")


@rule
def choice() -> Check:
    """Require the option that the answer settles on to be `expected`: a letter such as "B", or "A, C" for several."""

    def grade(answer: str, item: Item) -> Outcome:
        options = _options(last_question(item))
        wanted, chosen = [_wanted(text, options) for text in references(item)], _chosen(answer, options)
        if chosen in wanted:
            return PASSED
        said = f"the answer picks {chosen}" if chosen else "the answer settles on no option"
        return Outcome(False, reason=f"{said}; expected {' or '.join(wanted)}")

    def validate(item: Item) -> None:
        require_expected(item)
        for text in references(item):
            if not _wanted(text, _options(last_question(item))):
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


def _wanted(expected: str, options: dict[str, str]) -> str:
    text = plain(expected).strip(" .")
    if (letters := _read_letters(text.upper() if len(text) < 4 else text)) and letters.end() == len(text):
        return _picked(letters)
    return options.get(text.lower()) or (", ".join(sorted(text)) if re.fullmatch("[A-J]{2,6}", text) else "")


def _picked(*found: re.Match[str]) -> str:
    """Write the letters as "A, C". A hedge is written "A or C", which never equals `expected`."""
    text = " ".join(match["letters"] for match in found)
    letters = sorted(set(re.findall(r"(?<![A-Z])[A-Z](?![A-Z])", text.upper())))
    return (" or " if len(letters) > 1 and re.search(_OR, text) else ", ").join(letters)


def _with_letters(text: str, options: dict[str, str]) -> str:
    """Write each option's text as its letter, so that `B. Sencha` and `Sencha` both read `(B)`."""
    lower = text.lower()
    for option, letter in options.items() if len(lower) == len(text) else ():
        end = len(lower)
        while (start := lower.rfind(option, 0, end)) >= 0:
            end, before = start + len(option), text[max(0, start - 8) : start]
            label = re.search(r"(?<![A-Za-z\d])\(?([A-Za-z])\)?(?:(?<=\))|[.:]| -|(?= \())[ :-]*\(?\Z", before)
            stands_alone = not re.search(r"[A-Za-z\d]\Z|\d[.,]\Z|\B-\Z", before) and not re.match(
                r"[A-Za-z\d]|[.,]\d", text[end : end + 2]
            )
            if stands_alone and (label or not re.fullmatch("[a-z]", option)):
                start -= len(label[0]) if label else 0
                end += before.endswith("(") and text.startswith(")", end)
                written = f"({label[1].upper() if label else letter})"  # where the two disagree, the letter counts
                text, lower = text[:start] + written + text[end:], lower[:start] + "###" + lower[end:]
            end = start
    return text


def _chosen(answer: str, options: dict[str, str]) -> str:
    """Take the last answer that is marked as one, or else read the prose."""
    if "\\boxed" in answer:
        answer = _BOX.sub(lambda box: box[0] if box[1] else "answer: " + box[0], answer)
    text = _MADE_UP_QUESTION.split(plain(without_markup(answer)).strip(), 1)[0]
    for start in (max(len(text) - 100, 0), 0):  # the mark is usually at the end
        for mark in [*_MARK.finditer(text.lower(), start)][:-20:-1]:
            if letters := _read_letters(_with_letters(text[mark.end() : mark.end() + 600], options)):
                return _picked(letters)
    return _chosen_in_prose(_with_letters(text[-5000:], options))


def _chosen_in_prose(text: str) -> str:
    if praised := list(_IS_CORRECT.finditer(text)):
        return _picked(*praised)
    if only := _ALONE.fullmatch(text):
        return "" if _DOUBT.search(text) else _picked(only)
    picks = []  # each sentence that speaks for one option, outside any list that goes through them all
    for sentence in _SENTENCE_END.split(_DENIED.sub("", _IN_A_LIST.sub("", text))):
        named = [alone] if (alone := _ALONE.match(sentence)) else list(_NAMED.finditer(sentence))
        if len(set(map(_picked, named))) == 1 and not _DOUBT.search(sentence):
            picks.append((_picked(*named), bool(alone or _CONCLUDES.search(sentence))))
    candidates = {letters for letters, is_firm in picks if is_firm} or {letters for letters, _ in picks}
    return candidates.pop() if len(candidates) == 1 else ""
