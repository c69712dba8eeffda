"""Read tests from a CSV file, with promptfoo's special columns and its one-cell assertions."""

import csv
import io
import os
import re
from collections.abc import Iterator
from typing import Any

from ...engine.files._file_bytes import MAX_FILE_BYTES
from ...errors import EvalkitError, join_limited
from .._config_folder import FILE, JAVASCRIPT, Project, at, is_file, split_reference, suffix_of
from ..assertions.builtin import comma_separated

# Unsupported types are listed too, or a cell such as "similar: hello" would be read as text to equal.
_TYPES = """
    i?contains(?:-all|-any)? (?:is|contains)-(?:json|html|sql|xml) equals starts-with regex levenshtein word-count cost
    latency javascript python ruby (?:llm|agent|search)-rubric similar answer-relevance [bg]leu meteor rouge-[lns] pi
    classifier context-(?:faithfulness|recall|relevance) conversation-relevance factuality finish-reason g-eval webhook
    guardrails is-refusal is-valid-[a-z-]+-call model-graded-[a-z]+ moderation perplexity(?:-score)? tool-call-f1
    skill-used trajectory trace-(?:error-spans|span-count|span-duration) fn eval grade
"""
_ASSERTION = re.compile(rf"(not-)?({'|'.join(_TYPES.split())})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_OWN_THRESHOLD = re.compile(r"__config:__expected([1-9]\d*)?:threshold")
_SPECIAL = re.compile(r"__(expected.*|prefix|suffix|description|providerOutput|metric|threshold|metadata:.+|config:.*)")


def csv_rows(project: Project, reference: str) -> Iterator[tuple[str, dict[str, str]]]:
    path, mark = split_reference(reference)[0], os.environ.get("PROMPTFOO_CSV_DELIMITER", ",")
    csv.field_size_limit(MAX_FILE_BYTES)
    number, header = 0, None
    lines = io.StringIO(project.text(reference).removeprefix("\ufeff"), newline="")
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=mark, strict=True), 1):
            if len(cells) < 2 and not "".join(cells).strip():
                continue
            if header is None:
                header = _header(cells, mark)
            else:
                if len(cells) != len(header):
                    raise ValueError(f"it has {len(cells)} cells and the header has {len(header)}")
                yield f"{path}, row {number}", dict(zip(header, cells, strict=True))
    except (csv.Error, TypeError) as error:
        raise EvalkitError(f'{path}, row {number + 1}: {error}. Write a cell with quotes as "a ""b"" c".') from None
    except ValueError as error:
        raise EvalkitError(f"{path}, row {number}: {error}.") from None


def _header(cells: list[str], mark: str) -> list[str]:
    names = [cell.strip() for cell in cells]
    if len(names) == 1 and (other := re.search("[;\t|]", names[0])):
        raise ValueError(f"the columns are split by {other[0]!r}, not by {mark!r}; set PROMPTFOO_CSV_DELIMITER")
    if not any(names) or (len(names) > 1 and not any(names[1:])):
        raise ValueError("the first row must name the columns; remove what is above the header")
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(
            f"the column {join_limited(twice)} is there twice; number them, as in __expected1 and __expected2"
        )
    return names


def csv_tests(project: Project, reference: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for index, (place, row) in enumerate(csv_rows(project, reference)):
        for name in () if index else row:
            if re.match(
                "(?i)_+(expected|prefix|suffix|description|provider|metric|threshold|meta)|__", name
            ) and not _SPECIAL.fullmatch(name):
                project.note(
                    split_reference(reference)[0], f"the column {name!r} is not a special one, so it checks nothing"
                )
        with at(place):
            test = _test(row)
        yield place, test


def _test(row: dict[str, str]) -> dict[str, Any]:
    assertions = [
        _assertion(cell.strip()) for name, cell in row.items() if name.startswith("__expected") and cell.strip()
    ]
    test: dict[str, Any] = {"vars": {}, "assert": assertions, "options": {}, "metadata": {}}
    for name, cell in row.items():
        if not _SPECIAL.fullmatch(name):
            test["vars"][name] = cell
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name.startswith("__expected") or not cell.strip():
            continue
        elif name.startswith("__metadata:"):
            entries = [entry.strip().replace("\\,", ",") for entry in re.split(r"(?<!\\),", cell)]
            test["metadata"][name.partition(":")[2].removesuffix("[]")] = entries if name.endswith("[]") else cell
        elif name == "__metric":
            for assertion in assertions:
                assertion["metric"] = cell
        elif name.startswith("__config:"):
            if not (setting := _OWN_THRESHOLD.fullmatch(name)):
                raise EvalkitError(f"write the column {name!r} as __config:__expected1:threshold.")
            for assertion in assertions[int(setting[1] or 1) - 1 :][:1]:
                assertion["threshold"] = _number(cell, name)
        else:
            test[name[2:]] = _number(cell, name) if name == "__threshold" else cell
    return test


def _number(cell: str, column: str) -> float:
    if not re.fullmatch(r"\s*-?(\d+\.?\d*|\.\d+)\s*", cell, re.ASCII):
        raise EvalkitError(f"{column} must be a number such as 0.5, not {cell!r}.")
    return float(cell)


def _assertion(cell: str) -> dict[str, Any]:
    if is_file(cell) and suffix_of(cell) in JAVASCRIPT:
        return {"type": "javascript", "value": cell}
    if is_file(cell) and suffix_of(cell) == ".py":  # promptfoo runs the bare path as code; python:file://… works
        return {"type": "python", "value": cell.removeprefix(FILE)}
    found = _ASSERTION.fullmatch(cell)
    if not found or (found[2] in _ALIASES and not cell.startswith(f"{found[2]}:")):
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = found.groups()
    assertion: dict[str, Any] = {"type": (negation or "") + _ALIASES.get(kind, kind)}
    if value is not None:
        assertion["value"] = comma_separated(value) if value and kind.endswith(("-all", "-any")) else value.strip()
    if threshold or kind in ("cost", "latency", "levenshtein"):
        assertion["threshold"] = float(threshold or 0.75)
    return assertion
