import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from support import ROOT

import evalkit as ek
from evalkit.engine.files import _file_bytes as decoding
from evalkit.engine.files._xlsx import write_workbook
from evalkit.engine.text._phrases import needle_of

FORMATS = ["csv", "tsv", "xlsx", "json", "jsonl", "yaml"]
CLEAN = 'id,question,must\na,"Is the café open, today?",9:00 | “weekdays”\nb,How much?,"5,000"\n'
ITEMS = [
    {"id": "a", "question": "Is the café open, today?", "must": ["9:00", "“weekdays”"]},
    {"id": "b", "question": "How much?", "must": ["5,000"]},
]


def file(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return name


def saved(items, suffix):
    Path(f"set.{suffix}").unlink(missing_ok=True)  # or each example would keep a copy of the last
    ek.save_set(items, f"set.{suffix}")
    return ek.load_set(f"set.{suffix}")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("language", ["en", "ja"])
def test_every_format_gives_the_same_run(language, suffix):
    items = ek.load_set(ROOT / "data" / language / "eval_set.jsonl")
    answers = ek.load_answers(ROOT / "data" / language / "answers_brief.jsonl")
    runs = [ek.run_eval(answers, version, name="x", history=False) for version in (items, saved(items, suffix))]
    pd.testing.assert_frame_equal(*runs)
    assert runs[0]["ok"].sum() == 36


AWKWARD = ["0042", "None", "NA", "1.50", "no", "null", "true", "1e3", "~", "=1+1", "'=A1", "-", "@x", "+1", "\t=x"]
AWKWARD += [
    "5,000",
    "a | b",
    '["a"]',
    "[1]",
    "(empty)",
    "a\r\nb",
    "_x000D_",
    "<r>x</r>",
    " a ",
    "\x85",
    "\ufeff",
    "<<",
    "𠮷",
]
texts = st.one_of(st.sampled_from(AWKWARD), st.text(min_size=1), st.text("'\"=|,;\t\n []{}-a1", min_size=1))
phrases = texts.filter(needle_of)
data = st.recursive(texts | st.booleans() | st.integers(-9, 9), lambda inner: st.lists(inner, max_size=2), max_leaves=3)
items = st.fixed_dictionaries(
    {"question": texts | st.just("") | texts.map(lambda text: [{"role": "user", "content": text}])},
    optional={
        "must": st.lists(phrases | st.lists(phrases, min_size=1, max_size=2), min_size=1, max_size=3),
        "must_not": st.lists(phrases, min_size=1, max_size=2),
        "expected": texts,
        "checks": st.lists(st.just("json") | st.fixed_dictionaries({"regex": data}), min_size=1, max_size=2),
        "Customer Name": texts,
        "context": texts | st.booleans() | st.lists(data, max_size=2) | st.dictionaries(texts, data, max_size=2),
    },
)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=60)
@given(st.dictionaries(texts, items, min_size=1, max_size=3))
def test_round_trip(suffix, by_id):
    original = [{"id": name, **item} for name, item in by_id.items()]
    assert saved(original, suffix) == original


@pytest.mark.parametrize("suffix", FORMATS)
def test_cells_stay_text(suffix):
    for text in AWKWARD:
        original = [{"id": text, "question": text, "expected": text, "note": text}]
        assert saved(original, suffix) == original


def test_a_saved_formula_does_not_run():
    saved([{"id": "a", "question": "=1+1", "=x": "@SUM(A1)", "note": "-2+3", "number": "-5"}], "csv")
    assert Path("set.csv").read_text("utf-8-sig") == "id,question,'=x,note,number\na,'=1+1,'@SUM(A1),'-2+3,-5\n"
    write_workbook("book.xlsx", {"Rows": [["h", "i", "j", "k"], ["=1+1", "{=A1}", 1.5, True]]})
    assert b"<f" not in zipfile.ZipFile("book.xlsx").read("xl/worksheets/sheet1.xml")
    assert CalamineWorkbook.from_path("book.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1] == [
        "=1+1",
        "{=A1}",
        1.5,
        True,
    ]


def test_a_failed_save_leaves_the_old_file():
    saved(ITEMS, "xlsx")
    with pytest.raises(ek.EvalkitError, match=r"row 2.*32,767"):
        ek.save_set([{"question": "x" * 40_000}], "set.xlsx")
    assert ek.load_set("set.xlsx") == ITEMS
    assert [path.name for path in Path().iterdir()] == ["set.xlsx"]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace("id,question,must", " ID ,Question,MUST"), "utf-8"),
        (CLEAN.replace("\n", "\n\n,,\n"), "utf-8"),
        (CLEAN.replace("\n", ",,\n"), "utf-8"),
        ("Question\nFirst draft, March\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("\nb", "\nid,question,must\nb"), "utf-8"),
        ("sep=;\nid;question;must\na;Is the café open, today?;9:00|“weekdays”\nb;How much?;5,000", "cp1252"),
        ('id, question, must\na, "Is the café open, today?", "9:00\n“weekdays”"\nb, How much?, "5,000"', "utf-8"),
    ],
)
def test_ordinary_files_load(content, encoding):
    assert ek.load_set(file("set.CSV", content, encoding)) == ITEMS


def test_japanese_excel_with_its_own_headers():
    file("set.csv", "番号,質問,必須\r\n1,送料は？,５５０円｜①\r\n", "cp932")
    columns = {"番号": "id", "質問": "question", "必須": "must"}
    assert ek.load_set("set.csv", columns=columns) == [{"id": "1", "question": "送料は？", "must": ["５５０円", "①"]}]
    assert ek.load_set("set.csv")[0]["question"] == "送料は？"
    with pytest.raises(ek.EvalkitError, match="no column '禁止'"):
        ek.load_set("set.csv", columns=columns | {"禁止": "must_not"})


def test_the_japanese_set_loads_as_excel_saves_it():
    items = [{key: item[key] for key in ("id", "question")} for item in ek.load_set(ROOT / "data/ja/eval_set.jsonl")]
    text = "id,question\n" + "".join(f'{item["id"]},"{item["question"]}"\n' for item in items)
    with pytest.warns(UserWarning, match="read as CP932"):
        assert ek.load_set(file("a.csv", text, "cp932")) == items


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_single_japanese_question_is_enough_to_tell_the_encoding(encoding):
    for item in ek.load_set(ROOT / "data/ja/eval_set.jsonl"):
        [read] = ek.load_set(file("a.csv", f'id,question\n1,"{item["question"]}"\n', encoding))
        assert read["question"] == item["question"]


def test_metadata_keeps_its_header_unless_all_are_capitals():
    assert ek.load_set(file("a.csv", "QUESTION,TOPIC\nA,b"))[0]["topic"] == "b"
    assert ek.load_set(file("a.csv", "Question, orderId \nA,b"))[0]["orderId"] == "b"


def test_encoding_overrides_the_guess():
    file("set.csv", "question\nСколько стоит?\n", "koi8-r")
    assert ek.load_set("set.csv", encoding="koi8-r")[0]["question"] == "Сколько стоит?"
    with pytest.raises(ek.EvalkitError, match="line 2: this is not utf-8"):
        ek.load_set("set.csv", encoding="utf-8")


def test_the_first_accent_may_come_late():
    file("set.csv", "id,question\n" + "".join(f"{n},{'Hello ' * 50}\n" for n in range(1000)) + "z,café\n", "cp1252")
    assert ek.load_set("set.csv")[-1]["question"] == "café"


def test_yaml_stays_as_typed_but_for_options():
    text = """
- &first
  id: 0042
  question: no
  must: [1.50, null, true, 14]
  opened: 2024-01-02
  hand_off: false
  checks: [{length: {max_words: 50}}, {number: {tolerance: 0.50}}]
- {<<: *first, id: 1.10, must_not: ~}
"""
    first = {"id": "0042", "question": "no", "must": ["1.50", "null", "true", "14"], "opened": "2024-01-02"}
    first |= {"hand_off": False, "checks": [{"length": {"max_words": 50}}, {"number": {"tolerance": 0.5}}]}
    assert ek.load_set(file("set.yml", text)) == [first, first | {"id": "1.10"}]


def test_langfuse_files_load_as_they_are():
    row = {"input": {"question": "Hours?", "city": "Kyoto"}, "expected_output": "9:00", "metadata": {"topic": "hours"}}
    [item] = ek.load_set(file("set.json", json.dumps({"items": [row]}, indent=2)))
    assert item == {"id": item["id"], "question": "Hours?", "expected": "9:00", "topic": "hours", "city": "Kyoto"}
    pd.DataFrame([row]).rename(columns={"expected_output": "expectedOutput"}).to_csv("set.csv", index=False)
    assert ek.load_set("set.csv") == [item]


def test_a_frame_and_its_csv_work_as_a_set():
    pd.DataFrame(ITEMS).to_csv("pandas.csv", index=False)
    assert ek.load_set("pandas.csv") == saved(pd.DataFrame(ITEMS), "yaml") == ITEMS


def test_rules_in_a_cell():
    file(
        "set.tsv",
        'question\tchecks\nA\tjson | emoji_count\nB\t["json", {"regex": "KL-\\\\d{4}"}]\nC\t{"regex": "a|b"}\n',
    )
    wanted = [["json", "emoji_count"], ["json", {"regex": r"KL-\d{4}"}], [{"regex": "a|b"}]]
    assert [item["checks"] for item in ek.load_set("set.tsv")] == wanted


def workbook(sheets):
    with xlsxwriter.Workbook("set.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 1, row)
    return "set.xlsx"


def test_a_workbook_with_notes_a_title_and_numbers():
    rows = [["Our set"], ["Id", "Question", "Must not"], [1, "Price?", 2.5], [], [2, "Days?", 14]]
    assert ek.load_set(workbook({"Notes": [["Read me"]], "Set": rows})) == [
        {"id": "1", "question": "Price?", "must_not": ["2.5"]},
        {"id": "2", "question": "Days?", "must_not": ["14"]},
    ]
    with pytest.raises(ek.EvalkitError, match="sheets Old, New"):
        ek.load_set(workbook({"Old": rows, "New": rows[:3]}))
    assert len(ek.load_set("set.xlsx", sheet="New")) == 1


def test_a_merged_cell_checks_each_of_its_rows():
    with xlsxwriter.Workbook("set.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["question", "A", "B"])
        sheet.write(0, 1, "must")
        sheet.merge_range(1, 1, 2, 1, "14 days")
    assert [item["must"] for item in ek.load_set("set.xlsx")] == [["14 days"]] * 2


ALIASES = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,musts\nA,b\n", "a.csv, row 2: the key 'musts' looks like 'must'"),
        ("a.csv", "question,must,Must\nA,b,c\n", "a.csv, row 1: the columns 'must', 'Must'"),
        ("a.csv", "question,must\n\nA,5,000\n", "a.csv, row 3: it has 3 cells"),
        ("a.csv", 'question,must\nA,b\n"C,d\nE,f\n', "a.csv, row 3: a quote"),
        ("a.csv", "id,question\n1,A\n2,\n", "a.csv, row 3 .* no 'question'"),
        ("a.csv", "id,question\n1,A\n1 ,B\n", "a.csv, row 3: duplicate id '1' .*row 2"),
        ("a.csv", "question;must_not\nA;[“a”, “b”]\n", "a.csv, row 2: in 'must_not'.* not valid JSON"),
        ("a.csv", "question,checks\nA,regex: a+\n", "a.csv, row 2: in 'checks'"),
        ("a.csv", "", "no 'question' column"),
        ("a.jsonl", '{"question": "A"}\n\n{"question": "B",}\n', "a.jsonl, line 3, column 1[78]"),
        ("a.jsonl", '{"question": "A", "must": "a", "must": "b"}', "line 1: the key 'must' is there twice"),
        ("a.json", '[{"question": "A"}, 7]', "a.json, item 2"),
        ("a.json", "[" * 100_000, "nested more than 50"),
        ("a.json", "[" * 60 + "]" * 60, "nested more than 50"),
        ("a.yaml", "[" * 100_000, "line 1: .*nest"),
        ("a.yaml", "[" * 60 + "]" * 60, "nested more than 50"),
        ("a.yaml", ALIASES, "aliases repeat more than"),
        ("a.yaml", "- &a [*a]", "line 1: the alias"),
        ("a.yaml", "- question: A\n  must: [5,000]", "line 2: 5,000 would be cut in two"),
        ("a.yaml", "- question: !!python/name:os.getcwd", "line 1: the tag"),
        ("a.yaml", "- question: A\n- question: a: b", "a.yaml, line 2: this is not valid YAML"),
        ("a.xlsx", "question\nA\n", "Cannot read a.xlsx as a workbook"),
        ("a.docx", "", "Cannot tell the format"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_the_place_and_the_cause(name, content, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.load_set(file(name, content))


def test_another_spelling_of_a_key_is_still_checked():
    assert ek.load_set(file("a.jsonl", '{"question": "A", "must-not": "b"}'))[0]["must_not"] == "b"


def test_size_limits():
    with open("huge.csv", "wb") as huge:
        huge.truncate(decoding.MAX_FILE_BYTES + 1)
    with pytest.raises(ek.EvalkitError, match="the limit is 200,000,000"):
        ek.load_set("huge.csv")
    with xlsxwriter.Workbook("sparse.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["question", "A"])
        sheet.write("XFD1048576", "stray")
    with pytest.raises(ek.EvalkitError, match="column XFD and row 1,048,576"):
        ek.load_set("sparse.xlsx")
    assert len(ek.load_set(file("long.csv", "question\n" + "a" * 500_000))[0]["question"]) == 500_000


def test_answers_by_id():
    assert ek.load_answers(file("a.csv", "ID,Answer\n1,NA\n2,\n03,0\n")) == {"1": "NA", "03": "0"}
    assert ek.load_answers(file("a.jsonl", '{"id": 1, "answer": ""}\n{"id": 2, "answer": null}')) == {"1": ""}
    assert ek.load_answers(file("a.json", '{"a": "Yes", "b": "No"}')) == {"a": "Yes", "b": "No"}
    for content, message in [
        ("id,answer\n1,a\n1,b", "row 3: duplicate"),
        ("id,answer\n,a", "row 2: it has no 'id'"),
        ("id,reply\n1,a", "column= one of: 'id', 'reply'"),
    ]:
        with pytest.raises(ek.EvalkitError, match=message):
            ek.load_answers(file("a.csv", content))


def test_one_sheet_holds_the_questions_and_two_columns_of_answers():
    file("both.csv", "Question,Old bot,新しいボット\nHours?,9:00,10:00\nHours?,8:00,\nPrice?,$5,$6\n")
    items = ek.load_set("both.csv")
    for column, wanted in [("Old bot", ["9:00", "8:00", "$5"]), ("新しいボット", ["10:00", None, "$6"])]:
        answers = ek.load_answers("both.csv", column=column)
        assert [answers.get(item["id"]) for item in items] == [item.get(column) for item in items] == wanted


def test_a_saved_run_is_not_taken_for_answers():
    ek.save_run(ek.run_eval({"a": "x", "b": "y"}, ITEMS), "run.jsonl")
    with pytest.raises(ek.EvalkitError, match="is a saved run"):
        ek.load_answers("run.jsonl")


def test_an_error_names_the_row_as_the_sheet_numbers_it():
    with pytest.raises(ek.EvalkitError, match="labels.csv, row 6"):
        ek.load_labels(file("labels.csv", "Labels\n\nId;Label\na;pass\n\nb;maybe\n"))


def test_a_repeated_question_with_no_ids_finds_its_answers_in_another_file():
    Path("set.csv").write_text("question,must\nHi?,hello\nHi?,hey\n")
    Path("answers.csv").write_text("question,answer\nHi?,hello\nHi?,hey\n")
    assert ek.run_eval(ek.load_answers("answers.csv"), ek.load_set("set.csv")).ok.all()


def test_excels_unicode_text():
    Path("set.txt").write_text("id\tquestion\tmust\r\n1\t送料は?\t5,000円\r\n", "utf-16", newline="")
    assert ek.load_set("set.txt") == [{"id": "1", "question": "送料は?", "must": ["5,000円"]}]


@pytest.mark.parametrize(("name", "text"), [("a.csv", "question\nHours?"), ("a.jsonl", '{"question": "A"}\n' * 2)])
def test_a_plain_file_loads_no_other_formats_reader(name, text):
    script = f"import sys, evalkit, evalkit.engine.files._answers; evalkit.load_set({file(name, text)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    ours = {module.rpartition(".")[2] for module in loaded if module.startswith("evalkit.engine.files.")}
    assert "_tables" in ours
    assert not ours & {"_xlsx", "_xlsx_cells", "_parquet", "_yaml", "_layouts", "_write", "_answer_values"}
