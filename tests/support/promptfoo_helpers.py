"""Run `evalkit promptfoo` in this process, and write the configs to run it on."""

import json
from pathlib import Path
from types import SimpleNamespace

import typer
from typer.testing import CliRunner

from evalkit.cli._promptfoo import command

app = typer.Typer()
app.command()(command)


def write(files=None, **config):
    """A config that echoes the var `text`, unless it says otherwise."""
    config = {"prompts": ["{{text}}"], "providers": ["echo"], **config}
    for name, text in {"promptfooconfig.yaml": json.dumps(config, ensure_ascii=False), **(files or {})}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())
    return "promptfooconfig.yaml"


def case(text, kind=None, value=..., **more):
    assertion = {"type": kind, **({} if value is ... else {"value": value}), **more}
    return {"vars": {"text": text}, "assert": [assertion] if kind else []}


def evaluate(config, *arguments):
    Path("results.json").unlink(missing_ok=True)
    ran = CliRunner().invoke(app, ["-c", str(config), "-o", "results.json", *arguments], catch_exceptions=False)
    whole = json.loads(Path("results.json").read_text("utf-8"))["results"] if Path("results.json").exists() else {}
    results = whole.get("results", [])
    return SimpleNamespace(
        code=ran.exit_code,
        printed=ran.output,
        stats=whole.get("stats", {}),
        results=results,
        outputs=[row.get("response", {}).get("output") for row in results],
        ends="".join("PFE"[row["failureReason"]] for row in results),
    )
