"""Files of each stored format. Every later version must open them: never regenerate or edit them."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from support.runs import further_answers

import evalkit as ek

STORED = Path(__file__).parent.parent / "fixtures/format-1"
ANSWERS = ["Within 14 days, if unused.", "送料は1,550円です。", ""]


@pytest.fixture
def store():
    Path(".evalkit").mkdir()
    shutil.copy(STORED / "store.sqlite", ".evalkit")
    with contextlib.closing(sqlite3.connect(".evalkit/store.sqlite", isolation_level=None)) as connection:
        yield connection


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "yaml", "jsonl"])
def test_an_eval_set_still_pairs_with_its_baseline(suffix):
    items, baseline = ek.load_set(STORED / f"set.{suffix}"), ek.load_run(STORED / "run.jsonl")
    assert items[0]["must"] == ["14 days", ["unused", "unopened"]]
    assert items[1]["question"] == "=送料は？"
    assert (baseline.answer.tolist(), baseline.ok.tolist()) == (ANSWERS, [True, False, False])
    unnamed = [
        {key: value for key, value in item.items() if key != "id" or not value.startswith("q-")} for item in items
    ]
    assert ek.compare(baseline, ek.run_eval({}, unnamed)).n == 3


def test_labels():
    audit = ek.calibrate(ek.load_run(STORED / "run.jsonl"), ek.load_labels(STORED / "labels.jsonl"), check=None)
    assert audit.table.label.tolist() == [True, False]
    assert not any("left out" in note for note in audit.notes)


def test_the_history_and_the_cache(store):
    history = ek.list_runs()
    assert history[["name", "finished", "commit"]].to_numpy().tolist() == [["v1", True, "abc"]]
    saved = ek.load_run(STORED / "run.jsonl")
    pd.testing.assert_frame_equal(ek.load_run("v1")[saved.columns], saved)
    store.execute("UPDATE calls SET created = strftime('%s')")  # or they would have expired
    model = ek.Model("openai:m", base_url="http://127.0.0.1:18999/v1", prompt="Q: {{ question }}", temperature=0)
    assert ek.dry_run(model, ek.load_set(STORED / "set.jsonl")).cached == 2


def test_a_store_of_format_3_holds_the_answers_from_asking_again():
    Path(".evalkit").mkdir()
    shutil.copy(STORED.with_name("format-3") / "store.sqlite", ".evalkit")
    assert ek.list_runs()[["name", "repeats", "pass_rate"]].to_numpy().tolist() == [["old", 5, 1], ["new", 5, 0.9]]
    run = ek.load_run("new")
    assert (len(run), run.ok.mean(), list(further_answers(run).id)) == (10, 0.9, ["a"])
    assert ek.gate("new", "old").flaky == ["a"]


def test_a_chat_log():
    assert ek.monitor.daily(STORED / "chats.jsonl")[["n", "thumbs_down_rate"]].to_numpy().tolist() == [[2, 0.5]]


def test_a_newer_store_is_refused(store):
    store.execute("PRAGMA user_version = 999")
    with pytest.raises(ek.EvalkitError, match="newer evalkit"):
        ek.list_runs()


def test_a_column_of_format_1_is_not_taken_for_a_new_one():
    Path("old.jsonl").write_text((STORED / "run.jsonl").read_text("utf-8").replace('"topic"', '"reasoning"'), "utf-8")
    run = ek.load_run("old.jsonl")
    pd.testing.assert_frame_equal(run, ek.load_run(STORED / "run.jsonl").rename(columns={"topic": "item_reasoning"}))
    ek.save_run(run, "new.jsonl")
    pd.testing.assert_frame_equal(ek.load_run("new.jsonl"), run)


def test_a_run_of_format_1_is_graded_again_and_its_error_stays_one():
    run = ek.run_eval(ek.load_run(STORED / "run.jsonl"), ek.load_set(STORED / "set.jsonl"))
    assert (run.ok.tolist(), run.error[2]) == ([True, False, False], "HTTP 400: Too long.")


def test_a_run_of_format_2_holds_whole_replies():
    baseline = ek.load_run(STORED.with_name("format-2") / "run.jsonl")
    refund = {"name": "refund", "arguments": {"order": "KL-1"}}
    items = [
        {"id": "chat", "question": "Refund KL-1.", "expected_tools": [refund], "relevant": "refunds", "cluster": "a"},
        {"id": "thought", "question": "送料は？", "must": "550円", "must_not": "無料"},
    ]
    run = ek.run_eval(baseline, items, checks=["tool_calls", "retrieval"])
    assert run.failed.tolist() == baseline.failed.tolist() == ["", "must_not"]
    assert (run.metadata[0], run.reasoning[1], run.answer[1]) == ('{"refunded": true}', "無料？", "550円です。")
    assert ek.compare(baseline, run).n == 2


def test_saving_a_run_loses_no_other_file_and_stores_no_key(monkeypatch):
    secret = "made-up-secret-0123456789"
    monkeypatch.setenv("SHOP_TOKEN", secret)
    ek.save_set([{"question": "mine"}], "set.jsonl")
    with pytest.warns(UserWarning, match="set.bak.jsonl"):
        ek.save_run(pd.DataFrame({"id": ["a"], "ok": [True], "answer": [secret]}), "set.jsonl")
    assert secret not in Path("set.jsonl").read_text()
    assert ek.load_set("set.bak.jsonl")[0]["question"] == "mine"


def test_in_a_functions_run_of_format_2_blank_tools_still_mean_none():
    Path(".evalkit").mkdir()
    shutil.copy(STORED.with_name("format-2") / "function_store.sqlite", ".evalkit/store.sqlite")
    saved = ek.load_run(STORED.with_name("format-2") / "function_run.jsonl")
    ek.save_run(saved, "again.jsonl")
    items = [{"id": name, "question": "?"} for name in ("silent", "called")]
    for run in (saved, ek.load_run("bot"), ek.load_run("again.jsonl")):
        assert list(ek.run_eval(run, items, checks=[ek.rules.tool_not_called("refund")]).content) == ["pass", "fail"]


def test_a_challenge_of_format_3_gives_its_verdict_again():
    folder = STORED.with_name("format-3")
    baseline, run = ek.load_run(folder / "baseline.jsonl"), ek.load_run(folder / "run.jsonl")
    assert (set(baseline.best_accepted), set(baseline.git_commit)) == ({"", "5/5"}, {"22388cb821"})
    assert list(further_answers(run).id) == ["b"] * 4
    verdict = ek.gate(run, baseline=baseline)
    assert (verdict.result, len(verdict.reasons)) == ("blocked", 1)
    assert 'b (missing "14 days")' in verdict.reasons[0]
    items = [item | {"must": "days"} for item in ek.load_set(folder / "set.jsonl")]
    assert set(ek.run_eval(baseline, items).query("error != ''").id) == {"record"}  # it is still no text


def test_a_challenge_of_format_4_gives_its_verdict_again():
    folder = STORED.with_name("format-4")
    baseline, run = ek.load_run(folder / "baseline.jsonl"), ek.load_run(folder / "run.jsonl")
    assert (len(baseline), baseline.ok.all(), run.ok.tolist()) == (15, True, [True, False, True])
    assert set(further_answers(run).id) == {"returns"}
    verdict = ek.gate(run, baseline)
    assert (verdict.result, verdict.confirmed) == ("blocked", ["returns"])

    def judge(prompt):
        return '{"reason": "It says the same.", "score": 1}'

    items = ek.load_set(folder / "set.jsonl")
    assert ek.challenge(baseline, lambda item: item["expected"], items, judge=judge).passed


def test_an_unfinished_run_of_format_3_cannot_tell():
    run = ek.load_run(STORED.with_name("format-3") / "unfinished.jsonl")
    assert (run.not_run.tolist(), run.tools[0], ek.gate(run).result) == ([False, True], "[]", "cannot tell")


@pytest.mark.parametrize(("picture", "label"), [("white", True), ("black", False)])
def test_a_label_of_format_4_holds_for_its_picture(picture, label):
    folder = STORED.with_name("format-4")
    item = {"id": "a", "question": "Colour?", "image": str(folder / f"{picture}.png"), "must": "white"}
    labels = ek.load_labels(folder / "labels.jsonl")
    assert labels.tags.tolist() == [["white"], ["black"]]
    audit = ek.calibrate(ek.run_eval({"a": "White."}, [item]), labels, check=None)
    assert audit.table.label.tolist() == [label]
    assert "1 label left out" in str(audit)
