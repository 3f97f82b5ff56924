"""The report: one HTML file, without scripts, that loads nothing."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import resources

import jinja2

from mlsbmp._support import files
from mlsbmp.experiments import cells, plots
from mlsbmp.experiments.results import Results
from mlsbmp.experiments.summary import Summary

FILE = "report.html"


def write(results: Results, summaries: Sequence[Summary]) -> None:
    source = resources.files(__package__).joinpath(FILE).read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    planners = results.planners
    page = template.render(
        title=results.folder.resolve().name,
        runs=len(results),
        period=[f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}" for at in results.period],
        planners={name: json.dumps(own, ensure_ascii=False) for name, own in planners.items()},
        numbers={name: k for k, name in enumerate(planners)},
        machines=list(results.machines.values()),
        summaries=summaries,
        cells=cells,
        plots=plots,
    )
    files.write(results.folder / FILE, page.encode(errors="backslashreplace"))
