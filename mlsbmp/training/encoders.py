"""Convolutional encoders from planes to planes of the same size, as functions of their weights."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsbmp.models.file import Arrays

ENCODERS = ("cnn", "vgg", "resnet", "unet++")

Convolve = Callable[..., Any]
"""Takes a layer's name, its input and its number of channels; then perhaps its size, and a gain."""

_GROWTH = (1, 2, 3, 4, 4)  # A U-Net's channels on each level, in widths.
_EPSILON = 1e-5


def convolving(weights: Mapping[str, Any]) -> Convolve:
    """Return what applies a layer of these weights. One with a scale has batch normalisation."""
    import torch

    def convolve(name: str, x: Any, channels: int, size: int = 3, gain: float = 1.4) -> Any:
        scale, bias = weights.get(f"{name}_scale"), weights[f"{name}_bias"]
        if scale is None:
            return torch.conv2d(x, weights[name], bias, padding=size // 2)
        x = torch.conv2d(x, weights[name], padding=size // 2)
        return torch.nn.functional.batch_norm(x, None, None, scale, bias, True, eps=_EPSILON)

    return convolve


def folded(forward: Callable[[Convolve], Any], weights: Arrays) -> Arrays:
    """Return the weights with batch normalisation folded in, as measured on ``forward``'s batch."""
    import torch

    plain = {name: torch.tensor(array) for name, array in weights.items()}

    def convolve(name: str, x: Any, channels: int, size: int = 3, gain: float = 1.4) -> Any:
        if (scale := plain.pop(f"{name}_scale", None)) is not None:
            raw = torch.conv2d(x, plain[name], padding=size // 2)
            variance, mean = torch.var_mean(raw, (0, 2, 3), correction=0)
            scale = scale / (variance + _EPSILON).sqrt()
            plain[name] *= scale[:, None, None, None]
            plain[f"{name}_bias"] -= scale * mean
        return convolving(plain)(name, x, channels, size)

    forward(convolve)
    return {name: tensor.numpy() for name, tensor in plain.items()}


def weights_of(
    forward: Callable[[Convolve], Any], rng: np.random.Generator, normalised: bool = False
) -> Arrays:
    """Return initial weights for the layers that a network asks for when it is run."""
    weights: Arrays = {}

    def convolve(name: str, x: Any, channels: int, size: int = 3, gain: float = 1.4) -> Any:
        shape = channels, x.shape[1], size, size
        weights[name] = rng.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        weights[f"{name}_bias"] = np.zeros(channels)
        if normalised and size > 1 and channels > 1:
            weights[f"{name}_scale"] = np.full(channels, min(gain, 1.0))
        return x.new_zeros((len(x), channels, *x.shape[2:]))

    forward(convolve)
    return weights


def encoded(
    convolve: Convolve,
    x: Any,
    kind: str,
    width: int,
    outputs: int,
    vary: Callable[[str, Any], Any] | None = None,
) -> Any:
    """Apply an encoder. ``vary`` may change the features of its two deepest levels."""
    from torch.nn.functional import interpolate, max_pool2d

    vary = vary or (lambda name, features: features)
    if kind == "cnn":  # With a width of 64, this is the plain encoder of the Neural A* paper.
        for k in range(4):
            x = convolve(f"plain{k}", x, width * 2**k // 2).relu()
        return convolve("out", vary("plain", x), outputs, 3, 0.1)
    levels = []
    for k, growth in enumerate(_GROWTH):
        x = convolve(f"down{k}", max_pool2d(x, 2) if k else x, width * growth).relu()
        if kind == "resnet":
            x = (x + convolve(f"again{k}", x, width * growth, 3, 0.5)).relu()
        else:
            x = convolve(f"again{k}", x, width * growth).relu()
        levels.append(x := vary(f"down{k}", x) if k >= len(_GROWTH) - 2 else x)

    def joined(name: str, beside: Any, below: Any) -> Any:
        lifted = convolve(f"lift{name}", below, beside.shape[1], 1, 0.7)
        total = beside + interpolate(lifted, scale_factor=2)
        if kind == "resnet":
            return (total + convolve(f"up{name}", total.relu(), total.shape[1], 3, 0.5)).relu()
        return convolve(f"up{name}", total, total.shape[1], 3, 1.0).relu()

    if kind == "unet++":  # Each level is decoded again for every level below it, from all so far.
        totals = levels
        for turn in range(1, len(_GROWTH)):
            lower = enumerate(levels[1:])
            levels = [joined(f"{turn}{k}", totals[k] / turn, below) for k, below in lower]
            totals = [total + level for total, level in zip(totals, levels, strict=False)]
        x = levels[0]
    else:
        for k in reversed(range(len(_GROWTH) - 1)):
            x = joined(str(k), levels[k], x)
    return convolve("out", x, outputs, 1, 0.1)
