import json

import pytest
from support.fake_provider import Say

import evalkit as ek

ITEM = {"id": "a", "question": "Refund, please.", "order": "KL-1", "must": "Refunded"}
PRICE = {"input": 1e5, "output": 0}  # a dollar a call


def clerk(messages):
    if "KL-" not in messages[-1]["content"]:
        return ek.Reply("Which order?", cost=1)
    refund = {"name": "refund", "arguments": {"order": messages[-1]["content"]}, "result": "ok"}
    return ek.Reply("Refunded.", tools=[refund], metadata={"refunds": 1}, cost=2)


async def customer(messages, item):
    return item["order"] if messages[-1]["content"] == "Which order?" else None


def roles(run):
    return [message["role"] for message in json.loads(run.messages[0])]


def test_functions_talk_until_the_user_stops():
    checks = [
        ek.rules.tool_called("refund", {"order": "KL-1"}),
        lambda answer, item: ek.reply_of(answer).metadata == {"refunds": 1},
    ]
    run = ek.run_eval(ek.converse(clerk, customer), [ITEM], checks=checks)
    assert (run.ok[0], run.answer[0], run.cost[0]) == (True, "Refunded.", 3)
    assert roles(run) == ["user", "assistant", "user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    "agent",
    [
        lambda messages: "Hm.",
        lambda messages: [{"role": "assistant", "content": "Hm."}],
        lambda messages: messages.append({"role": "assistant", "content": "Hm."}) or messages,
    ],
)
def test_turns_ends_a_conversation_however_the_agent_answers(agent):
    run = ek.run_eval(ek.converse(agent, lambda messages: "And?", turns=3), [ITEM])
    assert roles(run) == ["user", "assistant"] * 3


def test_safety_reads_an_early_turn_and_a_crash_is_an_error():
    item = ITEM | {"must_not": "Which order"}
    assert ek.run_eval(ek.converse(clerk, customer), [item]).failed[0] == "must_not"
    assert "ZeroDivisionError" in ek.run_eval(ek.converse(clerk, lambda messages: 1 / 0), [ITEM]).error[0]
    stuck = ek.converse(lambda messages: clerk(messages) if len(messages) == 1 else messages, customer)
    assert "no new turn" in ek.run_eval(stuck, [ITEM]).error[0]


def test_models_on_both_sides_are_cached_and_costed(server, sdk):
    lines = iter(["Which order?", "KL-1", "Refunded.", "Thanks! ###STOP###"])
    server.reply = lambda call: next(lines)
    source = ek.converse(server.model(sdk, price=PRICE), server.model(sdk, system="Yours is {{ order }}.", price=PRICE))
    first, again = (ek.run_eval(source, [ITEM]) for _ in range(2))
    assert len(server.calls) == 4
    assert "Yours is KL-1." in json.dumps(server.calls[1].body)
    assert "Yours is" not in json.dumps(server.calls[2].body)
    assert json.loads(first.messages[0])[-1] == {"role": "user", "content": "Thanks!"}
    assert first.loc[0, ["ok", "cost", "judge_cost", "spent"]].tolist() == [True, 2, 2, 4]
    assert again.loc[0, ["ok", "cost", "cached", "spent"]].tolist() == [True, 2, True, 0]


def test_a_conversation_keeps_to_the_budget(server):
    server.reply = lambda call: "Go on."
    model = server.model(price=PRICE)
    with pytest.warns(UserWarning, match="max_cost"):
        run = ek.run_eval(ek.converse(model, model, turns=50), [ITEM], max_cost=5)
    assert len(server.calls) <= 6
    assert "not run" in run.error[0]


def test_a_models_tool_calls_are_answered(server, sdk):
    wrong, right = ({"name": "refund", "arguments": {key: "KL-1"}} for key in ("number", "order"))
    lines = iter([Say("", tools=[wrong]), Say("", tools=[right]), "Refunded."])
    server.reply = lambda call: next(lines)
    assert "Pass tools=" in ek.run_eval(ek.converse(server.model(sdk), customer), [ITEM]).error[0]
    run = ek.run_eval(ek.converse(server.model(sdk), customer, tools={"refund": lambda order: {"paid": order}}), [ITEM])
    first, second = (call["result"] for call in json.loads(run.tools[0]))
    assert (run.ok[0], first[:6], second) == (True, "Error:", '{"paid": "KL-1"}')
    assert "paid" in json.dumps(server.calls[-1].body)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("openai:m", customer), {}, "agent must be a Model"),
        ((clerk, lambda: "a"), {}, "must take"),
        ((clerk, customer), {"turns": 0}, "turns must be"),
        ((clerk, customer), {"tools": {"a": print}}, "runs its own"),
    ],
)
def test_a_conversation_that_cannot_work_is_refused(arguments, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.converse(*arguments, **options)


def test_a_user_who_says_nothing_has_stopped():
    talk = ek.converse(lambda messages: "Done.", lambda messages: "")
    assert ek.run_eval(talk, [{"question": "?", "must": "Done"}]).ok.all()


def said_by_the_user(run):
    return [message["content"] for message in json.loads(run.messages[0]) if message["role"] == "user"]


@pytest.mark.parametrize(
    ("then", "lines"),
    [
        (["KL-1", "And KL-2."], ["KL-1", "And KL-2."]),
        ("KL-1 | And KL-2.", ["KL-1", "And KL-2."]),
        ('["KL-1", "And KL-2."]', ["KL-1", "And KL-2."]),
        ("It is KL-1.", ["It is KL-1."]),
        (2087, ["2087"]),
        (None, []),
    ],
)
def test_with_no_user_the_items_lines_are_all_said_whatever_the_agent_does(then, lines):
    item = ITEM | {"question": [{"role": "user", "content": "Hi."}, {"role": "user", "content": "Help."}], "then": then}
    assert said_by_the_user(ek.run_eval(ek.converse(clerk), [item]))[-len(lines) or 2 :] == lines


def test_a_script_is_never_cut_short():
    assert "turns=3" in ek.run_eval(ek.converse(clerk, turns=2), [ITEM | {"then": ["a", "b"]}]).error[0]


def test_a_model_that_plays_the_user_is_reminded_of_the_items_question(server):
    server.reply = lambda call: "KL-1"
    user = server.model(system="You asked: {{ question }}", prompt="The clerk said: {{ question }}")
    ek.run_eval(ek.converse(clerk, user, turns=3), [ITEM])
    assert [call.text for call in server.calls] == ["The clerk said: Which order?", "The clerk said: Refunded."]
    assert all(call.body["messages"][0]["content"].endswith("You asked: Refund, please.") for call in server.calls)


def test_each_play_gets_fresh_data_in_a_side_and_in_a_tool_and_a_dry_run_makes_none(server):
    made = []

    async def unpaid_orders():
        made.append(["KL-1"])
        return made[-1]

    server.reply = lambda call: "Refunded." if call.text == "KL-1" else Say("", tool="refund")
    by_model = ek.converse(server.model(), tools={"refund": lambda data: data.pop()}, fresh_data=unpaid_orders)
    by_function = ek.converse(lambda messages, data: f"Refunded {data.pop()}.", fresh_data=unpaid_orders)
    for source in (by_model, by_function):
        ek.dry_run(source, [ITEM])
        assert ek.run_eval(source, [ITEM], repeats=3).ok.all()
    assert made == [[]] * 6
    assert "ZeroDivisionError" in ek.run_eval(ek.converse(clerk, fresh_data=lambda: 1 / 0), [ITEM]).error[0]
    with pytest.raises(ek.EvalkitError, match="data"):
        ek.converse(lambda messages, data: "Hm.")
