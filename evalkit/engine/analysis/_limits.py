"""The gate's options, and the floors and limits that they set on a run."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import EvalkitError, figure, join_limited
from ..data._as_check import LAYERS
from ..frame._run import Run
from ..utils.markup import dollars, percent
from ..utils.validate import require_between, require_type
from ._comparison import Directions
from ._pairs import listed, per_item
from ._resample import Metrics, checked_metrics, value_of
from ._summarize import cost_column, latency_quantiles
from ._verdict import EXAMPLES, Cause, Finding, name_items

MinPass = float | Mapping[str, float] | None
_FLOORS = {"format": 1.0, "safety": 1.0}
_FLOORS_WITHOUT_A_BASELINE = _FLOORS | {"content": 1.0, "quality": 0.9}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """What the gate asks of a run. `gate` says what each option means."""

    min_pass: MinPass = None
    min_item_pass: float | None = None
    min_score: Mapping[str, float] | None = None
    max_mean_cost: float | None = None
    max_p95_latency: float | None = None
    allow_flips: bool = False
    metrics: Metrics | None = None
    directions: Directions | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Limits":
        """Pick the limits out of a function's arguments."""
        return cls(**{field.name: arguments[field.name] for field in dataclasses.fields(cls)})

    def __post_init__(self) -> None:
        if unknown := [repr(layer) for layer in self.floors if layer not in LAYERS]:
            raise EvalkitError(
                f"min_pass names {join_limited(unknown)}, which is not a layer of checks. The layers are "
                f"{join_limited(LAYERS)}."
            )
        for share in self.floors.values():
            require_between(0, 1, min_pass=share)
        require_between(0, 1, min_item_pass=self.min_item_pass or 0)
        require_between(0, max_mean_cost=self.max_mean_cost or 0, max_p95_latency=self.max_p95_latency or 0)
        require_type(self.min_score or {}, Mapping, "min_score maps names to floors, as in {'retrieval_recall': 0.8}")
        for floor in (self.min_score or {}).values():
            require_between(-math.inf, min_score=floor)
        checked_metrics(self.metrics, set())

    @property
    def floors(self) -> Mapping[str, float]:
        """Return the floors that the user set. A bare number leaves format and safety at 100%."""
        if self.min_pass is None or isinstance(self.min_pass, Mapping):
            return self.min_pass or {}
        return {"content": self.min_pass, "quality": self.min_pass}

    def notes(self, run: Run) -> list[str]:
        named = self.min_pass if isinstance(self.min_pass, Mapping) else ()
        idle = [layer for layer in named if not any(_layer_results(run)[layer])]
        return [f"No check is in the {layer} layer, so its floor does nothing." for layer in idle]

    def breaches(self, run: Run, *, has_baseline: bool) -> Iterator[Finding]:
        """Say which floors and limits the run breaks."""
        yield from self._failures(run, has_baseline)
        if not run.has_error.all():
            for shortfall in _under_score_floors(run, self.min_score or {}, self.metrics or {}):
                yield Cause.LIMIT, shortfall
        if len(run):
            for excess in self._over_limits(run.frame):
                yield Cause.LIMIT, excess

    def _failures(self, run: Run, has_baseline: bool) -> Iterator[Finding]:
        """Name the answers that fail too often. Format and safety failures count in the further answers too."""
        floors = (_FLOORS if has_baseline else _FLOORS_WITHOUT_A_BASELINE) | dict(self.floors)
        further = run.with_further.where(run.with_further.is_further)
        strict = [further.cells(layer) == "fail" for layer in _FLOORS if floors[layer] == 1]
        if np.any(strict):
            rows = further.frame[np.any(strict, axis=0)]
            yield Cause.FAILED, f"A format or safety check failed when asked again: {name_items(rows)}", *rows["id"]
        yield from _under_layer_floors(run, floors)
        if self.min_item_pass:
            items = per_item(run)
            if len(low := items[items["rate"] < self.min_item_pass - 1e-9]):
                worst = run.frame.take(low["worst"].to_numpy())
                said = f"Passed less than {percent(self.min_item_pass)} of the time: {name_items(worst)}"
                yield Cause.FAILED, said, *worst["id"]

    def _over_limits(self, run: pd.DataFrame) -> Iterator[str]:
        for column, limit, what in (
            ("cost", self.max_mean_cost, "mean cost"),
            ("latency_s", self.max_p95_latency, "95th-percentile latency"),
        ):
            if limit is None:
                continue
            values = cost_column(run, column) if column in run else pd.Series(math.nan, run.index)
            if values.hasnans:
                yield f"The {what} has a limit, but is unknown for {listed(run[values.isna()])}."
                continue
            value = float(values.mean()) if column == "cost" else latency_quantiles(run, [0.95])[0]
            if value > limit * (1 + 1e-9):
                show = dollars if column == "cost" else "{:.2f} s".format
                highest = listed(run.loc[values.nlargest(EXAMPLES).index])
                yield f"The {what} is {show(value)}, over the limit of {show(limit)}. Highest: {highest}."


def _layer_results(run: Run) -> dict[str, Any]:
    """Return each layer's results. In a frame made by hand `ok` may be all there is, and it then stands for content."""
    layers = {layer: run.cells(layer) for layer in LAYERS}
    explained = run.has_error | run.ungraded | np.logical_or.reduce([cells == "fail" for cells in layers.values()])
    by_hand = ~explained & (~run.ok | ("content" not in run.layers))
    if by_hand.any():
        layers["content"] = np.where(by_hand, np.where(run.ok, "pass", "fail"), layers["content"])
    return layers


def _under_layer_floors(run: Run, floors: Mapping[str, float]) -> Iterator[Finding]:
    layers, error = _layer_results(run), run.has_error
    for layer, floor in floors.items():
        counted = (layers[layer] != "") & ~error
        short = counted & (layers[layer] != "pass")
        if short.any() and (rate := 1 - short.sum() / counted.sum()) < floor - 1e-9:
            tally = f"{counted.sum() - short.sum():,} of {counted.sum():,}"
            shares = f"{percent(rate)}; min_pass requires {percent(floor)}"
            said = f"{layer.capitalize()} checks passed on {tally} answers ({shares}): {name_items(run.frame[short])}"
            to_blame = list(run.keys[short]) if floor == 1 else []  # a lower floor allows any one of them
            yield Cause.FAILED, said, *to_blame


def _under_score_floors(run: Run, floors: Mapping[str, float], metrics: Metrics) -> Iterator[str]:
    for name, floor in floors.items():
        if name not in metrics and name not in run.scores:
            known = join_limited([*run.score_names, *metrics], 25) or "none"
            raise EvalkitError(
                f"min_score names {name!r}, which is not one of the run's scores or metrics. There are: {known}."
            )
        value = value_of(metrics[name], run.frame) if name in metrics else float(pd.Series(run.scores[name]).mean())
        if math.isnan(value):
            yield f"{name} has a floor, but no value in this run."
        elif value < floor - 1e-9:
            yield f"{name} is {figure(value, 4)}, under its floor of {figure(floor, 6)}."
