"""Find the course's notebooks and data, give a learner a copy, and have Jupyter trust it."""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..engine.utils.validate import require_one_of
from ..errors import EvalkitError

_PACKAGED = Path(__file__).parent
ROOT = _PACKAGED if (_PACKAGED / "notebooks").is_dir() else _PACKAGED.parent.parent  # a wheel, or a checkout
DATA = ROOT / "data"
START = {"en": "notebooks/00_start_here.ipynb", "ja": "notebooks/ja/00_start_here.ipynb"}  # for each language
JUPYTER_CONFIG = _PACKAGED / "jupyter"  # no news pop-up, and long lines wrap; a learner's own settings still win


def require_language(language: str) -> None:
    require_one_of(START, language=language)


def read_data(name: str, language: str = "en") -> Any:
    """Read one of the JSON files that hold the course's text."""
    require_language(language)
    return json.loads((DATA / language / f"{name}.json").read_text("utf-8"))


def notebooks() -> list[Path]:
    """List the lessons, the workbench, the recipes and the translations."""
    return sorted(path for folder in (".", "recipes", "ja") for path in (ROOT / "notebooks" / folder).glob("*.ipynb"))


def is_checkout(folder: Path) -> bool:
    return (folder / "evalkit" / "course").is_dir() and (folder / "notebooks").is_dir()


def copy_course(folder: Path) -> int:
    """Copy the files that the folder lacks, and say how many. A file that is there is the learner's, and stays."""
    sources = [*notebooks(), *(path for path in DATA.rglob("[!.]*") if path.is_file())]
    lacking = [
        path for path in sources if "__pycache__" not in path.parts and not (folder / path.relative_to(ROOT)).exists()
    ]
    try:
        for path in lacking:
            target = folder / path.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    except OSError as error:
        raise EvalkitError(f"Cannot copy the course to {folder}: {error.strerror}. Name another folder.") from None
    return len(lacking)


def sign_course() -> None:
    """Have Jupyter trust the notebooks as they are shipped. In an untrusted one, a reload shows no widget.

    A signature is of a notebook's content, so it holds for every exact copy and for nothing else.
    """
    from jupyter_core.paths import jupyter_data_dir
    from nbformat import reads
    from nbformat.sign import NotebookNotary

    Path(jupyter_data_dir()).mkdir(parents=True, exist_ok=True, mode=0o700)
    notary = NotebookNotary(data_dir=jupyter_data_dir())  # type: ignore[no-untyped-call]
    with contextlib.closing(notary.store):
        for content in _as_shipped():
            notary.sign(reads(content.decode(), 4))  # type: ignore[no-untyped-call]


def _as_shipped() -> Iterator[bytes]:
    """Read each notebook from the installed package or, in a clone, from git's HEAD."""
    for path in notebooks():
        if ROOT == _PACKAGED:
            yield path.read_bytes()
            continue
        command = ["git", "cat-file", "blob", f"HEAD:./{path.relative_to(ROOT).as_posix()}"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):  # no git, or a notebook that is not ours
            yield subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
