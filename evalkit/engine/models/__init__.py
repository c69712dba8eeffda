"""Hosted and local models, through their makers' SDKs."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from ._model import Model


def is_model(value: object) -> "TypeGuard[Model]":
    """Tell without loading this package, which whoever has made a `Model` has done already."""
    module = sys.modules.get(f"{__name__}._model")
    return module is not None and isinstance(value, module.Model)
