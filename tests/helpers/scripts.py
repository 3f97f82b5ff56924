"""OMPL scripts as users write them: a wall with a door, in every kind of space."""

import itertools

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.spaces import OmplSpace

DOOR = 0.3  # The wall stands at x = 0.5, and is open above y = 1 - DOOR.


def _bounded(space, dimension):
    bounds = ob.RealVectorBounds(dimension)
    bounds.setLow(0.0)
    bounds.setHigh(1.0)
    space.setBounds(bounds)
    return space


def _mobile_arm():
    space = ob.CompoundStateSpace()
    space.addSubspace(_bounded(ob.SE2StateSpace(), 2), 1.0)
    space.addSubspace(_bounded(ob.RealVectorStateSpace(2), 2), 0.3)
    space.addSubspace(ob.SO2StateSpace(), 0.1)
    return space


# How to make each space, and the numbers of its start and goal that follow x and y.
SPACES = {
    "R^n": (lambda: _bounded(ob.RealVectorStateSpace(3), 3), [0.5], [0.2]),
    "SE2": (lambda: _bounded(ob.SE2StateSpace(), 2), [3.0], [-3.0]),
    "SE3": (lambda: _bounded(ob.SE3StateSpace(), 3), [0.5, 0, 0, 0, 1], [0.2, 0, 0.6, 0, -0.8]),
    "Dubins": (lambda: _bounded(ob.DubinsStateSpace(0.05), 2), [0.0], [2.0]),
    "Reeds-Shepp": (lambda: _bounded(ob.ReedsSheppStateSpace(0.05), 2), [0.0], [2.0]),
    "compound": (_mobile_arm, [3.0, 0.1, 0.1, 1.0], [-3.0, 0.9, 0.5, -2.0]),
}


def clearance(q):
    """Positive outside the wall and inside the square, which a car's curves can leave."""
    x, y = np.asarray(q)[..., 0], np.asarray(q)[..., 1]
    inside = np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y))
    return np.minimum(np.maximum(np.abs(x - 0.5) - 0.05, y - (1 - DOOR)), inside + 1e-9)


class Script:
    def __init__(self, space="R^n", planner=og.RRTConnect, answer=bool):
        make, start, goal = SPACES[space]
        self.start, self.goal = [0.2, 0.2, *start], [0.8, 0.2, *goal]
        self.setup = og.SimpleSetup(states := make())
        self.si, self.seen = self.setup.getSpaceInformation(), (seen := [])
        self.space = OmplSpace(self.si)

        def is_valid(state):
            seen.append(xy := [states.getValueAddressAtIndex(state, k) for k in range(2)])
            return answer(clearance(xy) > 0)

        self.setup.setStateValidityChecker(is_valid)
        self.si.setStateValidityCheckingResolution(0.005)
        self.setup.setStartAndGoalStates(*map(self.space.to_state, (self.start, self.goal)))
        self.planner = planner and planner(self.si)
        if planner:
            self.setup.setPlanner(self.planner)

    def solve(self, polls=700):
        """Solve. Planners that never finish are stopped by a count, once they have a path."""
        if isinstance(self.planner, og.PRM):  # Its threads make a count unreliable.
            for seconds in (0.3, 3.0, 30.0) if isinstance(self.planner, og.PRMstar) else (60.0,):
                if (status := self.setup.solve(seconds)) == ob.PlannerStatus.EXACT_SOLUTION:
                    break
            return status
        anytime = hasattr(self.planner, "bestCost")
        for _ in range(10):
            asked = iter(range(polls if anytime else 10**6))
            stop = ob.PlannerTerminationCondition(lambda asked=asked: next(asked, None) is None)
            if (status := self.setup.solve(stop)) == ob.PlannerStatus.EXACT_SOLUTION:
                break
            polls *= 2
        return status

    def path(self):
        return self.space.from_path(self.setup.getSolutionPath())

    def assert_valid(self):
        """Before and after simplifying, the path joins the ends and passes the user's checker."""
        for _ in range(2):
            assert self.setup.haveExactSolutionPath()
            assert self.setup.getSolutionPath().check()
            path = self.path()
            assert path[0].tolist() == self.start
            assert self.space.distance(path[-1], np.array(self.goal)) < 1e-6
            dense = [
                self.space.interpolate(a, b, np.linspace(0, 1, 50))
                for a, b in itertools.pairwise(path)
            ]
            assert clearance(np.concatenate(dense)).min() > -0.04  # It did not jump the wall.
            self.setup.simplifySolution()


class Uniform:
    """A sampler that remembers the x of all that it gave."""

    def __init__(self, space):
        self.draw, self.given = space.sample, set()

    def sample(self, n, rng):
        states = self.draw(n, rng)
        self.given.update(states[:, 0].tolist())
        return states


class Position(ob.ProjectionEvaluator):
    def __init__(self, space):
        super().__init__(space)
        self.value = space.getValueAddressAtIndex

    def getDimension(self):
        return 2

    def defaultCellSizes(self):
        self.setCellSizes([0.05, 0.05])

    def project(self, state, projection):
        projection[0], projection[1] = self.value(state, 0), self.value(state, 1)
