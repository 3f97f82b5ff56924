"""Which pairs of a robot's own bodies have to keep a margin.

All do that must not touch and that the planned joints move against each other, except those that
the design keeps close, such as the two sides of a wrist. A margin between those would leave the
robot few states or none. They are found from the distances at random states, and still must not
touch.
"""

import weakref
from typing import NamedTuple

import numpy as np

from mlsbmp.robots.robot import Robot
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import BodyPair, Skeleton

_STATES = 128
# A pair is kept close if it is never farther apart than the first of these, in margins, and in half
# of the states within the second. Both are above 1 because the gap of such a pair dips as the
# joints turn: a margin that is not much less than its usual gap would cut their range into pieces.
_NEVER_BEYOND, _USUALLY_WITHIN = 3.0, 1.8
# So is a pair that fits snugly, as the parts of a wrist do: one that is never farther apart than
# this many margins, nor than this share of the robot's span.
_SNUG_MARGINS, _SNUG_SPAN = 5.0, 0.025
_MOST_MARGINS, _MOST_PAIRS = 16, 200_000  # That are remembered.


class Gap(NamedTuple):
    """The least, median and greatest distance of two bodies in metres, up to a few margins."""

    least: float
    usual: float
    most: float


class Spacing(NamedTuple):
    """What one margin means between the bodies of one robot.

    Attributes:
        gaps: For each of ``Robot.moving_pairs``, how far apart it was seen to be.
        holds: For each of them, 1 if it has to keep the margin and otherwise 0.
    """

    gaps: list[Gap]
    holds: np.ndarray


_by_robot: weakref.WeakKeyDictionary[Robot, dict[float, Spacing]] = weakref.WeakKeyDictionary()
_by_model: weakref.WeakKeyDictionary[Skeleton, dict[tuple, Gap]] = weakref.WeakKeyDictionary()


def spacing_of(robot: Robot, margin: float) -> Spacing:
    """Return which pairs of a robot's bodies have to keep a positive margin."""
    known = _by_robot.setdefault(robot, {})
    if (spacing := known.get(margin)) is None:
        gaps = _gaps(robot, margin)
        holds = [not _kept_close(gap, margin, robot.model.span) for gap in gaps]
        if len(known) >= _MOST_MARGINS:
            known.clear()
        spacing = known[margin] = Spacing(gaps, np.array(holds, np.uint8))
    return spacing


def _kept_close(gap: Gap, margin: float, span: float) -> bool:
    snug = gap.most < min(_SNUG_MARGINS * margin, _SNUG_SPAN * span)
    return snug or (gap.most < _NEVER_BEYOND * margin and gap.usual < _USUALLY_WITHIN * margin)


def _gaps(robot: Robot, margin: float) -> list[Gap]:
    skeleton, known = robot.skeleton, _by_model.setdefault(robot.model, {})
    if len(known) > _MOST_PAIRS:
        known.clear()
    # Each joint has its own random numbers, so a pair's gap depends on its own joints alone.
    shares = np.random.default_rng(0).random((_STATES, len(robot.ranges)))
    shares = shares[:, [list(robot.ranges).index(name) for name in robot.joint_names]]
    states = robot.bounds[:, 0] + shares * np.ptp(robot.bounds, axis=1)
    enough = max(_NEVER_BEYOND * margin, min(_SNUG_MARGINS * margin, _SNUG_SPAN * robot.model.span))
    settings = {**robot.ranges, **robot.held}

    def measured(pair: BodyPair) -> Gap:
        # A little above the threshold, as distances are only right to within a tenth.
        distances = pair_distances(robot.arm, states, [pair], 1.2 * enough)
        return Gap(*np.sort(distances)[[0, _STATES // 2, -1]].tolist())

    def remembered(pair: BodyPair) -> Gap:
        if max(pair) >= len(robot.model.bodies):  # A load's number does not tell which it is.
            return measured(pair)
        drivers = skeleton.drivers(*(skeleton.body_frames[body] for body in pair))
        key = pair, margin, *(settings[name] for name in sorted(drivers))
        if (gap := known.get(key)) is None:
            gap = known[key] = measured(pair)
        return gap

    return [remembered(pair) for pair in robot.moving_pairs]
