"""An ``ArmPathNet`` in one query."""

import ctypes
import functools
from typing import Any

import numpy as np

from mlsbmp._support.values import generator, instance, shallow_copy, whole
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F32x16, array_type
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm import kernels
from mlsbmp.samplers.arm.kernels import MOST_CHUNKS, WAYPOINTS, ArmExtension, SceneModel
from mlsbmp.samplers.extension import GuidedExtension, compiled_proposals
from mlsbmp.scenes.obstacles import Obstacles, arrange


def in_scene(model: SceneModel, problem: ArmProblem) -> SceneModel:
    """Return a copy of a compiled model that sees a problem's obstacles."""
    seeing = SceneModel.from_buffer_copy(model)
    obstacles = Obstacles.of(problem.scene, problem.robot).with_distance_fields()
    seeing.obstacles, seeing.owner = ctypes.pointer(obstacles), model
    return seeing


class ArmSampler:
    """Samples along the ways that a model expects between a problem's start and goal.

    It is a ``GuidedSampler``, and what ``ArmPathNet.bind`` returns. Make one yourself only for a
    script whose checker does not show its obstacles.

    Args:
        problem: An arm's, with the obstacles.
        model: An ``ArmPathNet`` for that arm.

    Attributes:
        parts: The number of the robot's limbs.
    """

    patience = 64
    uniform_share = 0.3
    in_path_order = True

    def __init__(self, problem: ArmProblem, model: Any) -> None:
        self.problem, self.model = instance(problem, ArmProblem, "problem"), model
        if isinstance(model, type) or not hasattr(model, "compiled_for"):
            raise InputError(f"model must be an mlsbmp.ArmPathNet, got a {type(model).__name__}")
        self._without_scene = model.compiled_for(problem.robot)
        load(arrange, *kernels.KERNELS)

    @property
    def parts(self) -> int:
        return self._without_scene.limb_count

    @functools.cached_property
    def _seeing(self) -> SceneModel:
        return in_scene(self._without_scene, self.problem)

    def prepare_for(self, problem: Problem) -> None:
        """Refuse a problem for another robot, or a script in another space."""
        if problem.robot is None:
            self.for_space(problem.space)
        else:
            self.model.prepare_for(problem)

    def bind(self, problem: Problem) -> "ArmSampler":
        """Return it for another query: in that one's scene, or else in its own."""
        self.prepare_for(problem)
        if (query := problem.modelled).robot is None:
            query = ArmProblem(self.problem.robot, self.problem.scene, query.start, query.goal)
        compiled = self.model.compiled_for(query.robot)
        bound = shallow_copy(self, problem=query, _without_scene=compiled)
        vars(bound).pop("_seeing", None)
        return bound

    def for_space(self, space: Space) -> "ArmSampler":
        """Return itself, or refuse a space that is not one real number for each joint."""
        if not (space.flat and space.dimension == len(self.problem.start)):
            made_for = f"{len(self.problem.start)} joints in R^n"
            raise ModelError(f"the sampler is for {made_for}, not for this space")
        return self

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states: ways out of each end, all in their order from start to goal."""
        n, random = whole(n, "n"), Random(int(generator(rng).integers(2**63)))
        ends = self.problem.start, self.problem.goal
        ways, way = list[Array](), np.empty((MOST_CHUNKS * WAYPOINTS, len(ends[0])))
        while sum(map(len, ways)) < n:
            for order in (1, -1):
                count = kernels.imagine(self._seeing, random, np.array(ends[::order]), way)
                ways.append(way[: max(count, 1)][::order].copy())
        return np.concatenate([way[:0], *ways])[:n]

    def extend_toward(self, state: Any, target: Any, part: int, rng: np.random.Generator) -> Array:
        """Return (k, 4, d) ways for one limb to go on from a (d,) state, ever more scattered."""
        ways = compiled_proposals(self, self.problem.space, state, target, part, rng)
        shape = WAYPOINTS, len(self.problem.start)
        return np.reshape([np.full(shape, np.nan) if w is None else w for w in ways], (-1, *shape))

    def compiled_extension(self, request: int) -> MotionCheck:
        """Return ``extend_toward`` as a kernel that answers a ``GuidedExtension``'s address."""
        asking = ctypes.pointer(GuidedExtension.from_address(request))
        modes = array_type(F32x16, kernels.OUTPUT_BLOCKS)()
        extension = ArmExtension(ctypes.pointer(self._seeing), asking, modes)
        return MotionCheck.of(kernels.propose, extension, 1)

    def __reduce__(self) -> tuple:
        return type(self), (self.problem, self.model)
