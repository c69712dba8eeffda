"""`Verdict`: what the gate decided, and why."""

import dataclasses
import math
from typing import Any, Literal

import pandas as pd

from ...errors import GateBlocked, join_limited, plural, shorten
from ..frame._run import Run
from ..utils import markup
from ._comparison import Comparison

EXAMPLES = 5


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Verdict(markup.HtmlRepr):
    """Whether a run may be released: `result` is "passed", "blocked" or "cannot tell", and only the first is true.

    `reasons` say what stops the release, and `notes` are for information. `confirmed` lists the items that are worse by
    more than noise, and `flaky` those that failed and then passed when asked again. `could_miss` is the largest drop in
    the pass rate that the samples leave possible. `run` is the candidate's run.
    """

    reasons: list[str]
    notes: list[str]
    run: pd.DataFrame
    comparison: Comparison | None = None
    confirmed: list[Any] = dataclasses.field(default_factory=list)
    flaky: list[Any] = dataclasses.field(default_factory=list)
    extra_calls: int = 0
    could_miss: float | None = None
    lacks_evidence: bool = False  # the reasons are doubts, and none is a proven fault

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def result(self) -> Literal["passed", "blocked", "cannot tell"]:
        return "passed" if self.passed else "cannot tell" if self.lacks_evidence else "blocked"

    def __bool__(self) -> bool:
        return self.passed

    def require(self) -> None:
        """Raise unless the gate passed: the one line that a pytest test or a notebook in CI needs."""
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
    def sentence(self) -> str:
        ok = self.run["ok"]
        tally = f"{ok.sum():,} of {plural(len(ok), 'answer')} passed"
        if len(ok) and Run(self.run).ungraded.all():
            tally = f"{plural(len(ok), 'answer')}, all ungraded"
        if not self.passed:
            return f"Cannot tell yet, so not released: {tally}." if self.lacks_evidence else f"Blocked: {tally}."
        said = f"Passed: {tally}."
        if self.tone == "warn":
            layers = " and ".join(self._has("format", "safety"))
            said = f"Passed on {layers} checks alone: {tally}, but nothing checked what they say."
        if self.could_miss is not None:
            size = plural(max(1, math.ceil(100 * self.could_miss)), "point")
            said += f" No regression found, though a drop of up to {size} in the pass rate could have been missed."
        return said

    def __str__(self) -> str:
        lines = [self.sentence, *(f"- {reason}" for reason in self.reasons), *(f"Note: {note}" for note in self.notes)]
        return markup.printable("\n".join(lines))

    def html(self) -> str:
        notes = "".join(markup.paragraph(note, "muted") for note in self.notes)
        return markup.banner(self.sentence, self.tone, *self.reasons) + notes


def name_items(rows: pd.DataFrame, column: str = "reason") -> str:
    """List the first few items with their reasons, and the ids of more."""
    rows = rows.drop_duplicates("id")
    first = zip(rows["id"][:EXAMPLES], rows[column][:EXAMPLES], strict=True)
    told = "; ".join(f"{key} ({shorten(' '.join(why.split()), 160)})" if why else str(key) for key, why in first)
    return told + (f"; also {join_limited(rows['id'][EXAMPLES:], 20)}." if len(rows) > EXAMPLES else ".")
