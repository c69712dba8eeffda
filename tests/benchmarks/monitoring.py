"""How well alerts work in simulation, and how fast logs become the daily table. Needs 5 GB of temporary disk."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table, seconds, whole_process

import evalkit as ek

# Written by a process of its own, because a child's peak memory starts from its parent's.
WRITE = """
import duckdb, sys
path, rows, kind = sys.argv[1], int(sys.argv[2]), sys.argv[3]
time = f"TIMESTAMPTZ '2026-01-01 00:00:00+00' + to_microseconds(i * {365 * 86400 * 10**6 // rows})"
if kind != "parquet":
    time = f"strftime({time}, '%Y-%m-%dT%H:%M:%S.%fZ')"
chats = f'''SELECT 'chat-' || i AS id, {time} AS time,
    'Where is order ' || hash(i, 1) % 100000 || '?' AS question,
    'It is on its way. ' || repeat('Thank you. ', (hash(i, 2) % 8)::INT) || i AS answer,
    'model-' || i * 3 // {rows} AS served_model, 'v' || i * 20 // {rows} AS prompt_version,
    if(hash(i, 3) % 4 = 0, ['look_up_order'], []) AS tools, hash(i, 4) % 9000 / 1e6 AS cost,
    hash(i, 5) % 4000000 / 1e6 AS latency_s, if(hash(i, 6) % 200 = 0, 'timeout', NULL) AS error,
    if(hash(i, 7) % 33 = 0, 'down', NULL) AS feedback, 'topic-' || hash(i, 8) % 12 AS topic FROM range({rows}) r(i)'''
if kind == "logger":
    chats = f'''SELECT 1 AS v, 'chat' AS event, * FROM ({chats}) UNION ALL BY NAME
        SELECT 1 AS v, 'feedback' AS event, id, time, 'down' AS feedback FROM ({chats}) WHERE hash(id) % 20 = 0'''
duckdb.sql("SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET preserve_insertion_order = false")
duckdb.sql(f"COPY ({chats}) TO $path", params={"path": path})
"""
READ = """
import sys, evalkit as ek
print(ek.monitor.daily(sys.argv[1], timezone=sys.argv[2], by=sys.argv[3:]).n.sum())
"""
FORMATS = {"parquet": "Parquet", "jsonl": "JSON Lines", "csv": "CSV", "logger": "The logger's, 5% with late feedback"}


def detection():
    for chats, wobble in ((400, 0), (400, 0.005), (50, 0), (4000, 0.005)):
        trials = 4000 if chats == 400 else 500
        waits = ek.monitor.rehearse(0.03, 0.045, chats_per_day=chats, wobble=wobble, trials=trials)["days_to_alert"]
        quiet = ek.monitor.rehearse(
            0.03, 0.03, chats_per_day=chats, wobble=wobble, days=365, trials=trials // 4, seed=1
        )
        alarms, median = quiet["alerts"], np.quantile(waits, 0.5, method="higher")
        found = f"{(waits <= 4).mean():.0%} of {trials:,}"
        yield chats, f"{wobble * 100:g}", f"{median:g}", found, f"{alarms.mean():.2f} ± {1.96 * alarms.sem():.2f}"


def reading(folder):
    for kind, title in FORMATS.items():
        for rows in (1_000_000, 10_000_000)[: 1 if kind == "logger" else 2]:
            path = folder / f"chats.{kind.replace('logger', 'jsonl')}"
            whole_process([sys.executable, "-c", WRITE, path, rows, kind])
            for options in [("UTC",), ("Asia/Tokyo", "topic")][: 2 if kind == "parquet" else 1]:
                taken, peak, printed = whole_process([sys.executable, "-c", READ, path, *options])
                assert int(printed) == rows
                size = f"{path.stat().st_size / 1e6:,.0f}"
                yield title, f"{rows:,}", size, ", by ".join(options), f"{taken:.1f}", f"{peak:.0f}"
            path.unlink()


def small_steps(folder):
    from evalkit.course import traffic

    logs, logger = traffic.logs(), ek.monitor.Logger(folder / "app.jsonl")
    reply = ek.Reply("You can return an item within 14 days of delivery. It must be unused and in its box.", cost=0.001)
    board = ek.widgets.dashboard(logs)
    steps = {
        "Log 1,000 chats, masked": lambda: [
            logger.log(f"Return order {n}? I am sam@example.com", reply) for n in range(1000)
        ],
        f"Daily table of a DataFrame of {len(logs):,} chats": lambda: ek.monitor.daily(logs),
        "Open its dashboard": lambda: ek.widgets.dashboard(logs),
        "Click a day": lambda: board.on_choose("thumbs_down_rate", "2027-03-19"),
        "Draft items": board.on_draft,
        "Monte Carlo of three changes": lambda: ek.drift.monte_carlo(ek.course.Shop().changes),
    }
    return [(name, f"{seconds(step):.2f}") for name, step in steps.items()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Logs", "Chats", "MB on disk", "Days in", "Seconds, with start-up", "Peak MB"], reading(Path(scratch))
        )
        print_table(["Step", "Seconds"], small_steps(Path(scratch)))
    header = ["Chats a day", "Wobble, points", "Median days, 3% to 4.5%", "Found in 4 days", "False alarms a year"]
    print_table(header, detection())
