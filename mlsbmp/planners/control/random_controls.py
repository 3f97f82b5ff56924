"""Growing a tree by random controls (LaValle and Kuffner 2001), which makes a planner complete."""

from mlsbmp.dynamics.equations import apart, past_limit, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.control.motion_tree import MotionTree, add, begin, has_room, near, state_of
from mlsbmp.planners.core.metric import copy
from mlsbmp.verify.propagator import Propagator, step_free

_GOAL_BIAS = 0.05
_CANDIDATES = 3  # Controls that are simulated without obstacles; the best is taken.
_OVERDRIVE = 1.3  # Controls are drawn from this times their range, so some lie at a limit.
FULL, PAUSED = -2, -1
"""What a kernel that grows a tree returns if the tree has no room, or its samples are used up."""


@routine
def draw(tree: Ptr, plant: Ptr, out: Ptr) -> None:
    """Write a uniform state, or now and then the goal."""
    for k in range(plant.n):
        limits = plant.columns + k
        out[k] = limits.low + uniform(tree.random) * (limits.high - limits.low)
    if uniform(tree.random) < _GOAL_BIAS:
        copy(tree.goal, plant.n, out)


@routine
def extend_at_random(tree: Ptr, propagator: Ptr, clock: Ptr, node: int, target: Ptr) -> int:
    """Hold a random control from a node. Return the new node, or -1.

    A run that fails is kept up to halfway: just before a wall, a vehicle may be past stopping.
    """
    plant, random = propagator.plant, tree.random
    n, m = plant.n, plant.m
    u, x, after = stack_doubles(m), stack_doubles(n), stack_doubles(n)
    out, least, count = tree.controls + tree.used * m, 1e300, 0
    for _ in range(_CANDIDATES):
        for i in range(m):
            limits, share = plant.controls + i, 0.5 + _OVERDRIVE * (uniform(random) - 0.5)
            u[i] = min(
                max(limits.low + share * (limits.high - limits.low), limits.low), limits.high
            )
        copy(state_of(tree, node), n, x)
        steps, wanted = 0, 1 + int(uniform(random) * tree.longest)
        while steps < wanted and not clock.stopped:
            spend(clock, propagator.cost - 1)
            step(plant, x, u, after)
            if past_limit(plant, after) >= 0:
                break
            x, after, steps = after, x, steps + 1
        spend(clock, 1)
        if steps and apart(plant, x, target) < least:
            least, count = apart(plant, x, target), steps
            copy(u, m, out)
    copy(state_of(tree, node), n, tree.states)
    for t in range(count):
        spend(clock, propagator.cost)
        x = tree.states + t * n
        copy(out, m, out + t * m)
        step(plant, x, out, x + n)
        if clock.stopped or not step_free(propagator, x, x + n):
            count = t // 2
            break
    return add(tree, tree.states + count * n, node, count) if count else -1


@routine
def explore(tree: Ptr, propagator: Ptr, clock: Ptr) -> int:
    """Extend the node that is nearest to a sample."""
    target, node = stack_doubles(propagator.plant.n), stack_integers(1)
    draw(tree, propagator.plant, target)
    near(tree, target, 1, node)
    return extend_at_random(tree, propagator, clock, node[0], target)


@inline
def within_reach(tree: Ptr, plant: Ptr, node: int) -> bool:
    """Say whether a node, which may be -1, is near enough to the goal for the optimiser."""
    return node >= 0 and apart(plant, state_of(tree, node), tree.goal) < tree.reach


@kernel(MotionTree, Propagator, Clock, INT)
def grow(tree: Ptr, propagator: Ptr, clock: Ptr, samples: int) -> int:
    """Return the first new node within reach of the goal; or ``PAUSED`` or ``FULL``."""
    begin(tree)
    for _ in range(samples):
        if not has_room(tree):
            return FULL
        if clock.stopped:
            break
        tree.samples += 1
        node = explore(tree, propagator, clock)
        if within_reach(tree, propagator.plant, node):
            return node
    return PAUSED
