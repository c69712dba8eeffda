"""Quotas, refusals that stop a run, the budget and the progress bar."""

import asyncio
import itertools
import uuid

import pytest
from support.fake_provider import Say, failure
from support.runs import items

import evalkit as ek
from evalkit.engine.runner import _call_limits, _connection, _progress


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr(_call_limits, "FIRST_BACKOFF_S", 0.0005)


@pytest.mark.parametrize("hint", [{}, {"retry-after": "0.001"}])
def test_a_run_waits_for_a_quota_and_finishes(server, sdk, hint, quick_backoff):
    period = 3 if hint else 50  # the quota comes back after this many requests
    server.reply = lambda call: (
        call.text if len(server.calls) % period < period // 3 else failure(429, "Resource exhausted.", hint)
    )
    assert ek.run_eval(server.model(sdk), items(40), concurrency=4, retries=2, progress=False).ok.all()


def test_a_429_that_never_lifts_gives_error_rows_and_does_not_stop_the_run(server, quick_backoff, monkeypatch):
    monkeypatch.setattr(_connection, "QUOTA_WINDOW_S", 0.05)
    server.reply = lambda call: failure(429, "60 requests per minute. Upgrade for 9,000 per day.")
    assert ek.run_eval(server.model(), items(40), retries=1, progress=False).error.str.startswith("HTTP 429").all()


@pytest.mark.parametrize("message", ["on requests per day (RPD): Limit 50", "Rate limit exceeded: free-models-per-day"])
def test_a_daily_quota_stops_the_run(server, message):
    server.reply = lambda call: failure(429, message)
    with pytest.raises(ek.RunStopped, match="day"):
        ek.run_eval(server.model(), items(50), concurrency=2)
    assert len(server.calls) <= 2


@pytest.mark.parametrize(("size", "good", "most_calls"), [(200, 0, 16), (3, 0, 3), (200, 10, 60)])
def test_the_same_refusal_of_every_call_stops_the_run(server, size, good, most_calls):
    server.reply = lambda call: (
        call.text if int(call.text[1:]) < good else failure(400, f"Kein Guthaben. Anfrage {uuid.uuid4()}")
    )
    with pytest.raises(ek.RunStopped, match="Kein Guthaben") as stopped:
        ek.run_eval(server.model(), items(size), concurrency=4)
    assert len(server.calls) <= most_calls
    assert stopped.value.run.ok.sum() == good


def test_refusals_of_some_items_do_not_stop_the_run_though_they_come_first(server):
    refusals, all_refused = itertools.count(1), asyncio.Event()

    async def reply(call):
        if call.text == "q2":
            await all_refused.wait()
            return call.text
        if next(refusals) == 19:
            all_refused.set()
        return failure(400, "No.")

    server.reply = reply
    assert [ek.run_eval(server.model(), items(20), progress=False).ok.sum() for _ in range(2)] == [1, 1]
    server.reply = lambda call: failure(400, "Filtered.", code="content_filter")
    assert ek.run_eval(server.model(name="other"), items(40)).error.str.contains("Filtered").all()


@pytest.mark.parametrize("source", ["model", "function"])
def test_a_budget_holds_to_one_call_when_replies_grow_a_hundredfold(server, source):
    def tokens(question):
        return 200 if int(question[1:]) < 100 else 20_000

    async def function(item):
        return await asyncio.sleep(0.001, ek.Reply("a", cost=tokens(item["question"]) / 1e5))

    server.reply = lambda call: asyncio.sleep(0.001, Say(call.text, output=tokens(call.text)))
    model = server.model(price={"input": 0, "output": 10})
    with pytest.warns(UserWarning, match="max_cost"):
        run = ek.run_eval(model if source == "model" else function, items(200), max_cost=1.5, concurrency=64)
    assert 1.3 < run.spent.sum() <= 1.5 + 0.2


def test_the_bar_ends_full_with_the_cost_of_the_resumed_part_too(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "QUIET_FOR_S", 0)
    broken = ["i3"]

    async def bot(item):
        return await asyncio.sleep(0.25, None if item["id"] in broken else ek.Reply(item["question"], cost=0.25))

    ek.run_eval(bot, items(4), name="job", progress=False)
    broken.clear()
    ek.run_eval(bot, items(4), name="job", resume=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith("100% |####################| 4/4 rows")
    assert "3 reused, cost $1.00, of which $0.250 just now]" in last


@pytest.mark.parametrize(("retries", "calls", "passes"), [(None, 1, False), (1, 2, False), (5, 3, True)])
def test_a_function_is_called_again_only_when_retries_is_given(quick_backoff, retries, calls, passes):
    seen = []

    def app(item):
        seen.append(item.pop("question"))
        if len(seen) < 3:
            raise ConnectionError("503")
        return "Tea."

    run = ek.run_eval(app, [{"question": "What do you sell?", "must": "tea"}], retries=retries)
    assert (len(seen), run.ok[0], "503" in run.error[0]) == (calls, passes, not passes)
