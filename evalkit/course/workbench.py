"""What the workbench needs beside the kit's verbs: errors that name a setting, and the most that a challenge asks."""

import contextlib
from collections.abc import Iterator

from ..engine.analysis._decision import most_answers as most_answers
from ..engine.utils.secrets import safe_message
from ..errors import EvalkitError


class WrongSetting(EvalkitError):
    def _render_traceback_(self) -> list[str]:
        """Have Jupyter show the message alone."""
        return [str(self)]


@contextlib.contextmanager
def setting(name: str) -> Iterator[None]:
    """Blame any error on the setting of this name."""
    try:
        yield
    except Exception as error:
        message = safe_message(error).replace("columns=", "COLUMNS=").replace("column=", name)
        raise WrongSetting(f"Check {name} in the settings: {message}") from None
