"""`run_eval` and `run_matrix`: validate, get every answer, grade it, and return the rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from ..engine._plan import Checks
from ..engine.data._item import EvalSet
from ..engine.runner._options import Options, RunOptions, read_options, shows_options
from ..engine.runner._runner import Runner
from ..engine.runner._sources import SourceLike
from ..engine.utils.gc import relaxed_gc
from ..errors import EvalkitError

if TYPE_CHECKING:
    import pandas as pd


@shows_options
def run_eval(
    source: SourceLike,
    eval_set: EvalSet,
    *,
    checks: Checks = (),
    name: str | None = None,
    **options: Unpack[RunOptions],
) -> "pd.DataFrame":
    """Answer and grade every item, and return a DataFrame with one row for each item and repeat.

    `source` is a `Model`, a sync or async function, a mapping from id to recorded answer, or a frame with `id` and
    `answer`, such as a saved run. A function gets the question's text if its parameter is typed `str`, or is untyped
    and named `question`. Any other gets the whole item.

    - `checks`: checks for every item, in addition to each item's own. An item's `expected` is graded by
      `rules.reference`, and its `expected_tools` by `rules.tool_calls`, unless something else does that.
    - `judge`: a `Model`, or a function of the prompt, for whatever needs a model: a sentence in `expected`, an item's
      `rubric`, or a short answer that the rule did not pass.
    - `repeats`: how many times to ask each item.
    - `concurrency`: how many rows are in progress at once. The default is 16, but Ollama gets one call at a time.
    - `resume`: continue a function's unfinished run of the same `name`.
    - `cache`: False neither reads nor writes the cache, "refresh" asks again and stores the answer, and "judges" asks
      the app again but not the judges.
    - `retries`: further attempts at a failed call. By default a model gets 4, and a function, which may have side
      effects, none.
    - `timeout`: seconds for one call; if not given, 900 for a model on the flex tier. `max_cost`: the budget, in dollars.
    - `executor`: where sync functions and checks run, such as a process pool or Dask.
    - `metadata`: a dict to show in `list_runs`. `history=False` keeps the run out of the history.
    - `allow_ungraded`: accept items with no check; they never pass. With "strict", nor do those with only format or
      safety checks.
    """
    return _run({name: source}, eval_set, checks, read_options("run_eval", **options))


@shows_options
def run_matrix(
    sources: Mapping[str, SourceLike],
    eval_set: EvalSet,
    *,
    checks: Checks = (),
    stop_early: bool = False,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> "pd.DataFrame":
    """Run several named sources on one scheduler. The `run` column tells them apart. Options are `run_eval`'s.

    `stop_early` takes the items in an order shuffled by `seed`, and stops asking a run once another has a clearly
    higher pass rate. A stopped run has rows only for the items that it was asked, marked by `stopped_after` and
    `stopped_by`. The others finish the set.
    """
    if not isinstance(sources, Mapping) or not sources:
        raise EvalkitError("run_matrix needs a dict from each run's name to its source.")
    return _run(sources, eval_set, checks, read_options("run_matrix", **options), seed if stop_early else None)


def _run(
    sources: Mapping[Any, SourceLike], eval_set: EvalSet, checks: Checks, options: Options, race_seed: int | None = None
) -> "pd.DataFrame":
    with relaxed_gc(), Runner(sources, eval_set, checks, options, stacklevel=4) as runner:
        if race_seed is None:
            runner.fill()
        else:
            from ..engine.runner._race import Race  # it needs NumPy

            runner.fill(Race(runner.jobs, race_seed).batches(runner.scheduled))
        return runner.frame(*runner.jobs)
