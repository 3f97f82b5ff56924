"""The local planner under a constraint: short straight steps, each of which keeps it.

A step's end is put on a chart, and then projected if the constraint can do that. Steps are as long
as the tolerance allows, so the path that a tree holds needs no refinement.
"""

import ctypes

from mlsbmp.geometry.space import Space
from mlsbmp.local_planners.constrained.atlas import Atlas, chart_at, onto_chart
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import MotionCheck, call_python, motion_free
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, stack_doubles, table
from mlsbmp.planners.core.metric import blend, copy, distance
from mlsbmp.verify.constraints import Constraint

BLOCKED, ADVANCED, REACHED = range(3)
ON_CHARTS, PROJECTED, STRAIGHT = range(3)
"""How a step finds its end. Each is the fallback of the one before."""

_LONGEST = 0.035  # The longest step, as a share of the space's extent.
_TRIES = 4  # A step is tried so often, at half the length each time.
_PROGRESS = 0.15  # It has to gain this share of its length on the target.
_CROWDED = 0.35  # No chart is added within so many radii of another.


class ConstrainedLocalPlanner(Struct):
    """Takes steps that keep a constraint, and adapts their length."""

    _fields_ = (
        ("kept", POINTER(MotionCheck)),  # Whether a motion keeps the constraint.
        ("projector", POINTER(MotionCheck)),
        ("projects", I64),
        ("atlas", POINTER(Atlas)),
        ("bounds", POINTER(F64)),
        ("longest", F64),
        ("stride", F64),  # The length of step that has been working.
        ("learned", I64),  # Samples from the charts.
        ("fallbacks", I64),  # Ambient samples that stood in for those; charts added or unusable.
    )

    @classmethod
    def of(
        cls, constraint: Constraint, manifold: Manifold | None, space: Space, seed: int
    ) -> "ConstrainedLocalPlanner":
        d, longest = space.dimension, _LONGEST * space.extent
        parts = constraint.motion_check(d), constraint.projector(d)
        atlas = Atlas.of(manifold, constraint, space, seed)
        bounds = table(F64, space.bounds.ravel().tolist())
        first = *map(ctypes.pointer, parts), constraint.projects, ctypes.pointer(atlas)
        planner = cls(*first, bounds, longest, longest, owner=(parts, atlas))
        planner.fallbacks = len(manifold.arrays["charts"]) - atlas.learned if manifold else 0
        return planner


@inline
def _clip(planner: Ptr, d: int, state: Ptr) -> bool:
    """Put a state within the bounds, and say whether it was there."""
    inside = True
    for k in range(d):
        low, high = planner.bounds[2 * k], planner.bounds[2 * k + 1]
        if not low <= state[k] <= high:
            inside, state[k] = False, low if state[k] < low else high
    return inside


@routine
def _onto_manifold(
    planner: Ptr, chart: int, mode: int, a: Ptr, carried: float, clock: Ptr, out: Ptr
) -> bool:
    """Move the end of a step from ``a`` to where the constraint should hold.

    A share of the chart's error at ``a``, which is valid, is ``carried`` along.
    """
    d = planner.atlas.metric.dimension
    if chart >= 0:
        base = stack_doubles(d)
        onto_chart(planner.atlas, chart, out, out)
        if carried:
            onto_chart(planner.atlas, chart, a, base)
            for k in range(d):
                out[k] += carried * (a[k] - base[k])
    inside = _clip(planner, d, out)
    if planner.projects and mode != STRAIGHT:
        projected = motion_free(planner.projector, clock, out, out)
        _clip(planner, d, out)
        return projected
    return inside or chart < 0


@inline
def _verdict(planner: Ptr, check: Ptr, clock: Ptr, a: Ptr, b: Ptr) -> int:
    """Return -1 for a motion that is not free, 0 for one that breaks the constraint, or 1."""
    if not check.directed and not motion_free(check, clock, a, b):  # The cheaper one goes first.
        return -1
    if not motion_free(planner.kept, clock, a, b):
        return 0
    return 1 if not check.directed or motion_free(check, clock, a, b) else -1


@routine
def _try_step(
    planner: Ptr, check: Ptr, clock: Ptr, a: Ptr, target: Ptr, how: tuple, chart: int, out: Ptr
) -> int:
    """Return a step's outcome on a chart, or on none; or -1 if no step keeps the constraint."""
    (mode, exact, inward), metric = how, planner.atlas.metric
    far, length = distance(metric, a, target), planner.stride
    for attempt in range(_TRIES):
        arrives, length = exact and far <= length, min(length, far)
        blend(metric, a, target, length / far, out)
        if arrives:
            copy(target, metric.dimension, out)
        carried = 0.0 if planner.projects else 0.3 * attempt
        converged = arrives or _onto_manifold(planner, chart, mode, a, carried, clock, out)
        if not (converged or planner.projects):
            return BLOCKED
        if converged:
            if not distance(metric, out, target) < far - _PROGRESS * length:
                return BLOCKED
            if distance(metric, a, out) < 2 * length:
                first, second = (out, a) if inward else (a, out)
                verdict = _verdict(planner, check, clock, first, second)
                if verdict < 0:
                    return BLOCKED
                if verdict > 0:
                    if mode != STRAIGHT and (attempt or length == planner.stride):
                        planner.stride *= 0.85 if attempt else 1.04
                        planner.stride = min(planner.stride, planner.longest)
                    return REACHED if arrives else ADVANCED
        length /= 2
    if planner.projects and mode != STRAIGHT:
        planner.stride = max(0.7 * planner.stride, 1e-3 * planner.longest)
    return -1


@routine
def take_step(
    planner: Ptr, check: Ptr, clock: Ptr, a: Ptr, target: Ptr, how: tuple, out: Ptr
) -> int:
    """Write where one step from a valid state toward a target ends, and return its outcome.

    ``how`` is its mode, whether the target itself is valid, and whether it is travelled backward.
    """
    atlas, chart, far = planner.atlas, -1, 0.0
    if distance(atlas.metric, a, target) == 0:
        copy(target, atlas.metric.dimension, out)
        return REACHED if how[1] else BLOCKED
    if how[0] == ON_CHARTS:
        chart, far = chart_at(atlas, a)
    outcome = -1
    if chart >= 0 or not (atlas.growing and far > _CROWDED):
        outcome = _try_step(planner, check, clock, a, target, how, chart, out)
    if outcome < 0 and atlas.growing and far > _CROWDED and not clock.stopped:
        copy(a, atlas.metric.dimension, atlas.wanted)
        call_python(atlas.grow)
        planner.fallbacks += 1
        outcome = _try_step(planner, check, clock, a, target, how, chart_at(atlas, a)[0], out)
    return max(outcome, BLOCKED)
