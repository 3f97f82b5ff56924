"""The states that a guided search has generated, and which of them it expands next."""

import math

from mlsbmp.native.calls import call_kernel
from mlsbmp.native.heap import pop, push
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import F64, I32, I64, U8, Ptr, Struct, stack_doubles
from mlsbmp.search.lattice import lower_bound

_NEW, _OPEN, CLOSED = range(3)
FULL = -2
ROUNDING = 1e-9
_MOST_CROWD = 16  # A square's count stops here, which limits how often a state is put back.
GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # The multiplier of Fibonacci hashing.


class Node(Struct):
    _fields_ = (
        ("state", I64),  # (y * width + x) * layers + layer.
        ("g", F64),  # The cost so far, under any guidance.
        ("cost", F64),  # The true cost so far.
        ("h_min", F64),  # The admissible heuristic.
        ("h", F64),  # The heuristic with all that a model adds.
        ("parent", I32),
        ("status", U8),
        ("asked", U8),  # Whether a lazy search has asked the model about it.
        ("rank", I32),  # The number of its first expansion, or -1.
        ("counted", I32),  # The expansions in its square that ``h`` has counted.
    )


@inline
def slot_of(search: Ptr, state: int) -> int:
    """Return the slot of the hash table that holds a state's node, or would hold it."""
    if search.dense:
        return state
    mask = (1 << search.slot_bits) - 1
    at = ((state * GOLDEN) >> (64 - search.slot_bits)) & mask
    while search.slots[at] and search.nodes[search.slots[at] - 1].state != state:
        at = (at + 1) & mask
    return at


@inline
def guidance_at(search: Ptr, x: int, y: int) -> float:
    return search.guidance[(y >> search.shift) * search.stride + (x >> search.shift)] + 0.0


@inline
def _square(search: Ptr, x: int, y: int) -> int:
    """Return the index of a cell's square of 2 x 2 cells, in which expansions are counted."""
    return (y >> 1) * ((search.bits.width >> 1) + 1) + (x >> 1)


@inline
def _penalty(search: Ptr, crowd: int) -> float:
    """Return what the expansions so far in a square add to the heuristic of its states.

    It grows faster than their number, so that a deep dead end takes few more expansions.
    """
    return search.crowding * crowd * (1 + crowd * crowd / 16)


@inline
def _heuristic(search: Ptr, x: int, y: int, layer: int) -> float:
    asked = stack_doubles(4)
    asked[0], asked[1], asked[2], asked[3] = x, y, layer, 0.0
    call_kernel(search.heuristic, search.subject, asked, asked + 3)
    return asked[3] if abs(asked[3]) < 1e12 else 1e12  # NaN also becomes 1e12.


@inline
def node_of(search: Ptr, x: int, y: int, layer: int) -> int:
    """Return a state's node, which is made if it is new."""
    lattice = search.lattice
    state = (y * search.bits.width + x) * lattice.count + layer
    at = slot_of(search, state)
    if search.slots[at]:
        return search.slots[at] - 1
    node, offset = search.nodes + search.count, lattice.layers + layer
    node.state, node.status, node.rank, node.g, node.cost = state, _NEW, -1, math.inf, math.inf
    node.h_min, node.h, node.asked = 0.0, 0.0, False
    if not search.no_goal:
        across = max(abs(x + offset.x - search.goal_x) - lattice.slack, 0.0)
        down = max(abs(y + offset.y - search.goal_y) - lattice.slack, 0.0)
        node.h_min = lower_bound(lattice, across, down)
        node.h = node.h_min + search.ties * math.sqrt(across * across + down * down)
    if search.stride:
        node.h += guidance_at(search, x, y)
    if search.lazy:
        node.counted = search.crowds[_square(search, x, y)]
        node.h += search.guess + _penalty(search, node.counted)
    elif search.has_heuristic:
        node.h += _heuristic(search, x, y, layer)
    search.count += 1
    search.slots[at] = search.count
    return search.count - 1


@inline
def priority(search: Ptr, g: float, h: float, state: int) -> float:
    return search.ratio * g + (1 - search.ratio) * h + search.order * state


@inline
def improves(search: Ptr, node: Ptr, g: float, cost: float) -> bool:
    """Say whether reaching a node at these costs would change it."""
    if node.status == CLOSED and not (search.bound or search.cheapest_parents):
        return False
    return g < node.g - ROUNDING or cost < node.cost - ROUNDING


@inline
def update(search: Ptr, index: int, parent: int, g: float, cost: float) -> None:
    """Take in that a node was reached from a parent, and queue it if that improves it."""
    node = search.nodes + index
    if node.status == CLOSED and not search.bound:
        if search.cheapest_parents and cost < node.cost - ROUNDING:
            node.parent, node.cost = parent, cost
        return
    sooner = g < node.g - ROUNDING
    cheaper = cost < node.cost - ROUNDING if search.cheapest_parents or search.bound else sooner
    if not (sooner or cheaper):
        return
    node.g = min(g, node.g)
    if cheaper:
        node.parent, node.cost, node.status = parent, cost, _OPEN
        if search.anchored:
            push(search.anchor, cost + node.h_min, index)
        elif search.bound:
            entry = search.anchor.entries + search.anchor.count
            entry.key, entry.item = cost + node.h_min, index
            search.anchor.count += 1
    if node.rank >= 0:
        return
    if search.bound and node.cost + node.h_min > search.bound * search.floor:
        push(search.waiting, node.cost + node.h_min, index)
    else:
        push(search.focal, priority(search, node.g, node.h, node.state), index)


@routine
def trim_to_beam(search: Ptr) -> None:
    """Forget all open states but the ``search.beam`` best."""
    focal, kept = search.focal, search.waiting
    while focal.count:
        key, index = focal.entries[0].key, pop(focal)
        node = search.nodes + index
        if node.status == _OPEN and key == priority(search, node.g, node.h, node.state):
            if kept.count < search.beam:
                push(kept, key, index)
            else:
                node.status, node.g, node.cost = _NEW, math.inf, math.inf
    while kept.count:
        push(focal, kept.entries[0].key, pop(kept))


@routine
def _raise_floor(search: Ptr) -> None:
    """Raise ``search.floor`` to the least true cost plus admissible heuristic of an open state."""
    anchor = search.anchor
    if not search.anchored:
        count, anchor.count, search.anchored = anchor.count, 0, True
        for i in range(count):
            if search.nodes[anchor.entries[i].item].status != CLOSED:
                push(anchor, anchor.entries[i].key, anchor.entries[i].item)
    while anchor.count and search.nodes[anchor.entries[0].item].status == CLOSED:
        pop(anchor)
    if anchor.count:
        search.floor = max(search.floor, anchor.entries[0].key)


@inline
def _stays_first(search: Ptr, index: int, key: float) -> bool:
    """Bring a lazy search's state up to date. If others then come before it, put it back."""
    node, focal = search.nodes + index, search.focal
    if key < priority(search, node.g, node.h, node.state) * (1 - ROUNDING):
        return False  # It has a newer entry.
    cell, layer = divmod(node.state, search.lattice.count)
    y, x = divmod(cell, search.bits.width)
    crowd = search.crowds + _square(search, x, y)
    if search.has_heuristic and crowd[0] == node.counted and not node.asked:
        node.h += max(_heuristic(search, x, y, layer), 0.0) - search.guess
        node.asked = True
    node.h += _penalty(search, crowd[0]) - _penalty(search, node.counted)
    node.counted, key = crowd[0], priority(search, node.g, node.h, node.state)
    if focal.count and key > focal.entries[0].key:
        push(focal, key, index)
        return False
    crowd[0] += crowd[0] < _MOST_CROWD
    return True


@inline
def next_node(search: Ptr) -> int:
    """Return the node to expand; -1 if there is none, or ``FULL`` if the focal heap is full."""
    focal, waiting, anchor, nodes = search.focal, search.waiting, search.anchor, search.nodes
    if waiting.count:
        _raise_floor(search)
    while waiting.count and waiting.entries[0].key <= search.bound * search.floor:
        if focal.count + search.lattice.most_moves + 1 >= focal.capacity:
            return FULL
        index = pop(waiting)
        node = nodes + index
        if node.rank < 0:
            push(focal, priority(search, node.g, node.h, node.state), index)
    while focal.count:
        key, index = focal.entries[0].key, pop(focal)
        is_new = nodes[index].status == _OPEN and nodes[index].rank < 0
        if is_new and (not search.lazy or _stays_first(search, index, key)):
            return index
    if search.bound:
        _raise_floor(search)
    return pop(anchor) if anchor.count else -1
