import os
import sys
import warnings

import pytest

from evalkit.cli import main


@pytest.fixture
def evalkit(monkeypatch, capsys):
    """The command in this process, which is quicker. It returns the exit code and all that was printed."""
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("warnings.formatwarning", warnings.formatwarning)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["evalkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code, "".join(capsys.readouterr())

    return run
