"""A snake's motion: thirteen segments on rigid links with springy joints, sliding against drag.

Four of the segments have a thruster in x and in y. The state has the position of each segment, the
middle one first, and then their velocities. The links are kept by projection (Mueller et al. 2007).
"""

import math

from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles

SEGMENTS, LINK, RADIUS = 13, 0.1, 0.06
_THRUST, _DRAG, _STIFFNESS = 28.0, 12.0, 700.0  # For each unit of a segment's mass.
_SUBSTEPS, _SWEEPS = 12, 2


@inline
def column(segment: int) -> int:
    """Return the column of a segment's x."""
    return 2 * ((segment + SEGMENTS - SEGMENTS // 2) % SEGMENTS)


@routine
def slither(x: Ptr, u: Ptr, dt: float, out: Ptr) -> None:
    """Write the next state."""
    size, h = 2 * SEGMENTS, dt / _SUBSTEPS
    p, v, before = stack_doubles(size), stack_doubles(size), stack_doubles(size)
    for k in range(size):
        p[k], v[k] = x[column(k // 2) + k % 2], x[size + column(k // 2) + k % 2]
    for _ in range(_SUBSTEPS):
        for i in range(8):
            v[8 * (i // 2) + i % 2] += h * _THRUST * u[i]
        for k in range(2, size - 2):
            bend = h * _STIFFNESS * (p[k - 2] - 2 * p[k] + p[k + 2])
            v[k - 2], v[k], v[k + 2] = v[k - 2] - bend, v[k] + 2 * bend, v[k + 2] - bend
        for k in range(size):
            before[k], p[k] = p[k], p[k] + h * v[k] / (1 + h * _DRAG)
        for sweep in range(2 * _SWEEPS):
            for k in range(2 * (sweep % 2), size - 2, 4):
                dx, dy = p[k + 2] - p[k], p[k + 3] - p[k + 1]
                pull = (1 - LINK / math.sqrt(dx * dx + dy * dy + 1e-18)) / 2
                p[k], p[k + 1] = p[k] + pull * dx, p[k + 1] + pull * dy
                p[k + 2], p[k + 3] = p[k + 2] - pull * dx, p[k + 3] - pull * dy
        for k in range(size):
            v[k] = (p[k] - before[k]) / h
    for k in range(size):
        out[column(k // 2) + k % 2], out[size + column(k // 2) + k % 2] = p[k], v[k]
