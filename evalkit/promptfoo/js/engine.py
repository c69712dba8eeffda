"""Run JavaScript in QuickJS, under limits of time and memory."""

import functools
import importlib
import json
import threading
import time
from typing import Any

from ...errors import EvalkitError
from .values import UNDEFINED

TIME_LIMIT_S = 5  # QuickJS counts the whole process's CPU, so this leaves room for busy threads
MEMORY_LIMIT_BYTES = 256_000_000
# Values cross as JSON text, with undefined, NaN and Infinity spelt out. A call gives null while its promise is pending.
_BRIDGE = """(() => {
  globalThis.console = new Proxy({}, {get: () => () => {}});
  const {parse, stringify} = JSON, compiled = new Map();
  const read = text => { try { return parse(text) } catch { return (0, eval)(`(${text})`) } };
  const write = value => typeof value === "number" ? String(value) : stringify(value) ?? "undefined";
  let settled;
  return (source, ...values) => {
    if (source === null) return settled();
    if (compiled.size > 2000) compiled.clear();
    if (!compiled.has(source)) compiled.set(source, (0, eval)(`(${parse(source)}\\n)`));
    const result = compiled.get(source)(...values.map(read));
    if (typeof result?.then !== "function") return write(result);
    settled = () => null;
    result.then(value => settled = () => write(value), error => settled = () => { throw error });
    return null;
  };
})()"""
_LIMIT_SIGNS = ("InternalError: interrupted", "InternalError: out of memory", "null")  # null: no room for an error
_encode = json.JSONEncoder(default=lambda _: None).encode
_thread = threading.local()  # an engine crashes when a second thread touches it


class Thrown(EvalkitError):
    """The user's script threw, which promptfoo counts as a failed assertion and not as an error."""


@functools.cache
def require_engine() -> Any:
    """Import QuickJS, which is not installed where it has no wheel."""
    try:
        return importlib.import_module("quickjs")
    except ImportError:
        raise EvalkitError(
            "JavaScript needs quickjs-ng, which has no ready build for this computer. "
            "Write this part in Python, or install a C compiler and run pip install quickjs-ng"
        ) from None


def call(function: str, *values: Any, limit_s: float | None = None) -> Any:
    """Call the function that this source evaluates to, and wait for it if it gives a promise."""
    quickjs = require_engine()
    if not hasattr(_thread, "engine"):
        context = quickjs.Context()
        context.set_memory_limit(MEMORY_LIMIT_BYTES)
        _thread.engine = context, context.eval(_BRIDGE)
    context, bridge = _thread.engine
    context.set_time_limit(limit_s := limit_s or TIME_LIMIT_S)
    try:
        text = bridge(_encode(function), *("undefined" if value is UNDEFINED else _encode(value) for value in values))
        deadline = time.monotonic() + limit_s
        while text is None and time.monotonic() < deadline and context.execute_pending_job():
            text = bridge(None)
    except quickjs.JSException as error:
        if (said := str(error).partition("\n")[0]) not in _LIMIT_SIGNS:
            raise Thrown(said) from None
        text = None
    if text is None:
        del _thread.engine
        raise EvalkitError(f"The JavaScript did not finish within {limit_s} s and {MEMORY_LIMIT_BYTES // 10**6} MB.")
    return UNDEFINED if text == "undefined" else json.loads(text)
