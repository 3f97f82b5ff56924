"""StrOLL's policy (Bhardwaj et al. 2019): which edge of the shortest path to check next.

What is learned: a score for each candidate edge. The paper's is linear in six features; this is a
small network, with further features from the checks so far, so that it also works without earlier
worlds. If it is wrong, more edges are checked, and the path is the same.
"""

import functools
from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.lazy.edge_features import COLUMNS
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.models.network import Network, perceptron
from mlsbmp.native.perceptron import Perceptron
from mlsbmp.protocols import Array


class EdgePolicy(Network):
    """The edge selector of ``stroll``, as ``train("stroll")`` returns it.

    A policy that was trained on one roadmap holds that roadmap. The shipped one suits any roadmap.
    """

    name = "stroll"
    role = "edge_selector"
    planner = "stroll"
    inputs = "edge-signs-1"

    def try_out(self) -> None:
        _ = self.compiled, self.trained_roadmap

    @functools.cached_property
    def compiled(self) -> Perceptron:
        """The network, for compiled code."""
        return Perceptron.of(self.arrays, "score", (COLUMNS, 1))

    @functools.cached_property
    def trained_roadmap(self) -> LazyRoadmap | None:
        """The roadmap that it was trained on, which must not be changed; None if it suits any."""
        details = self.details["roadmap"]
        return details and LazyRoadmap.from_parts(self.arrays, details)

    @property
    def roadmap(self) -> LazyRoadmap:
        """A copy of its roadmap, with what was blocked in training; or else an empty one."""
        return self.trained_roadmap.copy() if self.trained_roadmap else LazyRoadmap()

    def score(self, features: Any) -> Array:
        """Return a score for each candidate edge. The edge with the highest is checked next.

        Args:
            features: (k, 20) numbers, whose columns are named by ``mlsbmp.lazy.FEATURES``.

        Returns:
            The (k,) scores.
        """
        rows = numbers(features, (None, COLUMNS), "the features").astype(np.float32)
        return perceptron(self.arrays, "score", rows)[:, 0]
