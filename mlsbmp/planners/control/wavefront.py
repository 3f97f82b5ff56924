"""Searching a roadmap whose edges are estimated, and then tried, only as a route needs them.

An edge's cost is in steps. The estimate is the controller's; a try is one rollout, or many noisy
ones.
"""

import math

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller, expected
from mlsbmp.local_planners.steering.rollout import REACHED, has_arrived, steer
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import BOOL, FLOAT, INDEX_ROW, INT, OUT_ROW, ROW, inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, U8, Ptr, Struct, data, stack_doubles
from mlsbmp.planners.control.landmarks import Milestones, cruising
from mlsbmp.planners.control.steered_growth import spans_apart, steps_of
from mlsbmp.planners.core.metric import copy
from mlsbmp.protocols import Array
from mlsbmp.verify.map_proof import disc_passes
from mlsbmp.verify.propagator import Propagator, step_free

UNTRIED, PASSED, FAILED = range(3)
TRIALS = 20
"""Noisy rollouts, of which every one has to arrive."""

_DETOUR, _SLACK = 1.4, 0.3  # An edge may take so many times the straight run, and these units more.
_TURN = 0.9  # Radians by which a noisy rollout may start off its bearing.
_BEYOND = 0.5  # Units past the start's cost that the wavefront runs on for.
_RUN = 0.4  # Spans that have to be clear ahead for it to start at speed.
_CREDIT = 20  # For each edge that passes.
_UNTRIED = 1.15  # Times its cost, so that a route keeps to edges that have passed.
_SHAKE = 0.6


class RoadmapGraph(Struct):
    """Node ``place * ways + way`` is a landmark. Edge ``(pair * ways + from) * ways + to``."""

    _fields_ = (
        ("places", POINTER(Milestones)),
        ("ways", I64),
        ("states", POINTER(F64)),
        ("cruise", POINTER(F64)),
        ("pairs", POINTER(I32)),  # From a place to a place, in the order of the second.
        ("firsts", POINTER(I64)),
        ("costs", POINTER(F32)),  # NaN until it is estimated.
        ("tried", POINTER(U8)),
        ("noisy", I64),
        ("penalty", F64),  # Added for an edge that failed.
        ("credit", I64),  # Edges that may yet fail, before a search is given up.
        ("shaken", I64),  # If not 0, seeds a factor on the cost of each place, for another route.
        ("hope", F64),  # The share of the way from each cost to that of a straight run at speed.
        ("random", Random),
        ("heap", Heap),
        ("to_go", POINTER(F64)),  # For each node.
        ("via", POINTER(I64)),  # Its edge; -1 to the goal.
        ("visits", POINTER(I32)),
    )


@inline
def successor(graph: Ptr, node: int) -> int:
    edge, ways = graph.via[node], graph.ways
    return -1 if edge < 0 else graph.pairs[2 * (edge // ways**2) + 1] * ways + edge % ways


@routine
def _departure(
    graph: Ptr, controller: Ptr, propagator: Ptr, a: Ptr, b: Ptr, turn: float, out: Ptr
) -> None:
    """Write the state in which a landmark is left for another. A policy slows down for a wall."""
    n, bearing = propagator.plant.n, math.atan2(b[1] - a[1], b[0] - a[0]) + turn
    if controller.whole:
        copy(a, n, out)
        return
    out[0], out[1] = (
        a[0] + _RUN * controller.span * math.cos(bearing),
        a[1] + _RUN * controller.span * math.sin(bearing),
    )
    radius = 1.5 * graph.places.radius
    fast = propagator.body_count == 0 or disc_passes(
        propagator.bodies[0].planar_model, a, out, radius
    )
    cruising(graph.cruise, n, a, bearing, not fast, out)


@routine
def _estimate(graph: Ptr, controller: Ptr, propagator: Ptr, a: Ptr, b: Ptr) -> float:
    plant, x = propagator.plant, stack_doubles(propagator.plant.n)
    _departure(graph, controller, propagator, a, b, 0.0, x)
    steps, unit = expected(controller, propagator, x, b), controller.unit / plant.dt
    straight = spans_apart(controller, a, b) * unit
    if controller.whole:
        return (
            max(steps, 0.9 * straight) if steps < _DETOUR * straight + _SLACK * unit else math.inf
        )
    return max(steps, 0.7 * straight) + REACHED / 3 * unit


@routine
def trial(
    graph: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    a: Ptr,
    b: Ptr,
    exact: bool,
    steps: float,
) -> float:
    """Return the mean steps from a landmark or an ``exact`` state; infinite after a failure."""
    plant, n, runs, total = propagator.plant, propagator.plant.n, TRIALS if graph.noisy else 1, 0.0
    most = int(
        min(
            1.5 * steps + steps_of(controller, plant, 0.3 + graph.noisy),
            steps_of(controller, plant, 4.0),
        )
    )
    states, controls = stack_doubles((most + 1) * n), stack_doubles(most * plant.m)
    controller.noise, spread = (
        graph.noisy,
        controller.span * REACHED / 3 / (2 + 2 * controller.whole),
    )
    for _ in range(runs):
        copy(a, n, states)
        valid, share = exact or not graph.noisy, 1.0
        while not valid and share > 0.05:
            _departure(
                graph,
                controller,
                propagator,
                a,
                b,
                share * _TURN * (2 * uniform(controller.random) - 1),
                states,
            )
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
    ways, n, pair = graph.ways, propagator.plant.n, graph.pairs + 2 * (edge // graph.ways**2)
    a, b = (
        graph.states + (pair[0] * ways + edge // ways % ways) * n,
        graph.states + (pair[1] * ways + edge % ways) * n,
    )
    if math.isnan(graph.costs[edge]):
        graph.costs[edge] = (
            math.inf if math.isnan(a[0] + b[0]) else _estimate(graph, controller, propagator, a, b)
        )
    if graph.tried[edge] == UNTRIED and graph.costs[edge] < math.inf:
        steps = trial(graph, controller, propagator, clock, a, b, False, graph.costs[edge])
        if not clock.stopped:
            graph.tried[edge] = PASSED if steps < math.inf else FAILED
            graph.credit += _CREDIT if steps < math.inf else -1
            # A policy's estimate also holds its risk.
            graph.costs[edge] = (
                graph.costs[edge] if steps == math.inf or controller.senses else steps
            )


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
    return trial(graph, controller, propagator, clock, data(a), data(b), exact, steps) < math.inf


@kernel(RoadmapGraph, Controller, Propagator, ROW, BOOL, INDEX_ROW, OUT_ROW)
def estimate_links(
    graph: Ptr, controller: Ptr, propagator: Ptr, end: Array, leaves: bool, nodes: Array, out: Array
) -> None:
    """Write the costs from the start to some nodes, or from them to the goal."""
    n, x = propagator.plant.n, stack_doubles(propagator.plant.n)
    for k in range(len(nodes)):
        own = graph.states + nodes[k] * n
        _departure(graph, controller, propagator, own, data(end), 0.0, x)
        out[k] = (
            expected(controller, propagator, data(end), own)
            if leaves
            else expected(controller, propagator, x, data(end))
        )


@inline
def _least(controller: Ptr, plant: Ptr, a: Ptr, b: Ptr) -> float:
    return 0.9 * spans_apart(controller, a, b) * controller.unit / plant.dt


@routine
def _relax(graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int, start: Ptr) -> None:
    plant, ways, place, factor = propagator.plant, graph.ways, node // graph.ways, 1.0
    b = graph.states + node * plant.n
    if graph.shaken:  # The same all over a square of one span.
        square = math.floor(b[0] / controller.span) * 7919 + math.floor(b[1] / controller.span)
        graph.random.state = np.uint64(graph.shaken + square)
        factor += _SHAKE * uniform(graph.random)
    for pair in range(graph.firsts[place], graph.firsts[place + 1]):
        for way in range(ways):
            other, edge = (
                graph.pairs[2 * pair] * ways + way,
                (pair * ways + way) * ways + node % ways,
            )
            a = graph.states + other * plant.n
            if graph.visits[other] or math.isnan(a[0]):
                continue
            if math.isnan(graph.costs[edge]):
                spend(clock, controller.cost)
                graph.costs[edge] = _estimate(graph, controller, propagator, a, b)
            doubt = _UNTRIED if graph.tried[edge] == UNTRIED else 1.0
            cost = factor * doubt * graph.costs[edge] + (
                graph.penalty if graph.tried[edge] == FAILED else 0.0
            )
            if graph.hope and cost < math.inf:
                cost += graph.hope * (factor * _least(controller, plant, a, b) - cost)
            cost += graph.to_go[node]
            if cost < graph.to_go[other]:
                graph.to_go[other], graph.via[other] = cost, edge
                push(graph.heap, cost + _least(controller, plant, a, start), other)


@kernel(RoadmapGraph, Controller, Propagator, Clock, ROW, INDEX_ROW, ROW, INDEX_ROW, ROW)
def spread(
    graph: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    start: Array,
    firsts: Array,
    first_costs: Array,
    lasts: Array,
    last_costs: Array,
) -> int:
    """Give nodes their cost to go, by A* from the goal. Return the start's best link, or -1."""
    plant, heap, best, least = propagator.plant, graph.heap, -1, math.inf
    heap.count = 0
    for node in range(graph.places.count * graph.ways):
        graph.to_go[node], graph.visits[node] = math.inf, 0
    for k in range(len(lasts)):
        graph.to_go[lasts[k]], graph.via[lasts[k]] = last_costs[k], -1
        if last_costs[k] < math.inf:
            push(
                heap,
                last_costs[k]
                + _least(controller, plant, graph.states + lasts[k] * plant.n, data(start)),
                lasts[k],
            )
    while (
        heap.count
        and heap.entries[0].key < least + _BEYOND * controller.unit / plant.dt
        and not clock.stopped
    ):
        node = pop(heap)
        if not graph.visits[node]:
            graph.visits[node] = 1
            spend(clock, 1)
            _relax(graph, controller, propagator, clock, node, data(start))
            for k in range(
                len(firsts)
                * (spans_apart(controller, graph.states + node * plant.n, data(start)) < 1.01)
            ):
                if firsts[k] == node and first_costs[k] + graph.to_go[node] < least:
                    best, least = k, first_costs[k] + graph.to_go[node]
    return best


KERNELS = (try_edges, try_route, try_link, estimate_links, spread)
