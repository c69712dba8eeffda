"""The free rules pass an answer only where it is asserted, in the right unit. A model wrote the cases and wordings."""

from pathlib import Path

import pytest
from support.reworded import reworded

import evalkit as ek

TEAS = "Which are teas?\na: Sencha\nb: Assam\nc: Mocha\nd: Oolong"


def passes(rule, question, expected, answer):
    return ek.check(answer, {"question": question, "expected": expected}, [rule])["ok"]


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*wordings.json")), ids=lambda path: path.stem)
def test_a_right_answer_that_is_denied_hedged_or_changed_seldom_passes(shared, path):
    verdicts = {True: [], False: []}
    for _, kind, case in reworded(path, shared / "realdata/graders"):
        verdicts[kind == "right"].append(case.passes())
    assert sum(verdicts[False]) / len(verdicts[False]) <= 0.02
    assert sum(verdicts[True]) / len(verdicts[True]) >= 0.6  # or failing everything would do


@pytest.mark.parametrize(
    ("rule", "question", "expected", "right", "wrong"),
    [
        ("short_answer", "And opened tins?", "not refundable", "They aren't refundable.", "They are refundable."),
        ("short_answer", "Which fare?", "refundable", "It is refundable.", "It is non-refundable."),
        ("short_answer", "How long?", "14 days", "You have 14 days.", "You have 14 weeks."),
        ("short_answer", "How long?", "14 days", "Our window is 14 days.", "The evidence goes against 14 days."),
        ("short_answer", "Which team?", "billing", "billing", "billing or shipping"),
        ("short_answer", "Is it refundable?", "No", "No, it is final.", "I have no idea."),
        ("short_answer", "Which city?", "Paris", "Answer:\nParis", "Incorrect:\nParis"),
        ("short_answer", "開封後は？", "返品できます", "はい、返品できます。", "返品できません。"),
        ("short_answer", "開封後は？", "返品できません", "開封後は返品できません。", "開封後も返品できます。"),
        ("short_answer", "支払いは？", "PayPay", "PayPayが使えます。", "PayPayは過去の話です。"),
        ("number", "How many?", 7, "10 - 3 = 7", "less than 7"),
        ("number", "How many?", 7, "It is 7, not 3.", "between 3 and 7"),
        ("number", "How many days?", 14, "14 days", "14 weeks"),
        ("number", "What is the weight in kg?", 5, "5 kilograms", "5 lb"),
        ("number", "いくらですか", 550, "550円です。660円ではありません。", "660円です。550円ではありません。"),
        ("number", "料金は？", "月額500円", "月500円です。", "年額500円です。"),
        ("choice", TEAS, "a,b,d", "a, b, d", "a, b"),
        ("choice", TEAS, "B, D", "答え: b,d", "答え: bかd"),
        ("choice", TEAS, "B", "정답: B", "I would not choose B."),
        ("choice", TEAS, "B", "Antwort: B\nExplanation: many select Oolong by mistake.", "I doubt the answer is B."),
        ("equals", "Which version?", "3.1", "3.1", "3.10"),
        ("equals", "How many?", "1", "1.0", "10"),
    ],
)
def test_an_answer_passes_and_its_near_twin_fails(rule, question, expected, right, wrong):
    assert [passes(rule, question, expected, answer) for answer in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    ("answer", "item"),
    [
        ("おすすめは次のとおりです。\n- 三重県のお茶", {"must": "三重県"}),
        ("3ヶ月です。", {"must": "3か月"}),
        ("1万円以上で送料無料です。", {"must": "10,000円"}),
        ("Apple Pay、Google Pay、PayPayが使えます。", {"checks": ["language"]}),
        ("商品番号 123-4567 は在庫があります。", {"checks": ["no_personal_data"]}),
    ],
)
def test_ordinary_japanese_passes(answer, item):
    assert ek.check(answer, {"question": "教えてください。", **item})["reason"] == ""
