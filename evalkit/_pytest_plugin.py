"""The flag `pytest --evalkit`. Every pytest session loads this file, so it imports nothing until the flag is given."""

from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--evalkit", action="store_true", help="Run the gate of [tool.evalkit], a test for each item.")


def pytest_sessionstart(session: Any) -> None:
    if session.config.option.evalkit:
        from .cli._pytest_gate import PytestGate

        session.config.pluginmanager.register(PytestGate(session.config))
