"""`report`: a verdict as a file for a browser, a pull request, a CI server or a spreadsheet."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..core._compare import compare
from ..core._gate import gate
from ..engine.analysis._comparison import Comparison, Directions
from ..engine.analysis._limits import Limits, MinPass
from ..engine.analysis._rank import rank
from ..engine.analysis._resample import Metrics
from ..engine.analysis._verdict import Verdict
from ..engine.files._write import write_sealed
from ..engine.frame._run import Run
from ..engine.store._find_runs import RunLike, Runs, find_matrix, find_run
from ..engine.text._personal_data import shorten_cards
from ..engine.utils import markup, secrets
from ..errors import EvalkitError, join_limited
from . import _comment, _exports, _html
from ._run_facts import Findings, ranking_table

_TEXT_FORMS = {".html": _html.html, ".md": _comment.markdown, ".xml": _exports.junit}


def report(
    run: Runs | Comparison | Verdict,
    baseline: RunLike | None = None,
    *,
    path: str | Path,
    min_pass: MinPass = None,
    min_item_pass: float | None = None,
    min_score: Mapping[str, float] | None = None,
    max_mean_cost: float | None = None,
    max_p95_latency: float | None = None,
    allow_flips: bool = False,
    metrics: Metrics | None = None,
    directions: Directions | None = None,
) -> Path:
    """Write .html, .md, .xml (JUnit) or .xlsx, by the suffix. The other options are `gate`'s.

    It takes a run, a `Comparison`, a `Verdict`, or a `run_matrix` frame or list of runs, which are ranked and each
    gated. A run may be a file, or a name or id from the history.
    """
    limits = Limits.among(locals())
    write = writer_for(path)
    verdicts = _verdicts(run, baseline, limits)
    first, *others = (verdict.run for verdict in verdicts)
    # With no baseline, the runs of a matrix are set against the first, as in the compare view.
    comparisons = [verdict.comparison for verdict in verdicts if verdict.comparison]
    comparisons = comparisons or [compare(first, other, metrics=metrics, directions=directions) for other in others]
    rankable = others and not any(Run(verdict.run).ungraded.any() for verdict in verdicts)
    secrets.remember_all()
    is_masked = Path(path).suffix.lower() in (".md", ".xml")  # these hide all personal data themselves
    with markup.hiding(str if is_masked else shorten_cards):
        write(Findings(verdicts, comparisons, ranking_table(rank([first, *others])) if rankable else []), Path(path))
    return Path(path).expanduser()


def _verdicts(run: Runs | Comparison | Verdict, baseline: RunLike | None, limits: Limits) -> list[Verdict]:
    """Gate each run that `report` was given."""
    if isinstance(run, Verdict | Comparison) and (baseline is not None or limits.metrics or limits.directions):
        raise EvalkitError(f"A {type(run).__name__} already has its baseline, metrics and directions. Pass none.")
    if isinstance(run, Verdict):
        if limits != Limits():
            raise EvalkitError("A Verdict already has its limits. Pass only path=.")
        return [run]
    if isinstance(run, Comparison):
        scoring: dict[str, Any] = {"metrics": run.metrics, "directions": run.directions}
        return [gate(run.candidate, run.baseline, **vars(limits) | scoring)]
    matrix = find_matrix(run)
    baseline = None if baseline is None else find_run(baseline, "baseline")
    runs = [part for _, part in matrix.groupby("run", sort=False)] or [matrix]
    runs.sort(key=lambda each: bool(Run(each).stopped_by))  # the first must have every item
    return [gate(each, baseline, **vars(limits)) for each in runs]


def writer_for(path: str | Path) -> Callable[[Findings, Path], None]:
    """Choose the kind of report by the suffix, or refuse the path."""
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        return _exports.workbook
    if suffix not in _TEXT_FORMS:
        raise EvalkitError(
            f"Cannot tell what kind of report {path} is. End it in one of {join_limited([*_TEXT_FORMS, '.xlsx'])}."
        )

    def write(findings: Findings, target: Path) -> None:
        write_sealed(target, _TEXT_FORMS[suffix](findings).encode(), "report")

    return write
