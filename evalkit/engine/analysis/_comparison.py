"""`Comparison`: what changed between two runs, and whether it is more than noise."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import stats
from ...errors import EvalkitError, figure, join_limited, plural, shorten
from ..frame._run import Run
from ..utils import markup
from . import _comparison_words as words
from ._decision import ALPHA, SCORE_ALPHA, decide, verdict_of
from ._evidence import evidence_of
from ._pairs import CHANGES, PAIRED, as_table, cells_differ, listed, pair
from ._resample import Metrics, checked_metrics, paired_metric
from ._summarize import require_columns, run_warnings

Directions = Mapping[str, str | None]
_SET_UP = {  # each column, and its name in a note. Nearly every run has another commit, so that needs none.
    "source": "the source",
    "served_model": "the model's version",
    "prompt": "the prompt",
    "system": "the system prompt",
    "settings": "the model's settings",
    "judge_model": "the judge",
    "git_commit": "",
    "git_changes": "",
}
_LONG = ("prompt", "system", "settings")
_WORDING = {"higher": {}, "lower": {"better": "worse", "worse": "better"}, None: {"better": "up", "worse": "down"}}
_LATENCY_DRIFT = (0.1, 0.02)  # a share and seconds: whole runs differ by this much with nothing changed
_USAGE = ("latency_s", "cost")  # the gate has limits for these, and blocks on no change in them
_FEW_MOVES = 10  # with fewer, a score's interval allows for moves across its whole range
_FEW_CLUSTERS = 5  # with fewer, no change reaches significance


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison(markup.HtmlRepr):
    """What changed between two runs. `verdict` is "better", "worse" or "unclear".

    `difference` is the candidate's pass rate minus the baseline's, over the `n` items that are the same in both.
    `table` has a row for each item, and `scores` a row for each score, metric, latency and cost.
    """

    old: Run
    new: Run
    table: pd.DataFrame
    directions: Directions
    metrics: Metrics
    usage: Mapping[str, str]  # the names in `scores` that stand for latency_s and cost

    def ids(self, change: str) -> list[Any]:
        return list(self.table["id"][self.table["change"] == change])

    def listed(self, change: str) -> str:
        return listed(self.table[self.table["change"] == change])

    baseline = property(lambda self: self.old.frame)
    candidate = property(lambda self: self.new.frame)
    regressed = property(lambda self: self.ids("regressed"))
    improved = property(lambda self: self.ids("improved"))
    added = property(lambda self: self.ids("added"))
    removed = property(lambda self: self.ids("removed"))
    edited = property(lambda self: self.ids("edited"))
    n = property(lambda self: len(self.pairs))
    difference = property(lambda self: self.test.difference)
    interval = property(lambda self: self.test.interval)
    p_value = property(lambda self: self.test.p_value)
    rate_verdict = property(lambda self: verdict_of(self.test, self.test.p_value))
    verdict = property(lambda self: "worse" if self.worse_scores else self.rate_verdict)
    before = property(lambda self: self.after - self.difference)
    after = property(lambda self: float(self.tested["after"].mean()))

    @functools.cached_property
    def counts(self) -> dict[str, int]:
        """Count the items of each class."""
        return dict.fromkeys(CHANGES, 0) | {str(name): n for name, n in self.table["change"].value_counts().items()}

    @functools.cached_property
    def items(self) -> pd.DataFrame:
        """Return the table of the candidate's items. `Evidence` and `Decision` number them in this order."""
        return _rows_where(self.table, self.table["change"] != "removed").reset_index(drop=True)

    @functools.cached_property
    def pairs(self) -> pd.DataFrame:
        return _rows_where(self.table, self.table["change"].isin(PAIRED))

    @functools.cached_property
    def tested(self) -> pd.DataFrame:
        """Return the pairs that enter the test: all but those on which the baseline has only errors."""
        return _rows_where(self.pairs, self.pairs["difference"].notna())

    @functools.cached_property
    def samples(self) -> stats.Samples:
        """Return the counts behind `tested`, without the baseline's errors."""
        names = ("passed_before", "samples_before", "errors_before", "passed_after", "samples_after")
        passed, samples, errors, *after = (self.tested[name].to_numpy() for name in names)
        return stats.Samples(passed, samples - errors, after[0], after[1], self._clusters_at(self.tested.index))

    @functools.cached_property
    def test(self) -> stats.Paired:
        test = stats.paired(self.samples.differences, clusters=self.samples.clusters)
        if test.n and verdict_of(test, test.p_value) == "unclear":
            return dataclasses.replace(test, interval=(min(test.interval[0], 0), max(test.interval[1], 0)))
        return test

    @functools.cached_property
    def is_worse_on_these_items(self) -> bool:
        """Tell whether the gate's test finds a drop that `verdict`, which is about other questions too, leaves unclear."""
        if self.verdict != "unclear" or self.tested.empty:
            return False
        decision = decide(evidence_of(self, allow_flips=False))
        return decision.rate_fell is not None or bool(decision.worse_items or decision.worse_scores)

    @functools.cached_property
    def _clusters(self) -> Any:
        """Number the cluster of each row of `table`, as the candidate has it, or else the baseline."""
        for run, rows in ((self.new, "row_after"), (self.old, "row_before")):
            if run.clusters is not None:
                return run.clusters[self.table[rows].to_numpy()]
        return None

    def _clusters_at(self, rows: Any) -> Any:
        return None if self._clusters is None else self._clusters[rows]

    @functools.cached_property
    def more_items(self) -> int | None:
        """Count the further items that would settle an unclear verdict four times in five, if the difference is real."""
        test = self.test
        if self.verdict != "unclear" or not test.n:
            return None
        size = min(abs(test.better - test.worse) / test.n, 0.99) if abs(test.difference) > 1e-9 else words.RESOLUTION
        try:
            needed = stats.items_needed(size, noise=2 * min(test.better, test.worse) / test.n)
        except EvalkitError:
            return stats.MAX_ITEMS
        return max(0, needed - test.n) * len(self.tested) // test.n

    def item_means(self, name: str) -> tuple[Any, Any]:
        """Average a score, latency_s or cost over each item's repeats, before and after, in the order of `table`."""

        def means(run: Run, rows: "pd.Series[int]") -> Any:
            values = pd.Series(self._values(run, name))
            if self.table[["samples_before", "samples_after"]].to_numpy().max(initial=0) > 1:
                values = values.groupby(run.keys.to_numpy(), sort=False).transform("mean")
            return np.append(values.to_numpy(), np.nan)[rows]

        return means(self.old, self.table["row_before"]), means(self.new, self.table["row_after"])

    def _values(self, run: Run, name: str) -> Any:
        values = run.frame.get(self.usage[name]) if name in self.usage else run.scores.get(name)
        return np.full(len(run), np.nan) if values is None else np.asarray(values, float)

    def _score_test(self, name: str) -> tuple[float, float, stats.Paired] | None:
        before, after = self.item_means(name)
        both = self.table["change"].isin([*PAIRED, "ungraded"]).to_numpy() & np.isfinite(before) & np.isfinite(after)
        if not both.any():
            return None
        before, after = before[both], after[both]
        seen, unit = np.append(before, after), 0.0
        if self._is_pass_rate(name) or np.count_nonzero(after - before) < _FEW_MOVES:
            is_share = name not in self.usage and seen.min() >= 0 and seen.max() <= 1
            unit = 1.0 if is_share else float(np.ptp(seen))
        test = stats.paired(after - before, unit=unit, clusters=self._clusters_at(both))
        if name not in self.usage and (self.table["samples_before"] != self.table["samples_after"])[both].any():
            # A skewed score's mean of five samples is usually above or below one sample, though nothing changed.
            old, new = (self._score_table(run, name, self.table["id"][both]) for run in (self.old, self.new))
            shuffled = stats.p_of_lower_score(old, new) if test.difference < 0 else stats.p_of_lower_score(new, old)
            test = dataclasses.replace(test, p_value=min(1, max(test.p_value, 2 * shuffled)))
        return before.mean(), after.mean(), dataclasses.replace(test, n=len(before))

    def _score_table(self, run: Run, name: str, ids: "pd.Series[Any]") -> Any:
        items = pd.Index(ids.astype("str")).get_indexer(run.keys)
        return as_table(self._values(run, name)[items >= 0], items[items >= 0], len(ids))

    def _metric_test(self, name: str) -> tuple[float, float, stats.Paired] | None:
        items = self.table[self.table["change"].isin([*PAIRED, "ungraded"]) & (self.table["errors_before"] == 0)]
        if items.empty:
            return None
        units = np.arange(len(items)) if self._clusters is None else pd.factorize(self._clusters[items.index])[0]
        keys = pd.Index(items["id"].astype("str"))
        old, new = keys.get_indexer(self.old.keys), keys.get_indexer(self.new.keys)
        sides = self.baseline[old >= 0], self.candidate[new >= 0]
        return paired_metric(self.metrics[name], *sides, (units[old[old >= 0]], units[new[new >= 0]]))

    def _is_pass_rate(self, name: str) -> bool:
        if self.directions[name] != "higher" or name not in self.old.scores or name not in self.new.scores:
            return False
        return bool(np.isin(np.nan_to_num(np.append(self.old.scores[name], self.new.scores[name])), (0, 1)).all())

    @functools.cached_property
    def scores(self) -> pd.DataFrame:
        """Test each score, by name. `n` counts the items measured in both runs; `p_value` allows for the number of rows."""
        tests = {
            name: (self._metric_test if name in self.metrics else self._score_test)(name) for name in self.directions
        }
        rows = {name: found for name, found in tests.items() if found}
        table = _tests_table(rows, "name")
        for name, (usual, _, test) in rows.items():
            direction = self.directions[name]
            # A score that can block a release is tested at the gate's own alpha, so that `compare` and `gate` agree.
            alpha = 2 * SCORE_ALPHA if direction and name not in self.usage else ALPHA
            verdict = verdict_of(test, table["p_value"][name], alpha)
            drift = max(_LATENCY_DRIFT[0] * usual, _LATENCY_DRIFT[1]) if self.usage.get(name) == "latency_s" else 0
            if min(map(abs, test.interval)) < drift:
                verdict = "unclear"
            table.loc[name, "verdict"] = _WORDING[direction].get(verdict, verdict)
        table["is_pass_rate"] = list(map(self._is_pass_rate, rows))
        table["direction"] = [self.directions[name] or "" for name in rows]
        return _with_zero_where_unclear(table)

    @functools.cached_property
    def worse_scores(self) -> dict[str, str]:
        """Describe each score or metric that is clearly worse, unless it only repeats a clear fall in the pass rate."""
        return {
            str(name): f"{name} went from {figure(row['before'])} to {figure(row['after'])}"
            for name, row in self.scores[self.scores["verdict"] == "worse"].iterrows()
            if name not in self.usage and not (row["is_pass_rate"] and self.rate_verdict == "worse")
        }

    def by(self, column: str) -> pd.DataFrame:
        """Compare within each value of a column. Intervals and p-values allow for the number of slices."""
        require_columns(self.candidate, [column])
        values = self.new.cells(column, self.tested["row_after"])
        slices = self.tested["after"].groupby(values, sort=False).indices
        confidence = 1 - ALPHA / max(1, len(slices))
        after, differences, places = self.tested["after"].to_numpy(), self.samples.differences, self.tested.index
        rows = {}
        for value, at in slices.items():
            test = stats.paired(differences[at], confidence, clusters=self._clusters_at(places[at]))
            rows[value] = (after[at].mean() - test.difference, after[at].mean(), dataclasses.replace(test, n=len(at)))
        table = _with_zero_where_unclear(_tests_table(rows, column))
        table["regressed"] = [int((differences[at] < 0).sum()) for at in slices.values()]
        table["improved"] = [int((differences[at] > 0).sum()) for at in slices.values()]
        return (
            table.sort_values("difference", kind="stable")
            .rename_axis(f"item_{column}" if column in table else column)
            .reset_index()
        )

    @functools.cached_property
    def changes(self) -> dict[str, tuple[str, str]]:
        """Return what differs in the source, served version, prompt, settings and git state, each as (before, after)."""
        both = {name: (", ".join(self.old.distinct(name)), ", ".join(self.new.distinct(name))) for name in _SET_UP}
        return {name: texts for name, texts in both.items() if texts[0] != texts[1]}

    @functools.cached_property
    def notes(self) -> list[str]:
        notes = []
        for change in ("added", "removed", "edited"):
            if ids := self.ids(change):
                notes.append(f"{plural(len(ids), 'item')} {change}, so not paired: {self.listed(change)}.")
        if (no_verdict := len(self.ids("ungraded"))) and self.n:
            notes.append(f"{plural(no_verdict, 'item')} ungraded, so not counted.")
        if self.samples.clusters is not None and self.test.n < _FEW_CLUSTERS:
            notes.append(
                f"The items form only {plural(self.test.n, 'cluster')}, too few to show a change in the pass rate."
            )
        if errors := int(self.new.has_error.sum()):
            notes.append(f"The candidate has {plural(errors, 'error row')}, counted as not passed.")
        return [*notes, *self.cautions, *(f"Baseline: {warning}" for warning in run_warnings(self.baseline))]

    @functools.cached_property
    def cautions(self) -> list[str]:
        """Return the notes that are about the two runs, and not about how their items were paired and counted."""
        notes = []
        if "best_accepted" in self.baseline:
            from ._baseline import below_the_best

            notes += below_the_best(self)
        if changed := list(self._what_changed()):
            notes.append(f"Changed since the baseline: {'; '.join(changed)}.")
        if errors := int(self.old.has_error.sum()):
            notes.append(
                f"The baseline has {plural(errors, 'error row')}, left out of the test because an error says nothing "
                "about quality."
            )
        return notes + [f"Candidate: {warning}" for warning in run_warnings(self.candidate)]

    def _what_changed(self) -> Iterator[str]:
        for column, (was, now) in self.changes.items():
            if column in _LONG:
                yield _SET_UP[column]
            elif _SET_UP[column] and was and now:
                yield f"{_SET_UP[column]}, from {shorten(was, 80)} to {shorten(now, 80)}"
        if differing := self.old.checks_unlike(self.new):
            yield f"the checks ({join_limited(differing)})"
        if len(reworded := self.table[self.table["reworded"]]):
            yield f"the questions ({listed(reworded)})"
        for name in (name for name in self.new.metadata if name in self.baseline):
            sides = self.old.cells(name, self.pairs["row_before"]), self.new.cells(name, self.pairs["row_after"])
            if moved := cells_differ(*sides).sum():
                yield f"{name} in {plural(moved, 'item')}"

    @property
    def sentence(self) -> str:
        return words.sentence(self)

    def __str__(self) -> str:
        return words.as_text(self)

    def html(self) -> str:
        return words.as_html(self)

    def tiles(self) -> list[tuple[str, str, str, str]]:
        """Return the headline deltas, each as (label, signed change, before and after, tone). Only a clear one has a tone."""
        return words.tiles(self)

    def headline(self, *, with_verdict: bool = True) -> str:
        """Show the verdict and the tiles. Turn `with_verdict` off where the gate's verdict is shown above."""
        return words.headline(self, with_verdict=with_verdict)


def comparison_of(old: Run, new: Run, metrics: Metrics | None, directions: Directions | None) -> Comparison:
    """Compare two runs whose ids match."""
    metrics = checked_metrics(metrics, {*new.score_names, *_USAGE})
    # A check may be named "cost" too, and then keeps that name.
    usage = {f"answer_{name}" if name in new.scores else name: name for name in _USAGE if name in new.frame}
    known = {**dict.fromkeys(metrics, "higher"), **new.directions, **dict.fromkeys(usage, "lower")}
    for name, direction in (directions or {}).items():
        if name not in known or direction not in _WORDING:
            raise EvalkitError(
                f"directions maps a score ({join_limited(known)}) to 'higher', 'lower' or None, not {name!r} to {direction!r}."
            )
    return Comparison(old, new, pair(old, new), known | dict(directions or {}), metrics, usage)


def _rows_where(table: pd.DataFrame, wanted: "pd.Series[bool]") -> pd.DataFrame:
    return table if wanted.all() else table[wanted]


def _tests_table(rows: Mapping[Any, tuple[float, float, stats.Paired]], index: str) -> pd.DataFrame:
    adjusted = stats.holm([test.p_value for *_, test in rows.values()])
    return pd.DataFrame(
        [
            (test.n, before, after, test.difference, *test.interval, p_value, verdict_of(test, p_value))
            for (before, after, test), p_value in zip(rows.values(), adjusted, strict=True)
        ],
        index=pd.Index(list(rows), name=index),
        columns=["n", "before", "after", "difference", "low", "high", "p_value", "verdict"],
    )


def _with_zero_where_unclear(tests: pd.DataFrame) -> pd.DataFrame:
    """Widen to zero each interval whose test does not rule zero out. The two methods differ when few items moved."""
    unclear = tests["verdict"] == "unclear"
    low, high = tests["low"], tests["high"]
    return tests.assign(low=low.mask(unclear & (low > 0), 0.0), high=high.mask(unclear & (high < 0), 0.0))
