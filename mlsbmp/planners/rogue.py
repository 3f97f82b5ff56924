"""``rogue`` (Sivaramakrishnan et al. 2024): a roadmap with gaps, whose wavefront guides a tree.

The roadmap's edges end only near their landmarks, so it cannot be driven as it is. The tree grows
from the true start, best first by the cost to go, and its controller aims at the next landmark.
Where the paper tries all edges beforehand, we try those on the route. An edge that fails keeps a
high cost, which leads the tree's random controls to a passage that the controller cannot take.
"""

import math

from mlsbmp.local_planners.pilot import FARTHEST, Pilot, expected
from mlsbmp.local_planners.rollout import has_arrived
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import pop, push
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.landmarks import in_sight, places_near
from mlsbmp.planners.piloting import (
    fall_back,
    keep,
    land,
    pilots_turn,
    rate_turn,
    spans_apart,
    steer_from,
    steps_of,
)
from mlsbmp.planners.random_controls import FULL, PAUSED, draw, extend_at_random
from mlsbmp.planners.trail import Trail, begin, has_room
from mlsbmp.planners.wavefront import Graph, successor
from mlsbmp.verify.course import Course

_PLACES, _AHEAD = 8, 3
_BOREDOM = 0.1  # Times to cross a span, added for each time that a landmark was aimed at.
_PIECE = 0.15


@routine
def _choose(trail: Ptr, graph: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, node: int) -> None:
    """Give a node the landmark nearby through which it expects to reach the goal soonest."""
    plant, edge = course.plant, trail.edges + node
    x, found, squares = (
        trail.tree.states + node * plant.n,
        stack_integers(_PLACES),
        stack_doubles(_PLACES),
    )
    edge.aim, edge.value, least = -1, math.inf, math.inf
    doubt = steps_of(pilot, plant, 0.5) * min(trail.tree.uses[node], 3)
    for k in range(places_near(graph.places, plant, x, _PLACES, found, squares)):
        if not in_sight(graph.places, course, x, graph.places.rows + 4 * found[k]):
            continue
        for aim in range(found[k] * graph.ways, (found[k] + 1) * graph.ways):
            noise = doubt * uniform(trail.random)
            if graph.to_go[aim] + noise < least:
                spend(clock, pilot.cost)
                steps = expected(pilot, course, x, graph.states + aim * plant.n)
                if graph.to_go[aim] + steps + noise < least:
                    edge.aim, edge.value = aim, graph.to_go[aim] + steps
                    least = edge.value + noise
                    if steps < 3 * pilot.hold and successor(graph, aim) >= 0:
                        edge.aim = successor(graph, aim)


@routine
def _queue(trail: Ptr, graph: Ptr, pilot: Ptr, plant: Ptr, node: int) -> None:
    edge = trail.edges + node
    if edge.aim >= 0:
        bored = graph.visits[edge.aim] + 4 * trail.tree.uses[node]
        push(trail.heap, edge.value + bored * _BOREDOM * pilot.unit / plant.dt, node)


@routine
def _cut_ahead(trail: Ptr, graph: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, node: int) -> bool:
    """Set out for a later landmark, if the controller gets there, and sooner than by the route."""
    plant, edge, aims, count = course.plant, trail.edges + node, stack_integers(_AHEAD), 0
    x, aim = trail.tree.states + node * plant.n, successor(graph, edge.aim)
    while (
        count < _AHEAD
        and aim >= 0
        and spans_apart(pilot, x, graph.states + aim * plant.n) < FARTHEST
    ):
        aims[count], count, aim = aim, count + 1, successor(graph, aim)
    for k in range(count - 1, -1, -1):
        target, most = graph.states + aims[k] * plant.n, edge.value - graph.to_go[aims[k]]
        if in_sight(graph.places, course, x, target) and expected(pilot, course, x, target) < most:
            steps = steer_from(trail, pilot, course, clock, node, target, most)
            if steps and has_arrived(pilot):
                _advance(trail, graph, pilot, plant, node, aims[k], steps)
                return True
    return False


@routine
def _advance(
    trail: Ptr, graph: Ptr, pilot: Ptr, plant: Ptr, node: int, aim: int, steps: int
) -> None:
    """Keep the start of a rollout that arrived. From there, a later landmark may be in reach."""
    part = pilot.hold * (steps_of(pilot, plant, _PIECE) // pilot.hold + 1)
    taken = part if steps > 2 * part else steps
    edge = trail.edges + keep(trail, plant.n, node, taken, 1)
    edge.aim = aim if taken < steps else successor(graph, aim)
    edge.value = graph.to_go[aim] + steps - taken


@routine
def _expand(trail: Ptr, graph: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, node: int) -> None:
    """The first time, aim as the wavefront says; later, at another landmark or at random."""
    plant, uses, anywhere = course.plant, trail.tree.uses[node], stack_doubles(course.plant.n)
    aim = trail.edges[node].aim
    x, target = trail.tree.states + node * plant.n, graph.states + aim * plant.n
    graph.visits[aim] += 1
    trail.tree.uses[node] += 1
    if uses % 2:
        trail.fallbacks += 1
        draw(trail, plant, anywhere)
        extend_at_random(trail, course, clock, node, target if uses % 4 == 1 else anywhere)
        _choose(trail, graph, pilot, course, clock, node)
    elif uses or not _cut_ahead(trail, graph, pilot, course, clock, node):
        most = 1.4 * min(
            expected(pilot, course, x, target), steps_of(pilot, plant, 3.0)
        ) + steps_of(pilot, plant, 0.3)
        steps = steer_from(trail, pilot, course, clock, node, target, most)
        rate_turn(trail, steps > 0)
        if steps and has_arrived(pilot):
            _advance(trail, graph, pilot, plant, node, aim, steps)
        else:
            steps = pilot.steps // (1 + pilot.blocked)
            keep(trail, plant.n, node, steps, 1 + steps // steps_of(pilot, plant, 2 * _PIECE))
    _queue(trail, graph, pilot, plant, node)


@kernel(Graph, Trail, Pilot, Pilot, Course, Clock, INT)
def grow(
    graph: Ptr, trail: Ptr, pilot: Ptr, lander: Ptr, course: Ptr, clock: Ptr, samples: int
) -> int:
    """Return a node for the optimiser; or ``PAUSED`` or ``FULL``."""
    begin(trail)
    last = trail.samples + samples
    while not clock.stopped:
        if not has_room(trail):
            return FULL
        if trail.seen < trail.tree.count:
            node, trail.seen = trail.seen, trail.seen + 1
            if node == trail.landed:
                continue
            if trail.edges[node].aim < 0:
                _choose(trail, graph, pilot, course, clock, node)
            _queue(trail, graph, pilot, course.plant, node)
            node = land(trail, lander, course, clock, node)
            if node >= 0:
                return node
        elif trail.samples == last:
            break
        elif trail.heap.count and pilots_turn(trail):
            trail.samples += 1
            _expand(trail, graph, pilot, course, clock, pop(trail.heap))
        else:
            trail.samples += 1
            fall_back(trail, course, clock)
    return PAUSED
