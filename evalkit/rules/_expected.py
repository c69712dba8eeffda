"""Rules that compare an answer with the item's `expected`, or with a list of labels."""

import re
from collections import Counter
from collections.abc import Callable

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text._fold import fold
from ..engine.text._words import pairs_of
from ..engine.utils.json_data import to_json
from ..errors import EvalkitError, join_limited
from ._json import parsed, same
from ._length import UNSPACED
from ._regex import builtin_pattern
from ._rule import Texts, expected_of, make_rule, quoted, require_expected, rule

MAX_EDIT_PAIRS = 1_000_000_000  # the product of two lengths, with which an edit distance's time grows
_WRAPPING = " \"'`*「」『』"
_IN_A_BOX = re.compile(r"(?:[$ ]|\\[(\[])*+\\boxed\{(.+)\}(?:[$ .]|\\[)\]])*+")
_WHOLE_NUMBER = re.compile(r"\A(-?\d+)\.0+\Z")
_ASCII_WORD = re.compile(r"[a-z\d]+")
_NO_SPACES = rf"[{UNSPACED}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]"
_RUN = rf"(?V1)({_NO_SPACES}+)|([[\p{{L}}\p{{M}}\p{{N}}]--{_NO_SPACES}]+)"


def _bare(text: str) -> str:
    """Fold a short answer as phrases are, and drop the quotes, emphasis and full stop that a model puts around it."""
    folded = fold(text).replace("\\_", "_")
    if "\\boxed" in folded and (box := _IN_A_BOX.fullmatch(folded)):
        folded = box[1]
    if len(folded) > 2 and folded[0] == "_" == folded.rstrip(".")[-1]:
        folded = folded.rstrip(".").strip("_")
    return folded.strip(_WRAPPING).rstrip(".。!" + _WRAPPING) or folded


def normalize_label(text: str) -> str:
    """Return the form in which labels are compared. 1.0 is 1, but 3.10 is not 3.1: it may be a version."""
    return _WHOLE_NUMBER.sub(r"\1", _bare(text))


def references(item: Item) -> list[str]:
    """List the item's right answers as text. A list in `expected` means any one of these."""
    expected = expected_of(item)
    entries = expected if isinstance(expected, list) and expected else [expected]
    # pandas turns 5 into 5.0 in a column that has a gap.
    return [entry if isinstance(entry, str) else to_json(entry).removesuffix(".0") for entry in entries]


@rule
def equals() -> Check:
    """Require the answer to be `expected`, but for case, width, spaces, surrounding quotes and a final full stop."""

    def grade(answer: str, item: Item) -> Outcome:
        if isinstance(item["expected"], str) and answer == item["expected"]:
            return PASSED
        if normalize_label(answer) in map(normalize_label, wanted := references(item)):
            return PASSED
        as_one_list = [to_json(expected)] if isinstance(expected := expected_of(item), list) else []
        if any(text.startswith(("{", "[")) and same(parsed(answer), text) for text in (*wanted, *as_one_list)):
            return PASSED
        return Outcome(False, reason=f"expected {' or '.join(map(quoted, wanted))}, got {quoted(answer)}")

    return make_rule(grade, "content", takes_records=True, validate=require_expected, reads=("expected",))


@rule
def one_of(labels: Texts) -> Check:
    """Require the whole answer to be one of the labels, compared as `equals` compares."""
    if len(labels) < 2 and re.search("[,|]", "".join(labels) or ","):
        raise EvalkitError('give the labels as a list, such as ["refund", "shipping"].')
    known = frozenset(map(normalize_label, labels))

    def grade(answer: str, item: Item) -> Outcome:
        if answer in known or normalize_label(answer) in known:
            return PASSED
        return Outcome(False, reason=f"{quoted(answer)} is not one of {join_limited(labels)}")

    return make_rule(grade, "format")


def require_text(item: Item) -> None:
    require_expected(item)
    if isinstance(record := item["expected"], dict):
        raise EvalkitError(
            f"'expected' is a record ({join_limited(record)}), and this rule compares texts. Map one field to it with "
            "a dotted path in columns=, such as answers.text, or use the rule fields."
        )


def _scored(name: str, measure: Callable[[str, str], float], at_least: float | None) -> Check:
    if at_least is not None and not 0 < at_least <= 1:
        raise EvalkitError(f"at_least must be above 0 and at most 1, not {at_least:g}.")

    def grade(answer: str, item: Item) -> Outcome:
        score, nearest = max((round(measure(_bare(answer), _bare(text)), 9), text) for text in references(item))
        if at_least is None or score >= at_least:
            return Outcome(None if at_least is None else True, score=score)
        return Outcome(False, score=score, reason=f"{name} with {quoted(nearest)} is {score:.3g}, below {at_least:g}")

    return make_rule(
        grade, "content", validate=require_text, score_only=at_least is None, better="higher", reads=("expected",)
    )


@rule
def similarity(at_least: float | None = None) -> Check:
    """Score one minus the share of characters to edit to reach `expected`. With no `at_least` it only measures."""
    from rapidfuzz.distance import Levenshtein

    def measure(answer: str, reference: str) -> float:
        if len(answer) * len(reference) > MAX_EDIT_PAIRS:
            raise EvalkitError("the texts are too long for an edit distance. Use the rule overlap.")
        return Levenshtein.normalized_similarity(answer, reference)

    return _scored("similarity", measure, at_least)


def _tokens(text: str) -> Counter[str]:
    """Count words, and in scripts that have no spaces, pairs of neighbouring characters."""
    if text.isascii():
        return Counter(_ASCII_WORD.findall(text))
    tokens: list[str] = []
    for unspaced, word in builtin_pattern(_RUN).findall(text):
        tokens += pairs_of(unspaced) if unspaced else [word]
    return Counter(tokens)


@rule
def overlap(at_least: float | None = None) -> Check:
    """Score the words shared with `expected`, in any order, by F1. With no `at_least` it only measures."""

    def measure(answer: str, reference: str) -> float:
        ours, theirs = _tokens(answer), _tokens(reference)
        size = ours.total() + theirs.total()
        return 2 * (theirs & ours).total() / size if size else float(answer == reference)

    return _scored("overlap", measure, at_least)
