"""The arm sampler in compiled code: what a limb sees around it, and where it is sent next."""

import math

import numpy as np

from mlsbmp.geometry.vectors import fetch, minus, put, rotate, transform, unrotate
from mlsbmp.native import structs
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import INT, OUT_ROWS, ROWS, SINGLES, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, lane, minimum, splat
from mlsbmp.native.perceptron import WIDEST, Perceptron, forward
from mlsbmp.native.random import Random, normal, uniform
from mlsbmp.native.structs import F64, I64, POINTER, F32x16, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import JOINT, PLACED, Arm, place_between
from mlsbmp.samplers.extension import GuidedExtension
from mlsbmp.scenes.obstacles import Obstacles, nearest_gap

AHEAD = (0.08, 0.24, 0.55, 1.15)
"""How far along a path the predicted waypoints are, in a ``SceneModel``'s units."""
WAYPOINTS, MODES = len(AHEAD), 4
PER_JOINT, PER_HAND = 11, 3
"""How many inputs describe a joint, and the turn of the hand."""
OUTPUT_BLOCKS = WIDEST // WIDTH
MOST_CHUNKS = 8


class DistanceProbe(Struct):
    """Sixteen points around a spot on a limb. They turn with the limb's first joint alone."""

    _fields_ = (("offsets", F32x16 * 3), ("centre", F64 * 3), ("radius", F64), ("frame", I64))


class LimbNet(Struct):
    """The network of one limb, with its ``count`` joints' frames and its distance probes."""

    _fields_ = (
        ("net", POINTER(Perceptron)),
        ("frames", POINTER(I64)),
        ("count", I64),
        ("probes", POINTER(DistanceProbe)),
        ("probe_count", I64),
        ("inputs", I64),
    )


class SceneModel(Struct):
    """The limbs' networks with one scene's obstacles."""

    _fields_ = (
        ("arm", POINTER(Arm)),
        ("limbs", POINTER(LimbNet)),
        ("limb_count", I64),
        ("bounds", POINTER(F64)),
        ("unit", F64),  # The unit of lengths in joint space.
        ("span", F64),  # The robot's reach, in metres.
        ("obstacles", POINTER(Obstacles)),
    )


class ArmExtension(Struct):
    """What ``propose`` works on: the request of a guided search, and the last prediction."""

    _fields_ = (
        ("model", POINTER(SceneModel)),
        ("request", POINTER(GuidedExtension)),
        ("modes", POINTER(F32x16)),
    )


@inline
def _single(vector: tuple) -> tuple[float, float, float]:
    return lane(vector[0], 0), lane(vector[1], 0), lane(vector[2], 0)


@routine
def describe(model: Ptr, limb: Ptr, state: Ptr, target: Ptr, out: Ptr) -> None:
    """Write the network's inputs: each distance probe's distances, and then the joints."""
    arm, obstacles = model.arm, model.obstacles
    placed = structs.stack_lanes(PLACED * arm.frame_count)
    place_between(arm, state, state, 0.0, 0.0, splat(0.0), placed)
    base = placed + PLACED * limb.frames[0]
    for i in range(limb.probe_count):
        probe = limb.probes + i
        x, y, z = transform(placed + PLACED * probe.frame, fetch(probe.centre))
        dx, dy, dz = rotate(base, fetch(probe.offsets))
        gap = nearest_gap(obstacles, (x + dx, y + dy, z + dz), splat(probe.radius))
        nearness = minimum((probe.radius - gap) * (2 / probe.radius), 3.0)
        structs.store_lanes(out + WIDTH * i, nearness)
    out, far = out + WIDTH * limb.probe_count, 1e-12
    for i in range(limb.count):
        k = arm.frames[limb.frames[i]].variable
        far += (target[k] - state[k]) ** 2
    for i in range(limb.count):
        frame, k = placed + PLACED * limb.frames[i], arm.frames[limb.frames[i]].variable
        low, high, rest = model.bounds[2 * k], model.bounds[2 * k + 1], target[k] - state[k]
        out[0], out[1] = lane(frame[JOINT], 0) * (i > 0), lane(frame[JOINT + 1], 0) * (i > 0)
        out[2] = min(max((2 * state[k] - low - high) / (high - low + 1e-12), -1.0), 1.0)
        out[3], out[4] = min(max(rest / (2 * model.unit), -3.0), 3.0), 2 * rest / math.sqrt(far)
        at = minus((frame[3], frame[7], frame[11]), (base[3], base[7], base[11]))
        x, y, z = _single(unrotate(base, at))
        put(out + 5, (3 * x / model.span, 3 * y / model.span, 3 * z / model.span))
        put(out + 8, _single(unrotate(base, (frame[2], frame[6], frame[10]))))
        out += PER_JOINT
    hand = placed + PLACED * limb.frames[limb.count - 1]
    put(out, _single(unrotate(base, (hand[0], hand[4], hand[8]))))


@routine
def predict(model: Ptr, limb: Ptr, state: Ptr, target: Ptr, modes: Ptr) -> None:
    """Write each mode: its log weight, log spreads by waypoint and by joint, and its offsets."""
    inputs = structs.floats(structs.stack_lanes(limb.inputs // WIDTH + 1))
    describe(model, limb, state, target, inputs)
    forward(limb.net, inputs, modes)


@routine
def draw(model: Ptr, limb: Ptr, modes: Ptr, state: Ptr, heat: float, random: Ptr, out: Ptr) -> bool:
    """Write one random stretch of waypoints from a state, and say whether they are finite.

    ``heat`` is the sampling temperature: with more, they scatter more widely.
    """
    d, n = model.arm.dimension, limb.count
    size, mode, best = 1 + WAYPOINTS + n + WAYPOINTS * n, structs.floats(modes), -math.inf
    for k in range(MODES):  # The largest of the scores with Gumbel's noise.
        scores = structs.floats(modes) + k * size
        score = scores[0] - (0.5 + heat) * math.log(-math.log(uniform(random) + 1e-300))
        if score > best:
            mode, best = scores, score
    for k in range(WAYPOINTS * d):
        out[k] = state[k % d]
    spreads, total = structs.stack_doubles(WAYPOINTS), 0.0
    for m in range(WAYPOINTS):
        spreads[m] = heat * math.exp(mode[1 + m])
    for i in range(n):
        k = model.arm.frames[limb.frames[i]].variable
        noise = normal(random) * math.exp(mode[1 + WAYPOINTS + i])
        low, high = min(model.bounds[2 * k], state[k]), max(model.bounds[2 * k + 1], state[k])
        for m in range(WAYPOINTS):
            offset = mode[1 + WAYPOINTS + n + m * n + i] + noise * spreads[m]
            out[m * d + k] = min(max(state[k] + offset * AHEAD[m] * model.unit, low), high)
            total += offset
    return abs(total) < 1e6


@inline
def apart(model: Ptr, limb: Ptr, a: Ptr, b: Ptr) -> float:
    """Return how many units a limb's joints are apart at two states."""
    total = 0.0
    for i in range(limb.count):
        k = model.arm.frames[limb.frames[i]].variable
        total += (a[k] - b[k]) ** 2
    return math.sqrt(total) / model.unit


@kernel(SceneModel, INT, ROWS, ROWS, SINGLES)
def describe_all(model: Ptr, limb: int, states: Array, targets: Array, out: np.ndarray) -> None:
    """Write the inputs of one limb's network for (n, d) states and targets."""
    d, net = model.arm.dimension, model.limbs + limb
    for i in range(len(states)):
        state, target = structs.data(states) + i * d, structs.data(targets) + i * d
        describe(model, net, state, target, structs.data(out) + i * net.inputs)


@kernel(SceneModel, Random, ROWS, OUT_ROWS)
def imagine(model: Ptr, random: Ptr, ends: Array, out: Array) -> int:
    """Write a random path from the first end toward the second; return its number of waypoints.

    Nothing is checked. It ends where it is about to arrive, or with NaN if the model gives that.
    """
    d, count = model.arm.dimension, 0
    modes, chunk = structs.stack_lanes(OUTPUT_BLOCKS), structs.stack_doubles(WAYPOINTS * d)
    state, target, heat = structs.data(ends), structs.data(ends) + d, 0.7 * uniform(random)
    for _ in range(MOST_CHUNKS):
        stretch, moved = structs.data(out) + count * d, False
        for k in range(WAYPOINTS * d):
            stretch[k] = state[k % d]
        for limb in range(model.limb_count):
            net = model.limbs + limb
            if count and apart(model, net, state, target) < AHEAD[1]:
                continue
            predict(model, net, state, target, modes)
            if not draw(model, net, modes, state, heat, random, chunk):
                stretch[0] = math.nan
                return count + 1
            for k in range(WAYPOINTS * d):
                if chunk[k] != state[k % d]:
                    stretch[k], moved = chunk[k], True
        if not moved:
            break
        count += WAYPOINTS - 1  # The last is the least sure.
        state = structs.data(out) + (count - 1) * d
    return count


@kernel(ArmExtension, STATE, STATE)
def propose(extension: Ptr, state: Ptr, target: Ptr) -> bool:
    """Write one limb's next proposal. All come from one prediction, and are ever more scattered."""
    model, request = extension.model, extension.request
    limb = model.limbs + request.part
    if not request.proposal:
        if apart(model, limb, state, target) < AHEAD[1]:
            return False
        predict(model, limb, state, target, extension.modes)
    heat = (0.2 + 0.3 * request.proposal) * (0.5 + uniform(request.random))
    usable = draw(model, limb, extension.modes, state, heat, request.random, request.waypoints)
    request.count = WAYPOINTS if usable else 0
    return True


KERNELS = (describe_all, imagine, propose)
