"""The report as JUnit XML and as a workbook."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from ..engine.analysis._verdict import Verdict
from ..engine.files._xlsx import write_workbook
from ..engine.frame._run import as_run
from ..engine.store._answer_hash import HASHED, answer_hash
from ..engine.utils.markup import hiding, printable
from ..errors import shorten
from ._record import rows_of
from ._run_facts import Findings, items_of, usage
from ._test_cases import case_name, cases_of

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_CELL_CHARACTERS = 16_000  # a cell holds 32,767 UTF-16 units, and an emoji takes two


def junit(findings: Findings) -> str:
    """Write a suite for each run and a case for each item. A suite is red exactly when the gate blocks its run."""
    root = ElementTree.Element("testsuites", name="evalkit")
    root.extend(_suite(verdict, case_name(name or "evalkit")) for name, verdict in findings.named())
    for element in (root, *root):
        for total, kind in _TOTALS.items():
            element.set(total, str(len(list(element.iter(kind)))))
    del root.attrib["skipped"]  # Jenkins' schema allows it only on a suite
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _suite(verdict: Verdict, name: str) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name=name)
    for key, case in cases_of(verdict).items():
        title = "gate" if key is None else case_name(key)
        element = ElementTree.SubElement(suite, "testcase", classname=name, name=title, group=case.status)
        if case.outcome:
            ElementTree.SubElement(element, case.outcome, message=case.message).text = case.details
    return suite


def workbook(findings: Findings, path: Path) -> None:
    lines, tables = [], []
    for name, verdict in findings.named():
        comparison = verdict.comparison
        lines += [name, verdict.sentence, *verdict.reasons, *verdict.notes, usage(verdict.run)]
        if comparison:
            lines += [f"{label}: {delta} ({span})" for label, delta, span, _ in comparison.tiles()]
        table = items_of(verdict.run, comparison)
        replies = rows_of((comparison.candidate if comparison else as_run(verdict.run)).filter(HASHED))
        hashes = [answer_hash(replies[row] if row >= 0 else {"answer": ""}) for row in table["row_after"].tolist()]
        tables.append(table.assign(run=name, answer_hash=hashes))
    items = pd.concat(tables, ignore_index=True)
    items.loc[items["result"] == "ungraded", "after"] = None
    items.loc[items["status"] == "ungraded", "before"] = None
    names = ["run", "id", "status"] if len(tables) > 1 else ["id", "status"]
    headers = {"answer_before": "baseline answer", "before": "baseline pass rate"} if comparison else {}
    headers |= {"answer_after": "answer", "after": "pass rate"}
    columns = {
        headers.get(name, name): [_cell(value) for value in items[name].to_numpy(object, na_value="")]
        for name in (*names, "question", "expected", *headers, "missing", "reason")
    }
    with hiding(str):  # labels typed into the sheet find their items by id, also by one that looks like a card number
        columns["id"] = list(map(_cell, items["id"].tolist()))
    columns |= dict.fromkeys(("label", "note", "tags", "reviewer"), [""] * len(items))
    # The cell may hold the answer cut or escaped, so a label finds its answer by this.
    columns["answer_hash"] = items["answer_hash"].tolist()
    sheets: dict[str, list[Sequence[object]]] = {
        "Items": [list(columns), *zip(*columns.values(), strict=True)],
        "Verdict": [["Verdict"], *([_cell(line)] for line in lines if line)],
    }
    if findings.ranking:
        sheets["Ranking"] = [list(map(_cell, row)) for row in findings.ranking]
    write_workbook(path, sheets)


def _cell(value: object) -> object:
    return shorten(printable(value), _CELL_CHARACTERS) if value and isinstance(value, str) else value
