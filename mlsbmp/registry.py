"""Planners and models by name, for ``plan``, the command line, the benchmarks and the tests."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.routes import ROUTES
from mlsbmp.bridge.stock import PLANNERS as STOCK_PLANNERS
from mlsbmp.collision import clearance_net
from mlsbmp.errors import InputError, unknown
from mlsbmp.heuristics.map_cost import MapCostNet
from mlsbmp.heuristics.roadmap_cost import CostToGoNet
from mlsbmp.latent.model import LatentModel
from mlsbmp.local_planners.steering import PolicyNet, SteeringNet
from mlsbmp.models.file import ModelFile
from mlsbmp.planners import rrt_star, search
from mlsbmp.planners.clearance_rrt import clearance_rrt
from mlsbmp.planners.drivers import DRIVERS, default_for
from mlsbmp.planners.on_grid import astar
from mlsbmp.planners.roadmap import Roadmap
from mlsbmp.planners.rrt_connect import rrt_connect
from mlsbmp.planners.shortcut import shorten
from mlsbmp.planners.stock import stock
from mlsbmp.problem import MapProblem, Problem, VehicleProblem
from mlsbmp.samplers.path_net import PathNet
from mlsbmp.search import best_first

ARM_DEFAULT, MAP_DEFAULT = "clearance-rrt", "neural-rrtstar"
MODELS: dict[str, Callable[[ModelFile], Any]] = {
    clearance_net.METHOD: clearance_net.ClearanceNet.from_file,
    **{
        kind.method: kind.from_file
        for kind in (PathNet, MapCostNet, CostToGoNet, SteeringNet, PolicyNet, LatentModel)
    },
    Roadmap.method: Roadmap.from_file,
}
"""How to open each kind of model file."""


@dataclass(frozen=True)
class Method:
    """A planner.

    Attributes:
        components: The learned components that it takes.
        fits_proxy: Whether it fits a proxy to an arm by itself.
        needs: The component that it is named for, which is shipped for maps.
        on_cells: Whether it only plans for a point or a disc on a map.
        drives: Whether it plans for vehicles, and so is a ``Driver`` and not a ``Strategy``.
        kernels: The compiled code that it runs.
    """

    summary: str
    strategy: Any
    components: tuple[str, ...]
    fits_proxy: bool = False
    needs: str | None = None
    on_cells: bool = False
    drives: bool = False
    kernels: tuple = search.KERNELS


def _optimal(summary: str, informed: bool = True, needs: str | None = None) -> Method:
    strategy = functools.partial(rrt_star.rrt_star, informed=informed)
    kernels = (*rrt_star.KERNELS, shorten)
    return Method(summary, strategy, ("sampler", "cost_to_go"), needs=needs, kernels=kernels)


METHODS = {
    "clearance-rrt": Method(
        "Plans on a learned collision proxy, then proves and repairs the path.",
        clearance_rrt,
        ("sampler", "proxy"),
        fits_proxy=True,
    ),
    "rrt-connect": Method("The same compiled loop on exact checks.", rrt_connect, ("sampler",)),
    "neural-rrtstar": _optimal(
        "RRT* that samples where a network expects the path.", needs="sampler"
    ),
    "learned-informed-rrtstar": _optimal(
        "Informed RRT* that chooses and orders samples by a learned cost-to-go.", needs="cost_to_go"
    ),
    "rrtstar": _optimal("The same compiled loop on uniform samples.", informed=False),
    "informed-rrtstar": _optimal("The same on uniform samples that could shorten the path."),
    "astar": Method(
        "A* on a map's cells, for a point or a disc.",
        astar,
        (),
        on_cells=True,
        kernels=(*best_first.KERNELS, *search.KERNELS),
    ),
    **{
        name: Method(own.summary, own, own.components, drives=True, kernels=own.kernels)
        for name, own in DRIVERS.items()
    },
    **{
        f"ompl:{name}": Method(
            f"OMPL's {name}, on our verifier.",
            functools.partial(stock, name),
            ("sampler", "proxy", "cost_to_go") if getattr(og, name) in ROUTES else ("proxy",),
        )
        for name in sorted(STOCK_PLANNERS)
    },
}


def find(
    name: str | None, problem: Problem | None = None, given: Mapping[str, Any] | None = None
) -> tuple[str, Method]:
    """Return a planner that suits a problem, with its name; None is the default."""
    on_map, driven = isinstance(problem, MapProblem), isinstance(problem, VehicleProblem)
    if name is None and isinstance(problem, VehicleProblem):
        name = default_for(problem, given or {})
    elif name is None:
        name = MAP_DEFAULT if on_map else ARM_DEFAULT
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("planner", name, METHODS)
    if problem and METHODS[name].drives != driven:
        able = ", ".join(other for other, method in METHODS.items() if method.drives)
        if driven:
            raise InputError(
                f"{name} cannot plan for a vehicle with dynamics; use {able}, "
                "or OMPL's control planners on bridge.simple_setup(problem)"
            )
        raise InputError(f"{name} plans for a vehicle with dynamics only")
    if problem and METHODS[name].on_cells and not (on_map and problem.space.flat):
        raise InputError(f"{name} plans for a point or a disc on a map only")
    return name, METHODS[name]
