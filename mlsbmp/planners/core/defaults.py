"""Models as they apply to one problem: on a map the shipped ones, or else a user's own."""

from typing import Any

import numpy as np

from mlsbmp.bridge.validity import ValidityChecker
from mlsbmp.errors import InputError, ModelError
from mlsbmp.heuristics.map_cost import MapCostNet, MapCostToGo
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.guided_connect import connect_advised
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.samplers.arm import kernels
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.samplers.arm.sampler import ArmSampler
from mlsbmp.samplers.neural.path_net import PathNet
from mlsbmp.samplers.neural.sampler import NeuralSampler

_ON_MAPS: dict[str, tuple[Any, Any]] = {
    "sampler": (NeuralSampler, PathNet),
    "cost_to_go": (MapCostToGo, MapCostNet),
}
_ELSEWHERE = {
    "sampler": "for an arm run 'mlsbmp train arm-sampler --source FILE.py:NAME --out MODEL', with "
    "problems or a Robot for NAME; give it the model, or any object with sample(n, rng), as "
    "sampler= or --weights",
    "cost_to_go": "run 'mlsbmp train cost-to-go --source FILE.py:NAME --out MODEL', with a problem "
    "or a SimpleSetup for NAME, and give it the model as cost_to_go= or --weights",
}


def component_for(problem: Problem | None, role: str, given: Any, needed: bool) -> Any:
    """Apply a network for any map to a problem; by default the shipped one, if one is needed."""
    applied, network = _ON_MAPS[role]
    if role == "sampler" and isinstance(given, ArmPathNet | ArmSampler):
        return _for_arm(problem, given)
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


def _for_arm(problem: Problem | None, given: ArmPathNet | ArmSampler) -> ArmSampler:
    """A sampler that was made for another query is applied anew to this one."""
    if not isinstance(problem, ArmProblem):
        raise ModelError(f"an {type(given).__name__} is made for the problems of an arm")
    load(connect_advised)
    return ArmSampler(problem, _model_in(given))


def _model_in(given: ArmPathNet | ArmSampler) -> ArmPathNet:
    return given.model if isinstance(given, ArmSampler) else given


def prepare_sampler(sampler: Any, checker: Any) -> None:
    """Compile what an arm's sampler needs, and refuse one that a checker cannot serve."""
    if isinstance(sampler, ArmPathNet | ArmSampler):
        load(connect_advised, *kernels.KERNELS)
        if isinstance(checker, ValidityChecker):
            _model_in(sampler).adviser_for(checker.robot)
        elif isinstance(sampler, ArmPathNet):
            raise InputError(
                "an ArmPathNet has to see the obstacles: use bridge.ValidityChecker, or give "
                "samplers.ArmSampler(problem, model) with a problem that describes them"
            )


def for_ends(sampler: Any, checker: Any, start: Any, goal: Any) -> Any:
    """Apply an arm's sampler to a query of OMPL's, in our checker's scene or else in its own."""
    if not isinstance(sampler, ArmPathNet | ArmSampler):
        return sampler
    prepare_sampler(sampler, checker)
    seen = checker
    if isinstance(sampler, ArmSampler) and not isinstance(checker, ValidityChecker):
        seen = sampler.problem
    return _for_arm(ArmProblem(seen.robot, seen.scene, start, goal), sampler)


def lacking(role: str) -> str:
    return f"this planner has a shipped model only for maps; {_ELSEWHERE[role]}"


def _same(a: MapProblem, b: MapProblem) -> bool:
    return a.map is b.map or (
        a.map.resolution == b.map.resolution
        and np.array_equal(a.map.origin, b.map.origin)
        and np.array_equal(a.map.occupancy, b.map.occupancy)
    )
