"""A work cell whose obstacles move between queries, behind a black-box python-fcl checker."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bench.scripts import arm_script
from mlsbmp.geometry.poses import from_quaternion
from mlsbmp.geometry.space import Space
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.robots import sampling
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.arm_judge import FclChecker

_HEIGHTS = np.array([0.125, 0.2, 0.3, 0.1])  # Of the movable obstacles' centres.
_ON_THE_TABLE = (0.35, -0.5), (0.8, 0.5)
_WORKED_IN = (0.3, -0.6, 0.2), (0.75, 0.6, 0.5)  # Where the last joint is at a start or goal.


def _scene() -> Scene:
    scene = Scene().add_box("table", (1.6, 1.8, 0.04), (0.4, 0, -0.03))
    scene.add_box("wall", (0.04, 1.8, 1.4), (-0.42, 0, 0.7))
    scene.add_box("shelf", (0.35, 1.8, 0.03), (0.8, 0, 0.7))
    scene.add_box("crate", (0.2, 0.3, 0.25)).add_cylinder("drum", 0.08, 0.4)
    return scene.add_box("post", (0.06, 0.06, 0.6)).add_box("case", (0.35, 0.12, 0.2))


class WorkCell:
    """A table, a wall and a shelf around an arm, and four things anywhere on the table."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self.checker = robot, FclChecker(robot, _scene())
        self.checker_seconds = 0.0
        load(*sampling.KERNELS)
        states = Space(robot.bounds).sample(400_000, np.random.default_rng(0))
        last = max(f for f in range(robot.arm.frame_count) if robot.arm.frames[f].multiplier)
        parts = np.split(states, 20)
        chunks = [sampling.placed_frames(robot.arm, q)[:, last, :12].copy() for q in parts]
        at, pointing = np.concatenate(chunks)[:, 3::4], np.concatenate(chunks)[:, 10]
        working = ((_WORKED_IN[0] < at) & (at < _WORKED_IN[1])).all(axis=1) & (pointing < -0.5)
        self._sides = [states[working & (side * at[:, 1] > 0.1)] for side in (-1, 1)]

    def draw_poses(self, rng: np.random.Generator) -> Array:
        """Return a random arrangement: (4, 7) positions and quaternions."""
        count, half_yaw = len(_HEIGHTS), rng.uniform(0, np.pi, len(_HEIGHTS))
        places, upright = rng.uniform(*_ON_THE_TABLE, (count, 2)), np.zeros((count, 2))
        return np.column_stack([places, _HEIGHTS, upright, np.sin(half_yaw), np.cos(half_yaw)])

    def scene(self, poses: Array) -> Scene:
        """Return an arrangement as our own geometry."""
        bodies = list(_scene().bodies)
        for k, pose in enumerate(poses, len(bodies) - len(poses)):
            bodies[k] = replace(bodies[k], pose=from_quaternion(pose[:3], pose[3:]))
        return Scene(bodies)

    def draw_query(self, rng: np.random.Generator) -> list[Array]:
        """Return a start and a goal, free or not, with the hand low over each half of the table."""
        return [side[rng.integers(len(side))] for side in self._sides][:: rng.choice([-1, 1])]

    def script(self, start: Array, goal: Array) -> Any:
        """Return the ``SimpleSetup`` that a user would write, with a clock on its checker."""

        def is_free(state: Array) -> bool:
            began = perf_counter()
            free = self.checker.is_free(state)
            self.checker_seconds += perf_counter() - began
            return free

        return arm_script(self.robot.bounds, start, goal, is_free)
