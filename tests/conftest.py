import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import ROOT, need
from support.fake_provider import Provider
from support.lab import CHROMIUM, running_lab

PROVIDERS = ("OPENAI_", "GOOGLE_", "GEMINI_", "VERTEX_", "ANTHROPIC_", "AZURE_", "OLLAMA_", "OPENROUTER_", "GROQ_")
settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts a background job with interrupts ignored


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own working folder and store, and none sees a real key."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith((*PROVIDERS, "PROMPTFOO_", "EVALKIT_HOME")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_GCE_CHECK", "true")  # or Google's library would look for credentials on the network


@pytest.fixture(scope="session")
def shared():
    need((ROOT.parent / "shared").is_dir(), "the public data in ../shared")
    return ROOT.parent / "shared"


@pytest.fixture
def server():
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture(params=["openai", "gemini"])
def sdk(request):
    return request.param


@pytest.fixture
def cli():
    """Runs the installed command in a process of its own."""
    command = shutil.which("evalkit", path=Path(sys.executable).parent)

    def run(*arguments, cwd=None, **environment):
        line = [command, *map(str, arguments)]
        return subprocess.run(line, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    need(CHROMIUM, "Chromium on PATH or in EVALKIT_CHROMIUM")
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running
