"""The wavefront over a vehicle's roadmap: each landmark's cost to the goal, and its next edge."""

import math

import numpy as np

from mlsbmp.local_planners.steering.controller import Controller
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import pop, push
from mlsbmp.native.kernels import INDEX_ROW, ROW, inline, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.control.roadmap_graph import FAILED, UNTRIED, RoadmapGraph, estimate
from mlsbmp.planners.control.steered_growth import radii_apart
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

_BEYOND = 0.5  # The wavefront runs on for so many time units past the start's cost.
_DOUBT = 1.15  # The factor on an untried edge's cost, so that routes keep to those that passed.
_SHUFFLE = 0.6  # The greatest share that ``graph.shuffle`` adds to a cost.


@inline
def _least(controller: Ptr, plant: Ptr, a: Ptr, b: Ptr) -> float:
    """Return a little less than the steps of a straight run at full speed."""
    return 0.9 * radii_apart(controller, a, b) * controller.unit / plant.dt


@routine
def _relax(graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int, start: Ptr) -> None:
    """Relax the edges that lead to a node. Each is estimated when it is first needed."""
    plant, h, factor = propagator.plant, graph.headings, 1.0
    b = graph.states + node * plant.n
    if graph.shuffle:  # The factor is the same all over a square of one steering radius.
        square = math.floor(b[0] / controller.radius) * 7919 + math.floor(b[1] / controller.radius)
        graph.random.state = np.uint64(graph.shuffle + square)
        factor += _SHUFFLE * uniform(graph.random)
    for pair in range(graph.firsts[node // h], graph.firsts[node // h + 1]):
        for heading in range(h):
            other, edge = graph.pairs[2 * pair] * h + heading, (pair * h + heading) * h + node % h
            a = graph.states + other * plant.n
            if graph.visits[other] or math.isnan(a[0]):
                continue
            if math.isnan(graph.costs[edge]):
                spend(clock, controller.cost)
                graph.costs[edge] = estimate(graph, controller, propagator, a, b)
            doubt = _DOUBT if graph.tried[edge] == UNTRIED else 1.0
            penalty = graph.penalty if graph.tried[edge] == FAILED else 0.0
            cost = factor * doubt * graph.costs[edge] + penalty
            if graph.optimism and cost < math.inf:
                cost += graph.optimism * (factor * _least(controller, plant, a, b) - cost)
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
    """Give nodes their cost to go, by A* from the goal. Return the start's best link, or -1.

    ``firsts`` are the nodes that are linked to the start, and ``lasts`` those linked to the goal.
    """
    plant, heap, best, least = propagator.plant, graph.heap, -1, math.inf
    heap.count, beyond = 0, _BEYOND * controller.unit / plant.dt
    for node in range(graph.milestones.count * graph.headings):
        graph.to_go[node], graph.visits[node] = math.inf, 0
    for k in range(len(lasts)):
        graph.to_go[lasts[k]], graph.via[lasts[k]] = last_costs[k], -1
        if last_costs[k] < math.inf:
            to_start = _least(controller, plant, graph.states + lasts[k] * plant.n, data(start))
            push(heap, last_costs[k] + to_start, lasts[k])
    while heap.count and heap.entries[0].key < least + beyond and not clock.stopped:
        node = pop(heap)
        if not graph.visits[node]:
            graph.visits[node] = 1
            spend(clock, 1)
            _relax(graph, controller, propagator, clock, node, data(start))
            if radii_apart(controller, graph.states + node * plant.n, data(start)) < 1.01:
                for k in range(len(firsts)):
                    if firsts[k] == node and first_costs[k] + graph.to_go[node] < least:
                        best, least = k, first_costs[k] + graph.to_go[node]
    return best
