"""The quick start, with its own files and commands, in a new git repository."""

import re
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt
from support import ROOT

PAGE = (ROOT / "docs/quickstart.md").read_text("utf-8")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def edit_the_bot(old, new):
    Path("bot.py").write_text(Path("bot.py").read_text().replace(old, new))


def test_accept_then_a_harmless_edit_then_a_break_and_its_comment(cli, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    first, accept, gate = (command.split() for command in re.findall(r"```sh\nevalkit (.*)", PAGE))
    for name, content in re.findall(r"```\w+ title=(\S+)\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(content)
        if name == "bot.py":  # the first verdict comes before there is a pyproject.toml
            assert cli(*first).returncode == 0
    assert (accept, gate) == (["run", "--accept"], ["run"])
    git("init")
    git("add", ".")
    git("commit", "-m", "Add the bot")
    assert cli(*accept).returncode == 0
    git("add", "baseline.jsonl")
    git("commit", "-m", "Add the baseline")

    edit_the_bot("Returns are", "Good news: returns are")
    assert cli(*gate).returncode == 0
    assert Path("comment.md").read_text("utf-8").startswith("### ✅ Passed")

    edit_the_bot("14 days", "a fortnight or so")
    assert cli(*gate).returncode == 1
    page = MarkdownIt("commonmark").enable("table").render(Path("comment.md").read_text("utf-8"))
    lines = [line for line in re.sub("<[^>]*>", "", page).replace("&quot;", '"').splitlines() if line]
    assert lines[0].startswith("❌ Blocked")
    assert lines[lines.index("days") + 1 :][:4] == [
        "Question: How long do I have to return a teapot?",
        "Before (passed 5 of 5): Returns are free within 14 days.",
        "After (failed): Good news: returns are free within a fortnight or so.",
        'Reason: short_answer: the answer does not state "14 days"',
    ]
    assert "fee" not in lines
    assert not re.search("Unclear|<code>", page)
    assert len(set(re.findall(r"bot\.py \((\w+)\)", cli("list").stdout))) == 2

    git("checkout", "bot.py")
    assert cli(*accept).returncode == 0
    assert git("diff", "--numstat") == ""
