"""The one place where a path becomes a solution."""

from collections.abc import Callable

from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Fault


class Solution:
    """Holds the latest path that was offered and found valid. Nothing else can put a path here.

    Args:
        fault: A verifier's verdict on (n, d) waypoints.
    """

    def __init__(self, fault: Callable[[Array], Fault | None]) -> None:
        self._fault = fault
        self._path: Array | None = None

    @property
    def path(self) -> Array | None:
        """A copy of its (n, d) waypoints; None until a valid path has been offered."""
        return None if self._path is None else self._path.copy()

    def offer(self, path: Array) -> Fault | None:
        """Verify a whole path. Keep it if it is valid, and otherwise return what is wrong."""
        path = path.copy()  # What is kept must not change with the caller's array.
        if (fault := self._fault(path)) is None:
            self._path = path
        return fault

    def __bool__(self) -> bool:
        return self._path is not None
