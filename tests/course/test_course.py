import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support import ROOT
from support.translations import TRANSLATIONS

import evalkit as ek
from evalkit import course
from evalkit.course.folder import copy_course, notebooks

NOTEBOOKS = notebooks()


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_practice_bot_reacts_to_its_inputs(language):
    shop = course.Shop(language)

    def failing(*prompt, **options):
        run = ek.run_eval(shop.bot(*prompt, **options), shop.eval_set, history=False)
        return set(run.topic[~run.ok])

    assert len(shop.eval_set) >= 40
    assert not failing()
    topic = {item["id"]: item["topic"] for item in shop.eval_set}
    for brief in (" Be brief.", "手短に答えてください。"):
        assert failing(shop.prompt + brief) == {topic["return-1"], topic["exchange-1"], topic["damaged-1"]}
    assert failing(version="practice-2") == {topic["order-1"]}
    lacking = {name: text for name, text in shop.policy.items() if name != topic["points-1"]}
    assert failing(policy=lacking) == {topic["points-1"]}
    assert failing(shop.prompt + " Be friendly.")
    assert not failing(shop.prompt + " Be friendly and exact.")
    assert ek.run_eval(shop.bot(), shop.eval_set[:1], repeats=6).answer.nunique() > 1


def test_copying_the_course_never_overwrites_a_learners_work(tmp_path):
    copy_course(tmp_path)
    (tmp_path / "notebooks" / NOTEBOOKS[1].name).write_text("mine")
    (tmp_path / "notebooks" / NOTEBOOKS[2].name).unlink()
    assert copy_course(tmp_path) == 1
    assert (tmp_path / "notebooks" / NOTEBOOKS[1].name).read_text() == "mine"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_stored_notebook_reads_well_with_no_kernel(path):
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    kinds = {kind for cell in cells for output in cell["outputs"] for kind in output.get("data", ())}
    assert path.stat().st_size < 1_000_000
    assert all(cell["execution_count"] for cell in cells)
    assert not any(kind.startswith("application/vnd") for kind in kinds), "run tests/support/refresh_notebooks.py"
    assert not re.search(r"\.\./data|/tmp/|/home/|site-packages", json.dumps(cells)), (
        "use course.DATA, and print no path"
    )
    for cell in cells:
        if "".join(cell["source"]).splitlines()[-1].startswith(("ek.plots.", "ek.widgets.")):
            assert "image/png" in cell["outputs"][-1]["data"]
            assert re.search("only a picture|これは画像です", "".join(cell["outputs"][-1]["data"]["text/plain"]))


def test_links_between_notebooks_lead_somewhere_and_the_start_has_them_all():
    links = {path: re.findall(r"\]\(([\w./]+\.ipynb)\)", path.read_text("utf-8")) for path in NOTEBOOKS}
    targets = {path: {(path.parent / link).resolve() for link in found} for path, found in links.items()}
    assert set().union(*targets.values()) <= set(NOTEBOOKS)
    english, japanese = NOTEBOOKS[0], TRANSLATIONS[0]
    assert targets[english] == set(NOTEBOOKS) - {english, *TRANSLATIONS[1:]}
    assert targets[japanese] == set(NOTEBOOKS) - {japanese, *NOTEBOOKS[1:8]}


def test_lesson_5_shows_the_verdict_and_regressions_with_no_kernel():
    stored = (ROOT / "notebooks/05_check_every_change.ipynb").read_text("utf-8")
    assert "Worse: the pass rate went from" in stored
    assert "regressed: return-3" in stored


def test_a_wrong_number_fails_nbval(tmp_path):
    copy_course(tmp_path)
    path = tmp_path / "notebooks/01_why_evaluate.ipynb"
    path.write_text(path.read_text("utf-8").replace("36 of 44 pass", "37 of 44 pass"), "utf-8")
    command = [sys.executable, "-m", "pytest", "-x", "--nbval-lax", "--nbval-current-env", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "37 of 44 pass" in done.stdout
    assert "36 of 44 pass" in done.stdout


OPEN_WITH_NO_KERNEL = """async (path) => {
    await jupyterapp.commands.execute("docmanager:open", { path, kernelPreference: { shouldStart: false, canStart: false } });
    await jupyterapp.shell.currentWidget.context.ready;
}"""
FAULTS = """(notebook) => {
    const all = (selector) => [...notebook.querySelectorAll(selector)];
    const glued = (tile) => !/: .*\\S/.test(tile.innerText);
    return [
        ...all(".cm-scroller").filter((code) => code.scrollWidth > code.clientWidth + 1).map((code) => `cut: ${code.innerText}`),
        ...all(".jp-RenderedImage img").filter((img) => img.width < 0.75 * img.naturalWidth).map(() => "a shrunken picture"),
        ...all(".ek-tiles > *").filter(glued).map((tile) => `garbled: ${tile.innerText}`),
        ...all(".jp-RenderedMarkdown p").filter((p) => p.innerText.includes("**")).map((p) => `not bold: ${p.innerText}`),
        ...all(".jp-OutputArea style").map(() => "a style sheet, so the notebook was trusted"),
    ];
}"""


@pytest.mark.browser
def test_every_notebook_reads_well_untrusted_and_unrun_on_a_projector(lab):
    def unsigned_copy(path):  # as a notebook from a colleague: `evalkit lab` has signed only the shipped ones
        notebook = json.loads(path.read_text("utf-8"))
        notebook["metadata"]["title"] = "A copy"
        copy = path.relative_to(ROOT).with_stem(f"copy_of_{path.stem}")
        (lab.folder / copy).write_text(json.dumps(notebook), "utf-8")
        return copy

    page = lab.open(unsigned_copy(NOTEBOOKS[0]).name, run=False, size=(1024, 768))
    page.evaluate("jupyterapp.shell.expandLeft()")
    expect(page.locator(".ek-tiles")).to_contain_text("pass rate: −18.2")
    shown = page.locator(".jp-Notebook:visible")
    assert not shown.evaluate(FAULTS)
    lab.run_all()
    expect(shown.locator(".ek-banner")).to_contain_text("Worse")
    assert not lab.console_errors
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")  # its style would reach every tab
    for path in reversed(NOTEBOOKS[1:]):
        page.evaluate(OPEN_WITH_NO_KERNEL, unsigned_copy(path).as_posix())
        cells = path.read_text("utf-8").count('"cell_type": "code"')
        expect(shown.locator(".jp-CodeCell .cm-scroller")).to_have_count(cells)
        assert not shown.evaluate(FAULTS), path.name
    assert not page.locator(".Toastify__toast").count(), "a pop-up"
    shown.locator("summary").get_by_text("Monitoring", exact=True).click()  # lesson 1's quiz
    expect(shown.get_by_text("Only real traffic")).to_be_visible()


@pytest.mark.browser
def test_the_workbench_goes_from_an_upload_to_a_check_to_a_report(lab):
    def set_to(settings):
        lab.page.evaluate(
            """(settings) => { const cell = jupyterapp.shell.currentWidget.content.widgets
                .map((cell) => cell.model.sharedModel).find((cell) => cell.source.startsWith("FILE = "));
                cell.setSource(`${cell.source}\\n${settings}`); }""",
            settings,
        )

    def upload(sheet, saved_as):
        box = lab.output_of("ek.widgets.upload")
        box.get_by_label("Upload").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": sheet})
        expect(box).to_contain_text(f"my_work/uploads/{saved_as}")
        set_to(f"FILE = 'my_work/uploads/{saved_as}'")

    lab.open("workbench.ipynb")
    upload(b"id,Asked,old,new\n1,When do you open?,At 9:00.,Banana.\n", "mine.csv")
    set_to("COLUMNS = {'Asked': 'question'}\nCHECKS = [ek.rules.no_personal_data()]")
    lab.run_all()
    for text in ("Banana", "ungraded"):
        expect(lab.output_of("ek.widgets.compare")).to_contain_text(text)
    editor = lab.output_of("ek.widgets.edit_checks")
    editor.get_by_label("must", exact=True).fill("9:00")
    editor.get_by_label("Save", exact=True).click()
    expect(editor).to_contain_text("Saved")

    lab.reload()
    upload(b"id,Asked,old,new\n1,Is there parking?,Yes.,Yes.\n2,When do you open?,At 9:00.,Banana.\n", "mine-2.csv")
    lab.restart_kernel()
    lab.run_all()
    assert lab.run("print(*verdict.comparison.regressed)") == "2"
    assert "regressed" in (lab.folder / "notebooks" / lab.run("print(results)") / "report.html").read_text("utf-8")
    assert not lab.console_errors


@pytest.mark.browser
def test_hostile_answers_stay_text_and_a_long_run_shows_a_bar(lab):
    page = lab.open_cells(
        "import time, evalkit as ek\n"
        "text = '<img src=x onerror=\"window.hit=1\"> **b** $x$ and $y$'\n"
        "items = [{'id': text, 'question': text, 'must': 'tea'}]\n"
        "runs = [ek.run_eval({text: text + end}, items) for end in (' tea', '')]",
        "ek.widgets.compare(*runs)",
        "ek.compare(*runs)",
    )
    for code in ("ek.widgets.compare", "ek.compare"):
        expect(lab.output_of(code)).to_contain_text('<img src=x onerror="window.hit=1"> **b** $x$ and $y$')
    assert page.evaluate("[window.hit ?? 0, document.querySelectorAll('mjx-container').length]") == [0, 0]
    page.evaluate("""() => { const notebook = jupyterapp.shell.currentWidget.content;
        notebook.activeCellIndex = 0;
        notebook.activeCell.model.sharedModel.setSource("ek.run_eval(lambda item: time.sleep(600), items, name='slow')");
        jupyterapp.commands.execute("notebook:run-cell"); }""")
    expect(lab.output_of("time.sleep").get_by_role("progressbar")).to_be_visible()
    page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(lab.output_of("time.sleep")).to_contain_text("name='slow', resume=True")
