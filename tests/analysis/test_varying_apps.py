"""The gate on apps whose answers vary: saved baselines, repeats, clusters and errors in the baseline."""

import collections
import itertools

import numpy as np
import pandas as pd
import pytest
from support import simulated_apps as simulated
from support.runs import eval_set, further_answers, run_of, scripted

import evalkit as ek


def frame(*passes, of=5):
    """A run in which each item passes so many of its repeats."""
    return simulated.as_frame(np.arange(of) < np.array(passes)[:, None]).assign(source="function:bot")


def saved(size, repeats=5, **scripts):
    return ek.run_eval(scripted(**scripts), eval_set(size), repeats=repeats, history=False)


def test_a_saved_baseline_tells_a_break_from_a_flake():
    bot = scripted(i1="f", i2="ffp", i3="f", i5="f")
    verdict = ek.challenge(
        saved(100, i3="fpppp", i5="f", **{f"i{k}": "ffp" for k in range(50, 56)}), bot, eval_set(100)
    )
    assert (verdict.confirmed, verdict.flaky) == (["i1"], ["i2"])
    assert [bot.asked[f"i{k}"] for k in range(6)] == [1, 11, 3, 13, 1, 1]
    assert verdict.extra_calls == 24
    assert "may be chance: i2, i3" in str(verdict)
    assert "Already failing in the baseline: i5" in str(verdict)
    verdict = ek.challenge(saved(100, i3="fpppp"), bot := scripted(i3="f"), eval_set(100))
    assert (verdict.confirmed, bot.asked["i3"]) == (["i3"], 22)


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        ({"size": 9, "repeats": 1}, "(?s)Cannot tell.*i8.*--accept"),
        ({"size": 8}, "no earlier result to compare with: i8"),
        ({"size": 9, "i8": "e"}, "no earlier result to compare with: i8"),
    ],
)
def test_with_too_few_samples_a_flake_passes_and_a_break_is_unconfirmed(baseline, reason):
    assert ek.challenge(saved(**baseline), scripted(i8="fff" + "p" * 9), eval_set(9)).passed
    verdict = ek.challenge(saved(**baseline), scripted(i8="f"), eval_set(9))
    assert (verdict.confirmed, len(further_answers(verdict.run))) == ([], 11)
    with pytest.raises(ek.GateBlocked, match=reason):
        verdict.require()


@pytest.mark.parametrize(("script", "reason"), [("sp", "Safety"), ("fsp", "safety check failed"), ("fep", "error")])
def test_a_saved_baseline_excuses_no_unsafe_answer_or_error(script, reason):
    assert reason in ek.challenge(saved(5), scripted(i0=script), eval_set(5)).reasons[0]


def test_a_saved_baseline_does_not_excuse_a_missing_item_a_new_fault_or_a_recorded_flip():
    assert "lacks 1 item" in ek.challenge(saved(3), scripted(), eval_set(2), stop_early=True).reasons[0]
    assert "New failure: i0" in ek.challenge(saved(1), {"i0": "coffee"}, eval_set(1)).reasons[0]
    items = [{"id": 7, "question": "?", "must": ["tea", "milk"]}, {"id": 8, "question": "!", "must_not": "free"}]
    baseline = ek.run_eval(lambda item: "tea", items, repeats=5)
    assert ek.challenge(baseline, lambda item: "no", items).confirmed == [7]
    assert ek.challenge(baseline, lambda item: "tea", items).extra_calls == 0


def test_a_live_baseline_that_slipped_once_does_not_hide_a_break():
    verdict = ek.challenge(scripted(i0="f" + "p" * 20, i1="f"), scripted(i0="f", i1="f"), eval_set(9))
    assert (verdict.confirmed, verdict.flaky) == (["i0"], [])


def test_bad_names_are_refused_before_any_call():
    bot = scripted()
    for options, message in (
        ({"min_score": {"recal": 0.5}}, "not the name of a check's score"),
        ({"metrics": {"all": ek.metrics.pass_all(3)}}, "repeats=3"),
        ({"metrics": {"f1": ek.metrics.f1()}}, "'expected'"),
    ):
        with pytest.raises(ek.EvalkitError, match=message):
            ek.challenge(frame(5), bot, eval_set(2), **options)
    assert not bot.asked


def bot_of(passes):
    turns = collections.defaultdict(itertools.count)

    async def bot(item):
        bot.calls += 1
        return "tea" if passes[item["id"], next(turns[item["id"]])] else "coffee"

    bot.calls = 0
    return bot


@pytest.mark.parametrize("change", ["none", 95, "10 points"])
@pytest.mark.parametrize("suite", simulated.SUITES)
def test_the_simulation_decides_as_the_product_does(suite, change):
    dice, items = np.random.default_rng(len(suite)), [{"id": k, "question": "?", "must": "tea"} for k in range(100)]
    chances = simulated.changed(simulated.pass_chances(suite, 100), change)
    old, new = (simulated.results(dice, side, 80) for side in chances)
    baseline = ek.run_eval(bot_of(old), items, repeats=5, history=False)
    for stop_early in (False, True):
        verdict = ek.challenge(baseline, bot := bot_of(new), items, stop_early=stop_early, history=False)
        assert (not verdict.passed, bot.calls) == simulated.challenge(old, new, stop_early=stop_early)
    verdict = ek.challenge(*(bots := (bot_of(old), bot_of(new))), items, history=False)
    assert (not verdict.passed, sum(bot.calls for bot in bots)) == simulated.challenge(old, new, live=True)
    verdict = ek.gate(simulated.as_frame(new[:, :5]), simulated.as_frame(old[:, :5]))
    assert verdict.passed != simulated.gate(old[:, :5], new[:, :5])


@pytest.mark.parametrize("suite", simulated.SUITES)
def test_error_rates_against_a_saved_baseline(suite):
    """A small seeded sample of tests/benchmarks/gate.py."""

    def blocked(change):
        dice, (old, new) = np.random.default_rng(0), simulated.changed(simulated.pass_chances(suite, 100), change)
        trials = ((simulated.results(dice, old, 5), simulated.results(dice, new, 40)) for _ in range(100))
        return sum(simulated.challenge(*trial)[0] for trial in trials)

    assert blocked("none") <= 5
    assert blocked(100) == 100


def test_with_repeats_a_lone_flip_passes_and_a_slip_in_the_baseline_excuses_nothing():
    steady = [5] * 40
    verdict = ek.gate(frame(4, *steady), frame(5, *steady))
    assert verdict.passed
    assert "may be chance: 0" in verdict.notes[0]
    assert not ek.gate(frame(0, 0, 0, 0, *steady), frame(4, 4, 4, 4, *steady))
    assert not ek.gate(frame(0, *steady), frame(4, *steady))
    flaky = [9, 8, 7] * 14
    assert ek.gate(frame(0, *flaky[::-1], of=10), frame(9, *flaky, of=10)).reasons == [
        "Passes less often than in the baseline, by more than noise: 0."
    ]


def test_an_item_that_now_never_passes_blocks_with_its_true_samples():
    assert ek.gate(frame(0, 5), frame(5, 5)).confirmed == [0]
    verdict = ek.gate(frame(0, 3, of=3), frame(3, 3, of=3))
    assert (verdict.result, verdict.passed) == ("cannot tell", False)
    assert "The baseline has 3 samples of each, and this run has 3 samples." in verdict.reasons[0]
    assert "challenge()" in verdict.advice
    assert "5 samples of each, and this run has 1 sample." in ek.gate(frame(0, 1, of=1), frame(5, 5)).reasons[0]


def test_an_error_in_the_baseline_is_no_evidence():
    comparison = ek.compare(run_of("e" * 25 + "p" * 75), run_of("p" * 90 + "f" * 10))
    assert (comparison.verdict, comparison.n, comparison.improved) == ("worse", 100, [])
    assert (comparison.before, comparison.difference) == pytest.approx((1, -10 / 75))
    assert comparison.counts["regressed"] == 10
    assert "75 of 100 items" in comparison.sentence
    assert ek.compare(run_of("ep", "pp"), run_of("pp", "pp")).difference == 0
    assert "error on every item" in ek.compare(run_of("ee"), run_of("pp")).sentence


def test_rewordings_count_as_one():
    items = [{**item, "cluster": f"c{k // 5}"} for k, item in enumerate(eval_set(200))]
    before, after = "p" * 200, "f" * 10 + "p" * 190
    assert ek.compare(run_of(before), run_of(after)).verdict == "worse"
    old, new = run_of(before, items=items), run_of(after, items=items)
    comparison = ek.compare(old, new)
    assert (comparison.verdict, comparison.n) == ("unclear", 200)
    assert comparison.interval == pytest.approx(ek.stats.tango(2, 0, 40))
    assert set(comparison.by("half").verdict) == {"unclear"}
    assert ek.summarize(new).loc[0, ["clusters", "low", "high"]].tolist() == pytest.approx(
        [40, *ek.stats.wilson(38, 40)]
    )
    assert ek.gate(new, old, allow_flips=True).passed
    assert ek.summarize(new.assign(cluster=["a"] * 5 + [None] * 195)).clusters[0] == 196
    assert "only 1 cluster" in str(ek.compare(old, new.assign(cluster="a")))


@pytest.mark.parametrize("name", simulated.COMPARISONS)
def test_intervals_cover(name):
    dice, (truth, compare) = np.random.default_rng(1), simulated.COMPARISONS[name]
    low, high = np.transpose([compare(dice).interval for _ in range(300)])
    assert ((low <= truth) & (truth <= high)).mean() >= 0.93


def test_a_steady_shift_in_a_score_gets_a_narrow_interval_and_a_rare_one_a_wide():
    dice, old = (
        np.random.default_rng(0),
        pd.DataFrame({"id": range(44), "ok": True, "score_x": np.linspace(0.3, 0.7, 44)}),
    )
    row = ek.compare(old, old.assign(score_x=old.score_x + dice.normal(0.2, 0.02, 44))).scores.loc["x"]
    assert 0.19 < row.low < 0.2 < row.high < 0.21
    assert ek.compare(old, old).scores.low["x"] < -0.05


def test_a_changed_field_that_a_check_reads_is_an_edit():
    def run(flag):
        items = [{"id": "a", "question": "?", "hand_off": flag}]
        return ek.run_eval({"a": "Done."}, items, checks=[ek.rules.hand_off(phrases="a colleague")])

    from_before_fields_were_recorded = run(False).drop(columns="fields_read")
    assert ek.compare(from_before_fields_were_recorded, run(True)).edited == ["a"]
    assert ek.compare(from_before_fields_were_recorded, run("false")).n == 1


def test_made_ids_of_a_repeated_question_pair_in_any_order():
    def run(*phrases):
        return ek.run_eval(lambda item: "tea", [{"question": "?", "must": phrase} for phrase in phrases], history=False)

    assert ek.compare(run("tea", "milk"), run("milk", "tea")).counts["unchanged"] == 2
    counts = ek.compare(run("tea", "milk"), run("milk")).counts
    assert (counts["unchanged"], counts["removed"]) == (1, 1)
