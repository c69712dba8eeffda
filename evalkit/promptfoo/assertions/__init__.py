"""Check a test's assertions before any call, and grade an output with them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import EvalkitError, shorten
from .. import _scripts as scripts
from .. import js
from .._config_folder import DATA, NUMBER, Project, at, is_file, listed, refuse, require, suffix_of
from ..providers import Provider
from ..templates import render, require_supported
from .builtin import MATCHERS, Matcher
from .grade import PASSED, Grade, combined, failure, script_grade
from .llm_rubric import Rubric

_SCRIPTED = ("javascript", "python")
_KEYS = {"type", "value", "config", "threshold", "weight", "provider", "rubricPrompt", "metric", "transform"}
_KEYS |= {"assert", "contextTransform", "description"}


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
        refuse(self.spec.keys() & {"normalizeUnicode"})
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
            self._read_value(project)
            self.rubric = self._rubric(project, options) if self._kind == "llm-rubric" else None
        self.parts = assertions_of(project, spec.get("assert"), place, options) if self.type == "assert-set" else []
        value = self.spec.get("value", self.spec.get("threshold", ""))
        detail = f"({', '.join(map(str, self.parts))})" if self.parts else " ".join(str(value).split())
        self._title = shorten(f"{self.type} {detail}".strip(), 120)
        self.graders: list[Provider] = [self.rubric.grader] if self.rubric else graders_of(self.parts)

    def _rubric(self, project: Project, options: Mapping[str, Any]) -> Rubric:
        grader, prompt = (self.spec.get(key) or options.get(key) for key in ("provider", "rubricPrompt"))
        if not self._value and not prompt:
            raise EvalkitError("it needs a rubric as its value")
        return Rubric(project, grader, prompt)

    def _read_value(self, project: Project) -> None:
        self._value: Any = self.spec.get("value", js.UNDEFINED)
        self._script: scripts.Script | None = None
        self._matcher: Matcher | None = None
        self._is_template = False
        if self._kind in _SCRIPTED and is_file(self._value) and suffix_of(self._value) != ".txt":
            self._script = scripts.from_file(project, self._value, "get_assert")
            return
        if is_file(self._value):  # what a file holds is not a template
            self._value = _loaded(project, self._value)
        else:
            texts = [entry for entry in listed(self._value) if isinstance(entry, str)]
            refuse(list(filter(is_file, texts)))
            require_supported(texts)
            self._is_template = "{" in "".join(texts)
        if self._kind in _SCRIPTED and not isinstance(self._value, str):
            raise EvalkitError("it needs code as its value")
        if self._kind == "javascript":
            scripts.require_portable(self._value)
        if self._kind in MATCHERS and not self._is_template:
            self._matcher = MATCHERS[self._kind](self._value, self._threshold)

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
        if self._is_template:
            value = _rendered(value, context["vars"])
        if self._kind in _SCRIPTED:
            return await self._run_script(value, output, context)
        text = js.as_text(output)
        if self.rubric:
            return await self.rubric.grade(text, value, context["vars"], self._threshold, self._negated)
        return self._match(value, text, context["providerResponse"])

    async def _run_script(self, code: Any, output: Any, context: Mapping[str, Any]) -> Grade:
        python = self._kind == "python"
        if self._script:
            result = await self._script(output, context)
        else:
            script = scripts.inline_python(code) if python else scripts.assertion_javascript(code)
            # Copying the context takes longer than most scripts, so it is passed only if the code names it.
            result = await script(output, context if "context" in code else None)
        return script_grade(self._title, result, self._threshold, negated=self._negated, python=python)

    def _match(self, value: Any, text: str, response: Mapping[str, Any]) -> Grade:
        matcher = self._matcher or MATCHERS[self._kind](value, self._threshold)
        holds, expected = matcher(text, response)
        if holds != self._negated:
            return Grade(True, 1, PASSED)
        return failure(f"Expected the output {'not ' if self._negated else ''}to {expected}")

    def __str__(self) -> str:
        return self._title


def _rendered(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [render(entry, variables) if isinstance(entry, str) else entry for entry in value]
    return render(value, variables)


def _for_transform(context: Mapping[str, Any]) -> dict[str, Any]:
    metadata = context["providerResponse"].get("metadata", {})
    return {"vars": context["vars"], "prompt": {"label": context["prompt"]}, "metadata": metadata}


def _loaded(project: Project, reference: str) -> Any:
    if suffix_of(reference) not in (*DATA, ".txt"):
        raise EvalkitError(f"{reference} is not supported as a value; use .txt, .json or .yaml")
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


def graders_of(assertions: Sequence[Assertion]) -> list[Provider]:
    return [grader for assertion in assertions for grader in assertion.graders]


async def grade_all(
    assertions: Sequence[Assertion], threshold: float | None, scene: Scene, settled: bool = False
) -> Grade:
    """Grade rubrics last, so that none is paid for in a row that ends in an error or, if asked, has already failed."""
    grades: dict[int, Grade] = {}
    if threshold is not None and scene.skip_rubrics:  # a rubric's score could still lift the total over it
        scene = replace(scene, skip_rubrics=False)
    for index in sorted(range(len(assertions)), key=lambda index: bool(assertions[index].graders)):
        grades[index] = grade = await assertions[index].grade(scene, settled)
        cheap_failure = not grade.ok and not assertions[index].graders
        settled = settled or (scene.skip_rubrics and cheap_failure)
    return combined([grades[index] for index in range(len(assertions))], threshold)
