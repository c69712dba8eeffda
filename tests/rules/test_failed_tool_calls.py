"""A call that the tool answered with an error was attempted, but did not do its job."""

import evalkit as ek

CANCEL = {"name": "cancel", "arguments": {"order": 7}}
CHAT = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "cancel", "input": {"order": 7}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "down", "is_error": True}]},
    {"role": "assistant", "content": "Cancelled."},
]


def test_a_failed_call_is_an_attempt_but_not_the_expected_call_also_in_a_saved_run(tmp_path):
    wanted = ["cancel", CANCEL, {"name": "cancel", "failed": True}, CANCEL | {"failed": True}]
    items = [{"id": at, "question": "Cancel 7.", "expected_tools": [call]} for at, call in enumerate(wanted)]
    checks = ["tool_calls", ek.rules.tool_called("cancel"), ek.rules.tool_not_called([CANCEL])]
    run = ek.run_eval(lambda item: CHAT, items, checks=checks)
    ek.save_run(run, tmp_path / "run.jsonl")
    for graded in (run, ek.run_eval(ek.load_run(tmp_path / "run.jsonl"), items, checks=checks)):
        assert list(graded.score_tool_calls) == [0, 0, 1, 1]
        assert set(graded.why_tool_called) == {'called cancel, but the tool failed with "down"'}
        assert set(graded.score_tool_not_called) == {0}


def test_a_played_conversation_keeps_the_failure():
    def agent(messages):
        return ek.Reply("Cancelled.", tools=[CANCEL | {"result": "down", "failed": True}])

    item = {"question": "Cancel 7.", "expected_tools": [CANCEL]}
    run = ek.run_eval(ek.converse(agent, lambda messages: None), [item], checks=["tool_calls"])
    assert list(run.failed) == ["tool_calls"]
