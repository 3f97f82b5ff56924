"""Roadmaps whose edges are checked only when a shortest path needs them."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
