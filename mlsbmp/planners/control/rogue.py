"""``rogue`` (Sivaramakrishnan et al. 2024): a roadmap with gaps, whose wavefront guides a tree.

What is learned: a controller that steers in empty space. If it is wrong, planning takes longer and
nothing else: a share of the extensions is random.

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
from mlsbmp.planners.control import steered_growth
from mlsbmp.planners.control.goal_connection import first_trajectory, reset_tree
from mlsbmp.planners.control.landmarks import in_sight, milestones_near
from mlsbmp.planners.control.motion_tree import MotionTree, Rollout, begin, has_room, state_of
from mlsbmp.planners.control.random_controls import FULL, PAUSED, draw, extend_at_random
from mlsbmp.planners.control.roadmap_graph import RoadmapGraph, successor
from mlsbmp.planners.control.roadmap_planner import SAMPLES, SEARCHES, RoadmapPlanner, unguided
from mlsbmp.planners.control.routing import Routing
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.verify.propagator import Propagator

_NEARBY, _AHEAD = 8, 3  # Milestones that a node may aim at, and later landmarks that it tries.
_REVISIT = 0.1  # Time units added to a node's cost for each time that its landmark was aimed at.
_PIECE = 0.15  # The part of a rollout that is kept, in the controller's time units.
_LARGE, _FIRST_TREE = 25, 2  # A large area in square steering radii, and the samples for each.


@routine
def _choose(tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> None:
    """Give a node the landmark nearby through which it expects to reach the goal select_node."""
    plant, edge = propagator.plant, tree.edges + node
    x, found, squares = state_of(tree, node), stack_integers(_NEARBY), stack_doubles(_NEARBY)
    edge.aim, edge.to_go, least = -1, math.inf, math.inf
    jitter = steered_growth.steps_of(controller, plant, 0.5) * min(tree.nodes.uses[node], 3)
    for k in range(milestones_near(graph.milestones, plant, x, _NEARBY, found, squares)):
        if not in_sight(graph.milestones, propagator, x, graph.milestones.rows + 4 * found[k]):
            continue
        for aim in range(found[k] * graph.headings, (found[k] + 1) * graph.headings):
            noise = jitter * uniform(tree.random)
            if graph.to_go[aim] + noise < least:
                spend(clock, controller.cost)
                steps = expected(controller, propagator, x, graph.states + aim * plant.n)
                if graph.to_go[aim] + steps + noise < least:
                    edge.aim, edge.to_go = aim, graph.to_go[aim] + steps
                    least = edge.to_go + noise
                    if steps < 3 * controller.hold and successor(graph, aim) >= 0:
                        edge.aim = successor(graph, aim)


@routine
def _queue(tree: Ptr, graph: Ptr, controller: Ptr, plant: Ptr, node: int) -> None:
    """Queue a node that has a landmark by its cost to go, with a penalty for earlier visits."""
    edge = tree.edges + node
    if edge.aim >= 0:
        visits = graph.visits[edge.aim] + 4 * tree.nodes.uses[node]
        push(tree.heap, edge.to_go + visits * _REVISIT * controller.unit / plant.dt, node)


@routine
def _cut_ahead(
    tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int
) -> bool:
    """Set out for a later landmark, if the controller gets there, and sooner than by the route."""
    plant, edge, aims, count = propagator.plant, tree.edges + node, stack_integers(_AHEAD), 0
    x, aim = state_of(tree, node), successor(graph, edge.aim)
    while count < _AHEAD and aim >= 0:
        if not steered_growth.radii_apart(controller, x, graph.states + aim * plant.n) < FARTHEST:
            break
        aims[count], count, aim = aim, count + 1, successor(graph, aim)
    for k in range(count - 1, -1, -1):
        target, most = graph.states + aims[k] * plant.n, edge.to_go - graph.to_go[aims[k]]
        visible = in_sight(graph.milestones, propagator, x, target)
        if visible and expected(controller, propagator, x, target) < most:
            steps = steered_growth.steer_from(
                tree, controller, propagator, clock, node, target, most
            )
            if steps and has_arrived(controller):
                _advance(tree, graph, controller, plant, node, aims[k], steps)
                return True
    return False


@routine
def _advance(
    tree: Ptr, graph: Ptr, controller: Ptr, plant: Ptr, node: int, aim: int, steps: int
) -> None:
    """Keep the start of a rollout that arrived. From there, a later landmark may be in reach."""
    piece = steered_growth.steps_of(controller, plant, _PIECE)
    part = controller.hold * (piece // controller.hold + 1)
    taken = part if steps > 2 * part else steps
    edge = tree.edges + steered_growth.add_rollout(tree, plant.n, node, taken, 1)
    edge.aim = aim if taken < steps else successor(graph, aim)
    edge.to_go = graph.to_go[aim] + steps - taken


@routine
def _expand(tree: Ptr, graph: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> None:
    """Extend a node: first as the wavefront says, later toward another landmark or at random."""
    plant, uses = propagator.plant, tree.nodes.uses[node]
    anywhere = stack_doubles(plant.n)
    aim = tree.edges[node].aim
    x, target = state_of(tree, node), graph.states + aim * plant.n
    graph.visits[aim] += 1
    tree.nodes.uses[node] += 1
    if uses % 2:
        tree.fallbacks += 1
        draw(tree, plant, anywhere)
        extend_at_random(tree, propagator, clock, node, target if uses % 4 == 1 else anywhere)
        _choose(tree, graph, controller, propagator, clock, node)
    elif uses or not _cut_ahead(tree, graph, controller, propagator, clock, node):
        estimate = expected(controller, propagator, x, target)
        estimate = min(estimate, steered_growth.steps_of(controller, plant, 3.0))
        most = 1.4 * estimate + steered_growth.steps_of(controller, plant, 0.3)
        steps = steered_growth.steer_from(tree, controller, propagator, clock, node, target, most)
        steered_growth.record_progress(tree, steps > 0)
        if steps and has_arrived(controller):
            _advance(tree, graph, controller, plant, node, aim, steps)
        else:
            steps = controller.steps // (1 + controller.blocked)
            pieces = 1 + steps // steered_growth.steps_of(controller, plant, 2 * _PIECE)
            steered_growth.add_rollout(tree, plant.n, node, steps, pieces)
    _queue(tree, graph, controller, plant, node)


@kernel(RoadmapGraph, MotionTree, Controller, Controller, Propagator, Clock, INT)
def grow(
    graph: Ptr,
    tree: Ptr,
    controller: Ptr,
    goal_controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    samples: int,
) -> int:
    """Grow along the wavefront. Return a node for the optimiser, ``PAUSED`` or ``FULL``."""
    begin(tree)
    last = tree.samples + samples
    while not clock.stopped:
        if not has_room(tree):
            return FULL
        if tree.seen < tree.nodes.count:
            node, tree.seen = tree.seen, tree.seen + 1
            if node == tree.goal_node:
                continue
            if tree.edges[node].aim < 0:
                _choose(tree, graph, controller, propagator, clock, node)
            _queue(tree, graph, controller, propagator.plant, node)
            node = steered_growth.try_goal(tree, goal_controller, propagator, clock, node)
            if node >= 0:
                return node
        elif tree.samples == last:
            break
        elif tree.heap.count and steered_growth.controllers_turn(tree):
            tree.samples += 1
            _expand(tree, graph, controller, propagator, clock, pop(tree.heap))
        else:
            tree.samples += 1
            steered_growth.fall_back(tree, propagator, clock)
    return PAUSED


class RoguePlanner(RoadmapPlanner):
    """A learned controller grows a tree along a roadmap with gaps. The default for vehicles."""

    name = "rogue"
    kernels = (*RoadmapPlanner.kernels, grow)

    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        area = search.problem.area / search.controller.radius**2
        if search.patience and area > _LARGE:
            # As the default planner, it must not keep a short drive waiting for a large roadmap.
            reset_tree(search)
            yield unguided(search, _FIRST_TREE * area / SAMPLES)
        yield from super().attempts(search)

    def along_route(self, search: ControlSearch, routing: Routing, effort: int) -> Rollout | None:
        nodes = routing.route(SEARCHES * effort)
        if routing.is_cut_off:
            return unguided(search, effort / 4)
        samples = (SAMPLES + (0 if nodes is None else 20 * len(nodes))) * effort
        return first_trajectory(search, functools.partial(grow, routing.graph), samples)
