"""The fitted proxy of one robot, as tables for compiled code."""

import ctypes
import functools
import weakref
from collections.abc import Mapping

import numpy as np

from mlsbmp.models.cache import cached
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Struct, table
from mlsbmp.robots.kinematics import Arm
from mlsbmp.robots.robot import Robot

# As shares of the robot's span: how far apart an edge's states are, and how much room a sphere is
# given at a start or goal that it would block.
_STRIDE, _ROOM = 0.05, 0.002


class Sphere(Struct):
    _fields_ = (("centre", F32 * 3), ("radius", F32))


class Cluster(Struct):
    """Neighbouring spheres of one frame."""

    _fields_ = (("frame", I32), ("first", I32), ("count", I32), ("bound", Sphere))


class Rule(Struct):
    """The couples of spheres that keep frames a and b apart, with a bound on either side."""

    _fields_ = (
        *((name, I32) for name in ("a", "b", "first", "count")),
        ("bound_a", Sphere),
        ("bound_b", Sphere),
    )


class Net(Struct):
    """The network that keeps frames a and b apart: where its slots and its weights are."""

    _fields_ = tuple((name, I32) for name in ("a", "b", "first", "count", "weights"))


class ArmModel(Struct):
    """The parts of a robot's fit that its planned joints move."""

    _fields_ = (
        ("arm", POINTER(Arm)),
        ("spheres", POINTER(Sphere)),
        ("sphere_count", I64),
        ("clusters", POINTER(Cluster)),
        ("cluster_count", I64),
        ("rules", POINTER(Rule)),
        ("rule_count", I64),
        ("couples", POINTER(I32)),
        ("nets", POINTER(Net)),
        ("net_count", I64),
        ("slots", POINTER(I32)),
        ("weights", POINTER(F32)),
        ("levers", POINTER(F64)),  # Per planned joint: strides moved per radian or metre.
        ("room", F64),
        ("span", F64),
    )

    @classmethod
    def of(cls, robot: Robot) -> "ArmModel":
        """Return a robot's model, fitting it if this is the robot's first use."""
        if (model := _models.get(robot)) is None:
            model = _models[robot] = _assemble(robot)
        return model


_models: weakref.WeakKeyDictionary[Robot, ArmModel] = weakref.WeakKeyDictionary()
_fits: weakref.WeakKeyDictionary[object, dict[str, Mapping]] = weakref.WeakKeyDictionary()


def _fitted(robot: Robot) -> Mapping[str, np.ndarray]:
    def fit() -> Mapping[str, np.ndarray]:
        from mlsbmp.collision.arm_fit import fit_arm  # Its imports take a second.

        return fit_arm(robot)

    known = _fits.setdefault(robot.skeleton, {})
    if robot.fingerprint not in known:
        known[robot.fingerprint] = cached("arm-proxy-1", robot.fingerprint, fit)
    return known[robot.fingerprint]


def _assemble(robot: Robot) -> ArmModel:
    fit, skeleton = _fitted(robot), robot.skeleton
    moves = functools.cache(lambda a, b: not skeleton.drivers(a, b).isdisjoint(robot.joint_names))

    def sphere(row: list[float]) -> Sphere:
        return Sphere(tuple(row[:3]), row[3])

    def rows(kind: str) -> zip:
        return zip(fit[f"{kind}s"].tolist(), fit[f"{kind}_bounds"].tolist(), strict=True)

    # The tip comes first, as it is the likeliest to hit.
    clusters = [Cluster(*c, sphere(bound)) for c, bound in rows("cluster") if moves(c[0], 0)][::-1]
    rules = [Rule(*r, sphere(b[:4]), sphere(b[4:])) for r, b in rows("rule") if moves(*r[:2])]
    nets = [Net(*net) for net in fit["nets"].tolist() if moves(*net[:2])]
    levers = [skeleton.lever(joint) / (_STRIDE * skeleton.span) for joint in robot.joint_names]
    return ArmModel(
        arm=ctypes.pointer(robot.arm),
        spheres=table(Sphere, [sphere(row) for row in fit["spheres"].tolist()]),
        sphere_count=len(fit["spheres"]),
        clusters=table(Cluster, clusters),
        cluster_count=len(clusters),
        rules=table(Rule, rules),
        rule_count=len(rules),
        couples=table(I32, fit["couples"].ravel().tolist()),
        nets=table(Net, nets),
        net_count=len(nets),
        slots=table(I32, fit["slots"].ravel().tolist()),
        weights=table(F32, fit["weights"].ravel().tolist()),
        levers=table(F64, levers),
        room=_ROOM * skeleton.span,
        span=skeleton.span,
    )
