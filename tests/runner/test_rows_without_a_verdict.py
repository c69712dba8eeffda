"""A row that was never asked, and one whose check crashed, are known by their columns and not by their wording."""

import json
from pathlib import Path

import pytest

import evalkit as ek

ITEMS = [{"id": f"q{number}", "question": f"Question {number}?", "must": ["tea"]} for number in range(6)]


@pytest.fixture
def out_of_money():
    with pytest.warns(UserWarning):
        return ek.run_eval(lambda item: ek.Reply("tea", cost=1), ITEMS, max_cost=2, concurrency=1, name="short")


def test_rows_that_were_never_asked_are_marked_wherever_the_run_goes(out_of_money):
    reworded = out_of_money.assign(error=out_of_money.error.str.upper())
    ek.save_run(reworded, "run.jsonl")
    for run in (reworded, ek.load_run("run.jsonl"), ek.load_run("short"), ek.run_eval(reworded, ITEMS)):
        assert run.not_run.tolist() == [False] * 2 + [True] * 4
        assert ek.gate(run).result == "cannot tell"


def test_an_apps_own_error_blocks_however_it_is_worded():
    def app(item):
        raise ek.EvalkitError("not run: the job was cancelled")

    run = ek.run_eval(app, ITEMS)
    assert "not_run" not in run
    assert ek.gate(run).result == "blocked"


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_file_gets_the_mark_from_its_errors(out_of_money, version):
    old = out_of_money.assign(not_run="an item's field", error=[""] * 2 + ["not run: the run did not finish"] * 4)
    ek.save_run(old, "run.jsonl")
    header, rows = Path("run.jsonl").read_text().split("\n", 1)
    Path("run.jsonl").write_text(json.dumps(json.loads(header) | {"evalkit_run": version}) + "\n" + rows)
    run = ek.load_run("run.jsonl")
    assert run.not_run.tolist() == [False] * 2 + [True] * 4
    assert set(run.item_not_run) == {"an item's field"}


def test_an_answer_is_graded_again_after_a_checks_error_but_not_after_the_apps():
    def app(item):
        if item["id"] == "q0":
            raise ek.EvalkitError("the model could not decide: try later")
        return "tea"

    crashed = ek.run_eval(app, ITEMS, checks=lambda answer, item: 1 / 0)
    assert (crashed.error != "").all()
    again = ek.run_eval(crashed.assign(reason="reworded"), ITEMS)
    assert again.ok.tolist() == [False] + [True] * 5
    assert again.error[0] == crashed.error[0]
