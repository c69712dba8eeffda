"""`evalkit promptfoo`: the flags, the printed summary and the exit codes of `promptfoo eval`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..engine.utils import secrets
from ..engine.utils.markup import dollars, percent, printable
from ..errors import EvalkitError, plural, shorten

if TYPE_CHECKING:
    from ..promptfoo._run_config import Evaluation

_ROWS_SHOWN = 25


def command(
    word: Annotated[str, Argument(metavar="[eval]", help="May be left out.", show_default=False)] = "eval",
    config: Annotated[list[Path] | None, Option("--config", "-c", help="The config; promptfooconfig.yaml.")] = None,
    output: Annotated[list[Path] | None, Option("--output", "-o", help="Write results as .json or .jsonl.")] = None,
    concurrency: Annotated[int | None, Option("--max-concurrency", "-j", help="Calls at a time; 4.")] = None,
    repeat: Annotated[int | None, Option(help="How often to run each test.")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor write the call cache.")] = False,
    no_progress_bar: Annotated[bool, Option("--no-progress-bar", help="Show no progress bar.")] = False,
    no_table: Annotated[bool, Option("--no-table", help="Print only the totals.")] = False,
    no_write: Annotated[bool, Option("--no-write", help="Keep the run out of the history.")] = False,
    no_share: Annotated[bool, Option("--no-share", help="Changes nothing: results are never shared.")] = False,
    filter_metadata: Annotated[list[str] | None, Option(help="Keep tests with KEY=VALUE in their metadata.")] = None,
    filter_pattern: Annotated[str | None, Option(help="Keep tests whose description matches this regex.")] = None,
    filter_first_n: Annotated[int | None, Option("--filter-first-n", "-n", help="Keep the first N tests.")] = None,
    grader: Annotated[str | None, Option(help="The provider that grades llm-rubric.")] = None,
    env_file: Annotated[list[Path] | None, Option("--env-file", "--env-path", help="Load this .env file.")] = None,
    skip_rubric_on_failure: Annotated[
        bool, Option("--skip-rubric-on-failure", help="Skip llm-rubric once a cheaper assertion has failed.")
    ] = False,
) -> None:
    """Run a promptfoo config. Exit 0: passed. 100: tests failed. 1: the config cannot be run."""
    from ..promptfoo._config_folder import listed
    from ..promptfoo._results import require_results_path, save_results, tally
    from ..promptfoo._run_config import evaluate
    from ..promptfoo.config.load import loaded

    given = {"output": output, "maxConcurrency": concurrency, "repeat": repeat, "grader": grader, "envPath": env_file}
    filters = {"filterMetadata": filter_metadata, "filterPattern": filter_pattern, "filterFirstN": filter_first_n}
    switches = {"cache": no_cache, "progressBar": no_progress_bar, "table": no_table, "write": no_write}
    off = {key: False for key in switches if switches[key]}
    try:
        if word != "eval" or len(config or ()) > 1:
            raise EvalkitError("Only `eval` is supported, with one config at a time: evalkit promptfoo -c FILE.")
        with loaded(config[0] if config else None, {**given, **filters, **off}) as found:
            floor = _setting("PROMPTFOO_PASS_RATE_THRESHOLD", 100)
            failed = _setting("PROMPTFOO_FAILED_TEST_EXIT_CODE", 100)
            for path in (paths := listed(found.options["output"])):
                require_results_path(path)
            for note in found.project.notes:
                print(printable(f"Warning: {note}"), file=sys.stderr, flush=True)
            evaluation = evaluate(found, skip_rubric_on_failure, history=found.options.get("write", True))
            ends = tally(evaluation.rows.values())
            if found.options.get("table", True):
                _print_table(evaluation)
            rate = ends["successes"] / len(evaluation.rows)
            passed, failures, errors = ends.values()
            print(f"{passed:,} passed, {failures:,} failed, {plural(errors, 'error')} ({percent(rate)}).")
            if paths:
                save_results(evaluation, paths)
    except EvalkitError as error:
        print(printable(secrets.redact(f"Error: {str(error).rstrip('.')}.")), file=sys.stderr)
        raise typer.Exit(1) from None
    if evaluation.stop:
        print(printable(secrets.redact(f"Error: {evaluation.stop}")), file=sys.stderr)
    raise typer.Exit(int(failed) if evaluation.stop or rate * 100 < floor else 0)


def _setting(name: str, usual: float) -> float:
    try:
        if 0 <= (value := float(os.environ.get(name) or usual)) < 256:
            return value
    except ValueError:
        pass
    raise EvalkitError(f"{name} must be a number such as {usual}, not {os.environ[name]!r}.")


def _print_table(evaluation: "Evaluation") -> None:
    """Print each column's total, then its rows that did not pass."""
    for name, rows in evaluation.frame.groupby("run", sort=False):
        spent = "" if rows["spent"].hasnans or not rows["spent"].any() else f", {dollars(rows['spent'].sum())} spent"
        print(printable(f"{name}: {rows['ok'].sum():,} of {len(rows):,} passed{spent}"))
        short = rows[~rows["ok"]]
        for row in short.head(_ROWS_SHOWN).to_dict("records"):
            asked, answer, why = (shorten(" ".join(row[key].split()), 160) for key in ("question", "answer", "reason"))
            print(printable(f"  {'ERROR' if row['error'] else 'FAIL '} {shorten(row['id'], 60)}: {asked}"))
            if answer:
                print(printable(f"        {answer}"))
            print(printable(f"        {why}"))
        if len(short) > _ROWS_SHOWN:
            print(f"  and {len(short) - _ROWS_SHOWN:,} more; write them all with -o results.json")
