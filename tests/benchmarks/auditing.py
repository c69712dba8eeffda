"""Judges and their audit, the history, the cache, labels and the smaller plots, on small and large sets."""

import asyncio
import itertools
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
from evalkit.engine.data._as_check import digest
from evalkit.engine.store._labels import LabelLog

SIZES = (100, 3_000, 30_000)
WORDS = "invoice seat plan upgrade 請求書 解約 renews monthly trial admin export the your can".split()  # noqa: SIM905


async def scorer(prompt):
    await asyncio.sleep(0)
    return f'{{"reason": "Fine.", "score": {len(prompt) % 11 / 10}, "winner": "{"AB"[len(prompt) % 2]}"}}'


def tasks(size):
    os.environ["EVALKIT_HOME"] = f"store{size}"
    dice = random.Random(size)
    items = [
        {"id": f"t{k}", "question": f"Ticket {k} from a{k}@example.com?", "must": "plan", "team": f"team {k % 300}"}
        for k in range(size)
    ]
    old, new = ({item["id"]: " ".join(dice.choices(WORDS, k=40)) for item in items} for _ in range(2))
    judge, quiet = ek.judge("Is it clear?", scorer), {"progress": False}
    before, after = (ek.run_eval(answers, items, checks=[judge], name="kept", **quiet) for answers in (old, new))
    twice = ek.run_eval(new, items, checks=[judge], repeats=2, history=False, **quiet)
    for number in range(size // 100):
        ek.run_eval(new, items[:100], name=f"night {number}")
    labels = pd.Series({key: dice.random() < 0.7 for key in after.id[after.score_judge.notna()][: size // 3]})
    labels.rename_axis("id").rename("label").to_csv("labels.csv")
    after[["id", "answer"]].to_csv("answers.csv", index=False)
    ek.save_run(before, "old.jsonl"), ek.save_run(after, "new.jsonl")
    duel, audit = ek.judging.pairwise(before, after, scorer, **quiet), ek.calibrate(after, labels)
    model = ek.Model("openai:m", base_url="http://127.0.0.1:9", api_key="none", price={"input": 1, "output": 2})
    habit, mix = ek.judging.position_bias(duel), ek.sets.coverage(items, items[::2], by="team")
    command = shutil.which("evalkit", path=Path(sys.executable).parent)

    log = LabelLog(f"labels{size}.jsonl")
    with log.path.open("a") as file:  # two reviewers, without waiting for the disk on each line
        for name, (key, answer) in itertools.product(("one", "two"), new.items()):
            label = {"id": key, "label": dice.choice(["pass", "fail"]), "tags": dice.sample(WORDS, 2), "reviewer": name}
            print(json.dumps(label | {"answer_hash": digest(answer), "key": name + key}), file=file)
    team = ek.load_labels(log.path)

    return {
        "`check`, each item in turn": lambda: [ek.check(new[item["id"]], item) for item in items],
        "`run_eval` with a function as judge": lambda: ek.run_eval(new, items, checks=[judge], history=False, **quiet),
        "`challenge`, recorded answers": lambda: ek.challenge(old, new, items, history=False, **quiet),
        "`dry_run`, a model and a judge": lambda: ek.dry_run(model, items, checks=[ek.judge("Clear?", model)]),
        "`judging.pairwise`": lambda: ek.judging.pairwise(before, after, scorer, **quiet),
        "`position_bias` and `length_bias`": lambda: (ek.judging.position_bias(duel), ek.judging.length_bias(duel)),
        "`judging.consistency`": lambda: ek.judging.consistency(twice),
        "`calibrate`, a run with a third labelled": lambda: ek.calibrate(after, labels).html(),
        "`load_labels`, CSV": lambda: ek.load_labels("labels.csv"),
        "`load_labels`, two reviewers with tags": lambda: ek.load_labels(log.path),
        "`calibrate`, two reviewers, `apply_to=`": lambda: ek.calibrate(after, team, apply_to=before).html(),
        "`failure_modes` and its plot": lambda: ek.plots.failure_modes(ek.judging.failure_modes(team)),
        "`sets.split`": lambda: ek.sets.split(items, {"dev": 0.5, "test": 0.5}),
        "`load_answers`, CSV": lambda: ek.load_answers("answers.csv"),
        "`sets.mask`": lambda: ek.sets.mask(items),
        "`sets.select` and `sets.tag`": lambda: ek.sets.tag(items, "smoke", ek.sets.select(items, team="team 7")),
        "`list_runs`, a run for each 100 items": ek.list_runs,
        "`load_run` from the history": lambda: ek.load_run("kept"),
        "`stats.smallest_difference`": lambda: ek.stats.smallest_difference(size),
        "`plots.deltas`, 300 slices": lambda: ek.plots.deltas(ek.compare(before, after), "team"),
        "`plots.trend`": ek.plots.trend,
        "`plots.thresholds`": lambda: ek.plots.thresholds(audit),
        "`plots.habits`": lambda: ek.plots.habits(habit),
        "`plots.coverage`": lambda: ek.plots.coverage(mix),
        "`plots.set_size`": lambda: ek.plots.set_size(size),
        "`evalkit compare`, whole process": lambda: whole_process(
            [command, "compare", "old.jsonl", "new.jsonl", "--by", "team"], exit_codes=(0, 1)
        ),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        columns = [
            {name: seconds(task, 1 if size == SIZES[-1] else 3) for name, task in tasks(size).items()} for size in SIZES
        ]
        rows = [(name, *(f"{column[name]:.3f}" for column in columns)) for name in columns[0]]
        print_table(["Seconds", *(f"{size:,} items" for size in SIZES)], rows)
