"""The workbench, with only its settings changed, on sheets and apps of a user's own."""

import _thread
import csv
import json
import random
import re
import time
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT
from support.cells import code_cells, run_cell

import evalkit as ek
from evalkit.course.workbench import most_answers

CELLS = [cell.source for cell in code_cells(ROOT / "notebooks/workbench.ipynb")]
SHEET = [
    ["Customer asks", "Key facts", "Bot v1", "Bot v2"],
    ["When do you open?", "9:00", "We open at 9:00.", "Banana."],
    ["Is there parking?", "free", "Parking is free.", "Parking is free."],
]
MINE = {"FILE": "mine.csv", "COLUMNS": {"Customer asks": "question"}, "OLD": "Bot v1", "NEW": "Bot v2"}
WITH_FACTS = MINE | {"COLUMNS": {"Customer asks": "question", "Key facts": "must"}}


def write_sheet(rows, name="mine.csv"):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(autouse=True)
def sheet(own_folder):
    write_sheet(SHEET)


def workbench(settings, names=None, cells=CELLS):
    """Run the cells, and give their names, with what they printed as `shown` and the report's text as `page`."""
    names = {} if names is None else names
    names["shown"] = ""
    for source in cells:
        names["shown"] += run_cell(source, names)
        if source.startswith("FILE = "):
            assert settings.keys() <= names.keys()
            names |= settings
    names["page"] = (names["results"] / "report.html").read_text("utf-8")
    assert "teapot" not in names["page"]
    return names


@pytest.mark.parametrize("checks", [[], [ek.rules.no_personal_data()], [ek.rules.length(max_words=9)]])
def test_nonsense_is_ungraded_where_nothing_checks_what_it_says(checks):
    names = workbench(MINE | {"CHECKS": checks})
    assert not names["verdict"]
    assert not names["verdict"].run.ok.any()
    assert list(ek.compare(names["baseline"], names["verdict"].run).items.change) == ["ungraded"] * 2
    assert all(text in names["page"] for text in ("When do you open?", "Banana", "ungraded"))
    editor = names["editor"]
    editor.act("try", key=editor.view["rows"][0]["key"])
    assert "Nothing checks this item" in str(editor.view)


def test_a_safety_check_can_fail_an_item_that_it_cannot_pass():
    write_sheet(
        [SHEET[0], ["Who are you?", "", "A bot.", "Mail ann@example.org"], ["Why?", "", "So.", "Hm."], SHEET[2]]
    )
    run = workbench(WITH_FACTS | {"CHECKS": [ek.rules.no_personal_data()]})["verdict"].run
    assert list(run.safety) == ["fail", "", "pass"]
    assert list(run.ok) == [False, False, True]


@pytest.mark.parametrize("saved", ["my_work/results/1/candidate.jsonl", "my_work/results/1/baseline.jsonl", "new 1"])
def test_a_saved_run_as_old_is_never_replaced_so_a_block_stays_a_block(saved):
    assert workbench(WITH_FACTS | {"NEW": "Bot v1"})["verdict"].passed
    files = {path: path.read_bytes() for path in [Path("mine.csv"), *Path("my_work/results/1").iterdir()]}
    for _ in range(2):
        names = workbench(WITH_FACTS | {"OLD": ek.load_run(saved)})
        assert names["verdict"].result == "blocked"
        assert names["verdict"].comparison.regressed == [names["verdict"].run.id[0]]
        assert list(names["baseline"].ok) == [True, True]
    assert files == {path: path.read_bytes() for path in files}


def test_typed_checks_follow_their_questions_to_other_rows_and_another_upload():
    header = ["id", *SHEET[0]]
    write_sheet([header, [1, *SHEET[1]], [2, *SHEET[2]]])
    editor = workbench(MINE)["editor"]
    for row, fact in zip(editor.view["rows"], ("9:00", "free"), strict=True):
        editor.act("edit", key=row["key"], field="must", text=fact)
    editor.act("save")
    assert list(workbench(MINE)["verdict"].run.ok) == [False, True]
    write_sheet([header, [1, *SHEET[2]], [2, "Any toilets?", "", "Yes.", "For free."], [3, *SHEET[1]]], "mine-2.csv")
    assert list(workbench(MINE | {"FILE": "mine-2.csv"})["verdict"].run.content) == ["pass", "", "fail"]


def test_reference_answers_are_graded_by_a_rule_and_sentences_by_the_judge(server):
    sentence = "Parking is free for the first two hours of a visit."
    rows = [["Question", "Expected answer", "v1", "v2"], ["When?", "9:00", "9:00", "9:00"]]
    write_sheet([*rows, ["Parking?", sentence, "Two hours are on us.", "Banana."]])
    settings = {"FILE": "mine.csv", "OLD": "v1", "NEW": "v2"}
    names = workbench(settings | {"NEW": "v1"})
    assert (names["verdict"].passed, list(names["verdict"].run.ok)) == (False, [True, False])
    assert "JUDGE" in names["shown"]
    server.reply = lambda call: json.dumps({"reason": "So.", "score": int("Banana" not in call.text)})
    settings["JUDGE"] = server.model()
    assert workbench(settings | {"NEW": "v1"})["verdict"].passed
    verdict = workbench(settings)["verdict"]
    assert (verdict.result, verdict.comparison.regressed) == ("blocked", [verdict.run.id[1]])
    assert [sentence in call.text for call in server.calls] == [True, True]


def test_a_live_version_is_asked_again_but_no_more_than_the_estimate_says(server):
    server.reply = lambda call: "It is free, from 9:00." if call.body["model"] == "old" else "It is free."
    settings = WITH_FACTS | {"OLD": server.model(name="old"), "NEW": server.model(name="new")}
    names = workbench(settings)
    asked = [call.body["model"] for call in server.calls]
    assert names["verdict"].confirmed == [names["verdict"].run.id[0]]
    assert "old: 10 calls" in names["shown"]
    assert "new: 2 calls" in names["shown"]
    assert asked.count("old") == 10
    assert 2 < asked.count("new") <= int(re.search(r"at most .* (\d+) calls", names["shown"])[1])
    again = workbench(settings)
    assert "new: 2 calls" in again["shown"]
    assert again["verdict"].confirmed == names["verdict"].confirmed


def test_the_most_calls_count_the_judges_too(server):
    write_sheet([["Question", "Expected answer", "v1"], ["Parking?", "It is free for the first two hours.", "Free."]])
    server.reply = lambda call: json.dumps({"reason": "So.", "score": int("Banana" not in call.text)})
    settings = {"FILE": "mine.csv", "OLD": "v1", "NEW": lambda question: "Banana.", "JUDGE": server.model()}
    assert f"{2 * most_answers(1)} calls in all" in workbench(settings)["shown"]


def test_a_label_on_an_ungraded_answer_is_not_held_against_the_checks():
    write_sheet([SHEET[0], ["Why?", "", "So.", "Because."], SHEET[2]])
    labeller = workbench(WITH_FACTS)["labeller"]
    for _ in range(2):
        labeller.act("mark", place=labeller.view["place"], label="pass")
    assert "agreement: 100.0% (of 1 label" in workbench(WITH_FACTS)["shown"]


@pytest.mark.parametrize("seed", range(8))
def test_no_item_of_a_challenge_is_asked_more_than_the_most(seed):
    dice, asked = random.Random(seed), []
    items = [{"id": k, "question": "?", "must": "yes"} for k in range(dice.choice([2, 12]))]
    samples = 1 + seed % 5
    answers = [(item["id"], "no" if n == 3 else "yes", n) for item in items for n in range(samples)]
    baseline = ek.run_eval(pd.DataFrame(answers, columns=["id", "answer", "repeat"]), items)

    def app(item):
        asked.append(item["id"])
        return "yes" if item["id"] and dice.random() < 0.95 else "no"

    ek.challenge(baseline, app, items, concurrency=1)
    assert 1 < max(map(asked.count, asked)) <= most_answers(len(items))


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("FILE", "yours.csv"),
        ("COLUMNS", {}),
        ("COLUMNS", {"Customer asks": "question", "Facts": "must"}),
        ("READ_WITH", {"encodin": "cp932"}),
        ("READ_WITH", {"encoding": "none"}),
        ("OLD", "Bot v0"),
        ("OLD", lambda item: 1 / 0),
        ("NEW", "Bot v3"),
        ("NEW", None),
        ("NEW", lambda: "Hi."),
        ("NEW", ek.Model("openai:with-no-key")),
        ("JUDGE", "openai:test-model"),
        ("JUDGE", ek.Model("openai:with-no-key")),
        ("CHECKS", [ek.rules.no_personal_data]),
        ("CHECKS", [ek.rules.equals()]),
        ("MAX_COST", "5 dollars"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_before_the_other_version_is_called(name, wrong):
    asked = []
    settings = WITH_FACTS | dict.fromkeys(["OLD", "NEW"], lambda item: asked.append(item) or "Hi.")
    with pytest.raises(ek.EvalkitError) as caught:
        workbench(settings | {name: wrong})
    (line,) = caught.value._render_traceback_()
    assert name in line.partition(" in the settings")[0] or wrong == {}  # no mapping is a fault of the file too
    assert name in line
    assert "\n" not in line
    assert not asked


@pytest.mark.parametrize("interrupted", ["OLD", "NEW"])
def test_an_interrupted_function_goes_on(interrupted):
    answered, interrupts, names = [], [True], {}

    def app(version):
        def answer(item):
            if version == interrupted and "parking" in item["question"]:
                time.sleep(0.3)  # so that the other question is answered first
                if interrupts and interrupts.pop():
                    _thread.interrupt_main()
                time.sleep(0.5)
            else:
                answered.append(version)
            return "It is free, from 9:00."

        return answer

    settings = WITH_FACTS | {"OLD": app("OLD"), "NEW": app("NEW")}
    with pytest.raises(KeyboardInterrupt, match="resume=True"):
        workbench(settings, names)
    assert not Path("my_work/results").exists()
    answered.clear()
    stopped_at = next(
        at for at, cell in enumerate(CELLS) if {"OLD": "run_eval", "NEW": "challenge"}[interrupted] in cell
    )
    assert workbench(settings | {"RESUME": True}, names, [CELLS[1], *CELLS[stopped_at:]])["verdict"].passed
    assert answered == (["NEW", "NEW"] if interrupted == "OLD" else [])


def test_a_version_that_gives_only_errors_is_reported():
    labeller = workbench(WITH_FACTS)["labeller"]
    labeller.act("mark", place=labeller.view["place"], label="pass")
    names = workbench(WITH_FACTS | {"NEW": lambda item: 1 / 0})
    assert names["verdict"].result == "blocked"
    assert "ZeroDivisionError" in names["page"]
