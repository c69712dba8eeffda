"""One case in one column, from its vars to its grade, as a source and a check for the runner."""

import asyncio
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..engine.data._as_check import Check, Item, Outcome, digest
from ..engine.data._reply import Reply
from ..engine.runner._model_calls import current_row
from ..engine.utils import secrets
from ..errors import EvalkitError
from . import js
from ._config_folder import require, suffix_of
from .assertions import Scene, grade_all
from .assertions.grade import PASSED, Grade, weighted_means
from .config.cases import Case
from .config.load import Column, Config
from .providers import Provider, load_provider
from .providers.response import Response
from .templates import linked, render_prompt

_UNCHECKED = Grade(True, 1, "No assertions")


@dataclass(slots=True)
class Row:
    case: Case
    column: Column
    vars: dict[str, Any]
    prompt: str = ""
    response: Response | None = None
    grade: Grade | None = None
    error: str = "not run: the run was stopped"

    @property
    def reported(self) -> Response | None:
        """Return the response for the results file. promptfoo drops it, with its cost, if a later step raised."""
        return self.response if self.response and (self.grade or self.response.fields.get("error")) else None


class Table:
    """The rows of a config by column, case and repeat. The runner fills them in through `source` and `check`."""

    def __init__(self, config: Config, items: Sequence[Item], repeats: int, skip_rubrics: bool) -> None:
        self._config, self._skip_rubrics = config, skip_rubrics
        self._index_of = {item["id"]: index for index, item in enumerate(items)}
        self._position_of = {column.name: position for position, column in enumerate(config.columns)}
        self.rows = {
            (position, index, repeat): Row(config.cases[index], column, config.cases[index].vars)
            for position, column in enumerate(config.columns)
            for index in column.providers
            for repeat in range(repeats)
        }

    def source(self, column: Column) -> Callable[[Item], Awaitable[Reply]]:
        async def answer(item: Item) -> Reply:
            row = self._current(item)
            try:
                return await self._answer(row, column.providers[self._index_of[item["id"]]])
            except Exception as error:
                row.grade, row.error = None, secrets.safe_message(error)
                raise

        called = [provider for provider in column.providers.values() if isinstance(provider, Provider)]
        models = tuple(dict.fromkeys(model for provider in called for model in provider.models))
        vars(answer).update(evalkit_models=models, prompt=column.prompt.raw)
        answer.__name__ = column.provider.name
        return answer

    async def _answer(self, row: Row, provider: Provider | str) -> Reply:
        if isinstance(provider, str):
            raise EvalkitError(provider)
        case, prompt = row.case, row.column.prompt
        template, added = await _fill(row)
        settings = {**prompt.config, **added}
        if added:
            provider = load_provider(self._config.project, provider.spec, settings | case.settings)
        about = {"raw": prompt.raw, "label": prompt.label, "config": settings | case.test["options"]}
        row.prompt = render_prompt(template, row.vars)
        context = {"vars": row.vars, "prompt": about, "test": case.test, "repeatIndex": current_row.get().repeat}
        if js.truthy(case.test.get("providerOutput")):
            free = {"cost": 0, "latencyMs": 0, "tokenUsage": {"numRequests": 0}}
            response = Response({"output": case.test["providerOutput"], **free}, Reply("", cost=0))
        else:
            response = await provider.call(row.prompt, context)
            if (delay_ms := self._config.options.get("delay")) and not response.fields["cached"]:
                await asyncio.sleep(delay_ms / 1000)
        row.response = response
        output = response.output()
        for transform in filter(None, (row.column.provider.transform, case.transform)):
            seen = {"vars": row.vars, "prompt": about, "metadata": response.fields.get("metadata", {})}
            response.fields["output"] = output = await transform(output, seen)
        return dataclasses.replace(response.reply, text=js.as_text(output))

    def check(self) -> Check:
        """Make one check for all of a test's assertions, because weights and thresholds make them one verdict."""
        rubrics = [rubric for case in self._config.cases for entry in case.assertions for rubric in entry.rubrics]
        models = tuple(dict.fromkeys(model for rubric in rubrics for model in rubric.grader.models))
        shared = repr([self._config.default.get(key) for key in ("assert", "threshold", "options")])
        return Check(self._check, "assert", settings=digest(shared), models=models)

    async def _check(self, answer: str, item: Item) -> Outcome:
        row = self._current(item)
        assert row.response
        case, fields = row.case, row.response.fields
        provider = {"label": row.column.provider.label, "config": row.column.provider.spec.get("config", {})}
        context: dict[str, Any] = {"vars": row.vars, "prompt": row.prompt, "test": case.test, "provider": provider}
        context |= {"providerResponse": fields, "metadata": fields.get("metadata")}
        threshold = case.test.get("threshold")
        scene = Scene(fields["output"], context, self._skip_rubrics)
        try:
            row.grade = await grade_all(case.assertions, threshold, scene) if case.assertions else _UNCHECKED
        except Exception as error:
            row.grade, row.error = None, secrets.safe_message(error)
            raise
        row.error = ""
        return _outcome(row.grade)

    def _current(self, item: Item) -> Row:
        costs = current_row.get()
        return self.rows[self._position_of[costs.run], self._index_of[item["id"]], costs.repeat]


async def _fill(row: Row) -> tuple[str, Mapping[str, Any]]:
    """Settle the row's vars. Returns its prompt's template, and any settings that a prompt function adds."""
    case, prompt, provider = row.case, row.column.prompt, row.column.provider
    variables, settings = dict(case.vars), dict[str, Any]()
    template = case.test["options"].get("prefix", "") + prompt.raw + case.test["options"].get("suffix", "")
    if case.transform_vars:
        changed = await case.transform_vars(variables, {"prompt": {}})
        variables |= require(changed, dict, "The result of transformVars")
    for name, script in case.var_scripts.items():
        made = await script(name, template, variables)
        if not isinstance(made, dict) or not isinstance(made.get("output"), str):
            raise EvalkitError(f"The script of the var {name!r} must return an output that is text, not {made!r:.80}.")
        variables[name] = made["output"].strip() if suffix_of(case.vars[name]) == ".py" else made["output"]
    if prompt.function:
        about = {"id": provider.id, **({"label": provider.label} if provider.label else {})}
        made = await prompt.function({"vars": variables, "provider": about, "config": prompt.config})
        if isinstance(made, dict) and "prompt" in made:
            made, settings = made["prompt"], require(made.get("config"), dict, "The prompt's config") or {}
        if not isinstance(made, str | list | dict):
            raise EvalkitError(f"The function of {prompt.name} must return text or messages, not {made!r}.")
        template = js.as_text(made)
    row.vars = linked(variables)
    return template, settings


def _outcome(grade: Grade) -> Outcome:
    """Make an outcome with a score for each metric, and for each type of assertion that has none."""
    graded = [part for part in grade.every_part() if not part.skipped]
    metrics, reasons = grade.all_metrics(), defaultdict[str, list[str]](list)
    for part in graded:
        name = part.metrics[0][0] if part.assertion.get("metric") else part.assertion["type"]
        metrics += [] if part.assertion.get("metric") else [(name, part.score, part.weight)]
        reasons[name] += [] if part.reason == PASSED else [part.reason]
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
