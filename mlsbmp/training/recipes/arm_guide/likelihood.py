"""The guide's loss, in torch. Its joint velocities are those of ``samplers.guide.walk``."""

from collections.abc import Mapping
from typing import Any

import torch

from mlsbmp.models.file import Arrays
from mlsbmp.models.network import perceptron
from mlsbmp.samplers.guide.control_points import POINTS
from mlsbmp.samplers.guide.walk import LOG_WEIGHT, MODES, MOST_LOG_WEIGHT

_JOINTS = 0.25  # How much a radian counts beside the points' motions, in lengths of the limb.
_FREEDOM = 3.0  # About how many directions an error has.


def joint_velocities(modes: Any, jacobians: Any) -> Any:
    """Return (b, MODES, n) velocities, given (b, MODES, PER_MODE) outputs and (b, n, ROW) rows."""
    rates, toward = jacobians[:, None, :, :-1], jacobians[:, None, :, -1]
    weights = (modes[..., 3 + 3 * POINTS :] + LOG_WEIGHT).clamp(max=MOST_LOG_WEIGHT).exp()
    weighted = rates * weights.repeat_interleave(3, dim=-1)[:, :, None]
    pulls = (weighted * modes[:, :, None, 3 : 3 + 3 * POINTS]).sum(-1) + modes[..., 2:3] * toward
    products = (weighted.flatten(1, 2) @ rates[:, 0].mT).unflatten(1, (MODES, -1))
    return torch.linalg.solve(products + torch.eye(rates.shape[2], device=modes.device), pulls)


def errors(weights: Mapping[str, Any], batch: Mapping[str, Any]) -> tuple[Any, Any]:
    """Return the modes' outputs, and how far each mode's unit direction is from the example's."""
    modes = perceptron(weights, "layer", batch["inputs"]).unflatten(1, (MODES, -1))
    ways = torch.cat([batch["ways"][:, None], joint_velocities(modes, batch["jacobians"])], dim=1)
    motions = torch.cat([ways @ batch["jacobians"][..., :-1], _JOINTS * ways], dim=2)
    motions = torch.nn.functional.normalize(motions, dim=2, eps=1e-6)
    return modes, ((motions[:, 1:] - motions[:, :1]).square().sum(2) + 1e-3).sqrt()


def surprise(weights: Mapping[str, Any], batch: Mapping[str, Any]) -> Any:
    """Return the mean negative log likelihood of a batch."""
    modes, error = errors(weights, batch)
    spread = modes[..., 1].tanh() * 1.5 - 2
    likelihoods = modes[..., 0].log_softmax(1) - _FREEDOM * spread - error * (-spread).exp()
    return -likelihoods.logsumexp(1).mean()


def mean_angles(weights: Arrays, scenes: Arrays) -> dict[str, float]:
    """Return by how many degrees two of the modes miss the ways of (scenes, rows, ...) examples."""
    batch = {name: torch.tensor(rows).flatten(0, 1).float() for name, rows in scenes.items()}
    modes, error = errors({name: torch.tensor(array) for name, array in weights.items()}, batch)
    degrees = (2 * (error / 2).clamp(max=1).asin()).rad2deg()
    return {
        "degrees_off_likeliest_mode": degrees.gather(1, modes[..., :1].argmax(1)).mean().item(),
        "degrees_off_nearest_mode": degrees.amin(1).mean().item(),
    }
