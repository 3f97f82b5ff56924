"""Roadmaps whose edges are checked only when a shortest path needs them."""

from mlsbmp.lazy.edge_features import FEATURES
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import LazyRoadmap

__all__ = ["FEATURES", "EdgePolicy", "LazyRoadmap"]
