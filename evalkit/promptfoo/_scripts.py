"""Turn the JavaScript and Python in a config, inline or in files, into functions to await."""

import asyncio
import functools
import json
import os
import re
import textwrap
from collections.abc import Awaitable, Callable
from typing import Any

from ..engine.runner._session import current_row
from ..engine.utils import secrets
from ..engine.utils.concurrency import call_sync_or_async
from ..errors import EvalkitError
from . import js
from ._config_folder import JAVASCRIPT, Project, is_file, require, split_reference, suffix_of

Script = Callable[..., Awaitable[Any]]
_NOT_CODE = re.compile(r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|(?<!\\)//.*|/\*[\s\S]*?\*/""")
_NODE_ONLY = re.compile(
    r"(?<![\w.$/|])(?:(?:require|import|fetch|setTimeout|setInterval|structuredClone)(?=\s*\()|import(?=\s+[\w{*])"
    r"|(?:Buffer|Intl|crypto|URL)(?=\.\w)|(?<=new )(?:URL|URLSearchParams|TextEncoder|TextDecoder)\b|process\.(?!env)\w+)"
    r"|\btoLocale\w*String\b|\blocaleCompare\b|\bcontext\.(?:trace|logProbs|provider\b(?!\.(?:label|config)))"
)
_EXPORT = re.compile(r"^export\s+(?:default\b|(?=(?:async\s+)?(?:function|const|let|var)\s+([\w$]+)))", re.MULTILINE)
_EXPORT_LIST = re.compile(r"^export\s*\{([^}]*)\}", re.MULTILINE)


def require_portable(code: str) -> None:
    """Refuse code that needs Node.js. It would throw, and inside a `try` that would silently change the verdict."""
    js.require_engine()
    if _NODE_ONLY.search(code) and (found := _NODE_ONLY.search(_NOT_CODE.sub('""', code))):
        raise EvalkitError(
            f"{found[0]} needs Node.js and is not supported in JavaScript here; do without it, or use Python"
        )


def javascript(function: str) -> Script:
    if "process" in function:
        function = f"(process => {function}\n)({json.dumps({'env': dict(os.environ)})})"

    async def script(*values: Any) -> Any:
        return js.call(function, *values)

    return script


def inline_javascript(code: str, subject: str = "output") -> Script:
    """Compile code of which one line is an expression, and several are a function's body."""
    body = code if "\n" in code else f"return {code}"
    return javascript(f"function ({subject}, context) {{\n{body}\n}}")


def assertion_javascript(code: str) -> Script:
    """Compile an assertion, which may also be one line of declarations that ends in an expression."""
    code = code.rstrip()
    if "\n" not in code and re.match(r"\s*(const|let|var)\s", code):
        for end in reversed([found.start() for found in re.finditer(";", code.rstrip("; "))]):
            if js.call("code => { try { return !!Function(code) } catch { return false } }", code[:end]):
                return inline_javascript(f"{code[:end]};\nreturn {code[end + 1 :]}")
    return inline_javascript(code)


def python(function: Callable[..., Any]) -> Script:
    """Wrap a function so that values cross as JSON, as in promptfoo, and it cannot change the next row's vars."""

    async def script(*values: Any) -> Any:
        row = current_row.get(None)
        try:
            async with asyncio.timeout(row.session.options.timeout if row else None) as limit:
                result = await call_sync_or_async(function, *json.loads(json.dumps(values)))
            return json.loads(json.dumps(result))
        except Exception as error:
            if limit.expired():
                raise EvalkitError("The Python code timed out.") from None
            raise js.Thrown(secrets.safe_message(error)) from None

    return script


@functools.lru_cache(maxsize=1024)
def inline_python(code: str) -> Script:
    body = textwrap.indent(code if "\n" in code else f"return {code}", "    ")
    compiled = functools.cache(
        lambda: compile(f"import json\ndef main(output, context):\n{body}", "<assertion>", "exec")
    )

    def main(output: Any, context: Any) -> Any:
        names: dict[str, Any] = {}
        exec(compiled(), names)
        return names["main"](output, context)

    return python(main)


def from_file(project: Project, reference: str, python_name: str) -> Script:
    """Load the function that `file://x.py:name` or `file://x.js:name` names, or else the file's usual one."""
    return project.once(("script", reference, python_name), lambda: _from_file(project, reference, python_name))


def _from_file(project: Project, reference: str, python_name: str) -> Script:
    path, name = split_reference(reference)
    if suffix_of(reference) == ".py":
        found: Any = project.module(reference)
        for part in (name or python_name).split("."):
            found = getattr(found, part, None)
        if not callable(found):
            raise EvalkitError(f"{path} has no function {name or python_name!r}; name one as {path}:NAME")
        return python(found)
    if suffix_of(reference) not in JAVASCRIPT:
        raise EvalkitError(f"{path} is not supported as a script; use a .py or .js file")
    require_portable(code := project.text(reference))
    code = _EXPORT_LIST.sub(_as_assignment, code)
    exported = ", ".join(filter(None, _EXPORT.findall(code)))
    code = _EXPORT.sub(lambda found: "" if found[1] else "exports.default =", code)
    picked = f"({{...module.exports, {exported}}}).{name}" if name else "module.exports.default ?? module.exports"
    return javascript(f"(module => (exports => {{\n{code}\n;return {picked} }})(module.exports))({{exports: {{}}}})")


def _as_assignment(export: re.Match[str]) -> str:
    """Rewrite `export { f as default, g }`."""
    return ";Object.assign(exports, {" + re.sub(r"([\w$]+)\s+as\s+([\w$]+)", r"\2: \1", export[1]) + "})"


def transform(project: Project, code: Any, subject: str = "output") -> Script | None:
    """Compile a function that changes an output, or the vars. If it throws or gives nothing, the row is an error."""
    if not require(code, str, "a transform"):
        return None
    if is_file(code):
        script = from_file(project, code, "get_transform")
    else:
        require_portable(code)
        script = inline_javascript(code, subject)

    async def transformed(value: Any, context: Any) -> Any:
        try:
            result = await script(value, context)
        except js.Thrown as error:
            raise EvalkitError(f"The transform threw {error}") from None
        if result is None or result is js.UNDEFINED:
            raise EvalkitError("The transform returned nothing. Code of several lines needs a return.")
        return result

    return transformed
