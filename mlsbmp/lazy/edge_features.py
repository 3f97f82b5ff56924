"""The features of an unchecked edge: from the path, the training worlds, and the checks so far."""

import math

from mlsbmp.lazy.graph import FREE, UNKNOWN
from mlsbmp.native import structs
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import WIDTH, lane, largest, maximum, minimum, ramp, splat, where
from mlsbmp.native.structs import F64, I32, I64, POINTER, U8, F32x16, Ptr, Struct

FEATURES = (
    *("position", "prior", "posterior", "detour", "unchecked_on_detour", "posterior_detour"),
    *("has_prior", "soft_posterior", "node_posterior", "length", "unchecked_nodes", "at_an_end"),
    *("near_blocked_node", "near_blocked_edge", "near_free", "blocked_around"),
    *("blocked_at_nodes", "free_at_nodes", "beside_free", "roundabout"),
)
"""The columns of an edge selector's input. The first six are those of the paper."""
COLUMNS = len(FEATURES)
MEMORY = 128
"""For how many of the latest checks of each outcome the place is kept, as a *witness*."""
BLOCKED_NODE, BLOCKED_EDGE, FREE_EDGE = range(3)


class Evidence(Struct):
    """What the training worlds and one query's checks say about the roadmap's edges."""

    _fields_ = (
        *((name, I64) for name in ("worlds", "known_nodes", "edge_count")),
        ("similar", POINTER(I32)),  # Per edge: the trained edge whose history stands for it, or -1.
        ("blocked", POINTER(U8)),  # Per trained node and then edge: a byte for each world.
        ("disagreements", POINTER(F64)),  # Per world, with the checks. Infinite leaves it out.
        ("witnesses", POINTER(F32x16)),  # Per outcome: a ring of points, relative to node 0.
        ("seen", I64 * 3),
        ("tallies", POINTER(I64)),  # Per node: the counts of its blocked and its free edges.
        ("edge_length", F64),  # The mean.
        ("first_cost", F64),  # The length of the first shortest path.
    )


@inline
def _row(evidence: Ptr, arc: int) -> int:
    """Return the row of ``evidence.blocked`` that stands for an arc, or -1."""
    edge = evidence.similar[arc // 2] + 0 if arc // 2 < evidence.edge_count else -1
    return evidence.known_nodes + edge if edge >= 0 else -1


@routine
def record_check(graph: Ptr, evidence: Ptr, arc: int, node: int, free: bool) -> None:
    """Take in the outcome of a node's check; or, if the node is -1, of an arc's."""
    row, a, b = node if node < evidence.known_nodes else -1, node, node
    if node < 0:
        row = _row(evidence, arc)
        a, b = graph.tails[arc] + 0, graph.tails[arc ^ 1] + 0
        evidence.tallies[2 * a + free] += 1
        evidence.tallies[2 * b + free] += 1
    for w in range(evidence.worlds if row >= 0 else 0):
        if (evidence.blocked[row * evidence.worlds + w] != 0) == free:
            evidence.disagreements[w] += 1.0
    kind, width = FREE_EDGE if free else BLOCKED_EDGE if node < 0 else BLOCKED_NODE, graph.width
    slot, points = kind * MEMORY + evidence.seen[kind] % MEMORY, graph.points
    for k in range(width):
        middle = (points[a * width + k] + points[b * width + k]) / 2
        block = structs.floats(evidence.witnesses + (slot // WIDTH * width + k))
        block[slot % WIDTH] = middle - points[k]
    evidence.seen[kind] += 1


@routine
def world_weights(evidence: Ptr, sharpness: float, weights: Ptr) -> None:
    """Write how likely each world is: the softmax of its disagreements with the checks."""
    least, total = math.inf, 1e-300
    for w in range(evidence.worlds):
        least = min(least, evidence.disagreements[w])
    for w in range(evidence.worlds):
        wrong = evidence.disagreements[w]
        weights[w] = math.exp(sharpness * (least - wrong)) if wrong < math.inf else 0.0
        total += weights[w]
    for w in range(evidence.worlds):
        weights[w] /= total


@routine
def blocked_chance(graph: Ptr, evidence: Ptr, arc: int, weights: Ptr, nodes_only: bool) -> float:
    """Return the weight of the worlds in which the check of an arc would fail."""
    n, edge, total = evidence.worlds, _row(evidence, arc), 0.0
    a, b = graph.tails[arc] + 0, graph.tails[arc ^ 1] + 0
    ask_a = a < evidence.known_nodes and graph.nodes[a] == UNKNOWN
    ask_b = b < evidence.known_nodes and graph.nodes[b] == UNKNOWN
    ask_edge = edge >= 0 and not nodes_only
    first, second = evidence.blocked + a * n * ask_a, evidence.blocked + b * n * ask_b
    third = evidence.blocked + edge * n * ask_edge
    for w in range(n):
        total += weights[w] * ((first[w] & ask_a) | (second[w] & ask_b) | (third[w] & ask_edge))
    return total


@inline
def _nearness(graph: Ptr, evidence: Ptr, kind: int, a: Ptr, b: Ptr) -> tuple[float, float]:
    """Return how near the nearest witness of a kind is to a segment, and how many are near."""
    width, square, most, total = graph.width, 1e-30, splat(0.0), splat(0.0)
    count, origin = min(evidence.seen[kind], MEMORY), graph.points
    for k in range(width):
        square += (b[k] - a[k]) ** 2
    for first in range(0, count, WIDTH):
        block = evidence.witnesses + (kind * MEMORY + first) // WIDTH * width
        along, far = splat(0.0), splat(0.0)
        for k in range(width):
            offset = block[k] - ((a[k] + b[k]) / 2 - origin[k])
            along, far = along + offset * (b[k] - a[k]), far + offset * offset
        far -= minimum(along * along * (0.75 / square), 0.1875 * square)  # Along it counts less.
        near = maximum(1.0 - far * (0.25 / evidence.edge_length**2), 0.0)
        for _ in range(3):
            near *= near
        near = where(ramp() < count - first, near, 0.0)
        most, total = maximum(most, near), total + near
    all_lanes = 0.0
    for i in range(WIDTH):
        all_lanes += lane(total, i)
    return largest(most), all_lanes


@routine
def describe(graph: Ptr, evidence: Ptr, steps: Ptr, count: int, detours: Ptr, out: Ptr) -> None:
    """Write the features of the arcs at some steps of the path, whose detours are given."""
    n, tallies = evidence.worlds, evidence.tallies
    weights = structs.stack_doubles(3 * n + 1)
    world_weights(evidence, 0.0, weights)
    world_weights(evidence, 1.0, weights + n)
    world_weights(evidence, 0.25, weights + 2 * n)
    for i in range(count):
        step, row = steps[i], out + i * COLUMNS
        arc, last = graph.path[step] + 0, graph.steps - 1
        a, b = graph.tails[arc] + 0, graph.tails[arc ^ 1] + 0
        row[0] = 1 - step / max(last, 1)
        row[1] = blocked_chance(graph, evidence, arc, weights, False)
        row[2] = blocked_chance(graph, evidence, arc, weights + n, False)
        row[3], row[4] = detours[2 * step], detours[2 * step + 1]
        row[5] = row[2] * detours[2 * step]
        row[6] = _row(evidence, arc) >= 0
        row[7] = blocked_chance(graph, evidence, arc, weights + 2 * n, False)
        row[8] = blocked_chance(graph, evidence, arc, weights + 2 * n, True)
        row[9] = min(graph.lengths[arc] / evidence.edge_length, 4.0) - 1
        row[10] = 0.5 * (graph.nodes[a] == UNKNOWN) + 0.5 * (graph.nodes[b] == UNKNOWN)
        row[11] = step in (0, last)
        first, second = graph.points + a * graph.width, graph.points + b * graph.width
        row[12], nodes = _nearness(graph, evidence, BLOCKED_NODE, first, second)
        row[13], edges = _nearness(graph, evidence, BLOCKED_EDGE, first, second)
        row[14], clear = _nearness(graph, evidence, FREE_EDGE, first, second)
        row[15] = (nodes + edges - clear) / (nodes + edges + clear + 0.3)
        at_a = tallies[2 * a] / (tallies[2 * a] + tallies[2 * a + 1] + 1)
        row[16] = max(at_a, tallies[2 * b] / (tallies[2 * b] + tallies[2 * b + 1] + 1))
        row[17] = 0.5 * (tallies[2 * a + 1] > 0) + 0.5 * (tallies[2 * b + 1] > 0)
        row[18] = 0.5 * (step > 0 and graph.arcs[graph.path[step - 1]] == FREE)
        row[18] += 0.5 * (step < last and graph.arcs[graph.path[step + 1]] == FREE)
        row[19] = min(3 * (graph.cost / evidence.first_cost - 1), 2.0)
