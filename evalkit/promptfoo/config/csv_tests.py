"""Read tests from a CSV file, with promptfoo's special columns and its one-cell assertions."""

import csv
import io
import os
import re
from collections.abc import Iterator
from typing import Any

from ...engine.files._file_bytes import MAX_FILE_BYTES
from ...errors import EvalkitError, join_limited
from .._config_folder import FILE, Project, at, refuse
from .._lenient_parsing import parse_yaml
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
_SPECIAL = re.compile(r"__(expected.*|prefix|suffix|description|providerOutput|metric|threshold|metadata:.+)")
_COMMA = re.compile(r"\s*(?<!\\),\s*")
_MEANT_AS_SPECIAL = re.compile("(?i)__|_(expected|description|provider|threshold|meta)")


def csv_rows(project: Project, path: str) -> Iterator[tuple[str, dict[str, str]]]:
    mark = os.environ.get("PROMPTFOO_CSV_DELIMITER", ",")
    csv.field_size_limit(MAX_FILE_BYTES)
    number, header = 0, None
    lines = io.StringIO(project.text(path).removeprefix("\ufeff"), newline="")
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=mark, strict=True), 1):
            if len(cells) < 2 and not "".join(cells).strip():
                continue
            with at(place := f"{path}, row {number}"):
                if header is None:
                    header = _header(cells, mark)
                elif len(cells) == len(header):
                    yield place, dict(zip(header, cells, strict=True))
                else:
                    raise EvalkitError(f"it has {len(cells)} cells and the header has {len(header)}")
    except (csv.Error, TypeError) as error:
        raise EvalkitError(f'{path}, row {number + 1}: {error}. Write a cell with quotes as "a ""b"" c".') from None


def _header(cells: list[str], mark: str) -> list[str]:
    names = [cell.strip() for cell in cells]
    if len(names) == 1 and (other := re.search("[;\t|]", names[0])):
        raise EvalkitError(f"the columns are split by {other[0]!r}, not by {mark!r}; set PROMPTFOO_CSV_DELIMITER")
    if not any(names) or (len(names) > 1 and not any(names[1:])):
        raise EvalkitError("the first row must name the columns; remove what is above the header")
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise EvalkitError(
            f"the column {join_limited(twice)} is there twice; number them, as in __expected1 and __expected2"
        )
    refuse([name for name in names if _MEANT_AS_SPECIAL.match(name) and not _SPECIAL.fullmatch(name)])
    return names


def csv_tests(project: Project, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, row in csv_rows(project, path):
        with at(place):
            yield place, _test(row)


def _test(row: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    metric = {"metric": row["__metric"]} if row.get("__metric") else {}
    for name, cell in row.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif not cell.strip():
            continue
        elif name.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()) | metric)
        elif name.endswith("[]"):
            test["metadata"][name[len("__metadata:") : -2]] = [
                entry.replace("\\,", ",") for entry in _COMMA.split(cell.strip())
            ]
        elif name.startswith("__metadata:"):
            test["metadata"][name.partition(":")[2]] = cell
        elif name == "__threshold":
            test["threshold"] = parse_yaml(cell, name)
        elif name != "__metric":
            test[name[2:]] = cell
    return test


def _assertion(cell: str) -> dict[str, Any]:
    if cell.startswith(FILE):
        raise EvalkitError(f"a bare {cell} is not supported; put its type first, as in javascript:{cell}")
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
