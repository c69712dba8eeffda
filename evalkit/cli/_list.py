"""`evalkit list`: print the history."""

import math
from typing import Annotated

from typer import Option

import evalkit as ek

from ..engine.utils.markup import dollars, percent, printable
from ..errors import plural


def list_runs(last: Annotated[int, Option(min=1, help="How many runs to show.")] = 20) -> None:
    """List the latest runs. An id or a name stands for its run in `compare`, `gate` and `rank`."""
    history = ek.list_runs()
    if history.empty:
        print("The history is empty. It keeps every run of a model or task that is made from this folder.")
        return
    runs = history.tail(last)
    table = runs[["id", "name", "items"]].assign(
        time=[f"{time.to_pydatetime().astimezone():%Y-%m-%d %H:%M}" for time in runs["time"]],
        passed=runs["pass_rate"].map(percent),
        cost=["" if math.isnan(cost) else dollars(cost) for cost in runs["cost"]],
        commit=runs["git_commit"],
        changed=runs["git_changes"],
        note=list(map(_note, runs["finished"], runs["stopped_by"])),
    )
    print(printable(table.loc[:, (table != "").any()].to_string(index=False)))
    if len(history) > last:
        print(f"{plural(len(history) - last, 'older run')} not shown: raise --last.")


def _note(finished: bool, stopped_by: str) -> str:
    return f"stopped early, beaten by {stopped_by}" if stopped_by else "" if finished else "not finished"
