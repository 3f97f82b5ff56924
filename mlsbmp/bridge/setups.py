"""``simple_setup``."""

from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.problem.base import Problem


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return a ``SimpleSetup`` for a whole problem: ``ompl.control``'s for a vehicle.

    Args:
        problem: Any problem without a retreat or an approach, which OMPL cannot express.
        margin: The clearance to keep, as in ``plan``.
    """
    return instance(problem, Problem, "problem").simple_setup(margin)
