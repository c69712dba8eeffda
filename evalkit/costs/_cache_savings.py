"""What if the provider cached the prompt, or the app cached its answers to repeated questions?"""

import datetime
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..engine.text._fold import fold
from ..engine.utils.json_data import is_blank
from ..engine.utils.validate import require_between
from ..errors import EvalkitError, shorten
from ._inputs import WHAT_IF, single_run, what_if
from ._reprice import priced_parts


def cache_prompt(
    run: pd.DataFrame, *, prefix_tokens: float, hit_rate: float, min_tokens: float = 1024, name: str | None = None
) -> pd.DataFrame:
    """Estimate the run with prompt caching, and return it with its new costs.

    Every prompt starts with the same `prefix_tokens`, and the share `hit_rate` of the calls pays the cached price for
    them. Answers and latency stay as recorded. Where the price is unknown, so is the new cost.
    """
    require_between(0, prefix_tokens=prefix_tokens, min_tokens=min_tokens)
    require_between(0, 1, hit_rate=hit_rate)
    if prefix_tokens < min_tokens:
        raise EvalkitError(
            f"A prefix of {prefix_tokens:,.0f} tokens is too short: providers cache only long ones, and min_tokens is "
            f"{min_tokens:,.0f}. Lower min_tokens if yours caches less."
        )
    old_name, frame = single_run(run)
    sent = frame["input_tokens"]
    reused = hit_rate * sent.clip(upper=prefix_tokens).where(sent >= min_tokens, 0)
    cached = frame.assign(cached_tokens=np.fmax(frame["cached_tokens"], reused))
    old, new = (priced_parts(side).sum(axis=1, skipna=False) for side in (frame, cached))
    first_try = frame.get("first_try_cost", 0.0)
    cached["cost"] = first_try + (frame["cost"] - first_try) * (new / old).mask(old == 0, 1.0)
    return what_if(cached, "prompt cache", name or f"{old_name} + prompt cache")


def is_prompt_cached(frame: pd.DataFrame, original: pd.DataFrame) -> bool:
    """Tell whether the frame is `cache_prompt` of the original: the very same calls, so there is no change to test."""
    calls = ["id", "answer", "ok", "model", "served_model", "input_tokens", "latency_s"]
    return bool((frame["source"] == f"{WHAT_IF}prompt cache").all()) and frame[calls].equals(original[calls])


def cache_answers(
    run: pd.DataFrame, *, hit_rate: float, lookup_s: float = 0.01, name: str | None = None
) -> pd.DataFrame:
    """Estimate the run with an answer cache: the share `hit_rate` of answers is free, and takes `lookup_s` seconds.

    An answer that used a tool is never stored, since it can be stale or someone else's. Verdicts stay as recorded.
    """
    require_between(0, 1, hit_rate=hit_rate)
    require_between(0, lookup_s=lookup_s)
    old_name, frame = single_run(run)
    storable = (frame["error"] == "") & frame["tools"].isin(("", "[]"))
    for column in {"cost", "first_try_cost"} & {*frame}:
        frame[column] *= 1 - hit_rate * storable
    # Hits are spread evenly from the quickest row to the slowest, so that the percentiles are those of the mixture.
    by_speed = frame["latency_s"][storable].dropna().sort_values(kind="stable").index
    hits = np.diff(np.floor(np.arange(len(by_speed) + 1) * hit_rate + 0.5)) > 0
    frame.loc[by_speed[hits], "latency_s"] = lookup_s
    return what_if(frame, "answer cache", name or f"{old_name} + answer cache")


def repeat_rate(
    questions: Iterable[Any], *, times: Iterable[Any] | None = None, keep_for: str | datetime.timedelta | None = None
) -> float:
    """Count the share of real questions that a cache would have answered. Case, width and spacing are ignored.

    With each question's time and `keep_for` (such as "1h"), an answer expires that long after it was stored.
    """
    if isinstance(questions, str | pd.DataFrame) or not isinstance(questions, Iterable):
        raise EvalkitError("repeat_rate takes a list or a column of questions, such as logs['question'].")
    asked = ["" if is_blank(question) else fold(str(question)) for question in questions]
    if not asked:
        raise EvalkitError("There are no questions to find repeats in.")
    seconds, life = _clock(times, keep_for, len(asked))
    expires: dict[str, float] = {}
    hits = 0
    for at in np.argsort(seconds, kind="stable").tolist():
        if seconds[at] < expires.get(asked[at], -math.inf):
            hits += 1
        elif asked[at]:
            expires[asked[at]] = seconds[at] + life
    return hits / len(asked)


def _clock(times: Iterable[Any] | None, keep_for: str | datetime.timedelta | None, n: int) -> tuple[list[float], float]:
    """Return when each question came, and how long an answer is kept, in seconds."""
    if times is None and keep_for is None:
        return [0.0] * n, math.inf
    if times is None or not isinstance(keep_for, str | datetime.timedelta):
        raise EvalkitError("Give times= and keep_for= together, as in times=logs['time'], keep_for='1h'.")
    try:
        life = pd.Timedelta(keep_for).total_seconds()
    except ValueError:
        life = math.nan
    if not life >= 1:
        raise EvalkitError(
            f"keep_for must be a second or more, with its unit, such as '30min' or '1h', not {keep_for!r}."
        )
    if len(moments := list(map(_seconds, times, itertools.count(1)))) != n:
        raise EvalkitError(f"There are {n:,} questions but {len(moments):,} times. Give one time for each.")
    return moments, life


def _seconds(time: object, number: int) -> float:
    try:
        moment = datetime.datetime.fromisoformat(str(time))
    except ValueError:
        raise EvalkitError(
            f"Cannot read time {number:,}, {shorten(str(time), 40)!r}. Give datetimes, or text such as 2026-03-01T09:30Z."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
