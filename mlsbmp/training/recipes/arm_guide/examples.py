"""Solved problems as examples for the guide."""

import ctypes

import numpy as np

from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.models.file import Arrays
from mlsbmp.native.lanes import WIDTH
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers.guide.control_points import POINTS, GuidedLimb, guided_limbs
from mlsbmp.samplers.guide.sensing import BALL, INPUTS, Surroundings, sense_all
from mlsbmp.samplers.guide.walk import ROW
from mlsbmp.training.recipes.expert_paths import centred, states_along

ROWS = 16
_AHEAD, _NOISE = 0.13, 0.022  # As shares of the limb's length.
_UNIT = 0.9  # Radians, for ``centred``.


def _sensed(around: Surroundings, limb: GuidedLimb, states: Array, targets: Array) -> tuple:
    """Return the (n, INPUTS) inputs and the (n, joints, ROW) Jacobians."""
    inputs = np.empty((len(states), INPUTS), np.float32)
    jacobians = np.empty((len(states), limb.count * ROW), np.float32)
    sense_all(around, limb, states, targets, inputs, jacobians)
    return inputs, jacobians.reshape(len(states), limb.count, ROW)


def _speeds(jacobians: Array, velocities: Array) -> Array:
    """Return the speeds of the quickest control points, and a little for the joints'."""
    points = np.einsum("njk,nj->nk", jacobians[..., :-1], velocities).reshape(-1, POINTS, 3)
    return np.linalg.norm(points, axis=2).max(axis=1) + 0.1 * np.linalg.norm(velocities, axis=1)


def examples(problem: ArmProblem, path: Array, joints: int, rng: np.random.Generator) -> Arrays:
    """Return examples on and near a path, of the limb that is most hemmed in along it.

    Each has the inputs, the Jacobian for so many ``joints``, and the way on for those joints. Most
    are where it is tight, and lead away from the nearer end.
    """
    proxy = ArmProxy(problem.robot, problem.scene)
    around = Surroundings(ctypes.pointer(proxy.field()), BALL)
    points = centred(path, proxy, _UNIT)
    views = [(limb, *_sensed(around, limb, points, points)) for limb in guided_limbs(problem.robot)]
    nearness = np.array([inputs[:, : WIDTH * POINTS].mean(axis=1) for _, inputs, _ in views])
    chosen = (nearness.mean(axis=1) * rng.uniform(0.7, 1, len(views))).argmax()
    (limb, _, jacobians), tightness = views[chosen], nearness[chosen] + 0.01
    columns, units = limb.joints[: limb.count], np.array(limb.units[: limb.count])
    steps = _speeds(jacobians[1:], np.diff(points[:, columns], axis=0) / units) + 1e-9
    marks = np.append(0.0, steps.cumsum())
    weights = np.square(tightness) * np.append(steps, steps[-1])
    index = rng.choice(len(points), ROWS, p=weights / weights.sum())
    is_goal_tighter = tightness[-1] / (tightness[0] + tightness[-1])
    index[:2] = (rng.random(2) < is_goal_tighter) * (len(points) - 1)
    middle = 0.8 - 0.6 * is_goal_tighter + 0.1 * rng.normal(size=ROWS)
    backward = marks[index] / marks[-1] > np.clip(middle, 0.05, 0.95)

    noise, scatter = np.zeros((ROWS, points.shape[1])), rng.normal(size=(ROWS, limb.count))
    scatter /= np.linalg.norm(jacobians[index, :, :-1], axis=2) + 0.3
    sizes = 2 * _NOISE * rng.random(ROWS) / _speeds(jacobians[index], scatter)
    noise[1:, columns] = (scatter * sizes[:, None] * units)[1:]
    for _ in range(3):
        noise[proxy.clearance(points[index] + noise) < 0] *= 0.4
    states = points[index] + noise
    inputs, jacobians = _sensed(around, limb, states, points[backward - 1])
    ahead = states_along(points, marks, marks[index] + _AHEAD * (1 - 2 * backward))
    unused = joints - limb.count
    found = {
        "inputs": inputs,
        "jacobians": np.pad(jacobians, [(0, 0), (0, unused), (0, 0)]),
        "ways": np.pad((ahead - states)[:, columns] / units, [(0, 0), (0, unused)]),
    }
    return {name: rows.astype(np.float16) for name, rows in found.items()}
