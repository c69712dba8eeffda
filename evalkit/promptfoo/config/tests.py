"""Gather a config's tests from wherever they are written, filter them, and merge in the defaults."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...engine.utils.concurrency import run_sync
from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import (
    DATA,
    FILE,
    NUMBER,
    SCRIPTS,
    YAML,
    Project,
    at,
    is_file,
    listed,
    require,
    split_reference,
    suffix_of,
)
from .csv_tests import csv_tests

MAX_CASES = 1_000_000
Placed = tuple[str, dict[str, Any]]  # where a test is written, and the test
_SHAPES: dict[str, Any] = {"vars": dict, "assert": list, "options": dict, "metadata": dict, "threshold": NUMBER}
_SHAPES |= {"providers": list, "prompts": list}
_KEYS = (*_SHAPES, "description", "provider", "providerOutput", "assertScoringFunction")
_INHERITED = ("threshold", "provider", "providers", "prompts", "assertScoringFunction")


@dataclass(frozen=True)
class Filters:
    metadata: Sequence[str] = ()
    pattern: str | None = None
    first_n: int | None = None

    def apply(self, tests: list[Placed]) -> list[Placed]:
        for condition in self.metadata:
            key, _, wanted = condition.partition("=")
            if not key or not wanted:
                raise EvalkitError(f"Write the metadata filter {condition!r} as KEY=VALUE.")
            tests = [(place, test) for place, test in tests if _has(test.get("metadata", {}).get(key), wanted)]
        if self.pattern:
            descriptions = [test.get("description") for _, test in tests]
            with at("The filter pattern is not a regular expression"):
                kept = js.call(
                    "(p, all) => all.map(text => RegExp(p).test(text) && !!text)", self.pattern, descriptions
                )
            tests = [test for test, keep in zip(tests, kept, strict=True) if keep]
        if (self.first_n or 0) < 0:
            raise EvalkitError(f"The number of tests to keep cannot be {self.first_n}.")
        return tests[: self.first_n]


def _has(value: Any, wanted: str) -> bool:
    choices = [choice.strip() for choice in wanted.split(",") if choice.strip()]
    return any(choice in js.as_string(entry) for entry in listed(value) for choice in choices)


def default_test(project: Project, given: Any) -> dict[str, Any]:
    return _checked(project, "defaultTest", project.config(given) if is_file(given) else given or {})


def gather(project: Project, config: Mapping[str, Any], default: Mapping[str, Any], filters: Filters) -> list[Placed]:
    """Gather ordinary tests, then those of scenarios. With neither, the default test runs alone."""
    given = config.get("tests")
    in_yaml = isinstance(given, str) and (suffix_of(given) in YAML or "*" in given)
    ordinary = list(_tests_in(project, [given] if in_yaml else given, "test"))
    scenarios = _with_files_read(project, config.get("scenarios"))
    if not ordinary and not scenarios:
        if isinstance(given, str) or given:
            raise EvalkitError(f"There is no test in {given}.")
        ordinary = [("defaultTest", {})]
    tests = filters.apply(ordinary)
    for number, scenario in enumerate(scenarios, 1):
        tests += _scenario_tests(project, scenario, f"scenario {number}", filters, MAX_CASES - len(tests))
    inherited = {key: default[key] for key in ("vars", "options", "metadata", *_INHERITED) if key in default}
    return [(place, _merged(inherited, test)) for place, test in tests]


def _scenario_tests(project: Project, given: Any, name: str, filters: Filters, room: int) -> list[Placed]:
    scenario = require(given, dict, name) or {}
    project.note_unknown(name, scenario, ("description", "config", "tests"))
    if filters.metadata:
        project.note(name, "a metadata filter does not apply to scenarios, as in promptfoo")
    own = list(_tests_in(project, scenario.get("tests"), f"{name}, test")) or [(name, {})]
    own = replace(filters, metadata=()).apply(own)
    if not (entries := list(_tests_in(project, scenario.get("config"), f"{name}, config"))):
        raise EvalkitError(f"{name} has no config, so none of its tests would run. Add one, such as [{{vars: {{}}}}].")
    if len(entries) * len(own) > room:
        raise EvalkitError(f"{name} takes the config past {MAX_CASES:,} tests. Split it.")
    return [(place, _merged(entry, test)) for _, entry in entries for place, test in own]


def _merged(base: Mapping[str, Any], test: Mapping[str, Any]) -> dict[str, Any]:
    joined = {key: base.get(key, {}) | test.get(key, {}) for key in ("vars", "options", "metadata")}
    return {**base, **test, **joined, "assert": base.get("assert", []) + test.get("assert", [])}


def _entries(project: Project, pattern: str) -> list[Any]:
    return [entry for reference in project.matches(pattern) for entry in listed(project.config(reference))]


def _with_files_read(project: Project, given: Any) -> list[Any]:
    return [entry for each in listed(given) for entry in (_entries(project, each) if is_file(each) else [each])]


def _tests_in(project: Project, given: Any, name: str) -> Iterator[Placed]:
    for number, entry in enumerate(listed(given), 1):
        generator = entry if isinstance(entry, dict) and "path" in entry else {"path": entry}
        if not isinstance(pattern := generator["path"], str):
            yield f"{name} {number}", _checked(project, f"{name} {number}", entry)
            continue
        if "://" in pattern and not is_file(pattern):
            raise EvalkitError(f"Tests from {pattern} are not supported. Save them as a CSV, JSON or YAML file.")
        with at("tests"):
            references = project.matches(pattern)
        for reference in references:
            # promptfoo treats a file in a list of tests differently from one that is the only value of `tests`.
            folder = os.path.dirname(split_reference(reference)[0])
            nested = isinstance(given, list) and suffix_of(reference) in (*DATA, ".jsonl")
            for row, (place, test) in enumerate(_tests_from(project, reference, generator.get("config")), 1):
                numbered = {"description": f"Row #{row}"} if suffix_of(reference) == ".csv" else {}
                yield place, numbered | _checked(project, place, test, folder, nested=nested)


def _tests_from(project: Project, reference: str, config: Any) -> Iterator[Placed]:
    path, suffix = split_reference(reference)[0], suffix_of(reference)
    if suffix == ".csv":
        return csv_tests(project, reference)
    if suffix in SCRIPTS:
        with at(path):
            script = scripts.from_file(project, reference, "generate_tests")
            arguments = [] if config is None else [project.inlined(config)]
            tests = require(run_sync(script(*arguments)), list, "its result")
    elif suffix in (*DATA, ".jsonl"):
        tests = project.config(reference)
    else:
        raise EvalkitError(f"Tests from {path} are not supported. Save them as a CSV, JSON or YAML file.")
    return ((f"{path}, test {number}", test) for number, test in enumerate(listed(tests), 1))


def _checked(project: Project, place: str, given: Any, folder: str = "", *, nested: bool = False) -> dict[str, Any]:
    with at(place):
        test = {key: value for key, value in require(given or {}, dict, "a test").items() if value is not None}
        if test and test.keys().isdisjoint(_KEYS):
            raise EvalkitError(f"a test has keys such as vars and assert, not {', '.join(test)}. Put these under vars.")
        project.note_unknown(place, test, _KEYS)
        if isinstance(test.get("vars"), str | list):
            test["vars"] = _vars_from(project, listed(test["vars"]), folder)
        if any(map(is_file, listed(test.get("assert")))):
            test["assert"] = _with_files_read(project, test["assert"])
        if nested:
            test = _as_nested(project, test, folder)
        for key in test.keys() & _SHAPES.keys():
            require(test[key], _SHAPES[key], key)
    return test


def _as_nested(project: Project, test: dict[str, Any], folder: str) -> dict[str, Any]:
    """Read each `file://` outside the vars, untrimmed, and look for a provider's script beside the test's file."""
    test = {key: value if key == "vars" else project.inlined(value) for key, value in test.items()}
    spec = test.get("provider")
    written = spec.get("id") if isinstance(spec, dict) else spec
    if isinstance(written, str) and (script := re.match(f"{FILE}|python:", written)):
        moved = script[0] + os.path.join(folder, written[script.end() :])
        test["provider"] = spec | {"id": moved} if isinstance(spec, dict) else moved
    return test


def _vars_from(project: Project, paths: list[Any], folder: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in (require(entry, str, "a file of vars") or "" for entry in paths):
        if is_file(path):
            raise EvalkitError(f"promptfoo reads no vars from {path}. Write the path without file://.")
        beside = os.path.join(folder, path)
        for entry in _entries(project, beside if project.path(beside).exists() else path):
            found |= require(entry, dict, path) or {}
    return found
