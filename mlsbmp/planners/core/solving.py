"""Running one planner on one problem, from its preparation to the ``Result``."""

import math
from collections.abc import Iterable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support import first_use
from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import compiling, load
from mlsbmp.planners.core.attempts import attempts
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import KERNELS, Query
from mlsbmp.planners.core.request import FirstTry, Request, SearchAids
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.solution import Solution
from mlsbmp.protocols import never, shortcut_of
from mlsbmp.result import Result, Stats, Status
from mlsbmp.samplers.mixture import Mixture, learns
from mlsbmp.verify.validator import OUT_OF_TIME, Fault


def solve(problem: Problem, planner: Planner, request: Request) -> Result:
    """Prepare, and then plan. The clock runs from the binding of the planner's components."""
    if isinstance(tried := _in_one_call(problem, planner, request), Result):
        return tried
    if tried:
        planner = shallow_copy(planner, **dict.fromkeys(tried.components))
    problem, planner, request, budget = _started(problem, planner, request)
    if tried:
        vars(planner).update(tried.components)
        budget.began -= tried.stats.seconds
        budget.restart(request.time_limit, spent=tried.stats.seconds)
    return run(problem, planner, request, budget, tried=tried)[0]


def _one_call_for(problem: Problem, planner: Planner) -> tuple[Any, SearchAids] | None:
    """Return the problem's own compiled search and what guides it, if the planner asks for that."""
    aids_for = shortcut_of(planner, "search_aids", "solve")
    solver_of = aids_for and shortcut_of(problem, "one_call", "validator", "endpoints")
    solver, aids = (solver_of(), aids_for(problem)) if solver_of else (None, None)
    return (solver, aids) if solver and aids else None


def _in_one_call(problem: Problem, planner: Planner, request: Request) -> Result | FirstTry | None:
    if request.mixing or not (found := _one_call_for(problem, planner)):
        return None
    solver, aids = found
    if request.finish not in (None, problem.finisher()):
        return None
    if aids.sampler is not None and learns(aids.sampler):
        return None
    return solver.solve(problem, request, aids, lambda: prepared(problem, planner, request.margin))


def delegate(query: Query, planner: Planner, request: Request) -> Result:
    """Run another planner on a query's whole problem, and give the query its counts and solution.

    The request's margin is the problem's already. A path has been proven by the same kind of
    validator as the query's, so it is not proven again.
    """
    result, solution = run_within(query, query.problem, planner, request)
    if solution and solution.cost <= query.solution.cost:
        query.solution = solution
    return result


def run_within(
    query: Query, problem: Problem, planner: Planner, request: Request
) -> tuple[Result, Solution | None]:
    """Run a planner on any problem while a query lasts, and give the query its counts."""
    problem, planner, request, budget = _started(problem, planner, request)
    if query.budget.deadline is None:  # Otherwise the request's limit can say when it ends.
        budget.or_when(query.budget.spent)
    result, solution = run(problem, planner, request, budget)
    query.absorb(result.stats)
    return result, solution


def _started(
    problem: Problem, planner: Planner, request: Request
) -> tuple[Problem, Planner, Request, Budget]:
    problem = prepared(problem, planner, request.margin)
    if request.finish:
        request.finish.prepare_for(problem)
    budget, first_uses = Budget.lasting(request.time_limit, request.iterations), first_use.count
    planner = planner.bind(problem)
    if first_use.count != first_uses:
        budget = Budget.lasting(request.time_limit, request.iterations)
    return problem, planner, request, budget


def prepared(problem: Problem, planner: Planner, margin: float) -> Problem:
    """Refuse an unsuited planner, and do the work of first use. Return the problem to solve."""
    if reason := planner.unsuited(problem):
        raise InputError(reason)
    problem = problem.with_margin(margin)
    needed = *problem.kernels, *planner.kernels, *(() if problem.kinodynamic else KERNELS)
    needed += found[0].KERNELS if (found := _one_call_for(problem, planner)) else ()
    if all(kernel.address for kernel in needed):
        _prepare(problem, planner)
    else:
        with compiling(*needed):
            _prepare(problem, planner)
            load(*needed)
    return problem


def _prepare(problem: Problem, planner: Planner) -> None:
    load(*problem.kernels)
    problem.prepare()
    if planner.component("stop") is not None:
        load(*problem.modelled.expectation_kernels)
    planner.prepare_for(problem)  # While it fits a model, other cores compile the rest.
    load(*planner.kernels, *(() if problem.kinodynamic else KERNELS))


def check_observer(problem: Problem, planner: Planner) -> None:
    """Refuse a bound planner whose sampler learns from checks that nothing would tell it of."""
    if learns(planner.component("sampler")) and not (
        planner.reports_checks or problem.report_checks
    ):
        raise InputError(
            f"{planner.name} reports no checks to a sampler that learns from them; "
            "use mlsbmp.attach, or a planner such as ompl:PRM"
        )


def run(
    problem: Problem,
    planner: Planner,
    request: Request,
    budget: Budget,
    endpoints: Endpoints | None = None,
    tried: FirstTry | None = None,
) -> tuple[Result, Solution | None]:
    """Run a planner that has been prepared and bound, between given endpoints or the problem's."""
    sampler, stop = planner.component("sampler"), planner.component("stop")
    if sampler is not None:
        check_observer(problem, planner)
    reuses = planner.keeps_roadmap
    simplify = not reuses if request.simplify is None else request.simplify
    budget.target = request.target_cost or problem.good_enough
    if request.target_cost is None and request.iterations is None and stop is None:
        budget.converges = request.converges
        budget.first_will_do |= reuses
    # A path from other code is proven however late it comes; an experiment records that as late.
    validator = problem.query_validator(budget.overdue if planner.uses_endpoints else never)

    found: Endpoints | Refusal
    if not planner.uses_endpoints:
        found = Endpoints(problem.space, problem.start[None])
    else:
        more_later = planner.takes_more_goals
        found = endpoints or problem.endpoints(validator, request.seed, more_later, budget.spent)
        if planner.surveys and not (endpoints or isinstance(found, Refusal)):
            found = problem.reachable(found, validator)
    if isinstance(found, Refusal):
        stats = Stats(perf_counter() - budget.began, exact_checks=validator.checks)
        return unsolved(problem, found, stats), None
    surveys = planner.uses_endpoints and planner.surveys
    if surveys and problem.derive() and budget.deadline is not None:
        budget.restart(budget.seconds)

    def new_query(endpoints: Endpoints, budget: Budget, seed: int) -> Query:
        query = Query(problem, validator, endpoints, budget, seed, simplify, request.detailed)
        query.keeps_tree, query.stop = request.keep_tree, stop
        query.records_offers = planner.optimal or problem.kinodynamic
        if sampler is not None:
            mixing = request.mixing or (seed, getattr(planner, "uniform_share", None))
            query.mixture = Mixture(sampler, endpoints.space, *mixing)
            if problem.report_checks and learns(sampler) and not planner.reports_checks:
                problem.report_checks(query.mixture.note)
        return query

    queries: Iterable[Query]
    if found.alternatives:
        searches = found.alternatives(found)
        queries = attempts(searches, budget, request.seed, planner.takes_more_goals, new_query)
    else:
        queries = [new_query(found, budget, request.seed)]
    for query in queries:
        if tried:
            query.absorb(tried.stats)
            query.lap.include(tried.stats.stages)
            query.first_path, tried = tried.path if len(tried.path) else None, None
        with query:
            returned = planner.solve(query)
        if isinstance(returned, Iterable) and not (query.solution or query.last_fault):
            raise InputError(f"{planner.name}'s solve must give its paths to query.offer")
        if query.mixture:
            query.mixture.report()
    if query.solution and request.finish and not query.refusal:
        request.finish(query, planner)
    refusal = query.refusal or _shortfall(query, planner, request)
    return result_of(query, refusal), None if refusal else query.solution


def _shortfall(query: Query, planner: Planner, request: Request) -> Refusal | None:
    """Say why a query that was not given up has no solution, if it has none."""
    if query.solution:
        return None
    if (fault := query.last_fault) and not query.done:
        return rejection(fault)
    counted = query.samples == request.iterations
    limit = f"{request.iterations} iterations" if counted else f"{request.time_limit:g} s"
    message = f"no path found within {limit}{query.remark}"
    if fault and fault is not OUT_OF_TIME:
        message += f"; in the last one that was offered, {fault.reason}"
    constrained = query.problem.constraint is not None
    if constrained and planner.uses_endpoints and not planner.follows_constraints:
        follower = query.problem.default_planner({})
        message += f"; this planner only tests the constraint, which {follower} follows"
    return Refusal(Status.TIMEOUT, message)


def rejection(fault: Fault) -> Refusal:
    """Return the refusal for a planner that has ended with a solution that is not valid."""
    return Refusal(Status.INVALID_PATH, f"on edge {fault.edge}, {fault.reason}")


def result_of(query: Query, refusal: Refusal | None = None) -> Result:
    """Return a query's result. It is solved only with what the query's validator has accepted."""
    problem, stats = query.problem, query.stats()
    if refusal:
        result = unsolved(problem, refusal, stats)
    else:
        fields = problem.result_fields() | query.solution.fields()
        fields |= problem.path_fields(fields["path"])
        message = f"solved{query.remark}"
        kept = {"margin": problem.margin, "comfort": problem.comfort}
        kept["clearance"] = problem.clearance_of(fields["path"], query.validator)
        result = Result(Status.SOLVED, message, stats=stats, **(kept | fields))
    if query.keeps_tree:
        return replace(result, tree=query.tree, guidance=query.guidance, route=query.route)
    return result if query.route is None else replace(result, route=query.route)


def unsolved(problem: Problem, refusal: Refusal, stats: Stats) -> Result:
    """Return a result without a path."""
    status, message, nearest = refusal
    if status is Status.SOLVED:
        raise ValueError("a solved result needs a query's solution")
    no_path = np.empty((0, problem.space.dimension))
    fields = problem.result_fields()
    return Result(status, message, no_path, math.inf, stats, nearest=nearest, **fields)
