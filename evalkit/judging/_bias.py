"""Measure a judge's biases: favouring the first answer, favouring the longer one, and changing its mind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..engine.utils import markup
from ..engine.utils.markup import percent
from ..errors import EvalkitError, plural
from ._calibrate import judge_verdicts
from ._preference import SIDES, Preference, sides_for


@dataclass(frozen=True, repr=False)
class Habit(markup.HtmlRepr):
    """A judge's measured bias: a share with its 95% interval, over `n` items. An ideal judge would score `neutral`."""

    name: str
    share: float
    interval: stats.Interval
    neutral: float
    n: int

    @property
    def found(self) -> bool:
        return not self.interval[0] <= self.neutral <= self.interval[1]

    def __str__(self) -> str:
        low, high = map(percent, self.interval)
        return (
            f"The judge {self.name} {percent(self.share)} of the time ({low} to {high}, {plural(self.n, 'item')}); "
            f"an ideal judge would score {percent(self.neutral)}."
        )

    def html(self) -> str:
        return markup.banner(str(self), "warn" if self.found else "flat")


def position_bias(result: Preference) -> Habit:
    """Measure how often the judge picks whichever answer it is shown first."""
    table = result.table
    first = (table["original"] == "baseline").astype(int) + (table["swapped"] == "candidate")
    return _choice_bias("picks the first answer", first, table, pd.Series(0.5, table.index))


def length_bias(result: Preference, labels: Any = None) -> Habit:
    """Measure how often the judge picks the longer answer.

    Longer answers may really be better. With people's `labels`, the judge is compared with how often they pick it.
    """
    if "baseline_length" not in result.table:
        raise EvalkitError("length_bias needs the answers' lengths. Pass lengths= to preference.")
    table = result.table[result.table["baseline_length"] != result.table["candidate_length"]]
    longer = pd.Series(np.where(table["candidate_length"] > table["baseline_length"], *SIDES[::-1]), table.index)
    neutral = pd.Series(0.5, table.index)
    if labels is not None:
        truth = sides_for(table, labels)
        neutral = neutral.where(truth == "tie", (truth == longer).astype(float)).where(truth.notna())
    picked = (table["original"] == longer).astype(int) + (table["swapped"] == longer)
    return _choice_bias("picks the longer answer", picked, table, neutral)


def _choice_bias(name: str, picked: "pd.Series[int]", table: pd.DataFrame, neutral: "pd.Series[float]") -> Habit:
    """Take the interval over pairs, since a pair's two verdicts are not independent."""
    choices = table[["original", "swapped"]].isin(SIDES).sum(axis=1)
    used = (choices > 0) & neutral.notna()
    if not used.any():
        raise EvalkitError(f"There is no pair in which to see whether the judge {name}.")
    picked, choices, neutral = picked[used], choices[used], neutral[used]
    expected = float((neutral * choices).sum() / choices.sum())
    low, high = (expected + bound / choices.mean() for bound in stats.paired(picked - neutral * choices).interval)
    return Habit(name, float(picked.sum() / choices.sum()), (max(0.0, low), min(1.0, high)), expected, int(used.sum()))


def consistency(run: pd.DataFrame, *, check: str = "judge") -> Habit:
    """Measure how often the judge gives one answer the same verdict every time, in a run with `repeats`."""
    rows = judge_verdicts(run, check).dropna(subset="judge")
    verdicts = rows.groupby([rows.index, "answer"])["judge"].agg(["size", "nunique"]).query("size > 1")
    if verdicts.empty:
        raise EvalkitError("No answer was judged twice. Run recorded answers with repeats=3.")
    steady = int((verdicts["nunique"] == 1).sum())
    return Habit("agrees with itself", steady / len(verdicts), stats.wilson(steady, len(verdicts)), 1.0, len(verdicts))
