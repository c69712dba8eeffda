"""`evalkit run`: from files and flags to a run and its verdict."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import evalkit as ek

from ..engine.data._as_check import Item
from ..engine.files._write import require_writable
from ..errors import EvalkitError
from ._accept import accept
from ._arguments import imported
from ._check_flags import CheckFlags
from ._flags import with_flag_groups
from ._gate_commands import GateFlags, Reports, finish, require_reports, saved_run
from ._run_flags import BaselineFlags, ItemFlags, RunningFlags, SourceFlags

BASELINE_REPEATS = 5


@dataclasses.dataclass
class GateRun:
    """All that `evalkit run` and `pytest --evalkit` are told. Making one reads the set, and calls nothing."""

    eval_set: Annotated[Path, Argument(metavar="SET", help="The eval-set file.")]
    source: SourceFlags
    grading: CheckFlags
    reading: ItemFlags
    against: BaselineFlags
    running: RunningFlags
    gating: GateFlags
    output: Annotated[Path | None, Option("--output", "-o", help="Save the run as JSON Lines.")] = None
    report: Reports = None

    def __post_init__(self) -> None:
        _refuse_conflicts(self.source, self.reading, self.against, self.output)
        self.limits = self.gating.options()
        require_reports(self.report)
        _require_run_paths(self.output, self.against.baseline if self.against.accept else None)
        self.whole_set, self.recorded = self.reading.load(self.eval_set, self.source)
        self.items = self.reading.chosen(self.whole_set)

    def verdict_on(self, items: list[Item]) -> "ek.Verdict":
        """Run these items of the set. The others do not count as missing."""
        source, against, limits = self.source, self.against, self.limits
        baseline = _baseline(against, source)
        app = self.recorded if source.answers else source.app()
        options: dict[str, Any] = self.running.options() | self.grading.options()
        if against.accept and not source.answers and "repeats" not in options:
            options["repeats"], calls = BASELINE_REPEATS, len(items) * BASELINE_REPEATS
            print(
                f"A baseline takes {BASELINE_REPEATS} samples of each item, {calls:,} in all. --repeats changes that."
            )
        is_challenge = baseline is not None and not against.accept
        if self.running.dry_run:
            if against.is_live:
                raise EvalkitError("The --challenge options take no --dry-run.")
            may_ask_again = is_challenge and not (source.answers or limits["allow_flips"])
            _print_estimate(app, items, options, may_ask_again=may_ask_again)
            raise Exit
        try:
            if not is_challenge:
                return _run_once(app, items, baseline, limits, options, is_recorded=bool(source.answers))
            options |= {"only": items if len(items) < len(self.whole_set) else None, "stop_early": against.stop_early}
            return ek.challenge(baseline, app, self.whole_set, **limits, **options)
        except KeyboardInterrupt as interrupt:  # typer would drop its message
            said = str(interrupt).replace("name=", "--name ").replace(", resume=True", " --resume")
            print(said.replace("cache=True", "--cache"), file=sys.stderr)
            raise

    def conclude(self, verdict: "ek.Verdict") -> int:
        """Print the verdict, write the files, and return the exit code."""
        if self.output:
            ek.save_run(verdict.run, self.output)
        if self.against.accept and self.against.baseline:
            verdict = accept(verdict, self.against.baseline, self.limits)
        else:
            print(verdict)
        return finish(verdict, self.limits["metrics"], self.report)


@with_flag_groups
def run(gate: GateRun) -> None:
    """Run an eval set and decide whether to release. Exits 0 on a pass, 1 on a block or "cannot tell", 2 on bad input.

    Defaults come from the table tool.evalkit in pyproject.toml.
    """
    raise Exit(gate.conclude(gate.verdict_on(gate.items)))


def _refuse_conflicts(source: SourceFlags, reading: ItemFlags, against: BaselineFlags, output: Path | None) -> None:
    if against.earlier_model and not source.model:
        raise EvalkitError("--challenge-prompt, --challenge-system and --challenge-model need --model.")
    if against.accept and (reading.only or reading.first):
        raise EvalkitError("A baseline holds the whole set, so --accept takes no --filter or --first.")
    if against.is_live and against.baseline:
        raise EvalkitError("The --challenge options take no --baseline.")
    if against.stop_early and (source.answers or against.accept or not (against.baseline or against.is_live)):
        raise EvalkitError("--stop-early needs --model or --task, with --baseline or a --challenge option.")
    if output and against.baseline and output.resolve() == Path(against.baseline).resolve():
        raise EvalkitError("To replace a baseline, use --accept.")


def _require_run_paths(*paths: str | Path | None) -> None:
    from ..engine.store._run_files import require_run_path

    for path in filter(None, paths):
        require_writable(require_run_path(path))


def _baseline(against: BaselineFlags, source: SourceFlags) -> Any:
    """Return the earlier version to call, the saved run, or None if there is nothing to compare with."""
    from ..core._gate import usable_baseline
    from ..engine.store._run_files import MergeConflict

    if against.challenge_task:
        return imported(against.challenge_task)
    if against.earlier_model:
        return dataclasses.replace(source, **against.earlier_model).app()
    if not against.baseline or (against.accept and not Path(against.baseline).exists()):
        return None
    try:
        saved = saved_run(against.baseline)
    except EvalkitError as error:
        if against.accept and isinstance(error, MergeConflict):
            return None
        if Path(against.baseline).exists():
            raise
        raise EvalkitError(f"{error} To record the baseline, run this again with --accept.") from None
    try:
        return usable_baseline(saved).frame
    except EvalkitError:
        if against.accept:  # it is about to be replaced
            return None
        raise


def _print_estimate(app: Any, items: list[Item], options: dict[str, Any], *, may_ask_again: bool) -> None:
    from ..engine.data._row import MOST_PASSES

    print(ek.dry_run(app, items, **options))
    if may_ask_again and options.get("repeats", 1) < MOST_PASSES:
        every_pass: dict[str, Any] = options | {"repeats": MOST_PASSES}
        most = ek.dry_run(app, items, **every_pass)
        print(f"If the gate cannot tell, it takes at most {MOST_PASSES} passes over the set. In all: {most}")
    if may_ask_again:
        print("An item that keeps failing is also asked again on its own, usually 10 to 40 times.")


def _run_once(
    app: Any, items: list[Item], baseline: Any, limits: dict[str, Any], options: dict[str, Any], *, is_recorded: bool
) -> "ek.Verdict":
    from ..core._challenge import require_scorable
    from ..engine.analysis._limits import Limits

    if not is_recorded:
        require_scorable(items, options["checks"], options.get("repeats"), Limits(**limits), options["judge"])
    return ek.gate(ek.run_eval(app, items, **options), baseline, **limits)
