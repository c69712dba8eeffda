"""Check a test's assertions before any call, and grade an output with them."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import EvalkitError, shorten
from .. import _scripts as scripts
from .. import js
from .._config_folder import DATA, NUMBER, SCRIPTS, Project, at, is_file, listed, require, suffix_of
from ..templates import render, require_supported
from .builtin import MATCHERS, Matcher
from .grade import PASSED, Grade, combined, failure, script_grade
from .llm_rubric import Rubric

_NORMALIZED = re.compile(r"equals|i?contains(-all|-any)?")
_SCRIPTED = ("javascript", "python")
_KEYS = {"type", "value", "config", "threshold", "weight", "provider", "rubricPrompt", "metric", "transform"}
_KEYS |= {"normalizeUnicode", "assert", "contextTransform", "description"}


@dataclass(slots=True)
class Scene:
    """What an assertion may look at. `context` is what a script gets."""

    output: Any
    context: dict[str, Any]
    skip_rubrics: bool = False


class Assertion:
    """One assertion or assert-set. Building it raises for whatever is unsupported or malformed."""

    def __init__(self, project: Project, spec: Any, place: str, options: Mapping[str, Any]) -> None:
        self.spec: dict[str, Any] = require(spec, dict, "an assertion") or {}
        project.note_unknown(place, self.spec, _KEYS)
        self.type: str = require(self.spec.get("type"), str, "an assertion's type") or ""
        self._kind, self._negated = self.type.removeprefix("not-"), self.type.startswith("not-")
        if self._kind not in MATCHERS and self._kind not in (*_SCRIPTED, "llm-rubric") and self.type != "assert-set":
            raise EvalkitError(f"the assertion type {self.type!r} is not supported")
        with at(self.type):
            self._threshold = require(spec.get("threshold"), NUMBER, "threshold")
            self._weight = 1 if spec.get("weight") is None else require(spec["weight"], NUMBER, "weight")
            self._transform = scripts.transform(project, spec.get("transform"))
            require_supported(require(spec.get("metric"), str, "metric"))
            self._form: Any = "NFC" if (form := spec.get("normalizeUnicode")) is True else form
            if self._form and self._form not in ("NFC", "NFD", "NFKC", "NFKD"):
                raise EvalkitError("normalizeUnicode must be true, NFC, NFD, NFKC or NFKD")
            self._read_value(project, place)
            self.rubric = self._rubric(project, options) if self._kind == "llm-rubric" else None
        self.parts = assertions_of(project, spec.get("assert"), place, options) if self.type == "assert-set" else []
        value = self.spec.get("value", self.spec.get("threshold", ""))
        detail = f"({', '.join(map(str, self.parts))})" if self.parts else " ".join(str(value).split())
        self._title = shorten(f"{self.type} {detail}".strip(), 120)
        self.rubrics: list[Rubric] = [self.rubric] if self.rubric else [r for part in self.parts for r in part.rubrics]

    def _rubric(self, project: Project, options: Mapping[str, Any]) -> Rubric:
        grader, prompt = (self.spec.get(key) or options.get(key) for key in ("provider", "rubricPrompt"))
        rubric = Rubric(project, grader, prompt)
        if not self._value and not self._script and not prompt:
            raise EvalkitError("it needs a rubric as its value")
        return rubric

    def _read_value(self, project: Project, place: str) -> None:
        self._value: Any = self.spec.get("value", js.UNDEFINED)
        self._script: scripts.Script | None = None
        self._matcher: Matcher | None = None
        self._templates: set[int] = set()  # positions in a list value, or 0 for a string
        suffix = suffix_of(self._value) if is_file(self._value) else None
        if suffix in SCRIPTS or (self._kind in _SCRIPTED and suffix not in (None, ".txt")):
            self._script = scripts.from_file(project, self._value, "get_assert")
            return
        entries = listed(self._value)
        self._templates = {n for n, entry in enumerate(entries) if isinstance(entry, str) and "{" in entry}
        require_supported([entries[n] for n in self._templates])
        if any(map(is_file, entries)):
            entries = [_loaded(project, entry) if is_file(entry) else entry for entry in entries]
            self._value = entries if isinstance(self._value, list) else entries[0]
        if self._kind == "javascript" and isinstance(self._value, str):
            scripts.require_portable(self._value)
        if self._kind in MATCHERS and not self._templates:
            self._matcher = self._matcher_for(self._value)

    def _matcher_for(self, value: Any) -> Matcher:
        return MATCHERS[self._kind](self._normal(value), self._threshold)

    def _normal(self, value: Any) -> Any:
        if not self._form or not _NORMALIZED.fullmatch(self._kind):
            return value
        if isinstance(value, list):
            return list(map(self._normal, value))
        return unicodedata.normalize(self._form, value) if isinstance(value, str) else value

    async def grade(self, scene: Scene, settled: bool = False) -> Grade:
        """Grade the output. With `settled` the test has failed already, so a rubric need not be paid for."""
        if self.type == "assert-set":
            grade = await grade_all(self.parts, self._threshold, scene, settled)
        elif settled and self.rubric:
            grade = Grade(False, 0, "Skipped, as a cheaper assertion failed", skipped=True)
        else:
            try:
                grade = await self._judge(scene)
            except js.Thrown as error:
                grade = failure(f"{self.type} threw {error}")
            grade.ok = grade.ok or self._weight == 0
        grade.assertion, grade.weight = self.spec, self._weight
        grade.metrics = [(name, score, self._weight) for name, score, _ in grade.metrics]
        if (metric := self.spec.get("metric")) and not grade.skipped:
            grade.metrics.insert(0, (render(metric, scene.context["vars"]), grade.score, self._weight))
        return grade

    async def _judge(self, scene: Scene) -> Grade:
        output, context, value = scene.output, scene.context, self._value
        if self._transform:
            output = await self._transform(output, _for_transform(context))
        if "config" in self.spec:
            context = context | {"config": self.spec["config"]}
        if self._templates:
            filled = [
                render(entry, context["vars"]) if n in self._templates else entry
                for n, entry in enumerate(listed(value))
            ]
            value = filled if isinstance(value, list) else filled[0]
        if self._kind in _SCRIPTED:
            return await self._run_script(value, output, context)
        if self._script:
            value = await self._script(output, context)
        text = js.as_text(output)
        if self.rubric:
            return await self.rubric.grade(text, value, context["vars"], self._threshold, self._negated)
        return self._match(value, text, context["providerResponse"])

    async def _run_script(self, code: Any, output: Any, context: Mapping[str, Any]) -> Grade:
        python = self._kind == "python"
        if self._script:
            result = await self._script(output, context)
        elif isinstance(code, str):
            script = scripts.inline_python(code) if python else scripts.assertion_javascript(code)
            # Copying the context takes longer than most scripts, so it is passed only if the code names it.
            result = await script(output, context if "context" in code else None)
        else:
            return failure(f"{self.type} needs code as its value")
        return script_grade(self._title, result, self._threshold, negated=self._negated, python=python)

    def _match(self, value: Any, text: str, response: Mapping[str, Any]) -> Grade:
        try:
            holds, expected = (self._matcher or self._matcher_for(value))(self._normal(text), response)
        except js.Thrown:
            raise
        except EvalkitError as error:
            raise EvalkitError(f"{self.type}: {error}") from None
        if holds != self._negated:
            return Grade(True, 1, PASSED)
        return failure(f"Expected the output {'not ' if self._negated else ''}to {expected}")

    def __str__(self) -> str:
        return self._title


def _for_transform(context: Mapping[str, Any]) -> dict[str, Any]:
    metadata = context["providerResponse"].get("metadata", {})
    return {"vars": context["vars"], "prompt": {"label": context["prompt"]}, "metadata": metadata}


def _loaded(project: Project, reference: str) -> Any:
    if suffix_of(reference) not in (*DATA, ".txt"):
        raise EvalkitError(f"{reference} is not supported as a value; use .txt, .json, .yaml, .js or .py")
    return project.data(reference) if suffix_of(reference) in DATA else project.text(reference).strip(js.SPACES)


def assertions_of(project: Project, specs: Any, place: str, options: Mapping[str, Any]) -> list[Assertion]:
    """Build the assertions. Their problems are raised together, so that one run names them all."""
    made, problems = [], []
    for spec in require(specs, list, "assert") or ():
        key = (repr(spec), repr(options.get("provider")), repr(options.get("rubricPrompt")))
        try:
            made.append(project.once(key, functools.partial(Assertion, project, spec, place, options)))
        except EvalkitError as error:
            problems.append(str(error).rstrip("."))
    if problems:
        raise EvalkitError("; ".join(problems))
    return made


async def grade_all(
    assertions: Sequence[Assertion], threshold: float | None, scene: Scene, settled: bool = False
) -> Grade:
    """Grade rubrics last, so that none is paid for in a row that ends in an error or, if asked, has already failed."""
    grades: dict[int, Grade] = {}
    if threshold is not None and scene.skip_rubrics:  # a rubric's score could still lift the total over it
        scene = replace(scene, skip_rubrics=False)
    for index in sorted(range(len(assertions)), key=lambda index: bool(assertions[index].rubrics)):
        grades[index] = grade = await assertions[index].grade(scene, settled)
        cheap_failure = not grade.ok and not assertions[index].rubrics
        settled = settled or (scene.skip_rubrics and cheap_failure)
    return combined([grades[index] for index in range(len(assertions))], threshold)
