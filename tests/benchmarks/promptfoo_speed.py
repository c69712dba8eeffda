"""`evalkit promptfoo` beside `promptfoo eval`, as whole processes, and `ek.promptfoo.run` alone.

For promptfoo's columns, run `npm install node@24 promptfoo@0.126` in a folder outside the project and pass that folder.
Both tools then run in a network namespace with only loopback (`unshare -n`, which needs root), with telemetry and
updates off.
"""

import json
import os
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import yaml
from timing import print_table, seconds, whole_process

import evalkit as ek

FLAGS = ["-o", "results.json", "--no-cache", "--no-table", "--no-progress-bar"]
QUEUES = ["billing", "shipping", "returns", "product"]
LOOPBACK_ONLY = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def write_config(folder, size):
    """Every test has its own text and its own JavaScript, and about one in ten fails."""
    chance, tests = random.Random(size), []
    for number in range(size):
        queue = chance.choice(QUEUES)
        wanted = queue if chance.random() < 0.9 else "other"
        code = f"JSON.parse(output).category === '{wanted}' && JSON.parse(output).order === {number}"
        assertions = [{"type": "is-json"}, {"type": "icontains", "value": f"order KL-{number}"}]
        text = json.dumps({"category": queue, "order": number, "reason": f"About order KL-{number}."})
        tests.append({"vars": {"text": text}, "assert": [*assertions, {"type": "javascript", "value": code}]})
    config = {"prompts": ["{{text}}"], "providers": ["echo"], "tests": tests}
    (folder / "promptfooconfig.yaml").write_text(yaml.dump(config, Dumper=yaml.CSafeDumper))


def measure(command, folder, times):
    """The median seconds, the peak memory, and each test's verdict and score."""
    quiet = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **quiet}
    runs = [whole_process([*command, *FLAGS], exit_codes=(100,), cwd=folder, env=environment) for _ in range(times)]
    results = json.loads((folder / "results.json").read_text())["results"]["results"]
    verdicts = sorted((row["testIdx"], row["success"], round(row["score"], 9)) for row in results)
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs), verdicts


def main(installed=None):
    ours, theirs = [shutil.which("evalkit", path=Path(sys.executable).parent), "promptfoo"], None
    if installed:
        modules = Path(installed).resolve() / "node_modules"
        ours, theirs = (
            [*LOOPBACK_ONLY, *ours],
            [*LOOPBACK_ONLY, modules / "node/bin/node", modules / ".bin/promptfoo", "eval"],
        )
    rows = []
    for size in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as name:
            write_config(folder := Path(name), size)
            taken, memory, verdicts = measure(ours, folder, 3)
            rows.append([f"{size:,}", f"{taken:.2f} s, {memory:.0f} MB", "not run", ""])
            if theirs:
                their_time, their_memory, their_verdicts = measure(theirs, folder, 3 if size == 1_000 else 1)
                assert verdicts == their_verdicts
                rows[-1][2:] = [f"{their_time:.2f} s, {their_memory:.0f} MB", f"{their_time / taken:.1f}x"]
    for row, size in zip(rows, (1_000, 10_000), strict=True):  # last, as a child's peak memory starts at its parent's
        with tempfile.TemporaryDirectory() as name:
            write_config(Path(name), size)
            os.environ["EVALKIT_HOME"] = name
            row.append(f"{seconds(lambda: ek.promptfoo.run(name, progress=False)):.2f} s")
    print_table(
        ["Echo tests, 3 assertions each", "evalkit promptfoo", "promptfoo eval", "Faster by", "ek.promptfoo.run"], rows
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
