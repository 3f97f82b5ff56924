"""A small ReLU network in compiled code, for one input at a time.

Its outputs agree with those of ``models.network``.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from mlsbmp.native import structs
from mlsbmp.native.kernels import routine
from mlsbmp.native.lanes import WIDTH, maximum
from mlsbmp.native.structs import I64, POINTER, F32x16, Ptr, Struct, stack_integers, stack_lanes

WIDEST = 512
_BLOCKS = WIDEST // WIDTH


def aligned(rows: np.ndarray) -> np.ndarray:
    """Return a flat copy in single precision, whose memory can be read as lanes."""
    memory = np.empty(rows.size + WIDTH, np.float32)
    packed = memory[-memory.ctypes.data // 4 % WIDTH :][: rows.size]
    packed[:] = rows.ravel()
    return packed


class Layer(Struct):
    """A dense layer with 16 * ``blocks`` outputs: a row of biases, then a row for each input."""

    _fields_ = (("inputs", I64), ("blocks", I64), ("weights", POINTER(F32x16)))


class Perceptron(Struct):
    """Dense layers with a ReLU after each but the last."""

    _fields_ = (("count", I64), ("layers", POINTER(Layer)))

    @classmethod
    def of(cls, weights: Mapping[str, np.ndarray], name: str, ends: tuple[int, int]) -> Self:
        """Pack the layers ``name0``, ``name1``, ... of a model's weights.

        ``ends`` are the numbers of inputs and of outputs that the network must have.
        """
        layers, width = list[Layer](), ends[0]
        while (key := f"{name}{len(layers)}") in weights:
            rows = np.vstack([weights[f"{key}_bias"], weights[key]])
            if len(rows) != 1 + width or not 0 < (outputs := rows.shape[1]) <= WIDEST:
                raise ValueError(f"layer {key} has the shape {weights[key].shape}")
            blocks = -(-outputs // WIDTH)
            packed = aligned(np.pad(rows, [(0, 0), (0, -outputs % WIDTH)]))
            layers.append(Layer(width, blocks, structs.view(F32x16, packed)))
            width = outputs
        if not layers or width != ends[1]:
            raise ValueError(f"the network {name} does not have {ends[1]} outputs")
        return cls(len(layers), structs.table(Layer, layers))


@routine
def _apply(layer: Ptr, x: Ptr, out: Ptr) -> None:
    """Write a layer's outputs for the inputs ``x``, before any ReLU."""
    blocks, at, count, active = layer.blocks, 0, 0, stack_integers(layer.inputs)
    # Most inputs are zero after a ReLU. A wide layer gains by never reading their weights.
    for i in range(layer.inputs if blocks >= 4 else 0):
        active[count] = i
        count += x[i] != 0
    while at + 4 <= blocks:  # Four sums at once hide the latency of each.
        first = layer.weights + at
        a, b, c, d = first[0], first[1], first[2], first[3]
        for k in range(count):
            row, value = first + (active[k] + 1) * blocks, x[active[k]]
            a, b = a + row[0] * value, b + row[1] * value
            c, d = c + row[2] * value, d + row[3] * value
        out[at], out[at + 1], out[at + 2], out[at + 3], at = a, b, c, d, at + 4
    for block in range(at, blocks):
        total = layer.weights[block]
        for i in range(layer.inputs):
            total += layer.weights[(i + 1) * blocks + block] * x[i]
        out[block] = total


@routine
def forward(net: Ptr, inputs: Ptr, out: Ptr) -> None:
    """Write the outputs, as lanes, for inputs in single precision."""
    hidden, other = stack_lanes(_BLOCKS), stack_lanes(_BLOCKS)
    for k in range(net.count - 1):
        _apply(net.layers + k, inputs, hidden)
        for block in range(net.layers[k].blocks):
            hidden[block] = maximum(hidden[block], 0.0)
        inputs, hidden, other = structs.floats(hidden), other, hidden
    _apply(net.layers + (net.count - 1), inputs, out)
