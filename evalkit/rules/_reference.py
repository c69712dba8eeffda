"""The rule `reference`: grade an answer against the item's `expected`, in the way that suits what it holds."""

import contextlib
import re
from typing import TYPE_CHECKING

from .. import rules
from ..engine.data._as_check import Check, Item, NeedsJudge, Outcome
from ..engine.data._outcome_of import call_here, call_on_a_thread, finish, first_pass
from ..engine.text._fold import plain
from ..engine.text._words import UNSPACED_WORD
from ..errors import EvalkitError
from ._expected import references
from ._rule import Rule, expected_of, last_question, quoted, require_expected, rule

if TYPE_CHECKING:
    from ..judging._prompt import JudgeModel

_MOST_WORDS = 5
_CHARACTERS_IN_A_WORD = 3  # of a script with no spaces, such as Japanese
_NUMBER = re.compile(r"[-+−]?[$€£¥]?-?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:e[-+]?\d+|/\d{1,3})? ?%?")  # -$1,200.50, 3/4
_LETTERS = re.compile(r"\(?[A-J]\)?(?:, ?[A-J])*")  # B, or A, C. The options may be in other columns.
_LISTS_OPTIONS = re.compile(r"(?s)(?<![A-Za-z\d])[Aa][).:].+(?<![A-Za-z\d])[Bb][).:]")


@rule
def reference(judge: "JudgeModel | None" = None) -> Check:
    """Grade the answer against `expected`. An item gets this check when nothing else would read its `expected`.

    A record goes to `fields`, a listed option to `choice`, a number to `number`, and up to five words to `short_answer`.
    Anything longer needs a `judge`, which also gets a second look at a short answer that the rule did not pass.
    The reason, in a run's `why_reference`, starts with the name of the one that decided.
    """
    graders = {name: [rules.from_data(name)] for name in ("fields", "equals", "choice", "number", "short_answer")}
    judges = []
    if judge is not None:
        from ..judging import agrees_with_expected

        judges.append(agrees_with_expected(judge, name="judge"))
    graders["short_answer"] += judges
    graders["sentence"] = judges

    def graders_of(item: Item) -> list[Check]:
        return graders[_kind_of(item, *graders["choice"])]

    def validate(item: Item) -> None:
        require_expected(item)
        if not (chosen := graders_of(item)):
            raise NeedsJudge(f"{quoted(item['expected'])} is a sentence, so it needs rules.reference(judge=...).")
        if chosen[0].validate:
            chosen[0].validate(item)

    def grade(answer: str, item: Item) -> Outcome:
        return finish(first_pass(graders_of(item), answer, item, call_here, set()))

    async def grade_async(answer: str, item: Item) -> Outcome:
        return await first_pass(graders_of(item), answer, item, call_on_a_thread, set())

    if not judges:
        return Rule(grade, "", "content", validate=validate, reads=("expected",), _inline=True)
    settings, models = judges[0].settings, judges[0].models
    return Rule(grade_async, "", "quality", validate=validate, reads=("expected",), settings=settings, models=models)


def _kind_of(item: Item, choice: Check) -> str:
    """Name the rule that suits the item's `expected`, or say that it is a "sentence"."""
    expected = expected_of(item)
    if isinstance(expected, dict):
        return "fields"
    if isinstance(expected, list) and any(isinstance(entry, dict | list) for entry in expected):
        return "equals"
    texts = [plain(text).strip() for text in references(item)]
    if all(map(_LETTERS.fullmatch, texts)) or _is_listed(item, choice):
        return "choice"
    if all(map(_NUMBER.fullmatch, texts)):
        return "number"
    return "short_answer" if min(map(_length_in_words, texts)) <= _MOST_WORDS else "sentence"


def _is_listed(item: Item, choice: Check) -> bool:
    """Tell whether the question lists options, and `expected` is one of them."""
    with contextlib.suppress(EvalkitError):
        if choice.validate and _LISTS_OPTIONS.search(plain(last_question(item))):
            choice.validate(item)
            return True
    return False


def _length_in_words(text: str) -> float:
    spaced = UNSPACED_WORD.sub(" ", text)
    unspaced = sum(map(len, UNSPACED_WORD.findall(text)))
    return sum(any(map(str.isalnum, word)) for word in spaced.split()) + unspaced / _CHARACTERS_IN_A_WORD
