"""Word an error that ends a command."""

import traceback

from ..engine.utils import secrets
from ..engine.utils.markup import printable
from ..errors import EvalkitError

_FLAGS = {  # an error names the keyword of the Python function, and this is its flag
    "checks=": "--check",
    "column=": "--answer-column",
    "columns=": "--columns HEADER=NAME",
    "encoding=": "--encoding",
    "header=False": "--no-header",
    "min_score": "--min-score",
    "price=": "--price IN OUT",
    "repeats=": "--repeats",
    "sheet=": "--sheet",
}


def explain(error: Exception) -> str:
    """Return the message of an error that a user can mend, or else the traceback. Call it while the error is handled."""
    flags = "".join(f" Here that is {flag}." for option, flag in _FLAGS.items() if option in str(error))
    said = f"Error: {error}{flags}" if isinstance(error, EvalkitError) else traceback.format_exc()
    return printable(secrets.redact(said))
