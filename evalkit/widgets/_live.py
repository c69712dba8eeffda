"""`Live`: sliders and switches above a view that is drawn from their values."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go
import traitlets
from plotly.offline import get_plotlyjs

from ..errors import EvalkitError, shorten
from ._app import App, assets


@dataclass(frozen=True)
class Control:
    """A slider over `stops`, or a switch if there are none. With `read`, a value can be typed as well."""

    label: str
    value: Any = False
    stops: Iterable[float] = ()
    text: Callable[[Any], str] = "{:,}".format
    read: Callable[[str], float] | None = None

    def described(self, value: Any) -> dict[str, Any]:
        stops = sorted({*self.stops, self.value, value}) if self.stops else []
        return {"label": self.label, "stops": stops, "texts": list(map(self.text, stops)), "typed": bool(self.read)}


def read_share(typed: str) -> float:
    """Read "87%", "87" or "0.87" as 0.87."""
    text = unicodedata.normalize("NFKC", typed).replace(",", ".").strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise EvalkitError(f"Type a share from 0% to 100%, such as 87%, not {shorten(typed, 40)!r}.")
    return round(number / 100, 10) if text.endswith("%") or number > 1 else number


class Live(App):
    """`draw` takes the controls' values by name, and returns the HTML in `text` and the `figure` under it."""

    _esm, _css = assets("live")
    controls = traitlets.Dict().tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)
    chart = traitlets.Unicode().tag(sync=True)  # the whole figure as JSON, so that a reloaded page misses no change

    def __init__(self, draw: Callable[..., tuple[str, go.Figure]], controls: Mapping[str, Control]) -> None:
        self._draw, self._controls = draw, controls
        super().__init__()
        self._show({name: control.value for name, control in controls.items()})

    def _show(self, values: dict[str, Any]) -> None:
        self.text, self.figure = self._draw(**values)
        self.values, self.chart = values, self.figure.to_json()
        self.controls = {name: control.described(values[name]) for name, control in self._controls.items()}

    def on_set(self, **values: Any) -> None:
        """Move some controls. If the view cannot be drawn, they stay where they were."""
        for name, value in values.items():
            if (read := self._controls[name].read) and isinstance(value, str):
                values[name] = read(value)
        self._show(self.values | values)

    def act(self, action: str, **arguments: Any) -> None:
        """A new page asks once for Python's own copy of plotly.js, which needs no network. That changes no state."""
        if action == "plotly":
            self.send({"plotly": get_plotlyjs()})
        else:
            super().act(action, **arguments)
