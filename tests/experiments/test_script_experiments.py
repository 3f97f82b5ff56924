"""Experiments on OMPL scripts: their names, resuming them, and sending them to a cluster."""

import functools
import os
import sys
import types

import fcl
import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from mlsbmp import Experiment, InputError, Problem, plan
from mlsbmp.bridge.stock import box_setup
from mlsbmp.experiments.black_boxes import identity

STATEFUL = """
import functools
import numpy as np
from mlsbmp.bridge.stock import box_setup

TOP, calls, cache, log = 0.7, 0, {}, []

class Wall:
    def __init__(self):
        self.pose, self.counts, self.pebble = np.zeros(2), {"hits": 0}, (0.2, 0.9, 1e-5)

    def is_free(self, state):
        global calls
        calls += 1
        self.pose[:] = self.last = x, y = tuple(state[0:2])
        log.append(x)
        if (x, y) not in cache:
            cache[x, y] = (abs(x - 0.5) > 0.1 or y > TOP) and (x, y) != self.pebble[:2]
        self.was_free = cache[x, y]
        self.counts["hits"] += not self.was_free
        return self.was_free

def make():
    setup = box_setup(np.array([[0.0, 1.0]] * 2), [0.1, 0.1], [0.9, 0.1])
    setup.setStateValidityChecker(Wall().is_free)
    setup.getSpaceInformation().setStateValidityCheckingResolution(0.01)
    return setup
"""


def stateful(*edit):
    exec(STATEFUL.replace(*edit) if edit else STATEFUL, names := {"__name__": "script"})
    return names["make"]


def script(is_valid=None, dimension=2):
    ends = np.full((2, dimension), 0.1)
    ends[1, 0] = 0.9
    setup = box_setup(np.array([[0.0, 1.0]] * dimension), *ends)
    setup.setStateValidityChecker(is_valid or (lambda s: abs(s[0] - 0.5) > 0.1 or s[1] > 0.7))
    return setup


def with_box(box):
    def is_valid(state):
        robot.setTranslation(np.array([*state[0:2], 0.0]))
        return not fcl.collide(robot, box)

    robot = fcl.CollisionObject(fcl.Sphere(0.01))
    return script(is_valid)


def box(height=1.4, x=0.5):
    return fcl.CollisionObject(fcl.Box(0.2, height, 1), fcl.Transform(np.array([x, 0, 0])))


def test_a_checkers_working_state_is_not_its_identity():
    stored = identity(problem := Problem.from_ompl(stateful()))
    plan(problem, "ompl:RRT")
    assert identity(problem, stored) == stored
    assert identity(Problem.from_ompl(stateful()), stored) == stored


@pytest.mark.parametrize(
    "edit", [("0.7", "0.7001"), ("0.2,", "0.3,"), ("0.01", "0.02"), ("> T", ">= T")]
)
def test_another_scene_checker_or_resolution_is_another_problem(edit):
    stored = identity(Problem.from_ompl(stateful()))
    assert identity(Problem.from_ompl(stateful(*edit)), stored) != stored


def test_a_scene_in_fcl_is_recognised():
    stored = identity(Problem.from_ompl(with_box(box())))
    others = (Problem.from_ompl(with_box(b)) for b in (box(), box(1.5), box(x=0.500001)))
    assert [identity(problem, stored) == stored for problem in others] == [True, False, False]


def test_no_run_inherits_a_checkers_cache(tmp_path):
    @functools.cache
    def is_free(x):
        return x < 2

    def forgetful(problem, time_limit, seed):
        misses = is_free.cache_info().misses
        problem.validator().state_fault(np.array([0.123, 0.1]))
        return [problem.start, problem.goal] if is_free.cache_info().misses > misses else None

    experiment = Experiment([script(lambda state: is_free(state[0]))], [forgetful], 3)
    assert [r.outcome.status for r in experiment.run(tmp_path, 1, export=False).runs()] == [
        "solved"
    ] * 3


def test_planners_of_every_sort_get_distinct_names():
    ours = mlsbmp.registry.PLANNERS["rrt-connect"]
    (configured := og.RRT(script().getSpaceInformation())).setRange(0.5)
    planners = [og.RRTConnect, mlsbmp.planners.RRTConnect, "ompl:RRTConnect", "attached:RRTConnect"]
    planners += ["rrt-connect", {"planner": "rrt-connect", "simplify": False}, ours(lazy=False)]
    assert list(Experiment(script, [*planners, configured]).planners) == [
        *("RRTConnect", "RRTConnect #2", "ompl:RRTConnect", "attached:RRTConnect"),
        *("rrt-connect", "rrt-connect simplify=False", "rrt-connect lazy=False"),
        "ompl:RRT range=0.5",
    ]


@pytest.mark.parametrize("sort", ["ompl", "attached"])
def test_the_scripts_own_planner_keeps_its_settings(sort):
    (setup := script()).setPlanner(planner := og.RRTConnect(setup.getSpaceInformation()))
    planner.setRange(0.07)
    problem = Problem.from_ompl(setup)
    same = plan(problem, f"{sort}:RRTConnect", parameters={"range": 0.07})
    assert plan(problem, f"{sort}:script").path.tolist() == same.path.tolist()


def test_another_setting_of_the_scripts_planner_is_refused(tmp_path):
    (setup := script()).setPlanner(planner := og.RRT(setup.getSpaceInformation()))
    (experiment := Experiment(setup, "ompl:script")).run(tmp_path, 1, export=False)
    planner.setGoalBias(0.5)
    with pytest.raises(InputError, match="another planner named 'ompl:script'"):
        experiment.run(tmp_path, 1)


@pytest.mark.parametrize("planner", ["ompl:KPIECE1", "attached:BKPIECE1", og.KPIECE1])
def test_kpiece_uses_the_scripts_projection(planner):
    class OntoPlane(ob.ProjectionEvaluator):
        calls = 0

        def getDimension(self):
            return 2

        def project(self, state, projection):
            OntoPlane.calls += 1
            projection[:] = state[0:2]

    space = (setup := script(dimension=4)).getStateSpace()
    space.registerDefaultProjection(OntoPlane(space))
    problem, OntoPlane.calls = Problem.from_ompl(setup), 0
    assert plan(problem, planner, 60).solved
    assert OntoPlane.calls > 0


def test_a_seed_gives_kpiece_its_projection_whatever_ran_before():
    first, second = (Problem.from_ompl(script(dimension=4)) for _ in range(2))
    plan(second, "attached:RRTConnect", seed=1)
    assert plan(first, "ompl:KPIECE1").path.tolist() == plan(second, "ompl:KPIECE1").path.tolist()


def test_a_stock_planner_ends_anywhere_in_a_goal_region():
    class RightHalf(ob.Goal):
        def isSatisfied(self, state):
            return state[0] > 0.6

    (setup := script()).setGoal(RightHalf(setup.getSpaceInformation()))
    path = plan(Problem.from_ompl(setup), "ompl:RRT", simplify=False).path
    assert (path[:, 0] > 0.6).tolist() == [False] * (len(path) - 1) + [True]


SOURCES = """
import functools
from test_script_experiments import box, script, with_box
BOX = box()
SETUP, LISTED = script(), [script, Problem.from_ompl(script())]
def make(): return with_box(BOX)
def family(): return {"low": with_box(box(1.0)), "high": functools.partial(with_box, BOX)}
"""


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=1, threads_per_worker=1, **where) as local:
        yield local


def test_a_files_scripts_run_on_a_cluster(cluster, tmp_path):
    (tmp_path / "s.py").write_text("from mlsbmp import Problem" + SOURCES)
    entries = ", ".join(f"{name}: 's.py:{name}'" for name in ("SETUP", "LISTED", "make", "family"))
    (file := tmp_path / "e.yaml").write_text(f"problems: {{{entries}}}\nplanners: ompl:RRTConnect")
    results = Experiment.load(file).run(tmp_path / "out", scheduler=cluster, export=False)
    names = ["SETUP", "LISTED/0", "LISTED/1", "make", "family/low", "family/high"]
    assert {r.problem: r.outcome.status for r in results.runs()} == dict.fromkeys(names, "solved")


def only_here():
    sys.modules["only_here"] = module = types.ModuleType("only_here")
    exec("def make(): return script()", vars(module))
    module.script = script
    return module.make


def failing_elsewhere():
    here = os.getpid()
    return lambda: script() if os.getpid() == here else 1 / 0


def ever_higher():
    def make():
        top = tops.pop()
        return script(lambda state: abs(state[0] - 0.5) > 0.1 or state[1] > top)

    tops = [0.6, 0.5]
    return make


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (script, "cannot be sent.*give a function that returns the setup"),
        (lambda: functools.partial(with_box, box()), "cannot be sent.*inside a function"),
        (only_here, "No module named 'only_here'.*to see the modules"),
        (failing_elsewhere, "ZeroDivisionError"),
        (ever_higher, "makes another problem.*seed"),
    ],
)
def test_what_cannot_reach_a_worker_is_refused_first(cluster, tmp_path, make, words):
    experiment = Experiment({"good": script, "bad": make()}, "default")
    with pytest.raises(InputError, match=f"problem 'bad'.*{words}"):
        experiment.run(tmp_path / "out", scheduler=cluster)
    assert not (tmp_path / "out").exists()
