"""Store fresh outputs in the notebooks: `uv run python tests/support/refresh_notebooks.py [NAME_PREFIX...]`.

GitHub shows neither widgets nor plotly, so each is stored as a picture of how JupyterLab drew it.
"""

import base64
import os
import sys
import tempfile

import nbformat
from lab import running_lab

from evalkit.course.folder import ROOT, notebooks

LIVE = ("application/vnd.jupyter.widget-view+json", "application/vnd.plotly.v1+json")
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
WINDOW = (900, 1400)  # narrow, so that a small screen hardly has to shrink the pictures
CAPTIONS = {
    "en": "This is only a picture. Run the cell to use it.",
    "ja": "これは画像です。セルを実行すると操作できます。",
}
CAPTION_AND_CROP = """(area, text) => {
    const caption = Object.assign(document.createElement("div"), { textContent: text });
    caption.style = "font: italic 15px system-ui; color: #333; background: #eee; padding: 4px 8px; margin-bottom: 6px";
    area.prepend(caption);
    Object.assign(area.style, { maxHeight: "1000px", overflow: "hidden" });
}"""


def picture_of(area, caption):
    area.scroll_into_view_if_needed()
    area.locator(".main-svg:visible, .ek:visible").first.wait_for()
    if area.locator(".ek-live").count():  # its chart comes after its text
        area.locator(".main-svg").first.wait_for()
    area.evaluate(CAPTION_AND_CROP, caption)
    area.scroll_into_view_if_needed()
    area.page.wait_for_timeout(1500)  # plotly redraws once it is in view
    return base64.b64encode(area.screenshot()).decode()


def is_fleeting(output):
    """A progress bar, or the hint on what to do when a widget is lost, which a picture does not need."""
    html = "".join(output.get("data", {}).get("text/html", ""))
    return 'class="ek-hint' in html or "<progress " in html


def refresh(lab, path):
    page = lab.open(path.relative_to(ROOT / "notebooks").as_posix(), size=WINDOW)
    language = "ja" if path.parent.name == "ja" else "en"
    page.evaluate("(language) => { document.documentElement.lang = language; }", language)  # kanji in Japanese forms
    notebook = nbformat.from_dict(lab.saved())
    for index, cell in enumerate(notebook.cells):
        cell.metadata = {key: value for key, value in cell.metadata.items() if key == "tags"}
        drawn = page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-Cell-outputArea > .jp-OutputArea-child")
        for position, output in enumerate(cell.get("outputs", ())):
            if any(kind in output.get("data", ()) for kind in LIVE):
                picture = picture_of(drawn.nth(position).locator(".jp-OutputArea-output").first, CAPTIONS[language])
                output.data, output.metadata = {"image/png": picture, "text/plain": CAPTIONS[language]}, {}
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not is_fleeting(output)]
    kept = {key: value for key, value in notebook.metadata.items() if key == "follows"}  # see translations.py
    notebook.metadata = kept | {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    nbformat.write(nbformat.from_dict(notebook), path)
    print(f"{path.name}: {path.stat().st_size // 1000} kB", *lab.console_errors, sep="\n  console error: ")


if __name__ == "__main__":
    os.environ["LOGNAME"] = "you"  # the labeller shows the login name
    with tempfile.TemporaryDirectory() as folder, running_lab(folder) as lab:
        for path in notebooks():
            name = f"ja/{path.name}" if path.parent.name == "ja" else path.name
            if name.startswith(tuple(sys.argv[1:]) or ""):
                refresh(lab, path)
