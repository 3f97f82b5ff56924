"""A car's path on a cost layer: stations along a route, the hybrid search, and shortcuts."""

import ctypes
import math
from typing import Self

import numpy as np

from mlsbmp.geometry.vectors import copy
from mlsbmp.maps.curves import PIECES, Prices, drive, wrapped
from mlsbmp.maps.field import apart
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import SHORTEST_PIECE
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import FLOAT, OUT_ROWS, ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import I64, POINTER, Ptr, Struct, data, reserve, stack_doubles, view
from mlsbmp.protocols import Array
from mlsbmp.search.costmap import regions
from mlsbmp.search.costmap.driving import (
    CarStretch,
    call_shoot,
    copy_stretch,
    gear_cost,
    judge,
    shoot,
    stack_stretches,
)
from mlsbmp.search.costmap.hybrid import (
    MOST_NODES,
    SLOTS,
    CarNode,
    HybridSearch,
    NodeSlot,
    Station,
    meet,
)
from mlsbmp.search.costmap.route import LAST_STAMP, RouteSearch
from mlsbmp.verify.planar_model import from_cells, in_cells

_SPACING, _STEP = 1.1, math.pi / 8  # In turning radii: between stations, and along a short arc.
_ALONG_ROUTE = 100  # The expansions before the regions are asked, besides two for each station.
_FINER = 2  # How often the arcs are halved if they lead to no path.
_MOST_STATIONS = 1 << 16
_LONGEST_ARC = 1.5  # Radians. A car's shortest curve between the ends of such an arc is that arc.


class CarSearch(Struct):
    """The memory for one car's path at a time. Use ``borrow`` in a ``with``."""

    _fields_ = (("hybrid", HybridSearch), ("path", POINTER(CarStretch)), ("count", I64))

    def __init__(self) -> None:
        load(*KERNELS)
        super().__init__(path=reserve(CarStretch, MOST_NODES))
        self._hybrid = hybrid = self.hybrid
        hybrid.stations = reserve(Station, _MOST_STATIONS)
        hybrid.nodes = reserve(CarNode, MOST_NODES)
        hybrid.slots = view(NodeSlot, np.zeros(SLOTS * ctypes.sizeof(NodeSlot), np.uint8))
        hybrid.heaps = Heap.holding(2 * MOST_NODES), Heap.holding(2 * MOST_NODES)
        self._car = hybrid.car
        self._car.judge, self._car.shoot = judge.address, shoot.address

    @classmethod
    def borrow(
        cls, route: RouteSearch, robot: MobileRobot, prices: Prices, far_back: float
    ) -> Self:
        """Return a search for a car, given the search that has found its disc's route.

        ``far_back`` is the longest way to reverse where there is room to turn, in the map's units.
        """
        try:
            search = _idle.pop()
        except IndexError:
            search = cls()
        hybrid, car = search._hybrid, search._car
        hybrid.route, hybrid.expansions = ctypes.pointer(route), 0
        car.prices, car.reverses, car.checks = prices, robot.car != "dubins", 0
        _set_up(hybrid, robot.inscribed, far_back)
        return search

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._hybrid.stamp < LAST_STAMP:
            _idle.append(self)

    @property
    def counts(self) -> tuple[int, int]:
        """The nodes that were expanded, and the pieces that were checked on the true geometry."""
        return self._hybrid.expansions, self._car.checks

    def path_between(self, ends: Array, most: int) -> Array | None:
        """Return (n, 3) waypoints between (2, 3) poses within so many expansions, or None."""
        hybrid = self._hybrid
        if not _lay_stations(hybrid, ends):
            return None
        hybrid.uses_regions, hybrid.most = 0, min(most, _ALONG_ROUTE + 2 * hybrid.last)
        is_found = meet(hybrid)
        hybrid.uses_regions, hybrid.most = 1, most
        for finer in range(0 if is_found else 1 + _FINER):
            hybrid.step /= 2 if finer else 1
            if is_found := meet(hybrid):
                break
        if not is_found:
            return None
        _trace_and_shorten(self)
        count = _waypoints(self, ends, out := np.empty((5 * PIECES * self.count + 2, 3)))
        return out[:count]

    def tree(self) -> Array:
        """Return the (n, 2, 3) edges that the last search has tried, in the map's frame."""
        _edges(self._hybrid, out := np.empty((2 * max(self._hybrid.count - 2, 0), 3)))
        return out.reshape(-1, 2, 3)


_idle: list = []


@kernel(HybridSearch, FLOAT, FLOAT)
def _set_up(search: Ptr, inscribed: float, far_back: float) -> None:
    car, route, model = search.car, search.route, search.route.line.model
    car.tiles, car.model, car.clock = route.line.tiles, model, route.clock
    car.radius, car.far_back = model.steering.radius * model.scale, far_back * model.scale
    car.inner = min(inscribed * model.scale - model.relief, car.tiles.radius, car.tiles.sight - 1.0)
    car.outer, size = model.reach + model.radius, 1.5 * (model.reach + model.radius)
    search.step = max(min(_STEP * car.radius, max(size, 0.1 * car.radius)), 2.0)
    forth = route.to_start
    forth.x, forth.y = route.entries[2], route.entries[3]
    regions.begin(forth, route.homes[0], route.entries[0], route.entries[1])


@inline
def _point_at(line: Ptr, at: int, length: float) -> tuple[float, float, float]:
    """Return the point at some length along a line, with its cost; the search starts at an edge."""
    corners = line.corners
    while at > 0 and corners[at].length > length:
        at -= 1
    while at < line.count - 2 and corners[at + 1].length < length:
        at += 1
    a, b = corners + at, corners + (at + 1)
    share = min(max((length - a.length) / (b.length - a.length), 0.0), 1.0)
    return a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), a.cost + share * (b.cost - a.cost)


@kernel(HybridSearch, ROWS)
def _lay_stations(search: Ptr, ends: Array) -> bool:
    """Put stations at equal distances along the route, unless they would be too many."""
    line, stations = search.route.line, search.stations
    model, radius = search.car.model, search.car.radius
    corners, total = line.corners, 0.0
    for k in range(line.count):
        before = corners + max(k - 1, 0)
        total += apart(corners[k].x - before.x, corners[k].y - before.y)
        corners[k].length = total
    search.last, at = max(int(total / max(_SPACING * radius, 6.0) + 0.5), 1), 0
    if search.last >= _MOST_STATIONS:
        return False
    spacing = total / search.last
    for k in range(1, search.last):
        while corners[at + 1].length < k * spacing:
            at += 1
        pose = stations[k].pose
        pose[0], pose[1], stations[k].cost = _point_at(line, at, k * spacing)
        ax, ay, _ = _point_at(line, at, (k - 0.35) * spacing)
        bx, by, _ = _point_at(line, at, (k + 0.35) * spacing)
        pose[2] = math.atan2(by - ay, bx - ax)
    for side in range(2):
        run = 0
        for k in range(search.last + 1):
            station = stations + (k if side else search.last - k)
            turn = (
                station.pose[2] - station[-1 if side else 1].pose[2] if 1 < k < search.last else 1.0
            )
            station.in_line[side] = run = run + 1 if abs(turn) < 1e-9 else 0
    for end in range(2):
        station = stations + end * search.last
        station.pose[0], station.pose[1] = in_cells(model, ends[end, 0], ends[end, 1])
        station.pose[2], station.cost = ends[end, 2] - model.yaw, end * corners[line.count - 1].cost
    return True


@routine
def _cost_of(car: Ptr, stretches: Ptr, count: int, leg: float) -> tuple[float, float]:
    """Return the whole cost of some stretches that follow a leg, and their last leg."""
    total = 0.0
    for k in range(count):
        extra, leg = gear_cost(car, stretches[k].word, leg, False)
        total += stretches[k].cost + extra
    return total, leg


@routine
def _shorten(search: Ptr) -> None:
    """Replace runs of stretches by single ones, unless they only follow the route."""
    car, path, trials = search.hybrid.car, search.path, stack_stretches(2)
    goal, at, kept, leg = search.hybrid.stations[search.hybrid.last].pose, 0, 0, 0.0
    while at < search.count:
        run, taken, gain, is_rough = 2, 1, 1e-3, path[at].is_rough == 1
        copy_stretch(path + at, trials)
        copy_stretch(path + at, trials + 1)
        while at + run <= search.count and run < 2 * taken + 3 and not car.clock.stopped:
            is_rough, following = is_rough or path[at + run - 1].is_rough == 1, path + (at + run)
            if not is_rough:
                break
            more, trials.is_rough = int(at + run < search.count), 1  # The next may change gear.
            old, last_leg = _cost_of(car, path + at, run, leg)
            after = _cost_of(car, following, more, last_leg)[0]
            if call_shoot(car.shoot, (car, trials, following.pose if more else goal, old - gain)):
                new, last_leg = _cost_of(car, trials, 1, leg)
                new += _cost_of(car, following, more, last_leg)[0] - after
                if old - new > gain:
                    taken, gain = run, old - new
                    copy_stretch(trials, trials + 1)
            run += 1 + run // 4
        copy_stretch(trials + 1, path + kept)
        at, kept, leg = at + taken, kept + 1, _cost_of(car, trials + 1, 1, leg)[1]
    search.count = kept


@kernel(CarSearch)
def _trace_and_shorten(search: Ptr) -> None:
    nodes, met, count = search.hybrid.nodes, search.hybrid.met, 0
    node = nodes + met[0]
    while node.parent >= 0:
        node, count = nodes + node.parent, count + 1
    for side in range(2):
        node, at = nodes + met[side], count - 1 + side
        while node.parent >= 0:
            copy_stretch(node.stretch, search.path + at)
            node, at = nodes + node.parent, at + 2 * side - 1
        search.count = at
    for _ in range(2):
        before = search.count
        _shorten(search)
        if search.count == before:
            break


@inline
def _put_pose(model: Ptr, pose: Ptr, out: Ptr) -> None:
    out[0], out[1] = from_cells(model, pose[0], pose[1])
    out[2] = wrapped(pose[2] + model.yaw)


@kernel(CarSearch, ROWS, OUT_ROWS)
def _waypoints(search: Ptr, ends: Array, out: Array) -> int:
    """Write poses between which the car's shortest curves are the path. Return their count."""
    car, pose, count, straight = search.hybrid.car, stack_doubles(3), 1, 0.0
    for at in range(search.count):
        word = search.path[at].word
        copy(search.path[at].pose, pose, 3)
        for k in range(PIECES):
            steering, length = word.steering[k], word.lengths[k]
            parts = min(int(abs(steering * length) / _LONGEST_ARC) + 1, 5)
            for _ in range(parts):
                drive(pose, steering, length / parts, car.radius, pose)
                if abs(length) > SHORTEST_PIECE:
                    count -= not steering and straight * length > 0  # One line goes on.
                    _put_pose(car.model, pose, data(out) + 3 * count)
                    count, straight = count + 1, 0.0 if steering else length
    count = max(count, 2)
    copy(data(ends), data(out), 3)
    copy(data(ends) + 3, data(out) + 3 * (count - 1), 3)
    return count


@kernel(HybridSearch, OUT_ROWS)
def _edges(search: Ptr, out: Array) -> None:
    for k in range(len(out) // 2):
        node, row = search.nodes + (k + 2), data(out) + 6 * k
        parent = search.nodes + node.parent
        is_forward = (
            node.stretch.pose[0] == parent.pose[0] and node.stretch.pose[1] == parent.pose[1]
        )
        _put_pose(search.car.model, node.stretch.pose, row)
        _put_pose(search.car.model, node.pose if is_forward else parent.pose, row + 3)


KERNELS = (judge, shoot, meet, _set_up, _lay_stations, _trace_and_shorten, _waypoints, _edges)
