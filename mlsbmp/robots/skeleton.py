"""A URDF reduced to rigid frames, and its tables for compiled code."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body
from mlsbmp.geometry.solids import Solid
from mlsbmp.models.file import digest
from mlsbmp.native.structs import I32, table
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import Arm, JointFrame
from mlsbmp.robots.urdf import Urdf
from mlsbmp.robots.urdf_joints import Joint, Range, without_huge

BodyPair = tuple[int, int]

WIDE = 25.0
"""A joint with a range of more radians or metres than this is searched only around a query's ends.
A slide that travels farther, or is a base's, is *long*: its travel adds nothing to the size."""

_CENTRES_APART = 8.0  # Metres. A base counts its position from the nearest multiple of this.


class Skeleton:
    """One frame for the root and one for each moving joint, with the bodies that they carry.

    Attributes:
        joints: The moving joints; frame f > 0 belongs to ``joints[f - 1]``.
        limits: The limits of each independent joint, within those of its mimics.
        ranges: ``limits`` within the soft limits. Plans keep to these; models cover ``limits``.
        parents: Each frame's parent.
        frame_of: Each link's frame.
        inside: Each link's pose in its frame.
        bodies: The collision bodies, each with its pose in its frame.
        solids: The bodies for compiled code. Those of frame 0 are placed from the ``anchor``.
        anchor: The point of the root's frame that compiled code takes for its origin, so that
            single precision serves a base that is far from the root. Otherwise it is zero.
        span: The farthest that any moving body gets from the first joint, in metres.
        size: The farthest that any moving body gets from the anchor, in metres.
        roams: Whether it has a long slide, which may take it anywhere.
        base_axes: The directions of the first joints, as far as they are long slides that move the
            whole robot as one, in the root's frame.
        fingerprint: A digest of the kinematics and the geometry.
    """

    def __init__(self, urdf: Urdf) -> None:
        self.urdf = urdf
        self.joints = [joint for joint in urdf.joints if joint.kind != "fixed"]
        self.limits = _driver_ranges(self.joints)
        self.ranges = _within_soft_limits(self.limits, self.joints)
        self.parents, self._origins = [0], [np.eye(4)]
        self.frame_of, inside = {urdf.root: 0}, {urdf.root: np.eye(4)}
        for joint in urdf.joints:
            frame, pose = self.frame_of[joint.parent], inside[joint.parent] @ joint.origin
            if joint.kind != "fixed":
                turn = poses.with_z_along(joint.axis)
                self.parents.append(frame)
                self._origins.append(pose @ turn)
                frame, pose = len(self.parents) - 1, turn.T
            self.frame_of[joint.child], inside[joint.child] = frame, pose
        self.inside = inside
        self._depth = max(len(self.between(f, 0)) for f in range(len(self.parents)))
        self.bodies = [replace(body, pose=inside[body.name] @ body.pose) for body in urdf.bodies]
        self.body_frames = [self.frame_of[body.name] for body in self.bodies]
        self.fingerprint = digest(
            self.parents,
            np.array(self._origins).round(9) + 0.0,
            [(j.name, j.kind, j.limits, j.driver, j.multiplier, j.offset) for j in self.joints],
            [(b.name, self.frame_of[b.name], b.fingerprint) for b in self.bodies],
            np.array([body.pose for body in self.bodies]).round(9) + 0.0,
        )
        self._measure()

    def _measure(self) -> None:
        """Choose the anchor, place the first frames and the solids from it, and find the sizes."""
        travels = [0.0, *map(self._travel, self.joints)]
        drives = [False, *(j.kind == "prismatic" and bool(j.part_of) for j in self.joints)]
        self._long = [
            travel > WIDE or of_base for travel, of_base in zip(travels, drives, strict=True)
        ]
        self.roams = any(self._long)
        self._travels = [
            0.0 if long else travel for travel, long in zip(travels, self._long, strict=True)
        ]
        solids = [body.solid(f) for body, f in zip(self.bodies, self.body_frames, strict=True)]
        moving = [solid for solid in solids if solid.frame] or solids

        def chain(solid: Solid) -> list[float]:
            lengths = (self._length(f) for f in self.between(solid.frame, 0))
            return [math.hypot(*solid.centre) + solid.radius, *lengths]

        span = max(sum(chain(solid)[:-1]) for solid in moving)
        firsts = [self._origins[f] for f in range(1, len(travels)) if not self.parents[f]]
        base = np.mean([origin[:3, 3] for origin in firsts or [np.eye(4)]], axis=0)
        self.anchor = base if np.linalg.norm(base) > 2 * span > 0 else np.zeros(3)
        for origin in firsts:
            origin[:3, 3] -= self.anchor
        for k, body in enumerate(self.bodies):
            if not self.body_frames[k]:
                solids[k] = solid = placed_from(self.anchor, body).solid()
                # Its sphere is in single precision, and may be larger than the slack allows for.
                solid.radius += 1e-6 * (math.hypot(*solid.centre) + solid.radius)
        self.solids = table(Solid, solids)
        self.size = max(sum(chain(solid)) for solid in moving) or 1e-3
        self.span = span or self.size
        self.base_axes: list[Array] = []
        turn = np.eye(3)
        for f, joint in enumerate(self.joints, start=1):
            carries_all = f <= min(self.body_frames) and self.parents[1:].count(f - 1) == 1
            if not (self._long[f] and carries_all and joint.driver == joint.name):
                break
            self.base_axes.append((turn := turn @ self._origins[f][:3, :3])[:, 2])

    def _travel(self, joint: Joint) -> float:
        """Return the farthest that a joint slides from its origin."""
        if joint.kind != "prismatic":
            return 0.0
        ends = self.limits[joint.driver] if joint.multiplier else (0.0,)
        return max(abs(joint.multiplier * end + joint.offset) for end in ends)

    def _length(self, frame: int) -> float:
        """Return the farthest that a frame gets from its parent, without a long slide."""
        return math.hypot(*self._origins[frame][:3, 3]) + self._travels[frame]

    def on_base(self, base: Sequence[Joint]) -> "Skeleton":
        """Return it under the parts of its virtual joint. It is the same skeleton each time."""
        if "_on_base" not in (kept := vars(self)):
            kept["_on_base"] = Skeleton(self.urdf.on_base(base))
        return kept["_on_base"]

    @functools.cached_property
    def base_joints(self) -> frozenset[str]:
        """The parts of planar and floating joints; with ``base_axes``, all up to the first body."""
        first = max(min(self.body_frames), len(self.base_axes)) if self.base_axes else 0
        return frozenset(j.name for k, j in enumerate(self.joints) if j.part_of or k < first)

    def centres(self, values: Mapping[str, float]) -> dict[str, float]:
        """Return round values for those slides of the base that some values put far from zero."""
        names = (joint.name for joint in self.joints[: len(self.base_axes)])
        steps = {name: round(values.get(name, 0.0) / _CENTRES_APART) for name in names}
        return {name: step * _CENTRES_APART for name, step in steps.items() if step}

    def __reduce__(self) -> tuple:
        return Skeleton, (self.urdf,)

    def between(self, a: int, b: int) -> list[int]:
        """Return the frames whose joints lie between two frames."""
        frames = []
        while a != b:
            frames.append(max(a, b))
            a, b = min(a, b), self.parents[max(a, b)]
        return frames

    def drivers(self, a: int, b: int) -> set[str]:
        """Return the independent joints that move one frame relative to another."""
        return {self.joints[f - 1].driver for f in self.between(a, b)}

    def lever(self, joint: str) -> float:
        """Bound roughly how far a body moves when an independent joint changes by one unit."""
        longest = 0.0
        for solid in self.solids:
            reach = math.hypot(*solid.centre) + solid.radius
            for f in self.between(solid.frame, 0):
                if (moved := self.joints[f - 1]).driver == joint:
                    arm = 1.0 if moved.kind == "prismatic" else reach
                    longest = max(longest, abs(moved.multiplier) * arm)
                reach += self._length(f)
        return longest

    def period(self, joint: str) -> float:
        """Return the change of an independent joint that turns all its joints once or more.

        It is exactly 2 pi if that changes no pose, and infinite if the joint makes anything slide.
        """
        driven = [j for j in self.joints if j.driver == joint and j.multiplier]
        if any(j.kind == "prismatic" for j in driven):
            return math.inf
        gears = [abs(j.multiplier) for j in driven]
        whole = all(abs(gear - round(gear)) < 1e-12 for gear in gears)
        return 2 * math.pi if whole else 2 * math.pi / min(*gears, 0.5)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Return uniform (count, len(limits)) values of all independent joints."""
        lower, upper = self.bounds(list(self.limits)).T
        return rng.uniform(lower, upper, (count, len(self.limits)))

    def bounds(self, joints: Sequence[str]) -> Array:
        """Return (d, 2) limits, with one turn for a continuous joint."""
        return finite_bounds(np.array([self.limits[name] for name in joints]))

    def arm(
        self, planned: Sequence[str], values: Mapping[str, float], pairs: Sequence[BodyPair]
    ) -> Arm:
        """Return the robot for compiled code.

        Args:
            planned: The names of the planned joints.
            values: The value of each other independent joint. A planned slide of the base may have
                one too, near which single precision then serves best.
            pairs: The pairs of bodies to check against each other.
        """
        frames = [JointFrame()]
        for f, joint in enumerate(self.joints, start=1):
            frame = JointFrame(tuple(self._origins[f][:3].T.ravel()), self.parents[f])
            frame.sliding, frame.length = joint.kind == "prismatic", self._length(f)
            if joint.driver in planned:
                frame.variable, frame.long = planned.index(joint.driver), self._long[f]
                frame.multiplier, frame.offset = joint.multiplier, joint.offset
            frames.append(frame)
        moves = [not self.drivers(f, 0).isdisjoint(planned) for f in self.body_frames]
        arm = Arm(
            frames=table(JointFrame, frames),
            frame_count=len(frames),
            solids=self.solids,
            solid_count=len(self.bodies),
            moves=table(I32, moves),
            pairs=table(I32, [body for pair in pairs for body in pair]),
            pair_count=len(pairs),
            dimension=len(planned),
            size=self.size,
            long_count=sum(frame.long for frame in frames),
        )
        return self.holding(arm, values)

    def holding(self, arm: Arm, values: Mapping[str, float]) -> Arm:
        """Return a copy of the result of ``arm``, with other ``values``."""
        other, held_beyond, anchor = arm.copy(), 0.0, self.anchor
        other.frames = frames = table(JointFrame, arm.frames[: arm.frame_count])
        centres = self.centres(values) if self.base_axes else {}
        for f, axis in enumerate(self.base_axes, start=1):
            frames[f].centre = centre = centres.get(self.joints[f - 1].name, 0.0)
            anchor = anchor + centre * axis
        other.anchor = (*anchor.tolist(),)
        for f, joint in enumerate(self.joints, start=1):
            if (value := values.get(joint.driver)) is not None and not frames[f].multiplier:
                (frame := frames[f]).offset = joint.multiplier * value + joint.offset
                if frame.sliding:  # It may be a long slide, or be held past its limits.
                    beyond = max(abs(frame.offset - frame.centre) - self._travels[f], 0.0)
                    frame.length = self._length(f) + beyond
                    held_beyond += beyond
        # Each joint adds an error of under 5e-7 rad, on a lever of at most the robot's size.
        other.slack = 1e-6 * (self._depth + 1) * (self.size + held_beyond)
        return other


def placed_from(anchor: Any, body: Body) -> Body:
    """Return a body that is given in the root's frame, as placed from a point of that frame."""
    pose = body.pose.copy()
    pose[:3, 3] -= anchor
    return replace(body, pose=pose)


def finite_bounds(limits: Array) -> Array:
    """Return (d, 2) limits with each infinite end replaced by a finite one.

    The replacement leaves at least one whole turn, which is -pi to pi for a joint without limits.
    """
    lower, upper = limits.T
    nearest = np.clip(0.0, lower + np.pi, upper - np.pi)
    return np.where(np.isfinite(limits), limits, nearest[:, None] + [-np.pi, np.pi])


def _driver_ranges(joints: Sequence[Joint]) -> dict[str, Range]:
    """Return each independent joint's range within its <limit> and those of its mimics."""
    ranges = {j.name: without_huge(j.limits) for j in joints if j.driver == j.name}
    for joint in joints:
        lower, upper = joint.narrowing(ranges[joint.driver], without_huge(joint.limits))
        # A mimic's limits that leave no range are a slip of the sign, as in many grippers.
        if lower + 1e-6 < upper:
            ranges[joint.driver] = lower, upper
    return ranges


def _within_soft_limits(limits: Mapping[str, Range], joints: Sequence[Joint]) -> dict[str, Range]:
    """Return the independent joints' limits, narrowed by the soft limits of all joints."""
    ranges = dict(limits)
    for joint in joints:
        lower, upper = joint.narrowing(ranges[joint.driver], joint.soft_limits)
        # A mimic's soft limits that leave no range are a slip of the sign. An independent joint's
        # may lock it; where they leave it no value at all, ``Choice`` refuses to plan it.
        least = 0.0 if joint.driver == joint.name else 1e-6
        if joint.soft_limits[0] <= joint.soft_limits[1] and lower + least <= upper:
            ranges[joint.driver] = lower, upper
    return ranges
