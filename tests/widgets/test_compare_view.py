import itertools
import re

import pandas as pd
from support.runs import eval_set, run_of

import evalkit as ek


def ids(view, **chosen):
    view.act("set", **{"show": "all", "where": "", "search": "", "sort": "", **chosen})
    assert view.problem == ""
    return view.filtered.id.tolist()


def test_the_widget_filters_sorts_and_pages():
    view = ek.widgets.compare(
        {"old": run_of("fp" + "p" * 23), "new": run_of("pfe" + "p" * 22), "third": run_of("f" + "p" * 19)}
    )
    assert view.filtered.id[:3].tolist() == ["i1", "i2", "i0"]
    assert view.body["range"] == "1–10 of 25"
    assert (ids(view, show="errors"), ids(view, show="improved")) == (["i2"], ["i0"])
    assert ids(view, search="ＣＯＦＦＥＥ") == ["i1", "i0"]
    assert ids(view, show="regressed", where="half = 1") == ["i1"]
    assert ids(view, sort="id") == [f"i{k}" for k in range(25)]
    view.act("turn", step=9)
    assert view.body["range"] == "21–25 of 25"
    assert "not in this run" in view.body["items"][0]
    view.act("pick", baseline="new")
    assert (view.head["shown"], view.comparison.regressed) == (["new", "old", "third"], ["i0"])
    view.act("set", where="nonsense")
    assert "nonsense" in view.problem
    view.act("pick", drop="third")
    assert view.problem == ""
    assert view.head["shown"] == ["new", "old"]


def test_filters_and_search_take_in_every_run_repeat_and_reason():
    def judged(answer, item):
        return ek.Outcome(True, score=len(answer), reason="Too terse." if item["id"] == "i3" else "")

    runs = {"a": run_of("pppp", checks=[judged]), "b": run_of("pppp", checks=[judged])}
    view = ek.widgets.compare(runs | {"c": run_of("ppepp", "qfppp", checks=[judged])})
    assert (ids(view, show="regressed"), ids(view, show="errors")) == (["i1"], ["i2"])
    assert (ids(view, show="unchanged"), ids(view, show="added")) == (["i0", "i3"], ["i4"])
    assert view.filtered.change_c.tolist() == ["added"]
    found = [ids(view, search=words) for words in ("coffee", "rude", "no answer", "too terse")]
    assert found == [["i1"], ["i0"], ["i2"], ["i3"]]
    assert ids(view, where="judged rose", sort="judged: rose most") == ["i0", "i1"]
    ids(view, show="regressed", where="half = 1")
    assert "c: regressed" in view.body["items"][0]
    view.act("pick", baseline="c")
    assert view.head["shown"] == ["c", "b", "a"]
    assert (view.values["show"], view.values["where"]) == ("regressed", "half = 1")


def test_a_wrong_answer_is_failing_though_another_repeat_is_an_error():
    old, new = run_of("pppp", "pppp"), run_of("feep", "efpp")
    view = ek.widgets.compare(old, new)
    assert sorted(ids(view, show="failing")) == ["i0", "i1"]
    assert sorted(ids(view, show="errors")) == ["i0", "i1", "i2"]
    assert ">failed 2</button>" in ek.report(new, path="report.html").read_text("utf-8")


def scored(*repeats):
    """A run in which everything passes, from a list of the items' scores for each repeat."""
    rows = [
        {"id": f"i{k}", "repeat": r, "answer": f"tea {score}"}
        for r, row in enumerate(repeats)
        for k, score in enumerate(row)
    ]
    check = ek.as_check(lambda answer, _: ek.Outcome(True, score=float(answer.split()[1])), name="<points>")
    return ek.run_eval(pd.DataFrame(rows), eval_set(len(repeats[0])), checks=[check])


def test_a_worse_score_leads_to_the_answers_that_fell():
    old, new = scored([1240] * 30), scored([1240] * 5 + [1200 - k for k in range(25)])
    view = ek.widgets.compare(old, new)
    assert ids(view, show="<points> fell") == [f"i{k}" for k in range(29, 4, -1)]
    page = ek.report(new, old, path="report.html").read_text("utf-8")
    assert "&lt;points&gt; fell 25</button>" in page
    assert page.index("1,240 → 1,176") < page.index(">i0<")
    assert "e+03" not in page


def test_the_same_scores_in_another_order_neither_fell_nor_rose():
    scores = [0.1, 0.7, 0.2, 0.3]
    orders = list(itertools.permutations(scores))
    view = ek.widgets.compare(scored(*([score] * 24 for score in scores)), scored(*zip(*orders, strict=True)))
    assert ids(view, where="<points> fell") == ids(view, where="<points> rose") == []


def test_a_list_is_filtered_by_each_of_its_entries():
    tags = [["smoke", "返品"], "smoke | slow", ["slow"], None] * 2
    run = run_of("p" * 8, items=[item | {"tags": cell} for item, cell in zip(eval_set(8), tags, strict=True)])
    view = ek.widgets.compare(run, run)
    assert view.head["where"][2:] == ["tags = slow", "tags = smoke", "tags = 返品"]
    assert ids(view, where="tags = smoke") == ["i0", "i1", "i4", "i5"]


def test_the_record_marks_the_wrong_call_and_the_relevant_passage():
    wanted = [{"name": "find", "arguments": {"order": 7}}, {"name": "cancel", "arguments": {"order": 7}}]
    reply = ek.Reply(
        "Done", tools=[wanted[0], {"name": "cancel", "arguments": {"order": 8}}], sources={"a": "A", "b": "B"}
    )
    item = {"id": "x", "question": "?", "expected_tools": wanted, "relevant": "b"}
    run = ek.run_eval({"x": reply}, [item], checks=[ek.rules.tool_calls()])
    view = ek.widgets.compare(run, run)
    view.on_toggle(0)
    marked = re.findall(r'ek-marked \w+">(.*?)</b>', view.body["items"][0])
    assert [re.sub("<[^>]+>", "", each) for each in marked] == ["✓ relevant b", "✗ order is 8, expected 7cancel"] * 2
    assert "ek-marked" not in ek.widgets.label(run).view["card"]


def test_the_metadata_filter_offers_groups_and_never_answers():
    sheet = [item | {"old": "yes", "new": ["yes", "no"][item["half"]], "remark": item["id"]} for item in eval_set(8)]
    runs = {name: ek.run_eval({item["id"]: item[name] for item in sheet}, sheet) for name in ("old", "new")}
    assert ek.widgets.compare(runs).head["where"] == ["half = 0", "half = 1"]


def test_the_widget_opens_on_the_history_and_shows_the_whole_record(server):
    items = [{"id": "a", "question": "送料は550円ですか", "tone": "kind", "must": "550円"}]
    for prompt, text in (
        ("Be {{ tone }}: {{ question }}", "送料は550円です"),
        ("Be brief: {{ question }}", "送料は無料です"),
    ):
        server.reply = lambda call, text=text: text
        ek.run_eval(server.model(prompt=prompt), items, repeats=2)
    view = ek.widgets.compare()
    view.on_toggle(0)
    assert "<ins>brief</ins>" in view.head["top"]
    for part in ("送料は<ins>無料</ins>です", "Be kind: 送料は", "reply 2 of 2", "output_tokens"):
        assert part in view.body["items"][0]
    assert "1 regressed: a" in view._repr_mimebundle_()[0]["text/plain"]
    assert list(ek.plots.trend().data[0].y) == [1, 0]


def test_frames_made_by_hand_show_whatever_their_cells_hold():
    old = pd.DataFrame({"id": [1, 2], "ok": True, "topics": [["x"], ["y"]], "tools": "[oops", "question": '[{"'})
    view = ek.widgets.compare(old, old.assign(id=["1", "2"], ok=[True, False]))
    view.on_toggle(0)
    assert ids(view, search="oops") == ["2", "1"]
    assert "[oops" in view.body["items"][0]
