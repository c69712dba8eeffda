"""`sets.draft`, with stand-ins for the model that read its prompts as a model would."""

import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fake_provider import Say, failure

import evalkit as ek

FACT = re.compile(r"(?:The part |部品)(\w+?)(?: weighs |の重さは)(\d+(?: grams|グラム))")
PRICE = {"input": 5, "output": 0}  # a cent for 2,000 tokens


def sentence(number):
    return f"The part p{number} weighs {100 + number} grams."


def page(numbers, between=" It is made with care, and comes in a plain box.\n\n"):
    return between.join(map(sentence, numbers))


def data_of(prompt):
    return json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])


def right(prompt):
    data = data_of(prompt)
    if "passages" not in data:
        return json.dumps({"questions": [f"{opening} {data['question']}" for opening in ("Hello.", "Tell me:", "So,")]})
    if "question" in data:
        weights = [weight for part, weight in FACT.findall(data["passages"]) if f" {part}?" in data["question"]]
        return f"It is {weights[0]}." if weights else "Not covered."
    records = []
    for passage in data["passages"]:
        new = [
            {"passage": passage["passage"], "question": f"How heavy is {part}?", "term": weight}
            for part, weight in FACT.findall(passage["text"])
            if f"How heavy is {part}?" not in data["already_asked"]
        ]
        records += new[: int(re.search(r"pick (\d+)", prompt)[1])]
    return "Here you are:\n```json\n" + json.dumps({"questions": records}) + "\n```"


def writing(*pairs, answer=right):
    """A model that writes these questions and facts, whatever the passage."""
    records = [{"passage": 1, "question": question, "term": fact} for question, fact in pairs]
    return lambda prompt: json.dumps(records) if "already_asked" in data_of(prompt) else answer(prompt)


SHAPES = {
    "one long page": [page(range(400))],
    "a short FAQ": ["\n\n".join(f"What about p{number}?\n\n{sentence(number)}" for number in range(20))],
    "a hundred one-line answers": [sentence(number) for number in range(100)],
    "thirteen short pages": [page([2 * number, 2 * number + 1]) for number in range(13)],
    "Japanese with no spaces": ["".join(f"部品p{number}の重さは{100 + number}グラムです。" for number in range(200))],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_twenty_items_take_at_most_thirty_calls_and_none_the_second_time(shape, server, sdk):
    server.reply = lambda call: right(call.text)
    items = ek.sets.draft(SHAPES[shape], server.model(sdk))
    assert len(items) == len({item["must"][0] for item in items}) == 20
    assert (calls := len(server.calls)) <= 30
    assert {item["drafted_by"] for item in items} == {f"{sdk}:test-model"}
    assert ek.sets.draft(SHAPES[shape], server.model(sdk)) == items
    assert len(server.calls) == calls


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("invents", ["from nothing", "from another sentence"])
def test_a_model_that_invents_its_facts_gets_no_item_kept(shape, invents, capsys):
    prompts = []

    def inventor(prompt):
        prompts.append(prompt)
        if "question" in data_of(prompt):  # it stands by a fact from nothing, but cannot see which other one it took
            return "7777 grams" if invents == "from nothing" else right(prompt)
        records = json.loads(right(prompt).split("```")[1].removeprefix("json"))["questions"]
        facts = [record["term"] for record in records]
        others = facts[1:] + facts[:1] if invents == "from another sentence" and len(facts) > 1 else []
        for record, fact in zip(records, others or ["7777 grams"] * len(records), strict=True):
            record["term"] = fact
        return json.dumps({"questions": records})

    with pytest.warns(UserWarning, match="only 0 of the 20"):
        items = ek.sets.draft(SHAPES[shape], inventor)
    assert items == []
    assert len(items.dropped) >= 9
    assert f"Dropped {items.dropped.why.value_counts().iloc[0]}: " in capsys.readouterr().out
    assert sum("already_asked" in data_of(prompt) for prompt in prompts) <= 20


@pytest.mark.parametrize(
    ("question", "fact", "why"),
    [
        ("How heavy is p2?", "10 grams", "the fact is not in the passage"),
        ("How heavy is p2?", "02 grams", "the fact is not in the passage"),
        ("How heavy is p2?", None, "the fact is not in the passage"),
        ("How heavy is p2?", "*", "the fact is not in the passage"),
        ("How is it made?", "It is made with care, and comes in a plain box", "the fact is too long to match"),
        ("Is there a fee for p2?", "No", "the fact is only yes or no"),
        ("Is it 102 GRAMS for p2?", "102 grams", "the question gives the fact away"),
        ("Is the 102-gram part p2?", "102 grams", "the question gives the fact away"),
        ("how heavy is P1", "102 grams", "repeats another question"),
        ("Tell me the weight of p1?", "weighs 101 grams", "repeats another question"),
        ("How heavy is p2?", "plain box", "the model's answer lacks the fact"),
    ],
)
def test_each_fault_is_dropped_with_its_reason(question, fact, why):
    model = writing(("How heavy is p1?", "101 grams."), (question, fact))
    with pytest.warns(UserWarning, match="only 1 of the 2"):
        items = ek.sets.draft([page([1, 2]) + " There is no fee."], model, 2)
    assert [item["must"] for item in items] == [["101 grams"]]
    assert items.dropped.set_index("question").why[[question]].iloc[0] == why


def test_a_wrong_item_does_not_crowd_out_the_right_one_with_its_fact():
    model = writing(("How heavy is p2?", "101 grams"), ("How heavy is p1?", "101 grams"), ("And p2?", "102 grams"))
    assert {item["question"] for item in ek.sets.draft([page([1, 2])], model, 2)} == {"How heavy is p1?", "And p2?"}


def test_items_are_spread_and_work_with_must_retrieval_and_faithful_also_from_a_file():
    Path("help/parts/.ipynb_checkpoints").mkdir(parents=True)
    Path("help/long.md").write_text(page(range(300)))
    Path("help/parts/short.TXT").write_text(sentence(500), "utf-16")
    Path("help/parts/.ipynb_checkpoints/old.md").write_text(sentence(600))
    Path("help/logo.svg").write_text(sentence(700))
    items = ek.sets.draft("help", right, 12)
    assert {item["relevant"] for item in items} == {"long.md", "parts/short.TXT"}
    assert len({item["context"] for item in items}) == 12
    assert ek.sets.draft("help/**/*", right, 12) == items != ek.sets.draft("help", right, 12, seed=1)
    assert {item["relevant"] for item in ek.sets.draft(["help/long.md"], right, 2)} == {"help/long.md"}
    ek.save_set(items, "set.csv")
    checks = [
        ek.rules.retrieval(),
        ek.judging.faithful(lambda prompt: json.dumps({"score": int("The part" in prompt)})),
    ]

    def app(item):
        return ek.Reply(item["must"][0], sources={item["relevant"]: item["context"]})

    assert ek.run_eval(app, ek.load_set("set.csv"), checks=checks).ok.all()
    assert not ek.run_eval(lambda item: "It weighs 1 gram.", items).ok.any()


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_every_part_of_a_document_reaches_the_model_once_in_a_short_passage(seed):
    dice, seen = random.Random(seed), []
    pieces = ["# Title\n", "Why?\n\n", "茶", "x" * 1500, ". ", "。", "\n", "\n\n", " "]
    text = "".join(f"w{number}" + dice.choice(pieces) for number in range(dice.randrange(1, 200)))
    text = re.sub("x{1500}", lambda _: dice.randbytes(750).hex(), text)

    def reader(prompt):
        seen.extend(passage["text"] for passage in data_of(prompt)["passages"])
        return '{"questions": []}'

    with pytest.warns(UserWarning, match="only 0"):
        ek.sets.draft([text], reader, 1000)
    assert max(len(passage.encode()) for passage in seen) <= 1000
    assert all(passage in text for passage in seen)
    assert sorted(filter(str.isalnum, "".join(seen))) == sorted(filter(str.isalnum, text))


def test_rewordings_share_a_cluster_and_are_checked_too():
    def model(prompt):
        return (
            "I forget."
            if data_of(prompt).get("question", "").startswith("So,") and "Answer" in prompt
            else right(prompt)
        )

    with pytest.warns(UserWarning, match="only 6 of the 8"):
        items = ek.sets.draft([page([1, 2])], model, 2, rewordings=3)
    assert [item["cluster"] for item in items] == [items[0]["id"]] * 3 + [items[3]["id"]] * 3
    assert len({item["id"] for item in items}) == 6
    assert list(items.dropped.why) == ["the model's answer lacks the fact"] * 2


def test_an_unanswerable_question_is_looked_up_in_all_the_documents():
    model = writing(*[(f"How heavy is p{number}?", None) for number in (17, 250, 399, 9000)])
    [item] = ek.sets.draft([page(range(400))], model, 0, unanswerable=1)
    assert item["question"] == "How heavy is p9000?"
    assert "must" not in item
    judge = ek.judge(None, lambda prompt: json.dumps({"score": int(item["rubric"] in prompt)}))
    assert ek.check("I do not know.", item, [judge])["ok"]


def test_the_budget_or_an_empty_balance_keeps_what_was_drafted(server):
    server.reply = lambda call: Say(right(call.text), input=2000)
    with pytest.warns(UserWarning, match="Stopped: .*max_cost"):
        some = ek.sets.draft(SHAPES["one long page"], server.model(price=PRICE), max_cost=0.12)
    assert (len(some), len(server.calls)) == (5, 12)
    server.reply = lambda call: right(call.text) if len(server.calls) <= 15 else failure(429, type="insufficient_quota")
    with pytest.warns(UserWarning, match="only 8 of the 20 .*Stopped"):
        more = ek.sets.draft(SHAPES["one long page"], server.model(price=PRICE), concurrency=1)
    assert more[:5] == some


def test_a_call_that_fails_costs_only_its_items_and_is_not_cached(server):
    server.reply = lambda call: Say('{"questions": [', "length") if " p0 " in call.text else right(call.text)
    documents = [sentence(number) for number in range(6)]
    with pytest.warns(UserWarning, match="call failed|only 3 of the 6") as caught:
        assert len(ek.sets.draft(documents, server.model(), 6)) == 3
    assert [warning.category for warning in caught].count(UserWarning) == 2
    server.reply = lambda call: right(call.text)
    assert len(ek.sets.draft(documents, server.model(), 6)) == 6
    with pytest.raises(ek.EvalkitError, match="Nothing was drafted.*not a JSON list"):
        ek.sets.draft(documents, lambda prompt: "Happy to help!")


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ("missing", {}, "no .md or .txt file in 'missing'"),
        ("A long text, and not a path. " * 500, {}, "pass a list of texts"),
        (["", "---"], {}, "no text"),
        ({"faq": None}, {}, "Document 'faq' must be text"),
        ([sentence(1)], {"n": 2.5}, "n must be an integer"),
        ([sentence(1)], {"repeats": 2}, "no option 'repeats'"),
        ([sentence(1)], {"max_cost": 1}, "needs a price"),
    ],
    ids=range(7),
)
def test_bad_input_is_refused_before_any_call(documents, options, message, server):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.sets.draft(documents, server.model(), **options)
    assert not server.calls


@pytest.mark.parametrize("path", ["missing.md", "help pages/old rules.pdf", "notes.org", "help", "scan.png"])
def test_a_path_that_cannot_be_read_is_never_taken_for_the_text(path):
    Path("help").mkdir()
    Path("scan.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0" + random.Random(0).randbytes(500))
    with pytest.raises(ek.EvalkitError, match=path):
        ek.sets.draft([sentence(0), path], right, 1)


def test_a_listed_text_file_of_any_kind_is_read():
    Path("parts.rst").write_text(sentence(3))
    [item] = ek.sets.draft(["parts.rst"], right, 1)
    assert (item["must"], item["relevant"]) == (["103 grams"], "parts.rst")
