"""Prepare log files for DuckDB, which reads only tidy UTF-8."""

import contextlib
import functools
import gzip
import json
import os
import re
from pathlib import Path
from typing import Any

from ..engine.files._file_bytes import MAX_FILE_BYTES, read_text
from ..engine.files._json_files import json_values
from ..errors import EvalkitError

_NOT_ONE_A_LINE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*\n)"
)  # a list of objects, or an object that is indented


class ReadableCopies:
    """Gives each file as DuckDB can stream it: itself, or a copy in a scratch folder."""

    def __init__(self, folder: str, encoding: str | None) -> None:
        self._folder, self._encoding = folder, encoding
        self._originals: dict[str, str] = {}

    def of_csv(self, path: str) -> str:
        """Return UTF-8 with one kind of line end. DuckDB would count a row in another encoding, and then not show it."""
        status = os.stat(path)
        is_utf8, has_mixed_ends = _survey(os.path.abspath(path), status.st_size, status.st_mtime_ns)
        can_copy = status.st_size <= MAX_FILE_BYTES and not path.endswith(".gz")
        if is_utf8 and not self._encoding and not (has_mixed_ends and can_copy):
            return path
        if not can_copy:
            raise EvalkitError(f"{path} is not UTF-8 text, and is too large or zipped to convert. Save it as UTF-8.")
        return self._copy(path, read_text(path, encoding=self._encoding))

    def of_json(self, path: str) -> str:
        """Return one object a line, also from a file that holds a list of them or indents them."""
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if _NOT_ONE_A_LINE.match(file.read(1000)):
                records = []
                for _, value in json_values(read_text(path, encoding=self._encoding), path):
                    records += value if isinstance(value, list) else [value]
                return self._copy(path, "\n".join(map(json.dumps, records)))
        return path

    def _copy(self, path: str, text: str) -> str:
        copy = Path(self._folder, f"{len(self._originals)}.txt")
        copy.write_text(text, "utf-8", newline="")
        self._originals[str(copy)] = path
        return str(copy)

    def with_original_names(self, message: str) -> str:
        for copy, original in self._originals.items():
            message = message.replace(copy, original)
        return message


@functools.lru_cache(maxsize=10_000)
def _survey(path: str, size: int, modified: int) -> tuple[bool, bool]:
    """Tell whether a file is UTF-8, and whether it mixes line ends."""
    try:
        with open_text(path) as file:
            while file.read(1 << 18):
                pass
            return True, file.newlines not in (None, "\n", "\r\n")
    except (UnicodeDecodeError, OSError, EOFError):
        return False, False


def open_text(path: str, errors: str = "strict") -> Any:
    return (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig", errors=errors, newline="")
