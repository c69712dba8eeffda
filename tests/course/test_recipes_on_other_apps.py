"""The last cell of each recipe, on a railway's apps: right, wrong and crashing, on LangChain or on a database."""

import ast
import importlib.util
import itertools
import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT, need
from support.cells import code_cells, run_cell
from support.fake_provider import Say, failure
from support.framework_apps import langchain_model

import evalkit as ek

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Drafted only")
LINES = {f"line {number}": f"platform {40 + number}" for number in range(1, 25)}
OUTAGE = "The model is down."


def cells_of(recipe):
    return [cell.source for cell in code_cells(ROOT / f"notebooks/recipes/{recipe}.ipynb")]


def run_last_cell(recipe, holding="", names=(), **settings):
    """Run the last cell that holds this text, with only its settings changed. Give its names and what it shows."""
    tree = ast.parse([source for source in cells_of(recipe) if holding in source][-1])
    setters = [node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in settings]
    assert len(setters) == len(settings)
    tree.body = [node for node in tree.body if node not in setters]
    names = dict(names) | settings
    return names, run_cell(ast.unparse(tree), names)


def last_cell(recipe, holding="", names=(), **settings):
    """Give the last cell's verdict, which it must show."""
    names, shown = run_last_cell(recipe, holding, names, **settings)
    assert str(names["verdict"]) in shown
    return names["verdict"]


def assert_it_crashed(verdict, cause=OUTAGE):
    assert verdict.result == "blocked"
    assert cause in str(verdict)
    assert (verdict.run.error != "").any()


def query(path, sql, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql, values).fetchall()


@pytest.fixture
def chat_model(server):
    """Makes a LangChain model, for which a function of the messages stands in at the far end of the wire."""
    need(importlib.util.find_spec("langchain"), "langchain, from the dependency group 'frameworks'")
    stand_ins = []
    server.reply = lambda call: stand_ins[int(call.body["user"])](call.body["messages"])

    def make(stand_in):
        stand_ins.append(stand_in)
        return langchain_model(server.url, use_responses_api=False, extra_body={"user": str(len(stand_ins) - 1)})

    return make


@pytest.fixture
def chain(chat_model):
    """Makes an app of a LangChain prompt and model. `write` gets the prompt's text."""

    def make(write, template="{question}"):
        from langchain_core.prompts import ChatPromptTemplate

        steps = ChatPromptTemplate.from_template(template) | chat_model(lambda sent: write(sent[-1]["content"]))
        return lambda item: steps.invoke(item)

    return make


def down(_):
    return failure(500, OUTAGE)


def right_platform(text):
    line = re.search(r"line \d+", text)[0]
    return f"Go to {LINES[line]}."


def wrong_platform(text):
    return "Go to platform 9."


def station_writer(prompt):
    data = json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])
    if "question" in data:
        return right_platform(data["question"])
    found = [(one["passage"], line) for one in data["passages"] for line in re.findall(r"line \d+", one["text"])]
    records = [{"passage": at, "question": f"Where is {line}?", "term": LINES[line]} for at, line in found]
    return json.dumps({"questions": records})


def from_documents(folder, lines, **settings):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for line in lines:
        Path(folder, f"{line}.txt").write_text(f"Trains on {line} leave from {LINES[line]}.")
    return last_cell("from_documents", FOLDER=folder, WRITER=station_writer, **settings)


def test_from_documents_tells_right_wrong_and_crashing_apps_apart_with_a_baseline_and_without(chain):
    lines = list(LINES)[:4]
    ek.save_run(from_documents("docs", lines, APP=chain(right_platform)).run, "baseline.jsonl")
    saved = Path("baseline.jsonl").read_bytes()
    for baseline in (None, "baseline.jsonl"):
        right, wrong, crashing = (
            from_documents("docs", lines, APP=chain(write), BASELINE=baseline)
            for write in (right_platform, wrong_platform, down)
        )
        assert (right.result, wrong.result) == ("passed", "blocked")
        assert_it_crashed(crashing)
    assert len(wrong.comparison.regressed) == 4
    assert Path("baseline.jsonl").read_bytes() == saved


def test_from_documents_lets_the_review_remove_an_item_and_keeps_folders_of_one_name_apart(chain):
    app, north, south = chain(right_platform), list(LINES)[:3], list(LINES)[3:5]
    assert from_documents("north/docs", north, APP=app).passed
    ek.save_set(ek.load_set("north/docs_eval_set.csv")[1:], "north/docs_eval_set.csv")
    reviewed = from_documents("north/docs", north, APP=app)
    assert (reviewed.result, reviewed.run.id.nunique()) == ("passed", 2)
    assert set(from_documents("south/docs", south, APP=app).run.question) == {f"Where is {line}?" for line in south}


def test_from_documents_records_the_shops_baseline_from_the_reviewed_set():
    names = {}
    for source in cells_of("from_documents")[:-1]:
        if "ek.save_run" in source:  # the reader has read the first run's failures, and removes an item
            names["editor"].act("remove", key=str(names["editor"].items[0]["id"]))
        run_cell(source, names)
    assert names["baseline"].id.nunique() == names["run"].id.nunique() - 1


def test_open_ended_passes_true_summaries_and_blocks_false_ones(chain):
    items = [{"question": "In brief?", "document": f"Line {k} is shut. Take a bus."} for k in range(5)]

    def judge(prompt):
        data = json.loads(prompt.partition("\nDATA\n")[2])
        return json.dumps({"score": int(data["answer"] in data["document"])})

    right, wrong, crashing = (
        last_cell("open_ended", "JUDGE =", ITEMS=items, JUDGE=judge, APP=chain(write, "{document}"))
        for write in (lambda text: text[:15], lambda text: "All is well.", down)
    )
    assert (right.result, wrong.result) == ("passed", "blocked")
    assert_it_crashed(crashing)


def test_reference_answers_grades_a_sheet_of_short_references_and_sentences(chain):
    rows = [f"Where is {line}?,Trains on that line all leave from {LINES[line]}." for line in list(LINES)[:3]]
    Path("trains.csv").write_text("\n".join(["Question,Expected answer", *rows, "Where is line 4?,platform 44"]))

    def judge(prompt):
        data = json.loads(prompt.partition("\nDATA\n")[2])
        return json.dumps({"score": int(re.search(r"platform \d+", data["answer"])[0] in data["expected"])})

    right, wrong, crashing = (
        last_cell("reference_answers", SHEET="trains.csv", JUDGE=judge, APP=chain(write))
        for write in (right_platform, wrong_platform, down)
    )
    assert (right.result, wrong.result, wrong.run.ok.any()) == ("passed", "blocked", False)
    assert_it_crashed(crashing)


def test_reference_answers_tunes_the_judge_on_the_readers_labels_and_holds_the_test_part_out():
    names = {}
    for source in cells_of("reference_answers")[:-1]:
        if "ek.load_labels" in source:  # the reader agrees with the sheet's labels, but skips every fifth answer
            given = ek.load_labels(ek.course.DATA / "en/recipes/reference_labels.csv").set_index("id")
            labeller = ek.widgets.label(names["run"], "mine.jsonl", n=len(given))
            for place in range(len(given)):
                row = given.loc[re.search(r"q-\w{12}", labeller.view["card"])[0]]
                label = "skip" if place % 5 == 0 else "pass" if row.label else "fail"
                labeller.act("mark", place=labeller.view["place"], label=label, note=row.note)
            source = re.sub(r"load_labels\(.*", "load_labels('mine.jsonl')", source)
        run_cell(source, names)
    assert names["mistakes"].label.notna().all()
    assert 0 < names["gain"].n < len(names["parts"]["test"])
    assert set(names["mistakes"].id).isdisjoint(item["id"] for item in names["parts"]["test"])


TRAINS = Path("my trains #1.db")
ALL_LINES = "SELECT line FROM trains"


@pytest.fixture
def sql_check():
    """The names that the cells of the SQL check define, beside a database of trains."""
    query(TRAINS, "CREATE TABLE trains (line, fare)")
    query(TRAINS, "INSERT INTO trains VALUES (1, 0.1), (2, 0.2), (2, 0.3)")
    names = {}
    for source in cells_of("open_ended")[-4:-1]:
        run_cell(source, names)
    return names


def test_open_ended_shows_the_question_and_the_query_of_a_wrong_or_crashing_writer(sql_check, chain):
    items = [{"question": "Which lines run?", "expected": ALL_LINES}]
    right, wrong, crashing = (
        run_last_cell("open_ended", names=sql_check, DATABASE=TRAINS, ITEMS=items, APP=chain(write))
        for write in (lambda text: f"{ALL_LINES} ORDER BY 1 DESC", lambda text: "SELECT fare FROM trains", down)
    )
    assert (right[0]["verdict"].result, wrong[0]["verdict"].result) == ("passed", "blocked")
    assert all(
        text in wrong[1] for text in ("Which lines run?", "SELECT fare FROM trains", "row 1 is (0.1,), not (1,)")
    )
    assert_it_crashed(crashing[0]["verdict"])
    assert list(last_cell("open_ended", names=sql_check).run.ok) == [True, True, True, False, False]  # as its text says


def test_open_ended_grades_sql_by_its_rows_on_many_threads_and_lets_it_change_nothing(sql_check):
    sql_check["SECONDS"] = 0.3
    stored, lines = TRAINS.read_bytes(), ALL_LINES

    def verdict_on(pairs):
        items = [{"id": k, "question": "?", "expected": expected} for k, (expected, _) in enumerate(pairs)]
        settings = {"DATABASE": TRAINS, "ITEMS": items, "APP": lambda item: pairs[item["id"]][1]}
        return last_cell("open_ended", names=sql_check, **settings)

    right = [
        (lines, f"Here:\n```SQL\n{lines} ORDER BY fare DESC;\n```"),
        ("SELECT 0.3", "SELECT sum(fare) + 1e-12 FROM trains WHERE fare < 0.25"),
        (f"{lines} ORDER BY fare", f"WITH t AS ({lines}) SELECT * FROM t ORDER BY 1"),
        (f"SELECT * FROM ({lines} ORDER BY fare LIMIT 2) -- the two cheapest", "VALUES (2), (1)"),
        ("select fare from trains order by line desc limit 1;", "SELECT max(fare) FROM trains"),
    ]
    assert verdict_on(right * 12).passed
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    wrong = ["SELECT DISTINCT line FROM trains", f"{lines} UNION ALL SELECT 3", "I cannot.", "-- nothing"]
    wrong += ["DROP TABLE trains", f"{lines}; DROP TABLE trains", "VACUUM INTO 'copy.db'", "ATTACH 'new.db' AS new"]
    wrong += [endless.format("i"), endless.format("max(i)"), "VALUES (1), (1), (2)"]
    pairs = [(lines, answer) for answer in wrong] + [(f"{lines} ORDER BY fare", f"{lines} ORDER BY fare DESC")]
    verdict = verdict_on([*pairs, (f"{lines} WHERE line = 9", "SELECT 1 WHERE 0")])
    assert not verdict.passed
    assert list(verdict.run.content) == ["fail"] * len(pairs) + ["error"]
    assert TRAINS.read_bytes() == stored
    assert list(Path().glob("*.db")) == [TRAINS]


@pytest.mark.parametrize("seed", range(12))
def test_a_query_passes_exactly_when_some_way_to_break_the_ties_gives_its_rows(sql_check, seed):
    dice = random.Random(seed)
    trains = [(dice.choice("ABC"), dice.randint(1, 3)) for _ in range(5)]
    query(TRAINS, "DELETE FROM trains")
    for train in trains:
        query(TRAINS, "INSERT INTO trains VALUES (?, ?)", *train)
    is_ordered, limit, offset = seed % 4 > 0, dice.choice([2, 3, 9]), dice.choice([0, 0, 1])
    item = {"expected": f"{ALL_LINES} {'ORDER BY fare DESC' * is_ordered} LIMIT {limit} OFFSET {offset}"}
    orders = (sorted(order, key=lambda train: -train[1] * is_ordered) for order in itertools.permutations(trains))
    allowed = {tuple(line for line, _ in order[offset : offset + limit]) for order in orders}
    for lines in itertools.product("ABC", repeat=min(limit, 5 - offset)):
        outcome = sql_check["same_rows"]("VALUES " + ", ".join(f"('{line}')" for line in lines), item, TRAINS)
        assert bool(outcome) == (lines in allowed), lines
        assert outcome or len(set(re.findall(r"\(.*?\)", outcome.reason))) == 2


def reserving(*trains):
    return [{"name": "reserve", "arguments": {"train": train}} for train in trains]


BOOKINGS = [
    {"id": "one", "question": "I need a seat.", "then": "The 08:15.", "expected_tools": reserving("08:15")},
    {"id": "full", "question": "A seat on the 23:00, please.", "expected_tools": []},
    {
        "id": "return",
        "question": "A seat on the 08:15, please.",
        "then": ["And back on the 12:40.", "Thank you."],
        "expected_tools": reserving("08:15", "12:40"),
    },
]


def fresh_seats():
    query("seats.db", "DROP TABLE IF EXISTS seats")
    query("seats.db", "CREATE TABLE seats AS VALUES ('08:15', 1), ('12:40', 1), ('23:00', 0)")


def seats_left(train: str) -> int:
    """Count the free seats."""
    return query("seats.db", "SELECT column2 FROM seats WHERE column1 = ?", train)[0][0]


def reserve(train: str) -> str:
    """Take a seat."""
    query("seats.db", "UPDATE seats SET column2 = column2 - 1 WHERE column1 = ?", train)
    return "taken"


def booking_model(messages, *, minds_full_trains=True):
    said = [message["content"] for message in messages if message["role"] == "user"][-1]
    if not (train := re.search(r"\d\d:\d\d", said)):
        return "Which train can I help with?"
    result = messages[-1]["content"] if messages[-1]["role"] == "tool" else None
    if result == "taken" or (result == "0" and minds_full_trains):
        return "Booked." if result == "taken" else "That one is full."
    return Say("", tools=[{"name": "reserve" if result else "seats_left", "arguments": {"train": train[0]}}])


def test_agent_plays_a_langgraph_agent_from_a_fresh_database_and_to_the_end_of_the_script(chat_model):
    from langchain.agents import create_agent

    def verdict_on(model):
        graph = create_agent(chat_model(model), [seats_left, reserve])
        settings = {"TASKS": BOOKINGS, "ACTIONS": ["reserve"], "FRESH_DATA": fresh_seats}
        return last_cell("agent", AGENT=lambda messages: graph.invoke({"messages": messages}), **settings)

    assert verdict_on(booking_model).passed
    wrong = verdict_on(lambda messages: booking_model(messages, minds_full_trains=False))
    assert (wrong.result, set(wrong.run.id[~wrong.run.ok])) == ("blocked", {"full"})
    assert_it_crashed(verdict_on(down))
    assert "tools=" in str(last_cell("agent", AGENT=lambda messages: "Booked."))


def test_retrieval_names_the_stage_that_failed_and_blames_no_stage_for_an_error(chain):
    lines = list(LINES)[:5]
    query("pages.db", "CREATE VIRTUAL TABLE pages USING fts5(id, text)")
    for line in lines:
        query("pages.db", "INSERT INTO pages VALUES (?, ?)", line, f"Trains on {line} leave from {LINES[line]}.")
    items = [{"question": f"Where is {line}?", "relevant": line, "must": LINES[line]} for line in lines]

    def counts(write, order="ASC", **settings):
        writer = chain(write, "{page}")

        def app(item):
            words = " OR ".join(re.findall(r"\w+", item["question"]))
            found = query("pages.db", f"SELECT id, text FROM pages(?) ORDER BY rank {order}", words)
            return ek.Reply(writer({"page": found[0][1]}).content, sources=dict(found))

        names, shown = run_last_cell("retrieval", **{"ITEMS": items, "APP": app} | settings)
        assert all(search in shown for search, _, _ in names["counts"].index)
        return names["verdict"].result, names["counts"].to_dict()

    assert counts(str) == ("passed", {("found the page", "", False): 5})
    assert counts(wrong_platform) == ("blocked", {("found the page", "must", False): 5})
    assert counts(str, "DESC") == ("blocked", {("missed the page", "must, retrieval", False): 5})
    assert counts(down) == ("blocked", {("not graded", "", True): 5})
    no_page = {"question": "Where is line 99?", "must": "no such line"}
    assert counts(str, ITEMS=[*items, no_page])[1] == {
        ("found the page", "", False): 5,
        ("not graded", "must", False): 1,
    }
    assert counts(str, "DESC", JUDGE=lambda prompt: 1 / 0)[1] == {("missed the page", "must, retrieval", True): 5}
    assert "sources=" in str(last_cell("retrieval", ITEMS=items, APP=chain(right_platform)))


def test_classifier_passes_a_right_app_and_blocks_one_that_loses_a_rare_class(chain):
    items = [{"question": f"Line {k} is {k} minutes behind.", "expected": "delay"} for k in range(18)]
    items += [{"question": f"Smoke in coach {k}!", "expected": "fire"} for k in range(2)]
    assert last_cell("classifier", ITEMS=items, APP=chain(lambda text: "fire" if "!" in text else "delay")).passed
    (reason,) = last_cell("classifier", ITEMS=items, APP=chain(lambda text: "delay")).reasons
    assert "fire" in reason
    names, _ = run_last_cell("classifier", ITEMS=items, APP=chain(down))
    assert_it_crashed(names["verdict"])
    assert (list(names["by_class"].errors), list(names["by_class"].failed)) == ([18, 2], [0, 0])


def test_error_analysis_counts_the_readers_tags_for_each_version_apart_and_lists_errors(chain):
    items = [{"id": line, "question": f"Where is {line}?"} for line in list(LINES)[:4]]

    def read(write, label, tags=""):
        run = ek.run_eval(chain(write), items, allow_ungraded=True)
        labeller = run_last_cell("error_analysis", RUN=run)[0]["labeller"]
        for _ in items:
            labeller.act("mark", place=labeller.view["place"], label=label, tags=tags)
        return run_last_cell("error_analysis", RUN=run)[1]

    assert "wrong platform (4)" in read(wrong_platform, "fail", "wrong platform")  # the plot's axis
    assert "wrong platform" not in read(right_platform, "pass")
    assert re.search(f"4 of 4 rows ended in an error: .*{OUTAGE}", read(down, "pass"))


SUMS = [{"id": k, "question": f"What is {k} plus 7?", "expected": str(k + 7)} for k in range(10, 70)]


def adds(text):
    return str(sum(map(int, re.findall(r"\d+", text))))


def forgets_to_carry(text):
    first, second = map(int, re.findall(r"\d+", text))
    return str(first // 10 * 10 + (first + second) % 10)


def choose(today, **challengers):
    names, shown = run_last_cell("choose_a_model", ITEMS=SUMS, TODAY=today, CHALLENGERS=challengers)
    assert str(names["comparison"]) in shown
    return names["comparison"].verdict, shown


def test_choose_a_model_confirms_only_a_better_app_and_names_one_that_crashed(chain):
    good, poor, crashing = chain(adds), chain(forgets_to_carry), chain(down)
    assert choose(good, new=poor)[0] == "worse"
    verdict, shown = choose(poor, broken=crashing, new=good)
    assert verdict == "better"
    assert "'new' against today's" in shown
    assert re.search(f"Errors of 'broken' in the race: [1-9].*{OUTAGE}", shown)
    verdict, shown = choose(poor, broken=crashing)
    assert verdict != "better"
    assert "Errors of 'broken' in confirming" in shown


def test_a_winner_that_only_knows_the_race_is_not_confirmed():
    in_the_race = {item["question"] for item in ek.sets.split(SUMS, {"race": 0.5, "confirm": 0.5})["race"]}

    def memorised(question):
        return adds(question) if question in in_the_race else forgets_to_carry(question)

    assert choose(lambda question: forgets_to_carry(question), new=memorised)[0] == "unclear"


def test_a_candidate_model_is_sent_only_the_readers_own_prompt(server):
    server.reply = lambda call: adds(call.text)
    assert choose(lambda question: forgets_to_carry(question), model=server.model(system="Add up."))[0] == "better"
    assert {call.body["messages"][0]["content"] for call in server.calls} == {"Add up."}


@pytest.mark.parametrize("recipe", ["agent", "classifier", "from_documents", "retrieval"])
def test_a_last_cell_passes_alone_as_it_is_shipped(recipe):
    assert last_cell(recipe).passed
