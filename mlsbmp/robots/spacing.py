"""The margin that each pair of a robot's bodies has to keep.

A pair that must not touch, and that the planned joints move against each other, keeps the whole
margin unless the design keeps it close, as it does the two sides of a wrist. Such a pair keeps as
much as the design has room for, which is found from its distances at random states. So a larger
margin never gives any pair less.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.native.structs import F64, view
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import BodyPair, Skeleton

COMFORT = 0.01
"""The clearance in metres that an arm keeps by default, wherever it can."""

_STATES = 128
# A pair has room for a margin if it is sometimes so many margins apart, or usually so many. Both
# are above 1 because its gap dips as the joints turn: a margin that is not much less than its usual
# gap would cut their range into pieces.
_SOMETIMES, _USUALLY = 3.0, 1.8
# A pair fits snugly, as the parts of a wrist do, if it is never this share of the robot's span
# apart. It has room for a margin only if it is sometimes so many margins apart.
_SNUG_SPAN, _SNUG_MARGINS = 0.025, 5.0
_MOST_MARGINS, _MOST_PAIRS = 16, 200_000  # The sizes of the two caches below.


class Gap(NamedTuple):
    """The least, median and greatest distance of two bodies in metres, up to a few margins.

    ``within`` is the share of the states at which they are nearer than the margin.
    """

    least: float
    usual: float
    most: float
    within: float


class Spacing(NamedTuple):
    """What one margin means between the bodies of one robot.

    Attributes:
        gaps: For each of ``Robot.moving_pairs``, how far apart it was seen to be.
        margins: For each of those pairs, the margin in metres that it has to keep.
        table: Those margins, for compiled code.
    """

    gaps: list[Gap]
    margins: np.ndarray
    table: Any


_by_robot: weakref.WeakKeyDictionary[Robot, dict[float, Spacing]] = weakref.WeakKeyDictionary()
_by_model: weakref.WeakKeyDictionary[Skeleton, dict[tuple, Gap]] = weakref.WeakKeyDictionary()


def spacing_of(robot: Robot, margin: float) -> Spacing:
    """Return the margin that each pair of a robot's bodies keeps, given a positive ``margin``."""
    known = _by_robot.setdefault(robot, {})
    if (spacing := known.get(margin)) is None:
        # All small margins share one measurement, so a proven clearance holds as a margin too.
        gaps = _gaps(robot, max(margin, COMFORT))
        margins = np.array([min(margin, _room(gap, robot.model.span)) for gap in gaps])
        if len(known) >= _MOST_MARGINS:
            known.clear()
        spacing = known[margin] = Spacing(gaps, margins, view(F64, margins))
    return spacing


def _room(gap: Gap, span: float) -> float:
    """Return the greatest margin that the design leaves a pair room for."""
    if gap.most < _SNUG_SPAN * span:
        return gap.most / _SNUG_MARGINS
    return max(gap.most / _SOMETIMES, gap.usual / _USUALLY)


def spacing_states(robot: Robot) -> np.ndarray:
    """Return the (n, d) random states at which gaps are measured."""
    # Each joint draws separate random numbers, so a pair's gap depends only on its joints.
    shares = np.random.default_rng(0).random((_STATES, len(robot.ranges)))
    shares = shares[:, [list(robot.ranges).index(name) for name in robot.joint_names]]
    return robot.bounds[:, 0] + shares * np.ptp(robot.bounds, axis=1)


def _gaps(robot: Robot, margin: float) -> list[Gap]:
    """Measure each of a robot's ``moving_pairs`` at random states, as far as a margin needs it."""
    skeleton, known = robot.skeleton, _by_model.setdefault(robot.model, {})
    if len(known) > _MOST_PAIRS:
        known.clear()
    states = spacing_states(robot)
    enough = max(_SOMETIMES * margin, min(_SNUG_MARGINS * margin, _SNUG_SPAN * robot.model.span))
    settings = {**robot.ranges, **robot.held}

    def measured(pair: BodyPair) -> Gap:
        # A little above the threshold, as distances are only right to within a tenth.
        distances = pair_distances(robot.arm, states, [pair], 1.2 * enough)
        least, usual, most = np.sort(distances)[[0, _STATES // 2, -1]].tolist()
        return Gap(least, usual, most, float(np.mean(distances < margin)))

    def remembered(pair: BodyPair) -> Gap:
        if max(pair) >= len(robot.model.bodies):  # A load's index may mean another load next time.
            return measured(pair)
        drivers = skeleton.drivers(*(skeleton.body_frames[body] for body in pair))
        key = pair, margin, *(settings[name] for name in sorted(drivers))
        if (gap := known.get(key)) is None:
            gap = known[key] = measured(pair)
        return gap

    return [remembered(pair) for pair in robot.moving_pairs]
