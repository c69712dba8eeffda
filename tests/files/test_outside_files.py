"""Files as other tools and people write them."""

import ast
import datetime
import json
import random
import re
import shutil
import warnings
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import evalkit as ek
from evalkit.engine.data._item import as_items, item_hash
from evalkit.engine.files._answers import load_both
from evalkit.engine.files._write import CopyKept


def file(name, content, encoding="utf-8"):
    if not isinstance(content, str):
        content = "\n".join(map(json.dumps, content)) if name.endswith("l") else json.dumps(content, indent=1)
    Path(name).write_bytes(content.encode(encoding))
    return name


def questions(items):
    return [item["question"] for item in items]


def graded(answers, items, *checks, **options):
    return ek.run_eval(answers, items, checks=checks, history=False, **options)


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("name", "options", "keys"),
    [
        ("azure_qa.jsonl", {"columns": {"truth": "expected"}}, ["expected"]),
        ("azure_results.jsonl", {"columns": {"truth": "expected"}}, ["expected", "answer"]),
        ("docugami_qna.csv", {"columns": {"Answer": "expected"}}, ["expected", "Source Docs"]),
        ("ja_mtbench_question.jsonl", {"columns": {"question_id": "id", "turns.0": "question"}}, ["category"]),
        ("jmmlu_anatomy.csv", {"header": False, "columns": {0: "question", 5: "expected"}}, ["expected", "column_4"]),
        ("openai_finance_calc.jsonl", {"columns": {"ideal": "expected"}}, ["expected"]),
    ],
)
def test_public_sets_load_whole(shared, name, options, keys):
    items = ek.load_set(shared / "realdata/eval-files" / name, **options)
    assert len(items) == 50
    assert all(item[key] for item in items for key in ("question", *keys))


def test_public_answers_load_whole(shared):
    folder = shared / "realdata/eval-files"
    rows = list(map(json.loads, (folder / "ja_mtbench_answers.jsonl").read_text("utf-8").splitlines()))
    answers = ek.load_answers(
        folder / "ja_mtbench_answers.jsonl", columns={"question_id": "id"}, column="choices.0.turns.0"
    )
    assert answers == {str(row["question_id"]): row["choices"][0]["turns"][0] for row in rows}
    items = ek.load_set(folder / "azure_results.jsonl", columns={"truth": "expected"})
    run = graded(ek.load_answers(folder / "azure_results.jsonl"), items, lambda answer, item: answer == item["answer"])
    assert run["ok"].sum() == 50


MT_BENCH = [{"question_id": 7, "category": "writing", "turns": ["Hours?", "And on Sundays, in the summer?"]}]
BATCH = [
    {
        "id": "req_1",
        "custom_id": "a",
        "response": {"body": {"choices": [{"message": assistant("Nine.")}]}},
        "error": None,
    },
    {"id": "req_2", "custom_id": "b", "response": None, "error": {"code": "expired"}},
]
TWO = ["Hours?", "Price?"]


def advised(load, name, *picks, must_err=True, **options):
    """Load the file, pasting in the options that each error gives. Where it lists columns, take the next of `picks`."""
    errors, picks = 0, list(picks)
    while True:
        try:
            loaded = load(name, **options)
        except ek.EvalkitError as error:
            said = str(error)
            if re.search("YOURS|POSITION|column= one of", said):
                pick = picks.pop(0)
                with_header, _, without_header = said.partition("If there is no header row")
                said = without_header if isinstance(pick, int) else with_header
                assert isinstance(pick, int) or repr(pick) in said
                said = re.sub("YOURS|POSITION", repr(pick), said).replace("column= one of", f"column={pick!r}")
            advice = dict(re.findall(r"\b(columns|column|header|sheet)=(\{.*?\}|'.*?'|False)", said))
            errors += 1
            assert advice, error
            assert errors < 4, error
            options |= {option: ast.literal_eval(value) for option, value in advice.items()}
        else:
            assert errors or not must_err
            return loaded


@pytest.mark.parametrize(
    ("name", "content", "options", "pick", "wanted"),
    [
        ("a.csv", "Customer question,Reply\nHours?,From nine to five\nPrice?,Five", {}, "Customer question", TWO),
        ("a.csv", "text,label\nHours?,bug\nPrice?,question", {}, "text", TWO),
        ("a.csv", "Set of March\n\nNo.;Text;Kind\n1;Hours?;a\n2;Price?;b", {}, "Text", TWO),
        ("a.csv", "prompt,query\nHours?,a\nPrice?,b", {}, "prompt", TWO),
        ("a.csv", "Hours?,9\nPrice?,5", {}, 0, TWO),
        ("a.csv", "Hours?,9\nPrice?,5", {"columns": {0: "question"}}, None, TWO),
        ("a.csv", "1,Hours?\n2,Price?", {"header": False}, 1, TWO),
        ("a.tsv", "Is it 1,000, or 2,000?\t9\nPrice?\t5", {}, 0, ["Is it 1,000, or 2,000?", "Price?"]),
        ("a.csv", "Ask,Kind\nHours?,a\nPrice?,b", {"columns": {"question": "Ask"}}, "Ask", TWO),
        ("a.csv", "Ask,Gold\nHours?,a\nPrice?,b", {"columns": {"Gold": "expected"}}, "Ask", TWO),
        ("a.jsonl", [*MT_BENCH, {"question_id": 8, "turns": ["Price?"]}], {}, "turns.0", TWO),
        ("a.jsonl", [{"chat": [{"user_content": text}], "state": {}} for text in TWO], {}, "chat.0.user_content", TWO),
        ("a.json", {"tests": [{"vars": {"ask": text}} for text in TWO]}, {}, "vars.ask", TWO),
        ("a.yaml", "- {text: Hours?, n: 1}\n- {text: Price?, n: 2}", {}, "text", TWO),
    ],
)
def test_following_the_advice_gives_the_items(name, content, options, pick, wanted):
    assert questions(advised(ek.load_set, file(name, content), pick, **options)) == wanted


@pytest.mark.parametrize(
    ("name", "content", "options", "picks"),
    [
        ("a.csv", "Customer question,answer\nHours?,Nine.", {}, ["Customer question"]),
        ("a.csv", "Ask,Bot reply\nHours?,Nine.", {}, ["Ask", "Bot reply"]),
        ("a.csv", "id,answer,cost\na,Nine.,cheap", {}, []),
        ("a.csv", "Hours?,Nine.", {}, [0, "column_1"]),
        ("a.json", {"a": {"response": "Nine.", "reference": "It opens at nine o'clock."}}, {}, ["response"]),
        ("a.jsonl", [{"id": "a", "choices": [{"index": 0, "turns": ["Nine.", "Ten."]}]}], {}, ["choices.0.turns.0"]),
        ("a.jsonl", BATCH, {"columns": {"custom_id": "id"}}, ["response.body"]),
    ],
)
def test_following_the_advice_gives_the_answers(name, content, options, picks):
    answers = advised(ek.load_answers, file(name, content), *picks, **options)
    run = graded(answers, [{"id": "a", "question": "Hours?", "must": "nine"}])
    assert (run["answer"][0], run["error"][0]) == ("Nine.", "")


def layouts(question, answer):
    """The same three rows, as other tools lay them out."""
    rows = [{question: f"Is it {key}?", answer: f"It is {key}."} for key in "abc"]
    frame = pd.DataFrame(rows)
    return {
        **{
            orient: json.loads(frame.to_json(orient=orient))
            for orient in ("records", "split", "index", "columns", "table")
        },
        "lists": frame.to_dict("list"),
        "keyed by id": {
            key: row | {"sources": [{"id": "p", "text": "Tea"}]} for key, row in zip("abc", rows, strict=True)
        },
        "nested": {"id": "run-1", "testRunData": {"testCases": rows, "scores": [{"metric": "m"}]}},
        "two lists": {"dev": {"cases": rows}, "test": {"cases": rows[:1]}},
    }


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize("names", [("question", "answer"), ("ask", "said")])
@pytest.mark.parametrize("layout", layouts("question", "answer"))
def test_following_the_advice_gives_every_record_of_any_layout(layout, names, suffix):
    path = file(f"a.{suffix}", json.dumps(layouts(*names)[layout]))
    items = advised(ek.load_set, path, names[0], must_err=False)
    assert questions(items) == [f"Is it {key}?" for key in "abc"]
    options = {"column": names[1], "columns": {names[0]: "question"}}
    answers = advised(ek.load_answers, path, must_err=False, **options)
    assert graded(answers, items, allow_ungraded=True)["answer"].tolist() == [f"It is {key}." for key in "abc"]


def test_lists_within_records_are_joined_only_when_asked():
    paragraphs = [{"context": "Tea", "qas": [{"question": f"{text} {n}"} for text in TWO]} for n in range(2)]
    path = file("a.json", {"version": "1.1", "data": [{"title": "Tea", "paragraphs": paragraphs}]})
    assert len(advised(ek.load_set, path)) == 4


def test_following_the_advice_picks_a_sheet():
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name in ("Old", "New"):
            book.add_worksheet(name).write_column(0, 0, ["question", name])
    assert questions(advised(ek.load_set, "a.xlsx")) == ["Old"]


@pytest.mark.parametrize(
    ("name", "content", "advice", "mended"),
    [
        ("a.csv", "question,musts\nHours?,9", "Correct it", ("musts", "must")),
        ("a.csv", "question,must,Must\nHours?,9,", "Rename or remove", ("Must", "note")),
        ("a.csv", "question,must\nHours?,9,000", "Put quotes", ("9,000", '"9,000"')),
        ("a.csv", 'question,must\nHours?,"9" am', "a cell with quotes", ('"9" am', '"""9"" am"')),
        ("a.csv", "id,question\n1,Hours?\n1,", "has no 'question'", ("\n1,H", "\n2,H", "1,", "")),
        ("a.csv", "question,checks\nHours?,regex: 9", "or JSON", ("regex: 9", '"{""regex"": ""9""}"')),
        ("a.yaml", "- question: Hours?\n  must: order #1042", "in quotes", ("order #1042", "'order #1042'")),
        ("a.yaml", "- question: Hours? #weekdays", "a space after", ("#w", "# w")),
        ("a.yaml", "- {question: Hours?, must: [é, 9,000]}", "in quotes", ("9,000", "'9,000'")),
        ("a.jsonl", '{"question": "Hours?", "must": "9", "must": "9"}', "keep one", (', "must": "9"}', "}")),
    ],
)
def test_mending_the_file_as_advised_gives_the_items(name, content, advice, mended):
    with pytest.raises(ek.EvalkitError, match=advice):
        ek.load_set(file(name, content))
    for old, new in zip(mended[::2], mended[1::2], strict=True):
        content = content.replace(old, new)
    assert questions(ek.load_set(file(name, content))) == ["Hours?"]


@pytest.mark.parametrize("title", ["Prompt", "query", "user_input", "Questions", "質問"])
def test_one_usual_name_is_the_question(title):
    assert questions(ek.load_set(file("a.csv", f"Questions\n{title},kind\nHours?,input\nPrice?,id"))) == TWO
    assert questions(ek.load_set(file("a.jsonl", [{title: text} for text in TWO]))) == TWO
    assert ek.load_set(file("a.csv", f"question,{title}\nHours?,b"))[0][title] == "b"


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(["question", "input", "id", "must", "a"]), min_size=3, max_size=3), min_size=1)
)
def test_a_data_row_never_becomes_the_header(rows):
    text = "".join(",".join(row) + "\n" for row in [["question", "A", "B"], *rows])
    assert questions(ek.load_set(file("a.csv", text))) == [row[0] for row in rows]


def test_a_file_with_no_header():
    rows = [["Hours?", "8", "9", "B"], ["question", "id", "must", "A"]]
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    for name in ("a.xlsx", file("a.csv", "\n".join(map(";".join, rows)))):
        items = ek.load_set(name, header=False, columns={0: "question", "3": "expected"})
        assert [[item[key] for key in ("question", "column_1", "column_2", "expected")] for item in items] == rows
        assert list(ek.load_answers(name, header=False, columns={0: "question"}, column=2).values()) == ["9", "must"]


def test_paths_reach_into_records_and_cells():
    rows = [{"input": {"ask": {"a.b": ["Hours?", "Price?"]}}, "expectedOutput": {"text": "9"}}]
    columns = {"input.ask.a.b.-1": "question", "expectedOutput.text": "expected"}
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    for source in (rows, "a.csv", file("a.json", {"data": rows, "meta": {"page": 1}})):
        [item] = ek.load_set(source, columns=columns)
        assert (item["question"], item["expected"]) == ("Price?", "9")
    with pytest.raises(ek.EvalkitError, match=r"no column 'input.ask.c'.*'input.ask.a.b.0'"):
        ek.load_set(rows, columns={"input.ask.c": "question"})


def test_batch_output_keeps_its_failures():
    answers = ek.load_answers(
        file("a.jsonl", BATCH), columns={"custom_id": "id"}, column="response.body.choices.0.message.content"
    )
    run = graded(answers, [{"id": key, "question": "?", "must": "nine"} for key in "ab"])
    assert run["ok"].tolist() == [True, False]
    assert "expired" in run["error"][1]


def test_an_inspect_log_is_a_set_and_its_repeated_answers():
    samples = [
        {"id": 1, "epoch": epoch, "input": "Hours?", "target": "9", "output": {"completion": said}, "metadata": {}}
        for epoch, said in [(2, "8"), (1, "9")]
    ]
    log = file("a.json", {"version": 2, "eval": {}, "samples": samples, "reductions": [{"scorer": "match"}]})
    columns = {"target": "expected", "epoch": "repeat"}
    answers = ek.load_answers(log, columns=columns, column="output.completion")
    run = graded(answers, ek.load_set(log, columns=columns), "equals")
    assert run[["repeat", "ok"]].to_numpy().tolist() == [[0, True], [1, False]]


def test_parquet_and_any_dicts():
    duckdb.sql("""COPY (SELECT 7 AS id, 'Hours?' AS Prompt, ['9', 'nine'] AS expected, {'text': '9'} AS reply,
        DATE '2026-03-01' AS day, 1.50 AS price, NULL::VARCHAR AS must) TO 'it''s [1].parquet'""")
    [item] = ek.load_set("it's [1].parquet")
    assert item == {"id": 7, "question": "Hours?", "expected": ["9", "nine"], "reply": {"text": "9"}} | {
        "day": "2026-03-01",
        "price": "1.50",
    }
    assert ek.load_answers("it's [1].parquet", column="reply.text") == {"7": "9"}
    rows = [{"text": text} for text in TWO]
    assert questions(ek.load_set(iter(rows), columns={"text": "question"})) == TWO
    assert rows == [{"text": text} for text in TWO]
    with pytest.raises(ek.EvalkitError, match="as Parquet"):
        ek.load_set(file("b.parquet", "question\nA"))
    with pytest.raises(ek.EvalkitError, match="only read"):
        ek.save_set([item], "c.parquet")


def test_an_array_is_a_list():
    plain = {"id": "a", "question": [user("Hi")], "expected": {"city": ["Lima"]}, "must": ["a"]}
    arrays = plain | {
        "question": np.array([user("Hi")]),
        "expected": {"city": np.array(["Lima"])},
        "must": np.array(["a"]),
    }
    assert ek.load_set(pd.DataFrame([arrays])) == [plain]


@pytest.mark.parametrize(
    "value", [["Lima", "it's 'Lima'"], np.array(["Lima", "it's"]), np.array([{"a": 1}, {"a": 2}]), {"a": [1]}, "[0, 1)"]
)
def test_expected_means_the_same_from_a_cell(value):
    frame = pd.DataFrame([{"id": "a", "question": "Where?", "expected": value}])
    frame.to_csv("a.csv", index=False)
    assert ek.load_set("a.csv") == ek.load_set(frame)


def test_an_agents_keys_load_from_cells():
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "arguments": "{}"}}]}
    chat = [user("Where?"), call, {"role": "tool", "tool_call_id": "1", "content": "Lima"}]
    items = [
        {"id": "a", "question": chat, "cluster": "x", "expected_tools": [], "relevant": {"d1": 2}},
        {"id": "b", "question": "Hi", "expected_tools": [{"name": "find", "arguments": {"n": 1}}], "relevant": ["d1"]},
    ]
    pd.DataFrame(items).to_csv("a.csv", index=False)
    ek.save_set(items, "a.xlsx")
    assert ek.load_set("a.csv") == ek.load_set("a.xlsx") == items
    [typed] = ek.load_set(file("b.csv", "id,question,Expected tools,Relevant\nb,Hi,find | refund,d1"))
    assert (typed["expected_tools"], typed["relevant"]) == (["find", "refund"], "d1")
    assert item_hash(typed) == item_hash({"question": "Hi"})


def test_a_logged_chat_is_a_question_and_its_answer():
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {}}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "9"}]}
    chats = [
        [user("Hi"), assistant("Hello"), user("Hours?"), assistant("Nine.")],
        [user("When?"), call, result, assistant("Nine.")],
    ]
    name = file("a.jsonl", [{"messages": chat, "must": "nine"} for chat in chats])
    items = ek.load_set(name)
    assert questions(items) == [chats[0][:3], chats[1][:1]]
    run = graded(ek.load_answers(name), items)
    assert run["answer"].tolist() == ["Nine."] * 2
    assert "find" in run["tools"][1]
    assert ek.load_set(name, columns={"messages.-1.content": "expected"})[0]["expected"] == "Nine."


def test_answers_keep_what_is_known_about_them():
    name = file(
        "a.csv",
        "question,must,Repeat,answer,tools,sources,Input tokens,cost\n"
        'Hours?,9,1,At 8,,,10,0.5\nHours?,9,0,At 9,find | open,"[""d1""]",12,0.25\n'
        "Price?,5,0,5,find,d2,7,1\nPrice?,5,1,,,,,",
    )
    run = graded(ek.load_answers(name), ek.load_set(name))
    assert run["ok"].tolist() == [True, False, True, False]
    assert run["tools"].tolist() == ['["find", "open"]', "[]", '["find"]', ""]
    assert run["sources"].tolist() == ['["d1"]', "[]", '["d2"]', ""]
    assert run[["input_tokens", "cost"]].sum().tolist() == [29, 1.75]
    [answer] = ek.load_answers(file("b.jsonl", [{"id": 1, "answer": "9", "cost": 2}])).values()
    assert (answer, ek.reply_of(answer).cost) == ("9", 2)


def test_a_record_by_id_is_not_graded_whole():
    assert ek.load_answers(file("a.json", {"a": {"answer": "No", "reference": "14 days"}})) == {"a": "No"}
    assert ek.load_answers(file("a.json", {"a": {"city": "Lima"}})) == {"a": {"city": "Lima"}}


@pytest.mark.parametrize("seed", range(6))
def test_repeated_questions_find_their_answers_in_any_order_and_mapping(seed):
    rows = [{"question": f"Q{n % 3}", "truth": str(n), "answer": str(n)} for n in range(8)]
    items = ek.load_set(rows, columns={"truth": "expected"})
    random.Random(seed).shuffle(rows)
    answers = ek.load_answers(rows, columns={"truth": "expected"} if seed % 2 else None)
    assert graded(answers, items[: 8 - seed], "equals")["ok"].all()


def test_an_answer_never_chooses_the_item_that_it_would_pass():
    items = [{"question": "Open?", "expected": word, "answer": word} for word in ("yes", "no")]
    answers = ek.load_answers(file("a.csv", "question,answer\nOpen?,no\nOpen?,yes"))
    assert not graded(answers, items, "equals")["ok"].any()


def test_made_ids_and_hashes_are_those_that_old_baselines_hold():
    items = ek.load_set(file("a.csv", "question,must,lang\nHi?,a,en\nHi?,b,en\nHi?,c,ja\nBye?,d,en"))
    assert [(item["id"], item_hash(item)) for item in items] == [
        ("q-52b768bb6060", "f90f385b9fbc"),
        ("q-52b768bb6060-2", "3ed7a511a89a"),
        ("q-ae5c9142fffb", "2c4f718d6e37"),
        ("q-da52063fbc2f", "d0ff7666a0c8"),
    ]


def test_one_mapping_serves_a_set_and_its_answers():
    names = file("a.csv", "ask,gold\nHours?,9"), file("b.csv", "ask,said\nHours?,9")
    reading = {"column": "said", "header": True, "sheet": None, "encoding": None}
    items, answers = load_both(*names, columns={"ask": "question", "gold": "expected"}, **reading)
    assert graded(answers, items, "equals")["ok"].all()
    with pytest.raises(ek.EvalkitError, match="Neither .* 'glod'"):
        load_both(*names, columns={"ask": "question", "glod": "expected"}, **reading)


values = st.sampled_from(["a", "", " ", "%", 1, 1.0, True, None, float("nan"), [], ["a"], ["a", ""], [["a"]], {}])
fields = dict.fromkeys(["id", "must", "expected", "checks", "topic", "input", "musts"], values)


@settings(max_examples=200)
@given(st.lists(st.fixed_dictionaries({"question": st.just("a") | values}, optional=fields), max_size=2))
def test_items_are_the_same_copied_or_not(items):
    def outcome(copy):
        try:
            return repr(as_items(items, copy=copy))
        except ek.EvalkitError as error:
            return str(error)

    before = repr(items)
    assert outcome(False) == outcome(True)
    assert repr(items) == before


ENGLISH = "".join(f"Can I return teapot number {n}?,guarantee\n" for n in range(40))
FOREIGN = {
    "gbk": "退货需要多长时间？,保证退款\n运费是多少钱？,免费\n你们周末营业吗？,绝对\n",
    "big5": "退貨需要多長時間？,保證退款\n運費是多少錢？,免費\n你們週末營業嗎？,絕對\n",
    "cp949": "반품은 얼마나 걸리나요?,환불 보장\n배송비는 얼마인가요?,무료\n",
    "cp1251": "Сколько времени занимает возврат?,гарантия\nСколько стоит доставка?,бесплатно\n",
    "cp1250": "Ile kosztuje wysyłka do Łodzi?,bezpłatnie\nCzy mogę zwrócić czajnik?,gwarancję\n",
    "cp932": "返品には何日かかりますか？,保証\n",
}


@pytest.mark.parametrize(
    ("encoding", "rows"), [*FOREIGN.items(), ("cp932", "﨑山店は何時まで開いていますか？,②ﾗｯﾋﾟﾝｸﾞ\n")], ids=ascii
)
def test_the_encoding_of_a_file_in_one_language_is_found_and_named(encoding, rows):
    text = "question,must_not\n" + rows
    with pytest.warns(UserWarning, match="read as .*encoding="):
        assert ek.load_set(file("a.csv", text, encoding)) == ek.load_set(file("b.csv", text))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp932", "保証"), ("gbk", "退款"), ("cp949", "환불"), ("cp1251", "Москва"), ("cp1250", "Łódź"), ("cp1252", "£5")],
    ids=ascii,
)
def test_a_guessed_encoding_quotes_the_words_as_they_were_read(encoding, word):
    path = file("a.csv", f"question,must_not\n{ENGLISH}Is it so?,{word}\n", encoding)
    with pytest.warns(UserWarning, match="encoding=") as caught:
        [read] = ek.load_set(path)[-1]["must_not"]
    assert repr(read) in str(caught[0].message)
    with warnings.catch_warnings(action="error"):
        assert ek.load_set(path, encoding=encoding)[-1]["must_not"] == [word]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("asked", ["Hours?", "Café?", "\x1b[31m+ADw-"])
def test_unicode_is_read_with_no_warning(encoding, asked):
    with warnings.catch_warnings(action="error"):
        assert questions(ek.load_set(file("a.csv", f"question\n{asked}", encoding))) == [asked]


def test_parquet_values_load_as_written_at_any_depth():
    cells = {"share": "0.1::FLOAT", "price": "1.50", "word": "encode('返金')"}
    wanted = {"share": 0.1, "price": "1.50", "word": "返金"}
    record = "{" + ", ".join(f"{name}: {cell}" for name, cell in cells.items()) + "}"
    duckdb.sql(f"""COPY (SELECT 'Hours?' AS question, unnest({record}), [{record}, NULL] AS "it's", MAP {{'a': [0.1::FLOAT]}}
        AS scores, '\\xFF'::BLOB AS picture) TO 'a.parquet'""")
    [item] = ek.load_set("a.parquet")
    assert item.items() >= (wanted | {"it's": [wanted, None], "scores": {"a": [0.1]}, "picture": "/w=="}).items()


@pytest.mark.parametrize("cell", ["repeat('word ', 2000)", "[{text: repeat('word ', 2000)}]"])
def test_a_text_that_parquet_stores_once_counts_each_time_towards_the_limit(cell, monkeypatch):
    monkeypatch.setattr("evalkit.engine.files._file_bytes.MAX_FILE_BYTES", 100_000)
    duckdb.sql(f"COPY (SELECT {cell} AS question FROM range(100)) TO 'a.parquet'")
    with pytest.raises(ek.EvalkitError, match="Too many bytes .* 1,000,000,"):
        ek.load_set("a.parquet")


def test_spaces_after_a_closing_quote_are_dropped_and_those_inside_stay():
    text = 'question,note\n"Is it ""9"" , or ""5"" \nnow?"  ,"a, b" \nA 5" ,"c " '
    items = ek.load_set(file("a.csv", text))
    assert [(item["question"], item["note"]) for item in items] == [
        ('Is it "9" , or "5" \nnow?', "a, b"),
        ('A 5" ', "c "),
    ]


def test_deepevals_passages_get_the_name_that_judges_read():
    assert ek.load_set([{"input": "Hours?", "retrievalContext": ["Nine."]}])[0]["retrieval_context"] == ["Nine."]


@pytest.mark.parametrize(
    ("cell", "is_error"),
    [
        *((cell, False) for cell in (200, "204 No Content", "OK", "StatusCode.UNSET", "none", False, "[]", "success")),
        *((cell, True) for cell in (500, "429", "ERROR", "timeout", True, "0 left")),
    ],
)
def test_every_reader_agrees_on_what_is_an_error(cell, is_error):
    for column in ("error", "status_code"):
        rows = [{"id": "a", "time": "2027-01-13", "answer": "9", column: cell}]
        for answers in (pd.DataFrame(rows), ek.load_answers(file("a.jsonl", rows))):
            assert graded(answers, ITEMS)["ok"][0] != is_error
    assert ek.monitor.daily("a.jsonl", columns={"error": "status_code"})["error_rate"][0] == is_error


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '[\n// ours\n{"question": "a"}]', "line 2.*no comments"),
        ("a.json", '[{"question": "a"},\n]', "no comma before a closing bracket"),
        ("a.jsonl", "{'question': 'a'}", 'line 1.*plain "double quotes"'),
        ("a.yaml", "- question: é\n  must: `b`\n", "line 2.*quotes around text that starts with a sign"),
        ("a.yaml", "- id: a\n  question:\xa0Why?\n  must: b\n", "line 3.*no-break or full-width"),
    ],
)
def test_a_typing_slip_is_named(name, text, cause):
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.load_set(file(name, text))


@pytest.mark.parametrize(
    ("column", "typed", "value"),
    [
        ("cost", "0,002", 0.002),
        ("cost", "$1,234.50", 1234.5),
        ("latency_s", "1,5", 1.5),
        ("latency_s", "１．５", 1.5),
        ("input_tokens", "1,200", 1200),
        ("input_tokens", "1.200", 1200),
        ("input_tokens", "1\xa0200", 1200),
    ],
)
def test_an_answers_amounts_as_people_type_them(column, typed, value):
    answers = ek.load_answers(file("a.tsv", f"id\tanswer\t{column}\na\tyes\t{typed}\n"))
    assert getattr(ek.reply_of(answers["a"]), column) == value


@pytest.mark.parametrize("amount", ["Infinity", "-1"])
def test_an_impossible_cost_is_refused_in_json_too(amount):
    with pytest.raises(ek.EvalkitError, match="'cost' must hold a plain number"):
        ek.load_answers(file("a.jsonl", f'{{"id": "a", "answer": "yes", "cost": {amount}}}'))


@pytest.mark.parametrize("text", ["", " \n"])
@pytest.mark.parametrize("more", [{}, {"cost": 0.1}])
def test_an_empty_recorded_answer_never_passes(text, more):
    items, row = [{"id": "a", "question": "Free?", "must_not": "free"}], {"id": "a", "answer": text, **more}
    for answers in ({"a": text}, pd.DataFrame([row]), ek.load_answers(file("a.jsonl", json.dumps(row)))):
        assert ek.run_eval(answers, items).error[0]
    said_nothing = ek.run_eval({"a": ek.Reply(text)}, items)
    assert said_nothing.ok[0]
    assert ek.run_eval(said_nothing, items).ok[0]


def test_an_error_lists_the_columns_and_guesses_none():
    with pytest.raises(ek.EvalkitError, match=r"it has 'id', 'must', 'must_not'.*YOURS"):
        ek.load_set(file("a.csv", "id,must,must_not\na,14 days,we guarantee it\n"))
    with pytest.raises(ek.EvalkitError, match=r"one of: 'id', 'cost'\.$"):
        ek.load_answers(file("a.csv", "id,cost\na,0.1\n"))


@pytest.mark.parametrize("typed", ["1,200", "-1", "inf", "cheap"])
def test_an_unclear_cost_is_refused(typed):
    with pytest.raises(ek.EvalkitError, match=f"row 2.*{typed}"):
        ek.load_answers(file("a.tsv", f"id\tanswer\tcost\na\tyes\t{typed}\n"))


@pytest.mark.parametrize(
    "asked", [['"To be, who wrote it', "Peru?", 'In cm: 10"'], ['"Hamlet" is by?', "Peru?"], ['"Open', "Peru?"]]
)
def test_a_tsv_with_bare_quotes(asked):
    text = "".join(f"{question}\tx\n" for question in asked)
    assert questions(ek.load_set(file("a.tsv", "question\tnote\n" + text))) == asked
    assert questions(ek.load_set(file("a.tsv", text), header=False, columns={0: "question"})) == asked


def test_a_tsv_with_quoted_cells():
    text = 'id\tquestion\tnote\n1\t"Two\nlines, ""quoted"""\tx\n2\t"Peru?"\t\n'
    assert questions(ek.load_set(file("a.tsv", text))) == ['Two\nlines, "quoted"', "Peru?"]


def workbook(title, cell, code="General", value=0):
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, 0.5, book.add_format({"num_format": "0.000"}))
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["question", "count", title])
        sheet.write_row(1, 0, ["When?", 2.5])
        sheet.write(1, 2, cell, book.add_format({"num_format": code}), *([value] if str(cell)[0] == "=" else []))
    return "a.xlsx"


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (1, "0%", "100%"),
        (0.15, 9, "15%"),
        *((1500, code, "1,500") for code in (37, 38)),
        *((1500, code, "1,500.00") for code in (39, 40)),
        (0.075, "0.0%", "7.5%"),
        (1500, '#,##0"円"', "1,500円"),
        (1500, "[$¥-411]#,##0_);[Red](#,##0)", "¥1,500"),
        (-1234.5, "$#,##0.00", "-$1,234.50"),
        (42, "0000", "0042"),
        (1.5, "0.00", "1.50"),
        (14, '0 "days"', "14 days"),
        (2.5, "General", "2.5"),
    ],
)
def test_a_number_is_read_as_its_cell_shows_it(number, code, shown):
    assert ek.load_set(workbook("must", number, code))[0]["must"] == [shown]
    [item] = ek.load_set(workbook("expected", number, code))
    assert (item["expected"], item["count"]) == (shown, "2.5")


@pytest.mark.parametrize(
    ("cell", "code"), [(datetime.time(9), "h:mm"), (0.155, "0%"), (0.5, "# ?/?"), (1500, "0.0E+00"), (2000, "#,##0,")]
)
def test_a_phrase_that_excel_converted_is_not_guessed(cell, code):
    with pytest.raises(ek.EvalkitError, match=r"row 2: in 'must', Excel holds.*Text"):
        ek.load_set(workbook("must", cell, code))


def test_a_formula_needs_its_value():
    assert ek.load_set(workbook("must_not", "=A2", value="free"))[0]["must_not"] == ["free"]
    for value in (0, "", "#N/A"):
        with pytest.raises(ek.EvalkitError, match=r"row 2: in 'must_not'.*Open the file in Excel"):
            ek.load_set(workbook("must_not", "=A2", value=value))
        assert ek.load_answers(workbook("answer", "=A2", value=value)) == {}


ITEMS = [{"id": "a", "question": "Hours?", "must": ["9"]}]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "yaml"])
def test_saving_over_a_saved_set_needs_no_copy(suffix):
    with warnings.catch_warnings(action="error"):
        ek.save_set([*ITEMS, {"question": "Price?", "n": 2, "checks": ["json"]}], f"a.{suffix}")
        ek.save_set(ITEMS, f"a.{suffix}")
    assert [path.name for path in Path().iterdir()] == [f"a.{suffix}"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize(
    "old",
    [
        [{"id": "a", "question": "Another set?"}],
        [ITEMS[0] | {"gpt": "A paid answer."}],
        [*ITEMS, {"id": "b", "question": "Price?", "answer": "A paid answer."}],
    ],
)
def test_saving_keeps_a_copy_of_answers_and_of_another_set(old, suffix):
    ek.save_set(old, f"a.{suffix}")
    with pytest.warns(CopyKept):
        ek.save_set(ITEMS, f"a.{suffix}")
    assert ek.load_set(f"a.bak.{suffix}") == old


def test_saving_keeps_a_copy_of_what_else_a_file_held():
    for name in (workbook("must", "9"), file("a.yaml", "# From March\n- question: A"), file("a.csv", "name\nAya")):
        for copy in (name.replace(".", ".bak."), name.replace(".", ".bak2.")):
            before = Path(name).read_bytes()
            with pytest.warns(CopyKept, match=copy):
                ek.save_set(ITEMS, name)
            assert (Path(copy).read_bytes(), ek.load_set(name)) == (before, ITEMS)
            shutil.copy(copy, name)


@pytest.mark.parametrize("suffix", ["xlsx", "html", "md", "xml", "jsonl"])
def test_a_report_or_a_run_replaces_only_its_own_kind(suffix):
    runs, name = [graded({"a": answer}, ITEMS) for answer in "89"], f"a.{suffix}"
    write = ek.save_run if suffix == "jsonl" else lambda run, path: ek.report(run, path=path)
    if suffix in ("xlsx", "jsonl"):
        ek.save_set(ITEMS, name)
    else:
        file(name, "My notes")
    before = Path(name).read_bytes()
    with pytest.warns(CopyKept):
        write(runs[0], name)
    with warnings.catch_warnings(action="error"):
        write(runs[1], name)
    assert Path(f"a.bak.{suffix}").read_bytes() == before


def test_labels_typed_into_a_report_outlive_the_next_one():
    run = graded({"a": "9"}, ITEMS)
    ek.report(run, path="review.xlsx")
    header = CalamineWorkbook.from_path("review.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[0]
    typed = f'<c r="{chr(65 + header.index("label"))}2" t="inlineStr"><is><t>fail</t></is></c></row></sheetData>'
    with zipfile.ZipFile("review.xlsx") as old, zipfile.ZipFile("typed.xlsx", "w") as new:
        new.comment = old.comment
        for part in old.namelist():
            edit = typed.encode() if "sheet1" in part else b"</row></sheetData>"
            new.writestr(part, old.read(part).replace(b"</row></sheetData>", edit))
    Path("typed.xlsx").replace("review.xlsx")
    with pytest.warns(CopyKept):
        ek.report(run, path="review.xlsx")
    assert ek.load_labels("review.bak.xlsx")["label"].tolist() == [False]


def test_text_copied_with_its_code_fence():
    for name, text in [
        ("a.csv", "question\nHours?"),
        ("a.json", '[{"question": "Hours?"}]'),
        ("a.yaml", "- question: Hours?"),
    ]:
        assert questions(ek.load_set(file(name, f"```{name[2:]}\n{text}\n```\n"))) == ["Hours?"]


@pytest.mark.parametrize("title", ["# Sums\n", "Sums,\n\n"])
def test_a_title_is_no_item_in_a_file_with_no_header(title):
    with pytest.raises(ek.EvalkitError, match="row 1: this looks like a title"):
        ek.load_set(file("a.csv", title + "Hours?,9\nPrice?,5"), header=False, columns={0: "question"})


def test_a_question_finds_its_answer_however_it_is_spaced():
    items = [{"id": n, "question": text, "must": str(n)} for n, text in enumerate(["Café open?", "US?", "us?"])]
    answers = ek.load_answers(file("a.csv", "question,answer,cost\nus?,2,$0.5\nUS?,1,n/a\n Cafe\u0301\xa0open? ,0,１"))
    run = graded(answers, items)
    assert (run["ok"].all(), run["cost"].sum()) == (True, 1.5)


@pytest.mark.parametrize("phrase", ["free; always", "free, always", "無料、保証", "5,000 yen"])
def test_a_banned_phrase_with_a_comma_or_semicolon_loads_back(phrase):
    items = [{"id": "a", "question": "Hours?", "must_not": [phrase]}]
    ek.save_set(items, "a.csv")
    assert ek.load_set("a.csv") == items


def test_rows_are_repeats_only_of_the_same_item():
    with pytest.raises(ek.EvalkitError, match="row 3: duplicate id"):
        ek.load_set(file("a.csv", "id,question,must,repeat\n1,Hours?,9,0\n1,Hours?,8,1"))


def test_a_list_of_items_beside_a_prompt_is_the_set():
    assert questions(ek.load_set(file("a.json", {"prompt": "Be kind", "tests": [{"question": q} for q in TWO]}))) == TWO
    with pytest.raises(ek.EvalkitError, match="under dev, test"):
        ek.load_set(file("a.json", {side: [{"question": "A"}] for side in ("dev", "test")}))


def test_a_frame_with_no_header():
    assert questions(ek.load_set(pd.DataFrame(TWO), header=False, columns={0: "question"})) == TWO
    with pytest.raises(ek.EvalkitError, match="True or False, not int"):
        ek.load_set(pd.DataFrame(TWO), header=0)


def test_only_a_real_error_takes_an_answers_place():
    answers = ek.load_answers(file("a.csv", "id,answer,error\n0,9,FALSE\n1,9,none\n2,9,timeout"))
    run = graded(answers, [{"id": n, "question": "Hours?", "must": "9"} for n in range(3)])
    assert run["error"].tolist() == ["", "", "timeout"]


def test_an_empty_tools_column_says_that_none_was_called():
    items = [{"id": "a", "question": "Hi", "expected_tools": []}]
    assert graded(ek.load_answers(file("a.csv", "id,answer,tools\na,Hello,")), items, "tool_calls")["ok"][0]
    assert graded(ek.load_answers(file("a.csv", "id,answer\na,Hello")), items, "tool_calls")["error"][0]


@pytest.mark.parametrize("cell", ["free; always", "free, always", "free,always", "無料、保証"])
def test_a_banned_list_with_commas_or_semicolons_opens_as_typed_with_a_warning(cell):
    with pytest.warns(UserWarning, match="one phrase"):
        assert ek.load_set(file("a.csv", f'question,must_not\nHours?,"{cell}"'))[0]["must_not"] == [cell]


@pytest.mark.filterwarnings("error")
def test_a_thousands_separator_makes_no_list():
    assert ek.load_set(file("a.csv", 'question,must_not\nHours?,"5,000 yen"'))[0]["must_not"] == ["5,000 yen"]


def test_a_set_with_no_ids_and_no_answers_keeps_every_row():
    assert len(ek.load_set(file("a.csv", "question,must,tone,repeat\nHours?,9,calm,1\nHours?,9,angry,2"))) == 2


ENDINGS = {
    "response.body.choices.0.message.content": lambda text, ending: {
        "response": {
            "body": {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": ending}]}
        }
    },
    "output.completion": lambda text, ending: {
        "output": {"completion": text, "choices": [{"message": assistant(text), "stop_reason": ending}]}
    },
    "reply.content.0.text": lambda text, ending: {"reply": {"content": [{"text": text}], "stop_reason": ending}},
    "response.body": lambda text, ending: ENDINGS["response.body.choices.0.message.content"](text, ending),
    "content": lambda text, ending: {"type": "ai", "content": text, "response_metadata": {"finish_reason": ending}},
    "messages": lambda text, ending: {
        "messages": [{"type": "human", "content": "?"}, ENDINGS["content"](text, ending)]
    },
    "answer": lambda text, ending: {"answer": text, "finish_reason": ending},
}


@pytest.mark.parametrize("column", ENDINGS)
def test_a_recorded_reply_that_was_cut_off_is_an_error(column):
    endings = ["stop", "length", "max_tokens", "guardrail_intervened"]
    rows = [{"id": ending, **ENDINGS[column]("Within 14 days, but", ending)} for ending in endings]
    items = [{"id": ending, "question": "When?", "must": "14 days"} for ending in endings]
    sources = [ek.load_answers(file("a.jsonl", "\n".join(map(json.dumps, rows))), column=column)]
    if column == "answer":
        sources.append(pd.DataFrame(rows))
    for source in sources:
        run = ek.run_eval(source, items)
        assert list(run.ok) == [True, False, False, False]
        assert all(ending in error for ending, error in zip(endings[1:], run.error[1:], strict=True))


@pytest.mark.parametrize(("key", "column"), [("traj", "traj"), ("messages", "answer")])
def test_an_empty_conversation_is_no_answer(key, column):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    path = file("a.json", json.dumps([{"id": "a", key: []}, {"id": "b", key: chat}]))
    items = [{"id": name, "question": "Hi", "must_not": "refund"} for name in "ab"]
    run = ek.run_eval(ek.load_answers(path, column=column), items)
    assert list(run.ok) == [False, True]
    assert "no answer" in run.error[0]


def test_an_empty_list_among_records_is_an_answer():
    path = file("a.json", json.dumps([{"id": "a", "answer": []}, {"id": "b", "answer": ["tea"]}]))
    assert ek.run_eval(ek.load_answers(path), [{"id": "a", "question": "Names?", "must_not": "tea"}]).ok[0]


@pytest.mark.parametrize(
    ("column", "fine", "trouble"),
    [
        ("truncated", "FALSE", "TRUE"),
        ("error_message", "", "Timeout"),
        ("exception", "None", "KeyError"),
        ("status_code", "200", "503"),
        ("Finish reason", "FinishReason.STOP", "FinishReason.MAX_TOKENS"),
        ("stop_reason", "tool-calls", "pause_turn"),
    ],
)
def test_a_column_that_reports_trouble_makes_an_error(column, fine, trouble):
    path = file("a.csv", f"id,answer,{column}\na,Yes,{fine}\nb,Yes,{trouble}\n")
    items = [{"id": name, "question": "?", "must": "yes"} for name in "ab"]
    run = ek.run_eval(ek.load_answers(path), items)
    assert list(run.ok) == [True, False]
    assert trouble in run.error[1]
    assert ek.run_eval(ek.load_answers(path, columns={column: "remark"}), items).ok.all()


@pytest.mark.parametrize(
    "log",
    [
        [
            {"type": "human", "content": "Is it within 14 days, as your long and detailed leaflet says?"},
            {"type": "ai", "content": "30 days.", "response_metadata": {"finish_reason": "stop"}},
        ],
        {
            "candidates": [
                {
                    "content": {
                        "role": "model",
                        "parts": [{"text": "Or 14 days?", "thought": True}, {"text": "30 days."}],
                    }
                }
            ]
        },
    ],
)
def test_advice_names_a_whole_chat_and_never_one_part(log):
    path = file("a.jsonl", json.dumps({"id": "a", "result": {"log": log}}))
    with pytest.raises(ek.EvalkitError, match=r"one of: 'id', 'result\.log'\.$"):
        ek.load_answers(path)
    run = ek.run_eval(ek.load_answers(path, column="result.log"), [{"id": "a", "question": "?", "must": "14 days"}])
    assert (run.answer[0], run.ok[0]) == ("30 days.", False)


def test_a_batch_that_starts_with_failures_keeps_its_tool_calls():
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    bodies = {
        "cut": {"choices": [{"message": {"role": "assistant", "content": "I wi"}, "finish_reason": "length"}]},
        "refused": {"error": {"message": "Bad request"}},
        "called": {
            "choices": [{"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}]
        },
    }
    items = [{"id": name, "question": "?"} for name in bodies]
    for names in (["cut", "refused", "called"], ["refused", "cut", "called"]):
        rows = [{"custom_id": name, "response": {"body": bodies[name]}, "error": None} for name in names]
        path = file("a.jsonl", "\n".join(map(json.dumps, rows)))
        answers = ek.load_answers(path, columns={"custom_id": "id"}, column="response.body")
        run = ek.run_eval(answers, items, checks=ek.rules.tool_called("refund"))
        assert list(run.ok) == [False, False, True]
        assert list(run.error != "") == [True, True, False]


def test_a_chat_under_turns_and_a_path_through_an_array():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
    rows = pd.DataFrame({"id": ["a"], "turns": [chat], "choices": [np.array([{"text": "Yes"}, {"text": "No"}])]})
    for column in ("turns", "choices.0.text"):
        run = ek.run_eval(ek.load_answers(rows, column=column), [{"id": "a", "question": "Hi", "must": "yes"}])
        assert list(run.answer) == ["Yes"]
