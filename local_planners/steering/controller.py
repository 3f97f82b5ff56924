"""A controller or policy as compiled code calls it, and the inputs of its networks."""

import ctypes
import math

from mlsbmp.dynamics.equations import Plant, difference
from mlsbmp.dynamics.vehicle import MAX_CONTROLS
from mlsbmp.local_planners.steering.ranges import RAYS, read_ranges
from mlsbmp.native import structs
from mlsbmp.native.calls import STATE, Clock, call_kernel, call_python
from mlsbmp.native.kernels import OUT_ROWS, ROWS, SINGLES, inline, kernel, routine
from mlsbmp.native.perceptron import WIDEST, Perceptron, forward
from mlsbmp.native.random import Random, normal
from mlsbmp.native.structs import F32, F64, I64, POINTER, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

CONTROL, DURATION = 0, 1
SIGHT, FARTHEST = 0.5, 1.25
"""In steering radii: how far rays reach, and the farthest that a target is shown to a network."""
CONTROL_NOISE, RANGE_NOISE, POSITION_NOISE = 0.1, 0.01, 0.01
"""Standard deviations: the first as a share of half a control's range, the others of the radius."""

_MOST_INPUTS, _BLOCKS = 256, WIDEST // 16
_stack_singles = structs.stack(F32)


class Controller(Struct):
    """A learned controller or policy, or a user's object, with the outcome of its last rollout."""

    _fields_ = (
        ("control", Perceptron),  # For each mode, its logit and its controls from -1 to 1.
        ("time", Perceptron),
        ("modes", I64),  # 0 if Python answers.
        ("ask", ctypes.py_object),
        ("message", POINTER(F64)),  # For Python: the question, state, target, ranges and answer.
        ("senses", I64),  # Whether it takes range readings.
        ("whole", I64),  # Whether it aims at a whole state, or at a position.
        ("heading", I64),  # The state's column for it, or -1.
        ("radius", F64),  # The steering radius.
        ("unit", F64),  # The seconds to cross that radius at speed.
        ("hold", I64),  # Steps between decisions.
        ("cost", I64),  # Rough microseconds of a decision.
        ("outline", F64 * RAYS),  # How far the body reaches along each ray.
        ("noise", F64),  # Times the standard deviations above.
        ("random", Random),
        ("gap", F64),  # How near the last rollout came to its target, by ``gap_to``.
        ("steps", I64),  # How many valid steps that rollout took.
        ("blocked", I64),  # Whether it ended in a step that was not valid.
        # The two large kernels are called by address, so that each is compiled only once.
        ("respond", ctypes.c_void_p),
        ("roll_out", ctypes.c_void_p),
        ("propagator", POINTER(Propagator)),  # The rest of their arguments.
        ("clock", POINTER(Clock)),
        ("question", I64),
        ("reply", F64 * MAX_CONTROLS),
        ("controls", POINTER(F64)),
        ("most", I64),
        ("nearest", I64),
    )


@inline
def _put_angle(angle: float, out: Ptr) -> Ptr:
    out[0], out[1] = math.cos(angle), math.sin(angle)
    return out + 2


@routine
def describe(controller: Ptr, plant: Ptr, x: Ptr, target: Ptr, ranges: Ptr, out: Ptr) -> None:
    """Write the networks' inputs, in the vehicle's frame if it has a heading."""
    radius, h = controller.radius, controller.heading
    dx, dy = (target[0] - x[0]) / radius, (target[1] - x[1]) / radius
    length = math.sqrt(dx * dx + dy * dy)
    near = min(length, FARTHEST)
    dx, dy = dx * near / (length + 1e-12), dy * near / (length + 1e-12)
    yaw, target_yaw = (x[h], target[h]) if h >= 0 else (0.0, 0.0)
    out[0], out = 3 * near - 1, out + 1
    for frame in range(1 + (controller.whole and h >= 0)):
        angle = target_yaw if frame else yaw
        cos, sin = math.cos(angle), math.sin(angle)
        a, b = dx * cos + dy * sin, dy * cos - dx * sin
        out[0], out[1], out[2], out[3] = 3 * a, 3 * b, a / (near + 0.05), b / (near + 0.05)
        out += 4
    for k in range(2, plant.n):
        column = plant.columns + k
        if column.wraps and controller.whole:
            out = _put_angle(target[k] - x[k], out)
        for end in range((1 + controller.whole) * (k != h)):
            value = target[k] if end else x[k]
            if column.wraps:
                out = _put_angle(value - (target_yaw if end else yaw), out)
            else:
                out[0] = (2 * value - column.low - column.high) / (column.high - column.low)
                out += 1
    for k in range(RAYS * controller.senses):
        out[k] = 2 / (1 + 15 * max(ranges[k] - controller.outline[k], 0.0) / radius) - 0.5


def input_count(n: int, angles: int, heading: int, whole: bool, senses: bool) -> int:
    """Return how many inputs ``describe`` writes, for n states of which some are angles."""
    turns = heading >= 0
    rest = (1 + whole) * (n - 2 + angles - 2 * turns) + 2 * angles * whole
    return 5 + 4 * (whole and turns) + rest + RAYS * senses


@routine
def _answer(controller: Ptr, plant: Ptr, question: int, given: Ptr, out: Ptr) -> None:
    """Write a control or a duration, for ``given``: a state, a target and ranges.

    Whatever the model says, a control is within its limits and a duration is not negative or NaN.
    """
    n, m = plant.n, plant.m
    if controller.modes == 0:
        controller.message[0] = question
        for k in range(2 * n + RAYS):
            controller.message[1 + k] = given[k]
        call_python(controller.ask)
        for i in range(m):
            out[i] = controller.message[1 + 2 * n + RAYS + i]
    else:
        inputs, lanes, best = _stack_singles(_MOST_INPUTS), structs.stack_lanes(_BLOCKS), 0
        describe(controller, plant, given, given + n, given + 2 * n, inputs)
        forward(controller.time if question == DURATION else controller.control, inputs, lanes)
        outputs = structs.floats(lanes)
        if question == DURATION:
            length = math.hypot(given[n] - given[0], given[n + 1] - given[1]) / controller.radius
            out[0] = (outputs[0] + max(length - FARTHEST, 0.0)) * controller.unit
        else:
            for mode in range(1, controller.modes):
                best = mode * (m + 1) if outputs[mode * (m + 1)] > outputs[best] else best
            for i in range(m):
                limits = plant.controls + i
                out[i] = limits.low + (1 + outputs[best + 1 + i]) / 2 * (limits.high - limits.low)
    if question == DURATION:
        out[0] = max(out[0], 0.0) if math.isfinite(out[0]) else math.inf
        return
    for i in range(m):
        limits = plant.controls + i
        out[i] = min(max(out[i], limits.low), limits.high) if math.isfinite(out[i]) else limits.low


@routine
def perceive(controller: Ptr, propagator: Ptr, x: Ptr, target: Ptr, out: Ptr) -> None:
    """Write a state, a target and ranges as the vehicle perceives them."""
    n = propagator.plant.n
    for k in range(n):
        out[k], out[n + k] = x[k], target[k]
    if controller.senses:
        yaw = x[controller.heading] if controller.heading >= 0 else 0.0
        read_ranges(propagator, x, yaw, SIGHT * controller.radius, out + 2 * n)
    if controller.noise:
        in_position = controller.noise * POSITION_NOISE * controller.radius
        in_range = controller.noise * RANGE_NOISE * controller.radius
        for k in range(2):
            out[k] += in_position * normal(controller.random)
        for k in range(RAYS * controller.senses):
            out[2 * n + k] += in_range * normal(controller.random)


@routine
def disturb(controller: Ptr, plant: Ptr, u: Ptr) -> None:
    """Add the controller's noise to a control, within its limits."""
    for i in range(plant.m * (controller.noise > 0)):
        limits = plant.controls + i
        spread = controller.noise * CONTROL_NOISE * (limits.high - limits.low) / 2
        u[i] = min(max(u[i] + spread * normal(controller.random), limits.low), limits.high)


@kernel(Controller, STATE, STATE)
def respond(controller: Ptr, x: Ptr, target: Ptr) -> bool:
    """Answer ``controller.question`` in ``controller.reply``, with any noise."""
    plant = controller.propagator.plant
    given = structs.stack_doubles(2 * plant.n + RAYS)
    perceive(controller, controller.propagator, x, target, given)
    _answer(controller, plant, controller.question, given, controller.reply)
    if controller.question == CONTROL:
        disturb(controller, plant, controller.reply)
    return True


@inline
def ask(controller: Ptr, propagator: Ptr, question: int, x: Ptr, target: Ptr) -> Ptr:
    """Return the control or the duration from a state to a target. It lasts until the next call."""
    controller.propagator, controller.question = propagator, question
    call_kernel(controller.respond, structs.address(controller), x, target)
    return controller.reply


@inline
def expected(controller: Ptr, propagator: Ptr, x: Ptr, target: Ptr) -> float:
    """Return the steps that the controller expects to take; infinite if it cannot say."""
    return ask(controller, propagator, DURATION, x, target)[0] / propagator.plant.dt


@routine
def gap_to(controller: Ptr, plant: Ptr, x: Ptr, target: Ptr) -> float:
    """Return a distance in which a third of the radius counts as 2 rad, or as a state's range."""
    squares = ((x[0] - target[0]) ** 2 + (x[1] - target[1]) ** 2) * (3 / controller.radius) ** 2
    for k in range(2, plant.n * controller.whole):
        column = plant.columns + k
        scale = 2 if column.wraps else column.high - column.low
        squares += (difference(plant, x, target, k) / scale) ** 2
    return math.sqrt(squares)


@kernel(Controller, Plant, ROWS, SINGLES)
def describe_rows(controller: Ptr, plant: Ptr, given: Array, out: Array) -> None:
    """Write the inputs for rows of a state, a target and, if the controller senses, ranges."""
    for k in range(len(given)):
        x = structs.data(given) + k * given.shape[1]
        row = structs.data(out) + k * out.shape[1]
        describe(controller, plant, x, x + plant.n, x + 2 * plant.n, row)


@kernel(Controller, Plant, ROWS, OUT_ROWS)
def answer_rows(controller: Ptr, plant: Ptr, given: Array, out: Array) -> None:
    """Write the controls and then the seconds, for rows like those of ``describe_rows``."""
    for k in range(len(given)):
        x, row = structs.data(given) + k * given.shape[1], structs.data(out) + k * out.shape[1]
        _answer(controller, plant, CONTROL, x, row)
        _answer(controller, plant, DURATION, x, row + plant.m)
