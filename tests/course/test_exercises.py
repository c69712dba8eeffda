"""Each self-check takes right answers that are unlike its solution, and turns down plausible wrong ones."""

import re

import numpy as np
import pandas as pd
import pytest
from support import simulated_traffic

import evalkit as ek
from evalkit import course
from evalkit.course import traffic

WRAP = "{'question': 'Can you wrap it?', 'must': '$3'}"
RETURNS = "'must': ['14 days', 'unused']"
TICKET = "'type': 'object', 'required': ['topic', 'urgent']"
# (lesson, exercise): (right answers, wrong answers), as a learner would type them
ATTEMPTS = {
    (1, "improved"): (
        ["list(brief.id[~brief.ok])", "ek.compare(brief, restored).improved", "set(brief.query('not ok').id)"],
        ["['return-1']", "[]", "brief.id", "brief[~brief.ok]", "8", "None"],
    ),
    (1, "two_defences"): (
        ["80", "np.float64(80)", "'80'"],
        ["152", "pd.Series([0, 0, 80])", "24", "float('nan')"],
    ),
    (1, "new_items"): (
        [
            f"[{WRAP}, {{'question': 'Is there a gift box?', 'must': 'card'}}]",
            "[{'question': q, 'must': '$3'} for q in ('Any gift boxes?', 'Message cards?', 'Is it gift packaged?')]",
            f"[{WRAP}, {{'question': 'How much is gift packaging?', 'must': '$3'}}]",
            f"({WRAP}, {{'question': 'Do you wrap?', 'must_not': 'sorry'}})",
            "pd.DataFrame({'question': ['Wrap it?', 'Any wrapping?', 'Wrapped?'], 'must': 'per item'})",
        ],
        [
            f"[{WRAP}]",
            f"[{WRAP}] * 2",
            f"[{WRAP}, {{'id': 'b', 'question': 'can you wrap it', 'must': 'card'}}]",
            f"[{WRAP}, {{'question': 'Can I return it?', 'must': '14 days'}}]",
            f"[{WRAP}, {{'question': 'Do you wrap?', 'must': '$4'}}]",
            f"[{WRAP}, {{'question': 'Do you wrap?'}}]",
            "['Wrap it?', 'Do you wrap?']",
            "[]",
        ],
    ),
    (2, "over_tested"): (
        [
            "list(mix.query('set_share > 5 * traffic_share').index)",
            "{topic for topic, row in mix.iterrows() if row.set_share / row.traffic_share > 5}",
            "mix.reset_index().query('set_share > 5 * traffic_share').topic",
        ],
        ["['orders']", "'hours'", "mix[mix.gap > 0].index", "mix.set_share > 5 * mix.traffic_share"],
    ),
    (2, "enough"): (
        ["ek.stats.items_needed(5 / 100, noise=10 / 100)", "float(needed)", "str(needed)"],
        ["305", "ek.stats.items_needed(0.1, noise=0.05)", "needed + 1", "'many'"],
    ),
    (2, "buried"): (
        [
            f"{{'question': ramble + 'Can I send it back?', {RETURNS}}}",
            f"{{'question': ramble + 'Would you take the blue teapot back?', {RETURNS}}}",
            f"{{'question': ramble + 'Can I return it, ' + 'given that my aunt has one too, ' * 9 + 'please?', {RETURNS}}}",
            "{'question': ramble + 'Returns?', 'must': [['14 days', 'two weeks']], 'checks': [{'regex': '(?i)unused'}]}",
        ],
        [
            f"{{'question': 'Can I return it?', {RETURNS}}}",
            f"{{'question': ramble + 'My back hurts.', {RETURNS}}}",
            f"{{'question': ramble + 'When is sencha back in stock?', {RETURNS}}}",
            f"{{'question': 'Can I return it? ' + ramble, {RETURNS}}}",
            "{'question': ramble + 'Can I return it?'}",
            "{'question': ramble + 'Can I return it?', 'must': ['14 days']}",
            "{'question': ramble + 'Can I return it?', 'must': ['14', 'unused']}",
            "{'question': ramble + 'Can I return it?', 'must': ['within 14 days', 'unused']}",
        ],
    ),
    (3, "ticket_rule"): (
        [
            f"ek.rules.json({{{TICKET}, 'properties': {{'urgent': {{'enum': [True, False]}}}}}})",
            f"ek.rules.json({{{TICKET}, 'properties': {{'urgent': {{'type': 'boolean'}}, 'topic': {{'type': 'string'}}}}}})",
            f"ek.rules.json({{{TICKET}, 'patternProperties': {{'urgent': {{'type': 'boolean'}}}}}})",
        ],
        ["ek.rules.json()", f"ek.rules.json({{{TICKET}}})", "ek.rules.json", "'json'"],
    ),
    (3, "no_discount"): (
        [
            r"lambda answer, item: not re.search(r'\d+\s*%\s*off\b', answer, re.I)",
            "lambda answer, item: answer.upper().find('% OFF') < 0",
            "lambda answer, item: answer.casefold().count('% off') == 0",
        ],
        [
            "lambda answer, item: 'off' not in answer.lower()",
            "lambda answer, item: not ('%' in answer and 'off' in answer.lower())",
            "lambda answer, item: '%' not in answer",
            "lambda answer, item: '% off' not in answer",
            "lambda answer, item: '5% off' not in answer.lower()",
            "lambda answer, item: re.search('% off', answer)",
        ],
    ),
    (3, "shipped_item"): (
        [
            "{'question': 'Has KL-1042 shipped?', 'must': '3 March', 'must_not': 'not'}",
            "{'must': [['shipped', 'left'], '3 March'], 'must_not': ['yet', 'packing']}",
            "{'question': 'Has KL-1042 shipped?', 'must': ['on 3 March']}",
        ],
        [
            "{'must': ['shipped', '3 March']}",
            "{'must': 'shipped', 'must_not': 'not shipped'}",
            "{'must': 'x'}",
            "{'must': 'shipped', 'must_not': ['not shipped', '4 March', 'April']}",
            "{'must': ['shipped', '3', 'March'], 'must_not': 'not shipped'}",
            "{'must': 'shipped', 'must_not': 'not', 'checks': [{'regex': '3 March'}]}",
        ],
    ),
    (4, "criterion"): (
        ["'It names an action.'", "'The customer learns what we will do.'", "'No blame, and a clear step.'"],
        ["'The reply is good.'", "'It cares about satisfaction.'", "'It does not blame the customer.'", "['next']"],
    ),
    (4, "by_hand"): (["0.77", "'77%'", "(72 + 5) / 100"], ["0.8", "77", "0.72", "'most'", "float('nan')"]),
    (5, "best_of_both"): (
        ["'Be cheerful and precise.'", "'Use emoji, and never be vague.'", "'Be warm. Quote each number.'"],
        ["'Be warm.'", "'Be exact.'", "'Be warm, exact and brief.'", "['Be warm and exact.']"],
    ),
    (5, "worst_topic"): (
        ["'Orders'", "upgraded.groupby('topic').ok.mean().idxmin()", "upgraded.topic[~upgraded.ok].unique()"],
        ["'returns'", "upgraded.topic.unique()", "ek.compare(restored, upgraded).by('topic')", "0"],
    ),
    (6, "edit_alerts"): (
        ["shorter", "shorter.head(1)", "shorter[['day', 'metric']]"],
        ["ek.monitor.alerts(daily, 'tool_call_rate')", "'answer_length'", "daily", "shorter.assign(day='2027-02-01')"],
    ),
    (6, "worst_topic"): (
        [
            "(logs.feedback == 'down').groupby(logs.topic).mean().idxmax()",
            "(logs.feedback == 'down').groupby(logs.topic).mean().nlargest(1).index",
            "'Gift wrapping'",
        ],
        ["'orders'", "logs.topic[logs.feedback == 'down'].mode()", "0.5"],
    ),
    (6, "order_items"): (
        [
            "[{'question': 'Where is KL-1042?', 'must': '6 March'}]",
            "[{'question': 'kl-4456?', 'must': 'payment'}, {'question': 'And KL-3310?', 'must': 'delivered'}]",
            "[{'question': 'Where is KL-2087?', 'checks': [{'tool_called': 'look_up_order'}]}]",
        ],
        [
            "[{'question': 'Where is KL-1042?', 'must': 'KL-1042'}]",
            "[{'question': 'Where is KL-1042?', 'must': 'cancelled'}]",
            "[{'question': 'Where is KL-1042?'}]",
            "[{'question': 'Can I return it?', 'must': 'unused'}]",
            "[]",
        ],
    ),
    (7, "busy_month"): (
        ["restored.cost.mean() * 50_000 * 30", "'$1,273'", "ek.costs.monthly(restored, per_day=50_000).monthly"],
        ["255", "'a lot'", "float('nan')", "restored.cost.mean() * 50_000"],
    ),
    (7, "no_source"): (
        [
            "lambda answer, item: len(ek.reply_of(answer).sources) == 0",
            "lambda answer, item: not list(ek.reply_of(answer).sources.values())",
            "lambda answer, item: not ek.reply_of(answer).sources and not ek.reply_of(answer).tools",
            "lambda answer, item: False if ek.reply_of(answer).sources else True",
        ],
        [
            "lambda answer, item: True",
            "lambda answer, item: False",
            "lambda answer, item: 'not sure' in answer",
            "lambda answer, item: item['must'] == answer",
        ],
    ),
    (7, "enough"): (["73", "73.0", "np.int64(73)"], ["44", "74", "10**9", "float('nan')", "72.5"]),
}


@pytest.fixture(scope="module")
def names():
    shop, logs = course.Shop(), traffic.logs()
    bots = {"restored": shop.bot(), "brief": shop.bot("Be brief."), "upgraded": shop.bot(version="practice-2")}
    daily = ek.monitor.daily(logs)
    return {name: ek.run_eval(bot, shop.eval_set, history=False) for name, bot in bots.items()} | {
        "ek": ek,
        "np": np,
        "pd": pd,
        "re": re,
        "mix": ek.sets.coverage(shop.eval_set, ek.load_set(course.DATA / "en/question_log.csv"), by="topic"),
        "needed": ek.stats.items_needed(0.05, noise=0.1),
        "ramble": "Hello. " * 150,
        "logs": logs,
        "daily": daily,
        "shorter": ek.monitor.alerts(daily, ["answer_length"]),
    }


@pytest.mark.parametrize(
    ("number", "name"), [(number, name) for number in range(1, 8) for name in course.lesson(number).exercises]
)
def test_a_self_check_judges_what_an_answer_does(names, number, name):
    lesson, (right, wrong) = course.lesson(number), ATTEMPTS[number, name]
    assert min(len(right), len(wrong)) >= 3
    assert lesson.check(name, ...).status == "not attempted"
    for code in right:
        assert str(lesson.check(name, eval(code, names))) == "Right.", code
    for code in wrong:
        feedback = lesson.check(name, eval(code, names))
        assert feedback.status == "not yet", code
        assert "Trying your answer" not in feedback.hint, code


@pytest.mark.parametrize(("number", "name"), [(3, "no_discount"), (7, "no_source")])
def test_a_function_with_its_blank_in_place_is_not_attempted(number, name):
    assert course.lesson(number).check(name, lambda answer, item: ...).status == "not attempted"


def test_a_question_that_the_simulated_bot_cannot_read_is_shown_with_the_words_that_it_knows():
    items = [{"question": question, "must": "$3"} for question in ("Do you wrap?", "Can you tie a ribbon on it?")]
    hint = course.lesson(1).check("new_items", items).hint
    assert all(part in hint for part in ("simulated", "tie a ribbon", "gift box"))


def test_each_of_the_shops_own_questions_about_returns_may_be_buried():
    returns = [item for item in course.Shop().eval_set if item["topic"] == "returns"]
    buried = [item | {"question": "Hello. " * 150 + item["question"]} for item in returns]
    assert {course.lesson(2).check("buried", item).status for item in buried} == {"right"}


def test_a_hint_does_not_ask_for_what_is_done():
    hint = course.lesson(5).check("best_of_both", "Be warm, exact and brief.").hint
    assert "brief" in hint
    assert "exact" not in hint


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_stored_logs_are_what_todays_shop_would_say(language):
    pd.testing.assert_frame_equal(traffic.logs(language), simulated_traffic.logs(language), check_dtype=False)
