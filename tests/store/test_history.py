"""What the history remembers of the code, and its names and ids in place of runs."""

import inspect
import subprocess
from pathlib import Path

import pytest
from support.runs import echo, items

import evalkit as ek


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def test_each_edit_of_a_prompt_file_shows_in_the_history_and_the_comparison():
    prompt = Path("my prömpt.txt")
    prompt.write_text("one")
    git("init")
    assert "git_commit" not in ek.run_eval(echo, items(2))  # there is no commit yet
    git("add", prompt)
    git("commit", "-m", "First")
    for text in ("one", "two", "three", "two"):  # the first only touches the file
        prompt.write_text(text)
        ek.run_eval(echo, items(2))
    first = git("rev-parse", "HEAD")[:10]
    git("commit", "-am", "Second")
    ek.run_eval(echo, items(2))
    runs, second = ek.list_runs(), git("rev-parse", "HEAD")[:10]
    assert list(runs.git_commit) == ["", first, first, first, first, second]
    _, clean, two, three, two_again, committed = runs.git_changes
    assert clean == committed == ""
    assert two == two_again != three
    assert two.startswith("my prömpt.txt (")
    assert ek.compare(3, 4).changes == {"git_changes": (two, three)}
    assert ek.compare(2, 6).changes == {"git_commit": (first, second)}
    assert "git_commit" not in ek.run_eval({"i0": "q0"}, items(1), name="recorded")


def test_a_run_needs_no_git(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "git_commit" not in ek.run_eval(echo, items(2))


def test_names_ids_and_files_stand_for_runs():
    good = ek.run_eval(echo, items(20), name="v1")
    ek.run_eval(lambda item: "no", items(20), name="v2")
    ek.run_eval(lambda item: "q1", items(20), name="v2")
    ek.save_run(good, "good.jsonl")
    for before, after in (("v1", "v2"), (1, ek.list_runs().id[2]), (Path("good.jsonl"), "v2"), (good, 3)):
        assert len(ek.compare(before, after).regressed) == 19
        assert not ek.gate(after, before)
        assert "i2" in ek.report(after, before, path="report.md").read_text("utf-8")
    assert list(ek.rank([2, 3, "good.jsonl"]).run) == ["good.jsonl", "v2 (run 3)", "v2 (run 2)"]
    assert list(ek.rank({"new": "v2", "old": good}).run) == ["old", "new"]
    assert list(ek.summarize(ek.list_runs().id).passed) == [20, 0, 1]
    assert ek.costs.frontier(["v1", "v2"]).table.verdict["v2"] == "worse"
    assert "v2 (run 2)" in ek.report([1, 2], path="report.html").read_text("utf-8")
    with pytest.raises(ek.EvalkitError, match="no file 'v3', and no run .* The history has: v2, v1"):
        ek.compare("v1", "v3")


@pytest.mark.parametrize("function", [ek.run_eval, ek.run_matrix, ek.dry_run])
def test_a_signature_shows_each_option_with_its_default(function):
    parameters = inspect.signature(function).parameters
    assert (parameters["timeout"].default, parameters["cache"].default) == (300, True)
    assert "options" not in parameters
