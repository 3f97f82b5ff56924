"""The backward pass of iterative LQR, with limits on the controls (Tassa et al. 2014)."""

from mlsbmp.dynamics.equations import difference, step
from mlsbmp.local_planners.trajopt.penalties import miss, penalty
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles

_NUDGE = 1e-6


@routine
def linearise(plant: Ptr, x: Ptr, u: Ptr, after: Ptr, slopes: Ptr, gap: Ptr) -> None:
    """Write a step's (n + m, n) derivatives, and by how much it overshoots the state after it."""
    n, m = plant.n, plant.m
    given, reached, moved = stack_doubles(n + m), stack_doubles(n), stack_doubles(n)
    for k in range(n + m):
        given[k] = x[k] if k < n else u[k - n]
    step(plant, x, u, reached)
    for k in range(n):
        gap[k] = difference(plant, reached, after, k)
    for k in range(n + m):
        # Inward, as a user's dynamics need not be defined past a limit.
        limits = plant.columns + k if k < n else plant.controls + (k - n)
        before = given[k]
        given[k] += _NUDGE if 2 * before < limits.low + limits.high else -_NUDGE
        step(plant, given, given + n, moved)
        for i in range(n):
            slopes[k * n + i] = (moved[i] - reached[i]) / (given[k] - before)
        given[k] = before


@inline
def _eliminate(rows: Ptr, count: int, width: int) -> None:
    """Solve in place a positive definite system, whose right-hand sides follow it in each row."""
    for i in range(count):
        pivot = 1 / rows[i * width + i]
        for k in range(width):
            rows[i * width + k] *= pivot
        for j in range(count):
            factor = rows[j * width + i] * (j != i)
            for k in range(width):
                rows[j * width + k] -= factor * rows[i * width + k]


@routine
def _gains(plant: Ptr, u: Ptr, q: Ptr, qq: Ptr, out: Ptr) -> None:
    """Write, for each control, its (n,) feedback gains and then its change.

    ``q`` and ``qq`` are the gradient and Hessian of the Q-function. A control at a limit has no
    feedback.
    """
    n, m = plant.n, plant.m
    size, width = n + m, m + n + 1
    rows, held = stack_doubles(m * width), 0
    for i in range(m):
        limits = plant.controls + i
        if (u[i] <= limits.low and q[n + i] > 0) or (u[i] >= limits.high and q[n + i] < 0):
            held, out[i * (n + 1) + n] = held | (1 << i), 0.0
    for _ in range(m + 1):
        for i in range(m):
            row, free = rows + i * width, not (held >> i) & 1
            for j in range(m):
                row[j] = qq[(n + i) * size + n + j] if free else 1.0 * (i == j)
            for k in range(n):
                row[m + k] = -qq[(n + i) * size + k] * free
            row[m + n] = -q[n + i] if free else out[i * (n + 1) + n]
        _eliminate(rows, m, width)
        before = held
        for i in range(m):
            for k in range(n + 1):
                out[i * (n + 1) + k] = rows[i * width + m + k]
            limits, change = plant.controls + i, rows[i * width + m + n]
            if not (held >> i) & 1 and not limits.low <= u[i] + change <= limits.high:
                held = held | (1 << i)
                out[i * (n + 1) + n] = min(max(u[i] + change, limits.low), limits.high) - u[i]
        if held == before:
            return


@routine
def backward(work: Ptr, propagator: Ptr, clock: Ptr, goal: Ptr, damping: float) -> None:
    """Write the gains of every step, for the trajectory as it was last linearised."""
    plant, n, m = propagator.plant, propagator.plant.n, propagator.plant.m
    size = n + m
    v, vv, pulled = stack_doubles(n), stack_doubles(n * n), stack_doubles(size * (n + 1))
    q, qq = stack_doubles(size), stack_doubles(size * size)
    for k in range(n * n):
        v[k % n], vv[k] = 0.0, 0.0
    miss(plant, work.states + work.steps * n, goal, True, v, vv)
    for t in range(work.steps - 1, -1, -1):
        spend(clock, 1)
        penalty(propagator, work.states + (t + 1) * n, work.stride, True, v, vv)
        slopes = work.slopes + t * size * n
        gap = work.gaps + t * n
        gains = work.gains + t * m * (n + 1)
        for i in range(n):
            for k in range(n):
                v[i] += vv[i * n + k] * gap[k]
        for a in range(size):
            q[a] = 0.0
            for i in range(n):
                q[a] += slopes[a * n + i] * v[i]
                total = 0.0
                for k in range(n):
                    total += vv[i * n + k] * slopes[a * n + k]
                pulled[i] = total
            for b in range(a + 1):
                total = 0.0
                for i in range(n):
                    total += slopes[b * n + i] * pulled[i]
                qq[a * size + b], qq[b * size + a] = total, total
        for i in range(m):
            limits = plant.controls + i
            qq[(n + i) * (size + 1)] += damping / (limits.high - limits.low) ** 2
        _gains(plant, work.controls + t * m, q, qq, gains)
        _fold(n, m, q, qq, gains, pulled, v, vv)


@inline
def _fold(n: int, m: int, q: Ptr, qq: Ptr, gains: Ptr, pulled: Ptr, v: Ptr, vv: Ptr) -> None:
    """Write the value function's gradient ``v`` and Hessian ``vv`` under some gains."""
    size = n + m
    for a in range(size):  # The columns of [I; K], and then [0; k], through the Hessian.
        for k in range(n + 1):
            total = qq[a * size + k] if k < n else q[a]
            for i in range(m):
                total += qq[a * size + n + i] * gains[i * (n + 1) + k]
            pulled[a * (n + 1) + k] = total
    for a in range(n):
        for k in range(a, n + 1):
            total = pulled[a * (n + 1) + k]
            for i in range(m):
                total += gains[i * (n + 1) + a] * pulled[(n + i) * (n + 1) + k]
            if k < n:
                vv[a * n + k], vv[k * n + a] = total, total
            else:
                v[a] = total
