"""Lazy collision checks, guided by an instance-based model (after Pan and Manocha 2016).

The model is the states that have been checked. A state needs no check yet if it is near a free one,
and much nearer to that than to any blocked one. Of those that do need one, the state that is
nearest to a collision, relative to its distance from free ones, is checked first.

We depart from the paper in never rejecting a motion on the model's word. So a wrong model cannot
hide a passage; it can only let a collision through to the validator, which has the last word.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.collision.online import kernels, steps
from mlsbmp.collision.online.experience import Experience
from mlsbmp.collision.online.kernels import BLOCKED, FREE, MOST_PROBES, LazyState, Outcomes, Probe
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, F32x16, reserve, view
from mlsbmp.planners.core.metric import Metric
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Deadline, Fault

KERNELS = (
    *(kernels.motion_seems_free, kernels.message_seems_free, kernels.path_seems_free),
    *(kernels.set_origin, kernels.learn, kernels.absorb, steps.bend, steps.draw_near_stuck),
)


class Vouching(NamedTuple):
    """How far a free state vouches for others.

    Attributes:
        reach: At most this far, in units of ``LazyCheck.unit``.
        ratio: At most this share of their distance from a blocked state.
    """

    reach: float
    ratio: float


class Progress(NamedTuple):
    """A ``LazyCheck``'s unit; and the memory and count of its blocked and of its free states."""

    unit: float
    blocks: list[Any]
    added: list[int]


SEARCHING, SHORTENING = Vouching(2.2, 0.5), Vouching(1.25, 0.4)
REPAIRING, FINISHING = Vouching(0.85, 0.45), Vouching(1 / 3, 0.3)

OPTIMISING = Vouching(3.0, 0.7)
"""For an optimal planner, which tries far more motions than any path has."""
STEPPING = Vouching(2.0, 0.15)
"""For states that are asked about one by one, where a path cannot be repaired."""

_UNIT, _LEAST_STEPS, _MOST_STEPS = 1 / 64, 1.5, 32  # Of the extent; and in steps of the resolution.
_REMEMBERED = 1024  # Vectors of each outcome in a query: 8,192 states in R^2, 1,360 in SE3.
_CONTRADICTS, _DOUBTS = 0.7, {BLOCKED: 1.4, FREE: 0.5}  # In units.
_BEND = 0.4  # In units.
_AFTER_A_FAILURE = 0.7
_TURNING = 0.25  # A half turn moves a body far less than crossing its room does.
_EDGES_AT_ONCE = MOST_PROBES // 8
_MICROSECONDS = 60  # Which has every fifth motion ask the clock, as the checker may be slow.


def tests_states(validator: Any, space: Space) -> bool:
    """Say whether a validator tests states ``resolution`` apart, which compiled code can find."""
    resolution = getattr(validator, "resolution", None) or math.inf
    return resolution < math.inf and bool(space.flat or space.compiled)


class LazyCheck:
    """The online model of one query, and the checks that it calls for.

    Args:
        space: Where the states are.
        test: The checker, on a (d,) state that it must not keep.
        resolution: The distance between the states that the validator tests along a motion.
        experience: What earlier queries have taught, or None.
        seed: Seeds the random steps.

    Attributes:
        motion_check: Whether a motion passes the checks that are called for.
        unit: The distance between the checks of a motion where nothing is known, as a share of the
            space's extent. ``tighten`` lowers it.
        deadline: Once it has passed, every motion that needs a check counts as blocked.
        ends: A (2, d) buffer for ``ends_seem_joined``.
    """

    def __init__(
        self,
        space: Space,
        test: Callable[[Array], bool],
        resolution: float,
        experience: Experience | None,
        seed: int,
    ) -> None:
        load(*KERNELS)
        self._space, self.experience, self._random = space, experience, Random(seed)
        measured, d = _in_equal_steps(space), space.dimension
        self._width = width = measured.search_width
        step = min(max(resolution / (space.extent or 1.0), 1e-9), 1.0)
        self.unit = self._first_unit = min(max(_UNIT, _LEAST_STEPS * step), _MOST_STEPS * step)
        self._step, buffer = step, np.empty((3 + kernels.MOST_STUCK, d))
        self.ends, state = buffer[1:3], buffer[0]
        self.deadline = deadline = Deadline()

        def ask() -> bool:
            if deadline():
                state[0] = math.nan  # Which tells the kernel that this is no answer.
                return False
            return test(state)

        self.state = lazy = LazyState(Metric(d), width)
        if not space.flat:
            lazy.metric.follow(measured, width)
        lazy.turning = 1.0 if measured is space else _TURNING
        lazy.extent = extent = measured.extent or 1.0
        lazy.origin, lazy.resolution = reserve(F64, width), step * extent
        kernels.set_origin(lazy, space.bounds[:, 0].copy())
        lazy.ask, lazy.state, lazy.stuck = (
            ask,
            view(F64, buffer),
            view(F64, buffer[3:]),
        )
        lazy.probes, lazy.gaps = _scratch(Probe, MOST_PROBES), _scratch(F32x16, 2 * _BLOCKS)
        lazy.points = view(F32x16, np.zeros(MOST_PROBES * width, np.float32))
        self.learns = experience is None or experience.capacity > 0
        count = max(_REMEMBERED // width, 16)
        self._blocks = [_scratch(F32x16, count * (width + 1)) for _ in (BLOCKED, FREE)]
        for outcome, blocks in enumerate(self._blocks):
            lazy.known[outcome] = Outcomes(blocks, 0, count * WIDTH * self.learns)
        self._recall()
        self.motion_check = MotionCheck.of(kernels.motion_seems_free, lazy, _MICROSECONDS, True)
        self.trust(SEARCHING)

    def _recall(self) -> None:
        if (experience := self.experience) is not None:
            for outcome, (blocks, added) in enumerate(
                experience.outcomes(self._space, self._width)
            ):
                self.state.known[2 + outcome] = Outcomes(
                    view(F32x16, blocks), added, len(blocks) * WIDTH
                )

    def progress(self) -> Progress:
        """Return what it has learned, for a later search of the same query to ``resume``."""
        return Progress(
            self.unit, self._blocks, [self.state.known[k].added for k in (BLOCKED, FREE)]
        )

    def resume(self, progress: Progress) -> None:
        """Go on from what an earlier search of the same query has learned."""
        self.unit, self._blocks = progress.unit, progress.blocks
        for outcome, (blocks, added) in enumerate(zip(self._blocks, progress.added, strict=True)):
            self.state.known[outcome] = Outcomes(blocks, added, self.state.known[outcome].capacity)

    def trust(self, trust: Vouching, factor: float = 1.0) -> None:
        """Set how far a free state vouches for others, from now on."""
        lazy = self.state
        lazy.reach, lazy.ratio = factor * trust.reach * self.unit * lazy.extent, trust.ratio

    def tighten(self, factor: float) -> None:
        """Check more closely from now on. In the limit no state is left out."""
        self.unit = max(self.unit * factor, 1e-3 * self._step)

    def distrust(self) -> None:
        """Check far more closely from now on, as a candidate has come to nothing."""
        self.tighten(_AFTER_A_FAILURE)

    def recalled(self, start: Array, goal: Array, most: int) -> list[Array]:
        """Return the paths of the experience that are most like a query, with the query's ends."""
        paths = self.experience.similar_paths(start, goal, most) if self.experience else []
        inner = (self._space.clipped(path[1:-1]) for path in paths)
        return [np.concatenate([start[None], states, goal[None]]) for states in inner]

    def ends_seem_joined(self) -> bool:
        """Say whether the motion between the two rows of ``ends`` passes."""
        return kernels.message_seems_free(self.state)

    def learn(self, state: Array, free: bool) -> None:
        """Remember the outcome of a check that was made elsewhere."""
        kernels.learn(self.state, state, FREE if free else BLOCKED)

    def fault(self, path: Array) -> Fault | None:
        """Check a path's most doubtful states first, and return the first that is blocked."""
        for first in range(0, len(path) - 1, _EDGES_AT_ONCE):
            if not kernels.path_seems_free(self.state, path[first : first + _EDGES_AT_ONCE + 1]):
                found = self.state.fault
                return Fault("the checker rejects it", None, first + found.edge, found.fraction)
        return None

    def close_fault(self, path: Array) -> Fault | None:
        """Check a path ever more closely, almost to the resolution."""
        factor = 1.0
        while True:
            self.trust(FINISHING, factor)
            if (fault := self.fault(path)) or self.state.reach < 4 * self.state.resolution:
                return fault
            factor /= 3

    def bent(self, path: Array, fault: Fault) -> Array | None:
        """Return a path with a waypoint beside a contact, if one is found that seems free."""
        edge, corner = fault.edge, np.empty(path.shape[1])
        before, after = edge - (fault.fraction == 0), edge + 1 + (fault.fraction == 1)
        if before < 0 or after == len(path):
            return None
        self.trust(REPAIRING)
        given = path[[before, after, edge, edge + 1]], fault.fraction, _BEND * self._first_unit
        if not steps.bend(self.state, self._random, self._space.bounds, *given, corner):
            return None
        return np.concatenate([path[: before + 1], corner[None], path[after:]])

    def draw_near_stuck(self, sample: Array) -> bool:
        """Write a (d,) sample about a state from which a motion was lately blocked, if any was.

        That is the dynamic domain of Yershova et al. (2005): a tree that is boxed in is hardly
        ever extended by uniform samples.
        """
        return steps.draw_near_stuck(self.state, self._random, self._space.bounds, sample)

    def keep(self, path: Array | None) -> None:
        """Add what this query has taught, and its valid path, to the experience."""
        if (experience := self.experience) is None or not self.learns:
            return
        lazy, unit = self.state, self._first_unit * self.state.extent
        self._recall()  # Another query may have added to it meanwhile.
        for outcome, doubt in _DOUBTS.items():
            kernels.absorb(lazy, outcome, _CONTRADICTS * unit, doubt * unit)
        experience.add(path, [lazy.known[2 + outcome].added for outcome in (BLOCKED, FREE)])


_BLOCKS = MOST_PROBES // WIDTH


def _scratch(element: Any, count: int) -> Any:
    return reserve(element, count - 1)


def _in_equal_steps(space: Space) -> Space:
    """Return a product space in which each factor has the extent 1, and the longest move counts.

    OMPL's resolution is the same share of each factor's extent, whatever their weights and units.
    """
    if not (space.is_product and space.compiled):
        return space
    kernel, product = space.compiled
    measured = copy.copy(space)
    measured.compiled, measured.extent = (
        (kernel, product.in_equal_steps(space.bounds, _TURNING)),
        1.0,
    )
    return measured
