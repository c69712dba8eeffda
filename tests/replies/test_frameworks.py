"""Each SDK and framework runs for real against a loopback server, and the app returns whatever it gives."""

import functools
import importlib.util
import json

import pytest
from pydantic import BaseModel
from support import framework_apps as apps
from support import need
from support.wire import ANSWER, CUT_QUESTION, ORDER, PLAIN_QUESTION, REFUNDED, TOOL_QUESTION, shop_model

import evalkit as ek

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own deprecations
NO_REFUND = ek.rules.tool_not_called("refund")
p = functools.partial
# These make one call of a model, and hand its tool call back unanswered.
SINGLE_CALLS = {
    "openai chat": ("openai", apps.openai_chat),
    "openai chat, streamed": ("openai", p(apps.openai_chat, stream=True)),
    "openai chat, streamed async": ("openai", apps.openai_async_stream),
    "openai responses": ("openai", apps.openai_responses),
    "openai responses, streamed": ("openai", p(apps.openai_responses, stream=True)),
    "anthropic": ("anthropic", apps.anthropic_messages),
    "anthropic, streamed": ("anthropic", p(apps.anthropic_messages, stream=True)),
    "gemini": ("google", p(apps.gemini, tools=[{"function_declarations": [{"name": "refund"}]}])),
    "gemini, streamed": (
        "google",
        p(apps.gemini, method="generate_content_stream", tools=[{"function_declarations": [{"name": "refund"}]}]),
    ),
    "litellm": ("litellm", apps.lite_llm),
    "litellm, streamed": ("litellm", p(apps.lite_llm, stream=True, stream_options={"include_usage": True})),
    "langchain": ("langchain", p(apps.langchain, use_responses_api=False)),
    "langchain on responses": ("langchain", p(apps.langchain, use_responses_api=True)),
    "langchain, streamed": ("langchain", p(apps.langchain, method="stream", use_responses_api=False)),
    "llama index model": ("llama_index", apps.llama_index_chat),
    "llama index model, streamed": ("llama_index", p(apps.llama_index_chat, method="stream_chat")),
}
# These run the tool themselves. The number is the input tokens that their result can vouch for after a tool call.
AGENTS = {
    "gemini with functions": ("google", p(apps.gemini, tools=[apps.refund]), None),
    "gemini with functions, streamed": (
        "google",
        p(apps.gemini, method="generate_content_stream", tools=[apps.refund]),
        None,
    ),
    "langgraph": ("langgraph", apps.langgraph, 20),
    "langgraph's GraphOutput": ("langgraph", p(apps.langgraph, version="v2"), 20),
    "pydantic-ai": ("pydantic_ai", apps.pydantic_ai, 20),
    "openai agents": ("agents", apps.openai_agents, 20),
    "openai agents, streamed": ("agents", p(apps.openai_agents, streamed=True), 20),
    "llama index agent": ("llama_index", p(apps.llama_index_agent, streaming=False), None),
    "google adk": ("google.adk", apps.google_adk, 20),
}


def installed(package):
    need(importlib.util.find_spec(package), f"{package}, from the dependency group 'frameworks'")


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", apps.KEY)
    server.reply = shop_model
    return server.url


def row_of(app, question, checks=(), **fields):
    item = {"question": question, "must": "30 days", "must_not": "14 days", **fields}
    return ek.run_eval(app, [item], checks=checks, history=False).iloc[0]


def require_plain_answer_and_cut_off(app):
    row = row_of(app, PLAIN_QUESTION)
    assert (row.error, row.answer, row.ok) == ("", ANSWER, True)
    assert (row.input_tokens, row.output_tokens) == (10, 5)
    assert 0 < row.cost < 0.001
    assert row_of(app, PLAIN_QUESTION, must="14 days").failed == "must"  # it stands in the instructions
    cut = row_of(app, CUT_QUESTION)
    assert (cut.ok, bool(cut.error)) == (False, True)


@pytest.mark.parametrize("name", SINGLE_CALLS)
def test_a_models_response(name, url):
    package, build = SINGLE_CALLS[name]
    installed(package)
    app = build(url)
    require_plain_answer_and_cut_off(app)
    assert "cut off" in row_of(app, CUT_QUESTION).error
    assert (
        row_of(app, TOOL_QUESTION, [ek.rules.tool_called("refund", ORDER), NO_REFUND]).failed == "must, tool_not_called"
    )
    # The app may have run a loop of tools before this response.
    assert "does not report its tools" in row_of(app, PLAIN_QUESTION, [NO_REFUND]).error


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_result(name, url):
    package, build, tokens = AGENTS[name]
    installed(package)
    app = build(url)
    require_plain_answer_and_cut_off(app)
    silent = name == "gemini with functions, streamed"  # its chunks have no history until a function has run
    assert row_of(app, PLAIN_QUESTION, [NO_REFUND]).content == ("error" if silent else "pass")
    row = row_of(app, TOOL_QUESTION, ["tool_calls", NO_REFUND], expected_tools=[{"name": "refund", "arguments": ORDER}])
    assert (row.error, row.answer, row.failed) == ("", REFUNDED, "tool_not_called")
    assert "paid KL-1" in json.loads(row.tools)[0]["result"]
    if tokens:
        assert (row.input_tokens, row.cost) == (tokens, pytest.approx(2 * row_of(app, PLAIN_QUESTION).cost))
    else:
        assert row[["input_tokens", "cost"]].isna().all()


def test_the_agents_sdk_on_chat_completions(url):
    installed("agents")
    row = row_of(apps.openai_agents(url, api="OpenAIChatCompletionsModel"), TOOL_QUESTION, [NO_REFUND])
    assert (row.error, row.answer, row.failed) == ("", REFUNDED, "tool_not_called")


@pytest.mark.parametrize(
    "build",
    [
        apps.llama_index_query,
        p(apps.llama_index_query, streaming=True),
        *(p(apps.llama_index_chat_engine, method=method) for method in ("chat", "stream_chat", "astream_chat")),
    ],
)
def test_a_llama_index_engine_has_passages_that_are_not_its_answer(url, build):
    installed("llama_index")
    app = build(url)
    row = row_of(app, PLAIN_QUESTION, ["retrieval"], must="14 days", relevant=["returns"])
    assert (row.error, row.answer, row.failed, row.score_retrieval_recall) == ("", ANSWER, "must", 1)
    assert json.loads(row.sources)[0]["text"] == apps.POLICY


def test_dspy(server, url):
    installed("dspy")
    server.reply = apps.dspy_model
    row = row_of(apps.dspy_program(url), PLAIN_QUESTION)
    assert (row.error, row.answer, row.ok, row.reasoning, row.input_tokens) == ("", ANSWER, True, apps.POLICY, 10)
    assert row.cost > 0
    row = row_of(apps.dspy_program(url, "ReAct"), TOOL_QUESTION, [NO_REFUND])
    assert (row.error, row.answer, row.failed, row.input_tokens) == ("", REFUNDED, "tool_not_called", 20)
    assert json.loads(row.tools) == [{"name": "refund", "arguments": ORDER, "result": "paid KL-1"}]
    row = row_of(apps.dspy_program(url, "Predict", "question -> answer, sure: bool"), PLAIN_QUESTION)
    assert "'answer', 'sure'" in row.error


class Window(BaseModel):
    days: int


def as_structured(call):
    names = [tool.get("name") or tool["function"]["name"] for tool in call.body.get("tools", ())]
    tool = next((name for name in names if name in ("final_result", "Window")), None)
    return shop_model(call, lambda call: (None, (tool, {"days": 30}), False) if tool else ('{"days": 30}', None, False))


def langgraph_with_output(url):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy

    model = apps.langchain_model(url, use_responses_api=False)
    agent = create_agent(model, [apps.refund], response_format=ToolStrategy(Window))
    return lambda item: agent.invoke({"messages": [("user", item["question"])]})


def openai_parsed(url):
    client = apps.openai_client(url)
    return lambda item: client.chat.completions.parse(model="m", messages=apps.chat_of(item), response_format=Window)


@pytest.mark.parametrize(
    ("package", "build", "checks"),
    [
        ("pydantic_ai", p(apps.pydantic_ai, output_type=Window), ["tool_calls"]),
        ("agents", p(apps.openai_agents, output_type=Window), ["tool_calls"]),
        ("langgraph", langgraph_with_output, ["tool_calls"]),
        ("openai", openai_parsed, []),
    ],
)
def test_structured_output_is_a_record(server, url, package, build, checks):
    installed(package)
    server.reply, app = as_structured, build(url)
    item = {"question": PLAIN_QUESTION, "expected": {"days": 30}, "expected_tools": [] if checks else None}
    row = ek.run_eval(app, [item], checks=["fields", *checks]).iloc[0]
    assert (row.reason, row.answer) == ("", '{"days": 30}')
    assert "keys 'days'" in row_of(app, PLAIN_QUESTION).error


def test_a_langgraph_thread_shows_only_this_run(server, url):
    installed("langgraph")
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(
        apps.langchain_model(url, use_responses_api=False), [apps.refund], checkpointer=InMemorySaver()
    )
    thread = {"configurable": {"thread_id": "1"}}

    def app(item):
        return agent.invoke({"messages": [("user", f"Customer: {item['question']}")]}, thread)

    assert row_of(app, TOOL_QUESTION, [NO_REFUND]).failed == "tool_not_called"
    row = row_of(app, PLAIN_QUESTION, [NO_REFUND])
    assert (row.reason, row.input_tokens) == ("", 10)


@pytest.mark.parametrize("pause", ["interrupt_before", "interrupt_after"])
def test_words_on_the_way_to_a_tool_are_not_a_paused_graphs_answer(server, url, pause):
    installed("langgraph")
    from langchain.agents import create_agent

    said = "Let me check whether it is 30 days, with ada@leaf.example."
    server.reply = p(shop_model, say=lambda call: (said, ("refund", ORDER), False))
    agent = create_agent(apps.langchain_model(url, use_responses_api=False), [apps.refund], **{pause: ["tools"]})

    def app(item):
        return agent.invoke({"messages": [("user", item["question"])]})

    row = row_of(app, TOOL_QUESTION, [ek.rules.tool_called("refund"), "no_personal_data"])
    assert (row.answer, row.failed) == ("", "no_personal_data, must")


@pytest.mark.parametrize("name", ["langgraph", "pydantic-ai", "openai agents", "llama index agent"])
def test_a_call_that_the_framework_refused_is_not_the_expected_call(server, url, name):
    package, make, _ = AGENTS[name]
    installed(package)

    def model(call):  # it calls the tool without its argument, and then claims success
        return (ANSWER, None, False) if len(server.calls) > 1 else (None, ("refund", {"id": 1}), False)

    server.reply = p(shop_model, say=model)
    row = row_of(make(url), TOOL_QUESTION, ["tool_calls"], expected_tools=["refund"])
    assert row.failed == "tool_calls"
    assert "the tool failed" in row.reason


def test_max_cost_holds_for_a_frameworks_app(server, url):
    installed("pydantic_ai")
    app = apps.pydantic_ai(url)
    one = row_of(app, PLAIN_QUESTION).cost
    items = [{"id": number, "question": PLAIN_QUESTION, "must": "30 days"} for number in range(30)]
    with pytest.warns(UserWarning, match="max_cost"):
        run = ek.run_eval(app, items, max_cost=5.5 * one)
    assert run.ok.sum() == 5 == len(server.calls) - 1


def test_run_sync_on_many_threads_stops_with_advice(server, url):
    installed("pydantic_ai")
    agent = apps.pydantic_ai_agent(url)
    items = [{"id": number, "question": PLAIN_QUESTION, "must": "30 days"} for number in range(400)]
    with pytest.raises(ek.RunStopped, match="async def"):
        ek.run_eval(lambda item: agent.run_sync(item["question"]), items)
    assert len(server.calls) < 400


def test_a_frameworks_other_objects_are_errors(url):
    installed("langchain")
    from langchain_core.prompts import ChatPromptTemplate

    prompt = ChatPromptTemplate([("user", "{question}")])
    assert "langchain_core's ChatPromptTemplate" in row_of(lambda item: prompt, PLAIN_QUESTION).error
