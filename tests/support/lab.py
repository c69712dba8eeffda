"""A real JupyterLab in a real Chromium, on a scratch copy of the course."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("EVALKIT_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET.append("--disable-lcd-text")  # grey anti-aliasing makes the stored pictures a third smaller
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none", "scrollPastEnd": False},
    "docmanager-extension/plugin": {"autosave": False},
}
SESSION = "jupyterapp.shell.currentWidget?.sessionContext"
IDLE = f"window.jupyterapp && {SESSION}?.session?.kernel?.status === 'idle'"
RUN = """async (code) => {
  const future = %s.requestExecute({ code }), printed = [];
  future.onIOPub = ({ content }) => printed.push(content.text ?? content.evalue ?? "");
  await future.done;
  return printed.join("");
}"""
# anywidget gives a widget 2 s to load. Here it gets none, as on the slowest machine, and must work all the same.
NO_PATIENCE = "{ const timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout.call(AbortSignal, 0); }"
TIMED_OUT = "[anywidget] Failed to initialize model."
# JupyterLab's own debugger logs this when a kernel restarts while it waits for a reply.
DEBUGGER_CUT_OFF = "Could not restore the debugger state"
BROWSERS = []
expect.set_options(timeout=30_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def chromium():
    """A browser. A thread can run only one Playwright, so a Lab that is still open lends its own."""
    if BROWSERS:
        yield BROWSERS[0]
        return
    with sync_playwright() as playwright:
        BROWSERS.append(playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET))
        try:
            yield BROWSERS[0]
        finally:
            BROWSERS.clear()


class Lab:
    def __init__(self, browser, url, folder):
        self.browser, self.url, self.folder = browser, url, folder
        self.page, self.console_errors, self.opened = None, [], 0

    def open(self, name, *, run=True, dark=False, size=(1240, 1400)):
        """Open a notebook in a new tab with a new kernel, and run it to the end."""
        self.close()
        theme = self.folder / ".jupyter/settings/@jupyterlab/apputils-extension/themes.jupyterlab-settings"
        theme.parent.mkdir(exist_ok=True)
        theme.write_text(json.dumps({"theme": "JupyterLab Dark" if dark else "JupyterLab Light"}))
        page = self.new_page(size)
        page.goto(f"{self.url}/lab/workspaces/w{self.opened}/tree/notebooks/{name}?token=test")
        page.wait_for_function(IDLE)
        page.evaluate("jupyterapp.shell.collapseLeft()")
        if run:
            self.run_all()
        return page

    def new_page(self, size):
        self.page = page = self.browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(120_000)
        page.add_init_script(NO_PATIENCE)
        self.console_errors, self.timed_out, self.opened = [], False, self.opened + 1
        page.on("pageerror", self.note_error)
        page.on("console", self.note_message)
        return page

    def note_message(self, message):
        if message.type == "error" and not message.text.startswith(DEBUGGER_CUT_OFF):
            self.console_errors.append(message.text)

    def note_error(self, error):
        if error.message == TIMED_OUT:
            self.timed_out = True
        else:
            self.console_errors.append(error.message)

    def open_cells(self, *sources, **options):
        """Run a scratch notebook made of these cells."""
        import nbformat

        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / "notebooks" / f"scratch{self.opened}.ipynb")
        return self.open(f"scratch{self.opened}.ipynb", **options)

    def run_all(self):
        self.page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        self.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        self.page.wait_for_function(IDLE)
        errors = [output for cell in self.saved()["cells"] for output in cell.get("outputs", ()) if "ename" in output]
        assert not errors, "\n".join(errors[0]["traceback"])

    def run(self, code):
        """Run code in the notebook's kernel, in no cell, and return what it printed."""
        return self.page.evaluate(RUN % f"{SESSION}.session.kernel", code).strip()

    def reload(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        self.page.reload()
        self.page.wait_for_function(IDLE)

    def restart_kernel(self):
        self.page.evaluate(f"{SESSION}.restartKernel()")
        self.page.wait_for_function(IDLE)

    def saved(self):
        """The notebook as JupyterLab would save it."""
        return json.loads(self.page.evaluate("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())"))

    def output_of(self, code):
        """The output area of the first code cell whose source holds this text."""
        cells = self.saved()["cells"]
        index = next(i for i, cell in enumerate(cells) if cell["cell_type"] == "code" and code in cell["source"])
        area = self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-Cell-outputArea")
        area.scroll_into_view_if_needed()
        return area

    def close(self):
        if self.page:
            self.page.evaluate(f"{SESSION}.shutdown()")
            self.page.close()
            self.page = None


@contextlib.contextmanager
def running_lab(folder, command=None):
    """Start `evalkit lab` in the folder, which copies the course there."""
    folder = Path(folder)
    for name, values in SETTINGS.items():
        path = folder / f".jupyter/settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    command = [command or shutil.which("evalkit", path=Path(sys.executable).parent), "lab", folder]
    options = ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
    with serving(folder, command + options) as url, chromium() as browser:
        yield Lab(browser, url, folder)


@contextlib.contextmanager
def serving(folder, command):
    """Run a Jupyter server that keeps all its files in the folder, and yield its address."""
    port = free_port()
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "JUPYTERLAB_SETTINGS_DIR": "settings"}
    places |= {"JUPYTERLAB_WORKSPACES_DIR": "workspaces", "EVALKIT_HOME": "store"}
    environment = os.environ | {name: str(folder / ".jupyter" / place) for name, place in places.items()}
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=test"]
    log = folder / ".jupyter/log"
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as output:
        server = subprocess.Popen(command + options, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        for _ in range(600):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(30)
