"""Every widget in a real browser, through use, a reload and a kernel restart. Each step waits for something new."""

import ast
import html
import importlib.util
import json
import random
import re

import ipywidgets
import pytest
from playwright.sync_api import expect
from support import need
from support.classic import running_classic
from support.lab import CHROMIUM
from support.lagging import kernel_behind

import evalkit as ek

SET_UP = """
import evalkit as ek
from evalkit import rules
from evalkit.course import traffic

shop = ek.course.Shop()
run = ek.run_eval(shop.bot(), shop.eval_set)
judged = run.assign(score_judge=run.index % 10 / 10, why_judge="")
labels = dict(zip(run.id, run.index % 10 > 3))
runs = {"today": run.assign(cost=0.004), "small": run.assign(cost=0.001, ok=run.index % 6 > 0)}
drafts = [{"question": f"Is cup {number} in stock?", "topic": "stock"} for number in range(13)]
afternoon = ek.load_set(ek.course.DATA / "en/bad_afternoon.jsonl")
replies = {item["id"]: ek.Reply(**item.pop("reply")) for item in afternoon}
checks = [rules.length(max_sentences=4), rules.no_personal_data(), rules.citations(at_least=0), rules.hand_off()]
"""
CELLS = {
    "timeline": "ek.widgets.timeline(shop.changes)",
    "sizing": "ek.widgets.set_size(44, drop=0.2)",
    "threshold": "ek.widgets.threshold(judged, labels)",
    "frontier": "ek.widgets.frontier(runs, per_day=10_000)",
    "speed": "ek.widgets.alert_speed()",
    "playground": "ek.widgets.playground(afternoon, checks=checks, answers=replies)",
    "editor": "ek.widgets.edit_set([*shop.eval_set, *drafts], path='edited.csv')",
    "checker": "ek.widgets.edit_checks(drafts[:2], 'checks.csv')",
    "board": "ek.widgets.dashboard(traffic.logs(), ['n', 'thumbs_down_rate', 'tool_call_rate'])",
    "upload": "ek.widgets.upload('uploads')",
    "view": "ek.widgets.compare(runs)",
    "labeller": "ek.widgets.label(judged, 'typed_labels.jsonl', n=20)",
}
SLIDERS = ("timeline", "sizing", "threshold", "frontier", "speed")
# What the kernel holds: the HTML that must be on the screen, and the value of each box by its label.
KERNEL = dict.fromkeys(SLIDERS, "[w.text, w.figure.layout.title.text], {}") | {
    "playground": "[w.lights], {'Answer': w.values['answer'], 'Item': w.starts[w.values['item']]['name']}",
    "editor": "[w.view[part] for part in ('range', 'status', 'verdict')], "
    "{'Search': w.values['search'], 'Show': w.values['only'], 'Answer': w.values['answer'], 'File': w.values['path']}",
    "checker": "[w.view['status']], {}",
    "board": "[w.story, w.drafted, w.listing.get('table', '')], {'Day': w.values['day'], 'Search': w.values['search']}",
    "upload": "[w.text, w.problem], {}",
    "view": "[f'of {len(w.filtered)}'], {'Search': w.values['search']}",
    "labeller": "[w.view['card'], f'{len(w.labels)} of 20 labelled'], {'Note': w.values['note']}",
}
SCREEN = """(area) => {
  const body = area.querySelector(".ek-app").lastChild, all = (selector) => [...body.querySelectorAll(selector)];
  const boxes = all("input, select, textarea").map((box) => (box.type === "checkbox" ? box.checked : box.value));
  const shapes = all(".trace path").map((path) => path.getAttribute("d"));
  return [body.textContent, boxes, all("[aria-pressed=true]").map((button) => button.textContent), shapes.length];
}"""


@pytest.fixture
def notebook(request, tmp_path):
    """JupyterLab, or classic Notebook on Google Colab's versions."""
    if not ipywidgets.__version__.startswith("7."):
        yield request.getfixturevalue("lab")
        return
    need(CHROMIUM and importlib.util.find_spec("nbclassic"), "Chromium, and nbclassic to draw ipywidgets 7")
    with running_classic(tmp_path) as classic:
        yield classic


def slide(area, label, key, shown):
    expect(area).not_to_contain_text(shown)
    area.get_by_role("slider", name=label).press(key)
    expect(area).to_contain_text(shown)


def saved(lab):
    return {item["question"]: item for item in ek.load_set(lab.folder / "notebooks/edited.csv")}


def use_timeline(lab, area):
    expect(area).to_contain_text("352 customers")
    for switch, people in (("Eval set", 152), ("Monitoring", 48), ("Pinned version", 24)):
        area.get_by_label(switch).check()
        expect(area.locator(".ek-tiles b").first).to_have_text(str(people))
        expect(area.locator(".gtitle")).to_contain_text(f"{people} customers")


def use_sizing(lab, area):
    expect(area).to_contain_text("20-point drop")
    slide(area, "Items", "ArrowRight", "What 50 items can show")
    for label, noise in (("Real drop", 0.05), ("Noise", 0.1)):
        slide(area, label, "ArrowRight", f"items needed: {ek.stats.items_needed(0.3, noise=noise)} ")


def use_threshold(lab, area):
    slide(area, "Threshold", "End", "passes 0.0% of 44")


def use_frontier(lab, area):
    expect(area).to_contain_text("Keep 'today'")
    expect(area.locator(".legendtext").filter(has_text="small")).to_be_visible()
    slide(area, "Answers a day", "ArrowRight", "20,000 answers a day")
    slide(area, "Quality floor", "Home", "The cheapest that clears it is 'small'")
    slide(area, "Quality floor", "End", "No configuration")
    for typed, shown in (("87%", "shown to pass at least 87.0%"), ("high", "such as 87%")):
        area.get_by_label("Type the quality floor").fill(typed)
        lab.page.keyboard.press("Enter")
        expect(area).to_contain_text(shown)
        expect(area.get_by_label("Type the quality floor")).to_have_value("87.0%")


def use_speed(lab, area):
    expect(area).to_contain_text("typical wait: 4 days")
    slide(area, "False alarms a year", "ArrowRight", "91 days")
    slide(area, "Chats a day", "End", "typical wait: 1 day")
    slide(area, "New rate", "Home", "to 3.5%")


def use_playground(lab, area):
    answer, failing, passing = (
        area.get_by_label("Answer"),
        area.locator(".ek-banner.bad"),
        area.locator(".ek-banner.good"),
    )
    expect(passing).to_have_count(3)
    answer.fill("Call 090-1234-5678 [<img src=x>]")
    expect(failing).to_contain_text(["personal data: phone", 'cites "<img src=x>"'])
    with kernel_behind(lab.page) as let_one_through:
        area.get_by_label("Item").select_option(index=6)
        answer.press("Control+End")
        lab.page.keyboard.type(" Sorry.")
        let_one_through()
        expect(failing).to_contain_text(["should hand off"])
        expect(answer).to_have_value("I am passing you to a member of our team now. Sorry.")
    area.get_by_label("Tools called").fill("hand_off")
    expect(passing).to_have_count(3)


def use_editor(lab, area):
    box = lambda label: area.get_by_label(label, exact=True)  # noqa: E731
    box("Next page").click()
    expect(area).to_contain_text("13–24 of 57")
    box("Show").select_option("no check")
    expect(area).to_contain_text("1–12 of 13")
    box("Search").fill("cup 7")
    expect(area).to_contain_text("1–1 of 1")
    area.locator(".ek-list button").click()
    expect(box("topic")).to_have_value("stock")
    box("must").press_sequentially("replace* | photo")
    for answer, verdict in [("Send a photo for a replacement.", "Passes"), ("We will replace it.", 'missing "photo"')]:
        box("Answer").fill(answer)
        expect(area).not_to_contain_text("Passes")
        box("Try the answer").click()
        expect(area).to_contain_text(verdict)
    box("Add item").click()
    lab.page.keyboard.type("<img src=x> $1 or $2?")
    expect(area.locator(".ek-list")).to_contain_text("<img src=x> $1 or $2?")
    box("Remove").click()
    expect(area.locator(".ek-removed")).to_contain_text("<img src=x>")
    expect(box("question")).to_be_disabled()
    box("Undo").click()
    expect(area.locator(".ek-removed")).to_have_count(0)
    box("Save").click()
    expect(area.get_by_role("status")).to_contain_text("Saved")
    assert list(saved(lab))[-1] == "<img src=x> $1 or $2?"
    assert saved(lab)["Is cup 7 in stock?"]["must"] == ["replace*", "photo"]
    type_ahead_of_the_kernel(lab, area, box)


def type_ahead_of_the_kernel(lab, area, box):
    rows, before = area.locator(".ek-list button"), saved(lab)
    box("Show").select_option("")
    box("Search").fill("refund-")
    expect(area).to_contain_text("1–3 of 3")
    with kernel_behind(lab.page) as let_one_through:
        box("Add item").click()
        lab.page.keyboard.type("Any mugs?")
        box("rubric").focus()
        let_one_through()
        expect(rows).to_have_count(4)  # that reply knows nothing of the typing
        expect(box("question")).to_have_value("Any mugs?")
        rows.nth(0).click()
        lab.page.keyboard.type("xx")  # to Jupyter, X is "cut this cell"
        expect(rows.nth(0)).to_be_focused()
        box("rubric").fill("A slip")
        box("Undo").click()
        box("rubric").press_sequentially("Kind")
        rows.nth(1).click()
        box("Remove").click()
        box("Add item").click()
        box("Save").click()
        box("question").fill("Any jugs?")
        box("Save").click()
    expect(area.get_by_role("status")).to_contain_text(f"Saved {len(before) + 1} items")
    before["When will I get my refund?"]["rubric"] = "Kind"
    del before["How long until I get my money back?"]
    assert list(saved(lab).values())[:-2] == list(before.values())
    assert list(saved(lab))[-2:] == ["Any mugs?", "Any jugs?"]

    with kernel_behind(lab.page, may_lock=True):
        box("rubric").fill("Unsaved")
        expect(area.get_by_role("status")).to_have_text("Not saved yet")
        expect(area.get_by_role("alert")).to_contain_text("has not answered")
        lab.page.keyboard.type(" and refused")
        expect(box("rubric")).to_have_value("Unsaved")
    expect(area.get_by_role("status")).to_have_text("1 item with unsaved edits")
    expect(box("rubric")).to_be_editable()


def use_checker(lab, area):
    area.locator(".ek-list button").last.click()
    expect(area.get_by_label("question", exact=True)).to_be_disabled()
    expect(area.get_by_role("button", name="Add item")).to_have_count(0)
    area.get_by_label("must", exact=True).press_sequentially("yes")
    area.get_by_label("Save").click()
    expect(area.get_by_role("status")).to_contain_text("Saved")
    joined = ek.sets.with_checks([{"question": "Is cup 1 in stock?"}], lab.folder / "notebooks/checks.csv")
    assert joined[0]["must"] == ["yes"]


def use_board(lab, area):
    chats, story, drafted = (area.locator(f".ek-{part}") for part in ("chats", "story", "drafted"))
    draft = area.get_by_role("button", name="Draft items")
    expect(draft).to_be_disabled()
    area.locator('[data-metric="tool_call_rate"] [data-day="2027-03-11"]').click()
    expect(story).to_contain_text("New served model: practice-2")
    area.get_by_role("button", name="10 Mar: Tool-call rate fell").click()
    expect(area).to_contain_text("1–10 of 13")
    area.get_by_label("Next page").click()
    expect(chats.locator("tbody tr")).to_contain_text(["KL-"] * 3)
    expect(area).to_contain_text("11–13 of 13")
    area.get_by_label("Day", exact=True).fill("2027-02-10")
    expect(chats).to_contain_text("Chats of 2027-02-10")
    expect(story).to_be_empty()

    with kernel_behind(lab.page):  # the date keeps the alert's metric, and so does the draft
        area.get_by_role("button", name="Thumbs-down rate rose").click()
        area.get_by_label("Day", exact=True).fill("2027-03-19")
        draft.click()
    expect(drafted.locator("tbody tr").first).to_contain_text("gift wrapping")
    expect(chats).to_contain_text("behind the alert, 2027-03-19")
    expect(story).to_contain_text("New words: gift")

    # A reply that takes the alert's story away comes between the press and the release.
    draft.hover()
    lab.page.mouse.down()
    area.locator('[data-metric="n"] [data-day="2027-03-22"]').dispatch_event("click")
    expect(chats).to_contain_text("Chats of 2027-03-22")
    expect(drafted).to_be_empty()
    lab.page.mouse.up()
    expect(drafted).to_contain_text("Drafted")
    area.get_by_label("Search").fill("birthday")
    expect(chats.locator("tbody tr").filter(has_not_text="birthday")).to_have_count(0)


def use_upload(lab, area):
    for content, name in ((b"question\na\n", "mine.csv"), (random.Random(0).randbytes(1_200_000), "mine-2.csv")):
        area.get_by_label("Upload").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": content})
        expect(area).to_contain_text(f"uploads/{name}")
        assert (lab.folder / "notebooks/uploads" / name).read_bytes() == content
    with (lab.folder / "large.csv").open("wb") as large:
        large.truncate(300_000_000)
    area.get_by_label("Upload").set_input_files(large.name)
    expect(area).to_contain_text("large.csv is over 200 MB")


def use_view(lab, area):
    area.get_by_label("Next page").click()
    expect(area).to_contain_text("11–20 of 44")
    area.get_by_label("Search").fill("refund-")
    expect(area).to_contain_text("1–3 of 3")


def use_labeller(lab, area):
    expect(area).not_to_contain_text("The judge said")
    area.locator(".card").click()
    for keys, done in ((["p"], 1), (["n", *"puff", "Enter", "f"], 2), (["p"], 3), (["u"], 2), (["f"], 3)):
        for key in keys:
            lab.page.keyboard.press(key)
        expect(area).to_contain_text(f"{done} of 20 labelled")
    expect(area).to_contain_text("The judge said")
    area.get_by_label("Note").fill("Half a thought")


def screens_that_match_the_kernel(lab, areas):
    """Check each widget against what its kernel holds, and return all that is on the screen."""
    for name, area in areas.items():
        expect(area.locator(".ek-app")).to_have_attribute("data-kernel", "ready")
        expect(area.locator(".ek-hint")).to_be_hidden()
        texts, boxes = ast.literal_eval(lab.run(f"w = {name}; print(ascii(({KERNEL[name]})))"))
        for text in texts:
            expect(area).to_contain_text(html.unescape(re.sub("<[^>]+>", "", text)))
        for label, value in boxes.items():
            expect(area.get_by_label(label, exact=True)).to_have_value(value)
        if name in SLIDERS:
            chart, values, controls = ast.literal_eval(lab.run("print(ascii((w.chart, w.values, w.controls)))"))
            drawn = area.locator(".ek-figure").evaluate("({ data }) => data.map(({ x, y }) => [x, y])")
            for trace, axes in zip(json.loads(chart)["data"], drawn, strict=True):
                for given, shown in zip((trace.get("x"), trace.get("y")), axes, strict=True):
                    assert (given["bdata"] == shown["bdata"]) if isinstance(given, dict) else given == shown
            expect(area.locator(".trace path").first).to_be_attached()
            for key, control in controls.items():
                shown = area.get_by_label(control["label"], exact=True)
                if stops := control["stops"]:
                    expect(shown).to_have_value(str(stops.index(values[key])))
                else:
                    expect(shown).to_be_checked(checked=values[key])
    return {name: area.evaluate(SCREEN) for name, area in areas.items()}


@pytest.mark.browser
def test_every_widget_through_use_a_reload_and_a_restart(notebook):
    lab = notebook
    assert len(CELLS) == len(ek.widgets.__all__)
    cells = [f"{name} = {code}\n{name}" for name, code in CELLS.items()]
    page = lab.open_cells(SET_UP, *cells, "ek.course.lesson(1).quiz()")
    areas, quiz = {name: lab.output_of(code) for name, code in CELLS.items()}, lab.output_of("quiz()")

    def use_the_quiz():
        expect(quiz.locator("details[open]")).to_have_count(0)
        quiz.locator("summary").first.click()
        expect(quiz.locator(".ek-banner").first).to_be_visible()
        quiz.locator("summary").first.click()

    for name, area in areas.items():
        expect(area.locator(".ek-app")).to_have_attribute("data-kernel", "ready")
        globals()[f"use_{name}"](lab, area)
    use_the_quiz()
    used = screens_that_match_the_kernel(lab, areas)
    assert lab.timed_out

    lab.reload()
    assert screens_that_match_the_kernel(lab, areas) == used
    use_the_quiz()
    areas["timeline"].get_by_label("Pinned version").uncheck()
    expect(areas["timeline"].locator(".gtitle")).to_contain_text("48 customers")
    used = screens_that_match_the_kernel(lab, areas)

    lab.restart_kernel()
    for name, area in areas.items():
        expect(area.get_by_role("alert")).to_contain_text("kernel has stopped")
        control = area.locator("input:visible").first
        control.focus()
        for key in ("Space", "Home", "x"):
            page.keyboard.press(key)
        for button in area.locator("button").all()[:2]:
            button.dispatch_event("click")  # a real one could miss, as those keys set the page scrolling
        assert area.evaluate(SCREEN) == used[name]
    use_the_quiz()
    assert not lab.console_errors

    lab.reload()
    for area in areas.values():
        expect(area.locator(".ek-hint")).to_be_visible()
    lab.run_all()
    screens_that_match_the_kernel(lab, areas)
    expect(areas["editor"]).to_contain_text("Brought back unsaved edits to 1 item")
    expect(areas["editor"]).to_contain_text(f"1–12 of {len(saved(lab))}")
    expect(areas["labeller"]).to_contain_text("3 of 20 labelled")
    labels = ek.load_labels(lab.folder / "notebooks/typed_labels.jsonl")
    assert labels[["label", "note"]].to_numpy().tolist() == [[True, ""], [False, "puff"], [False, ""]]
