"""The recipe's last cell, alone, on apps and data that have nothing to do with the shop."""

import re
from pathlib import Path

import pytest
from support import ROOT
from support.cells import code_cells, run_cell

import evalkit as ek

CELL = code_cells(ROOT / "notebooks/recipes/choose_a_model.ipynb")[-1].source


def adds(item):
    return str(sum(map(int, re.findall(r"\d+", item["question"]))))


def forgets_to_carry(item):
    first, second = map(int, re.findall(r"\d+", item["question"]))
    return str(first // 10 * 10 + (first + second) % 10)


def run_with(candidates):
    rows = [f"sum-{k},What is {k} plus 7?,{k + 7}" for k in range(10, 130)]
    Path("sums.csv").write_text("\n".join(["id,question,expected", *rows]))
    source = CELL.replace("SET = None", "SET = 'sums.csv'").replace("CHECKS = []", "CHECKS = ['equals']")
    return run_cell(source.replace("CANDIDATES = {}", "CANDIDATES = mine"), {"mine": candidates})


@pytest.mark.parametrize(
    ("today", "new", "verdict"),
    [
        (forgets_to_carry, adds, "Switch to 'new'.\nBetter"),
        (adds, forgets_to_carry, "Keep 'today'"),
        (adds, adds, "Keep 'today'"),
    ],
)
def test_it_switches_only_to_a_better_app(today, new, verdict):
    assert verdict in run_with({"today": today, "new": new})


def test_a_winner_that_only_knows_the_race_is_not_confirmed():
    def memorised(item):
        return adds(item) if item["id"] in in_the_race else forgets_to_carry(item)

    items = [{"id": f"sum-{k}", "question": "?"} for k in range(10, 130)]
    in_the_race = {item["id"] for item in ek.sets.split(items, {"race": 0.5, "confirm": 0.5})["race"]}
    assert "Keep 'today' for now.\nUnclear" in run_with({"today": forgets_to_carry, "new": memorised})


def test_a_model_is_sent_only_the_readers_own_prompt(server):
    server.reply = lambda call: adds({"question": call.text})
    assert "Switch to 'model'." in run_with({"today": forgets_to_carry, "model": server.model(system="Add up.")})
    assert {call.body["messages"][0]["content"] for call in server.calls} == {"Add up."}
