"""`Verdict`: what the gate decided, why, and what to do about it."""

import dataclasses
import enum
import math
from typing import Any, Literal

import pandas as pd

from ...errors import GateBlocked, plural, shorten
from ..frame._run import Run
from ..utils import markup
from ._comparison import Comparison
from ._pairs import item_name, listed

EXAMPLES = 5
_ACCEPT = "accept this run as the baseline (`evalkit run --accept`, or save a run with repeats=5)"


class Cause(enum.Enum):
    """Why a run does not pass, and what to do. Where there are several, the first here is given."""

    ERRORS = (
        "there were errors",
        "An error says nothing about quality. Mend its cause, and run again. If it comes and goes, set `retries`: "
        "without that, a function of yours is never called twice.",
    )
    UNGRADED = "some answers are not graded", "Give each item a 'must', an 'expected', a rubric or a check of its own."
    STOPPED = "the run was stopped early", "Mend the app, or run it on the whole set."
    WORSE = "the app got worse", f"Mend the app. If the change is meant, {_ACCEPT}."
    NEW_ITEMS = "new or edited items fail", f"Mend the app or those items. To let them fail for now, {_ACCEPT}."
    FAILED = "answers failed their checks", "Read those answers. Then mend the app, or the checks if they are wrong."
    LOST = "the run lacks something that its baseline has", f"Put it back. If that is meant, {_ACCEPT}."
    LIMIT = "a limit is broken", "Mend the app, or change the limit."
    # With these, the result is "cannot tell".
    UNFINISHED = "the run did not get all its answers", "Run it again, with more time or money if it ran out of them."
    CHECK_CHANGED = (
        "a check now grades the baseline differently",
        f"If you meant to change it, {_ACCEPT}, and read what that gives up. If it looks at the outside world or is "
        "noisy, make it with as_check(..., version='1') and accept once, so that its stored verdicts stand.",
    )
    THIN_BASELINE = "the baseline has too few answers", "Record it again, with `evalkit run --accept` or repeats=5."
    TOO_FEW = "there are too few answers", "Get more: challenge(), or `evalkit run --baseline`, asks until it can tell."

    def __init__(self, summary: str, advice: str) -> None:
        self.summary, self.advice = summary, advice


_DOUBTS = (Cause.UNFINISHED, Cause.CHECK_CHANGED, Cause.THIN_BASELINE, Cause.TOO_FEW)
Finding = tuple[Cause, str, *tuple[Any, ...]]  # the reason, then the ids of the items that are each to blame for it


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Verdict(markup.HtmlRepr):
    """Whether a run may be released: `result` is "passed", "blocked" or "cannot tell", and only the first is true.

    `reasons` say what stops the release, `notes` are for information, and `advice` says what to do. `confirmed` lists
    the items that are worse by more than noise, `flaky` those that failed and then passed when asked again, and `mended`
    those that always failed in the baseline and now pass. `could_miss` is the largest drop in the pass rate that the
    samples leave possible. `run` is the candidate's run.
    """

    findings: list[Finding]
    notes: list[str]
    run: pd.DataFrame
    comparison: Comparison | None = None
    confirmed: list[Any] = dataclasses.field(default_factory=list)
    flaky: list[Any] = dataclasses.field(default_factory=list)
    mended: list[Any] = dataclasses.field(default_factory=list)
    extra_calls: int = 0
    could_miss: float | None = None

    @property
    def _deciding(self) -> list[Finding]:
        """Order the findings by their cause. Beside a proven fault, a doubt is left out."""
        ordered = sorted(self.findings, key=lambda finding: list(Cause).index(finding[0]))
        return [finding for finding in ordered if finding[0] not in _DOUBTS] or ordered

    @property
    def reasons(self) -> list[str]:
        return [finding[1] for finding in self._deciding]

    @property
    def _blamed(self) -> dict[str, Cause]:
        """Map the id, as text, of each item that alone stops the release to its first cause."""
        return {str(key): cause for cause, _, *ids in reversed(self._deciding) for key in ids}

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def result(self) -> Literal["passed", "blocked", "cannot tell"]:
        if self.passed:
            return "passed"
        return "cannot tell" if self._deciding[0][0] in _DOUBTS else "blocked"

    def __bool__(self) -> bool:
        return self.passed

    def require(self) -> None:
        """Raise unless the gate passed: the one line that a notebook in CI needs."""
        __tracebackhide__ = True
        if not self.passed:
            raise GateBlocked(str(self))

    def _has(self, *layers: str) -> list[str]:
        return [layer for layer in layers if layer in self.run and (self.run[layer] != "").any()]

    @property
    def tone(self) -> Literal["good", "warn", "bad"]:
        """Return the colour to show. A pass is not green if nothing checked what the answers say."""
        if not self.passed:
            return "bad"
        return "warn" if self._has("format", "safety") and not self._has("content", "quality") else "good"

    @property
    def heading(self) -> str:
        if not self.passed:
            return f"{self.result.capitalize()}: {self._deciding[0][0].summary}."
        if self.tone == "warn":
            layers = " and ".join(self._has("format", "safety"))
            return f"Passed on {layers} checks alone: nothing checked what the answers say."
        return "Passed: no regression was found." if self.comparison else "Passed."

    @property
    def tally(self) -> str:
        """Give the pass rates, and say which run is which, since two runs are easily given the wrong way round."""
        if not self.comparison:
            return f"{_passes(Run(self.run))}."
        old = self.comparison.old
        said = f"{_named('Candidate', self.comparison.new)}. {_named('Baseline', old.where(~old.has_error))}."
        if self.passed and self.could_miss is not None:
            size = plural(max(1, math.ceil(100 * self.could_miss)), "point")
            said += f" With this many answers, a drop of up to {size} could be missed."
        return said

    @property
    def sentence(self) -> str:
        return f"{self.heading} {self.tally}"

    @property
    def advice(self) -> str:
        if not self.passed:
            return self._deciding[0][0].advice
        return (
            f"To keep what was mended, {_ACCEPT}. Until then it may fail again and still pass." if self.mended else ""
        )

    def __str__(self) -> str:
        lines = [self.sentence, *(f"- {reason}" for reason in self.reasons), *(f"Note: {note}" for note in self.notes)]
        return markup.printable("\n".join([*lines, self.advice]).rstrip())

    def html(self) -> str:
        notes = "".join(markup.paragraph(note, "muted") for note in self.notes)
        return markup.banner(self.heading, self.tone, self.tally, *self.reasons) + notes + markup.paragraph(self.advice)


def _named(side: str, run: Run) -> str:
    return f"{side} {shorten(run.name, 60)!r}: {_passes(run)}" if run.name else f"{side}: {_passes(run)}"


def _passes(run: Run) -> str:
    if run.ungraded.all():
        return f"{plural(len(run), 'answer')}, none of them graded"
    return f"{run.ok.sum():,} of {plural(len(run), 'answer')} passed ({markup.percent(run.ok.mean())})"


def name_items(rows: pd.DataFrame, column: str = "reason") -> str:
    """List the first few items with their reasons, and the names of more."""
    rows = rows.drop_duplicates("id")
    told = []
    for key, question, why in rows[["id", "question", column]].head(EXAMPLES).itertuples(index=False):
        told.append(item_name(key, question) + (f" ({shorten(' '.join(why.split()), 160)})" if why else ""))
    return "; ".join(told) + (f"; also {listed(rows[EXAMPLES:], 20)}." if len(rows) > EXAMPLES else ".")
