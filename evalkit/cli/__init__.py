"""The `evalkit` command. Exit 0: passed. 1: blocked. 2: could not evaluate."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ..engine.utils import secrets
from ..errors import plural
from ._command import ReportingCommand, RunCommand
from ._explain import explain
from ._gate_commands import compare, gate, rank
from ._list import list_runs
from ._promptfoo import command as promptfoo
from ._run_command import run

app = typer.Typer(help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    folder: Annotated[str, Argument(help="Where your copy lives.")] = ".",
    language: Annotated[Literal["en", "ja"], Option(help="The lessons' language: English or Japanese.")] = "en",
) -> None:
    """Open the course in JupyterLab. Other options, such as --no-browser or --port=9000, go to Jupyter."""
    from ..course.folder import JUPYTER_CONFIG, START, copy_course, is_checkout, sign_course

    extra, root = ([folder, *context.args], Path()) if folder.startswith("-") else (context.args, Path(folder))
    if not is_checkout(root) and (copied := copy_course(root)):
        print(f"Copied {plural(copied, 'file')} to {root.resolve()}.")
    try:
        sign_course()
    except OSError as error:
        print(f"Cannot mark the lessons as trusted ({error}). After a reload, run a widget's cell again.")
    os.chdir(root)
    # So that `!evalkit` in a cell finds this installation, even when it was started by its full path.
    _prepend("PATH", Path(sys.executable).parent)
    _prepend("JUPYTER_CONFIG_PATH", JUPYTER_CONFIG)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--LabApp.default_url=/lab/tree/{START[language]}",
        *as_root,
        *extra,
    ]
    if os.name == "posix":
        sys.stdout.flush()
        os.execv(sys.executable, command)
    raise typer.Exit(subprocess.call(command))


app.command(cls=RunCommand)(run)
app.command(cls=ReportingCommand)(compare)
app.command(cls=ReportingCommand)(gate)
app.command()(rank)
app.command("list")(list_runs)
app.command("promptfoo")(promptfoo)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        os.environ.update(secrets.environment())
        app()
    except Exception as error:  # even a crash must not exit 1, which CI would read as a verdict
        print(explain(error), file=sys.stderr)
        sys.exit(2)
