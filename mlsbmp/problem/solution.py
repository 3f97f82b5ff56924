"""The one place where a path or controls become a solution."""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp._support.values import reals
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.verify.validator import Fault

_AS_CHEAP = 1 + 1e-9
_DOUBLE = np.dtype(float)


class Solution:
    """Holds the cheapest path that was offered and found valid. Nothing else can put one here.

    Args:
        problem: Completes a path that does not end exactly at the endpoints; None refuses those.
        validator: The problem's.
        endpoints: The query's.
        detailed: Whether a car's path gets the waypoints that a user needs to follow it.

    Attributes:
        cost: The path's length, or its problem's ``motion_cost``; infinite until there is one.
    """

    cost = math.inf
    _fields: dict[str, Any] | None = None

    def __init__(self, problem: Any, validator: Any, endpoints: Endpoints, detailed: bool) -> None:
        self._problem, self._validator = problem, validator
        self._endpoints, self._detailed = endpoints, detailed

    def __bool__(self) -> bool:
        return self._fields is not None

    def fields(self) -> dict[str, Any]:
        """Return the fields of a ``Result`` that hold the solution, with a copy of its path."""
        assert self._fields is not None
        return {**self._fields, "path": self._fields["path"].copy(), "cost": self.cost}

    def offer(self, candidate: Any, replaces: bool = False) -> Fault | None:
        """Verify a path. Keep it if it is valid and no dearer, or ``replaces``; or say why not."""
        endpoints = self._endpoints
        if isinstance(candidate, list | tuple):
            with contextlib.suppress(InputError):  # The refusal comes below.
                candidate = reals(candidate, "the path")
        space = endpoints.space
        if not (_is_path(candidate, space) and endpoints.are_joined_by(candidate)):
            return self._offer_foreign(candidate, replaces)
        # What is kept must not change with the caller's array.
        path, before, fields = endpoints.extended(candidate.copy())
        if not math.isfinite(cost := space.length(path)):
            return self._offer_foreign(candidate, replaces)
        detailed = space.detailed(path) if self._detailed else path
        if len(detailed) > len(path) and not self._validator.fault(detailed):
            path = detailed
        elif fault := self._validator.fault(path):
            edge = min(max(fault.edge - before, 0), max(len(candidate) - 2, 0))
            return fault if edge == fault.edge else replace(fault, edge=edge)
        self._keep_path({"path": path, **fields}, cost, replaces)
        return None

    def _offer_foreign(self, candidate: Any, replaces: bool) -> Fault | None:
        """Verify anything else that may be a solution, such as lists with rounded numbers."""
        if self._problem is None:
            return Fault("the path does not lead from a start to a goal")
        try:
            path, fields = self._problem.whole_path(candidate)
        except InputError as error:
            return Fault(str(error))
        if not math.isfinite(cost := self._problem.space.length(path)):
            return Fault("the space has no motion between two of its waypoints")
        if fault := getattr(self._validator, "rounded_fault", self._validator.fault)(path):
            return fault
        self._keep_path({"path": path, **fields}, cost, replaces)
        return None

    def _keep_path(self, fields: dict[str, Any], length: float, replaces: bool) -> None:
        costs = self._problem and self._problem.motion_cost
        self._keep(fields, costs.of_path(fields["path"]) if costs else length, replaces)

    def _keep(self, fields: dict[str, Any], cost: float, replaces: bool) -> None:
        if replaces or cost <= _AS_CHEAP * self.cost:
            self._fields, self.cost = fields, cost


class ControlSolution(Solution):
    """Holds the quickest controls that were offered and replayed. Its cost is their duration."""

    def offer(self, candidate: Any, replaces: bool = False) -> Fault | None:
        try:
            controls = self._problem.controls(getattr(candidate, "controls", candidate))
        except InputError as error:
            return Fault(str(error))
        fault = self._validator.fault(controls)
        if not fault and (replaces or len(controls) * self._problem.robot.dt < self.cost):
            fields = {"path": self._validator.replayed.copy(), "controls": controls}
            self._keep(fields, len(controls) * self._problem.robot.dt, True)
        return fault


def _is_path(candidate: Any, space: Space) -> bool:
    """Say whether something is an array of states that a space can measure."""
    return (
        type(candidate) is np.ndarray
        and candidate.dtype == _DOUBLE
        and candidate.shape[1:] == (space.dimension,)
        and len(candidate) > 0
        and (space.flat or math.isfinite(candidate.sum()))
    )
