"""Solved problems as examples for the arm sampler."""

import numpy as np

from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.models.file import Arrays
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm.kernels import AHEAD, describe_all
from mlsbmp.samplers.arm.network import without_scene
from mlsbmp.samplers.arm.sampler import in_scene
from mlsbmp.training.recipes.expert_paths import ROOMY, centred, lengths_along, states_along

ROWS = 24
_NOISE = 0.07  # In the unit of length of the guided extension.


def examples(problem: ArmProblem, path: Array, rng: np.random.Generator) -> Arrays:
    """Return each limb's inputs and next waypoints, at states on and near a path, both ways."""
    model = in_scene(without_scene(problem.robot), problem)
    proxy, unit, ahead = ArmProxy(problem.robot, problem.scene), model.unit, np.array(AHEAD)
    points = centred(path, proxy, unit)
    # Most are where it is tight, and at the ends.
    weights = np.clip(1 - proxy.from_obstacles(points) / (2 * ROOMY * model.span), 0.15, 1)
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
        lengths = lengths_along(points[:, joints])
        wanted = lengths[index, None] + unit * ahead * (1 - 2 * backward[:, None])
        offsets = states_along(points[:, joints], lengths, wanted) - states[:, None, joints]
        found[f"inputs{k}"] = inputs.astype(np.float16)
        found[f"offsets{k}"] = (offsets / (unit * ahead[:, None])).astype(np.float16)
    return found
