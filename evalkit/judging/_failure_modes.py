"""`failure_modes`: count the tags that reviewers gave."""

from collections import Counter

import pandas as pd

from .. import stats
from ..engine.store._answer_hash import fullest_hashes
from ..engine.store._tags import as_tags
from ..engine.text._fold import fold
from ..engine.utils.json_data import is_blank
from ..errors import EvalkitError

NO_TAG = "(no tag)"


def failure_modes(labels: pd.DataFrame) -> pd.DataFrame:
    """Count the answers that have each tag, the commonest first: `answers`, `of`, `share`, `low`, `high` and `among`.

    `labels` is from `load_labels`. An answer counts once, however many reviewers tagged it. The share is among all the
    answers that were read, or among the failures if a reviewer was shown those alone.
    """
    if not isinstance(labels, pd.DataFrame) or not {"id", "label", "tags"} <= set(labels):
        raise EvalkitError("failure_modes needs a frame with 'id', 'label' and 'tags'. Read one with load_labels.")
    rows = labels.reindex(columns=["id", "answer_hash", "label", "tags", "sampled"]).astype(object)
    only_failures = (rows["sampled"] == "failures").any()
    ids = rows["id"].astype(str)
    hashes = fullest_hashes(ids, rows["answer_hash"].astype("string").fillna("").tolist())
    tags_of: dict[tuple[str, str], set[str]] = {}
    failed, spellings = set(), dict[str, str]()
    for item_id, text, label, cell in zip(ids, hashes, rows["label"], rows["tags"], strict=True):
        if not is_blank(label) and label not in (True, False):
            raise EvalkitError(f"A label must be True or False, not {label!r}. Read the file with load_labels.")
        answer, tags = (item_id, text), as_tags(cell)
        if tags or not is_blank(label):
            tags_of.setdefault(answer, set()).update(map(fold, tags))
        if tags or not (is_blank(label) or label):
            failed.add(answer)
        for tag in tags:
            spellings[fold(tag)] = max(tag, spellings.get(fold(tag), ""))
    counts = Counter(spellings.get(tag, tag) for answer in failed for tag in tags_of[answer] or [NO_TAG])
    n, among = (len(failed), "failures") if only_failures else (len(tags_of), "answers")
    order = sorted(counts, key=lambda tag: (tag == NO_TAG, -counts[tag], tag))
    table = [(tag, counts[tag], n, counts[tag] / n, *stats.wilson(counts[tag], n), among) for tag in order]
    return pd.DataFrame(table, columns=["tag", "answers", "of", "share", "low", "high", "among"]).set_index("tag")
