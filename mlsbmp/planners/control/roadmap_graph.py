"""A vehicle's roadmap in compiled code: estimating its edges, and trying them by rollouts.

An edge's cost is in steps. The estimate is the controller's. A trial is one rollout, or for
``prm-rl`` many noisy ones. A *link* is an edge from the query's start, or to its goal.
"""

import math

from mlsbmp.local_planners.steering.controller import Controller, expected
from mlsbmp.local_planners.steering.rollout import REACHED, has_arrived, steer
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import BOOL, FLOAT, INDEX_ROW, INT, OUT_ROW, ROW, inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, U8, Ptr, Struct, data, stack_doubles
from mlsbmp.planners.control.landmarks import Milestones, cruising, disc_free
from mlsbmp.planners.control.steered_growth import radii_apart, steps_of
from mlsbmp.planners.core.metric import copy
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator, step_free

UNTRIED, PASSED, FAILED = range(3)
TRIALS = 20
"""The noisy rollouts along an edge, of which every one has to arrive."""

_DETOUR, _SLACK = 1.4, 0.3  # An edge may take so many times the straight run, and these units more.
_TURN = 0.9  # Radians by which a noisy rollout may start off its bearing.
_RUN = 0.4  # The steering radii that have to be clear ahead, for a policy to start at speed.
_CREDIT = 20  # Each edge that passes lets so many more fail.


class RoadmapGraph(Struct):
    """The nodes and edges of a roadmap, with the wavefront of its last search.

    With h ``headings``, node ``milestone * h + heading`` is a landmark. Edge
    ``(pair * h + a) * h + b`` joins the landmarks a and b of a pair of milestones.
    """

    _fields_ = (
        ("milestones", POINTER(Milestones)),
        ("headings", I64),
        ("states", POINTER(F64)),  # Per node.
        ("cruise", POINTER(F64)),  # The table of ``cruising``.
        ("pairs", POINTER(I32)),  # From a milestone to a milestone, sorted by the second.
        ("firsts", POINTER(I64)),  # Per milestone: the first pair that leads to it.
        ("costs", POINTER(F32)),  # Per edge; NaN until it is estimated.
        ("tried", POINTER(U8)),
        ("noisy", I64),
        ("penalty", F64),  # Added to the cost of an edge that failed.
        ("credit", I64),  # How many edges may yet fail, before a search is given up.
        ("shuffle", I64),  # If not 0, seeds random factors on the costs, to find another route.
        ("optimism", F64),  # How far each cost is moved toward that of a straight run, 0 to 1.
        ("random", Random),
        ("heap", Heap),
        ("to_go", POINTER(F64)),  # Per node: its cost to the goal.
        ("via", POINTER(I64)),  # Per node: its next edge, or -1 for a link to the goal.
        ("visits", POINTER(I32)),
    )


@inline
def successor(graph: Ptr, node: int) -> int:
    """Return the next node on the way to the goal, or -1 for the goal itself."""
    edge, h = graph.via[node], graph.headings
    return -1 if edge < 0 else graph.pairs[2 * (edge // h**2) + 1] * h + edge % h


@routine
def _departure(
    graph: Ptr, controller: Ptr, propagator: Ptr, a: Ptr, b: Ptr, turn: float, out: Ptr
) -> None:
    """Write the state in which a landmark is left for another. A policy slows down for a wall."""
    n, bearing = propagator.plant.n, math.atan2(b[1] - a[1], b[0] - a[0]) + turn
    if controller.whole:
        copy(a, n, out)
        return
    out[0] = a[0] + _RUN * controller.radius * math.cos(bearing)
    out[1] = a[1] + _RUN * controller.radius * math.sin(bearing)
    fast = disc_free(propagator, a, out, 1.5 * graph.milestones.disc)
    cruising(graph.cruise, n, a, bearing, not fast, out)


@routine
def estimate(graph: Ptr, controller: Ptr, propagator: Ptr, a: Ptr, b: Ptr) -> float:
    """Return the expected steps between two landmarks; infinite if that is a long detour."""
    plant, x = propagator.plant, stack_doubles(propagator.plant.n)
    _departure(graph, controller, propagator, a, b, 0.0, x)
    steps, unit = expected(controller, propagator, x, b), controller.unit / plant.dt
    straight = radii_apart(controller, a, b) * unit
    if not controller.whole:
        return max(steps, 0.7 * straight) + REACHED / 3 * unit
    return max(steps, 0.9 * straight) if steps < _DETOUR * straight + _SLACK * unit else math.inf


@routine
def _trial(
    graph: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    a: Ptr,
    b: Ptr,
    exact: bool,
    steps: float,
) -> float:
    """Return the mean steps of the rollouts from ``a`` to ``b``; infinite if one fails.

    Noisy rollouts start around ``a``, unless that is ``exact``. ``steps`` is the estimate.
    """
    plant, n, runs, total = propagator.plant, propagator.plant.n, TRIALS if graph.noisy else 1, 0.0
    allowed = 1.5 * steps + steps_of(controller, plant, 0.3 + graph.noisy)
    most = int(min(allowed, steps_of(controller, plant, 4.0)))
    states, controls = stack_doubles((most + 1) * n), stack_doubles(most * plant.m)
    controller.noise = graph.noisy
    spread = controller.radius * REACHED / 3 / (2 + 2 * controller.whole)
    for _ in range(runs):
        copy(a, n, states)
        valid, share = exact or not graph.noisy, 1.0
        while not valid and share > 0.05:
            turn = share * _TURN * (2 * uniform(controller.random) - 1)
            _departure(graph, controller, propagator, a, b, turn, states)
            for k in range(2):
                states[k] += share * spread * (2 * uniform(controller.random) - 1)
            valid, share = step_free(propagator, states, states), 0.7 * share
        count = steer(controller, propagator, clock, states, controls, b, most) if valid else 0
        total += count if valid and has_arrived(controller) else math.inf
        if total == math.inf:
            break
    controller.noise = 0.0
    return total / runs + (0.0 if controller.whole else REACHED / 3 * controller.unit / plant.dt)


@routine
def _try_edge(graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, edge: int) -> None:
    h, n = graph.headings, propagator.plant.n
    pair = graph.pairs + 2 * (edge // h**2)
    a = graph.states + (pair[0] * h + edge // h % h) * n
    b = graph.states + (pair[1] * h + edge % h) * n
    if math.isnan(graph.costs[edge]):
        blocked = math.isnan(a[0] + b[0])
        graph.costs[edge] = math.inf if blocked else estimate(graph, controller, propagator, a, b)
    if graph.tried[edge] == UNTRIED and graph.costs[edge] < math.inf:
        steps = _trial(graph, controller, propagator, clock, a, b, False, graph.costs[edge])
        if not clock.stopped:
            graph.tried[edge] = PASSED if steps < math.inf else FAILED
            graph.credit += _CREDIT if steps < math.inf else -1
            if steps < math.inf and not controller.senses:  # A policy's estimate holds its risk.
                graph.costs[edge] = steps


@kernel(RoadmapGraph, Controller, Propagator, Clock, INT, INT)
def try_edges(
    graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, first: int, last: int
) -> None:
    for edge in range(first, last):
        spend(clock, 1)
        _try_edge(graph, controller, propagator, clock, edge)


@kernel(RoadmapGraph, Controller, Propagator, Clock, INT, INDEX_ROW)
def try_route(
    graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int, nodes: Array
) -> tuple[int, int]:
    """Write the nodes from one to the goal; return how many, and how many edges newly failed."""
    count, failed = 0, 0
    while node >= 0:
        nodes[count], count, edge = node, count + 1, graph.via[node]
        if edge >= 0 and graph.tried[edge] == UNTRIED:
            _try_edge(graph, controller, propagator, clock, edge)
            failed += graph.tried[edge] != PASSED
        node = successor(graph, node)
    return count, failed


@kernel(RoadmapGraph, Controller, Propagator, Clock, ROW, ROW, BOOL, FLOAT)
def try_link(
    graph: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    a: Array,
    b: Array,
    exact: bool,
    steps: float,
) -> bool:
    """Say whether the trial between two states passes."""
    return _trial(graph, controller, propagator, clock, data(a), data(b), exact, steps) < math.inf


@kernel(RoadmapGraph, Controller, Propagator, ROW, BOOL, INDEX_ROW, OUT_ROW)
def estimate_links(
    graph: Ptr, controller: Ptr, propagator: Ptr, end: Array, leaves: bool, nodes: Array, out: Array
) -> None:
    """Write the costs to some nodes from an end that one ``leaves``, or else from them to it."""
    n, x = propagator.plant.n, stack_doubles(propagator.plant.n)
    for k in range(len(nodes)):
        landmark = graph.states + nodes[k] * n
        _departure(graph, controller, propagator, landmark, data(end), 0.0, x)
        a, b = (data(end), landmark) if leaves else (x, data(end))
        out[k] = expected(controller, propagator, a, b)


KERNELS = (try_edges, try_route, try_link, estimate_links)
