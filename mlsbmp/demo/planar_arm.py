"""An arm of six links in the plane, behind a checker such as a script would have."""

from typing import Any

import numpy as np

BOUNDS = np.array([[-np.pi, np.pi]] * 6)
ENDS = np.array([[0.0] * 6, [2.6, 0.2, 0.2, 0.2, 0.2, 0.2]])
"""The start and the goal: the arm points to the right, and then to the left."""

_POSTS = np.array([3.2 + 1.8j, 0.3 + 3.6j, -2.4 + 3.4j, 3.5 - 1.7j, -3.2 - 1.0j, 0.0 - 3.0j])
_CLEARANCE = 0.7  # From a link's axis to a post's centre, in lengths of a link.


class PlanarArmChecker:
    """Tests whether an arm's links keep clear of six round posts, and counts its ``calls``."""

    def __init__(self) -> None:
        self.calls = 0

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        links = np.exp(1j * np.cumsum(state[0:6]))  # Points of the plane are complex numbers.
        posts = (_POSTS[:, None] - (np.cumsum(links) - links)) / links  # As each link sees them.
        return bool(np.abs(posts - posts.real.clip(0, 1)).min() > _CLEARANCE)
