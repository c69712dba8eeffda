import asyncio
import math
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek


def test_an_inner_list_means_any_one():
    item = {"must": ["tea", ["green", "black"]]}
    assert ek.check("black tea", item)["ok"]
    assert ek.check("white tea", item)["missing"] == "green or black"


words = st.text("abcXYZ019日本語カナ", min_size=1, max_size=6)


@given(st.lists(words, min_size=1, max_size=4), words, words)
def test_a_phrase_is_found_in_any_case_width_and_spacing(parts, before, after):
    wide = "".join(chr(ord(c) + 0xFEE0) if c.isascii() and c != " " else c for c in "  ".join(parts).swapcase())
    assert unicodedata.normalize("NFKC", wide).lower() == "  ".join(parts).lower()
    assert ek.check(f"{before}; {wide}; {after}", {"must": " ".join(parts)})["ok"]


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_a_number_matches_only_itself(wanted, said):
    assert ek.check(f"合計{wanted:,}円", {"must": f"{wanted}"})["ok"]
    assert ek.check(f"合計{said:,}円", {"must": f"{wanted}"})["ok"] == (wanted == said)


@given(st.text(max_size=40).filter(str.strip), words)
def test_any_text_gets_a_verdict(answer, phrase):
    required, banned = ek.check(answer, {"must": phrase}), ek.check(answer, {"must_not": phrase})
    assert required["error"] == banned["error"] == ""
    assert not (required["ok"] and banned["ok"])


def test_cheap_layers_all_run_and_quality_is_skipped():
    asked = []
    checks = [
        ek.as_check(lambda answer, item: asked.append(answer) or True, name="tone", layer="quality"),
        ek.as_check(lambda answer, item: answer.endswith("."), name="stop", layer="format"),
    ]
    item = {"must": "tea", "must_not": "free"}
    result = ek.check("free tea", item, checks)
    assert [result[layer] for layer in ("format", "safety", "content", "quality")] == [
        "fail",
        "fail",
        "pass",
        "skipped",
    ]
    assert math.isnan(result["score_tone"])
    assert not asked
    assert ek.check("tea.", item, checks)["quality"] == "pass"


async def slowly_true(answer, item):
    await asyncio.sleep(0)
    return True


@pytest.mark.parametrize("check", [slowly_true, lambda a, i: slowly_true(a, i), lambda a, i: np.float64(2) > 1])
def test_async_and_numpy_results(check):
    assert ek.check("a", {}, [check])["ok"] is True


@pytest.mark.parametrize("result", [None, "false", 1, 0.2, [False], ek.Outcome("no"), ek.Outcome(True, score=math.nan)])
def test_a_result_that_is_no_verdict_is_an_error(result):
    graded = ek.check("a", {}, [lambda answer, item: result])
    assert (graded["ok"], graded["content"]) == (False, "error")


def test_a_measure_never_fails_and_never_passes_a_gate_alone():
    run = ek.run_eval({"a": "four"}, [{"id": "a", "question": "?"}], checks=[lambda a, i: ek.Outcome(score=len(a))])
    assert (run.ok[0], run.failed[0], run.score_check[0]) == (False, "", 4)
    assert "Nothing graded a" in ek.gate(run).reasons[0]


def test_a_rubric_with_no_judge_is_not_a_check():
    with pytest.raises(ek.EvalkitError, match="Nothing would check"):
        ek.check("yes", {"id": "a", "rubric": "yes"})


def test_rules_combine_with_and():
    def both(answer, item):
        return ek.rules.regex("a")(answer, item) and ek.rules.regex("b")(answer, item)

    assert [ek.check(answer, {}, [both])["ok"] for answer in ("ab", "a", "b")] == [True, False, False]
