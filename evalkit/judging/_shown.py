"""Gather what a judge is shown beside the question and the answer."""

from collections.abc import Callable
from typing import Any

from ..engine.data._as_check import Item
from ..engine.data._reply import Answer, reply_of, why_tools_unknown
from ..engine.files._json_files import parsed_or_text
from ..engine.replies._conversation import turns_of
from ..engine.replies._passages import as_passages
from ..engine.runner._session import current_row
from ..engine.utils.json_data import as_data
from ..errors import EvalkitError, join_limited

_ITEM_KEYS = ("sources", "context", "contexts", "retrieved_contexts", "retrieval_context")


def _sources(answer: str, item: Item) -> object:
    """Return the reply's passages, or else the item's."""
    given = answer.reply.sources if isinstance(answer, Answer) else None
    given = given or next(filter(None, (as_data(item.get(key)) for key in _ITEM_KEYS)), [])
    if isinstance(given, str) and given.startswith("["):  # a list, as a table's cell holds it
        given = parsed_or_text(given)
    passages = as_passages(given if isinstance(given, list | tuple | dict) else [given])
    if not passages:
        raise EvalkitError(
            f"there are no sources to show the judge. Return Reply(text, sources=...), or give the item one of "
            f"{join_limited(_ITEM_KEYS)}. For a search that found nothing, give sources={{'none': 'No match.'}}."
        )
    if not any(passage["text"] for passage in passages):
        raise EvalkitError(
            f"the sources are only ids ({join_limited((passage['id'] for passage in passages), 3)}), and a judge needs "
            "their text. Give [{'id': ..., 'text': ...}]."
        )
    if all(passage["id"] and passage["text"] for passage in passages):
        by_id = {passage["id"]: passage["text"] for passage in passages}
        if len(by_id) == len(passages):
            return by_id
    return [{key: passage[key] for key in ("id", "text") if passage[key]} for passage in passages]


def _tools(answer: str, item: Item) -> object:
    if why := why_tools_unknown(answer):
        raise EvalkitError(f"{why}.")
    return reply_of(answer).tool_calls


def _messages(answer: str, item: Item) -> object:
    """Return the text of each turn. Tool results are shown only with sees="tools"."""
    if not isinstance(answer, Answer) or not answer.reply.messages:
        raise EvalkitError("the reply is no conversation. Return its messages, or Reply(text, messages=...).")
    turns = turns_of(reply_of(answer).messages)
    return [{"role": turn["role"], "content": turn["content"]} for turn in turns if turn["content"]]


# For each word of `sees=`: how the judge is told that it lacks this, and how to get it.
EVIDENCE: dict[str, tuple[str, Callable[[str, Item], Any]]] = {
    "sources": ("retrieved passages", _sources),
    "tools": ("tool calls and their results", _tools),
    "messages": ("other turns of the conversation", _messages),
}


def not_shown(item: Item, shown: list[str]) -> list[str]:
    """List the evidence and prompt fields that the judge is not shown, so that it can say it cannot judge."""
    hidden = [described for word, (described, _) in EVIDENCE.items() if word not in shown]
    seen = {"image", *shown, *(_ITEM_KEYS if "sources" in shown else ())}
    used = row.prompt_fields if (row := current_row.get(None)) else ()
    if fields := [f"`{field}`" for field in used if field in item and field not in seen]:
        hidden.append(f"of these fields, which were in the assistant's prompt: {', '.join(fields)}")
    if "expected" not in shown and "expected" in list(item):  # a look-up in the item would count as reading it
        hidden.append("reference answer (`expected`)")
    return hidden
