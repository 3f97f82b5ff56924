"""Plans and times a Panda's motions with whichever mlsbmp is on the path, as a process of its own.

It uses only public names, so that an earlier release can run it. It reads a JSON job, and writes
one row of durations and seconds for each problem and goal.
"""

import json
import math
import sys
from time import perf_counter
from typing import Any

import mlsbmp


def _motion(problem: Any, seed: int, limits: str) -> tuple[float, Any]:
    began = perf_counter()
    if hasattr(mlsbmp, "plan_motion"):
        trajectory = mlsbmp.plan_motion(problem, seed=seed, limits=limits).trajectory
    else:
        result = mlsbmp.plan(problem, seed=seed)
        trajectory = mlsbmp.time_path(problem, result, limits) if result else None
    return perf_counter() - began, trajectory


def _row(problem: Any, seeds: list[int], limits: str) -> dict[str, Any]:
    runs = [_motion(problem, seed, limits) for seed in seeds]
    durations = [math.inf if made is None else made.duration for _, made in runs]
    first = runs[0][1] and runs[0][1].positions.tolist()
    return {"seconds": [run[0] for run in runs], "durations": durations, "positions": first}


def _timing(problem: Any, path: list, limits: str) -> dict[str, float]:
    # Version 0.7.0 rounds corners as widely as it can, and knows no torques.
    alike: dict[str, Any] = {"path_tolerance": math.inf, "torque": False}
    alike = alike if hasattr(mlsbmp, "plan_motion") else {}
    began = perf_counter()
    trajectory = mlsbmp.time_path(problem, path, limits, **alike)
    return {"seconds": perf_counter() - began, "duration": trajectory.duration}


def main(job: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the rows of a job. The first problem is run twice, for the work of first use."""
    robot, rows = mlsbmp.Robot.from_urdf(*job["robot"]), []
    settings = job["seeds"], job["limits"]
    for scene, request, path in (job["problems"][0], *job["problems"]):
        problem = mlsbmp.Problem.from_moveit(robot, scene, request)
        pose = mlsbmp.PoseGoal(job["hand"], problem.robot.link_poses(problem.goal)[job["hand"]])
        posed = mlsbmp.Problem.for_arm(problem.robot, problem.scene, problem.start, pose)
        row = {"joints": _row(problem, *settings), "pose": _row(posed, *settings)}
        rows.append(row | ({"timing": _timing(problem, path, job["limits"])} if path else {}))
    return rows[1:]


if __name__ == "__main__":
    json.dump(main(json.load(sys.stdin)), sys.stdout)
