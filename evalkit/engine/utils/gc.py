"""Keep Python's cycle collector out of the way of bulk work."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def relaxed_gc() -> Iterator[None]:
    """Collect less often. Rows are many and free of cycles, and searching them takes up to a third of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 50_000) if usual[0] else 0, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
