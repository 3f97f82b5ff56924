"""What is made of results, read by pandas, OMPL's own tool and a browser."""

import contextlib
import csv
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mlsbmp import Experiment, Results, Stats
from mlsbmp.experiments.outcome import Measured, Outcome
from mlsbmp.experiments.summary import Summary
from mlsbmp.result import Improvement
from walls import walled

SCRIPT = "<script>document.title='run'</script>"
NAMES = [SCRIPT, "=1+1", '[bold]:x: $\\no$; a, "b" \'); DROP TABLE runs; --', "."]


def raising(*query):
    raise ValueError("=cmd()\n<img src=x onerror=\"document.title='run'\">\x1b[2J")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    planners = dict(zip(NAMES, ["rrtstar", "ompl:RRTstar", "rrt-connect", raising], strict=True))
    problems = {"../<b>|>>> x/1": walled(), "../<b>|>>> x/2": walled(4), "@sum": walled(8)}
    experiment = Experiment(problems, planners, 2, 30, 1500)
    return experiment.run(tmp_path_factory.mktemp("<i>results"))


def test_pandas_reads_the_tidy_data(results):
    runs, steps = (pd.read_csv(results.folder / f"{name}.csv") for name in ("runs", "progress"))
    assert (len(runs), runs.solved.dtype, runs.cost.dtype) == (24, bool, float)
    assert runs.planner.unique().tolist() == [SCRIPT, "'=1+1", *NAMES[2:]]
    assert results.frame().planner.unique().tolist() == NAMES
    key = ["problem", "planner", "seed"]
    last, solved = steps.groupby(key).cost.last(), runs[runs.solved].set_index(key)
    assert last.tolist() == pytest.approx(solved.cost.sort_index().tolist())
    assert steps.groupby(key).seconds.is_monotonic_increasing.all()
    assert steps.groupby("planner").size()["'=1+1"] > 12  # A stock planner has a curve too.
    for name in ("runs", "progress"):
        with (results.folder / f"{name}.csv").open() as file:
            assert not [c for row in csv.reader(file) for c in row if c.startswith(tuple("=+-@"))]


def test_cpu_time_counts_threads_and_not_waiting(tmp_path):
    def spin():
        while time.thread_time() < 0.03:
            pass

    def planner(*query):
        (thread := threading.Thread(target=spin)).start()
        thread.join()
        time.sleep(0.05)

    runs = Experiment(walled(), planner).run(tmp_path, 1, export=False).frame()
    assert 0.03 <= runs.cpu_seconds[0] <= runs.seconds[0] - 0.04


def test_stats_come_back_whole(tmp_path):
    made = Stats(0.5, 1, 2, 3, 4, 5, 6, {"search": 0.25}, 7, [Improvement(0.1, 1, 2, 3.0)])
    planner = Measured(lambda *query: Outcome("solved", 0.6, cost=3.0, stats=made))
    results = Experiment([0], [planner]).run(tmp_path, 1, export=False)
    assert [run.outcome.stats for run in results.runs()] == [made]
    assert results.frame().learned_samples.tolist() == [6]


def test_ompls_own_tool_loads_the_logs(results, tmp_path):
    logs = sorted(results.folder.glob("ompl/*.log"))
    tool = Path(sys.executable).with_name("ompl_benchmark_statistics")
    subprocess.run([tool, *logs, "-d", tmp_path / "arena.db"], check=True, capture_output=True)
    with contextlib.closing(sqlite3.connect(tmp_path / "arena.db")) as database:
        query = """SELECT p.name, time, solution_length, description,
            (SELECT count(*) FROM progress WHERE runid = runs.id)
            FROM runs JOIN plannerConfigs p ON p.id = plannerid JOIN enums ON value = status"""
        loaded = database.execute(query).fetchall()
        limits = database.execute("SELECT timelimit, runcount FROM experiments").fetchall()
    words = {"solved": "Exact solution", "error": "Abort", "timeout": "Timeout"}
    ours = [(run.planner, run.outcome) for run in results.runs()]
    ours = [
        (n, o.seconds, o.cost if o.solved else None, words[o.status], len(o.curve)) for n, o in ours
    ]
    for got, wanted in zip(sorted(loaded), sorted(ours), strict=True):
        assert got == pytest.approx(wanted)
    assert sorted(limits) == [(30, 2), (30, 4)]


def test_our_logs_come_back_as_the_same_results(results, tmp_path):
    back = Results.from_ompl_logs(results.folder / "ompl", tmp_path, export=False)
    assert (back.planners, back.portable) == (results.planners, results.portable)
    key = ["problem", "planner", "seed"]
    ours, theirs = (r.frame().set_index(key).sort_index() for r in (results, back))
    pd.testing.assert_frame_equal(
        ours.drop(columns="message"), theirs[ours.columns.drop("message")]
    )
    figures = [sorted(r.summary(), key=lambda row: row["planner"]) for r in (results, back)]
    assert [row["success_interval"] for row in figures[0]] == [
        row["success_interval"] for row in figures[1]
    ]
    assert len(back.frame(progress=True)) == len(results.frame(progress=True))


def test_names_stay_text_in_the_terminal(results, capsys):
    results.show()
    printed = capsys.readouterr().out
    assert ("[bold]:x:" in printed, "=1+1" in printed, "\x1b" in printed) == (True, True, False)


def test_the_report_in_a_browser(results):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Without the page's own policy, so that it is the escaping that is tested.
        page, seen = (
            playwright.chromium.launch(executable_path=browser).new_page(bypass_csp=True),
            [],
        )
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", seen.append)
        page.goto(address := (results.folder / "report.html").as_uri())
        assert page.locator(".summary .planner").all_text_contents() == NAMES
        assert page.locator(".pairs .planner").all_text_contents() == NAMES
        assert page.title().startswith("<i>results")
        assert page.locator("script, img[src=x]").count() == 0
        assert "<img src=x" in page.inner_text("body")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 300)") == [True] * 4
        assert [url for url in seen if not str(url).startswith("data:")] == [address]


def test_the_statistics_agree_with_scipys(tmp_path):
    rng = np.random.default_rng(0)
    hard = rng.normal(0, 1, (60, 1))  # A problem's seeds are alike, which widens the intervals.
    first = np.exp(hard + rng.normal(-4, 0.2, (60, 4)))
    first[first > 0.05] = np.inf
    costs = 1 + rng.random((60, 4))

    def run(k, limit, seed):
        if first[k, seed] == np.inf:
            return Outcome("timeout", limit)
        steps = [
            Improvement(first[k, seed], 1, 1, 2 * costs[k, seed]),
            Improvement(0.06, 2, 2, costs[k, seed]),
        ]
        return Outcome("solved", limit, cost=costs[k, seed], stats=Stats(progress=steps))

    results = Experiment(range(60), [Measured(run)], 4, 0.1).run(tmp_path, 1, export=False)
    solved, (row,) = first < np.inf, results.summary()
    ratios = np.where(solved, costs / np.where(solved, costs, 9).min(axis=1, keepdims=True), np.nan)
    assert row["success"] == solved.mean()
    for key, statistic, values in [
        ("median_first_seconds", np.median, first),
        ("mean_cost_ratio", np.nanmean, ratios),
    ]:
        assert row[key] == pytest.approx(statistic(values))
        low, high = stats.bootstrap(
            [np.arange(60)],
            lambda k, f=statistic, v=values: f(v[k]),
            method="percentile",
            n_resamples=2000,
            rng=1,
        ).confidence_interval
        assert row[f"{key}_interval"] == pytest.approx([low, high], abs=0.12 * (high - low))
    summary = Summary(results, (0.1, None))
    (column,) = summary.columns.values()
    for at, share, cost in zip(
        summary.times, column.estimates[0, 3:], column.cost_quantile(0.5), strict=True
    ):
        assert share == pytest.approx(np.mean(first <= at))
        now = np.where(first <= at, ratios * (1 if at >= 0.06 else 2), np.inf)
        assert cost == pytest.approx(np.quantile(now, 0.5, method="inverted_cdf"), rel=0.02)
