"""Planners, models and recipes by name: those of the package, of plug-ins, and from ``register``.

Each table maps a name to ``"module:Class"``, so nothing is imported until it is asked for.
"""

import functools
import pkgutil
import re
import threading
import warnings
from collections.abc import Iterator
from typing import Any, TypeVar

from mlsbmp.errors import InputError, PluginWarning, unknown

ENTRY_POINTS = "mlsbmp.methods"
"""The group of entry points through which an installed package adds its classes."""

_Class = TypeVar("_Class", bound=type)
_NAME = re.compile(r"[\w][\w.:+*-]{0,99}")
_RESERVED = ("default",)  # An experiment's word for the planner that a problem chooses.


class ClassTable:
    """The classes of one interface. Iterating gives their names, those of plug-ins included.

    Args:
        kind: "planner", "model" or "recipe", as the interface's ``registered_as`` says.
        built_in: The package's own classes, each as ``"module:Class"`` below ``mlsbmp``.
    """

    def __init__(self, kind: str, built_in: dict[str, str]) -> None:
        self.kind = kind
        self._classes: dict[str, Any] = {name: f"mlsbmp.{at}" for name, at in built_in.items()}

    def __getitem__(self, name: Any) -> Any:
        """Return the class of a name, or raise an ``InputError`` that lists the valid names."""
        if name not in self:
            broken = [reason for plug_in, reason in _failures.items() if plug_in == name]
            raise InputError(broken[0]) if broken else unknown(self.kind, name, self)
        if isinstance(found := self._classes[name], str):
            found = register(pkgutil.resolve_name(found))
        return found

    def __contains__(self, name: Any) -> bool:
        if not isinstance(name, str):
            return False
        if name not in self._classes:  # An entry point of that name is the likeliest to have it.
            _load_plug_ins(name)
        if name not in self._classes:
            _load_plug_ins()
        return name in self._classes

    def __iter__(self) -> Iterator[str]:
        _load_plug_ins()
        return iter(list(self._classes))

    def items(self) -> list[tuple[str, Any]]:
        """Return each name with its class, all of which this imports."""
        return [(name, self[name]) for name in self]

    def add(self, name: str, added: type) -> None:
        """Enter a class, unless another has its name."""
        present = self._classes.get(name, added)
        holder = present if isinstance(present, str) else _address(present)
        # A class that is defined again, as in a notebook, takes its own place.
        if holder != _address(added) or name in _RESERVED:
            by = "" if name in _RESERVED else f" by {holder}"
            raise InputError(f"{_address(added)}: the {self.kind} name {name!r} is taken{by}")
        self._classes[name] = added


def register(method: _Class) -> _Class:
    """Make a planner, a model or a recipe known by its ``name``. It also works as a decorator.

    An installed package does the same with entry points in the group ``mlsbmp.methods``, which
    makes its classes known to the command line too.

    Args:
        method: A subclass of ``mlsbmp.Planner``, ``mlsbmp.Model`` or ``mlsbmp.Recipe``.

    Raises:
        InputError: If it lacks a name, a role or a method, or its name is taken.
    """
    kind = getattr(method, "registered_as", None) if isinstance(method, type) else None
    if (table := next((table for table in _TABLES if table.kind == kind), None)) is None:
        got = _address(method) if isinstance(method, type) else f"a {type(method).__name__}"
        raise InputError(f"expected a subclass of mlsbmp.Planner, Model or Recipe, got {got}")
    if not (isinstance(name := getattr(method, "name", None), str) and _NAME.fullmatch(name)):
        raise InputError(f"{_address(method)} needs a name such as 'my-{kind}', and has {name!r}")
    abstract = ", ".join(sorted(vars(method)["__abstractmethods__"]))
    if lacking := f"the method {abstract}" if abstract else getattr(method, "lacking", str)():
        raise InputError(f"{_address(method)}: the {kind} {name!r} lacks {lacking}")
    table.add(name, method)
    return method


@functools.cache
def declared(address: str) -> Any:
    """Import a default that the core knows only by name: ``"module:name"`` below ``mlsbmp``."""
    return pkgutil.resolve_name(f"mlsbmp.{address}")


def _address(method: type) -> str:
    return f"{method.__module__}:{method.__qualname__}"


@functools.cache
def _unloaded_plug_ins() -> list[Any]:
    from importlib import metadata  # Finding them takes longer than a query does.

    return sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name)


def _load_plug_ins(name: str | None = None) -> None:
    """Register the classes of all entry points, or of those with a name. Warn of each failure."""
    with _loading:  # Another thread must not find a plug-in neither waiting nor registered.
        waiting = _unloaded_plug_ins()
        while entry := next((entry for entry in waiting if name in (None, entry.name)), None):
            waiting.remove(entry)
            try:
                method = entry.load()
                # Of two that want a name, the entry point of that name always gets it.
                if (wanted := getattr(method, "name", None) or entry.name) != entry.name:
                    _load_plug_ins(wanted)
                register(method)
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else repr(error)
                reason = f"the plug-in {entry.name!r} ({entry.value}) cannot be used: {cause}"
                _failures[entry.name] = reason
                warnings.warn(reason, PluginWarning, stacklevel=2)


_loading = threading.RLock()
_failures: dict[str, str] = {}
_STOCK_PLANNERS = (
    "AORRTC BFMT BITstar BKPIECE1 FMT InformedRRTstar KPIECE1 LBKPIECE1 PRM "
    "PRMstar RRT RRTConnect RRTstar SORRTstar"
)

PLANNERS = ClassTable(
    "planner",
    {
        "clearance-rrt": "planners.geometric.clearance_rrt:ClearanceRRTPlanner",
        "rrt-connect": "planners.geometric.rrt_connect:RRTConnectPlanner",
        "textbook-rrt-connect": "planners.geometric.rrt_connect:TextbookRRTConnectPlanner",
        "chomp": "planners.geometric.chomp:ChompPlanner",
        "neural-rrtstar": "planners.geometric.rrt_star:NeuralRRTstarPlanner",
        "learned-informed-rrtstar": "planners.geometric.rrt_star:LearnedInformedRRTstarPlanner",
        "rrtstar": "planners.geometric.rrt_star:RRTstarPlanner",
        "informed-rrtstar": "planners.geometric.rrt_star:InformedRRTstarPlanner",
        "stroll": "planners.geometric.lazy:StrollPlanner",
        "lazy-prm": "planners.geometric.lazy:LazyPRMPlanner",
        "costmap-astar": "planners.grid.costmap_astar:CostmapAStarPlanner",
        "astar": "planners.grid.astar:AStarPlanner",
        "neural-astar": "planners.grid.neural_astar:NeuralAStarPlanner",
        "learned-astar": "planners.grid.learned_astar:LearnedAStarPlanner",
        "loha": "planners.grid.loha:LohaPlanner",
        "kino-rrtstar": "planners.control.kino_rrt_star:KinoRRTstarPlanner",
        "rl-rrt": "planners.control.rl_rrt:RLRRTPlanner",
        "prm-rl": "planners.control.prm_rl:PRMRLPlanner",
        "rogue": "planners.control.rogue:RoguePlanner",
        "l2rrt": "planners.control.l2rrt:L2RRTPlanner",
        "kino-rrt": "planners.control.kino_rrt:KinoRRTPlanner",
        "ensemble": "selection.ensemble:EnsemblePlanner",
        **{
            f"{sort}:{name}": f"planners.geometric.stock:{prefix}{name}"
            for sort, prefix in (("ompl", ""), ("attached", "Attached"))
            for name in _STOCK_PLANNERS.split()
        },
        "ompl:script": "planners.geometric.configured:ScriptsPlanner",
        "attached:script": "planners.geometric.configured:AttachedScriptsPlanner",
    },
)
MODELS = ClassTable(
    "model",
    {
        "arm-guide": "samplers.guide.model:ArmGuide",
        "arm-sampler": "samplers.arm.network:ArmPathNet",
        "clearance-net": "collision.clearance_net:ClearanceNet",
        "cost-to-go": "heuristics.roadmap_cost:CostToGoNet",
        "ensemble": "selection.selector:Selector",
        "experience": "collision.online.experience:Experience",
        "l2rrt": "latent.model:LatentModel",
        "lazy-roadmap": "lazy.roadmap:LazyRoadmap",
        "learned-astar": "search.cost_table:TableNet",
        "loha": "search.loha:EscapeNet",
        "manifold": "local_planners.constrained.manifold:Manifold",
        "map-cost-to-go": "heuristics.map_cost:MapCostNet",
        "neural-astar": "search.guidance:GuidanceNet",
        "neural-rrtstar": "samplers.neural.sampler:PathNet",
        "policy": "local_planners.steering.networks:PolicyNet",
        "roadmap": "planners.control.roadmap:Roadmap",
        "steering": "local_planners.steering.networks:SteeringNet",
        "stopping": "selection.stopper:Stopper",
        "stroll": "lazy.policy:EdgePolicy",
    },
)
RECIPES = ClassTable(
    "recipe",
    {
        "arm-guide": "training.recipes.arm_guide.recipe:GuideRecipe",
        "arm-sampler": "training.recipes.arm_sampler.recipe:ArmRecipe",
        "clearance-net": "training.recipes.clearance_net.recipe:ClearanceRecipe",
        "cost-to-go": "training.recipes.cost_to_go.recipe:CostToGoRecipe",
        "ensemble": "training.recipes.ensemble.recipe:SelectorRecipe",
        "l2rrt": "training.recipes.l2rrt.recipe:LatentRecipe",
        "learned-astar": "training.recipes.learned_astar:TableRecipe",
        "loha": "training.recipes.loha:EscapeRecipe",
        "manifold": "training.recipes.manifold:ManifoldRecipe",
        "map-cost-to-go": "training.recipes.map_cost_to_go:MapCostRecipe",
        "neural-astar": "training.recipes.neural_astar.recipe:GuidanceRecipe",
        "neural-rrtstar": "training.recipes.neural_rrtstar:PathRecipe",
        "policy": "training.recipes.policy.recipe:PolicyRecipe",
        "steering": "training.recipes.steering:SteeringRecipe",
        "stopping": "training.recipes.stopping.recipe:StopperRecipe",
        "stroll": "training.recipes.stroll.recipe:StrollRecipe",
    },
)
_TABLES = PLANNERS, MODELS, RECIPES
