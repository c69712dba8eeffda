"""Load a config into columns and cases, and name all that is unsupported in it before anything is called."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...engine.utils import secrets
from ...engine.utils.gc import relaxed_gc
from ...errors import EvalkitError, join_limited
from .. import js
from .._config_folder import DATA, NUMBER, Project, listed, require, section, suffix_of
from ..providers import Provider, load_providers
from ..templates import with_environment
from .cases import Case, cases_of, unique_names
from .prompts import Prompt, read_prompts
from .tests import default_test, gather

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
    "PROMPTFOO_PROMPT_SEPARATOR",
    "OPENAI_MAX_TOKENS",
    "OPENAI_TEMPERATURE",
    "ANTHROPIC_MAX_TOKENS",
    "ANTHROPIC_TEMPERATURE",
)


@dataclass
class Column:
    """One prompt on one provider, with the indexes of the cases that run there."""

    position: int
    name: str
    prompt: Prompt
    provider: Provider
    cases: list[int]


@dataclass
class Config:
    project: Project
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
        in_file = _options(written)
        for env_file in listed(given.get("envPath")) or map(project.folder.joinpath, listed(in_file.get("envPath"))):
            project.set_environment(_env_file(env_file))
        own = section(written, "env")
        project.set_environment({name: with_environment(js.as_string(value)) for name, value in own.items()})
        config = project.config(path.name) or {}
        _require_supported(project, config, path.name)
        options = in_file | {key: value for key, value in given.items() if value not in (None, [], ())}
        yield _built(project, config, options)


def _found(path: Path) -> Path:
    if path.is_dir():
        usual = (path / f"promptfooconfig{suffix}" for suffix in DATA)
        path = next(filter(Path.exists, usual), path / "promptfooconfig.yaml")
    if not path.exists():
        raise EvalkitError(f"There is no config {path}. Name a YAML or JSON one with -c, or run in its folder.")
    if suffix_of(path.name) not in DATA:
        raise EvalkitError(f"{path} is not supported. Write the config as YAML or JSON.")
    return path


def _env_file(path: str | Path) -> dict[str, str | None]:
    from dotenv import dotenv_values

    if not os.path.isfile(path):
        raise EvalkitError(f"There is no environment file {path}.")
    return dotenv_values(path, encoding="utf-8-sig")


def _options(config: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for part in _SECTIONS:
        for key, value in section(config, part).items():
            if key in _OPTIONS and value is not None:
                name = "progressBar" if key == "showProgressBar" else key
                options[name] = value if _OPTIONS[key] is object else require(value, _OPTIONS[key], key)
            elif value:
                raise EvalkitError(f"{part}.{key} is not supported. Remove it.")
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


def _built(project: Project, config: Mapping[str, Any], options: dict[str, Any]) -> Config:
    prompts = read_prompts(project, config.get("prompts"))
    if not (providers := load_providers(project, config.get("providers") or config.get("targets"))):
        raise EvalkitError("The config has no providers. Add one, such as providers: [echo].")
    default = default_test(project, config.get("defaultTest"))
    if options.get("grader"):
        default["options"] = default.get("options", {}) | {"provider": options["grader"]}
    if not (tests := gather(project, config, default, options)):
        raise EvalkitError("The filters select no test, so nothing would be checked. Correct or remove them.")
    cases = cases_of(project, tests, default, len(prompts) * len(providers))
    if not any(case.assertions or case.problem for case in cases):
        project.note("tests", "no test has an assertion, so any output passes")
    return Config(project, options, default, cases, _columns(prompts, providers, cases))


def _columns(prompts: Sequence[Prompt], providers: Sequence[Provider], cases: Sequence[Case]) -> list[Column]:
    chosen = [_chosen(case, providers) for case in cases]
    pairs = list(itertools.product(providers, prompts))
    names = unique_names([f"{prompt.name} @ {provider.name}" for provider, prompt in pairs])
    columns: list[Column] = []
    for name, (provider, prompt) in zip(names, pairs, strict=True):
        indexes = [index for index, own in enumerate(chosen) if provider in own]
        columns.append(Column(len(columns), name, prompt, provider, indexes))
    return columns


def _chosen(case: Case, providers: Collection[Provider]) -> Collection[Provider]:
    """Find the providers that a test names, if it names any."""
    if "providers" not in case.test:
        return providers
    chosen = set()
    for pattern in map(js.as_string, case.test["providers"] or [""]):
        if not (found := [provider for provider in providers if provider.answers_to(pattern)]):
            raise EvalkitError(f"{case.place}: there is no provider {pattern!r}. Use a label from the config.")
        chosen.update(found)
    return chosen
