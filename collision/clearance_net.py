"""ClearanceNet (Kew et al. 2020): a learned clearance for a black-box checker.

What is learned: a network from a state and the poses of movable obstacles to clearance. If it is
wrong, planning takes longer and nothing else: the user's checker has the last word.

The paper feeds the poses to a plain network. Ours maps the state alone to points with radii, which
come to stand for the robot, and learns a rounded box for each obstacle. The clearance is the least
distance between those, or the network's own output for all that never moves. So it need not learn
the same obstacle again at every place.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp.collision.query_proxy import central_differences
from mlsbmp.errors import InputError
from mlsbmp.geometry.poses import from_quaternion
from mlsbmp.geometry.space import Space
from mlsbmp.geometry.state_encoding import state_features
from mlsbmp.models.file import ModelFile, digest
from mlsbmp.models.model import Model
from mlsbmp.protocols import Array

LAYERS, FIXED_TERMS = 3, 4


def pose_features(poses: Array, centre: Array, scale: float) -> np.ndarray:
    """Return (3 m, 4) rows that take points, centred and scaled, into each obstacle's frame."""
    rows = np.zeros((len(poses), 3, 4), np.float32)
    for row, pose in zip(rows, poses, strict=True):
        position = np.append(pose[:3], np.zeros(3))[:3]
        frame = from_quaternion((0, 0, 0), pose[3:])[:3, :3].T if len(pose) == 7 else np.eye(3)
        row[:, :3], row[:, 3] = frame, -frame @ (position - centre) / scale
    return rows.reshape(-1, 4)


def gaps(xp: Any, weights: Mapping[str, Any], states: Any, frames: Any) -> Any:
    """Return (n, k) terms whose least is the clearance. ``xp`` is numpy, or torch for training."""
    frequencies = weights["frequencies"]
    waves = xp.sin(states[:, : len(frequencies)] @ frequencies + weights["phases"])
    hidden = xp.concatenate([states, waves], 1)
    for layer in range(LAYERS):
        hidden = hidden @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        hidden = hidden * (1 + xp.tanh(hidden))  # SiLU, scaled: it cannot overflow.
    out = hidden @ weights["weight_out"] + weights["bias_out"]
    n, obstacles, radii = len(out), len(weights["halves"]), weights["radii"]
    if not obstacles:
        return out
    local = frames[..., :3] @ out[:, FIXED_TERMS:].reshape(n, 3, len(radii)) + frames[..., 3:]
    beyond = abs(local.reshape(n, obstacles, 3, -1) - weights["centres"]) - weights["halves"]
    outside = beyond.clip(0.0, None)
    inside = xp.maximum(xp.maximum(beyond[:, :, 0], beyond[:, :, 1]), beyond[:, :, 2])
    to_box = xp.sqrt((outside * outside).sum(2) + 1e-9) + inside.clip(None, 0.0)
    apart = to_box - radii - weights["roundings"]
    return xp.concatenate([out[:, :FIXED_TERMS], apart.reshape(n, -1)], 1)


class ClearanceNet(Model):
    """A learned clearance for a checker, from ``mlsbmp.train`` or ``mlsbmp.load_model``.

    ``plan`` and ``attach`` take it as ``proxy=``. Planning with it needs no torch.

    Attributes:
        space: The space that it was trained in.
        pose_shape: The (m, k) shape of the movable obstacles' poses.
        threshold: Planners keep this much clearance, to allow for the model's error.
        report: How it did on scenes that were held out of training.
        command: The command that trained it.
    """

    name = "clearance-net"
    role = "proxy"

    def __init__(
        self, weights: Mapping[str, np.ndarray], details: dict[str, Any], command: str
    ) -> None:
        self._weights, self._details, self.command = weights, details, command
        self.space = Space.described(details["space"])
        self.pose_shape = tuple(details["pose_shape"])
        self.threshold, self.report = float(details["threshold"]), details["report"]
        self._unit = float(details["unit"])
        self._frames = None if self.pose_shape[0] else np.empty((0, 4), np.float32)

    def at(self, poses: Any) -> "ClearanceNet":
        """Return the model with its movable obstacles at some poses.

        Args:
            poses: (m, k) poses, like those that ``draw_poses`` gave in training: x and y; x, y and
                z; or those and a quaternion x, y, z, w.

        Raises:
            InputError: If the poses have another shape, or the model has no movable obstacles.
        """
        if not self.pose_shape[0]:
            reason = "the model was trained without movable obstacles"
            raise InputError(f"{reason}, so it takes no poses")
        placed, given = copy.copy(self), numbers(poses, self.pose_shape, "the poses", FARTHEST)
        centre, scale = np.array(self._details["centre"]), self._details["scale"]
        placed._frames = pose_features(given, centre, scale)
        return placed

    def clearance(self, q: Any) -> Array:
        """Return the estimated clearances of some states.

        Args:
            q: (n, d) states.

        Returns:
            (n,) values, positive where free. They are in the unit of the checker's clearance, if it
            had one.

        Raises:
            InputError: If the model has movable obstacles, and ``at`` has not placed them.
        """
        states = state_features(self.space, self._states(q))
        if not len(states):
            return np.empty(0)
        return gaps(np, self._weights, states, self._placed()).min(axis=1) * np.float64(self._unit)

    def gradient(self, q: Any) -> Array:
        """Return the (n, d) gradients of the clearance at (n, d) states, by finite differences."""
        return central_differences(self.clearance, self._states(q), 2e-4 * self.space.extent)

    def _states(self, q: Any) -> Array:
        # A map's bounds may reach past the largest coordinate of its origin.
        return numbers(q, (None, self.space.dimension), "the states", 2 * FARTHEST)

    def check_space(self, space: Space) -> None:
        """Refuse another space, and use without the obstacles' poses."""
        self.space.require_same(space, "the model")
        self._placed()

    def _placed(self) -> np.ndarray:
        if self._frames is None:
            cure = "use model.at(poses)"
            raise InputError(f"the model has {self.pose_shape[0]} movable obstacles; {cure}")
        return self._frames

    def to_file(self) -> ModelFile:
        """Return the model's weights and details, without the poses of ``at``."""
        fits = digest(self._details["space"])
        return ModelFile(self.name, fits, self.command, self._weights, self._details)

    @classmethod
    def from_file(cls, file: ModelFile) -> "ClearanceNet":
        with cls.reading(file):
            model = cls(file.arrays, file.details, file.command)
            upright = np.zeros(model.pose_shape) + (np.arange(model.pose_shape[1]) == 6)
            (model.at(upright) if len(upright) else model).clearance(model.space.bounds.T)
        return model

    def __repr__(self) -> str:
        obstacles = self.pose_shape[0]
        return f"ClearanceNet({self.space.dimension} numbers, {obstacles} movable obstacles)"
