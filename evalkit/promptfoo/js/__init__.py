"""JavaScript: its engine, and its values."""

from .engine import Thrown as Thrown
from .engine import call as call
from .engine import require_engine as require_engine
from .values import SPACES as SPACES
from .values import UNDEFINED as UNDEFINED
from .values import as_string as as_string
from .values import as_text as as_text
from .values import is_number as is_number
from .values import parse as parse
from .values import same as same
from .values import stringify as stringify
from .values import truthy as truthy
