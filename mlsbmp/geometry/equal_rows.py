"""Finding the rows of a table that are equal, in linear time."""

import numpy as np

from mlsbmp.native.kernels import INDEX_ROW, INDEX_ROWS, kernel, load

_MIXER = 0x2545F4914F6CDD1D


def first_equal(rows: np.ndarray) -> np.ndarray:
    """Return for each of (n, k) rows of integers the index of the first one that equals it."""
    load(_find)
    slots, firsts = np.full(2 ** (len(rows).bit_length() + 1), -1), np.empty(len(rows), np.int64)
    _find(np.ascontiguousarray(rows, np.int64), slots, firsts)
    return firsts


@kernel(INDEX_ROWS, INDEX_ROW, INDEX_ROW)
def _find(rows: np.ndarray, slots: np.ndarray, firsts: np.ndarray) -> None:
    """Put the rows in a hash table, which has a power of two of ``slots``."""
    for i in range(len(rows)):
        slot = 0
        for k in range(rows.shape[1]):
            slot = (slot ^ rows[i, k]) * _MIXER
            slot ^= slot >> 29
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < 0:
                slots[slot] = i
            other, k = slots[slot], 0
            while k < rows.shape[1] and rows[other, k] == rows[i, k]:
                k += 1
            if k == rows.shape[1]:
                break
        firsts[i] = other
