"""A planner with its options, as an experiment and an ensemble name it."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mlsbmp.errors import InputError, unknown
from mlsbmp.planners.core import methods as registry
from mlsbmp.planners.core import parameters
from mlsbmp.planners.core.defaults import lacking
from mlsbmp.planners.core.foreign import check_call, is_ompl_class
from mlsbmp.planners.core.request import ROLES, Request
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem

DEFAULT = "default"
PLAIN = ("target_cost", "simplify", "margin", "parameters")
OPTIONS = (*PLAIN, *(role for role in ROLES if role != "roadmap"))
"""Those of ``plan``, less the budget; and less a roadmap, which would tie runs together."""
_OWN_OPTIONS = ("margin", "parameters")


@dataclass(frozen=True)
class Entry:
    """One of ours, or the user's ``own``. Its request has yet to be given a budget and a seed."""

    own: Callable | None
    request: Request
    options: Mapping[str, Any]

    @classmethod
    def of(cls, given: Any) -> "Entry":
        """Take a planner, or a mapping that has one under ``planner`` beside its options."""
        options = dict(given) if isinstance(given, Mapping) else {"planner": given}
        if "planner" not in options:
            raise InputError(f"has no key 'planner': {reprlib.repr(given)}")
        planner = options.pop("planner")
        if options.get("parameters") == {}:
            del options["parameters"]
        options = {key: value for key, value in options.items() if value is not None}
        own, choices = planner if callable(planner) else None, [DEFAULT, *registry.METHODS]
        if own is None and not (isinstance(planner, str) and planner in choices):
            raise unknown("planner", planner, choices)
        for key, value in options.items():
            if key not in (allowed := _OWN_OPTIONS if own else OPTIONS):
                raise InputError(
                    f"{unknown('option', key, allowed)}; its own go under 'parameters'"
                )
            if key in ("simplify", "fallback") and not isinstance(value, bool):
                raise InputError(f"{key} must be true or false, got {reprlib.repr(value)}")
        if not isinstance(settings := options.get("parameters") or {}, Mapping):
            raise InputError(f"parameters must be a mapping, got {reprlib.repr(settings)}")
        if own:
            check_call(own, settings)
        elif planner != DEFAULT:
            parameters.checked(settings, registry.METHODS[planner].parameters, planner)
        request = Request(
            None if own or planner == DEFAULT else planner,
            given={role: options.get(role) for role in ROLES},
            **{key: options[key] for key in PLAIN if key in options},
        )
        return cls(own, request, {"planner": planner, **options})

    @property
    def portable(self) -> bool:
        """Whether a model file can hold it."""
        plain = all(isinstance(item, bool | int | float) for item in self.request.given.values())
        return self.own is None and plain

    def misfit(self, problem: Problem) -> str | None:
        """Say why it is not for a kind of problem, if it is not."""
        if is_ompl_class(self.own) and isinstance(problem, VehicleProblem):
            return "an ompl.base.Planner class takes arms and maps; for a vehicle, give a function"
        if (name := self.request.planner) is None:
            return None
        given, needs = self.request.given, registry.METHODS[name].needs
        if needs and needs not in given and isinstance(problem, ArmProblem):
            return lacking(needs)
        return registry.misfit(name, problem, given)

    def asking(self, seconds: float, seed: int, iterations: int | None, **changes: Any) -> Request:
        return replace(
            self.request, time_limit=seconds, seed=seed, iterations=iterations, **changes
        )
