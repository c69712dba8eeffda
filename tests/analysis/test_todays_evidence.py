"""A verdict rests on today's answers and today's checks, and tells one story."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import simulated_apps as simulated
from support.fake_provider import failure
from support.runs import eval_set, scripted

import evalkit as ek

ITEMS = eval_set(10)
JUDGED = '{"reason": "Fine.", "score": 1}'


def counted(function):
    def check(answer, item):
        check.calls += 1
        return function(answer, item)

    check.calls = 0
    return check


def test_the_baseline_is_graded_again_before_the_app_is_called():
    events = []

    def noted(answer, item):
        events.append("check")
        return True

    def bot(item):
        events.append("app")
        return "tea"

    baseline = ek.run_eval(bot, ITEMS, checks=[noted], repeats=5)
    events.clear()
    verdict = ek.challenge(baseline, bot, ITEMS, checks=[noted])
    assert (events.index("app"), verdict.passed, "baseline_grades" in verdict.run) == (50, True, False)


def test_a_check_with_a_version_keeps_its_verdicts_until_the_version_or_the_item_changes():
    check = counted(lambda answer, item: ek.Outcome(item["id"] != "i0", score=0.5, parts={"a": ek.Outcome(True)}))
    baseline = ek.run_eval(scripted(), ITEMS, checks=[ek.as_check(check, version="1")], repeats=5)
    edited = [ITEMS[0], ITEMS[1] | {"must_not": "rude"}, *ITEMS[2:]]
    for version, items, for_the_baseline in [("1", ITEMS, 0), ("1", edited, 5), ("2", ITEMS, 50)]:
        check.calls = 0
        verdict = ek.challenge(baseline, scripted(), items, checks=[ek.as_check(check, version=version)])
        assert (verdict.passed, check.calls) == (True, 10 + for_the_baseline)
        assert "Already failing in the baseline: i0." in verdict.notes


@pytest.mark.parametrize("wrap", [lambda check: check, lambda check: ek.rules.any_of(check, ek.rules.regex("^$"))])
def test_a_check_that_changes_its_mind_excuses_no_failure(wrap):
    done = set()

    def agent(skips):
        def answer(item):
            done.update({item["id"]} - skips)
            return "tea"

        return answer

    def is_done(answer, item):
        return item["id"] in done

    baseline = ek.run_eval(agent(set()), ITEMS, checks=[wrap(is_done)], repeats=5)
    done.clear()
    assert ek.challenge(baseline, agent(set()), ITEMS, checks=[wrap(is_done)]).passed
    done.clear()
    verdict = ek.challenge(baseline, agent({"i3"}), ITEMS, checks=[wrap(is_done)], name="new")
    assert (verdict.result, verdict.confirmed) == ("cannot tell", ["i3"])
    assert re.search(f"(?s){ek.as_check(wrap(is_done)).name}.*--accept.*version=", str(verdict))
    assert ek.gate("new", baseline).reasons == verdict.reasons


def test_a_score_that_a_constant_lowers_excuses_no_fall():
    weight = [1.0]

    def warmth(answer, item):
        return ek.Outcome(True, score=weight[0] * len(answer) / 10)

    baseline = ek.run_eval(lambda item: "tea, please", ITEMS, checks=[warmth], repeats=5)
    weight[0] = 0.1
    assert ek.challenge(baseline, lambda item: "tea, please", ITEMS, checks=[warmth]).result == "cannot tell"
    assert ek.challenge(baseline, lambda item: "tea", ITEMS, checks=[warmth]).result == "blocked"


def test_a_noisy_check_seldom_stops_an_unchanged_app():
    dice, chances = np.random.default_rng(0), simulated.pass_chances("steady", 20)
    trials = ([simulated.results(dice, chances, 80) for _ in range(2)] for _ in range(300))
    assert np.mean([simulated.challenge_with_a_noisy_check(dice, *sides, 0.1) for sides in trials]) <= 0.05


@pytest.mark.parametrize("as_function", [False, True])
def test_a_judge_is_asked_about_the_baseline_only_where_its_request_differs(server, as_function):
    prompts = []

    def function(prompt):
        prompts.append(prompt)
        return JUDGED

    server.reply = lambda call: function(call.text)
    judge = ek.judge("Fits {{ half }}?", function if as_function else server.model())
    ek.save_run(ek.run_eval(scripted(), ITEMS, checks=[judge], repeats=5, cache=False), "baseline.jsonl")
    reworded = [item | {"question": "Other words?", "must_not": "rude"} for item in ITEMS[:1]] + ITEMS[1:]
    for items, for_the_baseline in [(ITEMS, 0), (reworded, 0), ([ITEMS[0] | {"half": 7}, *ITEMS[1:]], 5)]:
        prompts.clear()
        assert ek.challenge("baseline.jsonl", scripted(), items, checks=[judge], cache=False).passed
        assert len(prompts) == 10 + for_the_baseline


def test_a_run_that_lacks_a_safety_check_of_its_baseline_does_not_pass():
    polite = ek.as_check(lambda answer, item: True, name="polite", layer="safety")
    baseline = ek.run_eval(scripted(), ITEMS, checks=[polite, "no_personal_data"], repeats=5)
    unguarded = [{key: value for key, value in item.items() if key != "must_not"} for item in ITEMS]
    for items, checks, lost in [
        (ITEMS, [polite], "no_personal_data"),
        (ITEMS, ["no_personal_data", ek.as_check(polite, layer="content")], "polite"),
        (unguarded, [polite, "no_personal_data"], "must_not"),
    ]:
        for verdict in (
            ek.challenge(baseline, scripted(), items, checks=checks),
            ek.gate(ek.run_eval(scripted(), items, checks=checks), baseline),
        ):
            assert (verdict.result, verdict.reasons[0].split()[-1]) == ("blocked", f"{lost}.")
    content = ek.run_eval(scripted(), ITEMS, checks=[ek.as_check(polite, layer="content")], repeats=5)
    assert ek.challenge(content, scripted(), ITEMS).passed


def test_cached_answers_are_counted_and_do_not_pass_if_the_real_call_fails(server, monkeypatch):
    server.reply = lambda call: "tea"
    baseline = ek.run_eval(server.model(), ITEMS, repeats=5)
    assert not ek.challenge(baseline, server.model(), ITEMS).run.cached.any()
    verdict = ek.challenge(baseline, server.model(), ITEMS, cache=True)
    assert (verdict.passed, "10 answers came from the cache" in str(verdict)) == (True, True)
    monkeypatch.setattr("evalkit.engine.store._cache.FRESH_FOR_S", -60)
    server.reply = lambda call: failure(500)
    with pytest.warns(UserWarning, match="Could not check"):
        verdict = ek.challenge(baseline, server.model(), ITEMS, cache=True, name="new")
    assert (verdict.passed, verdict.run.ok.all(), ek.gate("new", baseline).passed) == (False, True, False)


@pytest.mark.parametrize("cache", ["refresh", "judges"])
def test_a_fresh_answer_drops_the_older_repeats_of_its_request(server, cache):
    server.reply = lambda call: "tea"
    ek.run_eval(server.model(), ITEMS[:2], repeats=12)
    server.reply = lambda call: "coffee"
    ek.dry_run(server.model(), ITEMS[:2], cache=cache)
    ek.run_eval(server.model(), ITEMS[:1], cache=cache)
    assert ek.run_eval(server.model(), ITEMS[:2], repeats=12).groupby("id").ok.sum().tolist() == [0, 12]


@pytest.mark.parametrize(("edit", "resumes"), [("notes.ipynb", True), ("rules.txt", False), ("a commit", False)])
def test_resume_starts_again_when_tracked_code_changes(edit, resumes, recwarn):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True)

    for name in ("notes.ipynb", "rules.txt", "z.txt"):
        Path(name).write_text("1\n")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    Path("z.txt").write_text("edited before the run\n")
    bot = scripted(i9="ep")
    ek.run_eval(bot, ITEMS, name="a")
    git("commit", "-qm", "next", "--allow-empty") if edit == "a commit" else Path(edit).write_text("2\n")
    ek.run_eval(bot, ITEMS, name="a", resume=True)
    warned = sum("starts again" in str(warning.message) for warning in recwarn)
    assert (bot.asked["i0"], warned) == ((1, 0) if resumes else (2, 1))


def test_a_verdict_opens_with_its_cause_names_both_runs_and_ends_with_advice():
    items = [{"question": f"Can I return item {k}?", "must": "tea"} for k in range(8)]
    before = ek.run_eval(lambda item: "no" if "0" in item["question"] else "tea", items, repeats=5, name="before")
    after = ek.run_eval(lambda item: "tea", items, repeats=5, name="after")
    first, *_, last = str(ek.gate(after, before)).splitlines()
    assert "Candidate 'after': 40 of 40 answers passed (100.0%). Baseline 'before': 35 of 40" in first
    assert "--accept" in last
    assert "Mended, after always failing in the baseline: “Can I return item 0?”." in ek.gate(after, before).notes
    first, reason, *_, last = str(ek.gate(before, after)).splitlines()
    assert first.startswith("Blocked: the app got worse. Candidate 'before'")
    assert ("“Can I return item 0?”" in reason, "q-" in reason, last.startswith("Mend the app")) == (True, False, True)


@pytest.mark.parametrize("seed", range(30))
def test_the_comparison_never_contradicts_the_gate_or_its_own_interval(seed):
    dice = random.Random(seed)
    size, broken, repeats = dice.choice([5, 12, 40]), dice.randrange(6), dice.choice([1, 5])

    def run(broken):
        passes = np.array([[k >= broken and dice.random() > 0.05 for _ in range(repeats)] for k in range(size)])
        frame = simulated.as_frame(passes)
        return frame.assign(source="function:bot", half=frame.id % 2, score_warmth=frame.ok * 0.5 + 0.1)

    before, after = run(0), run(broken)
    comparison = ek.compare(before, after)
    if "more than noise" in str(ek.gate(after, before)):
        assert comparison.sentence.startswith("Worse")
    if comparison.verdict == "unclear":
        assert comparison.interval[0] <= 0 <= comparison.interval[1]
    for table in (comparison.scores, comparison.by("half")):
        assert table.query("verdict == 'unclear' and (low > 0 or high < 0)").empty


def test_a_baseline_without_its_answers_keeps_its_grades():
    baseline = ek.run_eval(scripted(), ITEMS, repeats=5).drop(columns="answer")
    assert ek.challenge(baseline, scripted(i0="f"), ITEMS).confirmed == ["i0"]
