"""The same shapes at one set of poses after another, as a simulation has them."""

import ctypes
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mlsbmp._support.values import shallow_copy
from mlsbmp.geometry.solids import Solid
from mlsbmp.protocols import Array
from mlsbmp.scenes.scene import Scene

_PLACED = np.dtype(
    {
        "names": ["pose", "centre"],
        "formats": [(np.float64, (3, 4)), (np.float32, 3)],
        "offsets": [Solid.pose.offset, Solid.centre.offset],
        "itemsize": ctypes.sizeof(Solid),
    }
)


class MovingScene:
    """Makes scenes far more quickly than adding their shapes would. Use one per thread.

    Args:
        scene: The shapes, each in the frame that will be placed.
        allowed: The pairs of names that may touch.
    """

    def __init__(self, scene: Scene, allowed: Iterable[frozenset[str]]) -> None:
        self._first = contents = replace(scene.contents, allowed=frozenset(allowed))
        self._bodies, self._rows = [*contents.bodies], [*contents.rows]
        self._solids = b"".join(contents.rows)
        self._inner = np.reshape([body.pose for body in contents.bodies], (-1, 4, 4))
        self._last = np.full((len(self._bodies), 4, 4), np.nan)

    def at(self, positions: Array, rotations: Array) -> Scene:
        """Return the scene with the frames at (n, 3) positions and (n, 3, 3) rotations."""
        frames = np.zeros_like(self._last)
        frames[:, :3, :3], frames[:, :3, 3], frames[:, 3, 3] = rotations, positions, 1.0
        moved, self._last = (frames != self._last).any(axis=(1, 2)).nonzero()[0], frames
        placed = np.frombuffer(rows := bytearray(self._solids), _PLACED)
        placed["pose"] = rotations @ placed["pose"]
        placed["pose"][:, :, 3] += positions
        placed["centre"] = (rotations @ placed["centre"][:, :, None])[:, :, 0] + positions
        poses, size, content = frames @ self._inner, _PLACED.itemsize, bytes(rows)
        for k in moved.tolist():
            self._bodies[k] = shallow_copy(self._bodies[k], pose=poses[k])
            self._rows[k] = content[k * size : (k + 1) * size]
        first = self._first
        return Scene.of(replace(first, bodies=(*self._bodies,), rows=(*self._rows,), prepared=None))
