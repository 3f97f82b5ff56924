"""The small problems of the contract checks: a door in a wall, for each kind of robot."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.dynamics import Boxes, built_in
from mlsbmp.maps.map import Map
from mlsbmp.problem.base import Problem
from mlsbmp.problem.random_systems import random_problem
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

START, GOAL, IN_THE_WALL = (-2.0, 0.0), (2.0, 0.0), (0.0, 0.0)
OPEN, CLOSED = 2.2, 0.2
"""Widths of the door in metres. Every robot is a little wider than the closed one."""

_SIDE = 3.0  # Every space reaches this far from the origin.
_DOOR = 1.5  # The y of its middle.
_THICKNESS, _RADIUS, _CELL = 0.4, 0.11, 0.2
_SLIDE = """<joint name="{0}" type="prismatic"><parent link="{1}"/><child link="{2}"/>
<axis xyz="{3}"/><limit lower="-3" upper="3" effort="1" velocity="1"/></joint>"""
_CUBE = f"""<robot name="cube"><link name="world"/><link name="carriage"/>
<link name="cube"><collision><geometry><box size=".22 .22 .22"/></geometry></collision></link>
{_SLIDE.format("x", "world", "carriage", "1 0 0")}{_SLIDE.format("y", "carriage", "cube", "0 1 0")}
</robot>"""


@functools.cache
def _cube() -> Robot:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "cube.urdf")).write_text(_CUBE)
        return Robot.from_urdf(file)


def _wall(door: float) -> Boxes:
    centres = [(0, _DOOR + side * (door / 2 + _SIDE)) for side in (-1, 1)]
    return Boxes([(-_SIDE, _SIDE)] * 2, centres, [(_THICKNESS, 2 * _SIDE)] * 2)


def _is_near_wall(x: Any, y: Any, door: float, reach: float = 0.0) -> Any:
    return (abs(x) < _THICKNESS / 2 + reach) & (abs(y - _DOOR) > door / 2 - reach)


def _arm(start: Any = START, goal: Any = GOAL, door: float = OPEN) -> Problem:
    scene, wall = Scene(), _wall(door)
    for name, centre, size in zip(("lower", "upper"), wall.centres, wall.sizes, strict=True):
        scene.add_box(name, (*size, 1), (*centre, 0))
    return Problem.for_arm(_cube(), scene, start, goal)


def _map(start: Any = START, goal: Any = GOAL, door: float = OPEN) -> Problem:
    centres = np.arange(-_SIDE + _CELL / 2, _SIDE, _CELL)
    walls = _is_near_wall(centres, centres[:, None], door)
    site = Map.from_array(occupied=walls, resolution=_CELL, origin=(-_SIDE, -_SIDE, 0))
    return Problem.on_map(site, start, goal, _RADIUS)


def _script(start: Any = START, goal: Any = GOAL, door: float = OPEN) -> Problem:
    (space := ob.RealVectorStateSpace(2)).setBounds(-_SIDE, _SIDE)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(lambda q: not _is_near_wall(q[0], q[1], door, _RADIUS))
    ends = [setup.getSpaceInformation().allocState() for _ in range(2)]
    ends[0][0:2], ends[1][0:2] = list(start), list(goal)
    setup.setStartAndGoalStates(*ends)
    return Problem.from_ompl(setup)


def _vehicle(start: Any = START, goal: Any = GOAL, door: float = OPEN) -> Problem:
    return Problem.for_vehicle(built_in("unicycle1_v0"), _wall(door), (*start, 0), (*goal, 0))


def _system(start: Any = START, goal: Any = GOAL, door: float = OPEN) -> Problem:
    """A simulator has its own scene, so the places and the closed door get stand-ins there."""
    problem = random_problem("pictures", 2)
    places = {START: problem.start, GOAL: problem.goal, IN_THE_WALL: problem.start + 100}
    if door == CLOSED:  # A wall between the ends, across the axis on which they are farther apart.
        size = np.roll((1, 100), np.abs(problem.goal - problem.start).argmax())
        wall = Boxes(problem.scene.bounds, [(problem.start + problem.goal) / 2], [size])
        problem = replace(problem, scene=wall)
    return replace(problem, start=places[start], goal=places[goal])


KINDS: dict[str, Callable[..., Problem]] = {
    "arm": _arm,
    "map": _map,
    "script": _script,
    "vehicle": _vehicle,
    "system": _system,
}
"""What makes the problem of each kind. It takes another ``start``, ``goal`` or ``door``."""
