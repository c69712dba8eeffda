"""`evalkit lab` has Jupyter trust the notebooks as they are shipped, and no other."""

import json
import shutil
import subprocess

import nbformat
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect

from evalkit.course import folder


@pytest.mark.parametrize(("kind", "trusted"), [("wheel", "abc"), ("clone", "a"), ("no git", "")])
def test_only_shipped_notebooks_are_signed(tmp_path, monkeypatch, kind, trusted):
    def write(name, source):
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), root / "notebooks" / name)

    root = tmp_path / "source"
    (root / "notebooks").mkdir(parents=True)
    for name in "ab":
        write(f"{name}.ipynb", name)
    if kind == "clone":
        for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
            subprocess.run(["git", *command.split()], cwd=root, check=True)
    write("b.ipynb", "edited")
    write("c.ipynb", "added")
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(folder, "ROOT", root)
    if kind == "wheel":
        monkeypatch.setattr(folder, "_PACKAGED", root)
    copy = shutil.copytree(root / "notebooks", tmp_path / "copy")
    (copy / "d.ipynb").write_text((copy / "a.ipynb").read_text().replace('"a"', '"mine"'))
    folder.sign_course()
    notary = NotebookNotary(data_dir=str(tmp_path / "jupyter"))
    signed = [path.stem for path in sorted(copy.iterdir()) if notary.check_signature(nbformat.read(path, 4))]
    notary.store.close()
    assert signed == list(trusted)


@pytest.mark.browser
def test_a_half_run_lesson_keeps_its_widget_through_a_reload(lab):
    name = "01_why_evaluate.ipynb"
    shipped = next(content for content in folder._as_shipped() if b"widgets.timeline" in content)
    (lab.folder / "notebooks" / name).write_bytes(shipped)  # afresh, whatever other tests did to it
    cells = json.loads(shipped)["cells"]
    at = next(at for at, cell in enumerate(cells) if "widgets.timeline" in "".join(cell["source"]))
    assert any("data" in output for cell in cells[at + 1 :] for output in cell.get("outputs", ()))
    page = lab.open(name, run=False)
    page.evaluate("(at) => { jupyterapp.shell.currentWidget.content.activeCellIndex = at + 1; }", at)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-above')")
    area = lab.output_of("widgets.timeline")
    area.get_by_label("Eval set").check()
    expect(area.locator(".gtitle")).to_contain_text("152 customers")
    with page.expect_response(
        lambda response: response.request.method == "PUT" and f"contents/notebooks/{name}" in response.url
    ):
        page.keyboard.press("Control+s")  # with the focus in the widget
    page.reload()
    expect(area.get_by_label("Eval set")).to_be_checked(timeout=120_000)
    area.get_by_label("Monitoring").check()
    expect(area.locator(".gtitle")).to_contain_text("48 customers")
