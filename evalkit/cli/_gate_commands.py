"""`evalkit compare`, `gate` and `rank`, and the gate's flags and exit codes, which `evalkit run` shares."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import evalkit as ek

from ..engine.files._write import require_writable
from ..engine.utils.gc import relaxed_gc
from ..engine.utils.markup import printable
from ._arguments import key_value, metric_from, value_of
from ._flags import flag, with_flag_groups

Reports = Annotated[list[Path] | None, Option("--report", help="Write a .html, .md, .xml or .xlsx report.")]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", help="f1, precision=LABEL, recall=LABEL, pass_all=K, pass_any=K or module:function."),
]
Directions = Annotated[list[str] | None, Option("--direction", help="Which way a score is better: toxicity=lower.")]
SavedRun = Annotated[str, Argument(help="A saved file, or a name or id from the history.")]


@dataclass
class GateFlags:
    min_pass: Annotated[
        list[str] | None, flag("Gate", "The lowest pass rate to allow: 0.9, or for one layer of checks, quality=0.8.")
    ] = None
    min_item_pass: Annotated[float | None, flag("Gate", "The share of its repeats that every item must pass.")] = None
    min_score: Annotated[list[str] | None, flag("Gate", "The lowest score or metric to allow: f1=0.8.")] = None
    max_mean_cost: Annotated[float | None, flag("Gate", "Block above this many dollars per answer.")] = None
    max_p95_latency: Annotated[float | None, flag("Gate", "Block above this 95th-percentile latency, in seconds.")] = (
        None
    )
    allow_flips: Annotated[
        bool,
        flag(
            "Gate",
            "Let single items go from pass to fail, unless the pass rate or an expected class falls.",
            "--allow-flips",
        ),
    ] = False
    metric: Metrics = None
    direction: Directions = None

    def options(self) -> dict[str, Any]:
        """Return the options of `gate`, and refuse a bad one before the run."""
        from ..engine.analysis._limits import Limits

        shares = (floor.rpartition("=") for floor in self.min_pass or [])
        by_layer = {layer: value_of(share) for layer, _, share in shares}
        bare = by_layer.pop("", None)
        parsed = {
            "min_pass": {**Limits(min_pass=bare).floors, **by_layer} if by_layer else bare,
            "min_score": {name: value_of(floor) for name, floor in map(key_value, self.min_score or [])},
        }
        return vars(Limits.among(vars(self) | parsed | scoring_from(self.metric, self.direction)))


def compare(
    baseline: SavedRun,
    candidate: SavedRun,
    by: str | None = None,
    metric: Metrics = None,
    direction: Directions = None,
    report: Reports = None,
) -> None:
    """Compare two runs. Exits 1 when the candidate is worse; to decide on a release, use `gate`."""
    require_reports(report)
    comparison = ek.compare(saved_run(baseline), saved_run(candidate), **scoring_from(metric, direction))
    print(comparison)
    for label, delta, span, _ in comparison.tiles():
        print(printable(f"  {label}: {delta} ({span})"))
    if by:
        print(printable(comparison.by(by).to_string(index=False, float_format="{:.3f}".format)))
    for path in report or []:
        ek.report(comparison, path=path)
    raise typer.Exit(1 if comparison.verdict == "worse" else 0 if comparison.test.n else 2)


@with_flag_groups
def gate(
    run: SavedRun,
    gating: GateFlags,
    baseline: Annotated[str | None, Option(help="A saved run to compare with.")] = None,
    report: Reports = None,
) -> None:
    """Decide whether a saved run may be released. Exits 0 on a pass, and 1 on a block or "cannot tell"."""
    require_reports(report)
    limits = gating.options()
    with relaxed_gc():
        verdict = ek.gate(saved_run(run), saved_run(baseline) if baseline else None, **limits)
    print(verdict)
    raise typer.Exit(finish(verdict, limits["metrics"], report))


def rank(
    runs: Annotated[list[str], Argument(help="Saved runs or a saved matrix, or names or ids from the history.")],
) -> None:
    """Order runs by pass rate, each with the range of ranks that it could have."""
    ranking = ek.rank([_name_or_id(reference) for reference in runs])
    print(printable(ranking.to_string(index=False, float_format="{:.3f}".format)))


def finish(verdict: "ek.Verdict", metrics: dict[str, Any], reports: list[Path] | None) -> int:
    """Print the figures under a verdict, write the reports, and return its exit code."""
    from ..reports._run_facts import usage

    if metrics and (verdict.run["error"] == "").any():
        totals = ek.summarize(verdict.run, metrics=metrics).iloc[0]
        for name in metrics:
            low, high = totals[f"low_{name}"], totals[f"high_{name}"]
            print(printable(f"{name}: {totals[name]:.3f} (95% interval {low:.3f} to {high:.3f})"))
    if line := usage(verdict.run):
        print(line)
    for path in reports or []:
        ek.report(verdict, path=path)
    outage = (verdict.run["error"] != "").all()
    return 0 if verdict.passed else 2 if outage else 1


def require_reports(paths: list[Path] | None) -> None:
    from ..reports._report import writer_for

    for path in paths or []:
        writer_for(require_writable(path))


def scoring_from(metrics: list[str] | None, directions: list[str] | None) -> dict[str, Any]:
    ways = {name: None if way == "none" else way for name, way in map(key_value, directions or [])}
    return {"metrics": dict(map(metric_from, metrics or [])), "directions": ways}


def saved_run(reference: str) -> Any:
    return ek.load_run(_name_or_id(reference))


def _name_or_id(reference: str) -> str | int:
    return int(reference) if reference.isdecimal() and not Path(reference).exists() else reference
