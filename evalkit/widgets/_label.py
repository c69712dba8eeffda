"""Label and tag answers one at a time, blind to the judge."""

from pathlib import Path
from typing import Any

import pandas as pd
import traitlets

from .._utils import markup, secrets
from .._utils.markup import Html, tag
from .._utils.validate import require_between
from ..analysis._pairs import one_run, ungraded
from ..core._check import digest
from ..errors import EvalkitError, plural
from ..files._labels import COLUMNS, LabelLog, as_tags, load_labels, login_name
from ..judging._calibrate import judge_verdicts
from ..reports._record import block, facts, metadata_of, pictures, question_turns, rows_of, text_of, transcript
from ..reports._text import folded
from ._base import App, assets


class Labeller(App):
    """`labels` is what is on disk now, from every reviewer. The file is the only record of who has done what."""

    _esm, _css = assets("label", "reports/_item_view.css")
    view: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self, rows: pd.DataFrame, verdicts: pd.DataFrame | None, log: LabelLog, reviewer: str, failures: bool
    ) -> None:
        super().__init__(values={"reviewer": reviewer, "note": "", "tags": ""})
        self._rows, self._verdicts, self._log, self._failures = rows, verdicts, log, failures
        self._keys = list(zip(map(str, rows["id"].tolist()), map(digest, rows["answer"].tolist()), strict=True))
        self._places = {key: place for place, key in enumerate(self._keys)}
        self._tags: dict[str, None] = {}
        self._written = 0
        self._read()
        self._draw()

    @property
    def labels(self) -> pd.DataFrame:
        return load_labels(self._log.path) if self._log.path.exists() else pd.DataFrame(columns=list(COLUMNS))

    def rename_tag(self, old: str, new: str) -> None:
        """Rename a tag in every reviewer's labels. A name in use merges the two, and "" removes the tag."""
        self._log.rename_tag(old, new)
        self._tags.clear()
        self._read()
        self._draw()

    def _read(self) -> None:
        """Find what this reviewer has labelled and skipped, and the tags that anyone uses, each keeping its number."""
        self._done: dict[int, str] = {}
        self._skipped: list[int] = []  # the longest waiting first
        labels = self.labels[["id", "answer_hash", "reviewer", "label", "tags"]]
        for item_id, answer_hash, reviewer, label, tags in labels.itertuples(index=False, name=None):
            self._tags |= dict.fromkeys(tags)
            place = self._places.get((item_id, answer_hash))
            if place is not None and reviewer in (self.values["reviewer"].strip(), ""):  # version 1 named no one
                if label is None:
                    self._skipped.append(place)
                else:
                    self._done[place] = reviewer

    def on_set(self, **values: str) -> None:
        self.values = self.values | values
        if "reviewer" in values:
            self._read()
            self._draw()

    def on_mark(self, place: int, label: str, note: str = "", tags: str = "") -> None:
        if place != self.view["place"] or place < 0:  # a key pressed before the next answer appeared
            return
        if not (reviewer := self.values["reviewer"].strip()):
            raise EvalkitError("The label was not saved: type your name as the reviewer.")
        self._read()
        if place in self._done:
            self._draw()
            raise EvalkitError(
                f"The label was not saved: another widget has just labelled {self._keys[place][0]} as {reviewer!r}. "
                "If that was someone else, change the reviewer's name."
            )
        sampled = "failures" if self._failures else "random"
        self._log.add(*self._keys[place], label, reviewer=reviewer, note=note, tags=as_tags(tags), sampled=sampled)
        self._written += 1
        self._read()
        self.values = self.values | {"note": "", "tags": ""}
        self._draw(self._receipt(place, label))

    def _receipt(self, place: int, label: str) -> Html:
        item_id = self._keys[place][0]
        if label == "skip":
            return markup.paragraph(f"You skipped {item_id}. It comes back at the end.", "muted")
        said = f"You said {label} for {item_id}."
        if self._verdicts is None or pd.isna((judged := self._verdicts.iloc[place])["judge"]):
            return markup.paragraph(said, "muted")
        verdict = "pass" if judged["judge"] else "fail"
        tone = "good" if verdict == label else "warn"
        return markup.banner(f"{said} The judge said {verdict} ({judged['score']:g}).", tone, folded(judged["why"]))

    def on_undo(self) -> None:
        """Take back this widget's last label, and put its note and tags back in the boxes that are empty."""
        if taken := self._log.undo():
            self._written -= 1
            typed = {"note": taken["note"], "tags": ", ".join(taken["tags"])}
            self.values = self.values | {name: self.values[name] or text for name, text in typed.items()}
            self._read()
            self._draw(markup.paragraph(f"Took back the label for {taken['id']}.", "muted"))

    def _draw(self, last: str = "") -> None:
        skipped = [place for place in self._skipped if place not in self._done]
        seen = {*self._done, *skipped}
        unseen = (place for place in range(len(self._keys)) if place not in seen)
        place = next(unseen, skipped[0] if skipped else -1)
        count = f"{len(self._done):,} of {len(self._keys):,} labelled"
        if unnamed := list(self._done.values()).count(""):
            count += f" ({plural(unnamed, 'label')} with no reviewer's name)"
        if skipped:
            count += f", {len(skipped):,} skipped"
        progress = {"done": len(self._done), "total": len(self._keys), "count": count, "can_undo": self._written > 0}
        self.view = {"place": place, "card": self._card(place), "last": last, "tags": list(self._tags), **progress}

    def _card(self, place: int) -> Html:
        if place < 0:
            return markup.banner("All labelled.", "good", f"The labels are in {self._log.path.name}.")
        row = rows_of(self._rows.iloc[[place]])[0]
        parts = [facts({"id": row["id"], **metadata_of(row)}), pictures(row), transcript(row, question_turns(row))]
        if expected := text_of(row.get("expected")):
            parts.append(block("expected", folded(expected)))
        if place in self._skipped:
            parts.insert(0, markup.banner("You skipped this one before."))
        if self._failures:
            parts.append(tag("details", tag("summary", "Why it failed"), folded(row["reason"])))
        return tag("div", *parts)


def label(
    run: pd.DataFrame,
    path: str | Path = "labels.jsonl",
    *,
    reviewer: str | None = None,
    failures: bool = False,
    n: int | None = None,
    check: str = "judge",
    seed: int = 0,
) -> Labeller:
    """Show the answers (or `n` of them) in random order, and append each label to `path` as it is given.

    Labels carry the `reviewer`'s name, by default the login name. `failures=True` shows only the answers that failed a
    check. Otherwise, if the run has a judge named `check`, it shows those that it scored. Its verdict comes afterwards.
    """
    secrets.remember_all()
    if n is not None:
        require_between(1, integer=True, n=n)
    frame = one_run(run, "run")
    verdicts = judge_verdicts(frame, check) if f"score_{check}" in frame else None
    usable = frame["error"] == ""
    if failures:
        usable &= ~frame["ok"] & ~ungraded(frame)
    elif verdicts is not None:
        usable &= verdicts["judge"].notna().to_numpy()
    ids = frame["id"][usable].astype(str).drop_duplicates()
    if ids.empty:
        raise EvalkitError(f"The run has no {'failed ' if failures else ''}answer to label.")
    # Ordered by a hash of the id, so that adding items to the set does not reshuffle a sample in progress.
    order = ids.map(lambda key: digest(f"{seed} {key}")).sort_values().index.to_numpy()[:n]
    shown = None if verdicts is None else verdicts.take(order)
    return Labeller(frame.take(order), shown, LabelLog(path), reviewer or login_name(), failures)
