"""`Run`: any frame with `id` and `ok`, read as typed arrays. The comparison and the gate work on these."""

import json
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...errors import EvalkitError, join_limited, plural
from ..data._as_check import LAYERS, Direction
from ..data._row import CheckRecord
from ..utils.validate import require_type
from ._build_frame import unfolded
from ._columns import SCORE, VERDICT_COLUMNS, WHY, checks_in, failed_checks, is_own_column, missing_phrases, owner_of

Mask = NDArray[np.bool_]
Texts = NDArray[Any]
_ALWAYS_TEXT = (*VERDICT_COLUMNS[1:], "failed", "run", "question", "item_hash", "checks", "source")
_NUMERIC = ("floating", "integer", "mixed-integer-float", "boolean", "empty")


def _text_column(name: str) -> "cached_property[Texts]":
    return cached_property(lambda run: run.cells(name))


def _flag_column(name: str) -> "cached_property[Mask]":
    def read(run: "Run") -> Mask:
        return run.frame[name].eq(True).to_numpy(bool) if name in run.frame else np.zeros(len(run), bool)

    return cached_property(read)


class Run:
    """Each array has an entry for each row, and is read from the frame when it is first used."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def __len__(self) -> int:
        return len(self.frame)

    def where(self, rows: Mask) -> "Run":
        return self if rows.all() else Run(self.frame[rows].reset_index(drop=True))

    # The items.
    ids = _text_column("id")
    questions = _text_column("question")
    item_hashes = _text_column("item_hash")  # empty in a frame made by hand

    @cached_property
    def keys(self) -> "pd.Index[Any]":
        """Return the ids as text, since one file format may give 7 and another "7"."""
        return pd.Index(self.frame["id"].astype("str"), dtype=object)

    @cached_property
    def rows_by_key(self) -> dict[Any, Any]:
        """Map each id, as text, to the positions of its repeats."""
        return self.frame.groupby(self.keys.to_numpy(), sort=False).indices

    @cached_property
    def clusters(self) -> Any:
        """Number each row's cluster, or return None if there are no clusters. An item with none is its own cluster."""
        if "cluster" not in self.frame or (alone := self.cells("cluster") == "").all():
            return None
        return pd.factorize(np.where(alone, -1 - self.keys.factorize()[0], pd.factorize(self.cells("cluster"))[0]))[0]

    @property
    def units(self) -> Any:
        """Number the independent units behind the rows: the items, or their clusters."""
        return pd.factorize(self.frame["id"])[0] if self.clusters is None else self.clusters

    @property
    def metadata(self) -> list[str]:
        return [name for name in map(str, self.frame.columns) if not is_own_column(name)]

    # The answers and their grades.
    answers = _text_column("answer")
    reasons = _text_column("reason")
    errors = _text_column("error")
    ok = _flag_column("ok")
    not_run = _flag_column("not_run")  # the run ended before this row's call
    is_further = _flag_column("asked_again")

    @cached_property
    def has_error(self) -> Mask:
        return np.asarray(self.errors != "")

    @cached_property
    def layers(self) -> dict[str, Texts]:
        """Map each layer to "pass", "fail", "skipped", "error" or "". A frame made by hand may have none."""
        return {layer: self.cells(layer) for layer in LAYERS if layer in self.frame}

    def checked_in(self, *layers: str) -> Mask:
        """Mark the rows that have a check in one of these layers. In a frame made by hand, all count as checked."""
        marks = [self.layers.get(layer, self.ok) != "" for layer in layers]
        return np.asarray(np.logical_or.reduce(marks))

    @cached_property
    def ungraded(self) -> Mask:
        """Mark the rows with an answer that no check passed or failed."""
        return ~self.has_error & ~self.checked_in(*self.layers or LAYERS)

    @cached_property
    def scores(self) -> dict[str, NDArray[np.float64]]:
        """Map each check, and each part of one, to its scores. A row that it did not grade has NaN."""
        scores = {}
        for name, column in self.frame.items():
            if str(name).startswith(SCORE) and pd.api.types.infer_dtype(column) in _NUMERIC:
                scores[str(name).removeprefix(SCORE)] = column.to_numpy(float, na_value=np.nan)
        return scores

    @property
    def score_names(self) -> list[str]:
        """List the scores but for those of the phrase checks, which the pass rate already tells."""
        return [name for name in self.scores if name not in ("must", "must_not")]

    def why(self, score: str) -> Texts:
        return self.cells(WHY + score)

    def failed(self, rows: Any = slice(None)) -> list[list[str]]:
        """List the checks, and parts of checks, that each of these rows failed."""
        return list(map(failed_checks, self.cells("failed")[rows]))

    def missing(self, rows: Any) -> list[list[str]]:
        return list(map(missing_phrases, self.cells("missing")[rows]))

    @cached_property
    def with_further(self) -> "Run":
        """Return this run with the answers from asking single items again as rows too, marked by `is_further`."""
        frame = unfolded(self.frame)
        return self if frame is self.frame else Run(frame)

    # The whole run.
    @cached_property
    def checks(self) -> dict[str, CheckRecord]:
        """Return the record of each check by its name, but for `must` and `must_not`."""
        return dict(chain.from_iterable(checks_in(cell).items() for cell in self.distinct("checks")))

    @property
    def shared_checks(self) -> dict[str, str]:
        """Map each check that the whole run was given to the hash of its settings."""
        return {name: check.settings for name, check in self.checks.items() if check.settings}

    def checks_unlike(self, other: "Run") -> list[str]:
        """Name the shared checks that only one run has, or that were edited between the two."""
        return sorted({name for name, _ in self.shared_checks.items() ^ other.shared_checks.items()})

    def owner_of(self, score: str) -> str:
        return owner_of(score, [*self.checks, "must", "must_not"])

    @cached_property
    def directions(self) -> dict[str, Direction | None]:
        """Say which way each score is better. A check that only measures has no direction unless it declares one."""
        measures = set(chain.from_iterable(map(failed_checks, self.distinct("measures"))))
        directions: dict[str, Direction | None] = {}
        for score in self.score_names:
            owner = self.owner_of(score)
            declared = self.checks.get(owner, CheckRecord()).better
            directions[score] = declared or (None if owner in measures else "higher")
        return directions

    @cached_property
    def fields_read(self) -> list[str]:
        """List the fields of the items' metadata that the checks read."""
        return list(dict.fromkeys(chain.from_iterable(map(json.loads, self.distinct("fields_read")))))

    @property
    def name(self) -> str:
        return ", ".join(self.distinct("run"))

    @property
    def is_recorded(self) -> bool:
        return set(self.distinct("source")) <= {"recorded"}

    @property
    def left_out(self) -> str:
        """Return a hash of the baseline's ids that `only=` left out on purpose."""
        return "".join(self.distinct("left_out"))

    @property
    def stopped_by(self) -> str:
        """Name the run that beat this one under `stop_early`, or return "" if it was not stopped."""
        return "".join(self.distinct("stopped_by")[:1])

    @property
    def stopped_after(self) -> int:
        return int(self.frame["stopped_after"].max())

    @property
    def stopped_note(self) -> str:
        if not self.stopped_by:
            return ""
        return f"Stopped after {plural(self.stopped_after, 'item')}, clearly beaten by {self.stopped_by!r}."

    def distinct(self, column: str) -> list[str]:
        """List the values that a column holds, as text and in order, without blanks."""
        values = self.frame[column].unique() if column in self.frame else ()
        return sorted(str(value) for value in values if pd.notna(value) and value)

    def cells(self, column: str, rows: Any = None) -> Texts:
        """Return a column, or its cells at these positions. A blank, position −1 and an absent column give ""."""
        rows = np.arange(len(self)) if rows is None else np.asarray(rows)
        if column not in self.frame or not len(self):
            return np.full(len(rows), "", dtype=object)
        cells: Texts = np.asarray(self.frame[column], dtype=object)[rows]
        cells[rows < 0] = ""
        if pd.api.types.infer_dtype(cells, skipna=False) != "string":
            cells[pd.isna(cells)] = ""
        return cells


def as_run(run: Any, role: str = "run") -> pd.DataFrame:
    """Check that a frame is a run. One that went through a CSV file gets its empty text back."""
    require_type(run, pd.DataFrame, f"The {role} must be a DataFrame from run_eval or load_run")
    if lacking := [name for name in ("id", "ok") if name not in run]:
        raise EvalkitError(f"The {role} has no {join_limited(lacking)} column. Pass a frame from run_eval or load_run.")
    if run["id"].isna().any() or not (run["ok"].dtype == bool or run["ok"].isin([True, False]).all()):
        raise EvalkitError(f"Every row of the {role} needs an id, and True or False in 'ok'.")
    texts = {name: _as_text(run[name]) for name in (*_ALWAYS_TEXT, *LAYERS) if name in run}
    frame: pd.DataFrame = run.assign(**{name: "" for name in _ALWAYS_TEXT if name not in run}, **texts)
    if "repeat" in frame and frame["id"].duplicated().any() and frame.duplicated(["run", "id", "repeat"]).any():
        raise EvalkitError(
            f"The {role} holds the same rows twice, as when two runs share a name. Give each its own name=."
        )
    frame["ok"] = frame["ok"].astype(bool) & (frame["error"] == "")
    return frame.reset_index(drop=True)


def _as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if pd.api.types.infer_dtype(np.asarray(column), skipna=False) != "string":
        column = column.convert_dtypes().astype("string").fillna("")
    elif column.dtype == pd.Series([""]).dtype:
        return column
    return column.astype(str)
