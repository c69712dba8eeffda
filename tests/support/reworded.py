"""Take right answers from the public data and the Japanese shop, and make them wrong with the wordings of a JSON file.

The file maps "en" and "ja" to kinds, such as "denied", and each kind to a list of entries. An entry is one of:

- A template. `{answer}` is the reference, `{other}` a wrong one of its sort, and `{sentence}` a right answer of one
  sentence. `{number}` and `{unit}` are the parts of a reference that is an amount.
- `{"swap": [old, new]}`, which replaces words in a right answer of the Japanese shop.
- `{"question": ..., "expected": ..., "answer": ...}`, a case of its own, in which `{number}` and `{other}` are numbers.

The answers of the kind "right" should pass, and all others should fail.
"""

import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from evalkit import EvalkitError, rules

ROOT = Path(__file__).parents[2]
RULES = {name: rules.from_data(name) for name in ("short_answer", "number", "choice")}
AMOUNT = re.compile(r"(\d+)(|[^\W\d]{1,4})")
ONE_SENTENCE = re.compile(r"[^.!?。\n]{20,200}[.。]")


class Case(NamedTuple):
    rule: str
    question: str
    expected: str
    answer: str

    def passes(self):
        try:
            return bool(RULES[self.rule](self.answer, {"question": self.question, "expected": self.expected}))
        except EvalkitError:
            return False


def read_rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def public_answers(folder):
    cases = []
    for rule, name in (("short_answer", "short_answers"), ("number", "numbers"), ("choice", "choices")):
        for row in read_rows(folder / f"{name}.jsonl"):
            expected = row["expected"][0] if isinstance(row["expected"], list) else row["expected"]
            if row["right"]:
                cases.append(Case(rule, row["question"], str(expected), row["answer"].strip()))
    return cases


def shop_answers():
    """Each phrase that the shop must say, as a short answer, as a number if it is one, and as an option."""
    cases = []
    for item in read_rows(ROOT / "data/ja/eval_set.jsonl"):
        for phrase in item["must"]:
            if isinstance(phrase, str) and "ません" not in phrase:  # no template fits a phrase that is a denial
                cases.append(Case("short_answer", item["question"], phrase, item["expected"]))
                cases.append(Case("choice", f"{item['question']}\nA. 店頭\nB. {phrase}\nC. 電話", "B", "正解はBです。"))
                if AMOUNT.fullmatch(phrase):
                    cases.append(Case("number", item["question"], phrase, f"{phrase}です。"))
    return cases


def other_than(right, pool, dice):
    if right.rule == "choice":
        return dice.choice([letter for letter in "ABC" if letter != right.expected])
    if amount := AMOUNT.fullmatch(right.expected):
        return f"{int(amount[1]) + dice.randint(1, 9)}{amount[2]}"
    return dice.choice([one.expected for one in pool if one.expected not in right.expected + right.answer])


def from_template(template, rights, dice, tries):
    for rule in RULES:
        pool = [one for one in rights if one.rule == rule]
        if "{number}" in template:
            pool = [one for one in pool if AMOUNT.fullmatch(one.expected)]
        if "{sentence}" in template:
            pool = [one for one in pool if ONE_SENTENCE.fullmatch(one.answer)]
        for right in dice.sample(pool, min(tries, len(pool))):
            number, unit = amount.groups() if (amount := AMOUNT.fullmatch(right.expected)) else ("", "")
            fields = {"answer": right.expected, "sentence": right.answer, "number": number, "unit": unit}
            yield right._replace(answer=template.format(other=other_than(right, pool, dice), **fields))


def from_swap(old, new, dice, tries):
    items = [item for item in read_rows(ROOT / "data/ja/eval_set.jsonl") if old in item["expected"]]
    for item in dice.sample(items, min(tries, len(items))):
        yield Case("short_answer", item["question"], item["expected"], item["expected"].replace(old, new))


def from_case(entry, dice, tries):
    is_amount = "{number}" in entry["expected"]
    for rule in ("short_answer", "number") if is_amount else ("short_answer",):
        for _ in range(tries):
            number, other = dice.sample(range(2, 60), 2)
            texts = (entry[key].format(number=number, other=other) for key in ("question", "expected", "answer"))
            yield Case(rule, *texts)


def reworded(path, folder, seed=0, tries=3):
    """Yield the language, the kind and a Case, up to `tries` times for each entry and each rule that it suits."""
    dice = random.Random(seed)
    rights = {"en": public_answers(folder), "ja": shop_answers()}
    for language, kinds in json.loads(Path(path).read_text("utf-8")).items():
        # A right answer that the rule fails as it stands would prove nothing.
        sample = dice.sample(rights[language], min(1200, len(rights[language])))
        passing = [one for one in sample if one.passes() and one._replace(answer=one.expected).passes()]
        for kind, entries in kinds.items():
            for entry in entries:
                if isinstance(entry, str):
                    cases = from_template(entry, passing, dice, tries)
                else:
                    cases = from_swap(*entry["swap"], dice, tries) if "swap" in entry else from_case(entry, dice, tries)
                yield from ((language, kind, case) for case in cases)
