"""A problem for a mobile robot on an occupancy map."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers, shallow_copy
from mlsbmp.errors import InputError, ModelError, located
from mlsbmp.maps import portals, taut
from mlsbmp.maps.cost_layer import CostLayer, Inflation, LayerSizes
from mlsbmp.maps.cost_tiles import TILE, CostTiles, fill
from mlsbmp.maps.grid_pyramid import GridPyramid, nearest_in_sight
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.ros_path import ros_path
from mlsbmp.problem import map_cost
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.goal_tolerance import GoalTolerance
from mlsbmp.problem.map_cost import MapCost
from mlsbmp.protocols import Array, never
from mlsbmp.registry import MODELS, declared
from mlsbmp.result import Result, Status
from mlsbmp.verify.map_verifier import KERNELS, MapVerifier
from mlsbmp.verify.matching import waypoints_for
from mlsbmp.verify.planar_model import PlanarCollisionModel
from mlsbmp.verify.validator import OUT_OF_TIME, Validator

_CLEARANCE = 0.3  # Metres.
# Weights rise from a little farther out than the clearance, as a path gives up some room at a
# corner; and from farther still by a share of what a footprint's corners swing out.
_ROOM, _SWING = 4 / 3, 0.5
_SHIPPED = {"sampler": "neural-rrtstar", "cost_to_go": "map-cost-to-go"}


@functools.cache
def _kernels(is_flat: bool, has_costs: bool) -> tuple:
    needed = *KERNELS[is_flat], *portals.KERNELS, nearest_in_sight
    if has_costs:
        needed += fill, *map_cost.KERNELS, *declared("search.costmap.route:KERNELS")
    return needed


@dataclass(frozen=True, eq=False)
class MapProblem(Problem):
    """A problem on a map. Its ``space`` is a box around the free cells, with yaw in [-pi, pi).

    A query's margin is made part of the robot's shape. The last three fields take what the options
    of ``Problem.on_map`` do.
    """

    robot: MobileRobot
    scene: Map
    start: Array
    goal: Array
    inflation: Any = None
    tolerance: Any = 0.0
    previous: Any = None

    validates_bounds, is_black_box = True, False
    expectation_kernels = taut.KERNELS

    def __post_init__(self) -> None:
        robot, world = instance(self.robot, MobileRobot, "robot"), instance(self.scene, Map, "map")
        shape, names = (len(robot.joint_names),), ", ".join(robot.joint_names)
        start = numbers(self.start, shape, f"the start ({names})", FARTHEST)
        goal = numbers(self.goal, shape, f"the goal ({names})", FARTHEST)
        # The origin of a footprint's frame need not lie inside it.
        space = robot.space(np.add(world.bounds, (-robot.reach, robot.reach)))
        if not (space.flat or all(-math.pi <= end[2] < math.pi for end in (start, goal))):
            start, goal = space.wrapped(np.array([start, goal]))
        self._set_ends(start, goal, space)
        checked = vars(self)
        checked["tolerance"] = GoalTolerance.of(self.tolerance, not space.flat)
        if not (self.inflation is None or isinstance(self.inflation, Inflation)):
            checked["inflation"] = Inflation.of(self.inflation, robot.inscribed)
        if self.previous is not None:
            with located("previous"):
                checked["previous"] = space.wrapped(waypoints_for(robot, self.previous))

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

    def query_validator(self, should_stop: Callable[[], bool] = never) -> Validator:
        validator = self.validator(self.margin, should_stop)
        if isinstance(validator, MapVerifier):
            validator.begin_at(self.start, self.margin)
            vars(self).setdefault("_model", validator.model)
        return validator

    @property
    def has_costs(self) -> bool:
        """Whether a path's cost is weighted: by an inflation, the map's cells, or its masks."""
        return bool(self.inflation or self.scene.is_graded or self.scene.has_mask_costs)

    def layer(self, clearance: float = 0.0, thinner: float = 0.0) -> CostLayer:
        """Return the weights of the map's cells, with more for having less than some clearance.

        Its routes are for a disc whose radius is ``thinner`` than the robot's half width.
        """
        robot, room = self.robot, _ROOM * clearance
        room += _SWING * max(robot.reach + robot.radius - robot.half_width, 0.0) * (room > 0)
        sizes = max(robot.half_width - thinner, 0.0), robot.reach + robot.radius
        return CostLayer.of(self.scene, LayerSizes(*sizes, self.inflation, room))

    def cost_with(self, clearance: float, model: PlanarCollisionModel | None = None) -> MapCost:
        """Return the cost on that layer, which counts a car's gears. A validator has a model."""
        if (model := model or vars(self).get("_model")) is None:
            model = self.query_validator().model  # type: ignore[attr-defined]
        return MapCost(self.layer(clearance), model, self.robot.prices(), self.space.dimension)

    @functools.cached_property
    def motion_cost(self) -> MapCost | None:
        return self.cost_with(0.0) if self.has_costs else None

    @property
    def tiles(self) -> CostTiles | None:
        """The weights that ``motion_cost`` goes by, for compiled code; None without costs."""
        return self.motion_cost.layer.tiles if self.motion_cost else None

    @property
    def preferred_clearance(self) -> float:
        """What the default planner keeps from obstacles where there is room."""
        if "comfort" in vars(self):
            return self.comfort
        is_said = self.inflation or self.scene.is_graded
        return _CLEARANCE if self.scene.units == "m" and not is_said else 0.0

    def with_comfort(self, clearance: float | None) -> Self:
        return self if clearance is None else shallow_copy(self, comfort=clearance)

    def _robot_for(self, margin: float) -> MobileRobot:
        extra = non_negative(margin, "margin") - self.margin
        return self.robot.padded(extra) if extra > 0 else self.robot

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "map" if self.space.flat else "heading"

    @property
    def kernels(self) -> tuple:  # type: ignore[override]
        return _kernels(self.space.flat, self.has_costs)

    @property
    def expected_cost(self) -> float:
        return math.nan if self.has_costs else self.grids.length

    def features(self) -> Array:
        from mlsbmp.problem.features import on_map

        return on_map(self)

    def default_planner(self, components: Mapping[str, Any]) -> str:
        is_plain = self.scene.units == "cells" and not (self.has_costs or self.robot.car)
        is_plain &= self.previous is None
        return "neural-rrtstar" if components or is_plain else "costmap-astar"

    def default_component(self, role: str) -> Any:
        return MODELS[_SHIPPED[role]].shipped() if role in _SHIPPED else None

    def with_margin(self, margin: float) -> Self:
        if margin <= self.margin:
            return self
        kept = {"comfort": self.comfort} if "comfort" in vars(self) else {}
        vars(padded := replace(self, robot=self._robot_for(margin))).update(kept, margin=margin)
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
        if self.default_planner({}) == "costmap-astar":
            for clearance in {padded.preferred_clearance, 0.0}:
                padded.layer(clearance).weights(TILE)
        return replace(self)

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        if fault := validator.state_fault(self.start):
            return self._refusal("start", fault).with_margin(self.margin)
        if not self.tolerance.yaw and not (fault := validator.state_fault(self.goal)):
            return Endpoints(self.space, np.array((self.start, self.goal)))
        if any(self.tolerance) and (found := next(self._ends_near_goal(validator), None)):
            return found
        fault = fault or validator.state_fault(self.goal) or OUT_OF_TIME
        return self._refusal("goal", fault).with_margin(self.margin)

    def _ends_near_goal(self, validator: Validator) -> Iterator[Endpoints]:
        """Yield the start with the valid goals at one place after another, the nearest first."""
        joins = getattr(validator, "joins", lambda *state: True)
        for states in self.tolerance.around(self.goal, self.scene.resolution):
            goals = [q for q in states.tolist() if joins(*q[:2], q[-1], *q[:2], q[-1])]
            if goals := [q for q in goals if not validator.state_fault(np.array(q))]:
                yield Endpoints(self.space, self.space.wrapped(np.array([self.start, *goals])))

    def reachable(self, endpoints: Endpoints, validator: Validator) -> Endpoints | Refusal:
        if getattr(validator, "is_leaving", False):  # The start lies outside the free regions.
            return endpoints
        others = self._ends_near_goal(validator) if self.tolerance.distance else ()
        for ends in itertools.chain([endpoints], others):
            pair = ends.states[[0, -1]]
            is_exact = pair[1].tolist() == self.goal.tolist()
            grids = self.grids if is_exact else GridPyramid(self.robot, self.map, pair)
            if not grids.is_cut_off():
                return ends
        reason = "no free space wide enough for the robot joins the start to the goal"
        zones = ", outside the keep-out zones" * (self.scene.masks.keepout is not None)
        return Refusal(Status.NO_PATH, reason + zones)

    def _ends_of(self, path: Array) -> tuple[Array, Array]:
        is_near = any(self.tolerance) and self.tolerance.admits(self.goal, path[-1])
        return self.start, path[-1] if is_near else self.goal

    def path_fields(self, path: Array) -> dict[str, Any]:
        return {"gears": self.space.gears(path)} if self.robot.car else {}  # type: ignore[attr-defined]

    def ros_path(self, result: Result, frame: str = "map") -> dict[str, Any]:
        """Return a solved result as a ``nav_msgs/Path``, in values that JSON can hold.

        Its poses are at most a cell apart. Under a speed mask it has the further key
        "speed_limits", with the percent of full speed at each pose; and for a car that reverses
        "gears", with 1 or -1 for the way on from each.

        Args:
            result: One of this problem.
            frame: The header's ``frame_id``.
        """
        path = waypoints_for(self.robot, instance(result, Result, "result"))
        gears = result.gears if self.robot.car == "reeds-shepp" else None
        return ros_path(self.map, self.space, path, gears, instance(frame, str, "frame"))

    def describe(self, result: Result) -> str:
        cost = f", cost {result.cost:.3f}" * self.has_costs
        length = f"length {self.space.length(result.path):.3f} {self.map.units}"
        return f"{len(result.path)} waypoints, {length}{cost}, proven free"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        from mlsbmp.viz.map_picture import draw_plan

        searched = result.status in (Status.SOLVED, Status.TIMEOUT)
        predict = getattr(sampler, "prediction", None) if searched else None
        draw_plan(self, result, file, predict() if predict else None)

    def simple_setup(self, margin: float = 0.0) -> Any:
        from mlsbmp.bridge.map_checker import map_setup

        return map_setup(self, self._robot_for(margin))

    def __reduce__(self) -> tuple:
        options = self.inflation, self.tolerance, self.previous
        return MapProblem, (self.robot, self.scene, self.start, self.goal, *options)
