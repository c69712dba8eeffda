"""The items of some runs side by side, with their groups and search, which the widget and the HTML report share."""

import functools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..engine.analysis._comparison import Comparison
from ..engine.analysis._comparison_words import TONES
from ..engine.analysis._pairs import CHANGES, PAIRED
from ..engine.data._reply import STRUCTURED
from ..engine.frame._columns import WHY, failed_checks, is_own_column, missing_phrases, scores_of
from ..engine.frame._run import Run
from ..engine.utils import markup
from ..engine.utils.json_data import is_blank
from ..engine.utils.markup import Html, tag
from ..errors import figure
from ._record import Row, chip, pictures, question_turns, record, rows_of, standing, text_of
from ._run_facts import items_of
from ._text import diff, folded

_SETUP_NAMES = {
    "system": "system prompt",
    "source": "model or function",
    "served_model": "served version",
    "judge_model": "judge",
    "git_commit": "git commit",
    "git_changes": "uncommitted changes",
}
_SEARCHED = ("id", "question", "expected", "answer", "reasoning", "reason", "error", "missing", "model", "served_model")
_TONES = TONES | {"failed": "bad", "error": "bad", "passed": "good", "unchanged": "flat", "ungraded": "flat"}
_MAX_CHIPS = 12


class ItemView:
    """`items` has a row for each item of any run, those that matter first, and a *place* is a position in it.

    `tables` has one frame for each run after the baseline, in that order: `compare`'s table, with blanks for an item
    that neither of its two runs has.
    """

    def __init__(self, names: Sequence[str], comparisons: Sequence[Comparison] | pd.DataFrame) -> None:
        """Take the names of the baseline and of each candidate with their comparisons, or one name with its run."""
        self.names, self.compared = list(names), not isinstance(comparisons, pd.DataFrame)
        self.comparisons: list[Comparison] = []
        if isinstance(comparisons, pd.DataFrame):
            self.runs, tables = [comparisons], [items_of(comparisons, None)]
        else:
            self.comparisons += comparisons
            self.runs = [comparisons[0].baseline, *(each.candidate for each in comparisons)]
            tables = [items_of(each.candidate, each) for each in comparisons]
            if names[0] != "baseline":
                self.names[0] = f"{names[0]} (baseline)".strip()
        tables = [table.set_index(table["id"].astype(str).rename(None)) for table in tables]
        for table, comparison in zip(tables, self.comparisons, strict=False):
            table["priority"] = _priority_with_scores(table, comparison)
        stacked = pd.concat(tables).sort_values("priority", kind="stable")
        self.items = stacked[~stacked.index.duplicated()]
        self.tables = [
            table.reindex(self.items.index).fillna({"status": "", "row_after": -1, "position": -1}) for table in tables
        ]
        self._means = functools.cache(lambda score: [each.item_means(score) for each in self.comparisons])
        self._sides = [(table, "after") for table in self.tables]
        if self.compared:
            self._sides.insert(0, (self.items, "before"))

    def rows(self, run: int) -> Any:
        """Return the position in a run of the row that is shown for each item, or −1."""
        table, side = self._sides[run]
        return table[f"row_{side}"].to_numpy(int)

    def moved(self, score: str, sign: int) -> Any:
        """Return each item's furthest move of a score in this direction, among the candidates."""
        moves = (
            np.append(sign * _moves(comparison, score), np.nan)[table["position"].to_numpy(int)]
            for comparison, table in zip(self.comparisons, self.tables, strict=True)
        )
        return np.fmax.reduce(list(moves))

    @functools.cached_property
    def worse_groups(self) -> dict[str, tuple[str, int]]:
        """Name a group, as in "judge fell", for each score that went the wrong way, with the sign of that way."""
        scores = [worse for comparison in self.comparisons for worse in _gone_wrong(comparison).items()]
        return {markup.printable(f"{name} {'rose' if sign > 0 else 'fell'}"): (name, sign) for name, sign in scores}

    @functools.cached_property
    def groups(self) -> dict[str, Any]:
        """Map each filter's name to a mask over `items`. With several candidates, an item may be in several classes."""
        statuses = np.array([table["status"].to_numpy(object) for table in self.tables])
        failing = np.zeros(len(self.items), bool)
        # One wrong answer is enough, whatever the other repeats are.
        for run in map(Run, self.runs[-len(self.tables) :]):
            failing |= self.items.index.isin(run.keys[~(run.ok | run.has_error | run.ungraded)])
        names = CHANGES if self.compared else ("failed", "error", "ungraded", "passed")
        groups = {name: (statuses == name).any(axis=0) for name in names}
        usual = PAIRED if np.isin(statuses, PAIRED).any() else ()
        if self.compared:
            groups["unchanged"] &= np.isin(statuses, ["unchanged", ""]).all(axis=0)
            differ = np.array([table["answer_before"] != table["answer_after"] for table in self.tables])
            groups["different"] = (differ & (statuses == "ungraded")).any(axis=0)
            groups |= {name: self.moved(*score) > 0 for name, score in self.worse_groups.items()}
            groups["failing"] = failing
            groups["errors"] = np.any([table[f"errors_{side}"] > 0 for table, side in self._sides], axis=0)
        else:
            groups["failed"] = failing
        return {"all": np.ones(len(self.items), bool)} | {
            name: rows for name, rows in groups.items() if rows.any() or (name in usual and name != "errored")
        }

    def matching(self, words: str) -> Any:
        """Mask the items that hold these words, in any text of any repeat of any run."""
        wanted = _searchable(words).strip()
        ids = [key for key, text in self._texts if wanted in text]
        return self.items.index.isin(ids)

    @functools.cached_property
    def _texts(self) -> list[tuple[str, str]]:
        texts: list[tuple[str, str]] = []
        for run in self.runs:
            columns = [
                map(str, cells.to_numpy(object, na_value=""))
                for name, cells in run.items()
                if _is_searched(str(name), cells)
            ]
            rows = map("\n".join, zip(*columns, strict=True))
            texts += zip(Run(run).keys.tolist(), map(_searchable, rows), strict=True)
        return texts

    def html(self, places: Sequence[int], most: int | None = None) -> Iterator[Html]:
        """Show each item's question and class, and its answers with the changes from the baseline marked."""
        sides = []
        for number, (table, side) in enumerate(self._sides):
            positions = self.rows(number)[places]
            found = iter(rows_of(self.runs[number].take(positions[positions >= 0])))
            rows = [next(found) if position >= 0 else None for position in positions]
            sides.append(zip(rows, table[side].take(places), table[f"samples_{side}"].take(places), strict=True))
        statuses = zip(*(table["status"].take(places) for table in self.tables), strict=True)
        for place, classes, *answers in zip(places, statuses, *sides, strict=True):
            rows = [row for row, *_ in answers]
            texts = [folded(row["answer"], most) if row else Html() for row in rows]
            for number in reversed(range(1, len(rows))):  # the baseline keeps its marks against the first candidate
                if (old := rows[0]) and (new := rows[number]):
                    texts[0], texts[number] = diff(old["answer"], new["answer"], most)
            shown = [pictures(row) if row else Html() for row in rows]
            shared = shown[0] if len(set(shown)) == 1 else Html()
            if not shared:  # each run's own pictures stand over its answer
                texts = [Html(own + text) for own, text in zip(shown, texts, strict=True)]
            cells = (
                _answer(name, text, most, *answer)
                for name, text, answer in zip(self.names, texts, answers, strict=True)
            )
            heading = self._heading(next(filter(None, [*rows[1:], rows[0]])), classes, self._score_chips(place), most)
            yield Html(heading + shared + tag("div", *cells, kind="ek-sides"))

    def _score_chips(self, place: int) -> Iterator[Html]:
        """Yield the means of each score that went the wrong way here, which one repeat's score may not show."""
        for group, (score, _) in self.worse_groups.items():
            if group not in self.groups or not self.groups[group][place]:
                continue
            for name, table, (before, after) in zip(self.names[1:], self.tables, self._means(score), strict=True):
                if (at := int(table["position"].iloc[place])) >= 0 and np.isfinite(before[at] + after[at]):
                    whose = f"{name}: " if len(self.tables) > 1 else ""
                    yield chip(f"{whose}{score} {figure(before[at])} → {figure(after[at])}", "warn")

    def _heading(self, row: Row, classes: Sequence[str], scores: Iterable[Html], most: int | None) -> Html:
        chips = [
            chip(f"{name}: {status}" if len(classes) > 1 else status, _TONES.get(status, "warn"))
            for name, status in zip(self.names[-len(classes) :], classes, strict=True)
            if status
        ]
        *earlier, last = question_turns(row)
        lines = [
            tag("div", tag("b", folded(row["id"], most)), *chips, *scores, kind="ek-chips"),
            tag("div", tag("small", f"turn {len(earlier) + 1}: ") if earlier else "", folded(last["content"], most)),
        ]
        if expected := text_of(row.get("expected")):
            lines.append(tag("div", "Expected: ", folded(expected, most), kind="muted"))
        return tag("div", *lines, kind="ek-question")

    def records(self, places: Sequence[int], *, as_sent: bool) -> Iterator[Html]:
        """Show all that each run holds about each of these items."""
        keys, repeats = self.items.index[places], []
        for run in self.runs:
            repeats.append(by_id := defaultdict[str, list[Row]](list))
            for row in rows_of(run[run["id"].astype(str).isin(keys)]):
                by_id[str(row["id"])].append(row)
        for key in keys:
            runs = zip(self.names, repeats, strict=True)
            yield tag("div", *(record(name, by_id[key], as_sent=as_sent) for name, by_id in runs), kind="ek-record")


def _moves(comparison: Comparison, score: str) -> Any:
    """Return the change in each paired item's mean. The same scores, added up in another order, are no change."""
    before, after = comparison.item_means(score)
    is_paired = comparison.table["change"].isin([*PAIRED, "ungraded"]).to_numpy()
    return np.where(is_paired, np.where(np.isclose(before, after, rtol=1e-9, atol=1e-12), 0, after - before), np.nan)


def _gone_wrong(comparison: Comparison) -> dict[str, int]:
    """Map each score whose mean went the wrong way to the sign of that way. "Regressed" covers most pass rates."""
    signs = {}
    for name, row in comparison.scores.iterrows():
        sign = {"higher": -1, "lower": 1}.get(row["direction"], 0)
        is_listed = name not in (*comparison.usage, *comparison.metrics) and (
            name in comparison.worse_scores or not row["is_pass_rate"]
        )
        if is_listed and sign * row["difference"] > 0:
            signs[str(name)] = sign
    return signs


def _priority_with_scores(table: pd.DataFrame, comparison: Comparison) -> Any:
    """Put the items behind a clearly worse score between the regressions (0) and the errors (1), the furthest first."""
    priority = table["priority"].to_numpy(float)
    for name, sign in _gone_wrong(comparison).items():
        if name in comparison.worse_scores:
            falls = sign * _moves(comparison, name)[table["position"].to_numpy(int)]
            priority = np.where(falls > 0, np.fmin(priority, 1 / (1 + np.abs(falls))), priority)
    return priority


def _is_searched(name: str, cells: "pd.Series[Any]") -> bool:
    if pd.api.types.is_numeric_dtype(cells):
        return name in ("id", "expected")
    return name in _SEARCHED or name in STRUCTURED or name.startswith(WHY) or not is_own_column(name)


def _searchable(text: str) -> str:
    """Drop case, width and curly apostrophes. The HTML report's script does the same."""
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _answer(name: str, text: Html, most: int | None, row: Row | None, rate: float, samples: float) -> Html:
    if row is None:
        return tag("div", tag("div", tag("small", name), chip("not in this run"), kind="ek-chips"))
    chips = [standing(row, f" · {rate * samples:.0f} of {samples:.0f} pass" if samples > 1 else "")]
    failed, missing = failed_checks(row["failed"]), missing_phrases(row["missing"])
    label = "missing: " if "must" in failed else "not met: "
    chips += [tag("mark", label, folded(phrase, 0)) for phrase in missing[:_MAX_CHIPS]]
    measures = failed_checks(text_of(row.get("measures")))
    chips += [
        chip(f"{check} {figure(score)}", title=markup.printable(text_of(why))[:2000])
        for check, (score, why) in scores_of(row).items()
        if check not in ("must", "must_not") and not is_blank(score) and (why or score != 1 or check in measures)
    ][:_MAX_CHIPS]
    reason = row["error"] or ("" if row["ok"] or (missing and failed == ["must"]) else row["reason"])
    heading = tag("div", tag("small", name), *chips, kind="ek-chips")
    return tag("div", heading, text, tag("div", folded(reason, most), kind="muted") if reason else "")


def comparison_heads(names: Sequence[str], comparisons: Sequence[Comparison], *, with_verdict: bool = True) -> str:
    """Show each comparison's verdict, and what differs between its runs' prompts, models and served versions."""
    parts = []
    for name, comparison in zip(names[1:], comparisons, strict=True):
        if len(comparisons) > 1:
            parts.append(tag("h4", f"{name} against {names[0]}"))
        parts.append(Html(comparison.headline(with_verdict=with_verdict)))
        for key, texts in comparison.changes.items():
            sides = (
                tag("div", tag("div", tag("small", f"{_SETUP_NAMES.get(key, key)} of {run}")), text)
                for run, text in zip((names[0], name), diff(*texts), strict=True)
            )
            parts.append(tag("div", *sides, kind="ek-sides ek-setup"))
    return "".join(parts)
