"""Each loading error, followed by what it says to do. Pasted options are followed in test_outside_files.py."""

import datetime
import json
import re
from pathlib import Path

import duckdb
import pytest
import xlsxwriter

import evalkit as ek

ITEM = {"id": "a", "question": "Hours?", "must": ["9"]}
MORE = [{"id": key, "question": f"Price of {key}?", "must": ["5"]} for key in "bc"]
CSV = "id,question,must\na,Hours?,9\n"
JSON = json.dumps(ITEM)
YAML = "- id: a\n  question: Hours?\n  must: [9]\n"
ROWS = [["id", "question", "must"], ["a", "Hours?", "9"], *([item["id"], item["question"], "5"] for item in MORE)]
ALL = [ITEM, *MORE]
ALL_CSV = "".join(",".join(row) + "\n" for row in ROWS)
BARE = {"header": False, "columns": {0: "id", 1: "question", 2: "must"}}


def file(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def workbook(rows, name="a.xlsx", **cells):
    with xlsxwriter.Workbook(name, {"default_date_format": "h:mm"}) as book:
        sheet = book.add_worksheet("Set")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        for place, arguments in cells.items():
            sheet.write(place, *arguments)
    return name


def with_more_items(name, text):
    if name.endswith(".csv"):
        return text.rstrip() + "".join(f"\n{item['id']},{item['question']},5" for item in MORE)
    if name.endswith(".yaml"):
        return text + "".join(f"\n- {json.dumps(item)}" for item in MORE)
    first = json.loads(text)
    items = [*(first if isinstance(first, list) else [first]), *MORE]
    return json.dumps(items) if name.endswith(".json") else "\n".join(map(json.dumps, items))


def refused(message, source, load=ek.load_set, **options):
    with pytest.raises(ek.EvalkitError, match=message):
        load(source, **options)


@pytest.mark.parametrize(
    ("name", "text", "message", "old", "new", "changes"),
    [
        ("a.csv", "", "it is empty", "", CSV, {}),
        ("a.csv", CSV.replace("question", "ask"), "Name one so", "ask", "question", {}),
        ("a.csv", "id,question,must\na,,9", "Add one", ",,", ",Hours?,", {}),
        ("a.csv", "id,question,must\na,,9", r"type \(empty\) in its cell", ",,", ",(empty),", {"question": ""}),
        ("a.csv", "id,question,must,rubrik\na,Hours?,9,x", "rename it", "rubrik", "desk", {"desk": "x"}),
        ("a.csv", "id,question,must\na,Hours?,[“9”]", "not valid JSON", "“9”", '"9"', {}),
        ("a.csv", f"Here:\n```csv\n{CSV}```\nEnjoy", "row 5: this is a code fence", "```\nEnjoy", "", {}),
        ("a.jsonl", JSON.replace("]", "],"), "line 1, column .*not valid JSON", "],", "]", {}),
        ("a.json", f"[{JSON}, 7]", "item 2: each entry must have keys", ", 7", "", {}),
        ("a.json", "[{}]", "no 'question' column; it has none", "{}", JSON, {}),
        ("a.json", JSON.replace('"a"', '["a"]'), "'id' must hold text", '["a"]', '"a"', {}),
        ("a.json", JSON.replace('"9"', '"9", " "'), "empty phrase.*Remove it", ', " "', "", {}),
        ("a.json", JSON.replace('"9"', '"9", []'), "non-empty lists", "[]", '["am"]', {"must": ["9", ["am"]]}),
        ("a.yaml", YAML.replace("  must", "\tmust"), "not valid YAML", "\t", "  ", {}),
        ("a.yaml", YAML + "  note: !urgent", "put it in quotes", "!urgent", "'!urgent'", {"note": "!urgent"}),
        ("a.yaml", YAML + "  note: {{x}}", "Put quotes around", "{{x}}", "'{{x}}'", {"note": "{{x}}"}),
        ("a.yaml", YAML + "  note: *b", "names nothing above", "*b", "b", {"note": "b"}),
        ("a.yaml", YAML + "  <<: late", "takes a mapping", "late", "{note: late}", {"note": "late"}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_mended_as_told(name, text, message, old, new, changes):
    refused(message, file(name, text))
    mended = text.replace(old, new)
    assert ek.load_set(file(name, mended)) == [ITEM | changes]
    assert ek.load_set(file(name, with_more_items(name, mended))) == [ITEM | changes, *MORE]


@pytest.mark.parametrize(
    ("message", "wrong", "right"),
    [
        ("as in columns={'Prompt': 'question'}", {"columns": ["Prompt"]}, {"columns": {"Prompt": "question"}}),
        ("it has 'id', 'Prompt'", {"columns": {"Ask": "question"}}, {"columns": {"Prompt": "question"}}),
        ("True or False", {"header": 1}, {"header": True}),
        ("Try utf-8", {"encoding": "unicode"}, {"encoding": "utf-8"}),
    ],
)
def test_an_option_changed_as_told(message, wrong, right):
    refused(message, file("a.csv", ALL_CSV.replace("question", "Prompt")), **wrong)
    assert ek.load_set("a.csv", **right) == ALL


@pytest.mark.parametrize(
    ("message", "other", "columns"),
    [
        ("name the key that holds it", {"ask": "Price?"}, {"ask": "question"}),
        ("give load_set its path", {"question": ["Price?", "Why?"]}, {"question.0": "question"}),
    ],
)
def test_a_question_mapped_as_told(message, other, columns):
    rows = [{"question": "Price?"} if "ask" in other else other, other]
    refused(message, rows)
    assert [item["question"] for item in ek.load_set(rows, columns=columns)] == ["Price?"] * 2


def test_records_given_as_told():
    refused("a list of dicts", ITEM)
    refused("Pass sheet='dev'", file("a.json", json.dumps({"dev": ALL, "test": [ITEM]})))
    assert ek.load_set(ALL) == ek.load_set("a.json", sheet="dev") == ALL
    refused("Give each item its own id", [ITEM, ITEM])
    assert ek.load_set([ITEM, ITEM | {"id": "b"}]) == [ITEM, ITEM | {"id": "b"}]
    asked, said = {"role": "user", "content": "Hours?"}, {"role": "assistant", "content": "9"}
    refused("no turn of the user", [ITEM | {"question": [said]}])
    assert ek.load_set([ITEM | {"question": [asked, said]}]) == [ITEM | {"question": [asked], "answer": "9"}]


def test_a_function_and_a_saved_run_go_to_run_eval():
    def short(answer, item):
        return len(answer) < 3

    refused(r"Pass functions to run_eval\(checks=", [ITEM | {"checks": [short]}])
    run = ek.run_eval({"a": "At 9"}, ek.load_set([ITEM]), checks=[short], history=False)
    assert run["ok"].tolist() == [False]
    ek.save_run(run, "run.jsonl")
    refused("open it with load_run.*give that to run_eval", "run.jsonl", ek.load_answers)
    again = ek.run_eval(ek.load_run("run.jsonl"), [ITEM], history=False)
    assert again[["answer", "ok"]].to_numpy().tolist() == [["At 9", True]]


@pytest.mark.parametrize(
    ("name", "message", "right"),
    [
        ("a.dat", "must end in one of .csv", "a.csv"),
        ("a.parquet", "as Parquet", "a.csv"),
        ("a.csv", "Check its suffix", "a.xlsx"),
    ],
)
def test_a_file_renamed_as_told(name, message, right):
    refused(message, workbook(ROWS, name) if right == "a.xlsx" else file(name, ALL_CSV))
    assert ek.load_set(Path(name).rename(right)) == ALL


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_missing_file_is_named_and_a_large_one_is_split(suffix, monkeypatch):
    def save(items):
        if suffix == "parquet":
            duckdb.sql(f"COPY (FROM '{file('a.json', json.dumps(items))}') TO 'a.parquet'")
        else:
            ek.save_set(items, f"a.{suffix}")
        return f"a.{suffix}"

    refused(f"Cannot read a.{suffix}: No such file", f"a.{suffix}")
    monkeypatch.setattr("evalkit.engine.files._file_bytes.MAX_FILE_BYTES", 55_000)
    items = [ITEM | {"id": key, "note": key * 30_000} for key in "ab"]
    refused("55,000.*Split it", save(items))
    for item in items:
        Path(f"a.{suffix}").unlink()
        assert ek.load_set(save([item])) == [item]


@pytest.mark.parametrize(("name", "text"), [("a.json", JSON[:-1] + ', "n": %s}'), ("a.yaml", YAML + "  n: %s")])
def test_values_nested_less_deeply(name, text):
    refused("nested more than 50", file(name, text % ("[" * 60 + "]" * 60)))
    assert ek.load_set(file(name, with_more_items(name, text % "[[]]"))) == [ITEM | {"n": [[]]}, *MORE]


def test_aliases_written_out(monkeypatch):
    monkeypatch.setattr("evalkit.engine.files._yaml.MAX_ALIASED", 5)
    refused("aliases repeat more", file("a.yaml", YAML + "  x: &x late\n  y: *x"))
    mended = with_more_items("a.yaml", YAML + "  x: late\n  y: late")
    assert ek.load_set(file("a.yaml", mended)) == [ITEM | {"x": "late", "y": "late"}, *MORE]


def test_a_line_in_another_encoding_is_mended():
    good = CSV.replace("Hours?", "Café?").encode()
    Path("a.csv").write_bytes(good + b"b,Caf\xe9?,9")
    with pytest.warns(UserWarning, match="not UTF-8.*garbled"):
        ek.load_set("a.csv")
    refused("line 3.*Mend the line", "a.csv", encoding="utf-8")
    Path("a.csv").write_bytes(good + "b,Café?,9".encode())
    assert [item["question"] for item in ek.load_set("a.csv")] == ["Café?"] * 2


@pytest.mark.parametrize(
    ("message", "wrong", "right"),
    [
        ("Retype it in a Text cell", {"C2": [datetime.time(9)]}, {"C2": ["9"]}),
        ("Open the file in Excel", {"C2": ["=4+5"]}, {"C2": ["=4+5", None, 9]}),  # saving stores the value
        ("Delete stray cells", {"XFD1048576": ["x"]}, {}),
    ],
)
def test_a_workbook_mended_as_told(message, wrong, right):
    refused(message, workbook(ROWS, **wrong))
    assert ek.load_set(workbook(ROWS, **right)) == ALL


def test_a_workbook_saved_again_and_its_sheet_named():
    refused("Save it as .xlsx", file("a.xlsx", CSV))
    refused("no sheet 'Items'; it has Set", workbook(ROWS), sheet="Items")
    assert ek.load_set("a.xlsx", sheet="Set") == ALL


@pytest.mark.parametrize(
    ("message", "above", "below"),
    [
        ("row 1: this looks like a title.*delete", "Our set\n", ""),
        ("row 4: this looks like a row of totals. Delete", "", "Total,,9"),
        ("row 4: this looks like a row of totals. Delete", "", ',合計,"1,500円"'),
    ],
)
def test_all_but_the_data_deleted(message, above, below):
    data = ALL_CSV.partition("\n")[2]
    refused(message, file("a.csv", above + data + below), **BARE)
    assert ek.load_set(file("a.csv", data), **BARE) == ALL


def test_data_that_is_called_total():
    refused("move it up", file("a.csv", "id,answer\ntax,2\ntotal,42"), ek.load_answers)
    assert ek.load_answers(file("a.csv", "id,answer\ntotal,42\ntax,2")) == {"total": "42", "tax": "2"}
    items = [ITEM, {"id": "Total", "question": "12", "must": ["12"]}]
    ek.save_set(items, "b.csv")
    assert ek.load_set("b.csv") == items


@pytest.mark.parametrize(
    ("message", "wrong", "right", "wanted"),
    [
        ("it has no rows", "id,answer", "id,answer\na,9", "9"),
        ("no 'id' and no 'question'", "id,answer\n,9", "id,answer\na,9", "9"),
        ("a column called 'repeat'", "id,answer\na,9\na,8", "id,answer,repeat\na,9,1\na,8,2", ("9", "8")),
        ("must hold a plain number", "id,answer,cost\na,9,about 1", "id,answer,cost\na,9,1", "9"),
    ],
)
def test_answers_mended_as_told(message, wrong, right, wanted):
    refused(message, file("a.csv", wrong), ek.load_answers)
    more = ",1" * (right.partition("\n")[0].count(",") - 1)
    assert ek.load_answers(file("a.csv", f"{right}\nb,5{more}")) == {
        "a": wanted,
        "b": ("5",) if "repeat" in right else "5",
    }


def test_a_record_around_the_answer_is_followed_to_its_key():
    rows = [{"id": "a", "reply": {"said": "At 9", "reference": "9"}}]
    assert "'said', 'reference'" in ek.run_eval(ek.load_answers(rows, column="reply"), [ITEM]).error[0]
    assert ek.run_eval(ek.load_answers(rows, column="reply.said"), [ITEM]).ok[0]


@pytest.mark.parametrize("text", ["Café größe", "送料はいくらですか", "Сколько стоит"], ids=ascii)
@pytest.mark.parametrize("stray", [b"\xe9", b"\x92s", b"\xe3\x81"])
def test_a_stray_byte_in_utf8_is_refused_at_its_line(text, stray):
    lines = [b"question", *(f"{text} {number}?".encode() for number in range(20))]
    for at in (1, 7, 20):
        Path("a.csv").write_bytes(b"\n".join([*lines[:at], lines[at] + stray, *lines[at + 1 :]]))
        refused(f"line {at + 1}: this is not utf-8. Mend the line", "a.csv")


@pytest.mark.parametrize(
    ("document", "options"),
    [
        ({"must_not": ["free"], "tests": ALL}, {}),
        ({"defaults": {"Must not": "free"}, "tests": ALL}, {}),
        ({"suite": {"checks": ["json"], "cases": {item["id"]: item for item in ALL}}}, {}),
        ({"groups": [{"rubric": "Polite", "tests": ALL}]}, {"sheet": "groups.*.tests"}),
    ],
)
def test_a_check_outside_the_items_is_refused_until_it_is_a_note(document, options):
    text = json.dumps(document)
    refused("outside its items.*Move it into each item", file("a.json", text), **options)
    assert ek.load_set(file("a.json", re.sub("must_not|Must not|checks|rubric", "note", text)), **options) == ALL


def test_a_check_that_the_items_repeat_by_an_alias_may_stand_outside():
    text = "must_not: &banned [free]\ntests:\n- {question: Hours, must_not: *banned}\n"
    assert ek.load_set(file("a.yaml", text))[0]["must_not"] == ["free"]
    assert ek.load_set(file("b.json", json.dumps({"checks": ALL}))) == ALL


@pytest.mark.parametrize("title", ["id", "ID"])
@pytest.mark.parametrize("keys", ["012", "123", "xyz"])
def test_a_record_keeps_its_own_id_under_any_key(keys, title):
    text = json.dumps({key: item | {"answer": item["id"]} for key, item in zip(keys, ALL, strict=True)})
    file("a.json", text.replace('"id"', f'"{title}"'))
    assert [item["id"] for item in ek.load_set("a.json")] == ["a", "b", "c"]
    assert ek.load_answers("a.json") == {"a": "a", "b": "b", "c": "c"}


def test_a_list_is_offered_whole_before_its_entries():
    refused("it has 'ask', 'needs', 'needs.0', 'needs.1'", file("a.yaml", "- {ask: Closed, needs: [Monday, Tuesday]}"))
