"""Planners and models by name, for ``plan``, the command line, the benchmarks and the tests."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.injection import INJECTIONS
from mlsbmp.bridge.stock import PLANNERS as STOCK_PLANNERS
from mlsbmp.errors import InputError, unknown
from mlsbmp.lazy import LazyRoadmap, search
from mlsbmp.maps.field import spread
from mlsbmp.native.calls import ask_python
from mlsbmp.planners.control.drivers import DRIVERS, default_for
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import ONE_TREE, OPTIMISER, TWO_TREES, Parameter, of_stock
from mlsbmp.planners.core.shortcut import shorten
from mlsbmp.planners.geometric import lazy, rrt_star
from mlsbmp.planners.geometric.chomp import chomp
from mlsbmp.planners.geometric.clearance_rrt import clearance_rrt
from mlsbmp.planners.geometric.rrt_connect import rrt_connect
from mlsbmp.planners.geometric.stock import stock
from mlsbmp.planners.grid import guided_search
from mlsbmp.planners.grid.astar import astar
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.search import best_first, guided, primitives
from mlsbmp.search.cost_table import read_table
from mlsbmp.search.loha import advise
from mlsbmp.selection import selector

ARM_DEFAULT, MAP_DEFAULT, ENSEMBLE = "clearance-rrt", "neural-rrtstar", "ensemble"


@dataclass(frozen=True)
class Method:
    """A planner.

    Attributes:
        components: The learned components that it takes.
        fits_proxy: Whether it fits a proxy to an arm by itself.
        needs: The component that it is named for, which is shipped for maps.
        on_maps: Whether it only plans on a map.
        on_cells: Whether it only plans for a point or a disc there.
        drives: Whether it plans for vehicles, and so is a ``Driver`` and not a ``Strategy``.
        kernels: The compiled code that it runs.
        parameters: What can be tuned about it.
        heuristic: Checks the heuristic that it is given, or returns the shipped one.
        complete: Whether it finds a path that exists, given time, whatever its parameters.
        fed: Whether it takes more goals as it runs.
    """

    summary: str
    strategy: Any
    components: tuple[str, ...]
    fits_proxy: bool = False
    needs: str | None = None
    on_maps: bool = False
    on_cells: bool = False
    drives: bool = False
    kernels: tuple = tree_search.KERNELS
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    complete: bool = True
    heuristic: Callable[[Any], Any] | None = None
    fed: bool = False


def _optimal(summary: str, informed: bool = True, needs: str | None = None) -> Method:
    strategy = functools.partial(rrt_star.rrt_star, informed=informed)
    kernels = (*rrt_star.KERNELS, shorten)
    roles = "sampler", "cost_to_go", "stop"
    return Method(summary, strategy, roles, needs=needs, kernels=kernels, parameters=ONE_TREE)


def _stock(name: str) -> Method:
    kind = getattr(og, name)
    roles = ("sampler", "proxy", "cost_to_go") if kind in INJECTIONS else ("proxy",)
    return Method(
        f"OMPL's {name}, on our verifier.",
        functools.partial(stock, name),
        roles + ("stop",) * issubclass(kind, ANYTIME),
        kernels=(*tree_search.KERNELS, ask_python),
        parameters=of_stock(name),
        complete=False,  # A goal bias of 1, or a fixed number of samples, can see to that.
    )


METHODS = {
    "clearance-rrt": Method(
        "Plans on a learned collision proxy, then proves and repairs the path.",
        clearance_rrt,
        ("sampler", "proxy", "manifold"),
        fits_proxy=True,
        parameters=TWO_TREES,
        fed=True,
    ),
    "rrt-connect": Method(
        "The same compiled loop on exact checks.",
        rrt_connect,
        ("sampler", "manifold"),
        parameters=TWO_TREES,
        fed=True,
    ),
    "chomp": Method(
        "Bends a straight line out of the obstacles, along the proxy's gradients.",
        chomp,
        ("proxy", "fallback"),
        fits_proxy=True,
        parameters=OPTIMISER,
    ),
    "neural-rrtstar": _optimal(
        "RRT* that samples where a network expects the path.", needs="sampler"
    ),
    "learned-informed-rrtstar": _optimal(
        "Informed RRT* that chooses and orders samples by a learned cost-to-go.", needs="cost_to_go"
    ),
    "rrtstar": _optimal("The same compiled loop on uniform samples.", informed=False),
    "informed-rrtstar": _optimal("The same on uniform samples that could shorten the path."),
    "stroll": Method(
        "A lazy roadmap, whose edges are checked in the order that a learned policy chooses.",
        lazy.lazy_search,
        ("edge_selector", "roadmap"),
        kernels=(*search.KERNELS, *tree_search.KERNELS),
    ),
    "lazy-prm": Method(
        "The same in an order that a fixed rule gives.",
        lazy.lazy_search,
        ("roadmap",),
        kernels=(*search.KERNELS, *tree_search.KERNELS),
        parameters=lazy.LAZY_PRM,
    ),
    "astar": Method(
        "A* on a map's cells, for a point or a disc.",
        astar,
        (),
        on_cells=True,
        kernels=(*best_first.KERNELS, *tree_search.KERNELS),
    ),
    "neural-astar": Method(
        "A* on a map's cells, under learned guidance costs.",
        guided_search.neural_astar,
        ("heuristic", "suboptimality"),
        on_cells=True,
        kernels=(spread, *guided.KERNELS, *best_first.KERNELS, *tree_search.KERNELS),
        parameters=guided_search.NEURAL_ASTAR,
        heuristic=guided_search.guidance_model,
    ),
    "learned-astar": Method(
        "A* on a lattice of positions and headings, under a learned table of costs.",
        guided_search.learned_astar,
        ("heuristic", "suboptimality", "sampler"),
        needs="sampler",  # For its fallback.
        on_maps=True,
        kernels=(
            read_table,
            *primitives.KERNELS,
            *guided.KERNELS,
            *rrt_star.KERNELS,
            *tree_search.KERNELS,
        ),
        parameters=guided_search.LEARNED_ASTAR,
        heuristic=guided_search.table_model,
    ),
    "loha": Method(
        "Focal search for a car with speeds on a map's cells, with a learned local heuristic.",
        guided_search.loha,
        ("heuristic", "suboptimality"),
        on_cells=True,
        kernels=(advise, *guided.KERNELS, *best_first.KERNELS, *tree_search.KERNELS),
        parameters=guided_search.LOHA,
        heuristic=guided_search.escape_model,
    ),
    **{
        name: Method(own.summary, own, own.components, drives=True, kernels=own.kernels)
        for name, own in DRIVERS.items()
    },
    ENSEMBLE: Method(
        "Runs the planners that a learned selector picks for the query.",
        None,
        ("selector",),
        kernels=selector.KERNELS,
        parameters={"workers": Parameter(int, 1, 1024)},
    ),
    **{f"ompl:{name}": _stock(name) for name in sorted(STOCK_PLANNERS)},
}


def find(
    name: str | None, problem: Problem | None = None, given: Mapping[str, Any] | None = None
) -> tuple[str, Method]:
    """Return a planner that suits a problem, with its name; None is the default."""
    given = given or {}
    if name is None:
        name = _default(problem, given)
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("planner", name, METHODS)
    if problem and (reason := misfit(name, problem, given)):
        raise InputError(reason)
    return name, METHODS[name]


def _default(problem: Problem | None, given: Mapping[str, Any]) -> str:
    if given.get("selector") is not None:
        return ENSEMBLE
    if isinstance(problem, VehicleProblem):
        return default_for(problem, given)
    if given.get("edge_selector") is not None or isinstance(given.get("roadmap"), LazyRoadmap):
        return "stroll"
    return MAP_DEFAULT if isinstance(problem, MapProblem) else ARM_DEFAULT


def misfit(name: str, problem: Problem, given: Mapping[str, Any]) -> str | None:
    """Say why a planner is not for a kind of problem, if it is not."""
    method, on_map = METHODS[name], isinstance(problem, MapProblem)
    if name == ENSEMBLE:
        return None
    if method.drives and not isinstance(problem, VehicleProblem):
        return f"{name} plans for a vehicle with dynamics only"
    if not method.drives and isinstance(problem, VehicleProblem):
        return (
            f"{name} cannot plan for a vehicle with dynamics; use {', '.join(DRIVERS)}, "
            "or OMPL's control planners on bridge.simple_setup(problem)"
        )
    if method.on_maps and not on_map:
        return f"{name} plans on a map only"
    if method.on_cells and not (on_map and problem.space.flat):
        return f"{name} plans for a point or a disc on a map only"
    if method.strategy is chomp and on_map and not (problem.space.flat and "proxy" in given):
        return f"{name} plans for an arm, or with a proxy of yours for a point or a disc"
    return None


def taker_of(role: str, problem: Problem) -> str:
    """Name a planner that takes a component: one for the problem, if there is any."""
    names = [name for name in (_default(problem, {}), *METHODS) if role in METHODS[name].components]
    usable = (
        name
        for name in names
        if not misfit(name, problem, {role: True})
        and (METHODS[name].needs in (None, role) or isinstance(problem, MapProblem))
    )
    return next(usable, names[0])
