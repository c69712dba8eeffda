"""Turn what a source gave into the answer that checks receive, or into an error."""

import contextlib
import copy
import enum
import json
import numbers
import re
from typing import Any

from ...errors import EvalkitError, shorten
from .. import replies
from ..replies._failure_marks import error_in, fields_in
from ..replies._reasoning import join_paragraphs, split_reasoning
from ..replies._streams import Events, drained, drained_async, is_async_stream, is_stream
from ..utils import secrets
from ..utils.concurrency import run_sync
from ..utils.json_data import as_data, is_blank, to_json
from ..utils.prices import Usage, listed_cost
from ..utils.validate import require_at_most, require_type
from ._as_check import Item
from ._reply import (
    COUNTS,
    MAX_ANSWER_CHARACTERS,
    STRUCTURED,
    Answer,
    NoAnswer,
    NotRun,
    Reply,
    carrying,
    converted_fields,
    take_messages,
)

_MAY_BE_A_FORMAT = re.compile(r'"(?:role|choices|candidates|promptFeedback|output|response_metadata|human|part_kind)"')
_PRINTED_CHAT = re.compile(r"'(?:role|type)': '(?:assistant|ai|model)'|\bAIMessage\(")
# Before format 4, a run kept the answer in the same message as the calls that the provider had run for it.
_HOSTED_CALL = re.compile(r"(srvtoolu|mcptoolu|ws|fs|ci|mcp)_|call_\d+_\d+ (web_search|code_execution)$")
_TOKENS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cached_tokens": "cached",
    "reasoning_tokens": "reasoning",
}


def as_answer(value: object, question: object = None) -> str:
    """Read what a source gave for this question. Plain text stays a str; anything else becomes an `Answer`."""
    if type(value) is str and len(value) <= MAX_ANSWER_CHARACTERS:
        may_hold_more = "<" in value or "[" in value or "◁" in value or "{" in value  # reasoning, or JSON
        if not may_hold_more:
            return value
        if '"error"' not in value and parsed_format(value) is value and split_reasoning(value)[0] is value:
            return value
    if isinstance(value, Answer):
        reply = value.reply
    elif isinstance(value, Reply):
        reply = checked(_with_text(value, question))
    else:
        reply = checked(_read(value, question))
    if reply.messages and isinstance(question, list):
        replies.require_assistant(replies.after(replies.as_messages(question), reply.messages))
    if reply.messages and _is_said_on_the_way(reply):
        reply = copy.copy(reply)
        reply.text, reply.is_record = "", False
    return carrying(reply.text, reply)


def _is_said_on_the_way(reply: Reply) -> bool:
    """Tell whether the text is only what was said, such as "Let me look", in a chat that stops at a tool call."""
    turns = [message for message in reply.messages if message["role"] == "assistant"]
    calls = turns[-1].get("tool_calls", ()) if turns else ()
    are_hosted = all(_HOSTED_CALL.match(f"{call['id']} {call['function']['name']}") for call in calls)
    stops_at_a_call = bool(calls) and not (are_hosted and reply.messages[-1]["role"] == "tool")
    return stops_at_a_call and any(split_reasoning(turn["content"])[0] == reply.text for turn in turns)


def as_one_call(reply: Reply) -> Reply:
    """Take a reply as one call of a model. If it has words and waits for a tool, it is a chat that stops there."""
    if reply.text and reply.tools and not reply.messages and any(call["result"] is None for call in reply.tool_calls):
        turn = {"role": "assistant", "content": reply.text, "tool_calls": reply.tool_calls}
        reply.messages = replies.as_messages([turn])
    return reply


def why_an_error(answer: str, item: Item) -> str:
    """Say that the answer is a record that reports an error, unless the item expects that field. Else return ""."""
    if '"error"' not in answer or not (error := error_in(answer)) or "error" in fields_in(item.get("expected")):
        return ""
    return (
        f"The answer reports an error: {shorten(secrets.redact(error), 300)}. "
        "If that is the right answer, give the item an 'expected' with the field 'error'."
    )


def as_recorded_answer(value: object, question: object) -> str:
    """Read an answer that was given earlier, with the secrets that were hidden in it put back."""
    if type(value) is str and (not value or value.isspace()):  # that is what a failed call leaves
        raise EvalkitError('The recorded answer is empty. If that is what was said, give Reply("").')
    return as_answer(secrets.restore(value) if isinstance(value, str) and "[" in value else value, question)


def partial_answer(error: Exception) -> str:
    """Return the text and the tokens of a call that ended in this error, where it was billed anyway."""
    reply = getattr(error, "reply", None)
    return carrying(reply.text[:MAX_ANSWER_CHARACTERS], reply) if isinstance(reply, Reply) else ""


def as_reply(value: object, question: object = None) -> Reply:
    """Read what a function returned, as a reply of its own."""
    answer = as_answer(value, question)
    if isinstance(answer, Answer):
        return copy.copy(answer.reply)
    if not answer.strip():
        raise EvalkitError('The function returned empty text. If that is its answer, return Reply("").')
    return Reply(answer)


def parsed_format(text: str) -> Any:
    """Parse a chat or a response that a table's cell holds as JSON. Any other text stays as it is."""
    if not text.startswith(("[", "{")):
        return text
    if _MAY_BE_A_FORMAT.search(text):
        with contextlib.suppress(RecursionError, ValueError):
            return data if replies.is_known_format(data := json.loads(text)) else text
    if _PRINTED_CHAT.search(text):
        raise EvalkitError(
            "The answer is a conversation as Python prints it, so every side's words would be graded. "
            "Give the messages themselves, or their JSON. To grade it as text instead, give Reply(answer)."
        )
    return text


def _read(value: Any, question: object) -> Reply:
    if isinstance(value, NotRun):
        raise NotRun(str(value))
    if isinstance(value, EvalkitError):
        raise NoAnswer(str(value), getattr(value, "reply", None))
    if is_blank(value):
        raise EvalkitError("There is no answer: none is recorded under this id, or the function returned None.")
    if isinstance(value, str):
        value = parsed_format(str.__str__(value))
    elif is_async_stream(value):
        value = run_sync(drained_async(value))
    elif is_stream(value):
        value = drained(value)
    if isinstance(value, Events):
        value = value.outcome()
    if not isinstance(value, str | numbers.Number) and (completion := replies.read_result(value, question)):
        return finished_reply(completion)
    return _of_output(value)


def _of_output(output: Any) -> Reply:
    """Return text as it is, a number, a bool or an enum as its text, and any other data as a record."""
    if isinstance(output, enum.Enum):
        output = output.value if isinstance(output.value, str) else output.name
    try:
        data = output if isinstance(output, str) else _as_record(output)
        if isinstance(data, dict | list):
            return Reply(to_json(data), is_record=True)
    except (RecursionError, ValueError) as error:
        raise EvalkitError(f"Cannot write the answer, a {type(output).__name__}, as JSON: {error}") from None
    require_type(data, str | numbers.Number, "An answer must be text, a record or a Reply")
    return Reply(str.__str__(data) if isinstance(data, str) else str(data))


def _as_record(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if (data := as_data(value)) is not value or isinstance(value, BaseException | type) or callable(value):
        return data
    # An object with private attributes may hold more than can be shown to the safety checks.
    attributes = getattr(value, "__dict__", None)
    return attributes if attributes and not any(name.startswith("_") for name in attributes) else value


def reply_of_completion(completion: "replies.Completion") -> Reply:
    """Return a completion's reply, finished or not. It has no cost yet."""
    reply = _of_output("" if completion.output is None else completion.output)
    reply.tools, reply.sources, reply.metadata = completion.tools, completion.sources, completion.metadata
    reply.reasoning, reply.served_model = completion.reasoning, completion.model
    for name, count in _TOKENS.items():
        counts = [getattr(usage, count) for usage in completion.usage]
        if counts and None not in counts:
            setattr(reply, name, sum(counts))
    return reply


def finished_reply(completion: "replies.Completion") -> Reply:
    """Return a completion's reply with its cost, or raise if it holds no finished answer."""
    reply = reply_of_completion(completion)
    costs = [cost for usage in completion.usage if (cost := listed_cost(usage)) is not None]
    if costs and len(costs) == len(completion.usage):
        reply.cost = sum(costs)
    if why := completion.why_no_answer():
        reply.text = reply.text or completion.last.text
        raise NoAnswer(why, reply)
    if completion.messages or completion.output is None:
        take_messages(reply, completion.messages)
    return as_one_call(checked(reply)) if completion.last.is_waiting else reply


def _with_text(given: Reply, question: object) -> Reply:
    """Read a reply whose `text` is a result of its own. The reply's own fields override the result's."""
    if type(given.text) is str:
        return given
    text = str.__str__(given.text) if type(given.text) is Answer else given.text
    reply = Reply(text) if type(text) is str else _read(text, question)
    for name in (*COUNTS, *STRUCTURED, "reasoning", "served_model", "cache_age_s"):
        value = getattr(given, name)
        if value or (value is not None and name in (*COUNTS, "tools", "sources") and not getattr(reply, name)):
            setattr(reply, name, value)
    return reply


def checked(given: Reply) -> Reply:
    """Refuse what cannot be graded, move any reasoning out of the text, and fill in the cost."""
    require_at_most(len(given.text), MAX_ANSWER_CHARACTERS, "characters in the answer")
    reply = given
    if given.cost is None and given.served_model and (cost := listed_cost(usage_of(given))) is not None:
        reply = copy.copy(reply)
        reply.cost = cost
    try:
        converted_fields(reply)  # what cannot be read is an error now, whatever the checks are
        text, thought = split_reasoning(reply.text)
    except EvalkitError as error:
        raise NoAnswer(str(error), reply) from None
    if text is not reply.text:
        reply = copy.copy(reply)
        reply.text, reply.reasoning, reply.reasoning_shown = text, join_paragraphs(reply.reasoning, thought), True
        if not text and not reply.tools:
            raise NoAnswer("The reply holds only reasoning, and no answer.", reply)
    return reply


def usage_of(reply: Reply) -> Usage:
    searches = replies.searches_in(reply.tools or ()) if reply._provider_turn else 0  # an app's own have no fee
    return Usage(reply.served_model, reply.input_tokens, reply.output_tokens, reply.cached_tokens, searches=searches)
