"""``rogue`` (Sivaramakrishnan et al. 2024): a roadmap with gaps, whose wavefront guides a tree.

The roadmap's edges end only near their landmarks, so it cannot be driven as it is. The tree grows
from the true start, best first by the cost to go, and its controller aims at the next landmark.
Where the paper tries all edges beforehand, we try those on the route. An edge that fails keeps a
high cost, which leads the tree's random controls to a passage that the controller cannot take.
"""

import functools
import math
from collections.abc import Iterator

from mlsbmp.local_planners.steering.controller import FARTHEST, Controller, expected
from mlsbmp.local_planners.steering.rollout import has_arrived
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import pop, push
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.control.goal_connection import first_trajectory, replant
from mlsbmp.planners.control.landmarks import in_sight, places_near
from mlsbmp.planners.control.motion_tree import MotionTree, begin, has_room
from mlsbmp.planners.control.planner import with_controllers
from mlsbmp.planners.control.random_controls import FULL, PAUSED, draw, extend_at_random
from mlsbmp.planners.control.roadmap_planner import SAMPLES, SEARCHES, RoadmapPlanner, unguided
from mlsbmp.planners.control.routing import Routing
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.steered_growth import (
    controllers_turn,
    fall_back,
    keep,
    land,
    rate_turn,
    spans_apart,
    steer_from,
    steps_of,
)
from mlsbmp.planners.control.wavefront import RoadmapGraph, successor
from mlsbmp.verify.propagator import Propagator

_PLACES, _AHEAD = 8, 3
_BOREDOM = 0.1  # Times to cross a span, added for each time that a landmark was aimed at.
_PIECE = 0.15
_LARGE, _FIRST_TREE = 25, 2  # Square spans; and samples for each.


@routine
def _choose(
    motion_tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int
) -> None:
    """Give a node the landmark nearby through which it expects to reach the goal soonest."""
    plant, edge = propagator.plant, motion_tree.edges + node
    x, found, squares = (
        motion_tree.tree.states + node * plant.n,
        stack_integers(_PLACES),
        stack_doubles(_PLACES),
    )
    edge.aim, edge.value, least = -1, math.inf, math.inf
    doubt = steps_of(controller, plant, 0.5) * min(motion_tree.tree.uses[node], 3)
    for k in range(places_near(graph.places, plant, x, _PLACES, found, squares)):
        if not in_sight(graph.places, propagator, x, graph.places.rows + 4 * found[k]):
            continue
        for aim in range(found[k] * graph.ways, (found[k] + 1) * graph.ways):
            noise = doubt * uniform(motion_tree.random)
            if graph.to_go[aim] + noise < least:
                spend(clock, controller.cost)
                steps = expected(controller, propagator, x, graph.states + aim * plant.n)
                if graph.to_go[aim] + steps + noise < least:
                    edge.aim, edge.value = aim, graph.to_go[aim] + steps
                    least = edge.value + noise
                    if steps < 3 * controller.hold and successor(graph, aim) >= 0:
                        edge.aim = successor(graph, aim)


@routine
def _queue(motion_tree: Ptr, graph: Ptr, controller: Ptr, plant: Ptr, node: int) -> None:
    edge = motion_tree.edges + node
    if edge.aim >= 0:
        bored = graph.visits[edge.aim] + 4 * motion_tree.tree.uses[node]
        push(motion_tree.heap, edge.value + bored * _BOREDOM * controller.unit / plant.dt, node)


@routine
def _cut_ahead(
    motion_tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int
) -> bool:
    """Set out for a later landmark, if the controller gets there, and sooner than by the route."""
    plant, edge, aims, count = propagator.plant, motion_tree.edges + node, stack_integers(_AHEAD), 0
    x, aim = motion_tree.tree.states + node * plant.n, successor(graph, edge.aim)
    while (
        count < _AHEAD
        and aim >= 0
        and spans_apart(controller, x, graph.states + aim * plant.n) < FARTHEST
    ):
        aims[count], count, aim = aim, count + 1, successor(graph, aim)
    for k in range(count - 1, -1, -1):
        target, most = graph.states + aims[k] * plant.n, edge.value - graph.to_go[aims[k]]
        if (
            in_sight(graph.places, propagator, x, target)
            and expected(controller, propagator, x, target) < most
        ):
            steps = steer_from(motion_tree, controller, propagator, clock, node, target, most)
            if steps and has_arrived(controller):
                _advance(motion_tree, graph, controller, plant, node, aims[k], steps)
                return True
    return False


@routine
def _advance(
    motion_tree: Ptr, graph: Ptr, controller: Ptr, plant: Ptr, node: int, aim: int, steps: int
) -> None:
    """Keep the start of a rollout that arrived. From there, a later landmark may be in reach."""
    part = controller.hold * (steps_of(controller, plant, _PIECE) // controller.hold + 1)
    taken = part if steps > 2 * part else steps
    edge = motion_tree.edges + keep(motion_tree, plant.n, node, taken, 1)
    edge.aim = aim if taken < steps else successor(graph, aim)
    edge.value = graph.to_go[aim] + steps - taken


@routine
def _expand(
    motion_tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int
) -> None:
    """The first time, aim as the wavefront says; later, at another landmark or at random."""
    plant, uses, anywhere = (
        propagator.plant,
        motion_tree.tree.uses[node],
        stack_doubles(propagator.plant.n),
    )
    aim = motion_tree.edges[node].aim
    x, target = motion_tree.tree.states + node * plant.n, graph.states + aim * plant.n
    graph.visits[aim] += 1
    motion_tree.tree.uses[node] += 1
    if uses % 2:
        motion_tree.fallbacks += 1
        draw(motion_tree, plant, anywhere)
        extend_at_random(
            motion_tree, propagator, clock, node, target if uses % 4 == 1 else anywhere
        )
        _choose(motion_tree, graph, controller, propagator, clock, node)
    elif uses or not _cut_ahead(motion_tree, graph, controller, propagator, clock, node):
        most = 1.4 * min(
            expected(controller, propagator, x, target), steps_of(controller, plant, 3.0)
        ) + steps_of(controller, plant, 0.3)
        steps = steer_from(motion_tree, controller, propagator, clock, node, target, most)
        rate_turn(motion_tree, steps > 0)
        if steps and has_arrived(controller):
            _advance(motion_tree, graph, controller, plant, node, aim, steps)
        else:
            steps = controller.steps // (1 + controller.blocked)
            keep(
                motion_tree,
                plant.n,
                node,
                steps,
                1 + steps // steps_of(controller, plant, 2 * _PIECE),
            )
    _queue(motion_tree, graph, controller, plant, node)


@kernel(RoadmapGraph, MotionTree, Controller, Controller, Propagator, Clock, INT)
def grow(
    graph: Ptr,
    motion_tree: Ptr,
    controller: Ptr,
    goal_controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    samples: int,
) -> int:
    """Return a node for the optimiser; or ``PAUSED`` or ``FULL``."""
    begin(motion_tree)
    last = motion_tree.samples + samples
    while not clock.stopped:
        if not has_room(motion_tree):
            return FULL
        if motion_tree.seen < motion_tree.tree.count:
            node, motion_tree.seen = motion_tree.seen, motion_tree.seen + 1
            if node == motion_tree.landed:
                continue
            if motion_tree.edges[node].aim < 0:
                _choose(motion_tree, graph, controller, propagator, clock, node)
            _queue(motion_tree, graph, controller, propagator.plant, node)
            node = land(motion_tree, goal_controller, propagator, clock, node)
            if node >= 0:
                return node
        elif motion_tree.samples == last:
            break
        elif motion_tree.heap.count and controllers_turn(motion_tree):
            motion_tree.samples += 1
            _expand(motion_tree, graph, controller, propagator, clock, pop(motion_tree.heap))
        else:
            motion_tree.samples += 1
            fall_back(motion_tree, propagator, clock)
    return PAUSED


class RoguePlanner(RoadmapPlanner):
    """A learned controller grows a tree along a roadmap with gaps. The default for vehicles."""

    name = "rogue"
    kernels = (*RoadmapPlanner.kernels, grow)

    def attempts(self, search: ControlSearch, motion_tree: MotionTree) -> Iterator[Rollout | None]:
        area = search.problem.area / search.controllers.controller.span**2
        if search.patience and area > _LARGE:
            # As the default planner, it must not keep a short drive waiting for a large roadmap.
            replant(search, motion_tree)
            yield unguided(search, motion_tree, _FIRST_TREE * area / SAMPLES)
        yield from super().attempts(search, motion_tree)

    def along_route(
        self,
        search: ControlSearch,
        motion_tree: MotionTree,
        graph: RoadmapGraph,
        routing: Routing,
        effort: int,
    ) -> Rollout | None:
        nodes = routing.route(SEARCHES * effort)
        if routing.is_cut_off:
            return unguided(search, motion_tree, effort / 4)
        growth = with_controllers(functools.partial(grow, graph), search, motion_tree)
        return first_trajectory(
            search,
            motion_tree,
            growth,
            (SAMPLES + (0 if nodes is None else 20 * len(nodes))) * effort,
        )
