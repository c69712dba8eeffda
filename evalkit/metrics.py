"""Figures of a whole run, for `metrics=` in `summarize`, `compare` and `gate`. Each is also a function of a run."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .engine.analysis._resample import Metric
from .engine.frame._run import Run
from .engine.store._find_runs import one_run
from .engine.utils.validate import closest_name, require_at_most, require_between
from .errors import EvalkitError, join_limited, plural
from .rules._expected import normalize_label, references

__all__ = ["confusion", "f1", "pass_all", "pass_any", "precision", "recall"]

OTHER, ERROR = "(other)", "(error)"
MAX_CLASSES = 2000  # for `confusion`, which has a cell for each pair


def pass_all(k: int) -> Metric:
    """Estimate pass^k without bias: the chance that k tries of an item all pass. The run needs k repeats or more."""
    return _over_repeats(k, lambda passed, tries: math.comb(passed, k) / math.comb(tries, k))


def pass_any(k: int) -> Metric:
    """Estimate pass@k without bias: the chance that any of k tries of an item passes. The run needs k repeats or more."""
    return _over_repeats(k, lambda passed, tries: 1 - math.comb(tries - passed, k) / math.comb(tries, k))


def _over_repeats(k: int, chance: Callable[[int, int], float]) -> Metric:
    require_between(1, integer=True, k=k)

    def tally(run: pd.DataFrame) -> Any:
        item = run.groupby(["run", "id"], sort=False).ngroup().to_numpy()
        tries, passed = np.bincount(item), np.bincount(item, run["ok"]).astype(int)
        if len(short := run["id"][tries[item] < k].unique()):
            raise EvalkitError(
                f"pass_all({k}) and pass_any({k}) need {plural(k, 'answer')} to each item, and there are fewer to "
                f"{join_limited(short, 5)}. Run with repeats={k} or more."
            )
        chances = np.array(list(map(chance, passed.tolist(), tries.tolist())))
        return _sparse((chances / tries)[item], (1 / tries)[item])

    return Metric(tally, lambda totals: _share(totals[..., 0], totals[..., 1], math.nan))


def f1() -> Metric:
    """Average F1 over the classes of `expected` (macro-F1). An error, or an answer that is no class, is wrong."""

    def tally(run: pd.DataFrame) -> Any:
        from scipy.sparse import csr_array

        labels, expected, answered = _classify(run)
        blocks = np.stack([np.where(expected == answered, expected, -1), expected, answered])
        block, row = np.nonzero(blocks >= 0)
        cells = row, block * len(labels) + blocks[block, row]
        return csr_array((np.ones(len(row)), cells), shape=(len(run), 3 * len(labels)))

    def combine(totals: Any) -> Any:
        right, expected, answered = np.split(totals, 3, axis=-1)
        return _share(_share(2 * right, expected + answered, 0).sum(axis=-1), (expected > 0).sum(axis=-1), math.nan)

    return Metric(tally, combine)


def precision(label: object) -> Metric:
    """Return the share of the answers of this class that are right, which is 0 if there are none."""
    return _of_class(label, among_answered=True)


def recall(label: object) -> Metric:
    """Return the share of the items of this class that are answered rightly."""
    return _of_class(label, among_answered=False)


def _of_class(label: object, *, among_answered: bool) -> Metric:
    def tally(run: pd.DataFrame) -> Any:
        labels, expected, answered = _classify(run)
        if (wanted := normalize_label(references({"expected": label})[0])) not in labels:
            likely = closest_name(wanted, labels)
            choices = f"Did you mean {labels[likely]!r}?" if likely else f"There are: {join_limited(labels.values())}."
            raise EvalkitError(f"No item of the run expects {label!r}. {choices}")
        counted = (answered if among_answered else expected) == list(labels).index(wanted)
        return _sparse(counted & (expected == answered), counted)

    return Metric(tally, lambda totals: _share(totals[..., 0], totals[..., 1], 0 if among_answered else math.nan))


def confusion(run: pd.DataFrame) -> pd.DataFrame:
    """Count the answers by expected class (rows) and answered class, with "(other)" and "(error)" where there are any."""
    frame = one_run(run, "run").frame
    labels, expected, answered = _classify(frame)
    size = len(labels)
    require_at_most(size, MAX_CLASSES, "values of 'expected' for a confusion table")
    columns = np.select([frame["error"] != "", answered < 0], [size + 1, size], answered)
    counts = np.zeros((size, size + 2), int)
    np.add.at(counts, (expected[expected >= 0], columns[expected >= 0]), 1)
    names = list(labels.values())
    table = pd.DataFrame(counts, pd.Index(names, name="expected"), pd.Index([*names, OTHER, ERROR], name="answered"))
    return table.loc[:, np.append(np.ones(size, bool), counts[:, size:].any(axis=0))]


def _classify(run: pd.DataFrame) -> tuple[dict[str, str], Any, Any]:
    """Return the labels (normalised to original), and each row's expected and answered class as a number, or −1."""
    codes, cells = pd.factorize(Run(run).cells("expected"))
    choices = [{normalize_label(text): text for text in _accepted(cell)} for cell in cells]
    labels = dict(sorted({key: text for accepted in reversed(choices) for key, text in accepted.items()}.items()))
    if not labels:
        raise EvalkitError("A classifier's metrics need each item's class in 'expected', and the run has none.")
    number = {key: index for index, key in enumerate(labels)}
    answer_codes, answers = pd.factorize(run["answer"])
    answered = np.array([number.get(normalize_label(text), -1) for text in answers])[answer_codes]
    expected = np.array([number[next(iter(accepted))] if accepted else -1 for accepted in choices])[codes]
    answered[(run["error"] != "").to_numpy() | (expected < 0)] = -1
    # Where several classes are accepted, the one that was answered is the expected one.
    accepted_pairs = [code * len(labels) + number[key] for code, accepted in enumerate(choices) for key in accepted]
    is_accepted = (answered >= 0) & np.isin(codes * len(labels) + answered, accepted_pairs)
    return labels, np.where(is_accepted, answered, expected), answered


def _accepted(cell: Any) -> list[str]:
    """Read a run's `expected`, in which a list is JSON text."""
    if isinstance(cell, str) and cell.startswith("["):
        try:
            cell = json.loads(cell)
        except ValueError:
            return [cell]
    return [] if cell in ("", []) else references({"expected": cell})


def _sparse(*columns: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(np.column_stack(columns).astype(float))


def _share(part: Any, whole: Any, of_nothing: float) -> Any:
    return np.divide(part, whole, out=np.full(np.shape(part), float(of_nothing)), where=whole > 0)
