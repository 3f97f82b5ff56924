"""The manual's table of scripts against components, and what is special to some of the scripts."""

import itertools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og
from ompl import tools as ot

import demo_scripts as demos
import mlsbmp
from mlsbmp import InputError
from mlsbmp.bridge.stock import seeded
from mlsbmp.pieces import ProxyChecker
from scripts import Script, Uniform, clearance

SCRIPTS = {
    "Rigid body": demos.RigidBody,
    "Rigid body, bare planner": demos.BareRigidBody,
    "Optimal planning": demos.OptimalPlanning,
    "Planner data": demos.PlannerData,
    "State sampling": demos.StateSampling,
    "Random walk": demos.PythonPlanner,
    "Point in a picture": demos.PointInPicture,
    "Constrained sphere": demos.Sphere,
    "Rigid body with controls": demos.WithControls,
}
ROLES = ["sampler", "proxy", "cost_to_go", None]
BLIND = SimpleNamespace(clearance=lambda q: np.ones(len(q)))


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


def test_the_manual_lists_these_scripts_and_promises_every_cell():
    text = (Path(__file__).parents[2] / "docs" / "guide" / "attach.md").read_text()
    table = re.search(r"^\| Script \|.*?\n\n", text, re.MULTILINE | re.DOTALL)[0]
    rows = [line.strip("| ").split(" | ") for line in table.strip().splitlines()[2:]]
    assert {name: cells for name, _, *cells in rows} == dict.fromkeys(SCRIPTS, ["yes"] * len(ROLES))


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_script_uses_the_component_and_its_path_is_valid(name, role):
    script = SCRIPTS[name]()
    script.assert_used(role, script.run(role))


def test_a_trajectory_on_lazy_checks_is_valid():
    assert demos.WithControls().run(lazy=True).proxy_checks > 0


@pytest.mark.parametrize("name", [name for name in SCRIPTS if "controls" not in name])
def test_lazy_checks_spare_each_script_checks(name):
    counts = {False: [], True: []}
    for lazy, seed in itertools.product(counts, range(3)):
        with seeded(seed):
            (script := SCRIPTS[name]()).run(lazy=lazy)
        counts[lazy].append(len(script.seen))
    assert np.median(counts[True]) < 0.8 * np.median(counts[False])


def test_a_python_planner_gets_samples_from_a_valid_state_sampler_too():
    class ValidWalk(demos.RandomWalk):
        def draw(self, si):
            si.allocValidStateSampler().sample(state := si.allocState())
            return state

    script = demos.PythonPlanner(ValidWalk)
    script.assert_used("sampler", script.run("sampler"))


def test_a_python_planner_is_set_up_and_keeps_its_sampler():
    class Late(demos.RandomWalk):
        def setup(self):
            super().setup()
            self.was_set_up = True

    script = Script(planner=Late)
    sampler = script.planner.sampler
    mlsbmp.attach(script.setup, Uniform(script.space))
    script.solve()
    assert script.planner.was_set_up
    assert script.planner.sampler is sampler
    assert isinstance(script.si.allocStateSampler(), ob.StateSampler)


def test_a_python_planner_that_draws_from_no_sampler_is_told_so():
    class Stuck(demos.RandomWalk):
        def draw(self, si):
            return self.walk[0]

    with pytest.raises(InputError, match=r"reach Stuck.*mlsbmp\.planners\.RRTConnect"):
        demos.PythonPlanner(Stuck).run("sampler")


def bare(script, kind=og.RRTConnect, **components):
    (planner := kind(script.si)).setProblemDefinition(script.setup.getProblemDefinition())
    return mlsbmp.attach(planner, **components)


@pytest.mark.parametrize("kind", [og.RRTConnect, og.AORRTC, mlsbmp.planners.RRTConnect])
def test_a_bare_planner_solves_again_on_a_new_checker(kind):
    script = Script(planner=None)
    planner = bare(script, kind, sampler=Uniform(script.space))
    for door in (0.8, 0.4):
        script.si.setStateValidityChecker(
            lambda s, door=door: abs(s[0] - 0.5) > 0.05 or abs(s[1] - door) < 0.15
        )
        polls = itertools.count()
        planner.solve(ob.PlannerTerminationCondition(lambda polls=polls: next(polls) > 1000))
        assert script.setup.getSolutionPath().check()


def test_bare_planners_share_a_space_in_ompls_benchmark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = Script(planner=None)
    proxy, benchmark = SimpleNamespace(clearance=clearance), ot.Benchmark(script.setup, "door")
    planners = [mlsbmp.attach(kind(script.si), proxy=proxy) for kind in (og.RRT, og.RRTConnect)]
    for planner in planners:
        benchmark.addPlanner(planner)
    request = ot.Request()
    request.maxTime, request.runCount, request.displayProgress = 30.0, 1, False
    benchmark.benchmark(request)
    recorded = benchmark.getRecordedExperimentData().planners
    assert [planner.runs[0]["solved BOOLEAN"] for planner in recorded] == ["1", "1"]
    assert all(planner.stats.proxy_checks for planner in planners)
    assert planners[0].interceptor is planners[1].interceptor


@pytest.mark.parametrize("asked", ["setup", "planner", "bare"])
@pytest.mark.parametrize("kind", [og.RRTConnect, og.RRT, og.PRM])
def test_planner_data_holds_nothing_that_only_a_proxy_has_passed(kind, asked):
    script = Script(planner=kind)
    script.setup.setStateValidityChecker(lambda s: abs(s[0] - 0.5) > 0.2 or s[1] > 0.25)
    if asked == "bare":
        (owner := bare(script, kind, proxy=BLIND)).solve(60.0)
    else:
        mlsbmp.attach(script.setup, proxy=BLIND)
        script.setup.solve(60.0)
        owner = getattr(script, asked)
    owner.getPlannerData(data := ob.PlannerData(script.si))
    states = [data.getVertex(k).getState() for k in range(data.numVertices())]
    assert len(states) >= 2
    assert all(map(script.si.isValid, states))
    assert all(
        script.si.checkMotion(a, states[b]) for k, a in enumerate(states) for b in data.getEdges(k)
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda script: mlsbmp.attach(script.si),
        lambda script: mlsbmp.attach(script.setup, sampler=script.si),
        lambda script: mlsbmp.attach(script.setup, proxy=script.si),
        lambda script: mlsbmp.attach(script.setup, cost_to_go=script.si),
        lambda script: mlsbmp.attach(script.setup, stop=script.si),
        lambda script: mlsbmp.attach(script.setup, seed=script.si),
        lambda script: mlsbmp.attach(script.setup, uniform_share=script.si),
        lambda script: mlsbmp.plan(script.si),
        lambda script: mlsbmp.Problem.from_ompl(script.si),
        lambda script: mlsbmp.planners.RRTConnect(script.si.getStateSpace()),
        lambda script: ProxyChecker(script.si.getStateSpace(), BLIND),
    ],
)
def test_an_error_names_the_type_and_never_holds_ompls_printout(call):
    with pytest.raises(InputError, match=r"SpaceInformation|RealVectorStateSpace") as caught:
        call(Script())
    assert not re.search(r"\n|Settings|Real vector", str(caught.value))
