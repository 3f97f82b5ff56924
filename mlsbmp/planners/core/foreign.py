"""Running a user's own planner, and verifying what it returns."""

import contextlib
import inspect
import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.attach.injection import stock_class
from mlsbmp.bridge.setups import simple_setup
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import PLANNERS, seeded
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.errors import Error, InputError
from mlsbmp.planners.control.search import Drive
from mlsbmp.planners.core.answers import arrived, solved, timeout
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.request import Request
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.result import Improvement, Result, Stats
from mlsbmp.verify.matching import waypoints_for
from mlsbmp.verify.solution import Solution

_ROUNDING = 1e-6  # Ends that went through single precision, as a share of their size.


class Rejected(Error):
    """A planner returned something that is no valid path."""


def is_late(seconds: float, limit: float) -> bool:
    """Say whether a path came too long after the limit to count, with time for its proof."""
    return seconds > 1.25 * limit + 0.02


def is_ompl_class(planner: Any) -> bool:
    return isinstance(planner, type) and issubclass(planner, ob.Planner)


def check_call(planner: Callable, parameters: Mapping[str, Any]) -> None:
    """Refuse parameters that a function, or a class written in Python, does not take."""
    by_class = is_ompl_class(planner)
    try:
        signature = inspect.signature(planner)
    except ValueError:  # Compiled code may not say.
        return
    try:
        given = {} if by_class else _iterations_for(planner, None)
        signature.bind(*[None] * (1 if by_class else 3), **{**given, **parameters})
    except TypeError as error:
        form = "(si, **parameters)" if by_class else "(problem, time_limit, seed, **parameters)"
        raise InputError(f"it is called with {form}, and takes {signature}: {error}") from None


def run_own(planner: Callable, problem: Problem, request: Request) -> Result:
    """Return a planner's result. As for ours, its time includes the proof."""
    random.seed(request.seed)
    np.random.seed(request.seed % 2**32)
    settings, limit = dict(request.parameters or {}), request.time_limit
    request = replace(request, margin=0.0) if request.padded else request
    if not is_ompl_class(planner):
        settings = _iterations_for(planner, request.iterations) | settings
    best, progress = timeout(problem, Stats(), request), list[Improvement]()
    with seeded(request.seed):
        began = perf_counter()
        if is_ompl_class(planner):
            answer = _through_ompl(planner, problem, request, settings)
        else:
            answer = planner(problem, limit, request.seed, **settings)
        for own in answer if isinstance(answer, Iterator) else [answer]:
            found = _verified(own, problem, request.margin)
            seconds = perf_counter() - began
            if found is not None and (
                not best or (found.cost < best.cost and not is_late(seconds, limit))
            ):
                best = found
                progress += [Improvement(seconds, 0, 0, found.cost)] * found.solved
            if seconds >= limit:
                break
    progress = progress if isinstance(answer, Iterator) else best.stats.progress
    return replace(
        best, stats=replace(best.stats, seconds=perf_counter() - began, progress=progress)
    )


def _iterations_for(planner: Callable, limit: int | None) -> dict[str, Any]:
    """Give the limit to a function that asks for it, unless there is none and it has a default."""
    with contextlib.suppress(ValueError, KeyError):
        own = inspect.signature(planner).parameters["iterations"]
        if limit is not None or own.default is own.empty:
            return {"iterations": limit}
    return {}


def _through_ompl(kind: Callable, problem: Problem, request: Request, settings: dict) -> Any:
    setup = simple_setup(problem, request.margin)
    setup.setPlanner(planner := kind(si := setup.getSpaceInformation(), **settings))
    if stock_class(planner).__name__ in PLANNERS and isinstance(setup, og.SimpleSetup):
        # OMPL's own planners need this to keep a time limit.
        attach(setup).limit = TimeLimit.after(request.time_limit, frees_graph=True)
    setup.setup()
    setup.solve(ob.timedPlannerTerminationCondition(min(request.time_limit, 1e9)))
    return Layout(si).from_path(setup.getSolutionPath()) if setup.haveExactSolutionPath() else None


def _verified(answer: Any, problem: Problem, margin: float) -> Result | None:
    stats, driven = Stats(), isinstance(problem, VehicleProblem)
    if answer is None:
        return None
    if isinstance(answer, Result):
        if not answer:
            return answer
        stats, answer = answer.stats, answer.controls if driven else answer
    try:
        if isinstance(problem, VehicleProblem):
            return _replayed(answer, problem, margin, stats)
        if np.size(np.array(answer, object)) == 0:
            return None
        validator = problem.validator(margin, lambda: False)
        on_map = isinstance(problem, MapProblem)
        solution = Solution(validator.rounded_fault if on_map else validator.fault)
        if fault := solution.offer(_between_ends(answer, problem)):
            raise Rejected(f"on edge {fault.edge}, {fault.reason}")
    except InputError as error:
        raise Rejected(str(error)) from error
    return solved(problem, solution, stats, margin)


def _replayed(answer: Any, problem: VehicleProblem, margin: float, stats: Stats) -> Result:
    drive = Drive(problem, problem.validator(margin), Budget.lasting(math.inf), 0, False)
    drive.tolerance, controls = problem.tolerance, problem.controls(answer)
    if not drive.offer(controls) and (fault := problem.replay(controls, margin)[1]):
        raise Rejected(f"on edge {fault.edge}, {fault.reason}")
    return arrived(drive, stats)


def _between_ends(answer: Any, problem: Problem) -> np.ndarray:
    space = problem.space
    path = space.wrapped(waypoints_for(problem.robot, answer))
    path = path if len(path) > 1 else path.repeat(2, axis=0)
    if isinstance(problem, ReachProblem):
        if any(problem.lines):
            raise InputError("only mlsbmp's own planners make an approach or a retreat")
        if problem.goals.reached_by(path[-1]) is None:
            raise InputError("the path does not end at a goal")
    goal = path[-1] if isinstance(problem, ReachProblem) else problem.goal
    if isinstance(problem, ArmProblem):
        goal = problem.robot.nearest_turn(goal, path[-1])
    for at, name, end in ((0, "start", problem.start), (-1, "goal", goal)):
        gap = np.abs(space.wrapped((path[at] - end)[None])).max()
        if gap > _ROUNDING * min(max(np.abs(end).max(), 1.0), 1e3):
            raise InputError(f"the path misses the {name} by {gap:.3g}")
        path[at] = end
    return path
