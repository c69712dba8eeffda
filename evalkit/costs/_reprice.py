"""Find each row's price, and what its tokens come to at that price."""

import dataclasses
import json
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..engine.utils.json_data import to_json
from ..engine.utils.prices import Price, as_price, listed_price
from ..errors import EvalkitError, join_limited
from ._inputs import WHAT_IF, measured

PARTS = ("input", "cached_input", "output", "reasoning")
_UNKNOWN = Price(math.nan, math.nan, math.nan)


def reprice(run: pd.DataFrame, prices: Mapping[str, Mapping[str, float]] | None = None) -> pd.DataFrame:
    """Price the run again: `{name: {"input": …, "cached_input": …, "output": …}}`, in dollars per million tokens.

    A name is that of a run, a model or a served model. Other rows keep their cost, or get the listed one if they had none.
    """
    frame, prices = measured(run), {} if prices is None else prices
    if not isinstance(prices, Mapping) or not all(isinstance(table, Mapping) for table in prices.values()):
        raise EvalkitError("prices maps a model's name to its price, as in {'my-model': {'input': 2, 'output': 8}}.")
    if frame["source"].str.startswith(WHAT_IF).any():
        raise EvalkitError(
            "A what-if run, such as one from escalate, cannot be repriced: its cost no longer follows from its "
            "tokens. Reprice the recorded runs, then make the what-if from them."
        )
    tables = {name: to_json(dataclasses.asdict(as_price(table))) for name, table in prices.items()}
    names = frame[["run", "model", "served_model"]].assign(bare=frame["model"].str.replace(r"^\w+:", "", regex=True))
    given = pd.Series(None, frame.index, dtype=object)
    for column in names:
        given = given.where(given.notna(), names[column].map(tables))
    if tables and given.isna().all():
        known = [repr(name) for name in pd.unique(names.to_numpy().ravel()) if name]
        raise EvalkitError(
            f"No row is priced by {join_limited(map(repr, tables))}. The run's names are {join_limited(known)}."
        )
    frame["price"] = frame["price"].where(given.isna(), given)
    cost = priced_parts(frame).sum(axis=1, skipna=False)
    frame["cost"] = cost.where(given.notna() | frame["cost"].isna(), frame["cost"])
    return frame


def priced_parts(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the dollars for each kind of token, or NaN where the price or the counts are unknown."""
    thousands = np.ceil(frame["input_tokens"].fillna(1) / 1000)  # long inputs can cost more
    kinds = frame[["price", "model", "served_model"]].assign(size=thousands * 1000)
    distinct = [_price(*kind) for kind in kinds.drop_duplicates().itertuples(index=False)]
    rates = np.array([dataclasses.astuple(price) for price in distinct])
    fresh, cached, output = rates[kinds.groupby(list(kinds), sort=False).ngroup()].T / 1e6
    sent, received = frame["input_tokens"], frame["output_tokens"]
    reused = np.minimum(frame["cached_tokens"].fillna(0), sent)
    thought = np.minimum(frame["reasoning_tokens"].fillna(0), received)
    amounts = ((sent - reused) * fresh, reused * cached, (received - thought) * output, thought * output)
    return pd.DataFrame(dict(zip(PARTS, amounts, strict=True)))


def _price(own: str, model: str, served_model: str, input_tokens: float) -> Price:
    if not own:
        name = model or served_model
        return (listed_price(name, int(input_tokens)) if name else None) or _UNKNOWN
    try:
        return as_price(json.loads(own))
    except ValueError:
        raise EvalkitError(f"The run's price column holds {own!r}, which is not JSON. Set it with reprice.") from None
