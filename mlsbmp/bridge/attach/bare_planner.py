"""What ``attach`` returns for a planner that a script uses without a ``SimpleSetup``."""

from collections.abc import Callable
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.attach.wiring import connect, solved_by
from mlsbmp.errors import InputError


class AttachedPlanner(Attached):
    """Stands in for the user's planner, whose own getters and setters it forwards."""

    def __init__(self, si: Any) -> None:
        super().__init__(si)
        # The bindings abort if OMPL calls a getPlannerData that is written in Python, as its
        # Benchmark would. They look for one only at the first call, so that is made now.
        super().getPlannerData(ob.PlannerData(si))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.planner, name)

    def surround(self, planner: Any) -> None:
        super().surround(planner)
        self.getPlannerData = self.graph.fill

    def setup(self) -> None:
        super().setup()
        if (definition := self.getProblemDefinition()) is not None:
            self.planner.setProblemDefinition(definition)
            self.planner.setup()

    def clearQuery(self) -> None:
        if self.graph.is_roadmap:
            self.planner.clearQuery()
        else:
            self.clear()

    def solve(self, until: float | Callable[[], bool]) -> Any:
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem yet; call setProblemDefinition first")
        self.time_checker(definition)
        given, solve = (self, self.getSpaceInformation(), definition, self.planner), super().solve
        return solved_by(self, lambda: connect(*given, self.components), lambda: solve(until))
