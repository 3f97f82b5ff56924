"""The kernel that takes an arm's query through all its stages, by calling the kernel of each.

It searches and shortens on a proxy that keeps the wanted clearance, so most paths have that
clearance when they are first proven. The others are nudged, and if that fails shaped by Newton's
method, or given up for another path. A search that stalls follows the guide, and asks for ever
less room.
"""

import ctypes
import math

from mlsbmp.collision.arm.kernels import ClearanceField, measure
from mlsbmp.collision.online.experience import PathTable
from mlsbmp.geometry.vectors import copy, fetch, put
from mlsbmp.native.calls import Clock, MotionCheck, by_address
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine, rows_at
from mlsbmp.native.stopwatch import seconds_now
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, address
from mlsbmp.planners.arm.nudge import nudge
from mlsbmp.planners.arm.recall import HOPELESS, NEAR, similar_path
from mlsbmp.planners.core.connect import connect
from mlsbmp.planners.core.guided_connect import OVERRUN, connect_guided
from mlsbmp.planners.core.metric import path_length
from mlsbmp.planners.core.shortcut import shorten
from mlsbmp.planners.core.tree_search import STEP
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.planners.motion.control_polygon import lay_out, push_away
from mlsbmp.planners.motion.descent import CurveCost, descend
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import Arm
from mlsbmp.samplers.extension import GuidedExtension
from mlsbmp.scenes.obstacles import Obstacles
from mlsbmp.verify.clearance import VALID, comfort_of, measure_path, sought
from mlsbmp.verify.proof import ArmWorld

SEARCHING = measure, connect, connect_guided, shorten, measure_path
SHAPING = lay_out, descend, push_away, similar_path, nudge
"""Most queries do without these, so first use need not compile them."""
_relax, _connect, _connect_guided, _shorten, _measure_path = map(by_address, SEARCHING)
_lay_out, _descend, _push_away, _similar_path, _nudge = map(by_address, SHAPING)

MOST_WAYPOINTS = 256
ROOMY, TIGHT, UNRELAXED = range(3)
_PREPARE, _SEARCH, _SHORTCUT, _REPAIR, _PROOF = range(5)

# The samples at each of the three margins: when following the guide, and when not.
_BURSTS = (70, 200, 6000), (70, 200, 3000)
# Another search costs less than many pushes, unless it takes more than so many samples.
_ATTEMPTS, _QUICK, _FEW_PUSHES = 6, 1000, 2
_ROUNDS, _MORE_ROUNDS = 16, 6  # Of Newton's method: at first, and after each push.
_PUSHES, _PUSH = 10, 0.6  # The most; and the room that each asks for, as a share of the clearance.
_NUDGES = 5
# The room that the first nudge adds, as a share of the robot's size. Later ones add ever less,
# since a narrow passage has another side.
_SPARE, _LESS = 0.001, 0.7
_RECALLED, _RECALLED_PUSHES = 2, 3


class Stages(Struct):
    """What the stages need for one robot, margin and clearance; and the outcome of a query."""

    _fields_ = (
        *((called.__name__, ctypes.c_void_p) for called in SEARCHING + SHAPING),
        ("can_shape", I64),
        ("has_to_shape", I64),  # If it cannot, the query ends here, and has to be run again.
        ("d", I64),  # The number of joints.
        ("world", POINTER(ArmWorld)),
        ("proof", POINTER(MotionCheck)),
        ("clock", Clock),
        ("fields", ClearanceField * 3),  # For the clearance; for the margin; and for the guide.
        ("proxy", MotionCheck),  # On one of those.
        ("margins", F64 * 3),  # Of the proxy, from the first search to the last.
        ("wanted", F64),
        ("soft", F64),  # The further margin for shaping.
        ("curve", POINTER(CurveCost)),
        ("trees", POINTER(Workspace)),
        ("guided_trees", POINTER(Workspace)),
        ("extension", POINTER(GuidedExtension)),  # It has no parts if there is no guide.
        ("patience", I64),  # The samples before a search counts as stalled.
        ("simplifies", I64),
        ("ends", POINTER(F64)),
        ("found", F64 * 4),  # As ``measure_path`` leaves it.
        ("bent", POINTER(F64)),  # Room for a path that is nudged.
        ("path", POINTER(F64)),
        ("length", I64),  # 0 if no path was found.
        ("comfort", F64),  # Negative if the path is not proven.
        ("clearance", F64),
        ("cost", F64),
        ("counts", I64 * 6),  # The fields of ``Stats`` from ``iterations`` on.
        ("seconds", F64 * 5),  # In each of ``query.STAGES``.
        ("lap", F64),
    )


@routine
def _lap(stages: Ptr, stage: int) -> None:
    now = seconds_now()
    stages.seconds[stage], stages.lap = stages.seconds[stage] + now - stages.lap, now


@routine
def _use_field(stages: Ptr, which: int, margin: float) -> None:
    """Put a field among the query's obstacles, and search on it, with the ends clear."""
    field, obstacles = stages.fields + which, stages.world.obstacles
    model, field.obstacles, field.margin = field.model, obstacles, margin
    relaxed, for_itself = field.relaxed, model.net_count + model.couple_count
    for i in range(for_itself + (field.rows_used + 1) * model.sphere_count):
        relaxed[i] = 0.0
    for i in range(obstacles.count):
        field.rows[i] = 0
    model.arm, field.rows_used = stages.world.arm, 0
    if which != UNRELAXED:
        stages.proxy.subject = address(field)
        _relax(
            stages.measure,
            (field, rows_at(stages.ends, 2, stages.d), rows_at(stages.found, 0, None)),
        )


@routine
def _holds(stages: Ptr, limits: Array, path: Ptr, count: int, settles: bool) -> float:
    """Prove some waypoints, and return their comfort; or -1 if they fail.

    Finding out by how much they lack room takes many times as long. Unless it ``settles`` for less,
    that counts as a failure.
    """
    world, comfort, ends = stages.world, -1.0, (stages.found[0], stages.found[1])
    world.margins[0], world.first, floors = stages.wanted, -1, fetch(world.floors)
    if not settles:
        put(world.floors, (max(sought(ends, stages.wanted), floors[0]), ends[0], ends[1]))
    task = world, stages.proof, limits, rows_at(path, count, stages.d), count
    if _measure_path(stages.measure_path, (*task, rows_at(stages.found, 4, None))) == VALID:
        comfort = comfort_of(fetch(world.margins), ends, stages.wanted)
    put(world.floors, floors)
    _lap(stages, _PROOF)
    return comfort


@routine
def _keep(stages: Ptr, path: Ptr, count: int, comfort: float) -> None:
    """Make the path that has just been put to the proof the outcome."""
    copy(path, stages.path, count * stages.d)
    stages.length, stages.cost = count, path_length(stages.trees.metric, path, count)
    margins, stages.comfort = stages.world.margins, comfort
    stages.clearance = min(margins[0], margins[1], margins[2])


@routine
def _offer(stages: Ptr, limits: Array, path: Ptr, count: int, settles: bool) -> bool:
    """Prove a path, and keep it unless the last one was better. Say if it has all its clearance."""
    comfort = _holds(stages, limits, path, count, settles)
    if comfort >= stages.comfort:
        _keep(stages, path, count, comfort)
    return comfort >= 1


@routine
def _bend(stages: Ptr, limits: Array, path: Ptr, count: int) -> bool:
    """Nudge a copy of a path that has just failed its proof, until it has all its clearance."""
    d, bent, found = stages.d, stages.bent, stages.found
    copy(path, bent, count * d)
    place, edge = found[2] + found[3], int(found[2])
    spare = _SPARE * stages.world.arm.size
    for _ in range(min(_NUDGES, MOST_WAYPOINTS - count)):
        if stages.world.first < 0:  # It is past a limit, and touches nothing.
            break
        task = stages.world, limits, rows_at(bent, count + 1, d), edge, found[3], spare
        count = _nudge(stages.nudge, task)
        _lap(stages, _REPAIR)
        if not count or stages.clock.stopped:
            break
        stages.counts[3] += 1
        edge = max(edge - 1, 0)  # The edges before that one stay as they were proven.
        if _holds(stages, limits, bent + edge * d, count - edge, False) >= 1:
            _keep(stages, bent, count, 1.0)
            return True
        edge, spare = edge + int(found[2]), spare * _LESS
    found[2], found[3] = place, 0.0
    return False


@routine
def _shape(stages: Ptr, limits: Array, count: int, pushes: int, hopeless: float) -> bool:
    """Shape the path in the trees' memory until it has all its clearance. Say if it got that."""
    curve = stages.curve
    _use_field(stages, ROOMY, stages.wanted)
    stages.fields[ROOMY].margin += stages.soft
    _lay_out(stages.lay_out, (curve, rows_at(stages.trees.path, count, stages.d)))
    for push in range(pushes):
        if push:
            place = stages.found[2] + stages.found[3]
            _push_away(stages.push_away, (curve, place, _PUSH * stages.wanted))
        _descend(stages.descend, (curve, _MORE_ROUNDS if push else _ROUNDS))
        stages.counts[3] += 1
        _lap(stages, _REPAIR)
        if stages.clock.stopped or curve.nearness > hopeless:
            break
        if _offer(stages, limits, curve.points, curve.edges + 1, push == _PUSHES - 1):
            return True
        if push < _PUSHES - 1 and _bend(stages, limits, curve.points, curve.edges + 1):
            return True
    return False


@routine
def _search_on(stages: Ptr, bounds: Array, step: float, samples: int, is_guided: bool) -> bool:
    """Go on from a stalled search with at most so many samples, at ever lower margins."""
    plain, trees = stages.trees, stages.guided_trees if is_guided else stages.trees
    task = trees, stages.proxy, stages.clock, bounds, step
    for level in range(3):
        done = trees.samples
        burst = min(_BURSTS[0][level] if is_guided else _BURSTS[1][level], samples - done)
        if burst <= 0 or stages.clock.stopped:
            break
        _use_field(stages, TIGHT if level == 2 else ROOMY, stages.margins[level])
        if not is_guided:
            if _connect(stages.connect, (*task, rows_at(stages.ends, 2, stages.d), 1, done, burst)):
                return True
        elif _connect_guided(stages.connect_guided, (*task, plain, done, burst, stages.extension)):
            plain.length = trees.length
            copy(trees.path, plain.path, trees.length * stages.d)
            return True
    return False


@routine
def _recall(stages: Ptr, paths: Ptr, limits: Array, extent: float) -> bool:
    """Shape the earlier paths that are most like this query. Say if one has all its clearance."""
    trees, ends, gap = stages.trees, rows_at(stages.ends, 2, stages.d), -1.0
    for _ in range(_RECALLED):
        out = rows_at(trees.path, paths.most, stages.d)
        count, gap = _similar_path(
            stages.similar_path, (paths, trees.metric, ends, gap, NEAR * extent, out)
        )
        if count and _shape(stages, limits, count, _RECALLED_PUSHES, HOPELESS):
            return True
        stages.length = 0
    return False


@routine
def _solve(
    stages: Ptr, paths: Ptr, limits: Array, bounds: Array, extent: float, samples: int
) -> None:
    trees, guided, ends = stages.trees, stages.guided_trees, rows_at(stages.ends, 2, stages.d)
    search, step = (trees, stages.proxy, stages.clock), STEP * extent
    stages.world.margins[0], stages.found[0] = stages.wanted, -1.0
    task = stages.world, stages.proof, limits, ends, 0, rows_at(stages.found, 4, None)
    if _measure_path(stages.measure_path, task) != VALID:
        return
    for attempt in range(_ATTEMPTS):
        stages.counts[0] += trees.samples + guided.samples
        trees.samples, guided.samples, left = 0, 0, samples - stages.counts[0]
        _use_field(stages, ROOMY, stages.margins[0])
        _lap(stages, _PREPARE)

        patience = min(stages.patience, left)
        is_found = _connect(stages.connect, (*search, bounds, step, ends, 1, 0, patience))
        if paths.count and not (is_found or attempt) and _recall(stages, paths, limits, extent):
            return
        if not is_found and stages.extension.parts:
            _use_field(stages, UNRELAXED, stages.margins[2])
            is_found = _search_on(stages, bounds, step, left // 3 - OVERRUN, True)
        # Whatever the guide has done, the plain search goes on just as it would without one.
        is_found = is_found or _search_on(stages, bounds, step, (left - guided.samples) // 2, False)
        _lap(stages, _SEARCH)
        if is_found and stages.simplifies and trees.length > 2:
            _shorten(stages.shorten, (*search, rows_at(trees.path, trees.length, stages.d)))
            _lap(stages, _SHORTCUT)

        path, count = trees.path, trees.length
        if not is_found or count > MOST_WAYPOINTS or _offer(stages, limits, path, count, False):
            return
        stages.has_to_shape = 1
        if not stages.can_shape or _bend(stages, limits, path, count):
            return
        is_last = attempt == _ATTEMPTS - 1 or trees.samples + guided.samples > _QUICK
        if _shape(stages, limits, count, _PUSHES if is_last else _FEW_PUSHES, math.inf):
            return
        if is_last or stages.clock.stopped:
            _offer(stages, limits, path, count, True)
            return


@kernel(Stages, Arm, Obstacles, PathTable, ROWS, ROWS, FLOAT, INT, INT, releases_gil=True)
def run_stages(
    stages: Ptr,
    arm: Ptr,
    obstacles: Ptr,
    paths: Ptr,
    limits: Array,
    bounds: Array,
    extent: float,
    seed: int,
    samples: int,
) -> None:
    """Plan between the ends with at most so many samples, and leave the outcome in ``stages``.

    Args:
        stages: Prepared for the robot.
        arm: That robot, with the values at which it holds its other joints now.
        obstacles: The scene.
        paths: Those of earlier queries.
        limits: The (d, 2) values that a path may have.
        bounds: Those within which to search.
        extent: Their diagonal.
        seed: Of the searches.
        samples: The most that they draw together.
    """
    trees, guided, proxy, counts = stages.trees, stages.guided_trees, stages.proxy, stages.counts
    stages.lap, stages.length, stages.comfort = seconds_now(), 0, -1.0
    trees.samples = guided.samples = guided.learned = guided.replaced = 0
    proxy.calls = stages.proof.calls = counts[0] = counts[3] = stages.has_to_shape = 0
    for stage in range(5):
        stages.seconds[stage] = 0.0
    stages.world.arm, stages.world.obstacles, trees.random.state = arm, obstacles, seed
    proxy.cost = 1 + obstacles.count // 64
    _solve(stages, paths, limits, bounds, extent, samples)
    counts[0] += trees.samples + guided.samples
    counts[1], counts[2] = stages.proof.calls, proxy.calls
    counts[4], counts[5] = guided.replaced, guided.learned
