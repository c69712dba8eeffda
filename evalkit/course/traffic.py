"""Simulated logs of the shop's bot: a quiet February, then lesson 1's month as March, with nobody watching."""

import pandas as pd

from .folder import DATA, require_language


def logs(language: str = "en") -> pd.DataFrame:
    """Load a row per chat. Each change lasts until its complaint day, and hits as many people a day as in lesson 1."""
    require_language(language)
    chats = pd.read_json(DATA / language / "chats.jsonl.xz", lines=True, dtype=False, precise_float=True)
    return chats.assign(time=pd.to_datetime(chats["time"]))
