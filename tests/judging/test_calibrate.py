import json
import math

import numpy as np
import pandas as pd
import pytest
from support.labels import corrected_in_simulation, simulate
from support.runs import items

import evalkit as ek
from evalkit.engine.store._labels import LabelLog


def data_of(prompt):
    return json.loads(prompt.partition("\nDATA\n")[2])


def test_length_bias_is_measured_against_what_people_prefer():
    longer = pd.Series(["candidate"] * 60)
    result = ek.judging.preference(longer, longer, lengths=([5] * 60, [9] * 60))
    assert ek.judging.length_bias(result).found
    assert not ek.judging.length_bias(result, longer).found
    assert not ek.judging.position_bias(result).found


def test_consistency_across_repeats():
    scores = {"q0": iter([1, 1, 1]), "q1": iter([1, 0, 1])}
    judge = ek.judge("Kind?", lambda prompt: json.dumps({"score": next(scores[data_of(prompt)["answer"]])}))
    habit = ek.judging.consistency(ek.run_eval({"i0": "q0", "i1": "q1"}, items(2), checks=[judge], repeats=3))
    assert (habit.share, habit.n) == (0.5, 2)


def scored_run(scores):
    judge = ek.judge(
        "Kind?",
        lambda prompt: json.dumps(
            {"reason": "So.", "score": data_of(prompt)["question"] and scores[int(data_of(prompt)["question"][1:])]}
        ),
    )
    return ek.run_eval({f"i{k}": f"q{k}" for k in range(len(scores))}, items(len(scores)), checks=[judge])


def test_calibrate():
    run = scored_run([0.9, 0.8, 0.6, 0.2, 0.9, None])
    result = ek.calibrate(run, {"i0": True, "i1": True, "i2": False, "i3": False, "i5": True})
    assert result.confusion.to_numpy().tolist() == [[2, 0], [1, 1]]
    assert (result.agreement, result.kappa, result.false_pass_rate, result.best_threshold) == (0.75, 0.5, 0.5, 0.8)
    assert result.disagreements.why.to_dict() == {"i2": "So."}
    assert "5 of 6 scored" in str(result)
    assert ek.calibrate(run, result.table.label, threshold=0.8).agreement == 1


def test_few_or_one_sided_labels_give_a_wide_interval():
    judged = pd.Series([True] * 700 + [False] * 300)
    low, high = ek.calibrate(judged, judged[[0, 999]]).interval
    assert high - low > 0.6
    one_class = ek.calibrate(judged, judged[:50], sampled="random")
    assert one_class.interval[0] < 0.7
    assert one_class.interval[1] == 1
    assert math.isnan(one_class.false_pass_rate)


@pytest.mark.parametrize(
    ("labels", "message"), [({0: "fail"}, "True and False"), ({9: True}, "not judged: 9"), ({}, "No answer")]
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.calibrate(pd.Series([True]), labels)


def test_labels_come_from_a_spreadsheet_too(tmp_path):
    (tmp_path / "labels.csv").write_text("ID;Label\ni0;Pass\ni1;NO\ni2;\n")
    assert ek.load_labels("labels.csv").set_index("id").label.to_dict() == {"i0": True, "i1": False, "i2": None}
    (tmp_path / "labels.csv").write_text("id,label\ni0,maybe\n")
    with pytest.raises(ek.EvalkitError, match="labels.csv.*2.*maybe"):
        ek.load_labels("labels.csv")
    with pytest.raises(ek.EvalkitError, match="not a labels file"):
        ek.save_set(items(1), "set.jsonl")
        ek.widgets.label(scored_run([1]), "set.jsonl")


def test_one_criterion_can_be_calibrated():
    judge = ek.judge(["Kind.", "Short."], lambda prompt: json.dumps({"score": int("Kind." in prompt)}))
    run = ek.run_eval({"i0": "q0"}, items(1), checks=[judge])
    assert [ek.calibrate(run, {"i0": True}, check=f"judge_part{k}").raw_rate for k in (1, 2)] == [1, 0]


def test_balanced_labels_give_no_rate_until_the_advice_is_followed():
    judged, truth = (pd.Series(values) for values in simulate(np.random.default_rng(1), 0.9, 5000))
    labels = truth.groupby(truth).head(50)
    refused = ek.calibrate(judged, labels)
    assert math.isnan(refused.corrected_rate)
    assert "no corrected rate" in refused.html()
    assert 'sampled="by_label"' in refused.notes[0]
    result = ek.calibrate(judged, labels, sampled="by_label")
    assert result.interval[0] < 0.9 < result.interval[1]
    assert result.corrected_rate == pytest.approx(0.9, abs=0.06)
    with pytest.raises(ek.EvalkitError, match="by_verdict"):
        ek.calibrate(judged, labels, sampled="balanced")


@pytest.mark.parametrize("sampled", ["random", "by_verdict", "by_label"])
def test_a_correction_carries_over_to_other_traffic(sampled):
    dice = np.random.default_rng(2)
    (judged, truth), (later, _) = (map(pd.Series, simulate(dice, rate, 20_000)) for rate in (0.8, 0.5))
    labels = (
        truth[:2000] if sampled == "random" else truth.groupby(truth if sampled == "by_label" else judged).head(1000)
    )
    result = ek.calibrate(judged, labels, sampled=sampled, apply_to=later)
    assert (result.judged, result.raw_rate) == (20_000, later.mean())
    assert result.corrected_rate == pytest.approx(0.5, abs=0.04)
    assert result.false_pass_rate == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("sampled", ["random", "by_verdict", "by_label"])
def test_the_carried_interval_covers(sampled):
    bias, coverage, _ = corrected_in_simulation(sampled, 0.9, trials=100)
    assert abs(bias) < 0.03
    assert coverage >= 0.9


def test_a_judge_that_tells_nothing_corrects_nothing():
    judged = pd.Series([True, False] * 20)
    result = ek.calibrate(judged, pd.Series([True, True, False, False] * 10), sampled="by_label")
    assert math.isnan(result.corrected_rate)
    assert "at least as often as good ones" in result.notes[0]


def test_labels_of_failures_alone_are_no_random_sample():
    run = scored_run([0.9] * 4 + [0.1] * 4)
    log = LabelLog("labels.jsonl")
    log.add("i7", "", "fail", reviewer="one", sampled="failures")
    labels = ek.load_labels(log.path)
    assert math.isnan(ek.calibrate(run, labels).corrected_rate)
    assert "failures alone" in ek.calibrate(run, labels).notes[0]
    assert "judge passed too" in ek.calibrate(run, labels, sampled="by_verdict").notes[0]
    log.add("i0", "", "pass", reviewer="one")
    assert ek.calibrate(run, ek.load_labels(log.path), sampled="by_verdict").corrected_rate == 0.5


def votes(reviewer, marks, note=""):
    labels = [{"p": True, "f": False}.get(mark) for mark in marks]
    return pd.DataFrame(
        {"id": [f"i{k}" for k in range(len(marks))], "label": labels, "reviewer": reviewer, "note": note}
    )


def test_reviewers_vote_in_any_order():
    run = scored_run([0.9, 0.9, 0.1, 0.1, 0.9])
    labels = pd.concat([votes("one", "ppfpp"), votes("two", "pfff", "curt"), votes("three", "pp-"), votes("one", "p")])
    result = ek.calibrate(run, labels)
    assert result.table.label.to_dict() == {"i0": True, "i1": True, "i2": False, "i4": True}
    assert result.reviewer_agreement == pytest.approx((1 + 1 / 3 + 1 + 0) / 4)
    assert result.reviewer_disagreements[["passed_by", "failed_by", "notes", "answer"]].to_numpy().tolist() == [
        ["one | three", "two", "two: curt", "q1"],
        ["one", "two", "two: curt", "q3"],
    ]
    for seed in range(3):
        again = ek.calibrate(run, labels.sample(frac=1, random_state=seed))
        assert str(again) == str(result)
        assert again.reviewer_disagreements.equals(result.reviewer_disagreements)


@pytest.mark.parametrize("names", [("one", "two"), ("", "")])
def test_two_reviewers_who_never_agree_favour_neither(names):
    result = ek.calibrate(scored_run([0.9] * 6), pd.concat([votes(names[0], "pppppp"), votes(names[1], "ffffff")]))
    assert (result.corrected_rate, result.reviewer_agreement, len(result.reviewer_disagreements)) == (0.5, 0, 6)
    assert "between reviewers" in result.html()


def test_of_an_items_repeats_the_labelled_one_counts():
    run = pd.concat([scored_run([0.9, 0.9]), scored_run([0.1, 0.1]).assign(repeat=1, answer="other")]).assign(run="r")
    pd.DataFrame({"id": ["i1"], "label": "fail", "answer": "other"}).to_csv("labels.csv")
    assert ek.calibrate(run, ek.load_labels("labels.csv")).table.score.to_dict() == {"i1": 0.1}


def repeated(verdicts, truths):
    """A run with a row for each cell of `verdicts` (items by repeats), and a label on each of its answers."""
    answers = pd.DataFrame([{"id": f"i{k}", "repeat": r, "answer": f"{k}.{r}"} for k, r in np.ndindex(verdicts.shape)])
    judge = ek.as_check(lambda answer, item: verdicts[tuple(map(int, answer.split(".")))], name="judge")
    answers.assign(label=truths.ravel()).to_csv("labels.csv")
    return ek.run_eval(answers, items(len(verdicts)), checks=[judge], history=False), ek.load_labels("labels.csv")


def test_every_labelled_answer_of_an_item_counts():
    result = ek.calibrate(*repeated(np.ones((20, 3), bool), np.tile([True, False, False], (20, 1))))
    assert (result.labelled, result.judged, result.agreement) == (60, 60, pytest.approx(1 / 3))


@pytest.mark.parametrize("sampled", ["random", "by_label"])
def test_copies_of_an_items_answer_do_not_narrow_the_interval(sampled):
    dice = np.random.default_rng(0)
    truths = dice.random((60, 1)) < 0.6
    verdicts = truths ^ (dice.random((60, 1)) < 0.15)
    once, five = (ek.calibrate(*repeated(verdicts.repeat(k, 1), truths.repeat(k, 1)), sampled=sampled) for k in (1, 5))
    assert five.interval == pytest.approx(once.interval, abs=0.01)


def test_labels_for_other_items_are_left_out_with_a_note():
    result = ek.calibrate(scored_run([0.9, 0.1]), {"i0": True, "i1": False, "i7": True})
    assert result.labelled == 2
    assert "1 label left out, for ids that were not judged: i7" in str(result)


def test_reviewers_are_compared_with_no_judge():
    labels = pd.concat([votes("one", "ppff"), votes("two", "ppfp")])
    result = ek.calibrate(None, labels)
    assert (result.reviewer_agreement, list(result.reviewer_disagreements.index)) == (0.75, ["i3"])
    assert all("75.0%" in shown for shown in (str(result), result.html()))
    assert ek.calibrate(scored_run([0.9, 0.9, 0.1, None]), labels).reviewer_agreement == 0.75


def test_failure_modes_count_each_answer_once():
    one = votes("one", "fffp-").assign(tags=[["rude", "slow"], ["rude"], [], [], []])
    labels = pd.concat([one, votes("two", "f").assign(tags="Rude")])
    table = ek.judging.failure_modes(labels)
    assert table.answers.to_dict() == {"rude": 2, "slow": 1, "(no tag)": 1}
    assert table.loc["rude"].tolist() == [2, 4, 0.5, *ek.stats.wilson(2, 4), "answers"]
    assert table.equals(ek.judging.failure_modes(labels[::-1]))
    assert ek.judging.failure_modes(labels.assign(sampled="failures")).loc["rude", "of"] == 3
    assert ek.plots.failure_modes(table).layout.yaxis.ticktext[0] == "rude (2)"
    assert "No failure" in ek.plots.failure_modes(ek.judging.failure_modes(labels[:0])).layout.title.text


def test_it_opens_with_both_error_rates_and_says_when_the_judge_is_no_better_than_chance():
    labels = pd.Series([True] * 60 + [False] * 40)
    good = ek.calibrate(labels ^ labels.index.isin([0, 1, 2, 98, 99]), labels)
    opening = "The judge passes 5.0% of 40 bad answers (1.4% to 16.5%), and fails 5.0% of 60 good answers (1.7% to 13.7%). In all"
    assert str(good).startswith(opening)
    assert "no better than chance" in str(ek.calibrate(labels | True, labels)).splitlines()[0]
    dice = np.random.default_rng(0)
    coins = [ek.calibrate(pd.Series(dice.random(100) < 0.7), labels).sentence for _ in range(40)]
    assert sum("no better than chance" in sentence for sentence in coins) >= 37
