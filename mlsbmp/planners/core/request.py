"""What is asked of a planner, checked once."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from mlsbmp._support.values import flag, non_negative, whole
from mlsbmp.errors import InputError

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
        checked = vars(self)
        checked["seed"] = whole(self.seed, "seed")
        checked["margin"] = non_negative(self.margin, "margin")
        checked["time_limit"] = non_negative(self.time_limit, "time_limit", math.inf)
        checked["keep_tree"] = flag(self.keep_tree, "keep_tree")
        if self.simplify is not None:
            checked["simplify"] = flag(self.simplify, "simplify")
        if self.iterations is not None:
            checked["iterations"] = whole(self.iterations, "iterations")
        if self.target_cost is not None:
            checked["target_cost"] = non_negative(self.target_cost, "target_cost", math.inf)
        checked["given"] = given = {k: part for k, part in self.given.items() if part is not None}
        if "fallback" in given:
            given["fallback"] = flag(given["fallback"], "fallback")
        if (bound := given.get("suboptimality")) is not None:
            if not (isinstance(bound, Real) and not bound < 1 and bound <= sys.float_info.max):
                raise InputError(f"suboptimality must be finite and at least 1, got {bound!r}")
            given["suboptimality"] = float(bound)
