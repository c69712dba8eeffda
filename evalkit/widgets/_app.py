"""`App`: a widget whose state lives in the kernel, and whose page is drawn from that state."""

from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from ..engine.data._images import thumbnail
from ..engine.utils import markup, secrets

_VIEW = "application/vnd.jupyter.widget-view+json"
_HINT = 'This widget needs a kernel. If it is missing or says "model not found", run this cell and those above it.'


class _Page(anywidget.AnyWidget):
    """Runs an app's script. It holds no state: anywidget ignores the kernel for good if a script takes 2 s to load."""

    app = traitlets.Unicode().tag(sync=True)
    css = traitlets.Unicode().tag(sync=True)


class App(ipywidgets.VBox):  # type: ignore[misc]
    """The page sends `{"action": name, ...}`, which calls the method `on_name`. static/app.js is the other half.

    `values` holds what the controls are set to, and `problem` the last action's error as HTML.
    """

    _esm: str
    _css: str
    values = traitlets.Dict().tag(sync=True)
    problem = traitlets.Unicode().tag(sync=True)
    answered = traitlets.Unicode().tag(sync=True)  # the ticket of the last message that the state reflects

    def __init__(self, **state: Any) -> None:
        super().__init__(**state)
        self.children = [_Page(_esm=self._esm, css=self._css, app=self.model_id)]
        self.on_msg(self._receive)

    def _receive(self, _: object, message: dict[str, Any], buffers: list[Any]) -> None:
        if buffers:
            message["content"] = bytes(buffers[0])
        with self.hold_sync():
            self.answered = message.pop("ticket")
            self.act(**message)

    def act(self, action: str, **arguments: Any) -> None:
        """Do what the page asked, and show any error, which Jupyter would hide in a log."""
        with self.hold_sync():
            try:
                self._do(action, arguments)
                self.problem = ""
            except Exception as error:
                self.problem = markup.banner(secrets.safe_message(error), "warn")

    def _do(self, action: str, arguments: dict[str, Any]) -> None:
        getattr(self, f"on_{action}")(**arguments)

    def on_enlarge(self, path: str, image_hash: str) -> None:
        """Send a picture that was clicked, large enough to read. It is no part of the state, so no notebook stores it."""
        self.send({"picture": thumbnail(path, image_hash, (1600, 6400)), "hash": image_hash})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} widget>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        page: Any = self.children[0]
        data, metadata = page._repr_mimebundle_(**kwargs)  # on Colab, the metadata names the manager to load
        return {"text/plain": repr(self), _VIEW: data[_VIEW] | {"model_id": self.model_id}}, metadata

    def _ipython_display_(self) -> None:
        """Show a hint, then the widget. The page hides the hint, so it is read only where the widget is gone."""
        hint = markup.tag("small", _HINT, kind=f"ek-hint ek-hint-{self.model_id}")
        for data, metadata in (({"text/html": str(hint), "text/plain": _HINT}, {}), self._repr_mimebundle_()):
            display(data, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]


def page_of(total: int, page: int, size: int, empty: str = "None") -> tuple[int, slice, dict[str, Any]]:
    """Return the nearest page that exists, its rows, and what the script's `pager` shows."""
    page = max(0, min(page, (total - 1) // size))
    start, end = page * size, min(total, (page + 1) * size)
    where = f"{start + 1:,}–{end:,} of {total:,}" if total else empty
    return page, slice(start, end), {"range": where, "more": [start > 0, end < total]}


def assets(name: str, *shared_styles: str) -> tuple[str, str]:
    """Read an `App`'s script and style from the two files of that name."""
    static = files("evalkit.widgets").joinpath("static")
    script = "".join(static.joinpath(part).read_text("utf-8") for part in (f"{name}.js", "app.js"))
    styles = ("engine/utils/style.css", "widgets/static/app.css", *shared_styles, f"widgets/static/{name}.css")
    return script, "".join(map(markup.stylesheet, styles))
