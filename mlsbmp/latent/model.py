"""A latent model, and its view of one scene."""

from typing import Any

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.latent import compiled, networks
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array

_FAINT, _BRIGHT, _REMOTE = 0.01, 4.0, 50.0  # After scaling, by which the data is about 1.


def scaled(values: np.ndarray, middle: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return (n, k) vectors or (n, h, w, c) pictures as the networks take them."""
    values = values[..., None] if values.ndim == 3 else values
    return ((values - middle) / scale).astype(np.float32)


class LatentModel(Network):
    """An encoder and decoder, latent dynamics and a collision classifier, for one system.

    Attributes:
        threshold: The confidence from which a step counts as free, as calibrated in training.
        curve: Rows of a threshold, the share of colliding steps that pass, and that of free ones.
    """

    name = "l2rrt"
    role = "latent"
    planner = "l2rrt"
    inputs = "latent-1"

    @property
    def threshold(self) -> float:
        return self.details["threshold"]

    @property
    def curve(self) -> Array:
        return self.arrays["curve"]

    def in_scene(self, scene: Any = None) -> "LatentView":
        """Return it for the vector or picture of some obstacles."""
        return LatentView(self, scene)

    def try_out(self) -> None:
        shape = self.details["scene"]
        view = self.in_scene(None if shape is None else np.zeros(shape))
        codes = view.encode(np.zeros((1, *self.details["observation"])))
        view.decode(view.targets[:1])
        view.true_controls(np.zeros(view.width))
        view.confidence(codes, view.advance(codes, np.zeros((1, view.width))))
        if not (len(view.targets) and 0 <= self.threshold <= 1 and view.step_length > 0):
            raise ValueError("it has no targets, threshold or pace")


class LatentView:
    """A model's batched methods in one scene. Controls run from -1 to 1 over those of the data.

    Attributes:
        targets: (k, d) codes of training states.
        step_length: How far a quick step moves a code.
    """

    def __init__(self, model: LatentModel, scene: Any) -> None:
        self._weights, self._shape = (own := model.arrays), tuple(model.details["observation"])
        self.targets, self.step_length, self.limits = (
            own["targets"],
            model.details["pace"],
            own["limits"],
        )
        self.width, self._scene = len(self.limits), np.zeros((1, 0), np.float32)
        if (shape := model.details["scene"]) is not None or scene is not None:
            given = _checked([scene], None if shape is None else tuple(shape), "scene")
            self._scene = scaled(given, own["scene_middle"], own["scene_scale"])
        if self._scene.ndim > 2 and np.abs(self._scene).max() > _BRIGHT:
            raise ModelError("the scene's picture is on another scale than the model's data")
        self._backdrop = None if len(self._shape) == 1 else own.get("mean_picture", self._scene)
        load(*compiled.KERNELS)
        self.nets = compiled.Nets.of(
            own, self.targets.shape[1], self.width, networks.layered(self._scene)
        )

    def encode(self, observations: Any) -> np.ndarray:
        given = _checked(observations, self._shape, "observation")
        seen = scaled(given, self._weights["middle"], self._weights["scale"])
        return np.fmin(
            np.fmax(networks.encode(np, self._weights, seen, self._backdrop), -networks.FARTHEST),
            networks.FARTHEST,
        )

    def check_scale(self, observation: Any) -> None:
        """Refuse one in other units than the data's, such as greys up to 1 in place of 255."""
        given = _checked([observation], self._shape, "observation")
        seen = scaled(given, self._weights["middle"], self._weights["scale"])
        blank = seen.ndim > 2 and np.ptp(seen) < _FAINT
        if blank or np.abs(seen).max() > (_BRIGHT if seen.ndim > 2 else _REMOTE):
            raise ModelError(
                f"the observation, from {given.min():g} to {given.max():g}, "
                "is on another scale than the model's data"
            )

    def decode(self, codes: np.ndarray) -> np.ndarray:
        seen = networks.decode(np, self._weights, np.asarray(codes, np.float32), self._backdrop)
        return (seen * self._weights["scale"] + self._weights["middle"]).reshape(-1, *self._shape)

    def advance(self, codes: np.ndarray, controls: np.ndarray) -> np.ndarray:
        return self.rolled(codes, controls[None])[1]

    def rolled(self, codes: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return the (t + 1, n, d) codes that (t, n, m) controls lead through."""
        (t, n, _), d = controls.shape, self.nets.size
        out = np.empty((t + 1, n, d), np.float32)
        out[0] = codes
        compiled.roll(self.nets, _singles(controls, t * n, self.width), out.reshape(-1, d))
        return out

    def logits(self, codes: np.ndarray, nexts: np.ndarray) -> np.ndarray:
        out, size = np.empty(len(codes)), (len(codes), self.nets.size)
        compiled.judge(self.nets, _singles(codes, *size), _singles(nexts, *size), out)
        return out

    def confidence(self, codes: np.ndarray, nexts: np.ndarray) -> np.ndarray:
        """Return the (n,) chances that the steps between codes are free."""
        return 0.5 + 0.5 * np.tanh(self.logits(codes, nexts) / 2)

    def true_controls(self, controls: np.ndarray) -> Array:
        low, high = self.limits.T
        return low + (controls + 1.0) / 2 * (high - low)


def _singles(values: np.ndarray, *shape: int) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"]).reshape(shape)


def _checked(values: Any, shape: tuple | None, what: str) -> np.ndarray:
    if shape is None or values[0] is None:
        raise ModelError(f"the model was trained {'without' if shape is None else 'with'} a {what}")
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} must be an array of numbers: {error}") from error
    if array.shape[1:] != shape:
        raise ModelError(
            f"the model is for another system, whose {what} has the shape {shape}, "
            f"not {array.shape[1:]}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"the {what} holds NaN or infinity")
    return array
