"""What the experiment tool itself costs, in time and in memory, and how it scales."""

import contextlib
import importlib.util
import itertools
import json
import tempfile
import threading
from collections.abc import Iterator
from time import perf_counter
from typing import Annotated, Any

import numpy as np
import psutil
from typer import Option

from mlsbmp import demo
from mlsbmp.bench.runner import Figures
from mlsbmp.bench.tables import print_figures
from mlsbmp.cli import options
from mlsbmp.experiments.experiment import Experiment

_ROUNDS, _SCALED_RUNS = 7, 600
_FIXED_WORK = {"planner": "rrtstar", "simplify": False}


def _timed(experiment: Experiment, export: bool = False, **place: Any) -> tuple[float, float]:
    """Return the seconds of the whole call, and those within the planners."""
    with tempfile.TemporaryDirectory() as folder:
        began = perf_counter()
        results = experiment.run(folder, export=export, **place)
        return perf_counter() - began, sum(run.outcome.seconds for run in results.runs())


@contextlib.contextmanager
def _peak_megabytes() -> Iterator[dict[str, float]]:
    """Yield a dict that ends up with the most memory that this process, and any worker, has had."""
    peaks, done, process = {"main": 0.0, "worker": 0.0}, threading.Event(), psutil.Process()

    def watch() -> None:
        while not done.wait(0.1):
            for each in (process, *process.children()):
                key = "main" if each is process else "worker"
                with contextlib.suppress(psutil.Error):
                    peaks[key] = max(peaks[key], each.memory_info().rss / 2**20)

    (thread := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def command(
    runs: Annotated[int, Option(min=100, help="For the test of memory.")] = 100_000,
    as_json: options.Json = False,
) -> None:
    """Measure what the experiment tool adds to a run, its memory, and two workers against one."""
    figures = measure(runs, importlib.util.find_spec("distributed") is not None)
    print(json.dumps(figures, indent=2)) if as_json else print_figures(figures)


def measure(runs: int, dask: bool) -> Figures:
    """Return the figures for local workers, and with ``dask`` for a cluster on this machine."""
    shelf, office = [demo.shelf_problem()], [demo.office_problem()]
    quick = {count: Experiment(shelf, "clearance-rrt", count) for count in (runs // 10, runs)}
    steady = Experiment(office, [_FIXED_WORK], _SCALED_RUNS, iterations=5000)
    _timed(Experiment(shelf, "clearance-rrt"), export=True)  # For the imports and first use.
    _timed(Experiment(office, [_FIXED_WORK], iterations=1), export=True)
    memory = {}
    for count, experiment in quick.items():
        with _peak_megabytes() as memory[f"{count:,} runs and their report"]:
            _timed(experiment, export=True, workers=1)
    places = ("local", "Dask") if dask else ("local",)
    rows = {where: _scaling(where, steady, quick[runs // 10]) for where in places}
    return {"variants": rows, "peak_megabytes": memory}


def _scaling(where: str, steady: Experiment, quick: Experiment) -> dict[str, float]:
    """Return medians of rounds in which one worker and two take turns, as a machine drifts."""
    added, rates = [], np.empty((2, _ROUNDS))
    for turn, count in itertools.product(range(_ROUNDS), (1, 2)):
        with _place(where, count) as place:
            rates[count - 1, turn] = len(steady) / _timed(steady, **place)[0]
            if count == 1:
                whole, inside = _timed(quick, **place)
                added.append(1e3 * (whole - inside) / len(quick))
    ratios = rates[1] / rates[0]
    return {
        "added_ms_a_run": float(np.median(added)),
        "runs_a_second": float(np.median(rates[0])),
        "with_two_workers": float(np.median(rates[1])),
        "ratio": float(np.median(ratios)),
        "least_ratio": float(ratios.min()),
        "greatest_ratio": float(ratios.max()),
    }


@contextlib.contextmanager
def _place(where: str, workers: int) -> Iterator[dict[str, Any]]:
    if where == "local":
        yield {"workers": workers}
        return
    from distributed import LocalCluster

    private = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **private) as cluster:
        warm_ups = (demo.shelf_problem(), "clearance-rrt"), (demo.office_problem(), _FIXED_WORK)
        for problem, planner in warm_ups:
            _timed(Experiment([problem], [planner], 50, iterations=5000), scheduler=cluster)
        yield {"scheduler": cluster}
