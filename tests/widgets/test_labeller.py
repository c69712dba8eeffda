import pytest
from PIL import Image
from support.runs import eval_set, run_of

import evalkit as ek
from evalkit.engine.data._as_check import digest
from evalkit.engine.store._labels import LabelLog


def mark(widget, *labels, **typed):
    for label in labels:
        widget.act("mark", place=widget.view["place"], label=label, **typed)
        assert widget.problem == ""


def test_labels_are_blind_on_disk_at_once_undoable_and_tied_to_the_text(tmp_path):
    scores = {"i0": 0.9, "i1": 0.2, "i2": 0.7}
    judge = ek.as_check(
        lambda _, item: ek.Outcome(scores[item["id"]] > 0.5, score=scores[item["id"]], reason="So."), name="judge"
    )
    run = run_of("ppp", checks=[judge])
    widget = ek.widgets.label(run)
    assert "So." not in str(widget.get_state()["view"])
    mark(widget, "pass", "pass", "fail", note="hm")
    widget.act("undo")
    assert ek.load_labels("labels.jsonl")[["label", "note"]].to_numpy().tolist() == [[True, "hm"]] * 2
    with (tmp_path / "labels.jsonl").open("a") as file:
        file.write('{"id": "i')  # as a crash would leave it
    again = ek.widgets.label(run)
    assert again.view["done"] == 2
    mark(again, "fail")
    assert "The judge said" in again.view["last"]
    assert len(ek.calibrate(run, again.labels).table) == 3
    run.loc[0, "answer"] = "changed"
    assert ek.widgets.label(run).view["done"] == 2
    assert "1 label left out" in str(ek.calibrate(run, again.labels))


def test_skipped_answers_are_not_counted_and_come_back_in_turn():
    run = run_of("p" * 8)
    widget = ek.widgets.label(run)
    mark(widget, "pass", "fail", *["skip"] * 6)
    assert (widget.view["count"], widget.view["place"]) == ("2 of 8 labelled, 6 skipped", 2)
    mark(widget, "skip", "pass")
    for each in (widget, ek.widgets.label(run)):
        assert (each.view["count"], each.view["place"]) == ("3 of 8 labelled, 5 skipped", 4)
    widget.act("undo")
    assert (widget.view["count"], widget.view["place"]) == ("2 of 8 labelled, 6 skipped", 3)
    mark(widget, *["pass"] * 6)
    assert "All labelled" in widget.view["card"]


def test_each_reviewer_has_their_own_progress_and_undo(monkeypatch):
    monkeypatch.setenv("LOGNAME", "aya")
    run = run_of("pppp")
    ours, theirs = ek.widgets.label(run), ek.widgets.label(run)
    mark(ours, "pass", "pass")
    theirs.act("undo")
    theirs.act("mark", place=0, label="fail")
    assert "your own reviewer=" in theirs.problem
    theirs = ek.widgets.label(run, reviewer="ben")
    assert theirs.view["done"] == 0
    mark(theirs, "fail")
    ours.act("undo")
    assert ours.labels[["reviewer", "label"]].to_numpy().tolist() == [["aya", True], ["ben", False]]


def test_failures_alone_are_walked_and_tagged():
    run = run_of("pfsep", "ppsef")
    widget = ek.widgets.label(run, failures=True)
    assert widget.view["total"] == 3
    assert all(part in widget.view["card"] for part in ("half", "Why it failed"))
    mark(widget, "fail", tags="wrong drink, curt")
    mark(widget, "fail", "fail", tags="rude", note="hm")
    assert widget.view["tags"] == ["wrong drink", "curt", "rude"]
    widget.act("undo")
    assert (widget.values["tags"], widget.values["note"]) == ("rude", "hm")
    widget.rename_tag("rude", "curt")
    assert widget.view["tags"] == ["wrong drink", "curt"]
    assert widget.labels.tags.tolist() == [["wrong drink", "curt"], ["curt"]]
    assert set(widget.labels.sampled) == {"failures"}
    assert widget.values["tags"] == "curt"


@pytest.mark.parametrize(("letters", "failures"), [("pe", True), ("ee", False)])
def test_a_run_with_nothing_to_label_gets_a_notice(letters, failures):
    widget = ek.widgets.label(run_of(letters), failures=failures)
    mark(widget, "pass")
    widget.act("step", step=-1)
    assert "Nothing to label" in widget.view["card"]
    assert (widget.problem, len(widget.labels)) == ("", 0)


def agent_run(*tools, call_id="c1", **more):
    calls = [{"id": call_id + name, "function": {"name": name, "arguments": "{}"}} for name in tools]
    steps = [{"role": "assistant", "tool_calls": calls}] if calls else []
    reply = ek.Reply(messages=[*steps, {"role": "assistant", "content": "tea"}], **more)
    return ek.run_eval({"i0": reply}, eval_set(1))


def test_a_label_belongs_to_the_whole_reply():
    runs = [run_of("p"), agent_run("cancel"), agent_run("ask", "cancel"), agent_run("cancel", sources=["faq"])]
    for run in runs:
        widget = ek.widgets.label(run)
        assert widget.view["done"] == 0
        mark(widget, "pass" if run is runs[2] else "fail")
    ek.save_run(runs[2], "run.jsonl")
    for same in (ek.load_run("run.jsonl"), agent_run("ask", "cancel", call_id="other", cost=1)):
        audit = ek.calibrate(same, widget.labels, check=None)
        assert audit.table.label.tolist() == [True]
        assert "3 labels left out" in str(audit)


def test_a_label_holds_for_its_picture_alone():
    runs = []
    for colour in ("white", "black"):
        Image.new("RGB", (2, 2), colour).save("photo.png")
        runs.append(ek.run_eval({"i0": "tea"}, [eval_set(1)[0] | {"image": "photo.png"}]))
    mark(ek.widgets.label(runs[0]), "pass")
    assert [ek.widgets.label(run).view["done"] for run in runs] == [1, 0]
    in_workbook = ek.load_labels(ek.report(runs[0], path="review.xlsx"))
    assert list(in_workbook.answer_hash) == list(ek.load_labels("labels.jsonl").answer_hash)


def test_a_label_in_a_workbook_belongs_to_the_whole_reply():
    hasty, careful = agent_run("cancel"), agent_run("ask", "cancel")
    labels = ek.load_labels(ek.report(hasty, careful, path="review.xlsx")).assign(label=False)
    assert len(ek.calibrate(hasty, labels, check=None).table) == 1
    with pytest.raises(ek.EvalkitError, match="1 label left out"):
        ek.calibrate(careful, labels, check=None)


def test_a_label_of_the_text_alone_counts_and_can_be_corrected():
    run = agent_run("cancel")
    for name in ("aya", "ben"):
        LabelLog("labels.jsonl").add("i0", digest("tea"), "pass", reviewer=name, note="Fine")
    widget = ek.widgets.label(run, reviewer="aya")
    assert widget.view["done"] == 1
    widget.act("step", step=-1)
    assert "labelled this one pass" in widget.view["card"]
    mark(widget, "fail", tags="hasty")
    assert widget.labels[["reviewer", "label", "note"]].to_numpy().tolist() == [
        ["ben", True, "Fine"],
        ["aya", False, "Fine"],
    ]
    assert ek.calibrate(None, widget.labels).reviewer_agreement == 0
    assert ek.judging.failure_modes(widget.labels).loc["hasty", "of"] == 1


@pytest.mark.parametrize(("given", "name"), [(None, "aya"), (" ", "aya"), (" ben ", "ben")])
def test_the_reviewer_is_the_name_given_or_the_login(monkeypatch, given, name):
    monkeypatch.setenv("LOGNAME", "aya")
    widget = ek.widgets.label(run_of("pp"), reviewer=given)
    mark(widget, "pass")
    assert [widget.view["reviewer"], *widget.labels.reviewer] == [name, name]


def test_labels_from_before_reviewers_were_named_still_count(tmp_path):
    run = run_of("pp")
    mark(ek.widgets.label(run, "new.jsonl"), "pass")
    old = ek.load_labels("new.jsonl")[["id", "label", "answer_hash"]].assign(label="pass", answer_hash=digest("tea"))
    (tmp_path / "labels.jsonl").write_text('{"evalkit_labels": 1}\n' + old.to_json(orient="records", lines=True))
    assert ek.widgets.label(run).view["count"] == "1 of 2 labelled (1 label with no reviewer's name)"


def test_a_file_that_is_something_else_is_refused():
    ek.save_set(eval_set(1), "set.jsonl")
    with pytest.raises(ek.EvalkitError, match="not a labels file"):
        ek.widgets.label(run_of("p"), "set.jsonl")
