"""Turn the labels of any number of reviewers into one label for each answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..engine.store._answer_hash import answer_hash, fullest_hashes, names_for
from ..engine.utils.json_data import is_blank
from ..engine.utils.validate import require_type
from ..errors import EvalkitError, join_limited


def as_verdicts(values: Any, role: str, *, unique: bool = True) -> "pd.Series[Any]":
    """Check a Series or mapping of True, False and blanks, and index it by the id as text."""
    require_type(values, pd.Series | Mapping, f"{role} must be from load_labels, or a Series of True and False by id")
    series = pd.Series(values, dtype=object)
    series.index = series.index.astype(str)
    if odd := [repr(value) for value in series.unique() if not is_blank(value) and value not in (True, False)]:
        raise EvalkitError(
            f"{role} must hold True and False, not {join_limited(odd, 3)}. Read a file with load_labels."
        )
    if unique and series.index.has_duplicates:
        twice = join_limited(series.index[series.index.duplicated()].unique())
        raise EvalkitError(f"{role} has more than one entry for {twice}. Pass a frame with id, label and reviewer.")
    return series


def as_votes(labels: Any) -> pd.DataFrame:
    """List each reviewer's pass or fail, with the columns of `load_labels`."""
    if not isinstance(labels, pd.DataFrame):
        labels = as_verdicts(labels, "labels").rename_axis("id").rename("label").reset_index()
    if not {"id", "label"} <= set(labels):
        raise EvalkitError("A frame of labels needs the columns 'id' and 'label'.")
    verdicts = as_verdicts(labels.set_index("id")["label"], "labels", unique=False)
    texts = labels.reindex(columns=["reviewer", "note", "answer_hash", "sampled"]).astype("string")
    votes: pd.DataFrame = texts.fillna("").astype(str).assign(id=verdicts.index, label=verdicts.to_numpy())
    votes = votes[votes["label"].notna()].astype({"label": bool})
    votes = votes.sort_values(["id", "reviewer", "sampled", "note", "answer_hash", "label"], ignore_index=True)
    # Two rows with no name may be two people's, but nobody votes twice.
    return votes[(votes["reviewer"] == "") | ~votes.duplicated(["id", "reviewer", "answer_hash", "label"])]


def answers_of(votes: pd.DataFrame) -> "pd.Series[str]":
    """Return a hash of each vote's answer, to group the votes when there is no run to look the answers up in."""
    return pd.Series(fullest_hashes(votes["id"], votes["answer_hash"].tolist()), votes.index, dtype=str)


def place_votes(votes: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Give each vote the `place` of its answer among the rows, or -1 if that reply is not there.

    A vote that names only a text, or only an id, goes with the first such answer that is labelled, or else the first.
    """
    marked = set(zip(votes["id"], votes["answer_hash"], strict=True))
    if "answer" not in rows:
        counts = answers_of(votes).groupby(votes["id"]).nunique()
        if len(several := counts.index[counts > 1]):
            raise EvalkitError(f"Several answers to {join_limited(several)} have labels. Pass the run, to tell which.")
        return votes.assign(place=rows.index.get_indexer(pd.Index(votes["id"])))
    wanted = np.flatnonzero(rows.index.isin(votes["id"])).tolist()
    replies = zip(wanted, rows.index[wanted], map(answer_hash, rows.take(wanted).to_dict("records")), strict=True)
    places: dict[tuple[str, str], int] = {}

    def labelled_first(reply: tuple[int, str, str]) -> list[bool]:
        _, item_id, full_hash = reply
        return [(item_id, name) not in marked for name in reversed(names_for(full_hash))]

    for place, item_id, full_hash in sorted(replies, key=labelled_first):
        for part in ("", *names_for(full_hash)):
            places.setdefault((item_id, part), place)
    return votes.assign(place=[places.get(key, -1) for key in zip(votes["id"], votes["answer_hash"], strict=True)])


def tally(votes: pd.DataFrame, by: str = "id") -> pd.DataFrame:
    """Count each answer's `votes`. `truth` is the majority's label, or 0.5 for a tie, and `agreement` is among pairs."""
    passes, size = (votes.groupby(by)["label"].agg(how).astype(int) for how in ("sum", "size"))
    agreement = 1 - 2 * passes * (size - passes) / (size * (size - 1)).where(size > 1)
    return pd.DataFrame({"votes": size, "truth": (np.sign(2 * passes - size) + 1) / 2, "agreement": agreement})


def disagreements(votes: pd.DataFrame) -> pd.DataFrame:
    """List the answers that one reviewer passed and another failed, with their notes, by `place`."""
    found: dict[tuple[int, str], tuple[list[str], list[str], list[str]]] = {}
    split = votes[votes.groupby("place")["label"].transform("nunique") > 1]
    for place, item_id, reviewer, label, note in split[["place", "id", "reviewer", "label", "note"]].to_numpy():
        passed, failed, notes = found.setdefault((place, item_id), ([], [], []))
        (passed if label else failed).append(name := reviewer or "unnamed")
        if note:
            notes.append(f"{name}: {note}")
    rows = [(*key, *map(" | ".join, lists)) for key, lists in found.items()]
    return pd.DataFrame(rows, columns=["place", "id", "passed_by", "failed_by", "notes"]).set_index("place")
