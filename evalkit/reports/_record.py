"""All that a run holds about one answer, for the compare view, the labeller and the HTML report."""

import contextlib
import html
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..engine.data._as_check import LAYERS
from ..engine.data._images import images_of, thumbnail
from ..engine.data._reply import COUNTS, STRUCTURED, Reply
from ..engine.files._json_files import parsed_or_text
from ..engine.frame._columns import failed_checks, is_own_column, scores_of
from ..engine.frame._reply_cells import reply_from
from ..engine.models._model import messages_for
from ..engine.replies._conversation import as_messages, turns_of
from ..engine.replies._passages import name_among
from ..engine.utils import markup
from ..engine.utils.json_data import is_blank, text_or_json, to_json
from ..engine.utils.markup import Html, tag
from ..errors import EvalkitError, figure, shorten
from ..rules._retrieval import relevant_grades
from ..rules._tools import NOT_EXPECTED, faults_of_calls
from ._text import folded, user_text

Row = Mapping[Any, Any]


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """Turn a frame into dicts, several times faster than `to_dict`."""
    names = frame.columns.tolist()
    return [dict(zip(names, cells, strict=True)) for cells in frame.to_numpy(object).tolist()]


def text_of(value: object) -> str:
    return "" if is_blank(value) else str(value)


def question_turns(row: Row, *, as_sent: bool = False) -> list[dict[str, Any]]:
    """List the turns that led to the answer. `as_sent` adds the prompts, rendered again from the run's templates."""
    question = row["question"]
    with contextlib.suppress(EvalkitError, LookupError, ValueError):  # then it is text that only looks like a chat
        item = {"question": json.loads(question) if question.startswith('[{"') else question}
        templates = [text_of(row.get(name)) if as_sent else "" for name in ("prompt", "system")]
        variables = json.loads(text_of(row.get("variables")) or "{}") if as_sent else {}
        return turns_of(as_messages(messages_for(variables | item, *templates)))
    return [{"role": "user", "content": question}]


def pictures(row: Row) -> Html:
    """Show a small copy of each of the item's images, or say why there is none."""
    hashes, shown = text_of(row.get("image_hash")).split(), []
    for path, image_hash in zip(images_of(row) if hashes else (), hashes, strict=False):
        try:
            source, name = thumbnail(path, image_hash), html.escape(markup.printable(path))
            shown.append(
                Html(f'<img src="{source}" alt="{name}" title="{name}" data-hash="{image_hash}" tabindex="0">')
            )
        except EvalkitError as error:
            shown.append(chip(f"{shorten(markup.printable(path), 60)}: {error}", "warn"))
    return tag("div", *shown, kind="ek-pictures") if shown else Html()


def transcript(row: Row, asked: Sequence[Row] = (), *, marked: bool = False) -> Html:
    """Show what was `asked`, the passages in rank order, the reasoning, each turn with its tool calls, and the answer.

    `marked` points out the relevant passages and, if the answer failed, the calls that its item does not expect.
    """
    unread = {}
    try:
        reply = reply_from(row, restore=False)
    except EvalkitError:  # a frame made by hand may hold anything in these cells
        reply = Reply(row["answer"])
        unread = {name: row.get(name) for name in STRUCTURED}
    turns = turns_of(reply.messages)
    calls = [call for turn in turns for call in turn["tool_calls"]]
    loose_calls = [] if calls else reply.tool_calls
    relevant = _relevant(row) if marked and reply.passages else {}
    if marked and not row["ok"]:
        _mark_calls(calls or loose_calls, row)
    said = {turn["content"] for turn in turns}
    opening = [*(turn["role"] for turn in turns), "assistant"].index("assistant")
    parts = [_turn(turn, "question") for turn in asked if turn["content"] not in said]  # a conversation may hold them
    parts += map(_turn, turns[:opening])
    if reply.passages:
        parts.append(
            block("passages", tag("ol", *(_passage(each, relevant) for each in reply.passages)), kind="passages")
        )
    if reply.reasoning:
        parts.append(block("reasoning", folded(reply.reasoning)))
    parts += map(_turn, turns[opening:])
    if loose_calls:
        parts.append(block("tools", *map(_tool_call, loose_calls)))
    if reply.text not in said:
        parts.append(block("answer", user_text(reply.text), kind="assistant"))
    return tag("div", *parts, facts(unread), kind="ek-transcript")


def _relevant(row: Row) -> dict[str, float]:
    with contextlib.suppress(EvalkitError):  # then the item uses the name for something else
        return relevant_grades({"relevant": _field(row, "relevant")})
    return {}


def _mark_calls(calls: list[dict[str, Any]], row: Row) -> None:
    with contextlib.suppress(EvalkitError):
        if (expected := _field(row, "expected_tools")) != "":
            for call, fault in zip(calls, faults_of_calls(calls, expected), strict=True):
                call["fault"] = fault


def _field(row: Row, name: str) -> Any:
    """Read an item's field back from its cell, where a list or a dict is JSON."""
    text = text_of(row.get(name))
    return parsed_or_text(text) if text.startswith(("[", "{")) else text and row[name]


def block(label: str, *content: object, kind: str = "") -> Html:
    """Show content under a small label."""
    return tag("div", tag("small", label), *content, kind=f"ek-turn {kind}")


def _turn(turn: Row, user: str = "user") -> Html:
    role, show = turn["role"], folded if turn["role"] == "system" else user_text
    calls = map(_tool_call, turn.get("tool_calls", ()))
    label = user if role == "user" else role
    return block(label, show(turn["content"]), *calls, kind=role if role in ("user", "assistant") else "")


def _tool_call(call: Row) -> Html:
    parts = [tag("div", tag("b", user_text(call["name"])), " ", folded(to_json(call["arguments"])))]
    if (result := call.get("result")) is not None:
        parts.append(tag("div", "→ ", folded(text_or_json(result)), kind="muted"))
    if (fault := call.get("fault")) == NOT_EXPECTED:  # the rule may allow it, as it often does a look-up
        parts.insert(0, chip(fault, "warn"))
    elif fault:
        return tag("div", chip(f"✗ {fault}", "bad"), *parts, kind="ek-call ek-marked bad")
    return tag("div", *parts, kind="ek-call")


def _passage(passage: Row, relevant: Mapping[str, float]) -> Html:
    others = {key: value for key, value in passage.items() if key not in ("id", "text")}
    parts = [tag("b", user_text(text_of(passage["id"]))), " ", folded(text_of(passage["text"])), facts(others)]
    if name_among(dict(passage), relevant):
        return tag("li", chip("✓ relevant", "good"), " ", *parts, kind="ek-marked good")
    return tag("li", *parts)


def facts(values: Row) -> Html:
    """List names and values on a line, leaving out the blank ones."""
    listed = []
    for name, value in values.items():
        if text := text_of(round(value, 4) if isinstance(value, float) else value):
            shown = folded(text) if isinstance(value, str) else text.removesuffix(".0")
            listed.append(tag("div", tag("small", f"{name}: "), shown))
    return tag("div", *listed, kind="ek-facts") if listed else Html()


def metadata_of(row: Row) -> dict[str, Any]:
    """Pick the item's own fields, and what its reply carried beside the text."""
    return {name: value for name, value in row.items() if name == "metadata" or not is_own_column(str(name))}


def standing(row: Row, remark: str = "") -> Html:
    """Show how one answer was graded."""
    if row["error"]:
        return chip(f"! error{remark}", "bad")
    if all(row.get(layer) == "" for layer in LAYERS):
        return chip("ungraded")
    return chip(f"✓ pass{remark}", "good") if row["ok"] else chip(f"✗ fail{remark}", "bad")


def chip(text: str, tone: str = "flat", title: str = "") -> Html:
    return tag("span", text, kind=f"ek-chip {tone}", title=title)


def record(name: str, repeats: Sequence[Row], *, as_sent: bool) -> Html:
    """Show every repeat of one item in one run, with its checks and usage."""
    parts = [tag("h4", name)]
    for number, row in enumerate(repeats, 1):
        if len(repeats) > 1:
            parts.append(tag("div", tag("small", f"reply {number} of {len(repeats)} "), standing(row)))
        parts.append(transcript(row, question_turns(row, as_sent=as_sent) if number == 1 else (), marked=True))
        failed = failed_checks(row["failed"])
        checks = []
        for check, (score, why) in scores_of(row).items():
            if text_of(why) or not is_blank(score):
                label = f"✗ {check}" if check in failed else check
                checks.append((label, "no score" if is_blank(score) else figure(score), user_text(text_of(why))))
        if checks:
            parts.append(markup.table(["check", "score", "why"], checks))
        known = {key: row.get(key) for key in ("reason", "error", "model", "served_model", *COUNTS)}
        known |= {key: markup.dollars(row[key]) for key in ("cost", "judge_cost") if text_of(row.get(key))}
        parts.append(facts(known | metadata_of(row)))
    return tag("div", *parts, "" if repeats else tag("small", "not in this run"))
