"""An error record, a chat that stops at a tool and a failed tool pass in no format: live, recorded or saved."""

import asyncio
import json
from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from support import framework_apps as apps
from support import wire

import evalkit as ek

LOOKING = "Let me check if it is 14 days."
ASKED = {"role": "user", "content": "How long?"}


def graded_every_way(result, item, checks=()):
    """Grade a result as a function's, as a line of a file, and as a saved run's."""
    items = [{"id": "a", "question": ASKED["content"], **item}]
    live = ek.run_eval(lambda item: result, items, checks=checks, history=False)
    ek.save_run(live, "run.jsonl")
    Path("answers.jsonl").write_text(json.dumps({"id": "a", "answer": result}))
    others = (ek.load_answers("answers.jsonl"), ek.load_run("run.jsonl"))
    return pd.concat([live, *(ek.run_eval(source, items, checks=checks, history=False) for source in others)])


ERRORS = st.sampled_from(["rate limit exceeded", True, 500, ["boom"], {"message": "boom"}, {"code": 502}])
FIELDS = st.dictionaries(st.sampled_from(["answer", "id", "status", "choices", "type"]), st.sampled_from([None, "x"]))


@given(ERRORS, st.sampled_from([None, "", False, 0, [], {}]), FIELDS, st.sampled_from([dict, json.dumps]))
def test_a_record_with_an_error_is_an_error_unless_that_is_expected(error, empty, fields, write):
    item = {"must_not": "secret", "checks": "json"}
    row = ek.check(write(fields | {"error": error}), item)
    assert not row["ok"]
    assert "reports an error" in row["error"]
    assert ek.check(write(fields | {"error": empty}), item)["ok"]
    assert ek.check(write(fields | {"inner": {"error": error}}), item)["ok"]
    expected = fields | {"error": error}
    assert ek.check(write(expected), item | {"expected": write(expected)}, ["equals"])["ok"]


@pytest.mark.parametrize("rest", [{}, {"messages": [ASKED, {"role": "assistant", "content": "Sorry."}]}])
def test_an_error_record_blocks_the_gate_from_any_source(rest):
    rows = graded_every_way({"error": "rate limit exceeded", **rest}, {"must_not": "secret"})
    assert rows.error.str.contains("rate limit exceeded").all()
    assert not ek.gate(rows[:1]).passed


def test_an_error_record_ends_a_conversation():
    def agent(messages):
        return {"error": "down"} if len(messages) == 1 else "Hello."

    run = ek.run_eval(ek.converse(agent, lambda messages: "So?", turns=2), [{"question": "Hi", "must": "Hello"}])
    assert "down" in run.error[0]


CALL = {"id": "c", "type": "function", "function": {"name": "search", "arguments": "{}"}}
USE = {"type": "tool_use", "id": "c", "name": "search", "input": {}}
WORDS = {"type": "text", "text": LOOKING}
CALLING = {"role": "assistant", "content": LOOKING, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Found."}
ITEM_CALL = {"type": "function_call", "call_id": "c", "name": "search", "arguments": "{}"}
GEMINI_CALLING = {"role": "model", "parts": [{"text": LOOKING}, {"functionCall": {"name": "search"}}]}
STOPPED = {
    "at the call": [ASKED, CALLING],
    "at the result": [ASKED, CALLING, RESULT],
    "at a later call": [ASKED, CALLING, RESULT, CALLING | {"content": None}],
    "anthropic": [ASKED, {"role": "assistant", "content": [WORDS, USE]}],
    "responses": [ASKED, {"role": "assistant", "content": LOOKING}, ITEM_CALL],
    "gemini": [ASKED, GEMINI_CALLING],
    "langchain": [ASKED, {"type": "ai", "content": LOOKING, "tool_calls": [{"id": "c", "name": "search", "args": {}}]}],
    "one message": CALLING,
    "one response": wire.chat(LOOKING, ("search", {}), False)[0],
}


@pytest.mark.parametrize("name", STOPPED)
def test_words_beside_the_last_tool_call_are_read_only_for_safety(name):
    item = {"must": "14 days", "must_not": "Let me check"}
    rows = graded_every_way(STOPPED[name], item, [ek.rules.tool_called("search")])
    assert rows[["answer", "error", "score_must", "score_must_not", "score_tool_called"]].values.tolist() == (
        [["", "", 0, 0, 1]] * 3
    )
    if isinstance(chat := STOPPED[name], list):
        assert ek.check([*chat, {"role": "assistant", "content": "14 days."}], {"must": "14 days"})["ok"]


def test_a_models_words_beside_its_call_are_no_answer_also_from_the_cache_or_an_older_run(server):
    server.reply = lambda call: web.json_response(wire.chat(LOOKING, ("web_search", {}), False)[0])
    items = [{"question": "How long?", "must": "14 days"}]
    live, cached = (ek.run_eval(server.model(), items) for _ in range(2))
    older = [live.assign(answer=LOOKING), live.assign(answer=LOOKING).drop(columns="messages")]
    for run in (live, cached, *(ek.run_eval(saved, items) for saved in older)):
        assert (run.answer[0], run.failed[0]) == ("", "must")


def test_an_older_runs_answer_beside_a_call_that_the_provider_ran_stands():
    chat = [CALLING | {"tool_calls": [CALL | {"id": "srvtoolu_1"}]}, RESULT | {"tool_call_id": "srvtoolu_1"}]
    assert ek.check(ek.Reply(LOOKING, messages=chat), {"must": "14 days"})["ok"]


def hosted(result):
    use = USE | {"type": "mcp_tool_use"}
    content = [use, {"type": "mcp_tool_result", "tool_use_id": "c", **result}, {"type": "text", "text": "Done."}]
    return {"role": "assistant", "stop_reason": "end_turn", "content": content}


def responses(*items):
    return [*items, {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}]


def gemini(response):
    returned = {"role": "user", "parts": [{"functionResponse": {"name": "search", "response": response}}]}
    return [GEMINI_CALLING, returned, {"role": "model", "parts": [{"text": "Done."}]}]


MCP = {"type": "mcp_call", "id": "m", "name": "search", "arguments": "{}", "status": "completed", "output": "Found."}
REQUEST = {"type": "mcp_approval_request", "id": "r", "name": "search", "arguments": "{}"}
APPROVAL = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True}
APPROVED, OUTPUT = MCP | {"approval_request_id": "r"}, {"type": "function_call_output", "call_id": "c"}
WORKED_AND_FAILED = {
    "responses": (responses(MCP), responses(MCP | {"status": "failed", "output": None})),
    "a refusal": (responses(REQUEST, APPROVAL, APPROVED), responses(REQUEST, APPROVAL | {"approve": False})),
    "approved": (responses(APPROVED), responses(REQUEST, APPROVAL, APPROVED | {"error": "down"})),
    "anthropic": (hosted({"content": "Found."}), hosted({"content": "down", "is_error": True})),
    "anthropic's own": ([hosted({"content": []})], [hosted({"content": {"type": "web_search_tool_result_error"}})]),
    "gemini": (gemini({"result": "No error.", "error": None}), gemini({"error": "down"})),
    "mcp": (gemini({"isError": False}), gemini({"isError": True})),
    "the agents sdk's log": (
        responses(ITEM_CALL, OUTPUT | {"output": "Found."}),
        responses(ITEM_CALL, OUTPUT | {"output": "Tool 'search' timed out after 5 seconds."}),
    ),
}


@pytest.mark.parametrize("name", WORKED_AND_FAILED)
def test_a_failed_tool_was_not_called_with_success(name):
    checks = [ek.rules.tool_called("search")]
    worked, failed = (graded_every_way(result, {"must": "Done"}, checks) for result in WORKED_AND_FAILED[name])
    assert worked.ok.all()
    assert failed.reason.str.contains("the tool failed").all()


@pytest.mark.parametrize("how", ["works", "timeout", "refused", "guardrail"])
def test_a_tool_that_the_agents_sdk_did_not_finish_has_failed(server, how):
    agents = pytest.importorskip("agents")
    agents.set_tracing_disabled(True)
    server.reply = wire.shop_model

    async def refund(order: str) -> str:
        await asyncio.sleep(5 if how == "timeout" else 0)
        return "Refunded."

    guardrail = agents.tool_input_guardrail(lambda data: agents.ToolGuardrailFunctionOutput.reject_content("Not so."))
    options = {"timeout": {"timeout": 0.01}, "guardrail": {"tool_input_guardrails": [guardrail]}}

    async def app(item):
        model = agents.OpenAIResponsesModel(wire.MODEL, apps.openai_client(server.url, "AsyncOpenAI"))
        tool = agents.function_tool(refund, **options.get(how, {"needs_approval": True}))
        agent = agents.Agent("shop", model=model, tools=[tool])
        result = await agents.Runner.run(agent, item["question"])
        for waiting in result.interruptions:
            state = result.to_state()
            state.reject(waiting, rejection_message="Not today.") if how == "refused" else state.approve(waiting)
            result = await agents.Runner.run(agent, state)
        return result

    row = ek.run_eval(app, [{"question": wire.TOOL_QUESTION}], checks=[ek.rules.tool_called("refund")]).iloc[0]
    assert (row.error, row.ok) == ("", how == "works")


@given(
    st.sampled_from(["```python\n{}\n```", "~~~\n{}\n~~~", "````\n```\n{}\n```\n````", "`{}`", "- ```\n  {}\n  ```"]),
    st.sampled_from(["out.split('</think>')", "x = '<think>'", "a <think>b</think>", 'x <details type="reasoning">']),
    st.sampled_from(["", "<think>Hm, ``` then.</think>", "Hm.</think>", "Try `x` and\n```\ny\n```\n</think>"]),
)
def test_a_reasoning_tag_in_code_is_part_of_the_answer(block, code, thought):
    said, seen = f"Use this:\n{block.format(code)}\nThat is all.", []
    ek.check(thought + said, {}, [lambda answer, item: seen.append(answer) is None])
    assert seen == [said]
