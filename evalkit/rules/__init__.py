"""Ready-made checks."""

from ..errors import EvalkitError
from ..grading.outcomes import Check


def from_data(spec: object) -> Check:
    """Build the rule that one entry of an item's `checks` names."""
    raise EvalkitError(f"there is no rule {spec!r}.")
