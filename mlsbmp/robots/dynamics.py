"""The torques that a motion needs, by the recursive Newton-Euler method, sixteen states at once.

The links are rigid and the root is at rest. Friction is not modelled. The held joints are locked,
and a mimic joint's torque is borne by the joint that it follows.
"""

import ctypes
import weakref

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.geometry.vectors import Vector, advance, cross, dot, fetch, minus, put, rotate, unrotate
from mlsbmp.native.kernels import FLOAT, OUT_ROWS, ROWS, inline, kernel, load
from mlsbmp.native.lanes import WIDTH, lane, splat
from mlsbmp.native.structs import F32, F64, POINTER, Ptr, Struct, data, floats, stack_lanes, table
from mlsbmp.protocols import Array
from mlsbmp.robots.inertia import spread_over
from mlsbmp.robots.kinematics import PLACED, Arm, place_states
from mlsbmp.robots.links import column
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import Skeleton

# A frame's lanes: its angular velocity and acceleration, its origin's acceleration; and the force
# and the moment on all that it carries.
_SPIN, _TWIST, _PUSH, _FORCE, _MOMENT, _MOVING = 0, 3, 6, 9, 12, 15


class FrameMass(Struct):
    """All that one frame carries, in its own axes."""

    _fields_ = (
        ("mass", F32),
        ("moment", F32 * 3),  # The mass times its centre.
        ("inertia", F32 * 12),  # About the origin, laid out as a pose is.
        ("rotor", F32),  # The inertia that its joint's motor adds.
    )


class Dynamics(Struct):
    """A robot's masses, with those of its loads."""

    _fields_ = (("arm", POINTER(Arm)), ("masses", POINTER(FrameMass)), ("gravity", F64 * 3))

    @classmethod
    def of(cls, robot: Robot) -> "Dynamics":
        """Return a robot's dynamics.

        Raises:
            InputError: If the URDF has an <inertial> that cannot be read.
        """
        load(_torques)
        if (masses := _masses.get(robot.skeleton)) is None:
            masses = _masses[robot.skeleton] = _masses_of(robot)
        return cls(ctypes.pointer(robot.arm), masses, robot.skeleton.urdf.gravity)

    def torques(self, q: Array, v: Array, a: Array, gravity: float = 1.0) -> Array:
        """Return the (n, d) efforts for (n, d) positions, velocities and accelerations."""
        _torques(self, q, v, a, gravity, found := np.empty(q.shape))
        return found


_masses = weakref.WeakKeyDictionary[Skeleton, object]()


def _masses_of(robot: Robot) -> object:
    skeleton, urdf = robot.skeleton, robot.skeleton.urdf
    loads = [(x.name, spread_over(x.bodies, x.mass)) for x in robot.loads.values() if x.mass]
    totals = np.zeros((len(skeleton.parents), 4, 4))
    for link, found in (*urdf.inertias, *loads):
        if isinstance(found, str):
            raise InputError(f"the <inertial> of {link!r}: {found}; mend it, or give torque=False")
        totals[skeleton.frame_of[link]] += skeleton.inside[link] @ found @ skeleton.inside[link].T
    rows = []
    for total, rotor in zip(totals, (0.0, *(j.rotor for j in skeleton.joints)), strict=True):
        inertia = np.trace(total[:3, :3]) * np.eye(3, 4) - total[:3] * (1, 1, 1, 0)
        rows.append(FrameMass(total[3, 3], (*total[:3, 3],), (*inertia.flat,), rotor))
    return table(FrameMass, rows)


@inline
def _plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def _around(spin: Vector, twist: Vector, arm: Vector) -> Vector:
    """Return the acceleration of a point of a turning body, against that of the body's origin."""
    return _plus(cross(twist, arm), cross(spin, cross(spin, arm)))


@kernel(Dynamics, ROWS, ROWS, ROWS, FLOAT, OUT_ROWS)
def _torques(dynamics: Ptr, q: Array, v: Array, a: Array, gravity: float, out: Array) -> None:
    arm, d, zero = dynamics.arm, q.shape[1], splat(0.0)
    placed, moving = stack_lanes(PLACED * arm.frame_count), stack_lanes(_MOVING * arm.frame_count)
    speeds, pushes, torques = stack_lanes(d), stack_lanes(d), stack_lanes(d)
    for first in range(0, len(q), WIDTH):
        count = min(WIDTH, len(q) - first)
        place_states(arm, data(q) + first * d, count, placed)
        for k in range(d):
            torques[k] = zero
            for i in range(WIDTH):
                row = first + min(i, count - 1)
                floats(speeds + k)[i], floats(pushes + k)[i] = v[row, k], a[row, k]
        for k in range(_MOVING):
            moving[k] = zero
        put(moving + _PUSH, advance((zero, zero, zero), fetch(dynamics.gravity), zero - gravity))
        for f in range(1, arm.frame_count):
            frame, pose, mass = arm.frames + f, placed + PLACED * f, dynamics.masses + f
            own, above, axis = (
                moving + _MOVING * f,
                moving + _MOVING * frame.parent,
                column(pose, 2),
            )
            speed = speeds[frame.variable] * frame.multiplier
            push = pushes[frame.variable] * frame.multiplier
            spin, twist = fetch(above + _SPIN), fetch(above + _TWIST)
            lever = minus(column(pose, 3), column(placed + PLACED * frame.parent, 3))
            linear = _plus(fetch(above + _PUSH), _around(spin, twist, lever))
            if frame.sliding:
                linear = advance(advance(linear, axis, push), cross(spin, axis), 2.0 * speed)
            else:
                twist = advance(advance(twist, axis, push), cross(spin, axis), speed)
                spin = advance(spin, axis, speed)
            put(own + _SPIN, spin)
            put(own + _TWIST, twist)
            put(own + _PUSH, linear)
            moment, inner = rotate(pose, fetch(mass.moment)), unrotate(pose, spin)
            put(own + _FORCE, advance(_around(spin, twist, moment), linear, mass.mass))
            turning = rotate(mass.inertia, unrotate(pose, twist))
            turning = rotate(pose, _plus(turning, cross(inner, rotate(mass.inertia, inner))))
            put(own + _MOMENT, _plus(turning, cross(moment, linear)))
            torques[frame.variable] += push * (mass.rotor * frame.multiplier)
        for f in range(arm.frame_count - 1, 0, -1):
            frame, pose, own = arm.frames + f, placed + PLACED * f, moving + _MOVING * f
            above, force, moment = (
                moving + _MOVING * frame.parent,
                fetch(own + _FORCE),
                fetch(own + _MOMENT),
            )
            borne = dot(column(pose, 2), force if frame.sliding else moment)
            torques[frame.variable] += borne * frame.multiplier
            lever = minus(column(pose, 3), column(placed + PLACED * frame.parent, 3))
            put(above + _FORCE, _plus(fetch(above + _FORCE), force))
            put(above + _MOMENT, _plus(fetch(above + _MOMENT), _plus(moment, cross(lever, force))))
        for i in range(count):
            for k in range(d):
                out[first + i, k] = lane(torques[k], i)
