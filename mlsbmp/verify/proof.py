"""The proof that a straight motion in joint space is free on the true geometry.

Over a time h, a point whose acceleration is at most A strays at most A h^2 / 8 from the chord
between its two ends: its *sag*. So a body is clear for the whole interval if the convex hull of
its two end placements is more than the sag away. A motion is cut into intervals, fifteen at a
time, and each pair of bodies is cleared by the cheapest test that suffices:

1. spheres around each body's sweep, for all intervals at once;
2. a plane between the two convex hulls, found by GJK for one interval and tried on all;
3. the meshes' own pieces, down to triangles, halving the interval until it is clear or a state
   in contact turns up.

A point cloud has a separate test in place of the last two. A *tube* widens the motion to all
states that are within some amount of it in each joint, which covers a curve beside it.

In a *zone* around each of two states the margin may be lower, as a path has to leave a start and
reach a goal that are nearer to an obstacle.

Surfaces that never meet cannot change sides, so containment is tested at single states only.
"""

import math

from mlsbmp.geometry.cloud_distance import cloud_clear
from mlsbmp.geometry.distance import aim, nested, solid_gap
from mlsbmp.geometry.gjk import piece_gap, support
from mlsbmp.geometry.solids import BOX, CLOUD, DEEPEST, HULL, MESH
from mlsbmp.geometry.vectors import (
    advance,
    dot,
    fetch,
    minus,
    put,
    rotate,
    transform,
    unrotate,
)
from mlsbmp.native import lanes, structs
from mlsbmp.native.calls import STATE, Clock, motion_free, spend
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, Lanes, absolute, first_bit, following, minimum, ramp, root
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, stack_doubles, stack_lanes
from mlsbmp.robots import kinematics
from mlsbmp.robots.kinematics import PLACED, Arm, motion_bounds, place_between, relative_pose
from mlsbmp.scenes.obstacles import Obstacles, overlapping, passes, span, within

_INTERVALS = WIDTH - 1
# As shares of the robot's size: the sag and the stride that intervals are first cut to, and the
# sag below which it is worth looking inside a mesh's hull. They affect the speed alone.
_SAG, _STRIDE, _FINE_SAG = 4e-3, 0.15, 4e-3
_MOST_HALVINGS, _STACK = 48, 6 * DEEPEST
RUNG = 0.5**0.25 + 1e-9
"""The factor by which a margin is lowered until it holds. Four such steps halve it."""
_FINEST = 5e-5  # As a share of the robot's size. A smaller clearance is reported as none.


class ArmWorld(Struct):
    """A robot among obstacles, and the last contact found between them."""

    _fields_ = (
        ("arm", POINTER(Arm)),
        ("obstacles", POINTER(Obstacles)),
        ("clock", POINTER(Clock)),
        ("margins", F64 * 3),  # In general, and in each of two zones if it is less there.
        ("floors", F64 * 3),  # How far measuring a clearance may lower each of those.
        ("zones", POINTER(F64)),  # The two states that the zones lie around.
        ("radius", F64),  # Of the zones, in joint space.
        ("binding", I64),  # Which of the margins is being proven.
        ("lowers", I64),  # Whether a margin that fails is lowered, as far as its floor.
        ("tightest", F64),  # The fraction of the motion at which one last was.
        ("pair_margins", POINTER(F64)),  # The most for each pair; see ``robots.spacing``.
        ("has_pair_margins", I64),
        ("resting", I64),  # Whether solids that no planned joint moves must not touch obstacles.
        ("nominal", POINTER(Arm)),  # If there are long slides, ``arm`` is a copy of this one.
        ("first", I64),  # The solid of the robot that was in contact.
        ("second", I64),  # What it met: a solid, or an obstacle numbered on from the solids.
        ("fraction", F64),
        ("required", F64),  # The margin between those two.
        # The motion being proven, and where in it the placed frames are.
        ("a", POINTER(F64)),
        ("b", POINTER(F64)),
        ("start", F64),
        ("step", F64),
        ("tube", POINTER(F64)),  # Zero for each joint, and then its half widths or zeros.
        ("widened", I64),  # Whether there is a tube.
    )


@inline
def _widening(world: Ptr, solid: Ptr, observer: int) -> float:
    """Bound how far the tube's states put a solid from where the motion does."""
    if not world.widened:
        return 0.0
    arm = world.arm
    return motion_bounds(arm, world.tube, world.tube + arm.dimension, solid, observer)[0]


@routine
def _clear(
    world: Ptr, a: Ptr, b: Ptr, poses: Ptr, count: int, need: float, coarse: bool, direction: Ptr
) -> bool:
    if b.kind == CLOUD:
        return cloud_clear(a, b, poses, count, need, coarse, False, world.clock)
    return solid_gap(a, b, poses, count, need, need, coarse, direction, world.clock) >= need


@routine
def _touching(world: Ptr, a: Ptr, b: Ptr, pose: Ptr, need: float, direction: Ptr) -> bool:
    # One more slack than a motion needs, so that any motion can leave a free state.
    return not _clear(world, a, b, pose, 1, need + world.arm.slack, False, direction)


@routine
def _halve(
    world: Ptr, a: Ptr, b: Ptr, start: float, need: float, acceleration: float, direction: Ptr
) -> bool:
    """Decide one interval for one pair, by halving it."""
    arm, stack, poses = world.arm, stack_doubles(2 * _MOST_HALVINGS + 4), stack_doubles(24)
    placed = stack_lanes(PLACED * arm.frame_count)
    stack[0], stack[1], size = start, world.step, 2
    while size:
        size -= 2
        start, length = stack[size], stack[size + 1]
        place_between(arm, world.a, world.b, start, length / 2, minimum(ramp(), 2.0), placed)
        relative_pose(placed, 0, a, b, poses)
        relative_pose(placed, 2, a, b, poses + 12)
        sag = acceleration * length * length / 8
        coarse, wanted = sag > _FINE_SAG * arm.size, need + sag
        if _clear(world, a, b, poses, 2, wanted, coarse, direction):
            continue
        relative_pose(placed, 1, a, b, poses)
        too_short = length < world.step * 0.5**_MOST_HALVINGS
        if too_short or _touching(world, a, b, poses, need, direction):
            world.fraction = start + length / 2
            return False
        stack[size], stack[size + 1] = start + length / 2, length / 2
        stack[size + 2], stack[size + 3] = start, length / 2
        size += 4
    return True


@inline
def _height_above_plane(
    a: Ptr, piece_a: Ptr, b: Ptr, piece_b: Ptr, direction: Ptr, placed: Ptr
) -> Lanes:
    """Return, for each lane, how far a's piece is above the plane that rests on b's."""
    normal = rotate(b.pose, fetch(direction))
    level = dot(normal, transform(b.pose, support(b, piece_b, fetch(direction))))
    level += a.rounding + piece_a.padding + b.rounding + piece_b.padding
    frame_a, frame_b = placed + PLACED * a.frame, placed + PLACED * b.frame
    up = rotate(frame_b, normal)
    origin = transform(frame_a, (a.pose[3], a.pose[7], a.pose[11]))
    height = dot(up, minus(origin, (frame_b[3], frame_b[7], frame_b[11]))) - level
    x, y, z = unrotate(a.pose, unrotate(frame_a, up))
    if a.kind == MESH:
        points, stride, lowest = a.points + piece_a.start, a.stride, lanes.splat(math.inf)
        for i in range(piece_a.count):
            point = points + i
            lowest = minimum(lowest, x * point[0] + y * point[stride] + z * point[2 * stride])
        return height + lowest
    height -= absolute(z) * a.half[2]
    if a.kind == BOX:
        return height - absolute(x) * a.half[0] - absolute(y) * a.half[1]
    return height - root(x * x + y * y) * a.half[0]


@routine
def _near_triangles(a: Ptr, b: Ptr, placed: Ptr, wanted: float, undecided: int) -> int:
    """Return the intervals in which a piece of ``a`` comes near a triangle of the mesh ``b``.

    One walk down their trees serves them all, as each plane that it finds is tried on every one.
    """
    stack, poses = structs.stack_integers(_STACK), stack_doubles(12 * WIDTH)
    direction, posed, near = stack_doubles(3), 0, 0
    stack[0], stack[1], stack[2], size = 0, HULL, undecided, 3
    while size:
        size -= 3
        i, j, left = stack[size], stack[size + 1], stack[size + 2] & ~near
        piece_a, piece = a.pieces + i, b.pieces + j
        while left:
            k = first_bit(left)
            for at in range(k, k + 2):
                if not posed >> at & 1:
                    relative_pose(placed, at, a, b, poses + 12 * at)
                    posed |= 1 << at
            ends = poses + 12 * k
            way = minus(transform(ends, fetch(piece_a.centre)), fetch(piece.centre))
            way = way[0], way[1], way[2] + 1e-9
            put(direction, advance((0.0, 0.0, 0.0), way, 1 / math.sqrt(dot(way, way))))
            gap = piece_gap(a, piece_a, b, piece, ends, 2, 4 * wanted, wanted, direction)
            if gap > wanted:
                if left >> k > 1:
                    above = _height_above_plane(a, piece_a, b, piece, direction, placed) > wanted
                    left &= ~(above & above >> 1)
            elif piece.children or piece_a.children:
                opens_a = not piece.children or (
                    piece_a.children == 2 and piece_a.radius > 2 * piece.radius
                )
                opened = piece_a if opens_a else piece
                for child in range(opened.child, opened.child + opened.children):
                    stack[size], stack[size + 1] = (child, j) if opens_a else (i, child)
                    stack[size + 2], size = left, size + 3
                break
            else:
                near |= 1 << k
            left &= ~(1 << k)
    return near


@routine
def _pair_free(
    world: Ptr, placed: Ptr, first: int, second: int, margin: float, undecided: int
) -> bool:
    """Decide, for two solids, each interval that has a bit in ``undecided``."""
    arm, poses, direction = world.arm, stack_doubles(24), stack_doubles(3)
    a, b, need = arm.solids + first, arm.solids + second, arm.slack + margin
    if second >= arm.solid_count:
        b = world.obstacles.solids + (second - arm.solid_count)
    need += _widening(world, a, b.frame + 0)
    world.first, world.second, world.fraction = first, second, 0.0
    world.required = margin
    relative_pose(placed, first_bit(undecided), a, b, poses)
    aim(b, poses, direction)
    if world.step == 0.0:
        return not (_touching(world, a, b, poses, need, direction) or nested(a, b, poses))

    acceleration = motion_bounds(arm, world.a, world.b, a, b.frame + 0)[1]
    wanted = need + acceleration * world.step * world.step / 8
    # An obstacle's hull usually holds the robot, while those of two links are usually apart.
    is_concave = b.kind == MESH and b.pieces[HULL].children != 0
    opens = is_concave and second >= arm.solid_count
    while True:
        if opens:
            undecided = _near_triangles(a, b, placed, wanted, undecided)
            opens = is_concave = False
            spend(world.clock, 16)
            if not undecided:
                return True
            relative_pose(placed, first_bit(undecided), a, b, poses)
        k, gap = first_bit(undecided), -math.inf
        relative_pose(placed, k + 1, a, b, poses + 12)
        if b.kind == CLOUD and _clear(world, a, b, poses, 2, wanted, True, direction):
            gap = math.inf
        for level in range(0 if b.kind == CLOUD else HULL + 1):
            piece_a = a.pieces + level * (a.pieces.children == 1)
            piece_b = b.pieces + level * (b.pieces.children == 1)
            gap = piece_gap(a, piece_a, b, piece_b, poses, 2, wanted, wanted, direction)
            if gap > wanted:
                if undecided >> k > 1:
                    above = _height_above_plane(a, piece_a, b, piece_b, direction, placed) > wanted
                    undecided &= ~(above & above >> 1)
                break
        if not gap > wanted and is_concave:
            opens = True
            continue
        if not gap > wanted:
            # Most blocked motions are blocked at a placed state, which is the quickest to test.
            start = world.start + k * world.step
            world.fraction = world.start + (k + 1) * world.step
            if _touching(world, a, b, poses + 12, need, direction):
                return False
            if not _halve(world, a, b, start, need, acceleration, direction):
                return False
        undecided &= ~(1 << k)
        if not undecided:
            return True
        relative_pose(placed, first_bit(undecided), a, b, poses)


@routine
def _pair_keeps(world: Ptr, placed: Ptr, first: int, second: int, most: float, bits: int) -> bool:
    """Prove a pair apart by the lesser of the margin and ``most``, lowering it if allowed."""
    margin, floor = min(world.margins[world.binding], most), world.floors[world.binding]
    # The fewest steps down that hold lie in between: ``above`` steps fail, and ``steps`` are tried.
    above, steps, holding, finest = -1, 0, -1, _FINEST * world.arm.size
    while holding != above + 1:
        lower = margin * RUNG**steps
        lower = max(lower if lower > finest * RUNG or not steps else 0.0, min(floor, margin))
        if _pair_free(world, placed, first, second, lower, bits):
            if steps:
                world.margins[world.binding] = lower
            holding = steps
        elif not world.lowers or lower <= floor or world.clock.stopped:
            return False
        else:
            above, world.tightest = steps, world.fraction
        steps = 2 * steps + 2 if holding < 0 else (above + holding) // 2
    return True


@routine
def _stretch_free(world: Ptr, accelerations: Ptr) -> bool:
    """Decide the fifteen intervals from ``world.start``, or one state if the step is zero."""
    arm, obstacles, step = world.arm, world.obstacles, world.step
    placed, sweeps = stack_lanes(PLACED * arm.frame_count), stack_lanes(4 * arm.solid_count)
    place_between(arm, world.a, world.b, world.start, step, ramp(), placed)
    intervals, usual = (1 << _INTERVALS) - 1 if step else 1, world.margins[world.binding]
    for i in range(arm.solid_count - 1, -1, -1):  # The tip is the likeliest to hit.
        solid = arm.solids + i
        at = transform(placed + PLACED * solid.frame, fetch(solid.centre))
        chord = minus((following(at[0]), following(at[1]), following(at[2])), at)
        centre, sag = advance(at, chord, 0.5), accelerations[i] * step * step / 8
        sag += _widening(world, solid, 0)
        radius = 0.5 * root(dot(chord, chord)) + (solid.radius + sag + 2 * arm.slack)
        put(sweeps + 4 * i, centre)
        sweeps[4 * i + 3] = radius
        if not arm.moves[i] and (step or not world.resting):
            continue
        radius += usual * arm.moves[i]
        low, high = span(centre, radius)
        for block in range(0, obstacles.count, WIDTH):
            near = overlapping(obstacles, block, low, high)
            while near:
                j = block + first_bit(near)
                near &= near - 1
                bits = within(obstacles.boxes + j, centre, radius) & intervals
                if not bits or passes(obstacles, j, i):
                    continue
                if not _pair_keeps(
                    world, placed, i, arm.solid_count + j, usual * arm.moves[i], bits
                ):
                    return False
    for p in range(arm.pair_count):
        i, j = arm.pairs[2 * p] + 0, arm.pairs[2 * p + 1] + 0
        offset = minus(fetch(sweeps + 4 * i), fetch(sweeps + 4 * j))
        margin = min(world.pair_margins[p], usual) if world.has_pair_margins else 0.0
        reach = sweeps[4 * i + 3] + sweeps[4 * j + 3] + margin
        bits = (dot(offset, offset) <= reach * reach) & intervals
        if bits and not _pair_keeps(world, placed, i, j, margin, bits):
            return False
    return True


@inline
def _in_zone(world: Ptr, zone: int, a: Ptr, b: Ptr) -> tuple[float, float]:
    """Return the fractions of a motion at which it enters and leaves a zone with a lower margin."""
    if not world.margins[1 + zone] < world.margins[0]:
        return math.inf, math.inf
    d, square, along, away = world.arm.dimension, 0.0, 0.0, 0.0
    for k in range(d):
        way, offset = b[k] - a[k], world.zones[zone * d + k] - a[k]
        square += way * way
        along += way * offset
        away += offset * offset
    outside = away - world.radius * world.radius
    left = along * along - square * outside
    if left <= 0:
        return 0.0 if outside <= 0 else math.inf, math.inf
    return (along - math.sqrt(left)) / square, (along + math.sqrt(left)) / square


@kernel(ArmWorld, STATE, STATE)
def prove_motion(world: Ptr, a: Ptr, b: Ptr) -> bool:
    """Prove the motion from a free state ``a`` to ``b``. If nothing moves, test that state."""
    arm = world.arm
    if arm.long_count:
        kinematics.cover_travel(arm, world.nominal, a, b, world.tube + arm.dimension)
    accelerations, intervals = stack_doubles(arm.solid_count), 0.0
    for i in range(arm.solid_count):
        speed, accelerations[i] = motion_bounds(arm, a, b, arm.solids + i, 0)
        by_sag = math.sqrt(accelerations[i] / (8 * _SAG * arm.size))
        intervals = max(intervals, by_sag, speed / (_STRIDE * arm.size))
    world.a, world.b, first = a, b, 0.0
    zones = _in_zone(world, 0, a, b), _in_zone(world, 1, a, b)
    while first < 1.0:
        world.binding, last = 0, 1.0
        for zone in range(2):
            enters, leaves = zones[zone]
            if first < leaves:
                last = min(last, enters if first < enters else leaves)
                if first >= enters and world.margins[1 + zone] < world.margins[world.binding]:
                    world.binding = 1 + zone
        stretches = int(intervals * (last - first) / _INTERVALS) + 1
        world.step = (last - first) / (stretches * _INTERVALS) if intervals else 0.0
        for stretch in range(stretches):
            world.start = first + (last - first) * stretch / stretches
            spend(world.clock, 2 + world.obstacles.count // 64)
            if world.clock.stopped or not _stretch_free(world, accelerations):
                return False
        first = last
    return True


@inline
def lower_margin(world: Ptr) -> bool:
    """Lower the margin that has just failed by a step, unless it is at its floor."""
    margin, floor = world.margins[world.binding], world.floors[world.binding]
    lower = margin * RUNG if margin > _FINEST * world.arm.size else 0.0
    world.margins[world.binding] = max(lower, floor) if margin > floor else margin
    return margin > floor and not world.clock.stopped


@routine
def measure_motion(world: Ptr, check: Ptr, a: Ptr, b: Ptr) -> bool:
    """Lower the margins until a motion keeps them, and say whether it does, above their floors."""
    before, world.lowers, world.tightest = fetch(world.margins), 1, -1.0
    is_free = motion_free(check, world.clock, a, b)
    world.lowers = 0
    if not is_free:
        put(world.margins, before)
    return is_free
