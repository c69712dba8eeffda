"""Read a config's prompts, from its own text and from files."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import DATA, SCRIPTS, Project, at, is_file, listed, require, split_reference, suffix_of
from .._lenient_parsing import parse_yaml
from ..templates import require_prompt
from .csv_tests import csv_rows

_TEXT = (".txt", ".md", ".j2")
_SUFFIXES = (*_TEXT, *DATA, *SCRIPTS, ".jsonl", ".csv")
_ELSEWHERE = re.compile(r"(portkey|langfuse|helicone)://|exec:")


@dataclass
class Prompt:
    raw: str
    label: str  # as promptfoo reports it, which often holds the text
    name: str  # stays the same when the text is edited
    id: str = ""
    config: Mapping[str, Any] = field(default_factory=dict)
    function: scripts.Script | None = None
    problem: str = ""


def read_prompts(project: Project, given: Any) -> list[Prompt]:
    if isinstance(given, dict):
        given = [{"id": source, "label": label} for source, label in given.items()]
    prompts = []
    for number, entry in enumerate(listed(given) or ["{{prompt}}"], 1):
        with at(f"prompt {number}"):
            spec = {"raw": entry} if isinstance(entry, str) else require(entry, dict, "a prompt") or {}
            project.note_unknown(f"prompt {number}", spec, ("id", "raw", "label", "config"))
            found = list(_prompts_in(project, spec, f"prompt {number}"))
            if not found:
                raise EvalkitError("there is no prompt in it")
            for part, prompt in enumerate(found, 1):
                prompt.id, prompt.config = spec.get("id") or "", require(spec.get("config"), dict, "config") or {}
                if sum(other.name.split(" #")[0] == prompt.name for other in found) > 1:
                    prompt.name += f" #{part}"
        prompts += found
    for prompt in prompts:
        try:
            require_prompt("" if prompt.function else prompt.raw)
        except EvalkitError as error:
            prompt.problem = str(error)
    return prompts


def _prompts_in(project: Project, spec: Mapping[str, Any], name: str) -> Iterator[Prompt]:
    source, label = require(spec.get("raw") or spec.get("id"), str, "a prompt"), js.as_string(spec.get("label") or "")
    if not source:
        return
    if _ELSEWHERE.match(source):
        raise EvalkitError(f"{source} is not supported; put the prompt in a file")
    references = []
    if is_file(source) or (suffix_of(source) in _SUFFIXES and not re.search(r"[\s{]", source)):
        references = project.matches(source)
    elif suffix_of(source) in _SUFFIXES and "\n" not in source:
        with contextlib.suppress(EvalkitError):
            references = project.matches(source)
    if not references:
        yield Prompt(source, label or source, label or name)
    for reference in references:
        yield from _from_file(project, reference, label)


def _from_file(project: Project, reference: str, label: str) -> Iterator[Prompt]:
    path, function = split_reference(reference)
    suffix, text, path = suffix_of(reference), project.text(reference), os.path.normpath(path)
    if suffix == ".py" and not function:
        raise EvalkitError(f"name the function that builds the prompt, as in file://{path}:NAME")
    if suffix in SCRIPTS:
        name = label or (f"{path}:{function}" if function else path)
        yield Prompt(text, name, name, function=scripts.from_file(project, reference, function))
    elif suffix == ".txt":
        yield from _from_txt(text, path, label)
    elif suffix == ".jsonl":
        yield from _from_jsonl(text, label or path)
    elif suffix == ".csv":
        yield from _from_csv(project, reference, path, label)
    elif suffix in _SUFFIXES:
        text = _as_json(project, text, path) if suffix in DATA else text
        yield Prompt(text, label or f"{path}: {text if suffix in DATA else text[:50] + '...'}", label or path)
    else:
        raise EvalkitError(f"{path} is not supported as a prompt; use one of {', '.join(_SUFFIXES)}")


def _from_txt(text: str, path: str, label: str) -> Iterator[Prompt]:
    separator = re.escape(os.environ.get("PROMPTFOO_PROMPT_SEPARATOR", "---"))
    for part in re.split(rf"(?m)^[^\S\n]*{separator}[^\S\n]*$", text.replace("\r\n", "\n")):
        if raw := part.strip(js.SPACES):
            yield Prompt(raw, f"{label}: {path}: {raw}" if label else f"{path}: {raw}", label or path)


def _from_jsonl(text: str, name: str) -> list[Prompt]:
    lines = list(filter(None, re.split(r"\r?\n", text)))
    return [Prompt(line, f"{name}: {line}" if len(lines) > 1 else name, name) for line in lines]


def _from_csv(project: Project, reference: str, path: str, label: str) -> Iterator[Prompt]:
    for place, row in csv_rows(project, reference):
        if "prompt" not in row:
            raise EvalkitError(f"{place}: a CSV file of prompts needs a column named prompt")
        yield Prompt(row["prompt"], row.get("label") or label or row["prompt"], row.get("label") or label or path)


def _as_json(project: Project, text: str, path: str) -> str:
    """Write a chat file as JSON. One that is only valid once its tags are filled stays as it is."""
    try:
        data = js.parse(text) if path.lower().endswith(".json") else parse_yaml(text, path)
    except EvalkitError:
        data = js.UNDEFINED
    return text if data is js.UNDEFINED else js.stringify(project.inlined(data))
