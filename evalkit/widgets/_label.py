"""Label and tag answers one at a time, blind to the judge."""

import functools
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import traitlets

from ..engine.data._as_check import digest
from ..engine.store._answer_hash import HASHED, answer_hash, names_for
from ..engine.store._find_runs import one_run
from ..engine.store._labels import COLUMNS, LabelLog, load_labels, login_name
from ..engine.store._sqlite import home
from ..engine.store._tags import as_tags, renamed
from ..engine.store._unsaved import Unsaved
from ..engine.utils import markup, secrets
from ..engine.utils.json_data import to_json
from ..engine.utils.markup import Html, tag
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, plural
from ..judging._calibrate import judge_verdicts
from ..reports._record import block, facts, metadata_of, pictures, question_turns, rows_of, text_of, transcript
from ..reports._text import folded
from ._app import App, assets

_NO_ANSWER = -1  # the place when there is nothing left to label
_SAID_BEFORE = {
    True: "You labelled this one pass.",
    False: "You labelled this one fail.",
    None: "You skipped this one before.",
}


class Labeller(App):
    """`labels` is what is on disk now, from every reviewer. The file is the only record of who has done what."""

    _esm, _css = assets("label", "reports/_item_view.css")
    view: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self, rows: pd.DataFrame, verdicts: pd.DataFrame | None, log: LabelLog, reviewer: str, failures: bool
    ) -> None:
        super().__init__()
        self._rows, self._verdicts, self._log, self._failures = rows, verdicts, log, failures
        self._reviewer, self._notes = reviewer, Unsaved(home(), "notes", log.path.resolve())
        self._ids = list(map(str, rows["id"].tolist()))
        self._places = {item_id: place for place, item_id in enumerate(self._ids)}
        replies: Any = rows.filter(HASHED).astype(object)
        self._hashes = functools.cache(lambda place: names_for(answer_hash(replies.iloc[place].to_dict())))
        self._tags: list[str] = []
        self._read()
        self._show(self._waiting())

    @property
    def labels(self) -> pd.DataFrame:
        return load_labels(self._log.path) if self._log.path.exists() else pd.DataFrame(columns=list(COLUMNS))

    def rename_tag(self, old: str, new: str) -> None:
        """Rename a tag in every reviewer's labels. A name in use merges the two, and "" removes the tag."""
        self._log.rename_tag(old, new)
        for key, typed in self._notes.read().items():
            if (tags := renamed(typed["tags"], {old: new})) != as_tags(typed["tags"]):
                self._notes.update({key: typed | {"tags": ", ".join(tags)}})
        self._tags = renamed(self._tags, {old: new})
        self._read()
        said = f"Renamed the tag {old!r} to {new!r}." if new else f"Removed the tag {old!r}."
        self._show(self._place, markup.paragraph(said, "muted"))

    def on_rename(self, old: str, new: str) -> None:
        if not new.strip():
            raise EvalkitError(f"Type the new name for {old!r}.")
        self.rename_tag(old, new.strip())

    def _key(self, place: int) -> str:
        """Name the row in the store that holds what this reviewer typed for this answer, as its journal once did."""
        return to_json([self._reviewer, self._ids[place], self._hashes(place)[1]])

    def _read(self) -> None:
        """Find this reviewer's labels, the oldest first, and the tags that anyone uses, which keep their order."""
        labels = self.labels
        self._saved: dict[int, Any] = {}  # rows of the labels, by place
        for saved in labels.itertuples(index=False):
            place = self._places.get(str(saved.id))
            is_ours = saved.reviewer in (self._reviewer, "")  # version 1 named no one
            if is_ours and place is not None and saved.answer_hash in self._hashes(place):
                self._saved[place] = saved
        self._done = {place: saved for place, saved in self._saved.items() if saved.label is not None}  # not skipped
        used = dict.fromkeys(chain.from_iterable(labels["tags"]))
        self._tags = as_tags(name for name in [*self._tags, *used] if name in used)

    def _waiting(self) -> int:
        """Find the first answer that is not seen yet, or else the one that was skipped longest ago."""
        unseen = (place for place in range(len(self._ids)) if place not in self._saved)
        skipped = (place for place in self._saved if place not in self._done)
        return next(unseen, next(skipped, _NO_ANSWER))

    def _typed(self, place: int) -> dict[str, str]:
        """Return what belongs in the boxes: what was typed for this answer, or else what its label says."""
        if place != _NO_ANSWER and (typed := self._notes.read().get(self._key(place))):
            return {"note": typed["note"], "tags": typed["tags"]}
        saved = self._saved.get(place)
        return {"note": saved.note, "tags": ", ".join(saved.tags)} if saved else {"note": "", "tags": ""}

    def on_type(self, place: int, note: str, tags: str, paused: bool = True) -> None:
        """Keep each keystroke in the store. Once the typing has `paused`, it goes into the answer's label, if any."""
        self._notes.update({self._key(place): {"note": note, "tags": tags}})
        if paused and place in self._done:
            if self._log.amend(self._done[place], note, tags):
                self._notes.update({self._key(place): None})
            self._read()
            self._show(self._place, self.view["last"])
        elif place == self._place:
            self.values = {"note": note, "tags": tags}

    def on_step(self, step: int) -> None:
        """Show the answer before or after this one, labelled or not."""
        self._read()
        place = max(0, (len(self._ids) if self._place == _NO_ANSWER else self._place) + step)
        self._show(place if place < len(self._ids) else self._waiting())

    def on_mark(self, place: int, label: str, **typed: str) -> None:
        """Label the answer that was on the screen, which with a busy kernel need not be the one that is due."""
        if place == _NO_ANSWER:
            return
        known = self._typed(place)
        if (typed := known | typed) != known:  # kept, should the label not be saved
            self._notes.update({self._key(place): typed})
        shown = self._done.get(place, ())
        self._read()
        if place in self._done and self._done[place][:3] != shown[:3]:  # its id, label and note
            self._show(place)
            raise EvalkitError(
                f"The label was not saved: another widget has just labelled {self._ids[place]} as {self._reviewer!r}. "
                "If that was someone else, run the cell with your own reviewer=. If it was you, choose again to replace it."
            )
        if label == "skip" and place in self._done:  # it keeps its label
            self.on_type(place, typed["note"], typed["tags"])
            self._show(self._waiting())
            return
        sampled = "failures" if self._failures else "random"
        self._log.add(
            self._ids[place], self._hashes(place)[-1], label, reviewer=self._reviewer, sampled=sampled, **typed
        )
        self._notes.update({self._key(place): None})
        self._read()
        self._show(self._waiting(), self._receipt(place, label))

    def _receipt(self, place: int, label: str) -> Html:
        item_id = self._ids[place]
        if label == "skip":
            return markup.paragraph(f"You skipped {item_id}. It comes back at the end.", "muted")
        said = f"You said {label} for {item_id}."
        if self._verdicts is None or pd.isna((judged := self._verdicts.iloc[place])["judge"]):
            return markup.paragraph(said, "muted")
        verdict = "pass" if judged["judge"] else "fail"
        tone = "good" if verdict == label else "warn"
        return markup.banner(f"{said} The judge said {verdict} ({judged['score']:g}).", tone, folded(judged["why"]))

    def on_undo(self) -> None:
        """Take back this widget's last label, and show its answer again with the note and tags."""
        if taken := self._log.undo():
            self._read()
            place = self._places[taken["id"]]
            if place not in self._done and self._key(place) not in self._notes.read():
                self.on_type(place, taken["note"], ", ".join(taken["tags"]))
            self._show(place, markup.paragraph(f"Took back the label for {taken['id']}.", "muted"))

    def _show(self, place: int, last: str = "") -> None:
        done = [saved.reviewer for saved in self._done.values()]
        count = f"{len(done):,} of {len(self._ids):,} labelled"
        if unnamed := done.count(""):
            count += f" ({plural(unnamed, 'label')} with no reviewer's name)"
        if skipped := len(self._saved) - len(done):
            count += f", {skipped:,} skipped"
        self._place, self.values = place, self._typed(place)
        self.view = {
            "place": place,
            "card": self._card(place),
            "last": last,
            "tags": self._tags,
            "reviewer": self._reviewer,
            "done": len(done),
            "total": len(self._ids),
            "count": count,
            "can_undo": self._log.can_undo,
        }

    def _card(self, place: int) -> Html:
        if not self._ids:
            why = "No answer failed a check" if self._failures else "The run has no answer that can be labelled"
            return markup.banner("Nothing to label.", "flat", f"{why}. A row that ended in an error has no answer.")
        if place == _NO_ANSWER:
            where = f"The labels are in {self._log.path.name}. Go back with ← to change one."
            return markup.banner("All labelled.", "good", where)
        row = rows_of(self._rows.iloc[[place]])[0]
        parts = [facts({"id": row["id"], **metadata_of(row)}), pictures(row), transcript(row, question_turns(row))]
        if expected := text_of(row.get("expected")):
            parts.append(block("expected", folded(expected)))
        if place in self._saved:
            parts.insert(0, markup.banner(_SAID_BEFORE[self._saved[place].label]))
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
    answers = one_run(run, "run")
    verdicts = judge_verdicts(answers.frame, check) if check in answers.scores else None
    usable = ~answers.has_error
    if failures:
        usable &= ~(answers.ok | answers.ungraded)
    elif verdicts is not None:
        usable &= verdicts["judge"].notna().to_numpy()
    ids = answers.frame["id"][usable].astype(str).drop_duplicates()
    # Ordered by a hash of the id, so that adding items to the set does not reshuffle a sample in progress.
    order = ids.map(lambda key: digest(f"{seed} {key}")).sort_values().index.to_numpy()[:n]
    shown = None if verdicts is None else verdicts.take(order)
    return Labeller(
        answers.frame.take(order), shown, LabelLog(path), (reviewer or "").strip() or login_name(), failures
    )
