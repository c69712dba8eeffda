"""`run_matrix(stop_early=True)`, and how a stopped run shows everywhere."""

import collections
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.races import equal_in_clusters, race, related_runs, wins_the_large_clusters

import evalkit as ek
from evalkit.stats import evidence_of_lead

ITEMS = [{"id": k, "question": f"q{k}", "must": "tea", "half": k % 2} for k in range(200)]


def bot(passes, cost=0.001):
    """Make a bot that passes the items for which `passes(id)` is true."""

    async def answer(item):
        answer.asked[item["id"]] += 1
        return ek.Reply("tea" if passes(item["id"]) else "coffee", cost=cost)

    answer.asked = collections.Counter()
    return answer


@pytest.fixture
def bots():
    return {
        "cheap": bot(lambda k: k % 5 < 2, cost=0.0001),
        "best": bot(lambda k: k % 10 != 9),
        "close": bot(lambda k: k % 10 != 9 and k != 0, cost=0.0005),
    }


@pytest.fixture
def matrix(bots):
    return ek.run_matrix(bots, ITEMS, stop_early=True)


def asked_of(matrix, name):
    return int((matrix.run == name).sum())


def test_a_clear_loser_is_asked_no_more_and_the_rest_finish(bots, matrix):
    cheap = matrix[matrix.run == "cheap"]
    assert 16 <= len(cheap) <= 64
    assert sorted(bots["cheap"].asked.elements()) == list(cheap.id) != list(range(len(cheap)))
    assert (set(cheap.stopped_after), set(cheap.stopped_by)) == ({len(cheap)}, {"best"})
    for name in ("best", "close"):
        assert sorted(bots[name].asked.elements()) == list(matrix.id[matrix.run == name]) == list(range(200))
    assert set(matrix.stopped_by[matrix.run != "cheap"]) == {""}
    assert set(matrix.error) == {""}


def test_with_no_loser_it_gives_what_a_plain_matrix_does(bots):
    del bots["cheap"]
    early, plain = (ek.run_matrix(bots, ITEMS, stop_early=flag).drop(columns="latency_s") for flag in (True, False))
    pd.testing.assert_frame_equal(early, plain)


def test_a_stopped_run_is_the_same_from_the_history_and_from_a_file(matrix):
    cheap = matrix[matrix.run == "cheap"].reset_index(drop=True)
    pd.testing.assert_frame_equal(ek.load_run("cheap"), cheap, check_dtype=False)
    ek.save_run(matrix, "matrix.jsonl")
    pd.testing.assert_frame_equal(ek.rank("matrix.jsonl"), ek.rank(["cheap", "best", "close"]))
    listed = ek.list_runs().set_index("name").loc["cheap"]
    assert (listed["items"], listed.pass_rate, listed.stopped_by) == (len(cheap), cheap.ok.mean(), "best")
    assert not listed.finished


def test_a_stopped_function_can_be_finished_with_no_item_asked_twice(bots, matrix):
    run = ek.run_eval(bots["cheap"], ITEMS, name="cheap", resume=True)
    assert (len(run), "stopped_by" in run) == (200, False)
    assert sorted(bots["cheap"].asked.elements()) == list(range(200))


def test_tables_plots_and_views_show_where_it_stopped(matrix):
    asked = asked_of(matrix, "cheap")
    said = f"topped after {asked} items"
    ranked = ek.rank(matrix)
    assert list(ranked.run) == ["best", "close", "cheap"]
    assert (list(ranked.best_rank), ranked.stopped_after[2]) == ([1, 1, 3], asked)
    for by in (None, "half"):
        totals = ek.summarize(matrix, by)
        assert [said in note for note in totals.note] == list(totals.run == "cheap")
        assert said in ek.plots.pass_rates(matrix, by).to_json()
    assert said in ek.plots.rank(matrix).to_json()
    assert said in ek.plots.frontier(ek.costs.frontier(matrix, baseline="best")).to_json()
    view = ek.widgets.compare(matrix)
    assert (view.head["shown"], len(view.filtered)) == (["best", "close", "cheap"], 200)
    assert said in view.head["top"]
    assert "removed" not in view.head["show"]
    for suffix in ("md", "html"):
        assert said in Path(ek.report(matrix, path=f"report.{suffix}")).read_text("utf-8")


def test_it_is_compared_on_the_items_that_it_was_asked(matrix):
    for sides, verdict in ((("best", "cheap"), "worse"), (("cheap", "best"), "better")):
        comparison = ek.compare(*sides)
        assert (comparison.n, comparison.verdict) == (asked_of(matrix, "cheap"), verdict)
        assert comparison.added == comparison.removed == []
        assert "Stopped after" in str(comparison)


def test_it_is_never_gated_as_complete(matrix):
    for baseline in (None, "best"):
        assert "Stopped after" in ek.gate("cheap", baseline, min_pass=0, allow_flips=True).reasons[0]
    with pytest.raises(ek.EvalkitError, match="Stopped after"):
        ek.gate("best", "cheap")


def test_frontier_never_chooses_it_and_says_that_it_may_be_worth_finishing(matrix):
    result = ek.costs.frontier(matrix, baseline="best", margin=0.9)
    assert (result.choice, result.table.verdict["cheap"], result.cheapest_above(0.01)) == ("close", "stopped", "close")
    assert "cheap: it costs 90.0% less, which may be worth a small loss" in str(result)
    assert "missing" not in str(result)
    assert ek.widgets.frontier(result)
    verdicts = ek.costs.frontier(matrix, baseline="cheap").table.verdict
    assert list(verdicts) == ["baseline", "within", "not shown"]


def test_errors_stop_no_run_and_do_not_help_one():
    def outage(k):
        if k % 2:
            raise ConnectionError("down")
        return True

    matrix = ek.run_matrix({"down": bot(outage), "up": bot(lambda k: k % 10)}, ITEMS, stop_early=True)
    assert len(matrix) == 400


def test_recorded_answers_are_never_cut_and_can_beat_a_live_run():
    recorded = {"today": dict.fromkeys(range(200), "tea"), "old": dict.fromkeys(range(200), "coffee")}
    matrix = ek.run_matrix({**recorded, "new": bot(lambda k: False)}, ITEMS, stop_early=True, repeats=2)
    assert [asked_of(matrix, name) for name in ("today", "old", "new")] == [400, 400, 32]


def test_repeats_of_an_item_are_no_further_evidence():
    bots = {"even": bot(lambda k: k % 2 == 0), "odd": bot(lambda k: k % 2 == 1)}
    for seed in range(5):
        matrix = ek.run_matrix(bots, ITEMS[:40], stop_early=True, repeats=20, seed=seed, history=False)
        assert "stopped_by" not in matrix


def test_one_budget_covers_all_the_batches(bots):
    with pytest.warns(UserWarning, match="max_cost"):
        matrix = ek.run_matrix(bots, ITEMS, stop_early=True, max_cost=0.15)
    assert 0.14 < matrix.spent.sum() <= 0.15 + 1e-9
    assert set(matrix.error[matrix.run == "cheap"]) == {""}
    assert matrix.error[matrix.run == "best"].str.startswith("not run").any()


def test_models_race_through_the_cache(server):
    server.reply = lambda call: "tea" if "Be right" in str(call.body) else "coffee"
    models = {name: server.model(system=name) for name in ("Be right", "Be wrong")}
    for _ in range(2):
        matrix = ek.run_matrix(models, ITEMS[:60], stop_early=True)
        assert len(matrix) == len(server.calls) == 60 + 16


def test_the_evidence_is_that_of_challenge_on_single_samples():
    first, second = related_runs(np.random.default_rng(0), [0.8, 0.6], 100).astype(int)
    ones = np.ones(100, int)
    shared = ek.stats.Samples(first, ones, second, ones).evidence_of_drop()
    assert evidence_of_lead(first - second, np.arange(100)) == pytest.approx(shared)


@pytest.mark.parametrize(
    "make",
    [lambda dice: (related_runs(dice, [0.7] * 4, 200), None), lambda dice: equal_in_clusters(dice, 4, 60, 5)],
    ids=["items", "clusters"],
)
def test_equal_runs_are_rarely_stopped(make):
    dice = np.random.default_rng(0)
    assert np.mean([race(*make(dice), seed=seed).min() < 1 for seed in range(100)]) <= 0.05


def test_the_best_run_goes_on_though_it_loses_most_clusters():
    dice = np.random.default_rng(0)
    assert all(race(*wins_the_large_clusters(dice), seed=seed)[0] == 1 for seed in range(20))


def test_it_finds_the_best_of_14_real_models_with_15_percent_of_the_calls(shared):
    table = pd.read_csv(shared / "realdata/graders/models.csv", index_col="id")
    results, best = table.to_numpy(bool).T, table.mean().argmax()
    asked = np.array([race(results, seed=seed) for seed in range(21)])
    assert (asked[:, best] == 1).all()
    assert np.median(asked.mean(axis=1)) <= 0.15
    items = [{"id": k, "question": "?", "must": "tea"} for k in table.index]
    bots = {name: bot(table[name].to_dict().get) for name in table}
    matrix = ek.run_matrix(bots, items, stop_early=True, history=False)
    assert [each.asked.total() for each in bots.values()] == list((1000 * asked[0]).round())
    assert ek.rank(matrix).run[0] == table.columns[best]
