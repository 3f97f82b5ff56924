"""A free rigid body: its proof beside FCL and SciPy, and its ways into plan, OMPL and the CLI."""

import json
import math
import pickle

import numpy as np
import pytest
import trimesh
from ompl import base as ob
from ompl import geometric as og
from scipy.spatial.transform import Rotation, Slerp

import mlsbmp
from mlsbmp import InputError, ModelError, Problem, Scene, bridge
from mlsbmp.bench.body_worlds import twist
from mlsbmp.bench.suites.bodies import query_in
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.cli.main import main
from mlsbmp.collision import BodyProxy
from mlsbmp.experiments.experiment_file import read_arguments
from mlsbmp.result import Result, Stats, Status
from mlsbmp.testing import judge
from mlsbmp.viz.contact import JudgedMotion

UPRIGHT = (0, 0, 0, 1)
ELL = [[(-0.3, -0.3, -0.1), (0.7, -0.1, 0.1)], [(-0.3, -0.1, -0.1), (-0.1, 0.7, 0.1)]]
WALL = [[(-0.1, -4, -4), (0.1, 0.5, 4)], [(-0.1, 1.2, -4), (0.1, 4, 4)]]  # A slot of 0.7.
START, GOAL, BOUNDS = (-2, 0, 0, *UPRIGHT), (2, 0, 0, *UPRIGHT), [(-3, 3), (-2, 2), (-2, 2)]
BAR = Scene().add_box("bar", (2, 0.02, 0.02), (1, 0, 0))


def mesh(boxes):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in boxes])


def slot(scale=1.0, shift=0.0):
    body = Scene().add_mesh("ell", mesh(ELL), scale=scale)
    scene = Scene().add_mesh("wall", mesh(WALL), (shift, shift, shift), scale=scale)
    ends = (np.r_[scale * np.array(end[:3]) + shift, end[3:]] for end in (START, GOAL))
    return Problem.for_body(body, scene, *ends, scale * np.array(BOUNDS) + shift)


@pytest.fixture(scope="module")
def problem():
    return slot()


def turn(degrees):
    return [0, 0, 0, *Rotation.from_euler("z", degrees, degrees=True).as_quat()]


def test_motions_are_those_of_scipy_and_of_ompl(problem):
    space, rng = problem.space, np.random.default_rng(0)
    theirs = OmplSpace(bridge.simple_setup(problem).getSpaceInformation())
    for a, b in space.sample(40, rng).reshape(-1, 2, 7):
        turns, (between,) = Rotation.from_quat([a[3:], b[3:]]), space.interpolate(a, b, [0.3])
        assert Slerp([0, 1], turns)(0.3).approx_equal(Rotation.from_quat(between[3:]))
        assert between == pytest.approx(theirs.interpolate(a, b, [0.3])[0])
        angle = (turns[0].inv() * turns[1]).magnitude()
        expected = math.dist(a[:3], b[:3]) + problem.robot.radius * angle
        assert space.distance(a, b) == pytest.approx(expected) == theirs.distance(a, b)


def test_a_pin_anywhere_on_the_true_sweep_is_found_and_one_beside_it_is_not():
    rng = np.random.default_rng(1)
    body = Scene().add_sphere("tip", 0.002, (0.6, -0.3, 0.5))
    for ends in (
        Problem.for_body(body, body, START, GOAL, BOUNDS).space.sample(60, rng).reshape(-1, 2, 7)
    ):
        at = rng.uniform(0.1, 0.9) + np.array([0, 1e-6])
        tips = Slerp([0, 1], Rotation.from_quat(ends[:, 3:]))(at).apply((0.6, -0.3, 0.5))
        tips += ends[0, :3] + at[:, None] * (ends[1, :3] - ends[0, :3])
        aside = np.cross(tips[1] - tips[0], rng.normal(size=3))
        aside /= np.linalg.norm(aside)
        assert mlsbmp.check(body, Scene().add_sphere("pin", 1e-3, tips[0] + 0.0029 * aside), ends)
        assert not mlsbmp.check(
            body, Scene().add_sphere("pin", 1e-3, tips[0] + 0.0034 * aside), ends
        )


def test_no_proven_motion_among_meshes_has_a_contact_in_fcl(problem):
    validator, rng, verdicts = problem.validator(), np.random.default_rng(2), []
    states = problem.space.sample(160, rng) * [0.4, 1, 1, 1, 1, 1, 1]
    for ends in np.array([q for q in states if not validator.state_fault(q)][:50]).reshape(
        -1, 2, 7
    ):
        between = Problem.for_body(problem.robot, problem.scene, *ends, BOUNDS)
        path = np.array([between.start, between.goal])
        result = Result(Status.SOLVED, "", path, 0.0, Stats(0.0), between.joint_names)
        verdicts.append((bool(validator.fault(path)), bool(judge(between, result))))
    assert set(verdicts) == {(True, True), (False, False)}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_turn_goes_the_short_way_whatever_the_quaternions_sign(sign):
    post, end = Scene().add_sphere("post", 0.05, (0, 1, 0)), sign * np.array(turn(170))
    assert mlsbmp.check(BAR, post, [turn(0), end]).bodies == ("bar", "post")
    assert mlsbmp.check(BAR, post, [turn(0), sign * np.array(turn(190))]) is None


@pytest.mark.parametrize("side", [1, -1])
def test_half_a_turn_has_to_be_free_both_ways_round(side):
    post = Scene().add_sphere("post", 0.05, (0, side, 0))
    assert mlsbmp.check(BAR, post, [turn(0), (0, 0, 0, 0, 0, 1, 0)])


def test_a_body_inside_a_closed_mesh_is_in_contact():
    block = Scene().add_mesh("block", mesh(10 * np.array(ELL)))
    assert mlsbmp.check(Scene().add_sphere("ball", 0.1), block, [(2, -2, 0, *UPRIGHT)])


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e-3, 0), (1, 1e5), (1e3, 0), (1e5, 0)])
def test_any_unit_gives_the_same_verdicts_and_a_path(scale, shift):
    problem = slot(scale, shift)
    result = mlsbmp.plan(problem, iterations=4000)
    assert result.solved
    assert 4 < result.cost / scale < 10
    assert result.stats.fallbacks == 0
    ends = scale * np.array([(-0.8 - 1e-3, 0, 0), (-0.8 + 1e-3, 0, 0)]) + shift
    faults = [mlsbmp.check(problem.robot, problem.scene, [(*end, *UPRIGHT)]) for end in ends]
    assert [bool(fault) for fault in faults] == [False, True]
    unscaled = np.hstack([(result.path[:, :3] - shift) / scale, result.path[:, 3:]])
    assert mlsbmp.check(slot().robot, slot().scene, unscaled) is None


@pytest.mark.parametrize(
    "planner",
    [None, "rrt-connect", "informed-rrtstar", "lazy-prm", "ompl:RRTConnect", "ompl:BITstar"],
)
def test_each_planner_finds_a_path_that_fcl_accepts(problem, planner):
    result = mlsbmp.plan(problem, planner, 20, target_cost=math.inf)
    assert result.joint_names == ["x", "y", "z", "qx", "qy", "qz", "qw"]
    assert result.solved
    assert judge(problem, result) is None


def test_an_optimal_planner_nears_the_length_of_a_known_best_path():
    ball, post = Scene().add_sphere("ball", 0.1), Scene().add_sphere("post", 0.9)
    problem = Problem.for_body(ball, post, START, GOAL, BOUNDS)
    best = 2 * math.sqrt(3) + math.pi / 3  # Two tangents and an arc, at a radius of 1.
    assert best <= mlsbmp.plan(problem, "informed-rrtstar", iterations=3000).cost < 1.03 * best


def test_sliding_finds_a_twist_that_plain_steps_do_not():
    _, problem = query_in(twist(rng := np.random.default_rng(5)), rng)
    result = mlsbmp.plan(problem, iterations=12_000)
    assert result.solved
    assert judge(problem, result) is None
    assert not mlsbmp.plan(problem, iterations=12_000, parameters={"slides": False})


@pytest.mark.parametrize("value", [1.0, -1.0, math.nan])
def test_a_wrong_proxy_costs_only_time(problem, value):
    class Constant:
        def clearance(self, q):
            return np.full(len(q), value)

    result = mlsbmp.plan(problem, proxy=Constant(), time_limit=30)
    assert result.solved
    assert judge(problem, result) is None


def test_a_proxy_of_another_scene_slides_astray_but_does_no_harm(problem):
    elsewhere = Scene().add_box("wall", (0.2, 8, 8), (0.5, -3, 0))
    result = mlsbmp.plan(problem, proxy=BodyProxy(problem.robot, elsewhere), time_limit=30)
    assert result.solved
    assert judge(problem, result) is None


def test_the_proxy_is_near_the_true_clearance_and_is_for_one_body(problem):
    proxy = BodyProxy(problem.robot, Scene().add_box("wall", (1, 9, 9), (0.5, 0, 0)))
    states = [(-0.9, 0, 0, *UPRIGHT), (-0.9, 0, 0, 0, 0, 1, 0)]
    assert proxy.clearance(states) == pytest.approx([0.2, 0.6], abs=0.07)
    with pytest.raises(ModelError, match="another body"):
        mlsbmp.plan(Problem.for_body(BAR, Scene(), START, GOAL, BOUNDS), proxy=proxy)


def test_a_margin_is_kept_and_an_allowed_contact_is_passed(problem):
    result = mlsbmp.plan(problem, margin=0.08)
    assert mlsbmp.check(problem.robot, problem.scene, result.path, 0.079) is None
    curtain = problem.scene.copy().allow("ell", "wall")
    assert len(mlsbmp.plan(Problem.for_body(problem.robot, curtain, START, GOAL, BOUNDS)).path) == 2


def test_a_script_in_se3_gets_the_checker_and_follows_its_scene(problem):
    (space := ob.SE3StateSpace()).setBounds(
        bridge.simple_setup(problem).getStateSpace().getBounds()
    )
    setup, scene = og.SimpleSetup(space), Scene()
    setup.setStateValidityChecker(bridge.BodyChecker(setup, Scene(problem.robot.shapes), scene))
    states = OmplSpace(si := setup.getSpaceInformation())
    setup.setStartAndGoalStates(*(ends := [states.to_state(end) for end in (START, GOAL)]))
    mlsbmp.attach(setup)
    si.setup()
    assert si.checkMotion(*ends)
    scene.add_mesh("wall", mesh(WALL))
    assert not si.checkMotion(*ends)
    setup.solve(20.0)
    assert mlsbmp.check(problem.robot, scene, states.from_path(setup.getSolutionPath())) is None
    assert mlsbmp.plan(Problem.from_ompl(setup)).stats.proxy_checks > 0


def test_a_problem_that_was_sent_to_a_worker_gives_the_same_path(problem):
    paths = (
        mlsbmp.plan(p, iterations=4000).path for p in (problem, pickle.loads(pickle.dumps(problem)))
    )
    assert np.array_equal(*paths)


def test_the_viewer_finds_the_first_contact_along_the_true_turn():
    problem = Problem.for_body(
        BAR, Scene().add_sphere("post", 0.05, (0, 1, 0)), turn(0), turn(170), BOUNDS
    )
    shown = JudgedMotion.of(problem, [turn(0), turn(170)], 0.0)
    assert shown.failing_at == pytest.approx(math.pi / 2 - math.asin(0.06), abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"start": (0, 0, 0)}, r"the start \(x, y, z, qx, qy, qz, qw\) must have 7 values"),
        ({"goal": (0, 0, 0, 0, 0, 0, 0)}, "the goal: .* is not a unit quaternion"),
        ({"bounds": [(0, 1)] * 2}, "the bounds .* must have 3 x 2"),
        ({"bounds": [(1, 0)] * 3}, "rows of lower, upper"),
        ({"body": Scene()}, "a body needs 1 to"),
        ({"body": Scene().add_sphere("ball", 1).allow("ball")}, "in the scene of the obstacles"),
        ({"body": "piano.stl"}, "the body must be an mlsbmp.Scene"),
    ],
)
def test_bad_input_is_named(changes, words):
    given = {"body": BAR, "scene": Scene(), "start": START, "goal": GOAL, "bounds": BOUNDS}
    with pytest.raises(InputError, match=words):
        Problem.for_body(**given | changes)


def test_an_end_out_of_bounds_is_a_status():
    result = mlsbmp.plan(Problem.for_body(BAR, Scene(), START, (4, 0, 0, *UPRIGHT), BOUNDS))
    assert result.message == "goal: x = 4 is outside its limits, -3 to 3"


def test_the_command_line_plans_checks_draws_and_runs_experiments(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mesh(ELL).export("ell.stl")
    mesh(WALL).export("wall.stl")
    files = ["--body", "ell.stl", "--mesh", "wall.stl"]
    query = ["--start=-2,0,0,0,0,0,1", "--goal=2,0,0,0,0,0,1", "--bounds=-3,3,-2,2,-2,2"]
    assert main(["plan", *files, *query, "--out", "path.json", "--plot", "path.png"]) == 0
    assert main(["check", "path.json", *files]) == 0
    saved = json.loads((tmp_path / "path.json").read_text())
    (tmp_path / "direct.json").write_text(json.dumps(saved | {"waypoints": [START, GOAL]}))
    assert main(["check", "direct.json", *files]) == 1
    assert "ell.stl touches wall.stl" in capsys.readouterr().out
    entry = {"body": "ell.stl", "mesh": "w*.stl", "start": START, "goal": GOAL, "bounds": BOUNDS}
    runs = {"problems": [entry], "planners": ["clearance-rrt", "rrt-connect"], "seeds": 1}
    (tmp_path / "runs.yaml").write_text(json.dumps(runs))
    results = mlsbmp.Experiment(**read_arguments(tmp_path / "runs.yaml")).run("results", workers=1)
    assert results.frame()["solved"].tolist() == [True, True]
