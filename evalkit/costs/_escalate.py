"""What if a cheap model answered first, and a strong one only when a rule doubts that answer?"""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..engine.analysis._pairs import pair, with_matching_ids
from ..engine.analysis._summarize import cost_column, require_columns, unanswered
from ..engine.data._answer import as_answer
from ..engine.data._as_check import Item, digest, require_arguments
from ..engine.data._item import GRADING_KEYS
from ..engine.frame._build_frame import stack
from ..engine.frame._columns import is_own_column
from ..engine.frame._reply_cells import REPLY_COLUMNS, reply_from
from ..engine.frame._run import Run
from ..engine.text._fold import fold
from ..engine.utils import markup, secrets
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, join_limited, plural, shorten
from ._frontier import frontier, paired_rates
from ._frontier_result import Frontier
from ._inputs import same_checks, single_run, what_if

Rule = Callable[[str, Item], Any]
_MAX_THRESHOLDS = 200
# Stricter than 95%: a threshold that only just passes on the tuning half would fail on the other half 50% of the time.
_TUNING_CONFIDENCE = 0.998


def escalate(
    cheap: pd.DataFrame, strong: pd.DataFrame, when: Rule, *, known: Sequence[str] = (), name: str | None = None
) -> pd.DataFrame:
    """Estimate a run in which `cheap` answers first, and `strong` takes over wherever `when(answer, item)` is true.

    `when` sees what it would see in production: `cheap`'s answer with its `reply_of`, and an item that holds only the
    question and the metadata named in `known`. An escalated row pays for both calls and waits for both.
    """
    first, second = _lined_up(cheap, strong)
    return _combine(first, second, _apply(when, first, known, (bool, np.bool_), "True or False") == 1, name)


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(markup.HtmlRepr):
    """A tuned rule: escalate when the doubt is `threshold` or more.

    `run` and `frontier` show how it does on the items that were not used to tune it.
    """

    threshold: float
    tuned_on: list[Any]
    run: pd.DataFrame
    frontier: Frontier

    @property
    def sentence(self) -> str:
        return (
            f"Escalate at a doubt of {self.threshold:.4g} or more, as tuned on {plural(len(self.tuned_on), 'item')}. "
            f"On the other {self.frontier.n:,}, that escalates {markup.percent(self.run['escalated'].mean())}."
        )

    def __str__(self) -> str:
        return f"{self.sentence}\n{self.frontier}"

    def html(self) -> str:
        return markup.paragraph(self.sentence) + self.frontier.html()


def tune_escalation(
    cheap: pd.DataFrame,
    strong: pd.DataFrame,
    doubt: Rule,
    *,
    margin: float = 0.02,
    known: Sequence[str] = (),
    tried: int = 1,
    seed: int = 0,
) -> Tuned:
    """Choose a threshold for the number `doubt(answer, item)` on half of the questions, and score it on the other half.

    It takes the highest threshold that is safely within the margin of `strong`, or else the one that comes nearest.
    """
    require_between(0, 1, margin=margin)
    first, second = _lined_up(cheap, strong)
    doubts = _apply(doubt, first, known, (numbers.Real, np.bool_), "a number")
    tuning = _half(first, seed)
    ids = first["id"][tuning].astype("str")
    rates = paired_rates(second[tuning], second[tuning])
    items, names = pd.factorize(ids)
    before, units = (rates.loc[names, column].to_numpy() for column in ("before", "unit"))
    samples = np.bincount(items)
    scores, if_kept, if_escalated = doubts[tuning], first["ok"][tuning].to_numpy(), second["ok"][tuning].to_numpy()

    def safety(threshold: float) -> float:
        after = np.bincount(items, np.where(scores >= threshold, if_escalated, if_kept)) / samples
        return min(-margin, stats.paired(after - before, _TUNING_CONFIDENCE, clusters=units).interval[0])

    seen = np.unique(scores[~np.isnan(scores)])[::-1]
    spread = np.linspace(0, len(seen) - 1, min(len(seen), _MAX_THRESHOLDS)).round().astype(int)
    threshold = float(max([math.inf, *seen[spread]], key=safety))
    run = _combine(first, second, doubts >= threshold, None)[~tuning].reset_index(drop=True)
    return Tuned(
        threshold,
        first["id"][tuning].unique().tolist(),
        run,
        frontier([second[~tuning], run], margin=margin, tried=tried),
    )


def _lined_up(cheap: pd.DataFrame, strong: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return both runs, with the same item and repeat in each row."""
    first, second = single_run(cheap)[1], single_run(strong)[1]
    second = with_matching_ids(Run(second), Run(first)).frame
    table = pair(Run(first), Run(second))
    odd = (table["change"] == "edited") | (table["samples_before"] != table["samples_after"])
    if odd.any():
        raise EvalkitError(
            f"The two runs differ in the items or repeats of {join_limited(table['id'][odd])}. Make both with one run_matrix."
        )
    if not same_checks(first, second):
        raise EvalkitError("The two runs were graded by different checks. Make both with one run_matrix.")

    def rows(frame: pd.DataFrame) -> pd.MultiIndex:
        ids = frame["id"].astype("str")
        return pd.MultiIndex.from_arrays([ids, ids.groupby(ids, sort=False).cumcount()])

    return first, second.take(rows(second).get_indexer(rows(first))).reset_index(drop=True)


def _apply(rule: Rule, frame: pd.DataFrame, known: Sequence[str], kinds: tuple[type, ...], wanted: str) -> Any:
    """Return the rule's value for each row, or NaN where no answer came: such a row stays an error."""
    known = [known] if isinstance(known, str) else [name for name in known if name != "question"]
    if hidden := [
        name for name in known if name in (*GRADING_KEYS, "expected_tools", "relevant") or is_own_column(name)
    ]:
        raise EvalkitError(
            f"A rule cannot be shown {join_limited(hidden)}. `known` takes metadata that production has too."
        )
    require_columns(frame, known)
    require_arguments(rule, "answer", "item")
    answered = frame[~unanswered(frame)]
    replies = answered.filter(REPLY_COLUMNS).to_dict("records")
    items: list[Any] = answered.filter(["question", *known]).to_dict("records")
    values = np.full(len(frame), np.nan)
    for at, cells, item in zip(answered.index, replies, items, strict=True):
        try:
            value = rule(as_answer(reply_from(cells)), item)
        except Exception as error:
            raise EvalkitError(
                f"The rule failed on item {str(frame['id'][at])!r}: {secrets.safe_message(error)}. It sees only what production "
                f"would: the answer, and the item's {join_limited(['question', *known])}. Name other metadata in known=."
            ) from error
        if not isinstance(value, kinds) or value != value:
            said = shorten(repr(value), 60)
            raise EvalkitError(f"The rule must return {wanted}, but gave {said} for item {str(frame['id'][at])!r}.")
        values[at] = value
    return values


def _combine(first: pd.DataFrame, second: pd.DataFrame, escalated: Any, name: str | None) -> pd.DataFrame:
    wasted = cost_column(first, "cost")
    again = second.assign(
        id=first["id"],
        cost=wasted + cost_column(second, "cost"),
        latency_s=first["latency_s"] + second["latency_s"],
        first_try_cost=wasted + second.get("first_try_cost", 0.0),
    )
    both = stack([first.assign(first_try_cost=first.get("first_try_cost", 0.0)), again])
    run = both.take(np.arange(len(first)) + len(first) * escalated).reset_index(drop=True)
    return what_if(run.assign(escalated=escalated), "escalation", name or f"{first['run'][0]}, then {second['run'][0]}")


def _half(frame: pd.DataFrame, seed: int) -> Any:
    """Mark the rows of a random half of the questions. Repeats, duplicates and clusters stay in one half."""
    asked = frame["question"].where(frame["question"] != "", frame["id"].astype("str"))
    clusters = Run(frame).cells("cluster")
    asked = asked.where(clusters == "", clusters.astype(str))
    tickets, distinct = pd.factorize(asked.map(lambda text: digest(f"{seed} {fold(text)}", 12)), sort=True)
    if len(distinct) < 2:
        raise EvalkitError("Tuning needs at least two different questions: one half to tune on, and one to score on.")
    return tickets < len(distinct) // 2
