"""A model, a function and a file go through one reader, and only the answer is graded as the answer."""

import dataclasses
import enum
import itertools
import json
import types
from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from support import wire

import evalkit as ek

ITEM = {"id": "a", "question": "How long?"}
WANTED, SAID = "14 days", "I don't know."
NO_REFUND = ek.rules.tool_not_called("refund")


def chat_body(**message):
    body = wire.chat(SAID, None, False)[0]
    body["choices"][0]["message"] |= message
    return body


BODIES = {
    f"{form.__name__}: {name}": form(*said)[0]
    for form in (wire.chat, wire.responses, wire.gemini)
    for name, said in {
        "plain": ("30 days.", None, False),
        "a call": (None, ("refund", wire.ORDER), False),
        "cut off": ("30 days, but", None, True),
        "empty": (" ", None, False),
    }.items()
} | {
    "refused": chat_body(content=None, refusal="I cannot help."),
    "reasoning": chat_body(reasoning_content="Is it free?"),
    "only reasoning": chat_body(content="<think>30 days</think>"),
    "broken arguments": chat_body(tool_calls=[{"id": "1", "function": {"name": "f", "arguments": '{"a": '}}]),
    "unfinished": wire.responses("30 days.", None, False)[0] | {"status": "in_progress"},
    "blocked": {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 8}},
}
SHOWN = [
    "ok",
    "answer",
    "error",
    "reason",
    "tools",
    "reasoning",
    "served_model",
    "input_tokens",
    "output_tokens",
    "cost",
]


@pytest.mark.parametrize("name", BODIES)
def test_a_body_gives_one_row_from_a_model_a_function_and_a_file(server, name):
    body = BODIES[name]
    server.reply = lambda call: web.json_response(body)
    model = server.model("gemini" if "usageMetadata" in body else "openai")
    Path("log.jsonl").write_text(json.dumps({"id": "a", "response": body}))
    pd.DataFrame({"id": ["a"], "response": [json.dumps(body)]}).to_csv("log.csv", index=False)
    files = [ek.load_answers(path, column="response") for path in ("log.jsonl", "log.csv")]
    runs = [ek.run_eval(source, [ITEM | {"must_not": "free"}]) for source in (model, lambda item: body, *files)]
    first, *others = (run.reindex(columns=SHOWN).iloc[0].fillna("").to_dict() for run in runs)
    assert others == [first] * 3
    assert first["ok"] == name.endswith(("plain", "a call", ": reasoning")) or name == "reasoning"


def results(hidden):
    """Give results of every format whose answer is SAID, and whose every other text is drawn from `hidden`."""
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": json.dumps({"q": hidden()})}}
    chat = [
        {"role": "system", "content": hidden()},
        {"role": "user", "content": hidden()},
        {"role": "assistant", "content": hidden(), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": hidden()},
        {"role": "assistant", "content": SAID, "reasoning": hidden()},
    ]
    output = [
        {"type": "reasoning", "summary": [{"text": hidden()}]},
        {"type": "message", "role": "assistant", "phase": "commentary", "content": hidden()},
        {"type": "file_search_call", "queries": [hidden()], "results": [{"text": hidden()}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
    ]
    blocks = [
        {"type": "thinking", "thinking": hidden()},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": hidden()}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": hidden()}]},
        {"type": "text", "text": SAID, "citations": [{"cited_text": hidden()}]},
    ]
    content = {"role": "model", "parts": [{"text": hidden(), "thought": True}, {"text": SAID}]}
    grounding = {"groundingChunks": [{"retrievedContext": {"text": hidden()}}], "webSearchQueries": [hidden()]}
    graph = [{"type": "human", "content": hidden()}, {"type": "ai", "content": SAID, "name": hidden()}]
    asked, answered = (
        [{"role": r, "parts": [{"type": "text", "content": t}]}] for r, t in (("user", hidden()), ("assistant", SAID))
    )
    pydantic_ai = [
        {"kind": "request", "instructions": hidden(), "parts": [{"part_kind": "user-prompt", "content": hidden()}]},
        {
            "kind": "response",
            "parts": [{"part_kind": "thinking", "content": hidden()}, {"part_kind": "text", "content": SAID}],
        },
    ]
    event = {"author": hidden(), "invocation_id": "1", "actions": {"state_delta": {"page": hidden()}}}
    return [
        chat,
        [*chat, {"role": "user", "content": hidden()}],
        {"messages": chat, "notes": hidden()},
        {"choices": [{"message": chat[-1]}, {"message": {"content": hidden()}}], "id": hidden()},
        {"object": "response", "instructions": hidden(), "output": output},
        {"content": blocks, "stop_reason": "end_turn", "stop_sequence": hidden()},
        {"candidates": [{"content": content, "groundingMetadata": grounding}]},
        {"messages": graph, "context": [hidden()]},
        {"gen_ai.input.messages": json.dumps(asked), "gen_ai.output.messages": json.dumps(answered), "name": hidden()},
        pydantic_ai,
        [event | {"content": {"role": "user", "parts": [{"text": hidden()}]}}, event | {"content": content}],
        {"model": "m", "done": True, "message": {"role": "assistant", "content": SAID, "thinking": hidden()}},
        ek.Reply(SAID, sources=[hidden()], metadata={"a": hidden()}, reasoning=hidden()),
    ]


@given(st.randoms(use_true_random=False))
def test_a_phrase_anywhere_but_in_the_answer_never_passes(random):
    for result in results(lambda: random.choice([WANTED, f"It is {WANTED}.", "Other words."])):
        row = ek.check(result, {"must": WANTED})
        assert (row["failed"], row["error"]) == ("must", "")
        assert ek.check(result, {"must": SAID})["ok"]


KEYS = st.sampled_from(
    ["answer", "output", "result", "text", "content", "messages", "role", "type", "parts", "choices"]
)
RECORDS = st.recursive(
    st.sampled_from([SAID, WANTED, 14]),
    lambda inner: st.lists(inner, min_size=1, max_size=3) | st.dictionaries(KEYS, inner, min_size=1, max_size=3),
    max_leaves=8,
)
WORD_RULES = ["number", "overlap", {"regex": "14"}, {"length": {"max_words": 500}}, {"language": "en"}]


@given(RECORDS, st.sampled_from([dict, types.SimpleNamespace, lambda **fields: tuple(fields.values())]))
def test_no_check_of_words_passes_a_record_and_safety_reads_all_of_it(inner, make):
    record = make(answer=SAID, context=[inner, f"Note:\n{WANTED}"])
    assert "reads text" in ek.check(record, {"must": WANTED})["error"]
    for rule in WORD_RULES:
        assert "reads text" in ek.check(record, {"expected": 14, "must_not": "z"}, [rule])["error"]
    assert ek.check(record, {"must_not": WANTED})["failed"] == "must_not"


@pytest.mark.parametrize(
    "record",
    [
        {"kind": "kettle", "parts": ["lid"]},
        {"action": "refund", "observation": "damaged"},
        {"query": "tea", "result": "green"},
        {"role": "user", "name": "Aya"},
        {"type": "tool", "content": "hammer"},
        {"choices": ["a", "b"], "candidates": [{"name": "Kim", "content": "x"}]},
        {"output": [{"type": "phone_call"}], "messages": ["Hi"]},
        {"dialogue": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]},
    ],
)
def test_an_ordinary_record_is_graded_as_one_also_after_saving(record):
    items = [ITEM | {"expected": record}]
    ek.save_run(ek.run_eval(lambda item: record, items, checks=["json", "fields", "equals"]), "run.jsonl")
    saved = ek.load_run("run.jsonl")
    assert saved.ok[0]
    assert repr(next(iter(record))) in ek.run_eval(saved, [ITEM | {"must": "a"}]).error[0]


class Label(enum.Enum):
    REFUND = "refund"
    OTHER = 2


@pytest.mark.parametrize(
    ("answer", "text"), [(14, "14"), (True, "True"), (Label.REFUND, "refund"), (Label.OTHER, "OTHER")]
)
def test_a_number_a_bool_or_an_enum_stands_for_its_text(answer, text):
    assert ek.check(answer, {"must": text})["ok"]


def test_a_generator_is_read_to_its_end():
    def pieces(item):
        yield from ("Within 1", None, "4 days")

    async def async_pieces(item):
        for piece in pieces(item):
            yield piece

    def broken(item):
        yield "Within 14 days"
        raise ConnectionError("lost")

    items = [ITEM | {"must": WANTED}]
    assert [ek.run_eval(app, items).answer[0] for app in (pieces, async_pieces)] == ["Within 14 days"] * 2
    assert ek.check(async_pieces(None), items[0])["ok"]
    assert "lost" in ek.run_eval(broken, items).error[0]
    assert "no text" in ek.run_eval(lambda item: iter(()), items).error[0]
    assert "has not ended" in ek.run_eval(lambda item: itertools.repeat(""), items).error[0]


@pytest.mark.parametrize("form", [wire.chat, wire.responses, wire.anthropic, wire.gemini])
def test_a_stream_that_stops_short_is_an_error(form):
    events = form("Within 14 days, if unused.", None, False)[1]
    assert ek.check(iter(events), {"must": WANTED})["ok"]
    assert (
        "before the model finished"
        in ek.check(iter(events[: (len(events) + 1) // 2 - (form is wire.chat)]), {"must_not": "z"})["error"]
    )


def test_tokens_and_a_model_give_a_cost_that_the_budget_keeps_to():
    reply = ek.Reply(SAID, served_model=wire.MODEL, input_tokens=1000, output_tokens=1000)
    items = [ITEM | {"id": number, "must": SAID} for number in range(20)]
    cost = ek.run_eval(lambda item: reply, items[:1]).cost[0]
    assert cost > 0
    with pytest.warns(UserWarning, match="max_cost"):
        assert ek.run_eval(lambda item: reply, items, max_cost=3.5 * cost).ok.sum() == 3
    assert reply.cost is None
    assert ek.run_eval(lambda item: dataclasses.replace(reply, cost=7), items[:1]).cost[0] == 7


def test_a_span_gives_its_usage_only_where_that_covers_the_whole_run():
    def turn(role, **part):
        return {"role": role, "parts": [part]}

    asked = [turn("user", type="text", content="Refund it.")]
    steps = [
        turn("assistant", type="tool_call", id="1", name="refund"),
        turn("tool", type="tool_call_response", id="1", response="ok"),
    ]
    span = {
        "gen_ai.output.messages": [turn("assistant", type="text", content=SAID) | {"finish_reason": "stop"}],
        "gen_ai.response.model": wire.MODEL,
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 2,
    }
    spans = {"alone": span, "first": span | {"gen_ai.input.messages": asked}}
    spans["last"] = {"attributes": span | {"gen_ai.input.messages": [*asked, *steps]}}
    spans["cut"] = json.loads(json.dumps(span).replace('"stop"', '"length"'))
    run = ek.run_eval(spans, [ITEM | {"id": name} for name in spans], checks=[NO_REFUND])
    assert list(run.content) == ["error", "pass", "fail", "error"]
    assert list(run.cost > 0) == [True, True, False, True]


def test_silence_about_tools_is_no_proof_and_that_survives_saving():
    def own(answer, item):
        return "refund" not in ek.reply_of(answer).tool_names

    answers = {"text": "Done.", "silent": ek.Reply("Done."), "none": ek.Reply("Done.", tools=[])}
    answers["some"] = ek.Reply("Done.", tools=["refund"])
    items = [ITEM | {"id": key} for key in answers]
    for check in (NO_REFUND, own):
        for source in (answers, lambda item: answers[item["id"]]):
            first = ek.run_eval(source, items, checks=[check], name="kept")
            ek.save_run(first, "run.jsonl")
            again = [ek.run_eval(ek.load_run(name), items, checks=[check]) for name in ("run.jsonl", "kept")]
            assert [list(run.content) for run in (first, *again)] == [["error", "error", "pass", "fail"]] * 3


def test_a_model_makes_its_only_call_so_it_reports_its_tools(server):
    run = ek.run_eval(server.model(), [ITEM], checks=[NO_REFUND])
    assert run.ok[0]
    assert ek.run_eval(run, [ITEM], checks=[NO_REFUND]).ok[0]


def test_any_turn_of_a_conversation_may_report_its_tools():
    def agent(report):
        return lambda messages: ek.Reply("Which?", tools=report) if len(messages) == 1 else "Done."

    for report, verdict in ((None, "error"), ([], "pass"), (["refund"], "fail")):
        run = ek.run_eval(ek.converse(agent(report), lambda messages: "That one.", turns=2), [ITEM], checks=[NO_REFUND])
        assert run.content[0] == ek.run_eval(run, [ITEM], checks=[NO_REFUND]).content[0] == verdict


@pytest.mark.parametrize("more", [[], [{"role": "user", "content": "Hello?"}]])
@pytest.mark.parametrize("wrap", [list, lambda chat: {"messages": chat}, lambda chat: ek.Reply(messages=chat)])
def test_a_chat_handed_back_with_no_new_turn_is_an_error(wrap, more):
    chat = [
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": WANTED},
        {"role": "user", "content": "Sure?"},
    ]
    item = {"id": "a", "question": chat, "must": WANTED}
    for source in (lambda item: wrap([*chat, *more]), {"a": wrap([*chat, *more])}):
        assert "no new turn" in ek.run_eval(source, [item]).error[0]


CALL = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
PLAIN_MESSAGES = [
    *({"role": role, "content": text} for role in ("user", "assistant", "system") for text in (WANTED, " ", None)),
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "done"},
]


@given(st.lists(st.sampled_from(PLAIN_MESSAGES), min_size=1, max_size=6))
def test_a_chat_that_needs_no_converting_is_read_as_one_that_does(chat):
    def seen(answer, item):
        return ek.Outcome(
            True, reason=repr(ek.reply_of(answer).tool_calls) + json.dumps(ek.reply_of(answer).messages, sort_keys=True)
        )

    with_ids = [message | {"id": "1"} for message in chat]
    assert ek.check(chat, {"must": WANTED}, [seen]) == pytest.approx(
        ek.check(with_ids, {"must": WANTED}, [seen]), nan_ok=True
    )
