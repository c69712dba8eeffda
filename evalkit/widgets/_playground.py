"""A box to type an answer in, above a light for each layer of checks."""

import dataclasses
import math
from typing import Any

import pandas as pd
import traitlets

from ..core._check import check
from ..engine._plan import Checks, Plan, Planner, unchecked
from ..engine.analysis._blind_spots import answers_by_id
from ..engine.data._as_check import LAYERS, Item
from ..engine.data._item import EvalSet, as_items, question_text
from ..engine.data._reply import reply_of
from ..engine.frame._columns import failed_checks, scores_of
from ..engine.utils import markup
from ..errors import EvalkitError, join_limited, shorten
from ._app import App, assets
from ._typed_reply import typed_list

MAX_ITEMS = 300
_TONES = {"pass": "good", "fail": "bad", "error": "warn"}
_UNLIT = {"": "nothing to decide", "skipped": "skipped, because a cheaper layer did not pass"}


class Playground(App):
    """`starts` holds each item's first `values`, so that the page can fill its boxes without waiting."""

    _esm, _css = assets("playground")
    starts: Any = traitlets.List().tag(sync=True)
    as_you_type = traitlets.Bool().tag(sync=True)
    lights = traitlets.Unicode().tag(sync=True)

    def __init__(self, items: list[Item], planner: Planner, given: dict[str, str]) -> None:
        self._items, self._checks = items[:MAX_ITEMS], planner.checks
        self._plans = [planner.plan(item) for item in self._items]
        self._replies = [reply_of(given.get(str(item["id"]), str(item.get("expected", "")))) for item in self._items]
        self._note = f"The list holds the first {MAX_ITEMS} of {len(items):,} items." if len(items) > MAX_ITEMS else ""
        starts = [
            {
                "name": shorten(markup.printable(f"{item['id']}: {question_text(item)}"), 100),
                "values": {"item": at, "answer": reply.text, "tools": ", ".join(reply.tool_names)},
            }
            for at, (item, reply) in enumerate(zip(self._items, self._replies, strict=True))
        ]
        # A judge costs money, so it waits until the typing is over.
        as_you_type = not any(one.models for one in planner.checks)
        super().__init__(starts=starts, values=starts[0]["values"], as_you_type=as_you_type)
        self.on_try()

    def on_set(self, **values: Any) -> None:
        self.values = self.values | values
        self.lights = markup.paragraph("Click outside the box to ask the judge.", "muted")
        if self.as_you_type:
            self.on_try()

    def on_try(self) -> None:
        item, answer, tools = (self.values[name] for name in ("item", "answer", "tools"))
        self.lights = ""
        if not self._plans[item].has_verdict:
            self.lights = markup.banner(str(unchecked("this item")), "warn")
            return
        reply, start = self._replies[item], self.starts[item]["values"]
        if self.values != start:  # it was edited, so drop the recorded conversation
            # The box holds only names, so unless it was edited, keep the recorded calls with their arguments.
            called = reply.tools if tools == start["tools"] else typed_list(tools, "tools")
            reply = dataclasses.replace(reply, text=answer, tools=called, messages=(), is_record=False)
        named = [passage["id"] or passage["text"] for passage in reply.passages]
        sources = [f"Sources: {shorten(join_limited(named))}."] if named else []
        lights = _lights(self._plans[item], check(reply, self._items[item], self._checks))
        self.lights = lights + markup.paragraph(" ".join([*sources, self._note]), "muted")


def playground(eval_set: EvalSet, *, checks: Checks = (), answers: Any = None) -> Playground:
    """Pick an item, type an answer, and see each layer's verdict. `answers` (a run or a mapping) prefill the box."""
    if not (items := as_items(eval_set)):
        raise EvalkitError("The eval set is empty, so there is nothing to answer.")
    if isinstance(answers, pd.DataFrame) and "id" in answers:
        answers = answers[answers["id"].astype(str).isin([str(item["id"]) for item in items[:MAX_ITEMS]])]
    return Playground(items, Planner(checks), answers_by_id({} if answers is None else answers))


def _lights(plan: Plan, graded: dict[str, Any]) -> str:
    """Make a banner for each layer: the checks that passed, then what each of the others has to say."""
    lights, failed, measures = [], failed_checks(graded["failed"]), failed_checks(graded.get("measures", ""))
    for layer in LAYERS:
        passed, lines = [], []
        for name in (one.name for one in plan.checks if one.layer == layer):
            score, reason = scores_of(graded)[name]
            why = shorten(reason, 400)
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
