"""Where a roadmap's landmarks go: evenly, off the walls, and densely in the middle of passages."""

import math

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.local_planners.steering.ranges import RAYS, read_ranges
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import FLOAT, INT, OUT_INDEX_ROWS, OUT_ROWS, ROWS, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import (
    F64,
    I64,
    POINTER,
    Ptr,
    Struct,
    data,
    stack_doubles,
    stack_integers,
)
from mlsbmp.planners.core.neighbours import Index, clear, find, insert
from mlsbmp.protocols import Array
from mlsbmp.verify.map_proof import disc_passes
from mlsbmp.verify.propagator import Propagator, step_free

BEARINGS, NEIGHBOURS = 32, 16
ROOM, _SPARSEST, _DENSEST = 0.22, 0.3, 0.13
"""In spans: what counts as clear of the walls, and the spacing of places."""


class Milestones(Struct):
    _fields_ = (
        ("index", Index),  # Of positions less the area's corner.
        ("rows", POINTER(F64)),  # x, y, the bearing along the nearest wall, and the room across.
        ("count", I64),
        ("capacity", I64),
        ("span", F64),
        ("radius", F64),  # Of a disc that is a little narrower than the vehicle.
        ("random", Random),
    )


@routine
def in_sight(places: Ptr, propagator: Ptr, a: Ptr, b: Ptr) -> bool:
    """With a user's own checker, everything is."""
    return propagator.body_count == 0 or disc_passes(
        propagator.bodies[0].planar_model, a, b, places.radius
    )


@routine
def places_near(places: Ptr, plant: Ptr, x: Ptr, most: int, found: Ptr, squares: Ptr) -> int:
    point = stack_doubles(2)
    point[0], point[1] = x[0] - plant.columns[0].low, x[1] - plant.columns[1].low
    return find(places.index, point, most, found, squares)


@routine
def _enlist(places: Ptr, plant: Ptr, place: int) -> None:
    point, x = stack_doubles(2), places.rows + 4 * place
    point[0], point[1] = x[0] - plant.columns[0].low, x[1] - plant.columns[1].low
    insert(places.index, point, 1, place)


@routine
def _centre(places: Ptr, propagator: Ptr, x: Ptr) -> None:
    """Move a row away from the nearest wall, at most to the middle of its passage."""
    ranges, room = stack_doubles(RAYS), ROOM * places.span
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
def _is_crowded(places: Ptr, propagator: Ptr, x: Ptr, spacing: float) -> bool:
    found, squares = stack_integers(4), stack_doubles(4)
    for k in range(places_near(places, propagator.plant, x, 4, found, squares)):
        other = places.rows + 4 * found[k]
        # The narrowest point of a passage matters more than what is around it.
        limit = spacing * (0.5 if x[3] < 0.8 * other[3] else 1.0)
        if squares[k] < limit * limit and in_sight(places, propagator, x, other):
            return True
    return False


@kernel(Milestones, Propagator, Clock, INT, FLOAT)
def scatter(places: Ptr, propagator: Ptr, clock: Ptr, darts: int, scale: float) -> None:
    """Index the places that there are, and add those of some random ones that find room."""
    plant, room = propagator.plant, ROOM * places.span
    clear(places.index)
    for place in range(places.count):
        _enlist(places, plant, place)
    for _ in range(darts):
        spend(clock, propagator.cost)
        if clock.stopped or places.count == places.capacity:
            return
        x = places.rows + 4 * places.count
        for k in range(2):
            own = plant.columns + k
            x[k] = own.low + uniform(places.random) * (own.high - own.low)
        x[2], x[3] = 2 * math.pi * uniform(places.random), room
        if not in_sight(places, propagator, x, x):
            continue
        if propagator.body_count and not disc_passes(propagator.bodies[0].planar_model, x, x, room):
            if _is_crowded(places, propagator, x, scale * _DENSEST * places.span / 3):
                continue
            _centre(places, propagator, x)
        spacing = scale * places.span * max(_SPARSEST * (x[3] / room) ** 2, _DENSEST)
        if in_sight(places, propagator, x, x) and not _is_crowded(places, propagator, x, spacing):
            _enlist(places, plant, places.count)
            places.count += 1


@kernel(Milestones, Propagator, Clock, ROWS, OUT_INDEX_ROWS)
def sighted(places: Ptr, propagator: Ptr, clock: Ptr, points: Array, out: Array) -> None:
    """Write, for each row, the nearest places in sight and within a span. The rest is left."""
    most = 2 * out.shape[1]
    found, squares = stack_integers(most), stack_doubles(most)
    for row in range(len(points)):
        spend(clock, most * propagator.cost)
        x, count = data(points) + row * points.shape[1], 0
        for k in range(
            places_near(places, propagator.plant, x, most, found, squares) * (not clock.stopped)
        ):
            near = count < out.shape[1] and 0 < squares[k] < places.span**2
            if near and in_sight(places, propagator, x, places.rows + 4 * found[k]):
                data(out)[row * out.shape[1] + count], count = found[k], count + 1


@routine
def cruising(cruise: Ptr, n: int, x: Ptr, bearing: float, slow: bool, out: Ptr) -> None:
    """Write the state that passes a position along a bearing, from a (2, BEARINGS, n) table."""
    row = (
        cruise
        + (slow * BEARINGS + math.floor(bearing / (2 * math.pi) * BEARINGS + 0.5) % BEARINGS) * n
    )
    for k in range(n):
        out[k] = x[k] if k < 2 else row[k]


@kernel(Controller, Propagator, Clock, ROWS, ROWS, OUT_ROWS)
def furnish(
    controller: Ptr, propagator: Ptr, clock: Ptr, rows: Array, cruise: Array, states: Array
) -> None:
    """Give each place states along its bearing and evenly around. A blocked one is NaN."""
    n, ways = propagator.plant.n, len(states) // max(len(rows), 1)
    for k in range(len(states)):
        spend(clock, propagator.cost)
        row, x = data(rows) + 4 * (k // ways), data(states) + k * n
        slow = row[3] < 0.99 * ROOM * controller.span and k // ways % 3 > 0
        cruising(data(cruise), n, row, row[2] + 2 * math.pi * (k % ways) / ways, slow, x)
        if controller.whole and (clock.stopped or not step_free(propagator, x, x)):
            x[0] = np.nan


KERNELS = (scatter, sighted, furnish)
