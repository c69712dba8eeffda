from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek

ODD = ["007", "=1+1", " spaced ", "two\r\nlines", "[1] or [2]?", "(empty)", "", "送料は？", '{"a": 1}', "a | b", "1.50"]
QUESTIONS = [*ODD, [{"role": "user", "content": "Hi"}]]


def sheet(questions, **fields):
    return [{"id": number, "question": question, **fields} for number, question in enumerate(questions, 1)]


def type_into(editor, row, text, field="must"):
    editor.act("edit", key=editor.view["rows"][row]["key"], field=field, text=text)


@settings(max_examples=15)
@given(
    uploads=st.lists(st.lists(st.sampled_from(range(len(QUESTIONS))), min_size=1, unique=True), min_size=2, max_size=3),
    suffix=st.sampled_from(["csv", "jsonl"]),
)
def test_checks_stay_with_their_questions_in_any_sheet_and_order(tmp_path_factory, uploads, suffix):
    path, typed = tmp_path_factory.mktemp("work") / f"checks.{suffix}", {}
    for turn, numbers in enumerate([*uploads, range(len(QUESTIONS))]):
        rows = sheet(QUESTIONS[number] for number in numbers)
        joined = ek.sets.with_checks(rows, path)
        assert joined == [row | typed.get(number, {}) for row, number in zip(rows, numbers, strict=True)]
        editor = ek.widgets.edit_checks(rows, path)
        assert [row["mark"] for row in editor.view["rows"]] == ["" if n in typed else "no check" for n in numbers]
        for at, number in list(enumerate(numbers))[::2]:
            type_into(editor, at, f"fact {turn} {number}")
            typed[number] = {"must": [f"fact {turn} {number}"]}
        editor.act("save")
        assert not editor.problem
    assert list(path.parent.iterdir()) == [path]


def test_an_unsaved_check_follows_its_question_and_counts_once_saved():
    type_into(ek.widgets.edit_checks(sheet(["Open?", "Parking?"]), "checks.csv"), 0, "9:00")
    rows = sheet(["Parking?", "Open?", "Open?"])
    assert ek.sets.with_checks(rows, "checks.csv") == rows
    editor = ek.widgets.edit_checks(rows, "checks.csv")
    assert [row["changed"] for row in editor.view["rows"]] == [False, True]
    editor.act("save")
    assert [item.get("must") for item in ek.sets.with_checks(rows, "checks.csv")] == [None, ["9:00"], ["9:00"]]


@pytest.mark.parametrize(("answer", "verdict"), [("From 9:00.", "Passes"), ("From 9:00, maybe.", "Fails")])
def test_an_answer_is_tried_against_the_sheets_own_checks_too(answer, verdict):
    editor = ek.widgets.edit_checks(sheet(["Open?"], must_not="maybe"), "checks.csv")
    type_into(editor, 0, "9:00")
    editor.act("set", answer=answer)
    editor.act("try", key=editor.view["open"])
    assert verdict in editor.view["verdict"]


def test_a_file_of_checks_with_row_numbers_is_read_by_its_questions():
    Path("checks.csv").write_text("id,question,must\n1,Open?,9:00\n2,Parking?,free\n")
    rows = sheet(["Dogs?", "Open?"])
    editor = ek.widgets.edit_checks(rows, "checks.csv")
    type_into(editor, 0, "welcome")
    editor.act("save")
    assert [item["must"] for item in ek.sets.with_checks(rows, "checks.csv")] == [["welcome"], ["9:00"]]
    assert len(ek.load_set("checks.csv")) == 3
