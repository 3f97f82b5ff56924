"""Growing a tree by random controls (LaValle and Kuffner 2001), which makes a planner complete."""

from mlsbmp.dynamics.equations import apart, past_limit, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.control.motion_tree import MotionTree, add, begin, has_room, near
from mlsbmp.planners.core.metric import copy
from mlsbmp.verify.propagator import Propagator, step_free

_GOAL_BIAS = 0.05
_RIVALS = 3  # Controls that are simulated, without obstacles, for the one that comes nearest.
_OVERDRIVE = 1.3  # Controls are drawn from so much wider a range and clipped, to meet their limits.
FULL, PAUSED = -2, -1


@routine
def draw(motion_tree: Ptr, plant: Ptr, out: Ptr) -> None:
    """Write a uniform state, or now and then the goal."""
    for k in range(plant.n):
        own = plant.columns + k
        out[k] = own.low + uniform(motion_tree.random) * (own.high - own.low)
    if uniform(motion_tree.random) < _GOAL_BIAS:
        copy(motion_tree.goal, plant.n, out)


@routine
def extend_at_random(motion_tree: Ptr, propagator: Ptr, clock: Ptr, node: int, target: Ptr) -> int:
    """Hold a random control from a node. Return the new node, or -1.

    A run that fails is kept up to halfway: just before a wall, a vehicle may be past stopping.
    """
    plant, random, n, m = (
        propagator.plant,
        motion_tree.random,
        propagator.plant.n,
        propagator.plant.m,
    )
    u, x, after = stack_doubles(m), stack_doubles(n), stack_doubles(n)
    out, least, count = motion_tree.controls + motion_tree.used * m, 1e300, 0
    for _ in range(_RIVALS):
        for i in range(m):
            own, share = plant.controls + i, 0.5 + _OVERDRIVE * (uniform(random) - 0.5)
            u[i] = min(max(own.low + share * (own.high - own.low), own.low), own.high)
        copy(motion_tree.tree.states + node * n, n, x)
        steps, wanted = 0, 1 + int(uniform(random) * motion_tree.longest)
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
    copy(motion_tree.tree.states + node * n, n, motion_tree.states)
    for t in range(count):
        spend(clock, propagator.cost)
        x = motion_tree.states + t * n
        copy(out, m, out + t * m)
        step(plant, x, out, x + n)
        if clock.stopped or not step_free(propagator, x, x + n):
            count = t // 2
            break
    return add(motion_tree, motion_tree.states + count * n, node, count) if count else -1


@routine
def explore(motion_tree: Ptr, propagator: Ptr, clock: Ptr) -> int:
    """Extend the node that is nearest to a sample."""
    target, node = stack_doubles(propagator.plant.n), stack_integers(1)
    draw(motion_tree, propagator.plant, target)
    near(motion_tree, target, 1, node)
    return extend_at_random(motion_tree, propagator, clock, node[0], target)


@inline
def within_reach(motion_tree: Ptr, plant: Ptr, node: int) -> bool:
    return (
        node >= 0
        and apart(plant, motion_tree.tree.states + node * plant.n, motion_tree.goal)
        < motion_tree.reach
    )


@kernel(MotionTree, Propagator, Clock, INT)
def grow(motion_tree: Ptr, propagator: Ptr, clock: Ptr, samples: int) -> int:
    """Return the first new node within reach of the goal; or ``PAUSED`` or ``FULL``."""
    begin(motion_tree)
    for _ in range(samples):
        if not has_room(motion_tree):
            return FULL
        if clock.stopped:
            break
        motion_tree.samples += 1
        node = explore(motion_tree, propagator, clock)
        if within_reach(motion_tree, propagator.plant, node):
            return node
    return PAUSED
