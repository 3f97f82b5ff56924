"""The examples of many scenes: random batches of them, and their form in a checkpoint."""

from collections.abc import Sequence

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.models.file import Arrays

HELD_OUT = 10
"""One scene in so many is kept for validation: a round's first, and so on."""


class Dataset:
    """Scenes to draw batches from. Those without examples are left out.

    A scene's array has a row for each of its examples, or one row that they all share.
    """

    def __init__(self, scenes: Sequence[Arrays]) -> None:
        self._arrays = _joined(scenes)
        self._lengths = np.array([[len(s[name]) for name in self._arrays] for s in scenes if s])
        self._firsts = self._lengths.cumsum(axis=0) - self._lengths

    def __len__(self) -> int:
        return len(self._lengths)

    def batch(self, size: int, rng: np.random.Generator) -> Arrays:
        """Return ``size`` examples, each from a random scene. So all scenes weigh the same."""
        scenes = rng.integers(len(self), size=size)
        lengths = self._lengths[scenes]
        rows = self._firsts[scenes] + rng.integers(lengths.max(axis=1))[:, None] % lengths
        return {name: array[rows[:, k]] for k, (name, array) in enumerate(self._arrays.items())}


def packed(scenes: Sequence[Arrays]) -> Arrays:
    """Return each array's rows from all scenes, and as ``NAME/ends`` where each scene's end."""
    rows = _joined(scenes)
    ends = {f"{name}/ends": np.cumsum([len(s.get(name, ())) for s in scenes]) for name in rows}
    return rows | ends


def unpacked(arrays: Arrays) -> list[Arrays]:
    """Return the scenes that ``packed`` was given."""
    names = [name for name in arrays if f"{name}/ends" in arrays]
    scenes = zip(*(np.split(arrays[n], arrays[f"{n}/ends"][:-1]) for n in names), strict=True)
    return [dict(zip(names, scene, strict=True)) if len(scene[0]) else {} for scene in scenes]


def _joined(scenes: Sequence[Arrays]) -> Arrays:
    shapes = [{name: rows.shape[1:] for name, rows in scene.items()} for scene in scenes if scene]
    if other := next((shape for shape in shapes if shape != shapes[0]), None):
        raise InputError(
            f"an example of one scene has the shapes {shapes[0]}, and of another {other}; "
            "scenes may differ only in their count of examples"
        )
    names = shapes[0] if shapes else {}
    return {name: np.concatenate([scene[name] for scene in scenes if scene]) for name in names}
