"""The dashboard, and the drafting of items that its button does."""

import re

import numpy as np
import pandas as pd
import pytest

import evalkit as ek
from evalkit import monitor


@pytest.fixture(scope="module")
def logs():
    """Fifty days at a bank. From 10 February the app stops looking balances up, and the web goes on doing so."""
    asked = ["What is my balance?", "Show the balance of my savings", "When do you open?", "Where is a branch?"]
    rows = [
        {"created": f"{day:%Y-%m-%d} 12:00", "text": asked[at % 4], "answer": f"Reply {at}.", "channel": channel}
        | {"tools": "" if at % 4 > 1 or (channel == "app" and f"{day:%m%d}" >= "0210") else "get_balance"}
        for day in pd.date_range("2027-01-01", periods=50)
        for channel in ("app", "web")
        for at in range(26)
    ]
    return pd.DataFrame(rows)


COLUMNS = {"time": "created", "question": "text"}


def listed(board):
    return re.findall("<tr.*?</tr>", board.listing["table"])[1:]


def test_an_alert_lists_the_chats_behind_it_with_paging_and_search(logs):
    board = ek.widgets.dashboard(logs, "tool_call_rate", columns=COLUMNS, by="channel")
    assert board.overview["slices"] == ["All chats", "channel = app", "channel = web"]
    (alert,) = (alert for alert in board.overview["alerts"] if alert["slice"])
    assert alert["text"].endswith("to 0.0% (channel = app)")
    board.act("set", slice=1, metric="tool_call_rate", day=alert["day"])
    assert board.charts[0]["line"][-1] == 0
    assert board.listing["range"] == "1–10 of 14"
    first = listed(board)
    board.act("set", page=1)
    assert len({*first, *listed(board)}) == 14
    assert all("balance" in row and "get_balance" not in row for row in first + listed(board))
    board.act("set", search="MY SAVINGS")
    assert board.listing["range"] == "1–7 of 7"
    board.act("set", search="it's 100%")
    assert board.listing["range"] == "None"
    board.act("set", search="", behind=False)
    assert board.listing["range"] == "1–10 of 26"
    board.act("draft")
    assert [item["chats"] for item in board.drafts] == [7, 7]


def test_a_standing_alert_shows_on_later_days_and_when_it_is_older_than_the_charts(logs):
    board = ek.widgets.dashboard(logs, "tool_call_rate", columns=COLUMNS, days=3)
    assert len(board.overview["alerts"]) == 1
    board.act("set", metric="tool_call_rate", day="2027-02-19")
    assert "began on 10 Feb and has not ended" in board.story
    assert board.listing["range"] == "1–10 of 14"
    board.act("set", day="2027-02-01")
    assert not board.story
    assert all("get_balance" in row for row in listed(board))


def test_drafting_says_when_the_set_has_the_questions_already(logs):
    known = [{"question": question} for question in set(logs.text)]
    board = ek.widgets.dashboard(logs, "tool_call_rate", columns=COLUMNS, against=known)
    board.act("set", metric="tool_call_rate", day="2027-02-10")
    board.act("draft")
    assert "already has 2 of the 2 questions" in board.drafted
    assert "What is my balance?" in board.drafted
    assert not board.drafts


def test_skipped_tools_are_found_when_no_word_marks_them(logs):
    always = monitor.Logs(logs[logs.text.str.contains("balance")], columns=COLUMNS)
    alert = monitor.alerts(monitor.daily(always), "tool_call_rate").iloc[0]
    assert [item["chats"] for item in monitor.draft_items(always, alert)] == [7, 7]


def test_the_reading_options_apply_and_counts_are_whole(logs):
    board = ek.widgets.dashboard(logs.head(17), columns=COLUMNS, timezone="Pacific/Auckland", written_in="UTC")
    assert board.overview["days"] == ["2027-01-02"]
    assert board.charts[0]["labels"] == ["17"]
    with pytest.raises(TypeError, match="Logs.*colums"):
        ek.widgets.dashboard(logs, colums=COLUMNS)
    with pytest.raises(ek.EvalkitError, match="daily"):
        ek.widgets.dashboard(monitor.daily(logs, columns=COLUMNS))


def test_the_dashboard_keeps_text_as_text_and_says_what_it_could_not_do():
    logs = pd.DataFrame({"time": ["2027-03-01", "<b>"], "question": "<img src=x> sam@example.com", "feedback": "down"})
    board = ek.widgets.dashboard(logs)
    assert all(part in board.overview["notes"] for part in ("Left out 1 row", "&lt;b&gt;", "too short"))
    board.act("set", metric="n", day="2027-03-01")
    for _ in range(2):
        board.act("draft")
    assert all("&lt;img src=x&gt; [email]" in shown for shown in (board.listing["table"], board.drafted))
    assert not re.search(">(None|nan|&lt;NA&gt;)<", board.listing["table"])
    assert len(board.drafts) == 1
    board.act("set", day="never")
    assert "never" in board.problem
    assert board.values["day"] == "2027-03-01"


def test_a_lost_price_is_said():
    logs = pd.DataFrame({"time": pd.date_range("2027-01-01", "2027-02-09", freq="2h"), "cost": 1.0})
    logs.loc[logs.time > "2027-02-07 12:00", "cost"] = None
    assert "no price" in ek.widgets.dashboard(logs).overview["notes"]


def test_drafts_are_masked_merged_and_cannot_pass_until_completed():
    asked = [
        "Do you wrap gifts? I am a@example.com",
        "Do you wrap gifts? I am b@example.com",
        "do you wrap gift? I am c@example.com",
    ]
    asked += ["How do I pay?", "Can I return it?", "", "A happy question"]
    logs = pd.DataFrame({"time": "2027-03-01", "question": asked, "answer": "Call 090-1234-5678"})
    logs = logs.assign(feedback=["down"] * 6 + ["up"], topic=[*"aaaabaa"])
    alert = {"metric": "thumbs_down_rate", "direction": "rise", "began": "2027-03-01", "day": "2027-03-01"}
    drafts = monitor.draft_items(logs, alert, against=[{"question": "how do I pay"}])
    assert [(item["question"], item["chats"]) for item in drafts] == [
        ("Do you wrap gifts? I am [email]", 3),
        ("Can I return it?", 1),
    ]
    assert drafts[0]["logged_answer"] == "Call [phone]"
    assert [item["question"] for item in monitor.draft_items(logs, alert | {"topic": "b"})] == ["Can I return it?"]
    assert monitor.draft_items(logs, alert | {"metric": "error_rate"}, against=drafts) == []
    with pytest.raises(ek.EvalkitError):
        ek.run_eval(lambda item: "Yes", drafts)


def steady_traffic(seed, days=60):
    """The times of about 104 chats a day from 1 March."""
    dice = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), dice.poisson(104, days))
    return list(pd.Timestamp("2027-03-01") + pd.to_timedelta(day + dice.random(len(day)), "D"))


@pytest.mark.parametrize("days_early", [[42], [27], [12, 6], [400, 90, 20], range(3, 60, 3), range(1, 41)], ids=str)
def test_chats_before_the_launch_raise_at_most_the_alert_that_it_launched(days_early):
    tests = [pd.Timestamp("2027-03-01 12:00") - pd.Timedelta(days=early) for early in days_early]
    board = ek.widgets.dashboard(pd.DataFrame({"time": tests + steady_traffic(0)}))
    assert list(board.alerts.day) == [pd.Timestamp("2027-03-01")] * (len(tests) > 3)
    outage = [time for time in steady_traffic(0) if time.strftime("%m%d") != "0420"]
    board = ek.widgets.dashboard(pd.DataFrame({"time": tests + outage}))
    assert board.overview["alerts"][-1]["text"].startswith("20 Apr: Chats fell")


@pytest.mark.parametrize("stray", [["2072-03-05"], ["1970-01-01"] * 30, ["2027-12-03", "2072-03-05", "2099-01-01"]])
def test_chats_dated_far_from_the_rest_move_no_chart_and_are_named(stray):
    logs = pd.DataFrame({"time": steady_traffic(0) + list(pd.to_datetime(stray)), "shop": "a"})
    board = ek.widgets.dashboard(logs, by="shop")
    assert (board.overview["days"][0], board.overview["days"][-1]) == ("2027-03-01", "2027-04-29")
    assert not board.overview["alerts"]
    assert all(day in board.overview["notes"] for day in stray)


def test_sparse_logs_and_traffic_after_a_long_outage_are_kept():
    sparse = pd.date_range("2027-01-01", periods=30, freq="40D")
    for times in (sparse, steady_traffic(0) + [pd.Timestamp("2027-07-01")] * 20):
        assert monitor.daily(pd.DataFrame({"time": times})).n.sum() == len(times)


def test_a_slice_that_goes_silent_falls_to_zero_and_raises_one_alert(logs):
    logs = logs[(logs.channel == "web") | (logs.created < "2027-02-05")]
    board = ek.widgets.dashboard(logs, ["n", "answer_length"], columns=COLUMNS, by="channel")
    (alert,) = (alert for alert in board.overview["alerts"] if alert["slice"])
    assert alert["text"] == "05 Feb: Chats fell from 26 to 0 (channel = app)"
    board.act("set", slice=1, metric="n", day=alert["day"])
    assert not board.problem
    assert [chart["labels"][-1] for chart in board.charts] == ["0", "no chats"]
    counted = monitor.daily(logs, columns=COLUMNS, by="channel")
    for table in (counted, counted[["day", "channel", "n"]].astype({"day": str}).set_index("day")):
        assert monitor.alerts(table, "n", by="channel")[["channel", "value"]].values.tolist() == [["app", 0]]


def test_a_lone_test_chat_does_not_set_the_scale_of_a_chart():
    logs = pd.DataFrame({"time": [pd.Timestamp("2027-02-05"), *steady_traffic(0)]})
    board = ek.widgets.dashboard(logs.assign(error=logs.index % 30 == 1), "error_rate")
    assert max(filter(None, board.charts[0]["high"])) < 0.1
