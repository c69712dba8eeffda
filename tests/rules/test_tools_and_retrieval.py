import itertools
import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


FIND, REFUND = call("find", order="KL-1"), call("refund", order="KL-1", items=[{"sku": "a", "n": 2}])


def why(made, wanted, **options):
    result = ek.check(ek.Reply("a", tools=made), {"expected_tools": wanted}, [ek.rules.tool_calls(**options)])
    assert result["ok"] == (result["reason"] == "")
    return result["reason"]


@pytest.mark.parametrize(
    ("made", "wanted", "options", "reason"),
    [
        ([REFUND, FIND], [FIND, REFUND], {}, ""),
        ([REFUND, FIND], [FIND, REFUND], {"order": "exact"}, "call 1 (refund): made too early"),
        ([REFUND, FIND], [FIND, REFUND], {"order": "exact", "extra": True}, "call 1 (refund): made too early"),
        ([FIND, "log", REFUND], [FIND, REFUND], {"order": "exact", "extra": True}, ""),
        ([FIND, REFUND], [REFUND], {}, "call 1 (find): not expected"),
        ([FIND, REFUND], [REFUND, "log"], {"only": "refund"}, ""),
        ([REFUND, REFUND], [REFUND], {}, "call 2 (refund): not expected"),
        ([FIND], [FIND, FIND], {}, 'did not call find again, with {"order": "KL-1"}'),
        ([FIND], "refund", {}, "did not call refund (it called find)"),
        ([], [], {}, ""),
        ([FIND], [], {"extra": True}, "call 1 (find): not expected"),
        ([FIND, call("find", order="KL-2")], ["find", FIND], {}, ""),
        ([call("find", order="kl-1")], [FIND], {}, 'call 1 (find): order is "kl-1", expected "KL-1"'),
        ([call("find", order="KL-1", all=True)], [FIND], {}, "call 1 (find): all is true, expected absent"),
        ([call("find", order="KL-1", all=None)], [FIND], {}, ""),
        ([call("find", order="KL-1", all=True)], [FIND], {"other_arguments": True}, ""),
        ([call("f", n=2, m=1)], [call("f", n=1)], {"other_arguments": True}, "call 1 (f): n is 2, expected 1"),
        (
            [call("f", n=1, m=1, k=0), call("f", n=1, m=2)],
            [call("f", n=1), call("f", n=1, m=1)],
            {"other_arguments": True},
            "",
        ),
        ([call("f", n=True)], [call("f", n=1)], {}, "call 1 (f): n is true, expected 1"),
        ([call("f", n=5.0)], [call("f", n=5)], {}, ""),
        (
            [call("refund", order="KL-1", items=[{"sku": "a", "n": 3}])],
            [REFUND],
            {},
            "call 1 (refund): items.0.n is 3, expected 2",
        ),
    ],
)
def test_tool_calls(made, wanted, options, reason):
    assert why(made, wanted, **options) == reason


@pytest.mark.parametrize("nested", [False, True])
def test_an_only_that_leaves_no_expected_call_is_refused_before_any_call(nested):
    def run(only):
        check = ek.rules.tool_calls(only=only)
        return ek.run_eval(agent, items, checks=[ek.rules.any_of(check, "json") if nested else check])

    def agent(item):
        asked.append(item["id"])
        return ek.Reply("Done.", tools=[call("refund", amount=1200)] if item["id"] == 1 else [])

    asked, items = [], [{"id": 1, "question": "?", "expected_tools": [call("refund", amount=120)]}]
    items += [{"id": 2, "question": "?", "expected_tools": [FIND]}]
    with pytest.raises(ek.EvalkitError, match="only= names refnud.*find.*refund"):
        run("refnud")
    assert not asked
    assert list(run("refund").ok) == [False, True]


some_calls = st.builds(call, st.sampled_from("ab"), n=st.integers(0, 1))


@given(st.lists(some_calls, max_size=4), st.lists(some_calls | st.sampled_from("ab"), min_size=1, max_size=3))
def test_tool_calls_agrees_with_trying_every_pairing(made, wanted):
    for order, extra in itertools.product(("any", "exact"), (False, True)):
        pick = itertools.permutations if order == "any" else itertools.combinations
        fits = any(all(w in (m, m["name"]) for m, w in zip(c, wanted, strict=True)) for c in pick(made, len(wanted)))
        assert (why(made, wanted, order=order, extra=extra) == "") == (fits and (extra or len(made) == len(wanted)))


@pytest.mark.parametrize("suffix", ["csv", "yaml", "xlsx", "jsonl"])
def test_expected_tools_and_relevant_come_from_any_file(suffix):
    items = [
        {"id": "a", "question": "?", "expected_tools": [REFUND], "relevant": {"7": 2, "b": 1}},
        {"id": "b", "question": "?", "expected_tools": [], "relevant": [7]},
    ]
    ek.save_set(items, f"set.{suffix}")
    answers = dict.fromkeys("ab", ek.Reply("a", tools=[REFUND], sources=[7]))
    run = ek.run_eval(answers, ek.load_set(f"set.{suffix}"), checks=["tool_calls", "retrieval"])
    assert (run.failed.tolist(), run.score_retrieval_recall.tolist()) == (["", "tool_calls"], [0.5, 1])


def test_one_call_with_its_arguments():
    reply = ek.Reply("a", tools=[FIND, REFUND])
    right, wrong = call("refund", order="KL-1"), call("refund", order="KL-2")
    assert ek.rules.tool_called(right)(reply)
    assert ek.rules.tool_called(wrong)(reply).reason == 'called refund, but order is "KL-1", expected "KL-2"'
    assert ek.rules.tool_not_called(wrong)(reply)
    assert not ek.rules.tool_not_called(wrong)(ek.Reply("a", tools=["refund"]))
    assert not ek.rules.tool_not_called([wrong, right])(reply)
    assert [ek.check(reply, {"checks": [{"tool_called": one}]})["ok"] for one in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"expected_tools": [{"name": "find", "order": "KL-1"}], "checks": "tool_calls"}, "Put them in 'arguments'"),
        ({"must": "a", "checks": "tool_calls"}, "needs the item's 'expected_tools'"),
        ({"checks": {"tool_calls": {"order": "strict"}}}, "'any' or 'exact'"),
        ({"relevant": {"a": "high"}, "checks": "retrieval"}, "maps each id to a number"),
        ({"relevant": {"a": 0}, "checks": "retrieval"}, "at least one id"),
        ({"checks": {"retrieval": 0}}, "integer"),
    ],
)
def test_what_cannot_be_graded_is_refused(item, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.check("a", item)


def test_tau_benchs_figures_are_reproduced(shared):
    trials = pd.read_json(shared / "realdata/taubench/gpt-4o-airline.jsonl", lines=True)
    trials = trials.rename(columns={"task_id": "id", "trial": "repeat", "traj": "answer", "instruction": "question"})
    tasks = trials.drop_duplicates("id").rename(columns={"actions": "expected_tools"})
    writing = ["book_reservation", "cancel_reservation", "send_certificate"]
    writing += [f"update_reservation_{part}" for part in ("flights", "baggages", "passengers")]
    checks = [ek.rules.tool_calls(only=writing), ek.rules.tool_not_called("cancel_reservation")]
    run = ek.run_eval(trials, tasks[["id", "question", "expected_tools"]], checks=checks)
    assert (len(run), run.score_tool_calls.sum(), (run.score_tool_not_called == 0).sum()) == (200, 77, 46)
    assert sum(len(json.loads(tools or "[]")) for tools in run.tools) == 1164


def scores(sources, relevant, k):
    result = ek.check(ek.Reply("a", sources=sources), {"relevant": relevant}, [ek.rules.retrieval(k)])
    return [result["ok"], *(result[f"score_retrieval_{name}"] for name in ("recall", "precision", "mrr", "ndcg"))]


def test_retrieval_scores():
    ndcg = (1 / math.log2(3) + 3 / 2) / (3 + 2 / math.log2(3) + 1 / 2)
    graded = {"a": 3, "b": 1, "c": 2, "x": 0, "y": -1}
    assert scores(["x", "b", "a", "c"], graded, 3) == pytest.approx([True, 2 / 3, 2 / 3, 1 / 2, ndcg])
    assert scores(["a", "a", "a"], ["a", "b"], 3)[:3] == [True, 1 / 2, 1 / 3]
    assert scores(["x", "a"], "a", 1) == scores([], "a", 1) == [False, 0, 0, 0, 0]
    assert scores(["Some other text.", "The right text."], ["The right text."], 2)[3] == 1 / 2


@pytest.mark.parametrize(("answer", "message"), [("a", "does not report"), (ek.Reply("a", sources=["A b."]), "no ids")])
def test_retrieval_that_cannot_be_scored_is_an_error(answer, message):
    assert message in ek.check(answer, {"relevant": "a"}, [ek.rules.retrieval()])["error"]


def test_trec_evals_figures_are_reproduced(shared):
    folder = shared / "realdata/trec"
    qrels = pd.read_csv(folder / "qrels.test", sep=r"\s+", names=["id", "_", "doc", "grade"])
    found = pd.read_csv(folder / "results.test", sep=r"\s+", names=["id", "_", "doc", "rank", "score", "tag"])
    found = found.sort_values(["score", "doc"], ascending=False)
    answers = {key: ek.Reply(sources=rows.doc) for key, rows in found.groupby("id")}
    items = [
        {"id": key, "question": "?", "relevant": rows.set_index("doc").grade.to_dict()}
        for key, rows in qrels.groupby("id")
    ]
    published = {
        5: {"precision": 0.2667, "recall": 0.0173, "ndcg": 0.2768},
        10: {"precision": 0.3, "recall": 0.0317, "ndcg": 0.3016},
        100: {"recall": 0.498, "ndcg": 0.3916},
        1000: {"mrr": 0.4064},
    }
    for k, figures in published.items():
        run = ek.run_eval(answers, items, checks=[ek.rules.retrieval(k)])
        assert {name: round(run[f"score_retrieval_{name}"].mean(), 4) for name in figures} == figures


@given(st.lists(st.sampled_from([1, 2, True, "a", [1], {"b": 1}]), max_size=8), st.randoms(use_true_random=False))
def test_calls_match_in_any_order_and_one_other_argument_fails(values, random):
    wanted = [{"name": "f", "arguments": {"x": value, "y": 1}} for value in values]
    made = [
        {"name": "f", "arguments": {"z": None, "y": 1.0, "x": value}} for value in random.sample(values, len(values))
    ]
    assert ek.check(ek.Reply("a", tools=made), {"expected_tools": wanted}, ["tool_calls"])["ok"]
    if made:
        made[0]["arguments"]["y"] = True
        assert ek.check(ek.Reply("a", tools=made), {"expected_tools": wanted}, ["tool_calls"])["failed"] == "tool_calls"
