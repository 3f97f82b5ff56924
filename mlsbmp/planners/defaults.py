"""The components that a planner gets on a map: the shipped models, or a user's own."""

from typing import Any

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.problem import MapProblem, Problem
from mlsbmp.samplers.neural import NeuralSampler
from mlsbmp.samplers.path_net import PathNet

_ON_MAPS: dict[str, tuple[Any, Any]] = {
    "sampler": (NeuralSampler, PathNet),
    "cost_to_go": (MapCostToGo, MapCostNet),
}
_ELSEWHERE = {
    "sampler": "give it sampler=, any object with sample(n, rng)",
    "cost_to_go": "run 'mlsbmp train cost-to-go --source FILE.py:NAME --out MODEL', with a problem "
    "or a SimpleSetup for NAME, and give it the model as cost_to_go= or --weights",
}


def component_for(problem: Problem | None, role: str, given: Any, needed: bool) -> Any:
    """Apply a network for any map to a problem; by default the shipped one, if one is needed."""
    applied, network = _ON_MAPS[role]
    if isinstance(problem, MapProblem):
        if isinstance(given, network) or (given is None and needed):
            return applied(problem, given)
        if isinstance(given, applied) and not _same(given.problem, problem):
            raise ModelError(f"the {role} was made for another map")
    elif isinstance(given, applied | network):
        raise ModelError(f"a {type(given).__name__} is made for problems on maps")
    elif given is None and needed:
        raise InputError(lacking(role))
    return given


def lacking(role: str) -> str:
    return f"this planner has a shipped model only for maps; {_ELSEWHERE[role]}"


def _same(a: MapProblem, b: MapProblem) -> bool:
    return a.map is b.map or (
        a.map.resolution == b.map.resolution
        and np.array_equal(a.map.origin, b.map.origin)
        and np.array_equal(a.map.occupancy, b.map.occupancy)
    )
