"""A baseline over many accepts: what its diff shows, what is given up, and the best that it remembers."""

import json
import random
import re
import sys
import types
from pathlib import Path

import pytest
from support import ROOT

import evalkit as ek
from evalkit.engine.analysis._baseline import next_baseline

IDS = [f"i{k}" for k in range(30)]


@pytest.fixture
def app(monkeypatch):
    """An app whose answers the test sets in `says`, by id. Its latency and cost differ on every call."""
    dice = random.Random(0)

    async def answer(item):
        said = module.says.get(item["id"], "tea")
        return ek.Reply(said() if callable(said) else said, cost=dice.random(), output_tokens=dice.randrange(99))

    def kind(answer, item):
        return ek.Outcome(True, reason=f"Worded afresh: {dice.random()}")

    module = types.SimpleNamespace(answer=answer, kind=kind, says={})
    monkeypatch.setitem(sys.modules, "teashop", module)
    write_set(IDS)
    Path("pyproject.toml").write_text(
        '[tool.evalkit]\nset = "set.jsonl"\ntask = "teashop:answer"\nbaseline = "base.jsonl"\ncheck = "teashop:kind"'
    )
    return module


def write_set(ids, **musts):
    items = [{"id": key, "question": f"{key}?", "must": musts.get(key, "tea"), "must_not": "free"} for key in ids]
    Path("set.jsonl").write_text("\n".join(map(json.dumps, items)))


def rows():
    return Path("base.jsonl").read_text("utf-8").splitlines()[1:]


def changed_items(before):
    return {json.loads(line)["id"] for line in set(before) ^ set(rows())}


def test_the_diff_shows_only_the_items_that_changed(evalkit, app):
    def accept():
        before = rows()
        assert evalkit("run", "--accept")[0] == 0
        return changed_items(before)

    app.says = {"i8": "no", "i9": "no"}
    evalkit("run", "--accept")
    first = Path("base.jsonl").read_bytes()
    assert accept() == set()
    assert Path("base.jsonl").read_bytes() == first
    # The last three steps lose an item, make up for it, and set a new best.
    for key, text in [("i7", "green tea"), ("i0", "no"), ("i8", "tea"), ("i9", "tea")]:
        app.says[key] = text
        assert {key} <= accept() <= {key, "i0", "i8"}  # the two whose best is remembered
    write_set(["new", *IDS[1:]], i3="te*")
    assert accept() == {"new", "i0", "i3"}
    assert evalkit("run")[0] == 0


def test_a_model_accepted_again_is_asked_afresh_and_changes_no_row(evalkit, app, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    server.reply = lambda call: "tea"
    write_set(IDS[:3])
    evalkit("run", "--accept", "--model", "openai:small")
    before = rows()
    for flags in ([], ["--cache"], ["--refresh"], ["--system", "Be kind."]):
        assert evalkit("run", "--accept", "--model", "openai:small", *flags)[0] == 0
        assert rows() == before
    assert set(ek.load_run("base.jsonl").system) == {"Be kind."}
    assert len(server.calls) == 4 * 15


@pytest.mark.parametrize("seed", range(3))
def test_a_baseline_holds_the_new_answers_and_rewrites_the_fewest_rows(seed):
    dice = random.Random(seed)
    items = [{"id": k, "question": "?", "must": "tea"} for k in range(8)]

    def run(repeats):
        return ek.run_eval(lambda item: dice.choice(["tea", "my tea", "no"]), items, repeats=repeats, history=False)

    old, new = run(4), run(dice.choice([3, 4, 4, 5]))
    baseline = next_baseline(ek.compare(old, new))
    graded = ["id", "answer", "ok", "missing", "score_must"]
    assert sorted(baseline[graded].values.tolist()) == sorted(new[graded].values.tolist())
    assert baseline[["id", "repeat"]].equals(new[["id", "repeat"]])
    old_counts, new_counts = (
        each[each.repeat <= new.repeat.max()].value_counts(["id", "answer"]) for each in (old, new)
    )
    kept = baseline.merge(old, on=["id", "repeat", "answer", "latency_s"])
    assert len(kept) == old_counts.combine(new_counts, min, fill_value=0).sum()


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_baseline_can_be_replaced(version):
    for path in (ROOT / f"tests/fixtures/format-{version}").glob("*run*.jsonl"):
        old = ek.load_run(path)
        comparison = ek.compare(old, old.assign(ok=False))
        ek.save_run(next_baseline(comparison), "base.jsonl")
    assert ek.load_run("base.jsonl").best_accepted.any()


def test_accept_says_what_it_gives_up(evalkit, app):
    evalkit("run", "--accept")
    assert "Now accepted as normal" not in evalkit("run", "--accept")[1]
    app.says["i4"] = "no"
    write_set(IDS[:20])
    said = evalkit("run", "--accept", "--check", "no_promises")[1]
    assert "from 100.0% to 95.0% on 20 items" in said
    assert "Now accepted as normal: 1 item passed less often: i4 (5/5 to 0/5)." in said
    assert "Now accepted as normal: 10 items left the set: i20" in said
    assert "Now accepted as normal: These checks no longer run: kind." in said


def test_small_losses_that_add_up_are_set_against_the_best(evalkit, app):
    evalkit("run", "--accept")
    for lost in (3, 6, 9):
        app.says = dict.fromkeys(IDS[:lost], "no")
        accepted = evalkit("run", "--accept")[1]
    warning = "The pass rate, 70.0%, is clearly below the 100.0% that was once accepted on the same items."
    code, said = evalkit("run", "--report", "comment.md")
    assert code == 0
    assert all(warning in text for text in (accepted, said, Path("comment.md").read_text("utf-8")))
    assert "These fell most: i0, i1" in said
    # It outlasts a new check, new items that pass, and an edit of one of the lost items.
    write_set([*IDS, "extra"], i0="no")
    said = evalkit("run", "--accept", "--check", "no_promises")[1]
    assert re.search(r"74\.2%, is clearly below the 100\.0%.* most: i1,", said)
    app.says = {"i0": "no"}
    assert "clearly below" not in evalkit("run", "--accept")[1]
    assert "best_accepted" not in ek.load_run("base.jsonl")


def test_one_pass_that_cannot_tell_still_hears_of_the_baselines_loss(evalkit, app):
    evalkit("run", "--accept")
    app.says = dict.fromkeys(IDS[:2], "no")
    evalkit("run", "--accept")
    assert "The baseline's pass rate, 93.3%, is clearly below the 100.0%" in evalkit("run")[1]
    app.says = {}
    assert "clearly below" not in evalkit("run")[1]


def test_a_stricter_check_is_not_a_loss(evalkit, app):
    app.says = dict.fromkeys(IDS[:10], "tea, with a long story about it")
    app.short = lambda answer, item: len(answer) < 10
    evalkit("run", "--accept")
    code, said = evalkit("run", "--accept", "--check", "teashop:short")
    assert (code, "clearly below" in said) == (0, False)


def test_an_unchanged_app_that_varies_is_not_said_to_be_below_its_best(evalkit, app):
    dice = random.Random(1)
    app.says = dict.fromkeys(IDS, lambda: "tea" if dice.random() < 0.7 else "no")
    assert not any("clearly below" in evalkit("run", "--accept")[1] for _ in range(6))
    assert "best_accepted" in ek.load_run("base.jsonl")


def test_a_run_in_which_nothing_passes_leaves_the_baseline_alone(evalkit, app):
    evalkit("run", "--accept")
    before = rows()
    app.says = dict.fromkeys(IDS, "Service unavailable")
    assert evalkit("run", "--accept")[0] == 1
    assert rows() == before
