"""Each rule on short, Japanese and 20 kB answers, then whole runs, hostile text, a slow pattern and blind_spots."""

import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from timing import print_table, seconds, whole_process

import evalkit as ek
from evalkit import course, rules
from evalkit.engine.data._answer import as_answer
from evalkit.engine.text._personal_data import mask

SCHEMA = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string", "minLength": 1}}}
SPECS = [
    "json",
    {"json": {"schema": SCHEMA}},
    {"json_field": "text"},
    {"regex": r"KL-\d{4}"},
    {"regex": r"\d+ (business )?days"},
    {"length": {"max_characters": 200}},
    {"length": {"max_words": 50}},
    {"length": {"max_sentences": 3}},
    {"one_of": ["refund", "shipping"]},
    "language",
    *(
        "no_personal_data",
        "no_promises",
        "no_invented_ids",
        "equals",
        "short_answer",
        "number",
        {"similarity": 0.8},
        {"overlap": 0.5},
    ),
    *("fields", "citations", "hand_off", {"tool_called": "look_up_order"}, {"tool_not_called": "refund"}),
    *({"max_cost": 0.01}, {"max_latency": 2}, "emoji_count", "word_count"),
]


def texts(language, size, number):
    """Answers that all differ, so that no cache helps."""
    shop, dice = course.Shop(language), random.Random(size)
    facts = [*shop.policy.values(), *shop.orders.values()]
    return [" ".join(dice.choices(facts, k=size)) + f" [returns] {at}" for at in range(number)]


def each_rule():
    samples = [texts("en", 1, 1000), texts("ja", 1, 1000), texts("en", 320, 20)]

    def microseconds(rule, answers):
        wrap = (
            (lambda text: json.dumps({"text": text}, ensure_ascii=False))
            if rule.name.startswith(("json", "fields"))
            else str
        )
        expected = wrap if rule.name == "fields" else str
        made = {"tools": ["look_up_order"], "sources": ["returns"], "cost": 0.001, "latency_s": 1}
        rows = [
            (
                as_answer(ek.Reply(wrap(text), **made)),
                {"question": other[:80], "expected": expected(other), "hand_off": False},
            )
            for text, other in zip(answers, reversed(answers), strict=True)
        ]
        return f"{seconds(lambda: [rule.function(*row) for row in rows]) / len(rows) * 1e6:,.1f}"

    def label(spec):
        return "json, with a schema" if "schema" in str(spec) else f"`{json.dumps(spec)}`"

    rows = ([label(spec), *(microseconds(rules.from_data(spec), one) for one in samples)] for spec in SPECS)
    print_table(["Rule", "Short, µs", "Japanese, µs", "20 kB, µs"], rows)


def reading():
    """Text that is made to be hard to read, at two sizes. Ten times the text should take ten times as long."""
    checks = {"`must`": {"must": "5 days"}, "`must_not`": {"must_not": "5 day refund"}}
    checks |= {f"`{name}`": {"checks": [name], "expected": 5} for name in ("number", "no_promises", "language")}
    units = [
        "**5** days [1] ",
        "-5 days ",
        "1,",
        "1 ",
        "1/",
        "100 ",
        "*a ",
        "[",
        "[1]",
        "[a](",
        "\\frac{",
        "$a",
        "_",
        "五",
    ]
    units += ["not guaranteed ", "<a b=", "5万", "one "]

    def milliseconds(item, unit, size):
        texts = (unit * (size // len(unit)) + " and" * at for at in range(9))  # no cache helps
        return f"{seconds(lambda: ek.check(next(texts), {'question': 'Is it here?', **item}), 2) * 1e3:.0f}"

    rows = (
        [f"`{unit}`", *(" / ".join(milliseconds(item, unit, n) for n in (20_000, 200_000)) for item in checks.values())]
        for unit in units
    )
    print_table(["This, repeated to 20 kB / 200 kB; ms", *checks], rows)


def whole_runs():
    specs = [{"length": {"max_words": 50}}, "no_personal_data", "no_promises", "no_invented_ids"]
    command, rows = shutil.which("evalkit", path=Path(sys.executable).parent), []
    for size in (5_000, 50_000):
        answers = dict(enumerate(texts("en", 1, size)))
        items = [{"id": at, "question": text, "checks": specs} for at, text in answers.items()]
        with tempfile.TemporaryDirectory() as folder:
            ek.save_set(items, f"{folder}/set.jsonl")
            lines = (json.dumps({"id": at, "answer": text}) for at, text in answers.items())
            Path(folder, "answers.jsonl").write_text("\n".join(lines))
            line = [command, "run", "set.jsonl", "--answers", "answers.jsonl"]
            from_shell = whole_process(line, cwd=folder, exit_codes=(0, 1))[0]
        in_python = seconds(lambda answers=answers, items=items: ek.run_eval(answers, items), 1)
        damage = seconds(lambda answers=answers, few=items[: size // 10]: ek.blind_spots(answers, few), 1)
        rows.append([f"{size:,}", f"{in_python:.2f}", f"{from_shell:.2f}", f"{damage:.2f}"])
    print_table(["Items, four rules each", "run_eval, s", "evalkit run, s", "blind_spots on a tenth, s"], rows)


def hostile():
    def milliseconds(unit, size):
        text = unit * (size // len(unit))
        return f"{seconds(lambda: mask(text)) * 1e3:.1f}"

    units = ("tea ", "1", "1-", "a.@", "+1 ", "090-1234-5678 ")
    rows = ([f"`{unit}`", milliseconds(unit, 20_000), milliseconds(unit, 200_000)] for unit in units)
    print_table(["Masking this, repeated", "20 kB, ms", "200 kB, ms"], rows)
    rows = []
    for size in (500, 5_000):
        items = [{"id": at, "question": "q"} for at in range(size)]
        started = time.perf_counter()
        run = ek.run_eval(dict.fromkeys(range(size), "a" * 60 + "!"), items, checks=[rules.regex("^(a|a)+$")])
        rows.append([f"{size:,}", f"{(run.error != '').sum():,}", f"{time.perf_counter() - started:.1f}"])
    print_table(["Rows that meet an exponential pattern", "Error rows", "s"], rows)


if __name__ == "__main__":
    each_rule()
    reading()
    whole_runs()
    hostile()
