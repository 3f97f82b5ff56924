"""Where a roadmap's nodes go: evenly, off the walls, and densely in the middle of passages.

A *milestone* is a position. Its *landmarks* are the vehicle's states there, one for each heading.
"""

import math

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.ranges import RAYS, read_ranges
from mlsbmp.native import kernels, structs
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct
from mlsbmp.planners.core.neighbours import Index, clear, find, insert
from mlsbmp.protocols import Array
from mlsbmp.verify.map_proof import disc_passes
from mlsbmp.verify.propagator import Propagator, step_free

BEARINGS, NEIGHBOURS = 32, 16
ROOM, _SPARSEST, _DENSEST = 0.22, 0.3, 0.13
"""In steering radii: what counts as clear of walls; the widest and least spacing of milestones."""


class Milestones(Struct):
    """The positions of a roadmap, indexed for finding neighbours."""

    _fields_ = (
        ("index", Index),  # Of the positions, relative to the area's corner.
        ("rows", POINTER(F64)),  # x, y, the bearing along the nearest wall, and the room across.
        ("count", I64),
        ("capacity", I64),
        ("radius", F64),  # The steering radius.
        ("disc", F64),  # The radius of a disc that is a little narrower than the vehicle.
        ("random", Random),
    )


@routine
def disc_free(propagator: Ptr, a: Ptr, b: Ptr, radius: float) -> bool:
    """Say whether a disc can move straight between two positions. With a user's checker, it can."""
    bodies = propagator.bodies
    return propagator.body_count == 0 or disc_passes(bodies[0].planar_model, a, b, radius)


@inline
def in_sight(milestones: Ptr, propagator: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether the straight line between two positions is about wide enough for the vehicle."""
    return disc_free(propagator, a, b, milestones.disc)


@routine
def milestones_near(
    milestones: Ptr, plant: Ptr, x: Ptr, most: int, found: Ptr, squares: Ptr
) -> int:
    """Write the milestones nearest to a position and their squared distances; return how many."""
    point = structs.stack_doubles(2)
    point[0], point[1] = x[0] - plant.columns[0].low, x[1] - plant.columns[1].low
    return find(milestones.index, point, most, found, squares)


@routine
def _enlist(milestones: Ptr, plant: Ptr, milestone: int) -> None:
    point, x = structs.stack_doubles(2), milestones.rows + 4 * milestone
    point[0], point[1] = x[0] - plant.columns[0].low, x[1] - plant.columns[1].low
    insert(milestones.index, point, 1, milestone)


@routine
def _centre(milestones: Ptr, propagator: Ptr, x: Ptr) -> None:
    """Move a milestone's row away from the nearest wall, at most to the middle of its passage."""
    ranges, room = structs.stack_doubles(RAYS), ROOM * milestones.radius
    for _ in range(2):
        read_ranges(propagator, x, 0.0, 2 * room, ranges)
        nearest = 0
        for k in range(RAYS):
            nearest = k if ranges[k] < ranges[nearest] else nearest
        ahead, behind, turn = ranges[nearest], math.inf, 2 * math.pi * nearest / RAYS
        for k in range(-2, 3):  # A single ray could slip past the other doorpost.
            behind = min(behind, ranges[(nearest + RAYS // 2 + k) % RAYS])
        shift = max(min((behind - ahead) / 2, room - ahead), 0.0)
        x[0], x[1] = x[0] - shift * math.cos(turn), x[1] - shift * math.sin(turn)
        x[2], x[3] = turn + math.pi / 2, min((ahead + behind) / 2, room)


@routine
def _is_crowded(milestones: Ptr, propagator: Ptr, x: Ptr, spacing: float) -> bool:
    """Say whether a milestone in sight lies too near a new one."""
    found, squares = structs.stack_integers(4), structs.stack_doubles(4)
    for k in range(milestones_near(milestones, propagator.plant, x, 4, found, squares)):
        other = milestones.rows + 4 * found[k]
        # The narrowest point of a passage matters more than what is around it.
        limit = spacing * (0.5 if x[3] < 0.8 * other[3] else 1.0)
        if squares[k] < limit * limit and in_sight(milestones, propagator, x, other):
            return True
    return False


@kernel(Milestones, Propagator, Clock, kernels.INT, kernels.FLOAT)
def scatter(milestones: Ptr, propagator: Ptr, clock: Ptr, samples: int, scale: float) -> None:
    """Index the milestones so far, and add those among some random samples that find room."""
    plant, room = propagator.plant, ROOM * milestones.radius
    clear(milestones.index)
    for milestone in range(milestones.count):
        _enlist(milestones, plant, milestone)
    for _ in range(samples):
        spend(clock, propagator.cost)
        if clock.stopped or milestones.count == milestones.capacity:
            return
        x = milestones.rows + 4 * milestones.count
        for k in range(2):
            limits = plant.columns + k
            x[k] = limits.low + uniform(milestones.random) * (limits.high - limits.low)
        x[2], x[3] = 2 * math.pi * uniform(milestones.random), room
        if not in_sight(milestones, propagator, x, x):
            continue
        if not disc_free(propagator, x, x, room):
            if _is_crowded(milestones, propagator, x, scale * _DENSEST * milestones.radius / 3):
                continue
            _centre(milestones, propagator, x)
        gap = scale * milestones.radius * max(_SPARSEST * (x[3] / room) ** 2, _DENSEST)
        if in_sight(milestones, propagator, x, x) and not _is_crowded(
            milestones, propagator, x, gap
        ):
            _enlist(milestones, plant, milestones.count)
            milestones.count += 1


@kernel(Milestones, Propagator, Clock, kernels.ROWS, kernels.OUT_INDEX_ROWS)
def find_visible(milestones: Ptr, propagator: Ptr, clock: Ptr, points: Array, out: Array) -> None:
    """Write for each point the nearest milestones that are in sight and within a steering radius.

    Entries of ``out`` for which there are not enough are left as they were.
    """
    most = 2 * out.shape[1]
    found, squares = structs.stack_integers(most), structs.stack_doubles(most)
    for row in range(len(points)):
        spend(clock, most * propagator.cost)
        x, count = structs.data(points) + row * points.shape[1], 0
        nearby = milestones_near(milestones, propagator.plant, x, most, found, squares)
        for k in range(0 if clock.stopped else nearby):
            near = count < out.shape[1] and 0 < squares[k] < milestones.radius**2
            if near and in_sight(milestones, propagator, x, milestones.rows + 4 * found[k]):
                structs.data(out)[row * out.shape[1] + count], count = found[k], count + 1


@routine
def cruising(cruise: Ptr, n: int, x: Ptr, bearing: float, slow: bool, out: Ptr) -> None:
    """Write the state that passes a position along a bearing, from a (2, BEARINGS, n) table."""
    sector = math.floor(bearing / (2 * math.pi) * BEARINGS + 0.5) % BEARINGS
    row = cruise + (slow * BEARINGS + sector) * n
    for k in range(n):
        out[k] = x[k] if k < 2 else row[k]


@kernel(Controller, Propagator, Clock, kernels.ROWS, kernels.ROWS, kernels.OUT_ROWS)
def fill_landmarks(
    controller: Ptr, propagator: Ptr, clock: Ptr, rows: Array, cruise: Array, states: Array
) -> None:
    """Write each milestone's landmarks: along its bearing, and evenly around from that.

    One that is blocked begins with NaN.
    """
    n, headings = propagator.plant.n, len(states) // max(len(rows), 1)
    for k in range(len(states)):
        spend(clock, propagator.cost)
        row, x = structs.data(rows) + 4 * (k // headings), structs.data(states) + k * n
        slow = row[3] < 0.99 * ROOM * controller.radius and k // headings % 3 > 0
        heading = row[2] + 2 * math.pi * (k % headings) / headings
        cruising(structs.data(cruise), n, row, heading, slow, x)
        if controller.whole and (clock.stopped or not step_free(propagator, x, x)):
            x[0] = np.nan


KERNELS = (scatter, find_visible, fill_landmarks)
