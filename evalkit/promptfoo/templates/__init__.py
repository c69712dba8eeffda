"""Fill in prompts, vars and assertion values, in promptfoo's order and with its exceptions."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ...engine.utils import secrets
from ...engine.utils.validate import require_at_most
from ...errors import EvalkitError
from .. import js

Vars = Mapping[str, Any]
MAX_CHARACTERS = 10_000_000
_NAME = re.compile(r"\{\{\s*(?!(?:true|false|none|null|env|range|_\w*)\s*\}\})([^\W\d]\w*)\s*\}\}")
_TAG = re.compile(r"\{[{%#]")
_LEFT_OPEN = re.compile(r"(?m)(?:\{\{(?:(?!\{\{)[^}\n])*+|\{%[^%\n]*+|\{#[^#\n]*+)$")
_LEADING_NAME = re.compile(
    r"(?:\{\{(?=\s*\w+\s*[.|(}\[])|\{%\s*(?:if|for\s+(?P<each>\w+)\s+in)\s)\s*(?P<name>[A-Za-z_]\w*)", re.ASCII
)
_ENV = re.compile(r"""\{\{\s*env(?:\.(\w+)|\[['"](\w+)['"]\])\s*(\|[^{}]*)?\}\}""")


def _compiled(template: str) -> Callable[[Vars], str]:
    pieces = _NAME.split(template)
    if any(map(_TAG.search, pieces[::2])) or "{{{" in template:
        from .nunjucks import compiled

        return compiled(template)

    def fill(variables: Vars) -> str:  # most templates only name vars, and Jinja takes a millisecond to compile one
        values = (variables.get(piece) if at % 2 else piece for at, piece in enumerate(pieces))
        texts = ["" if value is None else js.as_string(value) for value in values]
        require_at_most(sum(map(len, texts)), MAX_CHARACTERS, "characters")
        return "".join(texts)

    return fill


def render(template: str, variables: Vars) -> str:
    if "{" not in template:
        return template
    fill = _compiled(template)
    try:
        return fill(variables)
    except Exception as error:  # a template's expressions can raise anything
        raise EvalkitError(f"The template cannot be filled: {secrets.safe_message(error)}") from None


def each_string(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: each_string(entry, change) for key, entry in value.items()}
    if isinstance(value, list):
        return [each_string(entry, change) for entry in value]
    return change(value) if isinstance(value, str) else value


def require_supported(value: Any) -> None:
    """Raise now for any template in this value that could not be rendered later."""
    each_string(value, lambda text: "{" in text and _compiled(text))


def with_environment(text: str) -> str:
    """Fill in `{{ env.NAME }}` and leave every other tag, since the vars are not known yet."""
    return _ENV.sub(lambda tag: render(tag[0], {}) if tag[3] or (tag[1] or tag[2]) in os.environ else tag[0], text)


def _is_template(text: str) -> bool:
    """Tell whether the text is a template. promptfoo treats it as plain text if any line leaves a tag open."""
    return bool(_TAG.search(text)) and ("endraw" in text or not _LEFT_OPEN.search(text))


def linked(variables: Vars) -> dict[str, Any]:
    """Return the vars as scripts and assertions see them: without a final newline, and with `{{ other }}` filled in."""
    found = {name: value.removesuffix("\n") if isinstance(value, str) else value for name, value in variables.items()}
    linking = [name for name, value in found.items() if isinstance(value, str) and "{{" in value]
    for name in linking * 5:
        if (tag := _NAME.search(text := found[name])) and tag[1] in found and tag[1].isascii():
            found[name] = text[: tag.start()] + js.as_string(found[tag[1]]) + text[tag.end() :]
            require_at_most(len(found[name]), MAX_CHARACTERS, f"characters in the var {name!r}", "Does it hold itself?")
    return found


def _is_filled(value: Any, variables: Vars) -> bool:
    """Tell whether a var is rendered: it is a template, and no tag of it starts with a var that the test lacks."""
    if not isinstance(value, str) or not _is_template(value):
        return False
    tags = list(_LEADING_NAME.finditer(value))
    looped = {tag["each"] for tag in tags}
    return all(tag["name"] in variables or tag["name"] in looped for tag in tags)


def require_vars(variables: Vars) -> None:
    require_supported([value for value in variables.values() if _is_filled(value, variables)])


def require_prompt(template: str) -> None:
    if (structure := _as_json(template)) is not js.UNDEFINED:
        require_supported(structure)
    elif _is_template(template):
        _compiled(template)


def _as_json(template: str) -> Any:
    return js.UNDEFINED if template.startswith("{{") else js.parse(template)


def render_prompt(template: str, variables: Vars) -> str:
    """Render a prompt. In JSON, each string is rendered apart, so that a quote in a var cannot break it."""
    if (structure := _as_json(template)) is not js.UNDEFINED:
        return js.stringify(each_string(structure, lambda text: render(text, variables)), 2)
    filled = {
        name: render(value, variables) if _is_filled(value, variables) else value for name, value in variables.items()
    }
    return render(template, filled) if _is_template(template) else template
