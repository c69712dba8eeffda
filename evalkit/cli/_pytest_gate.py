"""`pytest --evalkit`: run the gate once, before the first test, and show its verdict as a test for each item.

Under xdist the controller runs the gate, and the workers only read its cases from a file.
"""

import contextlib
import functools
import io
import json
import os
import tempfile
import traceback
import warnings
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import typer
from typer.main import get_command

from ..engine.runner._scheduler import crashes
from ..engine.utils import secrets
from ..errors import EvalkitError
from ..reports._run_facts import name_of
from ..reports._test_cases import Case, case_name, cases_of
from ..reports._text import public
from ._command import RunCommand
from ._explain import explain
from ._flags import with_flag_groups
from ._project import Project
from ._run_command import GateRun

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_TRACEBACK_CHARACTERS = 50_000


class PytestGate:
    """The hooks of a session that has the flag."""

    def __init__(self, config: Any) -> None:
        self.config, self.exit_code = config, 0
        self.summary = "No item was run, so there is no verdict."
        self.is_worker = hasattr(config, "workerinput")
        try:
            with _as_in_the_command():
                self.gate = _read_project(only_to_list=self.is_worker or config.option.collectonly)
        except Exception as error:
            pytest.exit(explain(error), 2)
        self.path = Path(os.path.abspath(self.gate.eval_set))
        self.file_id = os.path.relpath(self.path, config.rootpath).replace(os.sep, "/")
        self.items = {self._node_id(item["id"]): item for item in self.gate.items}
        self.gate_id = self._node_id(None)
        if self.is_worker:
            self.cases_file = Path(config.workerinput["evalkit"])
        else:
            folder = tempfile.TemporaryDirectory()
            config.add_cleanup(folder.cleanup)
            self.cases_file = Path(folder.name, "cases.json")

    def _node_id(self, key: object) -> str:
        """Name an item's test, or for None the test of the reasons that belong to no one item."""
        # pytest would split a name at "::", and a line break would split its reports.
        name = "evalkit-gate" if key is None else case_name(key).replace("::", r":\:").replace("\n", r"\n")
        return f"{self.file_id}::{name}"

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "EvalSetFile | None":
        if file_path != self.path:
            return None
        file = EvalSetFile.from_parent(parent, path=file_path, nodeid=self.file_id)
        file.plugin = self
        return file

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[Any]) -> Generator[None]:
        """Add the set whatever paths were given, unless node ids name the tests. The gate's test follows the items."""
        if not _ours(items) and "::" not in " ".join(self.config.args):
            items += session.genitems(self.pytest_collect_file(self.path, session))  # type: ignore[arg-type]
        if self.config.option.keyword:  # left alone by -k, it would run the whole set
            items[:] = [item for item in items if item.nodeid != self.gate_id]
        yield
        if (ours := _ours(items)) and all(item.nodeid != self.gate_id for item in ours):
            items.append(ours[0].parent.test(self.gate_id))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        option = self.config.option
        will_run = not session.testsfailed or option.continue_on_collection_errors
        if will_run and not (option.collectonly or self.is_worker):
            self._run_once([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["evalkit"] = str(self.cases_file)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._run_once(ids)  # no worker gets a test until this returns

    def _run_once(self, node_ids: Sequence[str]) -> None:
        if self.gate_id in node_ids and not self.cases_file.exists():
            cases = {} if self.config.option.setuponly else self._run(set(node_ids))
            self.cases_file.write_text(json.dumps(cases))

    def _run(self, node_ids: set[str]) -> dict[str, Case]:
        """Run the chosen items, or all if only the gate's test is chosen. Return the cases by node id."""
        chosen = [item for node_id, item in self.items.items() if node_id in node_ids] or self.gate.items
        raised: dict[Any, Exception] = {}
        crashes.set(raised)
        try:
            with _as_in_the_command():
                verdict = self.gate.verdict_on(chosen)
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    self.exit_code = self.gate.conclude(verdict)
        except Exception as error:
            self.summary, self.exit_code = explain(error), 2
            return {self.gate_id: Case("error", details=self.summary)}
        self.summary, cases = printed.getvalue().rstrip(), {self.gate_id: Case("")}
        for key, case in cases_of(verdict).items():
            crash = raised.get((name_of(verdict.run), key))
            cases[self._node_id(key)] = case._replace(details=case.details + _traceback_of(crash))
        return cases

    @functools.cached_property
    def cases(self) -> dict[str, list[Any]]:
        return json.loads(self.cases_file.read_text())  # type: ignore[no-any-return]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        session.exitstatus = max(session.exitstatus, self.exit_code)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        yield
        terminalreporter.section("evalkit")
        terminalreporter.line(self.summary)


class EvalSetFile(pytest.File):
    plugin: PytestGate

    def collect(self) -> Iterator["EvalItem"]:
        return map(self.test, [*self.plugin.items, self.plugin.gate_id])

    def test(self, node_id: str) -> "EvalItem":
        return EvalItem.from_parent(self, name=node_id.partition("::")[2], nodeid=node_id)


class EvalItem(pytest.Item):
    parent: EvalSetFile

    def setup(self) -> None:
        """pytest calls a failure here an error."""
        self.case = Case(*self.parent.plugin.cases.get(self.nodeid) or pytest.skip("The gate did not ask this item."))
        if self.case.outcome == "error":
            pytest.fail(self.case.details, pytrace=False)

    def runtest(self) -> None:
        if self.case.outcome == "skipped":
            pytest.xfail(self.case.message)
        if self.case.outcome == "failure":
            pytest.fail(self.case.details, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _ours(items: list[Any]) -> list[EvalItem]:
    return [item for item in items if isinstance(item, EvalItem)]


@contextlib.contextmanager
def _as_in_the_command() -> Iterator[None]:
    """Load `.env`, and let no warning be an error. Neither reaches the project's other tests."""
    with mock.patch.dict(os.environ, secrets.environment()), warnings.catch_warnings(action="default"):
        yield


def _read_project(*, only_to_list: bool) -> GateRun:
    """Read `[tool.evalkit]` as the command does. That deletes the old reports, except in a dry run."""
    if "set" not in Project.nearest().table:
        raise EvalkitError('--evalkit needs [tool.evalkit] in the nearest pyproject.toml, with set = "FILE".')
    parser = typer.Typer()
    parser.command(cls=RunCommand)(with_flag_groups(GateRun))
    return get_command(parser).main(["--dry-run"] if only_to_list else [], standalone_mode=False)  # type: ignore[no-any-return]


def _traceback_of(error: Exception | None) -> str:
    """Show where the app crashed, with no frame of the kit's, no variable and no secret."""
    if error is None or isinstance(error, EvalkitError):
        return ""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(_PACKAGE)]
    return "\n\n" + public(secrets.redact("".join(shown.format())), _TRACEBACK_CHARACTERS)
