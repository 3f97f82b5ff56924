"""A planner in plain Python."""

import numpy as np

import mlsbmp


class PlainRRT(mlsbmp.Planner):
    """RRT that tries to reach the goal from each new node."""

    name = "plain-rrt"

    sampler: mlsbmp.protocols.Sampler | None = None
    step: float = mlsbmp.parameter(0.2, 0.001, 1)  # As a share of the space's extent.

    def solve(self, query):
        space, paths = query.space, [[query.start]]  # The path from the start to each node.
        nodes = space.embedded(query.start[None])
        newest = paths[0]
        while not (query.solution or query.done):
            if newest and query.is_free(newest[-1], query.goal):
                path = np.array([*newest, query.goal])
                query.offer_shortened(query.shortened(path), path)
            target, newest = query.sample(), None
            nearest = paths[np.square(nodes - space.embedded(target[None])).sum(1).argmin()]
            share = self.step * space.extent / max(space.distance(nearest[-1], target), 1e-9)
            (state,) = space.interpolate(nearest[-1], target, [min(share, 1)])
            if query.is_free(nearest[-1], state):
                paths.append(newest := [*nearest, state])
                nodes = np.vstack([nodes, space.embedded(state[None])])
