"""The components that are attached to a setup, and whether its planner can use them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.injection import (
    Injection,
    injection_for,
    refuse_deadlock,
    refuse_endless_goal,
    refuse_unfit_space,
)
from mlsbmp.bridge.ends import can_sample, minimises_length
from mlsbmp.bridge.script_problem import ScriptProblem
from mlsbmp.bridge.spaces import Layout
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.components import binds, check_component, prepare_component

_OUR_TAKERS = {"sampler": "RRTConnect", "proxy": "ClearanceRRT", "cost_to_go": "InformedRRTstar"}
_OUR_TAKERS["experience"] = "RRTConnect"


@dataclass(frozen=True)
class Components:
    """The arguments of ``attach``.

    Attributes:
        by_role: The sampler, proxy, cost_to_go, stop and experience, as far as they were given.
        is_lazy: Whether the planner is to search on lazy checks.
        may_step_aside: Whether those are to be left out where they would not pay.
    """

    by_role: Mapping[str, Any]
    uniform_share: float | None
    seed: int | None
    is_lazy: bool = False
    may_step_aside: bool = False

    def check(self, planner: Any, space: Layout, definition: Any) -> Injection | None:
        """Refuse what cannot work, and return the way of the samples into a stock planner."""
        refuse_deadlock(planner, definition)
        refuse_endless_goal(planner, definition)
        refuse_unfit_space(planner, definition)
        given, kind = self.by_role, type(planner).__name__
        method = planner.method if isinstance(planner, OmplPlanner) else None
        for role, component in given.items():
            if not binds(component):  # Otherwise what it returns for each query is checked.
                check_component(role, component, space)
            if method and role not in (*method.roles, "stop"):
                raise InputError(
                    f"our {kind} takes no {role}; use mlsbmp.planners.{_OUR_TAKERS[role]}"
                )
        if "cost_to_go" in given and not (
            (goal := definition.getGoal()) is None or can_sample(goal)
        ):
            raise InputError("a cost_to_go needs a goal that can be sampled, such as a state")
        if "stop" in given:
            if not ("stop" in method.roles if method else isinstance(planner, ANYTIME)):
                raise InputError(
                    f"{kind} has no cost to watch; a stop takes RRTstar, InformedRRTstar, "
                    "SORRTstar, BITstar, AORRTC, or an optimal planner of mlsbmp.planners"
                )
            if not minimises_length(definition):
                raise InputError("a stop watches the path's length, but the objective is another")
        sampling = next((role for role in ("sampler", "cost_to_go") if role in given), None)
        return injection_for(planner, space, sampling) if sampling and not method else None

    def prepare(self, planner: Any, si: Any) -> None:
        """Do the components' work of first use, and let them refuse the script's robot."""
        if isinstance(planner, OmplPlanner):
            planner.prepare(self.by_role)
        elif "stop" in self.by_role or any(
            hasattr(c, "prepare_for") for c in self.by_role.values()
        ):
            problem = ScriptProblem(si, sets_up=False)
            load(*problem.modelled.expectation_kernels * ("stop" in self.by_role))
            for component in self.by_role.values():
                prepare_component(component, problem)
