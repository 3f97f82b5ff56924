"""A problem for a mobile robot on an occupancy map."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers
from mlsbmp.errors import InputError, ModelError
from mlsbmp.maps import portals, taut
from mlsbmp.maps.grid_pyramid import GridPyramid, nearest_in_sight
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.protocols import Array, never
from mlsbmp.registry import MODELS
from mlsbmp.result import Result, Status
from mlsbmp.verify.map_verifier import KERNELS, MapVerifier
from mlsbmp.verify.validator import Validator

_SHIPPED = {"sampler": "neural-rrtstar", "cost_to_go": "map-cost-to-go"}


@dataclass(frozen=True, eq=False)
class MapProblem(Problem):
    """A problem on a map. Its ``space`` is a box around the free cells, with yaw in [-pi, pi).

    A query's margin is made part of the robot's shape.
    """

    robot: MobileRobot
    scene: Map
    start: Array
    goal: Array

    validates_bounds, is_black_box = True, False
    expectation_kernels = taut.KERNELS

    def __post_init__(self) -> None:
        robot, world = instance(self.robot, MobileRobot, "robot"), instance(self.scene, Map, "map")
        names = robot.joint_names
        ends = np.array(
            [
                numbers(state, (len(names),), f"the {what} ({', '.join(names)})", FARTHEST)
                for what, state in (("start", self.start), ("goal", self.goal))
            ]
        )
        # The origin of a footprint's frame need not lie inside it.
        space = robot.space(world.bounds + np.array([-robot.reach, robot.reach]))
        start, goal = space.wrapped(ends)
        self._set_ends(start, goal, space)

    @property
    def map(self) -> Map:
        return self.scene

    @staticmethod
    def behind(problem: Problem, model: Any, applied: str) -> "MapProblem":
        """Return a query as a problem on a map, or refuse it for a model that needs one.

        Args:
            problem: The query.
            model: The model.
            applied: The class that applies the model to a map, for a script that does not show its.
        """
        if isinstance(modelled := problem.modelled, MapProblem):
            return modelled
        if modelled.robot is None:
            raise InputError(
                f"a {type(model).__name__} needs its map: give {applied}(problem, model)"
            )
        raise ModelError(f"a {type(model).__name__} is made for problems on maps")

    def asked_as(self, problem: Problem, component: Any) -> "MapProblem":
        """Return a query for a component that was made for this problem; itself if they are alike.

        A script that does not show its map is taken to be on this one.
        """
        query = problem.modelled
        if query.robot is None and query.space.dimension in (2, 3):
            ends = np.array([self.start, self.goal])
            width = min(ends.shape[1], query.space.dimension)
            ends[:, :width] = query.start[:width], query.goal[:width]
            query = replace(self, start=ends[0], goal=ends[1])
        if not isinstance(query, MapProblem):
            raise ModelError(f"a {type(component).__name__} is made for problems on maps")
        if query.map is not self.map and query.map.fingerprint != self.map.fingerprint:
            raise ModelError(f"the {type(component).__name__} was made for another map")
        same_ends = np.array_equal((query.start, query.goal), (self.start, self.goal))
        return self if same_ends and repr(query.robot) == repr(self.robot) else query

    @functools.cached_property
    def grids(self) -> GridPyramid:
        """The grids on which routes are predicted for this query."""
        return GridPyramid(self.robot, self.scene, np.array([self.start, self.goal]))

    def validator(
        self, margin: float = 0.0, should_stop: Callable[[], bool] = never
    ) -> MapVerifier:
        return MapVerifier(self._robot_for(margin), self.scene, self.space, should_stop)

    def _robot_for(self, margin: float) -> MobileRobot:
        extra = non_negative(margin, "margin") - self.margin
        return self.robot.padded(extra) if extra > 0 else self.robot

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "map" if self.space.flat else "heading"

    @property
    def kernels(self) -> tuple:  # type: ignore[override]
        return *KERNELS[self.space.flat], *portals.KERNELS, nearest_in_sight

    @property
    def expected_cost(self) -> float:
        return self.grids.length

    def features(self) -> Array:
        from mlsbmp.problem.features import on_map

        return on_map(self)

    def default_planner(self, components: Mapping[str, Any]) -> str:
        return "neural-rrtstar"

    def default_component(self, role: str) -> Any:
        return MODELS[_SHIPPED[role]].shipped() if role in _SHIPPED else None

    def with_margin(self, margin: float) -> Self:
        if margin <= self.margin:
            return self
        vars(padded := replace(self, robot=self._robot_for(margin)))["margin"] = margin
        return padded

    def derive(self) -> bool:
        self.grids.prepare()
        return True

    def for_trial(self, margin: float) -> Self:
        """Derive what the map keeps for all queries, and drop what was derived for this one."""
        padded = replace(self).with_margin(margin)
        if not any(map(padded.validator(margin).state_fault, (self.start, self.goal))):
            _ = padded.grids.is_cut_off(), padded.grids.snug, self.map.grid.planes
            padded.features()
        return replace(self)

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        found = super().endpoints(validator, seed, more_later, should_stop)
        if isinstance(found, Refusal):
            return found.with_margin(self.margin)
        if self.grids.is_cut_off():
            reason = "no free space wide enough for the robot joins the start to the goal"
            return Refusal(Status.NO_PATH, reason)
        return found

    def describe(self, result: Result) -> str:
        return f"{super().describe(result)} {self.map.units}, proven free"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        from mlsbmp.viz.map_picture import draw_plan

        searched = result.status in (Status.SOLVED, Status.TIMEOUT)
        predict = getattr(sampler, "prediction", None) if searched else None
        draw_plan(self, result, file, predict() if predict else None)

    def simple_setup(self, margin: float = 0.0) -> Any:
        from mlsbmp.bridge.map_checker import map_setup

        return map_setup(self, self._robot_for(margin))

    def __reduce__(self) -> tuple:
        return MapProblem, (self.robot, self.scene, self.start, self.goal)
