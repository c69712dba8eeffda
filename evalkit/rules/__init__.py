"""Ready-made checks. Each is a function that returns a check, and an eval-set file can ask for it by name."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
