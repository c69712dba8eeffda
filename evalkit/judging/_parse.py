"""Read a judge's reply strictly: one verdict of its own, or an error."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .._utils.json_data import json_objects_in
from .._utils.validate import NO, NOTHING, YES
from ..core._check import field_key
from ..errors import EvalkitError, join_limited, shorten
from ..replies._reasoning import split_reasoning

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


def read_score(reply: str, answer: str, scale: tuple[float, float] = (0, 1)) -> tuple[float, str]:
    """Read the score, as a share of the way up the scale, and the reason."""
    verdict, claims = _one_verdict(reply, "score", answer)
    (low, high), score = scale, verdict["score"]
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
    if (share < 0.5) in claims:
        raise Unreadable("has a score and a pass or fail that disagree", reply)
    return share, _reason(verdict)


def read_winner(reply: str, answers: str) -> tuple[str, str]:
    verdict, _ = _one_verdict(reply, "winner", answers)
    if (winner := _WINNERS.get(str(verdict["winner"]).lower())) is None:
        raise Unreadable(f"has the winner {shorten(repr(verdict['winner']), 40)}, which is not A, B or tie", reply)
    return winner, _reason(verdict)


def _reason(verdict: dict[str, Any]) -> str:
    reason = verdict.get("reason") or ""
    return reason if isinstance(reason, str) else json.dumps(reason, ensure_ascii=False)


def _one_verdict(reply: str, field: str, judged_text: str) -> tuple[dict[str, Any], set[bool]]:
    """Find the judge's own verdict, and whether the rest of the reply says pass (True), fail (False) or both."""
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

    own: list[dict[str, Any]] = []
    around, quotes, prose, at = [], False, "", 0
    for value, start, end in json_objects_in(said, json.JSONDecoder(strict=False, object_pairs_hook=unambiguous)):
        prose, at = f"{prose}{said[at:start]} ", end
        verdicts = list(_verdicts_in(value, field))
        mine = [verdict for verdict in verdicts if not _is_quoted(verdict, said[start:end], field, judged_text)]
        own, quotes = own + mine, quotes or len(mine) < len(verdicts)
        if mine or (not verdicts and said[start:end] not in judged_text):
            around.append(value)
    prose += said[at:]
    # Otherwise an object inside a broken verdict, or one before a cut-off verdict, would be taken for the verdict.
    if re.search(rf"""["'](?:{field}|reason)["']\s*:""", prose):
        raise Unreadable("has a verdict that is cut off or is not valid JSON", reply)
    if not own:
        problem = "only quotes a verdict from the answer" if quotes else f"has no JSON object with a {field}"
        raise Unreadable(problem, reply)
    if any(verdict[field] != own[0][field] for verdict in own[1:]):
        values = join_limited((verdict[field] for verdict in own), 4)
        raise Unreadable(f"has two verdicts that disagree ({values})", reply)
    for found in _SCORE_IN_PROSE.finditer(said, at) if field == "score" else ():  # a last word after the JSON
        if float(found[1]) != own[0][field] and found[0] not in judged_text:
            raise Unreadable(f"has two verdicts that disagree ({own[0][field]}, {found[1]})", reply)
    claims = {_claim(key, value) for record in (*own, *around) for key, value in record.items()}
    claims |= {_claim(found[1], found[2]) for found in _IN_PROSE.finditer(prose) if found[0] not in judged_text}
    return own[0], {claim for claim in claims if claim is not None}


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
