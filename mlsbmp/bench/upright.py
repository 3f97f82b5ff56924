"""Carrying a can upright into MotionBenchMaker's shelves, beside OMPL's constrained spaces."""

import functools
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.api import plan
from mlsbmp.bench.mbm import read_problems
from mlsbmp.bench.race import planned
from mlsbmp.bench.site import Case, Runner, SuiteRunner
from mlsbmp.bridge.adapter import RRTConnect
from mlsbmp.bridge.spaces import AmbientSpace, box_space
from mlsbmp.bridge.stock import seeded
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import run_check
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.links import Link
from mlsbmp.robots.orientation import Upright
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.training.variations import varied
from mlsbmp.verify.constraints import Orientations
from mlsbmp.verify.verifier import Verifier

SHELVES = ("bookshelf_small", "bookshelf_tall", "bookshelf_thin")
HAND, _UP = "panda_hand", (-1, 0, 0)  # The goals have it up, to about a hundredth of a radian.
_DRAWS = 200
_TRAINING, _VARIATIONS = 10, 8  # The first of each scenario give the demonstrations.
_JUDGE_STEP = 0.01


def carrying(problem: Any, tolerance: float) -> ArmProblem:
    """Return it with each end moved to a valid state nearby that holds the can upright."""
    limit, rng = Upright(HAND, _UP, tolerance), np.random.default_rng(0)
    own = ArmProblem(problem.robot, problem.scene, problem.start, problem.goal, limit)
    validator, ends = own.validator(0.0, lambda: False), []
    for end in (own.start, own.goal):
        states = list[Array]()
        for scatter in np.linspace(0, 1, _DRAWS):
            state = own.space.clipped(end + rng.normal(0, scatter, (1, len(end))))[0]
            if own.constraint.project(state) and validator.state_fault(state) is None:
                states.append(state)
        ends.append(min(states, key=functools.partial(math.dist, end)))
    return ArmProblem(own.robot, own.scene, ends[0], ends[1], limit)


class Level(ob.Constraint):
    """The same as OMPL takes it: the axis's two level parts, and their Jacobian, compiled."""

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
        setup.setPlanner(
            og.RRTConnect(si) if ours is None else RRTConnect(si, simplify=False, **ours)
        )
        setup.setup()
        began = perf_counter()
        setup.solve(ob.timedPlannerTerminationCondition(limit))
        seconds = perf_counter() - began
        if not setup.haveExactSolutionPath():
            return Outcome(Status.TIMEOUT, seconds)
        if ours is None:
            setup.getSolutionPath().interpolate()  # Onto the manifold.
        path = states.from_path(setup.getSolutionPath())
    return Outcome(Status.SOLVED, seconds, "", case.problem.space.length(path), path=path)


def _tested_only(case: Case, limit: float, seed: int, **options: Any) -> Outcome:
    problem = case.problem
    own = ArmProblem(problem.robot, problem.scene, problem.start, problem.goal, _test_of(problem))
    return planned(Case(own, case.number), limit, seed, **options)


def _test_of(problem: ArmProblem) -> Any:
    (limit,) = problem.constraint.limits
    place, least = (
        Link.named(problem.robot, HAND, limit.terms()[1]).placing(),
        math.cos(limit.tolerance),
    )
    return lambda q: place(q)[0][2, 2] >= least


def _worst_tilt(problem: ArmProblem, path: Array) -> float:
    """Judge by the URDF's own matrices, not by the compiled frames."""
    steps = (
        np.linspace(a, b, math.ceil(math.dist(a, b) / _JUDGE_STEP) + 1)
        for a, b in itertools.pairwise(path)
    )
    joints = dict(zip(problem.robot.joint_names, np.concatenate([*steps]).T, strict=True))
    poses = problem.robot.skeleton.urdf.link_poses({**problem.robot.held, **joints})[HAND]
    return float(np.arccos((poses[:, 2, :3] @ problem.constraint.limits[0].axis).clip(-1, 1)).max())


def _demonstrations(problems: Iterable[ArmProblem], seed: int) -> list[Array]:
    rng = np.random.default_rng(seed)
    more = [
        own
        for problem in problems
        for own in (problem, *(varied(problem, rng) for _ in range(_VARIATIONS)))
    ]
    return [
        own.path for problem in more if (own := plan(problem, None, math.inf, iterations=20_000))
    ]


def _wrong_charts(problem: ArmProblem, seed: int) -> Manifold:
    """Return those of a hand that points down, in no scene."""
    down = Orientations(problem.robot, [Upright(HAND, (0, 0, -1), 0.01)])
    states = problem.space.sample(500, np.random.default_rng(seed))
    return Manifold.fit(states[[down.project(state) for state in states]], down, seed=seed)


def measure(
    data: Path, tolerance: float, count: int | None, limit: float, seed: int, site: SuiteRunner
) -> dict[str, Any]:
    """Fit charts to paths in the first scenes of each scenario, and plan in the others."""
    found = read_problems(data, "panda", SHELVES)
    problems = {name: carrying(problem, tolerance) for name, problem in found.items()}
    numbers = {name: int(name.rpartition("/")[2]) - _TRAINING for name in problems}
    tests = [name for name, k in numbers.items() if 0 < k <= (count or math.inf)]
    first, began = problems[tests[0]], perf_counter()
    shown = _demonstrations((problems[name] for name, k in numbers.items() if k <= 0), seed)
    charts = Manifold.fit(shown, first.constraint, seed=seed)
    fitted = perf_counter()
    blind = Manifold.fit(shown, _test_of(first), seed=seed)
    training = {"charts": {**charts.report, "seconds": fitted - began}}
    training["from the test alone"] = {**blind.report, "seconds": perf_counter() - fitted}
    projected, atlas = ob.ProjectedStateSpace, ob.AtlasStateSpace
    runners: dict[str, Runner] = {
        "charts": functools.partial(planned, manifold=charts),
        "projection alone": planned,
        "wrong charts": functools.partial(planned, manifold=_wrong_charts(first, seed)),
        "rrt-connect, charts": functools.partial(planned, planner="rrt-connect", manifold=charts),
        "test alone, charts": functools.partial(_tested_only, manifold=blind),
        "test alone, no demonstrations": _tested_only,
        "in OMPL's script, charts": functools.partial(_in_ompl, projected, {"manifold": charts}),
        "in OMPL's script, projection alone": functools.partial(_in_ompl, projected, {}),
        "OMPL ProjectedStateSpace": functools.partial(_in_ompl, projected, None),
        "OMPL AtlasStateSpace": functools.partial(_in_ompl, atlas, None),
    }
    cases, body = (
        {name: Case(problems[name], k) for k, name in enumerate(tests)},
        first.robot,
    )
    rows = {
        name: _row([case.problem for case in cases.values()], outcomes, body)
        for name, outcomes in site.run(cases, runners, limit, [seed]).items()
    }
    return {"variants": rows, "problems": len(cases), "tolerance": tolerance, "training": training}


def _row(problems: list[ArmProblem], outcomes: list[Outcome], body: Any) -> dict[str, Any]:
    solved = [(p, own.path) for p, own in zip(problems, outcomes, strict=True) if own.solved]
    times = 1e3 * np.array([own.seconds for own in outcomes])
    return {
        "solved": len(solved),
        "median_ms": float(np.median(times)),
        "mean_ms": float(times.mean()),
        "mean_length": float(np.mean([own.cost for own in outcomes if own.solved] or [0])),
        "worst_tilt": max((_worst_tilt(*own) for own in solved), default=0.0),
        "collide": sum(
            not FclChecker(body, p.scene).path_free(path, _JUDGE_STEP) for p, path in solved
        ),
    }
