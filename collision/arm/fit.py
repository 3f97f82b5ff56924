"""Fitting the proxy to a robot: spheres for each frame, and a model for each pair of frames.

The pairs are learned from exact distances at random states of all the robot's joints, so one fit
serves every planning group. A pair that never comes close gets no model. The others get the few
pairs of spheres that explain their contacts or, where those would block too much, a network.
"""

import math
from collections import defaultdict

import numpy as np

from mlsbmp._support.progress import track
from mlsbmp.collision.arm.pair_net import SIGHT, fit_net
from mlsbmp.collision.arm.sphere_fit import around, clustered, fit_spheres
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Shape
from mlsbmp.geometry.solids import Solid
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.robots import sampling
from mlsbmp.robots.kinematics import JOINT, PLACED
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import Skeleton, placed_from

_STATES = 16_000
# As shares of the robot's span: how far spheres stick out, and what counts as a near miss.
_OVERSHOOT, _NEAR = 0.008, 0.004
_FALSE_ALARMS = 0.02  # The share of states that one pair's spheres may block wrongly.
_NET_JOINTS = 4  # A pair with more joints between its frames gets no network.
_REACH, _VAST = 2.0, 10.0  # In robot sizes: its reach with a load, and a body too large to fit.
_MOST_NEAR_MISSES = 1000  # The states from which the spheres for a pair of frames are chosen.


def fit_arm(robot: Robot) -> dict[str, np.ndarray]:
    """Return the arrays that ``ArmModel.of`` reads."""
    load(*sampling.KERNELS)
    skeleton, fit = robot.skeleton, _Fit(robot.skeleton)
    frames = sorted({skeleton.body_frames[body] for body in fit.bodies})
    for frame in track(frames, f"Fitting spheres to {robot.name}"):
        fit.add_spheres(frame)
    pairs = defaultdict(list)
    for pair in robot.body_pairs:
        a, b = sorted(skeleton.body_frames[body] for body in pair)
        if a != b and fit.bodies.keys() >= set(pair):
            pairs[a, b].append(pair)
    for a, b in track(sorted(pairs), f"Learning where {robot.name} touches itself"):
        fit.add_pair(a, b, pairs[a, b])
    return fit.arrays()


def fit_load(shape: Shape, span: float) -> dict[str, np.ndarray]:
    """Fit clusters of spheres to a load's shape, for a robot of some span.

    Returns:
        "rows", the (k, 4) spheres of each cluster and then its bounding sphere; and "ends", the row
        at which each cluster ends.
    """
    groups = [np.vstack([group, around(group)]) for group in _clusters(shape.triangles(), span)]
    return {"rows": np.concatenate(groups), "ends": np.cumsum([*map(len, groups)])}


def _clusters(triangles: Array, span: float) -> list[Array]:
    # Small links, such as fingers, are the ones that go near things.
    diagonal = np.linalg.norm(np.ptp(triangles, axis=(0, 1)))
    return clustered(fit_spheres(triangles, min(_OVERSHOOT * span, 0.08 * float(diagonal))))


class _Fit:
    """The tables of one robot's fit, as they are filled in."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.arm = skeleton.arm(list(skeleton.limits), {}, [])
        self.states = skeleton.sample(_STATES, np.random.default_rng(0))
        self.placed = sampling.placed_frames(self.arm, self.states)
        self.spheres, self.owners = np.empty((0, 4)), np.empty(0, dtype=int)
        self.rows: dict[str, list] = defaultdict(list)
        self.bodies = {
            k: body if solid.frame else placed_from(skeleton.anchor, body)
            for k, (body, solid) in enumerate(zip(skeleton.bodies, skeleton.solids, strict=True))
            if solid.frame or self._is_worth_spheres(solid)
        }

    def _is_worth_spheres(self, fixed: Solid) -> bool:
        """Say whether a fixed body gets spheres. A far or vast one would coarsen the base's."""
        size, away = self.skeleton.size, math.hypot(*fixed.centre) - fixed.radius
        return fixed.radius < _VAST * size and (away < _REACH * size or self.arm.long_count > 0)

    def add_spheres(self, frame: int) -> None:
        frames = self.skeleton.body_frames
        bodies = [body for k, body in self.bodies.items() if frames[k] == frame]
        triangles = np.concatenate([body.triangles() for body in bodies])
        for group in _clusters(triangles, self.skeleton.span):
            self.rows["clusters"].append((frame, len(self.spheres), len(group)))
            self.rows["cluster_bounds"].append(around(group))
            self.spheres = np.concatenate([self.spheres, group])
            self.owners = np.append(self.owners, [frame] * len(group))

    def add_pair(self, a: int, b: int, bodies: list[tuple[int, int]]) -> None:
        """Add the model for frames a and b, whose pairs of bodies are given, if they need one."""
        near = _NEAR * self.skeleton.span
        free = sampling.pair_distances(self.arm, self.states, bodies) > 0
        some = slice(_STATES // 8)  # Distances cost more than contacts.
        close = ~free
        close[some] = sampling.pair_distances(self.arm, self.states[some], bodies, near) < near
        if not close.any():
            return
        couples = self._choose_couples(a, b, np.flatnonzero(close)[:_MOST_NEAR_MISSES], near)
        blocked = (self._gaps(a, b, couples, np.arange(_STATES)[some]) < 0).any(axis=1)
        if np.mean(blocked & free[some]) > _FALSE_ALARMS:
            if free.all():
                return
            if free.any() and len(self.skeleton.drivers(a, b)) <= _NET_JOINTS:
                self._add_net(a, b, bodies, free)
                return
        self.rows["rules"].append((a, b, len(self.rows["couples"]), len(couples)))
        self.rows["rule_bounds"].append([around(self.spheres[np.unique(s)]) for s in couples.T])
        self.rows["couples"].extend(couples.tolist())

    def _gaps(self, a: int, b: int, couples: np.ndarray, states: np.ndarray) -> Array:
        """Return the (states, couples) gaps between spheres of two frames."""
        ends = [
            poses.apply(self.placed[states, f, :12].reshape(-1, 3, 4), self.spheres[indices, :3])
            for f, indices in zip((a, b), couples.T, strict=True)
        ]
        return np.linalg.norm(ends[0] - ends[1], axis=2) - self.spheres[couples, 3].sum(axis=1)

    def _choose_couples(self, a: int, b: int, states: np.ndarray, near: float) -> np.ndarray:
        """Choose few (k, 2) couples of spheres, of which one overlaps at each of some states."""
        first, second = (np.flatnonzero(self.owners == frame) for frame in (a, b))
        couples = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2)
        gaps = self._gaps(a, b, couples, states)
        # Where the spheres barely meet, only the nearest couples will do.
        explains, chosen = gaps <= np.maximum(gaps.min(axis=1, keepdims=True), -near), []
        while len(explains):
            chosen.append(explains.sum(axis=0).argmax())
            explains = explains[~explains[:, chosen[-1]]]
        return couples[np.sort(chosen)]

    def _add_net(self, a: int, b: int, bodies: list[tuple[int, int]], free: np.ndarray) -> None:
        span = self.skeleton.span

        def distances(examples: np.ndarray) -> Array:
            return sampling.pair_distances(self.arm, self.states[examples], bodies, SIGHT * span)

        slots = [PLACED * f + JOINT + k for f in self.skeleton.between(a, b) for k in range(2)]
        inputs = self.placed.reshape(_STATES, -1)[:, slots]
        first_slot, first_weight = len(self.rows["slots"]), len(self.rows["weights"])
        self.rows["nets"].append((a, b, first_slot, len(slots), first_weight))
        self.rows["slots"].extend(slots)
        self.rows["weights"].extend(fit_net(inputs, free, distances, span))

    def arrays(self) -> dict[str, np.ndarray]:
        whole = {"clusters": 3, "rules": 4, "couples": 2, "nets": 5, "slots": 1}
        real = {"cluster_bounds": 4, "rule_bounds": 8, "weights": 1}
        return {
            "spheres": self.spheres.astype(np.float32),
            **{k: np.array(self.rows[k], np.int32).reshape(-1, n) for k, n in whole.items()},
            **{k: np.array(self.rows[k], np.float32).reshape(-1, n) for k, n in real.items()},
        }
