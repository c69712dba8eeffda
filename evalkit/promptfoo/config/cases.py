"""Expand tests into cases, one for each combination of vars, and give each case an item of an eval set."""

import functools
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...engine.data._as_check import Item, digest
from ...engine.data._item import CORE_KEYS, likely_typo_of
from ...engine.runner._options import require_room
from ...engine.utils.validate import require_at_most
from ...errors import EvalkitError
from .. import _scripts as scripts
from .. import js
from .._config_folder import YAML, Project, at, is_file, refuse, require, suffix_of
from ..assertions import Assertion, assertions_of
from ..templates import each_string, linked, require_supported, require_vars
from .tests import MAX_CASES, Placed

_OPTIONS = {"prefix", "suffix", "transform", "postprocess", "transformVars", "provider", "rubricPrompt", "factuality"}
_OPTIONS |= {"disableVarExpansion", "disableConversationVar", "disableDefaultAsserts"}
_REFUSED = {"provider", "prompts", "assertScoringFunction"}
_NOT_TEXT = re.compile(
    r"\.(py|[cm]?[jt]s|pdf|png|jpe?g|gif|bmp|webp|svg|tiff?|avif|heic|ico|mp[34]|wav|ogg|flac|m4a|aac|mov|avi|webm|mkv)"
)
_canonical = json.JSONEncoder(sort_keys=True, default=str).encode


@dataclass(slots=True)
class Case:
    """With a `problem`, every row of the case is an error and nothing is called for it."""

    place: str
    number: int  # of its test
    test: dict[str, Any]  # with this combination of vars, as they are written
    vars: dict[str, Any]  # with their files read
    assertions: Sequence[Assertion] = ()
    inherited: int = 0  # how many of the assertions come from defaultTest
    transform: scripts.Script | None = None
    transform_vars: scripts.Script | None = None
    problem: str = ""


def cases_of(project: Project, tests: Sequence[Placed], default: Mapping[str, Any], columns: int) -> list[Case]:
    expansions, size = [], 0
    for place, test in tests:  # counted first, so that a refusal is quick
        with at(place):
            expansions.append({name: _choices(project, value, test["options"]) for name, value in test["vars"].items()})
            size += math.prod(map(len, expansions[-1].values()))
            require_at_most(size, MAX_CASES, "tests from expanding the vars", "Set options.disableVarExpansion.")
    require_room(size * columns)
    cases = []
    for number, ((place, test), choices) in enumerate(zip(tests, expansions, strict=True)):
        for values in itertools.product(*choices.values()):
            variables = dict(zip(choices, values, strict=True))
            cases.append(case := Case(place, number, test | {"vars": variables}, dict(variables)))
            try:
                _prepare(project, case, default)
            except EvalkitError as error:
                case.problem = project.problem(place, error)
    return cases


def _choices(project: Project, value: Any, options: Mapping[str, Any]) -> list[Any]:
    if options.get("disableVarExpansion"):
        return [value]
    if is_file(value):
        return project.matches(value)
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _prepare(project: Project, case: Case, default: Mapping[str, Any]) -> None:
    test, options = case.test, case.test["options"]
    inherited = [] if options.get("disableDefaultAsserts") else default.get("assert", [])
    test["assert"], case.inherited = inherited + test["assert"], len(inherited)
    _read_files(project, case)
    refuse(test.keys() & _REFUSED or options.keys() - _OPTIONS)
    require_supported([require(options.get(key), str, key) for key in ("prefix", "suffix")])
    require_vars(linked(case.vars))
    case.transform = scripts.transform(project, options.get("transform") or options.get("postprocess"))
    case.transform_vars = scripts.transform(project, options.get("transformVars"), "vars")
    case.assertions = assertions_of(project, test["assert"], case.place, options)


def _read_files(project: Project, case: Case) -> None:
    for name, value in case.vars.items():
        if not is_file(value):
            each_string(value, _refuse_file)
        elif _NOT_TEXT.fullmatch(suffix := suffix_of(value)):
            raise EvalkitError(f"{value} is not supported as a var; use a text file")
        elif suffix in YAML:
            case.vars[name] = js.stringify(project.data(value))
        else:
            case.vars[name] = project.text(value).strip(js.SPACES)


def _refuse_file(text: str) -> None:
    if is_file(text):
        raise EvalkitError(
            f"{text} inside a var is not supported, as promptfoo sends its path; make it a var of its own"
        )


def items_of(cases: Sequence[Case]) -> list[Item]:
    """Make items that hold nothing of the prompt, the provider or the order, so that any two runs pair up."""
    inputs = [_canonical(case.test["vars"]) for case in cases]
    checks = [digest(_canonical([case.test["assert"][case.inherited :], case.test.get("threshold")])) for case in cases]
    ids = [_title(case.test) or f"t-{digest(text)}" for case, text in zip(cases, inputs, strict=True)]
    for details in (list(map(digest, inputs)), checks):
        uses = Counter(ids)
        ids = [
            key if uses[key] == 1 or key.endswith(more) else f"{key}-{more}"
            for key, more in zip(ids, details, strict=True)
        ]
    items = []
    for case, key, checked in zip(cases, unique_names(ids), checks, strict=True):
        shown = {name: js.as_text(value) for name, value in sorted(case.vars.items())}
        question = "\n".join(f"{name}: {text}" if len(shown) > 1 else text for name, text in shown.items())
        expected = "; ".join(map(str, case.assertions[case.inherited :]))
        item = {"id": key, "question": question, "expected": expected, "rubric": checked}
        items.append(item | dict(_columns(case)))
    return items


def unique_names(names: Sequence[str]) -> Iterator[str]:
    """Make the second use of a name "name (2)", and so on."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield f"{name} ({seen[name]})" if seen[name] > 1 else name


def _title(test: Mapping[str, Any]) -> str:
    description = js.as_string(test.get("description") or "")
    return "" if re.fullmatch(r"Row #\d+", description) else description


def _columns(case: Case) -> Iterator[tuple[str, Any]]:
    """Yield vars and metadata, under names that the kit cannot take for its own keys."""
    for prefix, fields in (("var", case.vars), ("metadata", case.test["metadata"])):
        for name, value in fields.items():
            taken = _is_reserved(name) or (prefix == "var" and name in case.test["metadata"])
            yield f"{prefix}_{name}" if taken else name, value


@functools.lru_cache(maxsize=1024)
def _is_reserved(name: str) -> bool:
    return name in (*CORE_KEYS, "input", "expected_output", "metadata", "image") or bool(likely_typo_of(name))
