"""An array of bytes that shares its unchanged rows with the one that it was made from."""

import functools

import numpy as np


class SharedRows:
    """Bytes ``[y, x]`` that never change. A changed copy costs only the rows that differ.

    Attributes:
        addresses: Where each row begins, for compiled code.
    """

    def __init__(self, array: np.ndarray) -> None:
        self._base = self.array = np.array(array, np.int8, order="C")
        self.array.flags.writeable = False
        self._patches: tuple[tuple[int, np.ndarray], ...] = ()  # Each has its first row.
        self._patched_rows = 0
        self.addresses = _addresses(self.array)

    @functools.cached_property
    def array(self) -> np.ndarray:
        """All the rows, read-only."""
        array = self.rows(0, len(self._base))
        array.flags.writeable = False
        return array

    def rows(self, first: int, end: int) -> np.ndarray:
        """Return a copy of some rows."""
        rows = self._base[first:end].copy()
        for at, patch in self._patches:
            if (low := max(first, at)) < (high := min(end, at + len(patch))):
                rows[low - first : high - first] = patch[low - at : high - at]
        return rows

    def patched(self, x: int, y: int, block: np.ndarray) -> "SharedRows":
        """Return a copy that has a block of bytes from column x and row y on."""
        source = self
        if self._patched_rows > len(self._base):  # So that old patches do not pile up.
            source = SharedRows(self.array)
        rows = source.rows(y, y + len(block))
        rows[:, x : x + block.shape[1]] = block
        other = object.__new__(SharedRows)
        other._base, other._patches = source._base, (*source._patches, (y, rows))
        other._patched_rows = source._patched_rows + max(len(rows), len(self._base) // 64)
        other.addresses = source.addresses.copy()
        other.addresses[y : y + len(rows)] = _addresses(rows)
        return other


def _addresses(rows: np.ndarray) -> np.ndarray:
    return np.arange(len(rows)) * rows.shape[1] + rows.ctypes.data
