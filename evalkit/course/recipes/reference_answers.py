"""A simulated judge of answers against references, which reads more closely once its rubric shows it a mistake."""

import json
import re

from ...judging._prompt import DATA_HEADING


def practice_judge(prompt: str) -> str:
    """Look for the reference's first sentence in the answer, and for the rest only if the rubric mentions a condition."""
    rubric, _, quoted = prompt.partition(DATA_HEADING)
    data = json.loads(quoted)
    sentences, said = str(data["expected"]).split(". "), _words(data["answer"])
    for sentence in sentences if "condition" in rubric else sentences[:1]:
        missing = _words(sentence) - said
        if 2 * len(missing) > len(_words(sentence)) or any(map(str.isdigit, missing)):
            return json.dumps({"reason": f"It does not say: {sentence}", "score": 0})
    return json.dumps({"reason": "It makes the reference's point.", "score": 1})


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}|\d+", text.lower()))
