"""The rule `number`: compare the number that an answer settles on with that of `expected`."""

import functools
import re
from fractions import Fraction

from ..engine.data._as_check import PASSED, Check, Item, Outcome
from ..engine.text import _numbers as numbers
from ..engine.text._fold import fold
from ..engine.text._phrases import as_read
from ..engine.text._stance import ASSERTED, DENIED, OFFERED, UNCLEAR, stance_of
from ..engine.text._units import PERCENT, has_same_unit, units_of
from ..errors import EvalkitError, shorten
from ._expected import references
from ._rule import last_question, make_rule, quoted, require_expected, rule
from ._stated_number import Number, last_box, stated_in

_MOST_NUMBERS = 50
_LONGEST_FORMULA = 400  # characters
# What joins the parts of one quantity: 3-5, 2 hours 30 minutes, 2x + 3, (3, 4).
_JOINT = re.compile(rf" ?[^\W\dぁ-ん]{{0,8}}['\"°%]?(?: ?(?:[-+,~×*]|and|to|or|から))? ?[{numbers.CURRENCY_SIGNS}]?")
_BARE_FORMULA = re.compile(  # 2x + 1: a sign of a formula, and no word of three letters
    r"(?=.{,200}\Z)(?=.*(?:[+\\<>≤≥\[∞]|\d[ixy]\b))(?:\\[a-z]++|[A-Za-z]{1,2}+(?![A-Za-z])|[^\w\n]|\d){1,200}+"
)
_IN_A_FORMULA = re.compile(r"#|(?<=.)\+|[<>≤≥](?=.*#)|\\infty|∞|\\[a-z]++(?=.*#)|(?<=#)[ixy]\b|[][]")
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
_MAY_BE_ROUNDED = re.compile("[./]|illion")
_WORKING = re.compile(  # a sign that a text works towards a result
    r"[=≈¶]|\b(?:so|therefore|thus|hence|total|altogether|answer|which|makes|making|leaves|leaving|gives|now|but)\b"
    "|合計|計算|よって|したがって|ので|ため|答|になり|となり"
)
_SAME_SIGN = {"∞": r"\infty", "≤": r"\le", r"\leq": r"\le", "≥": r"\ge", r"\geq": r"\ge"}
_SCALE = "thousand|million|billion|trillion"
_ASKED_SCALE = re.compile(
    rf"""\b(?:in|many) [ ] (?:[^\s\d]{{1,3}}[ ]?)? ({_SCALE})       # in USD millions, how many million
       | \( [^\s\d]{{0,3}} [ ]? ({_SCALE}) s? \)                    # ($ millions)
       | (?:何|単位[:は]) ([百千万億兆]+) | ([百千万億兆]+) 円?単位  # 何万円, 百万円単位""",
    re.VERBOSE,
)


@rule
def number(*, tolerance: float = 0, relative: float = 0) -> Check:
    """Require the answer's number to equal that of `expected`, give or take `tolerance` or the share `relative`.

    The answer's number is the one that it marks, as in "Answer: 42". With no mark it is the last number, leaving out
    dates and numbers that repeat the question. If `expected` ends in several numbers, as "3-5 days" does, the answer
    must end in the same ones. The answer must assert the number, and in no other unit than `expected` or the question.
    """
    margin, share = Fraction(str(tolerance)), Fraction(str(relative))

    def is_near(said: Number, wanted: Number, scale: int) -> bool:
        got, right = numbers.value_of(said), numbers.value_of(wanted)
        if got == right or isinstance(got, str) or isinstance(right, str):
            return got == right
        allowed = max(margin, share * abs(right))
        return any(abs(got * factor - right) <= allowed for factor in _factors(said, wanted, scale, margin))

    def grade(answer: str, item: Item) -> Outcome:
        quantities = {text: wanted for text in references(item) if (wanted := _last_quantity(text))}
        question, count = last_question(item), max(map(len, quantities.values()))
        scale = _asked_scale(question)
        wants_a_year = scale == 1 and any(_YEAR.fullmatch(one[0]) for wanted in quantities.values() for one in wanted)
        stated = stated_in(answer, question, skip_dates=not wants_a_year, count=count)[-_MOST_NUMBERS:]
        while len(stated) > 1 and _stance(stated[-1], question) == DENIED:  # the 7 of "5, not 7"
            stated.pop()
        said, fault = stated[-count:], ""
        for reference, wanted in quantities.items():
            pairs = list(zip(reversed(said), reversed(wanted), strict=False))
            if len(said) >= len(wanted) and all(is_near(got, right, scale) for got, right in pairs):
                fault = _why_unasserted(stated, wanted, question) or _why_another_formula(answer, reference)
                if not all(has_same_unit(got, right, question) for got, right in pairs):
                    fault = "the number is in another unit than the one that is expected or asked for"
                if not fault:
                    return PASSED
        found = f"the answer gives {shorten(_listed(said), 40)}" if said else "the answer gives no number"
        right = " or ".join(map(_listed, quantities.values()))
        return Outcome(False, reason=fault or f"{found}; expected {shorten(right, 80)}")

    return make_rule(grade, "content", validate=_require_number, reads=("expected",))


def _require_number(item: Item) -> None:
    require_expected(item)
    if not any(list(map(_last_quantity, references(item)))):
        raise EvalkitError(f"the rule number needs a number in 'expected', not {quoted(item['expected'])}.")


@functools.lru_cache(maxsize=256)
def _last_quantity(reference: str) -> list[Number]:
    """Find the last number of `expected`, and those joined to it."""
    found = stated_in(reference)[-_MOST_NUMBERS:]
    first = len(found) - 1
    while first > 0 and _JOINT.fullmatch(found[first].string, found[first - 1].end(), found[first].start()):
        first -= 1
    for match in found[first:]:
        numbers.value_of(match)  # refuses what cannot be read
    return found[first:]


def _listed(found: list[Number]) -> str:
    return ", ".join(re.sub(r"^\(", "-", match[0]) for match in found)  # $(20) is -20


@functools.lru_cache(maxsize=256)
def _asked_scale(question: str) -> int:
    """Return 1,000,000 for a question that asks in millions, and 1 if it names no scale."""
    if not (asked := _ASKED_SCALE.search(fold(question))):
        return 1
    word = next(filter(None, asked.groups()))
    return int(10 ** (numbers.SCALE_POWERS.get(word) or sum(numbers.KANJI_POWERS[kanji] for kanji in word)))


def _factors(said: Number, wanted: Number, scale: int, margin: Fraction) -> list[Fraction]:
    """List what the answer's number may be multiplied by: 12.5% is also 0.125, and 2 million is 2 if asked in millions."""
    factors, units = [Fraction(1), Fraction(1, scale)], (units_of(said), units_of(wanted))
    if units == (PERCENT, set()) and margin < Fraction(1, 10):  # a wider margin is in percentage points
        factors.append(Fraction(1, 100))
    elif units == (set(), PERCENT) and "." in said[0]:
        factors.append(Fraction(100))
    return factors


def _stance(number: Number, question: str) -> str:
    return stance_of(number.string, *number.span(), question)


def _why_unasserted(stated: list[Number], wanted: list[Number], question: str) -> str:
    """Say how the answer holds back from its number. It may do so only as `expected` does, as in "3-5 days"."""
    stance = _stance(stated[-1], question)
    if len(stated) == 2 > len(wanted) and _are_rivals(stated[0], stated[1], question):
        stance = OFFERED
    is_restated = stance == OFFERED and len(stated) > 1 and _is_restated(*stated[-2:])
    if stance == ASSERTED or is_restated or (stance != UNCLEAR and stance == _stance(wanted[-1], "")):
        return ""
    return f"{shorten(stated[-1][0], 40)} is {stance} in the answer"


def _are_rivals(first: Number, last: Number, question: str) -> bool:
    """Tell whether an answer states two amounts of one kind, with nothing to show that the last is its result."""
    is_alike = units_of(first) == units_of(last) and first[0] != last[0] and not _YEAR.fullmatch(last[0])
    return is_alike and not _WORKING.search(first.string) and _stance(first, question) == ASSERTED


def _is_restated(before: Number, last: Number) -> bool:
    """Tell "1/3 or 0.33" and "90 minutes, or 1.5 hours" from the hedge "3 or 7"."""
    first, second = numbers.value_of(before), numbers.value_of(last)
    if not units_of(last) <= units_of(before):
        return True
    if isinstance(first, str) or isinstance(second, str) or not _MAY_BE_ROUNDED.search(before[0] + last[0]):
        return False
    return abs(first - second) <= abs(first) / 50


def _why_another_formula(answer: str, reference: str) -> str:
    """Say how an answer that ends in the right numbers is a formula of another shape, or return ""."""
    if not (said := _formula_in(answer)):
        return ""
    matches = _last_quantity(reference)
    wanted = _formula_in(reference) or matches[0].string[matches[0].start() : matches[-1].end()]
    return "" if _shape(said) == _shape(wanted) else f"{quoted(said)} is not {quoted(wanted)}"


def _formula_in(text: str) -> str:
    """Return the text's last \\boxed{} formula, or all of the text if it is a bare formula, or else ""."""
    return box[1] if (box := last_box(text)) else text if _BARE_FORMULA.fullmatch(text) else ""


def _shape(formula: str) -> list[str]:
    """List a formula's operators, with # for each number, so that 2x + 1 and x ≤ 1 differ from 1."""
    text = re.split("[-=]>|(?<![<>])=|≈", as_read(formula[-_LONGEST_FORMULA:])[0])[-1]
    for match in reversed(numbers.numbers_in(text)):
        text = f"{text[: match.start()]}#{text[match.end() :]}"
    text = (text if "," in formula else text.strip(" []")).replace("<=", "≤").replace(">=", "≥").strip()
    return [_SAME_SIGN.get(sign, sign) for sign in _IN_A_FORMULA.findall(text)]
