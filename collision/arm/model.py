"""The fitted proxy of one robot, as tables for compiled code."""

import ctypes
import functools
import weakref
from collections.abc import Mapping
from itertools import combinations, groupby, product

import numpy as np

from mlsbmp.collision.arm.pair_net import SIGHT
from mlsbmp.collision.arm.pair_rules import gaps_between, margins_between, under_heads
from mlsbmp.collision.arm.tables import Cluster, PairNet, PairRule, Sphere, sphere_around
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.cache import cached
from mlsbmp.models.file import digest
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Struct, table
from mlsbmp.robots import sampling
from mlsbmp.robots.kinematics import Arm
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import placed_from
from mlsbmp.robots.spacing import spacing_states

_STRIDE = 0.05  # Between the states of an edge. This and the next two are shares of the span.
_ROOM = 0.002  # The room that a sphere is given at a start or goal that it would block.
_NET_ERROR = 0.0015  # Added to a network's margin, as a shortened path finds where it errs.
_NET_STRIDE = 0.125  # Radians. What a network tells apart is finer than its joints' levers suggest.
_MOST_MARGINS = 16  # A robot's models are remembered for so many margins.


class ArmModel(Struct):
    """The parts of a robot's fit that its planned joints move."""

    _fields_ = (
        ("arm", POINTER(Arm)),
        ("spheres", POINTER(Sphere)),
        ("sphere_count", I64),
        ("clusters", POINTER(Cluster)),
        ("cluster_count", I64),
        ("groups", POINTER(Cluster)),
        ("group_count", I64),
        ("rules", POINTER(PairRule)),
        ("rule_count", I64),
        ("couples", POINTER(I32)),
        ("couple_count", I64),
        ("nets", POINTER(PairNet)),
        ("net_count", I64),
        ("slots", POINTER(I32)),
        ("weights", POINTER(F32)),
        ("levers", POINTER(F64)),  # Per planned joint: strides moved per radian or metre.
        ("room", F64),
        ("span", F64),
    )

    @classmethod
    def of(cls, robot: Robot, margin: float = 0.0) -> "ArmModel":
        """Return a robot's model for a margin, fitting it if this is the robot's first use."""
        if (known := _models.get(robot)) is None or len(known) > _MOST_MARGINS:
            known = _models[robot] = {}
        if (model := known.get(margin)) is None:
            # What a margin between links means depends on the held values.
            if robot.template is robot or (margin and robot.moving_pairs):
                model = _assemble(robot, margin)
            else:
                model = cls.preferring(robot, margin)
            known[margin] = model
        return model

    @classmethod
    def preferring(cls, robot: Robot, clearance: float) -> "ArmModel":
        """Return a model for a clearance that need not be kept, whatever the held values are."""
        model = cls.of(robot.template, clearance)
        if robot.template is not robot:
            (model := model.copy()).arm = ctypes.pointer(robot.arm)
        return model


_models: weakref.WeakKeyDictionary[Robot, dict[float, ArmModel]] = weakref.WeakKeyDictionary()
_fits: weakref.WeakKeyDictionary[object, dict[str, Mapping]] = weakref.WeakKeyDictionary()


def _fitted(robot: Robot) -> Mapping[str, np.ndarray]:
    """Return a robot's fit: from memory, from the cache on disk, or by fitting it."""

    def fit() -> Mapping[str, np.ndarray]:
        from mlsbmp.collision.arm.fit import fit_arm

        return fit_arm(robot)

    known = _fits.setdefault(robot.skeleton, {})
    if robot.fingerprint not in known:
        known[robot.fingerprint] = cached("arm-proxy-4", robot.fingerprint, fit)
    return known[robot.fingerprint]


def _assemble(robot: Robot, margin: float) -> ArmModel:
    """Return the parts of the fit that the planned joints move, with any loads and a margin."""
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
    rules = [PairRule(*r, sphere(b[:4]), sphere(b[4:])) for r, b in rows("rule") if matters(*r[:2])]
    nets = [PairNet(*net) for net in fit["nets"].tolist() if matters(*net[:2])]

    def add_rule(first: Cluster, second: Cluster, margin: float) -> None:
        ends, count = (first.frame, second.frame), first.count * second.count
        rules.append(PairRule(*ends, len(couples), count, first.bound, second.bound, margin))
        couples.extend(product(*(range(c.first, c.first + c.count) for c in (first, second))))

    spaced = margins_between(robot, margin, kinds)
    for rule in rules:
        rule.margin = spaced[frozenset((rule.a, rule.b))].of_spheres
    for net in nets:
        wanted = spaced[frozenset((net.a, net.b))].of_net + min(margin, _NET_ERROR * base.span)
        net.margin = min(wanted, SIGHT * base.span)
    # Links that come within the margin without ever touching have no rule from the fit.
    ruled = {frozenset((fitted.a, fitted.b)) for fitted in (*rules, *nets)}
    placed_frames = functools.cache(
        lambda: sampling.placed_frames(robot.arm, spacing_states(robot))
    )
    for (a, first), (b, second) in combinations(groups if margin else (), 2):
        if (kept := spaced[pair := frozenset((a, b))]).of_spheres and pair not in ruled:
            # Spheres that stick out could overlap at every state, and so block them all.
            gaps = gaps_between(first, second, np.array(spheres), placed_frames())
            if (room := np.quantile(gaps, kept.within)) > 0:
                add_rule(first, second, min(margin, room))
    for index in range(len(base.bodies), len(names)):
        body = skeleton.bodies[index]
        placed = body if frames[index] else placed_from(skeleton.anchor, body)
        for group in _load_spheres(placed, base.span):
            load = Cluster(frames[index], len(spheres), len(group) - 1, sphere(group[-1]), index)
            for kind, other in groups:
                pair = frozenset((kind, names[index]))
                if pair in apart and moves(other.frame, load.frame):
                    add_rule(other, load, spaced[pair].of_spheres)
            spheres += group[:-1]
            groups.append((names[index], load))
    rules = under_heads(robot, rules)
    # The tip comes first, as it is the likeliest to hit.
    clusters = [cluster for _, cluster in groups if moves(cluster.frame, 0)][::-1]
    in_nets = {joint for net in nets for joint in skeleton.drivers(net.a, net.b)}
    levers = [
        max(skeleton.lever(joint) / (_STRIDE * base.span), (joint in in_nets) / _NET_STRIDE)
        for joint in robot.joint_names
    ]
    return ArmModel(
        arm=ctypes.pointer(robot.arm),
        spheres=table(Sphere, [sphere(row) for row in spheres]),
        sphere_count=len(spheres),
        clusters=table(Cluster, clusters),
        cluster_count=len(clusters),
        groups=table(Cluster, around := _grouped(clusters, spheres)),
        group_count=len(around),
        rules=table(PairRule, rules),
        rule_count=len(rules),
        couples=table(I32, [index for couple in couples for index in couple]),
        couple_count=len(couples),
        nets=table(PairNet, nets),
        net_count=len(nets),
        slots=table(I32, fit["slots"].ravel().tolist()),
        weights=table(F32, fit["weights"].ravel().tolist()),
        levers=table(F64, levers),
        room=_ROOM * base.span,
        span=base.span,
    )


def _grouped(clusters: list[Cluster], spheres: list[list[float]]) -> list[Cluster]:
    """Return a group for each run of clusters that belong to one link or load."""
    groups, first = [], 0
    for (frame, column), run in groupby(clusters, lambda cluster: (cluster.frame, cluster.column)):
        members = [spheres[cluster.first : cluster.first + cluster.count] for cluster in run]
        groups.append(
            Cluster(frame, first, len(members), sphere_around(np.concatenate(members)), column)
        )
        first += len(members)
    return groups


def _load_spheres(body: Body, span: float) -> list[list[list[float]]]:
    """Return a load's clusters of spheres in its link's frame, each followed by its bound."""

    def fit() -> Mapping[str, np.ndarray]:
        from mlsbmp.collision.arm.fit import fit_load

        return fit_load(body.shape, span)

    # They belong to the shape, so that they serve for every way to hold it.
    found = cached("load-proxy-3", digest(body.shape.fingerprint, span), fit)
    spheres = np.column_stack([poses.apply(body.pose, found["rows"][:, :3]), found["rows"][:, 3]])
    return [group.tolist() for group in np.split(spheres, found["ends"][:-1])]
