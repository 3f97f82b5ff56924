"""Preparing a robot once for ``run_stages``, and making a ``Result`` of what that leaves."""

import ctypes
import functools
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support import first_use
from mlsbmp.collision.arm.kernels import score_motion
from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.online.experience import Experience, PathTable
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import RUNNING
from mlsbmp.native.kernels import is_compiled, load
from mlsbmp.native.structs import F64, I32, reserve, view
from mlsbmp.planners.arm.stages import (
    MOST_WAYPOINTS,
    ROOMY,
    SEARCHING,
    SHAPING,
    UNRELAXED,
    Stages,
    run_stages,
)
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.components import bound, check_component
from mlsbmp.planners.core.query import STAGES
from mlsbmp.planners.core.request import FirstTry, Request, SearchAids
from mlsbmp.planners.core.tree_search import LOCAL_SHARE
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.planners.motion.room import ENOUGH_COMFORT
from mlsbmp.planners.motion.shaping import SOFT, new_curve
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import shortcut_of
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.spacing import COMFORT
from mlsbmp.samplers.extension import PATIENCE, GuidedExtension, proposes
from mlsbmp.samplers.guide.walk import walk
from mlsbmp.samplers.mixture import Mixture
from mlsbmp.scenes.obstacles import Obstacles
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.verifier import Verifier

KERNELS = (*SEARCHING, score_motion, run_stages, walk)

_NO_PATHS = PathTable()
_MOST_CLEARANCE = 3 * COMFORT
_STICKING_OUT = 0.0015  # So much less than the clearance will do for spheres: a share of the span.
_THRIFT = 3.3  # A shortcut has to promise so many times the usual gain.
_EDGES, _DENSITY, _CONVERGED = 6, 1.0, 0.03  # A path is shaped more coarsely than a trajectory.


class _Prepared:
    """The memory for one query at a time, of one robot in any scene."""

    checked: Space | None = None  # The space of the last experience that was found to fit.

    def __init__(
        self, robot: Robot, margin: float, wanted: float, guide: Any, space: Space
    ) -> None:
        d, self.obstacles = space.dimension, -1
        self.ends, self.path = np.zeros((2, d)), np.empty((MOST_WAYPOINTS, d))
        self.stages = stages = Stages(*(called.address for called in SEARCHING), d=d)
        if is_compiled(*SHAPING):
            self.load_shaping()
        stages.ends, stages.path, stages.wanted = view(F64, self.ends), view(F64, self.path), wanted
        self.clock = stages.clock
        stages.bent = view(F64, np.empty((MOST_WAYPOINTS + 1, d)))

        verifier = Verifier(robot, Scene(), margin)
        verifier.begin_at(robot.bounds[:, 0], wanted)
        verifier.require((margin,) * 3, (wanted,) * 3)
        verifier.world.zones, verifier.world.clock = (
            view(F64, self.ends),
            ctypes.pointer(self.clock),
        )
        stages.world, stages.proof = map(ctypes.pointer, (verifier.world, verifier.motion_check))

        tight = roomy = ArmModel.of(robot, margin)
        if wanted > margin:
            roomy = ArmModel.preferring(robot, wanted)
        proxy, span = ArmProxy(robot, Scene(), margin), tight.span
        stages.fields = tuple(proxy.field(model.copy()) for model in (roomy, tight, tight))
        lower = wanted - _STICKING_OUT * span, wanted / 2, margin
        stages.margins = tuple(max(value, margin) for value in lower)
        stages.proxy.function, stages.soft = score_motion.address, SOFT * span
        curve = new_curve(
            stages.fields[ROOMY], self.clock, robot.accepted.copy(), robot.weights, False
        )
        curve.least_edges, curve.density, curve.converged = _EDGES, _DENSITY, _CONVERGED

        trees, guided = Workspace.borrow(space, 0), Workspace.borrow(space, 0)
        trees.local_share, trees.textbook, trees.thrift = LOCAL_SHARE, False, _THRIFT
        extension = GuidedExtension.empty(d)
        if guide:
            extension.answered_by(guide.compiled_guide(robot, stages.fields[UNRELAXED], extension))
        parts = map(ctypes.pointer, (curve, trees, guided, extension))
        stages.curve, stages.trees, stages.guided_trees, stages.extension = parts
        self._trees, self._extension, stages.patience = (trees, guided), extension, PATIENCE

    def load_shaping(self) -> None:
        """Let the stages call the kernels of ``SHAPING``, unless they can already."""
        if self.stages.can_shape:
            return
        load(*SHAPING)
        for called in SHAPING:
            setattr(self.stages, called.__name__, called.address)
        self.stages.can_shape = 1

    def run(self, task: tuple, seconds: float) -> list[Any]:
        """Run the stages, with the other arguments of ``run_stages``. Return their counts."""
        stages, deadline = self.stages, perf_counter() + seconds
        self.clock.restart(lambda: perf_counter() >= deadline)
        run_stages.unchecked(stages, *task)
        if stages.has_to_shape and not stages.can_shape:
            self.load_shaping()
            return self.run(task, seconds)
        return stages.counts[:]

    def run_with(self, mixture: Mixture, task: tuple, request: Request) -> list[Any]:
        """Do so with a sampler. One that proposes extensions takes the guide's place."""
        stages, sampler, seconds = self.stages, mixture.sampler, request.time_limit
        self.load_shaping()  # A second run would not get the same samples.
        if proposes(sampler):
            extension = GuidedExtension.of(sampler, mixture.space, request.seed)
            stages.extension = ctypes.pointer(extension)
            stages.patience = max(mixture.patience, 1)
        else:
            for trees in self._trees:
                trees.draw_from(mixture.learned, mixture.learned_share)
        outer = RUNNING.set(Budget.lasting(seconds).spent)
        try:
            *counts, replaced, learned = self.run(task, seconds)
        finally:
            RUNNING.reset(outer)
        stages.extension, stages.patience = ctypes.pointer(self._extension), PATIENCE
        for trees in self._trees:
            trees.draw_uniformly()
        return [*counts, replaced + mixture.replaced, learned + mixture.drawn]

    def make_room(self, obstacles: int) -> None:
        for field in self.stages.fields:
            field.rows = reserve(I32, obstacles)
        self.obstacles = obstacles

    def paths_of(self, experience: Experience, space: Space) -> PathTable:
        """Return the paths of an experience, or refuse one of another robot."""
        if self.checked is None or getattr(experience, "space", None) is not self.checked:
            check_component("experience", experience, space)
            self.checked = experience.space
        self.load_shaping()
        return experience.path_table(space)


@functools.lru_cache(maxsize=8)
def _idle(robot: Robot, margin: float, wanted: float, guide: Any) -> list[_Prepared]:
    return []


def solve(
    problem: ArmProblem, request: Request, parts: SearchAids, prepare: Callable[[], object]
) -> Result | FirstTry | None:
    """Return a solved result, or else what has been found and spent; None if nothing was tried.

    Args:
        problem: One whose goal is a state, and that has no constraint.
        request: Its budget, seed and margin.
        parts: What guides the search.
        prepare: Does the work of first use, which includes loading ``KERNELS``.
    """
    guide, sampler, experience = parts
    if sampler is not None and shortcut_of(sampler, "compiled_guide", "bind"):
        guide, sampler = sampler, None
    if sampler is not None or not run_stages.address:
        prepare()
    began, margin = first_use.clock(), max(problem.margin, request.margin)
    # A clearance that may be far out of reach is sought once a path has the usual one.
    is_modest = problem.comfort <= max(_MOST_CLEARANCE, margin)
    space, wanted = problem.space, max(margin, problem.comfort if is_modest else COMFORT)
    obstacles = Obstacles.of(problem.scene, problem.robot).with_distance_fields()
    robot = obstacles.robot
    idle = _idle(*(key := (robot if margin else robot.template, margin, wanted, guide)))
    try:
        prepared = idle.pop()
    except IndexError:
        prepare()
        prepared, began = _Prepared(*key, space), first_use.clock()
    if robot.lasting_contact:
        return None
    if obstacles.count > prepared.obstacles:
        prepared.make_room(obstacles.count)
    paths = _NO_PATHS if experience is None else prepared.paths_of(experience, space)
    stages, ends = prepared.stages, prepared.ends
    ends[0], ends[1], stages.simplifies = problem.start, problem.goal, request.simplify is not False
    samples = Budget.ENDLESS if request.iterations is None else request.iterations
    limits = problem.robot.accepted, space.bounds, space.extent
    task = robot.arm, obstacles, paths, *limits, request.seed, samples
    if sampler is None:
        counts = prepared.run(task, request.time_limit)
    else:
        sampler = bound("sampler", sampler, problem.with_margin(margin))
        counts = prepared.run_with(Mixture(sampler, space, request.seed), task, request)

    path, comfort, laps = prepared.path[: stages.length].copy(), stages.comfort, stages.seconds[:]
    cost, clearance = stages.cost, stages.clearance
    idle.append(prepared)
    if (is_solved := is_modest and comfort >= ENOUGH_COMFORT) and experience is not None:
        experience.add(path)
    seconds = first_use.clock() - began
    laps[0] += seconds - sum(laps)
    counts.append(dict(zip(STAGES, laps, strict=True)))
    stats = Stats(seconds, *counts)
    if not is_solved:
        return FirstTry(path, stats, {} if sampler is None else {"sampler": sampler})
    kept = problem.result_fields()
    kept["margin"], kept["comfort"] = margin, problem.comfort
    return Result(Status.SOLVED, "solved", path, cost, stats, clearance=clearance, **kept)
