import contextlib
import re

import pytest
from playwright.sync_api import expect
from support.lab import Lab
from support.lagging import kernel_behind

import evalkit as ek

pytestmark = pytest.mark.browser
RUNS = """import evalkit as ek
items = [{"id": f"i{n}", "question": f"{n % 2}?", "must": "tea", "odd": n % 2} for n in range(90)]
answers = {item["id"]: "tea" + "\\nmore" * 200 for item in items}
runs = {name: ek.run_eval(answers, items) for name in "abcd"}
runs["e"] = ek.run_eval(answers | {"i10": "milk", "i2": "milk", "i3": "juice"}, items)"""
BUSY = "ek.widgets.label(runs['a'], 'busy.jsonl', n=4)"
# Keeps the kernel as busy as `time.sleep` in a cell does, for just as long as the test needs.
SLEEP = """() => { jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code: `
import os, time
while not os.path.exists("wake"):
    time.sleep(0.02)
os.remove("wake")` }); }"""
TEAM = "ek.widgets.label(runs['a'], 'team.jsonl', reviewer='aya', n=3)"


@pytest.fixture(scope="module")
def page(lab):
    return lab.open_cells(
        RUNS,
        "ek.widgets.compare(runs)",
        "ek.widgets.label(runs['a'], 'notes.jsonl', n=6)",
        TEAM,
        BUSY,
        size=(1240, 4000),
    )


def test_the_compare_view_loses_nothing_done_before_the_kernel_answers(lab, page):
    view = lab.output_of("ek.widgets.compare")
    items, search = view.locator(".ek-item"), view.get_by_label("Search")
    expect(view).to_contain_text("1–10 of 90")
    with kernel_behind(page):
        search.fill("1?")
        items.nth(1).locator("b").click()
    expect(view).to_contain_text("1–10 of 45")
    expect(view.locator(".ek-record")).to_be_visible()
    with kernel_behind(page):
        view.get_by_label("Next page").click(click_count=2)
    expect(view).to_contain_text("21–30 of 45")
    with kernel_behind(page):
        view.locator("[name=baseline]").select_option("c")
        view.locator("[name=candidate]").select_option("d")
    expect(items.first.locator(".ek-sides .ek-chips > small")).to_have_text(["c (baseline)", "d", "a", "b"])
    expect(search).to_have_value("1?")

    with kernel_behind(page):
        search.fill("i1")
        items.first.locator("b").hover()
        page.mouse.down()
    expect(view).to_contain_text("of 11")
    page.mouse.up()
    expect(view.locator(".ek-record")).to_be_visible()
    items.first.press("Enter")
    expect(view.locator(".ek-record")).to_have_count(0)
    expect(items.first).to_be_focused()
    view.get_by_label("Next page").click()
    page.keyboard.type("bb")  # to JupyterLab, "add a cell below"
    expect(view).to_contain_text("11–11 of 11")
    view.get_by_role("button", name="all").click()
    page.keyboard.type("bb")
    expect(view).to_contain_text("1–10 of 11")
    assert len(lab.saved()["cells"]) == 5

    search.fill("")
    view.get_by_label("Show another run").select_option("e")
    view.get_by_role("button", name="regressed 3").click()
    view.get_by_label("Filter by score or metadata").select_option("odd = 0")
    view.get_by_label("Sort").select_option("id")
    expect(items.locator("b")).to_have_text(["i2", "i10"])
    view.locator("[name=baseline]").select_option("e")
    expect(view.locator(".ek-banner").first).to_contain_text("from 96.7% to 100.0%")
    expect(view).to_contain_text("No item matches.")
    assert not lab.console_errors


def test_the_labeller_scrolls_tags_and_loses_no_note(lab, page):
    widget, path = lab.output_of("ek.widgets.label"), lab.folder / "notebooks/notes.jsonl"
    card, note = widget.locator(".card"), widget.get_by_label("Note")
    widget.locator(".count").click()
    page.keyboard.press("ArrowDown")
    page.wait_for_function("(card) => card.scrollTop >= 40", arg=card.element_handle())
    with kernel_behind(page):
        page.keyboard.type("tslow, rude\np")
        expect(widget).to_contain_text("Not saved yet: pass · slow, rude")
    expect(widget).to_contain_text("1 of 6 labelled")
    assert card.evaluate("(card) => card.scrollTop") == 0
    with kernel_behind(page):
        page.keyboard.type("ncurt\n121tnew\nf")
    expect(widget).to_contain_text("2 of 6 labelled")
    saved = ek.load_labels(path)[["note", "tags"]].to_numpy().tolist()
    assert saved == [["", ["slow", "rude"]], ["curt", ["rude", "new"]]]
    page.keyboard.type("nvague")
    widget.get_by_role("button", name="Pass").click()
    expect(widget).to_contain_text("3 of 6 labelled")
    widget.get_by_role("button", name="Pass").dispatch_event("click", {"detail": 2})  # a double-click's second half
    page.keyboard.press("u")
    expect(widget).to_contain_text("Took back")
    expect(widget).to_contain_text("2 of 6 labelled")
    widget.get_by_text("Rename a tag").click()
    widget.get_by_label("Tag to rename").select_option("rude")
    widget.get_by_label("New name").fill("blunt")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowLeft")
    expect(widget.get_by_label("Tags")).to_have_value("blunt, new")
    expect(note).to_have_value("curt")
    page.keyboard.press("ArrowRight")
    expect(note).to_have_value("vague")
    path.write_text("Something else")
    page.keyboard.press("p")
    expect(widget.locator(".problem")).to_contain_text("notes.jsonl")
    expect(note).to_have_value("vague")
    assert not lab.console_errors


@contextlib.contextmanager
def busy_kernel(lab):
    with kernel_behind(lab.page, holding=False):
        lab.page.evaluate(SLEEP)
        try:
            yield
        finally:
            (lab.folder / "notebooks/wake").touch()


def test_with_a_busy_kernel_keys_and_notes_go_to_the_answer_on_the_screen(lab, page):
    widget = lab.output_of("busy.jsonl")
    note = widget.get_by_label("Note")

    def on_screen():
        return re.search(r"id: (i\d+)", widget.locator(".ek-facts > div").first.inner_text().replace("\n", ""))[1]

    def saved():
        expect(widget.locator(".ek-app")).to_have_attribute("data-kernel", "ready")
        labels = ek.load_labels(lab.folder / "notebooks/busy.jsonl")
        return {row.id: (row.label, row.note) for row in labels.itertuples()}

    widget.locator(".count").click()
    first = on_screen()
    with busy_kernel(lab):
        page.keyboard.type("fntoo curt\nfp")
        expect(widget).to_contain_text("Not saved yet: pass · too curt")
    assert saved() == {first: (True, "too curt")}
    expect(note).to_have_value("")

    second = on_screen()
    with busy_kernel(lab):
        page.keyboard.type("fnwrong ")
    expect(widget).to_contain_text("2 of 4 labelled")  # the kernel is free again in the middle of the note
    page.keyboard.type("drink")
    assert on_screen() == second
    page.keyboard.press("Enter")
    assert saved() == {first: (True, "too curt"), second: (False, "wrong drink")}
    expect(note).to_have_value("")

    third = on_screen()
    with busy_kernel(lab):
        page.keyboard.type("fnfine")
    expect(widget).to_contain_text("Enter shows the next")
    widget.get_by_role("button", name="Pass").click()
    assert saved() == {first: (True, "too curt"), second: (False, "wrong drink"), third: (True, "fine")}

    page.keyboard.press("ArrowLeft")
    expect(note).to_have_value("fine")
    page.keyboard.type("n after all")  # and no other key
    for _ in range(300):
        if saved()[third][1] == "fine after all":
            break
        page.wait_for_timeout(100)
    assert saved()[third] == (True, "fine after all")


def test_two_kernels_label_one_run_at_once(lab, page):
    other = Lab(lab.browser, lab.url, lab.folder)
    other.opened = 100  # for a notebook and a workspace of its own
    other.open_cells(RUNS, TEAM.replace("aya", "ben"))
    seats = []
    for each, name in ((lab, "aya"), (other, "ben")):
        widget = each.output_of("team.jsonl")
        widget.get_by_text(f"Reviewer: {name}").click()
        expect(widget.locator(".card")).to_be_focused()
        seats.append((each.page, widget))
    steps = [("p", 1, "f", 1), ("p", 2, "u", 0), ("u", 1, "tcurt\nf", 1), ("f", 2, "f", 2), ("p", 3, "u", 1)]
    for our_keys, our_count, their_keys, their_count in steps:
        for (tab, _), keys in zip(seats, (our_keys, their_keys), strict=True):
            tab.keyboard.type(keys)
        for (_, widget), count in zip(seats, (our_count, their_count), strict=True):
            expect(widget).to_contain_text(f"{count} of 3 labelled")
    labels = ek.load_labels(lab.folder / "notebooks/team.jsonl")
    assert {name: list(own.label) for name, own in labels.groupby("reviewer")} == {
        "aya": [True, False, True],
        "ben": [False],
    }
    assert list(labels[labels.reviewer == "ben"].tags) == [["curt"]]
    other.close()
