"""What `challenge` asks beyond the first pass belongs to the run, and gives the same verdict later."""

import numpy as np
import pytest
from support.runs import eval_set, further_answers, scripted

import evalkit as ek

ITEMS = eval_set(20)


def priced(**scripts):
    bot = scripted(**scripts)

    async def answer(item):
        return ek.Reply(await bot(item), cost=0.25)

    return answer


@pytest.fixture
def baseline():
    return ek.run_eval(scripted(), ITEMS, repeats=5, history=False)


def test_every_answer_is_kept_and_paid_for_but_only_complete_passes_are_counted(baseline):
    verdict = ek.challenge(baseline, priced(i0="ff" + "p" * 9), ITEMS, name="new")
    run, passes = verdict.run, verdict.run.repeat.nunique()
    assert (verdict.result, verdict.flaky, len(further_answers(run))) == ("passed", ["i0"], 2)
    assert (passes, len(run), verdict.extra_calls) == (4, 80, 62)
    assert (run.ok.mean(), run.spent.sum()) == (79 / 80, 82 / 4)
    ek.save_run(run, "new.jsonl")
    for kept in (ek.load_run("new.jsonl"), ek.load_run("new")):
        assert kept[["id", "repeat", "ok", "further_answers"]].equals(run[["id", "repeat", "ok", "further_answers"]])
        assert ek.gate(kept, baseline).sentence == verdict.sentence
    totals, [listed] = ek.summarize(run).iloc[0], ek.list_runs().itertuples()
    assert (totals.n, totals.pass_rate, totals.spent) == (80, pytest.approx(79 / 80), 82 / 4)
    assert (listed.repeats, listed.pass_rate, listed.cost) == (4, 79 / 80, 82 / 4)
    assert ek.compare(baseline, run).difference == pytest.approx(-1 / 80)
    assert len(ek.run_eval(run, ITEMS)) == 80
    assert "2 answers from asking single items again" in ek.report(verdict, path="r.html").read_text("utf-8")


def test_five_passes_always_tell(baseline):
    flakes = {f"i{k}": "p" * k + "f" + "p" * 9 for k in (0, 2)}
    verdict = ek.challenge(baseline, scripted(**flakes), ITEMS)
    assert (verdict.result, len(verdict.run)) == ("passed", 100)
    assert ek.gate(verdict.run[verdict.run.repeat < 3], baseline).result == "cannot tell"


@pytest.mark.parametrize(("calls", "apart"), [(10, 0), (21, 1), (30, 10)])
def test_a_budget_that_runs_out_cannot_tell_and_loses_nothing(baseline, calls, apart):
    with pytest.warns(UserWarning, match="max_cost"):
        verdict = ek.challenge(baseline, priced(i0="ff" + "p" * 9), ITEMS, max_cost=calls / 4, concurrency=1)
    assert (verdict.result, len(verdict.run), verdict.run.spent.sum()) == ("cannot tell", 20, calls / 4)
    assert len(further_answers(verdict.run)) == apart
    assert "max_cost" in verdict.reasons[0]
    assert ek.gate(verdict.run, baseline).result == "cannot tell"


def test_a_floor_that_is_set_holds(baseline):
    assert (
        "Content checks passed on 19 of 20"
        in ek.challenge(baseline, scripted(i0="fpppp"), ITEMS, min_pass=1).reasons[0]
    )


def test_a_run_that_stops_early_is_in_the_history(baseline):
    verdict = ek.challenge(baseline, lambda item: "coffee", ITEMS, stop_early=True, name="lost")
    assert verdict.reasons[0].startswith("Stopped after 16 items")
    assert ek.gate("lost", baseline).reasons == verdict.reasons


def test_items_left_out_by_only_are_not_missing_but_deleted_ones_are(baseline):
    verdict = ek.challenge(baseline, scripted(), ITEMS, only=ek.sets.select(ITEMS, half=1))
    assert (verdict.passed, len(verdict.run), ek.gate(verdict.run, baseline).passed) == (True, 10, True)
    verdict = ek.challenge(baseline, scripted(), ITEMS[1:], only=ek.sets.select(ITEMS, half=1))
    assert verdict.reasons == ["The run lacks 1 item that the baseline has: i0."]
    assert not ek.gate(verdict.run, baseline)


def test_a_pass_says_what_it_could_have_missed_and_the_bound_holds(baseline):
    assert "a drop of up to 14 points could be missed" in ek.challenge(baseline, scripted(), ITEMS).sentence
    dice, chances = np.random.default_rng(0), np.linspace(0.5, 1, 40)[:, None]
    trials = ((dice.random((40, 5)) < chances, dice.random((40, 1)) < chances - 0.1) for _ in range(300))
    assert np.mean([ek.stats.Samples.of(*trial).largest_drop(0.95) >= 0.1 for trial in trials]) >= 0.93


def test_no_item_is_called_both_more_than_noise_and_chance(baseline):
    verdict = ek.gate(ek.run_eval(scripted(i1="f", i2="fp", i3="fp", i4="fp"), ITEMS, repeats=5), baseline)
    assert [str(verdict).count(f"i{k} ") + str(verdict).count(f"i{k}.") for k in range(1, 5)] == [1] * 4
    assert "may be chance" not in str(verdict)
