"""Get a user's file as bytes or text, within a size limit."""

import io
import re
import warnings
from pathlib import Path

from ...errors import EvalkitError, shorten
from ..utils.validate import require_at_most

MAX_FILE_BYTES = 200_000_000


def require_small(path: str | Path, size: int) -> None:
    require_at_most(size, MAX_FILE_BYTES, f"bytes in {path}", "Split it.")


def read_bytes(path: str | Path) -> bytes:
    file = Path(path).expanduser()
    try:
        require_small(path, file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        raise EvalkitError(f"Cannot read {path}: {error.strerror}.") from None


def _is_mostly_utf8(data: bytes) -> bool:
    """Tell whether its valid characters beyond ASCII outnumber its bad bytes. Any guess would garble all of those."""
    valid = data.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) > len(data) - len(valid.encode())


def read_text(path: str | Path, *, encoding: str | None = None) -> str:
    """Read a file with every line end as "\\n". Warn if its encoding was guessed and is not Unicode."""
    import chardet

    data, era = read_bytes(path), chardet.EncodingEra.MODERN_WEB
    taken = encoding or ("utf-8" if _is_mostly_utf8(data) else None)
    taken = taken or chardet.detect(data, encoding_era=era, max_bytes=MAX_FILE_BYTES, prefer_superset=True)["encoding"]
    taken = taken or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), taken).read().removeprefix("\ufeff")
    except LookupError:
        raise EvalkitError(f"There is no encoding {taken!r}. Try utf-8, utf-16, cp932 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        advice = "Mend the line, or pass encoding=. Check its suffix if it is not a text file."
        raise EvalkitError(f"{path}, line {line}: this is not {taken}. {advice}") from None
    if not encoding and not taken.lower().startswith("utf") and (first := re.search(r"[^\0-\x7f]", text)):
        words = re.findall(r"\w*[^\0-\x7f][^\s,;]*", text[max(0, first.start() - 20) : first.start() + 1000])
        warnings.warn(
            f"{path} is not UTF-8, so it was read as {taken}: {shorten(' '.join(words[:5]), 80)!r}. If those words "
            "are garbled, save it as UTF-8, or pass encoding=, such as 'cp932' (Shift_JIS) or 'cp1252' (Western).",
            stacklevel=2,
        )
    return text
