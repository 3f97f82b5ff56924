"""The report: one HTML file, without scripts, that loads nothing."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from mlsbmp._support import files
from mlsbmp.experiments import cells, plots
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.experiments.summary import Summary

FILE = "report.html"


def write(results: StoredRuns, summaries: Sequence[Summary]) -> None:
    """Write the report into the results' folder."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(Path(__file__).with_name(FILE).read_text("utf-8"))
    planners = results.planners
    page = template.render(
        title=results.folder.resolve().name,
        runs=len(results),
        period=[f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}" for at in results.period],
        planners={name: json.dumps(planners[name], ensure_ascii=False) for name in planners},
        numbers={name: k for k, name in enumerate(planners)},
        machines=list(results.machines.values()),
        summaries=summaries,
        cells=cells,
        plots=plots,
    )
    files.write(results.folder / FILE, page.encode(errors="backslashreplace"))
