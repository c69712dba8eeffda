import asyncio
import collections
import contextlib
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT
from support.fake_provider import DROP, KEY, failure
from support.runs import echo, items

import evalkit as ek
from evalkit.engine.store import _sqlite


def age_the_cache(days):
    with contextlib.closing(sqlite3.connect(".evalkit/store.sqlite")) as store, store:
        store.execute("UPDATE calls SET created = created - ?", [days * 86400])


def test_the_cache_key_covers_repeats_variables_settings_and_endpoint(server, sdk):
    server.reply = lambda call: f"{call.text} {len(server.calls)}"
    model = server.model(sdk, prompt="{{ question }} {{ tone }}", price={"input": 1, "output": 1})

    def new_calls(model=model, tone="a", **options):
        before = len(server.calls)
        new_calls.run = ek.run_eval(model, items(2, tone=tone), **options)
        return len(server.calls) - before

    assert new_calls(repeats=3) == 6
    assert new_calls.run.answer.nunique() == 6
    first = new_calls.run
    assert new_calls(repeats=3) == 0
    pd.testing.assert_frame_equal(
        new_calls.run[["answer", "cost", "latency_s"]], first[["answer", "cost", "latency_s"]]
    )
    summary = ek.summarize(new_calls.run).iloc[0]
    assert (summary.cached, summary.spent, summary.cost) == (6, 0, pytest.approx(first.cost.sum()))
    assert new_calls(repeats=5) == 4
    assert new_calls(tone="b") == new_calls(model.replace(temperature=1)) == 2
    assert new_calls(model.replace(base_url=f"{server.url}/other")) == 2
    assert new_calls(model.replace(api_key="another-made-up-key")) == 0


def test_bypass_refresh_inspect_and_clear(server):
    server.reply = lambda call: str(len(server.calls))
    answers = [
        ek.run_eval(server.model(), items(1), cache=cache).answer[0] for cache in (True, False, True, "refresh", True)
    ]
    assert answers == ["1", "2", "1", "3", "3"]
    assert ek.list_cache().text.tolist() == ["3"]
    assert (ek.clear_cache("openai:other"), ek.clear_cache(), len(ek.list_cache()), len(ek.list_runs())) == (0, 1, 0, 5)


def test_errors_and_functions_are_not_cached_and_rules_are_graded_afresh(server):
    server.reply = lambda call: failure(400) if len(server.calls) == 1 else "tea"
    assert [ek.run_eval(server.model(), items(1, must=word)).ok[0] for word in ("tea", "tea", "coffee")] == [
        False,
        True,
        False,
    ]
    asked = []
    for _ in range(2):
        ek.run_eval(lambda item: asked.append(1) or "a", items(1))
    assert len(server.calls) == len(asked) == 2


def test_the_same_call_is_paid_for_once_within_a_run(server):
    ek.run_eval(server.model(), items(20, question="same"))
    assert len(server.calls) == 1


def test_cached_answers_state_their_age_and_expire(server):
    ek.run_eval(server.model(), items(1))
    age_the_cache(6)
    run = ek.run_eval(server.model(), items(1))
    assert "up to 6 days old" in ek.summarize(run).note[0]
    assert "up to 6 days old" in str(ek.gate(run))
    age_the_cache(1.1)
    assert not ek.run_eval(server.model(), items(1)).cached[0]


def test_a_new_served_version_retires_even_the_hits_before_it(server):
    ek.run_eval(server.model(), items(5))
    server.version = "served-2"
    run = ek.run_eval(server.model(), items(6), concurrency=1)
    assert set(run.served_model) == set(ek.list_cache().served_model) == {"served-2"}
    assert len(server.calls) == 11


def test_history_keeps_every_run_of_a_name():
    ek.run_eval({"i0": "q0"}, items(1))
    assert ek.list_runs().empty
    first = ek.run_eval(
        lambda item: ek.Reply("q0", cost=0.5), items(2), name="bot", metadata={"commit": "abc", "name": "x"}
    )
    second = ek.run_eval({"i0": "q0"}, items(1), name="bot")
    history = ek.list_runs()
    assert history.loc[0, ["name", "pass_rate", "cost", "finished", "commit"]].tolist() == ["bot", 0.5, 1, True, "abc"]
    pd.testing.assert_frame_equal(ek.load_run(history.id[0]), first)
    pd.testing.assert_frame_equal(ek.load_run("bot"), second)
    with pytest.raises(ek.EvalkitError, match="The history has: bot"):
        ek.load_run("nobody")


def test_the_store_keeps_itself_out_of_git():
    subprocess.run(["git", "init", "-q"], check=True)
    ek.run_eval(echo, items(1))
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_resume_asks_only_for_what_is_missing_failed_or_edited():
    asked, stop_at = [], ["i3"]

    def bot(item):
        if item["id"] in stop_at:
            raise KeyboardInterrupt
        asked.append(item["id"])
        return None if item["id"] == "i1" and stop_at else item["question"]

    with pytest.raises(KeyboardInterrupt, match="name='job', resume=True"):
        ek.run_eval(bot, items(5), name="job", concurrency=1)
    assert not ek.list_runs().finished[0]
    assert not ek.gate(ek.load_run("job")).passed
    asked, stop_at, edited = [], [], items(5)
    edited[0]["question"] = "q0 again"
    assert ek.run_eval(bot, edited, name="job", resume=True, concurrency=1).ok.all()
    assert asked == ["i0", "i1", "i3", "i4"]
    with pytest.raises(ek.EvalkitError, match="Cannot resume"):
        ek.run_eval(echo, edited, name="job", resume=True)


def start(server, source="model", size=200, before=""):
    code = f"""
import json, urllib.request, warnings, evalkit as ek, pandas, openai, genai_prices
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
{before}
model = ek.Model("openai:m", base_url="{server.url}/v1", api_key="{KEY}")
def function(item):
    body = json.dumps({{"messages": [{{"content": item["question"]}}]}}).encode()
    return urllib.request.urlopen("{server.url}/v1/chat/completions", body).read().decode()
items = [{{"id": k, "question": f"q{{k}}", "must": f"q{{k}}"}} for k in range({size})]
print(ek.run_eval({source}, items, concurrency=8, name="job", resume=True, progress=False).ok.sum())
"""
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def hang_midway(server, source):
    async def reply(call):
        await asyncio.sleep(60 * (len(server.calls) > 100))
        return call.text

    server.reply = reply
    process = start(server, source)
    while len(server.calls) < 108:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    server.reply = lambda call: call.text
    return process


@pytest.mark.parametrize("source", ["model", "function"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_only_calls_in_flight_are_paid_for_twice(server, source, ending):
    process = hang_midway(server, source)
    process.send_signal(ending)
    said = process.communicate(timeout=20)[1]  # the calls in flight would hang for a minute
    assert ending == signal.SIGKILL or "Stopped after 100 of 200 rows" in said
    assert start(server, source).communicate()[0] == "200\n"
    assert collections.Counter(collections.Counter(call.text for call in server.calls).values()) == {1: 192, 2: 8}


def test_two_kernels_share_a_store(server):
    assert [process.communicate() for process in [start(server), start(server)]] == [("200\n", "")] * 2
    assert ek.list_runs().pass_rate.tolist() == [1, 1]


@pytest.mark.parametrize("file_system", ["nfs4", "cifs", "fuse.drive"])
def test_a_store_that_moves_to_a_network_folder_keeps_its_runs_and_drops_the_shared_log(file_system, monkeypatch):
    def journal_mode_after_a_run(mounts):
        Path("mounts").write_text(mounts)
        ek.run_eval(lambda item: "yes", [{"question": "?", "must": "yes"}], name="mine")
        with contextlib.closing(sqlite3.connect("our home/kit/store.sqlite")) as store:
            return store.execute("PRAGMA journal_mode").fetchone()[0]

    monkeypatch.setattr(_sqlite, "_MOUNTS", Path("mounts"))
    monkeypatch.setenv("EVALKIT_HOME", "our home/kit")
    local = "/dev/sda1 / ext4 rw 0 0\n"
    assert journal_mode_after_a_run(local) == "wal"
    assert journal_mode_after_a_run(f"{local}host:/homes {Path.cwd()}/our\\040home {file_system} rw 0 0\n") == "delete"
    assert len(ek.list_runs()) == 2


def test_a_full_disk_loses_no_row(server):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))"
    printed, warned = start(server, before=limit).communicate()
    assert printed == "200\n"
    assert "store.sqlite cannot be used" in warned
    assert len(server.calls) == 200


@pytest.mark.parametrize("path", [".evalkit/store.sqlite", ".evalkit"], ids=["damaged", "not writable"])
def test_an_unusable_store_is_named_before_any_paid_call(server, path):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("not a database " * 100)
    with pytest.raises(ek.EvalkitError, match="cannot be used.*EVALKIT_HOME"):
        ek.run_eval(server.model(), items(2))
    assert not server.calls
    with pytest.warns(UserWarning, match="cannot be used"):
        assert ek.run_eval(echo, items(2)).ok.all()
    assert Path(path).read_text() == "not a database " * 100


def test_two_versions_in_a_rollout_keep_their_entries(server):
    def reply(call):
        server.version = f"v{int(call.text[1:]) % 2}"
        return call.text

    server.reply = reply
    for size in (10, 12, 12):
        ek.run_eval(server.model(), items(size))
    assert len(server.calls) == 12


def test_resume_does_not_hide_a_function_that_changed_after_a_whole_run():
    def run(bot):
        return ek.run_eval(bot, items(2), name="job", resume=True)

    assert [run(lambda item: item["question"]).cached.any() for _ in range(2)] == [False, False]
    assert not run(lambda item: "broken").ok.any()


def test_calls_that_time_out_use_up_the_budget(server):
    server.reply = lambda call: asyncio.sleep(60)
    model = server.model(price={"input": 0, "output": 1000}, max_completion_tokens=1000)  # a dollar a call at most
    with pytest.warns(UserWarning, match="max_cost"):
        run = ek.run_eval(model, items(20), max_cost=3, timeout=0.05, retries=0)
    assert run.error.str.startswith("Timed out").sum() == 3
    assert not run.ok.any()


def test_an_old_cache_is_trusted_after_one_call_has_checked_the_version(server, sdk):
    model = server.model(sdk, price={"input": 1e5, "output": 0})
    first = ek.run_eval(model, items(5))
    age_the_cache(11 / 24 / 60)
    assert ek.dry_run(model, items(5)).calls == 1
    server.reply = lambda call: f"Put another way: {call.text}"
    runs = [ek.run_eval(model, items(5)) for _ in range(2)]
    assert all(run.cached.all() and run.answer.equals(first.answer) for run in runs)
    assert (len(server.calls), [run.spent.sum() for run in runs]) == (6, [1, 0])


def test_a_wholly_cached_run_sees_a_new_version_of_its_model_and_of_its_judge(server):
    server.reply = lambda call: '{"score": 1}' if call.body["model"] == "judge" else call.text
    judge = [ek.judge("Kind?", server.model(name="judge"))]
    ek.run_eval(server.model(), items(5), checks=judge)
    age_the_cache(1)
    server.version, server.reply = "served-2", lambda call: '{"score": 0}'
    run = ek.run_eval(server.model(), items(5))
    assert (run.ok.any(), run.cached.any(), len(server.calls)) == (False, False, 15)
    assert not ek.run_eval({f"i{k}": f"q{k}" for k in range(5)}, items(5), checks=judge).ok.any()
    assert len(server.calls) == 20


def test_offline_the_cache_is_used_and_says_so_but_a_model_that_is_gone_stops_the_run(server):
    ek.run_eval(server.model(), items(5))
    age_the_cache(1)
    server.reply = lambda call: DROP
    with pytest.warns(UserWarning, match="Could not check.*served-1.*from the cache"):
        assert ek.run_eval(server.model(), items(5)).ok.all()
    assert len(server.calls) == 6
    server.reply = lambda call: failure(404)
    with pytest.raises(ek.RunStopped, match="404") as stopped:
        ek.run_eval(server.model(), items(5))
    assert not stopped.value.run.ok.any()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_cache_still_counts_and_reasoning_is_split_from_it(version):
    Path(".evalkit").mkdir()
    shutil.copy(ROOT / f"tests/fixtures/format-{version}/store.sqlite", ".evalkit")
    with contextlib.closing(sqlite3.connect(".evalkit/store.sqlite")) as store, store:
        store.execute("UPDATE calls SET created = ?", [time.time()])
        store.execute("""UPDATE calls SET reply = replace(reply, '"Within', '"<think>Hm.</think>Within')""")
        if version == 1:
            store.execute("""INSERT INTO calls VALUES ('k', '', '', '', ?, '{"text": "[hidden]"}')""", [time.time()])
    assert len(ek.list_cache()) == 2
    model = ek.Model("openai:m", base_url="http://127.0.0.1:18999/v1", prompt="Q: {{ question }}", temperature=0)
    eval_set = ek.load_set(ROOT / "tests/fixtures/format-1/set.jsonl")[:2]
    assert ek.dry_run(model, eval_set).calls == 0
    run = ek.run_eval(model, eval_set)
    assert (run.cached.all(), run.reasoning[0]) == (True, "Hm.")
    # The second format's reply waits for a tool, so its words are no answer.
    assert run.answer.tolist() == ["Within 14 days, if unused." if version == 1 else "", "送料は1,550円です。"]
