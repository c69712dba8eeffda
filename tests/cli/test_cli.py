import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support import ROOT, need
from support.fake_provider import KEY, failure

import evalkit as ek

SET, GOOD, BRIEF = (ROOT / "data/en" / name for name in ("eval_set.jsonl", "answers.jsonl", "answers_brief.jsonl"))


def test_the_installed_command_exits_by_the_gate(cli):
    done = cli("run", SET, "--answers", BRIEF)
    assert done.returncode == 1
    assert 'return-1 (missing "unused")' in done.stdout


def test_a_baseline_is_accepted_compared_and_gated(evalkit):
    assert evalkit("run", SET, "--answers", GOOD, "--baseline", "base.jsonl", "--accept")[0] == 0
    code, said = evalkit(
        "run", SET, "--answers", BRIEF, "--baseline", "base.jsonl", "-o", "new.jsonl", "--report", "r.md"
    )
    assert code == 1
    assert "New failure: return-1" in said
    assert "Blocked" in Path("r.md").read_text("utf-8")
    code, said = evalkit("compare", "base.jsonl", "new.jsonl", "--by", "topic")
    assert code == 1
    assert "8 regressed" in said
    assert "exchanges" in said
    assert evalkit("gate", "new.jsonl")[0] == 1
    assert evalkit("gate", "new.jsonl", "--min-pass", "content=0.8")[0] == 0
    code, said = evalkit("run", SET, "--answers", BRIEF, "--baseline", "base.jsonl", "--accept")
    assert code == 0
    assert "from 100.0% to 81.8%" in said
    assert "Accepted" in said
    assert "Blocked" not in said
    assert evalkit("gate", "new.jsonl", "--baseline", "base.jsonl")[0] == 0


def test_a_run_with_errors_is_not_accepted(evalkit):
    Path("few.csv").write_text("id,answer\nreturn-1,14 days unused\n")
    code, said = evalkit("run", SET, "--answers", "few.csv", "--baseline", "base.jsonl", "--accept")
    assert code == 1
    assert "The baseline has" not in said
    assert not Path("base.jsonl").exists()


def test_a_dry_run_against_a_baseline_states_the_most_passes(evalkit, server):
    evalkit("run", SET, "--answers", GOOD, "-o", "base.jsonl")
    said = evalkit(
        "run", SET, "--model", "openai:m", "--base-url", server.url, "--baseline", "base.jsonl", "--dry-run"
    )[1]
    assert "at most 5 passes over the set. In all: 220 calls" in said
    assert not server.calls


def test_filtered_items_are_not_missing_but_deleted_ones_are(evalkit):
    evalkit("run", SET, "--answers", GOOD, "-o", "base.jsonl")
    code, said = evalkit(
        "run", SET, "--answers", GOOD, "--baseline", "base.jsonl", "--filter", "tags=smoke", "--first", 3
    )
    assert code == 0
    assert "3 of 3" in said
    ek.save_set(ek.load_set(SET)[1:], "fewer.jsonl")
    code, said = evalkit("run", "fewer.jsonl", "--answers", GOOD, "--baseline", "base.jsonl", "--first", 3)
    assert code == 1
    assert "lacks 1 item" in said


def test_a_task_with_checks_and_repeats(evalkit):
    Path("my_bot.py").write_text(
        "def answer(item): return item['expected']\ndef short(answer, item): return len(answer) < 9\n"
    )
    assert "88 of 88" in evalkit("run", SET, "--task", "my_bot:answer", "--repeats", 2)[1]
    code, said = evalkit(
        "run", SET, "--task", "my_bot.py:answer", "--check", "my_bot:short", "--check", '{"regex": "^x"}'
    )
    assert code == 1
    assert "short failed" in said
    assert "Format checks passed on 0" in said


def test_a_model_a_judge_and_a_challenge_with_keys_from_dot_env(evalkit, server):
    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={server.url}/v1\n")
    Path("old.txt").write_text("Fully: {{ question }}")
    server.reply = lambda call: (
        '{"score": 1}' if "RUBRIC" in call.text else "14 days" + ", unused" * ("Fully" in call.text)
    )
    model = ["run", SET, "--first", 2, "--model", "openai:m", "--setting", "temperature=0"]
    assert "2 calls" in evalkit(*model, "--dry-run")[1]
    assert not server.calls
    assert evalkit(*model, "--prompt", "old.txt", "--judge", "openai:j", "--rubric", "Is it kind?")[0] == 0
    assert len(server.calls) == 4
    assert server.calls[0].body["temperature"] == 0
    code, said = evalkit(*model, "--prompt", "Briefly: {{ question }}", "--challenge-prompt", "old.txt")
    assert code == 1
    assert "confirmed by asking again: return-1" in said
    server.reply = lambda call: failure(401, f"Bad key {KEY}")
    code, said = evalkit(*model)
    assert code == 2
    assert "HTTP 401" in said
    assert KEY not in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "r.pdf"], "kind of report"),
        (["-o", "."], "Cannot write"),
        (["--baseline", "nowhere.jsonl"], "no run of that name"),
        (["--filter", "topic=nothing"], "returns"),
        (["--min-pass", "qualty=0.5"], "not a layer"),
        (["--system", "missing.txt"], "missing.txt"),
        (["--answers", GOOD], "one source"),
        (["--min-score", "recal=0.5"], "not the name of a check's score"),
        (["--metric", "accuracy"], "--metric takes"),
        (["--metric", "pass_all=3"], "repeats=3"),
        (["--baseline", "nowhere.jsonl"], "run this again with --accept"),
        (["--stop-early"], "--baseline"),
        (["--check", "nowhere:f"], "Cannot load"),
        (["--baseline", "b.jsonl", "--accept", "--first", 1], "whole set"),
    ],
)
def test_bad_input_exits_2_before_any_call(evalkit, server, arguments, message):
    code, said = evalkit("run", SET, "--model", "openai:m", "--base-url", server.url, *arguments)
    assert code == 2
    assert message in said
    assert "Traceback" not in said
    assert not server.calls


def test_own_headers_and_an_outage(evalkit, server):
    Path("mine.csv").write_text("text,category,guess\nLost card,lost,lost\n")
    mine = ["run", "mine.csv", "--check", "equals"]
    assert "--columns HEADER=NAME" in evalkit(*mine, "--answers", "mine.csv")[1]
    mine += ["--columns", "text=question", "--columns", "category=expected"]
    assert evalkit(*mine, "--answers", "mine.csv", "--answer-column", "guess")[0] == 0
    server.reply = lambda call: failure(503)
    model = ["--model", "openai:m", "--base-url", server.url, "--price", 1, 2, "--max-cost", 1, "--retries", 0]
    code, said = evalkit(*mine, *model)
    assert code == 2
    assert "HTTP 503" in said


def test_columns_apply_to_both_files_with_paths_and_positions(evalkit):
    Path("set.csv").write_text("query,gold\nCapital of Peru?,Lima\n")
    Path("answers.jsonl").write_text('{"query": "Capital of Peru?", "choices": [{"text": "Lima"}]}\n')
    mapped = ["run", "set.csv", "--check", "equals", "--columns", "query=question", "--columns", "gold=expected"]
    assert (
        evalkit(*mapped, "--answers", "answers.jsonl", "--answer-column", "choices.0.text", "-o", "run.jsonl")[0] == 0
    )
    assert evalkit(*mapped, "--answers", "run.jsonl", "--check", '{"regex": "^x"}')[0] == 1
    Path("sums.csv").write_text("1+1,2,2\n2+2,4,5\n")
    bare = ["--no-header", "--columns", "0=question", "--columns", "1=expected", "--answer-column", 2]
    assert "1 of 2 answers passed" in evalkit("run", "sums.csv", "--answers", "sums.csv", "--check", "equals", *bare)[1]


def test_metrics_floors_and_ranks(evalkit):
    rows = "".join(f"q{k},{'ab'[k % 2]},{'ab'[k % 2]},a\n" for k in range(40))
    Path("set.csv").write_text("question,expected,good,lazy\n" + rows)
    run = ["run", "set.csv", "--answers", "set.csv", "--check", "equals", "--min-pass", 0, "--metric", "recall=b"]
    assert evalkit(*run, "--answer-column", "good", "-o", "good.jsonl", "--min-score", "recall_b=1")[0] == 0
    assert "recall_b: 0.000 (95%" in evalkit(*run, "--answer-column", "lazy", "-o", "lazy.jsonl")[1]
    code, said = evalkit("gate", "lazy.jsonl", "--min-pass", 0, "--metric", "f1", "--min-score", "f1=0.5")
    assert code == 1
    assert "f1 is 0.3333, under its floor" in said
    assert (
        "Worse: f1 went from 0.333 to 1"
        in evalkit("compare", "lazy.jsonl", "good.jsonl", "--metric", "f1", "--direction", "f1=lower")[1]
    )
    code, said = evalkit("rank", "lazy.jsonl", "good.jsonl")
    assert code == 0
    assert re.search(r"good.jsonl .* 1 +1\n *lazy.jsonl .* 2 +2", said)


def workflow_step(name, stand_in, **environment):
    """Run a step of the documented workflow in bash, with a function in place of a command, and give what it printed."""
    workflow = re.search(r"```yaml.*?\n(.*?)```", (ROOT / "docs/ci.md").read_text("utf-8"), re.DOTALL)[1]
    [script] = [step["run"] for step in yaml.safe_load(workflow)["jobs"]["evals"]["steps"] if step.get("name") == name]
    command = ["bash", "-e", "-c", f"{stand_in}\n{script}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_the_documented_workflow_passes_a_model_that_varies_and_blocks_a_broken_item(evalkit, server):
    dice, chances = random.Random(0), {f"q{k}": 0.6 if k < 10 else 1 for k in range(20)}

    def reply(call):
        if call.text not in chances:
            return '{"score": 1}'
        is_broken = call.text == "q19" and "brief" in str(call.body)
        return "tea" if dice.random() < chances[call.text] and not is_broken else "coffee"

    server.reply = reply
    os.environ.update(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=f"{server.url}/v1")
    for folder in ("evals", "prompts"):
        Path(folder).mkdir()
    ek.save_set([{"id": key, "question": key, "must": "tea", "tags": ["smoke"]} for key in chances], "evals/set.jsonl")
    Path("evals/rubric.txt").write_text("Is it kind?")
    Path("prompts/system.txt").write_text("Sell tea.")
    defaults = ['set = "evals/set.jsonl"', 'model = "openai:gpt-6-luna"', 'system = "prompts/system.txt"']
    Path("pyproject.toml").write_text("\n".join(["[tool.evalkit]", *defaults, 'baseline = "evals/baseline.jsonl"']))
    nightly, pull_request = (
        workflow_step("Gate", 'evalkit() { printf "%s\\n" "$@"; }', GITHUB_EVENT_NAME=event).splitlines()
        for event in ("schedule", "pull_request")
    )
    code, said = evalkit(*nightly, "--accept")
    assert code == 0, said
    assert "5 samples of each item" in said
    assert "cost of the answers: $" in said
    outcomes = [evalkit(*command) for command in (nightly, nightly, pull_request, [*pull_request, "--stop-early"])]
    assert [code for code, _ in outcomes] == [0] * 4
    assert any("Failed, though it may be chance" in said for _, said in outcomes)
    assert ["20 answers came from the cache" in said for _, said in outcomes[:3]] == [False, False, True]
    Path("prompts/system.txt").write_text("Sell tea. Be brief.")
    assert evalkit(*pull_request)[0] == 1
    assert "q19" in Path("comment.md").read_text("utf-8")


def test_the_workflow_edits_only_its_own_comment_and_says_when_the_run_stopped():
    need(shutil.which("jq"), "jq")
    gh = 'gh() { if [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$@"; cat body.md; fi; }'
    comments = [(1, "github-actions[bot]", "Coverage: 90%"), (2, "someone", "<!-- evalkit --> quoted")]
    for earlier, call in (
        ([], "api r/7/comments"),
        ([(3, "github-actions[bot]", "<!-- evalkit -->\nPassed")], "PATCH r/comments/3"),
    ):
        listed = [{"id": number, "user": {"login": login}, "body": body} for number, login, body in earlier + comments]
        Path("comments.json").write_text(json.dumps(listed))
        said = workflow_step("Comment", gh, ISSUES="r", NUMBER="7")
        assert call in said
        assert "<!-- evalkit -->\n### ❌ No verdict" in said
