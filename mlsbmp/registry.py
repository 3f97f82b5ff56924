"""The planners by name, for ``plan``, the command line, the benchmarks and the contract test."""

import functools
from dataclasses import dataclass

from mlsbmp.bridge.stock import PLANNERS as STOCK_PLANNERS
from mlsbmp.errors import unknown
from mlsbmp.planners.clearance_rrt import clearance_rrt
from mlsbmp.planners.query import Strategy
from mlsbmp.planners.rrt_connect import rrt_connect
from mlsbmp.planners.stock import stock

DEFAULT = "clearance-rrt"


@dataclass(frozen=True)
class Method:
    """A planner, and the learned components that it takes."""

    summary: str
    strategy: Strategy
    components: tuple[str, ...] = ()


METHODS = {
    "clearance-rrt": Method(
        "Plans on a learned collision proxy, then proves and repairs the path.",
        clearance_rrt,
        ("proxy",),
    ),
    "rrt-connect": Method("The same compiled loop on exact checks.", rrt_connect),
    **{
        f"ompl:{name}": Method(f"OMPL's {name}, on our verifier.", functools.partial(stock, name))
        for name in sorted(STOCK_PLANNERS)
    },
}


def find(name: str | None) -> Method:
    """Return a planner by name; None is the default."""
    name = DEFAULT if name is None else name
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("planner", name, METHODS)
    return METHODS[name]
