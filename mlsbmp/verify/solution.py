"""The one place where a path becomes a solution."""

from mlsbmp.protocols import Array
from mlsbmp.verify.truth import Fault, Truth


class Solution:
    """Holds the latest path that was offered and found valid. Nothing else can put a path here."""

    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._path: Array | None = None

    @property
    def path(self) -> Array | None:
        """A copy of its (n, d) waypoints; None until a valid path has been offered."""
        return None if self._path is None else self._path.copy()

    def offer(self, path: Array) -> Fault | None:
        """Verify a whole path. Keep it if it is valid, and otherwise return what is wrong."""
        path = path.copy()  # What is kept must not change with the caller's array.
        if (fault := self._truth.path_fault(path)) is None:
            self._path = path
        return fault

    def __bool__(self) -> bool:
        return self._path is not None
