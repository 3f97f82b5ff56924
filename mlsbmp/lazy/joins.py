"""Joining a query's ends to a roadmap."""

from typing import NamedTuple

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.lazy.roadmap import LazyRoadmap, edges_to, neighbour_count
from mlsbmp.protocols import Array

_ALIKE = 0.7  # How far from an end another edge may begin, as a share of the length to its node.


class Joins(NamedTuple):
    """The edges of the ends, which come after the roadmap's nodes.

    Attributes:
        edges: (m, 2) indices.
        likes: For each, the roadmap's edge that is most like it, or -1. Its past stands in.
        twins: The nodes that are the same as an end, which takes over their edges.
    """

    edges: np.ndarray
    likes: list[int]
    twins: list[int]

    @classmethod
    def of(cls, roadmap: LazyRoadmap, space: Space, points: Array, starts: int) -> "Joins":
        first, own = len(roadmap.nodes), roadmap.edges
        ends = range(first, len(points))
        pairs = {(goal, start) for start in ends[:starts] for goal in ends[starts:]}
        pairs |= {*map(tuple, edges_to(points, first, 2 * neighbour_count(space)).tolist())}
        twins = {
            node: end
            for end in ends
            for node in np.flatnonzero(points[:first, 0] == points[end, 0]).tolist()
            if (points[node] == points[end]).all()
        }
        for node, end in twins.items():
            pairs |= {
                (end, other)
                for other in (own[(own == node).any(axis=1)].sum(axis=1) - node).tolist()
            }
        edges = np.array(sorted(pair for pair in pairs if pair[1] not in twins), np.int32)
        likes = [-1] * len(edges)
        for end in ends if roadmap.blocked.size else ():
            far = np.linalg.norm(points - points[end], axis=1)
            joined = np.zeros(len(points), bool)
            joined[edges[edges[:, 0] == end, 1]] = True
            nearest: dict[int, tuple[float, int]] = {}
            for side in (0, 1):
                alike = joined[own[:, side]] & (far[own[:, 1 - side]] < _ALIKE * far[own[:, side]])
                for k, edge in zip(
                    np.flatnonzero(alike).tolist(), own[alike].tolist(), strict=True
                ):
                    nearest[edge[side]] = min(
                        nearest.get(edge[side], (np.inf, -1)), (far[edge[1 - side]], k)
                    )
            for k, (tail, node) in enumerate(edges.tolist()):
                if tail == end and node in nearest:
                    likes[k] = nearest[node][1]
        return cls(edges, likes, [*twins])
