"""One guide for any arm, which sees and acts in the workspace.

What is learned: from the distances to obstacles around six points on a limb, a mixture of ways out
for those points. The robot's own kinematics turn a way into a motion of its joints, as in RMPflow
(Cheng et al. 2018), so the network knows nothing of any one robot. If it is wrong, planning takes
longer and nothing else.
"""

import ctypes
import functools
from typing import Any

import numpy as np

from mlsbmp._support.values import whole
from mlsbmp.collision.arm.kernels import ClearanceField
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.errors import ModelError
from mlsbmp.models.network import Network
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.perceptron import Perceptron
from mlsbmp.native.structs import F64, view
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.extension import PATIENCE, GuidedExtension, compiled_proposals
from mlsbmp.samplers.guide.control_points import guided_limbs
from mlsbmp.samplers.guide.sensing import BALL, INPUTS, Surroundings
from mlsbmp.samplers.guide.walk import OUTPUTS, GuideQuery, walk


class ArmGuide(Network):
    """The model of ``arm-guide``, which leads the trees of any arm out of tight places."""

    name = "arm-guide"
    role = "sampler"
    inputs = "control-points-1"

    def prepare_for(self, problem: Any) -> None:
        """Refuse a problem that is not an arm's, and do the work of first use."""
        arm = problem.modelled
        if not isinstance(arm.robot, Robot):
            raise ModelError("an ArmGuide has to see an arm and its obstacles")
        load(walk)
        guided_limbs(arm.robot, arm.margin)

    def bind(self, problem: Any) -> "GuideSampler":
        """Return the sampler for an arm's problem."""
        return GuideSampler(problem.modelled, self)

    def compiled_guide(
        self, robot: Robot, field: ClearanceField, request: GuidedExtension
    ) -> MotionCheck:
        """Return a kernel that answers a request in whatever scene a field is given later.

        The request is told the number of parts. It has to outlive the kernel.
        """
        limbs = guided_limbs(robot, field.margin)
        request.parts = max(len(limbs), 1)
        query = GuideQuery(
            Surroundings(ctypes.pointer(field), BALL), ctypes.pointer(self.net), limbs
        )
        query.limb_count, query.bounds = len(limbs), view(F64, robot.accepted.copy())
        query.request = ctypes.pointer(GuidedExtension.from_address(ctypes.addressof(request)))
        return MotionCheck.of(walk, query, 1)

    def try_out(self) -> None:
        _ = self.net

    @functools.cached_property
    def net(self) -> Perceptron:
        """The network, for compiled code."""
        return Perceptron.of(self.arrays, "layer", (INPUTS, OUTPUTS))


class GuideSampler:
    """An ``ArmGuide`` in one query. It is a ``GuidedSampler``, with a part for each limb."""

    patience = PATIENCE
    uniform_share = 0.5
    in_path_order = True

    def __init__(self, problem: Any, model: ArmGuide) -> None:
        self._problem, self._model = problem, model
        self.parts = max(len(guided_limbs(problem.robot, problem.margin)), 1)

    def extend_toward(self, state: Any, target: Any, part: int, rng: np.random.Generator) -> Array:
        """Return (k, d) short steps of one limb from a (d,) state; none if it is stuck."""
        space = self._problem.space
        ways = compiled_proposals(self, space, state, target, part, rng) or [np.empty(0)]
        way = np.full(space.dimension, np.nan) if ways[0] is None else ways[0]
        return way.reshape(-1, space.dimension)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states: ways out of each end, all in their order from start to goal."""
        ends, ways = (self._problem.start, self._problem.goal), list[Array]()
        while sum(map(len, ways)) < whole(n, "n"):
            for order in (1, -1):
                way, target = ends[::order][0][None], ends[::order][1]
                for part in range(self.parts):
                    way = np.vstack([way, self.extend_toward(way[-1], target, part, rng)])
                    if not np.isfinite(way[-1]).all():
                        break
                ways.append(way[len(way) > 1 :][::order])
        return np.concatenate([np.empty((0, len(ends[0]))), *ways])[:n]

    def compiled_extension(self, request: int) -> MotionCheck:
        """Return ``extend_toward`` as a kernel that answers a ``GuidedExtension``'s address."""
        problem = self._problem
        field = ArmProxy(problem.robot, problem.scene, problem.margin).field()
        return self._model.compiled_guide(
            problem.robot, field, GuidedExtension.from_address(request)
        )
