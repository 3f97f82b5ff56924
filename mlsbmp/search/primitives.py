"""A lattice of motion primitives for any robot on a map: points some cells apart, eight headings.

The distance between neighbouring points is the *pitch*. From each state the robot goes straight on,
or turns by 45 degrees to a point a knight's move away; unless it is a Dubins car, also in reverse.
The motions, their lengths and their checks are those of the problem's space and verifier.
"""

import ctypes
import functools
import math
import weakref

import numpy as np

from mlsbmp.maps.cost_tiles import CostTiles
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.native.calls import STATE, MotionCheck, call_kernel
from mlsbmp.native.kernels import inline, kernel, load
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct, stack_doubles, view
from mlsbmp.protocols import Array
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import Lattice, Step, cells
from mlsbmp.verify.map_proof import disc_passes
from mlsbmp.verify.map_verifier import MapVerifier
from mlsbmp.verify.planar_model import PlanarCollisionModel

HEADINGS = 8
DIRECTIONS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
FORWARD = [
    (heading, dx + bool(turn) * DIRECTIONS[after][0], dy + bool(turn) * DIRECTIONS[after][1], after)
    for heading, (dx, dy) in enumerate(DIRECTIONS)
    for turn in (0, 1, -1)
    for after in [(heading + turn) % HEADINGS]
]
"""The heading before each forward move, its x and y, and the heading after it."""

_TURN = 2 * math.pi / HEADINGS
_WIDEST_TURN = 2.4  # The radius, in pitches, up to which a turning move needs no loop.
_BULGE = 0.45  # How far, in pitches, a turning move strays from its chord at most.
_MOST_POINTS = 2**16
_REACH = 3  # Pitches within which a query's end is joined to the lattice.
_PROBE = 60  # Expansions that tell whether a state is a dead end.
_valid_by_map: weakref.WeakKeyDictionary[Map, tuple] = weakref.WeakKeyDictionary()


class _Frame(Struct):
    """Where the lattice lies in the world, and what its kernels check against."""

    _fields_ = (
        ("planar_model", POINTER(PlanarCollisionModel)),
        ("proof", POINTER(MotionCheck)),
        *((name, F64) for name in ("x", "y", "yaw", "cos", "sin")),  # cos and sin times the pitch.
        ("inner", F64),  # A disc around the robot's origin that lies within it.
        ("outer", F64),  # A disc that holds the robot as it moves along a primitive's chord.
        ("valid", POINTER(I32)),  # A bit for each heading that is free at a point.
        *((name, I64) for name in ("width", "height", "backward")),
    )


@inline
def _pose(frame: Ptr, x: float, y: float, heading: float, out: Ptr) -> None:
    out[0] = frame.x + x * frame.cos - y * frame.sin
    out[1] = frame.y + x * frame.sin + y * frame.cos
    out[2] = frame.yaw + heading * _TURN


@kernel(_Frame)
def _find_valid_headings(frame: Ptr) -> None:
    pose = stack_doubles(3)
    for at in range(frame.width * frame.height):
        y, x = divmod(at, frame.width)
        _pose(frame, x, y, 0, pose)
        if not disc_passes(frame.planar_model, pose, pose, frame.inner):
            continue
        roomy = disc_passes(frame.planar_model, pose, pose, frame.outer)
        for heading in range(HEADINGS):
            pose[2] = frame.yaw + heading * _TURN
            if roomy or call_kernel(frame.proof.function, frame.proof.subject, pose, pose):
                frame.valid[at] |= 1 << heading


@kernel(_Frame, STATE, STATE)
def _primitive_free(frame: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether the robot can drive from one state of the lattice to the next."""
    if not (frame.valid[int(b[1]) * frame.width + int(b[0])] >> int(b[2])) & 1:
        return False
    poses = stack_doubles(6)
    _pose(frame, a[0], a[1], a[2], poses + 3 * frame.backward)
    _pose(frame, b[0], b[1], b[2], poses + 3 * (1 - frame.backward))
    if disc_passes(frame.planar_model, poses, poses + 3, frame.outer):
        return True
    frame.proof.calls += 1
    return call_kernel(frame.proof.function, frame.proof.subject, poses, poses + 3)


@kernel(_Frame, STATE, STATE)
def _disc_move_free(frame: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether the robot's inner disc can move straight between two points of the lattice."""
    poses = stack_doubles(6)
    _pose(frame, a[0], a[1], 0, poses)
    _pose(frame, b[0], b[1], 0, poses + 3)
    return disc_passes(frame.planar_model, poses, poses + 3, frame.inner)


KERNELS = (_find_valid_headings, _primitive_free, _disc_move_free)


@functools.lru_cache(maxsize=32)
def _lattice(costs: tuple[float, ...], reverses: bool, backward: bool) -> Lattice:
    steps: list[list[Step]] = [[] for _ in range(HEADINGS)]
    for (before, dx, dy, after), cost in zip(FORWARD, costs, strict=True):
        if reverses or not backward:
            steps[before].append(Step(dx, dy, after, cost, [(dx, dy)]))
        if reverses or backward:
            steps[after].append(Step(-dx, -dy, before, cost, [(-dx, -dy)]))
    return Lattice.of(steps, (0.0, 0.0, 1.0))


def pitch_for(robot: MobileRobot, world: Map) -> int:
    """Return how many cells apart the points are: as few as its turns and the map's size allow."""
    least = (robot.turning_radius or 0.0) / _WIDEST_TURN or robot.half_width / 2
    crowded = math.sqrt(world.width * world.height / _MOST_POINTS)
    return min(math.ceil(max(least / world.resolution, crowded) - 1e-9), world.width + world.height)


class Primitives:
    """One robot's lattice on one map. Costs are in pitches, and a state is x, y and heading.

    Args:
        verifier: That of the robot and the map.
        pitch: By default ``pitch_for`` chooses it.
        tiles: Any weights of the map's cells, by which moves cost more.

    Attributes:
        pitch: The cells from one point to the next.
        valid: ``[y, x]``, with a bit for each heading at which the robot is free.
    """

    def __init__(
        self, verifier: MapVerifier, pitch: int | None = None, tiles: CostTiles | None = None
    ) -> None:
        load(*KERNELS)
        self._tiles = tiles
        robot, world, self.space = verifier.robot, verifier.map, verifier.space
        self._verifier, self.pitch = verifier, pitch or pitch_for(robot, world)
        self.reverses, self._size = robot.car != "dubins", self.pitch * world.resolution
        self._first, yaw = self.pitch // 2 + 0.5, world.origin[2]
        shape = [-(-side // self.pitch) for side in (world.height, world.width)]
        core, radius = robot.core(np.zeros((1, 2)))
        self._frame = _Frame(
            ctypes.pointer(verifier.motion_check.owner),
            ctypes.pointer(verifier.motion_check),
            *world.to_world((self._first, self._first)),
            *(yaw, self._size * math.cos(yaw), self._size * math.sin(yaw)),
            max(radius - float(np.linalg.norm(core)), 0.0),
            robot.reach + robot.radius + _BULGE * self._size,
            width=shape[1],
            height=shape[0],
        )
        key = self.pitch, robot.radius, np.concatenate(robot.pieces).tobytes()
        if (kept := _valid_by_map.get(world)) is None or kept[0] != key:
            self._frame.valid = view(I32, valid := np.zeros(shape, np.int32))
            _find_valid_headings(self._frame)
            kept = _valid_by_map[world] = key, valid, Grid.of(valid == 0)
        _, self.valid, self.grid = kept
        self._frame.valid = view(I32, self.valid)
        ends = self.poses(np.array([[(0, 0, move[0]), move[1:]] for move in FORWARD[:6]]))
        # The other headings' moves are these, turned by right angles.
        self._costs = tuple(round(self.space.distance(*pair) / self._size, 9) for pair in ends) * 4

    def poses(self, states: np.ndarray) -> Array:
        """Return the (..., d) states of the problem's space for (..., 3) states of the lattice."""
        world = self._verifier.map
        positions = world.to_world(self._first + self.pitch * states[..., :2])
        if self.space.flat:
            return positions
        yaw = (world.origin[2] + _TURN * states[..., 2:] + np.pi) % (2 * np.pi) - np.pi
        return np.concatenate([positions, yaw], axis=-1)

    def search(
        self, start: np.ndarray, goal: np.ndarray | None, backward: bool = False
    ) -> GuidedSearch:
        """Return A* with the Euclidean bound, or without a goal Dijkstra; it has yet to be run."""
        frame = _Frame.from_buffer_copy(self._frame)
        frame.backward, frame.owner = backward, self
        lattice = _lattice(self._costs, self.reverses, backward)
        ends = start.tolist(), None if goal is None else goal.tolist()
        search = GuidedSearch(lattice, self.grid, *ends).with_weights(self._tiles, self.pitch)
        return search.checking(MotionCheck.of(_primitive_free, frame, 1))

    def relaxed(self, goal: np.ndarray) -> GuidedSearch:
        """Return Dijkstra from a point for the robot's inner disc. It has yet to be run."""
        search = GuidedSearch(cells(cuts_corners=True), self.grid, (*goal[:2].tolist(), 0))
        search.with_weights(self._tiles, self.pitch)
        return search.checking(MotionCheck.of(_disc_move_free, self._frame, 0))

    def entry(self, end: Array, is_goal: bool, direction: float) -> np.ndarray | None:
        """Return the nearest state of the lattice that a start or goal can be joined to.

        One that is no dead end is preferred. A robot without a heading gets the heading that is
        nearest to ``direction``, in radians.
        """
        middle = np.rint((self._verifier.map.to_cells(end) - self._first) / self.pitch).astype(int)
        low = (middle - _REACH).clip(0)
        high = (middle + _REACH + 1).clip(0)
        near = self.valid[low[1] : high[1], low[0] : high[0], None] >> np.arange(HEADINGS) & 1
        states = np.argwhere(near)[:, [1, 0, 2]] + (*low, 0)
        poses, ends = self.poses(states), np.tile(end, (len(states), 1))
        froms, tos = (poses, ends) if is_goal else (ends, poses)
        if not isinstance(self.space, PoseSpace):
            facing = np.cos(self._verifier.map.origin[2] + _TURN * states[:, 2] - direction)
            far = np.linalg.norm(froms - tos, axis=1) - 1e-3 * self._size * facing
        else:
            far = self.space.distances(froms, tos)
        first = None
        for k in np.argsort(far, kind="stable"):
            if self._verifier.joins(*froms[k, :2], froms[k, -1], *tos[k, :2], tos[k, -1]):
                if self.search(states[k], None, is_goal).run(expansions=_PROBE).focal.count:
                    return states[k]
                first = states[k] if first is None else first
        return first

    def entries(self, start: Array, goal: Array) -> np.ndarray | None:
        """Return the (2, 3) states at which the lattice is entered and left."""
        direction = math.atan2(goal[1] - start[1], goal[0] - start[0])
        found = self.entry(start, False, direction), self.entry(goal, True, direction)
        return None if found[0] is None or found[1] is None else np.array(found)
