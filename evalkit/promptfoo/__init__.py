"""Run a promptfoo config as it is, with promptfoo's verdicts, and get an ordinary run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
