"""What ``plan`` prefers: room, and cheap goal states."""

import itertools

import numpy as np
import pytest

import mlsbmp
from mlsbmp import InputError, PoseGoal, Problem, Scene, Status, demo
from mlsbmp.planners.motion import shaping
from reference import Reference


def dense(path, step=0.002):
    edges = itertools.pairwise(path)
    return np.vstack([np.linspace(a, b, 2 + int(np.linalg.norm(b - a) / step)) for a, b in edges])


def gaps(states, middle, half):
    """Return the distances from the cube at some states to a box."""
    return np.linalg.norm((abs(states - middle) - np.add(half, 0.05)).clip(0), axis=1)


def post():
    return Scene().add_box("post", (0.2, 0.6, 1))


@pytest.mark.parametrize("planner", [None, "rrt-connect", "ompl:RRTConnect"])
@pytest.mark.parametrize(("asked", "kept"), [(None, 0.01), (0.05, 0.05)])
def test_a_path_keeps_the_clearance(cube, planner, asked, kept):
    problem = Problem.for_arm(cube, post(), [-0.5, 0], [0.5, 0])
    result = mlsbmp.plan(problem, planner, clearance=asked)
    assert result.clearance == kept
    assert kept <= gaps(dense(result.path), 0, (0.1, 0.3)).min() < kept + 0.03


@pytest.mark.parametrize("seed", range(3))
def test_the_clearance_that_is_stated_holds_on_the_true_geometry(shelf, seed):
    result, reference = (
        mlsbmp.plan(shelf, seed=seed),
        Reference(demo.URDF, shelf.robot, shelf.scene),
    )
    assert result.clearance >= 0.005
    assert mlsbmp.check(shelf.robot, shelf.scene, result.path, result.clearance) is None
    assert min(map(reference.distance, dense(result.path, 0.05))) >= 0.005
    trajectory = mlsbmp.time_path(shelf, result, demo.LIMITS)
    assert mlsbmp.check(shelf.robot, shelf.scene, trajectory, 0.72 * result.clearance) is None


def test_a_narrow_door_is_passed_and_room_is_kept_elsewhere(cube):
    scene = Scene().add_box("post", (0.1, 0.4, 1), (-0.4, 0, 0))
    for side in (-1, 1):
        scene.add_box(f"wall {side}", (0.05, 1, 1), (0.3, side * 0.554, 0))
    result = mlsbmp.plan(Problem.for_arm(cube, scene, [-0.8, 0], [0.8, 0]))
    assert 0.002 < result.clearance <= 0.004
    assert gaps(dense(result.path), (-0.4, 0), (0.05, 0.2)).min() > 0.009


def test_ends_beside_an_obstacle_cost_no_room_in_between(cube):
    result = mlsbmp.plan(Problem.for_arm(cube, post(), [-0.152, 0], [0.153, 0]))
    states = dense(result.path)
    assert 0.0016 < result.clearance <= 0.002
    assert gaps(states[abs(states[:, 1]) > 0.2], 0, (0.1, 0.3)).min() > 0.005


def test_a_start_within_the_margin_may_leave_it_but_a_goal_may_not(cube):
    result = mlsbmp.plan(Problem.for_arm(cube, post(), [-0.16, 0], [0.5, 0]), margin=0.03)
    states = dense(result.path)
    assert gaps(states, 0, (0.1, 0.3)).min() >= 0.0084
    assert gaps(states[states[:, 0] > 0], 0, (0.1, 0.3)).min() >= 0.03
    assert mlsbmp.check(cube, post(), result) is None
    timed = mlsbmp.time_path(
        Problem.for_arm(cube, post(), *result.path[[0, -1]]), result, acceleration=2
    )
    assert gaps(timed.positions, 0, (0.1, 0.3)).min() >= 0.0084
    assert "within the margin" in mlsbmp.check(cube, post(), result.path, 0.03).reason
    back = Problem.for_arm(cube, post(), [0.5, 0], [-0.16, 0])
    assert mlsbmp.plan(back, margin=0.03).status is Status.INVALID_GOAL
    inside = Problem.for_arm(cube, post(), [-0.14, 0], [0.5, 0])
    assert mlsbmp.plan(inside, margin=0.03).status is Status.INVALID_START


@pytest.mark.parametrize("weight", [0.0, -1.0, np.nan])
def test_wrong_gradients_lose_no_solution(shelf, monkeypatch, weight):
    monkeypatch.setattr(shaping, "_WEIGHT", weight)
    shaped = mlsbmp.plan(shelf, clearance=0.05)  # Its goal has less, so the path is shaped.
    assert mlsbmp.check(shelf.robot, shelf.scene, shaped) is None
    trajectory = mlsbmp.plan_motion(shelf, limits=demo.LIMITS).trajectory
    assert mlsbmp.check(shelf.robot, shelf.scene, trajectory) is None


def test_asking_for_far_too_much_still_gives_the_usual_clearance(shelf):
    assert mlsbmp.plan(shelf, clearance=0.3).clearance > 0.008
    assert mlsbmp.plan_motion(shelf, clearance=0.3, limits=demo.LIMITS).clearance > 0.008


def test_a_vehicle_has_no_clearance():
    with pytest.raises(InputError, match="give a margin instead"):
        mlsbmp.plan(mlsbmp.Problem.from_dynobench(demo.YARD), clearance=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_a_pose_takes_a_solution_as_near_as_the_one_it_was_made_from(shelf, seed):
    robot, start = shelf.robot, np.array([0, 0.5, 0, 1.2, 0, 0.8, 0])
    near = start + np.random.default_rng(seed).uniform(-0.7, 0.7, 7)
    problem = Problem.for_arm(
        robot, Scene(), start, PoseGoal("hand", robot.link_poses(near)["hand"])
    )
    assert mlsbmp.plan(problem, seed=seed).cost <= 1.01 * np.linalg.norm(near - start)


@pytest.mark.parametrize("planner", [None, "ompl:RRTConnect"])
def test_ranked_goals_are_taken_in_order_if_they_can_be_reached(cube, planner):
    scene = post()
    for k, (size, place) in enumerate(
        [((0.4, 0.05, 1), (0.8, 0.6, 0)), ((0.05, 0.5, 1), (0.6, 0.8, 0))]
    ):
        scene.add_box(f"wall {k}", np.multiply(size, (1.5, 1.2, 1)), place)
    in_post, shut_in, far, near = [0, 0], [0.85, 0.85], [0.5, 0], [-0.5, 0.2]
    for ranked, reached in ((True, 2), (False, 3)):
        problem = Problem.for_arm(
            cube, scene, [-0.5, 0], [in_post, shut_in, far, near], ranked=ranked
        )
        assert mlsbmp.plan(problem, planner, time_limit=1.0).reached == reached
        assert mlsbmp.plan_motion(problem, planner, 1.0, acceleration=5).reached == reached


def test_inverse_kinematics(shelf):
    robot, pose = shelf.robot, shelf.robot.link_poses(shelf.goal)["hand"]
    states = mlsbmp.inverse_kinematics(robot, shelf.scene, PoseGoal("hand", pose), shelf.start, 5)
    reference = Reference(demo.URDF, robot, shelf.scene)
    assert states.shape == (5, 7)
    assert (np.diff(np.linalg.norm(states - shelf.start, axis=1)) >= 0).all()
    assert not any(map(reference.touches, states))
    for state in states:
        assert reference.link_poses(state)["hand"] == pytest.approx(pose, abs=1e-3)
    assert mlsbmp.inverse_kinematics(robot, Scene(), PoseGoal("hand", (3, 0, 0))).shape == (0, 7)


def test_shaping_stops_when_it_is_told_to(shelf):
    route, problem = np.array([shelf.start, shelf.goal]), shelf.with_comfort(0.2)
    shaping.Shaper.prepare_for(problem)
    polls = []
    shapers = (
        shaping.Shaper(problem, shelf.space.bounds, 0.2, stops)
        for stops in (lambda: polls.append(0), lambda: True)
    )
    finished, stopped = (shaper.shaped(route) for shaper in shapers)
    assert len(polls) > 2
    assert finished.cost < stopped.cost
