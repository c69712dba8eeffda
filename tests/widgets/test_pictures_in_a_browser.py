"""Receipts in the views, and a figure, in JupyterLab's dark theme."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
RUNS = """import evalkit as ek
from PIL import Image
runs = {}
for colour, width in (("white", 600), ("pink", 700)):
    Image.new("RGB", (width, 1400), colour).save(f"{colour}.png")
    item = {"id": "receipt", "question": "The total?", "image": f"{colour}.png", "must": "300"}
    runs[colour] = ek.run_eval({"receipt": "300 yen"}, [item])"""


@pytest.fixture(scope="module")
def page(lab):
    cells = "ek.widgets.compare(runs)", "ek.widgets.label(runs['pink'], 'pictures.jsonl')", "ek.plots.rank(runs)"
    return lab.open_cells(RUNS, *cells, dark=True)


def test_each_runs_picture_stands_by_its_answer_and_a_click_enlarges_it(lab, page):
    view, large = lab.output_of("widgets.compare"), page.locator("dialog[open] img")
    for side, width in zip(range(2), (600, 700), strict=True):
        view.locator(".ek-item .ek-sides > div").nth(side).locator("img").click()
        expect(large).to_have_js_property("naturalWidth", width)
        assert large.bounding_box()["width"] >= width
        large.click()
        expect(large).to_have_count(0)
    expect(view.locator(".ek-record")).to_have_count(0)


def test_keys_label_nothing_while_a_picture_covers_the_answer(lab, page):
    widget = lab.output_of("widgets.label")
    widget.locator(".card img").click()
    expect(page.locator("dialog[open] img")).to_have_js_property("naturalWidth", 700)
    page.keyboard.press("p")
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(widget).to_contain_text("You said fail")
    assert '"pass"' not in (lab.folder / "notebooks/pictures.jsonl").read_text()
    assert not lab.console_errors


def test_a_figure_is_no_white_panel(lab, page):
    figure = lab.output_of("plots.rank").locator(".js-plotly-plot")
    expect(figure).to_contain_text("Rank by pass rate")
    _, commonest_shade = max(Image.open(io.BytesIO(figure.screenshot())).convert("L").getcolors())
    assert commonest_shade < 40
