"""Links of a MuJoCo model that lie flush on each other, wherever the joint between them is.

MuJoCo spares a body its parent, unless that is fixed to the world. So an arm's first link is tested
against its base, on which many models rest it with no gap. Whether MuJoCo then lists a contact is a
matter of rounding, and no path could be proven free.
"""

import copy
import math
from collections import defaultdict
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.scenes.mujoco.planned import is_scalar, joints_of

_FLUSH, _SAMPLES = 1e-4, 360  # Metres of gap or overlap; and values of the joint.


def bearings(
    model: Any, data: Any, parts: np.ndarray, links: list[str], tested: np.ndarray
) -> list[list[int]]:
    """Return a pair of indices in ``parts`` for each two links that stay flush.

    Args:
        model: The ``MjModel``.
        data: An ``MjData`` for it, which is not changed.
        parts: The robot's geoms.
        links: The name of the link of each.
        tested: Whether MuJoCo tests each against each.
    """
    welded = model.body_weldid[model.geom_bodyid[parts]]
    adjacent = model.body_weldid[model.body_parentid[welded]][:, None] == welded
    pairs = defaultdict(list)
    for child, parent in np.argwhere(tested & adjacent).tolist():
        pairs[links[child], links[parent]].append([child, parent])
    groups = ((some[0], parts[some]) for some in pairs.values())
    return [pair for pair, geoms in groups if _stay_flush(model, data, welded[pair[0]], geoms)]


def _stay_flush(model: Any, data: Any, body: int, geoms: np.ndarray) -> bool:
    """Say whether the nearest of (n, 2) geoms are flush at all values of a body's only joint."""
    mujoco, joints = extras.imported("mujoco"), joints_of(model, body)
    if len(joints) != 1 or not is_scalar(model, joint := joints[0]):
        return False
    data = copy.copy(data)
    lower, upper = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.pi, math.pi)
    for data.qpos[model.jnt_qposadr[joint]] in np.linspace(lower, upper, _SAMPLES):
        mujoco.mj_kinematics(model, data)
        gap = min(mujoco.mj_geomDistance(model, data, *pair, 2 * _FLUSH, None) for pair in geoms)
        if abs(gap) > _FLUSH:
            return False
    return True
