"""Refuse a judge or a writer to which the kit could not send a prompt of its own."""

import functools
from collections.abc import Callable
from typing import Any

from ...errors import EvalkitError
from ..data._as_check import require_arguments
from ..utils.concurrency import takes_keyword
from ..utils.validate import require_type
from ._model import Model


def require_askable(model: Model | Callable[..., Any], role: str, advice: str) -> None:
    if not isinstance(model, Model):
        require_type(model, Callable, f"{role} is a Model(...) or a function from prompt to reply")
        require_arguments(functools.partial(model, images=[]) if takes_keyword(model, "images") else model, "prompt")
    elif model.prompt or model.variables:
        raise EvalkitError(f"{role}'s Model takes no prompt or template. {advice}")
