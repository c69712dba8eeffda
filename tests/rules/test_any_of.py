import asyncio
import pickle
import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit import rules

ITEM = {"question": "What is the capital of France?", "expected": "Paris"}
ITEMS = [{"id": name, **ITEM} for name in "abc"]
ANSWERS = {"a": "Paris", "b": "The City of Light", "c": "Lyon"}


@given(st.lists(st.sampled_from(["pass", "fail", "error", "score"]), min_size=2, max_size=5), st.booleans())
def test_it_stops_at_the_first_pass_and_no_error_passes(results, waits):
    called = []

    def member(number, result):
        def grade(answer, item):
            called.append(number)
            return ek.Outcome(score=1) if result == "score" else {"pass": True, "fail": False}[result]

        async def grade_async(answer, item):
            await asyncio.sleep(0)
            return grade(answer, item)

        return ek.as_check(grade_async if waits and number % 2 else grade, name=f"check{number}")

    graded = ek.check("x", ITEM, [rules.any_of(*(member(*pair) for pair in enumerate(results)))])
    last = results.index("pass") if "pass" in results else len(results) - 1
    assert called == list(range(last + 1))
    assert graded["content"] == ("pass" if "pass" in results else "fail" if set(results) == {"fail"} else "error")
    assert graded["error"] or graded["why_any_of"].startswith(f"check{last}: ")


def test_the_judge_is_asked_only_about_what_the_rule_did_not_pass():
    asked = []

    def model(prompt):
        asked.append(prompt)
        return f'{{"reason": "read it", "score": {int("Light" in prompt)}}}'

    run = ek.run_eval(ANSWERS, ITEMS, checks=[rules.any_of(rules.equals(), ek.judging.agrees_with_expected(model))])
    assert len(asked) == 2
    assert list(run["quality"]) == ["pass", "pass", "fail"]
    assert list(run["why_any_of"].str.split(":").str[0]) == ["equals", "agrees", "agrees"]
    audit = ek.calibrate(run, pd.Series({"a": True, "b": False, "c": False}), check="any_of")
    assert list(audit.disagreements.index) == ["b"]


def test_a_dry_run_counts_the_calls_that_may_be_needed_and_runs_no_code_of_the_users(server):
    called = []
    judges = [ek.judge(rubric, server.model()) for rubric in ("Right?", "Close?")]
    checks = [rules.any_of(rules.equals(), lambda answer, item: called.append(answer), *judges)]
    assert ek.dry_run(ANSWERS, ITEMS, checks=checks).judge_calls == 4
    assert ek.dry_run(server.model(), ITEMS, checks=checks).judge_calls >= 6
    assert not called


def test_a_check_inside_keeps_the_runs_timeout():
    slow = rules.any_of(rules.equals(), lambda answer, item: time.sleep(1), ek.judge("Right?", lambda prompt: "0"))
    assert "Timed out" in ek.run_eval({"a": "Lyon"}, ITEMS[:1], checks=[slow], timeout=0.05)["error"][0]


def test_a_file_can_ask_for_it_and_another_process_can_have_it():
    item = {**ITEM, "checks": [{"any_of": ["equals", {"regex": "Light"}]}]}
    assert [ek.check(answer, item)["ok"] for answer in ANSWERS.values()] == [True, True, False]
    assert pickle.loads(pickle.dumps(rules.any_of("equals", rules.regex("Light"))))("Light", ITEM).ok


@pytest.mark.parametrize(
    ("checks", "message"),
    [(["equals"], "two or more"), (["equals", "word_count"], "only gives a score"), (["json", "number"], "a number")],
)
def test_what_cannot_work_is_refused_before_any_call(checks, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.check("Paris", ITEM, [{"any_of": checks}])
