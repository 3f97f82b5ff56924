"""A generative model of an arm's good paths: the idea of Neural RRT* (Wang et al. 2020).

What is learned: for each limb, a mixture of Gaussians over its next waypoints, given its joints,
where they have to go, and the distances to obstacles at points around it. If it is wrong, planning
takes longer and nothing else.

The paper predicts a whole path at once, as a picture. Joint space has no picture, so this model
predicts a stretch, and is asked again from where that leads.
"""

import ctypes
import functools
from typing import Any

from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import load
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.perceptron import Perceptron
from mlsbmp.native.structs import F64, I64, F32x16, table
from mlsbmp.robots.identity import Identity
from mlsbmp.robots.limbs import Limb, limbs_of
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.arm import kernels
from mlsbmp.samplers.arm.kernels import DistanceProbe, LimbNet, SceneModel
from mlsbmp.samplers.arm.sampler import ArmSampler
from mlsbmp.scenes.obstacles import PROBE, arrange

_UNITS_PER_EXTENT = 13
_NEAR, _FAR = 0.1, 0.24  # The radii of distance probes, as shares of the span.


def _probes(limb: Limb, span: float) -> list[DistanceProbe]:
    """Return a limb's probes: small ones on its outer links and its tip, and two large ones."""
    outer = list(zip(limb.frames, limb.centres, strict=True))[-5:]
    tip = limb.frames[-1], limb.hand[:3, 3]
    spots = [(*spot, _NEAR * span) for spot in (*outer, tip)]
    spots += [(*outer[k], _FAR * span) for k in (-1, 1 % len(outer))]
    return [
        DistanceProbe(tuple(F32x16(*row) for row in radius * PROBE), tuple(at), radius, frame)
        for frame, at, radius in spots
    ]


def outputs_for(joints: int) -> int:
    """Return how many outputs the network of a limb with some joints has."""
    return kernels.MODES * (1 + kernels.WAYPOINTS + joints + kernels.WAYPOINTS * joints)


@functools.lru_cache(maxsize=16)
def without_scene(robot: Robot) -> SceneModel:
    """Return a compiled model with the limbs' distance probes, but without networks or a scene."""
    limbs, robot = [], robot.bare
    for limb in limbs_of(robot):
        probes, n = _probes(limb, robot.skeleton.span), len(limb.frames)
        inputs = WIDTH * len(probes) + kernels.PER_JOINT * n + kernels.PER_HAND
        frames, packed = table(I64, limb.frames), table(DistanceProbe, probes)
        limbs.append(LimbNet(None, frames, n, packed, len(probes), inputs))
    bounds = table(F64, robot.bounds.ravel())
    unit = Space(robot.bounds).extent / _UNITS_PER_EXTENT
    arm, nets = ctypes.pointer(robot.arm), table(LimbNet, limbs)
    return SceneModel(arm, nets, len(limbs), bounds, unit, robot.skeleton.span)


class ArmPathNet(Network):
    """The model of ``arm-sampler``, for one robot's planned joints in any scene.

    ``train("arm-sampler", ...)`` returns one, and ``plan`` takes it as ``sampler=``.
    """

    name = "arm-sampler"
    role = "sampler"
    inputs = "feelers-1"

    def prepare_for(self, problem: Any) -> None:
        """Refuse a problem that is not for its robot, and load the sampler's compiled code."""
        if problem.robot is None:
            raise InputError(
                "an ArmPathNet has to see the obstacles: use bridge.ValidityChecker, or give "
                "samplers.ArmSampler(problem, model) with a problem that describes them"
            )
        if not isinstance(problem.robot, Robot):
            raise ModelError("an ArmPathNet is made for the problems of an arm")
        self.compiled_for(problem.robot)
        load(arrange, *kernels.KERNELS)

    def bind(self, problem: Any) -> "ArmSampler":
        """Return the sampler for an arm's problem."""
        self.prepare_for(problem)
        return ArmSampler(problem.modelled, self)

    def try_out(self) -> None:
        if not (self._nets and self.details["robot"].keys() >= {*Identity._fields}):
            raise ValueError("it names no robot or no limb")

    @functools.cached_property
    def _nets(self) -> list[Perceptron]:
        sizes = [(inputs, outputs_for(joints)) for inputs, joints in self.details["limbs"]]
        return [Perceptron.of(self.arrays, f"limb{k}_", size) for k, size in enumerate(sizes)]

    @functools.cached_property
    def _compiled(self) -> dict[Robot, SceneModel]:
        return {}

    def compiled_for(self, robot: Robot) -> SceneModel:
        """Return the model for compiled code, without a scene; or refuse another robot."""
        if (compiled := self._compiled.get(robot)) is None:
            trained = Identity(*(self.details["robot"][key] for key in Identity._fields))
            trained.require_same(robot.identity, "the sampler", "trained for")
            blind = without_scene(robot)
            limbs = table(LimbNet, blind.limbs[: blind.limb_count])
            if [[limb.inputs, limb.count] for limb in limbs] != self.details["limbs"]:
                raise ModelError(f"the sampler's networks do not fit the limbs of {robot.name!r}")
            for limb, net in zip(limbs, self._nets, strict=True):
                limb.net = ctypes.pointer(net)
            compiled = SceneModel.from_buffer_copy(blind)
            compiled.limbs, compiled.owner = limbs, blind
            self._compiled.clear()  # A robot that holds other values each time must not pile up.
            self._compiled[robot] = compiled
        return compiled
