"""Importing benchmark logs."""

import contextlib
import math
import sqlite3

import numpy as np
import pytest
from ompl import geometric as og
from ompl import tools as ot

import mlsbmp
from mlsbmp import InputError, Results
from mlsbmp.bridge.stock import PLANNERS, box_setup, seeded
from mlsbmp.experiments.logs import syntax
from walls import walled

LOG = """\
OMPL version 1.6.0
Experiment door
0 experiment properties
Running on lab
Starting at 2024-03-01 10:00:00
<<<|
  - extent: 10
Start states:
RealVectorState [0 0]
Goal state, threshold = 0, memory address = 0x55aa, state =
RealVectorState [4 4]
Optimization Objective: Path Length @0x55bb
|>>>
7 is the random seed
1 seconds per run
4096 MB per run
4 runs per planner
4 seconds spent to collect the data
1 enum type
status|Unknown status|Invalid start|Invalid goal|Unrecognized goal type|Timeout|Approximate solution|Exact solution|Crash
2 planners
geometric_RRTstar
2 common properties
longest_valid_segment_fraction = 0.01
range = 2
8 properties for each run
approximate solution BOOLEAN
correct solution BOOLEAN
simplification time REAL
simplified solution length REAL
solution length REAL
solved BOOLEAN
status ENUM
time REAL
4 runs
0; 1; 0.25; 6; 7; 1; 6; 1; 
1; 1; 0.25; 2; 3; 0; 5; 1; 
0; 0; 0.25; 6; 7; 1; 6; 1; 
; ; nan; inf; -nan; 0; 4; 1; 
2 progress properties for each run
best cost REAL
time REAL
4 runs
inf,0.1,;9,0.2,;9,0.3,;8,0.4,;
inf,0.1,;

nan,0.1,;
.
geometric_EST
2 common properties
goal_bias = 0.05
range = 2
3 properties for each run
solution length REAL
solved BOOLEAN
time REAL
1 runs
12; 1; 0.5; 
.
"""  # noqa: E501, W291

MOVEIT = """\
MoveIt! version 1.1.9
Experiment pick
Running on lab
Starting at 2021-Jun-01 10:00:00.5
<<<|
|>>>
0 is the random seed
5 seconds per run
-1 MB per run
3 seconds spent to collect the data
0 enum types
1 planners
RRTConnect (ompl)
0 common properties
6 properties for each run
final_path_correct BOOLEAN
final_path_length REAL
path_plan_length REAL
path_plan_time REAL
solved BOOLEAN
time REAL
4 runs
true; 3; 5; 0.25; true; 0.5;
false; 3; 5; 0.25; true; 0.5;
; ; ; ; false; 5.01;
; ; ; ; true; 2;
.
"""


@pytest.fixture
def imported(tmp_path):
    def run(*texts, **options):
        files = [tmp_path / f"{k}.log" for k in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Results.from_ompl_logs(files, tmp_path / "out", **{"export": False, **options})

    return run


def table(results):
    outcomes = (run.outcome for run in results.runs())
    return [(o.status, o.first_seconds, o.seconds, o.cost) for o in outcomes]


def later(text):
    return text.replace("10:00:00", "11:00:00").replace("0x55", "0x66")


RUNS = [
    ("solved", 0.2, 1.25, 6),
    ("approximate", math.inf, 1.25, math.inf),
    ("invalid", math.inf, 1.25, math.inf),
    ("timeout", math.inf, 1, math.inf),
    ("solved", 0.5, 0.5, 12),
]


def test_what_the_columns_mean(imported):
    results = imported(LOG)
    assert table(results) == RUNS
    curve = [(step.seconds, step.cost) for step in next(results.runs()).outcome.curve]
    assert curve == [(0.2, 9), (0.4, 8), (1, 7), (1.25, 6)]
    assert results.frame().exact_checks.isna().all()
    (problem,) = results.problems()
    assert (problem.name, problem.scene, problem.kind) == ("door", "door", "other")
    assert problem.direct is problem.features is None


def test_another_objective_is_not_mixed_with_lengths(imported):
    results = imported(LOG.replace("Path Length", "Mechanical Work"))
    assert [row[3] for row in table(results) if row[0] == "solved"] == [8, math.inf]


def test_moveits_log_and_its_report(imported):
    results = imported(MOVEIT, export=True)
    assert table(results) == [
        ("solved", 0.25, 0.5, 3),
        ("invalid", math.inf, 0.5, math.inf),
        ("timeout", math.inf, 5.01, math.inf),
        ("solved", 2, 2, math.inf),
    ]
    assert results.summary()[0]["mean_cost_ratio"] == 1
    page = (results.folder / "report.html").read_text()
    assert ("were not verified" in page, "has been verified" in page) == (True, False)
    again = Results.from_ompl_logs(results.folder / "ompl", results.folder, export=False)
    assert len(again) == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("; \n", ";\n").rstrip(),
        lambda text: text.replace("lab", "lab\xe9").encode("latin-1"),
        lambda text: text.partition("\n")[2].replace("0 experiment properties\n", ""),
        lambda text: text + text,
    ],
)
def test_other_forms_of_a_log(change, imported):
    assert table(imported(change(LOG))) == RUNS


def test_a_log_that_is_cut_anywhere_is_refused(tmp_path):
    for length in range(len(LOG.rstrip())):
        (tmp_path / "cut.log").write_text(LOG[:length])
        with pytest.raises(InputError, match=r"cut\.log: .*cut short"):
            Results.from_ompl_logs(tmp_path / "cut.log", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"SQLite format 3\0\x10", "no benchmark log .*saveResultsToFile"),
        (LOG.replace("12; 1; 0.5", "12; 1; 0,5"), "line 58: expected a number for 'time'"),
        (LOG.replace("12; 1; 0.5", "12; 1"), "line 58: expected 3 values"),
        (LOG.replace("12; 1; 0.5", "12; 1; nan"), "line 58: the run has no time"),
        (LOG.replace("1 seconds per", "0 seconds per"), "no time limit"),
    ],
)
def test_one_bad_log_keeps_all_out(text, words, imported, tmp_path):
    with pytest.raises(InputError, match=words):
        imported(LOG, text)
    assert not (tmp_path / "out").exists()


def test_the_size_limit(tmp_path):
    with (tmp_path / "large.log").open("w") as file:
        file.truncate(syntax.MOST_MEGABYTES * 2**20 + 1)
    with pytest.raises(InputError, match="limit of 256 MB"):
        Results.from_ompl_logs(tmp_path, tmp_path / "out")


def test_more_logs_add_runs_once(imported):
    imported(LOG)
    results = imported(later(LOG), LOG.replace("\n", "\r\n"), later(LOG))
    assert [run.seed for run in results.runs("ompl:RRTstar")] == [*range(8)]
    results = imported(later(LOG).replace("1 seconds per", "2 seconds per").replace("11:", "12:"))
    assert (len(results), results.budgets) == (15, [(1, None), (2, None)])


def test_experiments_of_one_name_are_told_apart(imported):
    sized = LOG.replace("0 experiment properties", "1 experiment properties\nnum dofs INTEGER = 3")
    results = imported(LOG, later(LOG).replace("[4 4]", "[5 5]"), sized)
    names = [problem.name for problem in results.problems()]
    assert [name[:6] for name in names] == ["door", "door #", "door/n"]
    assert names[2] == "door/num_dofs=3"


def test_planners_are_told_apart_by_what_was_set(imported):
    larger = LOG.replace("door", "hall").replace("extent: 10", "extent: 20")
    results = imported(LOG, larger, larger.replace("range = 2", "range = 4").replace("hall", "gym"))
    assert results.planners == {
        "ompl:RRTstar": {"planner": "ompl:RRTstar"},
        "ompl:RRTstar range=2": {"planner": "ompl:RRTstar", "parameters": {"range": 2}},
        "geometric_EST": {"planner": "geometric_EST", "parameters": {"goal_bias": 0.05}},
        "geometric_EST range=2": {
            "planner": "geometric_EST",
            "parameters": {"goal_bias": 0.05, "range": 2},
        },
    }
    assert results.portable == {"ompl:RRTstar", "ompl:RRTstar range=2"}


def test_an_experiment_adds_to_logs_whose_problem_is_given(imported):
    imported(LOG)
    results = imported(LOG, problems={"door": walled()})
    assert next(results.problems()).features
    experiment = mlsbmp.Experiment({"door": walled()}, ["rrt-connect"], 1, 1)
    assert len(experiment.run(results.folder, 1, export=False)) == 6
    with pytest.raises(InputError, match="a log cannot show that it is the same"):
        imported(later(MOVEIT), later(LOG))
    with pytest.raises(InputError, match="unknown experiment 'hall'; choose from: door"):
        imported(LOG, problems={"hall": walled()})
    assert (len(results), results.imported) == (6, 5)


@pytest.fixture(scope="module")
def real_log(tmp_path_factory):
    """The log of every stock planner but AORRTC, which crashes ``Benchmark``; and two set ones."""
    file = tmp_path_factory.mktemp("log") / "wall.log"
    with seeded(0):
        setup = box_setup(np.array([[0.0, 1], [0, 1]]), [0.1, 0.1], [0.9, 0.1])
        setup.setStateValidityChecker(lambda s: not (0.4 < s[0] < 0.6 and s[1] < 0.8))
        benchmark, si = ot.Benchmark(setup, "wall"), setup.getSpaceInformation()
        planners = [getattr(og, name)(si) for name in PLANNERS if name != "AORRTC"]
        (slow := og.RRT(si)).setRange(1e-4)
        (eager := og.RRTstar(si)).setDelayCC(False)
        for planner in (*planners, slow, eager):
            benchmark.addPlanner(planner)
        benchmark.benchmark(ot.Request(0.05, 4096, 1, 0.02, False, False))
        benchmark.saveResultsToFile(str(file))
    return file


def test_stock_planners_come_as_options_that_we_can_run(real_log, tmp_path):
    results = Results.from_ompl_logs(real_log, tmp_path, export=False)
    names = {f"ompl:{name}" for name in PLANNERS if name != "AORRTC"}
    assert results.portable == names | {"ompl:RRT range=0.0001", "ompl:RRTstar delay_cc=False"}
    assert mlsbmp.Experiment(walled(), results.planners).planners.keys() == results.portable


def test_a_real_log_reads_as_ompls_tool_reads_it(real_log, tmp_path):
    ot.readBenchmarkLog(str(tmp_path / "arena.db"), [str(real_log)], False)
    query = """SELECT solved AND correct_solution, time + ifnull(simplification_time, 0),
        ifnull((SELECT min(time) FROM progress WHERE runid = id AND best_cost < 1e300), time),
        solution_length, graph_states FROM runs ORDER BY id"""
    with contextlib.closing(sqlite3.connect(tmp_path / "arena.db")) as database:
        wanted = database.execute(query).fetchall()
    runs = Results.from_ompl_logs(real_log, tmp_path / "out", export=False).runs()
    for run, (solved, seconds, first, length, states) in zip(runs, wanted, strict=True):
        outcome = run.outcome
        assert (outcome.solved, outcome.stats.vertices) == (bool(solved), states)
        assert (outcome.seconds, outcome.extra.get("logged_solution_length")) == (seconds, length)
        assert outcome.first_seconds == (
            min(first, outcome.extra["logged_time"]) if solved else math.inf
        )
