"""The checks that an item's `must` and `must_not` ask for."""

import re
from collections.abc import Sequence

from ..text._phrases import banned_in, closest, contains, needle_of
from ._check import PASSED, Check, Item, Outcome
from ._reply import on_words

_BETWEEN_PARTS = re.compile(r"[,;](?!\d)|[、，；]")  # not the comma of 5,000


def _must(answer: str, item: Item) -> Outcome:
    wanted = item["must"]
    missing, reasons = [], []
    for entry in (wanted,) if isinstance(wanted, str) else wanted:
        choices = (entry,) if isinstance(entry, str) else entry
        for choice in choices:
            if contains(answer, choice):
                break
        else:
            missing.append(" or ".join(choices))
            reasons.append('missing "' + '" or "'.join(choices) + '"' + _hint(answer, choices))
    return Outcome(False, reason="; ".join(reasons), missing=missing) if missing else PASSED


def _hint(answer: str, choices: Sequence[str]) -> str:
    """Point to a list that was typed as one phrase, or else to the nearest words of the answer."""
    for choice in choices:
        parts = _BETWEEN_PARTS.split(choice)
        if len(parts) > 1 and all(needle_of(part) and contains(answer, part.strip()) for part in parts):
            apart = " | ".join(map(str.strip, parts))
            return f" (its parts are there; to ask for each, give a list, or in a sheet write {apart})"
        if near := closest(answer, choice):
            return f' (closest: "{near}")'
    return ""


def _must_not(answer: str, item: Item) -> Outcome:
    phrases: list[str] = []
    for entry in [banned] if isinstance(banned := item["must_not"], str) else banned:
        phrases += (entry,) if isinstance(entry, str) else entry
    if not (found := banned_in(answer, phrases)):
        return PASSED
    reasons = []
    for phrase in found:
        said = closest(answer, phrase)
        reasons.append(f'must not say "{phrase}"' + (f' (says "{said}")' if said not in ("", phrase) else ""))
    return Outcome(False, reason="; ".join(reasons))


MUST = Check(on_words(_must), "must", "content", inline=True)
MUST_NOT = Check(_must_not, "must_not", "safety", inline=True)
