"""RRT-Connect and shortening on any motion check: the search that planners fall back on."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck, ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.connect import add_goals, connect
from mlsbmp.planners.core.guided_connect import OVERRUN, connect_guided
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.shortcut import shorten
from mlsbmp.planners.core.workspace import Workspace
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.protocols import Array
from mlsbmp.samplers.extension import GuidedExtension, proposes
from mlsbmp.samplers.mixture import patience_of

KERNELS = (connect, shorten, add_goals)
GUIDED_KERNELS = (connect_guided, ask_python)

STEP = 1 / 13
"""The longest extension, as a share of the space's extent."""
LOCAL_SHARE = 0.85
"""The share of the samples that is drawn around a node."""

_FIRST_SAMPLES = 8192  # Of a search on exact checks.
_ROUNDABOUT = 1.2  # Times the straight line.
_SECOND_SAMPLES = 384
_FIRST_BURST = 3000  # The samples of the guided search's first turn, and of the plain one's next.
# Its later turns against the plain one's, as its samples take longer: far longer on exact checks,
# since they are short motions beside obstacles, which have to be proven to their end.
_LATER_SHARE, _EXACT_SHARE = 0.7, 0.25
_BEFORE_MORE_GOALS, _SAMPLES_AN_ATTEMPT = 96, 16  # An attempt at a goal takes as long as those.


class TreeSearch:
    """Searches with two trees between a query's endpoints, once ``KERNELS`` are loaded.

    Args:
        query: Has the endpoints, the budget and any sampler, and takes the counts.
        step: The longest extension, as a share of the space's extent.
        local_share: The share of the samples that is drawn around a node.
        textbook: Whether the trees take strict turns, and join by ordinary steps.
        uses_sampler: Whether it draws from the query's sampler.

    Attributes:
        proxy_check: The motion check that is a proxy's, if one is.
        guide: The ``GuidedSampler`` that a stalled search follows, if any.
        relax: Makes that proxy accept (n, d) new goals.
        bends: Whether a path may be repaired by moving its waypoints freely.
    """

    bends = True
    guide: Any = None
    proxy_check: MotionCheck | None = None
    relax: Callable[[Array], None] | None = None
    _guided_trees: Workspace | None = None  # They are planted once the plain search has stalled.
    _was_guided = False

    def __init__(
        self,
        query: Query,
        step: float = STEP,
        local_share: float = LOCAL_SHARE,
        textbook: bool = False,
        uses_sampler: bool = True,
    ) -> None:
        self.query, space, mixture = query, query.space, query.mixture if uses_sampler else None
        self._step = max(step * space.extent, 1e-9)
        self._workspace = workspace = query.workspace
        sampled = space.flat or space.is_product  # By the kernel.
        workspace.local_share, workspace.textbook = local_share * sampled, textbook
        self._samples_goals = query.endpoints.more_goals is not None
        if mixture and space.flat and self._follows(mixture.sampler):
            self.guide = mixture.sampler
        if not sampled:
            rng, share = np.random.default_rng([query.seed, 1]), mixture and mixture.learned_share
            workspace.draw_from(
                lambda: (
                    mixture.learned()
                    if mixture and rng.random() < (share or 0.0)
                    else space.sample(1, rng)[0]
                ),
                share=1.0,
            )
        elif mixture and self.guide is None:
            workspace.draw_from(mixture.learned, mixture.learned_share)

    def _follows(self, sampler: object) -> bool:
        """Say whether a sampler's proposed extensions are used, in place of its samples."""
        return proposes(sampler) and not self._workspace.textbook

    def solve(self) -> None:
        """Search on exact checks, afresh with ever more samples, until the query is solved."""
        self.query.lap("prepare")
        samples = _FIRST_SAMPLES
        while not (self.exact_attempt(samples) or self.query.done):
            samples *= 2

    def exact_attempt(self, samples: int) -> bool:
        """Search once on exact checks, offer what is found, and say whether that was valid."""
        check = self.query.validator.motion_check
        if (path := self.search(check, samples)) is None:
            return False
        return self.query.offer_shortened(self.improved(check, path), path)

    def search(self, check: MotionCheck, samples: int) -> Array | None:
        """Return a path between the query's ends that a check accepts."""
        samples = min(samples, self.query.samples_left)
        path = (self._in_bursts if self.guide is None else self._in_turns)(check, samples)
        self.query.lap("search")
        return path

    def join(
        self, check: MotionCheck, roots: Array, starts: int, samples: int, step: float | None = None
    ) -> Array | None:
        """Return a path from any of the first ``starts`` of (n, d) states to any of the others."""
        usual = self._step
        self._step = usual if step is None else max(step * self.query.space.extent, 1e-9)
        path = self._grow(check, roots, starts, 0, min(samples, self.query.samples_left))
        self._step = usual
        self.query.lap("repair")
        return path

    def _grow(
        self, check: MotionCheck, ends: Array, starts: int, done: int, samples: int
    ) -> Array | None:
        """Draw some samples for the plain trees, which have had ``done`` already."""
        return self._run(connect, self._workspace, check, ends, starts, done, samples)

    def _run(
        self, kernel: Callable, trees: Workspace, check: MotionCheck, *rest: object
    ) -> Array | None:
        query, trees.samples = self.query, 0
        found = kernel(trees, check, query.clock, query.space.bounds, self._step, *rest)
        query.samples += trees.samples
        return trees.take_path() if found else None

    def _in_bursts(self, check: MotionCheck, samples: int) -> Array | None:
        """Search; if goals can be sampled, in ever longer bursts with more goals after each."""
        endpoints, done = self.query.endpoints, 0
        while True:
            burst = max(done, _BEFORE_MORE_GOALS) if self._samples_goals else samples
            burst = min(burst, samples - done)
            path = self._grow(check, endpoints.states, endpoints.start_count, done, burst)
            if path is not None or (done := done + burst) == samples or self.query.done:
                return path
            self._sample_goals(burst, self._workspace)

    def _sample_goals(self, samples: int, *growing: Workspace) -> None:
        """Seek more goals for about as long as some samples took, and root them in trees."""
        if self._samples_goals and len(
            goals := self.query.more_goals(samples // _SAMPLES_AN_ATTEMPT)
        ):
            if self.relax:
                self.relax(goals)
            for trees in growing:
                add_goals(trees, goals)

    def _in_turns(self, check: MotionCheck, samples: int) -> Array | None:
        """Run the plain search just as it would run alone, and in its pauses a guided one."""
        query, plain, done, guided = self.query, self._workspace, 0, 0
        endpoints, mixture = query.endpoints, query.mixture
        later = self._guided_trees is not None  # It has had its head start in an earlier search.
        burst = _FIRST_BURST if later else max(patience_of(self.guide), 1)
        share = _LATER_SHARE if check is self.proxy_check else _EXACT_SHARE
        while True:
            burst = min(burst, samples - done, query.samples_left)
            path = self._grow(check, endpoints.states, endpoints.start_count, done, burst)
            if path is not None or (done := done + burst) == samples or query.done:
                return path
            trees = self._guided_trees
            self._sample_goals(burst, plain, *[trees] if trees and guided else [])
            if trees is None:
                trees = self._guided_trees = query.new_workspace(query.seed)
                self._extension = GuidedExtension.of(self.guide, query.space, query.seed)
                if mixture and plain.supplied:
                    trees.draw_from(mixture.learned, mixture.learned_share)
            burst = max(_FIRST_BURST, done // 2)
            allowed = int(burst * (share if guided or later else 1))
            if (allowed := min(allowed, query.samples_left // 2 - OVERRUN)) <= 0:
                continue
            trees.learned = trees.replaced = 0
            task = plain, guided, allowed, self._extension
            path = self._run(connect_guided, trees, check, *task)
            guided += trees.samples
            query.learned_samples += trees.learned
            query.fallbacks += trees.replaced
            if path is not None:
                self._was_guided = True
                return path

    def improved(self, check: MotionCheck, path: Array) -> Array:
        """Shorten a path. If it stays roundabout and checks are cheap, try another way round."""
        path, space = self.shortened(check, path), self.query.space
        if self.query.simplify and check.compiled and len(path) > 2 and not self._was_guided:
            cost = space.length(path)
            if cost > _ROUNDABOUT * space.distance(path[0], path[-1]):
                self.guide, self._samples_goals = None, False  # The first search needed neither.
                other = self.search(check, _SECOND_SAMPLES)
                if other is not None and space.length(other := self.shortened(check, other)) < cost:
                    return other
        return path

    def shortened(self, check: MotionCheck, path: Array, stage: str = "shortcut") -> Array:
        """Shorten a path on a check, unless the query's ``simplify`` is off."""
        return self.query.shortened_on(check, path, stage)


def unverified_path(
    space: Space, ends: Array, check: MotionCheck, samples: int, seed: int, improve: bool = False
) -> Array | None:
    """Return a shortened path between (2, d) states that a motion check accepts, if one is found.

    With ``improve``, a second way round is tried where the first is long.
    """
    load(*KERNELS)
    with Query(None, None, Endpoints(space, ends), Budget.lasting(math.inf), seed) as query:
        if (path := (trees := TreeSearch(query)).search(check, samples)) is None:
            return None
        return trees.improved(check, path) if improve else trees.shortened(check, path)
