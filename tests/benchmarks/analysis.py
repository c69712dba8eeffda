"""Each function, widget and command that reads runs, on small and large ones."""

import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import print_table, seconds, whole_process

import evalkit as ek

SIZES = (100, 10_000, 100_000)
WORDS = "tea cup order return parcel 急須 送料 within days unused please refund the a of".split()  # noqa: SIM905


def runs_of(size):
    dice = random.Random(size)
    items = [{"id": f"i{k}", "question": f"Question {k}?", "must": "yes", "topic": f"t{k % 30}"} for k in range(size)]

    def answers():
        texts = (" ".join([*dice.choices(WORDS, k=28), "yes" * (dice.random() < 0.9)]) for _ in items)
        return {
            item["id"]: ek.Reply(text, cost=dice.random(), latency_s=dice.random())
            for item, text in zip(items, texts, strict=True)
        }

    checks = [lambda answer, item: ek.Outcome(score=len(answer))]
    return [ek.run_eval(answers(), items, checks=checks, progress=False) for _ in range(2)]


def tasks(size):
    old, new = runs_of(size)
    ek.save_run(old, "old.jsonl")
    view, labeller = ek.widgets.compare(old, new), ek.widgets.label(new, f"labels{size}.jsonl")
    passed, command = pd.Series(new.ok.to_numpy(), new.id), shutil.which("evalkit", path=Path(sys.executable).parent)
    return {
        "`summarize`, by topic": lambda: ek.summarize(new, "topic"),
        "`compare`, with its scores and HTML": lambda: ek.compare(old, new).html(),
        "`compare(...).by`": lambda: ek.compare(old, new).by("topic"),
        "`gate` with a baseline": lambda: ek.gate(new, old),
        "`calibrate`": lambda: ek.calibrate(passed, passed[:50]),
        "`save_run`": lambda: ek.save_run(new, "new.jsonl"),
        "`load_run`": lambda: ek.load_run("new.jsonl"),
        "Compare widget: open": lambda: ek.widgets.compare(old, new)._repr_mimebundle_(),
        "Compare widget: filter": lambda: view.on_filter(show="regressed", where="topic = t3"),
        "Compare widget: search": lambda: view.on_filter(show="all", where="", search="refund 送料"),
        "Compare widget: sort": lambda: view.on_filter(search="", sort="cost: fell most"),
        "Compare widget: turn a page": lambda: view.on_turn(1),
        "Compare widget: open a record": lambda: view.on_toggle(int(view._order[view.body["page"] * 10])),
        "Labelling widget: open": lambda: ek.widgets.label(new, "other.jsonl"),
        "Labelling widget: label": lambda: labeller.on_mark(labeller.view["place"], "pass"),
        "`plots.pass_rates`, by topic": lambda: ek.plots.pass_rates(new, "topic"),
        **{
            f"`report`, .{kind}": lambda kind=kind: ek.report(new, old, path=f"report.{kind}")
            for kind in ("md", "html", "xml", "xlsx")
        },
        "`evalkit gate`, whole process": lambda: whole_process(
            [command, "gate", "new.jsonl", "--baseline", "old.jsonl"], exit_codes=(1,)
        ),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        columns = [
            {name: seconds(task, 1 if "report" in name else 3) for name, task in tasks(size).items()} for size in SIZES
        ]
        rows = [(name, *(f"{column[name]:.3f}" for column in columns)) for name in columns[0]]
        print_table(["Seconds", *(f"{size:,} rows" for size in SIZES)], rows)
        items = [{"id": k, "question": "?", "must": "yes"} for k in range(200)]
        old, new = (ek.run_eval(dict.fromkeys(range(200), "word " * 100_000 + end), items) for end in ("yes", "no"))
        view = ek.widgets.compare(old, new)
        print(
            f"\n200 answers of 500 kB: {len(json.dumps([view.get_state(), view._repr_mimebundle_()])) / 1000:.0f} kB of output"
        )
