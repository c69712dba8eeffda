"""The checks that an item's `must` and `must_not` ask for."""

import re
from collections.abc import Sequence

from ..text._phrases import banned_in, closest, contains, needle_of
from ._as_check import PASSED, Check, Item, Outcome

_BETWEEN_PARTS = re.compile(r"[,;](?!\d)|[、，；]")  # not the comma of 5,000


def _must(answer: str, item: Item) -> Outcome:
    wanted, unmet = item["must"], []
    for entry in (wanted,) if isinstance(wanted, str) else wanted:
        if isinstance(entry, str):
            if not contains(answer, entry):
                unmet.append([entry])
        elif not any(contains(answer, choice) for choice in entry):
            unmet.append(entry)
    if not unmet:
        return PASSED
    reasons = ['missing "' + '" or "'.join(choices) + '"' + _hint(answer, choices) for choices in unmet]
    return Outcome(False, reason="; ".join(reasons), missing=[" or ".join(choices) for choices in unmet])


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
    banned = item["must_not"]
    if not (found := banned_in(answer, (banned,) if isinstance(banned, str) else banned)):
        return PASSED
    reasons = []
    for phrase in found:
        said = closest(answer, phrase)
        reasons.append(f'must not say "{phrase}"' + (f' (says "{said}")' if said not in ("", phrase) else ""))
    return Outcome(False, reason="; ".join(reasons))


MUST = Check(_must, "must", "content", _inline=True, _reads_words=True)
MUST_NOT = Check(_must_not, "must_not", "safety", _inline=True)
