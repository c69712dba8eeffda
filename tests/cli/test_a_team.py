"""What a team does over weeks, in any order, and what must hold whatever the order."""

import json
import os
import random
import subprocess
import sys
import types
from pathlib import Path

import pytest

import evalkit as ek

DRINKS = ("tea", "cocoa")


class Team:
    """The app is a model behind one address and name. Its answers are a drink and some padding, set by the test."""

    def __init__(self, dice, evalkit, server, monkeypatch):
        self.dice, self.evalkit, self.monkeypatch = dice, evalkit, monkeypatch
        self.items = [{"id": f"i{k}", "question": f"i{k}?", "must": "tea"} for k in range(6)]
        self.served = {item["id"]: self.any_answer() for item in self.items}
        self.prompted, self.most_words = {}, 3
        self.model = lambda: server.model(system=json.dumps(self.prompted))
        server.reply = lambda call: self.prompted.get(call.text[:2]) or self.served[call.text[:2]]
        monkeypatch.setitem(sys.modules, "team", types.SimpleNamespace(brief=self.brief))
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        self.flags = ["--model", "openai:test-model", "--base-url", f"{server.url}/v1", "--check", "team:brief"]
        self.accept()

    def brief(self, answer, item):
        return len(answer.split()) <= self.most_words

    def any_answer(self):
        return self.dice.choice(["tea", "tea", "tea or cocoa", "tea, very nice indeed", "cocoa"])

    def command(self, *flags):
        ek.save_set(self.items, "set.jsonl")
        flags = [*self.flags, "--system", json.dumps(self.prompted), "--baseline", "baseline.jsonl", *flags]
        return self.evalkit("run", "set.jsonl", *flags)[0]

    def edit_the_app(self):
        self.prompted[self.dice.choice(self.items)["id"]] = self.any_answer()

    def edit_the_server(self):
        self.served[self.dice.choice(self.items)["id"]] = self.any_answer()

    def edit_a_constant(self):
        self.most_words = self.dice.choice([1, 3, 9])

    def edit_an_item(self):
        self.dice.choice(self.items)["must"] = self.dice.choice(DRINKS)

    def reword_an_item(self):
        self.dice.choice(self.items)["question"] += "?"

    def fill_the_cache(self):
        ek.run_eval(self.model(), self.items, repeats=5)

    def accept(self):
        if self.command("--accept") == 0:
            self.accepted = ek.run_eval(self.model(), self.items, repeats=5, checks=[self.brief], cache=False, name="v")
        elif not hasattr(self, "accepted"):  # nothing passed, so there is no baseline yet
            self.served["i0"] = "tea"
            self.accept()

    def refresh(self):
        self.require_sound(self.command("--refresh") == 0)

    def challenge(self):
        self.require_sound(self.command() == 0)

    def challenge_by_name(self):
        first, second = (ek.challenge("v", self.model(), self.items, checks=[self.brief], name="v") for _ in range(2))
        assert first.comparison.baseline.answer.equals(second.comparison.baseline.answer)
        assert ek.load_run("v").answer.equals(self.accepted.answer)
        assert first.result == second.result
        self.require_sound(first.passed)

    def require_sound(self, passed):
        """With an empty store, grade the accepted answers from scratch and gate a whole new run against them."""
        with self.monkeypatch.context() as patch:
            patch.setenv("EVALKIT_HOME", f"empty-{self.dice.random()}")
            baseline = ek.run_eval(self.accepted[["id", "repeat", "answer"]], self.items, checks=[self.brief])
            run = ek.run_eval(self.model(), self.items, checks=[self.brief], repeats=5)
        self.outcomes.append(passed)
        assert not (passed and ek.gate(run, baseline).result == "blocked")


EDITS = (Team.edit_the_app, Team.edit_the_server, Team.edit_a_constant, Team.edit_an_item, Team.reword_an_item)
STEPS = (*EDITS, *EDITS[:3], Team.fill_the_cache, Team.accept, Team.refresh, Team.challenge, Team.challenge_by_name)


def test_nothing_passes_on_stale_evidence(evalkit, server, monkeypatch):
    Team.outcomes = []
    for seed in range(int(os.environ.get("EVALKIT_TEAMS", 4))):
        Path(f"team-{seed}").mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(f"team-{seed}")
            team = Team(dice := random.Random(seed), evalkit, server, patch)
            for step in [*dice.choices(STEPS, k=12), Team.challenge]:
                step(team)
    assert set(Team.outcomes) == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_two_branches_that_each_add_items_and_accept_merge(evalkit, monkeypatch, seed):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True)

    def accept(ids):
        ek.save_set([{"id": key, "question": f"{key}?", "must": "tea"} for key in ids], "set.jsonl")
        assert evalkit(*run, "--accept")[0] == 0
        git("add", "set.jsonl", "baseline.jsonl"), git("commit", "-qm", "accept")

    monkeypatch.setitem(sys.modules, "shop", types.SimpleNamespace(answer=lambda item: "tea"))
    run = ("run", "set.jsonl", "--task", "shop:answer", "--baseline", "baseline.jsonl")
    ids, (here, there) = list("abcdef"), sorted(random.Random(seed).sample(range(0, 7, 2), 2))
    git("init", "-qb", "main"), accept(ids[:3]), accept(ids)
    git("checkout", "-qb", "one"), accept([*ids[:here], "x", "y", *ids[here:]])
    git("checkout", "-qb", "two", "main"), accept([*ids[:there], "z", *ids[there:]])
    git("merge", "-q", "one", "-m", "merge")
    assert (evalkit(*run)[0], len(ek.load_run("baseline.jsonl"))) == (0, 9 * 5)

    lines = Path("baseline.jsonl").read_text().splitlines(keepends=True)
    Path("baseline.jsonl").write_text(
        "".join([*lines[:3], "<<<<<<< HEAD\n", lines[3], "=======\n>>>>>>> x\n", *lines[4:]])
    )
    code, said = evalkit(*run)
    assert (code, "line 4: git left a merge conflict" in said) == (2, True)
    assert (evalkit(*run, "--accept")[0], evalkit(*run)[0]) == (0, 0)
