"""``kino-rrtstar`` (Zheng and Tsiotras 2021): RRT* on a learned cost and a learned controller.

The cost chooses which neighbours to try, and the controller makes the edges. A node is the state
that was reached, at the cost that it took. A rewired edge ends only near its node; the optimiser
closes those gaps. Rewiring begins after the first trajectory, which it would only delay. A share of
random controls keeps it complete. It is not claimed to be optimal.
"""

import math
from collections.abc import Iterator
from typing import Any, Self

from mlsbmp.errors import ModelError
from mlsbmp.local_planners.steering.controller import Controller, expected
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.control import steered_growth
from mlsbmp.planners.control.goal_connection import (
    first_trajectory,
    goal_connection,
    grown,
    reset_tree,
)
from mlsbmp.planners.control.motion_tree import (
    MotionTree,
    Rollout,
    begin,
    has_room,
    join,
    near,
    state_of,
)
from mlsbmp.planners.control.planner import GAIN, SteeredPlanner
from mlsbmp.planners.control.random_controls import FULL, PAUSED
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.verify.propagator import Propagator

_EXTENSION = 0.4  # The longest extension, in the controller's time units.
_NEAREST, _NEIGHBOURS = 10, 22  # The nearest nodes that rewiring looks at, and all that it does.
_PARENTS, _REWIRES = 3, 3  # Of those, how many are tried as a new node's parent, and as its child.
_GAP = 0.08  # The widest gap that a rewired edge may leave.
_LONGER = 1.3  # Each tree is rewired for so many times the samples of the last.


@routine
def _move(tree: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Give a node another edge, and lower the costs of all its descendants by the gain."""
    edges, parents = tree.edges, tree.nodes.parents
    above, before = edges + parents[node], edges[node].cost
    if above.child == node:
        above.child = edges[node].sibling
    else:
        elder = above.child
        while edges[elder].sibling != node:
            elder = edges[elder].sibling
        edges[elder].sibling = edges[node].sibling
    join(tree, node, parent, count, extra)
    gain, at = before - edges[node].cost, edges[node].child
    while at >= 0 and at != node:
        edges[at].cost -= gain
        if edges[at].child >= 0:
            at = edges[at].child
            continue
        while at != node and edges[at].sibling < 0:
            at = parents[at] + 0
        at = node if at == node else edges[at].sibling


@routine
def _rewire(
    tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, parent: int, node: int, steps: float
) -> None:
    """Steer from a parent to a node, in about so many steps, and take that edge if it gains."""
    saved = tree.edges[node].cost - tree.edges[parent].cost
    most = min(saved - 1, 1.3 * steps + 2 * controller.hold)
    target = state_of(tree, node)
    count = steered_growth.steer_from(tree, controller, propagator, clock, parent, target, most)
    extra = controller.gap * controller.unit / propagator.plant.dt / 2
    if count and controller.gap < _GAP and count + extra < saved:
        _move(tree, node, parent, count, extra)


@routine
def _improve(tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> None:
    """Try the parents that promise most, and then this node as a parent. Costs are directed."""
    edges, x = tree.edges, state_of(tree, node)
    nodes, steps = stack_integers(_NEIGHBOURS), stack_doubles(_NEIGHBOURS)
    nearest, least_gain = near(tree, x, _NEAREST, nodes), controller.hold + 1
    for outward in range(2):
        # A gain needs distance, so the node's ancestors are tried too, or the best branch's nodes.
        count, other = nearest, tree.goal_node if outward else node
        while count < _NEIGHBOURS and other >= 0:
            if steered_growth.radii_apart(controller, x, state_of(tree, other)) < 1:
                nodes[count], count = other, count + 1
            other = tree.nodes.parents[other] + 0
        for k in range(count):
            a, b = (node, nodes[k]) if outward else (nodes[k], node)
            steps[k] = math.inf
            if edges[a].cost + least_gain < edges[b].cost:
                spend(clock, controller.cost)
                steps[k] = expected(controller, propagator, state_of(tree, a), state_of(tree, b))
        for _ in range(_REWIRES if outward else _PARENTS):
            best, most = -1, 1.0 * least_gain
            for k in range(count):
                gain = (edges[nodes[k]].cost - edges[node].cost) * (2 * outward - 1) - steps[k]
                if gain > most:
                    best, most = k, gain
            if best < 0:
                break
            a, b = (node, nodes[best]) if outward else (nodes[best], node)
            _rewire(tree, controller, propagator, clock, a, b, steps[best])
            steps[best] = math.inf


@kernel(MotionTree, Controller, Controller, Propagator, Clock, INT)
def grow(
    tree: Ptr, controller: Ptr, goal_controller: Ptr, propagator: Ptr, clock: Ptr, samples: int
) -> int:
    """Grow and rewire the tree. Return a node for the optimiser, ``PAUSED`` or ``FULL``."""
    plant, target = propagator.plant, stack_doubles(propagator.plant.n)
    if tree.nodes.count == 0:
        begin(tree)
        if steered_growth.try_goal(tree, goal_controller, propagator, clock, 0) > 0:
            return tree.goal_node
    for _ in range(samples):
        if not has_room(tree):
            return FULL
        if clock.stopped:
            break
        tree.samples, node = tree.samples + 1, -1
        if steered_growth.controllers_turn(tree):
            parent, _ = steered_growth.select_node(tree, controller, propagator, clock, target)
            most = steered_growth.steps_of(controller, plant, _EXTENSION)
            count = steered_growth.steer_from(
                tree, controller, propagator, clock, parent, target, most
            )
            steered_growth.record_progress(tree, count > controller.hold)
            count = count if controller.gap < _GAP else controller.steps // (1 + controller.blocked)
            kept = count * (count > controller.hold)
            node = steered_growth.add_rollout(tree, plant.n, parent, kept, 1)
        if node < 0:
            node = steered_growth.fall_back(tree, propagator, clock)
        rewires = node >= 0 and tree.bound < math.inf
        if rewires and steered_growth.can_improve(tree, controller, plant, state_of(tree, node)):
            _improve(tree, controller, propagator, clock, node)
        node = steered_growth.try_goal(tree, goal_controller, propagator, clock, node)
        if node >= 0:
            return node
    return PAUSED


class KinoRRTstarPlanner(SteeredPlanner):
    """RRT* whose edges come from a learned controller, chosen by a learned cost."""

    name = "kino-rrtstar"
    kernels = (*SteeredPlanner.kernels, grow)

    def bind(self, problem: Any) -> Self:
        if not (ready := super().bind(problem))._controllers.controller.whole:
            raise ModelError(f"{self.name} has to steer to whole states; a policy is for rl-rrt")
        return ready

    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        """Yield each tree's first trajectory, and then its best after some rewiring.

        A new tree may take another route, which the optimiser can make more of.
        """
        tree, query, effort = search.tree, search.query, 100.0
        while True:
            reset_tree(search)
            before = query.samples
            yield (found := first_trajectory(search, grow))
            if found is None:
                continue
            tree.reach, tree.bound, effort = 0.0, GAIN * len(found.controls), _LONGER * effort
            best, last = -1, query.samples + max(effort, query.samples - before)
            while query.samples < last and not query.done:
                node = grown(search, grow, math.ceil(min(last - query.samples, 256)))
                if node == FULL:
                    effort /= _LONGER**2
                    break
                best = max(best, node)
                if best >= 0:
                    tree.bound = tree.edges[best].cost - 1
            if best >= 0:
                tree.goal_node = best
                yield goal_connection(search, best) or goal_connection(search, best)
