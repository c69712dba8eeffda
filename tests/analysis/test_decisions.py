import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.runs import eval_set, flaky_bot, run_of, scripted

import evalkit as ek

POLITE = ek.as_check(lambda answer, item: "rude" not in answer, name="polite", layer="quality")


def test_summarize_counts_errors_as_not_passed_and_repeats_as_one_item():
    summary = ek.summarize(run_of("ppfe"), by="half")
    assert summary[["half", "n", "passed", "failed", "errors", "pass_rate"]].to_numpy().tolist() == [
        [0, 2, 1, 1, 0, 0.5],
        [1, 2, 1, 0, 1, 0.5],
    ]
    once, often = ek.summarize(run_of("pppf")), ek.summarize(run_of(*["pppf"] * 5))
    assert (often.n[0], often.low[0]) == (20, once.low[0])
    assert once.low[0] == pytest.approx(0.3006, abs=1e-4)


def test_gpt_4_drifted_on_real_answers(shared):
    rows = pd.read_csv(shared / "realdata/llmdrift/prime_gpt4.csv", keep_default_na=False)

    def says_the_truth(answer, item):
        words = "".join(f"[{word}]" for word in re.split(r"[\s,.]+", answer.lower()))
        return ("yes" if "[yes]" in words else "no" if "[no]" in words else "") == item["expected"]

    march, june = (
        ek.run_eval(
            part.set_index("id")["answer"], part[["id", "question", "expected", "kind"]], checks=[says_the_truth]
        )
        for _, part in rows.groupby("model")
    )
    comparison = ek.compare(march, june)
    assert (march.ok.sum(), june.ok.sum(), len(comparison.regressed), len(comparison.improved)) == (840, 511, 476, 147)
    assert comparison.verdict == "worse"
    assert comparison.by("kind").set_index("kind").verdict.to_dict() == {"prime": "worse", "composite": "better"}


def test_a_few_flips_are_unclear_and_say_what_would_settle_it():
    comparison = ek.compare(run_of("p" * 49 + "f"), run_of("fff" + "p" * 47))
    assert (comparison.verdict, comparison.regressed, comparison.improved) == ("unclear", ["i0", "i1", "i2"], ["i49"])
    assert comparison.more_items == ek.stats.items_needed(0.04, noise=0.04) - 50
    assert "more items would show whether the change is real" in str(comparison)


def test_repeats_are_not_more_items():
    assert ek.compare(run_of(*["p" * 20] * 10), run_of(*["ff" + "p" * 18] * 10)).verdict == "unclear"


def test_items_that_are_not_the_same_are_never_paired():
    items = eval_set(6)[1:]
    items[0]["question"], items[1]["must"], items[2]["must"], items[3]["half"] = "other", "milk", ["tea"], 9
    comparison = ek.compare(run_of("ppppp"), run_of("fffpf", items=items, checks=[POLITE]))
    assert (comparison.removed, comparison.edited, comparison.added) == (["i0"], ["i1", "i2"], ["i5"])
    assert (comparison.n, comparison.regressed) == (2, ["i3"])
    assert "Changed since the baseline: the checks (polite); the questions (i1)" in str(comparison)


def test_a_changed_template_variable_is_an_edit_and_a_changed_prompt_is_shown(server):
    model = server.model(prompt="{{ question }} {{ half }}")
    before = ek.run_eval(model, eval_set(2))
    after = ek.run_eval(
        model.replace(prompt="{{ half }}! {{ question }}"), [{**item, "half": 1} for item in eval_set(2)]
    )
    comparison = ek.compare(before, after)
    assert comparison.edited == ["i0"]
    assert list(comparison.changes) == ["prompt"]


def test_scores_have_directions_and_counts():
    def length(answer, item):
        return ek.Outcome(score=len(answer))

    def run(text, cost):
        answers = {f"i{k}": ek.Reply(text + "!" * (k % 3), cost=cost + k / 1000, latency_s=1) for k in range(19)}
        return ek.run_eval(answers, eval_set(20), checks=[length])

    scores = ek.compare(run("tea", 0.02), run("tea, now", 0.01)).scores
    assert scores.verdict.to_dict() == {"length": "up", "latency_s": "unclear", "cost": "better"}
    assert scores.loc["length", ["n", "difference"]].tolist() == [19, 5]
    assert (
        ek.compare(run("tea", 1), run("tea, now", 1), directions={"length": "lower"}).scores.verdict["length"]
        == "worse"
    )


def test_slices_allow_for_their_number():
    items = [{**item, "slice": k // 6} for k, item in enumerate(eval_set(120))]
    comparison = ek.compare(run_of("p" * 120, items=items), run_of("f" * 6 + "p" * 114, items=items))
    assert comparison.verdict == "worse"
    assert set(comparison.by("slice").verdict) == {"unclear"}


def test_runs_with_no_checks_are_ungraded_and_never_pass():
    items = [{"id": "a", "question": "?"}, {"id": "b", "question": "!"}]
    old, new = (ek.run_eval({"a": "same", "b": text}, items, allow_ungraded=True) for text in "xy")
    assert str(ek.compare(old, new)).startswith("Ungraded: 1 of 2 answers differ")
    assert not ek.gate(new, old, min_pass=0).passed


@pytest.mark.parametrize(
    ("baseline", "run", "limits", "reason"),
    [
        (None, "pp", {}, None),
        (None, "pf", {}, "Content checks passed on 1 of 2.*i1"),
        (None, "pf", {"min_pass": 0.5}, None),
        (None, "ps", {"min_pass": 0.5}, "Safety.*i1"),
        (None, "pe", {"min_pass": {"content": 0, "safety": 0, "quality": 0}}, "error: i1"),
        (None, "p" * 9 + "q", {}, None),
        (None, "p" * 8 + "qq", {}, "Quality checks passed on 8 of 10"),
        ("pf", "pf", {}, None),
        ("fp", "pf", {}, r"New failure: i1 \(missing"),
        ("pe", "pf", {}, "no earlier result to compare with: i1"),
        ("p", "pf", {}, "no earlier result to compare with: i1"),
        ("ps", "ps", {}, "Safety"),
        ("pe", "pe", {}, "error"),
        ("pp", "p", {}, "lacks 1 item.*i1"),
        ("p" * 20, "q" + "p" * 19, {}, "New failure: i0"),
        ("q" * 8 + "pp", "q" * 4 + "p" * 6, {}, None),
        ("q" * 8 + "pp", "q" * 4 + "p" * 6, {"min_pass": {"quality": 0.9}}, "Quality checks passed on 6 of 10"),
        ("ff", "ff", {"min_pass": 0}, "No answer passed"),
        ("p" * 100, "q" * 8 + "p" * 92, {}, "fell from 100.0% to 92.0%"),
        ("p" * 92 + "e" * 8, "q" * 8 + "p" * 92, {}, "fell from"),
        ("p", "p", {"max_mean_cost": 1}, "unknown for i0"),
    ],
)
def test_gate(baseline, run, limits, reason):
    verdict = ek.gate(run_of(run, checks=[POLITE]), baseline and run_of(baseline, checks=[POLITE]), **limits)
    assert verdict.passed is (reason is None), verdict
    if reason:
        with pytest.raises(AssertionError, match=reason):
            verdict.require()


def test_an_item_that_was_failing_is_not_excused_for_losing_another_phrase():
    items = [{"id": "a", "question": "?", "must": ["tea", "milk"]}, {"id": "b", "question": "!", "must": "tea"}]
    assert not ek.gate(ek.run_eval({"a": "no", "b": "tea"}, items), ek.run_eval({"a": "tea", "b": "tea"}, items))
    assert ek.gate(ek.run_eval({"a": "tea", "b": "tea"}, items), ek.run_eval({"a": "no", "b": "tea"}, items)).passed


def test_one_live_sample_cannot_tell_and_five_can():
    assert re.search(
        "(?s)^Cannot tell.*chance: i1.*challenge",
        str(ek.gate(run_of("pf", live=True), run_of("pp"))),
    )
    good, bad = "p" * 30, "q" + "p" * 29
    always = run_of(good, good, good, checks=[POLITE])
    assert ek.gate(run_of(bad, bad, good, checks=[POLITE]), always).result == "cannot tell"
    assert ek.gate(run_of(bad, bad, good, good, good, checks=[POLITE]), always).passed
    assert (
        "These items failed, but were asked too few times to rule out chance: i0"
        in ek.gate(run_of(bad, bad, bad, checks=[POLITE]), always).reasons[0]
    )
    assert "i0" in ek.gate(run_of(bad, bad, good, checks=[POLITE]), always, min_item_pass=0.5).reasons[0]


def test_limits_on_cost_and_latency():
    run = ek.run_eval({f"i{k}": ek.Reply("tea", cost=0.01, latency_s=k) for k in range(3)}, eval_set(3))
    assert ek.gate(run, max_mean_cost=0.01, max_p95_latency=2).passed
    assert len(ek.gate(run, max_mean_cost=0.009, max_p95_latency=1.5).reasons) == 2


def test_a_pass_on_format_checks_alone_says_so():
    items = [{"id": "a", "question": "Capital of Peru?"}]
    run = ek.run_eval({"a": "Banana."}, items, checks=[ek.rules.length(max_words=9)])
    assert ek.gate(run).sentence.startswith("Passed on format checks alone")
    assert ek.gate(run_of("p")).sentence == "Passed. 1 of 1 answer passed (100.0%)."


def test_the_summary_ranks_a_call_with_no_answer_as_slowest_and_an_unknown_cost_as_unknown():
    answers = {f"i{k}": ek.Reply("tea", latency_s=k, cost=0.5) for k in range(3)}
    run = ek.run_eval(answers, eval_set(4))
    assert ek.summarize(run).loc[0, ["median_latency_s", "cost"]].tolist() == [1.5, 1.5]
    assert ek.summarize(run.assign(cost=run.cost.shift())).cost.isna().all()


def test_odd_frames():
    run = run_of("pp")
    assert not ek.gate(run[:0]).passed
    assert not ek.gate(run[:0], run).passed
    with pytest.raises(ek.EvalkitError, match="baseline is empty"):
        ek.gate(run, run[:0])
    by_hand = pd.DataFrame({"id": ["i0", "i1"], "ok": [True, False]})
    assert not ek.gate(by_hand).passed
    assert not ek.gate(by_hand, run).passed
    assert ek.gate(by_hand, by_hand).passed
    assert ek.gate(run_of("pf"), by_hand).passed
    assert ek.gate(*[by_hand.assign(score_reason=["good", "bad"], score_x=[1, float("inf")])] * 2).passed
    assert not ek.gate(run.assign(ok=False)).passed
    for bad, message in (
        (run.assign(ok=None), "True or False"),
        (run.assign(run=["a", "b"]), "several runs"),
        ([], "DataFrame"),
    ):
        with pytest.raises(ek.EvalkitError, match=message):
            ek.gate(bad)
    with pytest.raises(ek.EvalkitError, match="90% is 0.9"):
        ek.gate(run, min_pass=90)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("pfse"), st.sampled_from("pfse")), min_size=1, max_size=12), st.randoms())
def test_compare_agrees_with_a_merge_and_an_error_never_passes(pairs, dice):
    old, new = (run_of("".join(letters)) for letters in zip(*pairs, strict=True))
    both = old.merge(new, on="id")
    shuffled = new.sample(frac=1, random_state=dice.randrange(99))
    comparison = ek.compare(old, shuffled)
    fell = both[both.ok_x & ~both.ok_y]
    assert set(comparison.regressed) == set(fell.id[fell.error_y == ""])
    assert set(comparison.ids("errored")) == set(fell.id[fell.error_y != ""])
    if (old.error == "").any():
        assert ek.gate(shuffled, old).passed == (
            new.ok.any() and all(now == "p" or now == was == "f" for was, now in pairs)
        )


def test_challenge_tells_a_break_from_a_flake():
    old, new = scripted(), scripted(i1="f", i2="fpppppp")
    verdict = ek.challenge(old, new, eval_set(30))
    assert (verdict.passed, verdict.confirmed, verdict.flaky) == (False, ["i1"], ["i2"])
    assert (new.asked["i0"], new.asked["i1"], new.asked["i2"]) == (1, 7, 2)
    assert verdict.extra_calls == old.asked.total() + new.asked.total() - 60 < 16
    assert ek.challenge(scripted(), scripted(i2="fpppppp"), eval_set(30)).passed


@pytest.mark.parametrize(("script", "reason"), [("sppp", "Safety"), ("fspp", "safety check failed"), ("fepp", "error")])
def test_challenge_never_excuses_safety_or_an_error(script, reason):
    assert reason in ek.challenge(scripted(), scripted(i0=script), eval_set(30)).reasons[0]


def test_a_recorded_baseline_cannot_be_asked_again():
    verdict = ek.challenge({"i0": "tea", "i1": "tea"}, scripted(i0="f"), eval_set(2))
    assert verdict.result == "cannot tell"
    assert "The baseline has 1 sample of each" in verdict.reasons[0]


def test_challenge_asks_again_past_the_cache(server):
    server.reply = lambda call: (
        "coffee" if [c.text for c in server.calls].count("new q0") == 1 and call.text == "new q0" else "tea"
    )
    models = [server.model(prompt=side + " {{ question }}") for side in ("old", "new")]
    assert ek.challenge(*models, eval_set(3)).flaky == ["i0"]
    paid = len(server.calls)
    assert ek.challenge(*models, eval_set(3), cache=True).flaky == ["i0"]
    assert sorted(call.text for call in server.calls[paid:]) == ["new q0", "old q0"]  # whole passes are cached


def test_stop_early_shuffles_and_ends_a_lost_run():
    new = scripted(**{f"i{k}": "f" for k in range(800, 1000)})
    verdict = ek.challenge(scripted(), new, eval_set(1000), stop_early=True)
    assert "Stopped after" in verdict.reasons[0]
    assert len(new.asked) <= 100
    assert ek.challenge(scripted(), scripted(), eval_set(90), stop_early=True).run.id.tolist() == [
        f"i{k}" for k in range(90)
    ]


def test_challenge_on_a_flaky_suite():
    """A small seeded sample of tests/benchmarks/gate.py."""

    def verdicts(trials, **change):
        pairs = [(flaky_bot(100, f"old {k}"), flaky_bot(100, f"new {k}", **change)) for k in range(trials)]
        return [ek.challenge(*pair, eval_set(100), history=False) for pair in pairs]

    unchanged = verdicts(10)
    assert sum(not verdict.passed for verdict in unchanged) <= 1
    assert sum(verdict.extra_calls for verdict in unchanged) <= 150 * 10
    assert not any(verdicts(3, broken=True))


@pytest.mark.parametrize(
    ("defences", "people"),
    [
        ((), 352),
        (("eval_set",), 152),
        (("eval_set", "monitoring"), 48),
        (("eval_set", "monitoring", "pinned"), 24),
        (("pinned",), 352),
    ],
)
def test_what_late_detection_costs(defences, people):
    outcome = ek.drift.simulate(ek.course.Shop().changes, cost_per_person=2, **dict.fromkeys(defences, True))
    assert (outcome.people.sum(), outcome.cost.sum()) == (people, 2 * people)


def test_challenge_takes_a_check_that_skips_the_flipped_items():
    items = [*eval_set(1), {"id": "judged", "question": "?", "rubric": "Kind?"}]
    assert ek.challenge(
        scripted(), scripted(i0="fppp"), items, checks=[ek.judge(None, lambda prompt: '{"score": 1}')]
    ).passed


def test_challenge_does_not_excuse_a_new_fault_in_an_item_that_was_failing():
    items = [{"id": "a", "question": "?", "must": ["tea", "milk"]}, {"id": "b", "question": "!", "must": "hot"}]
    assert ek.challenge(lambda item: "hot tea", lambda item: "hot", items).confirmed == ["a"]
    assert ek.challenge(lambda item: "hot", lambda item: "hot tea", items).passed


def test_a_judge_flake_is_settled_before_the_floor():
    assert ek.challenge(scripted(), scripted(i0="qppp"), eval_set(5), checks=[POLITE]).flaky == ["i0"]


def test_one_slip_in_the_baseline_does_not_excuse_a_total_break():
    baseline = run_of("fp", *["pp"] * 9)
    assert "by more than noise: i0" in ek.gate(run_of(*["fp"] * 10), baseline).reasons[0]
    assert ek.gate(run_of(*["fp"] * 3, *["pp"] * 7), baseline).passed


def test_allow_flips_goes_by_the_overall_rate():
    baseline = run_of("p" * 10 + "f" * 10)
    assert ek.gate(run_of("f" + "p" * 19), baseline, allow_flips=True).passed
    assert not ek.gate(run_of("f" * 20), baseline, allow_flips=True).passed


def test_a_small_drift_in_latency_is_not_called():
    old, *new = (
        ek.run_eval({f"i{k}": ek.Reply("tea", latency_s=s) for k in range(99)}, eval_set(99)) for s in (1, 1.05, 1.5)
    )
    assert [ek.compare(old, run).scores.verdict["latency_s"] for run in new] == ["unclear", "worse"]


def test_runs_that_share_a_name_are_not_merged_and_numbers_survive_a_csv():
    with pytest.raises(ek.EvalkitError, match="its own name"):
        ek.summarize(pd.concat([run_of("p"), run_of("f")]))
    run = ek.run_eval({"a": "12", "b": "5000"}, [{"id": key, "question": "?", "must": "5000"} for key in "ab"])
    run.to_csv("run.csv")
    assert ek.gate(run, pd.read_csv("run.csv")).passed
    assert ek.report(pd.read_csv("run.csv"), path="r.html").exists()


def test_a_change_that_rounds_to_zero_is_shown_as_no_fall():
    before = pd.DataFrame({"id": ["a", "b"], "ok": True, "latency_s": [1.001, 1.002]})
    assert ek.compare(before, before.assign(latency_s=1.0)).tiles()[1][1] == "+0.00 s"
    assert ek.compare(before, before.assign(latency_s=0.5)).tiles()[1][1] == "−0.50 s"
