"""Quick motions, moving starts and stops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

import mlsbmp
from mlsbmp import InputError, PoseGoal, Problem, Scene, Status, Straight, Through, Upright, demo
from reference import Reference

LIMITS = {"velocity": 1.0, "acceleration": 4.0, "jerk": 50.0}


@pytest.fixture(scope="module")
def limited(shelf):
    return Problem.for_arm(
        shelf.robot.using(limits=demo.LIMITS), shelf.scene, shelf.start, shelf.goal
    )


@pytest.fixture(scope="module")
def motion(limited):
    return mlsbmp.plan_motion(limited).trajectory


def ticks(trajectory, count=2000):
    return trajectory.at(np.linspace(trajectory.times[0], trajectory.duration, count))


def assert_within(trajectory, velocity, acceleration, jerk):
    step = trajectory.duration / 1999
    for order, most in enumerate((velocity, acceleration, jerk), start=1):
        assert (
            abs(np.diff(ticks(trajectory), order, axis=0)).max()
            <= 1.001 * most * step**order + 1e-14
        )


@pytest.mark.parametrize("seed", range(4))
def test_a_motion_is_free_and_quicker_than_a_timed_path(limited, seed):
    result = mlsbmp.plan_motion(limited, seed=seed)
    trajectory, reference = result.trajectory, Reference(demo.URDF, limited.robot, limited.scene)
    assert result.path[[0, -1]].tolist() == [limited.start.tolist(), limited.goal.tolist()]
    assert mlsbmp.check(limited.robot, limited.scene, trajectory, result.clearance) is None
    assert min(map(reference.distance, ticks(trajectory, 60))) >= 0.008
    timed = mlsbmp.time_path(limited, mlsbmp.plan(limited, seed=seed))
    assert trajectory.duration < 0.95 * timed.duration
    assert mlsbmp.plan_motion(limited, seed=seed).path.tolist() == result.path.tolist()


def test_a_detour_that_the_other_joint_has_time_for_is_free(cube):
    problem = Problem.for_arm(cube, Scene().add_box("post", (0.2, 0.4, 1)), [-0.9, 0], [0.9, 0])
    trajectory = mlsbmp.plan_motion(problem, **LIMITS).trajectory
    assert 1.8 + 1 / 4 + 4 / 50 <= trajectory.duration <= 2.2
    assert_within(trajectory, **LIMITS)


def test_more_time_gives_no_slower_motion(limited):
    pose = PoseGoal("hand", limited.robot.link_poses(limited.goal)["hand"])
    problem = Problem.for_arm(limited.robot, limited.scene, limited.start, pose)
    usual, refined = (mlsbmp.plan_motion(problem, refine=seconds) for seconds in (0, 0.2))
    assert refined.stats.iterations > usual.stats.iterations
    assert refined.trajectory.duration <= usual.trajectory.duration
    assert problem.reaches(refined.path[-1])


def test_any_planner_finds_the_routes(cube):
    problem = Problem.for_arm(cube, Scene().add_box("post", (0.2, 0.4, 1)), [-0.9, 0], [0.9, 0])
    around = [[-0.9, 0], [-0.9, 0.9], [0.9, 0.9], [0.9, 0]]
    for planner in ("rrtstar", "ompl:RRTConnect", lambda problem, time_limit, seed: around):
        assert (
            mlsbmp.plan_motion(problem, planner, iterations=500, **LIMITS).trajectory.duration < 2.3
        )


@pytest.mark.parametrize("constraint", [Upright("hand", (0, 0, -1), 0.05), lambda q: q[1] < 0.9])
def test_a_constraint_holds(limited, constraint):
    start, goal = ([turn, 0.6, 0, 1.4, 0, np.pi - 2, 0] for turn in (-1.0, 1.0))
    scene = Scene().add_box("post", (0.1, 0.1, 0.4), (0.55, 0, 0.2))
    problem = Problem.for_arm(limited.robot, scene, start, goal, constraint)
    assert mlsbmp.check(limited.robot, scene, [start, goal])
    result = mlsbmp.plan_motion(problem)
    assert mlsbmp.check(limited.robot, scene, result.trajectory, constraint=constraint) is None


def test_a_motion_flows_into_its_approach(limited):
    robot, approach = limited.robot, Straight("hand", (0, 0, 0.1), frame="link")
    problem = Problem.for_arm(robot, limited.scene, limited.start, limited.goal, approach=approach)
    result, end = mlsbmp.plan_motion(problem), robot.link_poses(limited.goal)["hand"]
    hand = (robot.batch_link_poses(ticks(result.trajectory))["hand"][:, :3, 3] - end[:3, 3]) @ end[
        :3, :3
    ]
    on_line = hand[np.flatnonzero(hand[:, 2] < -0.1)[-1] :]
    assert np.linalg.norm(on_line[:, :2], axis=1).max() < 0.001
    assert abs(result.trajectory.velocities[10:-10]).max(axis=1).min() > 0.05


def test_a_cartesian_move_turns_the_tool_within_its_tolerance(limited):
    robot, start, tip = limited.robot, np.array([0, 0.5, 0, 1.4, 0, 1.0, 0]), np.array([0, 0, 0.1])
    first = robot.link_poses(start)["hand"]
    turns = Rotation.from_matrix(first[:3, :3]) * Rotation.from_rotvec(
        [[0, 0, 0], [0.3, 0, 0], [0.3, 0, 1]]
    )
    places = first[:3, 3] + first[:3, :3] @ tip + np.array([[0, 0, 0], [0, 0.1, 0], [0.1, 0.1, 0]])
    through = Through("hand", np.hstack([places, turns.as_quat()])[1:], offset=tip)
    trajectory = mlsbmp.plan_sequence(robot, Scene(), start, [mlsbmp.Move(through)]).trajectory
    poses = robot.batch_link_poses(ticks(trajectory, 500))["hand"]
    shares = np.linspace(0, 2, 4001)
    wanted = np.column_stack([np.interp(shares, range(3), axis) for axis in places.T])
    apart = np.linalg.norm((poses[:, :3, 3] + poses[:, :3, :3] @ tip)[:, None] - wanted, axis=2)
    turned = abs(
        Rotation.from_matrix(poses[:, :3, :3]).as_quat()
        @ Slerp(range(3), turns)(shares).as_quat().T
    )
    strays = np.maximum(apart, 2 * np.arccos(turned.clip(0, 1)) * robot.skeleton.span)
    assert strays.min(axis=1).max() < 0.001
    assert strays[-1, -1] < 1e-4
    assert abs(trajectory.velocities[5:-5]).max(axis=1).min() > 0.01
    beyond = Through("hand", [[*places[1], *turns[1].as_quat()], [3, 0, 0, 0, 0, 0, 1]], offset=tip)
    assert "to pose 1" in mlsbmp.move_straight(robot, Scene(), start, beyond).message


@settings(max_examples=40)
@given(st.floats(0, 1))
def test_there_is_a_stop_from_every_moment(limited, motion, share):
    at = share * motion.duration
    stop = mlsbmp.plan_stop(limited, motion, at).trajectory
    assert np.array(stop.state_at(0)) == pytest.approx(np.array(motion.state_at(at)), abs=1e-6)
    assert not np.any(stop.state_at(stop.duration)[1:])
    assert stop.duration <= min(motion.duration - at + 0.03, 0.8)
    assert mlsbmp.check(limited.robot, limited.scene, stop) is None


@settings(max_examples=30)
@given(*[st.floats(-1, 1)] * 4)
def test_a_moving_start_is_continued_within_the_limits(cube, vx, vy, ax, ay):
    problem = Problem.for_arm(
        cube, Scene().add_box("post", (0.1, 0.4, 1), (0.2, 0, 0)), [-0.5, 0], [0.7, 0]
    )
    v, a = 0.8 * np.array([vx, vy]), 4 * np.array([ax, ay])
    result = mlsbmp.plan_motion(problem, start_velocity=v, start_acceleration=a, **LIMITS)
    assert np.array(result.trajectory.state_at(0)) == pytest.approx(
        np.array([[-0.5, 0], v, a]), abs=1e-9
    )
    assert result.path[-1].tolist() == [0.7, 0]
    assert_within(result.trajectory, **LIMITS)
    assert mlsbmp.check(cube, problem.scene, result.trajectory, 0.005) is None


def test_a_start_that_is_on_its_way_does_not_stop(cube):
    problem = Problem.for_arm(cube, Scene(), [-0.5, 0], [0.7, 0])
    trajectory = mlsbmp.plan_motion(problem, start_velocity=[1, 0], **LIMITS).trajectory
    assert trajectory.velocities[:100, 0].min() > 0.85
    assert trajectory.duration < mlsbmp.plan_motion(problem, **LIMITS).trajectory.duration - 0.1


def test_a_replan_goes_round_what_has_appeared(limited, motion):
    robot, (q, v, a) = limited.robot, motion.state_at(0.105)
    place = robot.link_poses(motion.at(0.6 * motion.duration))["hand"][:3, 3]
    problem = Problem.for_arm(
        robot, limited.scene.copy().add_sphere("ball", 0.02, place), q, limited.goal
    )
    result = mlsbmp.plan_motion(problem, start_velocity=v, start_acceleration=a)
    assert mlsbmp.check(robot, problem.scene, result.trajectory) is None
    assert not any(
        map(Reference(demo.URDF, robot, problem.scene).touches, ticks(result.trajectory, 100))
    )


@pytest.mark.parametrize(
    ("x", "speed", "says"),
    [(-0.2, 1, "cube touches wall"), (0.95, 1, "x = 1.0"), (-0.9, 1.2, "x passes its limits")],
)
def test_a_start_that_is_too_fast_says_why(cube, x, speed, says):
    problem = Problem.for_arm(cube, Scene().add_box("wall", (0.1, 1.5, 1)), [x, 0], [x, 0.2])
    result = mlsbmp.plan_motion(problem, start_velocity=[speed, 0], **LIMITS)
    assert result.status is Status.TOO_FAST
    assert says in result.message


def test_a_stop_that_would_hit_something_new_says_what(cube):
    problem = Problem.for_arm(cube, Scene(), [-0.9, 0], [0.9, 0])
    trajectory = mlsbmp.plan_motion(problem, **LIMITS).trajectory
    blocked = Problem.for_arm(cube, Scene().add_box("wall", (0.1, 1, 1)), [-0.9, 0], [0.9, 0])
    assert mlsbmp.plan_stop(blocked, trajectory, 0.6, **LIMITS)
    result = mlsbmp.plan_stop(blocked, trajectory, 0.9, **LIMITS)
    assert result.status is Status.TOO_FAST
    assert "cube touches wall" in result.message


def test_what_is_refused(limited):
    with pytest.raises(InputError, match="unknown option 'jerks'"):
        mlsbmp.plan_motion(limited, jerks=1)
    with pytest.raises(InputError, match="only for an arm"):
        mlsbmp.plan_motion(demo.office_problem())
    with pytest.raises(InputError, match="no acceleration limit"):
        mlsbmp.plan_motion(demo.shelf_problem())


@pytest.mark.parametrize(
    "tighter", [{"velocity_scale": 0.25}, {"link_speed": {"cube": 0.25}}, {"acceleration": 3.5}]
)
def test_a_stop_under_tighter_limits_brakes_at_once(cube, tighter):
    problem = Problem.for_arm(cube, Scene(), [-0.9, 0], [0.9, 0])
    trajectory = mlsbmp.plan_motion(problem, **LIMITS).trajectory
    for at in (0.15, 0.8):
        assert mlsbmp.plan_stop(problem, trajectory, at, **LIMITS | tighter).cost < 0.2


def test_an_approach_from_its_own_beginning_does_not_back_up(cube):
    problem = Problem.for_arm(
        cube, Scene(), [0, 0], [0.2, 0], approach=Straight("cube", (0.2, 0, 0))
    )
    assert mlsbmp.plan_motion(problem, **LIMITS).path[:, 0].min() >= -1e-4


def test_a_goal_that_is_the_start(cube):
    problem = Problem.for_arm(cube, Scene(), [0, 0], [0, 0])
    assert mlsbmp.plan_motion(problem, link_speed={"cube": 1}, **LIMITS).trajectory.duration == 0


def test_a_planner_that_finds_its_own_goal_state(cube):
    class Around(mlsbmp.Planner):
        def solve(self, query):
            query.offer([query.start, [-0.9, 0.251], [0.9, 0.251], [0.9003, 0.0]])

    scene, goal = Scene().add_box("post", (0.2, 0.4, 1)), PoseGoal("cube", (0.9, 0, 0))
    problem = Problem.for_arm(cube, scene, [-0.9, 0], goal)
    assert mlsbmp.plan(problem, Around()).clearance == 0.01
    assert problem.reaches(mlsbmp.plan_motion(problem, Around(), **LIMITS).path[-1])
    lined = Problem.for_arm(cube, scene, [-0.9, 0], goal, approach=Straight("cube", (0.1, 0, 0)))
    with pytest.raises(InputError, match="with a retreat or an approach"):
        mlsbmp.plan_motion(lined, "ensemble", **LIMITS)
