"""One planner on one problem."""

from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.collision.arm.proxy import KERNELS as PROXY_KERNELS
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.errors import InputError
from mlsbmp.local_planners.constrained.search import prepare_constraint
from mlsbmp.maps.grid_pyramid import nearest_in_sight
from mlsbmp.maps.portals import KERNELS as PORTAL_KERNELS
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.control.search import PATIENCE, Drive
from mlsbmp.planners.core import methods as registry
from mlsbmp.planners.core import parameters
from mlsbmp.planners.core.answers import arrived, solved, timeout, unsolved
from mlsbmp.planners.core.attempts import Attempt, attempts
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.defaults import component_for
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.stopping import TerminationCondition, prepare_stop
from mlsbmp.planners.geometric import lazy
from mlsbmp.planners.geometric.clearance_rrt import prepare_for
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.problem.reach_ends import Reach, Refusal
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.sampling import KERNELS as SAMPLING_KERNELS
from mlsbmp.robots.spacing import spacing_of
from mlsbmp.samplers.mixture import Mixture, learns
from mlsbmp.verify.constrained import Constrained
from mlsbmp.verify.map_verifier import KERNELS as MAP_KERNELS
from mlsbmp.verify.propagator import KERNELS as PROPAGATOR_KERNELS
from mlsbmp.verify.validator import OUT_OF_TIME, Validator
from mlsbmp.verify.verifier import KERNELS as VERIFIER_KERNELS

_ARM_KERNELS = (*VERIFIER_KERNELS, *PROXY_KERNELS, *SAMPLING_KERNELS)


def solve(problem: Problem, request: Request) -> Result:
    """Run any planner but ``ensemble``, which is made of calls to this."""
    if isinstance(problem, MapProblem):
        problem, request = with_margin_in_robot(problem, request)
    margin, given = 0.0 if request.padded else request.margin, request.given
    method, settings, parts = equip(problem, request)

    budget = Budget.lasting(request.time_limit, request.iterations)
    budget.target = request.target_cost or 0.0
    budget.converges = (request.planner is None or "roadmap" in given) and (
        request.target_cost is None and request.iterations is None and "stop" not in given
    )
    validator, reach = problem.validator(margin, budget.overdue), None
    if isinstance(problem, ReachProblem):
        reach = Reach(problem, validator)
        refusal = reach.begin(request.seed, method.fed, budget.spent)
    else:
        ends = np.array((problem.start, problem.goal))
        refusal = _refusal(problem, validator, ends, request.margin)
    if refusal:
        stats = Stats(perf_counter() - budget.began, exact_checks=validator.checks)
        result = unsolved(problem, refusal.status, refusal.message, stats)
        return replace(result, nearest=refusal.nearest)
    simplify = "roadmap" not in given if request.simplify is None else request.simplify
    if isinstance(problem, VehicleProblem):
        return _driven(
            Drive(problem, validator, budget, request.seed, simplify), parts["run"], request
        )
    if isinstance(problem, MapProblem):  # What is derived from a map is kept for later queries.
        problem.grids.prepare()
        budget.restart(request.time_limit)
    proxy = given.get("proxy")
    if method.fits_proxy and proxy is None and isinstance(problem, ArmProblem):
        proxy = ArmProxy(problem.robot, problem.scene, margin)
    space, ends = (reach.space, reach.ends) if reach else (problem.space, ends)
    searches: Iterable[Attempt] = [first := Attempt(space, ends, request.seed, budget)]
    if isinstance(problem, ArmProblem) and problem.robot.wide:
        turned = reach.source.turned if reach else np.add
        searches = attempts(problem, first, validator, turned, method.fed)
    for attempt in searches:
        space, seed, mixture = attempt.space, attempt.seed, None
        if parts["sampler"] is not None:
            mixture = Mixture(parts["sampler"], space, seed, settings.get("uniform_share"))
        search = space, attempt.ends, 1, attempt.budget, seed, simplify, mixture
        with Query(validator, proxy, *search) as query:
            attempt.begin(query)
            query.problem, query.parameters = problem, settings
            query.cost_to_go, query.heuristic = parts["cost_to_go"], parts["heuristic"]
            query.keeps_tree, query.stop = request.keep_tree, given.get("stop")
            query.fallback, query.lazy = given.get("fallback", True), parts["lazy"]
            query.suboptimality, query.details = given.get("suboptimality"), True
            if reach and method.fed and reach.source.endless:
                query.more_goals = reach.source.more
            if "manifold" in method.components:
                query.follow_constraint(given.get("manifold"))
            if reach and any(reach.problem.lines):
                query.straight_moves = reach.straight_moves
            method.strategy(query)
            stats = query.stats()
    if not query.solution:
        result = timeout(problem, stats, request)
        if isinstance(validator, Constrained) and not query.local_planner:
            hint = f"; this planner only tests the constraint, which {registry.ARM_DEFAULT} follows"
            result = replace(result, message=result.message + hint)
    else:
        result = solved(problem, query.solution, stats, request.margin)
        if reach:
            result = reach.annotated(result, query.offered_goal)
    return (
        replace(result, tree=query.tree, guidance=query.guidance) if request.keep_tree else result
    )


def with_margin_in_robot(problem: MapProblem, request: Request) -> tuple[MapProblem, Request]:
    if request.padded or not request.margin:
        return problem, request
    return replace(problem, robot=problem.robot.padded(request.margin)), replace(
        request, padded=True
    )


def _driven(drive: Drive, run: Any, request: Request) -> Result:
    problem, budget, given = drive.problem, drive.budget, request.given
    drive.patience = (
        PATIENCE if budget.converges and drive.simplify and "roadmap" not in given else 0
    )
    if "stop" in given:  # Its best trajectory is proven already, so the budget may simply end.
        budget.or_when(
            TerminationCondition(given["stop"], drive.progress, budget.began, problem.direct, None)
        )
    run(drive)
    if drive.best is None:
        result = timeout(problem, drive.stats(), request)
        result = replace(result, message=result.message + drive.hint)
    else:
        result = arrived(drive, drive.stats())
    return replace(result, route=drive.route, tree=drive.tree if request.keep_tree else None)


def equip(problem: Problem, request: Request) -> tuple[registry.Method, dict, dict[str, Any]]:
    """Return what ``prepare`` does, and the components as they apply to a problem."""
    (method, settings), given = prepare(problem, request), request.given
    if method.drives:
        return method, settings, {"run": method.strategy.ready(problem, given, request.margin)}
    parts = {
        role: component_for(problem, role, given.get(role), method.needs == role)
        for role in ("sampler", "cost_to_go")
    }
    parts["heuristic"] = method.heuristic and method.heuristic(given.get("heuristic"))
    parts["lazy"] = None
    if method.strategy is lazy.lazy_search:
        learned = "edge_selector" in method.components
        selector = given.get("edge_selector") if learned else lazy.rule_in(settings)
        parts["lazy"] = lazy.equipment(
            problem.space, lazy.robot_in(problem), given.get("roadmap"), selector
        )
    return method, settings, parts


def prepare(problem: Problem, request: Request) -> tuple[registry.Method, dict[str, Any]]:
    """Refuse what a planner does not take; compile and fit before the clock starts.

    Returns:
        The planner, and its parameters.
    """
    given = request.given
    name, method = registry.find(request.planner, problem, given)
    for role in given:
        if role not in method.components:
            raise InputError(f"{name} takes no {role}; {registry.taker_of(role, problem)} does")
    if "sampler" in given and learns(given["sampler"]) and not name.startswith("ompl:"):
        raise InputError("compiled planners report no checks to a sampler; use ompl:PRM, say")
    if "stop" in given:
        prepare_stop(given["stop"], isinstance(problem, MapProblem))
    settings = {}
    if request.parameters is not None:
        settings = parameters.checked(request.parameters, method.parameters, name)
    if "beam" in settings and "suboptimality" in given:
        raise InputError("a beam forgets states, so it keeps no bound; give it or suboptimality")
    load_for(problem, method.kernels)
    constraint = getattr(problem, "constraint", None)
    prepare_constraint(constraint, given.get("manifold"), len(problem.start), problem.robot)
    if isinstance(problem, ArmProblem) and request.margin:
        spacing_of(problem.robot, request.margin)
    if isinstance(problem, ArmProblem) and (method.fits_proxy or "proxy" in given):
        prepare_for(problem.robot, given.get("proxy"), problem.scene, request.margin)
    elif "proxy" in given:
        load(ask_python)
    return method, settings


def load_for(problem: Problem, kernels: tuple = ()) -> None:
    """Load a problem's verifier and other kernels at once, so first use shows one progress bar."""
    if isinstance(problem, ArmProblem):
        load(*_ARM_KERNELS, *kernels)
        _ = problem.robot.lasting_contact  # Worked out on first use.
    elif isinstance(problem, VehicleProblem):
        load(*PROPAGATOR_KERNELS, *kernels)
    else:
        load(*MAP_KERNELS[problem.space.flat], *PORTAL_KERNELS, nearest_in_sight, *kernels)


def _refusal(problem: Problem, validator: Validator, ends: Array, margin: float) -> Refusal | None:
    """Return why there is no need to search, if there is a reason."""
    for k, status in enumerate((Status.INVALID_START, Status.INVALID_GOAL)):
        if fault := validator.state_fault(ends[k]):
            message = f"{('start', 'goal')[k]}: {fault.reason}"
            if margin and "touches" in message and not isinstance(problem, ArmProblem):
                message += f", with its margin of {margin:g}"
            return Refusal(Status.TIMEOUT if fault is OUT_OF_TIME else status, message)
    if isinstance(problem, MapProblem) and problem.grids.is_cut_off():
        reason = "no free space wide enough for the robot joins the start to the goal"
        return Refusal(Status.NO_PATH, reason)
    return None
