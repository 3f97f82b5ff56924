"""The interface of a planner."""

import dataclasses
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.models.model import Model
from mlsbmp.planners.core.components import ROLES, bound, prepare_component
from mlsbmp.planners.core.parameters import Parameter, checked
from mlsbmp.planners.core.request import SearchAids
from mlsbmp.problem.base import Problem

if TYPE_CHECKING:
    from mlsbmp.planners.core.query import Query


@dataclass_transform(kw_only_default=True, eq_default=False)
class Planner(ABC):
    """A planning algorithm with its settings. A subclass gives a ``name`` and defines ``solve``.

    Every subclass is a dataclass. A field that is named like one of the arguments of ``plan``, such
    as ``sampler``, ``proxy`` or ``stop``, says that the planner takes that component. Any other
    field is a parameter, which ``parameters=`` can set; ``mlsbmp.parameter`` limits its values.
    If you write an ``__init__``, its arguments count as the fields: keep each under its own name.
    The first line of the docstring is what ``mlsbmp list`` shows.

    Attributes:
        name: What ``register``, ``plan`` and the command line know it by.
        optimal: Whether it goes on improving its solution. Each better one is then recorded in
            ``stats.progress``.
        complete: Whether it finds a path that exists, given time.
        reproducible: Whether the same seed and iterations give the same path.
        counts_iterations: Whether a limit of iterations ends it.
        kinodynamic: Whether it plans controls for a vehicle, and not a path.
        needs: The role of a component that it cannot do without. If it is given none, it gets
            the problem's default, if there is one.
        follows_constraints: Whether it steps along a constraint, and does not only test it.
        takes_more_goals: Whether it stops at its first path, and calls ``query.more_goals`` while
            it searches, so that a pose goal needs only a few solutions to begin with.
        uses_endpoints: False for one that hands the whole problem to other code. No starts and
            goals are then found or checked for it.
        surveys: False for one that looks only at the part of a scene that it needs. The problem
            then derives nothing from the whole, nor says beforehand that the goal is cut off.
        keeps_clearance: Whether it keeps the problem's ``comfort`` by itself.
        reports_checks: Whether it tells a sampler that has ``observe`` of its checks by itself.
        kernels: The compiled code that it runs, which is loaded before the clock starts.
        roles: Those of its fields that are components. It is derived from the fields.
        parameters: The allowed values of each of its other fields. It is derived too.
    """

    registered_as: ClassVar[str] = "planner"
    name: ClassVar[str]
    optimal: ClassVar[bool] = False
    complete: ClassVar[bool] = True
    reproducible: ClassVar[bool] = True
    counts_iterations: ClassVar[bool] = True
    kinodynamic: ClassVar[bool] = False
    needs: ClassVar[str | None] = None
    follows_constraints: ClassVar[bool] = False
    takes_more_goals: ClassVar[bool] = False
    uses_endpoints: ClassVar[bool] = True
    surveys: ClassVar[bool] = True
    keeps_clearance: ClassVar[bool] = False
    reports_checks: ClassVar[bool] = False
    kernels: ClassVar[tuple] = ()
    roles: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    _binding: ClassVar[tuple[str, ...]] = ()  # The fields that may hold a component.
    _writes_init: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # A dataclass would make one of its signature.
        cls._writes_init = cls._writes_init or "__init__" in vars(cls)
        dataclasses.dataclass(cls, init=not cls._writes_init, kw_only=True, eq=False)
        settable, limited = _settable(cls, cls._writes_init)
        cls.roles = tuple(role for role in ROLES if role in settable and role not in limited)
        cls.parameters = {key: allowed for key, allowed in settable.items() if key not in cls.roles}
        cls._binding = (*cls.roles, *(k for k, p in cls.parameters.items() if p.kind is object))
        cls.name = getattr(cls, "name", cls.__name__)

    def __post_init__(self) -> None:
        kind = type(self)
        if given := {k: v for k, v in vars(self).items() if v is not getattr(kind, k, None)}:
            vars(self).update(self._checked(given))

    @abstractmethod
    def solve(self, query: "Query") -> None:
        """Search until ``query.done`` or it is content, and give each solution to ``query.offer``.

        It runs on the copy that ``bind`` has returned, whose components are those for this query.
        """

    def unsuited(self, problem: Problem) -> str | None:
        """Say why it cannot plan for a problem, if it cannot."""
        if self.kinodynamic and not problem.kinodynamic:
            return f"{self.name} plans for a vehicle with dynamics only"
        if problem.kinodynamic and not self.kinodynamic:
            return (
                f"{self.name} cannot plan for a vehicle with dynamics; use kino-rrt or another "
                "such planner from 'mlsbmp list', or OMPL's on bridge.simple_setup(problem)"
            )
        if problem.comfort and not (self.keeps_clearance or problem.finisher()):
            return f"{self.name} keeps no clearance here; give a margin, or use costmap-astar"
        if self.optimal and not problem.minimises_length:
            return f"{self.name} minimises length; for another objective, use OMPL's RRTstar"
        return None

    @classmethod
    def settings_from(cls, problems: Iterable[Problem]) -> list[str]:
        """Return in words any settings that it takes from some problems, and not from its fields.

        A folder of results then refuses to mix its runs with those under other such settings.
        """
        return []

    def component(self, role: str) -> Any:
        """Return its component in a role, or None."""
        return getattr(self, role) if role in self.roles else None

    @property
    def keeps_roadmap(self) -> bool:
        """Whether it adds to a roadmap that outlives the query."""
        return "roadmap" in self.roles and isinstance(self.component("roadmap"), Model)

    def search_aids(self, problem: Problem) -> SearchAids | None:
        """Return what guides a problem's own compiled search, if that is to be tried first.

        An arm has such a search. ``solve`` is then called only if that leaves no proven path with
        enough clearance, and finds what it did leave in ``query.first_path``.
        """
        return None

    def prepare_for(self, problem: Problem) -> None:
        """Compile and fit before the clock starts. The problem's ends may mean nothing here."""
        for _, component in self._components(problem):
            prepare_component(component, problem)

    def bind(self, problem: Problem) -> Self:
        """Return a copy for one query, in which each component has been bound to the problem."""
        ready = shallow_copy(self)
        for role, component in self._components(problem):
            setattr(ready, role, bound(role, component, problem))
        return ready

    def _components(self, problem: Problem) -> list[tuple[str, Any]]:
        """Return each component with its field's name. A parameter may be one too."""
        for role in self.roles if self._writes_init else ():
            if not hasattr(self, role):
                raise InputError(f"{self.name} has to keep its argument {role} as self.{role}")
        parts = ((name, getattr(self, name, None)) for name in self._binding)
        found = [(name, part) for name, part in parts if part is not None]
        if self.needs and getattr(self, self.needs) is None:
            default = problem.default_component(self.needs)
            found += [] if default is None else [(self.needs, default)]
        return found

    def using(
        self, components: Mapping[str, Any], parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Return a copy with other components and parameters, or refuse those that it lacks."""
        for role in components:
            if role not in self.roles:
                raise InputError(f"{self.name} takes no {role}")
        settings = {} if parameters is None else checked(parameters, self.parameters, self.name)
        return shallow_copy(self, **self._checked(components), **settings)

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        allowed = {**self.parameters, **_OPTIONS}
        return {k: allowed[k].value(v, k) if k in allowed else v for k, v in values.items()}


def _settable(kind: Any, writes_init: bool) -> tuple[dict[str, Parameter], list[str]]:
    """Return what may be set on a class of planners, and which of that has declared limits."""
    fields = dataclasses.fields(kind)
    # A role may also be a plain attribute, but not a method that happens to have its name.
    given: dict[str, tuple] = {
        role: (None, None) for role in ROLES if not inspect.isroutine(getattr(kind, role, len))
    }
    given |= {field.name: (field.default, field.type) for field in fields}
    if writes_init:
        arguments = [*inspect.signature(kind.__init__).parameters.values()][1:]
        given = given if any(a.kind is a.VAR_KEYWORD for a in arguments) else {}
        named = (a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY))
        given |= {a.name: (a.default, a.annotation) for a in named}
    limits = {f.name: f.metadata["allowed"] for f in fields if "allowed" in f.metadata}
    settable = {
        name: limits.get(name) or Parameter.like(*declared)
        for name, declared in given.items()
        if name[0] != "_" and name not in inspect.get_annotations(Planner)
    }
    return settable, [*limits]


_OPTIONS = {"fallback": Parameter(bool), "suboptimality": Parameter(float, 1, math.inf)}
