"""The suites of ``mlsbmp bench`` for choosing planners, stopping them, and the tool itself."""

import importlib.util
from pathlib import Path
from typing import Annotated

from typer import Option

from mlsbmp import api
from mlsbmp._support.values import instance
from mlsbmp.bench.site import SuiteRunner
from mlsbmp.cli import options
from mlsbmp.cli.bench import app, show, show_each, suite_command
from mlsbmp.errors import InputError
from mlsbmp.experiments.generated import mixed_problems
from mlsbmp.selection.selector import Selector

_Data = Annotated[Path | None, Option(envvar="MLSBMP_DATA", help="Test on the public data too.")]
_Queries = Annotated[int, Option(min=1, help="Public ones from each family of maps.")]
_UNSEEN = 1_000_000  # Far from the seeds that anyone trains or tunes on.


@suite_command
def ensemble(
    site: SuiteRunner,
    data: _Data = None,
    weights: Annotated[Path | None, Option(help="A selector in place of the shipped one.")] = None,
    scenes: Annotated[int, Option(min=1, help="Times three generated problems of each kind.")] = 70,
    queries: _Queries = 24,
    seeds: Annotated[int, Option(min=1, help="Runs of each problem.")] = 2,
    time_limit: Annotated[list[float], Option(help="Seconds. Repeatable.")] = [0.003, 0.01, 0.03],  # noqa: B006
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Run the ensemble on arms, discs and cars, beside each planner of its pool."""
    from mlsbmp.bench import ensemble as suite
    from mlsbmp.bench import public

    selector = (
        instance(api.load_model(weights), Selector, "--weights") if weights else Selector.shipped()
    )
    if None in selector.planners.values():
        raise InputError(
            f"{weights}: has planners of your own; compare it in an experiment of yours"
        )
    sets = {"generated": mixed_problems(scenes, _UNSEEN + seed)}
    if data:
        sets["public"] = public.mixed(data, queries, seed)
    figures = {
        part: suite.measure(own, selector, time_limit, seeds, site, part)
        for part, own in sets.items()
    }
    show_each(figures, as_json)


@suite_command
def stopping(
    site: SuiteRunner,
    data: _Data = None,
    planner: Annotated[list[str] | None, Option(help="An optimal planner. Repeatable.")] = None,
    trade: Annotated[
        list[float], Option(help="The share of the cost that a second is worth. Repeatable.")
    ] = [0.1, 1.0],  # noqa: B006
    scenes: Annotated[
        int, Option(min=8, help="Maps to train on; half as many new ones test.")
    ] = 150,
    queries: _Queries = 24,
    time_limit: options.TimeLimit = 0.5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Learn when to stop on generated maps, and test that on others."""
    from mlsbmp.bench import public
    from mlsbmp.bench import stopping as suite

    sets = {
        "training": mixed_problems(scenes, seed, ("map",)),
        "generated": mixed_problems(scenes // 2, _UNSEEN + seed, ("map",)),
    }
    if data:
        sets["public"] = public.on_maps(data, queries, seed)
    show(suite.measure(sets, planner or suite.PLANNERS, trade, time_limit, seed, site), as_json)


@app.command()
def harness(
    runs: Annotated[int, Option(min=100, help="For the test of memory.")] = 100_000,
    as_json: options.Json = False,
) -> None:
    """Measure what the experiment tool adds to a run, its memory, and two workers against one."""
    from mlsbmp.bench import harness as suite

    show(suite.measure(runs, importlib.util.find_spec("distributed") is not None), as_json)
