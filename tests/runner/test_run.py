import asyncio
import io
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.runs import echo, items

import evalkit as ek


def test_a_run_is_flat_and_in_order():
    eval_set = items(3, tags=["a", "b"], cost="cheap", size=2)
    run = ek.run_eval(pd.Series({"i2": "q2", "i0": "no"}), eval_set)
    assert run.id.tolist() == ["i0", "i1", "i2"]
    assert run.ok.tolist() == [False, False, True]
    assert run.ok.dtype == bool
    assert run.error.tolist() == ["", run.reason[1], ""]
    assert "There is no answer" in run.error[1]
    assert run.content.tolist() == ["fail", "error", "pass"]
    assert run.score_must.isna().tolist() == [False, True, False]
    assert (run.item_cost[0], run["size"][0], run.tags[0]) == ("cheap", 2, '["a", "b"]')
    through_csv = pd.read_csv(io.StringIO(run.to_csv(index=False)))
    assert ek.gate(through_csv).reasons == ek.gate(run).reasons


@pytest.mark.parametrize("repeats", [1, 2])
def test_code_that_changes_its_item_changes_no_other_row(repeats):
    def meddling_source(item):
        item["must"].clear()
        item["history"][0]["turns"].append("mine")
        return str(len(item["history"][0]["turns"]))

    def meddling_check(answer, item):
        return item.pop("history")[0]["turns"].pop() == "first"

    eval_set = [{"id": "a", "question": "?", "must": ["tea"], "history": [{"turns": ["first"]}]}]
    for source in (meddling_source, {"a": "2"}):
        run = ek.run_eval(source, eval_set, checks=[meddling_check, meddling_check], repeats=repeats)
        assert run[["answer", "failed", "error"]].drop_duplicates().to_numpy().tolist() == [["2", "must", ""]]
        assert set(run.history) == {'[{"turns": ["first"]}]'}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    ek.save_set(items(2), "~/set.csv")
    ek.save_run(ek.run_eval(echo, ek.load_set("~/set.csv")), "~/run.jsonl")
    assert ek.report(ek.load_run("~/run.jsonl"), path="~/report.md").exists()
    assert sorted(path.name for path in (tmp_path / "home").iterdir()) == ["report.md", "run.jsonl", "set.csv"]


def test_ids_match_as_numbers_or_text():
    assert ek.run_eval(pd.Series({7.0: "a"}), [{"id": "7", "question": "?", "must": "a"}]).ok.all()
    eval_set = [{"id": 7, "question": "?", "must": "a"}]
    assert ek.run_eval({"7": "a"}, eval_set).id.tolist() == [7]
    assert ek.compare(ek.run_eval({7: "a"}, eval_set), ek.run_eval({7: "b"}, [{**eval_set[0], "id": "7"}])).n == 1


@pytest.mark.parametrize(
    ("eval_set", "options", "message"),
    [
        ([], {}, "empty"),
        (items(1) * 2, {}, "duplicate id 'i0'"),
        ([*items(1), {"id": "bare", "question": "?", "rubric": "x"}], {}, "Nothing would check item 'bare'"),
        ([{"id": "a", "must": "x"}], {}, "'a'.*no 'question'"),
        ([{"id": "a", "question": "?", "must": [""]}], {}, "empty phrase"),
        ("set.jsonl", {}, "load_set"),
        (items(1), {"repeats": 0}, "repeats"),
        (items(1), {"timout": 1}, "timeout"),
        (items(1), {"resume": True}, "name="),
        (items(1), {"checks": [lambda answer: True]}, r"must take \(answer, item\)"),
    ],
)
def test_bad_input_is_refused_before_any_call(eval_set, options, message):
    asked = []
    with pytest.raises(ek.EvalkitError, match=message):
        ek.run_eval(asked.append, eval_set, **options)
    assert not asked


@pytest.mark.parametrize("error", [ValueError("boom"), SystemExit(1), StopIteration(), asyncio.CancelledError()])
def test_a_raising_function_or_check_is_an_error_row(error):
    def bot(item):
        if item["id"] == "i0":
            raise error
        return item["question"]

    def picky(answer, item):
        if item["id"] == "i1":
            raise error
        return True

    run = ek.run_eval(bot, items(3), checks=[picky])
    assert run.ok.tolist() == [False, False, True]
    assert run.error.ne("").tolist() == [True, True, False]
    assert run.answer[1] == "q1"


def test_sync_functions_run_concurrently():
    together = threading.Barrier(40, timeout=30)
    assert ek.run_eval(lambda item: (together.wait(), item["question"])[1], items(40), concurrency=40).ok.all()


def test_a_hung_function_times_out_and_frees_its_place():
    forever = threading.Event()
    run = ek.run_eval(
        lambda item: (item["id"] == "i0" and forever.wait()) or echo(item), items(2), concurrency=1, timeout=1
    )
    forever.set()
    assert run.error.tolist() == ["Timed out after 1 s.", ""]


def test_one_async_client_serves_many_runs_inside_and_outside_a_loop(server):
    import openai

    client = openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="made-up", max_retries=0)
    unpatched = (asyncio.run, asyncio.BaseEventLoop.run_until_complete, asyncio.get_event_loop_policy())

    async def bot(item):
        reply = await client.chat.completions.create(
            model="m", messages=[{"role": "user", "content": item["question"]}]
        )
        return reply.choices[0].message.content

    async def like_a_notebook_cell():
        return ek.run_eval(bot, items(5))

    runs = [ek.run_eval(bot, items(5)), asyncio.run(like_a_notebook_cell()), ek.run_eval(bot, items(5))]
    assert all(run.ok.all() for run in runs)
    assert len(server.calls) == 15
    assert unpatched == (asyncio.run, asyncio.BaseEventLoop.run_until_complete, asyncio.get_event_loop_policy())


def test_a_function_cannot_change_the_set():
    eval_set = [{"id": "a", "question": [{"role": "user", "content": "hi"}], "must": "1"}]

    def bot(item):
        length = len(item["question"])
        item["question"].append({"role": "assistant", "content": "hello"})
        del item["must"]
        return str(length)

    assert ek.run_eval(bot, eval_set, repeats=2, concurrency=1).ok.all()


def test_a_reply_reaches_the_row_and_the_checks():
    reply = ek.Reply("q0", tools=["search"], sources={"faq": "text"}, input_tokens=3, cost=0.5)
    run = ek.run_eval(lambda item: reply, items(1), checks=[lambda a, i: ek.reply_of(a).tool_names == ["search"]])
    assert run.loc[0, ["ok", "tools", "input_tokens", "cost", "spent"]].tolist() == [True, '["search"]', 3, 0.5, 0.5]


def test_only_a_long_run_shows_progress(capsys):
    ek.run_eval(echo, items(2))
    assert capsys.readouterr().err == ""
    ek.run_eval(lambda item: time.sleep(2.3) or "q0", items(1))
    assert "/1" in capsys.readouterr().err


def test_run_matrix_shares_one_scheduler():
    together = threading.Barrier(2, timeout=30)

    def waits(item):
        together.wait()
        return item["question"]

    run = ek.run_matrix({"a": waits, "b": waits, "kept": {"i0": "no"}}, items(1), concurrency=2)
    assert run[["run", "ok", "cached"]].to_numpy().tolist() == [
        ["a", True, False],
        ["b", True, False],
        ["kept", False, False],
    ]
    assert ek.summarize(run).run.tolist() == ["a", "b", "kept"]


def process_id(item):
    import os
    import uuid

    return f"{item['question']} {os.getpid()} {uuid.uuid4()}"


def graded_elsewhere(answer, item):
    import os

    return os.getpid() != item["parent"]


def test_a_process_pool_runs_functions_and_checks():
    import multiprocessing
    import os

    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        run = ek.run_eval(process_id, items(3, parent=os.getpid()), checks=[graded_elsewhere], executor=pool)
    assert run.ok.all()
    assert not run.answer.str.contains(f" {os.getpid()} ").any()


def test_a_dask_cluster_makes_each_repeat_its_own_call():
    import os

    distributed = pytest.importorskip("distributed")
    cluster = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.Client(**cluster) as client:
        eval_set = items(4, parent=os.getpid())
        run = ek.run_eval(process_id, eval_set, checks=[graded_elsewhere], repeats=3, executor=client.get_executor())
    assert run.ok.all()
    assert run.answer.nunique() == 12


@given(
    st.lists(st.none() | st.text(st.characters()), min_size=1, max_size=4),
    st.text() | st.integers(-9, 9) | st.booleans(),
)
def test_a_saved_run_comes_back_the_same(answers, metadata):
    run = ek.run_eval({f"i{k}": answer for k, answer in enumerate(answers)}, items(len(answers), note=metadata))
    ek.save_run(run, "run.jsonl")
    pd.testing.assert_frame_equal(ek.load_run("run.jsonl"), run)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "not where it should"),
        (lambda lines: [*lines[:2], "<<<<<<< HEAD", *lines[2:]], "line 3"),
        (lambda lines: [line.replace('"ok": true', '"ok": "false"') for line in lines], "true or false"),
        (lambda lines: lines[1:], "line 1: this is not a run"),
        (lambda lines: [lines[0].replace('_run": ', '_run": 9'), *lines[1:]], "newer evalkit"),
    ],
)
def test_a_damaged_run_file_is_refused(damage, message, tmp_path):
    path = tmp_path / "run.jsonl"
    ek.save_run(ek.run_eval(echo, items(3)), path)
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    with pytest.raises(ek.EvalkitError, match=message):
        ek.load_run(path)


def test_grading_recorded_answers_loads_no_sdk_or_widget_and_makes_no_store(tmp_path):
    code = (
        "import sys, evalkit as ek; assert 'pandas' not in sys.modules;"
        "ek.run_eval({'a': 'x'}, [{'id': 'a', 'question': '?', 'must': 'x'}]);"
        "print([name for name in ('openai', 'google.genai', 'plotly', 'ipywidgets', 'scipy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert not list(tmp_path.iterdir())
