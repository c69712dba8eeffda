"""The package as a user gets it: built, and installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import ROOT, need

UV = os.environ.get("UV") or shutil.which("uv")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_and_lab_work_outside_the_checkout(origin, tmp_path):
    need(UV and (origin == "wheel" or (ROOT / ".git").exists()), "uv and a git checkout")
    if origin == "wheel":
        subprocess.run([UV, "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    package = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    subprocess.run([UV, "venv", "-q", "-p", sys.executable, "env"], check=True)
    subprocess.run([UV, "pip", "install", "-q", "-p", "env", "--no-deps", package], check=True)
    # The dependencies are borrowed, to save a minute. The checkout's editable link is not followed from there.
    [packages] = Path("env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert (packages / "evalkit/widgets/static/compare.js").exists()
    assert not list(packages.rglob("my_work"))

    def evalkit(*arguments):
        return subprocess.run([tmp_path / "env/bin/evalkit", *arguments], capture_output=True, text=True)

    assert evalkit("lab", "course", "--language", "ja", "--version").stdout.startswith("Copied")
    copied = {path.relative_to("course") for path in Path("course").rglob("*.ipynb")}
    assert copied == {
        path.relative_to(ROOT) for folder in ("", "recipes/", "ja/") for path in ROOT.glob(f"notebooks/{folder}*.ipynb")
    }
    data = Path("course/data/ja")
    codes = [
        evalkit("run", data / "eval_set.jsonl", "--answers", data / name).returncode
        for name in ("answers.jsonl", "answers_brief.jsonl")
    ]
    assert codes == [0, 1]
