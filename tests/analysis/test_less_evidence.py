"""Less evidence never helps: edits to the set, the checks or the baseline hide no drop, and invent none."""

import random

import numpy as np
import pandas as pd
import pytest
from support.edited_sets import QUIET, edited_challenge
from support.runs import eval_set, scripted

import evalkit as ek

EDITS = ["clusters", "reworded items", "a stricter set", "other facts", "a dropped check", "new items"]
EDITS += ["errors in the baseline"]
JUDGED = '{"score": 1}'


@pytest.mark.parametrize("seed", range(14))
def test_a_clearly_worse_app_is_blocked_whatever_else_changes(seed):
    edits = [EDITS[seed]] if seed < len(EDITS) else random.Random(seed).sample(EDITS, 3)
    baseline, verdict = edited_challenge([1] * 30, [0.6] * 30, edits, seed)
    assert verdict.result == "blocked", edits
    ek.save_run(verdict.run, "run.jsonl")
    assert ek.gate("run.jsonl", baseline).reasons == verdict.reasons


@pytest.mark.parametrize("edit", EDITS)
def test_a_steady_app_passes_in_one_pass_whatever_else_changes(edit):
    _, verdict = edited_challenge([1] * 10, [1] * 10, [edit], 0)
    assert (verdict.result, verdict.extra_calls) == ("passed", 0)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_rewording_and_a_stricter_set_that_the_app_meets_change_no_decision(seed):
    chances, edits = np.linspace(0.5, 1, 16), ["clusters", "reworded items", "a stricter set"]
    plain, edited = (edited_challenge(chances, chances - 0.1, each, seed)[1] for each in ([], edits))
    assert (plain.sentence, plain.extra_calls) == (edited.sentence, edited.extra_calls)


def test_a_drop_on_new_items_alone_is_blocked():
    baseline = ek.run_eval(scripted(), eval_set(30), repeats=5)
    halves = {f"i{k}": "fp" if k % 2 else "pf" for k in range(30, 40)}
    assert "10 new or edited items" in ek.challenge(baseline, scripted(**halves), eval_set(40)).reasons[0]
    assert not ek.challenge(baseline, scripted(**halves), eval_set(40), allow_flips=True)
    assert ek.challenge(baseline, scripted(i30="fp"), eval_set(31)).passed


def test_a_baseline_of_errors_is_refused_before_any_call_and_one_of_mostly_errors_cannot_tell():
    bot = scripted(i1="fp", i2="fp")
    with pytest.raises(ek.EvalkitError, match="Every row of the baseline is an error"):
        ek.challenge(ek.run_eval(lambda item: 1 / 0, eval_set(3)), bot, eval_set(3))
    assert not bot.asked
    verdict = ek.challenge(ek.run_eval(scripted(i1="e", i2="e"), eval_set(3), repeats=5), bot, eval_set(3))
    assert verdict.result == "cannot tell"
    assert "--accept" in verdict.advice


def test_when_the_right_answer_changes_the_old_ones_excuse_nothing():
    baseline = ek.run_eval(scripted(), eval_set(5), repeats=5)
    items = [eval_set(1)[0] | {"must": "coffee"}, *eval_set(5)[1:]]
    assert ek.challenge(baseline, scripted(i0="f"), items).passed
    assert (
        "Never passed, and has no earlier result to compare with: i0"
        in ek.challenge(baseline, scripted(), items).reasons[0]
    )


def test_only_a_new_or_changed_judge_is_paid_to_grade_the_baseline(server):
    server.reply = lambda call: JUDGED if "Cold?" not in call.text or "q0" not in call.text else '{"score": 0}'
    model = server.model(price={"input": 1e5, "output": 0})  # a dollar a call
    kind, cold = ek.judge(["Kind?", "Short?"], model), ek.judge("Cold?", model, name="cold")
    baseline = ek.run_eval(scripted(), eval_set(3), checks=[kind], repeats=5, cache=False)
    stricter, paid = [item | {"must_not": ["free", "rude"]} for item in eval_set(3)], len(server.calls)
    assert ek.challenge(baseline, scripted(), stricter, checks=[kind], cache=False).passed
    assert len(server.calls) - paid == 3 * 2
    verdict = ek.challenge(baseline, scripted(), eval_set(3), checks=[kind, cold], cache=False, name="judged")
    assert verdict.passed
    assert "Already failing in the baseline: i0" in str(verdict)
    assert "10 of the baseline's 15 answers pass, where 15 did. Judging them cost $15.00." in str(verdict)
    assert ek.gate("judged", baseline).passed
    assert not ek.gate("judged", baseline.assign(answer="green tea"))  # the grades belong to the other answers


def test_a_changed_rubric_is_judged_again():
    def run(rubric):
        items = [{"id": key, "question": "?", "rubric": rubric} for key in "ab"]
        return items, [ek.judge(None, lambda prompt: asked.append(prompt) or JUDGED)]

    asked, (items, checks) = [], run("Kind?")
    baseline = ek.run_eval(scripted(), items, checks=checks, repeats=3)
    assert ek.challenge(baseline, scripted(), run("Brief?")[0], checks=checks).passed
    assert sum("Brief?" in prompt for prompt in asked) == 6 + 2


def test_an_item_with_no_check_of_what_it_says_is_ungraded():
    bare = [{"id": key, "question": "?"} for key in "ab"]
    facts, own = [item | {"must": "tea"} for item in bare], [item | {"must_not": "free"} for item in bare]
    judge = ek.judge("Kind?", lambda prompt: JUDGED)

    def run(items, *checks):
        return ek.run_eval(scripted(), items, checks=["no_promises", *checks], **QUIET)

    assert "answers to b say" in ek.gate(run([facts[0], bare[1]])).reasons[0]
    assert "answers to a, b say" in ek.gate(run(bare), run(facts)).reasons[0]
    assert "answers to b say" in ek.gate(run([facts[0], own[1]]), run([facts[0], facts[1] | own[1]])).reasons[0]
    assert ek.gate(run([facts[0], own[1]])).tone == "good"
    assert ek.gate(run([facts[0], own[1]]), run([facts[0], own[1]], judge)).passed  # a smoke run without the judge
    assert (ek.gate(run(bare)).passed, ek.gate(run(bare)).tone) == (True, "warn")


def test_a_judge_that_changes_its_mind_on_the_same_recorded_answer_is_no_new_failure():
    answers = {f"i{k}": "tea" for k in range(20)}

    def run(answers, harsh_on=""):
        return ek.run_eval(
            answers, eval_set(20), checks=[ek.as_check(lambda _, item: item["id"] != harsh_on, layer="quality")]
        )

    assert ek.gate(run(answers, "i0"), run(answers)).passed
    assert not ek.gate(run(answers | {"i0": "tea!"}, "i0"), run(answers))


def scored(values):
    ids = np.repeat(range(len(values)), values.shape[1])
    return pd.DataFrame({"id": ids, "ok": True, "score_x": values.ravel(), "source": "function:bot"})


def test_a_skewed_score_is_rarely_blocked_and_a_real_fall_names_the_items():
    dice = np.random.default_rng(0)

    def draw(samples):
        return np.where(dice.random((30, samples)) < 0.05, 0.95, dice.normal(0.6, 0.01, (30, samples)))

    assert np.mean([ek.stats.p_of_lower_score(draw(5), draw(1)) < 0.05 for _ in range(200)]) <= 0.08
    assert sum(ek.compare(scored(draw(5)), scored(draw(1))).verdict == "worse" for _ in range(40)) <= 1
    [reason] = ek.gate(scored(draw(1) - np.linspace(0, 0.5, 30)[:, None] ** 2 * 2), scored(draw(5))).reasons
    assert "The score x went from" in reason
    assert "29 (" in reason
