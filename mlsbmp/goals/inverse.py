"""Collision-aware inverse kinematics, from increasingly random seeds.

Some attempts aim at the middle of each tolerance. The others only correct what lies outside a
random share of it, so that an arm of few joints, or one among obstacles, can use the whole
tolerance. A solution can then be made cheaper, by steps toward the start that keep the goal.
"""

import math

from mlsbmp.geometry.vectors import copy, put
from mlsbmp.goals.targets import (
    MOVES,
    NEARLY_ALL,
    OF_WIDE,
    PERIODIC,
    Target,
    approach,
    attempt,
    errors_of,
    holds,
    is_met,
)
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, stack_doubles
from mlsbmp.robots.links import descend
from mlsbmp.verify.proof import ArmWorld, measure_motion

MOST_FOUND = 256
_EXACT, _NEARBY = 16, 4  # So many first attempts aim at the middle, and begin near the start.
_CHEAPENINGS, _HOPELESS = 12, 2.0  # A state so many times as far as the nearest is left as it is.
_SAME = 0.1  # States nearer than this in every joint are one.


class Inverse(Struct):
    """A search for valid states that reach any of some targets."""

    _fields_ = (
        ("targets", POINTER(Target)),
        ("target_count", I64),
        ("dimension", I64),
        ("random", Random),
        ("states", POINTER(F64)),  # The start, the nearest miss, the first blocked; those found.
        ("attempts", I64),
        ("found", I64),
        ("blocked", I64),  # How many states reached a target, but were not valid.
        ("target", I64),  # The target of the last state found.
        ("missed", I64),  # The target of the nearest miss.
        ("least", F64),  # The squared error of that miss.
        ("weights", POINTER(F64)),  # Of the joints, in a state's distance from the start.
        ("power", F64),  # Of the norm that this distance is.
        ("world", POINTER(ArmWorld)),  # For clearances. It has no zones.
        ("room", POINTER(MotionCheck)),  # That world's.
        ("comfort", F64),
        ("cheapest", F64),  # The least distance so far; or 0 if states are not to be made cheaper.
        ("in_sight", I64),  # Whether a state has to be one straight move from the start.
        ("cost", F64),  # The distance of the last state found.
        ("clearance", F64),  # Its clearance, up to the comfort.
    )


@routine
def _seed(inverse: Ptr, target: Ptr, turn: int, state: Ptr) -> None:
    """Write the state that an attempt begins at. Joints that the target leaves free mostly stay."""
    spread, restless = min(turn / _NEARBY, 1.0), turn > 4 * _EXACT and turn % 4 == 0
    for k in range(inverse.dimension):
        low, high = target.bounds[2 * k], target.bounds[2 * k + 1]
        state[k] = min(max(inverse.states[k] + target.drive[k], low), high)
        if target.roles[k] & MOVES or restless:
            state[k] += spread * (low + uniform(inverse.random) * (high - low) - state[k])
    distance = _distance(inverse, state)
    if 0 < inverse.cheapest < distance:  # A cheaper state is likelier to be found from nearer by.
        for k in range(inverse.dimension):
            state[k] += (1 - inverse.cheapest / distance) * (inverse.states[k] - state[k])


@inline
def _unwind(inverse: Ptr, target: Ptr, state: Ptr) -> None:
    """Take off whole turns, where that brings a joint nearer to its start."""
    for k in range(inverse.dimension):
        turns = math.floor((state[k] - inverse.states[k]) / (2 * math.pi) + 0.5)
        value = state[k] - 2 * math.pi * turns
        if target.roles[k] & PERIODIC and target.bounds[2 * k] <= value <= target.bounds[2 * k + 1]:
            state[k] = value


@inline
def _is_known(inverse: Ptr, state: Ptr) -> bool:
    d = inverse.dimension
    for i in range(inverse.found):
        other, k = inverse.states + (3 + i) * d, 0
        while k < d and abs(other[k] - state[k]) < _SAME:
            k += 1
        if k == d:
            return True
    return False


@routine
def _distance(inverse: Ptr, state: Ptr) -> float:
    total = 0.0
    for k in range(inverse.dimension):
        total += abs((state[k] - inverse.states[k]) * inverse.weights[k]) ** inverse.power
    return total ** (1 / inverse.power)


@inline
def _is_valid(inverse: Ptr, state: Ptr, check: Ptr, clock: Ptr) -> bool:
    if inverse.in_sight and _distance(inverse, state) > _HOPELESS * inverse.cheapest:
        return False
    is_free = motion_free(check, clock, state, state)
    return is_free and (not inverse.in_sight or motion_free(check, clock, inverse.states, state))


@routine
def _toward_start(inverse: Ptr, target: Ptr, state: Ptr, shares: Ptr, way: Ptr) -> None:
    """Write the steepest way to the start among those that keep a target, to first order."""
    d, cost, square = inverse.dimension, inverse.cost, 1e-300
    errors, rows = stack_doubles(3 * target.count), stack_doubles(3 * target.count * d)
    for k in range(d):
        off = (inverse.states[k] - state[k]) * inverse.weights[k] / cost
        way[k] = off * abs(off) ** (inverse.power - 2) * inverse.weights[k]
        square += way[k] ** 2
    count, moved = errors_of(target, state, d, shares, errors, rows), stack_doubles(d)
    for k in range(d):  # A small step, which is all but undamped.
        moved[k] = state[k] + 1e-3 * way[k] / math.sqrt(square)
    for i in range(count):
        errors[i] = 0.0
        for k in range(d):
            errors[i] += rows[i * d + k] * (moved[k] - state[k])
    descend(rows, errors, count, target.bounds, d, moved)
    for k in range(d):
        way[k] = (moved[k] - state[k]) * 1e3 * cost / math.sqrt(square)


@routine
def _cheapen(inverse: Ptr, target: Ptr, state: Ptr, share: float, check: Ptr, clock: Ptr) -> None:
    """Move a valid state nearer to the start, within a target, without losing any clearance."""
    d, world = inverse.dimension, inverse.world
    shares, way, other, step = stack_doubles(3), stack_doubles(d), stack_doubles(d), 1.0
    shares[0], shares[1], shares[2], is_new = share, max(share, OF_WIDE), OF_WIDE, True
    for _ in range(_CHEAPENINGS if 1e-6 < inverse.cost < _HOPELESS * inverse.cheapest else 0):
        if is_new:
            _toward_start(inverse, target, state, shares, way)
        square = 0.0
        for k in range(d):
            square += (step * way[k]) ** 2
        if square < 0.02**2:
            break
        for k in range(d):
            other[k] = state[k] + step * way[k] / max(math.sqrt(square / 0.5), 1.0)
            other[k] = min(max(other[k], target.bounds[2 * k]), target.bounds[2 * k + 1])
        approach(target, other, d, shares)
        cost = _distance(inverse, other)
        is_new = cost < inverse.cost and is_met(target, other, d)
        is_new = is_new and _is_valid(inverse, other, check, clock)
        if is_new and inverse.comfort:
            is_new = motion_free(inverse.room, world.clock, other, other)
        if is_new:
            copy(other, state, d)
            inverse.cost = cost
        else:
            step *= 0.35 / max(math.sqrt(square / 0.5), 1.0)
    inverse.cheapest = min(inverse.cheapest, inverse.cost)


@inline
def _measure(inverse: Ptr, state: Ptr) -> None:
    world, inverse.cost = inverse.world, _distance(inverse, state)
    if inverse.comfort:
        put(world.margins, (inverse.comfort, inverse.comfort, inverse.comfort))
        measure_motion(world, inverse.room, state, state)
        inverse.clearance = world.margins[0]


@kernel(Inverse, MotionCheck, Clock, INT)
def find_state(inverse: Ptr, check: Ptr, clock: Ptr, last: int) -> bool:
    """Find a new valid state and return True, unless the count of attempts reaches ``last``."""
    d = inverse.dimension
    state, wound = inverse.states + (3 + inverse.found) * d, stack_doubles(d)
    while inverse.attempts < last and inverse.found < MOST_FOUND and not clock.stopped:
        turn, index = divmod(inverse.attempts, inverse.target_count)
        target, inverse.attempts = inverse.targets + index, inverse.attempts + 1
        spend(clock, 20)
        _seed(inverse, target, turn, state)
        is_exact = turn < _EXACT or turn % 3 == 0 or 0 < inverse.cheapest < math.inf
        share = 0.0 if is_exact else uniform(inverse.random) ** 0.5
        error = attempt(target, state, d, NEARLY_ALL * share, turn >= _EXACT and turn % 3 == 0)
        copy(state, wound, d)
        _unwind(inverse, target, state)
        if turn >= 4 * _EXACT and _is_known(inverse, state):  # Only the long way may be free.
            copy(wound, state, d)
        kept = inverse.states + d
        if is_met(target, state, d):
            if _is_known(inverse, state):
                continue
            if _is_valid(inverse, state, check, clock):
                _measure(inverse, state)
                _cheapen(inverse, target, state, NEARLY_ALL * share, check, clock)
                if _is_known(inverse, state):
                    continue
                inverse.found, inverse.target = inverse.found + 1, index
                return True
            inverse.blocked += not clock.stopped
            if inverse.blocked > 1 or clock.stopped:
                continue
            kept += d
        elif share or not error < inverse.least:
            continue
        else:
            inverse.least, inverse.missed = error, index
        copy(state, kept, d)
    return False


KERNELS = (find_state, holds)
