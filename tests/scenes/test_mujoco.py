"""Robots and scenes from MuJoCo, against MuJoCo's own kinematics and contacts."""

import collections
import json
import pickle

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlsbmp
from mlsbmp import Experiment, InputError, PoseGoal, Problem, demo, plan, read_mujoco
from mlsbmp._support import first_use
from mlsbmp.cli.main import main
from mlsbmp.testing.mujoco_judge import MujocoJudge

MODEL = """<mujoco>{options}<compiler angle="radian"/>
  <asset><mesh name="dented" {hull} vertex="-.1 -.1 0  .1 -.1 0  .1 .1 0  -.1 .1 0  0 0 .15  0 0 .02
    .08 0 .1  -.08 0 .1"/><hfield name="hills" nrow="2" ncol="2" size="1 1 1 1"/></asset>
  <worldbody><geom name="floor" type="plane" size=".1 .1 .1" pos="0 0 -.25" euler=".1 0 0"/>{world}
    <body name="base" pos=".1 0 0" euler="0 0 .3" {base}>{base_joint}
      <geom name="foot" type="cylinder" size=".08 .05"/>
      <body name="upper" pos="0 0 .15">
        <joint name="yaw" ref=".4" pos=".02 0 0"/><joint name="pitch" axis="0 1 0" range="-2 2"/>
        <geom name="bar" type="capsule" fromto="0 0 0 .3 0 0" size=".04"/>
        <geom type="box" size=".5 .5 .5" contype="0" conaffinity="0"/>
        <body name="fore" pos=".3 0 0"><joint name="elbow" axis="0 1 0" range="-3 3"/>
          <geom name="egg" type="ellipsoid" size=".03 .01 .02" pos=".1 0 0" {egg}/>
          <geom name="rock" type="mesh" mesh="dented" pos=".2 0 0" euler="1 2 3"/>
          <body name="hand" pos=".3 0 0">{wrist}<site name="tip" pos=".05 0 0" euler="0 1 0"/>
            <geom name="palm" type="box" size=".05 .03 .02"/></body></body></body></body>
    <body name="ball" pos=".4 .2 .3"><freejoint name="ball"/>
      <geom name="ball" size=".1" {ball}/></body>
    <body name="marker" mocap="true" pos="-.3 0 .4"><geom type="box" size=".1 .2 .05"/></body>
    <body name="door" pos="0 -.4 0"><joint name="door"/><geom type="box" size=".3 .02 .3"/></body>
  </worldbody>{more}</mujoco>"""
SLIDE = '<joint name="wrist" type="slide" axis="1 0 0" range="-.2 .2" ref=".01"/>'
ARM = ["yaw", "pitch", "elbow"]


def simulation(**parts):
    model = mujoco.MjModel.from_xml_string(MODEL.format_map(collections.defaultdict(str, parts)))
    return model, mujoco.MjData(model)


def coupled(first, second, terms="0.02 0.05"):
    equality = f'<joint name="tie" joint1="{first}" joint2="{second}" polycoef="{terms}"/>'
    return {"wrist": SLIDE, "more": f"<equality>{equality}</equality>"}


VARIANTS = {
    "plain": {},
    "masks": {"egg": 'contype="2" conaffinity="0"', "ball": 'contype="4" conaffinity="2"'},
    "margins": {"egg": 'margin=".03"', "ball": 'margin=".02" gap=".01"'},
    "one margin for all": {"options": '<option o_margin=".01"><flag override="enable"/></option>'},
    "an exclude": {"more": '<contact><exclude body1="ball" body2="fore"/></contact>'},
    "a pair": {"more": '<contact><pair geom1="bar" geom2="rock"/></contact>'},
    "parents collide": {"options": '<option><flag filterparent="disable"/></option>'},
    "a smaller hull": {"hull": 'maxhullvert="5"'},
    "a held slide": {"wrist": SLIDE},
    "a held ball": {"wrist": '<joint type="ball" pos="-.1 0 0"/>'},
    "a free base": {"base_joint": "<freejoint/>"},
    "a mocap base": {"base": 'mocap="true"'},
    "a mimic": coupled("wrist", "elbow"),
    "a mimic the other way": coupled("elbow", "wrist", "0.3 20"),
}


def shake(model, data, rng):
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.05)
    data.mocap_pos += 0.05 * rng.normal(size=data.mocap_pos.shape)
    data.mocap_quat += 0.1 * rng.normal(size=data.mocap_quat.shape)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_verdict_is_mujocos(name):
    (model, data), rng, verdicts = simulation(**VARIANTS[name]), np.random.default_rng(0), []
    for _ in range(3):
        shake(model, data, rng)
        problem = Problem.from_mujoco(model, data, ARM, goal=[0, 0, 0])
        validator, judge = problem.validator(), MujocoJudge(model, data, ARM, 1e-4)
        for state in rng.uniform(*problem.robot.bounds.T, (200, 3)):
            verdicts.append(blocked := bool(validator.state_fault(state)))
            assert judge.depth(state) > -np.inf if blocked else judge.depth(state) <= 1e-4
    assert 0.1 < np.mean(verdicts) < 0.97


@settings(max_examples=30)
@given(st.lists(st.sampled_from([-1.0, -0.5, 0.0, 0.3, 1.0]), min_size=4, max_size=4).filter(any))
def test_bodies_and_sites_are_where_mujoco_has_them(turn):
    model, data = FLOATING
    data.qpos[3:7], data.qpos[7:10], data.qpos[10:14] = turn, (0.5, -1, 2), turn[::-1]
    robot, _, state = read_mujoco(model, data, ARM)
    poses = robot.link_poses(state)
    mujoco.mj_kinematics(model, data)
    for name, placed in (("fore", data.body("fore")), ("tip", data.site("tip"))):
        assert poses[name][:3] == pytest.approx(np.c_[placed.xmat.reshape(3, 3), placed.xpos])


FLOATING = simulation(base_joint="<freejoint/>", wrist='<joint type="ball" pos="-.1 0 0"/>')


@pytest.fixture
def cell():
    model = mujoco.MjModel.from_xml_path(str(demo.MJCF))
    mujoco.mj_resetDataKeyframe(model, data := mujoco.MjData(model), 0)
    return model, data


def test_paths_follow_a_simulation_and_nothing_is_fitted_anew(cell):
    (model, data), rng, uses = cell, np.random.default_rng(0), []
    for _ in range(5):
        data.qpos[0], data.qpos[1], data.qpos[6:8] = -0.8, 0.6, rng.uniform(0, 0.05)
        data.qpos[8:11] = rng.uniform((0.3, -0.1, 0.35), (0.5, 0.1, 0.6))
        goal = PoseGoal("grip", (0.4, 0.3, 0.1), (1, 0, 0, 0))
        assert (result := plan(Problem.from_mujoco(model, data, goal=goal)))
        assert result.path[0].tolist() == data.qpos[:6].tolist()
        assert not MujocoJudge(model, data, result.joint_names).path_touches(result.path)
        uses.append(first_use.count)
    assert len({*uses}) == 1


def test_an_earlier_problem_stays_as_it_was(cell):
    model, data = cell
    earlier, cube = Problem.from_mujoco(model, data, goal="home"), data.qpos[8:11].copy()
    data.qpos[8:11], data.qpos[6] = earlier.robot.link_poses(earlier.start)["hand"][:3, 3], 0.01
    assert "cube" in plan(Problem.from_mujoco(model, data, goal="home")).message
    for problem in (earlier, pickle.loads(pickle.dumps(earlier))):
        assert (problem.robot.held["left"], plan(problem).solved) == (0.05, True)
        assert problem.scene.bodies[-1].pose[:3, 3] == pytest.approx(cube)


def test_edits_of_the_model_are_seen(cell):
    model, data = cell
    assert plan(Problem.from_mujoco(model, data, goal="home"))
    model.geom("wall").size[2] = 0.6
    assert "touches wall" in plan(Problem.from_mujoco(model, data, goal="home")).message
    model.geom("wall").contype = model.geom("wall").conaffinity = 0
    assert plan(Problem.from_mujoco(model, data, goal="home"))


def test_a_joint_that_rests_on_its_limit_starts_within_it(cell):
    model, data = cell
    data.qpos[4] = 2.003
    assert read_mujoco(model, data).state[4] == 2
    data.qpos[4] = 2.3
    assert "outside its limits" in plan(Problem.from_mujoco(model, data, goal="home")).message


def test_a_grasped_or_welded_body_is_carried():
    weld = '<equality><weld body1="ball" body2="hand" active="false"/></equality>'
    model, data = simulation(more=weld)
    assert not read_mujoco(model, data, ARM).robot.loads
    grasped = read_mujoco(model, data, ARM, carrying={"ball": "hand"})
    data.eq_active[0] = 1
    for robot, scene, state in (grasped, read_mujoco(model, data, ARM)):
        assert robot.link_poses(state)["ball"][:3, 3] == pytest.approx([0.4, 0.2, 0.3])
        assert (robot.loads["ball"].link, "ball" in scene.names) == ("hand", False)


def test_a_tip_gives_its_chain_without_the_mimics():
    model, data = simulation(**coupled("wrist", "elbow"), base_joint="<freejoint/>")
    assert read_mujoco(model, data, tip="tip").robot.joint_names == ARM


TENDON = '<tendon><fixed name="cable" range="{}"><joint joint="pitch" coef="1"/></fixed></tendon>'
FLEX = '<flexcomp name="cloth" type="grid" count="2 2 1" spacing=".1 .1 .1" dim="2"/>'
LOOP = '<equality><connect name="pin" body1="hand" body2="door" anchor="0 0 0"/></equality>'


@pytest.mark.parametrize(
    ("parts", "joints", "says"),
    [
        ({"world": '<geom name="land" type="hfield" hfield="hills"/>'}, ARM, "'land' is a height"),
        ({"world": FLEX}, ARM, "the flex 'cloth'"),
        ({"more": LOOP}, ARM, "'pin' closes a loop at 'hand' and 'door'"),
        ({"wrist": '<joint name="wrist" type="ball"/>'}, ["wrist"], "'wrist' is a ball"),
        ({"more": TENDON.format("-1 1")}, ARM, "the tendon 'cable' has a range"),
        (coupled("wrist", "elbow", "0 1 0.1"), ARM, "'tie' ties the joint 'wrist' by a curve"),
        (coupled("wrist", "elbow"), [*ARM, "wrist"], "plan only one of them"),
        ({}, ["elbo"], "choose from: yaw, pitch, elbow"),
        ({}, None, "no joint has an actuator"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(parts, joints, says):
    with pytest.raises(InputError, match=says):
        read_mujoco(*simulation(**parts), joints)


def test_a_tendon_whose_range_the_limits_keep_is_no_obstacle():
    assert read_mujoco(*simulation(more=TENDON.format("-2 2")), ARM).robot.joint_names == ARM


@pytest.mark.parametrize(
    ("height", "stop", "free"), [(0.2, 0.1, True), (0.19, 0.1, False), (0.2, 0.2, False)]
)
def test_a_link_that_is_always_flush_with_its_base_may_touch_it(height, stop, free):
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><worldbody><body name="base">
      <geom type="box" size=".1 .1 .1"/><geom type="box" size=".01 .01 {stop}" pos="-.3 0 0"/>
      <body name="turret" pos="0 0 {height}"><joint name="pan"/>
        <geom type="box" size=".2 .05 .1" pos=".15 0 0"/></body></body></worldbody></mujoco>""")
    robot, scene, _ = read_mujoco(model, joints=["pan"])
    assert (mlsbmp.check(robot, scene, [[np.pi]]) is None) == free


def test_options_and_keyframes_are_named_as_the_user_has_them(cell):
    problem = Problem.from_mujoco(*cell, tip="grip", goal="home", weights="reach")
    assert problem.robot.is_weighted
    assert not [link for link in problem.robot.link_poses("home") if link.endswith(" frame")]
    with pytest.raises(InputError, match="unknown option 'tipp'; choose from: tip"):
        Problem.from_mujoco(*cell, tipp="grip", goal="home")
    with pytest.raises(InputError, match="unknown keyframe 'hom'; choose from: home"):
        Problem.from_mujoco(*cell, tip="grip", goal="hom")


def test_bad_arguments(cell, tmp_path):
    model, data = cell
    (file := tmp_path / "bad.xml").write_text("<mujoco><worldbody><gem/></worldbody></mujoco>")
    (lost := mujoco.MjData(model)).qpos[8] = np.nan
    for arguments, says in [
        ((file,), "bad.xml: MuJoCo cannot compile it"),
        ((data,), "must be an MjModel"),
        ((model, simulation()[1]), "for another model"),
        ((model, lost), "not finite"),
    ]:
        with pytest.raises(InputError, match=says):
            read_mujoco(*arguments)


def test_the_command_line_and_an_experiments_file_take_mjcf(tmp_path, capsys):
    cell, out = ["--robot", str(demo.MJCF), "--keyframe", "home"], str(tmp_path / "path.json")
    assert main(["plan", *cell, "--link", "grip", "--pose", "0.4,0.3,0.1", "--out", out]) == 0
    assert main(["check", out, *cell]) == 0
    (file := tmp_path / "experiment.yaml").write_text(
        f"planners: [rrt-connect]\nproblems: [{{robot: {demo.MJCF}, keyframe: home, "
        "joints: [pan, lift], goal: [1, 0]}]"
    )
    (problem,) = Experiment.load(file).problems.values()
    assert (problem.robot.held["elbow"], problem.scene.names) == (1.4, ["floor", "wall", "cube"])
    assert "pan = 9" in mlsbmp.check(problem.robot, problem.scene, [[9, 0]]).reason


def test_the_benchmark(capsys):
    options = ["--mjcf", str(demo.MJCF), "--states", "100", "--queries", "2", "--json"]
    assert main(["bench", "mujoco", *options]) == 0
    (row,) = json.loads(capsys.readouterr().out)["queries"]["variants"].values()
    assert (row["solved"], row["touching"]) == (2, 0)
