"""The ``.npz`` files of Neural A*'s planning datasets: small maps, each with one goal."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.npz_file import read_arrays
from mlsbmp.errors import InputError, located

SPLITS = ("train", "validation", "test")
NAMES = tuple(f"arr_{k}" for k in (0, 1, 4, 5, 8, 9))


class GoalMaps(NamedTuple):
    """(n, h, w) maps that are true where free, and the (n, 2) x and y of their goals."""

    free: np.ndarray
    goals: np.ndarray

    @classmethod
    def joined(cls, parts: list["GoalMaps"]) -> "GoalMaps":
        if len({part.free.shape[1:] for part in parts}) > 1:
            raise InputError("the sets' maps must all have one size")
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def split_of(arrays: Mapping[str, np.ndarray], split: str) -> GoalMaps:
    """Return the maps and goals of one of the ``SPLITS``, given a file's arrays."""
    first = 4 * SPLITS.index(split)
    try:
        free, marks = (np.asarray(arrays[f"arr_{first + k}"], float) for k in range(2))
        marks = marks.reshape(free.shape)
    except (KeyError, ValueError, TypeError) as error:
        needed = f"{split} maps in arr_{first}, and their goals in arr_{first + 1}"
        raise InputError(f"needs {needed}: {error}") from error
    pictures = free.ndim == 3 and free.size and np.isin((free, marks), (0, 1)).all()
    if not pictures or (marks.sum(axis=(1, 2)) != 1).any():
        raise InputError(f"its {split} maps must be pictures of 0 and 1, each with one goal")
    if (on_obstacles := (marks * free).sum(axis=(1, 2)) == 0).any():
        hint = "is it inverted? In these files 1 is free and 0 is an obstacle"
        raise InputError(f"{on_obstacles.sum()} of its {split} goals lie on obstacles; {hint}")
    return GoalMaps(free == 1, np.argwhere(marks)[:, :0:-1])


def read_set(path: files.FilePath, split: str) -> GoalMaps:
    """Read the maps and goals of one of the ``SPLITS`` from a file."""
    with located(path):
        return split_of(read_arrays(path, NAMES), split)
