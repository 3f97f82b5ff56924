"""A stock planner that a script has made and configured, as the one of ours that equals it."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from ompl import geometric as og

from mlsbmp import registry
from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.stock import PLANNERS, box_setup, silenced
from mlsbmp.errors import InputError
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric.stock import KERNELS
from mlsbmp.problem.base import Problem


def name_and_parameters(planner: Any) -> tuple[str, dict[str, Any]]:
    """Return our name for one of OMPL's planner objects, and the settings that it was given."""
    sort = "ompl"
    if isinstance(planner, Attached):
        planner, sort = planner.planner, "attached"
    if (name := type(planner).__name__) not in PLANNERS or type(planner) is not getattr(og, name):
        raise InputError(
            f"a {name} is none of OMPL's stock planners; give its class as the planner"
        )
    settings, usual = {}, _usual_settings(name)
    for key, setter in registry.PLANNERS[f"ompl:{name}"].setters.items():
        if (value := getattr(planner, f"g{setter[1:]}")()) != usual[key]:
            settings[key] = value
    return f"{sort}:{name}", settings


@functools.cache
def _usual_settings(name: str) -> dict[str, Any]:
    with silenced():
        setup = box_setup(np.array([[0.0, 1.0]] * 2), [0, 0], [1, 1])
        setup.setStateValidityChecker(lambda state: True)
        setup.setPlanner(planner := getattr(og, name)(setup.getSpaceInformation()))
        setters = registry.PLANNERS[f"ompl:{name}"].setters
        usual = {key: getattr(planner, f"g{setter[1:]}")() for key, setter in setters.items()}
        setup.setup()  # An AORRTC that was never set up crashes when it is freed.
    return usual


class ScriptsPlanner(Planner):
    """The planner that a script has set, with its settings."""

    name = "ompl:script"
    complete = reproducible = False  # That depends on the script.
    kernels = KERNELS

    def _planner_of(self, problem: Problem) -> Planner:
        if (given := getattr(problem, "planner", None)) is None:
            raise InputError(f"{self.name} is for a script that has called setPlanner")
        name, settings = name_and_parameters(given)
        name = self.name.replace("script", name.partition(":")[2])
        projection = getattr(given, "getProjectionEvaluator", lambda: None)()
        return registry.PLANNERS[name](**settings, _projection=projection)

    @classmethod
    def settings_from(cls, problems: Iterable[Any]) -> list[str]:
        suited = (problem for problem in problems if not cls().unsuited(problem))
        return sorted({repr(name_and_parameters(problem.planner)) for problem in suited})

    def unsuited(self, problem: Problem) -> str | None:
        try:
            return self._planner_of(problem).unsuited(problem)
        except InputError as error:
            return str(error)

    def prepare_for(self, problem: Problem) -> None:
        self._planner_of(problem).prepare_for(problem)

    def solve(self, query: Query) -> None:
        self._planner_of(query.problem).solve(query)


class AttachedScriptsPlanner(ScriptsPlanner):
    """The planner that a script has set, with its settings, as attach runs it."""

    name = "attached:script"
