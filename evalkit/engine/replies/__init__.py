"""The one reader of what a model, a function or a file gives. Each format has an adapter that is named after it.

Start in `_read.py`. A value that no adapter knows is never searched for an answer: it is a record.

Plain text needs no adapter, so the names in `__init__.pyi` are imported when first used, as in `replies.read_result`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
