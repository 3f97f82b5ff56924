"""What is asked of a planner, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from mlsbmp.errors import InputError
from mlsbmp.values import non_negative, whole

ROLES = (
    *("sampler", "proxy", "cost_to_go", "steering", "heuristic", "stop", "selector"),
    *("edge_selector", "manifold", "roadmap", "latent", "confidence", "fallback", "suboptimality"),
)
"""The options of ``plan`` that only some planners take."""


@dataclass(frozen=True)
class Request:
    """The arguments of ``plan`` after the problem.

    Attributes:
        given: Those of ``ROLES``.
        padded: Whether the problem's robot has been padded by the margin already.
    """

    planner: str | None = None
    time_limit: float = 5.0
    seed: int = 0
    iterations: int | None = None
    target_cost: float | None = None
    simplify: bool | None = None
    margin: float = 0.0
    keep_tree: bool = False
    parameters: Mapping[str, Any] | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    padded: bool = False

    def __post_init__(self) -> None:
        own = vars(self)
        own["seed"], own["margin"] = whole(self.seed, "seed"), non_negative(self.margin, "margin")
        own["time_limit"] = non_negative(self.time_limit, "time_limit", math.inf)
        if self.iterations is not None:
            own["iterations"] = whole(self.iterations, "iterations")
        if self.target_cost is not None:
            own["target_cost"] = non_negative(self.target_cost, "target_cost", math.inf)
        own["given"] = {role: item for role, item in self.given.items() if item is not None}
        if (bound := self.given.get("suboptimality")) is not None:
            if not (isinstance(bound, Real) and 1 <= float(bound) < math.inf):
                raise InputError(f"suboptimality must be finite and at least 1, got {bound!r}")
            own["given"]["suboptimality"] = float(bound)
