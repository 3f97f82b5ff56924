"""Vehicles' files, equations and verifier, against Dynobench's stored solutions and shapely."""

import math
import pickle

import numpy as np
import pytest
import shapely
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mlsbmp import InputError, Map, Problem, Vehicle, demo, plan
from mlsbmp.dynamics import Boxes, built_in, read_vehicle
from mlsbmp.dynamics.catalogue import NAMED

OPEN = Boxes([(-9, 9), (-9, 9)])


def slide(state, control):
    return control


@given(
    seed=st.integers(0, 2**32),
    radius=st.sampled_from([0.0, 0.15]),
    corners=st.sampled_from([0, 3, 4]),
)
def test_a_step_among_boxes_is_free_exactly_when_shapely_says_so(seed, radius, corners):
    rng = np.random.default_rng(seed)
    footprint = np.array([(-0.2, -0.1), (0.5, -0.2), (0.3, 0.2), (-0.1, 0.1)])[:corners]
    vehicle = Vehicle(
        slide, [None], [(-3, 3)] * 3, 1, radius=radius, footprint=footprint if corners else None
    )
    scene = Boxes(OPEN.bounds, rng.uniform(-2, 2, (4, 2)), rng.uniform(0, 1, (4, 2)) ** 2)
    solid = shapely.union_all(
        shapely.box(*(scene.centres - scene.sizes / 2).T, *(scene.centres + scene.sizes / 2).T)
    )
    for _ in range(8):
        start, control = rng.uniform(-2, 2, 3), rng.uniform(-1.5, 1.5, 3)
        poses = np.linspace(start, start + control, 600)
        placed = (poses[:, :2] @ [1, 1j])[:, None] + np.exp(1j * poses[:, 2:]) * (
            footprint @ [1, 1j]
        )
        shapes = (
            shapely.polygons(np.stack([placed.real, placed.imag], -1))
            if corners
            else shapely.points(poses[:, :2])
        )
        gap = shapely.distance(shapes, solid).min() - radius
        fault = Problem.for_vehicle(vehicle, scene, start, start + control).replay([control])[1]
        assert (fault is None) == (gap > 0) or 0 < gap < 0.005


def test_a_replay_names_its_fault():
    car, wall = built_in("car1_v0"), Boxes([(-2, 2), (-2, 2)], [(1, 0), (-1, 0)], [(0.01, 1)] * 2)
    problem = Problem.for_vehicle(car, wall, (0, 0, 0, 0), (0.5, 0, 0, 0))
    assert problem.replay([(0.5, 0)] * 10)[1] is None
    for controls, edge, words in (
        ([(0.5, 0)] * 9, 8, "it ends 0.05 from the goal"),
        ([(0.5, 0), (0.51, 0)], 1, "control 0 = 0.51 is outside its limits, -0.1 to 0.5"),
        ([(0.5, 0)] * 20, 14, "the vehicle touches the box at (1, 0)"),
        ([(-0.1, 0)] * 50, 34, "the trailer touches the box at (-1, 0)"),
        ([(0.5, 1)] * 9, 2, "the trailer is at more than 0.7854 rad"),
    ):
        fault = problem.replay(controls)[1]
        assert (fault.edge, words in fault.reason) == (edge, True), fault
    fast = Problem.for_vehicle(built_in("unicycle2_v0"), OPEN, (0, 0, 0, 0.49, 0), (1, 0, 0, 0, 0))
    assert "speed = 0.515 is outside" in fast.replay([(0.25, 0)])[1].reason


def test_a_step_cannot_jump_a_thin_wall():
    blocked = np.zeros((9, 40), bool)
    blocked[:, 20] = True
    dart = Vehicle(slide, [], [(-30, 30)] * 2, 1)
    for scene in (Map.from_array(occupied=blocked), Boxes([(0, 40), (0, 9)], [(20, 4)], [(0, 20)])):
        assert (
            "touches"
            in Problem.for_vehicle(dart, scene, (5, 4), (35, 4)).replay([(30, 0)])[1].reason
        )


def test_the_quadrotor_hovers_and_falls():
    problem = Problem.for_vehicle(built_in("quad2d_v0"), OPEN, np.zeros(6), np.zeros(6))
    assert problem.replay([(1, 1)] * 50)[0][-1] == pytest.approx(np.zeros(6))
    assert problem.replay([(0, 0)] * 10)[0][-1, 4] == pytest.approx(-0.981)


def test_the_stored_solutions_follow_our_equations(data):
    solutions = sorted(data.glob("dynobench/envs/*/*/*.yaml"))
    for file in solutions:
        stored, name = yaml.safe_load(file.read_bytes()), file.parents[1].name
        validator = Problem.from_dynobench(
            file.parent.with_suffix(".yaml"), data / f"dynobench/models/{name}.yaml"
        ).validator()
        states = np.array(stored["states"], float)
        for x, u, after in zip(states, stored["actions"], states[1:], strict=False):
            assert (
                validator.distance(validator.advanced(x.tolist(), list(map(float, u)), 1), after)
                < 2e-4
            ), file
    assert len(solutions) == 48


@pytest.mark.parametrize("name", NAMED)
def test_built_in_vehicles_are_those_of_the_model_files(data, name):
    read = read_vehicle(data / f"dynobench/models/{name}.yaml")
    ours = built_in(name)
    for key in ("state_bounds", "control_bounds", "weights", "dt", "constants", "hitch"):
        assert np.array_equal(getattr(read, key), getattr(ours, key)), key
    assert repr(read.bodies) == repr(ours.bodies)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "type: box, center: [2.6, 1.3]",
            "type: sphere, center: [2.6, 1.3]",
            "obstacle 0: is a sphere",
        ),
        ("size: [0.8, 0.6]", "size: [0.8]", "obstacle 1: size must have 2 values"),
        ("size: [0.8, 0.6]", "size: [0.8, -1]", "negative size"),
        ("obstacles:", "obstacle:", "unknown key 'obstacle'"),
        ("max: [7.0, 4.5]", "max: [-7.0, 4.5]", "lower, upper"),
        ("car1_v0", "tank", "unknown vehicle"),
        ("car1_v0", "unicycle1_v0", r"start \(x, y, yaw\) must have 3"),
        ("robots:", "robots:\n  - type: car1_v0", "must have one robot"),
    ],
)
def test_a_bad_problem_file_names_its_cause(tmp_path, old, new, words):
    (file := tmp_path / "p.yaml").write_text(demo.YARD.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"p.yaml: .*{words}"):
        Problem.from_dynobench(file)


def test_model_files(tmp_path):
    (file := tmp_path / "m.yaml").write_text("\ufeffdynamics: Quad2D\r\nI: 2e-4\r\nmax_acc: 20\r\n")
    assert read_vehicle(file).constants == (0.034, 2e-4, 0.1)
    for text, words in (
        ("dynamics: acrobot", "unknown dynamics"),
        ("dynamics: unicycle1\nmax_speed: 1", "unknown key 'max_speed'"),
        ("dynamics: unicycle1\nradius: 1", "a box has no radius"),
        ("dynamics: unicycle1\nmin_vel: 1", "min_vel 1 must be below"),
        ("dynamics: unicycle1\ndistance_weights: [1]", "weights must have 2"),
        ("dynamics: car_with_trailers\nnum_trailers: 2", "num_trailers 1"),
        ("dynamics: quad2d\ndrag_against_vel: true", "not supported"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=f"m.yaml: .*{words}"):
            read_vehicle(file)


@pytest.mark.parametrize("answer", [(math.nan, 0), (1, 2, 3), None, "go", [[1, 2]]])
def test_dynamics_that_return_no_derivative_are_refused(answer):
    vehicle = Vehicle(lambda x, u: answer if x[0] > 0.5 else u, [], [(-1, 1)] * 2, 0.1)
    with pytest.raises(
        InputError, match=r"must return 2 finite numbers, but returned .* for the state \["
    ):
        plan(Problem.for_vehicle(vehicle, OPEN, (0, 0), (3, 0)), time_limit=60)


def test_bad_vehicles_are_refused():
    good = {"dynamics": slide, "state_bounds": [], "control_bounds": [(-1, 1)] * 2, "dt": 0.1}
    for changes, words in (
        ({"dynamics": 3}, "must be a function"),
        ({"dt": 0}, "dt must be positive"),
        ({"control_bounds": [(1, -1)]}, "lower below its upper"),
        ({"control_bounds": np.empty((0, 2))}, "at least one control"),
        ({"state_bounds": [(0, math.inf)]}, "finite"),
        ({"footprint": [(0, 0), (1, 0), (0, 1)]}, "needs a heading"),
        ({"names": ["x"]}, "must name 2"),
    ):
        with pytest.raises(InputError, match=words):
            Vehicle(**good | changes)


def test_problems_can_be_sent_to_other_processes():
    problem = Problem.from_dynobench(demo.YARD, tolerance=0.2)
    twin = pickle.loads(pickle.dumps(problem))
    assert (twin.tolerance, twin.replay([(0.3, 0.1)] * 9)[0].tolist()) == (
        0.2,
        problem.replay([(0.3, 0.1)] * 9)[0].tolist(),
    )
