"""`converse`: a source that plays a conversation between an agent and a user."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ...errors import EvalkitError, join_limited
from ..data._as_check import Item, copy_item, name_of, require_arguments
from ..data._images import images_of, with_images
from ..data._reply import COUNTS, Reply
from ..models._client import OWN_TURN
from ..models._model import Model, messages_for
from ..replies._conversation import after, as_messages, calls_in, last_words, sendable
from ..replies._reasoning import join_paragraphs
from ..replies._tool_calls import ToolCall
from ..replies._turn import Message, Turn
from ..utils.concurrency import takes_keyword
from ..utils.json_data import to_json
from ..utils.validate import require_between
from ._model_calls import ask
from ._session import ask_function

Side = Model | Callable[..., Any]
Tools = Mapping[str, Callable[..., Any]]
STOP = "###STOP###"
MAX_TOOL_ROUNDS = 25
_ROLE = (
    "You play the user in a chat with an assistant. Write only the user's next message. "
    f"When the user has what they came for, or cannot get it, write {STOP}."
)


def converse(
    agent: Side, user: Side, *, turns: int = 10, tools: Tools | None = None
) -> Callable[[Item], Awaitable[Reply]]:
    """Make a source that starts from the item's question, and goes on until the user stops or the agent has had `turns`.

    Each side is a `Model`, or a function of the messages so far; one with a parameter `item` gets the item too.
    The user stops by returning None, or by writing ###STOP###. `tools` maps names to the functions that answer the
    tool calls of an agent that is a `Model`.
    """
    require_between(1, 1000, integer=True, turns=turns)
    for role, side in (("agent", agent), ("user", user)):
        if not isinstance(side, Model):
            if not callable(side):
                raise EvalkitError(f"The {role} must be a Model or a function of the messages, not {side!r}.")
            require_arguments(side, "messages", *(["item"] if takes_keyword(side, "item") else []))
    if tools and not (isinstance(agent, Model) and isinstance(tools, Mapping) and all(map(callable, tools.values()))):
        raise EvalkitError("tools maps names to functions, for an agent that is a Model. A function runs its own.")

    async def play(item: Item) -> Reply:
        question = item["question"]
        messages = as_messages(question if isinstance(question, list) else [("user", question)])
        sent = sendable(messages)  # the same chat for a Model agent, with its own turns as they came
        if images_of(item):  # they stay in the turn that they came with
            sent = with_images(messages_for(item, None, None), item)
        replies: list[Reply] = []
        for turn in range(1, turns + 1):
            if isinstance(agent, Model):
                replies += await _model_turn(agent, tools or {}, messages, sent, item)
            else:
                replies.append(await ask_function(_bound(agent, item), copy_item(messages), question=messages))
                messages += _new_messages(replies[-1], messages)
            if turn == turns:
                break
            said = await _user_turn(user, messages, item)
            if words := said.replace(STOP, "").strip():
                messages.append({"role": "user", "content": words})
                sent.append(messages[-1])
            if STOP in said or not words:
                break
        return _together(replies, messages)

    play.__name__ = f"converse({agent.label if isinstance(agent, Model) else name_of(agent)})"
    play.evalkit_sides = (agent, user)  # type: ignore[attr-defined]
    return play


def _bound(function: Callable[..., Any], item: Item) -> Callable[..., Any]:
    return functools.partial(function, item=item) if takes_keyword(function, "item") else function


async def _model_turn(
    agent: Model, tools: Tools, messages: list[Message], sent: list[Message], item: Item
) -> list[Reply]:
    """Ask the agent, and answer its tool calls, until it speaks to the user. What happens is added to both chats."""
    replies = []
    for _ in range(MAX_TOOL_ROUNDS):
        chat = agent.messages({**item, "question": sent, "image": None})
        replies.append(reply := await ask(agent, chat, to_send_back=True))
        own = reply._provider_turn or {"turn": None, "call_ids": []}
        calls = [call | {"id": call_id} for call, call_id in zip(reply.tool_calls, own["call_ids"], strict=True)]
        waiting = [call for call in calls if call["result"] is None]  # the provider has run the others
        for call in waiting:
            call["result"] = await _tool_result(call, tools)
        said, *results = sendable(Turn("assistant", reply.text, calls=waiting).as_messages(len(messages)))
        sent += [said | {OWN_TURN: own["turn"]} if own["turn"] else said, *results]
        if not waiting:
            messages += _new_messages(reply, messages)
            return replies
        messages += Turn("assistant", reply.text, calls=calls).as_messages(len(messages))
    raise EvalkitError(f"The agent called tools {MAX_TOOL_ROUNDS} times in a row, and never answered the user.")


async def _tool_result(call: ToolCall, tools: Tools) -> str:
    """Run a tool. If the agent called it wrongly, the result is an error message, as in a real app."""
    if not tools:
        raise EvalkitError(f"The agent called {call['name']}. Pass tools={{{call['name']!r}: function}} to converse.")
    if (function := tools.get(call["name"])) is None:
        return f"Error: there is no such tool. The tools are {join_limited(tools, 100)}."
    try:
        inspect.signature(function).bind(**call["arguments"])
    except TypeError as error:
        return f"Error: {error}."
    run = functools.partial(_then, _as_result, functools.partial(function, **call["arguments"]))
    return str((await ask_function(run)).metadata.get("result", ""))


def _as_result(value: object) -> Reply:
    return Reply(metadata={"result": value if isinstance(value, str) else to_json(value)}, cost=0)


def _then(convert: Callable[[Any], object], function: Callable[..., Any], *args: Any) -> object:
    """Call a sync or async function, and convert what it gives."""

    async def later() -> object:
        return convert(await value)

    return later() if inspect.isawaitable(value := function(*args)) else convert(value)


def _new_messages(reply: Reply, earlier: list[Message]) -> list[Message]:
    """Return the messages that a reply adds. A function may return only those, or the entire conversation."""
    said = {"role": "assistant", "content": reply.text}
    if not reply.messages:
        calling = Turn("assistant", calls=reply.tool_calls).as_messages(len(earlier)) if reply.tools else []
        return [*calling, said]
    new = [message for message in after(earlier, reply.messages) if message["role"] != "system"]
    return new if last_words(new)[0] == reply.text else [*new, said]


async def _user_turn(user: Side, messages: list[Message], item: Item) -> str:
    if not isinstance(user, Model):
        speak = functools.partial(_then, _stop_if_none, _bound(user, item))
        return (await ask_function(speak, copy_item(messages))).text
    # A model writes as the assistant, so the roles change places. A user sees no tool.
    other = {"user": "assistant", "assistant": "user"}
    seen = [
        {"role": other[m["role"]], "content": m["content"]} for m in messages if m["role"] in other and m["content"]
    ]
    if not seen or seen[-1]["role"] != "user":
        seen.append({"role": "user", "content": "(no answer)"})
    sent = user.messages({**item, "question": [{"role": "user", "content": "Hello."}, *seen], "image": None})
    system = [_ROLE, sent.pop(0)["content"]] if sent[0]["role"] == "system" else [_ROLE]
    return (await ask(user, [{"role": "system", "content": "\n\n".join(system)}, *sent])).text


def _stop_if_none(value: object) -> object:
    return Reply(STOP, cost=0) if value is None or (isinstance(value, str) and not value.strip()) else value


def _together(replies: list[Reply], messages: list[Message]) -> Reply:
    """Add up the agent's replies. The passages are those of the last reply that had any."""
    counts = {name: [getattr(reply, name) for reply in replies] for name in COUNTS}
    totals: dict[str, Any] = {name: sum(values) for name, values in counts.items() if None not in values}
    sources = [reply.sources for reply in reversed(replies) if reply.sources is not None]
    combined = Reply(
        messages=messages,
        sources=next(filter(None, sources), []) if sources else None,
        is_record=replies[-1].is_record,
        reasoning=join_paragraphs(*(reply.reasoning for reply in replies)),
        reasoning_shown=any(reply.reasoning_shown for reply in replies),
        metadata={key: value for reply in replies for key, value in reply.metadata.items()},
        served_model=replies[-1].served_model,
        **totals,
    )
    reported = any(reply.tools is not None for reply in replies)  # any turn's report shows that the agent gives one
    combined.tools = calls_in(combined.messages) if reported else None
    return combined
