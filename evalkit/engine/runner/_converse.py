"""`converse`: a source that plays a conversation between an agent and a user."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ...errors import EvalkitError, join_limited
from ..data._answer import why_an_error
from ..data._as_check import Item, copy_item, name_of, require_arguments
from ..data._images import images_of, with_images
from ..data._item import as_typed
from ..data._reply import COUNTS, Reply
from ..files._cell_syntax import list_or_object
from ..models._client import OWN_TURN
from ..models._model import Model, messages_for
from ..replies._conversation import after, as_messages, calls_in, last_words, sendable
from ..replies._reasoning import join_paragraphs
from ..replies._tool_calls import ToolCall
from ..replies._turn import Message, Turn
from ..utils.concurrency import takes_keyword
from ..utils.json_data import text_or_json
from ..utils.validate import require_between, require_type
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
    agent: Side,
    user: Side | None = None,
    *,
    turns: int = 10,
    tools: Tools | None = None,
    fresh_data: Callable[[], Any] | None = None,
) -> Callable[[Item], Awaitable[Reply]]:
    """Make a source that starts from the item's question, and goes on until the user stops or the agent has had `turns`.

    Each side is a `Model`, or a function of the messages so far; one with a parameter `item` gets the item too.
    The user stops by returning None, or by writing ###STOP###. With no `user`, it says the lines in the item's `then`,
    one a turn. `tools` maps names to the functions that answer the tool calls of an agent that is a `Model`.

    `fresh_data()` is called before each play, to make or reset what the agent acts on. A side or a tool with a
    parameter `data` gets what it returned.
    """
    require_between(1, 1000, integer=True, turns=turns)
    for role, side in (("agent", agent), ("user", agent if user is None else user)):
        if not isinstance(side, Model):
            require_type(side, Callable, f"The {role} must be a Model or a function of the messages")
            require_arguments(_bound(side, {"item": None, "data": None} if fresh_data else {"item": None}), "messages")
    if tools and not (isinstance(agent, Model) and isinstance(tools, Mapping) and all(map(callable, tools.values()))):
        raise EvalkitError("tools maps names to functions, for an agent that is a Model. A function runs its own.")

    async def play(item: Item) -> Reply:
        script = _script(item, turns) if user is None else []
        data = {"data": await _result_of(fresh_data)} if fresh_data else {}
        context, question = {"item": item, **data}, item["question"]
        messages = as_messages(question if isinstance(question, list) else [("user", question)])
        sent = sendable(messages)  # the same chat for a Model agent, with its own turns as they came
        if images_of(item):  # they stay in the turn that they came with
            sent = with_images(messages_for(item, None, None), item)
        replies: list[Reply] = []
        for turn in range(1, turns + 1):
            if isinstance(agent, Model):
                replies += await _model_turn(agent, tools or {}, messages, sent, item, data)
            else:
                replies.append(await ask_function(_bound(agent, context), copy_item(messages), question=messages))
                messages += _new_messages(replies[-1], messages)
            if why := why_an_error(replies[-1].text, item):
                raise EvalkitError(why)
            if turn == turns:
                break
            said = script.pop(0) if user is None else await _user_turn(user, messages, context)
            if words := said.replace(STOP, "").strip():
                messages.append({"role": "user", "content": words})
                sent.append(messages[-1])
            if STOP in said or not words:
                break
        return _together(replies, messages)

    play.__name__ = f"converse({agent.label if isinstance(agent, Model) else name_of(agent)})"
    play.evalkit_sides = (agent, user)  # type: ignore[attr-defined]
    return play


def _script(item: Item, turns: int) -> list[str]:
    """List what a scripted user says after the question. `then` is a list, or text as a sheet's cell holds it."""
    lines = item.get("then") or []
    if isinstance(lines, str):
        lines = list_or_object(lines)
    if not isinstance(lines, list | tuple):
        lines = [lines]
    if len(lines) >= turns:
        raise EvalkitError(f"The item's 'then' has {len(lines)} lines. Pass turns={len(lines) + 1} to converse.")
    return [*map(as_typed, lines), STOP]


def _bound(function: Callable[..., Any], context: Mapping[str, Any]) -> Callable[..., Any]:
    """Give a side the parts of the context that it has a parameter for."""
    return functools.partial(function, **{name: context[name] for name in context if takes_keyword(function, name)})


async def _model_turn(
    agent: Model, tools: Tools, messages: list[Message], sent: list[Message], item: Item, data: Mapping[str, Any]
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
            call["result"] = await _tool_result(call, tools, data)
        said, *results = sendable(Turn("assistant", reply.text, calls=waiting).as_messages(len(messages)))
        sent += [said | {OWN_TURN: own["turn"]} if own["turn"] else said, *results]
        if not waiting:
            messages += _new_messages(reply, messages)
            return replies
        messages += Turn("assistant", reply.text, calls=calls).as_messages(len(messages))
    raise EvalkitError(f"The agent called tools {MAX_TOOL_ROUNDS} times in a row, and never answered the user.")


async def _tool_result(call: ToolCall, tools: Tools, data: Mapping[str, Any]) -> str:
    """Run a tool. If the agent called it wrongly, the result is an error message, as in a real app."""
    if not tools:
        raise EvalkitError(f"The agent called {call['name']}. Pass tools={{{call['name']!r}: function}} to converse.")
    if (function := tools.get(call["name"])) is None:
        return f"Error: there is no such tool. The tools are {join_limited(tools, 100)}."
    signature, arguments = inspect.signature(function), call["arguments"]
    if "data" in signature.parameters:
        arguments = arguments | data
    try:
        signature.bind(**arguments)
    except TypeError as error:
        return f"Error: {error}."
    result = await _result_of(functools.partial(function, **arguments))
    return text_or_json(result)


async def _result_of(function: Callable[[], Any]) -> Any:
    """Call a function as the app is called: within the timeout, and not at all in a dry run."""
    return (await ask_function(_then, _as_result, function)).metadata.get("result")


def _as_result(value: object) -> Reply:
    return Reply(metadata={"result": value}, cost=0)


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


async def _user_turn(user: Side, messages: list[Message], context: Item) -> str:
    if not isinstance(user, Model):
        speak = functools.partial(_then, _stop_if_none, _bound(user, context))
        return (await ask_function(speak, copy_item(messages))).text
    # A model writes as the assistant, so the roles change places. A user sees no tool.
    other = {"user": "assistant", "assistant": "user"}
    seen = [{"role": "user", "content": "Hello."}]
    for message in messages:
        if message["role"] in other and message["content"]:
            seen.append({"role": other[message["role"]], "content": message["content"]})
    if seen[-1]["role"] != "user":
        seen.append({"role": "user", "content": "(no answer)"})
    item = context["item"]
    # In `system`, the question is the item's. In `prompt`, it is the agent's last words, which the prompt wraps.
    goal = messages_for(item, None, user.system)[0]["content"] if user.system else ""
    sent = messages_for(item | {"question": seen}, user.prompt, None)
    return (await ask(user, [{"role": "system", "content": join_paragraphs(_ROLE, goal)}, *sent])).text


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
