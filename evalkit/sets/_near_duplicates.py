"""Find questions that repeat an earlier one in nearly the same words, in any language."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..engine.data._as_check import Item
from ..engine.data._images import images_of
from ..engine.data._item import as_items
from ..engine.text._fold import fold
from ..errors import EvalkitError

if TYPE_CHECKING:
    import pandas as pd

Question = tuple[int, Any, str]  # its position, id and text
MAX_COMPARED = 5_000  # characters; longer questions match only when they are the same
_HASHES, _NEIGHBOURS = 48, 3
_PUNCTUATION = re.compile(r"[!-#'(),.:;?。、「」『』・…¿¡]+(?!\d)")


def asked(item: Item) -> str:
    """Return the question, or all that the user said in a chat."""
    question = item["question"]
    if isinstance(question, str):
        return question
    return "\n".join(str(message["content"]) for message in question if message["role"] == "user")


def wording(text: str) -> str:
    """Drop the case, width, spacing and punctuation of a question."""
    return " ".join(_PUNCTUATION.sub("", fold(text)).split()) or text.strip()


def near_duplicates(items_or_texts: Any, /, *, against: Any = None, threshold: float = 0.9) -> "pd.DataFrame":
    """List each question that is like an earlier one, or like one in `against`, with its closest match.

    The columns are id, like, similarity, question and like_question. A plain text's id is its position, and a
    Series' is its index. Similarity is the share of characters that the two have in common, in order. Questions about
    different images are never alike.
    """
    import pandas as pd

    if not 0 < threshold <= 1:
        raise EvalkitError(f"threshold must be a share between 0 and 1, not {threshold!r}.")
    ours = _by_images(items_or_texts)
    theirs = ours if against is None else _by_images(against)
    rows = [row for images, questions in ours.items() for row in _matches(questions, theirs[images], threshold)]
    table = pd.DataFrame(sorted(rows), columns=["position", "id", "like", "similarity", "question", "like_question"])
    return table.drop(columns="position").astype({"similarity": float})


def _by_images(given: Any) -> defaultdict[tuple[str, ...], list[Question]]:
    groups: defaultdict[tuple[str, ...], list[Question]] = defaultdict(list)
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping) and not hasattr(given, "columns"):
        index, given = getattr(given, "index", None), list(given)
        if all(isinstance(text, str) for text in given):
            positions = range(len(given))
            groups[()] += zip(positions, index if isinstance(index, Iterable) else positions, given, strict=True)
            return groups
    for position, item in enumerate(as_items(given)):
        groups[tuple(images_of(item))].append((position, item["id"], asked(item)))
    return groups


def _matches(ours: list[Question], theirs: list[Question], threshold: float) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each of our questions that is like one of theirs. If they are one list, it is an earlier one."""
    words = [wording(text) for _, _, text in ours]
    first: dict[str, Question] = {}
    for at, question in enumerate(theirs):
        first.setdefault(words[at] if ours is theirs else wording(question[2]), question)
    near = _closest(None if ours is theirs else sorted({*words} - {*first}), list(first), threshold)
    for question, text in zip(ours, words, strict=True):
        same = first.get(text, question) is not question
        if same or text in near:
            like, similarity = (text, 1.0) if same else near[text]
            yield *question[:2], first[like][1], similarity, question[2], first[like][2]


def _closest(texts: list[str] | None, others: list[str], threshold: float) -> dict[str, tuple[str, float]]:
    """Find each text's most similar other. With no `texts`, each of the others is matched with those before it."""
    import numpy as np
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cpdist

    right = np.array([text for text in others if len(text) <= MAX_COMPARED], dtype=object)
    left = right if texts is None else np.array([text for text in texts if len(text) <= MAX_COMPARED], dtype=object)
    if not len(left) or len(right) < (2 if texts is None else 1) or threshold == 1:
        return {}
    best, match = np.zeros(len(left)), np.zeros(len(left), dtype=int)
    for ours, theirs in _candidates(left, right, threshold):
        scores = cpdist(left[ours], right[theirs], scorer=Indel.normalized_similarity, dtype=np.float64).round(9)
        order = np.argsort(scores, kind="stable")
        order = order[scores[order] > best[ours[order]]]  # the highest is written last, and stays
        best[ours[order]], match[ours[order]] = scores[order], theirs[order]
    return {left[at]: (right[match[at]], float(best[at])) for at in np.flatnonzero(best >= threshold)}


def _candidates(left: Any, right: Any, threshold: float) -> Iterable[tuple[Any, Any]]:
    """Yield the pairs worth comparing. Similar texts share MinHashes, so sorting by a few of those puts them side by side."""
    import numpy as np

    theirs = _minhashes(right)
    ours = theirs if left is right else _minhashes(left)
    steps = np.arange(-_NEIGHBOURS, 0 if left is right else _NEIGHBOURS)
    for start in range(0, _HASHES, 2):
        four = (start + np.arange(4)) % _HASHES
        our_keys, their_keys = (np.ascontiguousarray(h[:, four]).view(np.uint64).ravel() for h in (ours, theirs))
        order = np.argsort(their_keys, kind="stable")
        places = np.argsort(order) if left is right else np.searchsorted(their_keys[order], our_keys)
        for step in steps:
            a, b = np.arange(len(left)), order[(places + step) % len(right)]
            alike = (ours == theirs[b]).sum(axis=1, dtype=np.uint8) >= (threshold - 0.7) * _HASHES
            a, b = a[alike], b[alike]
            yield (np.maximum(a, b)[a != b], np.minimum(a, b)[a != b]) if left is right else (a, b)


def _minhashes(texts: Any) -> Any:
    """Hash runs of four bytes, which are about a syllable in English and two characters in Japanese."""
    import numpy as np

    encoded = [f"  {text}  ".encode("utf-8", "replace") for text in texts]
    ends = np.cumsum([len(text) for text in encoded])
    data = b"".join(encoded)
    runs = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))
    runs = np.delete(runs, (ends[:-1, None] - [1, 2, 3]).ravel())  # those that reach into the next text
    starts = np.concatenate([[0], ends[:-1]]) - 3 * np.arange(len(texts))
    runs *= np.uint32(0x9E3779B1)
    runs ^= runs >> 15
    factors = np.random.default_rng(0).integers(2**32, size=_HASHES, dtype=np.uint32) | 1
    least = np.stack([np.minimum.reduceat(runs * factor, starts) for factor in factors], axis=1)
    return (least ^ (least >> 16)).astype(np.uint16)
