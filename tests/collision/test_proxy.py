import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import cdist

import mlsbmp
from mlsbmp import ModelError, Scene, demo
from mlsbmp.collision import ArmProxy
from mlsbmp.collision.arm import fit
from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.sphere_fit import fit_spheres
from mlsbmp.robots.sampling import pair_distances
from reference import Reference, clutter

WRIST = """<robot name="wrist">
  <link name="cheeks">
    <collision><origin xyz="0 0.033 0"/><geometry><box size="0.5 0.02 0.3"/></geometry></collision>
    <collision><origin xyz="-0.2 0 0"/><geometry><box size="0.1 0.05 0.3"/></geometry></collision>
  </link>
  <link name="pin"/>
  <link name="blade">
    <collision><origin xyz="0.1 0 0"/><geometry><box size="0.2 0.04 0.04"/></geometry></collision>
  </link>
  <joint name="a" type="continuous">
    <parent link="cheeks"/><child link="pin"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="b" type="continuous">
    <parent link="pin"/><child link="blade"/><origin xyz="0.02 0 0"/><axis xyz="0 1 0"/>
  </joint>
</robot>"""


def test_spheres_cover_a_body_and_stick_out_little():
    capsule = trimesh.creation.capsule(height=0.3, radius=0.05)
    spheres = fit_spheres(capsule.triangles, overshoot=0.01)
    points = trimesh.sample.sample_surface(capsule, 3000, seed=1)[0]
    assert (cdist(points, spheres[:, :3]) - spheres[:, 3]).min(axis=1).max() < 0.002
    on_axis = np.clip(spheres[:, :3], [0, 0, -0.15], [0, 0, 0.15])
    assert (np.linalg.norm(spheres[:, :3] - on_axis, axis=1) + spheres[:, 3]).max() < 0.05 + 0.013
    assert len(spheres) <= 12


def test_the_proxy_agrees_with_fcl_in_a_scene_that_it_never_saw(tree, tree_urdf):
    rng = np.random.default_rng(0)
    scene, states = clutter(rng, 8), rng.uniform(*tree.bounds.T, (500, 4))
    reference = Reference(tree_urdf, tree, scene)
    touches = np.array([reference.touches(state) for state in states])
    blocked = ArmProxy(tree, scene).clearance(states) < 0
    assert 0.15 < touches.mean() < 0.85
    assert blocked[touches].mean() > 0.98
    assert blocked[~touches].mean() < 0.15


def test_clearance_is_in_metres_less_the_margin(cube):
    scene, x = Scene().add_box("wall", (0.2, 2, 2), (0.6, 0, 0)), np.linspace(0.4, 0.5, 21)
    states = np.column_stack([x, 0 * x])
    assert ArmProxy(cube, scene).clearance(states) == pytest.approx(0.45 - x, abs=0.015)
    assert ArmProxy(cube, scene, 0.1).clearance(states) == pytest.approx(0.35 - x, abs=0.015)
    assert ArmProxy(cube, scene).gradient(states) == pytest.approx(
        np.tile([-1, 0], (21, 1)), abs=0.01
    )


def test_a_step_up_the_gradient_gains_what_it_predicts(shelf):
    proxy = ArmProxy(shelf.robot, shelf.scene)
    states = shelf.goal + np.random.default_rng(0).normal(0, 0.1, (200, 7))
    slopes = proxy.gradient(states)
    gains = (proxy.clearance(states + 0.004 * slopes) - proxy.clearance(states)) / 0.004
    assert np.median(gains / np.maximum((slopes**2).sum(axis=1), 1e-9)) == pytest.approx(
        1, abs=0.02
    )


def test_a_network_tells_apart_links_that_pass_within_millimetres(tmp_path):
    (urdf := tmp_path / "wrist.urdf").write_text(WRIST)
    robot, states = mlsbmp.Robot.from_urdf(urdf), np.random.default_rng(1).uniform(-3, 3, (600, 2))
    reference = Reference(urdf, robot, Scene())
    touches = np.array([reference.touches(state) for state in states])
    blocked = ArmProxy(robot, Scene()).clearance(states) < 0
    assert ArmModel.of(robot).net_count == 1
    assert 0.1 < touches.mean() < 0.5
    assert (blocked == touches).mean() > 0.96


def test_a_network_tells_the_distance_of_links_that_are_near(tmp_path):
    (urdf := tmp_path / "wrist.urdf").write_text(WRIST)
    robot = mlsbmp.Robot.from_urdf(urdf)
    states = np.random.default_rng(0).uniform(*robot.bounds.T, (2000, 2))
    true, told = (
        pair_distances(robot.arm, states, robot.moving_pairs, 0.02),
        ArmProxy(robot, Scene()).clearance(states),
    )
    # Wherever the blade passes the cheek, they are 3 mm apart.
    assert np.median(true[true > 0]) == pytest.approx(0.003, rel=0.12)
    assert np.median(told[true > 0]) == pytest.approx(0.003, abs=0.001)


def link(name, size, at=(0, 0, 0)):
    box = f'<geometry><box size="{size[0]} {size[1]} {size[2]}"/></geometry>'
    origin = f'<origin xyz="{at[0]} {at[1]} {at[2]}"/>'
    return f'<link name="{name}"><collision>{origin}{box}</collision></link>'


def hinge(parent, child, at=(0, 0, 0), axis="0 0 1"):
    ends = f'<parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>'
    origin = f'<origin xyz="{at[0]} {at[1]} {at[2]}"/>'
    return f'<joint name="{child}" type="continuous">{ends}{origin}</joint>'


def test_a_margin_that_links_always_keep_blocks_nothing_although_their_spheres_overlap():
    parts = link("table", (1.2, 1.2, 0.1)), '<link name="pin"/>', hinge("table", "pin")
    parts += link("tray", (0.9, 0.9, 0.1), (0, 0, 0.128)), hinge("pin", "tray", (0.05, 0, 0))
    robot = mlsbmp.Robot.from_urdf(f'<robot name="turntable">{"".join(parts)}</robot>')
    states = np.random.default_rng(0).uniform(*robot.bounds.T, (200, 2))
    assert mlsbmp.check(robot, Scene(), states, margin=0.01) is None
    assert np.mean(ArmProxy(robot, Scene(), 0.01).clearance(states) > 0) > 0.95


def test_one_test_for_all_the_fingers_of_a_hand_hides_no_contact_at_any_held_values():
    parts = [link("base", (0.3, 0.3, 0.3)), '<link name="upper"/>', '<link name="hand"/>']
    parts += hinge("base", "upper", (0.5, 0, 0)), hinge("upper", "hand", (0.4, 0, 0))
    fingers = [f"finger{k}" for k in range(3)]
    for k, name in enumerate(fingers):
        parts += link(name, (0.06, 0.01, 0.01), (0.03, 0, 0)), hinge("hand", name, (0, 0, 0.04 * k))
    text = f'<robot name="hand">{"".join(parts)}</robot>'
    robot = mlsbmp.Robot.from_urdf(text, joints=["upper", "hand"], held=dict.fromkeys(fingers, 0))
    assert ArmModel.of(robot).rules[0].heads == 3
    rng = np.random.default_rng(0)
    for angles in rng.uniform(-3, 3, (3, 3)):
        held = robot.holding(dict(zip(fingers, angles, strict=True)))
        states = rng.uniform(*robot.bounds.T, (2000, 2))
        touches = pair_distances(held.arm, states, held.moving_pairs) == 0
        assert np.mean(ArmProxy(held, Scene()).clearance(states[touches]) < 0) > 0.98


def test_one_fit_on_disk_serves_every_group(shelf, monkeypatch):
    first = ArmProxy(shelf.robot, shelf.scene).clearance([shelf.goal])
    monkeypatch.setattr(fit, "fit_arm", lambda robot: pytest.fail("fitted again"))
    whole = mlsbmp.Robot.from_urdf(demo.URDF, demo.SRDF)
    state = [*shelf.goal, shelf.robot.held["gripper"]]
    assert ArmProxy(whole, shelf.scene).clearance([state]) == pytest.approx(first, abs=1e-6)


def test_a_proxy_for_another_robot_or_other_joints_is_refused(shelf, tree):
    with pytest.raises(ModelError, match="fitted to the robot 'tree'"):
        mlsbmp.plan(shelf, proxy=ArmProxy(tree, Scene()))
    reordered = shelf.robot.using(joints=shelf.robot.joint_names[::-1])
    with pytest.raises(ModelError, match="the proxy is for"):
        mlsbmp.plan(shelf, proxy=ArmProxy(reordered, Scene()))
