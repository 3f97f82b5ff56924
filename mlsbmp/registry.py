"""Planners and models by name, for ``plan``, the command line, the benchmarks and the tests."""

import functools
from dataclasses import dataclass

from ompl import geometric as og

from mlsbmp.bridge.routes import ROUTES
from mlsbmp.bridge.stock import PLANNERS as STOCK_PLANNERS
from mlsbmp.collision import clearance_net
from mlsbmp.errors import unknown
from mlsbmp.planners.clearance_rrt import clearance_rrt
from mlsbmp.planners.query import Strategy
from mlsbmp.planners.rrt_connect import rrt_connect
from mlsbmp.planners.stock import stock

DEFAULT = "clearance-rrt"
MODELS = {clearance_net.METHOD: clearance_net.ClearanceNet.from_file}
"""How to open each kind of model file."""


@dataclass(frozen=True)
class Method:
    """A planner, the learned components that it takes, and whether it fits a proxy by itself."""

    summary: str
    strategy: Strategy
    components: tuple[str, ...]
    fits_proxy: bool = False


METHODS = {
    "clearance-rrt": Method(
        "Plans on a learned collision proxy, then proves and repairs the path.",
        clearance_rrt,
        ("sampler", "proxy"),
        fits_proxy=True,
    ),
    "rrt-connect": Method("The same compiled loop on exact checks.", rrt_connect, ("sampler",)),
    **{
        f"ompl:{name}": Method(
            f"OMPL's {name}, on our verifier.",
            functools.partial(stock, name),
            ("sampler", "proxy") if getattr(og, name) in ROUTES else ("proxy",),
        )
        for name in sorted(STOCK_PLANNERS)
    },
}


def find(name: str | None) -> Method:
    """Return a planner by name; None is the default."""
    name = DEFAULT if name is None else name
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("planner", name, METHODS)
    return METHODS[name]
