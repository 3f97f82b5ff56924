"""Pose goals that a straight move reaches: how much longer than that move are the planned paths?

The shortest straight move is found apart from the planner's inverse kinematics, by Newton's method
from many random states.
"""

from typing import Any

import numpy as np

from mlsbmp import api
from mlsbmp._support.progress import track
from mlsbmp.bench.command import Data, Queries, suite
from mlsbmp.bench.mbm_problems import read_problems
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.geometry import poses
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.links import Link
from mlsbmp.robots.pose_goal import PoseGoal
from mlsbmp.scenes.scene import Scene

_SEEDS, _DRAWS, _LONGER = 300, 20, 1.15
_TOOLS = {"panda": "panda_hand", "ur5": "tool0"}  # Links whose z axis points out of the gripper.


@suite()
def command(runner: SuiteRunner, data: Data, queries: Queries = 500) -> Figures:
    """Plan to poses that a straight move reaches: in MotionBenchMaker's scenes, and over a bin."""
    variants = {}
    for name, tool in _TOOLS.items():
        problems, rng = (
            [*read_problems(data, name, limit=10).values()],
            np.random.default_rng(runner.seed),
        )
        for kind, draw in (("scenes", _in_a_scene), ("over a bin", _over_a_bin)):
            rows = list[tuple[float, float]]()
            for k in track(range(_DRAWS * queries), f"{name}, {kind}"):
                if len(rows) < queries and (
                    row := _row(*draw(problems[k % len(problems)], tool, rng), tool, rng)
                ):
                    rows.append(row)
            ratios, taken = np.transpose(rows)
            variants[f"{name}, {kind}"] = {
                "poses": len(rows),
                "over_15%_longer": (ratios > _LONGER).mean(),
                "mean_ratio": ratios.mean(),
                "median_ms": 1e3 * np.median(taken),
            }
    return {"variants": variants}


def _in_a_scene(
    problem: Any, tool: str, rng: np.random.Generator
) -> tuple[Any, Scene, Array, Array]:
    pose = problem.robot.link_poses(problem.space.sample(1, rng)[0])[tool]
    return problem.robot, problem.scene, problem.start, pose


def _over_a_bin(
    problem: Any, tool: str, rng: np.random.Generator
) -> tuple[Any, Scene, Array, Array]:
    """Return a tool that points down, turned any way, over a bin that stands before the robot."""
    robot, middle = problem.robot, problem.robot.skeleton.anchor + np.array([0.5, 0.0, 0.0])
    scene = Scene().add_box("bottom", (0.4, 0.5, 0.01), middle)
    for k, side in enumerate(([0.2, 0, 0.07], [-0.2, 0, 0.07], [0, 0.25, 0.07], [0, -0.25, 0.07])):
        scene.add_box(
            f"side {k}", (0.01, 0.5, 0.14) if side[0] else (0.4, 0.01, 0.14), middle + side
        )
    pose = poses.about_axis(np.eye(3)[2], rng.uniform(-np.pi, np.pi)) @ np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = middle + rng.uniform((-0.15, -0.2, 0.2), (0.15, 0.2, 0.45))
    return robot, scene, problem.start + rng.uniform(-0.3, 0.3, len(problem.start)), pose


def _row(
    robot: Any, scene: Scene, start: Array, pose: Array, tool: str, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Return the planned length over the straight one, and the seconds; None if none is free."""
    problem = Problem.for_arm(robot, scene, start, PoseGoal(tool, pose))
    link, validator = Link.named(robot, tool, np.eye(4)), problem.validator()
    found = (
        link.reaching(pose, seed, robot.bounds)
        for seed in (start, *problem.space.sample(_SEEDS, rng))
    )
    goals = sorted((x for x in found if x is not None), key=lambda x: np.linalg.norm(x - start))
    best = next((goal for goal in goals if not validator.fault(np.array([start, goal]))), None)
    if best is None:
        return None
    result = api.plan(problem, seed=int(rng.integers(2**31)))
    return result.cost / float(np.linalg.norm(best - start)), result.stats.seconds
