"""One case in one column, from its vars to its grade, as a source and a check for the runner."""

import asyncio
import contextlib
import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..engine.data._as_check import Check, Item, Outcome, digest
from ..engine.data._reply import Reply
from ..engine.runner._session import current_row
from ..engine.utils import secrets
from ..errors import EvalkitError
from . import js
from ._config_folder import require
from .assertions import Scene, grade_all, graders_of
from .assertions.grade import PASSED, Grade, weighted_means
from .config.cases import Case
from .config.load import Column, Config
from .providers.response import Response
from .templates import linked, render_prompt

_UNCHECKED = Grade(True, 1, "No assertions")


@dataclass(slots=True)
class Row:
    case: Case
    column: Column
    vars: dict[str, Any] = field(default_factory=dict)
    prompt: str = ""
    response: dict[str, Any] = field(default_factory=dict)  # in promptfoo's form
    grade: Grade | None = None
    error: str = "not run: the run was stopped"


class Table:
    """The rows of a config by column, case and repeat. The runner fills them in through `source` and `check`."""

    def __init__(self, config: Config, items: Sequence[Item], repeats: int, skip_rubrics: bool) -> None:
        self._config, self._skip_rubrics = config, skip_rubrics
        self.rows = {
            (column.name, items[index]["id"], repeat): Row(config.cases[index], column)
            for column in config.columns
            for index, repeat in itertools.product(column.cases, range(repeats))
        }

    def source(self, column: Column) -> Callable[[Item], Awaitable[Reply]]:
        async def answer(item: Item) -> Reply:
            with self._current(item) as row:
                return await self._answer(row)

        vars(answer).update(evalkit_models=column.provider.models, prompt=column.prompt.raw)
        answer.__name__ = column.provider.name
        return answer

    async def _answer(self, row: Row) -> Reply:
        case, prompt, provider = row.case, row.column.prompt, row.column.provider
        if problem := prompt.problem or case.problem:
            raise EvalkitError(problem)
        given = case.vars
        if case.transform_vars:
            given = given | require(
                await case.transform_vars(given, {"prompt": {}}), dict, "The result of transformVars"
            )
        row.vars = linked(given)
        row.prompt = render_prompt(await _template(row, given), row.vars)
        about = {"raw": prompt.raw, "label": prompt.label, "config": case.test["options"]}
        context = {"vars": row.vars, "prompt": about, "test": case.test, "repeatIndex": current_row.get().repeat}
        if js.truthy(case.test.get("providerOutput")):
            free = {"cost": 0, "latencyMs": 0, "tokenUsage": {"numRequests": 0}}
            response = Response({"output": case.test["providerOutput"], **free}, Reply("", cost=0))
        else:
            response = await provider.call(row.prompt, context)
            if (delay_ms := self._config.options.get("delay")) and not response.fields["cached"]:
                await asyncio.sleep(delay_ms / 1000)
        row.response = response.fields
        output = response.output()
        for transform in filter(None, (provider.transform, case.transform)):
            seen = {"vars": row.vars, "prompt": about, "metadata": row.response.get("metadata", {})}
            row.response["output"] = output = await transform(output, seen)
        return dataclasses.replace(response.reply, text=js.as_text(output))

    def check(self) -> Check:
        """Make one check for all of a test's assertions, because weights and thresholds make them one verdict."""
        graders = (grader for case in self._config.cases for grader in graders_of(case.assertions))
        models = tuple(dict.fromkeys(model for grader in graders for model in grader.models))
        shared = repr([self._config.default.get(key) for key in ("assert", "threshold", "options")])
        return Check(self._check, "assert", settings=digest(shared), models=models, reads=("expected", "rubric"))

    async def _check(self, answer: str, item: Item) -> Outcome:
        with self._current(item) as row:
            case, provider = row.case, row.column.provider
            context = {
                "vars": row.vars,
                "prompt": row.prompt,
                "test": case.test,
                "provider": {"label": provider.label, "config": provider.spec.get("config", {})},
                "providerResponse": row.response,
                "metadata": row.response.get("metadata"),
            }
            scene = Scene(row.response["output"], context, self._skip_rubrics)
            row.grade = (
                await grade_all(case.assertions, case.test.get("threshold"), scene) if case.assertions else _UNCHECKED
            )
        return _outcome(row.grade)

    @contextlib.contextmanager
    def _current(self, item: Item) -> Iterator[Row]:
        """Give the row that the runner is at, and keep any error with it."""
        costs = current_row.get()
        row = self.rows[costs.run, item["id"], costs.repeat]
        try:
            yield row
        except Exception as error:
            row.grade, row.error = None, secrets.safe_message(error)
            raise


async def _template(row: Row, variables: dict[str, Any]) -> str:
    prompt, provider, options = row.column.prompt, row.column.provider, row.case.test["options"]
    if not prompt.function:
        return f"{options.get('prefix', '')}{prompt.raw}{options.get('suffix', '')}"
    about = {"id": provider.id, "label": provider.label} if provider.label else {"id": provider.id}
    made = await prompt.function({"vars": variables, "provider": about, "config": {}})
    if isinstance(made, dict) and not made.get("config"):
        made = made.get("prompt", js.as_text(made))
    if not isinstance(made, str | list):
        raise EvalkitError(f"The function of {prompt.name} must return a prompt with no config, not {made!r}.")
    return js.as_text(made)


def _outcome(grade: Grade) -> Outcome:
    """Make an outcome with a score for each metric, and for each type of assertion that has none."""
    graded = [part for part in grade.every_part() if not part.skipped]
    metrics, reasons = grade.all_metrics(), defaultdict[str, list[str]](list)
    for part in graded:
        if part.assertion.get("metric"):
            name = part.metrics[0][0]
        else:
            metrics.append((name := part.assertion["type"], part.score, part.weight))
        if part.reason != PASSED:
            reasons[name].append(part.reason)
    parts = {
        name: Outcome(score=score, reason="; ".join(reasons[name])) for name, score in weighted_means(metrics).items()
    }
    if grade.ok:
        return Outcome(True, score=grade.score, parts=parts)
    # The gate excuses a known failure only while the same assertions fail, and it knows them by `missing`.
    seen: Counter[str] = Counter()
    missing, why = [], []
    for part in graded:
        seen[kind := part.assertion["type"]] += 1
        if not part.ok:
            missing.append(f"{kind} {seen[kind]}" if seen[kind] > 1 else kind)
            why.append(part.reason)
    return Outcome(
        False, score=grade.score, reason="; ".join(dict.fromkeys([*why, grade.reason])), missing=missing, parts=parts
    )
