"""The search over a roadmap's lines of sight, against scipy's."""

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

from mlsbmp.native.heap import Heap
from mlsbmp.native.kernels import load
from mlsbmp.planners.control.routing import spread_lengths


def test_the_lengths_to_a_goal_are_dijkstras():
    rng, count = np.random.default_rng(0), 200
    targets, sources = np.nonzero(rng.random((count, count)) < 0.015)
    steps, lengths = rng.uniform(0.1, 1, len(sources)), np.full(count, np.inf)
    lengths[:3] = 0
    firsts = np.searchsorted(targets, np.arange(count + 1))
    load(spread_lengths)
    spread_lengths(Heap.holding(count + len(steps)), firsts, sources.copy(), steps, lengths)
    backward = csr_array((steps, (targets, sources)), (count, count))
    assert lengths == pytest.approx(csgraph.dijkstra(backward, indices=range(3), min_only=True))
    assert 3 < np.isfinite(lengths).sum() < count
