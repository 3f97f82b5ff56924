"""Solved problems as examples for the arm sampler."""

import numpy as np

from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.query_proxy import central_differences
from mlsbmp.models.file import Arrays
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm.kernels import AHEAD, describe_all
from mlsbmp.samplers.arm.network import without_scene
from mlsbmp.samplers.arm.sampler import in_scene

ROWS = 24
_SPACING, _PUSH, _NOISE = 0.1, 0.03, 0.07  # In the unit of length of the guided extension.
_PUSHES, _ROOMY = 12, 0.04  # The clearance that is enough, as a share of the span.


def _lengths(path: Array) -> Array:
    return np.append(0.0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())


def _at(path: Array, lengths: Array, wanted: Array) -> Array:
    return np.stack([np.interp(wanted, lengths, column) for column in path.T], axis=-1)


def centred(path: Array, proxy: ArmProxy, unit: float) -> Array:
    """Return a path in short steps, pushed away from obstacles.

    A shortened path grazes them, so half of all the errors in imitating it would collide.
    """
    lengths, roomy = _lengths(path), _ROOMY * proxy.robot.skeleton.span
    count = min(int(lengths[-1] / (_SPACING * unit)) + 3, 400)
    points = _at(path, lengths, np.linspace(0, lengths[-1], count))
    inner, (low, high) = points[1:-1], proxy.robot.accepted.T
    now = proxy.clearance(inner)
    for _ in range(_PUSHES):
        need = np.clip(1 - proxy.from_obstacles(inner) / roomy, 0, 1)
        slope, near = np.zeros_like(inner), need > 0
        slope[near] = central_differences(proxy.from_obstacles, inner[near], 0.02 * unit)
        slope *= (need * _PUSH * unit / (np.linalg.norm(slope, axis=1) + 1e-3))[:, None]
        moved = np.clip(inner + slope + 0.15 * (points[2:] + points[:-2] - 2 * inner), low, high)
        after = proxy.clearance(moved)
        better = after > np.minimum(now, 0.1 * roomy)
        inner[better], now[better] = moved[better], after[better]
    return points


def examples(problem: ArmProblem, path: Array, rng: np.random.Generator) -> Arrays:
    """Return each limb's inputs and next waypoints, at states on and near a path, both ways."""
    model = in_scene(without_scene(problem.robot), problem)
    proxy, unit, ahead = ArmProxy(problem.robot, problem.scene), model.unit, np.array(AHEAD)
    points = centred(path, proxy, unit)
    # Most are where it is tight, and at the ends.
    weights = np.clip(1 - proxy.from_obstacles(points) / (2 * _ROOMY * model.span), 0.15, 1)
    backward = np.arange(ROWS) % 2
    index = rng.choice(len(points), ROWS, p=weights / weights.sum())
    index[:6] = backward[:6] * (len(points) - 1)
    noise = _NOISE * unit * rng.random((ROWS, 1)) * rng.normal(size=(ROWS, points.shape[1]))
    noise[:2] = 0
    for _ in range(3):
        noise[proxy.clearance(points[index] + noise) < 0] *= 0.4
    states, targets = points[index] + noise, points[backward - 1]
    found = {}
    for k in range(model.limb_count):
        limb = model.limbs[k]
        joints = [problem.robot.arm.frames[f].variable for f in limb.frames[: limb.count]]
        describe_all(model, k, states, targets, inputs := np.empty((ROWS, limb.inputs), "f4"))
        lengths = _lengths(points[:, joints])
        wanted = lengths[index, None] + unit * ahead * (1 - 2 * backward[:, None])
        offsets = _at(points[:, joints], lengths, wanted) - states[:, None, joints]
        found[f"inputs{k}"] = inputs.astype(np.float16)
        found[f"offsets{k}"] = (offsets / (unit * ahead[:, None])).astype(np.float16)
    return found
