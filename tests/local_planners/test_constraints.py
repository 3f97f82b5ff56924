import itertools
import json
import math
import pickle

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ompl import base as ob
from ompl import geometric as og
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import (
    InputError,
    Manifold,
    ModelError,
    Orientation,
    Problem,
    Scene,
    Status,
    Upright,
    bridge,
    demo,
    plan,
)
from mlsbmp.bridge.spaces import AmbientSpace, Layout, box_space
from mlsbmp.bridge.stock import box_setup
from mlsbmp.cli.main import main
from mlsbmp.experiments.identity import _state, fingerprint
from mlsbmp.planners import ClearanceRRT, RRTConnect
from mlsbmp.planners.core import budget
from reference import Reference

LEVEL = Upright("hand", (-1, 0, 0), 0.01)
START, GOAL = (np.array([turn, 0.6, 0, 1.4, 0, np.pi / 2 - 2, 0]) for turn in (-0.9, 0.9))
BOX = np.array([[-2.0, 2.0]] * 3)


def carrying(robot, constraint=LEVEL, start=START):
    scene = Scene().add_box("post", (0.1, 0.1, 0.8), (0.6, 0, 0.4))
    return Problem.for_arm(robot, scene, start, GOAL, constraint)


def dense(path, count=40):
    return np.concatenate([np.linspace(a, b, count) for a, b in itertools.pairwise(path)])


def turns(robot, states):
    """The hand's, by the URDF's own matrices."""
    joints = dict(zip(robot.joint_names, np.transpose(states), strict=True))
    return Rotation.from_matrix(
        robot.skeleton.urdf.link_poses({**robot.held, **joints})["hand"][:, :3, :3]
    )


def used(limit, robot, states):
    """Return the greatest share of a tolerance that each state uses, by SciPy."""
    turn = turns(robot, states)
    if isinstance(limit, Upright):
        return np.arccos((turn.apply(limit.axis) @ limit.up).clip(-1, 1)) / limit.tolerance
    error = Rotation.from_quat(limit.orientation).inv() * turn
    angles = error.as_rotvec() if limit.rotation_vector else error.as_euler("XYZ")
    return (np.abs(angles) / [x if x < 3.14 else math.inf for x in limit.tolerances]).max(axis=1)


def random_limit(robot, state, rng):
    near = Rotation.from_rotvec(rng.normal(0, 0.05, 3)) * turns(robot, [state])[0]
    if rng.random() < 0.3:
        return Upright("hand", axis := rng.normal(size=3), rng.uniform(0.05, 1.5), near.apply(axis))
    tolerances = rng.choice([0.1, 0.4, 1.2, 2.0, 3.14], 3)
    return Orientation("hand", near.as_quat(), tolerances, rng.random() < 0.5)


@given(st.integers(0, 10**6))
def test_the_proof_agrees_with_scipy_along_motions(shelf, seed):
    robot, rng = shelf.robot, np.random.default_rng(seed)
    a = rng.uniform(*robot.bounds.T)
    limit = random_limit(robot, a, rng)
    constraint = Problem.for_arm(robot, Scene(), a, a, limit).constraint
    for b in a + rng.normal(size=(6, 7)) * 10 ** rng.uniform(-2, 0.3, (6, 1)):
        worst, fault = used(limit, robot, dense([a, b], 600)).max(), constraint.fault(a, b)
        assert (worst <= 1) if fault is None else (worst > 0.99)


@given(st.integers(0, 10**6))
def test_the_angles_derivatives_are_finite_differences(shelf, seed):
    robot, rng = shelf.robot, np.random.default_rng(seed)
    a, b = rng.uniform(*robot.bounds.T, (2, 7))
    constraint = Problem.for_arm(robot, Scene(), a, a, random_limit(robot, a, rng)).constraint
    changes = [constraint.angles(b + h)[0] - constraint.angles(b - h)[0] for h in 1e-6 * np.eye(7)]
    assert constraint.angles(b)[1] == pytest.approx(
        np.transpose(changes) / 2e-6, abs=2e-3, rel=1e-3
    )


def test_a_tilt_between_two_upright_waypoints_is_found(shelf):
    other = START + np.array([0, 0, 0.9, 0, 0, 0, 0])
    problem = carrying(shelf.robot)
    assert problem.constraint.project(other)
    assert used(LEVEL, shelf.robot, [START, other]).max() < 1
    assert mlsbmp.check(shelf.robot, Scene(), [START, START, other]) is None
    fault = mlsbmp.check(shelf.robot, Scene(), [START, START, other], constraint=LEVEL)
    assert (fault.edge, "hand breaks the constraint: it is tilted" in fault.reason) == (1, True)
    assert used(LEVEL, shelf.robot, [START + fault.fraction * (other - START)]) > 0.999


@pytest.mark.parametrize("planner", ["clearance-rrt", "rrt-connect"])
@pytest.mark.parametrize("kind", ["upright", "tight", "euler", "vector", "two"])
def test_a_path_keeps_its_constraint_all_the_way(shelf, planner, kind):
    ahead = turns(shelf.robot, [(START + GOAL) / 2])[0].as_quat()
    limits = {
        "upright": [LEVEL],
        "tight": [Upright("hand", (-1, 0, 0), 2e-4)],
        "euler": [Orientation("hand", ahead, (3.14, 0.02, 0.02))],
        "vector": [Orientation("hand", ahead, (3.14, 0.02, 0.02), True)],
        "two": [LEVEL, Upright("hand", (0, 0, 1), 1.0, (1, 0, 0))],
    }[kind]
    problem = pickle.loads(pickle.dumps(carrying(shelf.robot, limits)))
    result = plan(problem, planner, 60)
    assert result.path[[0, -1]].tolist() == [START.tolist(), GOAL.tolist()]
    assert max(used(limit, shelf.robot, dense(result.path)).max() for limit in limits) <= 1
    assert not Reference(demo.URDF, shelf.robot, problem.scene).path_touches(result.path, 0.05)
    assert result.cost < plan(problem, planner, 60, simplify=False).cost
    assert result.path.tolist() == plan(problem, planner, 60).path.tolist()


@pytest.mark.parametrize("planner", ["chomp", "rrtstar", "stroll", "ensemble", "ompl:RRTConnect"])
def test_no_planner_ignores_a_constraint(shelf, planner):
    loose = Upright("hand", (-1, 0, 0), 0.7)
    result = plan(carrying(shelf.robot, loose), planner, 60, target_cost=math.inf)
    assert used(loose, shelf.robot, dense(result.path)).max() <= 1


def test_a_planner_that_cannot_follow_a_thin_constraint_says_which_can(shelf):
    assert "clearance-rrt follows" in plan(carrying(shelf.robot), "rrtstar", iterations=100).message


def test_an_end_that_breaks_it_is_refused_with_the_cause(shelf):
    tilted = START + np.array([0, 0, 0, 0, 0, 0.3, 0])
    result = plan(carrying(shelf.robot, start=tilted))
    assert result.status is Status.INVALID_START
    assert "start: hand breaks the constraint: it is tilted by 0.3 rad" in result.message
    assert plan(carrying(shelf.robot, lambda q: q[0] < 0)).status is Status.INVALID_GOAL
    for constraint, cause in (
        (lambda: Upright("cup", (0, 0, 1)), "unknown link 'cup'"),
        (lambda: Upright("hand", (0, 0, 0)), "must not be zero"),
        (lambda: Upright("hand", (0, 0, 1), 0), "tolerance must be"),
        (lambda: "upright", "a constraint is an Upright"),
        (lambda: lambda q: 0.2, "must return a bool"),
        (Sphere, "for states of 3 numbers"),
    ):
        with pytest.raises(InputError, match=cause):
            plan(carrying(shelf.robot, constraint()))


@pytest.mark.parametrize("planner", ["clearance-rrt", "lazy-prm", "rrtstar"])
def test_a_slow_test_is_not_asked_once_time_is_up(shelf, planner, monkeypatch):
    calls, level = [], carrying(shelf.robot).constraint
    monkeypatch.setattr(budget, "perf_counter", lambda: 1.0 * len(calls))
    problem = carrying(shelf.robot, lambda q: calls.append(0) or level(q))
    assert plan(problem, planner, 30).status is Status.TIMEOUT
    assert len(calls) == 30


def test_a_constraint_is_part_of_a_problems_identity_and_its_absence_is_not(shelf):
    assert [*_state(shelf)] == ["robot", "scene", "start", "goal"]
    kinds = None, LEVEL, LEVEL, Upright("hand", (-1, 0, 0), 0.02)
    assert len({fingerprint(carrying(shelf.robot, kind)) for kind in kinds}) == 3


def test_our_checker_in_ompl_carries_the_constraint(shelf):
    setup = bridge.simple_setup(carrying(shelf.robot))
    setup.setPlanner(ClearanceRRT(si := setup.getSpaceInformation(), seed=0))
    setup.solve(60.0)
    setup.simplifySolution()
    assert used(LEVEL, shelf.robot, dense(Layout(si).from_path(setup.getSolutionPath()))).max() <= 1


def moveit_files(robot, folder, **changes):
    ahead = turns(robot, [(START + GOAL) / 2])[0]
    world = Rotation.from_euler("z", 0.7)
    tolerances = dict(
        zip((f"absolute_{k}_axis_tolerance" for k in "xyz"), (math.inf, 0.02, "2e-2"), strict=True)
    )
    limit = {"header": {"frame_id": "bench"}, "link_name": "hand", "weight": 1, **tolerances}
    limit["orientation"] = dict(zip("xyzw", (world.inv() * ahead).as_quat().tolist(), strict=True))
    request = {
        "start_state": {"joint_state": {"name": robot.joint_names, "position": START.tolist()}},
        "goal_constraints": [
            {
                "joint_constraints": [
                    {"joint_name": n, "position": x}
                    for n, x in zip(robot.joint_names, GOAL.tolist(), strict=True)
                ]
            }
        ],
        "path_constraints": {"name": "level", "orientation_constraints": [limit | changes]},
    }
    frame = {"header": {"frame_id": "bench"}, "child_frame_id": "world"}
    frame["transform"] = {"rotation": world.as_quat().tolist()}
    post = {"id": "post", "primitives": [{"type": "box", "dimensions": [0.1, 0.1, 0.8]}]}
    post["primitive_poses"] = [{"position": [0.6, 0, 0.4]}]
    scene = {"fixed_frame_transforms": [frame], "world": {"collision_objects": [post]}}
    for name, message in (("scene", scene), ("request", request)):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(message))
    return folder / "scene.yaml", folder / "request.yaml", ahead


def test_moveits_orientation_constraints_are_read_planned_for_and_checked(shelf, tmp_path):
    scene, request, ahead = moveit_files(shelf.robot, tmp_path)
    (limit,) = Problem.from_moveit(shelf.robot, scene, request).constraint.limits
    assert (Rotation.from_quat(limit.orientation).inv() * ahead).magnitude() < 1e-9
    assert (limit.tolerances, limit.rotation_vector) == ((math.pi, 0.02, 0.02), False)
    files = f"--robot {demo.URDF} --srdf {demo.SRDF} --scene {scene} --request {request}".split()
    out = tmp_path / "path.json"
    assert main(["plan", *files, "--out", str(out)]) == 0
    assert used(limit, shelf.robot, dense(json.loads(out.read_text())["waypoints"])).max() <= 1
    assert main(["check", str(out), *files]) == 0
    plan(carrying(shelf.robot, None)).save(out)
    assert main(["check", str(out), *files]) == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"link_name": "cup"}, "unknown link 'cup'"),
        ({"header": {"frame_id": "hand"}}, "frame that does not move"),
        ({"absolute_y_axis_tolerance": 0}, "at least 0.0001"),
        ({"absolute_y_axis_tolerance": None}, "has no absolute_y_axis_tolerance"),
        ({"orientation": {"x": 0}}, "not a unit quaternion"),
        ({"parameterization": 2}, "unknown parameterization"),
        ({"tolerance": 1}, "tolerance"),
    ],
)
def test_a_faulty_orientation_constraint_is_refused(shelf, tmp_path, changes, cause):
    with pytest.raises(InputError, match=f"path_constraints: orientation constraint 1: .*{cause}"):
        Problem.from_moveit(shelf.robot, *moveit_files(shelf.robot, tmp_path, **changes)[:2])


class Sphere(ob.Constraint):
    def __init__(self):
        super().__init__(3, 1, 1e-3)

    def function(self, x, out):
        out[0] = math.hypot(*x) - 1


def on_sphere(q):
    return abs(math.hypot(*q) - 1) < 0.01


def through_the_gate(state):
    return abs(state[2]) > 0.15 or (state[0] > 0 and abs(state[1]) < 0.3)


def around(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def globe():
    return Manifold.fit(around(300), on_sphere, radius=0.3)


def pole_to_pole(constraint, manifold):
    setup = box_setup(BOX, (0, 0, -1), (0, 0, 1))
    setup.setStateValidityChecker(through_the_gate)
    si = setup.getSpaceInformation()
    setup.setPlanner(planner := RRTConnect(si, constraint=constraint, manifold=manifold, seed=1))
    setup.solve(60.0)
    assert setup.haveExactSolutionPath() and setup.getSolutionPath().check()
    states = dense(Layout(si).from_path(setup.getSolutionPath()))
    return np.abs(np.linalg.norm(states, axis=1) - 1).max(), planner.stats


def test_charts_lie_on_the_sphere_that_only_a_test_knows(globe):
    states = globe.sample(2000, np.random.default_rng(0))
    assert (globe.report["tangents"], np.mean([*map(on_sphere, states)]) > 0.95) == (2, True)
    assert np.linalg.norm(states[:, None] - around(50, 9), axis=2).min(axis=0).max() < 0.2


def test_charts_find_the_directions_that_one_demonstration_does_not_show(shelf):
    problem = carrying(shelf.robot)
    fitted = Manifold.fit(
        [np.linspace(START, GOAL, 20)], lambda q: problem.constraint(q), radius=0.4
    )
    assert fitted.report["tangents"] == 5
    assert (
        np.mean(used(LEVEL, shelf.robot, fitted.sample(500, np.random.default_rng(0))) <= 1) > 0.8
    )
    result = plan(
        carrying(shelf.robot, lambda q: problem.constraint(q)), time_limit=60, manifold=fitted
    )
    assert used(LEVEL, shelf.robot, dense(result.path)).max() < 1.01


@pytest.mark.parametrize("kind", ["test", "ompl"])
@pytest.mark.parametrize("model", ["good", "none", "shifted", "noise", "huge", "NaN"])
def test_wrong_charts_cost_only_time(globe, kind, model):
    rows, rng = globe.arrays["charts"].copy(), np.random.default_rng(0)
    rows[:, 2:5] *= {"shifted": 1.03}.get(model, 1)
    rows[:, 5:] += {"noise": rng.normal(size=rows[:, 5:].shape), "NaN": np.nan}.get(model, 0)
    rows[:, 1] *= {"huge": 100}.get(model, 1)
    manifold = None if model == "none" else Manifold({"charts": rows}, globe.details, "")
    error, stats = pole_to_pole(on_sphere if kind == "test" else Sphere(), manifold)
    assert error <= (0.01002 if kind == "test" else 0.001)
    assert stats.fallbacks > 0 or model == "good" or (kind, model) == ("ompl", "none")


def test_good_charts_spare_most_calls_of_the_test(globe):
    calls = []
    for manifold in (globe, None):
        calls.append(seen := [])
        pole_to_pole(lambda q, seen=seen: seen.append(0) or on_sphere(q), manifold)
    assert 2 * len(calls[0]) < len(calls[1])


@pytest.mark.parametrize("kind", [ob.ProjectedStateSpace, ob.AtlasStateSpace])
def test_our_planner_works_in_ompls_constrained_spaces(globe, kind):
    setup = og.SimpleSetup(si := ob.ConstrainedSpaceInformation(kind(box_space(BOX), Sphere())))
    setup.setStateValidityChecker(through_the_gate)
    states = AmbientSpace(si)
    setup.setStartAndGoalStates(states.to_state((0, 0, -1)), states.to_state((0, 0, 1)))
    setup.setPlanner(RRTConnect(si, manifold=globe, seed=0))
    setup.solve(60.0)
    path = states.from_path(setup.getSolutionPath())
    assert setup.haveExactSolutionPath() and all(map(through_the_gate, path))
    assert np.abs(np.linalg.norm(dense(path), axis=1) - 1).max() <= 1e-3


@pytest.mark.parametrize(
    ("shown", "cause"),
    [
        ([], "too few demonstrations: there are none"),
        (around(5), "too few demonstrations: they have 5 different states"),
        ([around(1)[0]] * 50, "they have 1 different states"),
        ([around(20), around(20)[:, :2]], "inconsistent demonstrations: number 1 has states of 2"),
        (
            [around(20), [*around(3), (0, 0, 2)]],
            "1 of 24 states break .* waypoint 3 of demonstration 1",
        ),
        ([*around(20), (0, np.nan, 1)], "demonstration 20 must be finite"),
        ("paths.json", "states, paths or results"),
    ],
)
def test_bad_demonstrations_are_refused_with_the_cause(shown, cause):
    with pytest.raises(InputError, match=cause):
        Manifold.fit(shown, on_sphere)


def test_a_manifold_is_trained_saved_and_refused_where_it_does_not_belong(shelf, globe, tmp_path):
    problem, file = carrying(shelf.robot), tmp_path / "level.safetensors"
    shown = [plan(problem, seed=seed) for seed in range(3)]
    mlsbmp.train("manifold", ([*shown, START], problem.constraint), out=file)
    result = plan(problem, manifold=mlsbmp.load_model(file), seed=5)
    assert result.stats.learned_samples and used(LEVEL, shelf.robot, dense(result.path)).max() <= 1
    with pytest.raises(ModelError, match="states of 3 numbers"):
        plan(problem, manifold=globe)
    with pytest.raises(InputError, match="with a constraint"):
        plan(shelf, manifold=globe)
    with pytest.raises(InputError, match="demonstration 1 is a result without a path"):
        Manifold.fit([shown[0], plan(problem, iterations=0)], problem.constraint)
    timed = mlsbmp.time_path(problem, shown[0], acceleration=5, period=0.05)
    fits = [Manifold.fit(given, problem.constraint) for given in (timed, [timed.positions])]
    assert fits[0].report == fits[1].report
