"""A shop's model on the wire, in each provider's full form and as a stream, for frameworks to talk to."""

import json

from aiohttp import web

MODEL = "gpt-6-luna"
ORDER = {"order": "KL-1"}
ANSWER, REFUNDED, CUT = "You have 30 days.", "Refunded in 30 days.", "You have 30 days, unl"
PLAIN_QUESTION, TOOL_QUESTION, CUT_QUESTION = "How long to return it?", "Refund order KL-1.", "Tell me all about it."
_RESULT_MARKS = ('"tool_call_id"', "function_call_output", "tool_result", "functionResponse")


def shop_model(call, say=None):
    """Answer a plain question, call `refund` once for the second, and run out of tokens on the third."""
    asked = json.dumps(call.body)
    if say:
        text, tool, cut = say(call)
    elif CUT_QUESTION in asked:
        text, tool, cut = CUT, None, True
    elif TOOL_QUESTION not in asked:
        text, tool, cut = ANSWER, None, False
    elif any(mark in asked for mark in _RESULT_MARKS):
        text, tool, cut = REFUNDED, None, False
    else:
        text, tool, cut = None, ("refund", ORDER), False
    if "enerateContent" in call.path:
        body, events = gemini(text, tool, cut)
    else:
        form = {"completions": chat, "responses": responses, "messages": anthropic}[call.path.rsplit("/", 1)[1]]
        body, events = form(text, tool, cut)
    if not call.body.get("stream") and "stream" not in call.path:
        return web.json_response(body)
    lines = [(f"event: {one['type']}\n" if "type" in one else "") + f"data: {json.dumps(one)}\n\n" for one in events]
    return web.Response(text="".join(lines), content_type="text/event-stream")


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(text, tool, cut):
    head = {"id": "1", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    ending = "length" if cut else "tool_calls" if tool else "stop"
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant", "content": piece} for piece in _halves(text or "")]
    if tool:
        name, arguments = tool[0], json.dumps(tool[1])
        call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
        message["tool_calls"] = [call]
        start, rest = _halves(arguments)
        deltas.append({"tool_calls": [{"index": 0, **call, "function": {"name": name, "arguments": start}}]})
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": rest}}]})
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": ending}])
    chunks = [{**head, "object": "chat.completion.chunk", "choices": one} for one in [*choices, []]]
    chunks[-1]["usage"] = usage
    choice = {"index": 0, "message": message, "finish_reason": ending}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, chunks


def responses(text, tool, cut):
    if tool:
        item = {"type": "function_call", "call_id": "call_1", "name": tool[0], "arguments": json.dumps(tool[1])}
    else:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    body = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": MODEL,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [{"id": "item_1", "status": "incomplete" if cut else "completed", **item}],
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": 15,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    begun = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    events = [{"type": "response.created", "response": begun}, {"type": f"response.{body['status']}", "response": body}]
    return body, [event | {"sequence_number": number} for number, event in enumerate(events)]


def anthropic(text, tool, cut):
    if tool:
        block = {"type": "tool_use", "id": "toolu_1", "name": tool[0], "input": tool[1]}
        empty = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _halves(json.dumps(tool[1]))]
    else:
        block, empty = {"type": "text", "text": text}, {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _halves(text)]
    ending = {"stop_reason": "max_tokens" if cut else "tool_use" if tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 6, "cache_read_input_tokens": 4, "output_tokens": 5}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-opus-5-5"}
    begun = {**head, "content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return {**head, "content": [block], **ending, "usage": usage}, events


def gemini(text, tool, cut):
    def body(part, last=True):
        candidate = {"content": {"role": "model", "parts": [part]}}
        if last:
            candidate["finishReason"] = "MAX_TOKENS" if cut else "STOP"
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-3.5-flash-lite"}

    if tool:
        calling = body({"functionCall": {"name": tool[0], "args": tool[1]}})
        return calling, [calling]
    start, rest = _halves(text)
    return body({"text": text}), [body({"text": start}, last=False), body({"text": rest})]
