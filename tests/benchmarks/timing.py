"""What the benchmarks share. Each script here prints Markdown tables for docs/benchmarks.md."""

import os
import statistics
import subprocess
import time


def seconds(function, times=3):
    """The median time of a call."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        function()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken)


def whole_process(command, *, exit_codes=(0,), **popen):
    """Seconds from start to exit, peak memory in MB, and what it printed."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **popen)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    taken = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in exit_codes, f"{command} exited {process.returncode}: {printed[-2000:]}"
    return taken, usage.ru_maxrss / 1024, printed


def print_table(header, rows):
    print()
    for cells in (header, ["---"] * len(header)):
        print("| " + " | ".join(cells) + " |")
    for cells in rows:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
