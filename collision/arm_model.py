"""The fitted proxy of one robot, as tables for compiled code."""

import ctypes
import functools
import weakref
from collections.abc import Mapping
from itertools import product

import numpy as np

from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.cache import cached
from mlsbmp.models.file import digest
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

    _fields_ = (
        *((name, I32) for name in ("frame", "first", "count")),
        ("bound", Sphere),
        ("column", I32),  # In the table of what may touch an obstacle.
    )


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
    fit, skeleton, base = _fitted(robot.origin), robot.skeleton, robot.model
    moves = functools.cache(lambda a, b: not skeleton.drivers(a, b).isdisjoint(robot.joint_names))
    frames, names = skeleton.body_frames, [body.name for body in skeleton.bodies]
    # Links that must not touch, by their frames; a load goes by its name instead.
    kinds = [*base.body_frames, *names[len(base.bodies) :]]
    apart = {frozenset((kinds[a], kinds[b])) for a, b in robot.body_pairs}

    def sphere(row: list[float]) -> Sphere:
        return Sphere(tuple(row[:3]), row[3])

    def rows(kind: str) -> zip:
        return zip(fit[f"{kind}s"].tolist(), fit[f"{kind}_bounds"].tolist(), strict=True)

    def matters(a: int, b: int) -> bool:
        return moves(a, b) and frozenset((a, b)) in apart

    spheres, couples = fit["spheres"].tolist(), fit["couples"].tolist()
    groups = [(c[0], Cluster(*c, sphere(b), len(names) + c[0])) for c, b in rows("cluster")]
    rules = [Rule(*r, sphere(b[:4]), sphere(b[4:])) for r, b in rows("rule") if matters(*r[:2])]
    nets = [Net(*net) for net in fit["nets"].tolist() if matters(*net[:2])]
    for index in range(len(base.bodies), len(names)):
        for own in _load_spheres(skeleton.bodies[index], base.span):
            load = Cluster(frames[index], len(spheres), len(own) - 1, sphere(own[-1]), index)
            for kind, other in groups:
                if frozenset((kind, names[index])) in apart and moves(other.frame, load.frame):
                    ends, count = (other.frame, load.frame), other.count * load.count
                    rules.append(Rule(*ends, len(couples), count, other.bound, load.bound))
                    couples += product(*(range(c.first, c.first + c.count) for c in (other, load)))
            spheres += own[:-1]
            groups.append((names[index], load))
    # The tip comes first, as it is the likeliest to hit.
    clusters = [cluster for _, cluster in groups if moves(cluster.frame, 0)][::-1]
    levers = [skeleton.lever(joint) / (_STRIDE * base.span) for joint in robot.joint_names]
    return ArmModel(
        arm=ctypes.pointer(robot.arm),
        spheres=table(Sphere, [sphere(row) for row in spheres]),
        sphere_count=len(spheres),
        clusters=table(Cluster, clusters),
        cluster_count=len(clusters),
        rules=table(Rule, rules),
        rule_count=len(rules),
        couples=table(I32, [index for couple in couples for index in couple]),
        nets=table(Net, nets),
        net_count=len(nets),
        slots=table(I32, fit["slots"].ravel().tolist()),
        weights=table(F32, fit["weights"].ravel().tolist()),
        levers=table(F64, levers),
        room=_ROOM * base.span,
        span=base.span,
    )


def _load_spheres(body: Body, span: float) -> list[list[list[float]]]:
    """Return clusters of spheres in the body's frame. The last of each holds the others."""

    def fit() -> Mapping[str, np.ndarray]:
        from mlsbmp.collision.arm_fit import fit_load

        return fit_load(body.shape, span)

    # They belong to the shape, so that they serve for every way to hold it.
    found = cached("load-proxy-1", digest(body.shape.fingerprint, span), fit)
    spheres = np.column_stack([poses.apply(body.pose, found["rows"][:, :3]), found["rows"][:, 3]])
    return [own.tolist() for own in np.split(spheres, found["ends"][:-1])]
