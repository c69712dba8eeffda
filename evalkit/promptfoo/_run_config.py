"""`run`: take a config through the kit's runner."""

import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ..core._run_eval import run_matrix
from ..engine.data._reply import NotRun
from ..engine.frame._build_frame import stack
from ..engine.runner._options import RunOptions, read_options, require_room
from ..errors import EvalkitError, RunStopped
from ._rows import Row, Table
from .config.cases import items_of
from .config.load import Config, loaded

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = {"repeats": "repeat", "concurrency": "maxConcurrency", "cache": "cache", "progress": "progressBar"}


@dataclass
class Evaluation:
    rows: dict[tuple[str, str, int], Row]  # by run, id and repeat
    frame: "pd.DataFrame"
    seconds: float
    stop: RunStopped | None


def run(
    config_path: str | Path = "promptfooconfig.yaml",
    *,
    filter_metadata: str | Sequence[str] = (),
    filter_pattern: str | None = None,
    filter_first_n: int | None = None,
    grader: str | None = None,
    env_file: str | Path | None = None,
    skip_rubric_on_failure: bool = False,
    **options: Unpack[RunOptions],
) -> "pd.DataFrame":
    """Run a promptfoo config. Each prompt on each provider is one `run`, named "prompt @ provider".

    A config can run code. Whatever in it is not supported is named in a warning or an error before any call.
    Other options are `run_eval`'s: `repeats`, `concurrency`, `cache`, `timeout`, `retries`, `history` and so on.
    """
    filters = {"filterMetadata": filter_metadata, "filterPattern": filter_pattern, "filterFirstN": filter_first_n}
    with loaded(config_path, {**filters, "grader": grader, "envPath": env_file}) as config:
        for note in config.project.notes:
            warnings.warn(note, stacklevel=2)
        evaluation = evaluate(config, skip_rubric_on_failure, **options)
    if evaluation.stop:
        evaluation.stop.run = evaluation.frame
        raise evaluation.stop
    return evaluation.frame


def evaluate(config: Config, skip_rubrics: bool, **given: Any) -> Evaluation:
    if refused := given.keys() & {"resume", "executor", "max_cost"}:
        raise EvalkitError(f"A promptfoo config cannot be run with {refused.pop()}=.")
    started, written = time.perf_counter(), config.options
    options: dict[str, Any] = {"concurrency": 4} | {
        ours: written[theirs] for ours, theirs in _OPTIONS.items() if theirs in written
    }
    if written.get("timeoutMs"):
        options["timeout"] = written["timeoutMs"] / 1000
    if written.get("delay"):
        options["concurrency"] = 1
    options |= given
    repeats = read_options("promptfoo.run", **options).repeats
    require_room(len(config.cases) * len(config.columns) * repeats)
    items = items_of(config.cases)
    table = Table(config, items, repeats, skip_rubrics)
    # Columns share one scheduler, unless tests name their providers or prompts and so give them different sets.
    groups: dict[tuple[int, ...], dict[str, Any]] = defaultdict(dict)
    for column in config.columns:
        if column.cases:
            groups[tuple(column.cases)][column.name] = table.source(column)
    frames, stop, check = [], None, table.check()
    for indexes, sources in groups.items():
        try:
            chosen = dict.fromkeys(sources, _stopped) if stop else sources
            frames.append(run_matrix(chosen, [items[index] for index in indexes], checks=check, **options))
        except RunStopped as error:
            frames.append(error.run)
            stop = error
    frame = frames[0] if len(frames) == 1 else stack(frames)
    return Evaluation(table.rows, frame, time.perf_counter() - started, stop)


async def _stopped(item: object) -> str:
    raise NotRun("not run: the run was stopped")
