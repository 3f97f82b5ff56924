"""Growing a tree by random controls (LaValle and Kuffner 2001), which makes a planner complete."""

from mlsbmp.dynamics.equations import apart, past_limit, step
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import FLOAT, INT, ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.metric import copy
from mlsbmp.planners.trail import Trail, begin, has_room, nearest, roll_out
from mlsbmp.protocols import Array
from mlsbmp.verify.course import Course

_GOAL_BIAS = 0.05
_RIVALS = 3  # Controls that are simulated, without obstacles, for the one that comes nearest.
_OVERDRIVE = 1.3  # Controls are drawn from so much wider a range and clipped, to meet their limits.
FULL, PAUSED = -2, -1


@routine
def extend_at_random(
    trail: Ptr, course: Ptr, clock: Ptr, node: int, target: Ptr, longest: int
) -> int:
    """Hold a random control from a node. Return the new node, or -1."""
    plant, random, n, m = course.plant, trail.random, course.plant.n, course.plant.m
    u, x, after = stack_doubles(m), stack_doubles(n), stack_doubles(n)
    out, least, count = trail.controls + trail.used * m, 1e300, 0
    for _ in range(_RIVALS):
        for i in range(m):
            own, share = plant.controls + i, 0.5 + _OVERDRIVE * (uniform(random) - 0.5)
            u[i] = min(max(own.low + share * (own.high - own.low), own.low), own.high)
        copy(trail.tree.states + node * n, n, x)
        steps, wanted = 0, 1 + int(uniform(random) * longest)
        while steps < wanted:
            step(plant, x, u, after)
            if past_limit(plant, after) >= 0:
                break
            x, after, steps = after, x, steps + 1
        spend(clock, 1 + steps * (course.cost // 4))
        if steps and apart(plant, x, target) < least:
            least, count = apart(plant, x, target), steps
            copy(u, m, out)
    for k in range(m, count * m):
        out[k] = out[k - m]
    return roll_out(trail, course, clock, node, count)


@kernel(Trail, Course, Clock, ROWS, INT, FLOAT, INT)
def grow(
    trail: Ptr, course: Ptr, clock: Ptr, ends: Array, longest: int, reach: float, samples: int
) -> int:
    """Return the first new node within reach of the goal; or ``PAUSED`` or ``FULL``.

    A tree without nodes is begun at the start.
    """
    plant, n = course.plant, course.plant.n
    goal, sample = data(ends) + n, stack_doubles(n)
    if trail.tree.count == 0:
        begin(trail, data(ends))
    for _ in range(samples):
        if not has_room(trail):
            return FULL
        if clock.stopped:
            break
        trail.samples += 1
        for k in range(n):
            own = plant.columns + k
            sample[k] = own.low + uniform(trail.random) * (own.high - own.low)
        target = goal if uniform(trail.random) < _GOAL_BIAS else sample
        node = extend_at_random(trail, course, clock, nearest(trail, target), target, longest)
        if node >= 0 and apart(plant, trail.tree.states + node * n, goal) < reach:
            return node
    return PAUSED
