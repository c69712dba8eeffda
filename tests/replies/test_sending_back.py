"""`converse` sends a model's turn back as it came, from the cache too."""

import contextlib
import sqlite3

import pytest
from aiohttp import web
from support import wire

import evalkit as ek

ITEM = {"id": "a", "question": "Where is it?", "must": "shipped"}
ARGUMENTS = '{"q":"x"}'
CALL = {"id": "Ab3dE6gH9", "type": "function", "function": {"name": "web_search", "arguments": ARGUMENTS}}
MESSAGE = {
    "role": "assistant",
    "content": None,
    "tool_calls": [CALL | {"extra_content": {"google": {"thought_signature": "SIG"}}}],
    "reasoning_content": "Look it up.",
    "reasoning_details": [{"type": "reasoning.encrypted", "data": "SIG"}],
}
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "ENC"},
    {
        "type": "message",
        "role": "assistant",
        "phase": "commentary",
        "content": [{"type": "output_text", "text": "Hm."}],
    },
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "x"}},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "web_search", "arguments": ARGUMENTS},
]
PARTS = [
    {"executableCode": {"language": "PYTHON", "code": "print(1)"}},
    {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}},
    {"functionCall": {"id": "fc1", "name": "web_search", "args": {"q": "x"}}, "thoughtSignature": "UkVBTA=="},
]
RESPONSE = {"functionResponse": {"id": "fc1", "name": "web_search", "response": {"output": "found"}}}
APIS = {
    "chat": (
        {"choices": [{"message": MESSAGE | {"refusal": None}, "finish_reason": "tool_calls"}]},
        "messages",
        [MESSAGE, {"role": "tool", "tool_call_id": CALL["id"], "content": "found"}],
    ),
    "responses": (
        {"status": "completed", "output": ITEMS},
        "input",
        [*ITEMS, {"type": "function_call_output", "call_id": "c1", "output": "found"}],
    ),
    "gemini": (
        {"candidates": [{"content": {"role": "model", "parts": PARTS}, "finishReason": "STOP"}]},
        "contents",
        [{"role": "model", "parts": PARTS}, {"role": "user", "parts": [RESPONSE]}],
    ),
}


@pytest.mark.parametrize("api", APIS)
def test_a_tool_turn_goes_back_as_it_came(server, api):
    calling, key, wanted = APIS[api]
    shipped = getattr(wire, api)("It shipped.", None, False)[0] | {"model": "", "modelVersion": ""}
    server.reply = lambda call: web.json_response(calling if len(call.body[key]) == 1 else shipped)
    model = server.model("gemini") if api == "gemini" else server.model(api=api)
    assert "Pass tools=" in ek.run_eval(ek.converse(model, lambda messages: None), [ITEM]).error[0]  # it is cached now
    asked = []
    talk = ek.converse(
        model, lambda messages: "And?", turns=2, tools={"web_search": lambda q: asked.append(q) or "found"}
    )
    assert ek.run_eval(talk, [ITEM]).ok[0]
    assert (asked, len(server.calls)) == (["x"], 3)
    for call in server.calls[1:]:
        assert call.body[key][1 : 1 + len(wanted)] == wanted


def test_a_converted_history_has_only_keys_that_providers_take(server):
    blocks = [{"type": "thinking", "thinking": "t"}, {"type": "tool_use", "id": "t1", "name": "f", "input": {}}]
    result = [{"type": "tool_result", "tool_use_id": "t1", "content": "r"}]
    chat = [{"role": role, "content": said} for role, said in (("user", "Hi"), ("assistant", blocks), ("user", result))]
    ek.run_eval(server.model(), [ITEM | {"question": chat}])
    assert server.calls[0].body["messages"][1].keys() == {"role", "content", "tool_calls"}


def test_a_402_that_passes_is_retried_and_a_spend_cap_stops_the_run(server):
    passing = {"code": 402, "message": "Retry later.", "metadata": {"reason": "in_flight_budget_exhausted"}}
    replies = iter([web.json_response({"error": passing}, status=402, headers={"Retry-After": "0"}), "It shipped."])
    server.reply = lambda call: next(replies)
    assert ek.run_eval(server.model("openrouter"), [ITEM]).ok[0]
    cap = {"type": "rate_limit_error", "message": "Limit.", "details": {"error_code": "enforced_spend_limit_reached"}}
    server.reply = lambda call: web.json_response({"error": cap}, status=429)
    with pytest.raises(ek.RunStopped):
        ek.run_eval(server.model("anthropic"), [ITEM])
    assert len(server.calls) == 3


def test_a_price_has_the_fee_for_each_request_and_takes_geminis_long_names(server):
    from genai_prices import Usage, calc_price

    for provider, name, listed_by in (
        ("gemini", "models/gemini-3.5-flash-lite", "google"),
        ("openrouter", "parallel/decisions-fast", "openrouter"),
    ):
        counts = Usage(input_tokens=10, output_tokens=5)
        wanted = calc_price(counts, name.removeprefix("models/"), provider_id=listed_by).total_price
        assert ek.run_eval(server.model(provider, name), [ITEM]).cost[0] == pytest.approx(float(wanted))


def test_a_cached_call_with_no_turn_counts_for_a_run_and_is_asked_again_for_a_conversation(server):
    server.reply = lambda call: web.json_response(APIS["chat"][0]) if len(call.body["messages"]) == 1 else "It shipped."
    ek.run_eval(server.model(), [ITEM])
    with contextlib.closing(sqlite3.connect(".evalkit/store.sqlite", isolation_level=None)) as store:
        store.execute("UPDATE calls SET reply = json_remove(reply, '$._provider_turn')")
    assert ek.run_eval(server.model(), [ITEM]).cached[0]
    ek.run_eval(ek.converse(server.model(), lambda messages: None, tools={"web_search": lambda q: "found"}), [ITEM])
    assert (len(server.calls), server.calls[-1].body["messages"][1]) == (3, MESSAGE)
