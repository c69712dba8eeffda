"""A reply as a person types it to try an item: an answer, and the tools and sources behind it."""

import json
import re
from typing import Any

from ..errors import EvalkitError


def typed_list(text: str, name: str) -> Any:
    """Read the `tools` or `sources` in a box: JSON, or else parts with | or a line break between them."""
    if re.match(r'\s*(\[\s*["{\]]|\{)', text):
        try:
            return json.loads(text)
        except ValueError as error:
            raise EvalkitError(f"The {name} are not valid JSON: {error}.") from None
    parts = re.split(r"[|,\s]" if name == "tools" else r"[|\n]", text)  # a source may be a sentence
    return [part.strip() for part in parts if part.strip()]
