"""The compare view, the labeller and the four reports, on short answers and on an agent's conversations."""

import json
import os
import random
import tempfile

from analysis import runs_of
from timing import print_table, seconds

import evalkit as ek
from evalkit.engine.data._as_check import digest
from evalkit.engine.store._labels import LabelLog

WORDS = "booking flight seat baggage refund 予約 変更 tomorrow cannot policy your the a of".split()  # noqa: SIM905


def conversations_of(size):
    """Two runs of simulated conversations, each of about 10 kB, with 6 tool calls and 3 passages."""
    dice = random.Random(size)
    items = [{"id": f"i{k}", "question": f"Question {k}?", "must": "yes", "topic": f"t{k % 30}"} for k in range(size)]

    def prose(length):
        return " ".join(dice.choices(WORDS, k=length))

    def reply():
        messages = []
        for turn in range(6):
            call = {"id": f"c{turn}", "function": {"name": "look_up", "arguments": json.dumps({"about": prose(4)})}}
            messages += [
                {"role": "user", "content": prose(25)},
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": f"c{turn}", "content": prose(120)},
                {"role": "assistant", "content": prose(60) + (" yes" if dice.random() < 0.9 else "")},
            ]
        return ek.Reply(messages=messages, sources=[prose(80) for _ in range(3)], cost=dice.random())

    return [ek.run_eval({item["id"]: reply() for item in items}, items, progress=False) for _ in range(2)]


def tasks(old, new):
    """The labeller starts with a colleague's tagged labels on a tenth of the run, up to 2,000."""
    log = LabelLog(f"{random.random()}.jsonl")
    for number, row in enumerate(new.head(min(2000, len(new) // 10)).itertuples()):
        log.add(row.id, digest(row.answer), "fail", reviewer="colleague", tags=[f"mode {number % 12}"])
    view, labeller = ek.widgets.compare(old, new), ek.widgets.label(new, log.path)
    return {
        "Compare view: open": lambda: ek.widgets.compare(old, new)._repr_mimebundle_(),
        "Compare view: first search": lambda: view.on_set(search="refund t"),
        "Compare view: next search": lambda: view.on_set(search="refund the"),
        "Compare view: filter": lambda: view.on_set(show="regressed", where="topic = t3", search=""),
        "Compare view: sort by id": lambda: view.on_set(show="all", where="", sort="id"),
        "Compare view: turn a page": lambda: view.on_turn(1),
        "Compare view: open a record": lambda: view.on_toggle(int(view._order[10])),
        "Labeller: open": lambda: ek.widgets.label(new, log.path),
        "Labeller: label with tags": lambda: labeller.on_mark(labeller.view["place"], "fail", tags="mode 1, new"),
        **{
            f"`report`, .{kind}": lambda kind=kind: ek.report(new, old, path=f"report.{kind}")
            for kind in ("md", "html", "xml", "xlsx")
        },
    }


if __name__ == "__main__":
    cases = {f"{size:,} answers": (runs_of, size) for size in (100, 10_000, 100_000)}
    cases |= {f"{size:,} conversations": (conversations_of, size) for size in (100, 1000, 10_000)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        columns = [
            {name: seconds(task, 1) for name, task in tasks(*make(size)).items()} for make, size in cases.values()
        ]
        print_table(
            ["Seconds", *cases], [(name, *(f"{column[name]:.2f}" for column in columns)) for name in columns[0]]
        )
