"""The notebooks as people really use them: cells run again, and a real model."""

import json
import re

import pytest
from support.cells import code_cells, is_checked, run_cell

from evalkit.course.folder import notebooks

LESSONS = [path for path in notebooks() if re.match("0[1-7]", path.name)]


def assert_the_solutions_are_right(names):
    for name, exercise in names["lesson"].exercises.items():
        exec(exercise.solution, names)
        assert names["lesson"].check(name, names[name]).status == "right", name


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
