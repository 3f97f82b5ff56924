"""An optimal search on a state lattice of sixteen headings, as the reference for a car's cost.

Its moves are the car's shortest curves to near states that are up to two headings away, forward and
in reverse. It pays for cells and for gears as ``result.cost`` does.
"""

import ctypes
import itertools
import math

import numpy as np

from mlsbmp.maps.curves import PIECES, solve
from mlsbmp.maps.poses import stack_words
from mlsbmp.native.calls import Clock
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INT, kernel, load
from mlsbmp.native.structs import F32, F64, I64, POINTER, Ptr, Struct, stack_doubles, table, view
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array, never
from mlsbmp.search.costmap.driving import Car, CarStretch, call_judge, judge

_QUADRANT = 1, 2 + 1j, 1 + 1j, 1 + 2j
DIRECTIONS = [way * 1j**turn for turn in range(4) for way in _QUADRANT]
_TURN_PITCHES = 2.4  # The turning radius is about so many pitches.
_REACH = 4  # The most pitches that a move covers along x or y.
_DETOUR = 1.12  # The most length of a move, over its chord.


class _Move(Struct):
    _fields_ = (*((name, I64) for name in ("before", "dx", "dy", "after")), ("stretch", CarStretch))


class _Lattice(Struct):
    _fields_ = (
        ("car", Car),
        ("moves", POINTER(_Move)),
        *((name, I64) for name in ("count", "pitch", "width", "height")),
        ("yaws", F64 * 16),
        ("costs", POINTER(F32)),  # By point, heading and gear. A final one is negative.
        ("ahead", POINTER(F32)),  # By point: a lower bound on the cost to go.
        ("heap", Heap),
    )


class CarLattice:
    """The lattice of a problem's car on its map. A state is x, y and heading, as indices."""

    def __init__(self, problem: MapProblem) -> None:
        load(judge, _search, _shape_moves)
        world, robot, self._model = problem.map, problem.robot, problem.validator().model
        radius, self._map = (robot.turning_radius or 0.0) / world.resolution, world
        self.pitch = max(round(radius / _TURN_PITCHES), 1)
        self.shape = -(-world.height // self.pitch), -(-world.width // self.pitch)
        self._yaws = np.angle(DIRECTIONS)
        car = Car(ctypes.pointer(problem.layer().tiles), ctypes.pointer(self._model))
        car.clock, car.radius = ctypes.pointer(Clock.asking(never)), radius
        car.prices, car.reverses = robot.prices(), robot.car != "dubins"
        car.inner = min(robot.inscribed / world.resolution, car.tiles[0].radius)
        car.judge = judge.address
        car.outer = self._model.reach + self._model.radius
        moves = [_Move(*move) for move in self._moves(problem)]
        sizes = len(moves), self.pitch, *self.shape[::-1]
        self._lattice = _Lattice(car, table(_Move, moves), *sizes, tuple(self._yaws))
        self._lattice.heap = Heap.holding(32 * math.prod(self.shape))
        _shape_moves(self._lattice)

    def _moves(self, problem: MapProblem) -> list[tuple[int, int, int, int]]:
        """Return for each turn the two shortest moves without a loop, and one straight move."""
        moves, span = [], range(-_REACH, _REACH + 1)
        for before, turn in itertools.product(range(16), range(-2, 3)):
            after, found = (before + turn) % 16, []
            for dx, dy in itertools.product(span, span):
                a, b = self.pose((0, 0, before)), self.pose((dx, dy, after))
                length = problem.space.distance(a, b)
                is_ahead = (complex(dx, dy) / DIRECTIONS[before]).real > 0
                if is_ahead and length < _DETOUR * math.dist(a[:2], b[:2]):
                    found.append((length, dx, dy))
            moves += [(before, dx, dy, after) for _, dx, dy in sorted(found)[: 2 if turn else 1]]
        return moves

    def pose(self, state: tuple) -> Array:
        """Return x, y and yaw in the map's frame."""
        place = self._map.to_world(np.multiply(state[:2], self.pitch) + 0.5)
        return np.append(
            place, math.remainder(self._yaws[state[2]] + self._map.origin[2], math.tau)
        )

    def optimum(self, start: tuple, goal: tuple) -> float:
        """Return the least cost between two states in the map's units, or infinity."""
        lattice, (rows, columns) = self._lattice, np.indices(self.shape)
        lattice.costs = view(F32, np.full((*self.shape, 32), np.inf, np.float32))
        ahead = self.pitch * np.hypot(columns - goal[0], rows - goal[1])
        lattice.ahead = view(F32, ahead.astype(np.float32))
        first, last = ((y * self.shape[1] + x) * 16 + heading for x, y, heading in (start, goal))
        if math.isnan(cost := _search(lattice, first, last)):  # Its heap was full.
            lattice.heap = lattice.heap.doubled()
            return self.optimum(start, goal)
        return cost * self._map.resolution


@kernel(_Lattice)
def _shape_moves(lattice: Ptr) -> None:
    found, end = stack_words(1), stack_doubles(3)
    found.reverses = 0
    for k in range(lattice.count):
        move = lattice.moves + k
        move.stretch.pose[2], end[2] = lattice.yaws[move.before], lattice.yaws[move.after]
        end[0], end[1] = move.dx * lattice.pitch, move.dy * lattice.pitch
        solve(found, move.stretch.pose, end, lattice.car.radius)
        for piece in range(PIECES):
            move.stretch.word.steering[piece] = found.words.steering[piece]
            move.stretch.word.lengths[piece] = found.words.lengths[piece]


@kernel(_Lattice, INT, INT)
def _search(lattice: Ptr, first: int, last: int) -> float:
    """A*. A move in reverse is a forward one from its end, so it is judged as that."""
    car, costs, heap = lattice.car, lattice.costs, lattice.heap
    heap.count = 0
    for gear in range(2):
        costs[2 * first + gear] = 1e-9
        push(heap, 0.0, 2 * first + gear)
    while 0 < heap.count < heap.capacity - lattice.count:
        state = pop(heap)
        cost, heading = costs[state], state >> 1 & 15
        if cost < 0:
            continue
        if state >> 1 == last:
            return cost
        costs[state], (y, x) = -1.0, divmod(state >> 5, lattice.width)
        for k in range(lattice.count * (1 + car.reverses)):
            gear = int(k >= lattice.count)
            move, sign = lattice.moves + (k - gear * lattice.count), 1 - 2 * gear
            to_x, to_y = x + sign * move.dx, y + sign * move.dy
            if (move.after if gear else move.before) != heading:
                continue
            if not (0 <= to_x < lattice.width and 0 <= to_y < lattice.height):
                continue
            point = to_y * lattice.width + to_x
            after = (point * 16 + (move.before if gear else move.after)) * 2 + gear
            paid = cost + car.prices.gear_change * car.radius * (gear != state & 1)
            move.stretch.pose[0] = (to_x if gear else x) * lattice.pitch + 0.5
            move.stretch.pose[1] = (to_y if gear else y) * lattice.pitch + 0.5
            factor = car.prices.reversing if gear else 1.0
            limit = (costs[after] - paid) / factor
            if limit > 0 and call_judge(car.judge, (car, move.stretch, limit)):
                costs[after] = paid + factor * move.stretch.cost
                push(heap, costs[after] + lattice.ahead[point], after)
    return math.nan if heap.count else math.inf
