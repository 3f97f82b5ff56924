"""Sequences of moves and grasps, for a cube that picks up a bar."""

import numpy as np
import pytest

import mlsbmp
from mlsbmp import Grasp, InputError, Move, PoseGoal, Release, Scene, Status, Straight

LIMITS = {"acceleration": 4.0, "jerk": 100.0}
START, LEFT, RIGHT = [-0.5, -0.6], [-0.17, 0.0], [0.17, 0.0]


def cell():
    """The bar is to be put right against a wall, so the cube has to hold it from the right."""
    scene = (
        Scene().add_box("bar", (0.2, 0.05, 0.05)).add_box("rest", (0.1, 0.1, 0.1), (0, 0, -0.075))
    )
    return scene.add_box("wall", (0.1, 0.5, 1), (-0.7, 0.6, 0))


def steps(grasps=(LEFT, RIGHT)):
    return [
        Move([*grasps]),
        Grasp("bar", "cube", seconds=0.25),
        Move(Straight("cube", (0, 0.15, 0)), allow=[("bar", "rest")]),
        Move(
            PoseGoal("bar", (-0.53, 0.6, 0)), approach=Straight("cube", (-0.1, 0, 0)), margin=0.015
        ),
        Release("bar"),
        Move(START, retreat=Straight("cube", (0.05, 0, 0))),
    ]


@pytest.fixture(scope="module")
def result(cube):
    return mlsbmp.plan_sequence(cube, cell(), START, steps(), **LIMITS)


def test_the_grasp_is_the_one_that_lets_the_later_steps_work(result):
    assert result.parts[0].reached == 1
    assert result.parts[-1].scene.bodies[-1].pose[:3, 3] == pytest.approx([-0.53, 0.6, 0], abs=1e-3)
    assert result.path[[0, -1]].tolist() == [START, START]


def test_each_step_is_valid_with_its_own_load_contacts_and_margin(result):
    for part in result.parts:
        assert mlsbmp.check(part.robot, part.scene, part.trajectory) is None
    lift, carry = result.parts[2:4]
    assert "bar" in carry.robot.loads
    assert mlsbmp.check(carry.robot, carry.scene, carry.trajectory, 0.015) is None
    assert mlsbmp.check(carry.robot, carry.scene, lift.trajectory).bodies == ("bar", "rest")


def test_it_stops_only_where_the_gripper_acts(result):
    trajectory, (_, grasp, _, _, release, _) = result.trajectory, result.parts
    still = trajectory.times[np.linalg.norm(trajectory.velocities, axis=1) < 0.005]
    rests = [0, *grasp.trajectory.times, release.begins, trajectory.duration]
    assert abs(np.subtract.outer(still, rests)).min(axis=1).max() < 0.03
    assert grasp.ends - grasp.begins == pytest.approx(0.25)
    assert abs(np.diff(trajectory.accelerations, axis=0)).max() <= 1 + 1e-6


def test_moves_in_a_row_are_blended(cube):
    goals = [[0, -0.3], [0.5, -0.4], [0.5, -0.4], [0.6, 0.3]]
    joined = mlsbmp.plan_sequence(cube, Scene(), START, [*map(Move, goals)], **LIMITS)
    assert np.linalg.norm(joined.trajectory.velocities[5:-5], axis=1).min() > 0.05
    for part, goal in zip(joined.parts, goals, strict=True):
        assert part.trajectory.positions[-1] == pytest.approx(goal, abs=0.1)


def test_a_failure_names_the_step(cube):
    failed = mlsbmp.plan_sequence(cube, cell(), START, steps([LEFT]), 0.5, **LIMITS)
    assert failed.status is Status.INVALID_GOAL
    assert failed.message.startswith("step 3: goal")
    assert "wall" in failed.message
    assert failed.parts == []


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ([], "1 to 1,000 steps"),
        ([LEFT], "a step must be"),
        ([Move(LEFT), Grasp("rod", "cube")], "step 1: unknown .*'rod'"),
        ([Release("bar")], "step 0: unknown load"),
    ],
)
def test_what_is_refused(cube, given, says):
    with pytest.raises(InputError, match=says):
        mlsbmp.plan_sequence(cube, cell(), START, given, **LIMITS)


def test_a_line_is_not_prolonged_into_what_may_be_touched(cube):
    scene, touching = Scene().add_box("wall", (0.2, 2, 1), (0.35, 0, 0)), [("cube", "wall")]
    given = [Move(Straight("cube", (0.2, 0, 0)), allow=touching), Move([-0.5, 0.5], allow=touching)]
    assert mlsbmp.plan_sequence(cube, scene, [0, 0], given, **LIMITS).path[:, 0].max() < 0.2001


@pytest.mark.parametrize("limits", [{"jerk": 5}, {"period": 0.1}])
def test_corners_are_neither_slower_than_stops_nor_cut_too_far(cube, limits):
    square = [Move(Straight("cube", (*by, 0))) for by in ((0.3, 0), (0, 0.3), (-0.3, 0))]
    blended, stopping = (
        mlsbmp.plan_sequence(
            cube, Scene(), [0, 0], square, path_tolerance=x, acceleration=2, **limits
        )
        for x in (0.1, 0)
    )
    assert blended.trajectory.duration <= 1.1 * stopping.trajectory.duration
    given = [Move([0.5, 0]), Move([0.5, 0.5])]
    made = mlsbmp.plan_sequence(
        cube, Scene(), [0, 0], given, path_tolerance=0.002, acceleration=2, **limits
    )
    passed = made.trajectory.at(np.linspace(0, made.trajectory.duration, 5000))
    assert np.linalg.norm(passed - (0.5, 0), axis=1).min() <= 0.002


def test_a_load_has_a_limit_on_its_speed_once_it_is_grasped(cube):
    made = mlsbmp.plan_sequence(cube, cell(), START, steps(), link_speed={"bar": 0.2}, **LIMITS)
    come, _, _, carry, *_ = (
        np.linalg.norm(x.trajectory.velocities, axis=1).max() for x in made.parts
    )
    assert 0.19 < carry <= 0.2 < come
