"""The report: one HTML file, without scripts, that loads nothing."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from mlsbmp._support import files
from mlsbmp.experiments import cells, plots
from mlsbmp.experiments.comparison import against_best
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.experiments.summary import Summary
from mlsbmp.experiments.tuning import record

FILE = "report.html"


def write(results: StoredRuns, summaries: Sequence[Summary]) -> None:
    """Write the report into the results' folder."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(Path(__file__).with_name(FILE).read_text("utf-8"))
    planners, machines = results.planners, list(results.machines.values())
    page = template.render(
        title=results.folder.resolve().name,
        runs=len(results),
        period=[f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}" for at in results.period],
        planners={name: json.dumps(planners[name], ensure_ascii=False) for name in planners},
        numbers={name: k for k, name in enumerate(planners)},
        tuning=record.described(results.folder),
        imported=results.imported,
        machines=machines,
        facts=list(dict.fromkeys(fact for machine in machines for fact in machine)),
        against_best=against_best,
        summaries=summaries,
        cells=cells,
        plots=plots,
    )
    files.write(results.folder / FILE, page.encode(errors="backslashreplace"))
