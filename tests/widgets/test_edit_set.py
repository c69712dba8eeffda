import json
import subprocess
from pathlib import Path

import pytest

import evalkit as ek

ITEMS = [
    {"id": "a", "question": "Returns?", "must": [["14 days", "two weeks"]], "level": 2, "docs": ["x"]},
    {"id": "b", "question": "A draft"},
]


@pytest.fixture
def editor():
    ek.save_set(ITEMS, "set.jsonl")
    return ek.widgets.edit_set("set.jsonl")


def marks(editor):
    return [row["mark"] for row in editor.view["rows"]]


def attempt(editor, answer, **parts):
    editor.act("set", answer=answer, **parts)
    editor.act("try", key=editor.view["open"])


def test_edit_try_add_and_save(editor):
    assert marks(editor) == ["", "no check"]
    editor.act("open", key="b")
    attempt(editor, "Anything")
    assert "Nothing checks this item yet" in editor.view["verdict"]
    editor.act("edit", key="b", field="must", text="5,000 | <b>")
    attempt(editor, "5000")
    assert "missing &quot;&lt;b&gt;&quot;" in editor.view["verdict"]
    editor.act("edit", key="a", field="level (json)", text="3")
    editor.act("add", key="c")
    editor.act("edit", key="c", field="question", text="New?")
    editor.act("add", key="d")  # left blank, so not saved
    editor.act("save")
    first, second, third = ek.load_set("set.jsonl")
    assert [first, second] == [ITEMS[0] | {"level": 3}, ITEMS[1] | {"must": ["5,000", "<b>"]}]
    assert third["question"] == "New?"
    assert editor.view["status"] == "Saved 3 items to set.jsonl."
    editor.act("remove", key="a")
    editor.act("save")
    editor.act("open", key="a")  # a click on the row, made before it went
    assert ek.load_set("set.jsonl") == editor.items == [second, third]
    assert not editor.problem


@pytest.mark.parametrize(("text", "phrase"), [('["no, never"]', "no, never"), ("5,000 yen", "5,000 yen")])
def test_one_banned_phrase_with_a_comma_can_be_saved(editor, text, phrase):
    editor.act("edit", key="b", field="must_not", text=text)
    editor.act("save")
    assert ek.load_set("set.jsonl")[1]["must_not"] == [phrase]


def test_the_runs_checks_grade_a_draft():
    editor = ek.widgets.edit_set(ITEMS[1:], checks=[lambda answer, item: answer == "yes"])
    attempt(editor, "yes")
    assert "Passes" in editor.view["verdict"]
    editor.act("save")
    assert "Type a file name" in editor.problem


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("must", '["half'),
        ("id", "a"),
        ("question", ""),
        ("must_not", "guarantee; promise"),
        ("must_not", "guarantee, promise"),
        ("must_not", "保証、約束"),
        ("checks", "no_promisses"),
    ],
)
def test_an_unfinished_edit_blocks_saving_and_is_kept(editor, field, text):
    editor.act("edit", key="b", field=field, text=text)
    editor.act("save")
    assert editor.problem
    assert ek.load_set("set.jsonl") == ITEMS
    again = ek.widgets.edit_set("set.jsonl")
    again.act("open", key="b")
    assert marks(again) == ["", "to fix"]
    assert again.view["edits"]["b"]["typed"] == {field: text}
    again.act("undo", key="b")
    assert ek.widgets.edit_set("set.jsonl").items == ITEMS


def test_a_save_keeps_what_changed_in_the_file_meanwhile(editor):
    editor.act("edit", key="b", field="must", text="mine")
    theirs = [ITEMS[0], ITEMS[1] | {"must_not": ["theirs"]}]
    ek.save_set(theirs, "set.jsonl")
    editor.act("save")
    assert ek.load_set("set.jsonl")[1] == theirs[1] | {"must": ["mine"]}


def test_text_written_elsewhere_is_shown_before_it_is_replaced(editor):
    editor.act("edit", key="b", field="must", text="mine")
    theirs = [ITEMS[0], ITEMS[1] | {"must": ["theirs"]}]
    ek.save_set(theirs, "set.jsonl")
    editor.act("save")
    assert "changed elsewhere" in editor.problem
    assert "must: theirs" in editor.view["warning"]
    assert ek.load_set("set.jsonl") == theirs
    editor.act("save")
    assert ek.load_set("set.jsonl")[1]["must"] == ["mine"]


def test_undo_brings_back_a_removed_item_and_then_the_other_editors_text(editor):
    ek.widgets.edit_set("set.jsonl").act("edit", key="b", field="must", text="theirs")
    editor.act("edit", key="b", field="must", text="mine")
    editor.act("remove", key="b")
    for text in ("mine", "theirs"):
        editor.act("undo", key="b")
        assert editor.items[1]["must"] == [text]


def test_a_second_name_gets_a_copy_and_the_edits_stay(editor):
    for text in ("one", "two"):
        editor.act("edit", key="b", field="must", text=text)
        editor.act("set", path="copy.csv")
        editor.act("save")
        assert "That is a copy" in editor.view["status"]
        editor = ek.widgets.edit_set("set.jsonl")
        assert editor.items[1]["must"] == ek.load_set("copy.csv")[1]["must"] == [text]
    assert ek.load_set("set.jsonl") == ITEMS


def test_another_file_is_never_replaced():
    Path("other.csv").write_text("not,a,set")
    editor = ek.widgets.edit_set(ITEMS, path="other.csv")
    editor.act("save")
    assert editor.problem
    assert Path("other.csv").read_text() == "not,a,set"
    editor.act("set", path="new.csv")
    editor.act("save")
    editor.act("edit", key="b", field="must", text="x")
    editor.act("save")
    assert not editor.problem
    assert ek.load_set("new.csv")[1]["must"] == ["x"]


def test_comments_that_saving_drops_stay_in_a_backup():
    Path("set.yaml").write_text("# Ask before changing\n- question: A\n")
    editor = ek.widgets.edit_set("set.yaml")
    editor.act("save")
    assert Path("set.bak.yaml").read_text().startswith("# Ask")
    assert "kept as set.bak.yaml" in editor.view["status"]


@pytest.mark.parametrize(("path", "typed"), [("new.csv", "new.csv"), (None, "typed.jsonl"), ("new.csv", "typed.jsonl")])
def test_running_the_cell_again_shows_saved_work_and_saves(path, typed):
    editor = ek.widgets.edit_set(ITEMS, path=path)
    assert editor.view["status"] == "2 items not saved to a file yet"
    editor.act("edit", key="b", field="question", text="Reworded")
    editor.act("remove", key="a")
    editor.act("set", path=typed)
    editor.act("save")
    again = ek.widgets.edit_set(ITEMS, path=path)
    assert again.items == [{"id": "b", "question": "Reworded"}]
    again.act("edit", key="b", field="must", text="tea")
    again.act("save")
    assert not again.problem
    assert ek.load_set(typed) == [{"id": "b", "question": "Reworded", "must": ["tea"]}]
    Path(typed).unlink()
    assert ek.widgets.edit_set(ITEMS, path=path).items == ITEMS


def test_new_drafts_join_the_set_that_is_already_there(editor):
    again = ek.widgets.edit_set([ITEMS[1], {"id": "a", "question": "Another?"}], path="set.jsonl")
    assert again.view["status"] == "Opened the 2 items saved in set.jsonl. 1 item not saved to a file yet."
    again.act("save")
    assert ek.load_set("set.jsonl") == [*ITEMS, {"id": "a-2", "question": "Another?"}]


@pytest.mark.parametrize("change", [{"answer": "No."}, {"tools": "hand_off"}, {"sources": "faq"}])
def test_a_verdict_goes_when_what_was_tried_changes(editor, change):
    attempt(editor, "14 days")
    assert "Passes" in editor.view["verdict"]
    editor.act("set", **change)
    assert not editor.view["verdict"]


@pytest.mark.parametrize(
    ("tools", "sources", "verdict"),
    [
        ("", "", "Fails"),
        ("greet, look_up", "faq | Returns take 14 days, or so.", "Passes"),
        ('[{"name": "look_up", "arguments": {"order": 7}}]', '{"faq": "Hello", "terms": "14 days"}', "Passes"),
        ("look_up", "[1] One source, as cited", "Fails"),
    ],
)
def test_an_answer_is_tried_with_its_tools_and_sources(tools, sources, verdict):
    def grounded(answer, item):
        reply = ek.reply_of(answer)
        return "look_up" in reply.tool_names and len(reply.passages) == 2

    editor = ek.widgets.edit_set(ITEMS[1:], checks=[grounded])
    attempt(editor, "Yes", tools=tools, sources=sources)
    assert verdict in editor.view["verdict"]
    attempt(editor, "Yes", tools='[{"name": ')
    assert "not valid JSON" in editor.problem
    assert not editor.view["verdict"]


def test_a_large_set_makes_a_small_widget():
    editor = ek.widgets.edit_set([{"id": n, "question": f"Question {n} " * 50} for n in range(3000)])
    assert len(json.dumps(editor.view)) < 5000
    assert len(editor.originals) == 12
    editor.act("set", page=1)
    assert editor.view["range"] == "13–24 of 3,000"
    editor.act("set", search="QUESTION 2999")
    assert [row["id"] for row in editor.view["rows"]] == ["2999"]


def test_unsaved_edits_stay_out_of_git():
    subprocess.run(["git", "init", "-q"], check=True)
    ek.widgets.edit_set([{"id": "a", "question": "?"}]).act("edit", key="a", field="must", text="private")
    assert b"private" in Path(".evalkit/store.sqlite").read_bytes()
    assert ".evalkit" not in subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True)
