"""Learned estimates of the cost to go."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
