"""The worlds that an edge policy is trained in, and what they block of a roadmap."""

import itertools
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ompl import geometric as og

from mlsbmp._support.progress import track
from mlsbmp.bridge.ends import valid_ends
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.errors import InputError, located
from mlsbmp.geometry.space import Space
from mlsbmp.lazy.roadmap import MAX_WORLDS, LazyRoadmap, usual_nodes
from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import OUT_ROW, ROWS, kernel, load
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.core.tree_search import unverified_path
from mlsbmp.planners.geometric.lazy import robot_in
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.training.cell import Cell
from mlsbmp.training.queries import free_ends, validator_of
from mlsbmp.training.variations import fault_at_an_end, varied
from mlsbmp.verify.validator import Validator

_ARRANGEMENTS, _VARIED = 32, 128  # Worlds from a cell, and at least from an arm's problems.
DRAWS = 500  # Of pairs of states, in search of valid ends.
_SEARCH_SAMPLES = 5000
_FROM_PATHS, _ON_A_PATH = 0.6, 10  # The most nodes from solved queries, as a share; from each.


@dataclass(frozen=True)
class TrainingWorld:
    """A validator, which holds until the next world is made; and valid (2, d) ends, if any."""

    space: Space
    validator: Validator
    ends: Array | None


def world_of(problem: Problem) -> TrainingWorld:
    load(*problem.kernels)
    problem.prepare()
    validator, ends = problem.validator(0.0, lambda: False), np.array([problem.start, problem.goal])
    valid = not any(map(validator.state_fault, ends))
    return TrainingWorld(problem.space, validator, ends if valid else None)


class Worlds:
    """Problems, ``SimpleSetup`` objects, or a ``Cell`` with obstacles that move.

    Attributes:
        count: How many of them a roadmap is to remember.
        repeats: Whether a world beyond those is one of them again, by its number modulo ``count``.
    """

    def __init__(self, source: Any, count: int | None) -> None:
        listed = list(source.values()) if isinstance(source, Mapping) else source
        self._entries = entries = list(listed) if isinstance(listed, list | tuple) else [listed]
        kinds = ArmProblem, MapProblem, og.SimpleSetup, Cell
        if not any(entries and all(isinstance(item, kind) for item in entries) for kind in kinds):
            sources = "arm problems, map problems, SimpleSetups or a Cell"
            raise InputError(f"stroll learns from {sources}; got {reprlib.repr(source)}")
        first = entries[0]
        if isinstance(first, Problem) and all(map(fault_at_an_end, entries)):
            raise InputError(f"no problem has valid ends; in the first, {fault_at_an_end(first)}")
        self.robot, self.repeats = robot_in(first), isinstance(first, MapProblem | og.SimpleSetup)
        if isinstance(first, Cell):
            self.repeats = not first.pose_shape[0]
        usual = _ARRANGEMENTS if isinstance(first, Cell) else max(len(entries), _VARIED)
        self.count = min(count or usual, MAX_WORLDS)
        if self.repeats:
            self.count = min(count or len(entries), len(entries), MAX_WORLDS)

    def world(self, number: int) -> TrainingWorld:
        """Return a world, which is the same for the same number."""
        entry, rng = self._entries[number % len(self._entries)], np.random.default_rng([9, number])
        if isinstance(entry, ArmProblem):
            return world_of(entry if number < len(self._entries) else varied(entry, rng))
        if isinstance(entry, MapProblem):
            return world_of(entry)
        cell = entry if isinstance(entry, Cell) else Cell(entry)
        cell.arrange(cell.poses(rng))
        space, new_validator = validator_of(cell, "an edge policy")
        ends = None if cell is entry else _ends_of(entry)
        validator = new_validator()
        if ends is None:
            ends = free_ends(validator, lambda: cell.query(rng), DRAWS)
        return TrainingWorld(space, validator, ends)

    def kin_of(self, number: int) -> np.ndarray:
        """Return the remembered worlds that a world stems from, unless those are all of them."""
        kin = np.arange(number % len(self._entries), self.count, len(self._entries))
        return kin[: len(kin) * (len(kin) < self.count)]

    def roadmap(self, size: int | None) -> LazyRoadmap:
        """Return a roadmap that knows what each world blocks.

        In more than three dimensions, evenly spread nodes are too few to lead into a shelf, so
        most are taken from solved queries.
        """
        roadmap, space = LazyRoadmap(size), self.world(0).space
        most = int(_FROM_PATHS * (size or usual_nodes(space))) * (space.dimension > 3)
        paths = list[Array]()
        for number in track(range(self.count if most else 0), "Solving the worlds' queries"):
            if sum(map(len, paths)) < most - _ON_A_PATH:
                paths.append(_along_a_path(self.world(number), number))
        fitting = np.cumsum([*map(len, paths)]) <= most
        paths = [path for path in itertools.compress(paths, fitting) if len(path)]
        roadmap.lay_out(space, self.robot, 0, paths)
        columns = []
        for number in track(range(self.count), "Checking the roadmap in each world"):
            with located(f"world {number}"):
                entry, world = self._entries[number % len(self._entries)], self.world(number)
                roadmap.check_fits(world.space, robot_in(entry))
            columns.append(blocked_in(roadmap, world))
        roadmap.blocked, roadmap.known_nodes = np.column_stack(columns), len(roadmap.nodes)
        return roadmap


def _ends_of(setup: Any) -> Array | None:
    if setup.getGoal() is None:
        return None
    planner = og.RRT(si := setup.getSpaceInformation())  # Only a planner can read them safely.
    planner.setProblemDefinition(setup.getProblemDefinition())
    starts, goals = valid_ends(planner, OmplSpace(si), 1, lambda: False)
    return np.array([starts[0], goals[0]]) if goals else None


def _along_a_path(world: TrainingWorld, seed: int) -> Array:
    space, check = world.space, world.validator.motion_check
    path = None
    if world.ends is not None:
        path = unverified_path(space, world.ends, check, _SEARCH_SAMPLES, seed)
    if path is None:
        return np.empty((0, space.dimension))
    count = max(_ON_A_PATH // (len(path) - 1), 1)
    steps = (space.interpolate(a, b, np.arange(count) / count) for a, b in itertools.pairwise(path))
    return np.concatenate([*steps, path[-1:]])


def blocked_in(roadmap: LazyRoadmap, world: TrainingWorld) -> np.ndarray:
    """Return whether each node is blocked, and then each edge between free nodes."""
    nodes, validator = roadmap.nodes, world.validator
    blocked = np.array([validator.state_fault(state) is not None for state in nodes], np.uint8)
    edges = np.zeros(len(roadmap.edges), np.uint8)
    open_edges = np.flatnonzero(~blocked[roadmap.edges].any(axis=1))
    edges[open_edges] = verdicts(validator.motion_check, nodes[roadmap.edges[open_edges]])
    return np.concatenate([blocked, edges])


@kernel(MotionCheck, Clock, ROWS, OUT_ROW)
def _check_all(check: Ptr, clock: Ptr, pairs: Array, out: Array) -> None:
    d = pairs.shape[1] // 2
    for i in range(len(pairs)):
        a = data(pairs) + 2 * d * i
        data(out)[i] = motion_free(check, clock, a, a + d)


def verdicts(check: MotionCheck, pairs: Array) -> np.ndarray:
    """Return which of (n, 2, d) motions from valid states are blocked."""
    load(_check_all)
    free = np.empty(len(pairs))
    _check_all(check, Clock.asking(lambda: False), pairs.reshape(-1, 2 * pairs.shape[2]), free)
    return free == 0
