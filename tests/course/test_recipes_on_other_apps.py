"""The last cell of a recipe, alone, on documents and apps that share nothing with the recipe."""

import ast
import json
import re
from pathlib import Path

from support import ROOT
from support.cells import code_cells, run_cell


def last_cell(recipe, **settings):
    """Run the cell with only its settings changed. Give its verdict, which it must show."""
    tree = ast.parse(code_cells(ROOT / f"notebooks/recipes/{recipe}.ipynb")[-1].source)
    setters = [node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in settings]
    assert len(setters) == len(settings)
    tree.body = [node for node in tree.body if node not in setters]
    names = dict(settings)
    shown = run_cell(ast.unparse(tree), names)
    assert str(names["verdict"]) in shown
    return names["verdict"]


LINES = {f"line {number}": f"platform {40 + number}" for number in range(1, 25)}


def station_writer(prompt):
    data = json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])
    if "question" in data:
        return station_app(data)
    found = [(one["passage"], line) for one in data["passages"] for line in re.findall(r"line \d+", one["text"])]
    records = [{"passage": at, "question": f"Where is {line}?", "short_answer": LINES[line]} for at, line in found]
    return json.dumps({"questions": records})


def station_app(item):
    line = re.search(r"line \d+", item["question"])[0]
    return f"Go to {LINES[line]}."


def test_from_documents_passes_a_right_app_and_blocks_a_wrong_one():
    assert last_cell("from_documents").passed  # the shop's files must not be taken for the reader's
    Path("station").mkdir()
    for line, platform in LINES.items():
        Path(f"station/{line}.txt").write_text(f"Trains on {line} leave from {platform}.")
    apps = [lambda item: "Go to platform 9.", station_app]
    verdicts = [
        last_cell("from_documents", FOLDER="station", WRITER=station_writer, APP=apps[k]) for k in (0, 0, 1, 1, 0)
    ]
    assert [verdict.passed for verdict in verdicts] == [False, False, True, True, False]
    assert verdicts[-1].run.question.str.startswith("Where is line").all()
    assert len(verdicts[-1].comparison.regressed) == 20
