"""Limits on how fast the origins of links move through space."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import number, one_of
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_AT_ONCE = 4096
_STEP = 1e-5  # The step of the central difference, in radians or metres.


class LinkSpeeds:
    """A robot's links or loads, each with its greatest speed in metres a second."""

    def __init__(self, robot: Robot, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise InputError(f"link_speed must map a link's name to a speed, got {given!r}")
        self._robot, self._most = robot, dict[str, float]()
        for link, speed in given.items():
            one_of(link, robot.skeleton.frame_of, "link to limit the speed of")
            if not (most := number(speed, f"the speed of {link}")) > 0:
                raise InputError(f"the speed of {link} must be positive, got {most:g}")
            self._most[link] = most

    @classmethod
    def of(cls, robot: Robot, given: Any, requested: tuple[str, float] | None) -> "LinkSpeeds":
        """Return a user's limits together with a MoveIt request's.

        ``requested`` is a link and its speed. If the link's name is empty, it is for all links.
        """
        speeds = cls(robot, {} if given is None else given)
        if requested:
            link, speed = requested
            links = [link] if link else robot.skeleton.frame_of
            for name in cls(robot, dict.fromkeys(links, speed))._most:
                speeds._most[name] = min(speeds._most.get(name, math.inf), speed)
        return speeds

    def __bool__(self) -> bool:
        return bool(self._most)

    def used(self, states: Array, velocities: Array) -> Array:
        """Return the (n,) greatest shares of a link's limit at (n, d) states and velocities."""
        if len(states) > _AT_ONCE:
            halves = zip(np.array_split(states, 2), np.array_split(velocities, 2), strict=True)
            return np.concatenate([self.used(*half) for half in halves])
        sizes = np.linalg.norm(velocities, axis=1, keepdims=True) + 1e-300
        around = states + np.multiply.outer([-_STEP, _STEP], velocities / sizes)
        links = self._robot.batch_link_poses(around.reshape(-1, states.shape[1]))
        shares = np.zeros(len(states))
        for link, most in self._most.items():
            origins = np.broadcast_to(links[link][..., :3, 3], (2 * len(states), 3))
            behind, ahead = np.split(origins, 2)
            shares = np.maximum(shares, np.linalg.norm(ahead - behind, axis=1) / most)
        return shares * sizes[:, 0] / (2 * _STEP)
