"""Carrying a can upright into MotionBenchMaker's shelves, beside OMPL's constrained spaces."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from typer import Option

from mlsbmp.api import plan
from mlsbmp.bench.command import Data, suite
from mlsbmp.bench.mbm_problems import read_problems
from mlsbmp.bench.runner import Case, Figures, SuiteRunner, Variant, milliseconds, timed_plan
from mlsbmp.bench.scripts import timed_solve
from mlsbmp.bridge.spaces import AmbientSpace, box_space
from mlsbmp.bridge.stock import seeded
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import run_check
from mlsbmp.planners.ompl_classes import RRTConnect
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.links import Link
from mlsbmp.robots.orientation import Upright
from mlsbmp.testing.arm_judge import FclChecker, states_along
from mlsbmp.training.variations import varied
from mlsbmp.verify.constraints import Orientations
from mlsbmp.verify.verifier import Verifier

SHELVES = ("bookshelf_small", "bookshelf_tall", "bookshelf_thin")
HAND, _UP = "panda_hand", (-1, 0, 0)  # The goals have it up, to about a hundredth of a radian.
_DRAWS = 200
_TRAINING, _VARIATIONS = 10, 8  # The first of each scenario give the demonstrations.


def carrying(problem: Any, tolerance: float) -> ArmProblem:
    """Return a problem with each end moved to a valid state nearby that holds the can upright."""
    limit, rng = Upright(HAND, _UP, tolerance), np.random.default_rng(0)
    upright = ArmProblem(problem.robot, problem.scene, problem.start, problem.goal, limit)
    validator, ends = upright.validator(0.0, lambda: False), []
    for end in (upright.start, upright.goal):
        states = list[Array]()
        for scatter in np.linspace(0, 1, _DRAWS):
            state = upright.space.clipped(end + rng.normal(0, scatter, (1, len(end))))[0]
            if upright.constraint.project(state) and validator.state_fault(state) is None:
                states.append(state)
        ends.append(min(states, key=functools.partial(math.dist, end)))
    return ArmProblem(upright.robot, upright.scene, ends[0], ends[1], limit)


class Level(ob.Constraint):
    """The constraint as OMPL takes it: the upright axis's x and y, and their Jacobian."""

    def __init__(self, problem: ArmProblem) -> None:
        (limit,) = problem.constraint.limits
        super().__init__(len(problem.start), 2, math.sin(limit.tolerance))
        self._link = Link.named(problem.robot, limit.link, limit.terms()[1])
        self._place = self._link.placing()

    def function(self, x: Array, out: Array) -> None:
        out[:] = self._place(np.ascontiguousarray(x))[0][:2, 2]

    def jacobian(self, x: Array, out: Array) -> None:
        pose, rates = self._place(np.ascontiguousarray(x))
        a, b, c = pose[:3, 2].tolist()
        out[:] = np.array([[0, c, -b], [-c, 0, a]]) @ rates[:, 3:].T


def _script(problem: ArmProblem, kind: type) -> tuple[Any, AmbientSpace]:
    """Return the setup that a user would write, with our proof of a state as its checker."""
    space = kind(box_space(problem.space.bounds), Level(problem))
    setup = og.SimpleSetup(si := ob.ConstrainedSpaceInformation(space))
    check, joints = Verifier(problem.robot, problem.scene).motion_check, range(len(problem.start))
    low, high = problem.space.bounds.T

    def is_valid(state: Any) -> bool:  # The constrained spaces do not keep to the bounds.
        q = np.array([state[k] for k in joints])
        return run_check(check, q, q) and bool(((low <= q) & (q <= high)).all())

    setup.setStateValidityChecker(is_valid)
    states = AmbientSpace(si)
    ends = [states.to_state(end) for end in (problem.start, problem.goal)]
    for end in ends if kind is ob.AtlasStateSpace else ():
        space.anchorChart(end)
    setup.setStartAndGoalStates(*ends)
    return setup, states


def _in_ompl(kind: type, ours: Any, case: Case, limit: float, seed: int) -> Outcome:
    """Time ``solve`` alone, until a first path."""
    with seeded(seed + case.number):
        setup, states = _script(case.problem, kind)
        si = setup.getSpaceInformation()
        planner = og.RRTConnect(si) if ours is None else RRTConnect(si, simplify=False, **ours)
        setup.setPlanner(planner)
        seconds = timed_solve(setup, limit)
        if not setup.haveExactSolutionPath():
            return Outcome(Status.TIMEOUT, seconds)
        if ours is None:
            setup.getSolutionPath().interpolate()  # Onto the manifold.
        path = states.from_path(setup.getSolutionPath())
    return Outcome(Status.SOLVED, seconds, "", case.problem.space.length(path), path=path)


def _tested_only(case: Case, limit: float, seed: int, **options: Any) -> Outcome:
    """Plan with the constraint as a black box, which tests a state and cannot project it."""
    problem = replace(case.problem, constraint=_test_of(case.problem))
    return timed_plan(Case(problem, case.number), limit, seed, **options)


def _test_of(problem: ArmProblem) -> Any:
    (limit,) = problem.constraint.limits
    place = Link.named(problem.robot, HAND, limit.terms()[1]).placing()
    least = math.cos(limit.tolerance)
    return lambda q: place(q)[0][2, 2] >= least


def _worst_tilt(problem: ArmProblem, path: Array) -> float:
    """Return the can's greatest tilt, by the URDF's own matrices and not by the compiled frames."""
    joints = dict(zip(problem.robot.joint_names, np.transpose([*states_along(path)]), strict=True))
    poses = problem.robot.skeleton.urdf.link_poses({**problem.robot.held, **joints})[HAND]
    return float(np.arccos((poses[:, 2, :3] @ problem.constraint.limits[0].axis).clip(-1, 1)).max())


def _demonstrations(problems: Iterable[ArmProblem], seed: int) -> list[Array]:
    """Return the paths of some problems and of variations on each."""
    rng, more = np.random.default_rng(seed), []
    for problem in problems:
        more += [problem, *(varied(problem, rng) for _ in range(_VARIATIONS))]
    results = (plan(problem, None, math.inf, iterations=20_000, clearance=0) for problem in more)
    return [result.path for result in results if result]


def _wrong_charts(problem: ArmProblem, seed: int) -> Manifold:
    """Return charts that are fitted to another constraint: a hand that points down."""
    down = Orientations(problem.robot, [Upright(HAND, (0, 0, -1), 0.01)])
    states = problem.space.sample(500, np.random.default_rng(seed))
    return Manifold.fit(states[[down.project(state) for state in states]], down, seed=seed)


@suite(time_limit=5.0)
def command(
    runner: SuiteRunner,
    data: Data,
    tolerance: Annotated[float, Option(help="The greatest tilt, in radians.")] = 0.01,
    queries: Annotated[int | None, Option(min=1, help="From each kind of shelf.")] = None,
) -> Figures:
    """Carry a can upright with the Panda, beside OMPL's constrained spaces.

    The charts are fitted to paths in the first scenes of each shelf, and tested in the others.
    """
    found, seed = read_problems(data, "panda", SHELVES), runner.seed
    problems = {name: carrying(problem, tolerance) for name, problem in found.items()}
    numbers = {name: int(name.rpartition("/")[2]) - _TRAINING for name in problems}
    tests = [name for name, k in numbers.items() if 0 < k <= (queries or math.inf)]
    first, began = problems[tests[0]], perf_counter()
    shown = _demonstrations((problems[name] for name, k in numbers.items() if k <= 0), seed)
    charts = Manifold.fit(shown, first.constraint, seed=seed)
    fitted = perf_counter()
    blind = Manifold.fit(shown, _test_of(first), seed=seed)
    training = {"charts": {**charts.report, "seconds": fitted - began}}
    training["from the test alone"] = {**blind.report, "seconds": perf_counter() - fitted}
    projected, atlas = ob.ProjectedStateSpace, ob.AtlasStateSpace
    on_charts = functools.partial(timed_plan, manifold=charts)
    variants: dict[str, Variant] = {
        "charts": on_charts,
        "projection alone": timed_plan,
        "wrong charts": functools.partial(timed_plan, manifold=_wrong_charts(first, seed)),
        "rrt-connect, charts": functools.partial(on_charts, planner="rrt-connect"),
        "test alone, charts": functools.partial(_tested_only, manifold=blind),
        "test alone, no demonstrations": _tested_only,
        "in OMPL's script, charts": functools.partial(_in_ompl, projected, {"manifold": charts}),
        "in OMPL's script, projection alone": functools.partial(_in_ompl, projected, {}),
        "OMPL ProjectedStateSpace": functools.partial(_in_ompl, projected, None),
        "OMPL AtlasStateSpace": functools.partial(_in_ompl, atlas, None),
    }
    cases = {name: Case(problems[name], k) for k, name in enumerate(tests)}
    rows = {name: _row(cases.values(), runs) for name, runs in runner.run(cases, variants).items()}
    return {"variants": rows, "problems": len(cases), "tolerance": tolerance, "training": training}


def _row(cases: Iterable[Case], runs: list[Outcome]) -> Figures:
    solved = [(case.problem, run.path) for case, run in zip(cases, runs, strict=True) if run.solved]
    return {
        "solved": len(solved),
        "median_ms": float(np.median(milliseconds(runs))),
        "mean_ms": float(milliseconds(runs).mean()),
        "mean_length": float(np.mean([run.cost for run in runs if run.solved] or [0])),
        "worst_tilt": max(itertools.starmap(_worst_tilt, solved), default=0.0),
        "collide": sum(not FclChecker(p.robot, p.scene).path_free(path) for p, path in solved),
    }
