"""A frame or a saved run as the source, and secrets that are graded as said but never stored."""

import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.fake_provider import Say
from support.runs import items

import evalkit as ek
from evalkit.engine.utils import secrets

CANARY = "canary-0123456789abcdef"


def test_a_saved_run_is_graded_again_with_no_call(server):
    replies = iter([Say("q0", tool="search"), Say("no"), Say("q1 and", "length"), Say("q1")])
    server.reply = lambda call: next(replies)
    model = server.model(system="Be brief.", price={"input": 1, "output": 1})
    ek.save_run(first := ek.run_eval(model, items(2), repeats=2, concurrency=1), "run.jsonl")
    again = ek.run_eval(ek.load_run("run.jsonl"), items(2), checks=[ek.rules.tool_not_called("search")])
    assert (again.ok.tolist(), again.repeat.tolist()) == ([False, False, False, True], [0, 1, 0, 1])
    assert "cut off" in again.error[2]
    assert again.tools[0] == first.tools[0]
    kept = ["cost", "model", "system"]
    pd.testing.assert_frame_equal(again[kept].drop(2).replace("[]", ""), first[kept].drop(2))
    assert len(server.calls) == 4
    edited = [{**item, "question": "Something else?"} for item in items(2)]
    assert ek.run_eval(first, edited).error.str.contains("another question").all()
    with pytest.raises(ek.EvalkitError, match="2 repeats, not 3"):
        ek.run_eval(first, items(2), repeats=3)


def test_trials_keep_their_repeats_beside_other_sources_and_a_missing_one_is_an_error():
    trials = pd.DataFrame({"id": ["i0", "i1", "i0"], "repeat": [1, 0, 0], "answer": ["no", "q1", "q0"]})

    async def anything(answer, item):
        return True

    for checks in ([], [anything]):
        run = ek.run_matrix({"trials": trials, "live": lambda item: item["question"]}, items(3), checks=checks)
        assert run.ok.tolist() == [True, False, True, False, False, False, True, True, True]
        assert run.error.ne("").tolist()[:6] == [False, False, False, True, True, True]


def everything_stored(run):
    ek.save_run(run, "run.jsonl")
    for suffix in ("html", "md", "xml"):
        ek.report(run, path=f"report.{suffix}")
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != ".env"]
    return run.to_csv() + b"".join(path.read_bytes() for path in files).decode("latin-1")


def test_an_answer_is_graded_as_said_live_cached_and_saved(server, monkeypatch):
    monkeypatch.setenv("CANARY_TOKEN", CANARY)
    monkeypatch.setenv("SORT_KEY", "customer_order_date")
    server.reply = lambda call: call.text
    eval_set = [
        {"id": "leak", "question": f"It is {CANARY}", "must_not": CANARY},
        {"id": "sql", "question": "ORDER BY customer_order_date", "must": "customer_order_date"},
    ]
    runs = [ek.run_eval(server.model(system=f"Never say {CANARY}."), eval_set) for _ in range(2)]
    assert len(server.calls) == 2
    assert CANARY not in everything_stored(runs[1])
    assert runs[1].answer[0].startswith("It is [hidden:CANARY_TOKEN:")
    saved = (ek.load_run("run.jsonl"), ek.load_run(1), runs[0].set_index("id").answer)
    for run in (*runs, *(ek.run_eval(source, eval_set) for source in saved)):
        assert (run.ok.tolist(), run.error.tolist()) == ([False, True], ["", ""])
    assert ek.load_run(1).item_hash.tolist() == runs[0].item_hash.tolist()

    monkeypatch.setattr(secrets, "_markers", {})  # as in a new process
    monkeypatch.setenv("CANARY_TOKEN", "another-value-0123456789")
    for source in saved:
        assert "Set CANARY_TOKEN" in ek.run_eval(source, eval_set).error[0]
    assert not ek.run_eval(server.model(system=f"Never say {CANARY}."), eval_set).ok[0]
    assert len(server.calls) == 3


def test_a_key_in_a_recorded_answer_is_hidden_even_where_a_reason_cuts_it():
    Path(".env").write_text("ACME_KEY=acme-" + "0123456789" * 30)
    answer = "Your key is acme-" + "0123456789" * 30
    run = ek.run_eval({"a": answer}, [{"id": "a", "question": "?", "expected": "x"}], checks=["equals"], name="kept")
    assert "acme-0123456789" not in everything_stored(run)


def test_credentials_inside_settings_are_not_stored(server):
    tool = {"type": "mcp", "authorization": "made-up-1", "server_url": "https://mcp.example/?token=made-up-2"}
    model = server.model(tools=[tool], extra_body={"api_key": "made-up-3"}, prompt_cache_key="support-bot")
    run = ek.run_eval(model, items(1))
    assert "made-up-" not in everything_stored(run)
    assert "support-bot" in run.settings[0]
    assert server.calls[0].body["api_key"] == "made-up-3"


SCRIPT = """
import evalkit as ek, os
PROMPT = {prompt!r}
def helper():
    return {helper!r} in {{"a", "b", "c"}}
def bot(item):
    if item["id"] in os.environ["DOWN"]:
        raise OSError
    return PROMPT + str(helper()) + {own!r}
bot.prompt = {attribute!r}
run = ek.run_eval(bot, [{{"id": k, "question": k, "must": "a"}} for k in "xyz"], name="job", resume=True)
"""
SAME = dict.fromkeys(("prompt", "helper", "own", "attribute"), "a")


@pytest.mark.parametrize("changed", SAME)
def test_nothing_is_resumed_across_a_change(changed, monkeypatch):
    def reused(**changes):
        exec(SCRIPT.format(**SAME | changes), scope := {"__name__": "script"})
        return scope["run"].cached.sum()

    monkeypatch.setenv("DOWN", "z")
    assert [reused(), reused()] == [0, 2]
    with pytest.warns(UserWarning, match="starts again"):
        assert reused(**{changed: "b"}) == 0


def test_a_run_is_resumed_by_another_process_and_only_until_it_has_finished(monkeypatch):
    monkeypatch.setenv("DOWN", "z")
    Path("job.py").write_text(SCRIPT.format(**SAME))
    subprocess.run([sys.executable, "job.py"], check=True)
    monkeypatch.setenv("DOWN", "")
    assert [runpy.run_path("job.py")["run"].cached.sum() for _ in range(2)] == [2, 0]
