"""The planner that stands around a user's own, once components are attached.

With a proxy, the user's planner runs on the proxy; its path is shortened, verified and repaired as
in ``clearance-rrt``; and runs on the user's checker alternate with those, both ever longer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.ends import can_sample, minimises_length, valid_ends
from mlsbmp.bridge.routes import Route, refuse_deadlock, sampling_route
from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.stock_run import Feed, StockRun
from mlsbmp.bridge.switchboard import Switchboard
from mlsbmp.bridge.user_truth import UserTruth
from mlsbmp.collision.guide import ProxyScorer, check_proxy
from mlsbmp.errors import InputError
from mlsbmp.heuristics.focus import Focus, check_cost_to_go
from mlsbmp.planners.anytime import ANYTIME, Follower
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.defaults import for_ends
from mlsbmp.planners.focus_feed import FocusFeed
from mlsbmp.planners.ompl_planners import ClearanceRRT, OwnPlanner
from mlsbmp.planners.query import Query
from mlsbmp.planners.repair import verified
from mlsbmp.planners.watch import prepare_stop
from mlsbmp.problem import Problem
from mlsbmp.protocols import Array, CostToGo, Proxy, Sampler, Stop
from mlsbmp.result import Stats
from mlsbmp.samplers.arm import ArmSampler
from mlsbmp.samplers.arm_net import ArmPathNet
from mlsbmp.samplers.mixture import Mixture, check_sampler, learns

_FIRST_ALLOWANCE = 4096  # Iterations and checks.
_TRUTHS_SHARE = 0.125  # Of the proxy's allowance, while the proxy's paths hold.
_KNOWN_GOALS = 8
_HOPELESS = (
    ob.PlannerStatus.INVALID_START,
    ob.PlannerStatus.INVALID_GOAL,
    ob.PlannerStatus.UNRECOGNIZED_GOAL_TYPE,
)


@dataclass(frozen=True)
class Components:
    sampler: Sampler | None
    proxy: Proxy | None
    cost_to_go: CostToGo | None
    stop: Stop | None
    uniform_share: float
    seed: int | None

    def check(self, planner: Any, space: Layout, definition: Any) -> Route | None:
        """Refuse what cannot work, and return the route of the samples into a stock planner."""
        refuse_deadlock(planner, definition)
        own, kind = isinstance(planner, OwnPlanner), type(planner).__name__
        if self.proxy is not None:
            check_proxy(self.proxy, space)
            if own and not isinstance(planner, ClearanceRRT):
                raise InputError(f"our {kind} takes no proxy; use mlsbmp.planners.ClearanceRRT")
        if self.cost_to_go is not None:
            check_cost_to_go(self.cost_to_go, space)
            if own and not planner.optimal:
                raise InputError(
                    f"our {kind} takes no cost_to_go; use mlsbmp.planners.InformedRRTstar"
                )
            if not ((goal := definition.getGoal()) is None or can_sample(goal)):
                raise InputError("a cost_to_go needs a goal that can be sampled, such as a state")
        if self.stop is not None:
            prepare_stop(self.stop, space.dimension <= 3)
            if not (planner.optimal if own else isinstance(planner, ANYTIME)):
                raise InputError(
                    f"{kind} has no cost to watch; a stop takes RRTstar, InformedRRTstar, "
                    "SORRTstar, BITstar, AORRTC, or an optimal planner of mlsbmp.planners"
                )
            if not minimises_length(definition):
                raise InputError("a stop watches the path's length, but the objective is another")
        if self.sampler is not None:
            if own and not planner.takes_sampler:
                raise InputError(f"our {kind} takes no sampler; use mlsbmp.planners.RRTConnect")
            if not isinstance(self.sampler, ArmPathNet):
                check_sampler(self.sampler, space)
        if own or (self.sampler is None and self.cost_to_go is None):
            return None
        return sampling_route(
            planner, space.flat, "cost_to_go" if self.sampler is None else "sampler"
        )


class Attached(ob.Planner):
    """What ``attach`` returns.

    Attributes:
        planner: The user's planner.
        stats: The last ``solve``'s times and counts; ``exact_checks`` counts calls of the checker.
    """

    components: Components

    def __init__(self, si: Any) -> None:
        super().__init__(si, "attached")
        self.stats = Stats()
        self.planner: Any = None
        self.chose_planner = False
        self.shortened: Array | None = None
        self.board: Switchboard | None = None
        self.checker: Any = None  # The board as OMPL has it, to notice when it is replaced.
        self.as_problem: Callable[[Array, Array], Problem | None] | None = None  # On our maps.
        self.own_checker: Any = None  # The one behind the board, if it is ours.
        self._solves = 0

    def surround(self, planner: Any) -> None:
        self.planner = planner
        self.setName(planner.getName())
        self.has_old_sampler = False  # A roadmap keeps its first sampler until it is cleared.
        self._grown_on: object = None  # The proxy behind the planner's graph; None is the truth.
        self._query: tuple | None = None

    def clear(self) -> None:
        super().clear()
        self._restart()
        self._solves = 0

    def _restart(self) -> None:
        if not isinstance(self.planner, og.AORRTC):  # Which is set up anew for each run.
            self.planner.clear()
        self._grown_on, self.has_old_sampler = None, False
        if definition := self.getProblemDefinition():
            definition.clearSolutionPaths()

    def solve(self, until: Callable[[], bool]) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        space, parts, board = OmplSpace(si), self.components, self.board
        route = parts.check(self.planner, space, definition)
        self.planner.setProblemDefinition(definition)
        seed, self._solves = drawn_seed(parts.seed) + self._solves, self._solves + 1
        mixture = None
        if parts.sampler is not None:
            sampler = self._applied(parts.sampler, space, Budget.until(until))
            if sampler is not None:
                mixture = Mixture(sampler, space, seed, parts.uniform_share)
        if board is None:  # Ours, on our own geometry.
            return self._solve_own(until, mixture)
        before, board.layout = board.checks, space
        board.observer = mixture.note if mixture and learns(parts.sampler) else None
        try:
            if isinstance(self.planner, OwnPlanner):
                status = self._solve_own(until, mixture)
            else:
                status = self._solve_stock(Budget.until(until), space, board, seed, mixture, route)
            if mixture:
                mixture.report()
        except BaseException:
            definition.clearSolutionPaths()  # What the planner left there may be unverified.
            raise
        finally:
            board.layout = board.observer = None
        self.stats = replace(self.stats, exact_checks=board.checks - before)
        return status

    def _applied(self, sampler: Any, space: OmplSpace, budget: Budget) -> Any:
        """Return an arm's sampler as it applies to the present ends, if there are any."""
        if not isinstance(sampler, ArmPathNet | ArmSampler):
            return sampler
        if not can_sample(self.getProblemDefinition().getGoal()):
            raise InputError("an arm's sampler needs a goal that can be sampled, such as a state")
        starts, goals = valid_ends(self, space, 1, budget.spent)
        return for_ends(sampler, self.own_checker, starts[0], goals[0]) if goals else None

    def _solve_own(self, until: Callable[[], bool], mixture: Mixture | None) -> Any:
        parts = self.components
        status = self.planner.solve_with(
            until, mixture, parts.proxy, parts.cost_to_go, parts.stop, self.board
        )
        self.stats, self.shortened = self.planner.stats, self.planner.shortened
        return status

    def _solve_stock(
        self,
        budget: Budget,
        space: OmplSpace,
        board: Switchboard,
        seed: int,
        mixture: Mixture | None,
        route: Route | None,
    ) -> Any:
        definition, proxy = self.getProblemDefinition(), self.components.proxy
        # PRM would wait for a valid goal without calling back, and a proxy is eased around them.
        estimate, stop = self.components.cost_to_go, self.components.stop
        wanted = isinstance(self.planner, og.PRM) or any(
            part is not None for part in (proxy, estimate, stop)
        )
        most = _KNOWN_GOALS if wanted and can_sample(definition.getGoal()) else 0
        starts, goals = valid_ends(self, space, most, budget.spent)
        self.stats, self.shortened = Stats(), None
        if not starts or (most and not goals):
            return ob.PlannerStatus(_HOPELESS[bool(starts)])
        ends, truth = np.array(starts + goals), UserTruth(space, board.last_rejected)
        scorer = None if proxy is None else ProxyScorer(proxy, space, ends)
        self._drop_what_is_stale(space, truth, starts)
        samples: Mixture | FocusFeed | None = mixture
        if estimate is not None:
            source, bounded = mixture.usable if mixture else None, minimises_length(definition)
            focus = Focus(estimate, space, ends, len(starts), source, bounded)
            samples = FocusFeed(focus, self.planner, space, seed, self.components.uniform_share)
        with Query(truth, proxy, space, ends, len(starts), budget, seed) as query:
            query.lap("prepare")
            best, on_proxy, trusted = None, scorer, False
            allowance, follower = _FIRST_ALLOWANCE if scorer else math.inf, None
            if isinstance(self.planner, ANYTIME) and minimises_length(definition):
                query.stop = stop
                if stop is not None and self.as_problem and len(ends) == 2:
                    query.problem = self.as_problem(*ends)
                follower = Follower(self.planner, query)
            while True:
                self._grown_on = proxy if on_proxy else None
                if isinstance(self.planner, og.AORRTC):  # Solving again would crash it.
                    definition.clearSolutionPaths()
                    self.planner.setup()
                feed: tuple[Feed, Route] | None = None
                if samples and route:
                    feed = samples, Route.OVERWRITE if self.has_old_sampler else route
                run = StockRun(self.planner, space, board, starts + goals, feed, on_proxy)
                share = _TRUTHS_SHARE if trusted and not on_proxy else 1.0
                status = run.solve(follower or budget.spent, allowance * share)
                if follower:
                    follower.look()
                content = bool(follower and follower.content)
                query.lap("search")
                query.count_sample(run.polls)
                query.proxy_checks += run.questions if on_proxy else 0
                path = self._verified(query, space, starts, on_proxy, finished=not run.stopped)
                if path is not None and (best is None or self._cheaper(space, path, best)):
                    best = path
                if follower and best is None:
                    follower.forget()
                if on_proxy:
                    trusted = path is not None
                # Without a proxy, a planner that gives up by itself has the last word, as ever.
                gave_up = not (on_proxy or run.stopped or definition.hasExactSolution())
                done = best is not None if content else path is not None and not run.stopped
                if budget.spent() or gave_up or done:
                    break
                self._restart()
                if scorer:
                    query.fallbacks += bool(on_proxy)
                    on_proxy, allowance = (None, allowance) if on_proxy else (scorer, 4 * allowance)
            if samples:
                query.learned_samples += samples.drawn
                query.fallbacks += samples.replaced
            self.stats = query.stats()
        return self._conclude(space, best, status, on_truth=not on_proxy)

    def _drop_what_is_stale(self, space: OmplSpace, truth: UserTruth, starts: list) -> None:
        """Clear a planner whose graph is for another query, other obstacles or another proxy."""
        definition, last = self.getProblemDefinition(), self._query
        self._query = starts, definition.getGoal()
        if (
            (last not in (None, self._query) and not isinstance(self.planner, og.PRM))
            or not (self._grown_on is None or self._grown_on is self.components.proxy)
            or (
                definition.hasExactSolution()
                and truth.path_fault(space.from_path(definition.getSolutionPath()))
            )
        ):
            self._restart()

    def _verified(
        self,
        query: Query,
        space: OmplSpace,
        starts: list,
        scorer: ProxyScorer | None,
        finished: bool,
    ) -> Array | None:
        """Return the planner's exact solution, once the user's checker has accepted it."""
        definition = self.getProblemDefinition()
        if not definition.hasExactSolution():
            return None
        path = space.from_path(definition.getSolutionPath())
        if path[0].tolist() not in starts:  # AORRTC leaves out the start if it can see the goal.
            path = np.vstack([starts[0], path])
        if not definition.getGoal().isSatisfied(space.to_state(path[-1])):
            return None
        query.ends, query.starts = path[[0, -1]], 1
        if scorer is None:
            query.simplify = False
            return verified(query, None, path)
        guide = scorer.guide()
        # A short path is cheaper to verify, and simplifySolution then has nothing left to do.
        query.simplify = finished and minimises_length(definition)
        found = verified(query, guide, query.shortened(guide.motion_check, path))
        query.proxy_checks += guide.motion_check.calls
        self.shortened = found if query.simplify else None
        return found

    def _cheaper(self, space: OmplSpace, a: Array, b: Array) -> bool:
        if (objective := self.getProblemDefinition().getOptimizationObjective()) is None:
            return space.length(a) < space.length(b)
        return objective.isCostBetterThan(*(space.to_path(p).cost(objective) for p in (a, b)))

    def _conclude(self, space: OmplSpace, best: Array | None, status: Any, on_truth: bool) -> Any:
        """Leave in the problem only what has been verified, or what the truth grew."""
        definition = self.getProblemDefinition()
        if best is None and on_truth and not definition.hasExactSolution():
            return status
        kept = definition.hasExactSolution() and space.from_path(definition.getSolutionPath())
        if best is None or not np.array_equal(kept, best):
            definition.clearSolutionPaths()
            if best is None:
                self._restart()
                return ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
            definition.addSolutionPath(space.to_path(best), False, 0.0, self.getName())
        return ob.PlannerStatus(True, False)
