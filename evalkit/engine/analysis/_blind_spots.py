"""Test the tests: damage good answers, and see which damage the checks let through."""

import dataclasses
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...errors import EvalkitError, join_limited, plural, shorten
from ...rules._length import sentence_spans
from .._plan import Checks, Planner, require_verdicts
from ..data._answer import as_answer
from ..data._as_check import Item
from ..data._item import EvalSet, as_items
from ..data._reply import Answer
from ..frame._reply_cells import reply_from
from ..frame._row_cells import grade_cells
from ..frame._run import as_run
from ..utils import markup
from ..utils.json_data import is_blank

KINDS = ("drop a sentence", "change a number", "negate", "empty", "swap")
MAX_OF_A_KIND = 10  # for one answer, so that the work grows with its length and not with the square of it
_SWAPS, _SHOWN = 3, 20
_NUMBER = re.compile(r"(?!(?<![^\n])\d\d?\.\s\S)\d+(?:[,.:]\d+)*")  # but not the number of a step in a list
_PAIRS = {"yes": "no", "true": "false", "はい": "いいえ"}
_PAIRS |= {"ます": "ません", "ました": "ませんでした", "です": "ではありません"}
_OPPOSITES = _PAIRS | {no: yes for yes, no in _PAIRS.items()} | {"not ": "", "never": "always", "always": "never"}
_OPPOSITES |= {"can": "cannot", "cannot": "can", "can't": "can", "won't": "will", "ありません": "あります"}
_VERBS = (
    "is|are|am|was|were|will|would|could|should|must|may(?! \\d)|do|does|did|(?:has|have)(?= \\w+e[dn]\\b| not|n['’]t)"
)
_POLAR = re.compile(
    rf"\b(?:not |(?:yes|no(?! \w)|true|false|never|always|cannot|can['’]t|won['’]t|(?:{_VERBS})n['’]t)\b"
    rf"|(?:can|{_VERBS})\b(?! not| never))"
    "|^はい|いいえ|(?<!申し訳)(?:では)?ありません(?!で)|(?<!ござい|こまり|訳あり)(?:ませんでした|ません|ました|ます)|です",
    re.IGNORECASE | re.ASCII,
)
Edit = tuple[int, int, str]  # where it starts and ends, and the text to put there


@dataclass(frozen=True, repr=False, eq=False)
class BlindSpots(markup.HtmlRepr):
    """`table` has a row for each damaged answer. `untested` gives the reason for each item with no passing answer."""

    table: pd.DataFrame
    untested: dict[Any, str]

    @property
    def missed(self) -> pd.DataFrame:
        """List the damage that got through, in the set's order."""
        return self.table.loc[~self.table["caught"], ["id", "damage", "change", "answer"]].reset_index(drop=True)

    @property
    def by_damage(self) -> pd.DataFrame:
        kinds = self.table.assign(missed=~self.table["caught"]).groupby("damage")["missed"]
        return pd.DataFrame({"tried": kinds.size(), "missed": kinds.sum()}).reindex(KINDS, fill_value=0)

    def _lines(self) -> list[str]:
        missed = self.missed
        lines = [
            f"{len(missed):,} of {plural(len(self.table), 'damaged answer')} got through, "
            f"in {missed['id'].nunique():,} of {plural(self.table['id'].nunique(), 'item')}."
        ]
        if self.untested:
            lines.append(f"Not tested, because they have no passing answer to damage: {join_limited(self.untested)}.")
        if len(missed) > _SHOWN:
            lines.append(f"The first {_SHOWN} are listed here, and all are in .missed.")
        return lines

    def _first(self) -> list[tuple[Any, ...]]:
        return list(self.missed.head(_SHOWN)[["id", "damage", "change"]].itertuples(index=False))

    def __str__(self) -> str:
        rows = (f"  {name} ({kind}): {change}" for name, kind, change in self._first())
        return markup.printable("\n".join([*self._lines(), *rows]))

    def html(self) -> str:
        (headline, *notes), first = self._lines(), self._first()
        tiles = markup.tiles(
            (str(kind), f"{missed:,} of {tried:,}", "got through", "warn" if missed else "good" if tried else "flat")
            for kind, tried, missed in self.by_damage.itertuples()
        )
        listed = markup.table(("id", "damage", "change"), first) if first else ""
        return markup.banner(headline, "warn" if first or self.untested else "good", *notes) + tiles + listed


def answers_by_id(answers: Any) -> dict[str, str]:
    """Key answers from a mapping, a Series or a run by the id as text. A run gives a passing repeat if it has one."""
    if isinstance(answers, pd.DataFrame):
        rows = as_run(answers).sort_values("ok", kind="stable").to_dict("records")
        answers = {row["id"]: reply_from(row) for row in rows if row["answer"] or not row["error"]}
    if not hasattr(answers, "items"):
        raise EvalkitError(f"Give the answers as a run, or a mapping from id to answer, not {type(answers).__name__}.")
    return {str(name): as_answer(answer) for name, answer in answers.items() if not is_blank(answer)}


def blind_spots(answers: Any, eval_set: EvalSet, *, checks: Checks = (), seed: int = 0) -> BlindSpots:
    """Find wrong answers that your checks would pass, by damaging each good answer in five ways and grading it again.

    `answers` is a run, or maps each id to its answer.
    """
    items, planner, given = as_items(eval_set), Planner(checks), answers_by_id(answers)
    if judges := [check.name for check in planner.checks if check.models]:
        raise EvalkitError(
            f"blind_spots calls no model, so leave {join_limited(judges)} out. Test a judge with calibrate."
        )
    plans = [planner.plan(item) for item in items]
    if any(plan.lacks_judge for plan in plans):
        raise EvalkitError("blind_spots calls no model, so give a 'must' to each item whose 'expected' is a sentence.")
    require_verdicts(items, plans)
    answered = [(item, given[str(item["id"])]) for item in items if str(item["id"]) in given]
    rows, untested = [], {}
    for item, plan in zip(items, plans, strict=True):
        good = given.get(str(item["id"]))
        graded = {"reason": "there is no answer"} if good is None else grade_cells(plan.grade(good, item))
        if good is None or not graded["ok"]:
            untested[item["id"]] = graded["reason"]
            continue
        for kind, change, text in _damaged(good, _others(item, good, answered, seed)):
            answer = (
                as_answer(dataclasses.replace(good.reply, text=text, messages=(), is_record=False))
                if isinstance(good, Answer)
                else text
            )
            graded = grade_cells(plan.grade(answer, item))
            rows.append((item["id"], kind, change, text, not graded["ok"], graded.get("reason", "")))
    if not rows:
        reasons = join_limited((f"{name}: {reason}" for name, reason in untested.items()), 3)
        raise EvalkitError(
            f"No item has a good answer to damage ({reasons or 'all are empty'}). Give answers that pass."
        )
    return BlindSpots(pd.DataFrame(rows, columns=["id", "damage", "change", "answer", "caught", "reason"]), untested)


def _others(item: Item, good: str, answered: Sequence[tuple[Item, str]], seed: int) -> dict[str, object]:
    """Pick a few other items' answers, with their ids. Skip items that expect the same answer."""
    others: dict[str, object] = {}
    for other, answer in random.Random(f"{seed} {item['id']}").sample(answered, min(len(answered), 30)):
        twins = any(key in item and item[key] == other.get(key) for key in ("question", "must", "expected"))
        if not twins and answer != good and len(others) < _SWAPS:
            others[str(answer)] = other["id"]
    return others


def _damaged(text: str, others: dict[str, object]) -> Iterator[tuple[str, str, str]]:
    """Yield the kind of damage, a short description of it, and the damaged answer."""
    spans = sentence_spans(text)
    edits: dict[str, list[Edit]] = {
        "drop a sentence": [(start, end, "") for start, end in spans] if len(spans) > 1 else [],
        "change a number": [(*match.span(), _another(match[0])) for match in _NUMBER.finditer(text)],
        "negate": [(*match.span(), _opposite(match[0])) for match in _POLAR.finditer(text)] or _denial(text, spans),
    }
    for kind, found in edits.items():
        for start, end, new in found[:: -(-len(found) // MAX_OF_A_KIND) or 1]:
            before, old, after = text[:start], text[start:end], text[end:]
            if kind == "drop a sentence":
                yield kind, f"without: {shorten(old.strip(), 80)}", (before + after).strip()
            else:
                left, right = "…" + before[-30:] if start > 30 else before, shorten(after[:32], 31)
                edit = f"{old.strip()} → {new}" if old and new else f"+ {new}" if new else f"− {old}"
                yield kind, f"{left}[{edit}]{right}", before + new + after
    if text.strip():
        yield "empty", "no text at all", ""
    for answer, name in others.items():
        yield "swap", f"the answer of {name}: {shorten(answer, 80)}", answer


def _another(number: str) -> str:
    """Change the first digit, so that the number moves by more than a rounding would."""
    return chr(ord(number[0]) + (-1 if int(number[0]) == 9 else 1)) + number[1:]


def _opposite(word: str) -> str:
    key = word.lower().replace("’", "'")
    new = _OPPOSITES.get(key, key.removesuffix("n't") if key.endswith("n't") else f"{key} not")
    return new.capitalize() if word[0].isupper() else new


def _denial(text: str, spans: list[tuple[int, int]]) -> list[Edit]:
    """Negate the entire longest sentence. This is for a text with no single word to negate."""
    if not spans:
        return []
    start, end = max(spans, key=lambda span: span[1] - span[0])
    if re.search("[\u3041-\u30ff]", text):
        end = start + len(text[start:end].rstrip().rstrip("。！"))
        return [(end, end, "というのは誤りです")]
    start = end - len(text[start:end].lstrip())
    return [(start, start, "It is not true that: ")]
