"""Components as plain OMPL objects, for wiring by hand. Unlike ``attach``, they verify nothing.

None of them holds the ``SpaceInformation``, which would then never be freed.
"""

from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp._support.values import whole
from mlsbmp.bridge.spaces import Layout, Motions, space_information
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.protocols import Proxy, Sampler
from mlsbmp.samplers.mixture import Mixture, learns


class ValidStateSampler(ob.ValidStateSampler):
    """Draws from a sampler, with a uniform share, until the space's checker accepts a state.

    Of OMPL's planners only PRM and PRMstar draw from it; the others silently do not.

    Args:
        si: The space.
        sampler: Any object with ``sample(n, rng)``.
        uniform_share: The share of samples that is uniform.
        seed: By default it is drawn from OMPL's random numbers.
    """

    def __init__(
        self, si: Any, sampler: Sampler, uniform_share: float | None = None, seed: int | None = None
    ) -> None:
        super().__init__(si := space_information(si))
        self._layout, self._uniform = Layout(si), ob.UniformValidStateSampler(si)
        seed = None if seed is None else whole(seed, "seed")
        self._mixture = Mixture(sampler, self._layout, drawn_seed(seed), uniform_share)
        # Its way to the space's checker: to within a distance of zero, it can only test the state.
        self._tester = ob.UniformValidStateSampler(si)
        self._tester.setNrAttempts(1)

    def sample(self, state: Any) -> bool:
        mixture, layout = self._mixture, self._layout
        for _ in range(self.getNrAttempts()):
            if (values := mixture.draw()) is None:
                values = layout.sample(1, mixture.rng)[0]
            valid = self._tester.sampleNear(state, layout.write(state, values), 0.0)
            if learns(mixture.sampler):
                mixture.note(values.tolist(), valid)
            if valid:
                return True
        return False

    def sampleNear(self, state: Any, near: Any, distance: float) -> bool:
        return self._uniform.sampleNear(state, near, distance)


class ProxyChecker(ob.StateValidityChecker):
    """Calls a state valid where a proxy's clearance is above its ``threshold``, or zero."""

    def __init__(self, si: Any, proxy: Proxy) -> None:
        super().__init__(si := space_information(si))
        self._layout = Layout(si)
        self._scorer = ProxyScorer(proxy, self._layout, np.empty((0, self._layout.dimension)))

    def isValid(self, state: Any) -> bool:
        return self._scorer.state_free(np.array(self._layout.read(state)))

    def clearance(self, state: Any) -> float:
        return float(self._scorer.clearance(np.array([self._layout.read(state)]))[0])


class ProxyMotionValidator(ob.MotionValidator):
    """Scores all states of a motion, at the space's resolution, in one call of a proxy."""

    def __init__(self, si: Any, proxy: Proxy) -> None:
        super().__init__(si := space_information(si))
        self._space = Motions(si)
        self._scorer = ProxyScorer(proxy, self._space, np.empty((0, self._space.dimension)))

    def checkMotion(self, a: Any, b: Any) -> bool:
        # The resolution may be set, and is only worked out, after this object was made.
        self._space.spacing = self._space.resolution
        return self._scorer.motion_free(*np.array([self._space.read(a), self._space.read(b)]))
