"""The `evalkit` command. Exit 0: passed. 1: blocked. 2: could not evaluate."""

import importlib
import json
import os
import subprocess
import sys
import traceback
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import evalkit as ek

from . import keys
from .disk import require_writable
from .errors import EvalkitError, count
from .grading.outcomes import Item
from .markup import printable
from .promptfoo.command import command as promptfoo

app = typer.Typer(help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_FLAGS = {"columns=": "--columns HEADER=NAME", "column=": "--answer-column", "price=": "--price IN OUT"}
_FLAGS |= {"sheet=": "--sheet", "encoding=": "--encoding", "checks=": "--check"}
Reports = Annotated[list[Path] | None, Option("--report", help="Write a .html, .md, .xml or .xlsx report.")]
Floors = Annotated[list[str] | None, Option("--min-pass", help="A floor such as 0.9 or quality=0.8.")]
ItemFloor = Annotated[float | None, Option(help="A floor for each item over its repeats.")]
CostLimit = Annotated[float | None, Option(help="Block above this many dollars per answer.")]
LatencyLimit = Annotated[float | None, Option(help="Block above this 95th-percentile latency, in seconds.")]
AllowFlips = Annotated[bool, Option("--allow-flips", help="Go by the overall rate, not by single items.")]
SavedRun = Annotated[str, Argument(help="A saved file, or a name or id from the history.")]


def _option(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context, folder: Annotated[str, Argument(help="Where your copy lives.")] = ".") -> None:
    """Open the course in JupyterLab. Other options, such as --no-browser or --port=9000, go to Jupyter."""
    from .course.folder import START, copy_course, is_checkout

    extra, root = ([folder, *context.args], Path()) if folder.startswith("-") else (context.args, Path(folder))
    if not is_checkout(root) and (copied := copy_course(root)):
        print(f"Copied {count(copied, 'file')} to {root.resolve()}.")
    os.chdir(root)
    # So that `!evalkit` in a cell finds this installation, even when it was started by its full path.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{START}", *as_root, *extra]
    if os.name == "posix":
        sys.stdout.flush()
        os.execv(sys.executable, command)
    raise typer.Exit(subprocess.call(command))


@app.command()
def run(
    eval_set: Annotated[Path, Argument(metavar="SET", help="The eval-set file.")],
    answers: Annotated[Path | None, _option("Source", "Recorded answers: rows of id and answer.")] = None,
    answer_column: Annotated[str, _option("Source", "The column of --answers to read.")] = "answer",
    task: Annotated[str | None, _option("Source", "A function of the item, as module:function.")] = None,
    model: Annotated[str | None, _option("Source", "openai:NAME, gemini:NAME or vertex:NAME.")] = None,
    prompt: Annotated[str | None, _option("Source", "The model's prompt template, or its file.")] = None,
    system: Annotated[str | None, _option("Source", "The model's system text, or its file.")] = None,
    base_url: Annotated[str | None, _option("Source", "The URL of a compatible server.")] = None,
    setting: Annotated[list[str] | None, _option("Source", "A model setting such as temperature=0.")] = None,
    price: Annotated[tuple[float, float] | None, _option("Source", "Dollars per million tokens, in and out.")] = None,
    check: Annotated[list[str] | None, _option("Checks", "A rule's name, or a function as module:function.")] = None,
    judge: Annotated[str | None, _option("Checks", "A model that judges each answer.")] = None,
    rubric: Annotated[str | None, _option("Checks", "The judge's rubric or its file; else each item's own.")] = None,
    judge_base_url: Annotated[str | None, _option("Checks", "The URL of the judge's server.")] = None,
    only: Annotated[list[str] | None, _option("Items", "Keep items such as tags=smoke.", "--filter")] = None,
    first: Annotated[int | None, Option(min=1, help="Keep the first N items.", rich_help_panel="Items")] = None,
    encoding: Annotated[str | None, _option("Items", "The files' encoding, if it is guessed wrongly.")] = None,
    columns: Annotated[list[str] | None, _option("Items", "Read your header as the kit's: text=question.")] = None,
    sheet: Annotated[str | None, _option("Items", "The sheet of an .xlsx file.")] = None,
    baseline: Annotated[str | None, _option("Baseline", "A saved run to compare with.")] = None,
    accept: Annotated[bool, _option("Baseline", "Save this run as the new --baseline.", "--accept")] = False,
    challenge_prompt: Annotated[str | None, _option("Baseline", "Challenge this earlier prompt.")] = None,
    challenge_system: Annotated[str | None, _option("Baseline", "Challenge this earlier system text.")] = None,
    challenge_model: Annotated[str | None, _option("Baseline", "Challenge this earlier model.")] = None,
    challenge_task: Annotated[str | None, _option("Baseline", "Challenge this earlier function.")] = None,
    stop_early: Annotated[bool, _option("Baseline", "End a clearly lost challenge early.", "--stop-early")] = False,
    repeats: Annotated[int, _option("Running", "How often to ask each item.")] = 1,
    concurrency: Annotated[int, _option("Running", "Calls at a time.", "--concurrency", "-j")] = 16,
    cache: Annotated[bool, _option("Running", "Use the call cache.")] = True,
    timeout: Annotated[float, _option("Running", "Seconds for one call.")] = 300,
    retries: Annotated[int, _option("Running", "Further attempts at a failed call.")] = 4,
    requests_per_minute: Annotated[float | None, _option("Running", "A limit for each model.")] = None,
    max_cost: Annotated[float | None, _option("Running", "Stop before spending more dollars.")] = None,
    dry_run: Annotated[bool, _option("Running", "Only count the calls and estimate the cost.", "--dry-run")] = False,
    name: Annotated[str | None, _option("Running", "The run's name in the history.")] = None,
    resume: Annotated[bool, _option("Running", "Go on with the last run of that name.", "--resume")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the run as JSON Lines.")] = None,
    report: Reports = None,
    min_pass: Floors = None,
    min_item_pass: ItemFloor = None,
    max_mean_cost: CostLimit = None,
    max_p95_latency: LatencyLimit = None,
    allow_flips: AllowFlips = False,
) -> None:
    """Run an eval set and exit by the gate."""
    from .running.run_files import require_run_path

    if sum(given is not None for given in (answers, task, model)) != 1:
        raise EvalkitError("Give one source: --answers FILE, --model NAME or --task module:function.")
    earlier = {"prompt": challenge_prompt, "system": challenge_system, "model": challenge_model}
    challenging = bool(challenge_task or any(earlier.values()))
    for wrong, message in (
        (
            not model and (prompt or system or base_url or setting or price or any(earlier.values())),
            "Those options need --model.",
        ),
        (not judge and (rubric or judge_base_url), "--rubric and --judge-base-url need --judge."),
        (accept and not baseline, "--accept needs --baseline FILE, to know where to save."),
        (accept and (only or first), "A baseline holds the whole set, so --accept takes no --filter or --first."),
        (
            challenging and (baseline or name or dry_run or allow_flips),
            "A challenge takes no --baseline, --name, --dry-run or --allow-flips.",
        ),
        (stop_early and not challenging, "--stop-early needs one of the --challenge options."),
        (output and baseline and output.resolve() == Path(baseline).resolve(), "To replace a baseline, use --accept."),
    ):
        if wrong:
            raise EvalkitError(message)
    limits = _limits(min_pass, min_item_pass, max_mean_cost, max_p95_latency)
    _require_reports(report)
    for path in filter(None, (output and str(output), baseline if accept else None)):
        require_writable(require_run_path(path))
    reading: dict[str, Any] = {"encoding": encoding, "sheet": sheet, "columns": dict(map(_key_value, columns or []))}
    everything = ek.load_set(eval_set, **reading)
    items = _select(everything, only or [])[:first]
    old = _load(baseline) if baseline and (not accept or Path(baseline).exists()) else None
    if old is not None:  # items that the filters left out are not missing
        left_out = {str(item["id"]) for item in everything} - {str(item["id"]) for item in items}
        old = old[~old["id"].astype("str").isin(left_out)]

    def model_with(**texts: str | None) -> ek.Model:
        label = texts.pop("model", None) or model or ""
        settings = {key: _value(value) for key, value in map(_key_value, setting or [])}
        settings |= {"price": {"input": price[0], "output": price[1]}} if price else {}
        templates = {"prompt": _text(texts.get("prompt") or prompt), "system": _text(texts.get("system") or system)}
        return ek.Model(label, base_url=base_url, **templates, **settings)  # type: ignore[arg-type]

    source = (
        ek.load_answers(answers, column=answer_column, **(reading if answers == eval_set else {"encoding": encoding}))
        if answers
        else _imported(task)
        if task
        else model_with()
    )
    checks = [_check(spec) for spec in check or []]
    if judge:
        checks.append(ek.judge(_text(rubric), ek.Model(judge, base_url=judge_base_url)))
    options: dict[str, Any] = {"checks": checks, "repeats": repeats, "concurrency": concurrency, "cache": cache}
    options |= {"timeout": timeout, "retries": retries, "requests_per_minute": requests_per_minute}
    options |= {"max_cost": max_cost, "resume": resume}
    if dry_run:
        print(ek.dry_run(source, items, name=name, **options))
        return
    try:
        if challenging:
            incumbent = _imported(challenge_task) if challenge_task else model_with(**earlier)
            verdict = ek.challenge(incumbent, source, items, stop_early=stop_early, **limits, **options)
        else:
            verdict = ek.gate(ek.run_eval(source, items, name=name, **options), old, allow_flips=allow_flips, **limits)
    except KeyboardInterrupt as interrupt:  # typer would drop its message
        print(str(interrupt).replace("name=", "--name ").replace(", resume=True", " --resume"), file=sys.stderr)
        raise
    new = verdict.run
    if output:
        ek.save_run(new, output)
    _tell(verdict, report)
    if accept and baseline:
        verdict = ek.gate(new, new, **limits)  # against itself, only what no baseline can excuse blocks a run
        if verdict:
            ek.save_run(new, baseline)
        print(f"Accepted: saved {baseline} as the new baseline." if verdict else "Not accepted as the baseline.")
    _exit_by(verdict)


@app.command()
def compare(baseline: SavedRun, candidate: SavedRun, by: str | None = None, report: Reports = None) -> None:
    """Compare two runs. Exits 1 when the candidate is worse; to decide on a release, use `gate`."""
    _require_reports(report)
    comparison = ek.compare(_load(baseline), _load(candidate))
    print(comparison)
    for label, delta, span, _ in comparison.tiles():
        print(printable(f"  {label}: {delta} ({span})"))
    if by:
        print(printable(comparison.by(by).to_string(index=False, float_format="{:.3f}".format)))
    for path in report or []:
        ek.report(comparison.candidate, comparison.baseline, path=path)
    raise typer.Exit(1 if comparison.verdict == "worse" else 0 if comparison.n else 2)


@app.command()
def gate(
    run: SavedRun,
    baseline: Annotated[str | None, Option(help="A saved run to compare with.")] = None,
    report: Reports = None,
    min_pass: Floors = None,
    min_item_pass: ItemFloor = None,
    max_mean_cost: CostLimit = None,
    max_p95_latency: LatencyLimit = None,
    allow_flips: AllowFlips = False,
) -> None:
    """Decide on a saved run."""
    _require_reports(report)
    limits = _limits(min_pass, min_item_pass, max_mean_cost, max_p95_latency)
    verdict = ek.gate(_load(run), _load(baseline) if baseline else None, allow_flips=allow_flips, **limits)
    _tell(verdict, report)
    _exit_by(verdict)


app.command("promptfoo")(promptfoo)


def _tell(verdict: "ek.Verdict", reports: list[Path] | None) -> None:
    from .reports.facts import usage

    print(verdict)
    for line in filter(None, (verdict.comparison and verdict.comparison.sentence, usage(verdict.run))):
        print(line)
    for path in reports or []:
        ek.report(verdict, path=path)


def _exit_by(verdict: "ek.Verdict") -> None:
    outage = (verdict.run["error"] != "").all()
    raise typer.Exit(0 if verdict.passed else 2 if outage else 1)


def _require_reports(paths: list[Path] | None) -> None:
    from .reports import writer_for

    for path in paths or []:
        writer_for(require_writable(path))


def _limits(floors: list[str] | None, item: float | None, cost: float | None, latency: float | None) -> dict[str, Any]:
    from .analysis.gating import Limits

    by_layer = {layer: _value(share) for layer, _, share in (floor.rpartition("=") for floor in floors or [])}
    bare = by_layer.pop("", None)
    min_pass = {**Limits(min_pass=bare).floors, **by_layer} if by_layer else bare
    limits: dict[str, Any] = {
        "min_pass": min_pass,
        "min_item_pass": item,
        "max_mean_cost": cost,
        "max_p95_latency": latency,
    }
    Limits(**limits)  # so that a bad limit is refused before the run
    return limits


def _load(reference: str) -> Any:
    from .analysis.pairing import one_run

    is_id = reference.isdecimal() and not Path(reference).exists()
    return one_run(ek.load_run(int(reference) if is_id else reference), f"run {reference}")


def _select(items: list[Item], filters: list[str]) -> list[Item]:
    for key, wanted in map(_key_value, filters):
        items = ek.sets.select(items, **{key: wanted})
    return items


def _key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise EvalkitError(f"Write {text!r} as KEY=VALUE.")
    return key, value


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _text(given: str | None) -> str | None:
    """The text itself, or that of the file it names."""
    looks_like_file = (
        given and " " not in given and Path(given).suffix[1:].isascii() and Path(given).suffix[1:].isalnum()
    )
    if not given or not (os.path.isfile(given) or looks_like_file):
        return given
    from .sets.files import read_text

    return read_text(given)


def _check(spec: str) -> Any:
    if spec.lstrip().startswith("{") or ":" not in spec:
        return _value(spec)
    return _imported(spec)


def _imported(reference: str) -> Any:
    module, _, attribute = reference.rpartition(":")
    if not module:
        raise EvalkitError(f"Write {reference!r} as module:function.")
    folder, module = (str(Path(module).parent), Path(module).stem) if module.endswith(".py") else ("", module)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise EvalkitError(f"Cannot load {reference}: {keys.describe(error)}") from None


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        os.environ.update(keys.environment())
        app()
    except Exception as error:  # even a crash must not exit 1, which CI would read as a verdict
        flags = "".join(f" Here that is {flag}." for option, flag in _FLAGS.items() if option in str(error))
        said = f"Error: {error}{flags}" if isinstance(error, EvalkitError) else traceback.format_exc()
        print(printable(keys.scrub(said)), file=sys.stderr)
        sys.exit(2)
