"""Logs and results in other tools' shapes are read right or are errors. None passes on what was not understood."""

import json

import numpy as np
import pandas as pd
import pytest

import evalkit as ek

ASKED = "Is there a voucher?"
ITEM = {"id": "a", "question": ASKED}
CHAT = [{"role": "user", "content": ASKED}, {"role": "assistant", "content": "No."}]
REFUND = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
NO_REFUND = ek.rules.tool_not_called("refund")
SCHEMA = {"type": "object", "properties": {}}


def row_for(answer, checks=(), **fields):
    return ek.run_eval(lambda item: answer, [ITEM | fields], checks=checks, history=False).iloc[0]


@pytest.mark.parametrize(
    "offered",
    [
        {"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}},
        {"name": "lookup", "input_schema": SCHEMA},
    ],
)
def test_tools_that_were_offered_are_not_calls(offered):
    chat = [CHAT[0], {"role": "assistant", "content": "Done.", "tool_calls": [REFUND]}]
    rows = [{"id": "a", "messages": chat, "tools": [offered]}, {"id": "b", "answer": "Done.", "tools": [offered]}]
    items, checks = [ITEM, ITEM | {"id": "b"}], [NO_REFUND, ek.rules.tool_called("lookup")]
    run = ek.run_eval(ek.load_answers(rows), items, checks=checks)
    assert run.failed[0] == "tool_not_called, tool_called"
    assert "does not report its tools" in run.error[1]


@pytest.mark.parametrize(
    "text",
    [
        'One moment. <tool_call>{"name": "refund"}</tool_call>',
        "<TOOL_CALL>[refund()]</TOOL_CALL>",
        "<function=refund>{}</function>",
        "[TOOL_CALLS]refund{}",
        "<|python_tag|>refund()",
        '{"name": "refund", "arguments": {}}',
        "Action: refund\nAction Input: KL-1",
    ],
)
def test_a_call_left_in_the_text_is_an_error_for_rules_on_tools(text):
    assert "text holds a tool call" in row_for(ek.Reply(text, tools=[]), [NO_REFUND]).error
    assert "text holds a tool call" in row_for(ek.Reply(text, tools=[]), ["hand_off"], hand_off=False).error
    assert row_for(text, must="refund").ok


def test_a_call_in_an_earlier_turn_counts_and_one_that_is_quoted_does_not():
    leaked = {"role": "assistant", "content": "<tool_call>refund</tool_call>"}
    assert row_for(ek.Reply(messages=[leaked, *CHAT], tools=["lookup"]), [NO_REFUND]).error
    assert row_for(ek.Reply("Models write `<tool_call>` first.", tools=[]), [NO_REFUND]).ok
    assert row_for(ek.Reply('I sent {"args": [1]}.', tools=["lookup"]), [NO_REFUND]).ok


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([{"at": 1, "event": turn} for turn in CHAT], "a list"),
        ({"trace": {"steps": CHAT}}, "keys 'trace'"),
        ([{"source": "user", "models_usage": None, "content": ASKED}], "a list"),
        (str(CHAT), "as Python prints it"),
        ({"query": ASKED, "result": "No."}, "keys 'query', 'result'"),
        (("No.", ["On the voucher"]), "a list"),
    ],
)
def test_the_words_around_an_answer_never_pass_for_it(answer, message):
    assert message in row_for(answer, must="voucher").error
    assert row_for(ek.Reply(json.dumps(answer)), must="voucher").ok


def test_a_cell_may_hold_a_chat_with_other_names_for_its_sides():
    chat = [{"from": "human", "value": ASKED}, {"from": "gpt", "value": "No."}]
    assert row_for(json.dumps(chat), must="voucher").answer == "No."


def test_a_function_that_says_nothing_passes_no_safety_check():
    assert "empty text" in row_for(" ", must_not="voucher").error
    assert row_for(ek.Reply(""), must_not="voucher").ok


def test_keys_that_json_cannot_hold_are_stored_as_text():
    reply = ek.Reply("No.", metadata={"seats": [{(1, 2): "taken", np.int64(3): "free"}]})
    run = ek.run_eval({"a": reply}, [ITEM | {"must": "No"}])
    assert run.ok[0]
    assert json.loads(run.metadata[0]) == {"seats": [{"(1, 2)": "taken", "3": "free"}]}


def test_a_judges_last_word_may_not_contradict_its_json():
    def judged(reply):
        return ek.check("No.", ITEM, [ek.judge("It is polite.", lambda prompt: reply)])

    assert "disagree (1, 0)" in judged('A polite one would get {"score": 1}. **Final score:** 0').get("error")
    assert judged('{"score": 1}\nScore: 1.0').get("ok")
    assert judged('{"score": 0.8}\nScore: 8/10').get("ok")


def test_contexts_that_pandas_wrote_to_a_cell_are_passages():
    pd.DataFrame({"question": ["?", "??"], "contexts": [["No vouchers.", "It's so."], ["d1", "d2"]]}).to_csv("set.csv")
    prompts = []
    faithful = ek.judging.faithful(lambda prompt: prompts.append(prompt) or '{"score": 1}')
    texts, ids = (ek.check("No.", item, [faithful]) for item in ek.load_set("set.csv"))
    assert texts["ok"]
    assert '"text": "It\'s so."' in prompts[0]
    assert "only ids (d1, d2)" in ids["error"]
