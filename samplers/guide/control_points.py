"""The points on a limb at which the guide senses and acts, chosen alike on any robot."""

import ctypes
import weakref
from typing import NamedTuple

import numpy as np

from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.tables import Cluster, PairNet, PairRule
from mlsbmp.geometry import poses
from mlsbmp.native.structs import F64, I64, POINTER, Struct, table
from mlsbmp.protocols import Array
from mlsbmp.robots import sampling
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.robot import Robot

POINTS = 6
"""The hand's tip and its two sides, the wrist, the forearm and the elbow."""
TIP, WRIST, FOREARM = 0, 3, 4

_BEHIND_TIP = (0.25, 0.42, 0.62)  # The last three points, as shares of the limb's length.
_SLIDE = 0.35  # A slide by this share of that length counts as a radian.


class ControlPoint(Struct):
    """A point in one of a robot's frames, and how thick the robot is around it."""

    _fields_ = (("frame", I64), ("centre", F64 * 3), ("radius", F64))


class GuidedLimb(Struct):
    """A limb's control points and its ``count`` planned joints."""

    _fields_ = (
        ("points", ControlPoint * POINTS),
        ("shoulder", I64),  # The frame from which the limb reaches out.
        ("length", F64),  # From there to the tip, along the links.
        ("count", I64),
        ("joints", POINTER(I64)),  # Their columns in a state.
        ("units", POINTER(F64)),  # For each, the change that counts as a radian.
        ("model", POINTER(ArmModel)),  # The parts of the robot's proxy that these joints move.
    )


class PlacedSpheres(NamedTuple):
    """The spheres of a robot's proxy that its planned joints move.

    Attributes:
        frames: The (k,) frames that they are in.
        centres: Their (k, 3) centres in those.
        radii: Their (k,) radii.
    """

    frames: np.ndarray
    centres: Array
    radii: Array

    @classmethod
    def of(cls, model: ArmModel) -> "PlacedSpheres":
        rows = [
            (cluster.frame, *sphere.centre, sphere.radius)
            for cluster in model.clusters[: model.cluster_count]
            for sphere in model.spheres[cluster.first : cluster.first + cluster.count]
        ]
        columns = np.reshape(rows, (-1, 5))
        return cls(columns[:, 0].astype(int), columns[:, 1:4], columns[:, 4])

    def at(self, placed: Array) -> Array:
        """Return the (k, 3) centres in frame 0, given one state's ``sampling.placed_frames``."""
        frames = placed[self.frames, :12].reshape(-1, 3, 4)
        return np.einsum("kij,kj->ki", frames[..., :3], self.centres) + frames[..., 3]


def guided_limbs(robot: Robot, margin: float = 0.0) -> ctypes.Array:
    """Return a ``GuidedLimb`` for each limb that has a body. Other held values give the same."""
    known = _limbs.setdefault(robot := robot.template, {})
    if (limbs := known.get(margin)) is None:
        if len(known) > _MOST_MARGINS:
            known.clear()
        model = ArmModel.of(robot, margin)
        found = (_guided_limb(robot, model, limb.frames) for limb in limbs_of(robot))
        limbs = known[margin] = table(GuidedLimb, [limb for limb in found if limb])
    return limbs


_limbs: weakref.WeakKeyDictionary[Robot, dict[float, ctypes.Array]] = weakref.WeakKeyDictionary()
_MOST_MARGINS = 16


def _guided_limb(robot: Robot, model: ArmModel, chain: list[int]) -> GuidedLimb | None:
    skeleton, frames, spheres = robot.skeleton, robot.arm.frames, PlacedSpheres.of(model)
    placed = sampling.placed_frames(robot.arm, robot.bounds.mean(axis=1)[None])[0]
    frame_poses, centres = placed[:, :12].reshape(-1, 3, 4), spheres.at(placed)
    turning = [f for f in chain if not frames[f].sliding]
    shoulder = turning[1] if len(turning) > 3 else chain[0]
    outer = chain[chain.index(shoulder) :]
    origins = frame_poses[outer, :, 3]
    marks = np.append(0.0, np.linalg.norm(np.diff(origins, axis=0), axis=1).cumsum())
    # For each sphere, the outermost joint that carries it, and its way along the links.
    carried = [[f in skeleton.between(frame, 0) for f in outer] for frame in spheres.frames]
    carriers = np.reshape(carried, (-1, len(outer))).sum(axis=1) - 1
    if not len(on_limb := np.flatnonzero(carriers >= 0)):
        return None
    along = marks[carriers] + np.linalg.norm(centres - origins[carriers], axis=1)
    hand = np.flatnonzero(carriers == carriers.max())
    length = float((along + spheres.radii)[hand].max())

    def point(members: np.ndarray) -> ControlPoint:
        frame = spheres.frames[members[carriers[members].argmax()]]
        pose, middle = frame_poses[frame], centres[members].mean(axis=0)
        centre = pose[:, :3].T @ (middle - pose[:, 3])
        return ControlPoint(frame, tuple(centre), spheres.radii[members].max())

    def around(mark: float) -> np.ndarray:
        gaps = np.abs(along[on_limb] - mark)
        near = on_limb[gaps <= gaps.min() + 0.02 * length]
        return near[carriers[near] == np.bincount(carriers[near]).argmax()]

    in_hand = poses.apply(np.linalg.inv(np.vstack([frame_poses[outer[-1]], [0, 0, 0, 1]])), centres)
    across, depth = in_hand[hand, :2], np.abs(in_hand[hand, 2]) + spheres.radii[hand]
    widths = np.linalg.norm(across[:, None] - across, axis=2) + spheres.radii[hand]
    sides = np.unravel_index((widths + widths.T).argmax(), widths.shape)
    groups = [hand[depth >= depth.max() - 0.015 * length], *(hand[[side]] for side in sides)]
    groups += [around(length * (1 - share)) for share in _BEHIND_TIP]
    joints = {frames[f].variable: _SLIDE * length if frames[f].sliding else 1.0 for f in chain}
    return GuidedLimb(
        tuple(map(point, groups)),
        shoulder,
        length,
        len(joints),
        table(I64, [*joints]),
        table(F64, [*joints.values()]),
        ctypes.pointer(_moved_by(robot, model, [*joints])),
    )


def _moved_by(robot: Robot, model: ArmModel, joints: list[int]) -> ArmModel:
    """Return the parts of a proxy that some of the planned joints move."""
    names, part = {robot.joint_names[k] for k in joints}, model.copy()

    def moves(a: int, b: int) -> bool:
        return not names.isdisjoint(robot.skeleton.drivers(a, b))

    groups = [group for group in model.groups[: model.group_count] if moves(group.frame, 0)]
    rules = [rule for rule in model.rules[: model.rule_count] if moves(rule.a, rule.b)]
    nets = [net for net in model.nets[: model.net_count] if moves(net.a, net.b)]
    part.groups, part.group_count = table(Cluster, groups), len(groups)
    part.rules, part.rule_count = table(PairRule, rules), len(rules)
    part.nets, part.net_count = table(PairNet, nets), len(nets)
    return part
