"""A slider for a judge's pass mark, over its confusion table."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from .. import plots
from ..judging._calibrate import calibrate
from ._live import Control, Live


def threshold(run: pd.DataFrame, labels: Any, *, check: str = "judge") -> Live:
    """Show the bad answers that a judge passes and the good ones that it fails, with a slider for its pass mark."""

    def draw(mark: float) -> tuple[str, go.Figure]:
        calibration = calibrate(run, labels, check=check, threshold=mark)
        return calibration.html(), plots.thresholds(calibration, mark)

    return Live(draw, {"mark": Control("Threshold", 0.5, [step / 20 for step in range(21)], "{:.2f}".format)})
