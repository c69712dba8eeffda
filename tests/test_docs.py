"""Every example in the README and docs/ runs, page by page, against a loopback model.

A page's `python` blocks share one namespace. Each line of an `sh` block must exit 0, or as its `# exit N` says.
A block with `title=NAME` is written to that file. Install commands are in `console` blocks; test_install runs them.
"""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, need
from support.fake_provider import KEY

import evalkit as ek

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def answer(call):
    if '"winner"' in str(call.body):
        return '{"reason": "Both say the same.", "winner": "tie"}'
    if "score" in str(call.body):
        return '{"reason": "It meets the rubric.", "score": 1}'
    return "You can return an item within 14 days of delivery. It must be unused and in its box."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, server, monkeypatch, tmp_path):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), f"{page.name} links to {target}"
    server.reply = answer
    shutil.copytree(ROOT / "data", "data")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    urls = {"OPENAI_BASE_URL": f"{server.url}/v1", "GOOGLE_GEMINI_BASE_URL": server.url}
    for name, value in {**urls, "OPENAI_API_KEY": KEY, "GEMINI_API_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    namespace = {"__name__": "example"}
    for language, title, code in BLOCK.findall(text):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in filter(str.strip, code.replace("\\\n", " ").splitlines()):
                done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)
                wanted = re.search(r"# exit (\d+)", line)
                assert done.returncode == (int(wanted[1]) if wanted else 0), f"{line}\n{done.stdout}{done.stderr}"


def test_links_to_headings_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+\.md|)#([^)]+)\)", page.read_text("utf-8")):
            assert anchor in anchors(page.parent / (target or page.name)), f"{page.name} links to {target}#{anchor}"


def test_the_workflow_passes_actionlint():
    need(shutil.which("actionlint"), "actionlint")
    [workflow] = [
        code for language, _, code in BLOCK.findall((ROOT / "docs/ci.md").read_text("utf-8")) if language == "yaml"
    ]
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    spaces = [ek, *(getattr(ek, name) for name in ek.__all__ if inspect.ismodule(getattr(ek, name)))]
    names = {name for space in spaces for name in getattr(space, "__all__", ()) if getattr(space, name)}
    assert len(names) > 100
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []
