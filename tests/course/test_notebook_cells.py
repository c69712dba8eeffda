"""The notebooks as people really use them: cells run again, a real model, and a sheet of their own."""

import _thread
import csv
import json
import re
import time
from pathlib import Path

import pytest
from support import ROOT
from support.cells import code_cells, is_checked, run_cell

import evalkit as ek
from evalkit.course.folder import notebooks

LESSONS = [path for path in notebooks() if re.match("0[1-7]", path.name)]


def assert_the_solutions_are_right(names):
    for name, exercise in names["lesson"].exercises.items():
        exec(exercise.solution, names)
        assert str(names["lesson"].check(name, names[name])) == "Right.", name


@pytest.mark.parametrize("path", notebooks(), ids=lambda path: path.stem)
def test_any_cell_may_be_run_again_with_no_course_folder_beside_it(path):
    """Going backwards, each cell meets both its own leftovers and those of every later cell."""
    cells, names = code_cells(path), {}
    first = [run_cell(cell.source, names) for cell in cells]
    for cell, said in reversed(list(zip(cells, first, strict=True))):
        again = run_cell(cell.source, names)
        assert again == said or not is_checked(cell), cell.source
    if path in LESSONS:
        assert_the_solutions_are_right(names)


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_on_a_real_model_of_unknown_price(path, server):
    def reply(call):
        if "RUBRIC" not in call.text:
            return "You have 14 days, if it is unused."
        return json.dumps({"reason": "So.", "score": len(call.text) % 11 / 10, "winner": "AB"[len(call.text) % 2]})

    server.reply = reply
    names = {"real": server.model(), "small": server.model(name="small-model")}
    for cell in code_cells(path):
        run_cell(cell.source.replace("MODEL = None", "MODEL = real").replace("_MODEL = MODEL", "_MODEL = small"), names)
    assert_the_solutions_are_right(names)
    assert server.calls
    if promised := re.search(r"makes (?:about )?([\d,]+) paid calls", path.read_text("utf-8")):
        assert len(server.calls) == pytest.approx(int(promised[1].replace(",", "")), abs=5)
    if "result" in names and path.name.startswith("07"):
        assert names["result"].choice is None


SHEET = [
    ["Customer asks", "Key facts", "Bot v1", "Bot v2"],
    ["When do you open?", "9:00", "We open at 9:00.", "Banana."],
    ["Is there parking?", "free", "Parking is free.", "Parking is free."],
]
MINE = {"FILE": "mine.csv", "COLUMNS": {"Customer asks": "question"}, "OLD": "Bot v1", "NEW": "Bot v2"}
WITH_FACTS = MINE | {"COLUMNS": {"Customer asks": "question", "Key facts": "must"}}


def write_sheet(rows):
    with Path("mine.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def workbench():
    """Runs the workbench beside a sheet of other headers, with only its settings changed."""
    write_sheet(SHEET)

    def run(settings):
        names = {}
        for cell in code_cells(ROOT / "notebooks/workbench.ipynb"):
            run_cell(cell.source, names)
            if cell.source.startswith("FILE = "):
                assert settings.keys() <= names.keys()
                names |= settings
        report = Path("my_work/mine/report.html").read_text("utf-8")
        assert "When do you open?" in report
        assert "teapot" not in report
        return names, report

    return run


def test_the_workbench_presets_no_check_and_passes_nothing_unchecked(workbench):
    names, report = workbench(MINE)
    assert not names["verdict"]
    assert all(text in report for text in ("Banana", "ungraded"))


def test_the_workbench_grades_a_sheet_by_its_own_column_and_by_its_saved_baseline(workbench):
    for settings in (lambda: WITH_FACTS, lambda: WITH_FACTS | {"OLD": ek.load_run("my_work/mine/baseline.jsonl")}):
        verdict = workbench(settings())[0]["verdict"]
        assert not verdict
        assert list(verdict.run.ok) == [False, True]
        assert verdict.comparison.regressed == [verdict.run.id[0]]


def test_the_workbench_asks_a_live_version_again(workbench, server):
    server.reply = lambda call: "It is free, from 9:00."
    settings = WITH_FACTS | {"OLD": server.model(), "NEW": lambda item: "It is free."}
    verdict = workbench(settings)[0]["verdict"]
    assert verdict.confirmed == [verdict.run.id[0]]
    assert len(server.calls) == 10
    again = workbench(settings | {"OLD": ek.load_run("my_work/mine/baseline.jsonl")})[0]
    assert again["verdict"].confirmed == verdict.confirmed
    assert len(again["baseline"]) == 10


def test_the_workbench_keeps_typed_checks_with_their_questions_when_the_sheet_gets_new_answers(workbench):
    names, _ = workbench(MINE)
    editor = ek.widgets.edit_set(names["checks_file"])
    for item, fact in zip(editor.items, ("9:00", "free"), strict=True):
        editor.act("edit", key=item["id"], field="must", text=fact)
    editor.act("save")
    names, _ = workbench(MINE)
    assert list(names["verdict"].run.ok) == [False, True]
    opening = [*SHEET[1][:3], "From 9:00."]
    for rows, passes in (([opening], [True]), ([[*SHEET[2][:3], "It is $5."], opening], [False, True])):
        write_sheet([SHEET[0], *rows])
        assert list(workbench(MINE)[0]["verdict"].run.ok) == passes
        assert len(ek.load_set(names["checks_file"])) == 2


@pytest.mark.parametrize("interrupted", ["OLD", "NEW"])
def test_the_workbench_goes_on_with_an_interrupted_function(workbench, interrupted):
    workbench(WITH_FACTS)
    answered, interrupts = [], [True]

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
        workbench(settings)
    assert not Path("my_work/mine/report.html").exists()
    answered.clear()
    assert workbench(settings | {"RESUME": True})[0]["verdict"].passed
    assert answered == (["NEW", "NEW"] if interrupted == "OLD" else [])


def test_the_workbench_reports_a_version_that_gives_only_errors(workbench):
    labeller = workbench(WITH_FACTS)[0]["labeller"]
    labeller.act("mark", place=labeller.view["place"], label="pass")
    names, report = workbench(WITH_FACTS | {"NEW": lambda item: 1 / 0})
    assert not names["verdict"]
    assert "ZeroDivisionError" in report
