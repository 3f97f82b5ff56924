"""Keeping the projection that a script has registered, which setting its space up would replace."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def keeping_projection(states: Any) -> Iterator[None]:
    """Give one of OMPL's state spaces its default projection back after the block."""
    projection = states.hasDefaultProjection() and states.getDefaultProjection()
    try:
        yield
    finally:
        if projection:
            states.registerDefaultProjection(projection)
