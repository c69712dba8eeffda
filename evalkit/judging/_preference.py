"""Turn a judge's choices in both orders into wins, losses and a win rate."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..engine.analysis._comparison_words import TONES
from ..engine.analysis._decision import verdict_of
from ..engine.utils import markup
from ..engine.utils.markup import percent
from ..errors import EvalkitError, join_limited, plural

SIDES = ("baseline", "candidate")


@dataclass(frozen=True, repr=False, eq=False)
class Preference(markup.HtmlRepr):
    """Which of two runs a judge prefers.

    `table` has a row for each pair of answers: the choice with the baseline shown first (`original`), the choice with
    the candidate shown first (`swapped`), and the `winner`.
    """

    table: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    spent: float = 0.0

    def _count(self, winner: str) -> int:
        return int((self.table["winner"] == winner).sum())

    wins = property(lambda self: self._count("candidate"))
    losses = property(lambda self: self._count("baseline"))
    ties = property(lambda self: self._count("tie"))
    errors = property(lambda self: self._count("error"))
    interval = property(lambda self: stats.wilson(self.wins, self.wins + self.losses))

    @property
    def win_rate(self) -> float:
        """The candidate's share of the pairs that one side won in both orders."""
        return float(self.wins / (self.wins + self.losses)) if self.wins + self.losses else math.nan

    @property
    def verdict(self) -> str:
        test = stats.paired(self.table["winner"].map({"candidate": 1, "baseline": -1, "tie": 0}).dropna())
        return verdict_of(test, test.p_value)

    def against(self, labels: Any) -> "pd.Series[float]":
        """Score the judge on pairs whose better side a person has named. An unreadable verdict counts as wrong."""
        truth = sides_for(self.table, labels).dropna()
        table = self.table.loc[truth.index]
        original, swapped = table["original"] == truth, table["swapped"] == truth
        counts = {"n": len(truth), "correct_original": original.sum(), "correct_swapped": swapped.sum()}
        counts |= {
            "correct_both": (original & swapped).sum(),
            "same_winner": (table["original"] == table["swapped"]).sum(),
        }
        return pd.Series(counts | {"accuracy": (original.mean() + swapped.mean()) / 2})

    def __str__(self) -> str:
        low, high = map(percent, self.interval)
        rate = f" Its win rate is {percent(self.win_rate)} ({low} to {high})." if self.wins + self.losses else ""
        errors = f", and the judge failed on {self.errors:,}" if self.errors else ""
        said = f"of {plural(len(self.table), 'pair')} the candidate won {self.wins:,}, lost {self.losses:,}, tied {self.ties:,}"
        return f"{self.verdict.capitalize()}: {said}{errors}.{rate}"

    def html(self) -> str:
        return markup.banner(str(self), TONES.get(self.verdict, "flat"), *self.notes)


def preference(original: Any, swapped: Any, *, lengths: tuple[Any, Any] | None = None) -> Preference:
    """Tally choices that were recorded elsewhere: two Series by id of "baseline", "candidate", "tie" or blank.

    `original` had the baseline shown first. `lengths` are the baseline's and the candidate's, in the same order.
    """
    table = pd.DataFrame({"original": _choices(original), "swapped": _choices(swapped)})
    if table.empty:
        raise EvalkitError("There are no pairs.")
    if table.isna().all().sum() == 1:
        raise EvalkitError(
            "The choices are for one order only, and a judge favours one position. Record the other order too, or "
            "give the same choices twice to tally them as they are."
        )
    agreed = table["original"].where(table["original"] == table["swapped"], "tie")
    table["winner"] = agreed.mask(table.isna().any(axis=1), "error")
    if lengths is not None:
        table["baseline_length"], table["candidate_length"] = map(np.asarray, lengths)
    return Preference(table)


def sides_for(table: pd.DataFrame, labels: Any) -> "pd.Series[Any]":
    truth = _choices(labels).reindex(table.index)
    if truth.isna().all():
        raise EvalkitError("No label has the id of a judged pair.")
    return truth


def _choices(values: Any) -> "pd.Series[Any]":
    series = pd.Series(values, dtype=object)
    series = series.mask(series == "")
    if odd := [repr(value) for value in series.dropna().unique() if value not in (*SIDES, "tie")]:
        raise EvalkitError(f"A choice is 'baseline', 'candidate', 'tie' or blank, not {join_limited(odd, 3)}.")
    return series
