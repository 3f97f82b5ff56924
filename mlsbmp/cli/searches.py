"""The suites of ``mlsbmp bench`` for learned heuristics on grids."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlsbmp import api
from mlsbmp._support.values import non_negative
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.cli import options
from mlsbmp.cli.bench import Data, Effort, Models, show, show_each, suite_command
from mlsbmp.errors import InputError, unknown
from mlsbmp.planners.grid.guided_search import escape_model, table_model

_PARTS = ("mp", "tiled", "city", "variants", "terrain", "clock")


@suite_command
def grid(
    site: SuiteRunner,
    data: Data,
    models: Models = Path("bench-models"),
    part: Annotated[
        list[str] | None, Option(help=f"Only one of {', '.join(_PARTS)}. Repeatable.")
    ] = None,
    family: Annotated[str, Option(help="The family of MP for the variants.")] = "bugtrap_forest",
    queries: Annotated[int, Option(min=1, help="On the clock, for each kind of map.")] = 30,
    effort: Effort = 1.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score Neural A* and its variants by the protocol of its paper, and time it beside A*."""
    from mlsbmp.bench import grid as module
    from mlsbmp.bench import grid_clock
    from mlsbmp.bench.trained import ModelCache

    for name in part or ():
        if name not in _PARTS:
            raise unknown("part", name, _PARTS)
    suite = module.GridSuite(data, ModelCache(models, non_negative(effort, "--effort"), seed), site)
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "mp": suite.mp,
        "tiled": lambda: suite.larger("tiled"),
        "city": lambda: suite.larger("city"),
        "variants": lambda: suite.variants(family),
        "terrain": suite.terrain,
        "clock": lambda: grid_clock.measure(data, queries, seed, site),
    }
    show_each({name: parts[name]() for name in part or _PARTS}, as_json)


@suite_command
def lattice(
    site: SuiteRunner,
    data: Annotated[
        Path | None, Option(envvar="MLSBMP_DATA", help="Test on the public maps too.")
    ] = None,
    weights: Annotated[Path | None, Option(help="A model in place of the shipped one.")] = None,
    losses: Annotated[bool, Option(help="Also compare a model for each loss.")] = True,
    models: Models = Path("bench-models"),
    queries: Annotated[int, Option(min=1, help="For each kind of map.")] = 130,
    effort: Effort = 1.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Count learned-astar's expansions and its time, beside A* with the Euclidean heuristic."""
    from mlsbmp.bench import lattice as suite
    from mlsbmp.bench.trained import ModelCache

    own = {suite.SHIPPED: table_model(weights and api.load_model(weights))}
    sets = suite.sets_in(data, queries, seed)
    others = (
        suite.variants(ModelCache(models, non_negative(effort, "--effort"), seed)) if losses else {}
    )
    figures = {
        name: suite.measure(name, problems, (others if name == "generated" else {}) | own, site)
        for name, problems in sets.items()
    }
    show_each(figures, as_json)


@suite_command
def loha(
    site: SuiteRunner,
    data: Data,
    weights: Annotated[Path | None, Option(help="A model in place of the shipped one.")] = None,
    queries: Annotated[int, Option(min=1, help="For each kind of map.")] = 30,
    w: Annotated[
        list[float] | None, Option("--w", help="A bound; by default 2, 8, 32 and 128. Repeatable.")
    ] = None,
    true: Annotated[
        bool, Option("--true", help="Also search with the true escapes, which is slow.")
    ] = False,
    time_limit: options.TimeLimit = 10.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Count LoHA*'s expansions and its time, beside weighted A*."""
    from mlsbmp.bench import loha as suite

    if not all(1 <= own < math.inf for own in w or ()):
        raise InputError(f"--w must be at least 1, got {w}")
    model = escape_model(weights and api.load_model(weights))
    show(
        suite.measure(data, model, queries, w or suite.WEIGHTS, true, time_limit, seed, site),
        as_json,
    )
