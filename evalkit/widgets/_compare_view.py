"""The compare view: the verdict, what changed, and the answers side by side."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from ..core import _compare as comparing
from ..engine.analysis._comparison import Directions
from ..engine.analysis._resample import Metrics
from ..engine.files._json_files import parsed_or_text
from ..engine.frame._columns import is_own_column
from ..engine.frame._run import Run, as_run
from ..engine.store._find_runs import RunLike
from ..engine.store._history import list_runs
from ..engine.store._run_files import load_run
from ..engine.utils import secrets
from ..engine.utils.markup import printable
from ..errors import EvalkitError, join_limited
from ..reports._item_view import ItemView, comparison_heads
from ..sets._edit import texts_of
from ._app import App, assets, page_of

PAGE_SIZE = 10
_MAX_RUNS = 50
_MAX_VALUES = 200
_MAX_FOLD = 10_000  # characters behind one fold in the list; the record has them all
_NO_FILTER = {"show": "all", "where": "", "search": "", "sort": ""}


class CompareView(App):
    """`comparison` is the first candidate's, and `filtered` is the items that pass the filters, as a DataFrame.

    The kernel filters and sends one page at a time, so the output stays small however large the runs are.
    """

    _esm, _css = assets("compare", "reports/_item_view.css")
    head: Any = traitlets.Dict().tag(sync=True)
    body: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, runs: dict[str, RunLike], shown: list[str], **options: Any) -> None:
        super().__init__(values=dict(_NO_FILTER))
        self._runs = runs
        self._compare = functools.cache(lambda *names: comparing.compare(*map(self._run, names), **options))
        self._show(shown)

    def _run(self, name: str) -> pd.DataFrame:
        run = self._runs[name]
        self._runs[name] = frame = run if isinstance(run, pd.DataFrame) else load_run(run)
        return frame

    def on_pick(self, baseline: str = "", candidate: str = "", add: str = "", drop: str = "") -> None:
        """Change the runs on show. One that is on show already swaps places with the run that it replaces."""
        names = list(self._names)
        for position, name in enumerate((baseline, candidate)):
            if name in names:
                names[names.index(name)] = names[position]
            names[position] = name or names[position]
        also = [name for name in (*names[2:], add) if name not in ("", drop)]
        self._show(list(dict.fromkeys([*names[:2], *also])))

    def _show(self, names: list[str]) -> None:
        """Show these runs, of which the first is the baseline, and keep the filters that still apply."""
        comparisons = [self._compare(names[0], name) for name in names[1:]]
        self._names, self.comparison = names, comparisons[0]
        self._view, self._opened = ItemView(names, comparisons), set[int]()
        scores = [name for each in comparisons for name in each.scores.index if name not in each.metrics]
        self._moves: dict[str, tuple[str, int]] = {}
        self._sorts: dict[str, tuple[str, int]] = {}
        for name in scores:
            for way, sign in (("fell", -1), ("rose", 1)):
                self._moves[f"{name} {way}"] = self._sorts[f"{name}: {way} most"] = name, sign
        self._slices = self._find_slices()
        choices = {
            "show": list(self._view.groups),
            "where": [*self._moves, *self._slices],
            "sort": ["id", *self._sorts],
        }
        self.head = {
            "runs": list(self._runs),
            "shown": names,
            "top": comparison_heads(names, comparisons),
            "counts": [int(rows.sum()) for rows in self._view.groups.values()],
            **choices,
        }
        self.on_set(**{name: _NO_FILTER[name] for name in choices if self.values[name] not in choices[name]})

    def _find_slices(self) -> dict[str, tuple[str, set[Any]]]:
        """Offer the values of each metadata column that groups items: not one of free text, nor one of answers.

        A slice is a column and those of its cells that hold the value, which may be one entry of a list.
        """
        slices, most = dict[str, tuple[str, set[Any]]](), min(_MAX_VALUES, 0.75 * len(self._view.items))
        for column in dict.fromkeys(
            str(name) for run in self._view.runs for name in run if not is_own_column(str(name))
        ):
            runs = [run for run in self._view.runs if column in run]
            cells = [run[column].to_numpy(object, na_value="") for run in runs]
            values = defaultdict[str, set[Any]](set)
            for cell in {cell for part in cells for cell in part.tolist() if isinstance(cell, str | int | float)}:
                for value in filter(None, _values_in(cell, column)):
                    values[value].add(cell)
            answers = any((part == run["answer"].to_numpy()).all() for part, run in zip(cells, runs, strict=True))
            if len(values) <= most and not answers and all(len(value) <= 80 for value in values):
                slices |= {printable(f"{column} = {value}"): (column, holders) for value, holders in values.items()}
        return {name: slices[name] for name in sorted(slices, key=_natural_order)}

    def on_set(self, **values: str) -> None:
        """Change any of `show`, `where`, `search` and `sort`. An item passes a filter if it does in any run."""
        view, chosen = self._view, self.values | values
        keep = view.groups[chosen["show"]].copy()
        if chosen["where"] in self._slices:
            column, holders = self._slices[chosen["where"]]
            cells = (pd.Series(Run(run).cells(column, view.rows(at))) for at, run in enumerate(view.runs))
            keep &= np.any([each.isin(holders) for each in cells], axis=0)
        elif chosen["where"]:
            keep &= view.moved(*self._moves[chosen["where"]]) > 0
        if chosen["search"].strip():
            keep &= view.matching(chosen["search"])
        order = np.flatnonzero(keep)
        if chosen["sort"] == "id":
            keys = [_natural_order(key) for key in view.items.index[order].tolist()]
            order = order[sorted(range(len(keys)), key=keys.__getitem__)]
        elif score := self._sorts.get(chosen["sort"], view.worse_groups.get(chosen["show"])):
            order = order[np.argsort(-view.moved(*score)[order], kind="stable")]
        self.values, self._order = chosen, order
        self._draw(0)

    def on_turn(self, step: int) -> None:
        self._draw(self.body["page"] + step)

    def on_toggle(self, place: int) -> None:
        """Open or close the whole record of the item at this place in the unfiltered list."""
        self._opened ^= {place}
        self._draw(self.body["page"])

    @property
    def filtered(self) -> pd.DataFrame:
        """List `compare`'s rows for the items that pass the filters, and each further run's `change_NAME`."""
        first, *others = (table.take(self._order) for table in self._view.tables)
        changes = {f"change_{name}": table["status"] for name, table in zip(self._names[2:], others, strict=True)}
        ids = self._view.items["id"].take(self._order)
        return first[self.comparison.table.columns].assign(id=ids, **changes).reset_index(drop=True)

    def _draw(self, page: int) -> None:
        page, shown, paging = page_of(len(self._order), page, PAGE_SIZE, empty="No item matches.")
        places, items = self._order[shown].tolist(), []
        for place, answers in zip(places, self._view.html(places, _MAX_FOLD), strict=True):
            record = next(self._view.records([place], as_sent=True)) if place in self._opened else ""
            items.append(f'<div class="ek-item" data-place="{place}" tabindex="0">{answers}{record}</div>')
        self.body = {"items": items, "page": page, **paging}

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """Add the verdict and the regressed items, which show where there is no kernel or no widget support."""
        data, metadata = super()._repr_mimebundle_(**kwargs)
        return {**data, "text/plain": str(self.comparison), "text/html": self.comparison._repr_html_()}, metadata


def _values_in(cell: object, column: str) -> list[str]:
    """Split a cell that holds a list, as JSON or as tags between bars."""
    return texts_of(parsed_or_text(cell) if isinstance(cell, str) and cell.startswith("[") else cell, column)


def _natural_order(text: str) -> str:
    """Make a sort key by which q2 comes before q10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def compare(
    *runs: RunLike | Mapping[str, RunLike],
    baseline: str | None = None,
    metrics: Metrics | None = None,
    directions: Directions | None = None,
) -> CompareView:
    """Browse two or more runs: frames, one `run_matrix` frame, a dict of them, or files and names from the history.

    The first is the baseline unless one is named. With no runs it offers the history, starting from the last two.
    """
    secrets.remember_all()
    named: dict[str, RunLike] = {}
    for given in runs:
        parts: Mapping[Any, RunLike]
        if isinstance(given, pd.DataFrame):
            groups = as_run(given).groupby("run", sort=False)
            parts = dict(sorted(groups, key=lambda group: bool(Run(group[1]).stopped_by)))  # finished runs first
        else:
            parts = given if isinstance(given, Mapping) else {str(given): given}
        for name, run in parts.items():
            named[f"{name} ({len(named) + 1})" if name in named or not name else printable(name)] = run
    shown = list(named)[:4]
    if not runs:
        history = list_runs().tail(_MAX_RUNS)
        named = {f"{name} (run {number})": number for name, number in zip(history["name"], history["id"], strict=True)}
        shown = list(named)[-2:]
    if len(named) < 2:
        raise EvalkitError(f"It takes two runs to compare, and there {'is one' if named else 'are none'}.")
    if baseline is not None and baseline not in named:
        raise EvalkitError(f"There is no run {baseline!r} to be the baseline. Choose from {join_limited(named)}.")
    return CompareView(
        named, list(dict.fromkeys([baseline or shown[0], *shown])), metrics=metrics, directions=directions
    )
