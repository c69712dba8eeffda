"""The runner beside langfuse, pydantic-evals and the bare SDKs, as whole processes: runner.py [peers | paths] [once].

`runner.py against COMMIT` times grading beside an earlier commit.
"""

import compileall
import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import print_table, whole_process

HERE = Path(__file__).parent
HOMES = Path.home() / ".cache" / "evalkit-benchmark"
TOOLS = {
    "evalkit": [str(HERE.parent.parent)],
    "langfuse": ["langfuse", "openai", "google-genai", "aiohttp"],
    "pydantic-evals": ["pydantic-evals", "openai", "google-genai", "aiohttp"],
}


def install():
    """Each tool in its own environment, with bytecode."""
    for tool, packages in TOOLS.items():
        subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, HOMES / tool], check=True)
        fresh = ["--reinstall-package", "evalkit-lab"] if tool == "evalkit" else []
        subprocess.run(
            ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", HOMES / tool, *fresh, *packages], check=True
        )


@contextlib.contextmanager
def model_server(delay=0):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, HERE / "quick_server.py", str(port), str(delay)], stdout=subprocess.PIPE
    ) as server:
        server.stdout.readline()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def measure(tool, source, size, concurrency, url, text="english", warm=False, code=""):
    """Seconds, peak MB, and seconds after imports. `code` is a folder with another version of evalkit."""
    python = HOMES / ("evalkit" if tool == "floor" else tool) / "bin/python"
    command = [python, HERE / "contender.py", tool, source, size, concurrency, text, url]
    with tempfile.TemporaryDirectory() as store:
        for _ in range(1 + warm):
            taken, memory, printed = whole_process(
                command, env=os.environ | {"EVALKIT_HOME": store, "PYTHONPATH": code}, stderr=subprocess.DEVNULL
            )
    passed, working = printed.split()[-2:]
    assert int(passed) == size * 9 // 10, f"{tool} passed {passed} of {size}"
    return taken, memory, float(working)


def against_peers(rounds_each):
    for work, source, size, concurrency, delay in (
        ("100,000 recorded answers", "recorded", 100_000, 64, 0),
        ("10,000 OpenAI calls, 64 at a time, no delay", "openai", 10_000, 64, 0),
        ("10,000 Gemini calls, 64 at a time, no delay", "gemini", 10_000, 64, 0),
        ("The same, with a temperature set", "gemini+settings", 10_000, 64, 0),
        ("2,000 OpenAI calls, 256 at a time, 500 ms each", "openai", 2_000, 256, 0.5),
    ):
        with model_server(delay) as url:
            rounds = [
                [measure(tool, source, size, concurrency, url) for tool in (*TOOLS, "floor")]
                for _ in range(1 if delay or "gemini" in source else rounds_each)  # those take minutes
            ]
        ours, langfuse, *_, floor = medians = [
            [statistics.median(values) for values in zip(*tool, strict=True)] for tool in zip(*rounds, strict=True)
        ]
        ideal = f"; {size * delay / concurrency / ours[2]:.0%} of the ideal rate after imports" if delay else ""
        cells = [f"{taken:.2f} s, {memory:.0f} MB" for taken, memory, _ in medians]
        lead = f"{langfuse[0] / ours[0]:.1f}x (the floor: {langfuse[0] / floor[0]:.1f}x)"
        yield work, *cells, lead, f"{ours[0] / floor[0] - 1:+.0%}{ideal}"
    ours, floor = (measure(tool, "recorded", 1_000_000, 64, "") for tool in ("evalkit", "floor"))
    cells = [f"{taken:.1f} s, {memory:.0f} MB" for taken, memory, _ in (ours, floor)]
    yield "1,000,000 recorded answers, once", cells[0], "", "", cells[1], "", ""


def against_commit(commit):
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.run(
            ["git", "archive", commit, "evalkit"], cwd=HERE.parent.parent, capture_output=True, check=True
        )
        subprocess.run(["tar", "x", "-C", old], input=archive.stdout, check=True)
        compileall.compile_dir(old, quiet=1)
        for text in ("english", "japanese", "real"):
            rounds = [
                [measure("evalkit", "recorded", 100_000, 64, "", text, code=code)[0] for code in ("", old)]
                for _ in range(5)
            ]
            yield text, *(f"{statistics.median(times):.2f} s" for times in zip(*rounds, strict=True))


def other_paths():
    with model_server() as url:
        for work, source, size, options in (
            ("Recorded", "recorded", 100_000, {}),
            ("Recorded, Japanese", "recorded", 100_000, {"text": "japanese"}),
            ("Recorded, 20 kB each", "recorded", 2_000, {"text": "20kB"}),
            ("Sync function", "sync", 10_000, {}),
            ("Async function", "async", 10_000, {}),
            ("OpenAI SDK", "openai", 10_000, {}),
            ("OpenAI SDK, warm cache", "openai", 10_000, {"warm": True}),
            ("Gemini SDK", "gemini", 10_000, {}),
        ):
            figures = [measure("evalkit", source, rows, 64, url, **options) for rows in (size, 10 * size)]
            yield work, f"{size:,}", *(f"{taken:.1f} s, {memory:.0f} MB" for taken, memory, _ in figures)
    with model_server(0.5) as url:
        figures = [measure("evalkit", "openai", rows, 256, url) for rows in (2_000, 20_000)]
        yield (
            "OpenAI SDK, 500 ms, 256 at a time",
            "2,000",
            *(f"{taken:.1f} s, {memory:.0f} MB" for taken, memory, _ in figures),
        )


if __name__ == "__main__":
    install()
    if "against" in sys.argv:
        print_table(["100,000 recorded answers", "Now", sys.argv[-1]], against_commit(sys.argv[-1]))
        sys.exit()
    if "paths" not in sys.argv:
        print_table(
            ["Work", *TOOLS, "Floor", "Against langfuse", "Over the floor"],
            against_peers(1 if "once" in sys.argv else 3),
        )
    if "peers" not in sys.argv:
        print_table(["Source", "Rows", "Time and memory", "Ten times the rows"], other_paths())
