"""The latent dynamics and the collision classifier, compiled. They agree with ``networks``."""

import math
from collections.abc import Mapping

import numpy as np

from mlsbmp.latent.networks import CODE, FARTHEST, GLANCE, JUDGE, RATE, STEP
from mlsbmp.native.kernels import OUT_ROW, SINGLES, inline, kernel, routine
from mlsbmp.native.perceptron import WIDEST, Perceptron, forward
from mlsbmp.native.structs import (
    F32,
    I64,
    POINTER,
    Ptr,
    Struct,
    data,
    floats,
    stack,
    stack_lanes,
    view,
)

_stack_singles = stack(F32)
_BLOCKS = WIDEST // 16


class LatentNets(Struct):
    """A model's networks in one scene. Each linear part is a network of one layer."""

    _fields_ = (
        ("size", I64),  # The length of a code.
        ("width", I64),  # The length of a control.
        ("dynamics", Perceptron),
        ("linear", Perceptron),
        ("judge", Perceptron),  # The classifier.
        ("glance", Perceptron),  # With ``look``: the points at which the scene's picture is read.
        ("look", Perceptron),
        ("looks", I64),  # How many those points are; 0 if the scene is a vector.
        ("scene", POINTER(F32)),
        ("rows", I64),
        ("columns", I64),
        ("channels", I64),  # Or the vector's length.
    )

    @classmethod
    def of(
        cls, weights: Mapping[str, np.ndarray], size: int, width: int, layers: np.ndarray
    ) -> "LatentNets":
        """Pack a model's weights with one scene, as ``networks.layered`` gives it."""

        def linear(matrix: np.ndarray, bias: np.ndarray, inputs: int) -> Perceptron:
            return Perceptron.of({"only0": matrix, "only0_bias": bias}, "only", (inputs, bias.size))

        nets = cls(size, width, Perceptron.of(weights, "dynamics", (size + width, size)))
        nets.linear = linear(weights["linear"], np.zeros(size), size + width)
        nets.channels = layers.shape[-1]
        nets.scene = view(F32, np.append(layers, 0).astype(np.float32))
        if layers.ndim > 2:
            nets.looks, (nets.rows, nets.columns) = len(weights["look_bias"]), layers.shape[1:3]
            nets.look = linear(weights["look"], weights["look_bias"].ravel(), 2 * size)
            nets.glance = Perceptron.of(weights, "glance", (2 * size, 2 * nets.looks))
        inputs = max(nets.looks, 1) * nets.channels + 2 * size
        nets.judge = Perceptron.of(weights, "judge", (inputs, 1))
        return nets


@kernel(LatentNets, SINGLES, SINGLES)
def roll(nets: Ptr, controls: np.ndarray, codes: np.ndarray) -> None:
    """Fill in the codes after the first n: code k, under control k, leads to code k + n."""
    d, m, n = nets.size, nets.width, len(codes) - len(controls)
    given, nonlinear, linear = _stack_singles(d + m), stack_lanes(_BLOCKS), stack_lanes(_BLOCKS)
    for row in range(len(controls)):
        for k in range(d + m):
            given[k] = codes[row, k] if k < d else controls[row, k - d]
        forward(nets.dynamics, given, nonlinear)
        forward(nets.linear, given, linear)
        for k in range(d):
            value = given[k] + RATE * (floats(nonlinear)[k] + floats(linear)[k])
            codes[row + n, k] = value if abs(value) < FARTHEST else FARTHEST


@inline
def _pixel(value: float, pixels: int) -> float:
    """Return the position in pixels of a coordinate from -1 to 1, held inside the picture."""
    at = (value + 1) * (pixels / 2) - 0.5
    return min(at, pixels - 1.001) if at > 0 else 0.0


@routine
def free_logit(nets: Ptr, code: Ptr, after: Ptr) -> float:
    """Return the logit that a step is free; for NaN, minus infinity."""
    d, channels, seen = nets.size, nets.channels, max(nets.looks, 1) * nets.channels
    inputs, step = _stack_singles(seen + 2 * d), _stack_singles(2 * d)
    points, glances = stack_lanes(_BLOCKS), stack_lanes(_BLOCKS)
    for k in range(d):
        step[k], step[d + k] = after[k], STEP * (after[k] - code[k])
        inputs[seen + k], inputs[seen + d + k] = CODE * step[k], step[d + k]
    if nets.looks:
        forward(nets.look, step, points)
        forward(nets.glance, step, glances)
    else:
        for k in range(channels):
            inputs[k] = nets.scene[k]
    for i in range(nets.looks):
        x = _pixel(floats(points)[2 * i] + GLANCE * floats(glances)[2 * i], nets.columns)
        y = _pixel(floats(points)[2 * i + 1] + GLANCE * floats(glances)[2 * i + 1], nets.rows)
        a = nets.scene + (int(y) * nets.columns + int(x)) * channels
        b, x, y = a + nets.columns * channels, x - int(x), y - int(y)
        for k in range(channels):
            upper, lower = a[k] + x * (a[channels + k] - a[k]), b[k] + x * (b[channels + k] - b[k])
            inputs[i * channels + k] = JUDGE * (upper + y * (lower - upper)) - 1
    forward(nets.judge, inputs, points)
    logit = JUDGE * floats(points)[0]
    return -math.inf if math.isnan(logit) else logit


@kernel(LatentNets, SINGLES, SINGLES, OUT_ROW)
def judge(nets: Ptr, codes: np.ndarray, nexts: np.ndarray, out: np.ndarray) -> None:
    """Write ``free_logit`` for each step from a code to the next."""
    for row in range(len(codes)):
        out[row] = free_logit(nets, data(codes) + row * nets.size, data(nexts) + row * nets.size)


KERNELS = (roll, judge)
