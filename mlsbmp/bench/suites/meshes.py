"""How soon a large mesh is ready to plan among, beside the tree that python-fcl builds of it."""

import math
import tracemalloc
from time import perf_counter
from typing import Annotated

import fcl
import numpy as np
from typer import Option

from mlsbmp import api, demo
from mlsbmp.bench.command import suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

_COUNTS, _ROUNDS = [100_000, 1_000_000], 3


@suite()
def command(
    runner: SuiteRunner,
    triangles: Annotated[list[int], Option(min=200, help="A mesh's size. Repeatable.")] = _COUNTS,
) -> Figures:
    """Time add_mesh and a first query among a closed mesh, which is given as an STL file has it."""
    robot, rows = Robot.from_urdf(demo.URDF, demo.SRDF, "arm"), {}
    _ours(robot, _ring(min(triangles), runner.seed))  # First use.
    for count in triangles:
        corners = _ring(count, runner.seed)
        ours, theirs = np.median(
            [(_ours(robot, corners), _fcl(corners)) for _ in range(_ROUNDS)], 0
        )
        tracemalloc.start()
        _ours(robot, corners)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = {"seconds": ours, "fcl_seconds": theirs, "to_fcl": ours / theirs}
        rows[f"{len(corners) // 3:,} triangles"] = row | {"peak_megabytes": peak / 2**20}
    return {"variants": rows}


def _ring(count: int, seed: int) -> Array:
    """Return the (3n, 3) corners of about ``count`` triangles: a bumpy ring around the arm."""
    side, phase = math.isqrt(count // 2), np.random.default_rng(seed).random()
    around, across = np.mgrid[:side, :side] * 2 * np.pi / side
    thickness = 0.2 + 0.02 * np.sin(9 * around + phase) * np.cos(7 * across)
    radius, height = 0.7 + thickness * np.cos(across), 0.4 + thickness * np.sin(across)
    grid = np.stack([radius * np.cos(around), radius * np.sin(around), height], axis=2)
    steps = (0, 0), (-1, 0), (-1, -1), (0, 0), (-1, -1), (0, -1)
    return np.stack([np.roll(grid, step, (0, 1)) for step in steps], axis=2).reshape(-1, 3)


def _faces(corners: Array) -> np.ndarray:
    return np.arange(len(corners)).reshape(-1, 3)


def _ours(robot: Robot, corners: Array) -> float:
    began, upright = perf_counter(), np.zeros(len(robot.bounds))
    scene = Scene().add_mesh("ring", (corners, _faces(corners)))
    api.plan(Problem.for_arm(robot, scene, upright, upright + 0.1), clearance=0)
    return perf_counter() - began


def _fcl(corners: Array) -> float:
    began, model = perf_counter(), fcl.BVHModel()
    model.beginModel(len(corners), len(corners) // 3)
    model.addSubModel(corners, _faces(corners))
    model.endModel()
    return perf_counter() - began
