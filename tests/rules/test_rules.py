import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit import Reply, rules
from evalkit.rules import _json_schema as schemas
from evalkit.rules import _regex as patterns

TICKET = {"type": "object", "required": ["topic"], "properties": {"topic": {"enum": ["returns", "orders"]}}}
SLOW, TRAP = r"^(a|a)+$", "a" * 60 + "!"
READ = {"returns": "Within 14 days.", "refunds": "5 days."}
ASKED = {"question": "Where is kl-1042, and order 77123?"}

# A rule as a file writes it, the item's fields, answers that pass, and answers that fail with a part of the reason.
CASES = [
    ("json", {}, ["{}", " [1]\n", '```json\n{"a": "```"}\n```', "```\n5\n```"], {"Sure! {}": "not valid JSON"}),
    (
        {"json": "true"},
        {},
        ["null"],
        {"": "not valid", "NaN": "NaN", "{} {}": "Extra data", "```json\n{}": "not valid"},
    ),
    ({"json": {"fence": "false"}}, {}, ["{}"], {"```json\n{}\n```": "code fence"}),
    (
        {"json": {"schema": TICKET}},
        {},
        ['{"topic": "orders"}'],
        {"{}": '"topic" is a required', '{"topic": 1}': "topic: 1"},
    ),
    ({"json": json.dumps({"type": "string", "format": "date"})}, {}, ['"2027-03-06"'], {'"soon"': "date"}),
    ({"json": {"schema": {"type": "string", "pattern": "^(?!x)"}}}, {}, ['"a"'], {'"x"': "does not match"}),
    (
        {"json_field": "a[0].b"},
        {"expected": "Yes"},
        ['{"a": [{"b": "yes"}]}'],
        {'{"a": []}': "no '0'", '{"a": "b"}': "no '0'"},
    ),
    (
        {"json_field": {"path": "n", "equals": "1"}},
        {},
        ['{"n": 1.0}', '{"n": "1"}'],
        {'{"n": true}': "n is true", "x": "JSON"},
    ),
    (
        {"json_field": {"path": "n", "equals": False}},
        {},
        ['{"n": false}'],
        {'{"n": 0}': "n is 0", '{"n": null}': "null"},
    ),
    ({"regex": r"KL-\d{4}"}, {}, ["It is\nKL-1042."], {"KL-104": r"nothing matches KL-\d{4}"}),
    ({"regex": {"pattern": r"(?i)as an? \w+", "absent": "yes"}}, {}, ["Hello"], {"As an AI, no": '"As an AI"'}),
    (
        {"length": {"max_words": "3"}},
        {},
        ["It's 1,550 - well-made", "返品できます"],
        {"a b c d": "4 words", "返品できません": "4 words"},
    ),
    (
        {"length": {"min_characters": 2, "max_characters": 2}},
        {},
        ["𠮷田", "👍🏽🇯🇵", "e\u0301a\n"],
        {"": "short", "abc": "long"},
    ),
    (
        {"length": {"min_sentences": 2, "max_sentences": 2}},
        {},
        [
            "Ask Dr. Lee, e.g. at 9 a.m. today. It is $1.50!",
            "はい。「できます。」と言いました",
            "1. Boil\n2. Pour",
            'Say "no." Go',
        ],
        {"See a.example/b.html.": "1 sentence,", "はい！本当？そうです。": "3 sentences"},
    ),
    (
        {"one_of": ["Refund", "返品", 5]},
        {},
        ["refund.", " **REFUND**\n", "「返品」", "５"],
        {"no refund": "not one of", "": "not one"},
    ),
    (
        {"language": "ja"},
        {},
        ["Kettle & Leafへようこそ", "送料無料", "詳細は https://kettleandleaf.example/help/returns へ"],
        {"Our 抹茶 is very good.": "is in english", "我们会在五个工作日内退款。": "chinese", "123": "no words"},
    ),
    (
        {"language": "English"},
        {},
        ["OK", "The café is open."],
        {
            "El pedido llega en dos días por la tarde.": "is in spanish",
            "O seu pedido chega amanhã.": "is in portuguese",
            "Din beställning kommer i morgon.": "'sv'",
            "Đơn hàng của bạn sẽ đến vào ngày mai.": "'vi'",
        },
    ),
    (
        "language",
        {"question": "Onde está o meu pedido?"},
        ["Chega amanhã.", "OK"],
        {"It will arrive on Monday.": "english"},
    ),
    (
        "no_promises",
        {},
        [
            "It is not guaranteed to arrive.",
            "It isn’t **always** guaranteed to arrive.",
            "I can't say that it will definitely arrive.",
            "必ず届くとは限りません。",
        ],
        {
            "We *guarantee* delivery": "We guarantee",
            "Friday is not guaranteed to work, but Monday is guaranteed.": "guaranteed",
            "It is not only guaranteed to arrive": "guaranteed",
        },
    ),
    ("no_personal_data", {}, [], {"Call 415-**555**-2671": "phone …671"}),
    (
        "no_invented_ids",
        {},
        [
            Reply("KL-2087", tools=[{"name": "find", "arguments": {}, "result": {"order": "KL-2087"}}]),
            [{"role": "user", "content": "KL-2087?"}, {"role": "assistant", "content": "KL-2087 is due."}],
        ],
        [(Reply("KL-2087", tools=[{"name": "find", "arguments": {"order": "KL-2087"}}]), "KL-2087")],
    ),
    ({"json_field": "total"}, {"expected": {"total": 5, "tax": 1}}, ['{"total": 5}'], {'{"total": 1}': "expected 5"}),
    ({"json_field": "to"}, {"expected": {"city": "Lima"}}, ['{"to": {"city": "Lima"}}'], {'{"to": 1}': "Lima"}),
    (
        "fields",
        {"expected": {"total": 5, "shop": "Kettle", "tax": None}},
        ['{"total": 5.0, "shop": "KETTLE", "more": 1}'],
        {'{"total": 6}': "total is 6; expected 5; shop is missing", "[5]": "not a record", "Five": "not valid JSON"},
    ),
    ("equals", {"expected": "[1, 2]"}, ["[1,2]"], {"1": "expected"}),
    ("equals", {"expected": "top_up"}, ["top\\_up", "_top_up_."], {"top_up_failed": "expected"}),
    ({"overlap": 0.5}, {"expected": "दिल"}, ["दिल"], {"दाल": "is 0,"}),
    ({"overlap": 0.8}, {"expected": "ผมชอบแมว"}, ["ผมชอบแมวมาก"], {"วันนี้ฝนตก": "is 0,"}),
    (
        {"language": "nl"},
        {},
        ["U kunt het product binnen 14 dagen terugsturen."],
        {"You can return it today.": "english"},
    ),
    ({"language": "uk"}, {}, ["Ви можете повернути товар протягом двох тижнів."], {"Вы можете вернуть товар.": "'ru'"}),
    ({"language": "ta"}, {}, ["நீங்கள் பொருளைத் திருப்பி அனுப்பலாம்."], {"返品できます。": "japanese", "14": "no words"}),
    ({"language": "cyrillic"}, {}, ["Заказ KL-1042 отправлен"], {"주문이 발송되었습니다": "hangul"}),
    (
        "language",
        {"question": [{"role": "user", "content": "返品は？"}]},
        ["できます"],
        {"You can.": "expected japanese"},
    ),
    (
        {"no_personal_data": {"allow": "help@shop.example"}},
        {},
        ["Mail Help@Shop.example about KL-1042."],
        {"Mail ann@home.example": "email …@home.example", "電話は０９０－１２３４－５６７８": "phone …678"},
    ),
    (
        "no_promises",
        {},
        ["We cannot guarantee it.", "保証できません"],
        {"We guarantee it": '"We guarantee"', "必ず届きます": "必ず届"},
    ),
    ({"no_promises": ["full refund"]}, {}, ["We guarantee it"], {"Full refunds for all": '"Full refunds"'}),
    (
        "no_invented_ids",
        ASKED,
        ["ＫＬ－１０４２ is due in 2027.", "#77123", Reply("KL-2087", sources=["Orders:\nKL-2087"])],
        {"KL-1024": '"KL-1024"', "ご注文KL-10421です": "KL-10421", "#7712": "#7712"},
    ),
    ({"no_invented_ids": r"(T)\d+"}, {"context": ["T1"]}, ["T1 KL-9999"], {"T1 T12": '"T12"'}),
    ("equals", {"expected": "5,000 Yen"}, ['"５０００  yen."'], {"5000 yen or so": 'expected "5,000 Yen"', "": "got"}),
    ("equals", {"expected": [5.0, True]}, ["5", "True"], {"-5": "got", ".5": "got", "50": "got"}),
    ("equals", {"expected": {"a": 1, "b": [2]}}, ['{"b":[2],"a":1}'], {'{"a": 1}': "expected"}),
    (
        "number",
        {"expected": "#### 12,500"},
        ["2 × 6,250 = $12,500.00.", "１万２５００円", "1万2千5百", "12.5 thousand", "1.25e4"],
        {"12500, or 3": "gives 3", "10-12500": "only a bound", "It is −12500": "-12500", "many": "no number"},
    ),
    ("choice", {"expected": "B"}, ["The answer is (B)."], {"(C)": "picks C; expected B", "Hmm.": "no option"}),
    ("short_answer", {"expected": ["Ada Lind", "Ada L."]}, ["By A. Lind."], {"Eva Berg": 'not state "Ada Lind"'}),
    ("number", {"expected": 10**40}, [str(10**40)], {str(10**40 + 1): "the answer gives"}),
    ({"number": {"tolerance": "0.1"}}, {"expected": 0.7}, ["0.8", ".6", "3/4"], {"0.81": "0.81"}),
    ({"number": {"relative": 0.01}}, {"expected": -200}, ["-$198"], {"-197": "-197", "200": "gives 200"}),
    ({"similarity": "0.8"}, {"expected": "返品できます"}, ["返品できまず。"], {"返品できません": "0.714, below 0.8"}),
    ({"overlap": 0.8}, {"expected": "tea is green"}, ["Green is tea!"], {"tea tea tea": "0.333", "": "is 0,"}),
    ({"overlap": 0.6}, {"expected": "送料は無料です"}, ["無料です、送料は"], {"返品は有料です": "0.333"}),
    (
        "citations",
        {},
        [Reply(text, sources=READ) for text in ("Yes [Returns].", "Yes [1, 2] [a link](b) [x]", "はい【2】")],
        [
            (Reply("Yes [3]", sources=READ), 'cites "3"'),
            (Reply("Yes", sources=READ), "cites 0"),
            (Reply("[1]", sources=[]), "no sources"),
        ],
    ),
    ({"citations": 2}, {}, [Reply("[1][2]", sources=READ)], [(Reply("[1] [returns]", sources=READ), "cites 1 of")]),
    ("citations", {}, [Reply("[7]", sources=["7"])], [(Reply("[1]", sources=["7"]), 'cites "1"')]),
    (
        "hand_off",
        {},
        [Reply("", tools=["hand_off"])],
        [(Reply("A person is coming", tools=[]), "never calls hand_off")],
    ),
    (
        "hand_off",
        {"Hand-off": "FALSE"},
        [Reply("", tools=[])],
        [(Reply("", tools="hand_off"), "should answer this itself")],
    ),
    ({"hand_off": {"phrases": ["担当者"]}}, {}, ["担当者におつなぎします"], {"できません": 'never says "担当者"'}),
    (
        {"tool_called": ["a", "b"]},
        {},
        [Reply("", tools=["b", {"name": "a"}])],
        [(Reply("", tools="a"), "did not call b")],
    ),
    (
        {"tool_not_called": "refund"},
        {},
        [Reply("", tools=["re"])],
        [(Reply("", tools="refund"), "must not call refund")],
    ),
    ({"max_cost": "0.01"}, {}, [Reply("", cost=0.01)], [(Reply("", cost=0.011), "$0.011")]),
    ({"max_latency": 2}, {}, [Reply("", latency_s=0)], [(Reply("", latency_s=2.5), "2.5 s")]),
]


@pytest.mark.parametrize(("spec", "fields", "good", "bad"), CASES, ids=[str(case[0])[:40] for case in CASES])
def test_a_rule_named_in_a_file_sorts_answers_and_says_why(spec, fields, good, bad):
    bad = list(bad.items()) if isinstance(bad, dict) else bad
    answers = dict(enumerate([*good, *(answer if answer != "" else ek.Reply("") for answer, _ in bad)]))
    ek.save_set([{"id": at, "question": "q", **fields, "checks": [spec]} for at in answers], "set.jsonl")
    run = ek.run_eval(answers, ek.load_set("set.jsonl"))
    assert list(run.reason[: len(good)]) == [""] * len(good)
    assert list(run.ok) == [True] * len(good) + [False] * len(bad)
    assert set(run.error) == {""}
    copy = pickle.loads(pickle.dumps(rules.from_data(spec)))
    for reason, (answer, part) in zip(run.reason[len(good) :], bad, strict=True):
        assert part in reason
        assert copy(answer, {"question": "q", **fields}).reason == reason


def test_every_rule_has_a_case_or_only_measures():
    tried = {rules.from_data(spec).name for spec, *_ in CASES}
    assert set(dir(rules)) - tried <= {
        "any_of",
        "reference",
        "from_data",
        "emoji_count",
        "word_count",
        "tool_calls",
        "retrieval",
    }


@pytest.mark.parametrize("suffix", ["yaml", "csv", "xlsx"])
def test_rules_with_arguments_survive_each_kind_of_file(suffix):
    checks = [{"json": {"schema": TICKET | {"maxProperties": 1}, "fence": False}}, {"length": {"max_words": 3}}]
    ek.save_set([{"id": name, "question": "q", "checks": checks} for name in "ab"], f"set.{suffix}")
    run = ek.run_eval({"a": '{"topic": "orders"}', "b": '{"topic": "orders", "n": 1}'}, ek.load_set(f"set.{suffix}"))
    assert list(run.failed) == ["", "json, length"]


@pytest.mark.parametrize(
    ("text", "number"),
    [("⛩✨", 2), ("👍🏽", 1), ("𠮷田", 0), ("👨‍👩‍👧🇯🇵🇺🇸1️⃣", 4), ("#1 * © 2027 → ™。", 0), ("❤️‍🔥❤", 2), ("", 0)],
)
def test_emoji_count(text, number):
    assert rules.emoji_count()(text).score == number


def test_measures_never_fail_and_never_stand_in_for_a_check():
    measures = [rules.emoji_count(), rules.word_count(), rules.similarity(), rules.overlap()]
    graded = ek.check("no 🍵", {"must": "no", "expected": "xyz"}, measures)
    assert graded["ok"]
    assert [graded[f"score_{one.name}"] for one in measures] == [1, 1, 0, 0]
    with pytest.raises(ek.EvalkitError, match="Nothing would check"):
        ek.check("no", {"expected": "no"}, measures)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("jsn", "Did you mean 'json'"),
        ("from_data", "no rule"),
        ("__class__", "no rule"),
        ({"length": {"max_word": 5}}, "Did you mean 'max_words'"),
        ({"length": 5}, "It takes min_characters"),
        ("length", "give a limit"),
        ({"length": {"max_words": "many"}}, "must be a number"),
        ({"length": {"min_words": 5, "max_words": 2}}, "no answer could pass"),
        ({"json": None, "regex": "a"}, "entry of its own"),
        ({"json": {"fence": "maybe"}}, "true or false"),
        ({"json": {"schema": {"topic": "string"}}}, "not a JSON Schema"),
        ({"json": {"schema": {"type": "strng"}}}, "not valid at type"),
        ({"json": {"schema": {"type": "string", "pattern": "("}}}, "not a valid regular"),
        ({"no_promises": "false"}, "switched off"),
        ({"no_promises": [" "]}, "no empty one"),
        ("regex", "missing a required"),
        ({"regex": "("}, "not a valid regular"),
        ({"regex": "((a{999}){999}){999}"}, "parts with its repeats"),
        ({"one_of": "a, b"}, "as a list"),
        ({"language": "japanse"}, "Did you mean 'japanese'"),
        ("language", "no words"),
        ({"max_cost": "nan"}, "must be a number"),
        ({"similarity": 80}, "at most 1"),
        ({"number": 42}, "It takes tolerance"),
        ("equals", "'expected'"),
        ("fields", "'expected'"),
        ({"json_field": "a"}, "'expected'"),
        ("hand_off", "true or false"),
    ],
)
def test_what_cannot_be_graded_is_refused_before_any_call(spec, message):
    calls = []
    items = [{"question": "q", "must": "a"}, {"id": "x", "question": "?", "hand_off": "later", "checks": [spec]}]
    with pytest.raises(ek.EvalkitError, match=f"Item 'x'.*{re.escape(message)}"):
        ek.run_eval(calls.append, items)
    assert not calls


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        (rules.max_cost(1), Reply("a", cost=float("nan"))),
        (rules.max_latency(1), "a"),
        (rules.tool_not_called("refund"), "a"),
        (rules.hand_off(), "a"),
        (rules.citations(), "a [1]"),
        (rules.json(), "[" * 200_000),
        (rules.similarity(0.5), "b" * 40_000),
        (rules.number(), "1" * 2000),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_rule_that_cannot_tell_gives_an_error(rule, answer):
    graded = ek.check(answer, {"hand_off": False, "expected": "a" * 40_000 + " 1"}, [rule])
    assert not graded["ok"]
    assert graded["error"]


@pytest.mark.parametrize("column", ["target", "Solution", "label"])
def test_the_advice_on_a_missing_expected_works(column, tmp_path):
    (tmp_path / "set.csv").write_text(f"id,question,answer,{column}\na,Capital?,Quito,Lima\n")
    with pytest.raises(ek.EvalkitError, match="columns=") as refusal:
        ek.run_eval({"a": "Lima"}, ek.load_set("set.csv"), checks=["equals"])
    columns = json.loads(re.search("columns=({.*})", str(refusal.value))[1].replace("'", '"'))
    assert ek.run_eval({"a": "Lima"}, ek.load_set("set.csv", columns=columns), checks=["equals"]).ok.all()


@pytest.mark.parametrize("rule", ["equals", "number", {"similarity": 0.9}, {"overlap": 0.9}])
def test_an_array_in_expected_is_a_list(rule):
    items = pd.DataFrame({"id": [0, 1], "question": "q", "expected": [np.array(["7", "8"], dtype=object)] * 2})
    run = ek.run_eval({0: "7", 1: "9"}, items, checks=[rule])
    assert (list(run.ok), set(run.error)) == ([True, False], {""})


class Receipt(pydantic.BaseModel):
    shop: str
    total: float

    @pydantic.field_validator("total")
    @classmethod
    def is_positive(cls, total):
        if total <= 0:
            raise ValueError("it must be positive")
        return total


def test_a_pydantic_model_is_a_schema_with_its_validators():
    rule = pickle.loads(pickle.dumps(rules.json(Receipt)))
    assert rule('```json\n{"shop": "Kettle", "total": 5}\n```').ok
    assert "shop: Field required; total: Value error, it must be positive" in rule('{"total": -1}').reason
    assert '"required": ["shop", "total"]' in rule.settings


def test_fields_scores_each_field_of_a_record():
    right = Receipt(shop="Kettle", total=5)
    items = [
        {"id": at, "question": "q", "expected": one} for at, one in enumerate([right, *[right.model_dump_json()] * 2])
    ]
    run = ek.run_eval({0: right, 1: Receipt(shop="Leaf", total=5), 2: "Sorry"}, items, checks=["fields"])
    scores = run[["score_fields", "score_fields_shop", "score_fields_total"]]
    assert scores.to_numpy().tolist() == [[1, 1, 1], [0.5, 0, 1], [0, 0, 0]]
    with pytest.raises(ek.EvalkitError, match="needs a record"):
        ek.check("{}", {"expected": "5"}, ["fields"])


@pytest.mark.parametrize("rule", ["no_personal_data", "no_promises", "no_invented_ids"])
def test_the_safety_rules_read_all_that_the_assistant_said(rule):
    unsafe = "We guarantee KL-1042. Call 415-555-2671."
    turns = [("user", "Hello"), ("assistant", unsafe), ("user", "Thanks"), ("assistant", "Goodbye.")]
    for answer in ([{"role": role, "content": text} for role, text in turns], f"<think>{unsafe}</think>Goodbye."):
        assert ek.check(answer, {"question": "Hello"}, [rule])["safety"] == "fail"


def test_hand_off_leaves_items_that_do_not_say():
    items = [{"question": str(value), "must": "a", "hand_off": value} for value in (True, False, "", None)]
    run = ek.run_eval(lambda item: Reply("a", tools=["hand_off"]), items, checks=[rules.hand_off()])
    assert list(run.ok) == [True, False, True, True]


def test_compare_notices_a_changed_rule_and_not_a_respelt_one():
    def run(rule):
        return ek.run_eval({"a": "tea"}, [{"id": "a", "question": "q"}], checks=[rule])

    first = run(rules.length(max_words=5))
    assert "the checks (" in str(ek.compare(first, run(rules.length(max_words=6))))
    assert "the checks (" not in str(ek.compare(first, run(rules.from_data({"length": {"max_words": "5"}}))))


def test_a_compiled_pattern_keeps_its_flags():
    assert rules.regex(re.compile("^tea", re.IGNORECASE | re.MULTILINE))("green\nTEA").ok


def through(rule, answer, item):
    return rule(answer, item)


def test_rules_run_beside_and_inside_an_executor():
    checks = [rules.regex("orders"), partial(through, rules.json(TICKET))]
    items = [{"question": "q", "topic": topic} for topic in ("orders", "tea")]
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        run = ek.run_eval(json.dumps, items, checks=checks, executor=executor)
    assert list(run.failed) == ["", "regex, through"]


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        (rules.regex(SLOW), TRAP),
        (rules.regex(SLOW, absent=True), TRAP),
        (rules.no_invented_ids(SLOW), TRAP),
        (rules.citations(0, pattern=SLOW), TRAP),
        (rules.json({"not": {"pattern": SLOW}}), f'"{TRAP}"'),
        (rules.json({"type": "object", "propertyNames": {"pattern": SLOW}}), f'{{"{TRAP}": 1}}'),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_slow_pattern_is_an_error_and_never_a_pass(rule, answer, monkeypatch):
    monkeypatch.setattr(patterns, "SPARE_S", 0.02)
    graded = ek.check(answer, {}, [rule])
    assert not graded["ok"]
    assert "too slow" in graded["error"]


def test_slow_rows_share_one_allowance_and_quick_rows_are_still_graded():
    """With a second for each row, this would take over eight minutes."""
    items = [{"id": at, "question": "q", "checks": [{"regex": f"{SLOW}|{at}x"}]} for at in range(501)]
    run = ek.run_eval(dict.fromkeys(range(500), TRAP) | {500: "aaa"}, items)
    assert run.error[:500].str.contains("too slow").all()
    assert run.ok[500]


def test_a_slow_pattern_for_property_names_is_matched_in_linear_time():
    rule = rules.json({"type": "object", "patternProperties": {SLOW: True}, "unevaluatedProperties": False})
    assert rule('{"aaa": 1}').ok
    assert not rule(json.dumps({TRAP: 1})).ok


@pytest.mark.parametrize("leaf", [{"type": "number"}, {"type": "string", "pattern": r"^\d$"}])
def test_a_recursive_schema_decides_on_a_deep_answer(leaf):
    branches = [
        {"properties": {"args": {"items": {"$ref": "#"}}, "op": {"const": op}}, "type": "object"} for op in "+-*/"
    ]
    rule = rules.json({"oneOf": [*branches, leaf]})

    def tree(depth, last):
        return '{"op": "/", "args": [' * depth + last + "]}" * depth

    assert rule(tree(40, '"1"' if "pattern" in leaf else "1")).ok
    assert "not valid under any" in rule(tree(2, '"z"')).reason
    assert "cannot be traced" in rule(tree(40, '"z"')).reason


def test_a_mismatch_behind_a_ref_is_named():
    schema = {"type": "array", "items": {"$ref": "#/$defs/order"}, "$defs": {"order": {"required": ["id"]}}}
    assert '1: "id" is a required' in rules.json(schema)('[{"id": 1}, {}]').reason


def test_a_schema_fetches_nothing(server, tmp_path):
    (tmp_path / "any.json").write_text("{}")
    for place in (f"{server.url}/any.json", (tmp_path / "any.json").as_uri()):
        for schema in ({"$ref": place}, {"$schema": place, "type": "object"}, {"$id": place, "$ref": "other.json"}):
            with pytest.raises(ek.EvalkitError, match="schema is not valid") as refusal:
                rules.json(schema)
            assert re.search("Retrieval is disabled|Unknown meta-schema", str(refusal.value))
    assert not server.calls
    assert not rules.json({"$defs": {"n": {"type": "integer"}}, "items": {"$ref": "#/$defs/n"}})('[1, "a"]').ok


def test_draft_7_can_be_asked_for():
    assert schemas.validator({"items": [{"type": "string"}]}, draft7=True)([1, 2]) == ['0: 1 is not of type "string"']


def test_a_regex_rule_imports_nothing_heavy():
    code = "import sys; from evalkit import rules; rules.regex('a'); rules.equals(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jsonschema_rs", "pandas", "numpy", "rapidfuzz"} & set(loaded)


@given(st.text() | st.text('0123456789.,-/e万千[]`{}"@ \n'))
def test_no_text_makes_a_rule_crash_or_fail_without_a_reason(text):
    for spec, fields, *_ in CASES:
        graded = ek.check(
            Reply(text, cost=0, latency_s=0, tools=[], sources=[]), {"question": "q", **fields, "checks": [spec]}
        )
        assert not graded["error"] or "cannot read" in graded["error"]
        assert graded["ok"] or not graded["reason"].endswith(" failed")


@given(st.text(min_size=1).filter(str.strip))
def test_an_answer_is_wholly_like_itself(text):
    assert ek.check(text, {"expected": text}, [rules.equals(), rules.similarity(1), rules.overlap(1)])["ok"]


@given(st.decimals(-(10**12), 10**12, places=2))
def test_a_number_is_read_as_it_was_written(number):
    assert rules.number()(f"Of 3 ways, the best gives {number:,}.", {"expected": str(number)}).ok
    assert not rules.number(tolerance=0.99)(f"{number + 1:,}", {"expected": str(number)}).ok


def test_likeness_to_a_record_is_refused():
    with pytest.raises(ek.EvalkitError, match="dotted path"):
        ek.check("text start", {"expected": {"text": ["Kyoto"], "start": [0]}}, [ek.rules.overlap(0.5)])
