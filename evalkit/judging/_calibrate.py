"""`calibrate`: how far a judge agrees with a person, and the pass rate once its errors are allowed for."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from .. import stats
from ..engine.data._reply import STRUCTURED
from ..engine.store._answer_hash import HASHED
from ..engine.store._find_runs import one_run
from ..engine.utils import markup
from ..engine.utils.markup import percent
from ..errors import EvalkitError, join_limited, plural
from . import _reviewers as reviewers

Sampled = Literal["random", "by_verdict", "by_label"]
_CHOICES = (
    'Say how they were drawn: sampled="by_label" (so many good and so many bad answers), "by_verdict" (so many of the '
    'judge\'s passes and of its fails) or "random".'
)
_FEW_LABELS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(markup.HtmlRepr):
    """How well a judge agrees with people's labels, and the pass rate corrected for the judge's errors.

    `table` has a row for each labelled answer, except those on which the reviewers tie. A share with nothing to count
    is NaN.
    """

    table: pd.DataFrame
    judged: int
    raw_rate: float
    corrected_rate: float
    interval: stats.Interval
    notes: list[str]
    reviewer_agreement: float
    reviewer_disagreements: pd.DataFrame
    labelled: int
    weights: tuple[float, float] = (1, 1)  # of a label on a pass and on a fail, where they were drawn by verdict

    @property
    def agreement(self) -> float:
        return float((self.table["judge"] == self.table["label"]).mean())

    @property
    def kappa(self) -> float:
        return stats.kappa(self.table["judge"], self.table["label"])

    @property
    def false_pass_rate(self) -> float:
        """Return the share of bad answers that the judge lets through."""
        return self._error_rate(label=False)[0]

    @property
    def false_fail_rate(self) -> float:
        return self._error_rate(label=True)[0]

    def _error_rate(self, *, label: bool) -> list[float]:
        """Return the share of the answers with this label that the judge gets wrong, and the ends of its interval."""
        wrong = self.table["judge"][self.table["label"] == label] != label
        if wrong.empty:
            return [math.nan] * 3
        worth = _worth((wrong - wrong.mean()).reset_index(drop=True), pd.Series(wrong.index))
        shares = wrong.mean(), *stats.wilson(wrong.sum() * worth, len(wrong) * worth)
        if_wrong, if_right = self.weights[::-1] if label else self.weights
        return [float(share * if_wrong / (share * if_wrong + (1 - share) * if_right)) for share in shares]

    @property
    def beats_chance(self) -> bool:
        """Tell whether the labels show that the judge passes good answers more often than bad ones (Newcombe's test)."""
        (passes, _, most_passes), (fails, _, most_fails) = self._error_rate(label=False), self._error_rate(label=True)
        return 1 - passes - fails > math.hypot(most_passes - passes, most_fails - fails)

    @property
    def confusion(self) -> pd.DataFrame:
        judge, label = self.table["judge"], self.table["label"]
        counts = [
            [int(((label == truth) & (judge == said)).sum()) for said in (True, False)] for truth in (True, False)
        ]
        return pd.DataFrame(counts, index=["label: pass", "label: fail"], columns=["judge: pass", "judge: fail"])

    @property
    def disagreements(self) -> pd.DataFrame:
        return self.table[self.table["judge"] != self.table["label"]]

    @property
    def best_threshold(self) -> float:
        """Find the lowest passing score that best separates good from bad answers on these labels; NaN without scores."""
        if "score" not in self.table or self.table["label"].nunique() < 2:
            return math.nan
        tally = pd.crosstab(self.table["score"], self.table["label"], normalize="columns")[::-1].cumsum()
        return float(tally.index[int((tally[True] - tally[False]).round(9).argmax())])  # of equals, the strictest

    @property
    def sentence(self) -> str:
        if not self.judged:
            return (
                f"Reviewers agree {percent(self.reviewer_agreement)} of the time, on {plural(self.labelled, 'answer')}."
            )
        raw = f"The judge passes {self._errors(label=False)}, and fails {self._errors(label=True)}."
        if self.table["label"].nunique() > 1 and not self.beats_chance:
            raw += " On these labels it is no better than chance."
        raw += f" In all it passes {percent(self.raw_rate)} of {plural(self.judged, 'answer')}."
        if math.isnan(self.corrected_rate):
            return f"{raw} These labels give no corrected rate."
        rate, low, high = map(percent, (self.corrected_rate, *self.interval))
        return f"{raw} Corrected by {plural(self.labelled, 'label')}, the pass rate is {rate} ({low} to {high})."

    def _errors(self, *, label: bool) -> str:
        kind = "good" if label else "bad"
        if not (count := int((self.table["label"] == label).sum())):
            return f"an unknown share of {kind} answers (none is labelled)"
        rate, low, high = map(percent, self._error_rate(label=label))
        return f"{rate} of {plural(count, f'{kind} answer')} ({low} to {high})"

    def _figures(self) -> list[tuple[str, str, str, str]]:
        if not self.judged:
            return []
        figures = [
            ("agreement", percent(self.agreement), f"of {plural(len(self.table), 'label')}", "flat"),
            ("kappa", "n/a" if math.isnan(self.kappa) else f"{self.kappa:.2f}", "0 is chance, 1 is perfect", "flat"),
        ]
        if not math.isnan(self.reviewer_agreement):
            figures.insert(1, ("between reviewers", percent(self.reviewer_agreement), "the mark to aim at", "flat"))
        if not math.isnan(self.best_threshold):
            figures.append(("best threshold", f"{self.best_threshold:g}", "on these labels", "flat"))
        return figures

    def __str__(self) -> str:
        figures = [f"{label}: {value} ({note})" for label, value, note, _ in self._figures()]
        return "\n".join([self.sentence, *figures, *self.notes])

    def html(self) -> str:
        if not self.judged:
            return markup.banner(self.sentence, "flat", *self.notes)
        confusion = markup.table(["", *self.confusion.columns], self.confusion.itertuples())
        tone = "warn" if math.isnan(self.corrected_rate) or not self.beats_chance else "flat"
        return markup.banner(self.sentence, tone, *self.notes) + markup.tiles(self._figures()) + confusion


def calibrate(
    judged: Any,
    labels: Any,
    *,
    check: str | None = "judge",
    threshold: float | None = None,
    sampled: Sampled | None = None,
    apply_to: Any = None,
) -> Calibration:
    """Compare a judge's verdicts with people's labels, and correct its pass rate, or that of the run `apply_to`.

    `judged` is a boolean Series by id, or a run, which also gives the scores and reasons of the judge named `check`;
    `threshold` then tries another pass mark, and `check=None` takes all the checks together as the judge.
    `labels` is a boolean Series by id, or a frame from `load_labels`, in which several reviewers vote. `sampled` says how
    the labelled answers were drawn. By default they are taken as random, unless they plainly are not.
    With `judged=None`, it only compares the reviewers with each other.
    """
    if sampled not in (None, *get_args(Sampled)):
        raise EvalkitError(f"The labels cannot be sampled={sampled!r}. {_CHOICES}")
    votes = reviewers.as_votes(labels)
    if judged is None:
        return _between_reviewers(votes)
    notes: list[str] = []
    rows = _verdict_rows(judged, "judged", check, threshold)
    votes = _on_these_answers(votes, rows, notes)
    rows = rows.drop(columns=["image_hash", *STRUCTURED], errors="ignore")
    rows = rows.rename_axis("id").reset_index()  # from here on, the index is an answer's place
    scored = target = _scored(rows, notes)
    if apply_to is not None:
        target = _scored(_verdict_rows(apply_to, "apply_to", check, threshold).rename_axis("id").reset_index(), notes)
        notes.append("The correction assumes that the judge errs on these answers as it did on the labelled ones.")
    tally = reviewers.tally(votes, by="place")
    labelled = scored.join(tally, how="inner")
    if labelled.empty:
        advice = " ".join(["Label some with widgets.label.", *notes])
        raise EvalkitError(f"No answer has both a label and a verdict from the judge. {advice}")
    if target.empty:
        raise EvalkitError("The judge scored no answer of apply_to.")
    decided = labelled[labelled["truth"] != 0.5]
    table = decided[scored.columns].assign(label=decided["truth"] == 1).set_index("id")
    split = reviewers.disagreements(votes).join(rows.filter(["question", "answer"])).set_index("id")

    rate, interval = math.nan, (math.nan, math.nan)
    if doubt := _why_no_rate(sampled, votes[votes["place"].isin(labelled.index)], labelled, scored["judge"]):
        notes.insert(0, doubt)
    else:
        rate, interval = _corrected(sampled, scored, target, labelled)
        if math.isnan(rate):
            notes.insert(
                0,
                "On these labels the judge passes bad answers at least as often as good ones, or one kind is missing.",
            )
    if len(split):
        notes.append(
            f"{_disagree(split, tally)} The majority decides. A tie counts as half a pass in the corrected rate, and "
            "is left out of the other figures."
        )
    if table.index.nunique() < _FEW_LABELS or table["label"].nunique() < 2:
        notes.append(f"Label more: measuring a judge takes about {_FEW_LABELS} items, with both passes and fails.")
    share, among = float(scored["judge"].mean()), float(labelled["judge"].mean())
    weights = (share / among, (1 - share) / (1 - among)) if sampled == "by_verdict" and 0 < among < 1 else (1, 1)
    between = float(tally["agreement"].mean())
    raw = float(target["judge"].mean())
    return Calibration(table, len(target), raw, rate, interval, notes, between, split, len(labelled), weights)


def _between_reviewers(votes: pd.DataFrame) -> Calibration:
    votes = votes.assign(place=votes.groupby([votes["id"], reviewers.answers_of(votes)]).ngroup())
    tally, split = reviewers.tally(votes, by="place"), reviewers.disagreements(votes).set_index("id")
    if not (shared := int((tally["votes"] > 1).sum())):
        raise EvalkitError("No answer has labels from two reviewers. Have a second person label some of the same.")
    nothing = pd.DataFrame({"judge": [], "label": []}, dtype=bool)
    notes = [_disagree(split, tally)] if len(split) else []
    between = float(tally["agreement"].mean())
    return Calibration(nothing, 0, math.nan, math.nan, (math.nan, math.nan), notes, between, split, shared)


def _disagree(split: pd.DataFrame, tally: pd.DataFrame) -> str:
    shared = plural(int((tally["votes"] > 1).sum()), "answer")
    return f"Reviewers disagree on {len(split):,} of the {shared} that several labelled: see reviewer_disagreements."


def _on_these_answers(votes: pd.DataFrame, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep the votes on the rows' answers, and note how many others there are."""
    is_known = votes["id"].isin(rows.index)
    if not is_known.all():
        ids = join_limited(votes["id"][~is_known].unique(), 3)
        notes.append(f"{plural(int((~is_known).sum()), 'label')} left out, for ids that were not judged: {ids}.")
    votes = reviewers.place_votes(votes[is_known], rows)
    if stale := int((votes["place"] < 0).sum()):
        notes.append(f"{plural(stale, 'label')} left out: the answer has changed since, or is not in this run.")
    return votes[votes["place"] >= 0]


def _corrected(
    sampled: str | None, scored: pd.DataFrame, target: pd.DataFrame, labelled: pd.DataFrame
) -> tuple[float, stats.Interval]:
    verdicts, truth = labelled["judge"].astype(float), labelled["truth"]
    verdict_worth = _worth(target["judge"] - target["judge"].mean(), target["id"])
    if sampled != "by_label" and target is scored:
        worth = verdict_worth, _worth(truth - truth.groupby(verdicts).transform("mean"), labelled["id"])
        return stats.corrected_rate(scored["judge"], verdicts, truth, worth=worth)
    worth = verdict_worth, _worth(verdicts - verdicts.groupby(truth).transform("mean"), labelled["id"])
    pool = scored["judge"] if sampled == "by_verdict" else None
    return stats.rogan_gladen(target["judge"], verdicts, truth, drawn_from=pool, worth=worth)


def _worth(deviations: "pd.Series[float]", ids: "pd.Series[str]") -> float:
    """Return one answer's weight: 1 if an item's answers are independent, and down to 1/k if its k answers are alike.

    This is one over the design effect, with the item as the cluster.
    """
    if ids.is_unique:
        return 1.0
    totals, sizes = deviations.groupby(ids).sum(), ids.value_counts()
    least, between = len(ids) / float(sizes @ sizes), float(totals @ totals)
    return min(max(float(deviations @ deviations) / between, least), 1.0) if between > 1e-9 else least


def _verdict_rows(judged: Any, role: str, check: str | None, threshold: float | None) -> pd.DataFrame:
    if not isinstance(judged, pd.DataFrame):
        return reviewers.as_verdicts(judged, role).to_frame("judge")
    rows = judge_verdicts(judged, check, threshold)
    return rows.drop(columns="score") if check is None else rows


def _scored(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep the rows that the judge scored, and note how many it did not."""
    scored = rows[rows["judge"].notna()].astype({"judge": bool})
    if len(scored) < len(rows):
        notes.append(
            f"{len(scored):,} of {len(rows):,} scored; the rates leave out answers that the judge did not score."
        )
    return scored


def _why_no_rate(sampled: str | None, votes: pd.DataFrame, labelled: pd.DataFrame, verdicts: "pd.Series[bool]") -> str:
    """Say why the labels are not a fair sample of the run, or return ""."""
    from scipy.special import betainc

    n, share, among = len(labelled), verdicts.mean(), labelled["judge"].mean()
    if sampled == "by_verdict" and labelled["judge"].nunique() < verdicts.nunique():
        return f"Label some answers that the judge {'failed' if among else 'passed'} too."
    if sampled is not None or n == len(verdicts):
        return ""
    if (votes["sampled"] == "failures").any():
        return (
            "Labels of failures alone are no random sample, so the figures describe only those answers. Label a random "
            "sample in a file of its own. Or, if these are the judge's failures, add some of its passes and say "
            'sampled="by_verdict".'
        )
    size = n * (len(verdicts) - 1) / (len(verdicts) - n)  # the finite-population correction
    size *= _worth(labelled["judge"] - among, labelled["id"])
    tail = betainc(size * (1 - among), size * among + 1, 1 - share) if among < share else 1
    tail = betainc(size * among, size * (1 - among) + 1, share) if among > share else tail
    balanced = n >= 20 and labelled["truth"].mean() == 0.5  # exactly half is seldom chance
    if tail < (0.1 if balanced else 0.005):
        return (
            f"The judge passes {percent(among)} of the labelled answers and {percent(share)} of their run, so they do "
            f"not look like a random sample. {_CHOICES}"
        )
    return ""


def judge_verdicts(run: pd.DataFrame, check: str | None, threshold: float | None = None) -> pd.DataFrame:
    """Return each row's verdict from one judge (blank where it gave none), with its score and reason, indexed by id."""
    typed = one_run(run, "run")
    if check is None:
        score, why, threshold = np.where(typed.has_error | typed.ungraded, np.nan, typed.ok), typed.reasons, 1
    elif check in typed.scores:
        score, why = typed.scores[check], typed.why(check)
    else:
        raise EvalkitError(
            f"The run has no judge named {check!r}. Pass check= one of: {join_limited(typed.score_names)}."
        )
    passed = [check not in names for names in typed.failed()] if threshold is None else score >= threshold
    columns = {"judge": pd.Series(passed, dtype=object).where(~np.isnan(score)), "score": score, "why": why}
    shown = typed.frame.filter(["question", *HASHED])
    return pd.DataFrame(columns).join(shown).set_index(typed.frame["id"].astype("str"))
