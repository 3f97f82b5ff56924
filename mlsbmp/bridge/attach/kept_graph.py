"""The tree or roadmap that a stock planner keeps from one ``solve`` to the next."""

from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.attach import planner_data
from mlsbmp.bridge.attach.injection import stock_class
from mlsbmp.bridge.ends import GoalRecord, minimises_length
from mlsbmp.bridge.interceptor import validator_in_force
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.user_checker import world_revision


class KeptGraph:
    """Knows what a planner's graph was grown for, and clears it when that has changed.

    A change inside the user's own checker cannot be seen from here. It shows when one of the
    graph's paths fails that checker.

    Attributes:
        has_old_sampler: Whether it is a roadmap that is older than our sampler. A roadmap keeps
            its first sampler until it is cleared.
    """

    def __init__(self, planner: Any) -> None:
        self._planner, self.has_old_sampler = planner, False
        self._grown_on: object = None
        self._world: tuple | None = None
        self._starts: list[list[float]] | None = None
        self._goal: GoalRecord | None = None

    @property
    def grown_on(self) -> object:
        """The proxy, or whatever else judged its edges; None for the user's checker.

        While it is set, ``getPlannerData`` puts the graph to the user's checker.
        """
        return self._grown_on

    @grown_on.setter
    def grown_on(self, judge: object) -> None:
        if judge is not self._grown_on:
            self._grown_on, planner = judge, self._planner
            planner_data.mark(planner, stock_class(planner), None if judge is None else self)

    def fill(self, data: Any) -> None:
        """Put in a ``PlannerData`` the states and edges that pass the user's checker."""
        self._planner.getPlannerData(data)
        if self._grown_on is not None and not planner_data.is_marked(self._planner):
            planner_data.drop_invalid(data)

    @property
    def is_roadmap(self) -> bool:
        """Whether it serves any start and goal."""
        return isinstance(self._planner, og.PRM)

    @property
    def is_empty(self) -> bool:
        planner = self._planner
        if self.is_roadmap:
            return not planner.milestoneCount()
        restarts = isinstance(planner, og.AORRTC)
        return restarts or not planner.getPlannerInputStates().getSeenStartStatesCount()

    def clear(self) -> None:
        if not isinstance(self._planner, og.AORRTC):  # Which is set up anew for each run.
            self._planner.clear()
        self.grown_on, self.has_old_sampler = None, False

    def prepare_for(self, space: OmplSpace, starts: list[list[float]], proxy: object) -> None:
        """Clear it, if it is known to be for another query, other obstacles or another proxy."""
        si, definition = space.si, self._planner.getProblemDefinition()
        world = (
            si.getStateValidityChecker(),
            validator_in_force(si),
            world_revision(si),
            space.bounds.tolist(),
            space.resolution,
            None if minimises_length(definition) else definition.getOptimizationObjective(),
        )
        stale = self._world not in (None, world)
        stale |= self.grown_on is not None and self.grown_on is not proxy
        if not self.is_roadmap and self._starts is not None:
            if self._goal is None or not self._goal.describes(definition.getGoal(), space):
                stale, self._goal = True, None
            stale |= self._starts != starts
        self._world, self._starts = world, starts
        if stale:
            self.clear()

    def note_goal(self, space: OmplSpace) -> None:
        """Record the goal that it was grown toward, once the planner has run.

        That checks the goal's states. Any sooner, a sampler that learns from checks would aim
        there before the tree can reach them.
        """
        if self._goal is None and not self.is_roadmap:
            self._goal = GoalRecord(self._planner.getProblemDefinition().getGoal(), space)
