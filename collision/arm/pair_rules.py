"""The margins of the rules that keep an arm's links apart, and the order to test them in."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlsbmp.collision.arm.tables import Cluster, PairRule, Sphere, sphere_around
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.spacing import spacing_of

_NEAR = 3.0  # Links that never come within so many margins of each other need no rule.
# As shares of the robot's span. Spheres stick out, so they tell a margin only if the usual gap is
# this much larger; and held joints count as a hand's while they carry nothing farther than this.
_SPARE, _HAND = 0.02, 0.2


def under_heads(robot: Robot, rules: list[PairRule]) -> list[PairRule]:
    """Sort rules so that one test rules out all those of a hand whose fingers are not planned.

    That test holds for any values of the fingers' joints.
    """
    frames, longest = robot.arm.frames, _HAND * robot.model.span

    def carried(frame: int, bound: Sphere) -> tuple[int, list[float]]:
        row, reach = [*bound.centre, bound.radius], np.linalg.norm(bound.centre) + bound.radius
        while frame and reach < longest and not (frames[frame].multiplier or frames[frame].sliding):
            row, reach = [*frames[frame].origin[9:], reach], reach + frames[frame].length
            frame = frames[frame].parent
        return frame, row

    runs = dict[tuple[int, int], list]()
    for rule in rules:
        (a, around_a), (b, around_b) = carried(rule.a, rule.bound_a), carried(rule.b, rule.bound_b)
        runs.setdefault((a, b), []).append((rule, around_a, around_b))
    ordered = []
    for pair, run in runs.items():
        members, *sides = zip(*run, strict=True)
        if len(members) > 2:
            margin = max(member.margin for member in members)
            ordered.append(PairRule(*pair, 0, 0, *map(sphere_around, sides), margin, len(members)))
        ordered += members
    return ordered


class PairMargin(NamedTuple):
    """What a margin means between two frames or loads.

    Attributes:
        of_spheres: The margin between their spheres. It is 0 unless they come near the margin, have
            to keep all of it, and are usually so far apart that spheres can tell when they do.
        of_net: That of a network, which is as much as the design has room for.
        within: The share of the states at which they are nearer than the margin.
    """

    of_spheres: float = 0.0
    of_net: float = 0.0
    within: float = 0.0


def margins_between(robot: Robot, margin: float, kinds: list) -> Mapping[frozenset, PairMargin]:
    """Return what a margin means for each pair of the ``kinds`` that the robot's bodies are of."""
    spaced = defaultdict[frozenset, PairMargin](PairMargin)
    members = defaultdict[frozenset, list](list)
    if not margin:
        return spaced
    spacing = spacing_of(robot, margin)
    for (a, b), gap, kept in zip(robot.moving_pairs, spacing.gaps, spacing.margins, strict=True):
        members[frozenset((kinds[a], kinds[b]))].append((gap, kept))
    apart = min(_NEAR * margin, margin + _SPARE * robot.model.span)
    for pair, rows in members.items():
        near = [gap for gap, _ in rows if gap.least < _NEAR * margin]
        least = min(kept for _, kept in rows)
        can_tell = least >= margin and bool(near) and all(gap.usual > apart for gap in near)
        spaced[pair] = PairMargin(margin * can_tell, least, max(gap.within for gap, _ in rows))
    return spaced


def gaps_between(first: Cluster, second: Cluster, spheres: Array, placed: Array) -> Array:
    """Return the (n,) gaps between two clusters of (k, 4) spheres, at n sets of placed frames."""
    centres, radii = [], []
    for cluster in (first, second):
        rows, pose = spheres[cluster.first :][: cluster.count], placed[:, cluster.frame, :12]
        points = np.column_stack([rows[:, :3], np.ones(len(rows))])
        centres.append(np.einsum("nij,kj->nki", pose.reshape(-1, 3, 4), points))
        radii.append(rows[:, 3])
    distances = np.linalg.norm(centres[0][:, :, None] - centres[1][:, None], axis=3)
    return (distances - np.add.outer(*radii)).min(axis=(1, 2))
