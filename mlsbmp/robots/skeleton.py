"""A URDF reduced to rigid frames, and its tables for compiled code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlsbmp.geometry import poses
from mlsbmp.geometry.solids import Solid
from mlsbmp.models.file import digest
from mlsbmp.native.structs import I32, table
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import Arm, Frame
from mlsbmp.robots.urdf import Urdf
from mlsbmp.robots.urdf_joints import Joint, Range

BodyPair = tuple[int, int]


class Skeleton:
    """One frame for the root and one for each moving joint, with the bodies that they carry.

    Attributes:
        joints: The moving joints; frame f > 0 belongs to ``joints[f - 1]``.
        limits: The limits of each independent joint, within those of its mimics.
        ranges: The same within the soft limits too. Fits cover ``limits``; plans keep to these.
        parents: Each frame's parent.
        frame_of: Each link's frame.
        inside: Each link's pose in that frame.
        bodies: The collision bodies, each with its pose in its frame.
        size: The farthest that any body gets from the root, in metres.
        span: The same from the first joint, so that a pedestal does not count.
        fingerprint: Changes with the kinematics and the geometry.
    """

    def __init__(self, urdf: Urdf) -> None:
        self.urdf = urdf
        self.joints = [joint for joint in urdf.joints if joint.kind != "fixed"]
        self.limits = _driver_ranges(self.joints)
        self.ranges = _within_soft_limits(self.limits, self.joints)
        self.parents, self._origins, self._lengths = [0], [np.eye(4)], [0.0]
        self.frame_of, inside = {urdf.root: 0}, {urdf.root: np.eye(4)}
        for joint in urdf.joints:
            frame, pose = self.frame_of[joint.parent], inside[joint.parent] @ joint.origin
            if joint.kind != "fixed":
                turn = poses.with_z_along(joint.axis)
                travel = 0.0
                if joint.kind == "prismatic":
                    ends = self.limits[joint.driver]
                    travel = max(abs(joint.multiplier * end + joint.offset) for end in ends)
                self.parents.append(frame)
                self._origins.append(pose @ turn)
                self._lengths.append(float(np.linalg.norm(pose[:3, 3])) + travel)
                frame, pose = len(self.parents) - 1, turn.T
            self.frame_of[joint.child], inside[joint.child] = frame, pose
        self.inside = inside
        self.bodies = [replace(body, pose=inside[body.name] @ body.pose) for body in urdf.bodies]
        self.body_frames = [self.frame_of[body.name] for body in self.bodies]
        self.solids = table(Solid, [b.solid(self.frame_of[b.name]) for b in self.bodies])
        chains = [
            [
                math.hypot(*s.centre) + s.radius,
                *(self._lengths[f] for f in self.between(s.frame, 0)),
            ]
            for s in self.solids
        ]
        self.size = max(map(sum, chains))
        self.span = max(sum(chain[:-1]) for chain in chains) or self.size
        self.fingerprint = digest(
            self.parents,
            np.array(self._origins).round(9) + 0.0,
            [(j.name, j.kind, j.limits, j.driver, j.multiplier, j.offset) for j in self.joints],
            [(b.name, self.frame_of[b.name], b.shape.fingerprint) for b in self.bodies],
            np.array([body.pose for body in self.bodies]).round(9) + 0.0,
        )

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
                if (own := self.joints[f - 1]).driver == joint:
                    arm = 1.0 if own.kind == "prismatic" else reach
                    longest = max(longest, abs(own.multiplier) * arm)
                reach += self._lengths[f]
        return longest

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Return uniform (count, len(limits)) values of all independent joints."""
        lower, upper = self.bounds(list(self.limits)).T
        return rng.uniform(lower, upper, (count, len(self.limits)))

    def bounds(self, joints: Sequence[str]) -> Array:
        """Return (d, 2) limits, with one turn for a continuous joint."""
        return finite_bounds(np.array([self.limits[name] for name in joints]))

    def arm(
        self, planned: Sequence[str], held: Mapping[str, float], pairs: Sequence[BodyPair]
    ) -> Arm:
        """Return the tables for some planned joints, with the other joints at held values."""
        frames = [Frame()]
        for f, joint in enumerate(self.joints, start=1):
            frame = Frame(tuple(self._origins[f][:3].T.ravel()), self.parents[f])
            frame.sliding, frame.length = joint.kind == "prismatic", self._lengths[f]
            if joint.driver in planned:
                frame.variable = planned.index(joint.driver)
                frame.multiplier, frame.offset = joint.multiplier, joint.offset
            else:
                frame.offset = joint.multiplier * held[joint.driver] + joint.offset
                if frame.sliding:  # It may be held past its limits.
                    at_zero = float(np.linalg.norm(self._origins[f][:3, 3]))
                    frame.length = max(frame.length, at_zero + abs(frame.offset))
            frames.append(frame)
        depth = max(len(self.between(f, 0)) for f in range(len(frames)))
        moves = [not self.drivers(f, 0).isdisjoint(planned) for f in self.body_frames]
        return Arm(
            frames=table(Frame, frames),
            frame_count=len(frames),
            solids=self.solids,
            solid_count=len(self.bodies),
            moves=table(I32, moves),
            pairs=table(I32, [body for pair in pairs for body in pair]),
            pair_count=len(pairs),
            dimension=len(planned),
            size=self.size,
            # Each joint adds an error of under 5e-7 rad, on a lever of at most the robot's size.
            slack=1e-6 * (depth + 1) * self.size,
        )


def finite_bounds(limits: Array) -> Array:
    """Return (d, 2) limits with a stand-in for each that is infinite: one turn, about 0 if free."""
    lower, upper = limits.T
    nearest = np.clip(0.0, lower + np.pi, upper - np.pi)
    return np.where(np.isfinite(limits), limits, nearest[:, None] + [-np.pi, np.pi])


def _driver_ranges(joints: Sequence[Joint]) -> dict[str, Range]:
    """Return each independent joint's range within its <limit> and those of its mimics."""
    ranges = {joint.name: joint.limits for joint in joints if joint.driver == joint.name}
    for joint in joints:
        lower, upper = joint.narrowing(ranges[joint.driver], joint.limits)
        # A mimic's limits that leave no range are a slip of the sign, as in many grippers.
        if lower + 1e-6 < upper:
            ranges[joint.driver] = lower, upper
    return ranges


def _within_soft_limits(limits: Mapping[str, Range], joints: Sequence[Joint]) -> dict[str, Range]:
    ranges = dict(limits)
    for joint in joints:
        lower, upper = joint.narrowing(ranges[joint.driver], joint.soft_limits)
        # Soft limits that cross, or lie outside the hard ones, are a slip: no value meets them.
        # A joint may be locked by its own, but not by its mimic's.
        least = 0.0 if joint.driver == joint.name else 1e-6
        if joint.soft_limits[0] <= joint.soft_limits[1] and lower + least <= upper:
            ranges[joint.driver] = lower, upper
    return ranges
