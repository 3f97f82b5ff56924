"""An arm that stands 1 km from its URDF's root, where another link is left."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

import mlsbmp
from arms import demo_arm, mounted_at
from mlsbmp import PoseGoal, Problem, Scene, Straight
from mlsbmp.collision import ArmProxy

FAR = np.array([800.123, -600.456, 3.0])


@pytest.fixture(scope="module")
def far(tmp_path_factory, shelf):
    robot = demo_arm(tmp_path_factory.mktemp("far"), mounted_at(FAR), held=shelf.robot.held)
    shift = np.eye(4)
    shift[:3, 3] = FAR
    scene = Scene(replace(body, pose=shift @ body.pose) for body in shelf.scene.bodies)
    return Problem.for_arm(robot, scene, shelf.start, shelf.goal)


def obstacle(kind, place):
    """Return a scene with a ball of about 5 cm, whose coordinates include a place."""
    ball = trimesh.creation.icosphere(1, 0.05)
    if kind == "sphere":
        return Scene().add_sphere("it", 0.05, place)
    if kind == "mesh":
        return Scene().add_mesh("it", (ball.vertices + place, ball.faces))
    return Scene().add_cloud("it", ball.vertices + place, radius=0.005)


@pytest.mark.parametrize("kind", ["sphere", "mesh", "cloud"])
def test_it_is_as_exact(shelf, far, kind):
    hand = shelf.robot.link_poses(shelf.start)["hand"][:3, 3]

    def last_contact(robot, base):
        touching, free = 0.0, 0.5
        for _ in range(20):
            middle = (touching + free) / 2
            fault = mlsbmp.check(robot, obstacle(kind, base + hand + [0, middle, 0]), [shelf.start])
            touching, free = (middle, free) if fault else (touching, middle)
        return touching

    assert last_contact(far.robot, FAR) == pytest.approx(last_contact(shelf.robot, 0), abs=1e-5)


@pytest.mark.parametrize("kind", ["sphere", "mesh", "cloud"])
def test_its_proxy_is_as_good(shelf, far, kind):
    place, states = np.array([0.4, 0, 0.5]), shelf.space.sample(200, np.random.default_rng(0))
    near = ArmProxy(shelf.robot, obstacle(kind, place)).from_obstacles(states)
    out_there = ArmProxy(far.robot, obstacle(kind, FAR + place)).from_obstacles(states)
    assert out_there[near < 0.1] == pytest.approx(near[near < 0.1], abs=0.02)


def test_it_plans_on_its_proxy(far):
    result = mlsbmp.plan(far)
    assert (result.solved, result.stats.fallbacks) == (True, 0)


def test_poses_and_lines_are_in_the_roots_frame(far):
    place = far.robot.link_poses(far.goal)["hand"][:3, 3]
    problem = Problem.for_arm(
        far.robot,
        Scene(),
        far.start,
        PoseGoal("hand", place),
        approach=Straight("hand", (0, 0, 0.02)),
    )
    end = far.robot.link_poses(mlsbmp.plan(problem).path[-1])["hand"][:3, 3]
    assert end == pytest.approx(place, abs=1e-3)


def test_its_own_points_are_taken_out_of_a_cloud(far):
    points = [pose[:3, 3] - FAR for pose in far.robot.link_poses(far.start).values()][1:]
    scene = Scene().add_cloud("scan", points, FAR, robot=far.robot, state=far.start, padding=0.05)
    assert mlsbmp.check(far.robot, scene, [far.start]) is None
