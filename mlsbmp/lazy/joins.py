"""Joining a query's ends to a roadmap."""

from typing import NamedTuple

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.lazy.roadmap import LazyRoadmap, edges_to, neighbour_count
from mlsbmp.protocols import Array

_ALIKE = 0.7  # How far from an end a similar edge may begin, as a share of the new edge's length.


class Joins(NamedTuple):
    """The edges of a query's ends, whose nodes are numbered after the roadmap's.

    Attributes:
        edges: (m, 2) indices of nodes.
        similar: For each edge, the roadmap's edge that is most like it, or -1. That one's history
            in the training worlds stands in for the new edge.
        twins: The roadmap's nodes that are the same as an end. The end takes over their edges.
    """

    edges: np.ndarray
    similar: list[int]
    twins: list[int]

    @classmethod
    def of(cls, roadmap: LazyRoadmap, space: Space, points: Array, starts: int) -> "Joins":
        """Join the last of some embedded points: first so many starts, then the goals."""
        first, old = len(roadmap.nodes), roadmap.edges
        ends = range(first, len(points))
        pairs = {(goal, start) for start in ends[:starts] for goal in ends[starts:]}
        pairs |= {*map(tuple, edges_to(points, first, 2 * neighbour_count(space)).tolist())}
        twins: dict[int, int] = {}
        for end in ends:
            level = np.flatnonzero(points[:first, 0] == points[end, 0]).tolist()
            twins |= {node: end for node in level if (points[node] == points[end]).all()}
        for node, end in twins.items():
            neighbours = old[(old == node).any(axis=1)].sum(axis=1) - node
            pairs |= {(end, other) for other in neighbours.tolist()}
        edges = np.array(sorted(pair for pair in pairs if pair[1] not in twins), np.int32)
        similar = [-1] * len(edges)
        for end in ends if roadmap.blocked.size else ():
            far = np.linalg.norm(points - points[end], axis=1)
            joined = np.zeros(len(points), bool)
            joined[edges[edges[:, 0] == end, 1]] = True
            nearest: dict[int, tuple[float, int]] = {}
            for shared, other in (old.T, old.T[::-1]):
                alike = np.flatnonzero(joined[shared] & (far[other] < _ALIKE * far[shared]))
                for k, node in zip(alike.tolist(), shared[alike].tolist(), strict=True):
                    nearest[node] = min(nearest.get(node, (np.inf, -1)), (far[other[k]], k))
            for k, (tail, node) in enumerate(edges.tolist()):
                if tail == end and node in nearest:
                    similar[k] = nearest[node][1]
        return cls(edges, similar, [*twins])
