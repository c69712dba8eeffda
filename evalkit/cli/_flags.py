"""Let commands share groups of flags, each written once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer import Option


def flag(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


def with_flag_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show typer the fields of each dataclass parameter as flags, and hand the command the dataclass. Groups nest."""
    own = inspect.signature(command).parameters
    types: dict[str, Any] = {name: one.annotation for name, one in own.items()}
    groups = {name: with_flag_groups(types[name]) for name in own if dataclasses.is_dataclass(types[name])}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command, updated=())
    def flat(**given: Any) -> Any:
        built = {name: group(**{field: given.pop(field) for field in fields[name]}) for name, group in groups.items()}
        return command(**given, **built)

    shown = [one for name in own for one in (fields[name].values() if name in groups else [own[name]])]
    flat.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in shown])  # type: ignore[attr-defined]
    flat.__annotations__ = {one.name: one.annotation for one in shown}
    return flat
