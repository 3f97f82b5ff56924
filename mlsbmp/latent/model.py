"""The model of L2RRT (Ichter and Pavone 2019), and its view of one scene.

What is learned: an autoencoder from a system's observations to short *codes*, the dynamics of those
codes, and a classifier that says whether a step between two codes is free. If they are wrong,
planning takes longer and nothing else: controls count only once they hold on the true system.

We depart from the paper, whose plans are never checked, by tracking each plan on the true system
with feedback, and by calibrating the classifier's threshold on held-out steps.
"""

from typing import Any

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.latent import compiled, networks
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array

# After scaling the data is about 1. These are a picture's least contrast and greatest value,
# and a vector's greatest value.
_FAINT, _BRIGHT, _REMOTE = 0.01, 4.0, 50.0


def scaled(values: np.ndarray, middle: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return (n, k) vectors or (n, h, w, c) pictures as the networks take them."""
    values = values[..., None] if values.ndim == 3 else values
    return ((values - middle) / scale).astype(np.float32)


class LatentModel(Network):
    """An encoder and decoder, latent dynamics and a collision classifier, for one system.

    ``train("l2rrt")`` returns one, and ``plan`` takes it as ``latent=``.
    """

    name = "l2rrt"
    role = "latent"
    planner = "l2rrt"
    inputs = "latent-1"

    @property
    def threshold(self) -> float:
        """The classifier's confidence from which a step counts as free, set in training."""
        return self.details["threshold"]

    @property
    def curve(self) -> Array:
        """(k, 3) rows: a threshold, then the shares of colliding and of free steps that pass it."""
        return self.arrays["curve"]

    def in_scene(self, scene: Any = None) -> "LatentView":
        """Return the model's batched methods among some obstacles.

        Args:
            scene: The obstacles as a vector or a picture, as in training; None if it had none.

        Raises:
            ModelError: If the scene has another shape or scale than those of training.
        """
        return LatentView(self, scene)

    def try_out(self) -> None:
        shape = self.details["scene"]
        view = self.in_scene(None if shape is None else np.zeros(shape))
        codes = view.encode(np.zeros((1, *self.details["observation"])))
        view.decode(view.targets[:1])
        view.true_controls(np.zeros(view.width))
        view.confidence(codes, view.advance(codes, np.zeros((1, view.width))))
        if not (len(view.targets) and 0 <= self.threshold <= 1 and view.step_length > 0):
            raise ValueError("it has no targets, threshold or step length")


class LatentView:
    """A model's batched methods in one scene. Controls run from -1 to 1 over the data's range.

    Attributes:
        targets: (k, d) codes of training states.
        step_length: How far a quick step moves a code.
        limits: The (m, 2) least and greatest controls of the data.
        width: The length m of a control.
    """

    def __init__(self, model: LatentModel, scene: Any) -> None:
        self._weights = arrays = model.arrays
        self._shape = tuple(model.details["observation"])
        self.targets = arrays["targets"]
        self.step_length = model.details["pace"]
        self.limits = arrays["limits"]
        self.width, self._scene = len(self.limits), np.zeros((1, 0), np.float32)
        if (shape := model.details["scene"]) is not None or scene is not None:
            given = _checked([scene], None if shape is None else tuple(shape), "scene")
            self._scene = scaled(given, arrays["scene_middle"], arrays["scene_scale"])
        if self._scene.ndim > 2 and np.abs(self._scene).max() > _BRIGHT:
            raise ModelError("the scene's picture is on another scale than the model's data")
        self._backdrop = None if len(self._shape) == 1 else arrays.get("mean_picture", self._scene)
        load(*compiled.KERNELS)
        layers = networks.layered(self._scene)
        self.nets = compiled.LatentNets.of(arrays, self.targets.shape[1], self.width, layers)

    def encode(self, observations: Any) -> np.ndarray:
        """Return the (n, d) codes of n observations."""
        given = _checked(observations, self._shape, "observation")
        seen = scaled(given, self._weights["middle"], self._weights["scale"])
        codes = networks.encode(np, self._weights, seen, self._backdrop)
        return np.fmin(np.fmax(codes, -networks.FARTHEST), networks.FARTHEST)

    def check_scale(self, observation: Any) -> None:
        """Refuse an observation in other units than the data's: greys up to 1, say, not 255."""
        given = _checked([observation], self._shape, "observation")
        seen = scaled(given, self._weights["middle"], self._weights["scale"])
        blank = seen.ndim > 2 and np.ptp(seen) < _FAINT
        if blank or np.abs(seen).max() > (_BRIGHT if seen.ndim > 2 else _REMOTE):
            span = f"from {given.min():g} to {given.max():g}"
            raise ModelError(f"the observation, {span}, is on another scale than the model's data")

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the n observations that (n, d) codes stand for."""
        seen = networks.decode(np, self._weights, np.asarray(codes, np.float32), self._backdrop)
        return (seen * self._weights["scale"] + self._weights["middle"]).reshape(-1, *self._shape)

    def advance(self, codes: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return the (n, d) codes that one step under (n, m) controls leads to."""
        return self.rolled(codes, controls[None])[1]

    def rolled(self, codes: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return the (t + 1, n, d) codes that (t, n, m) controls lead through."""
        (t, n, _), d = controls.shape, self.nets.size
        out = np.empty((t + 1, n, d), np.float32)
        out[0] = codes
        compiled.roll(self.nets, _singles(controls, t * n, self.width), out.reshape(-1, d))
        return out

    def logits(self, codes: np.ndarray, nexts: np.ndarray) -> np.ndarray:
        """Return the classifier's (n,) logits that the steps between codes are free."""
        out, size = np.empty(len(codes)), (len(codes), self.nets.size)
        compiled.judge(self.nets, _singles(codes, *size), _singles(nexts, *size), out)
        return out

    def confidence(self, codes: np.ndarray, nexts: np.ndarray) -> np.ndarray:
        """Return the (n,) chances that the steps between codes are free."""
        return 0.5 + 0.5 * np.tanh(self.logits(codes, nexts) / 2)

    def true_controls(self, controls: np.ndarray) -> Array:
        """Return controls from -1 to 1 in the system's units."""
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
        difference = f"{what} has the shape {shape}, not {array.shape[1:]}"
        raise ModelError(f"the model is for another system, whose {difference}")
    if not np.isfinite(array).all():
        raise InputError(f"the {what} holds NaN or infinity")
    return array
