"""Best-first searches on grids and lattices, plain or under a learned heuristic."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
