"""Put a `Decision` into words: what got worse, what cannot be told yet, and what is only worth a note."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...errors import figure, join_limited, plural, shorten
from ..utils.markup import percent
from ._comparison import Comparison
from ._decision import Decision, Evidence
from ._pairs import item_name, listed
from ._verdict import EXAMPLES, Cause, Finding, name_items


class Regressions:
    """The gate's sentences on the change since the baseline. `items` has a row for each of the evidence's items."""

    def __init__(self, comparison: Comparison, evidence: Evidence, decision: Decision) -> None:
        self.comparison, self.evidence, self.decision = comparison, evidence, decision
        items = comparison.items
        self.items = items.assign(before=_means(evidence.before), after=_means(evidence.after))
        self.paired = self.items.dropna(subset=["before", "after"])
        self.new = self.items[self.items["before"].isna() & self.items["after"].notna()]
        changes = (self.paired["after"] - self.paired["before"]).sort_values(kind="stable")
        self.fell = changes.index[changes < 0].tolist()  # those that fell most come first
        answers = comparison.new.with_further
        self.was_asked_again = items["id"].astype("str").isin(answers.keys[answers.is_further]).to_numpy()
        self._flaky = np.flatnonzero(self.was_asked_again & (evidence.streak == 0) & (self.items["after"] < 1)).tolist()
        self._flaky = [item for item in self._flaky if item not in decision.worse_items]
        self.confirmed, self.flaky = (list(items["id"].take(at)) for at in (decision.worse_items, self._flaky))
        self.mended = self.paired[(self.paired["before"] == 0) & (self.paired["after"] == 1)]

    def findings(self) -> list[Finding]:
        overall = [(Cause.WORSE, reason) for reason in self._worse_overall()]
        return [*self._worse_items(), *overall, *self._new_failures(), *self._doubts()]

    def _worse_items(self) -> Iterator[Finding]:
        decision, items, was_asked_again = self.decision, self.items, self.was_asked_again
        worse, failing = items.take(decision.worse_items), items.take(decision.failing_items)
        for what, rows in (
            ("Broken, and confirmed by asking again", worse[was_asked_again[worse.index]]),
            ("Passes less often than in the baseline, by more than noise", worse[~was_asked_again[worse.index]]),
            ("New failure", failing[failing["before"].notna()]),
        ):
            if len(rows):
                yield Cause.WORSE, f"{what}: {name_items(rows)}", *rows["id"]

    def _worse_overall(self) -> Iterator[str]:
        decision, items = self.decision, self.items
        named = {*decision.worse_items, *decision.failing_items}
        if decision.rate_fell is not None:
            others = items.take([item for item in self.fell if item not in named])
            said = f"The pass rate fell {_span(self.paired)}, which is more than noise ({_p(decision.rate_fell)})."
            yield said + (f" Items that fell: {name_items(others)}" if len(others) else "")
        for number in decision.worse_classes:
            rows = self.paired[self.evidence.classes[self.paired.index] == number]
            if (label := shorten(str(rows["expected"].iloc[0]), 60)) != "":
                yield f"The {plural(len(rows), 'item')} that expect {label!r} fell {_span(rows)}, which is more than noise."
        yield from map(self._score, self._worse_scores())
        if self.comparison.metrics and not self.items["errors_after"].any():
            for name, change in self.comparison.worse_scores.items():
                if name in self.comparison.metrics:
                    yield f"The metric {change}, which is worse by more than noise."

    def _new_failures(self) -> Iterator[Finding]:
        """Name what fails among the items that the baseline has no graded answer to."""
        if len(never := self.new[self.new.index.isin(self.decision.failing_items)]):
            said = f"Never passed, and has no earlier result to compare with: {name_items(never)}"
            yield Cause.NEW_ITEMS, said, *never["id"]
        if (p_value := self.decision.new_items_fell) is not None:
            failed = self.new[self.new["after"] < 1].sort_values("after", kind="stable")
            yield (
                Cause.NEW_ITEMS,
                f"{self._new_items()}, which is more than noise ({_p(p_value)}): {name_items(failed)}",
            )

    def _worse_scores(self) -> list[str]:
        """Leave out a check's own pass rate where it only repeats the fall of the whole."""
        names, tables = self.decision.worse_scores, self.evidence.scores
        if self.decision.rate_fell is None:
            return names
        return [name for name in names if not np.isin(np.nan_to_num(np.hstack(tables[name])), (0, 1)).all()]

    def _fell_most(self, score: str) -> Any:
        before, after = map(_means, self.evidence.scores[score])
        change = pd.Series(after - before)
        return change[change < 0].nsmallest(EXAMPLES).index

    def _score(self, name: str) -> str:
        before, after = map(_means, self.evidence.scores[name])
        sign = 1 if self.comparison.directions[name] == "higher" else -1
        worst, scored = self._fell_most(name), np.isfinite(after - before)
        falls = []
        for at in worst:
            item = item_name(self.items["id"][at], self.items["question"][at])
            falls.append(f"{item} ({figure(sign * before[at])} to {figure(sign * after[at])})")
        was, now = (sign * side[scored].mean() for side in (before, after))
        said = f"The score {name} went from {figure(was)} to {figure(now)}, which is worse by more than noise."
        return f"{said} It changed most on {join_limited(falls)}."

    def _new_items(self) -> str:
        return (
            f"The {plural(len(self.new), 'new or edited item')} passed "
            f"{percent(self.new['after'].mean())} of the time, against the baseline's {percent(self._usual_rate())}"
        )

    def _usual_rate(self) -> float:
        return float(_means(self.evidence.baseline).mean()) if len(self.evidence.baseline) else 1.0

    def _doubts(self) -> Iterator[Finding]:
        """Say what the samples cannot tell yet."""
        doubtful, evidence = self.decision.doubtful_items, self.evidence
        if doubtful:
            can_ask = evidence.recorded or self.decision.ask_candidate
            yield (
                Cause.TOO_FEW if can_ask else Cause.THIN_BASELINE,
                f"These items failed, but were asked too few times to rule out chance: "
                f"{name_items(self.items.take(doubtful))} The baseline has {_count(evidence.samples[doubtful])} of "
                f"each, and this run has {_count(evidence.streak[doubtful])}.",
                *self.items["id"].take(doubtful),
            )
        elif self.decision.needs_pass:
            change = f"The pass rate went {_span(self.paired)}" if self.fell else self._new_items()
            yield Cause.TOO_FEW, f"{change}. That may be chance or a real drop."
        old_items = self.comparison.baseline["id"].nunique()
        if len(evidence.baseline) < old_items / 2 and self.new["after"].mean() < self._usual_rate():
            graded = f"{len(evidence.baseline):,} of the baseline's {plural(old_items, 'item')}"
            yield Cause.THIN_BASELINE, f"Only {graded} have a graded answer."

    def notes(self, *, doubts_shown: bool) -> Iterator[str]:
        """Name the other items that are worth a look, each once, and none that a reason has named."""
        decision = self.decision
        named = {*decision.worse_items, *decision.failing_items, *(decision.doubtful_items if doubts_shown else ())}
        named.update(self.fell if decision.rate_fell is not None or self.evidence.classes is not None else ())
        named.update(self.new.index if decision.new_items_fell is not None else ())
        named.update(*map(self._fell_most, self._worse_scores()))
        is_known = (self.items["before"] == 0) & (self.evidence.streak > 0) & (self.evidence.clean == 0)
        for what, items in (
            ("Failed, though it may be chance", [*self._flaky, *self.fell, *decision.doubtful_items]),
            ("Already failing in the baseline", np.flatnonzero(is_known).tolist()),
            ("New or edited, so held to the baseline's overall pass rate", self.new.index),
            ("Mended, after always failing in the baseline", self.mended.index),
        ):
            if unnamed := [item for item in dict.fromkeys(items) if item not in named]:
                yield f"{what}: {listed(self.items.take(unnamed))}."
                named.update(unnamed)


def _means(table: Any) -> Any:
    with np.errstate(invalid="ignore"):
        return np.nansum(table, axis=1) / np.isfinite(table).sum(axis=1)


def _span(items: pd.DataFrame) -> str:
    return f"from {percent(items['before'].mean())} to {percent(items['after'].mean())}"


def _p(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-4 else "p < 0.0001"


def _count(samples: Any) -> str:
    most = plural(samples.max(), "sample")
    return most if samples.min() == samples.max() else f"{samples.min()} to {most}"
