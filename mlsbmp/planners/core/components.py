"""Binding components to a query, and refusing those that cannot serve it."""

from collections.abc import Callable
from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.collision.online.experience import Experience
from mlsbmp.collision.query_proxy import check_proxy
from mlsbmp.errors import InputError, shown
from mlsbmp.geometry.space import Space
from mlsbmp.heuristics.focus import check_cost_to_go
from mlsbmp.models.model import Model
from mlsbmp.problem.base import Problem
from mlsbmp.samplers.mixture import check_sampler

ROLES = (
    *("sampler", "proxy", "cost_to_go", "steering", "heuristic", "stop", "selector"),
    *("edge_selector", "manifold", "roadmap", "latent", "experience"),
    *("confidence", "fallback", "suboptimality"),
)
"""The arguments of ``plan`` that only some planners take."""


def binds(component: Any) -> bool:
    """Say whether a component wants to be told each query."""
    bind = None if isinstance(component, type) else getattr(component, "bind", None)
    return callable(bind) and getattr(bind, "__func__", None) is not Model.bind


def prepare_component(component: Any, problem: Problem) -> None:
    """Let a component do the work of first use, if it has ``prepare_for(problem)``."""
    if hasattr(component, "prepare_for") and not isinstance(component, type):
        component.prepare_for(problem)


def bound(role: str, component: Any, problem: Problem) -> Any:
    """Return the component for one query, which is itself if its ``bind`` returns nothing."""
    if binds(component) and (for_query := component.bind(problem)) is not None:
        component = for_query
    check_component(role, component, problem.space)
    return component


def check_component(role: str, component: Any, space: Space) -> None:
    """Refuse a component that lacks its role's method, or was made for another space."""
    if role in _CHECKS:
        if isinstance(component, type):
            raise InputError(f"the {role} is the class {component.__name__}; give an instance")
        _CHECKS[role](component, space)


def _check_stop(stop: object, space: Space) -> None:
    if not callable(getattr(stop, "should_stop", None)):
        raise InputError(f"stop needs the method should_stop(so_far), which {shown(stop)} lacks")


def _check_experience(experience: object, space: Space) -> None:
    instance(experience, Experience, "experience").check_space(space)


_CHECKS: dict[str, Callable[[Any, Space], None]] = {
    "sampler": check_sampler,
    "proxy": check_proxy,
    "cost_to_go": check_cost_to_go,
    "stop": _check_stop,
    "experience": _check_experience,
}
