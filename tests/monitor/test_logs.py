"""The logger, and reading logs into the daily table."""

import gzip
import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from evalkit import monitor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NOON = datetime(2027, 1, 13, 12, tzinfo=UTC)


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def counts(table):
    return {f"{day:%Y-%m-%d}": n for day, n in zip(table.day, table.n, strict=True)}


def test_a_line_holds_the_chat_with_personal_data_and_keys_hidden(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-secret-value")
    reply = ek.Reply("Write to help@shop.example", tools=[{"name": "find"}], cost=0.5, input_tokens=7, served_model="m")
    logger = monitor.Logger("logs/{day}.jsonl", allow="help@shop.example", prompt_version="2027-01-01")
    user = {"phones": ["090-1234-5678"], "age": np.int64(3), "score": float("inf")}
    chat = logger.log("I am sam@example.com", reply, time=NOON, user=user, error=OSError("made-up-secret-value"), v=9)
    (line,) = lines("logs/2027-01-13.jsonl")
    expected = {"v": 1, "id": chat, "time": "2027-01-13T12:00:00.000000+00:00", "question": "I am [email]", "app_v": 9}
    expected |= {"answer": reply.text, "tools": ["find"], "cost": 0.5, "input_tokens": 7, "served_model": "m"}
    expected |= {"user": {"phones": ["[phone]"], "age": 3, "score": None}, "error": "OSError: [hidden]"}
    assert line.items() >= (expected | {"prompt_version": "2027-01-01"}).items()
    monitor.Logger("plain.jsonl", mask=False).log("sam@example.com", "a")
    assert lines("plain.jsonl")[0]["question"] == "sam@example.com"


def test_the_logger_reports_what_it_cannot_write_and_never_raises(caplog):
    blocked, logger, loop = monitor.Logger(write("file", "") + "/log.jsonl"), monitor.Logger("log.jsonl"), []
    loop.append(loop)
    assert blocked.log("q", "a", id=7) == "7"
    logger.log(loop, "a")
    logger.log("q", "a", time="yesterday")
    logger.feedback("7", "meh")
    logger.log("\ud800", object())
    assert (blocked.failures, logger.failures, len(caplog.records), len(lines("log.jsonl"))) == (1, 3, 4, 1)


def test_threads_and_processes_share_a_file_and_load_nothing_heavy():
    app = """
import sys, concurrent.futures, evalkit as ek
logger = ek.monitor.Logger("log.jsonl")
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda n: logger.log("茶" * 50 * n, "a"), range(200)))
assert not {"pandas", "duckdb", "numpy"} & set(sys.modules)
"""
    assert [process.wait() for process in [subprocess.Popen([sys.executable, "-c", app]) for _ in range(3)]] == [0] * 3
    assert len({line["id"] for line in lines("log.jsonl")}) == monitor.daily("log.jsonl").n.sum() == 600


def test_late_feedback_counts_on_the_day_of_its_chat_and_the_latest_wins():
    logger = monitor.Logger("{day}.jsonl")
    first, second, *_ = (logger.log("q", "a", time=NOON) for _ in range(4))
    logger.feedback(first, "down", time=NOON + timedelta(days=2))
    logger.feedback(second, "up", time=NOON + timedelta(days=3))
    logger.feedback(second, "down", time=NOON + timedelta(days=1))
    table = monitor.daily("*.jsonl")
    assert (counts(table), table.thumbs_down_rate[0]) == ({"2027-01-13": 4}, 0.25)
    logger.feedback("gone", "down")
    with pytest.warns(UserWarning, match="Left out 1 row(.|\n)*not in these logs: gone"):
        assert counts(monitor.daily("*.jsonl")) == {"2027-01-13": 4}


@pytest.mark.parametrize("cut", [5, 40, 121, 122, 123, -3])
def test_a_half_written_line_is_counted_and_spoils_no_other(cut):
    logger = monitor.Logger("log.jsonl")
    logger.log("茶" * 30, "a")
    whole = Path("log.jsonl").read_bytes()
    write("log.jsonl", whole + whole[:cut])
    for chats in (1, 2):
        with pytest.warns(UserWarning, match="Left out 1 row"):
            assert monitor.daily("log.jsonl").n.sum() == chats
        logger.log("q", "a")
    assert list(monitor.unreadable("log.jsonl").counted) == [False]


@pytest.mark.parametrize("last", ["2027-01-1", '2027-01-13,"Half a quo', "2027-01-13,q", "2027-01-13,q,a,b"])
def test_a_broken_csv_line_is_counted(last):
    with pytest.warns(UserWarning, match="Left out 1 row(.|\n)*line 3"):
        assert monitor.daily(write("log.csv", f'time,question,answer\n2027-01-13,"a\nb",a\n{last}')).n.sum() == 1


@pytest.fixture(scope="module")
def theirs():
    dice, n = np.random.default_rng(1), 900
    return pd.DataFrame(
        {
            "When, 'exactly'": NOON + pd.to_timedelta(dice.integers(0, 5 * 86400, n), "s"),
            'say "x"; --': dice.choice(["はい", "It is, as they say,\nfine"], n),
            "a/b~c": dice.choice([1, 3, 5], n),
            "tools": [[["look_up"], ["hand_off"], [], []][kind] for kind in dice.integers(0, 4, n)],
            "error": dice.choice(["", "", "", "timeout"], n),
            "Latency MS": dice.integers(1, 3000, n),
            "cost": dice.random(n),
            "to'pic": dice.choice(["tea", "pot's"], n),
        }
    )


@pytest.mark.parametrize("name", [None, "it's [1].jsonl", "log.csv", "log.tsv", "log.parquet", "log.jsonl.gz"])
def test_every_format_with_users_own_columns_agrees_with_pandas(theirs, name):
    time, answer, stars, *_, topic = theirs.columns
    if name and "jsonl" in name:
        theirs.to_json(name, orient="records", lines=True, date_format="iso", double_precision=15)
    elif name and name.endswith("sv"):
        theirs.to_csv(name, index=False, sep="\t" if name.endswith("tsv") else ",")
    elif name:
        duckdb.from_df(theirs).write_parquet(name)
    columns = {"time": time, "answer": answer, "feedback": stars}
    logs = monitor.Logs(name or theirs, columns=columns, timezone="Asia/Tokyo", down=[1, 2])
    table = monitor.daily(logs, by=topic)
    for row, (key, chats) in zip(
        table.to_dict("records"), theirs.groupby([theirs[time].dt.tz_convert("Asia/Tokyo").dt.date, topic]), strict=True
    ):
        assert (row["day"].date(), row[topic], row["timezone"]) == (*key, "Asia/Tokyo")
        expected = {
            "n": len(chats),
            "thumbs_down_rate": (chats[stars] == 1).mean(),
            "tool_call_rate": chats.tools.map(bool).mean(),
            "hand_off_rate": chats.tools.map(["hand_off"].__eq__).mean(),
            "error_rate": (chats.error != "").mean(),
            "answer_length": chats[answer][chats.error == ""].str.len().mean(),
            "latency_p50": chats["Latency MS"].median() / 1000,
            "latency_p95": chats["Latency MS"].quantile(0.95) / 1000,
            "cost": chats.cost.sum(),
        }
        assert {metric: row[metric] for metric in expected} == pytest.approx(expected)
    assert len(monitor.chats(logs, where={topic: "pot's"})) == (theirs[topic] == "pot's").sum()


def test_files_of_several_formats_and_layouts_are_read_together_once_each():
    write("a.csv", "\ufeffOur chats\n\nFeedback; Time\r\ndown; 2027-01-13\r\n".replace("\r", ""))
    write("b.csv", "time,answer\r\n2027-01-13,abc\r\n")
    write("c.jsonl.gz", gzip.compress(b'{"time": "2027-01-13"}\n' * 300 + b'\n{"time": "2027-01-13", "error": "x"}'))
    write("empty.csv", "")
    (row,) = monitor.daily(["*.csv", "a.csv", Path("c.jsonl.gz")]).itertuples()
    assert (row.n, row.thumbs_down_rate, row.error_rate, row.answer_length) == (303, 1 / 303, 1 / 303, 3)


def test_spellings_of_one_moment_agree():
    aware = ["2027-01-13T16:30:00Z", "2027-01-14 01:30:00+09:00", "2027-01-13 11:30:00 -0500", "2027-01-14 01:30 JST"]
    aware += ["Wed, 13 Jan 2027 16:30:00 GMT", "20270113T163000Z", "13/Jan/2027:16:30:00 +0000"]
    aware += [1799857800, 1799857800000, "1799857800.0", 1799857800 * 10**9, NOON + timedelta(hours=4.5)]
    naive = ["2027/1/14 1:30", "2027年1月14日 01:30", "January 14th, 2027 1:30 AM", "2027-01-14 01:30:00,000"]
    naive += ["46401.0625"]
    for times in (aware, naive):
        chats = monitor.chats(pd.DataFrame({"time": times}), timezone="Asia/Tokyo")
        assert list(chats.time) == [pd.Timestamp("2027-01-14 01:30")] * len(times)
        assert counts(monitor.daily(pd.DataFrame({"time": times}), timezone="Asia/Tokyo")) == {"2027-01-14": len(times)}
    mixed = pd.DataFrame({"time": [*aware, *naive]})
    with pytest.raises(ek.EvalkitError, match=r"5 of 17 times have no time zone.*written_in"):
        monitor.daily(mixed)
    assert counts(monitor.daily(mixed, written_in="Asia/Tokyo")) == {"2027-01-13": 17}


@pytest.mark.parametrize("written", ["01/02/2027", "1/2/27 10:00", "01.02.2027", "01-02-27"])
def test_day_or_month_first_is_never_guessed(written):
    with pytest.raises(ek.EvalkitError, match=f"log.csv has the time {written}.*time_format"):
        monitor.daily(write("log.csv", f"time\n{written}\n"))


@pytest.mark.parametrize("dates", [("01/02/2027", "13/02/2027 10:00"), ("2/1/2027", "2/13/2027 1:00 PM")])
def test_a_day_past_the_twelfth_shows_the_order(dates):
    days = counts(monitor.daily(write("log.csv", "\n".join(("time", *dates)))))
    assert {day for day, chats in days.items() if chats} == {"2027-02-01", "2027-02-13"}


def test_dates_in_both_orders_are_refused():
    with pytest.raises(ek.EvalkitError, match="do not show whether the day or the month comes first"):
        monitor.daily(write("log.csv", "time\n13/02/2027\n02/13/2027\n"))


def test_votes_as_people_type_them():
    log = "time,feedback\n" + "".join(f"2027-02-01,{vote}\n" for vote in ("Down.", "ｄｏｗｎ", "－１", "Good!"))
    assert monitor.daily(write("log.csv", log)).thumbs_down_rate[0] == 0.75


def test_spellings_of_one_version_are_one_version():
    log = "time,prompt_version\n2027-02-01,v7\n2027-02-01,v7\n2027-02-02,V7 \n2027-02-03,v8\n"
    assert list(monitor.daily(write("log.csv", log)).prompt_version) == ["v7", "v7", "v8"]


def test_a_stated_format_settles_it():
    assert counts(monitor.daily(write("log.csv", "time\n01/02/2027\n"), time_format="%d/%m/%Y")) == {"2027-02-01": 1}
    mixed = write("log.csv", "time\n01/02/2027 10:00\n1/2/2027 10:00:05\n01/02/2027\n2027-02-01 10:00\n")
    assert counts(monitor.daily(mixed, time_format="%d/%m/%Y %H:%M")) == {"2027-02-01": 4}
    utc = write("log.csv", "time\n2027-01-13T16:30:00Z\n")
    assert counts(monitor.daily(utc, time_format="%Y-%m-%dT%H:%M:%SZ", timezone="Asia/Tokyo")) == {"2027-01-14": 1}


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 3 * 86400), st.integers(-48, 56)), min_size=1),
    st.sampled_from(["America/New_York", "Asia/Kathmandu", "UTC"]),
)
def test_any_mix_of_offsets_lands_on_the_right_days(moments, zone):
    start = datetime(2027, 3, 13, tzinfo=UTC)  # the clocks change in New York
    times = [(start + timedelta(seconds=s)).astimezone(timezone(timedelta(minutes=15 * q))) for s, q in moments]
    table = monitor.daily(pd.DataFrame({"time": [time.isoformat() for time in times]}), timezone=zone)
    assert counts(table[table.n > 0]) == dict(
        pd.to_datetime(times, utc=True).tz_convert(zone).strftime("%F").value_counts()
    )


def test_missing_days_and_columns_and_unknown_prices_are_not_zeros():
    table = monitor.daily(pd.DataFrame({"time": [date(2027, 1, day) for day in (1, 1, 3)], "cost": [1, None, 2]}))
    assert list(table) == ["day", "n", "cost", "cost_per_chat", "unpriced", "partial", "timezone"]
    assert table.fillna(-1)[["n", "cost", "cost_per_chat", "unpriced"]].values.tolist() == [
        [2, -1, 1, 1],
        [0, -1, -1, 0],
        [1, 2, 2, 0],
    ]


def test_bad_cells_and_times_are_counted_and_shown_masked():
    bad = "2027-01-13,fast,\n2027-01-13,2,0\nsam@example.com,1,\n,1,\n2027-01-13 10:00 CST,1,\n"
    write(
        "log.csv",
        "time,latency_s,feedback,question,answer\n" + (bad + "2027-01-13,2,up\n" * 30).replace("\n", ",q,a\n"),
    )
    found = {}
    for read in (monitor.daily, monitor.chats, monitor.sample):
        with pytest.warns(UserWarning, match=r"Left out 3 rows.*unknown in 2 rows.*down=\[0\]"):
            found[read] = read("log.csv")
    assert (found[monitor.daily].n[0], found[monitor.daily].latency_p50[0], len(found[monitor.chats])) == (32, 2, 32)
    shown = " ".join(monitor.unreadable("log.csv").problem)
    assert all(part in shown for part in ("latency_s: fast", "time: [email]", "no time", "CST", "feedback: 0"))


def one_day(**columns):
    return pd.DataFrame({"time": NOON, **columns})


@pytest.mark.parametrize(
    ("column", "cells"),
    [("feedback", [1, 2, 5]), ("feedback", [True, False]), ("ok", ["oui"]), ("latency_ms", ["1,200", "3"])],
)
def test_a_misunderstood_column_gives_no_metric(column, cells):
    with pytest.warns(UserWarning, match=f"Too much of {column} is unreadable"):
        assert list(monitor.daily(one_day(**{column: cells}))) == ["day", "n", "partial", "timezone"]


@pytest.mark.parametrize(
    ("columns", "options", "metric", "expected"),
    [
        ({"feedback": [1, 2, 5, None]}, {"down": ["1", "2"]}, "thumbs_down_rate", 0.5),
        ({"feedback": [True, False]}, {"down": [0]}, "thumbs_down_rate", 0.5),
        ({"feedback": [1, 0]}, {"down": [False]}, "thumbs_down_rate", 0.5),
        ({"ok": ["PASS", "fail"]}, {}, "pass_rate", 0.5),
        ({"error": ["OK", "success", "timeout", "503"]}, {}, "error_rate", 0.5),
        ({"status": [200, 500, 204, 429]}, {"columns": {"error": "status"}}, "error_rate", 0.5),
        ({"status": [200, None, 503, 404]}, {"columns": {"error": "status"}}, "error_rate", 0.5),
        ({"error": ["200 OK", "Completed", "500 Internal Server Error", "failed"]}, {}, "error_rate", 0.5),
        ({"cost": ["$0.25", "0,125", "1,5 USD", "1,000.5"]}, {}, "cost", 1002.375),
        ({"cost": ["1.200,5", "1\xa0200,25"]}, {}, "cost", 2400.75),
        ({"latency_ms": ["250 ms"]}, {}, "latency_p50", 0.25),
    ],
)
def test_cells_as_other_tools_write_them(columns, options, metric, expected):
    assert monitor.daily(one_day(**columns), **options)[metric][0] == expected


def test_a_key_may_change_its_spelling():
    write("a.jsonl", '{"time": "2027-01-13", "Feedback": "down", "paid": true}\n')
    write("b.jsonl", '{"timestamp": "2027-01-13", "feedback": "down", "paid": false}\n')
    assert monitor.daily("*.jsonl")[["n", "thumbs_down_rate"]].values.tolist() == [[2, 1]]
    assert len(monitor.chats("*.jsonl", where={"paid": True})) == 1


@pytest.mark.parametrize("hidden", [3, 5000])
def test_a_stray_quote_that_hides_lines_is_refused(hidden):
    with pytest.raises(ek.EvalkitError, match="log.csv, line 3 opens a quote"):
        monitor.daily(write("log.csv", 'time,q\n2027-01-13,a\n2027-01-13,"oops\n' + "2027-01-13,b\n" * hidden))


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "when,q\n2027-01-13,x\n", {}, "no 'time' column.*when, q.*columns="),
        ("a.csv", "Export\nwhen;q\n2027-01-13;x\n", {}, "no 'time' column.*when, q"),
        ("a.jsonl", '{"when": 1}', {}, "no 'time' column.*when"),
        ("a.jsonl", '{"time": "2027-01-13"}', {"columns": {"cost": "usd"}}, "no 'usd' column"),
        ("a.jsonl", '{"time": "2027-01-13"}', {"by": "topic"}, "no 'topic' column"),
        ("a.jsonl", '{"time": "2027-01-13"}', {"columns": {"usd": "cost"}}, "kit's names to yours"),
        ("a.jsonl", '{"time": "2027-01-13"}', {"timezone": "Tokyo"}, "no time zone 'Tokyo'"),
        ("a.jsonl", '{"time": "2027-01-13", "v": 2, "event": "chat"}', {}, "format version 2"),
        ("a.jsonl", '[{"time": "2027-01-13"}', {}, "line 1, column 24: this is not valid JSON"),
        ("a.jsonl", "time: 2027-01-13", {}, "one complete object on each line"),
        ("a.jsonl", '{"time": 1}'.encode("utf-16"), {}, "not UTF-8"),
        ("a.csv", "Datum,time\n2027-01-13,10:00\n", {}, 'no date.*columns={"date"'),
        ("a.csv", "time,q\n2027-01-13,é\n".encode("cp1252"), {"encoding": "utf-8"}, "a.csv, line 2"),
        ("a.csv", "time\n", {}, "no chat"),
        ("a.csv", "2027-01-13,Hours?\n", {"columns": {"time": 0}}, "need a header row"),
        ("a.parquet", "not parquet at all", {}, "Cannot read the logs.*a.parquet"),
        ("a.xlsx", "x", {}, "Cannot tell the format"),
    ],
)
def test_bad_input_names_the_cause(name, content, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        monitor.daily(write(name, content), **options)


def test_only_local_files_are_read_and_no_extension_is_fetched():
    with pytest.raises(ek.EvalkitError, match="No file matches"):
        monitor.daily("http://127.0.0.1/log.parquet")
    with monitor.Logs(pd.DataFrame({"time": [NOON]})).open() as opened:
        assert opened.database.sql("SELECT current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2027-01-13", 13),
        ("13 Jan 2027", 13),
        (46400, 13),
        (date(2027, 1, 13), 13),
        ("2027-01-13 00:00", 12),
        (46400.25, 12),
    ],
)
def test_a_date_alone_is_that_day_in_every_zone(written, day):
    table = ek.monitor.daily(pd.DataFrame({"time": [written]}), written_in="Asia/Tokyo", timezone="UTC")
    assert table.day.tolist() == [pd.Timestamp(2027, 1, day)]


@pytest.mark.parametrize(
    ("written", "time_format"),
    [(2027011310, "%Y%m%d%H"), ("202701131000", "%Y%m%d%H%M"), ("20270113100000", "%Y%m%d%H%M%S")],
)
def test_a_date_in_digits_needs_its_format_and_is_no_count_of_seconds(written, time_format):
    logs = pd.DataFrame({"time": [written]})
    with pytest.raises(ek.EvalkitError, match="time_format="):
        monitor.chats(logs)
    assert list(monitor.chats(logs, time_format=time_format).time) == [pd.Timestamp("2027-01-13 10:00")]


def test_a_date_and_a_time_in_two_columns_are_one_moment():
    moments = pd.Series(pd.to_datetime(["2027-01-13 23:30", "2027-01-14 09:05"]))
    logs = [
        monitor.Logs(write("a.csv", "Date,Time\n2027-01-13,23:30\n2027/1/14,9:05 AM\n")),
        monitor.Logs(
            write("b.csv", "Tag;Uhr\n13.01.2027;23:30\n14.01.2027;09:05\n"),
            columns={"date": "Tag", "time": "Uhr"},
            time_format="%d.%m.%Y",
        ),
        monitor.Logs(pd.DataFrame({"day": moments.dt.normalize(), "time": moments.dt.time})),
        monitor.Logs(pd.DataFrame({"date": "1999-01-01", "time": moments.astype(str)})),
    ]
    for each in logs:
        assert sorted(monitor.chats(each).time) == list(moments)


@pytest.mark.parametrize(
    ("encoding", "asked"), [("cp1252", "Où est mon thé ?"), ("cp932", "返品できますか"), ("utf-16", "Où 茶")]
)
def test_rows_in_another_encoding_are_counted_and_can_be_read(encoding, asked):
    write("log.csv", f"time,question\r\n2027-01-13,Hello\r\n2027-01-13,{asked}\r\nnever,x\r\n".encode(encoding))
    with pytest.warns(UserWarning, match="log.csv: unreadable time: never|log.csv is not UTF-8"):
        assert (monitor.daily("log.csv").n[0], set(monitor.chats("log.csv").question)) == (2, {"Hello", asked})


def test_mixed_line_ends_blank_lines_and_a_json_list_lose_nothing():
    write("a.csv", "time,q\n2027-01-13,a\r\n   \n2027-01-13,b\n")
    write("b.json", '[\n {"time": "2027-01-13"},\n {"time": "2027-01-14"}\n]')
    assert counts(monitor.daily(["a.csv", "b.json"])) == {"2027-01-13": 3, "2027-01-14": 1}


@pytest.mark.parametrize("form", ["lines", "indented", "frame", "flat frame", "csv", "parquet"])
def test_dotted_paths_read_a_spans_status(form):
    spans = [
        {"span": {"start": "2027-01-13T10:00:00Z"}, "status": {"status_code": code}}
        | {"attributes": {"gen_ai.request.model": "m", "turns": ["Hi", "Hours?"], "usd": 0.25}}
        for code in ("UNSET", "OK", "ERROR", "UNSET")
    ]
    logs = write("a.jsonl", "\n".join(json.dumps(span, indent=4 if form == "indented" else None) for span in spans))
    if "frame" in form:
        logs = pd.DataFrame(spans) if form == "frame" else pd.json_normalize(spans)
    elif form == "csv":
        pd.DataFrame(spans).map(json.dumps).to_csv(logs := "a.csv", index=False)
    elif form == "parquet":
        duckdb.sql(f"COPY (FROM 'a.jsonl') TO '{(logs := 'a.parquet')}'")
    columns = {"time": "span.start", "error": "status.status_code", "cost": "attributes.usd"}
    columns |= {"served_model": "attributes.gen_ai.request.model"}
    columns |= {} if form == "flat frame" else {"question": "attributes.turns.-1"}
    (day,) = monitor.daily(logs, columns=columns).itertuples()
    assert (day.n, day.error_rate, day.cost) == (4, 0.25, 1)
    chat = monitor.chats(logs, columns=columns).iloc[0]
    assert (chat.served_model, chat.question) == ("m", "" if form == "flat frame" else "Hours?")
    with pytest.raises(ek.EvalkitError, match=r"no 'status\.kode' column"):
        monitor.daily(logs, columns=columns | {"error": "status.kode"})


def test_a_zones_short_name_is_read_once_the_zone_is_named():
    times = ["Wed Jan 13 2027 08:30:00 GMT-0800 (Pacific Standard Time)", "2027-01-13 08:30 GMT-8", "2027-01-13T16:30Z"]
    assert set(monitor.chats(pd.DataFrame({"time": times})).time) == {pd.Timestamp("2027-01-13 16:30")}
    frame = pd.DataFrame({"time": ["2027-01-13 08:30:00 PST", "2027-07-13 09:30:00 PDT"]})
    for options in ({}, {"written_in": "Asia/Tokyo"}):
        with pytest.raises(ek.EvalkitError, match=r'Logs\(logs, written_in="America/Los_Angeles"\)'):
            monitor.daily(frame, **options)
    chats = monitor.chats(monitor.Logs(frame, written_in="America/Los_Angeles"))
    assert set(chats.time.dt.strftime("%H:%M")) == {"16:30"}


def test_the_advice_on_columns_holds_for_draft_items():
    frame = pd.DataFrame({"when": ["2027-01-13"], "question": ["Hours?"], "error": ["timeout"]})
    alert = {"metric": "error_rate", "direction": "rise", "began": "2027-01-13", "day": "2027-01-13"}
    with pytest.raises(ek.EvalkitError, match=r'monitor.Logs\(logs, columns={"time": "YOURS"}\)'):
        monitor.draft_items(frame, alert)
    assert monitor.draft_items(monitor.Logs(frame, columns={"time": "when"}), alert)[0]["question"] == "Hours?"


def test_a_daily_table_is_not_taken_for_chats():
    with pytest.raises(ek.EvalkitError, match="daily table.*Give the logs"):
        monitor.daily(monitor.daily(one_day(cost=[1, 2])))


@pytest.mark.parametrize("later", ["b.csv", "b.jsonl", "b.parquet"])
def test_a_chat_in_two_exports_counts_once_as_the_later_one_has_it(later):
    times = [f"2027-01-{1 + number // 10:02}T{number % 10:02}:00:00Z" for number in range(30)]
    chats = pd.DataFrame({"id": [number // 2 for number in range(30)], "time": times, "feedback": "up"})
    chats[:20].to_csv("a.csv", index=False)
    export = chats[10:].assign(feedback="down")
    duckdb.from_df(export).query("export", f"COPY export TO '{later}'")
    table = monitor.daily(["a.csv", later])
    assert (list(table.n), list(table.thumbs_down_rate)) == ([10, 10, 10], [0, 1, 1])
    assert len(monitor.chats(["a.csv", later])) == 30


def test_files_that_number_their_own_chats_or_have_no_ids_lose_none():
    for name in "ab":
        write(f"{name}.csv", f"id,time,question\n1,2027-01-01,To {name}?\n,2027-01-01,Hello\n")
    assert list(monitor.daily("*.csv").n) == [4]
