"""A controller or policy as compiled code asks it, and the inputs of its networks."""

import ctypes
import math

from mlsbmp.dynamics.equations import Plant, difference
from mlsbmp.dynamics.vehicle import MAX_CONTROLS
from mlsbmp.local_planners.steering.ranges import RAYS, read_ranges
from mlsbmp.native.calls import STATE, Clock, call_kernel, call_python
from mlsbmp.native.kernels import OUT_ROWS, ROWS, SINGLES, inline, kernel, routine
from mlsbmp.native.perceptron import WIDEST, Perceptron, forward
from mlsbmp.native.random import Random, normal
from mlsbmp.native.structs import (
    F32,
    F64,
    I64,
    POINTER,
    Ptr,
    Struct,
    address,
    data,
    floats,
    stack,
    stack_doubles,
    stack_lanes,
)
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

CONTROL, DURATION = 0, 1
SIGHT, FARTHEST = 0.5, 1.25
"""In spans: how far rays reach, and beyond what a target is taken to be nearer than it is."""
CONTROL_NOISE, RANGE_NOISE, POSITION_NOISE = 0.1, 0.01, 0.01
"""Standard deviations: of half a control's range, and of a span."""

_MOST_INPUTS, _BLOCKS = 256, WIDEST // 16
_stack_singles = stack(F32)


class Controller(Struct):
    _fields_ = (
        ("control", Perceptron),  # For each mode, its logit and its controls from -1 to 1.
        ("time", Perceptron),
        ("modes", I64),  # 0 if Python answers.
        ("ask", ctypes.py_object),
        ("message", POINTER(F64)),  # The question, a state, a target, ranges; then the answer.
        ("senses", I64),
        ("whole", I64),  # Whether it aims at a whole state, or at a position.
        ("heading", I64),
        ("span", F64),
        ("unit", F64),  # The seconds to cross a span.
        ("hold", I64),  # Steps between decisions.
        ("cost", I64),  # Rough microseconds of one.
        ("outline", F64 * RAYS),
        ("noise", F64),  # Times the standard deviations above.
        ("random", Random),
        ("gap", F64),  # Where the last rollout ended.
        ("steps", I64),  # Those that it took.
        ("blocked", I64),
        # The two large kernels are called by address, so that each is compiled only once.
        ("respond", ctypes.c_void_p),
        ("roll_out", ctypes.c_void_p),
        ("propagator", POINTER(Propagator)),  # The rest of their arguments.
        ("clock", POINTER(Clock)),
        ("question", I64),
        ("said", F64 * MAX_CONTROLS),
        ("controls", POINTER(F64)),
        ("most", I64),
        ("nearest", I64),
    )


@inline
def _turned(angle: float, out: Ptr) -> Ptr:
    out[0], out[1] = math.cos(angle), math.sin(angle)
    return out + 2


@routine
def describe(controller: Ptr, plant: Ptr, x: Ptr, target: Ptr, ranges: Ptr, out: Ptr) -> None:
    """Write the inputs, in the vehicle's own frame if it has one. ``input_count`` counts them."""
    dx, dy, h = (
        (target[0] - x[0]) / controller.span,
        (target[1] - x[1]) / controller.span,
        controller.heading,
    )
    length = math.sqrt(dx * dx + dy * dy)
    near = min(length, FARTHEST)
    dx, dy = dx * near / (length + 1e-12), dy * near / (length + 1e-12)
    own, other = (x[h], target[h]) if h >= 0 else (0.0, 0.0)
    out[0], out = 3 * near - 1, out + 1
    for frame in range(1 + (controller.whole and h >= 0)):
        cos, sin = math.cos(other if frame else own), math.sin(other if frame else own)
        a, b = dx * cos + dy * sin, dy * cos - dx * sin
        out[0], out[1], out[2], out[3] = 3 * a, 3 * b, a / (near + 0.05), b / (near + 0.05)
        out += 4
    for k in range(2, plant.n):
        column = plant.columns + k
        if column.wraps and controller.whole:
            out = _turned(target[k] - x[k], out)
        for end in range((1 + controller.whole) * (k != h)):
            value = target[k] if end else x[k]
            if column.wraps:
                out = _turned(value - (other if end else own), out)
            else:
                out[0] = (2 * value - column.low - column.high) / (column.high - column.low)
                out += 1
    for k in range(RAYS * controller.senses):
        out[k] = 2 / (1 + 15 * max(ranges[k] - controller.outline[k], 0.0) / controller.span) - 0.5


def input_count(n: int, angles: int, heading: int, whole: bool, senses: bool) -> int:
    turns = heading >= 0
    own = (1 + whole) * (n - 2 + angles - 2 * turns) + 2 * angles * whole
    return 5 + 4 * (whole and turns) + own + RAYS * senses


@routine
def _answer(controller: Ptr, plant: Ptr, question: int, given: Ptr, out: Ptr) -> None:
    """Answer for a state, a target and ranges. A control is within its limits, whatever is said."""
    n, m = plant.n, plant.m
    if controller.modes == 0:
        controller.message[0] = question
        for k in range(2 * n + RAYS):
            controller.message[1 + k] = given[k]
        call_python(controller.ask)
        for i in range(m):
            out[i] = controller.message[1 + 2 * n + RAYS + i]
    else:
        inputs, lanes, best = _stack_singles(_MOST_INPUTS), stack_lanes(_BLOCKS), 0
        describe(controller, plant, given, given + n, given + 2 * n, inputs)
        forward(controller.time if question == DURATION else controller.control, inputs, lanes)
        said = floats(lanes)
        if question == DURATION:
            length = math.hypot(given[n] - given[0], given[n + 1] - given[1]) / controller.span
            out[0] = (said[0] + max(length - FARTHEST, 0.0)) * controller.unit
        else:
            for mode in range(1, controller.modes):
                best = mode * (m + 1) if said[mode * (m + 1)] > said[best] else best
            for i in range(m):
                own = plant.controls + i
                out[i] = own.low + (1 + said[best + 1 + i]) / 2 * (own.high - own.low)
    if question == DURATION:
        out[0] = max(out[0], 0.0) if math.isfinite(out[0]) else math.inf
        return
    for i in range(m):
        own = plant.controls + i
        out[i] = min(max(out[i], own.low), own.high) if math.isfinite(out[i]) else own.low


@routine
def perceive(controller: Ptr, propagator: Ptr, x: Ptr, target: Ptr, out: Ptr) -> None:
    """Write a state, a target and ranges as the vehicle perceives them."""
    n = propagator.plant.n
    for k in range(n):
        out[k], out[n + k] = x[k], target[k]
    if controller.senses:
        yaw = x[controller.heading] if controller.heading >= 0 else 0.0
        read_ranges(propagator, x, yaw, SIGHT * controller.span, out + 2 * n)
    if controller.noise:
        for k in range(2):
            out[k] += (
                controller.noise * POSITION_NOISE * controller.span * normal(controller.random)
            )
        for k in range(RAYS * controller.senses):
            out[2 * n + k] += (
                controller.noise * RANGE_NOISE * controller.span * normal(controller.random)
            )


@routine
def disturb(controller: Ptr, plant: Ptr, u: Ptr) -> None:
    for i in range(plant.m * (controller.noise > 0)):
        own = plant.controls + i
        spread = controller.noise * CONTROL_NOISE * (own.high - own.low) / 2
        u[i] = min(max(u[i] + spread * normal(controller.random), own.low), own.high)


@kernel(Controller, STATE, STATE)
def respond(controller: Ptr, x: Ptr, target: Ptr) -> bool:
    plant, given = (
        controller.propagator.plant,
        stack_doubles(2 * controller.propagator.plant.n + RAYS),
    )
    perceive(controller, controller.propagator, x, target, given)
    _answer(controller, plant, controller.question, given, controller.said)
    if controller.question == CONTROL:
        disturb(controller, plant, controller.said)
    return True


@inline
def ask(controller: Ptr, propagator: Ptr, question: int, x: Ptr, target: Ptr) -> Ptr:
    """Return the answer, which lasts until the next."""
    controller.propagator, controller.question = propagator, question
    call_kernel(controller.respond, address(controller), x, target)
    return controller.said


@inline
def expected(controller: Ptr, propagator: Ptr, x: Ptr, target: Ptr) -> float:
    """Return the steps that the controller expects to take; infinite if it cannot say."""
    return ask(controller, propagator, DURATION, x, target)[0] / propagator.plant.dt


@routine
def gap_to(controller: Ptr, plant: Ptr, x: Ptr, target: Ptr) -> float:
    """Return a distance in which a third of a span counts as 2 rad, or as a state's whole range."""
    squares = ((x[0] - target[0]) ** 2 + (x[1] - target[1]) ** 2) * (3 / controller.span) ** 2
    for k in range(2, plant.n * controller.whole):
        own = plant.columns + k
        squares += (difference(plant, x, target, k) / (2 if own.wraps else own.high - own.low)) ** 2
    return math.sqrt(squares)


@kernel(Controller, Plant, ROWS, SINGLES)
def describe_rows(controller: Ptr, plant: Ptr, given: Array, out: Array) -> None:
    """Write the inputs for rows of a state, a target and, if the controller senses, ranges."""
    for k in range(len(given)):
        x = data(given) + k * given.shape[1]
        describe(controller, plant, x, x + plant.n, x + 2 * plant.n, data(out) + k * out.shape[1])


@kernel(Controller, Plant, ROWS, OUT_ROWS)
def answer_rows(controller: Ptr, plant: Ptr, given: Array, out: Array) -> None:
    """Write the controls and then the seconds, likewise."""
    for k in range(len(given)):
        x, row = data(given) + k * given.shape[1], data(out) + k * out.shape[1]
        _answer(controller, plant, CONTROL, x, row)
        _answer(controller, plant, DURATION, x, row + plant.m)
