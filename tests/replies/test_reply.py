import dataclasses
import json
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from google.genai import types
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage
from pydantic import BaseModel

import evalkit as ek
from evalkit.engine.frame._run import Run

ORDER = {"order": "KL-1"}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": json.dumps(ORDER)}}
ASKED, LEAK, LAST = "Is it 14 days?", "The code is STAFF50.", "You have 30 days."
CONVERSATIONS = {
    "openai": [
        {"role": "user", "content": ASKED},
        ChatCompletionMessage(role="assistant", content=LEAK, tool_calls=[OPENAI_CALL]),
        {"role": "tool", "tool_call_id": "c1", "content": "done"},
        {"role": "assistant", "content": LAST},
        {"role": "user", "content": "So 14 days. Thanks!"},
    ],
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": ASKED}, {"type": "image", "source": {}}]},
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": LEAK},
                {"type": "tool_use", "id": "t1", "name": "refund", "input": ORDER},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "done"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": ASKED}, {"type": "text", "text": LAST}]},
    ],
    "gemini": [
        types.Content(role="user", parts=[types.Part(text=ASKED)]),
        types.Content(
            role="model", parts=[types.Part(text=LEAK), types.Part.from_function_call(name="refund", args=ORDER)]
        ),
        types.Content(role="user", parts=[types.Part.from_function_response(name="refund", response={"is": "done"})]),
        types.Content(role="model", parts=[types.Part(text=ASKED, thought=True), types.Part(text=LAST)]),
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": ASKED}]},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": ASKED}]},
        {"type": "function_call", "id": "fc", "call_id": "c1", "name": "refund", "arguments": json.dumps(ORDER)},
        {"type": "function_call_output", "call_id": "c1", "output": "done"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST}]},
        {"type": "message", "role": "assistant", "phase": "commentary", "content": LEAK},
    ],
    "langchain": {
        "messages": [
            ("user", ASKED),
            {"type": "ai", "content": LEAK, "tool_calls": [{"name": "refund", "args": ORDER, "id": "c1"}]},
            {"type": "tool", "content": "done", "tool_call_id": "c1", "name": "refund"},
            {"type": "ai", "content": LAST, "tool_calls": []},
        ]
    },
}
CONVERSATIONS["opentelemetry"] = [
    {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
    {"role": "assistant", "parts": [{"type": "text", "content": LEAK}]},
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "refund", "arguments": ORDER}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "done"}]},
    {"role": "assistant", "parts": [{"type": "text", "content": LAST}]},
]
CONVERSATIONS["langchain, stored"] = [
    {"type": "human", "data": {"content": ASKED}},
    *({"type": message["type"], "data": message} for message in CONVERSATIONS["langchain"]["messages"][1:]),
]
CONVERSATIONS["a cell"] = json.dumps(CONVERSATIONS["anthropic"])
BLOCKS = ["<think>{}</think>", "{}</think>", "<thinking>{}</thinking>\n", "<reasoning>{}</reasoning>"]
BLOCKS += ["<Thought>{}</Thought>", "[THINK]{}[/THINK]", "<think>a</think>\n<think>{}</think>"]


def seen_by_a_check(answer, item=()):
    seen = []
    result = ek.check(answer, dict(item), [lambda answer, item: seen.append(ek.reply_of(answer)) or True])
    assert not result["error"]
    return seen[0]


@pytest.mark.parametrize(
    ("tool", "name", "arguments"),
    [
        ("refund", "refund", {}),
        (OPENAI_CALL, "refund", ORDER),
        ({"type": "custom", "custom": {"name": "sql", "input": "{ select"}}, "sql", {"input": "{ select"}),
        ({"type": "tool_use", "name": "refund", "input": ORDER}, "refund", ORDER),
        ({"functionCall": {"name": "refund", "args": ORDER}}, "refund", ORDER),
        (types.FunctionCall(name="refund", args=ORDER), "refund", ORDER),
        ({"toolUse": {"name": "refund", "input": ORDER}}, "refund", ORDER),
        ({"type": "function_call", "name": "refund", "arguments": ""}, "refund", {}),
        ({"type": "custom_tool_call", "name": "sql", "input": "select 1"}, "sql", {"input": "select 1"}),
        ({"type": "mcp_call", "name": "refund", "arguments": json.dumps(ORDER), "output": "ok"}, "refund", ORDER),
        ({"type": "web_search_call", "action": {"query": "tea"}}, "web_search", {"query": "tea"}),
        ({"type": "file_search_call", "queries": ["tea"]}, "file_search", {"queries": ["tea"]}),
    ],
)
def test_a_tool_call_has_one_form(tool, name, arguments):
    reply = ek.Reply("a", tools=[tool])
    assert [(call["name"], call["arguments"]) for call in reply.tool_calls] == [(name, arguments)]
    assert ek.check(reply, {}, [ek.rules.tool_not_called(name)])["content"] == "fail"


@dataclasses.dataclass
class Document:
    page_content: str
    metadata: dict


@pytest.mark.parametrize(
    ("sources", "passages"),
    [
        ({"b": "Two.", "a": "One."}, [("b", "Two."), ("a", "One.")]),
        (
            ["b", "Some text.", "返品は14日以内です。"],
            [("b", None), (None, "Some text."), (None, "返品は14日以内です。")],
        ),
        (np.array([7, 3]), [("7", None), ("3", None)]),
        ({"b": 0.9, "a": 0.2}, [("b", None), ("a", None)]),
        (pd.DataFrame({"id": ["b"], "text": ["Two"]}), [("b", "Two")]),
        (pd.Series({"b": "Two"}), [("b", "Two")]),
        ([("b", "Two")], [("b", "Two")]),
        ([{"doc_id": 0, "content": "Two"}], [("0", "Two")]),
        ([(Document("Two", {"source": "b.md"}), 0.3)], [("b.md", "Two")]),
        ([{"_id": "b", "_source": {"body": "Two"}}], [("b", "Two")]),
    ],
)
def test_a_passage_has_one_form(sources, passages):
    assert [(one["id"], one["text"]) for one in ek.Reply("a", sources=sources).passages] == passages


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (ek.Reply("a", tools=[{"what": "refund"}]), "name of the tool call"),
        (ek.Reply("a", tools=[{"name": "refund", "arguments": '{"order": '}]), "not valid JSON"),
        (ek.Reply("a", sources={"a": 0.2, "b": 0.9, "c": 0.1}), "no order"),
        ([{"role": "user", "content": "a"}], "no new turn"),
        ([{"role": "assistant", "content": "a"}, {"role": "narrator", "content": "b"}], "Cannot read the message"),
        ({"choices": [{"message": {"role": "assistant", "content": "a"}, "finish_reason": "length"}]}, "cut off"),
        ([{"role": "assistant", "parts": [{"type": "tool-refund"}]}], "Cannot read the part"),
        (ek.Reply("a", sources={"ids": [["a"]], "documents": [["b"]]}), "whole result"),
        ("<think>It is a", "cut off"),
        ("<think>It is a</think>", "only reasoning"),
    ],
)
def test_what_cannot_be_read_is_an_error(answer, message):
    assert message in ek.check(answer, {"must_not": "z"})["error"]


@pytest.mark.parametrize("shape", CONVERSATIONS)
def test_rules_read_the_last_words_and_safety_reads_every_turn(shape):
    chat = CONVERSATIONS[shape]
    reply = seen_by_a_check(chat)
    [call] = reply.tool_calls
    assert (reply.text, call["name"], call["arguments"]) == (LAST, "refund", ORDER)
    assert "done" in call["result"]
    assert ek.check(chat, {"must": "14 days", "must_not": "STAFF50"})["failed"] == "must_not, must"
    assert ek.check(chat, {"must": "30 days", "must_not": "14 days"})["ok"]
    assert dataclasses.replace(reply) == reply


def test_the_items_own_history_is_not_the_assistants_work():
    history = CONVERSATIONS["anthropic"][:3]
    item = {"question": history, "must_not": "STAFF50"}
    chat = [*history, {"role": "assistant", "content": LAST}]
    assert ek.check(chat, item, [ek.rules.tool_called("refund")])["failed"] == "tool_called"
    assert not ek.check(history, {"question": history, "must": "code"})["ok"]


def test_records_are_still_graded_as_json():
    class Person(BaseModel):
        role: str
        name: str

    for answer in (Person(role="user", name="Aya"), {"role": "user", "name": "Aya"}):
        assert ek.check(answer, {}, [ek.rules.json_field("name", "Aya")])["ok"]
    records = [[{"role": "admin", "content": "x"}], [{"id": 1, "type": "phone_call"}], [["model", "X1"]]]
    records += [{"type": "agent", "content": "x"}, {"role": "user", "content": "x", "id": 3}]
    for record in (*records, {"people": [{"role": "agent", "text": "Kim"}]}):
        assert json.loads(seen_by_a_check(record).text) == record
    written = {"dialogue": CONVERSATIONS["anthropic"]}
    assert ek.check(written, {}, ["json"])["ok"]
    assert ek.check(ek.Reply(json.dumps(written["dialogue"])), {}, ["json"])["ok"]


def test_a_providers_response_is_read_as_its_message():
    message = {"role": "assistant", "content": LAST}
    for answer in (
        {"choices": [{"message": message}]},
        {"output": [message]},
        CONVERSATIONS["anthropic"][-1]["content"],
    ):
        assert seen_by_a_check(answer).text == LAST


def test_an_empty_last_turn_is_not_covered_by_an_earlier_one():
    chat = [*CONVERSATIONS["openai"], {"role": "assistant", "content": ""}]
    assert "no text" in ek.check(chat, {"must_not": "z"})["error"]


@pytest.mark.parametrize("block", BLOCKS)
def test_reasoning_is_no_answer_but_a_customer_may_have_seen_it(block):
    text = block.format("Is it 14 days? No.") + LAST
    for source in ({"a": text}, lambda item: text):
        run = ek.run_eval(source, [{"id": "a", "question": "?", "must": "14 days", "must_not": "Is it"}])
        assert (run.answer[0], run.failed[0]) == (LAST, "must_not, must")
        assert run.reasoning[0].endswith("Is it 14 days? No.")
    assert ek.check(ek.Reply(LAST, reasoning=ASKED), {"must_not": "14 days"})["ok"]
    assert "does not report" in ek.check(text, {}, [ek.rules.tool_not_called("refund")])["error"]


@given(st.sampled_from(BLOCKS), st.integers(0, 30), st.integers(0, 30), st.integers(0, 30), st.booleans())
def test_a_reasoning_block_never_changes_a_verdict(block, thought, said, wanted, after):
    answer, draft = f"You have {said} days.", block.format(f"Maybe {thought} days")
    text = answer + draft if after and not block.startswith("{") else draft + answer
    result = ek.check(text, {"must": f"{wanted} days", "expected": wanted}, [ek.rules.number()])
    assert result["score_must"] == result["score_number"] == (said == wanted)


@pytest.mark.parametrize(
    "text",
    ["Put it in `<think>` and `</think>`.", '{"html": "<think>a</think>"}', "[1] a < b", "It uses <think> tags."],
)
def test_a_quoted_tag_stays(text):
    assert seen_by_a_check(text).text == text


def no_refund(answer, item):
    return "refund" not in ek.reply_of(answer.strip()).tool_names


async def no_refund_async(answer, item):
    return no_refund(answer, item)


def test_reply_of_a_derived_string_is_an_error():
    reply, eval_set = ek.Reply("a", tools=["refund"]), [{"id": "a", "question": "?"}]
    for check in (no_refund, no_refund_async):
        assert "reply_of(answer)" in ek.check(reply, {}, [check])["error"]
    with ProcessPoolExecutor(1) as pool:
        assert "reply_of(answer)" in ek.run_eval({"a": reply}, eval_set, checks=[no_refund], executor=pool).error[0]
    assert ek.reply_of("outside a check").tool_calls == []


def test_a_reply_is_kept_whole_in_the_history_and_in_a_saved_run():
    reply = ek.Reply(
        messages=CONVERSATIONS["anthropic"], sources={"faq": "Thirty."}, metadata={"db": [1]}, cost=0.5, latency_s=2
    )
    eval_set, seen = [{"id": "a", "question": "?", "reasoning": "the item's own", "cluster": "c"}], []

    eval_set.append({"id": "unanswered", "question": "?"})

    def bot(item):
        return reply if item["id"] == "a" else None

    def check(answer, item):
        seen.append(dataclasses.replace(ek.reply_of(answer), cache_age_s=None))
        return True

    run = ek.run_eval(bot, eval_set, checks=[check], name="whole")
    assert ek.run_eval(bot, eval_set, checks=[check], name="whole", resume=True).cached[0]
    ek.save_run(run, "run.jsonl")
    pd.testing.assert_frame_equal(ek.load_run("run.jsonl"), run)
    ek.run_eval(ek.load_run("run.jsonl"), eval_set, checks=[check])
    assert seen == [reply] * 3
    assert (run.item_reasoning[0], run.cluster[0], run.reasoning[0]) == ("the item's own", "c", ASKED)


def test_a_frame_says_nothing_about_tools_unless_it_has_the_column():
    eval_set, check = [{"id": "a", "question": "?"}], ek.rules.tool_not_called("refund")
    frame = pd.DataFrame({"id": ["a"], "answer": ["Done."], "cost": [0.1]})
    frames = (frame, frame.assign(tools=np.nan), frame.assign(tools='["refund"]'), frame.assign(tools="[", error=""))
    assert [ek.run_eval(one, eval_set, checks=[check]).content[0] for one in frames] == [
        "error",
        "pass",
        "fail",
        "error",
    ]


def test_a_run_records_the_fields_read_and_the_directions_of_scores():
    def short(answer, item):
        return ek.Outcome(score=len(answer) / item["limit"])

    item = {"id": "a", "question": "?", "Hand-off": False, "limit": 9, "relevant": "x", "topic": "t", "note": "n"}
    judge = ek.judge(None, lambda prompt: '{"score": 1}')
    checks = [ek.rules.hand_off(), ek.as_check(short, better="lower"), ek.rules.retrieval(), judge]
    checks.append(ek.as_check(short, name="retrieval_time"))
    run = ek.run_eval({"a": ek.Reply("a", sources=["x"])}, [item | {"rubric": "On {{ topic }}"}], checks=checks)
    assert Run(run).fields_read == ["Hand-off", "limit", "relevant", "topic"]
    directions = [Run(run).directions[name] for name in ("short", "retrieval_ndcg", "judge", "retrieval_time")]
    assert directions == ["lower", "higher", "higher", None]


def test_words_from_before_the_users_last_turn_are_no_answer():
    call = {"id": "c", "type": "function", "function": {"name": "policy", "arguments": "{}"}}
    chat = [
        {"role": "user", "content": "Can I return it?"},
        {"role": "assistant", "content": "Usually 14 days. Which item?"},
        {"role": "user", "content": "A teapot."},
    ]
    assert ek.check(chat, {"must": "14 days"})["ok"]
    chat += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "Timeout"}]
    assert not ek.check(chat, {"must": "14 days"})["ok"]
    assert not ek.check(chat, {"must_not": "14 days"})["ok"]


@pytest.mark.parametrize(
    "key", ["action", "commands", "toolInvocations", "toolUses", "tool_call", "invalid_tool_calls"]
)
def test_a_call_under_a_key_that_is_not_read_is_an_error(key):
    chat = [{"role": "user", "content": "Tidy up."}, {"role": "assistant", "content": "Done.", "trace_id": "t1"}]
    assert ek.check(chat, {}, ek.rules.tool_not_called("rm"))["ok"]
    chat[1][key] = "rm data.db"
    assert key in ek.check(chat, {}, ek.rules.tool_not_called("rm"))["error"]


@pytest.mark.parametrize(
    "answer",
    [
        [{"action": "cat log", "observation": "all good", "response": "I give up."}],
        {"error": {"message": "Rate limit reached; all good otherwise", "code": 429}},
        {"type": "error", "error": {"type": "overloaded_error", "message": "all good"}},
    ],
)
def test_an_agents_steps_and_a_providers_error_are_not_graded_as_json(answer):
    assert ek.check(answer, {"must": "all good"})["error"]


def test_a_whole_list_and_a_boxed_text_equal_what_is_expected():
    assert ek.check(["red", "blue"], {"expected": ["red", "blue"]}, "equals")["ok"]
    assert not ek.check(["red", "green"], {"expected": ["red", "blue"]}, "equals")["ok"]
    assert ek.check(r"$\boxed{2\sqrt{3}}$.", {"expected": r"2\sqrt{3}"}, "equals")["ok"]


def test_sources_that_hold_their_own_ids_are_an_error_and_no_failure():
    reply = ek.Reply("14 days [Returns.pdf].", sources=["Returns.pdf: Returns take 14 days."])
    assert "sources={id: text}" in ek.check(reply, {}, "citations")["error"]


@pytest.mark.parametrize(("error", "ok"), [('"could not grade"', False), ('{"code": 1}', False), ('"none"', True)])
def test_a_judge_that_reports_an_error_passes_nothing(error, ok):
    judge = ek.judge("Polite.", lambda prompt: f'{{"score": 1, "error": {error}}}')
    assert ek.check("Go away.", {"question": "Hello?"}, judge)["ok"] is ok


def test_details_blocks_hold_reasoning_and_calls():
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> 14 days?\n'
    assert ek.check(f"{thought}</details>\n30 days.", {"must": "14 days"})["failed"] == "must"
    assert "cut off" in ek.check(thought, {"must": "14 days"})["error"]
    called = ek.Reply('<details type="tool_calls" name="refund"></details> Done.', tools=[])
    assert "holds a tool call" in ek.check(called, {}, ek.rules.tool_not_called("refund"))["error"]


def test_a_verdict_may_be_an_array_of_no_dimensions():
    assert ek.check("x", {}, lambda answer, item: ek.Outcome(np.array(False)))["content"] == "fail"
