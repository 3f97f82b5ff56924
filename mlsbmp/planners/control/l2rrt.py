"""``l2rrt`` (Ichter and Pavone 2019): a plan in a learned latent space, held to the true system.

Of the true system it sees observations, whether a step was free, and whether it has arrived. It
follows the latent plan on the simulator with feedback. Where that collides or strays, it backs up
and plans again. What is returned was replayed from the start. Unlike the paper's, a wrong model so
costs only time: ``kino-rrt`` on the true states takes over.
"""

import math
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support.values import flag, non_negative
from mlsbmp.dynamics.system import System
from mlsbmp.errors import InputError, ModelError
from mlsbmp.latent.model import LatentModel, LatentView
from mlsbmp.latent.tracking import Tracker
from mlsbmp.latent.tree import BATCH, LatentPlan, LatentTree
from mlsbmp.latent.trust import Trust
from mlsbmp.planners.control import kino_trees
from mlsbmp.planners.control.search import Drive
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

_TREE, _BEFORE_FALLBACK = 12_000, 30_000  # Samples.
_ATTEMPTS = 24  # Failures before the fallback, likewise.
_BACK = 3  # Steps that are taken back after a failure; more after each.
_SAME_CONTROLS = 0.25  # The share of its range by which a limit may differ from the data's.


@dataclass(frozen=True)
class Latent:
    """What a query has for ``l2rrt``."""

    view: LatentView
    observe: Any
    threshold: float
    fallback: bool

    @classmethod
    def of(
        cls,
        problem: VehicleProblem,
        model: Any,
        threshold: Any,
        fallback: bool | None,
        observe: Any = None,
        scene: Any = None,
    ) -> "Latent":
        if isinstance(system := problem.robot, System):
            observe, scene = observe or system.observe, system.scene if scene is None else scene
            model = LatentModel.shipped(system.name) if model is None and system.name else model
        if model is None:
            raise InputError(
                "l2rrt has no shipped model for this system; run 'mlsbmp train l2rrt --data "
                "FILE.npz --out MODEL', and give the model as latent="
            )
        if not isinstance(model, LatentModel):
            raise ModelError(
                f"latent must be a model from train or load_model, not {type(model).__name__}"
            )
        view, limits, observe = model.in_scene(scene), system.control_bounds, observe or np.copy
        view.check_scale(observe(problem.start))
        if (
            view.limits.shape != limits.shape
            or (
                np.abs(view.limits - limits)
                > _SAME_CONTROLS * np.ptp(limits, axis=1, keepdims=True)
            ).any()
        ):
            raise ModelError(
                f"the model is for another system, with controls in {view.limits.round(3).tolist()}"
            )
        threshold = (
            model.threshold if threshold is None else non_negative(threshold, "confidence", 1)
        )
        return cls(view, observe, threshold, fallback is None or flag(fallback, "fallback"))


def l2rrt(latent: Latent, drive: Drive) -> None:
    drive.budget.converges = True
    if drive.offer(np.empty((0, drive.validator.plant.m))):
        return
    _LatentQuery(drive, latent).run()
    if drive.route is None and not drive.best:
        drive.hint = f"; the latent tree found no way at the confidence {latent.threshold:.4g}"
    if latent.fallback and not (drive.best or drive.over):
        drive.route = None
        kino_trees.drive_by(kino_trees.random_trees, drive)
        drive.fallbacks = 1


class _LatentQuery:
    def __init__(self, drive: Drive, latent: Latent) -> None:
        self._drive, self._latent, self._view = drive, latent, latent.view
        self._trust, self._goal = (
            Trust(latent.view, latent.threshold),
            self._code(drive.problem.goal),
        )
        self._states, self._controls = [drive.problem.start], list[Array]()
        self._samples, self._deadline, self._attempts = math.inf, math.inf, math.inf
        if latent.fallback:  # It gets at least half of the budget.
            budget = drive.budget
            self._samples, self._attempts = min(_BEFORE_FALLBACK, budget.iterations // 2), _ATTEMPTS
            self._deadline = budget.began + budget.seconds / 2

    def run(self) -> None:
        drive, tracker = self._drive, None
        while drive.repairs < self._attempts and not self._is_over():
            code = self._code(self._states[-1])
            again = tracker is not None
            if tracker is not None:  # A crash that is now known may be all that was wrong.
                tracker.back_up(code)
            elif plan := self._plan(code):
                tracker = Tracker(self._view, self._trust, plan, self._goal, drive.rng)
            drive.lap("search")
            arrived = tracker is not None and self._follow(tracker)
            drive.lap("follow")
            if arrived and drive.offer(np.array(self._controls)):
                break
            drive.repairs += 1
            kept = (
                max(len(self._controls) - _BACK * drive.repairs, 0)
                if tracker and not arrived
                else 0
            )
            del self._controls[kept:], self._states[kept + 1 :]
            tracker = None if again or arrived else tracker
        drive.proxy_checks = self._trust.checks

    def _is_over(self) -> bool:
        return (
            self._drive.over
            or self._drive.samples >= self._samples
            or perf_counter() > self._deadline
        )

    def _code(self, state: Array) -> np.ndarray:
        return self._view.encode([self._latent.observe(state)])[0]

    def _plan(self, code: np.ndarray) -> LatentPlan | None:
        drive, plan = self._drive, None
        tree, last = (
            LatentTree(self._view, self._trust, code, self._goal, drive.rng),
            drive.samples + _TREE,
        )
        while plan is None and tree.has_room and drive.samples < last and not self._is_over():
            plan = tree.grow(samples := min(BATCH, drive.samples_left))
            drive.samples += samples
        drive.vertices += tree.count
        if drive.route is None or (plan and not self._controls):
            drive.tree, drive.route = tree.edges(), plan.codes.astype(float) if plan else None
        return plan

    def _follow(self, tracker: Tracker) -> bool:
        """Drive the true system on from its last state, and say whether it arrives."""
        drive, validator = self._drive, self._drive.validator
        limits = validator.vehicle.control_bounds.T
        while not (drive.budget.spent() or perf_counter() > self._deadline):
            if (decision := tracker.decide(self._code(self._states[-1]))) is None:
                break
            for control, expected in zip(
                self._view.true_controls(decision[0]).clip(*limits), decision[1], strict=True
            ):
                if (state := validator.stepped(self._states[-1], control)) is None:
                    self._trust.distrust(expected)
                    return False
                self._states.append(state)
                self._controls.append(control)
                if validator.distance(state, drive.problem.goal) < drive.tolerance:
                    return True
        return False
