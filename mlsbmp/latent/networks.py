"""The encoder, decoder, dynamics and collision classifier. ``xp`` is numpy or torch.

A picture is (n, h, w, c), and its code is where some learned features are in it, from -1 to 1: a
convolution and a spatial softmax. A vector's code starts out as its principal components.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from mlsbmp.models.network import perceptron

Weights = Mapping[str, Any]
BLURS = 0.0, 1 / 40, 1 / 14
"""The widths of the blurs of a scene's picture, as shares of its side."""
RATE, STEP, GLANCE, CODE, JUDGE = 0.05, 8.0, 0.2, 3.0, 4.0
"""Fixed gains, which bring the networks' inputs and outputs to about 1."""
FARTHEST = 1e3
"""The greatest value in a code. A model that diverges, or gives NaN, is held to this."""


def _grid(xp: Any, like: Any, count: int) -> Any:
    """Return the centres of so many pixels from -1 to 1, with the type and device of ``like``."""
    return (2 * xp.arange(count, dtype=like.dtype, device=like.device) + 1) / count - 1


def encode(xp: Any, weights: Weights, seen: Any, backdrop: Any) -> Any:
    """Return (n, d) codes. A picture's ``backdrop`` is the scene's picture, or the mean one."""
    if seen.ndim == 2:
        return seen @ weights["in"] + perceptron(weights, "encoder", seen)
    (n, h, w, _), foreground = seen.shape, seen - backdrop @ weights["backdrop"]
    rows = xp.concatenate([foreground[:, :1], foreground, foreground[:, -1:]], 1)
    padded = xp.concatenate([rows[:, :, :1], rows, rows[:, :, -1:]], 2)
    shifted = [padded[:, i : i + h, j : j + w] for i in range(3) for j in range(3)]
    windows = xp.concatenate(shifted, 3)
    heat = perceptron(weights, "encoder", windows.reshape(n * h * w, -1)).reshape(n, h, w, -1)
    heat = 16 * (heat + abs(foreground).sum(3)[..., None])  # Untrained, it finds what stands out.
    heat = xp.exp(heat - xp.amax(heat, (1, 2))[:, None, None])
    across, down = heat.sum(1), heat.sum(2)
    x, y = _grid(xp, seen, w) @ across, _grid(xp, seen, h) @ down
    return (xp.stack([x, y], 2) / across.sum(1)[..., None]).reshape(n, -1)


def decode(xp: Any, weights: Weights, codes: Any, backdrop: Any) -> Any:
    """Return observations: for pictures, spots at the codes that are painted onto the backdrop."""
    if backdrop is None:
        return codes @ weights["out"] + perceptron(weights, "decoder", codes)
    (n, (h, w)), sharpness = (len(codes), backdrop.shape[1:3]), xp.exp(weights["sharpness"])
    at = codes.reshape(n, 1, -1, 2, 1)
    across = xp.exp(-(((_grid(xp, codes, w)[:, None, None] - at[..., 0, :]) * sharpness) ** 2))
    down = xp.exp(-(((_grid(xp, codes, h)[:, None, None] - at[..., 1, :]) * sharpness) ** 2))
    spots = (down[:, :, None] * across[:, None]).reshape(n, h, w, -1)
    return backdrop @ weights["backdrop"] + spots @ weights["paint"]


def advance(xp: Any, weights: Weights, codes: Any, controls: Any) -> Any:
    """Return the next codes, for controls from -1 to 1."""
    given = xp.concatenate([codes, controls], 1)
    return codes + (given @ weights["linear"] + perceptron(weights, "dynamics", given)) * RATE


def layered(scenes: np.ndarray) -> np.ndarray:
    """Return (s, h, w, c) pictures with their blurs as further channels; vectors as they are."""
    if scenes.ndim == 2:
        return scenes
    h, w = scenes.shape[1:3]
    blurred = [ndimage.gaussian_filter(scenes, (0, s * h, s * w, 0), mode="nearest") for s in BLURS]
    return np.concatenate(blurred, axis=3)


def _looked_up(xp: Any, pictures: Any, which: Any, points: Any) -> Any:
    """Return the channels at (n, k, 2) points from -1 to 1, interpolated."""
    _, h, w, channels = pictures.shape
    x = ((points[..., 0] + 1) * (w / 2) - 0.5).clip(0, w - 1.001)
    y = ((points[..., 1] + 1) * (h / 2) - 0.5).clip(0, h - 1.001)
    column, row = xp.floor(x), xp.floor(y)
    x, y, flat = (x - column)[..., None], (y - row)[..., None], pictures.reshape(-1, channels)
    first = row * w + column
    first = which * (h * w) + (first.astype(np.intp) if xp is np else first.long())
    a, b, c, d = (flat[first + k] for k in (0, 1, w, w + 1))
    a, c = a + x * (b - a), c + x * (d - c)
    return (a + y * (c - a)).reshape(len(points), -1)


def free_logit(xp: Any, weights: Weights, codes: Any, nexts: Any, scenes: Any, which: Any) -> Any:
    """Return the (n,) logits that the steps between codes are free.

    ``scenes`` are ``layered``, and ``which`` holds each step's (n, 1) index among them. The codes
    say where in a scene's picture to look, so what is learned holds in other scenes.
    """
    step = xp.concatenate([nexts, STEP * (nexts - codes)], 1)
    if scenes.ndim == 2:
        seen = scenes[which[:, 0]]
    else:
        points = step @ weights["look"] + GLANCE * perceptron(weights, "glance", step)
        points = points.reshape(len(step), -1, 2) + weights["look_bias"]
        seen = JUDGE * _looked_up(xp, scenes, which, points) - 1
    inputs = xp.concatenate([seen, CODE * nexts, STEP * (nexts - codes)], 1)
    return JUDGE * perceptron(weights, "judge", inputs)[:, 0]
