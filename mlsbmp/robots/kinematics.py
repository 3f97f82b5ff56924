"""Forward kinematics of sixteen states at once, and bounds on how bodies move between states.

Each moving joint has one frame, turned so that the joint acts about or along its z axis. Frame 0
is the root link's, moved to the arm's ``anchor``. A placed frame is ``PLACED`` lanes: its pose,
then its joint's sine and cosine (for a prismatic joint, its value and zero).
"""

import math

from mlsbmp.geometry.solids import Solid
from mlsbmp.geometry.vectors import dot, fetch, rotate, transform, unrotate, untransform
from mlsbmp.native import structs
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import Lanes, absolute, splat, where
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Ptr, Struct, floats, stack_doubles

PLACED = 14
JOINT = 12
"""The index within a placed frame of its joint's sine and cosine."""


class JointFrame(Struct):
    """The frame of one moving joint."""

    _fields_ = (
        ("origin", F32 * 12),  # Its pose in its parent at joint value 0: x, y, z axes, position.
        ("parent", I32),
        ("sliding", I32),
        ("variable", I64),  # The joint's value is multiplier * state[variable] + offset.
        ("multiplier", F64),  # 0 for a joint that is held.
        ("offset", F64),
        ("centre", F64),  # How much of a slide's value is part of the arm's ``anchor`` instead.
        ("length", F64),  # The farthest that its origin gets from its parent's.
        ("long", I64),  # Whether it slides so far that ``length`` leaves its travel out.
    )


class Arm(Struct):
    """A robot's frames and collision bodies, for one choice of planned joints."""

    _fields_ = (
        ("frames", POINTER(JointFrame)),
        ("frame_count", I64),
        ("solids", POINTER(Solid)),
        ("solid_count", I64),
        ("moves", POINTER(I32)),  # Per solid: whether a planned joint moves it.
        ("pairs", POINTER(I32)),  # Solids that must not touch and can move apart, two by two.
        ("pair_count", I64),
        ("dimension", I64),
        ("size", F64),  # The farthest that any body gets from the anchor, without long slides.
        ("slack", F64),  # An upper bound on the error of a distance, from single precision.
        ("long_count", I64),  # How many planned joints are long slides.
        ("anchor", F64 * 3),  # The origin of frame 0, in the root link's frame.
    )


@inline
def _sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    # Adding 1.5 * 2^23 rounds to a whole number. Pi is split in two to keep the remainder exact.
    turns = angle * (0.5 / math.pi) + 12582912.0 - 12582912.0
    x = angle - turns * 6.28125 - turns * (2 * math.pi - 6.28125)
    mirrored = absolute(x) > math.pi / 2
    x = where(mirrored, where(x < 0.0, -math.pi, math.pi) - x, x)
    s = x * x  # Taylor series, within 6e-8 on [-pi/2, pi/2].
    sine = 1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * (1 / 39916800)))
    cosine = -1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600)))
    cosine = 1.0 + s * (-0.5 + s * (1 / 24 + s * cosine))
    return x + x * s * (-1 / 6 + s * sine), where(mirrored, 0.0 - cosine, cosine)


@routine
def place_frames(arm: Ptr, placed: Ptr) -> None:
    """Place every frame, given each joint's value at ``JOINT`` in its frame."""
    for k in range(PLACED):
        placed[k] = splat(k % 5 == 0)  # The identity.
    for f in range(1, arm.frame_count):
        frame, pose = arm.frames + f, placed + PLACED * f
        parent, origin, value = placed + PLACED * frame.parent, frame.origin, pose[JOINT]
        x, y = rotate(parent, fetch(origin)), rotate(parent, fetch(origin + 3))
        z, at = rotate(parent, fetch(origin + 6)), transform(parent, fetch(origin + 9))
        if frame.sliding:
            sine, cosine, slide = splat(0.0), splat(1.0), value
            pose[JOINT + 1] = sine
        else:
            sine, cosine = _sine_and_cosine(value)
            pose[JOINT], pose[JOINT + 1], slide = sine, cosine, splat(0.0)
        _set_row(pose, x[0], y[0], z[0], at[0], sine, cosine, slide)
        _set_row(pose + 4, x[1], y[1], z[1], at[1], sine, cosine, slide)
        _set_row(pose + 8, x[2], y[2], z[2], at[2], sine, cosine, slide)


@inline
def _set_row(
    row: Ptr, x: Lanes, y: Lanes, z: Lanes, at: Lanes, sine: Lanes, cosine: Lanes, slide: Lanes
) -> None:
    row[0], row[1] = x * cosine + y * sine, y * cosine - x * sine
    row[2], row[3] = z, at + z * slide


@inline
def _joint_value(frame: Ptr, value: float) -> float:
    """Return a joint's value, given that of its variable.

    Whole turns are taken off in double precision, so that large angles lose no accuracy.
    """
    value = frame.multiplier * value + frame.offset
    if frame.sliding or abs(value) < 4.0:
        return value - frame.centre
    return value - 2 * math.pi * int(value / (2 * math.pi))


@inline
def place_between(
    arm: Ptr, a: Ptr, b: Ptr, start: float, step: float, counts: Lanes, placed: Ptr
) -> None:
    """Place the frames at the fractions ``start + step * counts`` of the way from a to b."""
    for f in range(1, arm.frame_count):
        frame = arm.frames + f
        first = a[frame.variable]
        change = b[frame.variable] - first
        value = _joint_value(frame, first + start * change)
        placed[PLACED * f + JOINT] = value + counts * (frame.multiplier * change * step)
    place_frames(arm, placed)


@routine
def place_states(arm: Ptr, states: Ptr, count: int, placed: Ptr) -> None:
    """Place the frames at up to sixteen consecutive states; spare lanes repeat the last."""
    for f in range(1, arm.frame_count):
        frame, values = arm.frames + f, floats(placed + (PLACED * f + JOINT))
        for i in range(16):
            state = states + min(i, count - 1) * arm.dimension
            values[i] = _joint_value(frame, state[frame.variable])
    place_frames(arm, placed)


@routine
def relative_pose(placed: Ptr, index: int, a: Ptr, b: Ptr, pose: Ptr) -> None:
    """Write the pose of solid ``a`` in solid ``b``, from one lane of the placed frames."""
    frame, inner = stack_doubles(12), stack_doubles(12)
    source = floats(placed + PLACED * a.frame) + index
    for k in range(12):
        frame[k] = source[16 * k]
    for row in range(0, 12, 4):
        x, y, z = fetch(frame + row)
        for k in range(4):
            inner[row + k] = x * a.pose[k] + y * a.pose[4 + k] + z * a.pose[8 + k]
        inner[row + 3] += frame[row + 3]
    if b.frame:
        source = floats(placed + PLACED * b.frame) + index
        for k in range(12):
            frame[k] = source[16 * k]
        _undo(frame, inner, inner)
    _undo(b.pose, inner, pose)


@inline
def _undo(outer: Ptr, inner: Ptr, result: Ptr) -> None:
    """Write the inverse of ``outer`` times ``inner``."""
    for k in range(4):
        column = inner[k], inner[4 + k], inner[8 + k]
        x, y, z = untransform(outer, column) if k == 3 else unrotate(outer, column)
        result[k], result[4 + k], result[8 + k] = x, y, z


@routine
def cover_travel(arm: Ptr, nominal: Ptr, a: Ptr, b: Ptr, widths: Ptr) -> None:
    """Give a copy of an arm the lengths and the slack that a motion of its long slides needs.

    The motion is from state ``a`` to ``b``, give or take some ``widths`` in each joint.
    """
    total = 0.0
    for f in range(1, arm.frame_count):
        frame = nominal.frames + f
        if frame.long:
            k, gear, offset = frame.variable, frame.multiplier, frame.offset - frame.centre
            travel = max(abs(gear * a[k] + offset), abs(gear * b[k] + offset))
            travel += abs(gear) * widths[k]
            arm.frames[f].length = frame.length + travel
            total += travel
    arm.slack = nominal.slack * (1.0 + total / nominal.size)


@routine
def motion_bounds(arm: Ptr, a: Ptr, b: Ptr, solid: Ptr, observer: int) -> tuple[float, float]:
    """Bound the speed and acceleration of all points of a solid, as seen from a frame.

    Time runs from 0 at state ``a`` to 1 at ``b``. A joint's part in the velocity is at most its
    rate times its lever: the point's distance from its axis, or 1 if it slides. That part is
    turned by the joint itself and by each revolute joint nearer the observer, and the mixed
    derivatives are equal, so those pairs count twice.
    """
    descent, waiting = structs.stack_integers(arm.frame_count), 0
    centre, current, other = fetch(solid.centre), solid.frame + 0, observer
    reach = math.sqrt(dot(centre, centre)) + solid.radius
    speed, acceleration = 0.0, 0.0
    while current != other or waiting:
        if other > current:
            descent[waiting], other = other, arm.frames[other].parent + 0
            waiting += 1
            continue
        if current > other:  # Up from the solid to the common ancestor ...
            frame, lever = arm.frames + current, reach
            if current == solid.frame:
                lever = math.sqrt(centre[0] ** 2 + centre[1] ** 2) + solid.radius
            current, reach = frame.parent + 0, reach + frame.length
        else:  # ... and down from there to the observer.
            waiting -= 1
            frame = arm.frames + descent[waiting]
            reach += frame.length
            lever = reach
        rate = abs(frame.multiplier * (b[frame.variable] - a[frame.variable]))
        if frame.sliding:
            speed += rate
        else:
            acceleration += rate * (rate * lever + 2.0 * speed)
            speed += rate * lever
    return speed, acceleration
