"""Between our planar spaces and OMPL's."""

import math
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.spaces import AmbientSpace, Motions, box_space
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.maps.poses import PoseSpace

_CARS = {"dubins": ob.DubinsStateSpace, "reeds-shepp": ob.ReedsSheppStateSpace}
_HALF_TURN = {"dubins": 7 * math.pi / 3, "reeds-shepp": math.pi}  # In turning radii.


def has_ompl_form(space: Space) -> bool:
    """Say whether ``to_ompl`` can stand for a space."""
    if isinstance(space, AmbientSpace):  # Its states and charts belong to the script's own setup.
        return False
    return isinstance(space, PoseSpace | Motions) or space.flat


def to_ompl(space: Space) -> Any:
    """Return OMPL's space with the same bounds, distances and motions."""
    if not has_ompl_form(space):
        raise InputError(f"OMPL has no space like a {type(space).__name__}")
    if isinstance(space, Motions):
        return space.ompl_space
    if not isinstance(space, PoseSpace):
        return box_space(space.bounds)
    states = _CARS[space.car](space.radius) if space.car else ob.SE2StateSpace()
    states.setBounds(box_space(space.bounds[:2]).getBounds())
    if not space.car:
        states.setSubspaceWeight(1, space.radius)
    return states


def planar_space(si: Any) -> Space:
    """Return our equal of OMPL's R^2, SE2, Dubins or Reeds-Shepp space."""
    states, motions = si.getStateSpace(), Motions(si)
    if motions.flat and motions.dimension == 2:
        return Space(motions.bounds)
    car = next((name for name, kind in _CARS.items() if type(states) is kind), None)
    if car:  # There is no getter for the radius.
        half_turn = motions.distance(np.array([0, 0, -math.pi / 2]), np.array([0, 0, math.pi / 2]))
        if car == "reeds-shepp" or not states.hasSymmetricDistance():
            return PoseSpace(motions.bounds[:2], car, half_turn / _HALF_TURN[car])
    elif type(states) is ob.SE2StateSpace and motions.weights[0] == 1:
        return PoseSpace(motions.bounds[:2], None, motions.weights[2])
    raise InputError(
        "a map needs R^2, SE2 with a weight of 1 on position, Reeds-Shepp or a Dubins space that "
        f"is not symmetric; got a {type(states).__name__} of {motions.dimension} dimensions"
    )
