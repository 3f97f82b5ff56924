"""From whatever names a planner in ``plan`` or an experiment, to a ``Planner``."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mlsbmp import registry
from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import InputError, shown, unknown
from mlsbmp.planners.core.components import ROLES
from mlsbmp.planners.core.parameters import checked
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.request import Request
from mlsbmp.problem.base import Problem

DEFAULT = "default"
_PLAIN = ("target_cost", "simplify", "margin")
_OPTIONS = (*_PLAIN, "parameters", *(role for role in ROLES if role != "roadmap"))
"""Those of ``plan``, less the budget; and less a roadmap, which would tie runs together."""
_PLANNER_OF_ROLE = {"selector": "ensemble", "edge_selector": "stroll"}


def is_default(choice: Any) -> bool:
    """Say whether a choice of planner leaves it to the problem."""
    return choice is None or (isinstance(choice, str) and choice == DEFAULT)


def by_name(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a planner's options, with a name and parameters in place of an object of OMPL's."""
    planner, given = options.get("planner"), options.get("parameters") or {}
    if isinstance(planner, type) or not hasattr(planner, "getPlannerInputStates"):
        return dict(options)
    name, settings = registry.declared("planners.geometric.configured:name_and_parameters")(planner)
    parameters = {**settings, **given} if isinstance(given, Mapping) else given
    return {**options, "planner": name, "parameters": parameters}


def choose(
    choice: Any, components: Mapping[str, Any], parameters: Any, problem: Problem | None = None
) -> Planner:
    """Return a planner with its components and parameters.

    Args:
        choice: A name, a ``Planner`` or its class, a function, or one of OMPL's or its class.
        components: By their roles.
        parameters: A mapping, or None.
        problem: Chooses the planner by default.
    """
    if problem and is_default(choice):
        choice = _wanted_by(components) or problem.default_planner(components)
    if not isinstance(choice, str):
        choice, parameters = by_name({"planner": choice, "parameters": parameters}).values()
    if isinstance(choice, Planner):
        planner = choice
    elif _is_foreign(choice):
        from mlsbmp.planners.core.function import foreign_planner

        planner, parameters = foreign_planner(choice, parameters), None
    else:
        kind: Any = choice if isinstance(choice, type) else registry.PLANNERS[choice]
        _require_roles(kind, components, problem)
        settings = {} if parameters is None else checked(parameters, kind.parameters, kind.name)
        try:
            return kind(**components, **settings)
        except TypeError as error:
            raise InputError(f"the planner {kind.name!r} cannot be made: {error}") from error
    if not components and parameters is None:
        return planner
    _require_roles(planner, components, problem)
    return planner.using(components, parameters)


def _require_roles(planner: Any, components: Mapping[str, Any], problem: Problem | None) -> None:
    for role in components:
        if role not in planner.roles:
            raise InputError(f"{planner.name} takes no {role}; {_taker_of(role, problem)} does")


def _is_foreign(choice: Any) -> bool:
    return callable(choice) and not (isinstance(choice, type) and issubclass(choice, Planner))


def _wanted_by(components: Mapping[str, Any]) -> str | None:
    """Name the planner that a component is made for, if there is one."""
    for role, component in components.items():
        named = getattr(component, "planner", None) if hasattr(component, "role") else None
        if name := _PLANNER_OF_ROLE.get(role) or (isinstance(named, str) and named):
            return name
    return None


def takers_of(role: str, problem: Problem | None) -> list[Planner]:
    """Return the planners that take a component in some role, with the problem's default first."""
    names = [problem.default_planner({})] if problem else []
    takers = []
    for kind in (registry.PLANNERS[name] for name in (*names, *registry.PLANNERS)):
        with contextlib.suppress(Exception):  # A plug-in's planner may need arguments.
            takers += [kind()] if role in kind.roles else []
    return takers


def _taker_of(role: str, problem: Problem | None) -> str:
    """Name a planner that takes a component: one that suits the problem, if there is any."""
    takers = [shallow_copy(taker, **{role: True}) for taker in takers_of(role, problem)]
    suited = (taker for taker in takers if not (problem and taker.unsuited(problem)))
    return next(suited, takers[0]).name


@dataclass(frozen=True)
class Entry:
    """A planner with its options, as an experiment and an ensemble name it.

    Attributes:
        options: All that was given, with the planner under "planner".
        components: Those of the options that only some planners take.
        request: The others. It has yet to be given a budget and a seed.
    """

    options: Mapping[str, Any]
    components: Mapping[str, Any]
    request: Request
    _chosen: dict[str, Planner] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, given: Any, *taken: str) -> "Entry":
        """Take a planner, or a mapping that has one under ``planner`` beside its options.

        A message about an unknown option also lists the keys that the caller has ``taken`` out.
        """
        options = by_name(given if isinstance(given, Mapping) else {"planner": given})
        if "planner" not in options:
            raise InputError(f"has no key 'planner': {shown(given)}")
        planner = options.pop("planner")
        if planner is None:
            raise InputError(f"names no planner; say {DEFAULT!r} for the one that suits a problem")
        options = {key: value for key, value in options.items() if value is not None}
        if options.get("parameters") == {}:
            del options["parameters"]
        allowed = ("margin", "parameters") if _is_foreign(planner) else _OPTIONS
        for key, value in options.items():
            if key not in allowed:
                refusal = unknown("option", key, (*allowed, *taken))
                raise InputError(f"{refusal}; its own go under 'parameters'")
            if key in ("simplify", "fallback") and not isinstance(value, bool):
                raise InputError(f"{key} must be true or false, got {shown(value)}")
        if not isinstance(parameters := options.get("parameters", {}), Mapping):
            raise InputError(f"parameters must be a mapping, got {shown(parameters)}")
        components = {role: options[role] for role in ROLES if role in options}
        request = Request(**{key: options[key] for key in _PLAIN if key in options})
        request.converges = is_default(planner)
        if not request.converges and choose(planner, {}, parameters).keeps_roadmap:
            raise InputError("a planner with a roadmap would tie its runs together")
        return cls({"planner": planner, **options}, components, request)

    @property
    def is_foreign(self) -> bool:
        """Whether it is a function or an OMPL class."""
        return _is_foreign(self.options["planner"])

    @property
    def portable(self) -> bool:
        """Whether a model file can hold it."""
        values = (*self.components.values(), *self.options.get("parameters", {}).values())
        plain = all(isinstance(value, bool | int | float | str) for value in values)
        return plain and isinstance(self.options["planner"], str)

    def planner_for(self, problem: Problem) -> Planner:
        """Return its planner. The default one depends on the problem."""
        options, known = self.options, self._chosen
        if planner := known.get(problem.kind):
            return planner
        planner = choose(options["planner"], self.components, options.get("parameters"), problem)
        return (
            planner if is_default(options["planner"]) else known.setdefault(problem.kind, planner)
        )

    def settings_from(self, problems: Iterable[Problem]) -> list[str]:
        """Return what its planner takes from some problems; see ``Planner.settings_from``."""
        if is_default(choice := self.options["planner"]) or self.is_foreign:
            return []
        return choose(choice, {}, self.options.get("parameters")).settings_from(problems)

    def asking(self, seconds: float, seed: int, iterations: int | None, **changes: Any) -> Request:
        """Return its request for one run."""
        return replace(
            self.request, time_limit=seconds, seed=seed, iterations=iterations, **changes
        )
