import pytest
from playwright.sync_api import expect

import evalkit as ek
from evalkit import course

LONG = "Hello. " * 200 + "Can I return it?"
WRONG = {
    "over_tested": [["orders"], "hours"],
    "enough": [305],
    "buried": [
        {"question": "Can I return it?", "must": ["14 days", "unused"]},
        {"question": LONG},
        {"question": LONG, "must": ["14 days"]},
        {"question": LONG, "must": ["within 14 days", "unused"]},
    ],
}


@pytest.mark.parametrize("name", course.lesson(2).exercises)
def test_self_checks(name):
    lesson, log = course.lesson(2), ek.load_set(course.DATA / "en/question_log.csv")
    assert lesson.check(name, ...).status == "not attempted"
    assert {lesson.check(name, attempt).status for attempt in WRONG[name]} == {"not yet"}
    scope = {"ek": ek, "mix": ek.sets.coverage(course.Shop().eval_set, log, by="topic")}
    exec(lesson.exercises[name].solution, scope)
    assert lesson.check(name, scope[name]).status == "right"


def test_a_return_may_be_asked_for_in_other_words():
    item = {"question": "Hello. " * 200 + "Can I send it back?", "must": ["14 days", "unused"]}
    assert course.lesson(2).check("buried", item).status == "right"


@pytest.mark.browser
def test_the_widgets_in_a_browser(lab):
    page = lab.open("02_build_an_eval_set.ipynb")
    editor = lab.output_of("edit_set")
    editor.get_by_label("Next page").click()
    expect(editor).to_contain_text("13–24 of 85")
    editor.get_by_label("Show").select_option("no check")
    expect(editor).to_contain_text("1–12 of 37")
    editor.get_by_label("Search").fill("cup arrived")
    expect(editor).to_contain_text("1–1 of 1")
    editor.locator(".ek-list button").click()
    expect(editor.get_by_label("topic")).to_have_value("damaged")
    editor.get_by_label("must", exact=True).press_sequentially("replace* | photo")
    for answer, verdict in [("We will replace it.", 'missing "photo"'), ("Send a photo for a replacement.", "Passes")]:
        editor.get_by_label("Answer", exact=True).fill(answer)
        editor.get_by_label("Try the answer").click()
        expect(editor).to_contain_text(verdict)
    editor.get_by_label("Add item").click()
    expect(editor.get_by_label("question")).to_have_value("")
    page.keyboard.type("<img src=x> $1 or $2?")
    expect(editor.locator(".ek-list")).to_contain_text("<img src=x> $1 or $2?")
    editor.get_by_label("Remove").click()
    expect(editor.get_by_label("question")).to_be_disabled()
    editor.get_by_label("Undo").click()
    editor.get_by_label("Save", exact=True).click()
    expect(editor).to_contain_text("Saved 86 items")
    saved = ek.load_set(lab.folder / "notebooks/my_work/eval_set.csv")
    assert saved[-1]["question"] == "<img src=x> $1 or $2?"
    assert next(item for item in saved if "cup arrived" in item["question"])["must"] == ["replace*", "photo"]

    sizing = lab.output_of("widgets.set_size")
    expect(sizing).to_contain_text("20-point drop")
    needed = [f"{ek.stats.items_needed(0.3, noise=noise)}to see it" for noise in (0.05, 0.1)]
    for slider, shown in enumerate(["What 50 items can show", *needed]):
        sizing.locator(".noUi-handle").nth(slider).press("ArrowRight")
        expect(sizing).to_contain_text(shown)
    assert not lab.console_errors
