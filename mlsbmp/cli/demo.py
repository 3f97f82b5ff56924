"""``mlsbmp demo``."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from mlsbmp.cli import options
from mlsbmp.demo import shelf_problem


def demo(
    out: Annotated[Path, Option(help="The folder for the path and the picture.")] = Path(),
    runs: Annotated[int, Option(min=1, max=10_000, help="Seeds for each planner.")] = 5,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> int:
    """Reach into a shelf with a built-in 7-joint arm, beside stock OMPL."""
    from mlsbmp.bench import report  # Kept off the start-up of other commands.
    from mlsbmp.bench.runs import STOCK, run_all, summaries
    from mlsbmp.viz.arm_picture import draw_path

    problem, planners = shelf_problem(), ("clearance-rrt", "rrt-connect", STOCK)
    found = {planner: run_all(planner, [problem] * runs, 5.0, seed) for planner in planners}
    result, written = found["clearance-rrt"][0].result, out / "demo_path.json"
    if result:
        result.save(written)
        draw_path(problem, result.path, written.with_suffix(".png"))
    if as_json:
        print(json.dumps({**result.to_dict(), "planners": summaries(found)}))
    else:
        report.print_figures(f"Reaching into a shelf, {runs} seeds", summaries(found))
        print(f"wrote {written} and {written.with_suffix('.png')}" if result else result.message)
    return 0 if result else 1
