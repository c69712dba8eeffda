"""Metrics, ranks, and verdicts on scores."""

import json

import numpy as np
import pandas as pd
import pytest
from support.runs import eval_set, run_of
from support.simulated_apps import as_frame, classifier_run, scored_run

import evalkit as ek
from evalkit import metrics

F1 = {"f1": metrics.f1()}


def test_pass_k_on_tau_bench(shared):
    lines = (shared / "realdata/taubench/gpt-4o-airline.jsonl").read_text("utf-8").splitlines()
    run = pd.DataFrame({"id": trial["task_id"], "ok": trial["reward"] == 1} for trial in map(json.loads, lines))
    assert [round(metrics.pass_all(k)(run), 3) for k in (1, 2, 3, 4)] == [0.420, 0.273, 0.220, 0.200]
    assert [metrics.pass_any(k)(run) for k in (1, 4)] == pytest.approx([0.42, run.groupby("id").ok.any().mean()])
    with pytest.raises(ek.EvalkitError, match="repeats=5"):
        metrics.pass_all(5)(run)


def test_classifier_metrics_equal_scikit_learns_on_banking77(shared):
    from sklearn import metrics as reference
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    train, test = (pd.read_csv(shared / f"realdata/banking77/{name}.csv") for name in ("train", "test"))
    guesses = make_pipeline(CountVectorizer(), MultinomialNB()).fit(train.text, train.category).predict(test.text)
    items = [{"id": row.Index, "question": row.text, "expected": row.category} for row in test.itertuples()]
    run = ek.run_eval(dict(enumerate(map(str, guesses))), items, checks=["equals"])
    assert metrics.f1()(run) == pytest.approx(reference.f1_score(test.category, guesses, average="macro"))
    table = metrics.confusion(run)
    assert (table.to_numpy() == reference.confusion_matrix(test.category, guesses, labels=table.index)).all()
    labels = list(table.index[::19])
    precisions, recalls, *_ = reference.precision_recall_fscore_support(
        test.category, guesses, labels=labels, average=None
    )
    assert [metrics.precision(label)(run) for label in labels] == pytest.approx(precisions)
    assert [metrics.recall(label)(run) for label in labels] == pytest.approx(recalls)
    assert "20 most confused of 77" in ek.plots.confusion(run).layout.title.text


def test_labels_are_read_as_equals_reads_them_and_the_rest_is_wrong():
    cases = [("Tea", "**tea**."), ("Tea", "no idea"), ("Tea", None), (["Tea", "Cup"], "cup"), ("Cup", "tea"), (5, "5")]
    items = [{"id": k, "question": "?", "expected": expected} for k, (expected, _) in enumerate(cases)]
    run = ek.run_eval({k: answer for k, (_, answer) in enumerate(cases)}, items, checks=["equals"])
    table = metrics.confusion(run)
    assert list(table.columns) == ["5", "Cup", "Tea", "(other)", "(error)"]
    assert table.to_numpy().tolist() == [[1, 0, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 1]]
    assert np.trace(table) == run.ok.sum()
    assert (metrics.precision("tea")(run), metrics.recall("TEA")(run), metrics.recall(5)(run)) == (1 / 2, 1 / 3, 1)
    assert metrics.f1()(run) == pytest.approx((1 + 2 / 3 + 2 / 5) / 3)
    with pytest.raises(ek.EvalkitError, match="Did you mean 'Tea'"):
        metrics.recall("teas")(run)


def test_summaries_give_metrics_and_scores_their_intervals():
    run = classifier_run(np.random.default_rng(0), 200, 4).assign(
        half=np.arange(200) // 100, score_x=np.linspace(0, 2, 200)
    )
    table = ek.summarize(run, by="half", metrics=F1 | {"own": lambda part: part.ok.mean()})
    assert table.f1[0] == pytest.approx(metrics.f1()(run[:100]))
    assert ((table.low_f1 < table.f1) & (table.f1 < table.high_f1)).all()
    assert table[["low_own", "high_own"]].to_numpy() == pytest.approx(table[["low", "high"]].to_numpy(), abs=0.03)
    assert (table.low_x[0], table.high_x[0]) == pytest.approx((0.44, 0.555), abs=0.005)
    assert ek.summarize(run[run.ok][:20], metrics=F1).low_f1[0] < 0.9
    copies = pd.concat([run.assign(id=run.id + 200 * k, cluster=run.id) for k in range(9)])
    assert ek.summarize(copies, metrics=F1).low_f1[0] == pytest.approx(
        ek.summarize(run, metrics=F1).low_f1[0], abs=0.015
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([metrics.f1()], "maps names"),
        ({"f": metrics.f1}, "call it first"),
        ({"n": metrics.f1()}, "another"),
        ({"f": lambda run: "0.9"}, "must return a number"),
    ],
)
def test_bad_metrics_are_refused(given, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.summarize(run_of("pf"), metrics=given)


def test_a_users_metric_gets_the_verdict_of_the_same_built_in_one():
    old, new = (as_frame(np.random.default_rng(1).random((40, 2)) < rate) for rate in (0.9, 0.6))
    own = {"own": lambda run: run.groupby("id").ok.all().mean(), "built_in": metrics.pass_all(2)}
    scores = ek.compare(old, new, metrics=own).scores
    assert list(scores.verdict) == ["worse", "worse"]
    assert scores.difference["own"] == pytest.approx(scores.difference["built_in"])
    assert scores.low["own"] == pytest.approx(scores.low["built_in"], abs=0.06)


def test_a_metric_leaves_out_the_items_on_which_the_baseline_had_an_error():
    scores = ek.compare(run_of("epp", "ppp"), run_of("ppf", "ppp"), metrics={"both": metrics.pass_all(2)}).scores
    assert scores.loc["both", ["n", "before", "after"]].tolist() == [2, 1, 0.5]


def test_a_few_flips_do_not_make_a_metric_clearly_worse():
    old = classifier_run(np.random.default_rng(0), 100, 4, accuracy=1)
    new = old.assign(answer=old.answer.mask(old.id < 5, "no"), ok=old.id >= 5)
    assert ek.compare(old, new, metrics=F1).scores.verdict["f1"] == "unclear"
    assert ek.compare(old, old, metrics=F1).scores.p_value["f1"] == 1


def test_a_reversed_ranking_is_in_the_headline_and_blocks():
    def run(order):
        items = [{"id": k, "question": "?", "relevant": [f"d{k % 3}"]} for k in range(30)]
        reply = ek.Reply("See the pages.", sources=[{"id": f"d{k}"} for k in range(10)[::order]])
        return ek.run_eval(dict.fromkeys(range(30), reply), items, checks=[ek.rules.retrieval(k=10)])

    comparison = ek.compare(run(1), run(-1))
    assert (comparison.verdict, comparison.rate_verdict) == ("worse", "unclear")
    assert "retrieval_mrr went from 0.611 to 0.112" in comparison.sentence
    assert "retrieval_mrr" in ek.gate(run(-1), run(1)).reasons[0]
    assert ek.gate(run(1), run(-1)).passed
    assert ek.gate(run(-1), run(1), directions=dict.fromkeys(comparison.worse_scores)).passed
    assert ek.gate(run(1), min_score={"retrieval_mrr": 0.6}).passed
    assert ek.gate(run(-1), min_score={"retrieval_mrr": 0.6}).reasons == [
        "retrieval_mrr is 0.112, under its floor of 0.6."
    ]
    with pytest.raises(ek.EvalkitError, match="retrieval_mrr"):
        ek.gate(run(1), min_score={"mrr": 0.6})


def test_a_measure_and_its_parts_have_no_direction_and_an_unscored_floor_blocks():
    def size(answer, item):
        return ek.Outcome(score=len(answer), parts={"words": ek.Outcome(score=len(answer.split()))})

    old, new = (
        ek.run_eval(dict.fromkeys([f"i{k}" for k in range(20)], text), eval_set(20), checks=[size])
        for text in ("tea for two", "tea")
    )
    assert ek.gate(new, old).passed
    assert "no value" in ek.gate(new.assign(score_size=np.nan), min_score={"size": 1}).reasons[0]


def test_a_lost_class_blocks_even_with_allow_flips():
    dice = np.random.default_rng(2)
    old, new = classifier_run(dice, 300, 15), classifier_run(dice, 300, 15, accuracy=0.86)
    assert ek.gate(new, old, allow_flips=True, metrics=F1).passed
    lost = new.assign(ok=new.ok & (new.expected != "c3"), answer=new.answer.replace("c3", "c4"))
    [reason] = ek.gate(lost, old, allow_flips=True).reasons
    assert reason.startswith("The 20 items that expect 'c3' fell from 85.0% to 0.0%")
    assert "under its floor" in ek.gate(lost, min_pass=0, metrics=F1, min_score={"f1": 0.85}).reasons[0]


def test_unchanged_systems_are_seldom_blocked_on_scores_metrics_or_classes():
    """A small seeded sample of tests/benchmarks/scores.py."""
    dice = np.random.default_rng(3)
    pairs = [[classifier_run(dice, 200, 5) for _ in range(2)] for _ in range(20)]
    pairs += [[scored_run(dice, 50) for _ in range(2)] for _ in range(20)]
    verdicts = [ek.gate(new, old, allow_flips=True, metrics=F1 if "expected" in new else None) for old, new in pairs]
    assert sum(not verdict for verdict in verdicts) <= 2


def test_rank_gives_the_ranks_that_paired_tests_allow():
    letters = {"weak": "f" * 30 + "p" * 20, "best": "p" * 50, "close": "ff" + "p" * 48, "down": "e" * 40 + "p" * 10}
    matrix = pd.concat([run_of(text).assign(run=name) for name, text in letters.items()])
    table = ek.rank(matrix)
    assert list(table.columns) == ["run", "pass_rate", "low", "high", "best_rank", "worst_rank"]
    assert table[["run", "best_rank", "worst_rank"]].to_numpy().tolist() == [
        ["best", 1, 3],
        ["close", 1, 3],
        ["weak", 3, 4],
        ["down", 1, 4],
    ]
    assert list(ek.rank(matrix.assign(cluster=matrix.half)).best_rank) == [1] * 4
    assert ek.rank(run_of("pf")).worst_rank.tolist() == [1]
    assert ek.plots.rank(matrix).layout.yaxis.ticktext[0] == "best (100.0%)"


@pytest.mark.parametrize(("said", "expected"), [("{}.0", "{}"), ("{}", "{}.00")])
def test_labels_that_are_equal_as_numbers_are_one_class(said, expected):
    eval_set = [{"id": k, "question": "?", "expected": expected.format(k)} for k in (0, 1, 10)]
    run = ek.run_eval({k: said.format(k) for k in (0, 1, 10)}, eval_set, checks=["equals"])
    assert run.ok.all()
    assert (ek.metrics.f1()(run), len(ek.metrics.confusion(run))) == (1, 3)
