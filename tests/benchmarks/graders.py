"""How often each rule agrees with outside verdicts on real answers, beside Inspect's scorers and math-verify.

Run `graders.py [PYTHON]`, where PYTHON is that of an environment with inspect-ai and math-verify. It reads the public
data in `shared/realdata/graders`, beside the checkout. The rules were written from the questions with an even
checksum, so only those with an odd one are counted here. docs/benchmarks.md says how far they were kept aside.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

from timing import print_table

DATA = Path(__file__).parents[3] / "shared/realdata/graders"
RULES = {"short_answers": ["short_answer"], "choices": ["choice", "equals"], "numbers": ["number"]}


def kept_aside(name):
    rows = map(json.loads, (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if zlib.crc32(row["question"].encode()) % 2]


def aliases(row):
    return list(map(str, row["expected"] if isinstance(row["expected"], list) else [row["expected"]]))


def measure(passes, rows):
    """Agreement, false passes among the wrong answers, false fails among the right ones, and the median time."""
    verdicts, times = [], []
    for row in rows:
        started = time.process_time()
        verdicts.append(bool(passes(row)))
        times.append(time.process_time() - started)
    right = [said for said, row in zip(verdicts, rows, strict=True) if row["right"]]
    wrong = [said for said, row in zip(verdicts, rows, strict=True) if not row["right"]]
    shares = (sum(right) + wrong.count(False)) / len(rows), sum(wrong) / len(wrong), right.count(False) / len(right)
    return [*(f"{share:.1%}" for share in shares), f"{statistics.median(times) * 1e6:,.0f}"]


def own_graders(name):
    import evalkit as ek

    def grader(rule):
        def passes(row):
            try:
                return rule(row["answer"], {"question": row["question"], "expected": row["expected"]}).ok
            except ek.EvalkitError:  # an error never passes
                return False

        return passes

    return {f"`{rule}`": grader(ek.rules.from_data(rule)) for rule in RULES[name]}


def peer_graders(name):
    import math_verify
    from inspect_ai import scorer

    loop = asyncio.new_event_loop()

    def inspect(score):
        def passes(row):
            state = SimpleNamespace(output=SimpleNamespace(completion=row["answer"]))
            return loop.run_until_complete(score(state, scorer.Target(aliases(row)))).value == scorer.CORRECT

        return passes

    def verify(**options):
        return lambda row: math_verify.verify(
            *(math_verify.parse(text, **options) for text in (aliases(row)[0], row["answer"]))
        )

    if name == "short_answers":
        return {
            "Inspect `includes`": inspect(scorer.includes()),
            'Inspect `match("any")`': inspect(scorer.match("any")),
        }
    if name == "choices":
        letters = math_verify.StringExtractionConfig(strings=tuple("ABCDEFGHIJ"))
        return {
            "Inspect `pattern`, given the prompt's wording": inspect(
                scorer.pattern(r"answer is \(?([A-J])\b", ignore_case=False)
            ),
            'Inspect `answer("letter")`': inspect(scorer.answer("letter")),
            "math-verify": verify(extraction_config=[letters]),
        }
    return {"Inspect `match(numeric=True)`": inspect(scorer.match(numeric=True)), "math-verify": verify()}


def results(graders):
    return {name: [[label, *measure(one, kept_aside(name))] for label, one in graders(name).items()] for name in RULES}


if __name__ == "__main__":
    if sys.argv[1:] == ["peers"]:
        print(json.dumps(results(peer_graders)))
    else:
        peers = json.loads(subprocess.check_output([sys.argv[1], __file__, "peers"])) if sys.argv[1:] else {}
        rows = (
            [f"{name}, {len(kept_aside(name)):,}", *row]
            for name, own in results(own_graders).items()
            for row in own + peers.get(name, [])
        )
        print_table(["Answers", "Grader", "Agreement", "False passes", "False fails", "Median µs"], rows)
