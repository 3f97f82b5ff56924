"""An ``ArmPathNet`` in one query."""

import ctypes
import functools

import numpy as np

from mlsbmp._support.values import generator, instance, whole
from mlsbmp.native.kernels import load
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm.kernels import KERNELS, MOST_CHUNKS, WAYPOINTS, Adviser, imagine
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.scenes.obstacles import Obstacles, arrange


def in_scene(adviser: Adviser, problem: ArmProblem) -> Adviser:
    """Return a copy that sees a problem's obstacles."""
    own = Adviser.from_buffer_copy(adviser)
    obstacles = Obstacles.of(problem.scene, problem.robot).with_distance_fields()
    own.obstacles, own.owner = ctypes.pointer(obstacles), adviser
    return own


class ArmSampler:
    """Samples along the ways that a model expects between a problem's start and goal.

    ``plan`` makes one by itself from a model, as ``attach`` does if the checker is ours.

    Attributes:
        patience: The uniform samples that come before the model is asked at all.
    """

    patience, uniform_share = 64, 0.3

    def __init__(self, problem: ArmProblem, model: ArmPathNet) -> None:
        self.problem = instance(problem, ArmProblem, "problem")
        self.model = instance(model, ArmPathNet, "model")
        self._adviser = model.adviser_for(problem.robot)
        load(arrange, *KERNELS)

    @functools.cached_property
    def _seeing(self) -> Adviser:
        return in_scene(self._adviser, self.problem)

    def adviser(self, seed: int) -> Adviser:
        self._seeing.random.state = seed
        return self._seeing

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states: ways out of each end, all in their order from start to goal."""
        n, rng = whole(n, "n"), generator(rng)
        adviser, ends = (
            self.adviser(int(rng.integers(2**63))),
            (self.problem.start, self.problem.goal),
        )
        ways, way = list[Array](), np.empty((MOST_CHUNKS * WAYPOINTS, len(ends[0])))
        while sum(map(len, ways)) < n:
            for order in (1, -1):
                ways.append(
                    way[: max(imagine(adviser, np.array(ends[::order]), way), 1)][::order].copy()
                )
        return np.concatenate([way[:0], *ways])[:n]

    def __reduce__(self) -> tuple:
        return type(self), (self.problem, self.model)
