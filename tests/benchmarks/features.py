"""The kit's own seconds for challenges, races, framework results and tool calls, on apps that answer at once.

All inputs are simulated.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from timing import print_table, seconds, whole_process

import evalkit as ek

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import wire

EVALKIT = shutil.which("evalkit", path=Path(sys.executable).parent)
QUIET = {"progress": False}


def app(item):
    return "Within 14 days."


def timings(size):
    items = [{"id": str(k), "question": f"Question {k}?", "must": "14 days"} for k in range(size)]
    baseline = ek.run_eval({item["id"]: app(item) for item in items}, items, repeats=5, **QUIET)
    yield "`challenge` of an unchanged function", seconds(lambda: ek.challenge(baseline, app, items, **QUIET), 1)
    with mock.patch("evalkit.core._challenge.regrade", return_value=[]):
        yield (
            "The same without grading the baseline again",
            seconds(lambda: ek.challenge(baseline, app, items, **QUIET), 1),
        )
    rivals = {f"app {k}": lambda item, k=k: app(item) if int(item["id"]) % 10 >= 2 * k else "No." for k in range(4)}
    yield (
        "`run_matrix(stop_early=True)`, four functions",
        seconds(lambda: ek.run_matrix(rivals, items, stop_early=True, **QUIET), 1),
    )
    bodies = {item["id"]: wire.chat(app(item), None, False)[0] for item in items}
    yield "Grading recorded chat completions", seconds(lambda: ek.run_eval(bodies, items, **QUIET))
    calls = [{"name": "find", "arguments": {"order": k}} for k in range(size)]
    reply = ek.Reply("Done.", tools=calls[::-1])
    yield (
        "`tool_calls` on this many calls, in reverse",
        seconds(lambda: ek.check(reply, {"expected_tools": calls}, ["tool_calls"])),
    )
    Path("app.py").write_text("def app(item):\n    return 'Within 14 days.'\n")
    Path("set.jsonl").write_text("\n".join(map(json.dumps, items)))
    command = [EVALKIT, "run", "set.jsonl", "--task", "app:app", "--baseline", f"{size}.jsonl"]
    yield "`evalkit run --accept`, whole process", whole_process([*command, "--accept"])[0]
    yield "`evalkit run` with a comment, whole process", whole_process([*command, "--report", "comment.md"])[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        list(timings(10))  # to load the libraries
        small, large = (dict(timings(size)) for size in (100, 10_000))
        rows = [(work, f"{small[work]:.2f}", f"{large[work]:.2f}") for work in small]
        print_table(["Seconds", "100 items", "10,000 items"], rows)
