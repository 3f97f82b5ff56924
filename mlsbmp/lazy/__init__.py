"""Roadmaps whose edges are checked only when a shortest path needs them."""

from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.lazy.signs import FEATURES

__all__ = ["FEATURES", "EdgePolicy", "LazyRoadmap"]
