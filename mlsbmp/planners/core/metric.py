"""Distances and motions in compiled code: straight lines, or whatever a curved space says."""

import ctypes
import math
from typing import Any

import numpy as np

from mlsbmp.geometry.space import BLEND, DISTANCE, EMBED, Space
from mlsbmp.native.calls import call_kernel, call_python
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, reserve, view
from mlsbmp.protocols import Array


class Metric(Struct):
    """A space's distance, interpolation and embedding, for compiled code. A new one is R^d."""

    _fields_ = (
        ("dimension", I64),
        ("curved", I64),
        ("ask", ctypes.py_object),
        ("function", ctypes.c_void_p),  # If ``compiled``: a kernel that answers for Python.
        ("subject", ctypes.c_void_p),
        ("compiled", I64),
        ("straight", I64),  # How many first coordinates of a curved space bound its distance.
        ("rotations", I64),  # A bit for the first column of each quaternion.
        ("message", POINTER(F64)),  # The question, a number and two states; then the answer.
        ("weighted", I64),  # If set, it is R^d with a factor on each column:
        ("weights", POINTER(F64)),  # Those d factors, and then room for an embedding.
    )

    ask: Any

    def follow(self, space: Space, width: int) -> None:
        """Stand for a curved space, whose embedding has ``width`` numbers."""
        d, self.straight = self.dimension, space.straight
        self.rotations = sum(1 << first for first in space.rotations)
        if space.compiled is not None:
            self.answer_with(*space.compiled, width)
            return
        message = np.empty(2 + 2 * d + width)
        a, b, reply = message[2 : 2 + d], message[2 + d : 2 + 2 * d], message[2 + 2 * d :]

        def ask() -> None:
            if message[0] == DISTANCE:
                reply[0] = space.distance(a, b)
            elif message[0] == BLEND:
                reply[:d] = space.interpolate(a, b, message[1:2])[0]
            else:
                reply[:] = space.embedded(a[None])[0]

        self.curved, self.compiled, self.ask, self.message = 1, 0, ask, view(F64, message)

    def weigh(self, weights: Array) -> None:
        """Stand for R^d in which the columns count by some (d,) factors."""
        self.weighted, self.weights = 1, view(F64, np.tile(weights, 2))

    def answer_with(self, kernel: Any, subject: Struct, width: int) -> None:
        """Stand for a space that a loaded kernel answers for."""
        self.curved, self.compiled, self.ask = 1, 1, lambda: subject  # That keeps it alive.
        self.function, self.subject = kernel.address, ctypes.addressof(subject)
        self.message = reserve(F64, 2 + 2 * self.dimension + width)

    def straighten(self) -> None:
        """Stand for plain R^d again, and let go of any curved space."""
        self.curved, self.weighted, self.rotations, self.ask = 0, 0, 0, _nothing


def _nothing() -> None:  # ctypes keeps the old object alive if it is given None.
    pass


@inline
def copy(a: Ptr, d: int, out: Ptr) -> None:
    for k in range(d):
        out[k] = a[k]


@routine
def _ask(metric: Ptr, question: int, a: Ptr, b: Ptr, number: float) -> Ptr:
    """Return a curved space's answer to a question, which lasts until the next one."""
    message, d = metric.message, metric.dimension
    message[0], message[1] = question, number
    copy(a, d, message + 2)
    copy(b, d, message + (2 + d))
    if metric.compiled:
        call_kernel(metric.function, metric.subject, message, message + (2 + 2 * d))
    else:
        call_python(metric.ask)
    return message + (2 + 2 * d)


@routine
def distance(metric: Ptr, a: Ptr, b: Ptr) -> float:
    """Return the length of the motion from a to b, which may differ from that of the way back."""
    if metric.curved:
        return _ask(metric, DISTANCE, a, b, 0.0)[0]
    return least_distance(metric, a, b)


@inline
def least_distance(metric: Ptr, a: Ptr, b: Ptr) -> float:
    """Return a cheap lower bound of ``distance``, which is exact unless the space is curved."""
    total = 0.0
    if metric.weighted:
        for k in range(metric.dimension):
            total += ((a[k] - b[k]) * metric.weights[k]) ** 2
        return math.sqrt(total)
    for k in range(metric.straight if metric.curved else metric.dimension):
        total += (a[k] - b[k]) * (a[k] - b[k])
    return math.sqrt(total)


@routine
def blend(metric: Ptr, a: Ptr, b: Ptr, t: float, out: Ptr) -> None:
    """Write the state a fraction t of the way from a to b."""
    if metric.curved:
        copy(_ask(metric, BLEND, a, b, t), metric.dimension, out)
        return
    for k in range(metric.dimension):
        out[k] = a[k] + t * (b[k] - a[k])


@inline
def embedded(metric: Ptr, state: Ptr) -> Ptr:
    """Return the point by which a state's neighbours are found. It lasts until the next call."""
    if metric.weighted:
        point = metric.weights + metric.dimension
        for k in range(metric.dimension):
            point[k] = state[k] * metric.weights[k]
        return point
    return _ask(metric, EMBED, state, state, 0.0) if metric.curved else state


@routine
def path_length(metric: Ptr, path: Ptr, count: int) -> float:
    """Return the length of so many consecutive waypoints."""
    d, total = metric.dimension, 0.0
    for i in range(1, count):
        total += distance(metric, path + (i - 1) * d, path + i * d)
    return total
