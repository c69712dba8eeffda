"""A stream gives what the whole response gives, and a call costs what its provider bills."""

import json
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import framework_apps as apps
from support import wire

import evalkit as ek

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own deprecations
ITEM = {"question": wire.PLAIN_QUESTION, "must": "30 days"}
FEE = 0.01


def row_of(app, checks=(), **fields):
    return ek.run_eval(app, [ITEM | fields], checks=checks, history=False).iloc[0]


@given(st.integers(0, len(wire.ANSWER)), st.booleans())
def test_ollamas_stream_is_its_text_and_must_end(cut, is_chat):
    def chunk(text, **more):
        said = {"message": {"role": "assistant", "content": text}} if is_chat else {"response": text}
        return {"model": "m", "done": bool(more), **said, **more}

    pieces = [chunk(wire.ANSWER[:cut]), chunk(wire.ANSWER[cut:])]
    assert ek.check(iter([*pieces, chunk("", done_reason="stop")]), ITEM)["ok"]
    for end in ([], [chunk("", done_reason="length")], [{"error": "out of memory"}]):
        assert ek.check(iter([*pieces, *end]), ITEM)["error"]


@pytest.mark.parametrize("method", ["invoke", "stream"])
def test_langchain_reads_as_the_bare_response_on_the_flex_tier_and_with_a_repeated_ending(server, method):
    pytest.importorskip("langchain_openai")
    body, chunks = wire.chat(wire.ANSWER, None, False)
    body["usage"] |= {
        "prompt_tokens_details": {"cached_tokens": 8},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    chunks[-1]["choices"] = chunks[-2]["choices"]
    events = "".join(f"data: {json.dumps(chunk | {'service_tier': 'flex'})}\n\n" for chunk in chunks)
    server.reply = lambda call: web.Response(text=events, content_type="text/event-stream")
    app = apps.langchain(server.url, method, use_responses_api=False, streaming=True)
    columns = ["ok", "served_model", "cached_tokens", "reasoning_tokens", "cost"]
    assert list(row_of(app)[columns]) == list(row_of(lambda item: body | {"service_tier": "flex"})[columns])


def test_anthropics_stream_keeps_its_citations():
    events = wire.anthropic(wire.ANSWER, None, False)[1]
    for name in ("fees", "returns"):
        delta = {"type": "citations_delta", "citation": {"source": name, "cited_text": "So it is."}}
        events.insert(2, {"type": "content_block_delta", "index": 0, "delta": delta})
    assert [one["id"] for one in json.loads(row_of(lambda item: iter(events)).sources)] == ["returns", "fees"]


def searching(count):
    """A response with this many searches, and a page that was opened, which has no fee."""
    body = wire.responses(wire.ANSWER, None, False)[0]
    actions = [{"type": "search", "query": "tea"}] * count + [{"type": "open_page", "url": "https://shop.example"}]
    calls = [
        {"type": "web_search_call", "id": f"ws_{at}", "status": "completed", "action": action}
        for at, action in enumerate(actions)
    ]
    return body | {"output": calls + body["output"]}


SEARCHING_APPS = {
    "openai": apps.openai_responses,
    "langchain": lambda url: apps.langchain(url, use_responses_api=True),
    "agents": apps.openai_agents,
    "pydantic_ai": apps.pydantic_ai,
}


@pytest.mark.parametrize("package", SEARCHING_APPS)
def test_each_search_adds_its_fee(server, package):
    pytest.importorskip(package)
    server.reply = lambda call: web.json_response(searching(2))
    row = row_of(SEARCHING_APPS[package](server.url))
    assert (row.ok, row.cost) == (True, pytest.approx(2 * FEE, abs=1e-4))


def test_searches_are_read_from_each_provider_and_an_apps_own_are_free():
    anthropic, gemini = wire.anthropic(wire.ANSWER, None, False)[0], wire.gemini(wire.ANSWER, None, False)[0]
    anthropic["usage"]["server_tool_use"] = {"web_search_requests": 3}
    gemini["candidates"][0]["groundingMetadata"] = {"webSearchQueries": ["tea", "cups"]}
    own = ek.Reply(wire.chat(wire.ANSWER, None, False)[0], tools=[{"name": "web_search", "result": "Found."}])
    costs = [row_of(lambda item, result=result: result).cost for result in (anthropic, gemini, own)]
    assert costs == pytest.approx([3 * FEE, 2 * 0.014, 0], abs=5e-4)


@pytest.mark.parametrize("price", [None, {"input": 1, "output": 1}])
def test_a_budget_holds_though_later_calls_search_more(server, price):
    server.reply = lambda call: web.json_response(searching(1 if len(server.calls) < 12 else 5))
    settings = {"api": "responses", "tools": [{"type": "web_search"}], "max_output_tokens": 100, "price": price}
    model, items = server.model(name=wire.MODEL, **settings), [ITEM | {"question": f"Q{n}"} for n in range(40)]
    assert ek.dry_run(model, items).cost == pytest.approx(40 * FEE, rel=0.02)
    run = ek.run_eval(model, items, max_cost=0.2)
    assert 0.15 < run.spent.sum() < 0.2 + 5 * FEE
    assert ek.run_eval(model, items[:1]).cost[0] == pytest.approx(run.cost[0])  # from the cache


def test_a_photo_is_estimated_by_its_size_where_the_model_does_not_shrink_it(server):
    Image.new("RGB", (4032, 3024)).save("photo.jpg")
    models = [server.model(provider, price={"input": 1e6, "output": 0}) for provider in ("openai", "gemini")]
    tokens = [ek.dry_run(model, [ITEM | {"image": "photo.jpg"}]).cost for model in models]
    assert tokens == pytest.approx([11_970, 1500], abs=50)


@pytest.mark.parametrize(
    ("provider", "settings", "options", "seconds"),
    [
        ("openai", {}, {}, 300),
        ("openai", {"service_tier": "flex"}, {}, 900),
        ("gemini", {"service_tier": "flex"}, {}, 900),
        ("vertex", {"headers": {"X-Vertex-AI-LLM-Shared-Request-Type": "flex"}}, {}, 900),
        ("openai", {"service_tier": "flex"}, {"timeout": 300}, 300),
    ],
)
def test_the_flex_tier_gets_longer_unless_a_timeout_is_given(server, monkeypatch, provider, settings, options, seconds):
    import asyncio

    limits, timeout = [], asyncio.timeout
    monkeypatch.setattr(asyncio, "timeout", lambda limit: limits.append(limit) or timeout(limit))
    ek.run_eval(server.model(provider, **settings), [ITEM], **options)
    assert {300, 900}.intersection(limits) == {seconds}


def llama_index_apps(url):
    from llama_index.core import MockEmbedding, SimpleDirectoryReader, VectorStoreIndex

    documents = SimpleDirectoryReader("help").load_data()
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=2))
    engine = index.as_query_engine(llm=apps.llama_index_model(url))
    yield lambda item: engine.query(item["question"])
    yield lambda item: ek.Reply(wire.ANSWER, sources=index.as_retriever().retrieve(item["question"]))


def langchain_apps(url):
    from langchain_core.documents import Document
    from langchain_core.embeddings import FakeEmbeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    documents = [Document("No fees.", metadata={"source": "C:\\shop\\help\\fees.md"})]
    store = InMemoryVectorStore.from_documents(documents, FakeEmbeddings(size=2))
    yield lambda item: ek.Reply(wire.ANSWER, sources=store.similarity_search(item["question"]))
    yield lambda item: ek.Reply(wire.ANSWER, sources=store.similarity_search_with_score(item["question"]))
    yield lambda item: ek.Reply(wire.ANSWER, sources=documents)


@pytest.mark.parametrize(("package", "build"), [("llama_index", llama_index_apps), ("langchain", langchain_apps)])
def test_a_passage_answers_to_its_files_name_also_in_a_saved_run(server, package, build):
    pytest.importorskip(package)
    server.reply = wire.shop_model
    Path("help").mkdir()
    Path("help/fees.md").write_text("No fees.")
    names = ["fees.md", "help/fees.md", "other/fees.md", "es.md", "help"]
    items = [ITEM | {"id": name, "relevant": name} for name in names]
    for app in build(server.url):
        ek.save_run(live := ek.run_eval(app, items, checks=["retrieval"]), "run.jsonl")
        for run in (live, ek.run_eval(ek.load_run("run.jsonl"), items, checks=["retrieval"])):
            assert list(run.score_retrieval_recall) == [1, 1, 0, 0, 0]
            assert '(got "fees.md")' in run.reason[2]
        cited = ek.Reply("None [fees.md].", sources=json.loads(live.sources[0]))
        assert ek.check(cited, {}, [ek.rules.citations(pattern=r"\[(.+)\]")])["ok"]
