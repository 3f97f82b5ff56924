"""Quick motions of the Panda on MotionBenchMaker: durations, timing alone, loads and replanning.

An earlier release, given as a checkout, runs the same problems with ``plan`` and ``time_path``.
"""

import tracemalloc
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
import yaml
from typer import Option

from mlsbmp import api
from mlsbmp._support import files
from mlsbmp._support.progress import track
from mlsbmp.bench import motion_worker
from mlsbmp.bench.arm_scripts import MujocoArm
from mlsbmp.bench.command import Data, Release, chosen, suite
from mlsbmp.bench.mbm_problems import problem_files, read_problems
from mlsbmp.bench.releases import run_worker
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.geometry import poses
from mlsbmp.planners.motion.entry import plan_motion
from mlsbmp.problem.base import Problem
from mlsbmp.result import Status
from mlsbmp.robots.urdf_joints import RATES
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.dynamics_judge import DynamicsJudge
from mlsbmp.timing.timed import time_path
from mlsbmp.verify.check import check

_LIMITS = {
    f"panda_joint{k + 1}": {"max_velocity": speed, "max_acceleration": 15.0, "max_jerk": 500.0}
    | {f"has_{kind}_limits": True for kind in RATES}
    for k, speed in enumerate([2.175] * 4 + [2.61] * 3)
}
_HAND, _ROOM = "panda_hand", 0.005
_LOAD = _HAND, (0.02, 0.02, 0.02), poses.along_axis(np.array([0.0, 0.0, 1.0]), 0.07), 3.0
_STIFFNESS = np.array([4500.0, 4500, 3500, 3500, 2000, 2000, 2000])  # MuJoCo Menagerie's.
_EXECUTED = 200
_PARTS = "durations", "lengths", "load", "replan"


@suite()
def command(
    runner: SuiteRunner,
    data: Data,
    release: Release = None,
    limit: Annotated[int | None, Option(min=1, help="Problems of each scenario.")] = None,
    seeds: Annotated[int, Option(min=1, help="Seeds for each problem.")] = 12,
    waypoints: Annotated[int, Option(min=30, help="Of the longest path that is timed.")] = 100_000,
    part: Annotated[
        list[str] | None, Option(help=f"One of {', '.join(_PARTS)}. Repeatable.")
    ] = None,
) -> Figures:
    """Plan quick motions for a Panda: to joints and poses, with a load, and from a moving start."""
    given = read_problems(data, "panda", limit=limit).values()
    robot = next(iter(given)).robot.using(limits=_LIMITS)
    problems = [Problem.for_arm(robot, p.scene, p.start, p.goal) for p in given]
    urdf, parts, figures = (
        data / "mbm/panda/panda.urdf",
        chosen("part", part, _PARTS),
        dict[str, Any](),
    )
    if "durations" in parts:
        files.write(
            file := runner.folder / "joint_limits.yaml",
            yaml.safe_dump({"joint_limits": _LIMITS}).encode(),
        )
        job: dict[str, Any] = {
            "robot": [urdf, urdf.with_suffix(".srdf")],
            "limits": file,
            "hand": _HAND,
        }
        paths = (api.plan(p, seed=runner.seed, clearance=0).path.tolist() for p in problems)
        pairs = problem_files(data, "panda", limit=limit).values()
        job["problems"] = [(*pair, path) for pair, path in zip(pairs, paths, strict=True)]
        job["seeds"] = [*range(runner.seed, runner.seed + seeds)]
        figures |= _durations(problems, job, release)
    if "lengths" in parts:
        counts = waypoints // 10, waypoints
        figures["long paths"] = {"variants": {f"{n:,}": _long_path(problems[0], n) for n in counts}}
    if "load" in parts:
        figures["with 3 kg"] = _loaded(problems, urdf, runner.seed)
    if "replan" in parts:
        figures["replanning"] = _replanned(problems, runner.seed)
    return figures


def _durations(problems: list[Any], job: dict[str, Any], release: Path | None) -> Figures:
    runs = {"plan_motion": run_worker(motion_worker, None, job)} | (
        {"release": run_worker(motion_worker, release, job)} if release else {}
    )
    figures: Figures = {}
    for goal in ("joints", "pose"):
        tables = {
            name: np.array([row[goal]["durations"] for row in rows]) for name, rows in runs.items()
        }
        by_all = np.isfinite([*tables.values()]).all(axis=(0, 2))
        variants = {}
        for name, rows in runs.items():
            durations, taken = tables[name][by_all], [row[goal]["seconds"] for row in rows]
            paths = zip(problems, (row[goal]["positions"] for row in rows), strict=True)
            kept = [_keeps_room(*pair) for pair in paths if pair[1]]
            variants[name] = {
                "solved": float(np.isfinite(tables[name]).mean()),
                "mean_seconds": durations.mean(),
                "worst_over_best": (durations.max(axis=1) / durations.min(axis=1)).mean(),
                "median_ms": 1e3 * np.median(taken),
                "p95_ms": 1e3 * np.percentile(taken, 95),
                "keep_5_mm": np.mean([keeps for keeps in kept if keeps is not None]),
            }
        figures[f"to {goal}"] = {"variants": variants}
    timings = {
        name.replace("plan_motion", "time_path"): np.array(
            [[*row["timing"].values()] for row in rows if "timing" in row]
        ).T
        for name, rows in runs.items()
    }
    figures["timing alone"] = {"variants": {}}
    for name, (taken, durations) in timings.items():
        ratios = durations / timings.get("release", timings[name])[1]
        row = {"median_ms": 1e3 * np.median(taken), "mean_seconds": durations.mean()}
        figures["timing alone"]["variants"][name] = row | {"over_1%_longer": (ratios > 1.01).mean()}
    return figures


def _keeps_room(problem: Any, positions: list) -> bool | None:
    """Say whether a motion keeps 5 mm; None if one of its ends does not."""
    paths = [positions[0]], [positions[-1]], positions
    *ends, whole = (check(problem.robot, problem.scene, path, _ROOM) for path in paths)
    return None if any(ends) else not whole


def _timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = perf_counter()
    return call(*arguments, **options), 1e3 * (perf_counter() - began)


def _long_path(problem: Any, count: int) -> Figures:
    """Time a wavy path around the start, of which every waypoint is a corner."""
    waves = np.sin(np.arange(count)[:, None] * np.linspace(0.02, 0.05, len(problem.start)))
    alone = Problem.for_arm(problem.robot, Scene(), problem.start, problem.goal)
    time_path(alone, (path := problem.start + 0.3 * waves)[:3])
    trajectory, taken = _timed(time_path, alone, path)
    tracemalloc.start()
    time_path(alone, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": trajectory.duration, "ms": taken, "peak_megabytes": peak / 1e6}


def _loaded(problems: list[Any], urdf: Path, seed: int) -> Figures:
    """Carry a box. MuJoCo judges the torques, and executes some of the motions."""
    (link, size, pose, mass), bare = _LOAD, problems[0].robot
    robot = bare.carrying(Scene().add_box("load", size, pose[:3, 3]), link, mass=mass)
    judge, rows, touching = DynamicsJudge(urdf, robot.joint_names, _LOAD), [], list[bool]()
    every = max(len(problems) // (3 * _EXECUTED // 2), 1)
    for k, given in enumerate(track(problems, "Carrying a load")):
        problem = Problem.for_arm(robot, given.scene, given.start, given.goal)
        plan_motion(problem, seed=seed + 1)
        runs = [_timed(plan_motion, problem, seed=seed, torque=kept) for kept in (False, True)]
        if not runs[0][0]:
            continue
        row = []
        for result, taken in runs:
            made = result.trajectory
            needed = (
                judge.torques(made.positions, made.velocities, made.accelerations) if made else 0
            )
            row += [
                taken,
                made.duration if made else np.inf,
                np.abs(needed / robot.effort_limits).max(),
            ]
        rows.append(row)
        if made and k % every == 0 and len(touching) < _EXECUTED:
            arm, states = (
                MujocoArm(robot, problem.scene),
                judge.executed(made, _STIFFNESS, _STIFFNESS / 10),
            )
            touching.append(not all(map(arm.is_valid, states[::2])))
    variants = {}
    for name, (taken, durations, shares) in zip(
        ("torque=False", "default"), np.split(np.transpose(rows), 2), strict=True
    ):
        variants[name] = {
            "solved": int(np.isfinite(durations).sum()),
            "mean_seconds": durations[np.isfinite(durations)].mean(),
            "median_ms": np.median(taken),
            "overloaded": int((shares > 1).sum()),
            "most_of_a_limit": shares.max(),
        }
    return {"variants": variants, "executed": len(touching), "touching": sum(touching)}


def _replanned(problems: list[Any], seed: int) -> Figures:
    """A quarter of the way through a motion, a ball appears where the hand would be at 60%."""
    rows, statuses = [], []
    for problem in track(problems, "Replanning"):
        if (made := plan_motion(problem, seed=seed).trajectory) is None:
            continue
        robot, (q, v, a) = problem.robot, made.state_at(0.25 * made.duration)
        place = robot.link_poses(made.at(0.6 * made.duration))[_HAND][:3, 3]
        changed = Problem.for_arm(
            robot, problem.scene.copy().add_sphere("ball", 0.05, place), q, problem.goal
        )
        if not plan_motion(changed, seed=seed + 1):
            continue
        rest = _timed(plan_motion, changed, seed=seed)
        moving = _timed(plan_motion, changed, seed=seed, start_velocity=v, start_acceleration=a)
        statuses.append(moving[0].status)
        if rest[0] and moving[0]:
            rows.append([(taken, result.trajectory.duration) for result, taken in (rest, moving)])
    variants = {
        name: {"median_ms": np.median(taken), "mean_seconds": durations.mean()}
        for name, (taken, durations) in zip(
            ("from rest", "moving"), np.transpose(rows, (1, 2, 0)), strict=True
        )
    }
    counts = {"problems": len(statuses), "solved": statuses.count(Status.SOLVED)}
    return {"variants": variants, **counts, "too_fast": statuses.count(Status.TOO_FAST)}
