"""`[tool.evalkit]`, `evalkit list`, and the reports of a command that fails."""

import re
import sys
from pathlib import Path

import pytest
from support.fake_provider import KEY

import evalkit as ek

APP = """
def answer(item):
    return "It is tea." if item["id"] != "c" else "It is coffee."

def always(item):
    return "It is tea."
"""
BASICS = 'set = "evals/set.csv"\ntask = "kiosk:answer"\n'


def project(table=""):
    sys.modules.pop("kiosk", None)
    Path("evals").mkdir(exist_ok=True)
    Path("evals/set.csv").write_text("id,question,must\na,What?,tea\nb,Which?,tea\nc,Why?,tea\n")
    Path("kiosk.py").write_text(APP)
    Path("pyproject.toml").write_text(f"[project]\nname = 'kiosk'\n[tool.evalkit]\n{table}\n")


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("", 1),
        ("min-pass = 0.6", 0),
        ("min-pass = 0.7", 1),
        ("min-pass = { content = 0.6 }", 0),
        ('min-pass = ["content=0.6"]', 0),
        ("first = 2", 0),
        ('filter = { id = "a" }', 0),
        ('first = 2\ncheck = "json"', 1),
        ("first = 2\ncheck = [{ length = { max_characters = 5 } }]", 1),
        ("first = 2\ncheck = { length = { max_characters = 50 } }\ncache = false\ntimeout = 5", 0),
    ],
)
def test_the_file_gives_the_defaults(evalkit, lines, code):
    project(BASICS + lines)
    assert evalkit("run")[0] == code


def test_what_is_typed_wins(evalkit, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    server.reply = lambda call: "tea"
    project(BASICS + "min-pass = 0.6")
    assert evalkit("run", "--min-pass", "0.9")[0] == 1
    assert "3 of 3" in evalkit("run", "--model", "openai:test")[1]
    project('set = "evals/set.csv"\nmodel = "openai:test"\nprice = [1, 2]\nsetting = { temperature = 0.5 }')
    assert evalkit("run")[0] == 0
    assert server.calls[-1].body["temperature"] == 0.5
    assert "2 of 3" in evalkit("run", "--task", "kiosk:answer")[1]
    project(BASICS + 'baseline = "base.jsonl"\nfirst = 1\nstop-early = true')
    assert evalkit("run", "--accept")[0] == evalkit("run")[0] == 0
    assert evalkit("run", "--challenge-task", "kiosk:always", "--first", "3")[0] == 1


@pytest.mark.parametrize("task", ["kiosk:always", "kiosk.py:always"])
def test_paths_start_from_the_files_folder(evalkit, monkeypatch, tmp_path, task):
    project(f'set = "evals/set.csv"\ntask = "{task}"\nbaseline = "evals/base.jsonl"\nreport = "out/report.md"')
    Path("src/deep").mkdir(parents=True)
    monkeypatch.chdir("src/deep")
    assert evalkit("run", "--accept")[0] == evalkit("run", "-o", "here.jsonl")[0] == 0
    assert all((tmp_path / path).exists() for path in ("evals/base.jsonl", "out/report.md", "src/deep/here.jsonl"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("min_pass = 0.9", "has no key 'min_pass'. Did you mean min-pass?"),
        ('checks = ["json"]', "Did you mean check?"),
        ("accept = true", "accept cannot be a default"),
        ("dry-run = true", "dry-run cannot be a default"),
        ('timeout = "soon"', "timeout in [tool.evalkit] has a bad value"),
        ('baseline = ["a", "b"]', "takes one value, not 2"),
        ("timeout = ", "line 6"),
    ],
)
def test_a_mistake_in_the_file_is_refused_by_name(evalkit, lines, message):
    project(BASICS + lines)
    code, said = evalkit("run")
    assert code == 2
    assert "pyproject.toml" in said
    assert message in said
    assert ek.list_runs().empty


@pytest.mark.parametrize(
    ("mistake", "typed"),
    [(["--task", "kiosk:gone"], True), (["--no-such-flag"], True), (["--first"], False), ([], True), ([], False)],
)
def test_a_run_that_exits_2_leaves_no_older_report(evalkit, mistake, typed):
    names = ["comment.md", "report.html", "junit.xml", "review.xlsx"]
    table = BASICS + "min-pass = 0.5\n" + ("" if typed else f"report = {names}")
    flags = [part for name in names if typed for part in ("--report", name)]
    project(table)
    assert evalkit("run", *flags)[0] == evalkit("run", *flags, "--dry-run")[0] == 0
    assert all(Path(name).exists() for name in names)
    project(table + ("" if mistake else "\nunknown = 1"))
    assert evalkit("run", *flags, *mistake)[0] == 2
    assert not any(Path(name).exists() for name in names)


def test_clearing_older_reports_loses_nobodys_work(evalkit):
    project(BASICS)
    evalkit("run", "--report", "edited.md")
    Path("edited.md").write_text(edited := "My remarks.\n" + Path("edited.md").read_text("utf-8"), "utf-8")
    Path("notes.md").write_text("Mine.")
    with pytest.warns(UserWarning, match="kept as edited.bak.md"):
        assert evalkit("gate", "gone", "--report", "edited.md", "--report", "notes.md")[0] == 2
    assert not Path("edited.md").exists()
    assert (Path("edited.bak.md").read_text("utf-8"), Path("notes.md").read_text()) == (edited, "Mine.")


def test_list_prints_the_history_whose_ids_stand_for_runs(evalkit):
    assert "empty" in evalkit("list")[1]
    project(BASICS)
    for _ in range(2):
        evalkit("run")
    evalkit("run", "--task", "kiosk:always")
    code, said = evalkit("list", "--last", "2")
    assert code == 0
    assert re.findall(r"^ *(\d) +(\w+) .* ([\d.]+%)", said, re.M) == [
        ("2", "answer", "66.7%"),
        ("3", "always", "100.0%"),
    ]
    assert "1 older run" in said
    assert "1 improved: c" in evalkit("compare", "2", "3")[1]
