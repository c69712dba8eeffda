"""Alerts, what they say, the items drafted from them, and the Monte Carlo of late detection."""

import functools

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import evalkit as ek
from evalkit import monitor
from evalkit.course import traffic

logs_in = functools.cache(traffic.logs)


def table(values, n=400, name="bad_rate"):
    return pd.DataFrame({"day": pd.date_range("2027-01-01", periods=len(values)), "n": n, name: values})


def stories(alerts):
    """Each alert as its direction and the day numbers, from 0, on which it began and ended."""
    return [
        (row.direction, row.began.day_of_year - 1, None if pd.isna(row.ended) else row.ended.day_of_year - 1)
        for row in alerts.itertuples()
    ]


def test_a_rise_is_found_in_four_days_with_few_false_alarms():
    assert monitor.rehearse(0.03, 0.045, days=8, trials=1000).days_to_alert.median() <= 4
    assert 1 < monitor.rehearse(0.03, 0.03, days=365, trials=150).alerts.mean() <= 2
    assert monitor.rehearse(0.03, 0.03, days=365, trials=150, wobble=0.005).alerts.mean() <= 3


def test_the_setting_is_about_what_comes():
    assert monitor.rehearse(0.2, 0.2, days=365, trials=40, false_alarms_per_year=8).alerts.mean() == pytest.approx(
        8, rel=0.25
    )


def test_changing_volume_raises_no_flood_for_rates_or_means():
    dice, found = np.random.default_rng(0), np.zeros(2)
    for _ in range(20):
        n = (np.geomspace(100, 3000, 393) * dice.choice([0.1, 1, 1, 2], 393)).astype(int)
        days = table(dice.binomial(n, dice.normal(0.03, 0.003, 393)) / n, n).assign(length=dice.normal(90, 30 / n**0.5))
        found += [len(monitor.alerts(days, metric)) for metric in ("bad_rate", "length")]
    assert (found / 20 <= 3).all()


WEEKEND = pd.date_range("2027-01-01", periods=393).day_of_week >= 5


def test_quiet_and_different_weekends_are_usual_and_hide_nothing():
    dice, found = np.random.default_rng(0), np.zeros(2)
    for _ in range(10):
        n = dice.poisson(np.where(WEEKEND, 300, 2000) * dice.lognormal(0, 0.08, 393))
        days = table(dice.binomial(n, np.where(WEEKEND, 0.08, 0.03)) / n, n)
        found += [len(monitor.alerts(days, metric)) for metric in ("bad_rate", "n")]
    assert (found / 10 <= 3).all()
    days = days[:34].copy()
    days.loc[32, "bad_rate"], days.loc[33, "n"] = 0.08, 300  # a Tuesday and a Wednesday like a weekend
    rise, fall = monitor.alerts(days, ["bad_rate", "n"]).tail(2).itertuples()
    assert (rise.usual, rise.value, fall.usual) == pytest.approx((0.03, 0.08, 2000), rel=0.15)
    band = monitor.bands(days, "n")
    assert band.high[29] < 600 < band.low[31]


def test_long_tails_at_low_volume_and_lasting_wobble_raise_no_flood():
    dice, found = np.random.default_rng(0), np.zeros(2)
    for _ in range(30):
        wobble = lfilter([0.0043], [1, -0.5], dice.normal(size=393))
        found[0] += len(monitor.alerts(table(dice.lognormal(0, 1.2, (393, 15)).mean(axis=1), 15, "price"), "price"))
        found[1] += len(monitor.alerts(table(dice.binomial(2000, 0.03 + wobble) / 2000, 2000), "bad_rate"))
    assert (found / 30 <= [3, 2.5]).all()


def test_growing_traffic_is_no_news_and_a_drop_in_it_is():
    dice, found = np.random.default_rng(0), []
    for _ in range(6):
        n = dice.poisson(np.geomspace(500, 1000, 393) * dice.lognormal(0, 0.07, 393))
        found.append(len(monitor.alerts(table(0 * n, n), "n")))
    assert np.mean(found) <= 2.5
    n[200:] //= 2
    assert ("fall", 200, None) in stories(monitor.alerts(table(0 * n, n)[:203], "n"))
    band = monitor.bands(table(0 * n, n)[:200], "n")
    assert band.usual.iloc[-1] == pytest.approx(500 * 2 ** (199 / 392), rel=0.05)


@pytest.mark.parametrize("bad_days", [[10], [0], [20, 21, 22]])
@pytest.mark.parametrize(("name", "usual", "incident", "later"), [("a_rate", 0.02, 0.3, 0.04), ("latency", 1, 40, 1.5)])
def test_an_incident_in_the_baseline_hides_no_later_rise(bad_days, name, usual, incident, later):
    dice, levels = np.random.default_rng(0), np.repeat([float(usual), later], [45, 4])
    levels[bad_days] = incident
    values = dice.binomial(1000, levels) / 1000 if name == "a_rate" else levels * dice.lognormal(0, 0.1, 49)
    assert ("rise", 45, None) in stories(monitor.alerts(table(values, 1000, name), name))


def test_part_of_a_day_is_no_fall_and_a_lost_price_is_said():
    logs = pd.DataFrame({"time": pd.date_range("2027-01-01 15:00", "2027-02-09 09:00", freq="20min"), "cost": 1.0})
    days = monitor.daily(logs)
    assert list(days.day[days.partial].dt.day) == [1, 9]
    assert monitor.alerts(days, ["n", "cost"]).empty
    assert not monitor.daily(logs[logs.time.between("2027-01-02", "2027-02-08 23:59")]).partial.any()
    logs.loc[logs.time > "2027-02-07 12:00", "cost"] = None
    with pytest.warns(UserWarning, match="not watched on 2 days.*135 chats with no price"):
        monitor.alerts(monitor.daily(logs), "cost_per_chat")
    with pytest.warns(UserWarning, match="too short"):
        assert list(ek.plots.daily(days[:3], "n").data[2].y) == [27, 72, 72]


def test_new_words_are_those_of_each_alerts_own_group():
    logs = pd.DataFrame({"time": pd.date_range("2027-01-01", periods=30 * 96, freq="15min"), "shop": [1, 2] * 30 * 48})
    late = logs.time >= "2027-01-30"
    logs = logs.assign(error=late, question=logs.shop.map({1: "kettle", 2: "teapot"}).where(late, "hello"))
    alerts = monitor.alerts(monitor.daily(logs, by="shop"), "error_rate", by="shop", logs=logs)
    assert alerts[["shop", "new_words"]].values.tolist() == [[1, "kettle"], [2, "teapot"]]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([0.03] * 30, []),
        ([0.08] * 90, [("rise", 30, None)]),
        ([0.0] * 6 + [0.03] * 20, [("fall", 30, 35)]),
        ([0.06] * 10 + [0.15] * 5, [("rise", 30, None), ("rise", 40, None)]),
        ([0.08] * 40 + [0.03] * 5, [("rise", 30, None), ("fall", 70, None)]),
        ([0.9] + [0.03] * 20 + [0.05] * 5, [("rise", 30, 30), ("rise", 51, None)]),
    ],
)
def test_one_change_is_one_alert(after, expected):
    assert stories(monitor.alerts(table([0.03] * 30 + after), "bad_rate")) == expected


def test_a_day_counts_for_as_many_chats_as_it_has():
    rates = [0.03] * 30 + [0.1]
    assert [len(monitor.alerts(table(rates, [400] * 30 + [n]), "bad_rate")) for n in (10, 400)] == [0, 1]
    assert monitor.alerts(table([0.0] * 60, [400] * 30 + [5, 40_000] * 15), "bad_rate").empty
    assert len(monitor.alerts(table([0.0] * 30 + [0.02]), "bad_rate")) == 1


@pytest.mark.filterwarnings("ignore:x is not watched on 1 day")
def test_hand_built_tables_may_be_shuffled_numbered_split_or_have_gaps():
    days = table([0.03] * 30 + [np.nan, 0.1], name="x")
    assert list(monitor.alerts(days.assign(day=range(32)).sample(frac=1), "x").day) == [31]
    assert list(monitor.alerts(days.astype({"day": str}).set_index("day"), "x").day) == [pd.Timestamp("2027-02-01")]
    assert monitor.alerts(days, "x", direction="fall").empty
    both = pd.concat([days.assign(topic="a"), days.assign(topic="b", x=0.03)])
    assert list(monitor.alerts(both, "x", by="topic").topic) == ["a"]
    with pytest.warns(UserWarning, match="1 of 2 series.*too short.*'b'"):
        assert list(monitor.alerts(both[:40], "x", by="topic").topic) == ["a"]
    assert stories(monitor.alerts(table([0.03] * 31, [390, 410] * 15 + [0]), "n")) == [("fall", 30, None)]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 10**7)), min_size=9, max_size=60),
    st.sampled_from(["a_rate", "size"]),
)
def test_later_days_never_change_an_alert_already_raised(days, name):
    days = [(0.5, 3)] * 8 + days  # enough days that are watched, and a value that shows "size" to be no rate
    whole = table([value for value, _ in days], [n for _, n in days], name)
    found, earlier = (monitor.alerts(part, name, baseline_days=7) for part in (whole, whole[:-1]))
    assert list(earlier.day) == [day for day in found.day if day < whole.day.max()]
    assert all(found.began <= found.day)
    band = monitor.bands(whole, name, baseline_days=7)
    assert (band.low <= band.high)[band.n >= 10].all()


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (table([0.03] * 28), {}, "too short.*28 days"),
        (table([]), {}, "too short"),
        (table([0.03] * 40), {"baseline_days": 3}, "too short"),
        (table([3.0] * 40), {}, "not a percentage"),
        (table(["3%"] * 40), {}, "3%.*must be a number"),
        (table([0.03] * 40, n=None), {}, "too short"),
        (table([0.03] * 40).drop(columns="n"), {}, "no n column"),
        (table([0.03] * 40).assign(day="01/02/2027"), {}, "'01/02/2027' is not a date"),
        (pd.concat([table([0.03] * 40)] * 2), {}, "twice.*by="),
        (table([0.03] * 40), {"false_alarms_per_year": 0}, "from 0.01"),
        (table([0.03] * 40), {"direction": "up"}, "'rise'"),
    ],
)
def test_bad_tables_name_the_cause(days, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        monitor.alerts(days, "bad_rate", **options)


@pytest.mark.parametrize(
    ("language", "words", "order"), [("en", {"gift", "wrapping"}, "KL-"), ("ja", {"ギフト", "包装"}, "KL-")]
)
def test_the_month_gives_alerts_with_their_causes_and_drafts(language, words, order):
    logs = logs_in(language)
    alerts = monitor.alerts(monitor.daily(logs), ["answer_length", "tool_call_rate", "thumbs_down_rate"], logs=logs)
    edit, model, world = alerts.drop_duplicates("metric").itertuples()
    assert (edit.began.day, edit.ended.day, edit.new_prompt_version, edit.new_served_model) == (3, 12, "v2", "")
    assert (model.began.day, model.direction, model.new_served_model, model.new_words) == (10, "fall", "practice-2", "")
    assert world.day.day == 20
    assert words <= set(world.new_words.split(", "))
    assert all(order in item["question"] for item in monitor.draft_items(logs, model, most=2))
    assert any(word in monitor.draft_items(logs, world)[0]["question"] for word in words)


def test_a_logged_conversation_stays_one():
    messages, logger = [{"role": "user", "content": "Do you wrap?"}], monitor.Logger("log.jsonl")
    logger.log(messages, "No", error="cut off", time=pd.Timestamp("2027-03-01T09:00Z"))
    alert = {"metric": "error_rate", "direction": "rise", "began": "2027-03-01", "day": "2027-03-01"}
    answers, (item,) = monitor.sample("log.jsonl")
    assert item["question"] == monitor.draft_items("log.jsonl", alert)[0]["question"] == messages
    assert not ek.run_eval(answers, [item], checks=[lambda answer, item: True]).ok[0]
    duckdb.read_json("log.jsonl").write_parquet("log.parquet")
    for logs in ("log.parquet", duckdb.read_parquet("log.parquet").df()):
        assert monitor.sample(logs)[1][0]["question"] == messages


def test_a_graded_sample_is_watched_like_any_rate():
    logs = logs_in("en")
    answers, items = monitor.sample(logs, per_day=60, keep=["topic"])
    assert (
        items
        == monitor.sample(logs[::-1], per_day=60, keep=["topic"])[1]
        != monitor.sample(logs, per_day=60, seed=1)[1]
    )

    def looks_up(answer, item):
        return item["topic"] != "orders" or ek.reply_of(answer).tool_names == ["look_up_order"]

    run = ek.run_eval(answers, items, checks=[looks_up])
    days = monitor.daily(run)
    assert set(days.n) == {60}
    assert days.pass_rate.mean() == pytest.approx(run.ok.mean())
    assert "practice-2" in set(monitor.alerts(days, "pass_rate", direction="fall").new_served_model)


def test_the_monte_carlo_agrees_with_the_plain_count_and_follows_the_rule():
    changes = [
        {name: value for name, value in change.items() if name != "alert_day"} for change in ek.course.Shop().changes
    ]
    risk = ek.drift.monte_carlo(changes, cost_per_person=2, trials=100).set_index("defences")
    assert list(risk.people[["none", "eval set", "pinned version", "eval set + pinned version"]]) == [352, 152, 352, 80]
    watched = risk.loc["monitoring"]
    assert 40 <= watched.people_low < watched.people < watched.people_high < 352
    assert watched.cost == 2 * watched.people

    def people(**options):
        return ek.drift.monte_carlo(changes, trials=100, **options).set_index("defences").people["monitoring"]

    assert people(false_alarms_per_year=12) < watched.people < people(chats_per_day=4000) <= people(signal=0) == 352
    assert people(usual_rate=0, signal=1) < 50
    assert ek.drift.monte_carlo(changes, trials=5).cost.isna().all()
    with pytest.raises(ek.EvalkitError, match="Scale per_day"):
        people(chats_per_day=10)


@pytest.mark.parametrize("usual_chats", [8, 400])
@pytest.mark.parametrize("quiet_day", [0, 10, 40])
def test_one_slow_chat_on_a_quiet_day_raises_no_alert_and_flattens_no_chart(quiet_day, usual_chats):
    days = table(1 + 0.05 * np.sin(np.arange(50) * 2), usual_chats, "latency_p95")
    days.loc[quiet_day, ["n", "latency_p95"]] = 1, 600
    assert monitor.alerts(days, "latency_p95").empty
    assert max(np.nanmax([0, *trace.y]) for trace in ek.plots.daily(days, "latency_p95").data) < 2
    days.loc[45:, "latency_p95"] = 3
    assert stories(monitor.alerts(days, "latency_p95")) == [("rise", 45, None)]


def test_a_few_chats_that_all_fail_still_raise_an_alert():
    days = table([0.01] * 40 + [1.0], [400] * 40 + [6], "error_rate")
    assert stories(monitor.alerts(days, "error_rate")) == [("rise", 40, None)]
