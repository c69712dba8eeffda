"""`expected` and `expected_tools` are graded with no check named, and `judge=` serves whatever needs a model."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from support.fake_provider import KEY

import evalkit as ek
from evalkit import rules

SENTENCE = "Unopened tins can be sent back within two weeks."
OPTIONS = "Which tea is green?\nA. Assam\nB. Sencha\nC. Keemun"


class Judge:
    """Gives one score, and keeps its prompts."""

    def __init__(self, score=1):
        self.score, self.prompts = score, []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return json.dumps({"reason": "Read it.", "score": self.score})


def item(expected, question="?", **more):
    return {"id": "a", "question": question, "expected": expected, **more}


@pytest.mark.parametrize(
    ("rule", "graded", "right", "wrong"),
    [
        ("fields", item({"total": 5}), '{"total": 5, "more": 1}', '{"total": 6}'),
        ("fields", item('{"total": 5}'), '{"total": 5}', "five"),
        ("equals", item([{"sku": 1}, {"sku": 2}]), '[{"sku": 1}, {"sku": 2}]', '[{"sku": 1}]'),
        ("number", item(42), "6 times 7 is 42.", "42 is too many; it is 41."),
        ("number", item("$1,200.50"), "It costs 1200.5 dollars.", "It costs $1,200."),
        ("number", item("１２％"), "12%", "21%"),
        ("number", item(0), "There are 0.", "There are 10."),
        ("choice", item("B", OPTIONS), "The answer is Sencha.", "The answer is A, not B."),
        ("choice", item("Sencha", OPTIONS), "B", "C"),
        ("choice", item("4", "2 + 2? (a) 3 (b) 4"), "(b)", "(a)"),
        ("choice", item("A"), "Answer: A", "B is a good one."),
        ("short_answer", item("FBI"), "The FBI did.", "The CIA did."),
        ("short_answer", item("Oolong", OPTIONS), "It is oolong.", "B"),
        ("short_answer", item(["Paris", "City of Light"]), "It is Paris.", "It is Lyon."),
        ("short_answer", item("within 14 days of delivery"), "Within 14 days of delivery.", "Within 30 days."),
        ("short_answer", item("東京都千代田区"), "東京都千代田区にあります。", "大阪市です。"),
        ("short_answer", item(False), "False.", "True."),
    ],
)
def test_the_item_alone_chooses_the_rule(rule, graded, right, wrong):
    for answer, ok in ((right, True), (wrong, False)):
        result = ek.check(answer, graded)
        assert (result["ok"], result["why_reference"].partition(":")[0]) == (ok, rule)
        assert rules.reference()(answer, graded).ok is ok


@pytest.mark.parametrize(
    "sentence", [SENTENCE, "one two three four five six", "未開封の缶は到着から二週間以内なら返品できます。"]
)
@pytest.mark.parametrize("checks", [[], ["reference"], [rules.length(max_words=99)]])
def test_a_sentence_with_no_judge_is_refused_before_any_call(sentence, checks):
    asked, items = [], [item("Paris") | {"id": "short"}, item(sentence, must_not="sorry")]
    for run in (ek.run_eval, ek.dry_run):
        with pytest.raises(ek.EvalkitError, match=r"(?s)item 'a' is a sentence.*judge=ek.Model.*ollama.*'must'"):
            run(asked.append, items, checks=checks)
    assert not asked
    ungraded = ek.run_eval({"short": "Paris", "a": sentence}, items, checks=checks, allow_ungraded=True)
    assert (ungraded.ok.tolist(), ungraded.error.tolist()) == ([True, False], ["", ""])


@pytest.mark.parametrize("checks", [[], ["reference"]])
def test_the_judge_gets_sentences_rubrics_and_missed_short_answers_and_nothing_else(checks):
    items = [item(SENTENCE), item("Paris"), item("the UK"), item(7), item("Rome", rubric="It is polite.")]
    items = [one | {"id": at} for at, one in enumerate(items)]
    answers, judge = dict(enumerate(["A fortnight.", "Paris", "Britain", "8", "Rome"])), Judge()
    run = ek.run_eval(answers, items, checks=checks, judge=judge)
    assert run.ok.tolist() == [True, True, True, False, True]
    assert [why.partition(":")[0] for why in run.why_reference] == [
        "judge",
        "short_answer",
        "judge",
        "number",
        "short_answer",
    ]
    assert run.score_judge.notna().tolist() == [False] * 4 + [True]
    assert len(judge.prompts) == 3
    assert sum(SENTENCE in prompt for prompt in judge.prompts) == 1
    assert {"reference", "judge"} <= json.loads(run.checks[0]).keys()
    assert not ek.check("A year.", items[0], judge=Judge(0))
    assert ek.check("A year.", items[0], judge=lambda prompt: "Fine.")["error"]


def test_every_verb_takes_a_judge_and_counts_its_calls(server):
    server.reply = lambda call: '{"reason": "The same.", "score": 1}'
    judge, items = server.model(), [item(SENTENCE), item(7) | {"id": "b"}]

    def app(item):
        return "7"

    assert ek.dry_run(app, items, judge=judge).judge_calls == 1
    assert not server.calls
    assert ek.run_matrix({"x": app, "y": app}, items, judge=judge).ok.all()
    baseline = ek.run_eval(app, items, judge=judge)
    assert baseline.judge_model[0] == "openai:test-model"
    assert ek.challenge(baseline, app, items, judge=judge, min_score={"reference": 0.5}).passed


def test_a_judge_that_nothing_needs_needs_no_key():
    assert ek.run_eval({"a": "x"}, [{"id": "a", "question": "?", "must": "x"}], judge=ek.Model("openai:m")).ok.all()


@pytest.mark.parametrize(
    ("more", "checks"),
    [
        ({"must": "Lyon"}, []),
        ({}, [lambda answer, item: True]),
        ({}, [rules.any_of("json", lambda answer, item: True)]),
        ({"checks": [{"similarity": 0.01}]}, []),
        ({"must_not": "sorry"}, ["overlap"]),
        ({}, [ek.judge("It is like {{ expected }}.", Judge())]),
        ({}, [ek.judge("It is right.", Judge(), sees="expected")]),
        ({"rubric": "It is like {{ expected }}."}, [ek.judge(None, Judge())]),
    ],
)
def test_what_says_how_to_grade_replaces_the_default(more, checks):
    result = ek.check("Lyon", item(SENTENCE, **more), checks)
    assert result
    assert "score_reference" not in result


def mixes(count):
    """Draw sets of rules that read neither `expected` nor tool calls."""
    lenient = [
        *(rules.length(max_words=50), rules.regex("."), rules.regex("zzz", absent=True), rules.word_count()),
        *(rules.emoji_count(), rules.no_personal_data(), rules.no_promises(), rules.no_invented_ids()),
        *(rules.max_cost(1), rules.max_latency(9), rules.language("en"), rules.json(), rules.json_field("total", 6)),
        *(
            rules.one_of(["Paris", "Lyon"]),
            rules.any_of("json", {"regex": "."}),
            rules.hand_off(phrases="zzz"),
            rules.retrieval(),
        ),
        ek.judge("It is polite.", Judge()),
    ]
    dice = random.Random(0)
    for _ in range(count):
        own = dice.choice([{}, {"must_not": "sorry"}, {"checks": [{"regex": "."}]}, {"hand_off": False}])
        yield dice, dice.sample(lenient, dice.randrange(4)), own


def test_no_mix_of_other_rules_passes_what_the_reference_fails():
    passes = 0
    for dice, checks, own in mixes(600):
        graded = item(dice.choice(["Paris", 6, "B", {"total": 6}]), OPTIONS, **own)
        answer = ek.Reply(dice.choice(["Paris", "Lyon", "6", "7", "B", "C", '{"total": 6}']), cost=0, latency_s=1)
        if ek.check(answer, graded, checks):
            passes += 1
            assert rules.reference()(answer, graded), (answer, graded, checks)
    assert passes > 30


def test_no_mix_of_other_rules_passes_what_tool_calls_fails():
    passes, calls = 0, [[], ["cancel"], ["refund"], ["cancel", "refund"]]
    for dice, checks, own in mixes(400):
        graded = {"question": "?", "expected_tools": dice.choice(calls), **own, **dice.choice([{}, {"must": "done"}])}
        answer = ek.Reply("It is done.", tools=dice.choice(calls), cost=0, latency_s=1)
        if ek.check(answer, graded, checks):
            passes += 1
            assert rules.tool_calls()(answer, graded), (answer, graded, checks)
    assert passes > 30


def test_a_tool_rule_or_an_empty_cell_leaves_expected_tools_alone():
    reply = ek.Reply("Done.", tools=["cancel", "log"])
    assert ek.check(reply, {"expected_tools": ["cancel"]}, [rules.tool_called("cancel")])
    assert ek.check(reply, {"expected_tools": ["cancel"]}, [rules.tool_calls(extra=True)])
    assert ek.check(reply, {"expected_tools": "", "must": "done"})


@pytest.mark.parametrize(
    ("more", "checks", "unread"),
    [
        ({"must": "x", "rubric": "Polite.", "relevant": ["p"]}, [], "expected, relevant, rubric"),
        ({"must": "x"}, [ek.judge("Polite.", Judge())], "expected"),
        ({}, [lambda answer, item: True], "expected"),
        ({}, [lambda answer, item: answer == item["expected"]], None),
        ({"rubric": "Like {{ expected }}."}, [ek.judge(None, Judge())], None),
        ({"ground_truth": "x"}, [lambda answer, item: answer == item["ground_truth"]], None),
        ({}, [], None),
    ],
)
def test_a_verdict_lists_the_grading_fields_that_nothing_read(more, checks, unread):
    ek.save_run(run := ek.run_eval({"a": "x"}, [item("x", **more)], checks=checks), "run.jsonl")
    for verdict in (ek.gate(run), ek.gate(ek.load_run("run.jsonl"), run)):
        listed = [note.rpartition(": ")[2] for note in verdict.notes if "No check read" in note]
        assert listed == ([f"{unread}."] if unread else [])


def test_a_judge_is_told_when_it_is_not_shown_expected():
    judge = Judge()
    for sees in ((), "expected"):
        ek.check("x", item(SENTENCE, must="x"), [ek.judge("It is right.", judge, sees=sees)])
    assert ["reference answer" in prompt for prompt in judge.prompts] == [True, False]
    assert [SENTENCE in prompt for prompt in judge.prompts] == [False, True]


def test_a_function_of_the_question_never_sees_the_answer_key():
    class App:
        async def __call__(self, text: "str", tries=1):
            return text

    def typed(text: str):
        return text

    def of_the_item(question: dict):
        return question["question"]

    for app in (typed, App(), lambda question: question, of_the_item, lambda item: item["question"]):
        assert ek.run_eval(app, [item("Paris", "Capital?")]).answer[0] == "Capital?"


@pytest.mark.parametrize("name", ["Expected answer", "reference_answer", "ideal_answer", "ground_truth", "正解"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_a_usual_name_fills_expected_and_is_saved_once(name, suffix):
    sheet = pd.DataFrame({"問題文": ["Capital?", "Open?"], name: ['["Paris", "パリ"]', ""]})
    sheet.to_csv("sheet.csv", index=False)
    first, second = items = ek.load_set("sheet.csv")
    assert (first["expected"], first[name], "expected" in second) == (["Paris", "パリ"], '["Paris", "パリ"]', False)
    ek.save_set(items, path := f"saved{suffix}")
    ek.save_set(items, path)
    assert ek.load_set(path) == items
    assert not list(Path().glob("*.bak*"))
    assert suffix == ".xlsx" or '"expected"' not in Path(path).read_text("utf-8").replace(",expected", '"expected"')


@pytest.mark.parametrize("more", [{"must": "x"}, {"ground_truth": "y"}])
def test_a_must_or_a_second_usual_name_fills_nothing(more):
    assert "expected" not in ek.load_set([{"question": "?", "Expected answer": "x", **more}])[0]


def test_a_bare_answer_column_is_only_offered():
    with pytest.raises(ek.EvalkitError, match="columns={'answer': 'expected'}"):
        ek.run_eval(str, ek.load_set([{"Question": "Capital?", "Answer": "Paris"}]))


def test_a_baseline_from_before_the_column_filled_expected_still_pairs():
    rows = [{"question": f"q{n}", "Expected answer": f"town{chr(97 + n)}"} for n in range(12)]

    def own(answer, item):
        return answer == item["Expected answer"]

    def app(item):
        return item["Expected answer"]

    baseline, items = ek.run_eval(app, rows, checks=[own], repeats=5), ek.load_set(rows)
    assert ek.compare(baseline, run := ek.run_eval(app, items, checks=[own])).n == 12
    assert ek.gate(run, baseline).passed
    assert len(ek.challenge(baseline, lambda item: "no", items, checks=[own]).comparison.regressed) == 12
    rows[0]["Expected answer"] = "another"
    assert ek.compare(baseline, ek.run_eval(app, ek.load_set(rows), checks=[own])).n == 11


def test_one_command_takes_a_sheet_to_a_verdict_with_the_judges_settings(server, cli):
    server.reply = lambda call: '{"reason": "The same.", "score": 1}'
    Path("set.csv").write_text(f"Question,Expected answer,Answer\nReturns?,{SENTENCE},A fortnight.\n")
    flags = "--judge", "openai:m", "--judge-base-url", f"{server.url}/v1", "--judge-setting", "service_tier=flex"
    done = cli("run", "set.csv", "--answers", "set.csv", *flags, OPENAI_API_KEY=KEY)
    assert done.returncode == 0, done.stderr
    [call] = server.calls
    assert (SENTENCE in call.text, call.body["service_tier"]) == (True, "flex")


@pytest.mark.parametrize(
    ("name", "rule"), [("short_answers", "short_answer"), ("choices", "choice"), ("numbers", "number")]
)
def test_on_real_answers_the_default_is_within_a_point_of_the_named_rule(name, rule, shared):
    rows = pd.read_json(shared / f"realdata/graders/{name}.jsonl", lines=True, dtype=False).assign(
        id=lambda rows: rows.index
    )
    items, answers = rows[["id", "question", "expected"]], rows.answer.to_dict()
    default, named = ek.run_eval(answers, items, allow_ungraded=True), ek.run_eval(answers, items, checks=[rule])
    graded = default.score_reference.notna()
    assert graded.mean() > 0.9
    assert (default.ok == rows.right)[graded].mean() > (named.ok == rows.right)[graded].mean() - 0.01


@pytest.mark.parametrize(
    ("name", "columns"),
    [("azure_qa.jsonl", {}), ("azure_results.jsonl", {}), ("docugami_qna.csv", {"Answer": "expected"})],
)
def test_real_references_reach_the_judge(name, columns, shared):
    items, judge = ek.load_set(shared / "realdata/eval-files" / name, columns=columns), Judge()
    assert ek.run_eval(lambda item: "I do not know.", items, judge=judge).ok.all()
    shown = [json.loads(prompt.partition("\nDATA\n")[2])["expected"] for prompt in judge.prompts]
    assert sorted(shown) == sorted(one["expected"] for one in items)


def is_short(answer, item):
    return len(answer) < 60


@pytest.mark.parametrize("layer", ["format", "safety"])
def test_an_own_check_of_form_or_safety_leaves_expected_to_be_graded(layer):
    checks = [ek.as_check(is_short, layer=layer)]
    assert [ek.check(answer, item("Paris"), checks)["ok"] for answer in ("Paris", "Lyon")] == [True, False]


def test_a_named_judge_grades_expected_beside_an_own_check():
    def failing_judge(prompt):
        return '{"reason": "It differs.", "score": 0}'

    assert ek.check("Lyon", item(SENTENCE), [is_short])["ok"]
    assert ek.check("Lyon", item(SENTENCE), [is_short], judge=failing_judge)["failed"] == "reference"


def test_a_challenge_names_a_check_that_the_baseline_had():
    items = [item("Paris")]
    baseline = ek.run_eval(lambda item: "Paris", items, checks=[is_short, "reference"], repeats=5)
    assert "changed: is_short" in str(ek.challenge(baseline, lambda item: "Paris", items))
    assert "changed" not in str(ek.challenge(baseline, lambda item: "Paris", items, checks=[is_short, "reference"]))
