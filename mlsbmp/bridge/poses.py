"""Between our spaces of poses and OMPL's."""

from typing import Any

from ompl import base as ob

from mlsbmp.bridge.projections import keep_projection
from mlsbmp.bridge.spaces import CARS, AmbientSpace, Motions, box_space, turning_radius
from mlsbmp.errors import InputError
from mlsbmp.geometry.se3 import SE3Space
from mlsbmp.geometry.space import Space
from mlsbmp.maps.poses import PoseSpace

_CARS = {name: kind for kind, name in CARS.items()}


def has_ompl_form(space: Space) -> bool:
    """Say whether ``to_ompl`` can stand for a space."""
    if isinstance(space, AmbientSpace):  # Its states and charts belong to the script's own setup.
        return False
    return isinstance(space, PoseSpace | SE3Space | Motions) or space.flat


def to_ompl(space: Space) -> Any:
    """Return OMPL's space with the same bounds, distances and motions."""
    if not has_ompl_form(space):
        raise InputError(f"OMPL has no space like a {type(space).__name__}")
    if isinstance(space, Motions):
        keep_projection(space.ompl_space)  # A new setup in it would replace the script's.
        return space.ompl_space
    if isinstance(space, SE3Space):
        (states := ob.SE3StateSpace()).setBounds(box_space(space.bounds[:3]).getBounds())
        states.setSubspaceWeight(1, space.weights[3])
        return states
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
    if (radius := turning_radius(motions)) is not None:
        return PoseSpace(motions.bounds[:2], CARS[type(states)], radius)
    if type(states) is ob.SE2StateSpace and motions.weights[0] == 1:
        return PoseSpace(motions.bounds[:2], None, motions.weights[2])
    raise InputError(
        "a map needs R^2, SE2 with a weight of 1 on position, Reeds-Shepp or a Dubins space that "
        f"is not symmetric; got a {type(states).__name__} of {motions.dimension} dimensions"
    )
