"""Running experiments: verified outcomes, isolation, resuming, and bad input."""

import contextlib
import functools
import json
import math
import mmap
import os
import signal
import sqlite3
import subprocess
import sys
import time
import types
from pathlib import Path

import numpy as np
import psutil
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import Experiment, InputError, Results, check, demo, plan
from mlsbmp._support import first_use
from mlsbmp._support.scripts import Scripts
from mlsbmp.bench.suites import harness
from mlsbmp.cli.main import main
from mlsbmp.experiments.identity import described
from unruly import AROUND, AROUND_COST, UNRULY, door, good, improving
from walls import walled


def outcomes(results):
    return {run.planner: run.outcome for run in results.runs()}


def keys(results):
    return [(r.problem, r.planner, r.seed, *r.budget) for r in results.runs()]


def test_a_run_is_the_same_as_a_call_of_plan(shelf, tmp_path):
    short = {"planner": "rrt-connect", "parameters": {"step": 0.02}, "simplify": False}
    problems, planners = (
        {"shelf": shelf, "maps/wall": walled()},
        {"short": short, "star": "rrtstar"},
    )
    results = Experiment(problems, planners, [3, 7], 60, [2000, 3000]).run(tmp_path, export=False)
    assert len(results) == len(set(keys(results))) == 16
    for run in results.runs():
        options = short if run.planner == "short" else {"planner": "rrtstar"}
        limits = {"time_limit": 60, "seed": run.seed, "iterations": run.iteration_limit}
        direct, stored = plan(problems[run.problem], **limits, **options), run.outcome
        assert (stored.status, stored.cost, stored.path.tolist()) == (
            direct.status,
            direct.cost,
            direct.path.tolist(),
        )
        assert stored.stats.exact_checks == direct.stats.exact_checks
        assert [step.cost for step in stored.stats.progress] == [
            s.cost for s in direct.stats.progress
        ]
    (machine,) = results.machines.values()
    assert (machine["ompl"][:2], machine["cores"] > 0, machine["numpy"]) == (
        "2.",
        True,
        np.__version__,
    )


def test_each_kind_of_failure_is_one_recorded_run(cube, tmp_path):
    planners = {name: case[0] for name, case in UNRULY.items()} | {
        "good": good,
        "ours": "rrt-connect",
    }
    experiment = Experiment([door(cube)], planners, 1, 0.25, hang_after=1.2)
    before, found = set(psutil.Process().children()), outcomes(experiment.run(tmp_path))
    for name, (_, status, words) in UNRULY.items():
        assert (found[name].status, found[name].cost) == (status, math.inf), name
        assert words in found[name].message, name
    assert (found["good"].cost, found["ours"].solved) == (pytest.approx(AROUND_COST), True)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("shared", [False, True])
def test_a_run_is_ended_once_it_grows_past_the_memory_limit(cube, tmp_path, shared):
    def holding(megabytes, pause):
        def planner(*query):
            size = megabytes * 2**20
            held = np.frombuffer(mmap.mmap(-1, size), np.uint8) if shared else np.empty(size, "u1")
            held[:] = 1
            return good(*query, pause=pause)

        return planner

    assert check(cube, door(cube).scene, AROUND) is None  # Compiling takes memory too.
    planners = {"under": holding(100, 0.3), "over": holding(1000 if shared else 220, 10)}
    found = outcomes(Experiment([door(cube)], planners, 1, 60, memory=200).run(tmp_path, 2))
    assert (found["under"].status, found["over"].status) == ("solved", "memory")
    assert ("more than 200 MB" in found["over"].message, found["over"].cost) == (True, math.inf)


def test_a_leak_is_not_charged_to_later_runs(cube, tmp_path):
    held = []

    def leaky(*query):
        held.append(np.ones(2**22))
        return good(*query, pause=0.03)

    results = Experiment([door(cube)], [leaky], 12, memory=150).run(tmp_path, 1, export=False)
    assert [run.outcome.status for run in results.runs()] == ["solved"] * 12


def test_first_use_is_neither_timed_nor_a_hang(cube, tmp_path):
    done = []

    def compiling(*query):
        if not done:
            with first_use.working():
                done.append(time.sleep(1.5))
        return good(*query)

    experiment = Experiment([door(cube)], [compiling], 1, 0.3, hang_after=0.5)
    assert outcomes(experiment.run(tmp_path, export=False))["compiling"].status == "solved"


def test_the_forms_of_a_users_planner(cube, tmp_path, capfd):
    def wrapping(problem, time_limit, seed, iterations):
        print("chatter")
        return plan(problem, "rrtstar", time_limit, seed, iterations=iterations)

    paused = {"planner": good, "parameters": {"pause": 0.05}}
    planners = [improving, wrapping, paused, og.RRTConnect, mlsbmp.planners.ClearanceRRT]
    found = outcomes(Experiment([door(cube)], planners, 1, 30, 500).run(tmp_path, export=False))
    assert [step.cost for step in found["improving"].curve] == pytest.approx([2.8, AROUND_COST])
    assert found["wrapping"].stats.iterations == 500
    assert found["good pause=0.05"].seconds >= 0.05
    assert (found["RRTConnect"].solved, found["ClearanceRRT"].solved) == (True, True)
    assert "chatter" not in capfd.readouterr().out


def test_vehicles_controls_are_replayed_and_misfits_are_recorded(tmp_path):
    yard = mlsbmp.Problem.from_dynobench(demo.YARD, tolerance=0.3)
    controls = plan(yard, "kino-rrt", 60, target_cost=math.inf).controls
    planners = {"whole": lambda *_: controls, "half": lambda *_: controls[::2], "astar": "astar"}
    results = Experiment({"yard": yard, "wall": walled()}, planners).run(tmp_path, export=False)
    found = {(run.problem, run.planner): run.outcome for run in results.runs()}
    assert found["yard", "whole"].controls.tolist() == controls.tolist()
    assert found["yard", "whole"].cost == pytest.approx(len(controls) * yard.robot.dt)
    assert (found["yard", "half"].status, found["yard", "astar"].status) == ("invalid", "unsuited")
    assert found["wall", "astar"].solved


def logged(file, problem, time_limit, seed):
    with open(file, "a") as log:
        print(seed, file=log)
    return good(problem, time_limit, seed, pause=0.01)


def test_results_grow_and_are_never_replaced(cube, tmp_path):
    out, planner = tmp_path / "out", functools.partial(logged, log := tmp_path / "log")
    first = [r.outcome.seconds for r in Experiment([door(cube)], {"a": planner}, 3).run(out).runs()]
    results = Experiment([door(cube)], {"a": planner, "b": "rrt-connect"}, 5).run(out)
    assert sorted(log.read_text().split()) == list("01234")
    assert [run.outcome.seconds for run in results.runs("a")][:3] == first
    for problems, planners, words in [
        ([door(cube, (-0.6, 0))], {"a": planner}, "another problem named '0'"),
        ([door(cube)], {"a": good}, "another planner named 'a'"),
        (
            [door(cube)],
            {"c": good, "b": {"planner": "rrt-connect", "simplify": False}},
            "named 'b'",
        ),
    ]:
        with pytest.raises(InputError, match=words):
            Experiment(problems, planners, 9).run(out)
    assert (len(results), list(results.planners)) == (10, ["a", "b"])
    with pytest.raises(InputError, match="is in use"):
        Experiment([door(cube)], [good]).run(tmp_path)


PLANNER = """
import mlsbmp
LIMIT = 11
def helper(): return 12
class Base:
    __slots__ = ("slot",)
    SHARED = 13
    @staticmethod
    def still(): return 14
    def __call__(self, problem, time_limit, seed):
        return None if 15 + LIMIT + helper() + sum(chosen() for _ in "a") else self
class Own(Base):
    def __init__(self): self._kept, self.slot = 16, 17
chosen = (lambda among: lambda: len(among))({18, "a"})
planner = Own()
"""


def test_any_change_to_a_users_planner_is_noticed_and_nothing_else():
    def identity(source):
        exec(source, names := {"__name__": "script"})
        return described(names["planner"])

    assert identity(PLANNER) == identity("# A note.\n" + PLANNER + "other = 1")
    assert len({identity(PLANNER.replace(str(k), "99")) for k in range(10, 19)}) == 9


def test_no_run_inherits_a_components_state(tmp_path):
    class Patience:
        asked = 0

        def should_stop(self, so_far):
            self.asked += 1
            assert self.asked <= 3
            return self.asked == 3

    experiment = Experiment([walled()], [{"planner": "rrtstar", "stop": Patience()}], 3, 60)
    assert [run.outcome.status for run in experiment.run(tmp_path, 1).runs()] == ["solved"] * 3


def test_a_better_path_after_the_limit_does_not_count(cube, tmp_path, capsys):
    def slow(*query):
        paths = improving(*query)
        yield next(paths)
        time.sleep(0.5)
        yield next(paths)

    Experiment([door(cube)], [slow], 1, 0.25).run(tmp_path, export=False)
    results = Experiment([door(cube)] * 2, [good], 1, 0.25).run(tmp_path, export=False)
    assert outcomes(results)["slow"].cost == pytest.approx(2.8)
    results.show()
    assert "on all these problems: slow on 1." in capsys.readouterr().out


SCRIPT = """
import functools, sys, mlsbmp
sys.path.append("../helpers")
import test_experiments as tests
cube = mlsbmp.Robot.from_urdf("../helpers/cube.urdf")
planner = functools.partial(tests.logged, sys.argv[1] + ".log")
mlsbmp.Experiment([tests.door(cube)], {"a": planner}, 300).run(sys.argv[1], 2, export=False)
"""


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(folder):
    with contextlib.suppress(InputError):
        return len(Results(folder))
    return 0


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_experiment_resumes(cube, tmp_path, blow):
    command, out = [sys.executable, "-c", SCRIPT, tmp_path / "out"], tmp_path / "out"
    process = subprocess.Popen(command, cwd=Path(__file__).parent, stderr=subprocess.DEVNULL)
    wait_for(lambda: stored(out) >= 20)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="another experiment is running"):
        Experiment([door(cube)], [good]).run(out)
    workers = psutil.Process(process.pid).children()
    process.send_signal(blow)
    process.send_signal(signal.SIGCONT)
    process.wait()
    wait_for(lambda: all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers))
    kept = {run.seed: run.outcome.seconds for run in Results(out).runs()}
    assert (len(workers), 20 <= len(kept) < 300) == (2, True)

    subprocess.run(command, cwd=Path(__file__).parent, check=True)
    runs, calls = list(Results(out).runs()), (tmp_path / "out.log").read_text().split()
    assert [run.seed for run in runs] == list(range(300))
    assert all(runs[seed].outcome.seconds == kept[seed] for seed in kept)
    assert all(calls.count(str(seed)) == 1 for seed in kept)
    assert len(calls) <= 302  # Only those that were under way are made again.


SUBCLASS = """
import beside
from ompl import geometric as og
class Own(og.RRTConnect):
    def __init__(self, si):
        super().__init__(si)
        self.setRange(beside.STEP)
"""


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as local:
        yield local


def test_on_dask_a_crash_is_recorded_and_a_lost_worker_loses_nothing(shelf, cluster, tmp_path):
    mark = tmp_path / "killed"

    def killer(problem, time_limit, seed):
        if seed == 30 and not mark.exists():
            mark.touch()
            os.kill(os.getppid(), signal.SIGKILL)  # The Dask worker, which this test started.
            time.sleep(60)
        return os.abort() if seed == 5 else None

    experiment = Experiment([shelf], [killer, "clearance-rrt"], 60, 60)
    results = experiment.run(tmp_path / "out", scheduler=cluster.scheduler_address, export=False)
    assert (mark.exists(), len(set(keys(results))), len(results)) == (True, 120, 120)
    statuses = [run.outcome.status for run in results.runs("killer")]
    assert statuses == ["timeout"] * 5 + ["crashed"] + ["timeout"] * 54
    for run in results.runs("clearance-rrt"):
        assert run.outcome.cost == plan(shelf, seed=run.seed, clearance=0).cost

    (tmp_path / "beside.py").write_text("STEP = 0.5")
    (tmp_path / "own.py").write_text(SUBCLASS)
    experiment = Experiment([walled()], [Scripts(tmp_path)["own.py:Own"]], 1, 60)
    (run,) = experiment.run(tmp_path / "own", scheduler=cluster, export=False).runs()
    assert run.outcome.solved, run.outcome.message

    def source():
        return mlsbmp.Cell(lambda q: bool(abs(q[0] - 0.5) > 0.1 or q[1] > 0.7), [(0, 1), (0, 1)])

    here, there = (
        mlsbmp.train("clearance-net", source, steps=20, scenes=12, **place).clearance(np.eye(2))
        for place in ({"workers": 1}, {"scheduler": cluster})
    )
    assert here.tolist() == there.tolist()
    with pytest.raises(InputError, match="cannot be sent to a cluster"):
        setup = mlsbmp.bridge.simple_setup(walled())
        mlsbmp.train("clearance-net", setup, steps=20, scenes=12, scheduler=cluster)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"planners": ["rrt"]}, "unknown planner 'rrt'; choose from: clearance-rrt"),
        ({"planners": [{"planner": "rrtstar", "step": 1}]}, "unknown option 'step'; choose from"),
        ({"planners": [{"planner": "ompl:RRT", "parameters": {"bias": 1}}]}, "goal_bias, inter"),
        ({"planners": [{"planner": "ompl:RRT", "parameters": {"goal_bias": 2}}]}, "from 0 to 1"),
        ({"planners": [{"planner": good, "parameters": {"paws": 1}}]}, "pause=0.0"),
        ({"planners": [{"planner": "rrt-connect", "proxy": 1}]}, "takes no proxy"),
        ({"planners": [{"planner": "rrtstar", "stop": 1}]}, "should_stop"),
        ({"planners": [{"planner": "rrtstar", "sampler": 1}]}, "sample"),
        ({"planners": [{"planner": "clearance-rrt", "proxy": 1}]}, "clearance"),
        ({"planners": [{"planner": "rrtstar", "simplify": "no"}]}, "true or false"),
        ({"planners": [lambda problem: None]}, "is called with"),
        ({"planners": ["rrtstar", "astar"]}, "on a map only"),
        ({"planners": ["rrtstar", "rrtstar"]}, "two planners are named"),
        ({"planners": {"a\nb": good}}, "a line of text"),
        ({"planners": []}, "at least one planner"),
        ({"problems": ["shelf.yaml"]}, "must be an mlsbmp.Problem"),
        ({"seeds": 0}, "at least one"),
        ({"seeds": [1, -1]}, "seeds must be"),
        ({"seeds": 10**9}, "more than the limit"),
        ({"time_limit": [1, 0]}, "above 0"),
        ({"time_limit": math.inf}, "time_limit must be"),
    ],
)
def test_bad_input_is_refused_before_any_run(cube, tmp_path, arguments, words):
    with pytest.raises(InputError, match=words):
        Experiment(**{"problems": [door(cube)], "planners": [good]} | arguments).run(
            tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


def test_other_databases_are_refused_and_left_alone(cube, tmp_path):
    experiment, file = Experiment([door(cube)], [good]), tmp_path / "runs.sqlite"
    experiment.run(tmp_path, export=False)
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 3")
    for words in ("has format 3", "not a database"):
        content = file.read_bytes()
        for attempt in (lambda: Results(tmp_path), lambda: experiment.run(tmp_path)):
            with pytest.raises(InputError, match=words):
                attempt()
        assert file.read_bytes() == content
        file.write_bytes(b"notes" * 100)


FILE = """
problems:
  - {{name: shelf, robot: {0}/arm.urdf, srdf: {0}/arm.srdf,
      scene: {0}/shelf.yaml, request: "queries/*.yaml"}}
  - {{name: 010, map: {0}/office.yaml, start: "0,0", goal: [28, -2e-1], radius: 0.25}}
  - {{name: grid, map: grid.map, scen: grid.scen, queries: [0, -1]}}
  - source: mine.py:problems
planners:
  - rrt-connect
  - {{name: 1.10, planner: "ompl:RRTConnect", simplify: No, parameters: {{range: 5e-1}}}}
  - {{planner: mine.py:planner, parameters: {{tries: 2, label: first}}}}
seeds: [4]
time_limit: 2e1
iterations: 1e5
"""
MINE = """
import mlsbmp
from mlsbmp import demo
problems = lambda: [demo.office_problem()]
def planner(problem, time_limit, seed, tries, label):
    assert (tries, label, time_limit, seed) == (2, "first", 20, 4)
    return mlsbmp.plan(problem, "rrt-connect")
"""


@pytest.fixture
def file(tmp_path):
    (home := tmp_path / "home" / "queries").mkdir(parents=True)
    for name in "ab":
        (home / f"{name}.yaml").write_bytes(demo.REQUEST.read_bytes())
    home = home.parent
    (home / "grid.map").write_text("type octile\nheight 3\nwidth 3\nmap\n...\n.@.\n...\n")
    (home / "grid.scen").write_text("version 1\n" + "0 grid.map 3 3 0 0 2 2 4\n" * 3)
    (home / "mine.py").write_text(MINE)
    (home / "trial.yaml").write_text(FILE.format(demo.URDF.parent))
    return home / "trial.yaml"


def test_an_experiment_from_a_file(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["bench", str(file), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    names = ["rrt-connect", "1.10", "planner tries=2 label=first"]
    assert [(row["planner"], row["runs"]) for row in rows] == [(name, 6) for name in names]
    assert (rows[0]["solved"], rows[2]["solved"], rows[0]["iteration_limit"]) == (6, 6, 10**5)
    results = Results("trial.results")
    assert [problem.name for problem in results.problems()] == [
        "shelf/a",
        "shelf/b",
        "010",
        "grid/0",
        "grid/2",
        "source4/0",
    ]
    assert results.planners["1.10"] == {
        "planner": "ompl:RRTConnect",
        "simplify": False,
        "parameters": {"range": 0.5},
    }
    for command in (["bench", "run", str(file)], ["bench", "report", "trial.results"]):
        assert main(command) == 0
        assert "6/6" in capsys.readouterr().out
    assert len(results) == 18


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seeds:", "seed:", "unknown key 'seed'; choose from: problems"),
        ("radius:", "radios:", "entry 2 of problems: unknown key 'radios'"),
        ("grid.scen", "gone.scen", "gone.scen: cannot be read"),
        ("queries/*", "gone/*", "no file matches"),
        ("[0, -1]", "[3]", "has 3 queries"),
        ("mine.py:planner", "mine.py:plan", "unknown name 'plan'"),
        ("mine.py:planner", "gone.py:plan", "a file that exists"),
        ("simplify: No", "stop: gone.safetensors", "gone.safetensors: cannot be read"),
        ("range: 5e-1", "range: far", "range must be a number"),
        ("name: grid", "name: shelf/a, start: [0, 0]", "unknown key 'start'"),
        ("mine.py:problems", "mine.py:planner", "failed with TypeError"),
        ("map: grid.map", "map: ~nobody-at-all/grid.map", "cannot be read"),
        ("source: mine.py:problems", "{name: x}", "needs one of the keys"),
    ],
)
def test_a_bad_file_is_one_line_and_runs_nothing(file, capsys, old, new, words):
    file.write_text(file.read_text().replace(old, new))
    assert main(["bench", "run", str(file), "--out", str(out := file.parent / "out")]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert (words in message, "trial.yaml" in message, out.exists()) == (True, True, False), message


def test_a_suite_keeps_its_runs_and_resumes(tmp_path, capsys):
    command = ["bench", "density", "--queries", "2", "--out", str(tmp_path), "--json"]
    printed = [(main(command), capsys.readouterr().out) for _ in range(2)]
    assert printed[0] == printed[1]
    assert (len(Results(tmp_path)), (tmp_path / "report.html").exists()) == (16, True)
    assert Results(tmp_path).frame()["hits"].min() > 0


def test_the_harness_benchmark_pairs_its_rounds(monkeypatch):
    asked, timed = [], harness._timed
    seconds = iter([4.0, 2.0, 8.0, 5.0, 3.0, 1.0])

    def with_set_times(experiment, **place):
        if len(experiment) != 4:
            return timed(experiment, **place)
        asked.append(place["workers"])
        return next(seconds), 0.0

    monkeypatch.setattr(harness, "_timed", with_set_times)
    monkeypatch.setattr(harness, "_ROUNDS", 3)
    monkeypatch.setattr(harness, "_SCALED_RUNS", 4)
    figures = harness.measure(100, dask=False)
    row = figures["variants"]["local"]
    assert asked == [1, 2] * 3
    assert [row[key] for key in ("least_ratio", "ratio", "greatest_ratio")] == [1.6, 2, 3]
    assert row["added_ms_a_run"] > 0
    assert figures["peak_megabytes"]["100 runs and their report"]["main"] > 50


def test_an_edit_to_a_module_that_a_planner_goes_through_is_noticed(cube, tmp_path):
    package, settings = types.ModuleType("my_package"), types.ModuleType("my_package.settings")
    package.settings, settings.DETOUR = settings, 0.5
    code = "lambda problem, *_: [problem.start, [0, my_package.settings.DETOUR], problem.goal]"
    planner = eval(code, {"my_package": package, "__name__": "my_script"})
    problem = mlsbmp.Problem.for_arm(cube, mlsbmp.Scene(), [-0.5, 0], [0.5, 0])
    mlsbmp.Experiment([problem], {"mine": planner}).run(tmp_path, 1, export=False)
    settings.DETOUR = 0.25
    with pytest.raises(mlsbmp.InputError, match="mine"):
        mlsbmp.Experiment([problem], {"mine": planner}).run(tmp_path, 1, export=False)
