"""Gather a config's tests from wherever they are written, filter them, and merge in the defaults."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ...engine.utils.concurrency import run_sync
from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import (
    DATA,
    NUMBER,
    SCRIPTS,
    YAML,
    Project,
    at,
    is_file,
    listed,
    require,
    section,
    split_reference,
    suffix_of,
)
from .csv_tests import csv_tests

MAX_CASES = 1_000_000
Placed = tuple[str, dict[str, Any]]  # where a test is written, and the test
_SHAPES: dict[str, Any] = {"vars": dict, "assert": list, "options": dict, "metadata": dict, "threshold": NUMBER}
_SHAPES["providers"] = list
_KEYS = (*_SHAPES, "description", "prompts", "provider", "providerOutput", "assertScoringFunction")
_NOT_INHERITED = ("assert", "description", "providerOutput")  # the default assertions are added later


def _with_metadata(tests: list[Placed], conditions: Any) -> list[Placed]:
    for condition in listed(conditions):
        key, _, wanted = condition.partition("=")
        if not key or not wanted:
            raise EvalkitError(f"Write the metadata filter {condition!r} as KEY=VALUE.")
        tests = [(place, test) for place, test in tests if _has(section(test, "metadata").get(key), wanted)]
    return tests


def _selected(tests: list[Placed], options: Mapping[str, Any]) -> list[Placed]:
    if pattern := options.get("filterPattern"):
        descriptions = [test.get("description") for _, test in tests]
        with at("The filter pattern is not a regular expression"):
            kept = js.call("(p, all) => all.map(text => RegExp(p).test(text) && !!text)", pattern, descriptions)
        tests = list(itertools.compress(tests, kept))
    if (first_n := options.get("filterFirstN", len(tests))) < 0:
        raise EvalkitError(f"The number of tests to keep cannot be {first_n}.")
    return tests[:first_n]


def _has(value: Any, wanted: str) -> bool:
    choices = [choice.strip() for choice in wanted.split(",") if choice.strip()]
    return any(choice in js.as_string(entry) for entry in listed(value) for choice in choices)


def default_test(project: Project, given: Any) -> dict[str, Any]:
    return _checked(project, "defaultTest", project.config(given) if is_file(given) else given or {})


def gather(
    project: Project, config: Mapping[str, Any], default: Mapping[str, Any], options: Mapping[str, Any]
) -> list[Placed]:
    """Gather ordinary tests, then those of scenarios. With neither, the default test runs alone."""
    given = config.get("tests")
    in_yaml = isinstance(given, str) and (suffix_of(given) in YAML or "*" in given)
    ordinary = list(_tests_in(project, [given] if in_yaml else given, "test"))
    scenarios = []
    for entry in listed(config.get("scenarios")):
        for scenario in map(project.config, project.matches(entry)) if is_file(entry) else [entry]:
            scenarios += listed(scenario)
    if not ordinary and not scenarios:
        if isinstance(given, str) or given:
            raise EvalkitError(f"There is no test in {given}.")
        ordinary = [("defaultTest", {})]
    tests = _selected(_with_metadata(ordinary, options.get("filterMetadata")), options)
    for number, scenario in enumerate(scenarios, 1):
        tests += _scenario_tests(project, scenario, f"scenario {number}", options, MAX_CASES - len(tests))
    inherited = {key: default[key] for key in default if key not in _NOT_INHERITED}
    return [(place, _merged(inherited, test)) for place, test in tests]


def _scenario_tests(project: Project, given: Any, name: str, options: Mapping[str, Any], room: int) -> list[Placed]:
    scenario = require(given, dict, name) or {}
    project.note_unknown(name, scenario, ("description", "config", "tests"))
    if options.get("filterMetadata"):
        project.note(name, "a metadata filter does not apply to scenarios, as in promptfoo")
    own = _selected(list(_tests_in(project, scenario.get("tests"), f"{name}, test")) or [(name, {})], options)
    if not (entries := list(_tests_in(project, scenario.get("config"), f"{name}, config"))):
        raise EvalkitError(f"{name} has no config, so none of its tests would run. Add one, such as [{{vars: {{}}}}].")
    if len(entries) * len(own) > room:
        raise EvalkitError(f"{name} takes the config past {MAX_CASES:,} tests. Split it.")
    return [(place, _merged(entry, test)) for _, entry in entries for place, test in own]


def _merged(base: Mapping[str, Any], test: Mapping[str, Any]) -> dict[str, Any]:
    joined = {key: base.get(key, {}) | test.get(key, {}) for key in ("vars", "options", "metadata")}
    return {**base, **test, **joined, "assert": base.get("assert", []) + test.get("assert", [])}


def _tests_in(project: Project, given: Any, name: str) -> Iterator[Placed]:
    for number, entry in enumerate(listed(given), 1):
        arguments = []
        if isinstance(entry, dict) and isinstance(entry.get("path"), str):  # a generator, with its config
            entry, arguments = entry["path"], [project.inlined(entry["config"])] if "config" in entry else []
        if not isinstance(entry, str):
            yield f"{name} {number}", _checked(project, f"{name} {number}", entry)
            continue
        if "://" in entry and not is_file(entry):
            raise EvalkitError(f"Tests from {entry} are not supported. Save them as a CSV, JSON or YAML file.")
        with at("tests"):
            references = project.matches(entry)
        for reference in references:
            # promptfoo treats a file in a list of tests differently from one that is the only value of `tests`.
            folder = os.path.dirname(split_reference(reference)[0])
            nested = isinstance(given, list) and suffix_of(reference) in (*DATA, ".jsonl")
            for row, (place, test) in enumerate(_tests_from(project, reference, arguments), 1):
                numbered = {"description": f"Row #{row}"} if suffix_of(reference) == ".csv" else {}
                yield place, numbered | _checked(project, place, test, folder, nested=nested)


def _tests_from(project: Project, reference: str, arguments: list[Any]) -> Iterator[Placed]:
    path, suffix = split_reference(reference)[0], suffix_of(reference)
    if suffix == ".csv":
        return csv_tests(project, path)
    if suffix in SCRIPTS:
        with at(path):
            script = scripts.from_file(project, reference, "generate_tests")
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
        if isinstance(test.get("vars"), str):
            test["vars"] = _vars_from(project, test["vars"], folder) or {}
        if nested:  # each `file://` outside the vars is read, untrimmed
            test |= {key: project.inlined(test[key]) for key in test.keys() - {"vars"}}
        for key in test.keys() & _SHAPES.keys():
            require(test[key], _SHAPES[key], key)
    return test


def _vars_from(project: Project, path: str, folder: str) -> Any:
    if is_file(path):
        raise EvalkitError(f"promptfoo reads no vars from {path}. Write the path without file://.")
    beside = os.path.join(folder, path)
    return project.config(beside if (project.folder / beside).exists() else path)
