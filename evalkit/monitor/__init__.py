"""Watch production: log chats, turn logs into daily numbers, raise alerts, and draft eval items from them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
