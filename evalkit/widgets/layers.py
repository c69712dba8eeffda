"""A box to type an answer in, above a light for each layer of checks."""

import dataclasses
import math
from typing import Any

import ipywidgets

from .. import markup
from ..analysis.damage import answers_by_id
from ..checking import Checks, Plan, Planner, check, unchecked
from ..errors import EvalkitError, shorten, some
from ..grading.outcomes import LAYERS
from ..grading.replies import reply_of
from ..sets.items import EvalSet, as_items, question_text
from .base import Live

MOST_ITEMS = 300
_TONES = {"pass": "good", "fail": "bad", "error": "warn"}
_UNLIT = {"": "nothing to decide", "skipped": "skipped, because a cheaper layer did not pass"}


def playground(eval_set: EvalSet, *, checks: Checks = (), answers: Any = None) -> Live:
    """Pick an item, type an answer, and see each layer's verdict. `answers` (a run or a mapping) start the box off."""
    items, planner, given = as_items(eval_set), Planner(checks), answers_by_id({} if answers is None else answers)
    if not items:
        raise EvalkitError("The eval set is empty, so there is nothing to answer.")
    plans = [planner.plan(item) for item in items[:MOST_ITEMS]]
    starts = [given.get(str(item["id"]), str(item.get("expected", ""))) for item in items[:MOST_ITEMS]]

    def draw(item: int, answer: str, tools: str = "") -> tuple[str, None]:
        if not plans[item].decides:
            return markup.banner(str(unchecked("this item")), "warn"), None
        reply = dataclasses.replace(reply_of(starts[item]), text=answer, tools=tools.replace(",", " ").split())
        notes = [f"Sources: {shorten(some(reply.sources))}."] if reply.sources else []
        notes += [f"The list holds the first {MOST_ITEMS} of {len(items):,} items."] * (len(items) > MOST_ITEMS)
        lights = _lights(plans[item], check(reply, items[item], planner.checks))
        return lights + markup.paragraph(" ".join(notes), "muted"), None

    def start_over(_: object = None) -> None:
        start = starts[controls["item"].value]
        controls["answer"].value = str(start)
        controls["tools"].value = ", ".join(reply_of(start).tool_names)

    names = [shorten(markup.printable(f"{item['id']}: {question_text(item)}"), 100) for item in items[:MOST_ITEMS]]
    # A judge costs money, so it waits until the typing is over.
    typing = {"continuous_update": not any(one.models for one in planner.checks)}
    controls = {
        "item": ipywidgets.Dropdown(
            options=[(name, at) for at, name in enumerate(names)], description="Item", layout={"width": "55%"}
        ),
        "tools": ipywidgets.Text(description="Tools called", placeholder="none", layout={"width": "35%"}, **typing),
        "answer": ipywidgets.Textarea(rows=3, placeholder="Type an answer", layout={"width": "98%"}, **typing),
    }
    start_over()
    controls["item"].observe(start_over, "value")
    return Live(draw, controls)


def _lights(plan: Plan, graded: dict[str, Any]) -> str:
    """One banner for each layer: the checks that passed, then what each of the others has to say."""
    lights, failed, measures = [], graded["failed"].split(", "), graded.get("measures", "").split(", ")
    for layer in LAYERS:
        passed, lines = [], []
        for name in (one.name for one in plan.checks if one.layer == layer):
            score, why = graded[f"score_{name}"], shorten(graded[f"why_{name}"], 400)
            if name in failed or (why and math.isnan(score)):
                lines.append(f"{name}: {why or 'failed'}")
            elif name in measures:
                lines.append(f"{name} measures {score:g}")
            elif not math.isnan(score):
                passed.append(name)
        lines += [markup.tag("small", f"passed: {', '.join(passed)}")] if passed else []
        state = graded[layer]
        lights.append(markup.banner(f"{layer}: {_UNLIT.get(state, state)}", _TONES.get(state, "flat"), *lines))
    return "".join(lights)
