"""What is asked of any planner, checked once."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlsbmp._support.values import flag, non_negative, whole
from mlsbmp.protocols import Array
from mlsbmp.result import Stats


class SearchAids(NamedTuple):
    """What guides a problem's own compiled search. Each may be None.

    Attributes:
        guide: An ``ArmGuide``, which the search follows once it has stalled.
        sampler: Any sampler, as ``plan`` takes it. One that proposes extensions replaces the guide.
        experience: Has paths to reuse, and gets this query's if it is solved.
    """

    guide: Any = None
    sampler: Any = None
    experience: Any = None


class FirstTry(NamedTuple):
    """What a problem's own compiled search leaves for a planner's ``solve`` to go on from.

    Attributes:
        path: (n, d) waypoints that may need repair or lack clearance; n is 0 if it found none.
        stats: What it has spent.
        components: Those that it has bound to the problem, by role.
    """

    path: Array
    stats: Stats
    components: dict[str, Any]


@dataclass(slots=True)
class Request:
    """The arguments of ``plan`` that do not depend on the planner.

    Attributes:
        converges: Whether an optimal planner stops once its cost has converged, unless it is given
            another reason to stop. The default planner does.
        detailed: Whether a car's path gets the waypoints that a user needs to follow it.
        mixing: The seed and the uniform share of the sampler, if they are not the planner's.
        finish: Improves the solution once the planner has returned. Its ``prepare_for(problem)`` is
            called before the clock starts, and then it is called with the query and the planner.
    """

    time_limit: float = 5.0
    seed: int = 0
    iterations: int | None = None
    target_cost: float | None = None
    simplify: bool | None = None
    margin: float = 0.0
    keep_tree: bool = False
    converges: bool = False
    detailed: bool = True
    mixing: tuple[int, float | None] | None = None
    finish: Any = None

    def __post_init__(self) -> None:
        self.seed = whole(self.seed, "seed")
        self.margin = non_negative(self.margin, "margin")
        self.time_limit = non_negative(self.time_limit, "time_limit", math.inf)
        self.keep_tree = flag(self.keep_tree, "keep_tree")
        if self.simplify is not None:
            self.simplify = flag(self.simplify, "simplify")
        if self.iterations is not None:
            self.iterations = whole(self.iterations, "iterations")
        if self.target_cost is not None:
            self.target_cost = non_negative(self.target_cost, "target_cost", math.inf)
