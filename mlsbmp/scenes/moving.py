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
        self._solids = bytearray(b"".join(contents.rows))
        self._placed = np.frombuffer(self._solids, _PLACED)
        # For each shape, as columns: the body's pose, the solid's pose and the solid's centre.
        self._inner = inner = np.zeros((len(self._bodies), 4, 9))
        inner[:, :, :4] = np.reshape([body.pose for body in contents.bodies], (-1, 4, 4))
        inner[:, :3, 4:8], inner[:, :3, 8] = self._placed["pose"], self._placed["centre"]
        inner[:, 3, 7:] = 1.0
        self._frames = np.tile(np.eye(4), (len(inner), 1, 1))

    def at(self, positions: Array, rotations: Array) -> Scene:
        """Return the scene with the frames at (n, 3) positions and (n, 3, 3) rotations."""
        frames, placed = self._frames, self._placed
        frames[:, :3, :3], frames[:, :3, 3] = rotations, positions
        outer = frames @ self._inner
        placed["pose"], placed["centre"] = outer[:, :3, 4:8], outer[:, :3, 8]
        size, content = _PLACED.itemsize, bytes(self._solids)
        for k, before in enumerate(self._rows):
            if (row := content[k * size : (k + 1) * size]) != before:
                self._bodies[k] = shallow_copy(self._bodies[k], pose=outer[k, :, :4].copy())
                self._rows[k] = row
        first = self._first
        return Scene.of(replace(first, bodies=(*self._bodies,), rows=(*self._rows,), prepared=None))
