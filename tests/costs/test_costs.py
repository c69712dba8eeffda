import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom
from support.fake_provider import Say, failure

import evalkit as ek
from evalkit import costs

PRICE = {"input": 2, "cached_input": 0.5, "output": 8}
PARTS = ["input", "cached_input", "output", "reasoning", "other", "judge"]


def items(n, **fields):
    return [{"id": i, "question": f"Question {i}?", "must": "right", **fields} for i in range(n)]


def recorded(name, answers, cost=1.0, latency_s=1.0, *, fields=None, repeats=1, **reply):
    """A run of texts. None gives an error row, and `cost` and `latency_s` may be lists."""
    each = zip(answers, np.broadcast_to(cost, len(answers)), np.broadcast_to(latency_s, len(answers)), strict=True)
    replies = {i: text and ek.Reply(text, cost=c, latency_s=s, **reply) for i, (text, c, s) in enumerate(each)}
    return ek.run_eval(replies, items(len(answers), **fields or {}), name=name, repeats=repeats, history=False)


def passing(name, n, wrong=0, **more):
    return recorded(name, ["wrong"] * wrong + ["right"] * (n - wrong), **more)


def test_breakdown_of_real_calls(server, sdk):
    def reply(call):
        judging = "score" in str(call.body)
        return (
            Say('{"reason": "", "score": 1}')
            if judging
            else Say("right", input=1000, cached=600, output=50, thinking=200)
        )

    server.reply = reply
    judge = ek.judge("Is it right?", server.model(sdk, "judge", price={"input": 1, "output": 2}))
    run = ek.run_eval(server.model(sdk, price=PRICE), items(4), checks=[judge])
    ek.save_run(run, "run.jsonl")
    run.to_csv("run.csv", index=False)
    for copy in (run, ek.load_run("run.jsonl"), pd.read_csv("run.csv")):
        row = costs.breakdown(copy).iloc[0]
        assert list(row[PARTS] * 1e6 / 4) == pytest.approx([800, 300, 400, 1600, 0, 20])
        assert (row["total"], row["unpriced"]) == (pytest.approx(run["spent"].sum()), 0)
    assert costs.monthly(run, per_day=100)["monthly"][0] == pytest.approx(3000 * 3100e-6)
    assert costs.monthly(run, per_day=100, days=1, judged=0.5)["monthly"][0] == pytest.approx(100 * 3110e-6)


def test_a_listed_price_splits_the_cost(server):
    server.reply = lambda call: Say("right", input=1000, output=100)
    row = costs.breakdown(run := ek.run_eval(server.model(name="gpt-4o"), items(2))).iloc[0]
    assert row["input"] > row["output"] > 0 == row["other"]
    assert row["input"] + row["output"] == pytest.approx(run["cost"].sum())


def test_an_unknown_price_is_never_free(server):
    server.reply = lambda call: "right"
    sources = {"known": server.model(price=PRICE), "unknown": server.model(name="home-made")}
    runs = ek.run_matrix(sources, items(20))
    row = costs.breakdown(runs).iloc[1]
    assert row[["input", "output", "other", "total"]].isna().all()
    assert row["unpriced"] == 20
    assert list(costs.monthly(runs, per_day=10)["monthly"].isna()) == [False, True]
    result = costs.frontier(runs, margin=0.3)
    assert (result.table["verdict"]["unknown"], result.choice, result.cheapest_above(0.5)) == ("within", None, "known")
    assert "unknown: the cost of 20 rows is unknown" in str(result)
    assert "cost of 'unknown' is unknown" in costs.frontier(runs, baseline="unknown", margin=0.3).sentence
    known, unknown = runs[runs.run == "known"], runs[runs.run == "unknown"]
    for what_if in (
        costs.escalate(unknown, known, lambda answer, item: True),
        costs.cache_answers(unknown, hit_rate=1),
        costs.cache_prompt(unknown, prefix_tokens=5, hit_rate=1, min_tokens=0),
    ):
        assert what_if["cost"].isna().all()
    for name in ("unknown", "home-made", "openai:home-made"):
        assert costs.frontier(costs.reprice(runs, {name: {"input": 0, "output": 0}}), margin=0.3).choice == "unknown"


def test_one_unknown_row_or_judge_makes_the_total_unknown(server):
    assert math.isnan(costs.breakdown(passing("a", 3, cost=[1, math.nan, 1]))["total"][0])
    server.reply = lambda call: '{"reason": "", "score": 1}'
    run = ek.run_eval({0: ek.Reply("right", cost=1)}, items(1), checks=[ek.judge("Right?", server.model())])
    assert list(costs.breakdown(run).iloc[0][["other", "judge", "total"]].isna()) == [False, True, True]
    assert costs.monthly(run, per_day=1)["monthly"][0] == 30
    assert math.isnan(costs.monthly(run, per_day=1, judged=0.1)["monthly"][0])


def test_failed_calls_make_nothing_cheaper_or_quicker(server):
    server.reply = lambda call: failure(400) if call.text in ("Question 0?", "Question 1?") else "right"
    run = ek.run_eval(server.model(price=PRICE), items(10))
    assert costs.monthly(run, per_day=1)["cost_per_answer"][0] == pytest.approx(60e-6)
    row = costs.latency(run).iloc[0]
    assert row["unanswered"] == 2
    assert row["p50_s"] < math.inf == row["p90_s"]


@settings(max_examples=25)
@given(st.lists(st.floats(0, 100), min_size=1, max_size=20))
def test_percentiles_are_numpys(seconds):
    row = costs.latency(passing("a", len(seconds), latency_s=seconds), percentiles=[0, 50, 99.9, 100]).iloc[0]
    assert list(row[["p0_s", "p50_s", "p99.9_s", "p100_s"]]) == pytest.approx(
        np.percentile(seconds, [0, 50, 99.9, 100])
    )


def test_the_cost_interval_is_by_item():
    once, often = (costs.monthly(passing("a", 4, cost=[1, 2, 3, 4], repeats=n), per_day=1, days=1) for n in (1, 5))
    assert list(once.iloc[0, 2:]) == list(often.iloc[0, 2:]) == pytest.approx([2.5, 0.44574, 4.55426], abs=1e-4)


def test_llmdrift(shared):
    calls = pd.concat(pd.read_csv(shared / f"realdata/llmdrift/prime_{name}.csv") for name in ("gpt4", "gpt35"))
    sources = {
        model: {row.id: ek.Reply(row.answer, cost=row.cost_usd, latency_s=row.latency_s) for row in part.itertuples()}
        for model, part in calls.groupby("model")
    }

    def says_expected(answer, item):
        words = [f"[{word}]" for word in answer.lower().replace(",", " ").replace(".", " ").split()]
        return next((said for said in ("yes", "no") if f"[{said}]" in "".join(words)), None) == item["expected"]

    eval_set = calls.drop_duplicates("id")[["id", "question", "expected"]]
    runs = ek.run_matrix(sources, eval_set, checks=[says_expected])
    result = costs.frontier(runs, baseline="gpt-4-0314", margin=0.05)
    table = result.table.loc[["gpt-4-0314", "gpt-4-0613", "gpt-3.5-turbo-0301", "gpt-3.5-turbo-0613"]]
    assert list(table["pass_rate"]) == [0.840, 0.511, 0.496, 0.762]
    assert list(table["cost"].round(2)) == [13.83, 1.07, 0.52, 0.66]
    assert list(table["median_latency_s"].round(1)) == [6.7, 1.5, 6.0, 8.7]
    assert (table["verdict"]["gpt-4-0613"], result.choice) == ("worse", None)
    assert costs.frontier(runs, baseline="gpt-4-0314", margin=0.15).choice == "gpt-3.5-turbo-0613"


def test_not_significantly_worse_is_not_enough():
    base, cheap = passing("base", 44), passing("cheap", 44, 2, cost=0.1)
    assert ek.compare(base, cheap).verdict == "unclear"
    result = costs.frontier([base, cheap], margin=0.05)
    assert (result.choice, result.table["verdict"]["cheap"]) == (None, "not shown")
    assert result.table["worst_case"]["cheap"] == pytest.approx(ek.compare(base, cheap).interval[0])


def test_the_choice_is_the_cheapest_shown_and_the_frontier_is_the_unbeaten():
    runs = {
        "base": passing("x", 400),
        "bad": passing("x", 400, 80, cost=0.1),
        "good": passing("x", 400, 1, cost=0.3),
        "beaten": passing("x", 400, 1, cost=0.5),
        "quick": passing("x", 400, 1, cost=2, latency_s=0.1),
    }
    result = costs.frontier(runs, margin=0.03)
    assert (result.choice, result.table["saving"]["good"]) == ("good", pytest.approx(0.7))
    assert list(result.table["verdict"]) == ["baseline", "worse", "within", "within", "within"]
    assert list(result.table["on_frontier"]) == [True, True, True, False, True]
    assert [result.cheapest_above(floor) for floor in (0.7, 0.79, 0.98, 1)] == ["bad", "good", "base", None]
    assert costs.frontier({name: runs[name] for name in ("base", "quick")}, margin=0.03).choice is None


def test_more_set_ups_take_more_items_and_the_count_is_about_right():
    def table(n, **options):
        return costs.frontier([passing("base", n), passing("same", n, cost=0.5)], **options).table.loc["same"]

    assert (table(200)["verdict"], table(200, tried=10)["verdict"]) == ("within", "not shown")
    needed = int(table(20, tried=10)["items_needed"])
    assert [table(n, tried=10)["verdict"] for n in (needed - 20, needed + 20)] == ["not shown", "within"]


@pytest.mark.parametrize(("n", "margin", "tried"), [(80, 0.05, 1), (200, 0.05, 1), (300, 0.04, 5)])
def test_set_ups_at_the_margin_are_rarely_offered(n, margin, tried):
    base, wrong = passing("base", n), 0
    while costs.frontier([base, passing("new", n, wrong, cost=0.5)], margin=margin, tried=tried).choice:
        wrong += 1
    assert 0 < 1 - binom.sf(wrong - 1, n, margin) ** tried < 0.05


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=3, max_size=12),
    st.sampled_from(["error", "drop", "edit", "one repeat", "baseline error"]),
)
def test_gaps_never_help(verdicts, damage):
    base, new = (
        recorded(name, ["right" if ok else "wrong" for ok in oks], repeats=2)
        for name, oks in zip(("base", "new"), zip(*verdicts, strict=True), strict=True)
    )
    whole = costs.frontier([base, new]).table.loc["new"]
    if damage.endswith("error"):
        (base if damage == "baseline error" else new).loc[0, ["answer", "error", "cost"]] = ["", "down", math.nan]
    elif damage == "edit":
        new.loc[:1, "item_hash"] = "easier"
    else:
        new = new.iloc[1 + (damage == "drop") :]
    result = costs.frontier([base, new])
    for column in ("pass_rate", "at_least", "difference", "saving"):
        assert result.table[column]["new"] <= whole[column] + 1e-9
    assert result.table["cost_per_answer"]["new"] >= whole["cost_per_answer"]
    assert any(word in " ".join(result.notes) for word in ("in error", "missing or edited", "short of repeats"))


def test_one_failed_repeat_does_not_narrow_the_range():
    base, new = passing("base", 40, repeats=10), passing("new", 40, cost=0.5, repeats=10)
    whole = costs.frontier([base, new]).table["worst_case"]["new"]
    new.loc[0, "ok"] = False
    assert costs.frontier([base, new]).table["worst_case"]["new"] < whole < -0.08


def test_a_saving_that_could_be_chance_is_not_chosen():
    dice, run = np.random.default_rng(0), pd.DataFrame({"id": range(300), "ok": True})
    results = [costs.frontier({name: run.assign(cost=dice.lognormal(0, 1, 300)) for name in "ab"}) for _ in range(20)]
    lucky = [result for result in results if result.table["saving"]["b"] > 0 and result.choice is None]
    assert sum(result.choice is not None for result in results) <= 2 < len(lucky)
    assert "could be chance" in str(lucky[0])
    assert "is shown to cost less" in lucky[0].sentence


def test_skipping_the_dear_items_saves_nothing():
    answers, cost = ["right"] * 300 + ["wrong"] * 100, [1] * 300 + [9] * 100
    result = costs.frontier([recorded("base", answers, cost), recorded("partial", answers, cost)[:300]])
    assert (result.table["verdict"]["partial"], result.choice) == ("within", None)


def test_a_run_with_other_checks_is_not_offered():
    base = ek.run_eval(dict.fromkeys(range(300), ek.Reply("right", cost=1)), items(300), checks=[lambda a, i: True])
    result = costs.frontier([base, passing("lax", 300, cost=0.1)])
    assert result.choice is None
    assert result.cheapest_above(0.5) == "recorded"
    assert "other checks" in str(result)


def test_escalation_pays_and_waits_for_both():
    tokens = {"input_tokens": 100, "output_tokens": 25}
    cheap = costs.reprice(recorded("cheap", ["right", "unsure", "wrong", None], **tokens), {"cheap": PRICE})
    strong = recorded("strong", ["right!"] * 4, 10, 5).iloc[::-1]
    run = costs.escalate(cheap, strong, lambda answer, item: answer == "unsure")
    assert list(run["answer"]) == ["right", "right!", "wrong", ""]
    assert list(run["ok"]) == [True, True, False, False]
    assert list(run["escalated"]) == [False, True, False, False]
    assert list(run["cost"][:3]) == pytest.approx([0.0004, 10.0004, 0.0004])
    assert list(run["latency_s"][:3]) == [1, 6, 1]
    assert list(costs.breakdown(run).iloc[0][PARTS]) == pytest.approx([0.0004, 0, 0.0004, 0, 10.0004, 0])
    assert ek.summarize(run).iloc[0][["run", "errors", "spent"]].tolist() == ["cheap, then strong", 1, 0]
    ek.save_run(run, "what-if.jsonl")
    stacked = pd.concat([cheap, ek.load_run("what-if.jsonl")])
    pd.testing.assert_frame_equal(costs.breakdown(stacked), costs.breakdown([cheap, run]))
    third = costs.escalate(run, recorded("top", ["right"] * 4, 100), lambda answer, item: answer != "right")
    assert list(third["cost"][:3]) == pytest.approx([0.0004, 110.0004, 100.0004])


def test_a_rule_sees_only_what_production_would():
    fields = {"expected": "right", "rubric": "Be right.", "language": "ja", "label": "good"}
    cheap, strong = (passing(name, 2, fields=fields, tools=["search"]) for name in ("cheap", "strong"))
    seen = []
    costs.escalate(
        cheap, strong, lambda answer, item: bool(seen.append((ek.reply_of(answer), item))), known=["language"]
    )
    assert seen[0] == (
        ek.Reply("right", tools=["search"], cost=1, latency_s=1),
        {"question": "Question 0?", "language": "ja"},
    )
    for hidden in ("must", "expected", "ok", "missing", "score_must", "content", "id"):
        with pytest.raises(ek.EvalkitError, match=r"item '0'.*only what production"):
            costs.escalate(cheap, strong, lambda answer, item, key=hidden: bool(item[key]))
        with pytest.raises(ek.EvalkitError, match=f"cannot be shown {hidden}"):
            costs.tune_escalation(cheap, strong, lambda answer, item: 0, known=[hidden])


def length(answer, item):
    return len(answer)


def test_a_threshold_is_scored_on_items_that_did_not_tune_it():
    answers = [("wrong" + "?" * 20 if i % 5 == 0 else "right") + "." * (i % 7) for i in range(1200)]
    cheap, strong = recorded("cheap", answers, 0.1), passing("strong", 1200)
    tuned = costs.tune_escalation(cheap, strong, length)
    assert (tuned.threshold, tuned.frontier.n, tuned.frontier.choice) == (25, 600, "cheap, then strong")
    assert sorted([*tuned.tuned_on, *tuned.run["id"]]) == list(range(1200))
    spoiled = costs.tune_escalation(cheap.assign(ok=cheap["ok"] & cheap["id"].isin(tuned.tuned_on)), strong, length)
    assert (spoiled.threshold, spoiled.frontier.choice) == (25, None)
    assert costs.tune_escalation(cheap[::-1], strong, length).tuned_on == tuned.tuned_on[::-1]
    assert costs.tune_escalation(cheap, strong, length, seed=1).tuned_on != tuned.tuned_on


def test_copies_of_a_question_stay_on_one_side():
    questions = [f"{'Q' if i % 2 else 'q'}uestion {i // 4}" for i in range(40)]
    cheap, strong = (passing(name, 20, repeats=2).assign(question=questions) for name in ("cheap", "strong"))
    tuned = costs.tune_escalation(cheap, strong, length)
    assert not {i // 2 for i in tuned.tuned_on} & {i // 2 for i in tuned.run["id"]}
    assert tuned.threshold == math.inf


def test_the_prompt_cache_what_if_matches_a_provider_that_caches(server, sdk):
    runs = []
    for cached in (0, 1500):
        server.reply = lambda call, cached=cached: Say("right", input=2000, output=100, cached=cached)
        runs.append(ek.run_eval(server.model(sdk, price=PRICE), items(3), cache=False, name=f"cached {cached}"))
    plain, real = runs
    forecast = costs.cache_prompt(plain, prefix_tokens=1500, hit_rate=1)
    assert list(costs.breakdown(forecast).iloc[0][PARTS]) == pytest.approx(list(costs.breakdown(real).iloc[0][PARTS]))
    assert list(costs.cache_prompt(real, prefix_tokens=1500, hit_rate=0.5)["cost"]) == pytest.approx(list(real["cost"]))
    # The baseline's own calls need no evidence, but another run's do.
    assert costs.frontier([plain, forecast]).choice == "cached 0 + prompt cache"
    assert costs.frontier([real, forecast]).table["verdict"].iloc[1] == "not shown"


def test_the_answer_cache_skips_tools_and_errors():
    run = recorded("a", ["right"] * 101 + [None], latency_s=np.arange(102) + 1.0)
    run["tools"] = ["", "[]"] * 50 + ['["look_up_order"]', ""]
    cached = costs.cache_answers(run, hit_rate=0.25, lookup_s=0)
    assert list(cached["cost"][99:101]) == [0.75, 1]
    assert (cached["latency_s"] == 0).sum() == 25
    assert cached["latency_s"][:100].mean() == pytest.approx(0.75 * 50.5, rel=0.01)
    assert cached["ok"].equals(run["ok"])
    assert run["cost"][0] == 1


def test_repeat_rate():
    assert costs.repeat_rate(["Hours?", " hours? ", "送料は５円？", "送料は5円?", None, None, "", "Other"]) == 2 / 8
    times = ["2026-03-01T10:10Z", "2026-03-01T09:00Z", "2026-03-01T18:50+09:00", "2026-03-01 10:20:00"]
    for given_times in (times, pd.Series(pd.to_datetime(times, utc=True, format="mixed"), index=[7, 7, 2, 1])):
        assert costs.repeat_rate(["a"] * 4, times=given_times, keep_for="1h") == 2 / 4


BAD = {
    "must be a DataFrame": lambda a, b: costs.breakdown(None),
    "no runs": lambda a, b: costs.latency([]),
    "no rows": lambda a, b: costs.breakdown(a[:0]),
    "Two runs are named 'a'": lambda a, b: costs.frontier([a, a]),
    "two runs share a name": lambda a, b: costs.frontier(pd.concat([b, b])),
    r"item 0 has '\$1'": lambda a, b: costs.breakdown(a.assign(cost="$1")),
    "item 0 has -1": lambda a, b: costs.breakdown(a.assign(cost=-1)),
    "not JSON": lambda a, b: costs.breakdown(a.assign(price="cheap")),
    "90% is 0.9": lambda a, b: costs.frontier([a, b], margin=2),
    "one of the runs: 'a', 'b'": lambda a, b: costs.frontier([a, b], baseline="c"),
    "tried must be": lambda a, b: costs.frontier([a, b], tried=0),
    "no item in common": lambda a, b: costs.frontier([a, b.assign(id=b["id"] + 9)]),
    "Nothing graded": lambda a, b: costs.frontier([a.assign(content="", ok=False), b]),
    "per_day must be": lambda a, b: costs.monthly(a, per_day=math.nan),
    "percentile must be": lambda a, b: costs.latency(a, percentiles=[950]),
    "No row is priced by 'typo'": lambda a, b: costs.reprice(a, {"typo": PRICE}),
    "maps a model's name": lambda a, b: costs.reprice(a, PRICE),
    "Reprice the recorded runs": lambda a, b: costs.reprice(costs.cache_answers(a, hit_rate=0.5), {"a": PRICE}),
    "repeats of 2": lambda a, b: costs.escalate(a, b[:2], length),
    "different checks": lambda a, b: costs.escalate(a, b.assign(checks='{"judge": {"settings": "1"}}'), length),
    "Expected one run": lambda a, b: costs.escalate(pd.concat([a, b]), b, length),
    "True or False, but gave 5": lambda a, b: costs.escalate(a, b, length),
    r"must take \(answer, item\)": lambda a, b: costs.escalate(a, b, lambda answer: True),
    "a number, but gave nan": lambda a, b: costs.tune_escalation(a, b, lambda answer, item: math.nan),
    "two different questions": lambda a, b: costs.tune_escalation(a[:1], b[:1], length),
    "too short": lambda a, b: costs.cache_prompt(a, prefix_tokens=300, hit_rate=1),
    "hit_rate must be": lambda a, b: costs.cache_answers(a, hit_rate=30),
    "column of questions": lambda a, b: costs.repeat_rate(a),
    "together": lambda a, b: costs.repeat_rate(["a"], keep_for="1h"),
    "with its unit": lambda a, b: costs.repeat_rate(["a"], times=["2026-03-01"], keep_for="60"),
    "time 1, '03/04/2026'": lambda a, b: costs.repeat_rate(["a"], times=["03/04/2026"], keep_for="1h"),
    "time 1, '1772355600'": lambda a, b: costs.repeat_rate(["a"], times=[1772355600], keep_for="1h"),
    "result of costs.frontier": lambda a, b: ek.plots.frontier(a),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_its_cause(message):
    with pytest.raises(ek.EvalkitError, match=message):
        BAD[message](passing("a", 3), passing("b", 3))


def test_names_stay_text_and_unknowns_are_said():
    name = "<img src=x> $a$"
    runs = [
        passing("base", 50),
        passing(name, 50, cost=0.5),
        passing("unpriced", 50, cost=math.nan, latency_s=math.nan),
    ]
    runs.append(recorded("down", [None] * 50))
    result = costs.frontier(runs, margin=0.2)
    widget = ek.widgets.frontier(result)
    figures = ek.plots.frontier(result).to_dict(), ek.plots.cost_breakdown(runs).to_dict()
    for shown in (result._repr_html_(), widget.text, *map(str, figures)):
        assert "&lt;img" in shown
        assert "<img" not in shown
        assert "$a$" not in shown
    assert "unpriced (cost unknown)" in str(figures[0])
    assert "  unknown" in figures[1]["data"][-1]["text"]
    assert "no answer" in str(result)


def test_a_crowded_figure_keeps_the_choice():
    run = passing("a", 30)
    result = costs.frontier({f"set-up {i}": run.assign(cost=30.0 - i) for i in range(25)}, margin=0.5)
    figure = ek.plots.frontier(result)
    assert "18 of 25" in figure.layout.title.text
    assert {"set-up 0", "set-up 24"} < {trace.name for trace in figure.data}


def test_rewordings_in_a_cluster_show_no_more_than_one_question():
    runs = [passing("base", 400), passing("cheap", 400, cost=0.25)]
    assert costs.frontier(runs).choice == "cheap"
    few = costs.frontier([passing("base", 20), passing("cheap", 20, cost=0.25)])
    clustered = costs.frontier([run.assign(cluster=[n // 20 for n in range(400)]) for run in runs])
    assert clustered.choice is None
    columns = ["low", "at_least", "worst_case"]
    assert clustered.table[columns].to_numpy() == pytest.approx(few.table[columns].to_numpy())
