"""Read a config's prompts, from its own text and from files."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import DATA, SCRIPTS, Project, at, is_file, listed, refuse, require, split_reference, suffix_of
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
    function: scripts.Script | None = None
    problem: str = ""


def read_prompts(project: Project, given: Any) -> list[Prompt]:
    prompts = []
    for number, entry in enumerate(listed(given) or ["{{prompt}}"], 1):
        with at(place := f"prompt {number}"):
            spec = {"raw": entry} if isinstance(entry, str) else require(entry, dict, "a prompt") or {}
            refuse(spec.keys() - {"id", "raw", "label"})
            if not (found := list(_prompts_in(project, spec, place))):
                raise EvalkitError("there is no prompt in it")
        uses = Counter(prompt.name for prompt in found)
        for part, prompt in enumerate(found, 1):
            if uses[prompt.name] > 1:
                prompt.name += f" #{part}"
            try:
                require_prompt("" if prompt.function else prompt.raw)
            except EvalkitError as error:
                prompt.problem = project.problem(prompt.name, error)
        prompts += found
    return prompts


def _prompts_in(project: Project, spec: Mapping[str, Any], name: str) -> Iterator[Prompt]:
    source, label = require(spec.get("raw") or spec.get("id"), str, "a prompt"), js.as_string(spec.get("label") or "")
    if not source:
        return
    if _ELSEWHERE.match(source):
        raise EvalkitError(f"{source} is not supported; put the prompt in a file")
    if is_file(source) or _is_path(project, source):
        for reference in project.matches(source):
            yield from _from_file(project, reference, label)
    else:
        yield Prompt(source, label or source, label or name)


def _is_path(project: Project, source: str) -> bool:
    """Tell whether a prompt names a file. One with a space or a tag in it does so only if the file is there."""
    if suffix_of(source) not in _SUFFIXES:
        return False
    return not re.search(r"\s|\{[{%]", source) or bool(glob.glob(split_reference(source)[0], root_dir=project.folder))


def _from_file(project: Project, reference: str, label: str) -> Iterator[Prompt]:
    path, function = split_reference(reference)
    suffix, text, path = suffix_of(reference), project.text(reference), os.path.normpath(path)
    name = label or (f"{path}:{function}" if function else path)
    if suffix in SCRIPTS:
        yield Prompt(text, name, name, function=scripts.from_file(project, reference, function))
    elif suffix == ".txt":
        yield from _from_txt(text, path, label)
    elif suffix == ".jsonl":
        lines = re.findall(r"[^\r\n]+", text)
        for line in lines:
            yield Prompt(line, f"{name}: {line}" if len(lines) > 1 else name, name)
    elif suffix == ".csv":
        for place, row in csv_rows(project, path):
            if "prompt" not in row:
                raise EvalkitError(f"{place}: a CSV file of prompts needs a column named prompt")
            yield Prompt(row["prompt"], row.get("label") or label or row["prompt"], row.get("label") or name)
    elif suffix in _TEXT:
        yield Prompt(text, label or f"{path}: {text[:50]}...", name)
    elif suffix in DATA:
        chat = _as_json(project, text, path)
        yield Prompt(chat, label or f"{path}: {chat}", name)
    else:
        raise EvalkitError(f"{path} is not supported as a prompt; use text, YAML, JSON, JSONL, CSV or a script")


def _from_txt(text: str, path: str, label: str) -> Iterator[Prompt]:
    for part in re.split(r"(?m)^[^\S\n]*---[^\S\n]*$", text.replace("\r\n", "\n")):
        if raw := part.strip(js.SPACES):
            yield Prompt(raw, f"{label}: {path}: {raw}" if label else f"{path}: {raw}", label or path)


def _as_json(project: Project, text: str, path: str) -> str:
    """Write a chat file as JSON. One that is only valid once its tags are filled stays as it is."""
    try:
        data = js.parse(text) if path.lower().endswith(".json") else parse_yaml(text, path)
    except EvalkitError:
        data = js.UNDEFINED
    return text if data is js.UNDEFINED else js.stringify(project.inlined(data))
