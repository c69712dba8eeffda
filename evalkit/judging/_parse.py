"""Read a judge's reply strictly: one verdict of its own, or an error."""

import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

from ..engine.data._as_check import field_key
from ..engine.replies._reasoning import split_reasoning
from ..engine.utils.json_data import json_objects_in
from ..engine.utils.validate import NO, NOTHING, YES
from ..errors import EvalkitError, join_limited, shorten

MAX_REPLY_CHARACTERS = 200_000
MAX_OBJECTS = 1000
_OBJECT_START = re.compile(r'\{\s*"')
_WINNERS = {"a": "A", "b": "B", "tie": "tie"}
_PASS, _FAIL = ("pass", "passed", "passes", "合格"), ("fail", "failed", "fails", "failure", "不合格")
_AGREE = (*YES, "correct", "good", "met", "accept", "accepted", "acceptable", "approved")
_DISAGREE = (*NO, "incorrect", "wrong", "bad", "not met", "unmet", "reject", "rejected", "unacceptable")
_VERDICT_KEY = re.compile(
    r"(?:is|final|overall)?(?:pass(?:ed|es)?|ok|correct|acceptable|success|meets(?:rubric|criteria)?|verdict|result|"
    r"decision|judge?ment|grade|label|(?P<negative>fail(?:ed|s)?))"
)
_IN_PROSE = re.compile(r"\b(verdict|result|decision)\W{1,8}(pass|fail)(?:ed)?\b", re.IGNORECASE)
_SCORE_IN_PROSE = re.compile(r"\bscore\W{0,2}[:=][ *]{0,4}(\d++(?:\.\d++)?+)(?! ?(?:/|%|out of))", re.IGNORECASE)


class Unreadable(EvalkitError):
    """The reply holds no verdict that can be trusted. `raw` is its text."""

    def __init__(self, problem: str, raw: str) -> None:
        super().__init__(f"the judge's reply {problem}")
        self.raw = raw


@dataclasses.dataclass
class _Parsed:
    """The parts of a judge's reply."""

    verdicts: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # the judge's own
    objects: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # its top-level JSON objects
    quotes_a_verdict: bool = False
    prose: str = ""  # all the text outside the objects
    ending: str = ""  # the text after the last object


def read_score(reply: str, answer: str, scale: tuple[float, float] = (0, 1)) -> tuple[float, str]:
    """Read the score, rescaled to run from 0 to 1, and the reason."""
    parsed = _parse(reply, "score", answer)
    verdict = _one_verdict(parsed, "score", reply)
    (low, high), score = scale, verdict["score"]
    for found in _SCORE_IN_PROSE.finditer(parsed.ending):
        if float(found[1]) != score and found[0] not in answer:
            raise Unreadable(f"has two verdicts that disagree ({score}, {found[1]})", reply)
    if score is None:
        raise Unreadable(
            f"says that it cannot judge ({shorten(_reason(verdict))}). If the rubric is about sources, tools, "
            "messages or a field of the item, show them with sees=",
            reply,
        )
    if isinstance(score, bool) or not isinstance(score, int | float) or not low <= score <= high:
        wrong = shorten(repr(score), 40)
        raise Unreadable(f"has the score {wrong}, which is not a number from {low:g} to {high:g}", reply)
    share = (score - low) / (high - low)
    if (share < 0.5) in _claims(parsed, answer):
        raise Unreadable("has a score and a pass or fail that disagree", reply)
    return share, _reason(verdict)


def read_winner(reply: str, answers: str) -> tuple[str, str]:
    verdict = _one_verdict(_parse(reply, "winner", answers), "winner", reply)
    if (winner := _WINNERS.get(str(verdict["winner"]).lower())) is None:
        raise Unreadable(f"has the winner {shorten(repr(verdict['winner']), 40)}, which is not A, B or tie", reply)
    return winner, _reason(verdict)


def _reason(verdict: dict[str, Any]) -> str:
    reason = verdict.get("reason") or ""
    return reason if isinstance(reason, str) else json.dumps(reason, ensure_ascii=False)


def _parse(reply: str, field: str, judged_text: str) -> _Parsed:
    """Split a reply into JSON objects and prose, leaving out the objects that it quotes from the judged text."""
    if len(reply) > MAX_REPLY_CHARACTERS or len(_OBJECT_START.findall(reply)) > MAX_OBJECTS:
        raise Unreadable(f"is over {MAX_REPLY_CHARACTERS:,} characters or {MAX_OBJECTS:,} objects", reply)
    try:
        said = split_reasoning(reply)[0]
    except EvalkitError:
        raise Unreadable("is cut off inside its reasoning", reply) from None

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len({repr(value) for key, value in pairs if key == field}) > 1:
            raise Unreadable("has two verdicts that disagree", reply)
        return dict(pairs)

    parsed, at = _Parsed(), 0
    for value, start, end in json_objects_in(said, json.JSONDecoder(strict=False, object_pairs_hook=unambiguous)):
        parsed.prose += said[at:start] + " "
        at, source = end, said[start:end]
        verdicts = list(_verdicts_in(value, field))
        own = [verdict for verdict in verdicts if not _is_quoted(verdict, source, field, judged_text)]
        parsed.verdicts += own
        parsed.quotes_a_verdict |= len(own) < len(verdicts)
        if own or (not verdicts and source not in judged_text):
            parsed.objects.append(value)
    parsed.ending = said[at:]
    parsed.prose += parsed.ending
    return parsed


def _one_verdict(parsed: _Parsed, field: str, reply: str) -> dict[str, Any]:
    """Return the judge's verdict. Raise if it is broken or missing, or if there are two that disagree."""
    # Otherwise an object inside a broken verdict, or one before a cut-off verdict, would be taken for the verdict.
    if re.search(rf"""["'](?:{field}|reason)["']\s*:""", parsed.prose):
        raise Unreadable("has a verdict that is cut off or is not valid JSON", reply)
    if not parsed.verdicts and parsed.quotes_a_verdict:
        raise Unreadable("only quotes a verdict from the answer", reply)
    if not parsed.verdicts:
        raise Unreadable(f"has no JSON object with a {field}", reply)
    first, *others = parsed.verdicts
    if any(verdict[field] != first[field] for verdict in others):
        values = join_limited((verdict[field] for verdict in parsed.verdicts), 4)
        raise Unreadable(f"has two verdicts that disagree ({values})", reply)
    return first


def _claims(parsed: _Parsed, judged_text: str) -> set[bool | None]:
    """Collect what the reply says besides its score: True for each pass, and False for each fail."""
    claims = {_claim(key, value) for record in (*parsed.verdicts, *parsed.objects) for key, value in record.items()}
    in_prose = (found for found in _IN_PROSE.finditer(parsed.prose) if found[0] not in judged_text)
    return claims | {_claim(found[1], found[2]) for found in in_prose}


def _claim(key: str, value: object) -> bool | None:
    """Read one field as a pass (True) or a fail (False), if it is either."""
    word = str(value).strip(" .!*").lower() if isinstance(value, str | int | float) else ""
    denies = bool(word) and word in (*NOTHING, *NO)
    if key == "error" and value and not denies:
        return False
    if word in _PASS + _FAIL:
        return word in _PASS
    if (named := _VERDICT_KEY.fullmatch(field_key(key))) and word in _AGREE + _DISAGREE:
        return (word in _AGREE) != bool(named["negative"])
    return None


def _verdicts_in(value: object, field: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and field in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _verdicts_in(inner, field)


def _is_quoted(verdict: dict[str, Any], source: str, field: str, judged_text: str) -> bool:
    """Whether the judged text holds this verdict, however the judge has re-spaced, reordered or re-quoted it."""
    if field not in judged_text.lower():
        return False
    text, value = _letters(judged_text), re.escape(str(verdict[field]).removesuffix(".0"))
    same_verdict = re.search(
        rf"{field}\W{{0,12}}{value}(\.0+|(?<=\.\d)0+|(?<=\.\d\d)0+)?(?!\.?\d)", judged_text, re.IGNORECASE
    )
    return bool(same_verdict) and (_letters(_reason(verdict)) in text or _letters(source) in text)


def _letters(text: str) -> str:
    return re.sub(r"\\[nrt]|[\W_]", "", text.lower())
