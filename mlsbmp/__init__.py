"""Learned components for OMPL motion planning, with verified paths."""

import lazy_loader

__version__ = "0.8.0.dev0"

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
