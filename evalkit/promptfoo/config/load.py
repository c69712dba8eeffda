"""Load a config into columns and cases, and name all that is unsupported in it before anything is called."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...engine.utils import secrets
from ...engine.utils.gc import relaxed_gc
from ...errors import EvalkitError, join_limited
from .. import js
from .._config_folder import DATA, NUMBER, Project, at, listed, require, suffix_of
from ..providers import Provider, load_provider, provider_specs
from ..templates import with_environment
from .cases import Case, cases_of, unique_names
from .prompts import Prompt, read_prompts
from .tests import Filters, default_test, gather

_SECTIONS = ("evaluateOptions", "commandLineOptions")
_READ = ("prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "env", "outputPath", *_SECTIONS)
_HARMLESS = ("description", "tags", "metadata", "sharing", "writeLatestResults", "assertionTemplates", "$schema")
_REFUSED = ("extensions", "nunjucksFilters", "basePath")
_LEFT_OUT = ("derivedMetrics", "tracing", "redteam")
_OPTIONS: dict[str, Any] = {"maxConcurrency": int, "repeat": int, "filterFirstN": int, "filterPattern": str}
_OPTIONS |= {"delay": NUMBER, "timeoutMs": NUMBER, "grader": str}
_OPTIONS |= dict.fromkeys(("cache", "showProgressBar", "progressBar", "table", "share", "write", "verbose"), bool)
_OPTIONS |= dict.fromkeys(("filterMetadata", "envPath", "output", "tableCellMaxLength", "description"), object)
_SWITCHES = "TEMPLATING JSON_AUTOESCAPE VAR_EXPANSION REF_PARSER TEMPLATE_ENV_VARS OBJECT_STRINGIFY"
_UNSUPPORTED_VARIABLES = (
    *(f"PROMPTFOO_DISABLE_{name}" for name in _SWITCHES.split()),
    "PROMPTFOO_SHORT_CIRCUIT_TEST_FAILURES",
)


@dataclass
class Column:
    """One prompt on one provider. `providers` has an entry for each case that runs here, which is text for a problem."""

    name: str
    prompt: Prompt
    provider: Provider
    providers: dict[int, Provider | str]


@dataclass
class Config:
    project: Project
    written: dict[str, Any]
    options: dict[str, Any]  # by promptfoo's names: the caller's, or else the file's
    default: dict[str, Any]
    cases: list[Case]
    columns: list[Column]


@contextlib.contextmanager
def loaded(path: str | Path | None, given: Mapping[str, Any]) -> Iterator[Config]:
    """Load the config, with its environment and its Python files in place until the block ends."""
    path = _found(Path(path or "."))
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(relaxed_gc())
        project = Project(path.parent, cleanup)
        project.set_environment(secrets.environment())
        written = require(project.data(path.name) or {}, dict, str(path))
        in_file = _options(project, written)
        env_files = listed(given.get("envPath")) or [project.folder / name for name in listed(in_file.get("envPath"))]
        for env_file in env_files:
            project.set_environment(_env_file(env_file))
        own = require(written.get("env"), dict, "env") or {}
        project.set_environment({name: with_environment(js.as_string(value)) for name, value in own.items()})
        config = project.config(path.name) or {}
        _require_supported(project, config, path.name)
        options = in_file | {key: value for key, value in given.items() if value not in (None, [], ())}
        yield _built(project, config, written, options)


def _found(path: Path) -> Path:
    if path.is_dir():
        usual = [path / f"promptfooconfig{suffix}" for suffix in (*DATA, ".js", ".cjs", ".mjs", ".ts")]
        path = next((candidate for candidate in usual if candidate.exists()), usual[0])
    if not path.exists():
        raise EvalkitError(f"There is no config {path}. Name one with -c, or run in its folder.")
    if suffix_of(path.name) not in DATA:
        raise EvalkitError(f"{path} is not supported. Write the config as YAML or JSON.")
    return path


def _env_file(path: str | Path) -> dict[str, str | None]:
    from dotenv import dotenv_values

    if not os.path.isfile(path):
        raise EvalkitError(f"There is no environment file {path}.")
    return dotenv_values(path, encoding="utf-8-sig")


def _options(project: Project, config: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for section in _SECTIONS:
        for key, value in (require(config.get(section), dict, section) or {}).items():
            if key in _OPTIONS and value is not None:
                name = "progressBar" if key == "showProgressBar" else key
                options[name] = value if _OPTIONS[key] is object else require(value, _OPTIONS[key], key)
            elif value:
                raise EvalkitError(f"{section}.{key} is not supported. Remove it.")
    return {"output": config.get("outputPath")} | options


def _require_supported(project: Project, config: Mapping[str, Any], name: str) -> None:
    switched = [key for key in _UNSUPPORTED_VARIABLES if os.environ.get(key, "").lower() not in ("", "0", "false")]
    if refused := [key for key in _REFUSED if config.get(key)] + switched:
        raise EvalkitError(
            f"{name}: {join_limited(refused)} is not supported, and every result could depend on it. Remove it."
        )
    if config.get("redteam") and not (config.get("tests") or config.get("scenarios")):
        raise EvalkitError(f"{name}: redteam is not supported, and there are no other tests. Add some under tests.")
    for key in config.keys() & _LEFT_OUT:
        project.note(name, f"{key} is not supported and is left out; no verdict depends on it")
    project.note_unknown(name, config, {*_READ, *_HARMLESS, *_REFUSED, *_LEFT_OUT, *project.references.top_keys})


def _built(project: Project, config: Mapping[str, Any], written: dict[str, Any], options: dict[str, Any]) -> Config:
    prompts = read_prompts(project, config.get("prompts"))
    if not (specs := provider_specs(project, config.get("providers") or config.get("targets"))):
        raise EvalkitError("The config has no providers. Add one, such as providers: [echo].")
    default = default_test(project, config.get("defaultTest"))
    if options.get("grader"):
        default["options"] = default.get("options", {}) | {"provider": options["grader"]}
    filters = Filters(listed(options.get("filterMetadata")), options.get("filterPattern"), options.get("filterFirstN"))
    if not (tests := gather(project, config, default, filters)):
        raise EvalkitError("The filters select no test, so nothing would be checked. Correct or remove them.")
    columns = _columns(project, prompts, specs)
    cases = cases_of(project, tests, default, len(columns))
    if not any(case.assertions or case.problem for case in cases):
        project.note("tests", "no test has an assertion, so any output passes")
    _assign(project, cases, columns)
    return Config(project, written, options, default, cases, columns)


def _columns(project: Project, prompts: Sequence[Prompt], specs: Sequence[Mapping[str, Any]]) -> list[Column]:
    columns, names = [], [(prompt.label, prompt.id) for prompt in prompts]
    for spec in specs:
        provider = load_provider(project, spec)
        with at(f"provider {provider.name}"):
            chosen = _chosen(require(spec.get("prompts"), list, "prompts"), names, "prompt")
        columns += [Column(f"{prompts[n].name} @ {provider.name}", prompts[n], provider, {}) for n in chosen]
    for column, name in zip(columns, unique_names([column.name for column in columns]), strict=True):
        column.name = name
    return columns


def _chosen(wanted: Sequence[Any] | None, names: Sequence[Sequence[str]], kind: str) -> list[int]:
    """Find the positions of the wanted entries, by full name, by the part before a colon, or by a prefix and `*`."""
    if wanted is None:
        return list(range(len(names)))
    chosen: set[int] = set()
    for pattern in map(js.as_string, wanted):
        start = pattern[:-1] if pattern.endswith("*") else f"{pattern}:"
        found = [
            n for n, own in enumerate(names) if any(name == pattern or name.startswith(start) for name in own if name)
        ]
        if not found:
            raise EvalkitError(f"there is no {kind} {pattern!r}. Use a label from the config.")
        chosen.update(found)
    return sorted(chosen)


def _assign(project: Project, cases: Sequence[Case], columns: Sequence[Column]) -> None:
    prompts = [(column.prompt.label, column.prompt.id) for column in columns]
    providers = [(column.provider.label, column.provider.id, column.provider.spec["id"]) for column in columns]
    for index, case in enumerate(cases):
        with at(case.place):
            chosen = set(_chosen(case.test.get("prompts"), prompts, "prompt"))
            chosen &= set(_chosen(case.test.get("providers"), providers, "provider"))
        for column in (columns[position] for position in sorted(chosen)):
            provider, place, problem = column.provider, case.place, case.problem
            settings = {**column.prompt.config, **case.settings}
            if column.prompt.problem:
                place, problem = column.prompt.name, column.prompt.problem
            elif not problem and (settings or "provider" in case.test):
                try:
                    provider = load_provider(project, case.test.get("provider", provider.spec), settings)
                except EvalkitError as error:
                    problem = str(error)
            if problem:
                project.note(place, f"{problem.rstrip('.')}. Rows that need it end in an error")
            column.providers[index] = f"{place}: {problem}" if problem else provider
    if not any(column.providers for column in columns):
        raise EvalkitError("No test runs on any prompt and provider. Correct the tests' providers or prompts.")
