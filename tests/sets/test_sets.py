import random
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Indel

import evalkit as ek
from evalkit.sets._near_duplicates import wording

ITEMS = [
    {"id": "a", "question": "A", "topic": "Returns", "tags": "smoke, eu", "level": 1},
    {"id": "b", "question": "B", "topic": "returns, late", "tags": ["smoke"], "regions": ["eu", "jp"]},
    {"id": "c", "question": "C", "topic": "orders", "tags": "smokeless", "level": "1"},
]


def ids(items):
    return [item["id"] for item in items]


def log_of(**sizes):
    return [{"question": f"{topic} {n}", "topic": topic} for topic, size in sizes.items() for n in range(size)]


@pytest.mark.parametrize("items", [ITEMS, pd.DataFrame(ITEMS)], ids=["list", "frame"])
def test_select(items):
    for wanted, chosen in [
        ({"tags": "SMOKE"}, "ab"),
        ({"topic": "returns"}, "a"),
        ({"regions": "jp"}, "b"),
        ({"level": 1}, "ac"),
        ({"level": "1", "tags": "smoke"}, "a"),
        ({"id": ["a", "c"]}, "ac"),
    ]:
        assert ids(ek.sets.select(items, **wanted)) == list(chosen)
    with pytest.raises(ek.EvalkitError, match="values are eu, smoke, smokeless"):
        ek.sets.select(items, tags="smok")
    with pytest.raises(ek.EvalkitError, match="keys are id, question, topic"):
        ek.sets.select(items, items="x")


def test_a_sample_keeps_the_mix_and_the_rare_topics():
    log = log_of(orders=700, returns=298, rare=2)
    drawn = ek.sets.sample(log, 21, by="topic")
    assert Counter(item["topic"] for item in drawn) == {"orders": 14, "returns": 6, "rare": 1}
    assert drawn == ek.sets.sample(log, 21, by="topic") != ek.sets.sample(log, 21, by="topic", seed=1)
    assert {item["topic"] for item in ek.sets.sample(log, 2, by="topic")} == {"orders", "returns"}
    with pytest.raises(ek.EvalkitError, match="no 'intent' to group by"):
        ek.sets.sample(log, 5, by="intent")
    with pytest.raises(ek.EvalkitError, match="from 1 to 1,000"):
        ek.sets.sample(log + log, 1001)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(0, 3), st.data())
def test_a_sample_has_n_different_questions_and_its_minimum_of_each(sizes, at_least, data):
    log = log_of(**dict(zip("abcde", sizes, strict=False)))
    n = data.draw(st.integers(max(1, sum(min(size, at_least) for size in sizes)), len(log)))
    drawn = ek.sets.sample(log + log, n, by="topic", at_least=at_least, masked=False)
    assert len({item["question"] for item in drawn}) == len(drawn) == n
    counts = Counter(item["topic"] for item in drawn)
    assert all(counts[topic] >= min(size, at_least) for topic, size in zip("abcde", sizes, strict=False))


def test_a_sample_is_masked_wherever_the_data_sits():
    chat = [{"role": "user", "content": "I am a@example.com. Is help@shop.example right?"}]
    log = [{"question": chat, "user": {"mail": "a@example.com"}, "at": "2026-03-01 10:15:00"}]
    [item] = ek.sets.sample(log, 1, allow=["help@shop.example"])
    assert item["question"][0]["content"] == "I am [email]. Is help@shop.example right?"
    assert (item["user"], item["at"]) == ({"mail": "[email]"}, "2026-03-01 10:15:00")
    assert log[0]["user"]["mail"] == "a@example.com"


def test_coverage_and_its_plot():
    traffic = pd.DataFrame({"topic": ["a", "a", "<b>", None]})
    table = ek.sets.coverage(log_of(a=1, c=1), traffic, by="topic")
    assert table["gap"].to_dict() == {"(none)": -0.25, "<b>": -0.25, "a": 0, "c": 0.5}
    figure = ek.plots.coverage(table)
    assert figure.layout.title.text == "50.0% of traffic has no item"
    assert "&lt;b&gt;" in figure.layout.yaxis.ticktext


def test_adding_loses_nothing_and_can_be_repeated():
    new = [{"id": "a", "question": "D"}, {"id": "a-2", "question": "E"}, {"id": "x", "question": "A"}]
    new.append({"id": "y", "question": "A", "context": "another document"})
    grown = ek.sets.add(ITEMS, new)
    assert ids(grown) == ["a", "b", "c", "a-3", "a-2", "y"]
    assert ek.sets.add(grown, new) == grown


def test_tagging_a_smoke_subset():
    tagged = ek.sets.tag(ek.sets.tag(ITEMS, "smoke", ["a", "c"]), "slow", ITEMS[1:2])
    assert [item["tags"] for item in tagged] == ["smoke, eu", ["smoke", "slow"], "smokeless | smoke"]
    with pytest.raises(ek.EvalkitError, match="Cannot tag z"):
        ek.sets.tag(ITEMS, "smoke", ["z"])


def test_changes_between_versions_but_not_between_formats():
    new = [ITEMS[0] | {"must": ["x", "y"]}, ITEMS[1], {"id": "d", "question": "D"}]
    assert ek.sets.changes(ITEMS, new).to_numpy().tolist() == [
        ["a", "edited", "must", "", "x | y"],
        ["c", "removed", "question", "C", ""],
        ["d", "added", "question", "", "D"],
    ]
    old = [*ITEMS, {"id": 4, "question": "", "must": "x"}]
    ek.save_set(old, "set.csv")
    assert ek.sets.changes(old, ek.load_set("set.csv")).empty


def test_near_duplicates_in_japanese_and_in_chats():
    texts = pd.Series(
        ["急須は返品できますか？", "送料はいくらですか", "急須は返品できますかね", "送料は いくらですか。"],
        list("abcd"),
    )
    assert ek.sets.near_duplicates(texts)[["id", "like"]].to_numpy().tolist() == [["c", "a"], ["d", "b"]]
    system = {"role": "system", "content": "Be kind. " * 50}
    chats = [{"question": [system, {"role": "user", "content": text}]} for text in ("Hours?", "Price?", "HOURS")]
    assert list(ek.sets.near_duplicates(chats)["question"]) == ["HOURS"]
    assert ek.sets.near_duplicates([]).empty
    assert len(ek.sets.near_duplicates(["Same"] * 2000)) == 1999


def test_near_duplicates_agree_with_comparing_every_pair():
    dice = random.Random(0)
    texts = ["".join(dice.choices("abcdefgh返品送料", k=dice.randint(12, 60))) for _ in range(200)]
    for text in texts[:150]:
        cut = dice.randrange(len(text))
        texts.append(text[:cut] + "x" + text[cut + dice.randint(0, 4) :])
    best = [max((Indel.normalized_similarity(text, o) for o in texts[:n]), default=0) for n, text in enumerate(texts)]
    wanted = {position: pytest.approx(score) for position, score in enumerate(best) if score >= 0.9}
    assert len(wanted) > 100
    assert ek.sets.near_duplicates(texts).set_index("id")["similarity"].to_dict() == wanted


def test_banking77(shared):
    folder = shared / "realdata/banking77"
    train, test = (ek.load_set(folder / name, columns={"text": "question"}) for name in ("train.csv", "test.csv"))
    assert (len(train), len(test)) == (10_003, 3_080)
    known = {item["question"].strip().lower() for item in train}
    leaked = {item["id"] for item in test if item["question"].strip().lower() in known}
    same = ek.sets.near_duplicates(test, against=train).query("similarity == 1")
    assert len(leaked) == 6
    assert leaked <= set(same["id"])
    assert list(same["question"].map(wording)) == list(same["like_question"].map(wording))
    table = ek.sets.coverage(ek.sets.sample(train, 500, by="category"), train, by="category")
    assert len(table) == 77
    assert table["items"].min() > 0
    assert table["gap"].abs().max() < 1.5 / 500


@pytest.mark.parametrize("in_a_chat", [False, True])
def test_a_question_about_another_image_is_another_question(in_a_chat):
    def item(question, image):
        parts = [{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": image}}]
        fields = {"question": [{"role": "user", "content": parts}]} if in_a_chat else {"image": image}
        return {"id": f"{question} {image}", "question": question} | fields

    items = [item("What is this called?", name) for name in ("a.png", "b.png", "icon@2x.png")]
    again = item("What is this calld?", "b.png")
    assert ek.sets.near_duplicates([*items, again])[["id", "like"]].values.tolist() == [[again["id"], items[1]["id"]]]
    assert list(ek.sets.near_duplicates(items, against=[again])["id"]) == [items[1]["id"]]
    assert ek.sets.sample(items, 3) == ek.sets.mask(items) == items
