"""The checks that an item's `must` and `must_not` ask for."""

from ..text._phrases import banned_in, closest, contains
from ._check import PASSED, Check, Item, Outcome


def _must(answer: str, item: Item) -> Outcome:
    wanted = item["must"]
    missing, reasons = [], []
    for entry in (wanted,) if isinstance(wanted, str) else wanted:
        choices = (entry,) if isinstance(entry, str) else entry
        for choice in choices:
            if contains(answer, choice):
                break
        else:
            near = next(filter(None, (closest(answer, choice) for choice in choices)), "")
            missing.append(" or ".join(choices))
            reasons.append('missing "' + '" or "'.join(choices) + (f'" (closest: "{near}")' if near else '"'))
    return Outcome(False, reason="; ".join(reasons), missing=missing) if missing else PASSED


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


MUST = Check(_must, "must", "content", inline=True)
MUST_NOT = Check(_must_not, "must_not", "safety", inline=True)
