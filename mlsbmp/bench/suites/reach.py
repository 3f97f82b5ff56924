"""MotionBenchMaker's problems with pose goals, a held box, a concave mesh and point clouds."""

import functools
from collections.abc import Callable
from time import perf_counter
from typing import Annotated, Any

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from typer import Option

from mlsbmp._support.progress import track
from mlsbmp.bench.command import Data, suite
from mlsbmp.bench.mbm_problems import read_problems, single_arms_in
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, milliseconds, timed_plan
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.geometry import poses
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.pose_goal import PoseGoal
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.arm_judge import STEP, FclChecker
from mlsbmp.timing.timed import time_path
from mlsbmp.verify.check import check

POINTS = 100_000

_JOINTS, _POSE, _CLOUD = "joint goal", "pose goal", "cloud"
_BOX, _GRASPED = (0.04, 0.04, 0.08), 0.3
_METRES, _RADIANS = 0.001, 0.01  # The defaults of a pose goal.
_VELOCITY, _ACCELERATION = 2.0, 10.0
_JUDGE_TICK = 0.004  # Seconds, out of step with a trajectory's points.
_EVERY = 10  # Of so many scenes, one is prepared in each way.
_SEEN = 0.1  # The share of the points that are on the robot, if it is in view.


def hand_of(robot: Robot) -> str:
    """Return the link whose name ends in "hand", or else the one that the last joint moves."""
    last = robot.skeleton.joints[limbs_of(robot)[0].frames[-1] - 1].child
    return next((link for link in robot.skeleton.frame_of if link.endswith("hand")), last)


def _surface(triangles: Array) -> trimesh.Trimesh:
    corners = triangles.reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)


def _mesh_of(problem: Problem) -> trimesh.Trimesh:
    return _surface(np.concatenate([body.triangles() for body in problem.scene]))


def _points(case: Case, count: int) -> Array:
    return trimesh.sample.sample_surface(_mesh_of(case.problem), count, seed=case.number)[0]


def _posed(problem: Problem) -> ArmProblem:
    robot, hand = problem.robot, hand_of(problem.robot)
    goal = PoseGoal(hand, robot.link_poses(problem.goal)[hand])
    return Problem.for_arm(robot, problem.scene, problem.start, goal)


@functools.cache
def _loaded(robot: Robot) -> Robot:
    (limb, *_), skeleton, hand = limbs_of(robot), robot.skeleton, hand_of(robot)
    tip = np.linalg.inv(skeleton.inside[hand]) @ limb.hand
    return robot.carrying(Scene().add_box("load", _BOX, tip[:3, 3], poses.quaternion_of(tip)), hand)


def _holding(problem: Problem) -> ArmProblem:
    """Put a box in the hand, in place of any small thing that it is about to grasp."""
    robot, scene = _loaded(problem.robot), problem.scene.copy()
    small = {b.name for b in scene if np.ptp(b.triangles(), axis=(0, 1)).max() < _GRASPED}
    while fault := check(robot, scene, [problem.goal]):
        if not (fault.bodies and fault.bodies[1] in small):
            break
        scene.remove(fault.bodies[1])
    return ArmProblem(robot, scene, problem.start, problem.goal)


def _meshed(case: Case) -> ArmProblem:
    problem, scene = case.problem, Scene().add_mesh("cell", _mesh_of(case.problem))
    ArmProxy(problem.robot, scene)
    return ArmProblem(problem.robot, scene, problem.start, problem.goal)


def _clouded(case: Case) -> ArmProblem:
    problem, scene = case.problem, Scene().add_cloud("cloud", _points(case, POINTS))
    return ArmProblem(problem.robot, scene, problem.start, problem.goal)


def _made_first(make: Callable[[Case], ArmProblem], case: Case, limit: float, seed: int) -> Outcome:
    """Make the problem for this run alone: hundreds of clouds would not fit in memory."""
    return timed_plan(Case(make(case), case.number), limit, seed)


def _preparing(count: int, seen: bool, case: Case, limit: float, seed: int) -> Outcome:
    points, problem, options = _points(case, count), case.problem, dict[str, Any]()
    if seen:
        links, bodies = problem.robot.link_poses(problem.start), problem.robot.skeleton.urdf.bodies
        arm = _surface(np.concatenate([poses.apply(links[b.name], b.triangles()) for b in bodies]))
        on_arm = int(_SEEN * count)
        points[:on_arm] = trimesh.sample.sample_surface(arm, on_arm, seed=seed)[0]
        options = {"robot": problem.robot, "state": problem.start}
    began = perf_counter()
    Scene().add_cloud("cloud", points, **options)
    return Outcome(Status.SOLVED, perf_counter() - began)


def _near(robot: Robot, path: Array, points: Array) -> Array:
    """Return the points that a path can come near, which spares FCL most of them."""
    states = np.linspace(path[:-1], path[1:], 24).reshape(-1, path.shape[1])
    values: dict[str, Any] = {**robot.held, **dict(zip(robot.joint_names, states.T, strict=True))}
    links, near = robot.skeleton.urdf.link_poses(values), np.zeros(len(points), bool)
    for body in robot.skeleton.urdf.bodies:
        corners = body.triangles().reshape(-1, 3)
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        reach = np.linalg.norm(corners - middle, axis=1).max() + 0.15 * robot.skeleton.span
        centres = KDTree(poses.apply(links[body.name], middle[None]).reshape(-1, 3))
        near[~near] = centres.query(points[~near], distance_upper_bound=reach)[0] < reach
    return points[near]


def _judged(name: str, case: Case, problem: ArmProblem, path: Array) -> Figures:
    """Say what is wrong with a path and its trajectory, by FCL and finite differences."""
    robot, scene = problem.robot, problem.scene
    if name == _CLOUD:
        scene = Scene().add_cloud("cloud", _near(robot, path, _points(case, POINTS)))
    judge, began = FclChecker(robot, scene), perf_counter()
    trajectory = time_path(problem, path, velocity=_VELOCITY, acceleration=_ACCELERATION)
    seconds = perf_counter() - began
    states = trajectory.at(np.arange(0, trajectory.duration + _JUDGE_TICK, _JUDGE_TICK))
    fastest = [np.abs(np.diff(states, n, axis=0)).max(initial=0) / _JUDGE_TICK**n for n in (1, 2)]
    travel = np.linalg.norm(np.diff(states, axis=0, prepend=states[:1]), axis=1).cumsum()
    spaced = states[np.unique(travel // STEP, return_index=True)[1]]
    hand = hand_of(robot)
    reached, wanted = (robot.link_poses(q)[hand] for q in (states[-1], case.problem.goal))
    turn = Rotation.from_matrix(wanted[:3, :3].T @ reached[:3, :3]).magnitude()
    return {
        "collide": not judge.path_free(path),
        "collide_timed": not all(map(judge.is_free, spaced)),
        "too_fast": bool(fastest[0] > _VELOCITY or fastest[1] > _ACCELERATION),
        "off_goal": bool(np.linalg.norm((reached - wanted)[:3, 3]) > _METRES or turn > _RADIANS),
        "timing": seconds,
    }


@suite(time_limit=5.0)
def command(
    runner: SuiteRunner,
    data: Data,
    robot: Annotated[list[str] | None, Option(help="Only this one of mbm. Repeatable.")] = None,
    queries: Annotated[int | None, Option(min=1, help="From each scenario.")] = None,
) -> Figures:
    """Time pose goals, a held box, meshes and point clouds; judge paths and trajectories by FCL."""
    figures = Figures()
    for name in robot or single_arms_in(data):
        figures |= _measure(name, read_problems(data, name, (), queries), runner)
    return figures


def _measure(name: str, problems: dict[str, Problem], runner: SuiteRunner) -> Figures:
    """Return one robot's table of the queries, and one of the times to prepare a cloud."""
    cases = {f"{name}/{key}": Case(problems[key], k) for k, key in enumerate(problems)}
    makers: dict[str, Callable[[Case], Any]] = {
        _JOINTS: lambda case: case.problem,
        _POSE: lambda case: _posed(case.problem),
        "held box": lambda case: _holding(case.problem),
        "one concave mesh": _meshed,
        _CLOUD: _clouded,
    }
    found = {}
    for k, (kind, make) in enumerate(makers.items()):  # Apart, so that none cools another's caches.
        made, variant = cases, functools.partial(_made_first, make)
        if make not in (_meshed, _clouded):
            made = {key: Case(make(case), case.number) for key, case in cases.items()}
            variant = functools.partial(timed_plan)
        found[kind] = runner.run(made, {kind: variant}, f"{name}-{k}")[kind]
    usual, prepared = float(np.median(milliseconds(found[_JOINTS]))), {}
    some = dict([*cases.items()][::_EVERY])
    for count, seen in ((n, seen) for seen in (False, True) for n in (POINTS, 10 * POINTS)):
        kind = f"{count:,} points" + ", a tenth on the robot" * seen
        variants = {kind: functools.partial(_preparing, count, seen)}
        runs = runner.run(some, variants, f"{name}-{count}-{seen}")[kind]
        middle = float(np.median(milliseconds(runs)))
        prepared[kind] = {"median_ms": middle, "joint-goal_queries": middle / usual}
    rows = {kind: _row(kind, makers[kind], cases, runs, usual) for kind, runs in found.items()}
    return {name: {"variants": rows}, f"{name}, preparing a cloud": {"variants": prepared}}


def _row(
    kind: str, make: Callable, cases: dict[str, Case], runs: list[Outcome], usual: float
) -> Figures:
    """Return a row. A load or a point's radius can block an end; such runs are not timed."""
    refusals = () if kind == _POSE else (Status.INVALID_START, Status.INVALID_GOAL)
    times = [1e3 * run.seconds for run in runs if run.status not in refusals] or [np.nan]
    solved = [(case, run) for case, run in zip(cases.values(), runs, strict=True) if run.solved]
    verdicts = [_judged(kind, c, make(c), run.path) for c, run in track(solved, f"Judging: {kind}")]
    wrongs = "collide", "collide_timed", "too_fast", "off_goal"
    return {
        "blocked_ends": sum(run.status in refusals for run in runs),
        "solved": len(solved),
        "median_ms": float(np.median(times)),
        "p95_ms": float(np.percentile(times, 95)),
        "joint-goal_queries": float(np.median(times)) / usual,
        "mean_length": float(np.mean([run.cost for _, run in solved] or [np.nan])),
        **{key: sum(verdict[key] for verdict in verdicts) for key in wrongs},
        "timing_ms": 1e3 * float(np.median([v["timing"] for v in verdicts] or [np.nan])),
    }
