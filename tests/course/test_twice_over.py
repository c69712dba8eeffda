"""Run All, and Run All again in a new kernel: what the first left on disk changes no verdict and no baseline."""

from pathlib import Path

import pytest
from support import ROOT
from support.cells import code_cells, run_cell

import evalkit as ek

NOTEBOOKS = [ROOT / "notebooks/workbench.ipynb", *sorted(ROOT.glob("notebooks/recipes/*.ipynb"))]


def grades(run):
    return run[["id", "answer", "ok"]].to_numpy().tolist()


def run_all(path):
    """List the verdicts and comparisons that stand after each cell, and then the saved baselines."""
    names, decided = {}, []
    for cell in code_cells(path):
        run_cell(cell.source, names)
        for value in names.values():
            if isinstance(value, ek.Verdict):
                decided.append((value.result, value.reasons, grades(value.run)))
                value = value.comparison
            if isinstance(value, ek.Comparison):
                decided.append((value.verdict, value.items[["id", "before", "after"]].to_json()))
    assert decided
    return decided, {str(grades(ek.load_run(file))) for file in Path().rglob("*baseline*.jsonl")}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_second_run_gets_the_same_verdicts_and_the_same_baselines(path):
    assert run_all(path) == run_all(path)
