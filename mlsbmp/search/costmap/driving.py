"""What a car's curves cost on a cost layer, and whether they are free.

Poses and costs are in cells, and the lengths of a word in turning radii. A *stretch* is one word
from some pose; a *leg* is all that is driven in one gear.
"""

import ctypes

from mlsbmp.geometry.vectors import copy
from mlsbmp.maps.cost_tiles import CostTiles
from mlsbmp.maps.curves import PIECES, PRICED, Prices, Word, drive, solve
from mlsbmp.maps.field import apart
from mlsbmp.maps.line_cost import CHORD, DIAGONAL, piece_cost
from mlsbmp.maps.poses import SHORTEST_PIECE, stack_words
from mlsbmp.native.calls import STATE, Clock, by_address, spend
from mlsbmp.native.kernels import FLOAT, inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, stack, stack_doubles
from mlsbmp.verify.map_proof import piece_free
from mlsbmp.verify.planar_model import PlanarCollisionModel

_LONG_REVERSE = 12.0  # What each cell adds that a leg goes on in reverse beyond ``Car.far_back``.
_ROUNDABOUT = 1.25  # A forward word that is so many times the straight line may not be the best.


class CarStretch(Struct):
    """A word from a pose. Its cost counts reversing, but not the changes of gear."""

    _fields_ = (("pose", F64 * 3), ("word", Word), ("cost", F64), ("is_rough", I64))


stack_stretches = stack(CarStretch)


class Car(Struct):
    """A car on a cost layer."""

    _fields_ = (
        ("tiles", POINTER(CostTiles)),
        ("model", POINTER(PlanarCollisionModel)),
        ("clock", POINTER(Clock)),
        ("judge", ctypes.c_void_p),
        ("shoot", ctypes.c_void_p),
        ("radius", F64),  # Of its tightest turn.
        ("reverses", I64),
        ("prices", Prices),
        ("far_back", F64),  # The longest leg in reverse that costs nothing extra.
        ("inner", F64),  # Where the gap is less than this, it surely touches something;
        ("outer", F64),  # and where it is more than this, surely not.
        ("checks", I64),
    )


@kernel(Car, CarStretch, FLOAT)
def judge(car: Ptr, stretch: Ptr, limit: float) -> bool:
    """Write a stretch's cost, and say whether it is free and costs less than a limit."""
    word, poses, total, doubtful = stretch.word, stack_doubles(3 * PIECES + 3), 0.0, 0
    slack = DIAGONAL + car.radius * CHORD * CHORD / 8
    copy(stretch.pose, poses, 3)
    for k in range(PIECES):
        pose, length = poses + 3 * k, word.lengths[k]
        if not length:
            copy(pose, pose + 3, 3)
            continue
        cost, gap = piece_cost(car.tiles, pose, word.steering[k], length, car.radius)
        total += cost if length > 0 else cost * car.prices.reversing
        if not total < limit or gap < car.inner - slack:
            return False
        doubtful |= int(gap <= car.outer + slack or car.model.has_inscribed) << k
        drive(pose, word.steering[k], length, car.radius, pose + 3)
    stretch.cost = total
    for k in range(PIECES):
        if doubtful >> k & 1:
            car.checks += 1
            spend(car.clock, 3)
            pose = poses + 3 * k
            if not piece_free(car.model, pose, pose + 3, word.steering[k], word.lengths[k]):
                return False
    return True


call_judge = by_address(judge)


@inline
def copy_stretch(source: Ptr, out: Ptr) -> None:
    copy(source.pose, out.pose, 3)
    copy(source.word.steering, out.word.steering, PIECES)
    copy(source.word.lengths, out.word.lengths, PIECES)
    out.cost, out.is_rough = source.cost, source.is_rough


@routine
def gear_cost(car: Ptr, word: Ptr, leg: float, backwards: bool) -> tuple[float, float]:
    """Return what a word adds by changing gear and by reversing far, and its last leg.

    ``leg`` is the signed length of the leg before it, or 0. With ``backwards`` the word is gone
    through from its end, so that is the leg after it.
    """
    total = 0.0
    for k in range(PIECES):
        length = word.lengths[PIECES - 1 - k if backwards else k] * car.radius
        if abs(length) < SHORTEST_PIECE * car.radius:
            continue
        if length * leg < 0:
            total, leg = total + car.prices.gear_change * car.radius, 0.0
        leg += length
        total += _LONG_REVERSE * max(min(-leg - car.far_back, -length), 0.0)
    return total, leg


@kernel(Car, CarStretch, STATE, FLOAT)
def shoot(car: Ptr, out: Ptr, end: Ptr, limit: float) -> bool:
    """Find a free word from a stretch's pose to another pose, which costs less than a limit.

    It is the shortest forward one or, if that is blocked or roundabout, the cheapest of all.
    """
    found, trial, is_found = stack_words(1), stack_stretches(1), False
    found.prices.reversing, found.prices.gear_change = car.prices.reversing, car.prices.gear_change
    found.prices.least_leg, trial.is_rough = car.prices.least_leg, out.is_rough
    straight = apart(end[0] - out.pose[0], end[1] - out.pose[1])
    copy(out.pose, trial.pose, 3)
    for mode in range(1 + car.reverses if straight < limit else 0):
        found.reverses = PRICED if mode else 0
        solve(found, out.pose, end, car.radius)
        spend(car.clock, 1 + 2 * mode)
        least, word = found.length * car.radius, found.words + 0
        is_forward = min(word.lengths[0], word.lengths[1], word.lengths[2], word.lengths[3]) >= 0
        if not car.prices.least_leg <= found.length or least >= limit or (mode and is_forward):
            continue
        copy(word.steering, trial.word.steering, PIECES)
        copy(word.lengths, trial.word.lengths, PIECES)
        extra = gear_cost(car, word, 0.0, False)[0] if mode else 0.0
        if call_judge(car.judge, (car, trial, limit - extra)):
            copy_stretch(trial, out)
            is_found, limit = True, trial.cost + extra
            if least < _ROUNDABOUT * straight:
                break
    return is_found


call_shoot = by_address(shoot)
