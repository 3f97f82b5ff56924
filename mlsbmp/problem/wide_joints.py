"""The searches that one query makes, for an arm with joints that have no near limits.

Such a joint is searched in a window around its start and goal, and a continuous one toward the turn
of its goal that lies nearest. That may be too little, so searches there alternate with searches
that also have the long way round, or wider windows. Each round is twice as long as the last.

In each new window, a robot that drives first tries briefly to get there with its arm kept still.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import shallow_copy
from mlsbmp.geometry.space import Space
from mlsbmp.problem.endpoints import Alternative, Endpoints
from mlsbmp.protocols import Array
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.verify.validator import Validator

_GROWTH, _GROWTHS = 4.0, 4  # Of a sliding joint's window; and how often in the first round.
_MOST_GOALS = 256  # That lie the long way round.
_STILL = 0.05  # The share of a round for a search with the arm kept still.


class WideJoints(NamedTuple):
    """The alternatives to a query's first search.

    Attributes:
        problem: An ``ArmProblem`` whose robot has ``wide`` joints.
        validator: The query's.
        turned: Takes one of the goals and (d,) whole turns, and returns the goal with those added.
        takes_first: Whether the planner stops at its first path, and so wants no better one.
    """

    problem: Any
    validator: Validator
    turned: Callable[[Array, Array], Array]
    takes_first: bool

    def searches(self, first: Endpoints) -> Iterator[Alternative]:
        """Yield the first searches, and then round after round."""
        yield from self._with_still_arm(first)
        yield Alternative(shallow_copy(first), 0.5, 1)
        others = self._long_ways(first.states)
        for index in itertools.count():
            ends, length = np.array([*first.states, *others]), 2 ** min(index, 32)
            # Without other goals, a wider window for the joints that turn is all that is new.
            turning = 2.0 ** min(index + (not others), 16)
            spaces: list[Space] = []
            for k in range(min(_GROWTHS + index, 16) + 1):
                space = self.problem.space_for([self.problem.start, *ends], turning, _GROWTH**k)
                if not (spaces and np.array_equal(space.bounds, spaces[-1].bounds)):
                    spaces.append(space)
            for space in spaces:
                if not index and space is not spaces[0]:
                    yield from self._with_still_arm(shallow_copy(first, space=space))
                wider = shallow_copy(first, space=space, states=ends)
                yield Alternative(wider, 0.5 / len(spaces), length)
            yield Alternative(shallow_copy(first), 0.5, 2 * length)
            others = others[-1:] + others[:-1]

    def _with_still_arm(self, ends: Endpoints) -> Iterator[Alternative]:
        """Yield a search, if any, in which the joints above a base stay between their ends."""
        robot, bounds = self.problem.robot, ends.space.bounds.copy()
        arm = [name not in robot.skeleton.base_joints for name in robot.joint_names]
        if self.takes_first and 0 < sum(arm) < len(arm) - 1:
            start, *goals = ends.states
            goal = min(goals, key=lambda goal: abs((goal - start) * robot.weights)[arm].sum())
            bounds[arm] = np.sort(states := np.array([start, goal]), axis=0).T[arm]
            still = {"space": JointSpace(robot, bounds), "states": states, "more_goals": None}
            yield Alternative(shallow_copy(ends, **still), _STILL, 1)

    def _long_ways(self, ends: Array) -> list[Array]:
        """Return the valid goals that lie the long way round, with the most promising one last.

        The last is the one that a planner takes if it aims for a single goal.
        """
        problem, validator, start = self.problem, self.validator, ends[0]
        ways = ((goal, turns) for goal in ends[:0:-1] for turns in problem.long_ways(start, goal))
        goals = [self.turned(*way) for way in itertools.islice(ways, _MOST_GOALS)]

        def promise(goal: Array) -> tuple[bool, float]:
            in_sight = not validator.fault(np.array([start, goal]))
            return in_sight, -problem.space.distance(start, goal)

        return sorted([goal for goal in goals if not validator.state_fault(goal)], key=promise)
