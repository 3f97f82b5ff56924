"""The independent judges accept what the planners return, and find each kind of fault."""

from dataclasses import replace

import numpy as np
import pytest

from arms import jib
from mlsbmp import InputError, Problem, Scene, System, Vehicle, demo, plan, testing
from mlsbmp.dynamics import Boxes, catalogue
from mlsbmp.testing.vehicle_judge import controls_fault, replay
from walls import BOX, walled
from yards import round_a_box

FIRST = {"target_cost": np.inf, "time_limit": 60}
SWEEP = [-1.0, 0.0], [1.0, 0.0]


def straight(problem, result):
    return replace(result, path=np.array([problem.start, problem.goal]))


@pytest.fixture(scope="module")
def solved():
    return (problem := demo.shelf_problem()), plan(problem)


def test_an_arms_planned_path_passes(solved):
    assert solved[1]
    assert testing.judge(*solved) is None


def test_an_arms_contact_is_named(solved):
    assert " touching " in testing.judge(solved[0], straight(*solved))


def test_an_arms_path_must_reach_the_goal(solved):
    problem, result = solved
    assert "to the goal" in testing.judge(problem, replace(result, path=result.path[:-1]))


@pytest.mark.parametrize(
    ("scene", "verdict"),
    [
        (Scene().add_sphere("ball", 0.1, (0.6, 0, 0.5)), "bar touching ball"),
        (Scene().add_cloud("scan", [(0.6, 0, 0.5)]), "bar touching scan"),
        (Scene().add_sphere("ball", 0.1, (0.6, 0, 0.5)).allow("ball", "bar"), "None"),
    ],
)
def test_clouds_and_allowed_contacts_count(tmp_path, scene, verdict):
    result = plan(Problem.for_arm(robot := jib(tmp_path), Scene(), *SWEEP))
    assert verdict in str(testing.judge(Problem.for_arm(robot, scene, *SWEEP), result))


@pytest.mark.parametrize("robot", [{}, {"radius": 1}, {"footprint": BOX}])
def test_a_path_on_a_map_must_go_round_the_wall(robot):
    result = plan(problem := walled(**robot), **FIRST)
    assert result
    assert testing.judge(problem, result) is None
    assert "blocked cell" in testing.judge(problem, straight(problem, result))


@pytest.mark.parametrize("name", catalogue.NAMED)
def test_the_equations_are_those_of_the_model_file(tmp_path, name):
    problem, reference = round_a_box(tmp_path, name)
    controls = np.random.default_rng(0).uniform(*problem.robot.control_bounds.T, (30, 2))
    assert replay(problem, controls) == pytest.approx(reference.replay(problem.start, controls))


def test_each_fault_of_a_vehicles_controls_is_found(tmp_path):
    problem = round_a_box(tmp_path, "unicycle1_v0")[0]
    result = plan(problem, **FIRST)
    assert result
    assert testing.judge(problem, result) is None
    assert "not what its controls" in testing.judge(problem, replace(result, path=result.path + 1))
    assert "from the goal" in controls_fault(problem, result.controls[:-9])
    assert "control is outside" in controls_fault(problem, np.array([[0.6, 0]]))
    assert "state is outside" in controls_fault(problem, np.tile([-0.5, 0], (30, 1)))
    assert "touches" in controls_fault(problem, np.tile([0.5, 0], (84, 1)))


def test_a_users_functions_are_replayed():
    limits, controls = [(-1, 1)] * 2, np.tile([1.0, 0], (10, 1))
    disc = Vehicle(lambda x, u: u, [], limits, 0.1, radius=0.1)
    assert not controls_fault(Problem.for_vehicle(disc, Boxes(limits), [0, 0], [1, 0]), controls)
    system = System(lambda x, u: x + u / 10, limits, limits, 0.1, is_free=lambda x: x[0] != 0.5)
    assert "touches" in controls_fault(Problem.for_system(system, [0, 0], [1, 0], 0.1), controls)


def test_an_unknown_kind_of_problem_has_no_judge(solved):
    assert not testing.has_judge(object())
    with pytest.raises(InputError, match="no independent judge"):
        testing.judge(object(), solved[1])
