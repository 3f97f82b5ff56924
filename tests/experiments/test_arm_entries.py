"""An arm's entries in an experiment's file. The same problem made in Python is the judge."""

import numpy as np
import pytest
import trimesh

from mlsbmp import Experiment, InputError, PoseGoal, Problem, Scene, Straight, demo
from mlsbmp.experiments.identity import fingerprint

ARM = f"robot: {demo.URDF}, srdf: {demo.SRDF}, group: arm"


@pytest.fixture
def read(tmp_path):
    for k in (1, 2):
        trimesh.PointCloud(np.array([[0.5, 0.1 * k, 1.5], [2, 0, 0]])).export(
            tmp_path / f"c{k}.ply"
        )

    def problems(keys):
        (tmp_path / "e.yaml").write_text(f"problems: {{a: {{{ARM}, {keys}}}}}\nplanners: default")
        return Experiment.load(tmp_path / "e.yaml").problems

    return problems


def test_a_request_means_what_it_does_in_python(read, shelf):
    problem = read(f"scene: {demo.SCENE}, request: {demo.REQUEST}")["a"]
    assert fingerprint(problem) == fingerprint(shelf)


def test_poses_and_a_cloud(read, shelf, tmp_path):
    start = shelf.start
    link = "right_finger"
    problem = read(
        f"cloud: c1.ply, point_radius: 2e-2, start: {start.tolist()}, link: {link}, "
        "pose: [[0.4, 0, 0.5], '0.4 0.1 0.5 0 1 0 0'], position_tolerance: 0.01, "
        "approach: [0, 0, 0.05, link]"
    )["a"]
    cloud = {"radius": 0.02, "robot": problem.robot, "state": start}
    scene = Scene().add_cloud("c1.ply", tmp_path / "c1.ply", **cloud)
    ends = [([0.4, 0, 0.5], None), ([0.4, 0.1, 0.5], [0, 1, 0, 0])]
    goals = [PoseGoal(link, *end, position_tolerance=0.01) for end in ends]
    line = Straight(link, [0, 0, 0.05], frame="link")
    same = Problem.for_arm(problem.robot, scene, start, goals, approach=line)
    assert fingerprint(problem) == fingerprint(same)


def test_a_pattern_makes_a_problem_of_each_cloud_and_a_list_one_of_all(read, shelf):
    ends = f"start: {shelf.start.tolist()}, goal: {shelf.goal.tolist()}"
    apart, together = read(f"cloud: 'c*.ply', {ends}"), read(f"cloud: [c1.ply, c2.ply], {ends}")
    assert {name: [b.name for b in p.scene.bodies] for name, p in (apart | together).items()} == {
        "a/c1": ["c1.ply"],
        "a/c2": ["c2.ply"],
        "a": ["c1.ply", "c2.ply"],
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("cloud: c1.ply, pose: [0, 0, 1]", "link goes with pose"),
        ("mesh: c1.ply, point_radius: 1", "point_radius and padding are for a cloud"),
        ("cloud: c1.ply, link: x, pose: {x: 1}", "pose must be a list"),
        ("cloud: c1.ply, padding: wide", "padding must be"),
        ("start: [0], goal: [1]", "give the obstacles"),
    ],
)
def test_a_mistake_is_named_by_its_keys(read, keys, words):
    with pytest.raises(InputError, match=words):
        read(keys)
