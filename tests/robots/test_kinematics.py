import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlsbmp
from mlsbmp.geometry import poses
from mlsbmp.native.kernels import INT, OUT_ROW, ROWS, kernel, load
from mlsbmp.native.structs import data
from mlsbmp.robots.kinematics import Arm, motion_bounds
from mlsbmp.robots.sampling import placed_frames
from reference import Reference

seeds = st.integers(0, 2**32)


@kernel(Arm, ROWS, INT, INT, OUT_ROW)
def bounds_of(arm, ends, solid, observer, out):
    a = data(ends)
    out[0], out[1] = motion_bounds(arm, a, a + arm.dimension, arm.solids + solid, observer)


@pytest.fixture(scope="module")
def reference(tree_urdf, tree):
    return Reference(tree_urdf, tree, mlsbmp.Scene())


def test_joints_and_bounds(tree):
    assert tree.joint_names == ["turn", "lift", "slide", "swing"]
    assert tree.bounds.tolist() == [[-np.pi, np.pi], [-2, 2], [0, 0.3], [-1.5, 1.5]]


@given(seed=seeds)
def test_link_poses_match_yourdfpy(tree, reference, seed):
    state = np.random.default_rng(seed).uniform(*tree.bounds.T)
    ours = tree.link_poses(state)
    for name, pose in reference.link_poses(state).items():
        assert ours[name] == pytest.approx(pose, abs=1e-6)


@given(seed=seeds, turns=st.sampled_from([0, 3, -1000]))
def test_single_precision_stays_well_within_the_slack(tree, seed, turns):
    state = np.random.default_rng(seed).uniform(*tree.bounds.T)
    state[0] += 2 * np.pi * turns
    frames, links = placed_frames(tree.arm, state[None])[0], tree.link_poses(state)
    skeleton = tree.skeleton
    for in_link, in_frame in zip(skeleton.urdf.bodies, skeleton.bodies, strict=True):
        frame = frames[skeleton.frame_of[in_link.name], :12].reshape(3, 4)
        exact = poses.apply(links[in_link.name], in_link.triangles())
        error = np.linalg.norm(poses.apply(frame, in_frame.triangles()) - exact, axis=-1)
        assert error.max() < tree.arm.slack / 4


@given(seed=seeds)
def test_motion_bounds_hold_against_finite_differences(tree, seed):
    load(bounds_of)
    rng, skeleton, out = np.random.default_rng(seed), tree.skeleton, np.empty(2)
    ends = rng.uniform(*tree.bounds.T, (2, 4))
    ends[1] = np.where(rng.random(4) < 0.6, ends[1], ends[0])
    index, observer = rng.integers(len(skeleton.bodies), size=2)
    body, seen_from = skeleton.urdf.bodies[index], skeleton.bodies[observer].name
    links = [tree.link_poses(state) for state in np.linspace(*ends, 41)]
    relative = np.array([np.linalg.inv(at[seen_from]) @ at[body.name] for at in links])
    points = poses.apply(relative, body.triangles().reshape(-1, 3))
    bounds_of(tree.arm, ends, int(index), skeleton.frame_of[seen_from], out)
    for order, bound in enumerate(out, start=1):
        measured = np.linalg.norm(np.diff(points, order, axis=0), axis=-1).max() * 40**order
        assert measured <= bound * (1 + 1e-6) + 1e-9
