"""A vehicle's equations, limits and distance in compiled code. A step is one of explicit Euler."""

import ctypes
import math

from mlsbmp.dynamics.snake import slither
from mlsbmp.maps.curves import wrapped
from mlsbmp.native.calls import STATE, call_python
from mlsbmp.native.kernels import OUT_ROWS, ROWS, inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data
from mlsbmp.protocols import Array

IN_PYTHON, UNICYCLE1, UNICYCLE2, TRAILER, INTEGRATOR2, QUADROTOR, INTEGRATOR1, SNAKE = range(8)
GRAVITY = 9.81
ROUNDING = 1e-9
"""How far past a limit a state or control may be."""


class StateColumn(Struct):
    """One number of a state, or of a control."""

    _fields_ = (
        ("low", F64),
        ("high", F64),
        ("weight", F64),
        ("wraps", I64),
        ("joined", I64),  # Whether it shares a Euclidean norm with the next, as x does with y.
    )


class Plant(Struct):
    """A vehicle for compiled code: its equations, and the limits of n states and m controls."""

    _fields_ = (
        ("kind", I64),
        ("stepped", I64),  # Whether its equations give the next state, in place of a derivative.
        ("n", I64),
        ("m", I64),
        ("dt", F64),
        ("columns", POINTER(StateColumn)),
        ("controls", POINTER(StateColumn)),
        ("constants", F64 * 3),
        ("hitch", F64),  # The most that a trailer's heading may differ; otherwise infinite.
        ("ask", ctypes.py_object),
        ("message", POINTER(F64)),  # A state and a control; then their derivative.
    )


@routine
def rate(plant: Ptr, x: Ptr, u: Ptr, out: Ptr) -> None:
    """Write the derivative of a state. ``out`` must not be ``x``."""
    kind, constants = plant.kind, plant.constants
    if kind == IN_PYTHON:
        for k in range(plant.n + plant.m):
            plant.message[k] = x[k] if k < plant.n else u[k - plant.n]
        call_python(plant.ask)
        for k in range(plant.n):
            out[k] = plant.message[plant.n + plant.m + k]
    elif kind == SNAKE:
        slither(x, u, plant.dt, out)
    elif kind == INTEGRATOR1:
        out[0], out[1] = u[0], u[1]
    elif kind == INTEGRATOR2:
        out[0], out[1], out[2], out[3] = x[2], x[3], u[0], u[1]
    elif kind == QUADROTOR:  # A control of 1 on both rotors hovers.
        lift = (u[0] + u[1]) * GRAVITY / 2
        out[0], out[1], out[2] = x[3], x[4], x[5]
        out[3], out[4] = -lift * math.sin(x[2]), lift * math.cos(x[2]) - GRAVITY
        mass, inertia, arm = constants[0], constants[1], constants[2]
        out[5] = arm * (u[0] - u[1]) * mass * GRAVITY / (2 * inertia)
    else:
        speed = x[3] if kind == UNICYCLE2 else u[0]
        out[0], out[1] = speed * math.cos(x[2]), speed * math.sin(x[2])
        if kind == UNICYCLE1:
            out[2] = u[1]
        elif kind == UNICYCLE2:
            out[2], out[3], out[4] = x[4], u[0], u[1]
        else:
            wheelbase, hitch = constants[0], constants[1]
            out[2] = speed / wheelbase * math.tan(u[1])
            out[3] = speed / hitch * math.sin(x[2] - x[3])


@routine
def step(plant: Ptr, x: Ptr, u: Ptr, out: Ptr) -> None:
    """Write the next state. ``out`` must not be ``x``."""
    rate(plant, x, u, out)
    for k in range(plant.n * (not plant.stepped)):
        out[k] = x[k] + plant.dt * out[k]


@kernel(Plant, ROWS, OUT_ROWS)
def rates_at(plant: Ptr, given: Array, out: Array) -> None:
    """Write the derivative for each row of a state and a control."""
    for k in range(len(given)):
        x = data(given) + k * (plant.n + plant.m)
        rate(plant, x, x + plant.n, data(out) + k * plant.n)


@inline
def difference(plant: Ptr, a: Ptr, b: Ptr, k: int) -> float:
    """Return column k of a - b, the short way round for an angle."""
    return wrapped(a[k] - b[k]) if plant.columns[k].wraps else a[k] - b[k]


@routine
def apart(plant: Ptr, a: Ptr, b: Ptr) -> float:
    """Return Dynobench's distance: a weighted sum of norms."""
    total, squares = 0.0, 0.0
    for k in range(plant.n):
        squares += difference(plant, a, b, k) ** 2
        if not plant.columns[k].joined:
            total, squares = total + plant.columns[k].weight * math.sqrt(squares), 0.0
    return total


@inline
def past_limit(plant: Ptr, x: Ptr) -> int:
    """Return the first column of a state that is past its limits; n for the hitch; or -1."""
    for k in range(plant.n):
        column = plant.columns + k
        within = column.low - ROUNDING <= x[k] <= column.high + ROUNDING
        if not (math.isfinite(x[k]) if column.wraps else within):
            return k
    if plant.kind == TRAILER and abs(wrapped(x[2] - x[3])) > plant.hitch + ROUNDING:
        return plant.n
    return -1


@kernel(Plant, STATE, STATE)
def embed(plant: Ptr, message: Ptr, reply: Ptr) -> bool:
    """Write the point by which a tree finds a state's neighbours: an angle as its cosine and sine.

    The state begins at ``message[2]``, as in the other requests that a tree makes of its space.
    """
    state, at = message + 2, 0
    for k in range(plant.n):
        column = plant.columns + k
        if column.wraps:
            reply[at] = column.weight * math.cos(state[k])
            reply[at + 1] = column.weight * math.sin(state[k])
        else:
            reply[at] = column.weight * state[k]
        at += 1 + column.wraps
    return True
