"""Sampling planners, each an ``ompl.base.Planner``."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
