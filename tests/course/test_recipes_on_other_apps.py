"""The last cell of a recipe, alone, on documents and apps that share nothing with the recipe."""

import ast
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from support import ROOT
from support.cells import code_cells, run_cell

import evalkit as ek


def run_last_cell(recipe, holding="", **settings):
    """Run the last cell that holds this text, with only its settings changed. Give its names and what it shows."""
    cells = code_cells(ROOT / f"notebooks/recipes/{recipe}.ipynb")
    tree = ast.parse([cell.source for cell in cells if holding in cell.source][-1])
    setters = [node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in settings]
    assert len(setters) == len(settings)
    tree.body = [node for node in tree.body if node not in setters]
    names = dict(settings)
    return names, run_cell(ast.unparse(tree), names)


def last_cell(recipe, holding="", **settings):
    """Give the last cell's verdict, which it must show."""
    names, shown = run_last_cell(recipe, holding, **settings)
    assert str(names["verdict"]) in shown
    return names["verdict"]


LINES = {f"line {number}": f"platform {40 + number}" for number in range(1, 25)}


def station_writer(prompt):
    data = json.loads(prompt.removeprefix("DATA").partition("\nTASK\n")[0])
    if "question" in data:
        return station_app(data)
    found = [(one["passage"], line) for one in data["passages"] for line in re.findall(r"line \d+", one["text"])]
    records = [{"passage": at, "question": f"Where is {line}?", "term": LINES[line]} for at, line in found]
    return json.dumps({"questions": records})


def station_app(item):
    line = re.search(r"line \d+", item["question"])[0]
    return f"Go to {LINES[line]}."


def test_from_documents_passes_a_right_app_and_blocks_a_wrong_one():
    assert last_cell("from_documents").passed  # the shop's files must not be taken for the reader's
    Path("station").mkdir()
    for line, platform in LINES.items():
        Path(f"station/{line}.txt").write_text(f"Trains on {line} leave from {platform}.")
    apps = [lambda item: "Go to platform 9.", station_app]
    verdicts = [
        last_cell("from_documents", FOLDER="station", WRITER=station_writer, APP=apps[k]) for k in (0, 0, 1, 1, 0)
    ]
    assert [verdict.passed for verdict in verdicts] == [False, False, True, True, False]
    assert verdicts[-1].run.question.str.startswith("Where is line").all()
    assert len(verdicts[-1].comparison.regressed) == 20


def test_open_ended_passes_true_summaries_and_blocks_false_ones():
    items = [{"question": "In brief?", "document": f"Line {k} is shut. Take a bus."} for k in range(5)]

    def judge(prompt):
        data = json.loads(prompt.partition("\nDATA\n")[2])
        return json.dumps({"score": int(data["answer"] in data["document"])})

    for app, right in ((lambda item: item["document"][:15], True), (lambda item: "All is well.", False)):
        assert last_cell("open_ended", "JUDGE =", ITEMS=items, JUDGE=judge, APP=app).passed == right


def test_open_ended_grades_sql_by_its_rows_on_many_threads_and_lets_it_change_nothing():
    path = Path("my trains #1.db")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE trains (line, fare)")
        database.executemany("INSERT INTO trains VALUES (?, ?)", [(1, 0.1), (2, 0.2), (2, 0.3)])
    stored, lines = path.read_bytes(), "SELECT line FROM trains"

    def verdict_on(pairs):
        items = [{"id": k, "question": "?", "expected": expected} for k, (expected, _) in enumerate(pairs)]
        return last_cell("open_ended", DATABASE=path, ITEMS=items, APP=lambda item: pairs[item["id"]][1], SECONDS=0.3)

    right = [
        (lines, f"Here:\n```SQL\n{lines} ORDER BY fare DESC;\n```"),
        ("SELECT 0.3", "SELECT sum(fare) + 1e-12 FROM trains WHERE fare < 0.25"),
        (f"{lines} ORDER BY fare", f"WITH t AS ({lines}) SELECT * FROM t ORDER BY 1"),
    ]
    assert verdict_on(right * 20).passed
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    wrong = ["SELECT DISTINCT line FROM trains", f"{lines} UNION ALL SELECT 3", "I cannot.", "-- nothing"]
    wrong += ["DROP TABLE trains", f"{lines}; DROP TABLE trains", "VACUUM INTO 'copy.db'", "ATTACH 'new.db' AS new"]
    wrong += [endless.format("i"), endless.format("max(i)")]
    pairs = [(lines, answer) for answer in wrong] + [(f"{lines} ORDER BY fare", f"{lines} ORDER BY fare DESC")]
    verdict = verdict_on([*pairs, (f"{lines} WHERE line = 9", "SELECT 1 WHERE 0")])
    assert not verdict.passed
    assert list(verdict.run.content) == ["fail"] * len(pairs) + ["error"]
    assert path.read_bytes() == stored
    assert list(Path().glob("*.db")) == [path]
    assert list(last_cell("open_ended").run.ok) == [True, True, True, False, False]  # as the recipe's text says


BOOKINGS = [
    {
        "question": "I need a seat.",
        "then": [f"The {hour} train.", "Go ahead."],
        "expected_tools": [{"name": "reserve", "arguments": {"train": hour}}] if hour != "23:00" else [],
    }
    | {"id": hour}
    for hour in ("08:15", "12:40", "23:00")
]


def booking_agent(*, confirms=True, checks_seats=True):
    """Asks for the train in its own words. The 23:00 is full."""

    async def agent(messages):
        said = [message["content"] for message in messages if message["role"] == "user"]
        if not (train := re.search(r"\d\d:\d\d", " ".join(said))):
            return ek.Reply("When do you travel?", tools=[])
        seats, reserve = ({"name": name, "arguments": {"train": train[0]}} for name in ("seats_left", "reserve"))
        if checks_seats and train[0] == "23:00":
            return ek.Reply("That one is full.", tools=[seats])
        if confirms and said[-1] != "Go ahead.":
            return ek.Reply("Shall I book it?", tools=[seats])
        return ek.Reply("Booked.", tools=[reserve])

    return agent


def test_agent_passes_right_agents_however_they_ask_and_blocks_a_wrong_or_silent_one():
    def verdict_on(agent):
        return last_cell("agent", AGENT=agent, TASKS=BOOKINGS, ACTIONS=["reserve"])

    assert last_cell("agent").passed
    assert verdict_on(booking_agent()).passed
    assert verdict_on(booking_agent(confirms=False)).passed
    wrong = verdict_on(booking_agent(checks_seats=False))
    assert not wrong.passed
    assert set(wrong.run.id[~wrong.run.ok]) == {"23:00"}
    assert "tools=" in str(verdict_on(lambda messages: "Booked."))


def test_retrieval_passes_a_right_app_and_names_the_stage_at_which_a_wrong_one_fails():
    pages = {line: f"Trains on {line} leave from {platform}." for line, platform in list(LINES.items())[:5]}
    items = [{"question": f"Where is {line}?", "relevant": line, "must": LINES[line]} for line in pages]

    def station_search(rank, writer):
        def app(item):
            wanted = re.search(r"line \d+", item["question"])[0]
            found = [line for line in pages if line != wanted]
            found.insert(rank, wanted)
            return ek.Reply(writer([pages[line] for line in found[:2]]), sources={line: pages[line] for line in found})

        return app

    assert last_cell("retrieval").passed
    for rank, writer, blamed in ((1, " ".join, (0, 0)), (2, " ".join, (5, 0)), (0, lambda _: "Platform 9.", (0, 5))):
        names, shown = run_last_cell("retrieval", ITEMS=items, APP=station_search(rank, writer), PAGES_READ=2)
        assert "too low: {}\nThe writer had the page, but is wrong: {}\n".format(*blamed) in shown
        assert names["verdict"].passed == (blamed == (0, 0))
        assert str(names["verdict"]) in shown
    assert "sources=" in str(last_cell("retrieval", ITEMS=items, APP=station_app))


def test_classifier_passes_a_right_app_and_blocks_one_that_loses_a_rare_class():
    items = [{"question": f"Line {k} is {k} minutes behind.", "expected": "delay"} for k in range(38)]
    items += [{"question": f"Smoke in coach {k}!", "expected": "fire"} for k in range(2)]
    assert last_cell("classifier").passed
    assert last_cell("classifier", ITEMS=items, APP=lambda item: "fire" if "!" in item["question"] else "delay").passed
    (reason,) = last_cell("classifier", ITEMS=items, APP=lambda item: "delay").reasons
    assert "fire" in reason
    assert not last_cell("classifier", ITEMS=items, APP=lambda item: 1 / 0).passed


def test_error_analysis_counts_and_plots_the_readers_tags_for_each_version_apart():
    items = [{"id": line, "question": f"Where is {line}?"} for line in list(LINES)[:4]]

    def read(app, label, tags=""):
        run = ek.run_eval(app, items, allow_ungraded=True)
        names, shown = run_last_cell("error_analysis", RUN=run)
        assert names["verdict"] is None
        assert shown.startswith("0 read")
        for _ in items:
            names["labeller"].act("mark", place=names["labeller"].view["place"], label=label, tags=tags)
        names, shown = run_last_cell("error_analysis", RUN=run)
        assert str(names["verdict"]) in shown
        return names["verdict"], shown

    verdict, shown = read(lambda item: "Go to platform 9.", "fail", "wrong platform")
    assert not verdict.passed
    assert "wrong platform (4)" in shown  # the plot's axis
    verdict, shown = read(station_app, "pass")
    assert verdict.passed
    assert "wrong platform" not in shown
    crashes = read(lambda item: station_app(item) if item["id"] != "line 1" else 1 / 0, "pass")[0]
    assert crashes.sentence == "Blocked: 3 of 4 answers passed."
