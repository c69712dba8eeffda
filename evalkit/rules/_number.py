"""The rule `number`: compare the last number of an answer with that of `expected`."""

import functools
import re
from fractions import Fraction

from ..core._check import PASSED, Check, Item, Outcome
from ..errors import EvalkitError, shorten
from ..text import _numbers as numbers
from ..text._phrases import as_read
from ._base import make_rule, quoted, require_expected, rule
from ._expected import references
from ._units import units_of

_TAIL = 400  # characters that are searched first, since the last number is seldom far from the end
_ADDRESS_OR_ID = re.compile(r"https?://[!-~]++|(?<![A-Za-z])(?<!\d )[A-Z]{2,8}-\d[\d.-]*+")
_CAPITAL_SCALE = re.compile(r"[MB](?<=\d.)(?![A-Za-z\d])")  # 5M is five million, and 5m is five metres
_COUNTS = re.compile("[円日個人本枚回歳年件名倍冊台匹点度]|です|。?$")
_ENDS_SENTENCE = re.compile("[つ円日個人本枚回歳年件]?(?:です|。?$)")
# What joins the parts of one quantity: 3-5, 2 hours 30 minutes, 2x + 3, (3, 4).
_JOINT = re.compile(r" ?[^\W\dぁ-ん]{0,8}['\"°%]?(?: ?(?:[-+,~×*]|and|to|or|から))? ?[$¥€£]?")
_FINAL_MARK = re.compile(r"(?m)^#### [-$\d., ]{1,40}$(?=(\n\s{0,9}Q(?:uestion)?:)?)")
_BOX_CLAUSE = re.compile(
    r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}.*?"
    r"(?=(?<!\\)[,;]\D|(?<!\\)\(|\. |[。、\n]|$|(?<=[ $ぁ-ん])\d(?!0\^|\d? ?(?:min|sec|inch)))"
)
_BARE_FORMULA = re.compile(
    r"(?=.*(?:[+\\<>≤≥\[∞]|\d[ixy]\b))(?:\\[a-z]++|[A-Za-z]{1,2}+(?![A-Za-z])|[^\w\n]|\d){1,200}+"
)
_IN_A_FORMULA = re.compile(r"#|(?<=.)\+|[<>≤≥](?=.*#)|\\infty|∞|\\[a-z]++(?=.*#)|(?<=#)[ixy]\b|[][]")
_SAME_SIGN = {"∞": r"\infty", "≤": r"\le", r"\leq": r"\le", "≥": r"\ge", r"\geq": r"\ge"}


def _last_box(text: str) -> re.Match[str] | None:
    return _BOX_CLAUSE.match(text, at) if (at := text.rfind("\\boxed{")) >= 0 else None


def _up_to_final_answer(text: str) -> str:
    """Drop what follows an answer that is marked as final, such as a check of it."""
    if marks := text.count("####"):  # of several, all are headings but one that a made-up question follows
        text = next((text[: mark.end()] for mark in _FINAL_MARK.finditer(text) if marks == 1 or mark[1]), text)
    return text[: box.end()] if (box := _last_box(text)) else text


def _formula_in(text: str) -> str:
    """Find the part of a text that is the answer as a whole: its last box, or all of it if it has no words."""
    return box[1] if (box := _last_box(text)) else text if len(text) <= 200 and _BARE_FORMULA.fullmatch(text) else ""


def _shape(formula: str) -> list[str]:
    """List the numbers, as #, and the signs that make 2x + 1 or x ≤ 1 something else than 1."""
    text = re.split("[-=]>|(?<![<>])=|≈", as_read(formula[-_TAIL:])[0])[-1]
    for match in reversed(_numbers_from(text, 0)):
        text = f"{text[: match.start()]}#{text[match.end() :]}"
    text = (text if "," in formula else text.strip(" []")).replace("<=", "≤").replace(">=", "≥").strip()
    return [_SAME_SIGN.get(sign, sign) for sign in _IN_A_FORMULA.findall(text)]


def _last_numbers(text: str, count: int) -> list[re.Match[str]]:
    text = _CAPITAL_SCALE.sub(lambda match: " million" if match[0] == "M" else " billion", _up_to_final_answer(text))
    if "-" in text or "/" in text:
        text = _ADDRESS_OR_ID.sub(" # ", text)
    text = as_read(text)[0]
    if len(text) > _TAIL and len(found := _numbers_from(text, len(text) - _TAIL)) > count + 1:
        return found[-count:]
    return _numbers_from(text, 0)[-count:]


def _numbers_from(text: str, start: int) -> list[re.Match[str]]:
    return [match for match in numbers.find(text, start) if match["number"] and not _is_part_of_a_word(match)]


def _is_part_of_a_word(match: re.Match[str]) -> bool:
    """Tell kanji that count nothing, as in 十分 and 千葉. 一 is in so many idioms that it must end its sentence."""
    if match["number"][0] not in numbers.NUMERALS:
        return False
    return not (_ENDS_SENTENCE if match["number"] == "一" else _COUNTS).match(match.string, match.end())


@functools.lru_cache(maxsize=256)
def _last_quantity(reference: str) -> list[tuple[Fraction | str, re.Match[str]]]:
    """Read the last number, and those joined to it, each with its match."""
    found = _last_numbers(reference, 50)
    first = len(found) - 1
    while first > 0 and _JOINT.fullmatch(found[first].string, found[first - 1].end(), found[first].start()):
        first -= 1
    return [(numbers.value_of(match), match) for match in found[first:]]


def _units_differ(said: re.Match[str], wanted: re.Match[str]) -> bool:
    return bool((right := units_of(wanted)) and (got := units_of(said)) and got.isdisjoint(right))


def _why_another_formula(answer: str, reference: str) -> str:
    """Say how an answer that ends in the right numbers is a formula of another shape, or give ""."""
    if not (said := _formula_in(answer)):
        return ""
    matches = [match for _, match in _last_quantity(reference)]
    wanted = _formula_in(reference) or matches[0].string[matches[0].start() : matches[-1].end()]
    return "" if _shape(said) == _shape(wanted) else f"{quoted(said)} is not {quoted(wanted)}"


def _require_number(item: Item) -> None:
    require_expected(item)
    if not any(list(map(_last_quantity, references(item)))):
        raise EvalkitError(f"the rule number needs a number in 'expected', not {quoted(item['expected'])}.")


@rule
def number(*, tolerance: float = 0, relative: float = 0) -> Check:
    """Require the answer's last number to be that of `expected`, give or take `tolerance` or the share `relative`.

    Where `expected` ends in several, as `2 hours 30 minutes` does, the answer must end in the same. Where both
    state a known unit, it must be the same one.
    """
    margin, share = Fraction(str(tolerance)), Fraction(str(relative))

    def is_near(got: Fraction | str, wanted: Fraction | str) -> bool:
        if got == wanted or isinstance(got, str) or isinstance(wanted, str):
            return got == wanted
        return abs(got - wanted) <= max(margin, share * abs(wanted))

    def grade(answer: str, item: Item) -> Outcome:
        quantities = {text: wanted for text in references(item) if (wanted := _last_quantity(text))}
        said, fault = _last_numbers(answer, max(map(len, quantities.values()))), ""
        for reference, wanted in quantities.items():
            pairs = list(zip(reversed(said), reversed(wanted), strict=False))
            if len(said) >= len(wanted) and all(is_near(numbers.value_of(got), value) for got, (value, _) in pairs):
                if any(_units_differ(got, right) for got, (_, right) in pairs):
                    fault = f"the last number is in another unit than that of {quoted(wanted[-1][1].string[-40:])}"
                elif not (fault := _why_another_formula(answer, reference)):
                    return PASSED
        got = shorten(", ".join(match[0] for match in said), 40)
        found = "there is no number" if not said else f"the last number{'s are' if said[1:] else ' is'} {got}"
        right = " or ".join(", ".join(match[0] for _, match in wanted) for wanted in quantities.values())
        return Outcome(False, reason=fault or f"{found}; expected {shorten(right, 80)}")

    return make_rule(grade, "content", validate=_require_number)
