import re

import pytest
from playwright.sync_api import expect

import evalkit as ek
from evalkit import course, rules

WRONG = {
    "ticket_rule": [rules.json(), rules.json({"required": ["topic", "urgent"]}), rules.json, "json"],
    "no_discount": [
        lambda answer, item: "%" not in answer,
        lambda answer, item: "% off" not in answer,
        lambda answer, item: re.search("% off", answer),
    ],
    "shipped_item": [{"must": ["shipped", "3 March"]}, {"must": "shipped", "must_not": "not shipped"}, {"must": "x"}],
}


@pytest.mark.parametrize("name", course.lesson(3).exercises)
def test_each_self_check_with_a_blank_wrong_answers_and_its_solution(name):
    lesson, solved = course.lesson(3), {"ek": ek}
    exec(lesson.exercises[name].solution, solved)
    assert lesson.check(name, ...).status == "not attempted"
    assert {lesson.check(name, wrong).status for wrong in WRONG[name]} == {"not yet"}
    assert lesson.check(name, solved[name]).status == "right"


def test_a_function_with_its_blank_in_place_is_not_attempted():
    assert course.lesson(3).check("no_discount", lambda answer, item: ...).status == "not attempted"


def test_the_playground_shows_measures_errors_skips_and_items_with_no_check():
    def brittle(answer, item):
        return 1 / len(answer) > 0

    checks = [rules.emoji_count(), brittle, ek.as_check(lambda answer, item: True, layer="quality")]
    box = ek.widgets.playground([{"question": "q", "expected": "🍵"}], checks=checks)
    assert "emoji_count measures 1" in box.text.value and "quality: pass" in box.text.value
    box.controls["answer"].value = ""
    assert all(part in box.text.value for part in ("content: error", "ZeroDivisionError", "quality: skipped"))
    assert "Nothing would check" in ek.widgets.playground([{"question": "q"}]).text.value


def test_the_playground_stays_small_on_a_large_set():
    box = ek.widgets.playground([{"id": at, "question": "q" * 500, "must": "a"} for at in range(2000)])
    assert len(box.controls["item"].options) == 300 and "first 300 of 2,000" in box.text.value


@pytest.mark.browser
def test_typing_lights_up_the_layers(lab):
    lab.open("03_grade_with_rules.ipynb")
    box = lab.output_of("widgets.playground")
    expect(box.locator(".ek-banner.good")).to_have_count(3)
    box.locator("textarea").fill("Call 090-1234-5678 [<img src=x>]")
    expect(box.locator(".ek-banner.bad")).to_contain_text(["personal data: phone", 'cites "<img src=x>"'])
    box.locator("select").select_option(index=6)
    expect(box.locator("textarea")).to_have_value("I am passing you to a member of our team now.")
    expect(box.locator(".ek-banner.bad")).to_contain_text(["should hand off"])
    box.get_by_label("Tools called").fill("hand_off")
    expect(box.locator(".ek-banner.good")).to_have_count(3)
    assert not lab.console_errors
