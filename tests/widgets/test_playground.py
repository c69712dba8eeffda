import evalkit as ek
from evalkit import rules


def test_the_playground_shows_measures_errors_skips_and_items_with_no_check():
    def brittle(answer, item):
        return 1 / len(answer) > 0

    checks = [rules.emoji_count(), brittle, ek.as_check(lambda answer, item: True, layer="quality")]
    box = ek.widgets.playground([{"question": "q", "expected": "🍵"}], checks=checks)
    assert "emoji_count measures 1" in box.lights
    assert "quality: pass" in box.lights
    box.act("set", answer="")
    assert all(part in box.lights for part in ("content: error", "ZeroDivisionError", "quality: skipped"))
    assert "Nothing would check" in ek.widgets.playground([{"question": "q"}]).lights


def test_the_playground_stays_small_on_a_large_set():
    box = ek.widgets.playground([{"id": at, "question": "q" * 500, "must": "a"} for at in range(2000)])
    assert len(box.starts) == 300
    assert "first 300 of 2,000" in box.lights


def test_a_recorded_call_keeps_its_arguments_while_the_answer_is_retyped():
    def right_order(answer, item):
        return [call["arguments"] for call in ek.reply_of(answer).tool_calls] == [{"order": 7}]

    reply = ek.Reply("Sent.", tools=[{"name": "look_up", "arguments": {"order": 7}}])
    box = ek.widgets.playground([{"id": "a", "question": "q"}], checks=[right_order], answers={"a": reply})
    box.act("set", answer="It was sent.")
    assert "content: pass" in box.lights
    box.act("set", tools="refund")
    assert "content: fail" in box.lights


def test_a_judge_is_not_asked_at_each_key_and_its_old_lights_go_out(server):
    box = ek.widgets.playground(
        [{"question": "q", "expected": "Hello", "must": [["hello", "go"]]}],
        checks=[ek.judge("Is it kind?", server.model())],
    )
    asked = len(server.calls)
    box.act("set", answer="Go away")
    assert "quality" not in box.lights
    assert len(server.calls) == asked
    box.act("try")
    assert "quality" in box.lights
    assert len(server.calls) > asked
