"""Following the guide: from the ways out for a limb's control points, to short steps of its joints.

The network gives each point a velocity and a weight. The joints' velocity is the one that comes
nearest to those, by least squares, while it is also drawn toward the target. Sixteen steps in about
that direction are then tried on the proxy at once, and the limb takes one that keeps some room.
"""

import math

from mlsbmp.collision.arm.kernels import MEASURE, ClearanceField, from_itself, from_obstacles
from mlsbmp.geometry.vectors import copy, dot, fetch
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, Lanes, first_bit, lane, largest, splat, where
from mlsbmp.native.perceptron import Perceptron, forward
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, floats, stack_doubles, stack_lanes
from mlsbmp.robots.kinematics import PLACED, place_states
from mlsbmp.samplers.extension import GuidedExtension
from mlsbmp.samplers.guide.control_points import POINTS, GuidedLimb
from mlsbmp.samplers.guide.sensing import INPUTS, Surroundings, sense

MODES, PER_MODE = 4, 3 + 4 * POINTS
"""A mode has a log weight, a log spread and a pull toward the target; then each point's numbers."""
OUTPUTS = MODES * PER_MODE
ROW = 3 * POINTS + 1
"""The numbers that ``sense`` writes for each joint."""
LOG_WEIGHT, MOST_LOG_WEIGHT = 2.5, 7.0
"""What is added to the output for a point's log weight, and the limit of the sum."""

# As shares of the limb's length: a step of its quickest control point, and the room that is enough.
_STEP, _ROOM = 0.09, 0.02
_SCATTER = 2.3  # How far the last of the sixteen trials may be varied, in steps.
_SHRINKING = 0.7  # The share by which that trial is shorter.
_CAUTIOUS = 0.7  # The share of a step that a limb without any room takes.
_MOST_STEPS, _ROOMY_STEPS = 8, 2  # A walk ends after so many; or after so many in a row with room.
_ARRIVED = 0.3  # Radians from the target.
_WORK = 4  # A step takes as long as so many plain samples.


class GuideQuery(Struct):
    """The guide in one scene, and the request of the search that follows it."""

    _fields_ = (
        ("around", Surroundings),
        ("net", POINTER(Perceptron)),
        ("limbs", POINTER(GuidedLimb)),
        ("limb_count", I64),
        ("field", ClearanceField),  # That of the surroundings, with one limb's model.
        ("bounds", POINTER(F64)),
        ("request", POINTER(GuidedExtension)),
    )


@inline
def _chosen_mode(outputs: Ptr, heat: float, random: Ptr) -> Ptr:
    mode, best = outputs, -math.inf
    for k in range(MODES):  # The largest of the log weights with Gumbel's noise.
        score = outputs[k * PER_MODE] - heat * math.log(-math.log(uniform(random) + 1e-300))
        if score > best:
            mode, best = outputs + k * PER_MODE, score
    return mode


@routine
def joint_velocity(mode: Ptr, jacobian: Ptr, n: int, stiffness: Ptr, out: Ptr) -> None:
    """Write the velocities of n joints for a mode. A joint with more ``stiffness`` moves less."""
    weighted, lower = stack_doubles(ROW), stack_doubles(n * n)
    weights = stack_doubles(POINTS)
    for i in range(POINTS):
        weights[i] = math.exp(min(mode[3 + 3 * POINTS + i] + LOG_WEIGHT, MOST_LOG_WEIGHT))
    for j in range(n):  # Cholesky's method, with the forward substitution.
        row = jacobian + j * ROW
        out[j] = mode[2] * row[ROW - 1]
        for k in range(ROW - 1):
            weighted[k] = row[k] * weights[k // 3]
            out[j] += weighted[k] * mode[3 + k]
        for i in range(j + 1):
            total = stiffness[j] if i == j else 0.0
            for k in range(ROW - 1):
                total += weighted[k] * jacobian[i * ROW + k]
            for k in range(i):
                total -= lower[j * n + k] * lower[i * n + k]
            lower[j * n + i] = total * lower[i * n + i] if i < j else 1 / math.sqrt(total)
            out[j] = out[j] - lower[j * n + i] * out[i] if i < j else out[j] * lower[j * n + j]
    for j in range(n - 1, -1, -1):
        out[j] *= lower[j * n + j]
        for i in range(j):
            out[i] -= lower[j * n + i] * out[j]


@routine
def _speed(jacobian: Ptr, n: int, velocity: Ptr) -> float:
    """Return the speed of the quickest control point, or a share of the joints' if that is more."""
    most = 0.0
    for j in range(n):
        most += 0.04 * velocity[j] ** 2
    for i in range(POINTS):
        x, y, z = 0.0, 0.0, 0.0
        for j in range(n):
            a, b, c = fetch(jacobian + (j * ROW + 3 * i))
            x, y, z = x + a * velocity[j], y + b * velocity[j], z + c * velocity[j]
        most = max(most, x * x + y * y + z * z)
    return math.sqrt(most)


@routine
def _aim(
    query: Ptr, limb: Ptr, state: Ptr, target: Ptr, heat: float, step: Ptr, scatter: Ptr
) -> bool:
    """Write the step that the network wants of each joint, and by how much that may be varied."""
    n, outputs = limb.count, stack_lanes(OUTPUTS // WIDTH + 1)
    inputs = floats(stack_lanes(INPUTS // WIDTH + 1))
    jacobian, stiffness = floats(stack_lanes(n * ROW // WIDTH + 1)), stack_doubles(n)
    sense(query.around, limb, state, target, inputs, jacobian)
    forward(query.net, inputs, outputs)
    mode = _chosen_mode(floats(outputs), heat, query.request.random)
    for j in range(n):
        stiffness[j] = 1.0
    for _ in range(2):  # Once more, with the joints held that would pass their limits.
        joint_velocity(mode, jacobian, n, stiffness, step)
        share, passes = _STEP / _speed(jacobian, n, step), False
        for j in range(n):
            k = limb.joints[j]
            step[j] *= share * limb.units[j]
            if not query.bounds[2 * k] <= state[k] + step[j] <= query.bounds[2 * k + 1]:
                stiffness[j], passes = 1e4, True
        if not passes:
            break
    for j in range(n):
        lever = 0.04
        for i in range(POINTS):
            rate = fetch(jacobian + (j * ROW + 3 * i))
            lever = max(lever, dot(rate, rate))
        scatter[j] = _STEP * _SCATTER * limb.units[j] / math.sqrt(lever * n)
    return 0 < share < math.inf


@routine
def _vary(
    query: Ptr, limb: Ptr, state: Ptr, step: Ptr, scatter: Ptr, pace: float, trials: Ptr
) -> Lanes:
    """Write sixteen states a step on, ever more varied. Return by how much, from 0 to 1."""
    d, n, strays = query.around.field.model.arm.dimension, limb.count, stack_lanes(1)
    for i in range(WIDTH):
        trial, square, size = trials + i * d, 0.0, i / (WIDTH - 1)
        copy(state, trial, d)
        for j in range(n):
            k, noise = limb.joints[j], size * (2 * uniform(query.request.random) - 1)
            value = state[k] + pace * (step[j] * (1 - _SHRINKING * size) + noise * scatter[j])
            trial[k] = min(max(value, query.bounds[2 * k]), query.bounds[2 * k + 1])
            square += noise * noise
        floats(strays)[i] = square / n
    return strays[0]


@kernel(GuideQuery, STATE, STATE)
def walk(query: Ptr, state: Ptr, target: Ptr) -> bool:
    """Write a limb's next steps from a state, as one proposal. Say whether it could go on."""
    request, field, whole = query.request, query.field, query.around.field
    limb, arm = query.limbs + request.part, whole.model.arm
    if request.proposal or request.part >= query.limb_count:
        return False
    field.model, field.obstacles, field.margin = limb.model, whole.obstacles, whole.margin
    field.relaxed, field.rows = whole.relaxed, whole.rows
    d, n, room = arm.dimension, limb.count, _ROOM * limb.length
    placed, trials = stack_lanes(PLACED * arm.frame_count), stack_doubles(WIDTH * d)
    step, scatter = stack_doubles(n), stack_doubles(n)
    place_states(arm, state, 1, placed)
    gap = lane(from_obstacles(field, placed, splat(room), MEASURE), 0)
    least = min(lane(from_itself(field, placed, splat(0.0), MEASURE), 0), 0.0)
    heat, request.count, has_missed, roomy = uniform(request.random), 0, False, 0
    for turn in range(_MOST_STEPS):
        far = 0.0
        for j in range(n):
            far += ((target[limb.joints[j]] - state[limb.joints[j]]) / limb.units[j]) ** 2
        if far < _ARRIVED**2 or roomy == _ROOMY_STEPS:
            break
        asks = has_missed or turn % 2 == 0
        if asks and not _aim(query, limb, state, target, heat + has_missed, step, scatter):
            request.count = 0
            return True
        pace = _CAUTIOUS + (1 - _CAUTIOUS) * max(gap / room, 0.0)
        strays = _vary(query, limb, state, step, scatter, pace, trials)
        place_states(arm, trials, WIDTH, placed)
        gaps = from_obstacles(field, placed, splat(room), MEASURE)
        free = gaps > min(gap, 0.0)
        if free:
            free &= from_itself(field, placed, splat(0.0), MEASURE) >= least
        request.work += _WORK
        if has_missed and not free:
            break
        has_missed = not free
        if free:
            scores = where(free, gaps - strays * room, -math.inf)
            best = first_bit(scores >= largest(scores)) & (WIDTH - 1)
            state, gap = request.waypoints + request.count * d, lane(gaps, best)
            copy(trials + best * d, state, d)
            request.count += 1
            roomy = roomy + 1 if gap >= 0.999 * room else 0
    return request.count > 0
