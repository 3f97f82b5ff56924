"""Keeping the projection that a script has registered, which setting its space up would replace."""

from typing import Any


def keep_projection(states: Any) -> None:
    """Make the default projection of one of OMPL's state spaces outlast the next ``setup``.

    OMPL keeps one whose cell sizes have been set. Registering it again afterwards would leave the
    space's parameters pointing at a freed projection, on which ``Benchmark`` crashes.
    """
    if states.hasDefaultProjection() and (projection := states.getDefaultProjection()):
        # One that was never set up has no sizes yet. These are the steps by which OMPL finds them.
        if not projection.getCellSizes() and hasattr(projection, "defaultCellSizes"):
            projection.defaultCellSizes()
        if not projection.getCellSizes():
            projection.inferCellSizes()
        projection.mulCellSizes(1.0)
