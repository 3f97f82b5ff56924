"""``plan_many``."""

import os

import pytest

import mlsbmp
from mlsbmp import InputError, PoseGoal, Problem, Scene, Straight, demo


@pytest.fixture(scope="module")
def problems(cube, shelf):
    post, approach = Scene().add_box("post", (0.2, 0.6, 1)), Straight("cube", (0.1, 0, 0))
    posed = Problem.for_arm(cube, post, [-0.5, 0], PoseGoal("cube", (0.5, 0, 0)), approach=approach)
    sweep = [Problem.for_arm(cube, post, [-0.5, 0], [k / 20, 0.1]) for k in range(20)]
    return [shelf, posed, *sweep, demo.office_problem()]


def outcomes(results):
    return [(x.status, x.message, x.path.tolist(), x.clearance, x.lines) for x in results]


@pytest.mark.parametrize("workers", [None, 1, 3])
def test_the_results_are_those_of_plan(problems, workers):
    wanted = [mlsbmp.plan(problem, seed=3, iterations=500) for problem in problems]
    assert {bool(result) for result in wanted} == {True, False}
    results = mlsbmp.plan_many(iter(problems), workers, seed=3, iterations=500)
    assert outcomes(results) == outcomes(wanted)


def test_on_a_cluster(problems):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        results = mlsbmp.plan_many(problems[1:8], scheduler=cluster)
    assert outcomes(results) == outcomes(map(mlsbmp.plan, problems[1:8]))


def test_an_error_or_a_crash_names_the_problem(problems):
    with pytest.raises(InputError, match="clearance is for an arm"):
        mlsbmp.plan_many([*problems, Problem.from_dynobench(demo.YARD)], 2, clearance=0.02)
    with pytest.raises(InputError, match="problem 23: clearance is for an arm"):
        mlsbmp.plan_many([*problems, Problem.from_dynobench(demo.YARD)], 1, clearance=0.02)
    with pytest.raises(mlsbmp.Error, match="problem 0: its process ended"):
        mlsbmp.plan_many(problems[:1], 2, planner=lambda problem, time_limit, seed: os._exit(3))


def test_what_is_refused(problems):
    assert mlsbmp.plan_many([]) == []
    with pytest.raises(InputError, match="experience is changed by each query"):
        mlsbmp.plan_many(problems, experience=mlsbmp.Experience())
    with pytest.raises(InputError, match="unknown option 'seeds'"):
        mlsbmp.plan_many(problems, seeds=3)
