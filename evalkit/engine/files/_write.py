"""Write files so that a failure never leaves half of one, and a person's work is never lost."""

import filecmp
import hashlib
import itertools
import os
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import EvalkitError


class CopyKept(UserWarning):
    """A file that was replaced may have held a person's work, so a copy was kept beside it."""


@contextmanager
def atomic_write(path: str | Path, *, is_own: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield a draft file that takes the place of `path` only once it is complete.

    Give `is_own` for every path that a user names. It says whether the file now there is earlier output of this same
    writer, with nothing added. Any other file may hold a person's work, and is first copied to NAME.bak.SUFFIX.
    """
    target, copy = Path(path).expanduser().resolve(), None
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
                if is_own and target.stat().st_size and not (filecmp.cmp(target, draft, False) or is_own(target)):
                    copy = _keep_copy(target)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EvalkitError(f"Cannot write {path}: {error.strerror}.") from None
    if copy:
        warnings.warn(f"{path} was edited or held something else, so it is kept as {copy.name}.", CopyKept, 4)


def _keep_copy(target: Path) -> Path:
    """Copy the file to a free name that keeps its suffix, so that the copy opens as the file did."""
    names = (f"{target.stem}.bak{number if number > 1 else ''}{target.suffix}" for number in itertools.count(1))
    copy = next(file for file in map(target.with_name, names) if not os.path.lexists(file))
    shutil.copy2(target, copy)
    return copy


def starts_with(marker: bytes) -> Callable[[Path], bool]:
    """Make an `is_own` for a format that people do not edit, and whose first bytes hold the marker."""

    def is_own(file: Path) -> bool:
        with file.open("rb") as opened:
            return marker in opened.read(len(marker) + 200)

    return is_own


def write_sealed(
    path: str | Path, content: bytes, kind: str, may_go: Callable[[Path], bool] = lambda file: True
) -> None:
    """Write HTML, Markdown, XML or a workbook, ending in a comment with a hash by which a later write sees any edit.

    An earlier file that was not edited is replaced with no copy, unless `may_go` says no.
    """
    if Path(path).suffix.lower() == ".xlsx":  # a zip archive ends with the length of its comment
        content = content[:-2] + len(_seal(b"", kind)).to_bytes(2, "little")
    with atomic_write(path, is_own=lambda file: _is_sealed(file.read_bytes(), kind) and may_go(file)) as draft:
        draft.write_bytes(content + _seal(content, kind))


def remove_sealed(path: str | Path, kind: str) -> None:
    """Remove a file that `write_sealed` wrote, and keep a copy if it was edited since. Leave any other file alone."""
    target = Path(path).expanduser().resolve()
    try:
        if not target.is_file() or f"<!-- evalkit {kind} ".encode() not in (content := target.read_bytes()):
            return
        if not _is_sealed(content, kind):
            warnings.warn(f"{path} was edited, so it is kept as {_keep_copy(target).name}.", CopyKept, 2)
        target.unlink()
    except OSError as error:
        raise EvalkitError(f"Cannot replace {path}: {error.strerror}.") from None


def _seal(body: bytes, kind: str) -> bytes:
    return f"<!-- evalkit {kind} {hashlib.sha256(body).hexdigest()[:12]} -->\n".encode()


def _is_sealed(content: bytes, kind: str) -> bool:
    size = len(_seal(b"", kind))
    return content[-size:] == _seal(content[:-size], kind)


def require_writable(path: str | Path) -> Path:
    """Refuse now a place that could not be written after a paid run."""
    target = Path(path).expanduser().resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise EvalkitError(f"Cannot write {path}: it is a folder, or its folder is not writable.")
    return Path(path).expanduser()
