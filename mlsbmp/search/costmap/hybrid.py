"""Hybrid A* (Dolgov et al. 2010) from both ends of a car's query, along a disc's route.

Poses along that route are *stations*. A node shoots a curve at the stations ahead, so where the car
can follow the route, the two searches run along it and meet. Short arcs are tried only where that
fails or is dear. At first the cost to go is estimated along the route; if that does not soon lead
to a path, the search begins again with the cost over the regions, which also knows other routes.
"""

import math

from mlsbmp.geometry.vectors import copy
from mlsbmp.maps.cost_tiles import weight_at
from mlsbmp.maps.curves import PIECES, drive
from mlsbmp.maps.field import apart
from mlsbmp.native.calls import spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct, stack_doubles
from mlsbmp.search.costmap.driving import (
    Car,
    CarStretch,
    call_judge,
    call_shoot,
    copy_stretch,
    gear_cost,
    stack_stretches,
)
from mlsbmp.search.costmap.regions import call_settle, region_of, seat_of
from mlsbmp.search.costmap.route import RouteSearch
from mlsbmp.search.frontier import GOLDEN

MOST_NODES = 1 << 18
SLOTS = 2 * MOST_NODES
_GREED = 1.2, 1.5  # The factor on the cost to go: along the route, and over the regions.
_BOXES = 1.2  # So many boxes of poses lie along a short arc. Each keeps one node.
_FIRST_SHOTS = 6  # The stations that an end shoots at.
_SHOT_RANGE = 4.0  # In turning radii: a node that is farther from the route shoots at nothing.
# Once there is a path, so many more nodes are expanded, if they promise at most this of its cost.
_POLISHING, _WORTH = 20, 0.96
_RETIRED = 9


class Station(Struct):
    _fields_ = (
        ("pose", F64 * 3),
        ("cost", F64),  # Along the route, from the start.
        ("in_line", I32 * 2),  # How many lie straight ahead of it, and how many behind.
        ("nodes", I32 * 2),  # The best one here of the search from each end, or -1.
    )


class CarNode(Struct):
    """A pose that one of the searches has reached: 0 from the start, or 1 from the goal."""

    _fields_ = (
        ("pose", F64 * 3),
        ("stretch", CarStretch),  # Between it and its parent, in the direction of travel.
        *((name, F64) for name in ("cost", "ahead", "leg")),  # ``leg`` as in ``gear_cost``.
        ("parent", I32),
        ("station", I32),  # The nearest.
        ("is_station", I32),
        ("turn", I32),  # How often it has been expanded; or ``_RETIRED``.
    )


class NodeSlot(Struct):
    """An entry of the hash table, which keeps one node for each box of poses."""

    _fields_ = (("key", I64), ("node", I32), ("stamp", I32))


class HybridSearch(Struct):
    """Both searches. The first station is the start, and the last is the goal."""

    _fields_ = (
        ("car", Car),
        ("route", POINTER(RouteSearch)),
        ("stations", POINTER(Station)),
        ("nodes", POINTER(CarNode)),
        ("slots", POINTER(NodeSlot)),
        ("heaps", Heap * 2),
        *((name, I64) for name in ("last", "count", "stamp", "expansions", "most")),
        ("uses_regions", I64),
        ("step", F64),  # The length of a short arc.
        ("best", F64),
        ("met", I64 * 2),  # The nodes at which the best path passes from one search to the other.
    )


@routine
def _nearest_station(search: Ptr, pose: Ptr, guess: int) -> tuple[int, float]:
    """Return the nearest station and its distance. Without the regions, look around a guess."""
    first, last = max(guess - 2, 0), min(guess + 2, search.last)
    if search.uses_regions:
        first, last = 0, search.last
    nearest, least = guess, math.inf
    for k in range(first, last + 1):
        other = search.stations[k].pose
        square = (other[0] - pose[0]) ** 2 + (other[1] - pose[1]) ** 2
        if square < least:
            nearest, least = k, square
    return nearest, math.sqrt(least)


@inline
def _rest(search: Ptr, side: int, station: int) -> float:
    """Return the route's cost from a station to where one of the searches is going."""
    cost = search.stations[station].cost
    return cost if side else search.stations[search.last].cost - cost


@routine
def _estimate(search: Ptr, side: int, node: Ptr) -> float:
    """Return the cost to go by way of a point ahead, with that of turning toward it; or NaN."""
    pose, stations, radius = node.pose, search.stations, search.car.radius
    if search.uses_regions:
        field = search.route.to_start if side else search.route.to_goal
        number = region_of(field, int(pose[0]), int(pose[1]))
        if number < 0:
            return math.nan
        if not call_settle(search.route.settle, (field, search.car.clock, number)):
            return math.inf
        x, y = seat_of(field, number)
        cost, passed = float(field.marks[number].cost), 1e-9
        rest, to_x, to_y = cost, x, y
        while passed < 2 * radius + 8 and field.marks[number].parent >= 0:
            number = field.marks[number].parent + 0
            (to_x, to_y), rest = seat_of(field, number), float(field.marks[number].cost)
            passed = apart(to_x - x, to_y - y) + 1e-9
    else:
        far = min(max(node.station + 2 - 4 * side, 0), search.last)
        x, y = stations[node.station].pose[0], stations[node.station].pose[1]
        to_x, to_y = stations[far].pose[0], stations[far].pose[1]
        cost, passed = _rest(search, side, node.station), apart(to_x - x, to_y - y) + 1e-9
        rest = _rest(search, side, far)
        if node.is_station and node.parent >= 0:
            return cost
    dx, dy = to_x - pose[0], to_y - pose[1]
    away = apart(dx, dy) + 1e-9
    weight = (cost - rest) / passed if passed > 1 else weight_at(search.car.tiles, int(x), int(y))
    astray = (1 - (1 - 2 * side) * (dx * math.cos(pose[2]) + dy * math.sin(pose[2])) / away) / 2
    turning = min(radius * math.pi, away * 1.5) * astray * astray
    return rest + max(weight, 1.0) * (away + turning)


@routine
def _slot_for(search: Ptr, side: int, pose: Ptr, leg: float) -> Ptr:
    """Return the slot of the box that a pose lies in. It is empty unless it has this stamp."""
    per_cell = _BOXES / search.step
    headings = int(2 * math.pi / min(search.step / search.car.radius, math.pi / 4) + 0.5)
    heading = math.floor(pose[2] / (2 * math.pi) * headings + 0.5) % headings
    key = (int(pose[0] * per_cell) << 20 | int(pose[1] * per_cell)) << 20 | heading
    key = key << 2 | side << 1 | int(leg < 0)
    at = ((key * GOLDEN) >> 40) & (SLOTS - 1)
    while search.slots[at].stamp == search.stamp and search.slots[at].key != key:
        at = (at + 1) & (SLOTS - 1)
    search.slots[at].key = key
    return search.slots + at


@routine
def _add(search: Ptr, side: int, parent: int, stretch: Ptr, pose: Ptr, station: int) -> int:
    """Queue a node that a free stretch leads to, at a station or else -1. Return it, or -1."""
    index, origin, car = search.count, search.nodes + max(parent, 0), search.car
    node = search.nodes + index
    copy(pose, node.pose, 3)
    node.parent, node.is_station, node.station, node.turn = parent, station >= 0, station, 0
    node.cost = node.leg = 0.0
    if parent >= 0:
        copy_stretch(stretch, node.stretch)
        extra, node.leg = gear_cost(car, stretch.word, origin.leg, side == 1)
        node.cost = origin.cost + stretch.cost + extra
    if station < 0:
        node.station = _nearest_station(search, pose, origin.station + 0)[0]
    else:
        labels = search.stations[station].nodes
        if labels[side] >= 0 and search.nodes[labels[side]].cost <= node.cost + 1e-6:
            return -1
        if labels[side] >= 0:
            search.nodes[labels[side]].turn = _RETIRED
        labels[side], other = index, search.nodes + max(labels[1 - side], 0)
        total = node.cost + other.cost
        total += car.prices.gear_change * car.radius * (node.leg * other.leg < 0)
        if labels[1 - side] >= 0 and total < search.best:
            search.best, search.met[0], search.met[1] = total, labels[0], labels[1]
    node.ahead, search.count = _estimate(search, side, node), index + 1
    if math.isnan(node.ahead):  # The route's disc does not fit there.
        node.ahead = origin.ahead if parent >= 0 else _rest(search, side, node.station + 0)
    if node.ahead < math.inf:
        # A station goes first unless an arc promises to save a turning radius.
        key = node.cost + _GREED[search.uses_regions] * node.ahead
        push(search.heaps + side, key - car.radius * node.is_station, index)
    return index


@routine
def _shoot_ahead(
    search: Ptr, side: int, index: int, first: int, count: int, best_only: bool
) -> bool:
    """Try curves to some stations ahead of a node. Say if one is about as cheap as the route."""
    node, car, stretches = search.nodes + index, search.car, stack_stretches(2)
    chosen, least, is_cheap = -1, search.best, False
    for ahead in range(first, first + count):
        target = min(max(node.station + ahead * (1 - 2 * side), 0), search.last)
        pose, rest = search.stations[target].pose, _rest(search, side, target)
        copy(pose if side else node.pose, stretches.pose, 3)
        stretches.is_rough = not (node.is_station and node.parent >= 0 and count == 1)
        limit = least - node.cost - rest
        if call_shoot(car.shoot, (car, stretches, node.pose if side else pose, limit)):
            cost = stretches.cost + gear_cost(car, stretches.word, node.leg, side == 1)[0]
            is_cheap |= cost < 1.1 * (_rest(search, side, node.station + 0) - rest) + 0.5
            if not best_only or target == search.last * (1 - side):
                _add(search, side, index, stretches, pose, target)
            if best_only and cost < limit:
                chosen, least = target, node.cost + cost + rest
                copy_stretch(stretches, stretches + 1)
        if target == search.last * (1 - side):
            break
    if chosen >= 0:
        _add(search, side, index, stretches + 1, search.stations[chosen].pose, chosen)
    return is_cheap


@routine
def _try_arcs(search: Ptr, side: int, index: int) -> None:
    """Add the poses that a short arc or line leads to from a node."""
    node, car = search.nodes + index, search.car
    stretch, pose = stack_stretches(1), stack_doubles(3)
    stretch.is_rough = 1
    for k in range(PIECES):
        stretch.word.steering[k] = stretch.word.lengths[k] = 0.0
    for move in range(3 + 3 * car.reverses):
        steering, length = move % 3 - 1.0, search.step / car.radius
        length = (min(length, math.pi / 4) if steering else length) * (1 if move < 3 else -1)
        drive(node.pose, steering, -length if side else length, car.radius, pose)
        if min(pose[0], pose[1]) < 0:
            continue
        stretch.word.steering[0], stretch.word.lengths[0] = steering, length
        copy(pose if side else node.pose, stretch.pose, 3)
        slot, limit = _slot_for(search, side, pose, length), search.best - node.cost
        rival = search.nodes + (slot.node if slot.stamp == search.stamp else 0)
        if slot.stamp == search.stamp:
            extra = gear_cost(car, stretch.word, node.leg, side == 1)[0]
            limit = 0.0 if rival.turn else min(limit, rival.cost - node.cost - extra - 1e-3)
        if limit > abs(length) * car.radius and call_judge(car.judge, (car, stretch, limit)):
            if slot.stamp == search.stamp:
                rival.turn = _RETIRED
            slot.node, slot.stamp = _add(search, side, index, stretch, pose, -1), search.stamp


@routine
def _expand(search: Ptr, side: int, index: int) -> None:
    """Shoot from a node, and try arcs. At a station, those wait for a second turn."""
    node, radius = search.nodes + index, search.car.radius
    node.turn += 1
    if not node.is_station:
        if _nearest_station(search, node.pose, node.station + 0)[1] < _SHOT_RANGE * radius + 8:
            _shoot_ahead(search, side, index, 2, 1, True)
    elif node.turn > 1:
        _shoot_ahead(search, side, index, 1, 4, False)
    else:
        if node.parent < 0:
            _shoot_ahead(search, side, index, 1, _FIRST_SHOTS, True)
        else:
            straight = max(search.stations[node.station].in_line[side], 1)
            if not _shoot_ahead(search, side, index, straight, 1, True):
                _shoot_ahead(search, side, index, 1 + int(straight == 1), 2, True)
        push(search.heaps + side, node.cost + _GREED[search.uses_regions] * node.ahead, index)
        return
    _try_arcs(search, side, index)


@kernel(HybridSearch)
def meet(search: Ptr) -> bool:
    """Search anew until the best path is good enough, and say whether there is one."""
    clock, heaps, idle, polishing = search.car.clock, search.heaps, 0, 0
    search.count, search.best, search.stamp = 0, math.inf, search.stamp + 1
    for k in range(search.last + 1):
        search.stations[k].nodes[0] = search.stations[k].nodes[1] = -1
    for side in range(2):
        heaps[side].count, end = 0, side * search.last
        _add(search, side, -1, search.nodes.stretch, search.stations[end].pose, end)
    # Each estimate leaves out the turn at the other end, but that end's first node has it.
    route, side = search.stations[search.last].cost, 1
    turns = max(search.nodes[1].ahead - route, 0.0), max(search.nodes[0].ahead - route, 0.0)
    while idle < 2 and polishing < _POLISHING and search.count < MOST_NODES - 64:
        if search.expansions >= search.most or clock.stopped:
            break
        side, heap = 1 - side, heaps + (1 - side)
        index = pop(heap) if heap.count else -1
        while index >= 0:
            node = search.nodes + index
            is_hopeful = node.cost + node.ahead + turns[side] < _WORTH * search.best
            if node.turn != _RETIRED and is_hopeful:
                break
            index = pop(heap) if heap.count else -1
        if index < 0 and search.best == math.inf:
            break  # That end is shut in.
        idle = idle + 1 if index < 0 else 0
        if index >= 0:
            search.expansions += 1
            polishing += search.best < math.inf
            spend(clock, 2)
            _expand(search, side, index)
    return search.best < math.inf
