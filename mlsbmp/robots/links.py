"""One link's pose and Jacobian in double precision, and inverse kinematics for that link."""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from mlsbmp._support.values import one_of
from mlsbmp.geometry.vectors import advance, cross, fetch, minus, put, rotate, transform
from mlsbmp.native.kernels import OUT_ROW, OUT_ROWS, ROW, ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles, table
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import Arm
from mlsbmp.robots.robot import Robot

_MOST_STEPS, _LONGEST_STEP, _ARRIVED = 60, 0.5, 1e-5


class Link(Struct):
    """A pose that is fixed in one of an arm's frames, with the frames that lead there."""

    _fields_ = (
        ("arm", POINTER(Arm)),
        ("frames", POINTER(I64)),  # From the root outward.
        ("count", I64),
        ("pose", F64 * 12),
        ("anchor", F64 * 3),  # The skeleton's. In double precision, no slide needs a centre.
    )

    @classmethod
    def named(cls, robot: Robot, name: str, inner: Array) -> "Link":
        """Return the point of a robot that has the 4x4 pose ``inner`` in the link of some name."""
        skeleton = robot.skeleton
        one_of(name, skeleton.frame_of, "link")
        return cls.on(robot, skeleton.frame_of[name], skeleton.inside[name] @ inner)

    @classmethod
    def on(cls, robot: Robot, frame: int, pose: Array) -> "Link":
        """Return the point of a robot that has a 4x4 pose in one of its numbered frames."""
        load(*KERNELS)
        frames = robot.skeleton.between(frame, 0)[::-1]
        placed = (*pose[:3].flat,), (*robot.skeleton.anchor,)
        return cls(ctypes.pointer(robot.arm), table(I64, frames), len(frames), *placed)

    def at(self, state: Array) -> Array:
        """Return the link's 4x4 pose in the frame of the root link, at a (d,) state."""
        return self.placing()(state)[0]

    def along(self, states: Array) -> Array:
        """Return the upper three rows of that pose at each of (n, d) states, as (n, 12)."""
        _poses(self, states, found := np.empty((len(states), 12)))
        return found

    def placing(self) -> Callable[[Array], tuple[Array, Array]]:
        """Return a function from a (d,) state to the link's 4x4 pose and (d, 6) Jacobian.

        The function returns the same two arrays at every call. See ``locate`` for the Jacobian's
        layout.
        """
        found = np.eye(4), np.empty((self.arm.contents.dimension, 6))
        return lambda state: _pose(self, state, *found) or found

    def reaching(self, pose: Array, seed: Array, bounds: Array) -> Array | None:
        """Return a state within (d, 2) bounds that puts the link at a 4x4 pose.

        It is sought by Newton steps from the state ``seed``; the result is None if they do not
        converge.
        """
        return state if _reach(self, pose, bounds, state := seed.copy()) else None


@routine
def locate(link: Ptr, state: Ptr, pose: Ptr, rates: Ptr) -> None:
    """Write the link's pose, and its Jacobian to ``rates``.

    The Jacobian has six numbers for each joint: the link's linear, then its angular velocity.
    """
    arm = link.arm
    for k in range(12):
        pose[k] = k % 5 == 0
    for k in range(3 if link.count else 0):  # The first frame is placed from the anchor.
        pose[4 * k + 3] = link.anchor[k]
    for k in range(6 * arm.dimension):
        rates[k] = 0.0
    for i in range(link.count):
        frame = arm.frames + link.frames[i]
        origin, value = frame.origin, frame.multiplier * state[frame.variable] + frame.offset
        x, y = rotate(pose, fetch(origin)), rotate(pose, fetch(origin + 3))
        z, at = rotate(pose, fetch(origin + 6)), transform(pose, fetch(origin + 9))
        twist, sine, cosine = rates + 6 * frame.variable, 0.0, 1.0
        if frame.sliding:
            at = advance(at, z, value)
            put(twist, advance(fetch(twist), z, frame.multiplier))
        else:
            sine, cosine = math.sin(value), math.cos(value)
            put(twist, advance(fetch(twist), cross(at, z), frame.multiplier))
            put(twist + 3, advance(fetch(twist + 3), z, frame.multiplier))
        for k in range(3):
            put(pose + 4 * k, (x[k] * cosine + y[k] * sine, y[k] * cosine - x[k] * sine, z[k]))
            pose[4 * k + 3] = at[k]
    inner = link.pose
    x, y, z = rotate(pose, column(inner, 0)), rotate(pose, column(inner, 1)), column(inner, 2)
    z, at = rotate(pose, z), transform(pose, column(inner, 3))
    for k in range(3):
        put(pose + 4 * k, (x[k], y[k], z[k]))
        pose[4 * k + 3] = at[k]
    for k in range(arm.dimension):  # Move the velocities from the root's origin to the link's.
        twist = rates + 6 * k
        put(twist, advance(fetch(twist), cross(fetch(twist + 3), at), 1.0))


@inline
def column(pose: Ptr, k: int) -> tuple[float, float, float]:
    """Return column k of a pose: an axis, or for k = 3 the position."""
    return pose[k], pose[4 + k], pose[8 + k]


@routine
def descend(rows: Ptr, errors: Ptr, count: int, bounds: Ptr, d: int, state: Ptr) -> None:
    """Take one damped Newton step against some errors, whose derivatives are ``rows``.

    A joint that the step would push against its limit is left out of it.
    """
    square, solved, step = stack_doubles(count * count), stack_doubles(count), stack_doubles(d)
    damping = 1e-9
    for i in range(count):
        damping += 0.02 * errors[i] ** 2
    again, length = True, 0.0
    while again:
        for i in range(count):  # Cholesky's factor, and the forward substitution.
            for j in range(i + 1):
                total = damping * (i == j)
                for k in range(d):
                    total += rows[i * d + k] * rows[j * d + k]
                for k in range(j):
                    total -= square[i * count + k] * square[j * count + k]
                if i == j:
                    square[i * count + i] = math.sqrt(max(total, 1e-12))
                else:
                    square[i * count + j] = total / square[j * count + j]
            solved[i] = errors[i]
            for k in range(i):
                solved[i] -= square[i * count + k] * solved[k]
            solved[i] /= square[i * count + i]
        for i in range(count - 1, -1, -1):
            for k in range(i + 1, count):
                solved[i] -= square[k * count + i] * solved[k]
            solved[i] /= square[i * count + i]
        again, length = False, 0.0
        for k in range(d):
            step[k] = 0.0
            for i in range(count):
                step[k] -= rows[i * d + k] * solved[i]
            length += step[k] ** 2
            low, high = bounds[2 * k], bounds[2 * k + 1]
            if (step[k] < 0 and state[k] <= low) or (step[k] > 0 and state[k] >= high):
                again = True
                for i in range(count):
                    rows[i * d + k] = 0.0
    share = min(1.0, _LONGEST_STEP / math.sqrt(length + 1e-300))
    for k in range(d):
        state[k] = min(max(state[k] + share * step[k], bounds[2 * k]), bounds[2 * k + 1])


@kernel(Link, ROW, OUT_ROWS, OUT_ROWS)
def _pose(link: Ptr, state: Array, pose: Array, rates: Array) -> None:
    locate(link, data(state), data(pose), data(rates))


@kernel(Link, ROWS, OUT_ROWS)
def _poses(link: Ptr, states: Array, found: Array) -> None:
    d = states.shape[1]
    rates = stack_doubles(6 * d)
    for i in range(len(states)):
        locate(link, data(states) + i * d, data(found) + 12 * i, rates)


@kernel(Link, ROWS, ROWS, OUT_ROW)
def _reach(link: Ptr, wanted: Array, bounds: Array, state: Array) -> bool:
    d, target = link.arm.dimension, data(wanted)
    pose, errors = stack_doubles(12), stack_doubles(6)
    rates, rows, turning = stack_doubles(6 * d), stack_doubles(6 * d), 0.3 * link.arm.size
    earlier = math.inf
    for step in range(_MOST_STEPS):
        locate(link, data(state), pose, rates)
        put(errors, minus(column(pose, 3), column(target, 3)))
        turn, trace, total = (0.0, 0.0, 0.0), 0.0, 0.0
        for k in range(3):
            turn = advance(turn, cross(column(target, k), column(pose, k)), 0.5 * turning)
            trace += target[k] * pose[k] + target[4 + k] * pose[4 + k] + target[8 + k] * pose[8 + k]
        put(errors + 3, turn)
        for i in range(6):
            total += errors[i] ** 2
            for k in range(d):
                rows[i * d + k] = rates[6 * k + i] * (turning if i >= 3 else 1.0)
        if total < _ARRIVED**2:
            return trace > 0  # The error also vanishes at half a turn.
        if step % 4 == 0:
            if total > 0.8 * earlier:  # It is stuck, and another seed is the better bet.
                return False
            earlier = total
        descend(rows, errors, 6, data(bounds), d, data(state))
    return False


KERNELS = (_pose, _poses, _reach)
