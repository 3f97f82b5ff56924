"""``l2rrt`` (Ichter and Pavone 2019): a plan in a learned latent space, held to the true system.

What is learned: an encoder of observations, latent dynamics, and a collision classifier. Of the
true system the planner sees only observations, whether a step was free, and whether it has arrived.
It follows the latent plan on the simulator with feedback. Where that collides or strays, it backs
up and plans again.

Unlike the paper's, what it returns was replayed from the start, and a wrong model costs only time:
``kino-rrt`` on the true states takes over.
"""

import math
from time import perf_counter
from typing import Any, Self

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.dynamics.system import System
from mlsbmp.errors import InputError, ModelError
from mlsbmp.latent import compiled
from mlsbmp.latent.model import LatentModel
from mlsbmp.latent.tracking import Tracker
from mlsbmp.latent.tree import BATCH, LatentPlan, LatentTree
from mlsbmp.latent.trust import Trust, trusted
from mlsbmp.planners.control.kino_rrt import KinoRRTPlanner
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.protocols import Array

_TREE, _BEFORE_FALLBACK = 12_000, 30_000  # The samples of one tree, and of all before the fallback.
_ATTEMPTS = 24  # The fallback also takes over after so many failures.
_BACK = 3  # Steps that are taken back after a failure; more after each.
_SAME_CONTROLS = 0.25  # The share of its range by which a limit may differ from the data's.


class L2RRTPlanner(Planner):
    """A tree in a learned latent space, followed with feedback. The default for built-in systems.

    Attributes:
        latent: A model from ``train``; by default the shipped one for a built-in system.
        confidence: The threshold of its classifier; by default the calibrated one.
        fallback: Whether ``kino-rrt`` on the true states takes over when all else fails.
    """

    name = "l2rrt"
    kinodynamic = True
    kernels = (*KinoRRTPlanner.kernels, *compiled.KERNELS, trusted)

    latent: Any = None
    confidence: Any = None
    fallback: bool = True
    # What the model sees of a state and of the obstacles; by default what a System says.
    _observe: Any = None
    _scene: Any = None
    _view: Any = None

    def bind(self, problem: Any) -> Self:
        ready, system = super().bind(problem), problem.robot
        model, observe, scene = ready.latent, self._observe, self._scene
        if isinstance(system, System):
            observe, scene = observe or system.observe, system.scene if scene is None else scene
            model = LatentModel.shipped(system.name) if model is None and system.name else model
        if model is None:
            raise InputError(
                "l2rrt has no shipped model for this system; run 'mlsbmp train l2rrt --data "
                "FILE.npz --out MODEL', and give the model as latent="
            )
        if not callable(getattr(model, "in_scene", None)):
            wanted = "a model from train or load_model"
            raise ModelError(f"latent must be {wanted}, not {type(model).__name__}")
        view = model.in_scene(scene)
        limits = system.control_bounds
        ready._observe = observe or np.copy
        view.check_scale(ready._observe(problem.start))
        allowed = _SAME_CONTROLS * np.ptp(limits, axis=1, keepdims=True)
        if view.limits.shape != limits.shape or (np.abs(view.limits - limits) > allowed).any():
            controls = f"controls in {view.limits.round(3).tolist()}"
            raise ModelError(f"the model is for another system, with {controls}")
        confidence = model.threshold if self.confidence is None else self.confidence
        ready._view, ready.confidence = view, non_negative(confidence, "confidence", 1)
        return ready

    def solve(self, query: Query) -> None:
        query.budget.converges = True
        search = ControlSearch(query)
        if search.offer(np.empty((0, search.validator.plant.m))):
            return
        _LatentQuery(search, self).run()
        found_no_way = query.route is None
        if self.fallback and not (query.solution or query.done):
            query.route = None
            KinoRRTPlanner().solve(query)
            query.fallbacks = 1
        if found_no_way and not query.solution:
            query.remark = f"; the latent tree found no way at the confidence {self.confidence:.4g}"


class _LatentQuery:
    """Plans in the latent space and follows the plan, in turns, until the true system arrives."""

    def __init__(self, search: ControlSearch, latent: L2RRTPlanner) -> None:
        self._search, self._query = search, search.query
        self._observe, self._view = latent._observe, latent._view
        self._trust = Trust(latent._view, latent.confidence)
        self._goal = self._code(search.problem.goal)
        self._states, self._controls = [search.problem.start], list[Array]()
        self._samples, self._deadline, self._attempts = math.inf, math.inf, math.inf
        if latent.fallback:  # It gets at least half of the budget.
            budget = self._query.budget
            self._samples, self._attempts = min(_BEFORE_FALLBACK, budget.iterations // 2), _ATTEMPTS
            self._deadline = budget.began + budget.seconds / 2

    def run(self) -> None:
        search, query, tracker = self._search, self._query, None
        while query.repairs < self._attempts and not self._is_over():
            code = self._code(self._states[-1])
            again = tracker is not None
            if tracker is not None:  # A crash that is now known may be all that was wrong.
                tracker.back_up(code)
            elif plan := self._plan(code):
                tracker = Tracker(self._view, self._trust, plan, self._goal, query.rng)
            query.lap("search")
            arrived = tracker is not None and self._follow(tracker)
            query.lap("follow")
            if arrived and search.offer(np.array(self._controls)):
                break
            query.repairs += 1
            kept = 0
            if tracker and not arrived:
                kept = max(len(self._controls) - _BACK * query.repairs, 0)
            del self._controls[kept:], self._states[kept + 1 :]
            tracker = None if again or arrived else tracker
        query.proxy_checks = self._trust.checks

    def _is_over(self) -> bool:
        query = self._query
        return query.done or query.samples >= self._samples or perf_counter() > self._deadline

    def _code(self, state: Array) -> np.ndarray:
        return self._view.encode([self._observe(state)])[0]

    def _plan(self, code: np.ndarray) -> LatentPlan | None:
        query, plan = self._query, None
        tree = LatentTree(self._view, self._trust, code, self._goal, query.rng)
        last = query.samples + _TREE
        while plan is None and tree.has_room and query.samples < last and not self._is_over():
            plan = tree.grow(samples := min(BATCH, query.samples_left))
            query.samples += samples
        query.vertices += tree.count
        if query.route is None or (plan and not self._controls):
            query.tree = tree.edges()
            query.route = plan.codes.astype(float) if plan else None
        return plan

    def _follow(self, tracker: Tracker) -> bool:
        """Drive the true system on from its last state, and say whether it arrives."""
        search, query, validator = self._search, self._query, self._search.validator
        limits = validator.vehicle.control_bounds.T
        while not (query.budget.spent() or perf_counter() > self._deadline):
            if (decision := tracker.decide(self._code(self._states[-1]))) is None:
                break
            controls = self._view.true_controls(decision[0]).clip(*limits)
            for control, expected in zip(controls, decision[1], strict=True):
                if (state := validator.stepped(self._states[-1], control)) is None:
                    self._trust.distrust(expected)
                    return False
                self._states.append(state)
                self._controls.append(control)
                if validator.distance(state, search.problem.goal) < search.tolerance:
                    return True
        return False
