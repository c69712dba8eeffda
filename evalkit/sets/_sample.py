"""Choose items: by their metadata, or as a sample of a log."""

import random
from collections import defaultdict
from collections.abc import Iterable

from ..engine.data._as_check import Item
from ..engine.data._images import images_of
from ..engine.data._item import EvalSet, as_items, question_text
from ..engine.text._fold import fold
from ..errors import EvalkitError, join_limited
from ._edit import groups_of, mask, texts_of
from ._near_duplicates import wording


def select(items: EvalSet, /, **wanted: object) -> list[Item]:
    """Pick the items whose metadata has these values, as in `select(items, topic="returns")`.

    Values are compared as text, ignoring case. Where the metadata is a list, such as `tags`, it need only contain the
    value.
    """
    chosen = as_items(items)
    for key, value in wanted.items():
        asked = {fold(text) for text in texts_of(value, "")}
        held = [_texts_under(item, key) for item in chosen]
        matching = [item for item, texts in zip(chosen, held, strict=True) if not asked.isdisjoint(map(fold, texts))]
        if not matching:
            values = join_limited(sorted({text for texts in held for text in texts}), 30)
            keys = join_limited(dict.fromkeys(name for item in chosen for name in item), 30)
            there = f"Its values are {values}" if values else f"The keys are {keys or 'none'}"
            raise EvalkitError(f"No item has {key}={value}. {there}.")
        chosen = matching
    return chosen


def _texts_under(item: Item, key: str) -> list[str]:
    return [text for name in item if name.casefold() == key.casefold() for text in texts_of(item[name], key)]


def _what_is_asked(item: Item) -> tuple[str, ...]:
    return wording(question_text(item)), *images_of(item)


def sample(
    log: EvalSet,
    n: int,
    *,
    by: str | None = None,
    at_least: int = 1,
    seed: int = 0,
    masked: bool = True,
    allow: Iterable[str] = (),
) -> list[Item]:
    """Draw `n` different questions from a log, in its order, with personal data masked except for what `allow` lists.

    Each value of `by` gets `at_least` places, the most common first, and otherwise its share of the log.
    """
    items = as_items(log)
    groups = defaultdict[str, list[int]](list)
    for position, group in enumerate(groups_of(items, by, "log") if by else [""] * len(items)):
        groups[group].append(position)
    dice, seen, claims = random.Random(seed), set(), []
    for positions in groups.values():
        dice.shuffle(positions)
        taken = 0
        for position in positions:
            if taken >= n:
                break
            if (asked := _what_is_asked(items[position])) not in seen:
                seen.add(asked)
                # Sainte-Laguë's rule for sharing out seats, which favours neither large groups nor small ones.
                claims.append((min(taken, at_least), (taken + 0.5) / len(positions), dice.random(), position))
                taken += 1
    if not 0 < n <= len(claims) or n != int(n):
        different = len(set(map(_what_is_asked, items)))
        raise EvalkitError(
            f"n must be an integer from 1 to {different:,}, the number of different questions in the log, not {n}."
        )
    chosen = [items[position] for position in sorted(claim[-1] for claim in sorted(claims)[: int(n)])]
    return mask(chosen, allow=allow) if masked else chosen
