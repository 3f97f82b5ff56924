"""Planning for vehicles, judged by an independent replay."""

import json
import math

import numpy as np
import pytest
from ompl import base as ob
from ompl import control as oc
from PIL import Image

import mlsbmp
from mlsbmp import InputError, Problem, Vehicle, demo, plan, planners
from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.cli.main import main
from mlsbmp.dynamics import Boxes, built_in, catalogue
from mlsbmp.testing.map_judge import MapJudge
from walls import walled
from yards import round_a_box


@pytest.mark.parametrize("name", catalogue.NAMED)
def test_every_vehicle_arrives(tmp_path, name):
    problem, judge = round_a_box(tmp_path, name)
    result = plan(problem, time_limit=60)
    assert result.solved
    assert judge.accepts(problem.start, problem.goal, result.controls)
    assert judge.replay(problem.start, result.controls) == pytest.approx(result.path, abs=1e-9)
    assert result.cost == pytest.approx(len(result.controls) * result.dt)
    assert not judge.accepts(problem.start, problem.goal, result.controls[:-9])
    shifted = (
        end - 0.5 * np.eye(len(end))[1] * np.sign(result.path[:, 1].mean() - 0.8)
        for end in (problem.start, problem.goal)
    )
    assert not judge.accepts(*shifted, result.controls)  # Into the box.


def test_shortening_comes_near_the_known_optimum():
    # Up to 0.5 m/s in 0.25 s, and down again: 3 m take 6.25 s.
    problem = Problem.for_vehicle(
        built_in("integrator2_2d_v0"), Boxes([(-1, 4), (-1, 1)]), (0, 0, 0, 0), (3, 0, 0, 0)
    )
    costs = [plan(problem, time_limit=60, seed=seed).cost for seed in range(4)]
    assert 6.1 < min(costs) <= max(costs) < 6.6
    assert plan(problem, time_limit=60, simplify=False).cost > 7


def test_a_point_is_kept_from_cutting_corners_between_its_states():
    point = Vehicle(lambda x, u: u, [], [(-1, 1)] * 2, 0.1)
    scene = Boxes([(0, 4), (0, 3)], [(2, 1)], [(0.4, 2)])
    problem = Problem.for_vehicle(point, scene, (0.5, 0.5), (3.3, 0.5))
    assert max(plan(problem, None, 60, seed).cost for seed in range(3)) < 4.2  # At best 3.4.


def test_budgets_seeds_and_ends():
    problem = Problem.from_dynobench(demo.YARD)
    a, b, c = (
        plan(problem, "kino-rrt", 60, seed, iterations=30_000, simplify=False) for seed in (1, 1, 2)
    )
    assert a.controls.tolist() == b.controls.tolist() != c.controls.tolist()
    assert a.stats.iterations == 30_000
    none = plan(problem, iterations=1)
    assert (none.status, none.controls.shape, none.path.shape) == ("timeout", (0, 2), (0, 4))
    same = plan(Problem.for_vehicle(problem.robot, problem.scene, problem.start, problem.start))
    assert (same.solved, same.cost, same.controls.shape, same.path.shape) == (
        True,
        0,
        (0, 2),
        (1, 4),
    )
    bad = plan(Problem.for_vehicle(problem.robot, problem.scene, problem.start, (2.6, 1, 0, 0)))
    assert (bad.status, bad.message) == (
        "invalid_goal",
        "goal: the vehicle touches the box at (2.6, 1.3)",
    )
    for other, planner in ((problem, "rrtstar"), (walled(), "kino-rrt")):
        with pytest.raises(InputError, match="vehicle"):
            plan(other, planner)


def test_on_a_map_with_a_margin():
    world = mlsbmp.Map.from_array(
        occupancy=walled().map.occupancy, resolution=0.1, origin=(1, 2, 0.5)
    )
    start, goal = np.column_stack([world.to_world([(10, 10), (52, 10)]), (0, 0)])
    vehicle = built_in("unicycle1_v0")
    result = plan(Problem.for_vehicle(vehicle, world, start, goal), time_limit=60, margin=0.05)
    shape = Problem.on_map(
        world, start, result.path[-1], 0.05, footprint=vehicle.bodies[0][0].footprint
    )
    assert not MapJudge(world).touches(shape, shape.space.wrapped(result.path))
    assert result.cost < 25


def test_a_function_plans_as_the_compiled_vehicle_does(tmp_path):
    problem, judge = round_a_box(tmp_path, "unicycle1_v0")
    vehicle = Vehicle(
        lambda x, u: (u[0] * math.cos(x[2]), u[0] * math.sin(x[2]), u[1]),
        [None],
        [(-0.5, 0.5)] * 2,
        0.1,
        footprint=problem.robot.bodies[0][0].footprint,
    )
    result = plan(
        Problem.for_vehicle(vehicle, problem.scene, problem.start, problem.goal),
        None,
        60,
        simplify=False,
    )
    assert judge.accepts(problem.start, problem.goal, result.controls)


@pytest.mark.parametrize("name", ["car1_v0", "integrator2_2d_v0"])
def test_our_setup_in_ompl(tmp_path, name):
    problem, judge = round_a_box(tmp_path, name)
    setup = mlsbmp.bridge.simple_setup(problem)
    space, validator = OmplSpace(si := setup.getSpaceInformation()), problem.validator()
    a, b = problem.space.sample(2, np.random.default_rng(0))
    assert space.distance(a, b) == pytest.approx(validator.distance(a, b))
    setup.setPlanner(planners.KinoRRT(si, seed=0))
    setup.solve(60.0)
    path = setup.getSolutionPath()
    controls = np.array(
        [[path.getControl(k)[i] for i in range(2)] for k in range(path.getControlCount())]
    )
    assert setup.haveExactSolutionPath()
    assert judge.accepts(problem.start, problem.goal, controls)


def pendulum(threshold):
    """Too weak to be lifted at once, and not allowed to spin fast."""
    states = ob.CompoundStateSpace()
    states.addSubspace(ob.SO2StateSpace(), 1.0)
    states.addSubspace(box_space(np.array([[-4.0, 4.0]])), 0.5)
    controls = oc.RealVectorControlSpace(states, 1)
    controls.setBounds(box_space(np.array([[-0.5, 0.5]])).getBounds())
    setup = oc.SimpleSetup(controls)

    def propagate(start, control, seconds, result):
        angle, rate = start[0].value, start[1][0]
        result[0].value = (angle + seconds * rate + math.pi) % (2 * math.pi) - math.pi
        result[1][0] = rate + seconds * (control[0] - math.sin(angle))

    setup.setStatePropagator(propagate)
    setup.setStateValidityChecker(lambda state: abs(state[1][0]) < 2.2)
    (si := setup.getSpaceInformation()).setPropagationStepSize(0.1)
    si.setMinMaxControlDuration(1, 10)
    setup.setStartAndGoalStates(*map(OmplSpace(si).to_state, ([0, 0], [3.1, 0])), threshold)
    setup.setPlanner(planners.KinoRRT(si, seed=0, simplify=False))
    return setup


def test_a_users_own_propagator_and_checker():
    (setup := pendulum(0.01)).solve(60.0)
    path = setup.getSolutionPath()
    assert path.check()
    assert abs(path.getState(path.getStateCount() - 1)[0].value - 3.1) < 0.01
    with pytest.raises(InputError, match="threshold"):
        pendulum(0.0).solve(1.0)


def test_the_command_line_and_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    round_a_box(tmp_path, "unicycle2_v0")
    files = ["--problem", "problem.yaml", "--model", "model.yaml"]
    assert main(["plan", *files, "--out", "t.json", "--plot", "t.png", "--time-limit", "60"]) == 0
    saved = json.loads((tmp_path / "t.json").read_text())
    assert (len(saved["waypoints"]) - len(saved["controls"]), saved["dt"]) == (1, 0.1)
    assert main(["check", "t.json", *files]) == 0
    assert main(["check", "t.json", *files, "--margin", "0.3"]) == 1
    saved["waypoints"][5][0] += 0.01
    (tmp_path / "edited.json").write_text(json.dumps(saved))
    assert main(["check", "edited.json", *files]) == 1
    assert "the controls do not lead through" in capsys.readouterr().out
    assert main(["check", "t.json", "--problem", str(demo.YARD)]) == 2
    assert main(["plan", "--problem", str(demo.YARD), "--model", "integrator2_2d_v0"]) == 2
    assert main(["plan", *files, "--radius", "1"]) == main(["plan", "--model", "car1_v0"]) == 2
    on_map = ["--map", str(demo.OFFICE), "--start", "0,0,0", "--goal", "0,2,0"]
    assert main(["plan", *on_map, "--model", "unicycle1_v0", "--time-limit", "60"]) == 0
    assert "x y yaw u0 u1" in capsys.readouterr().out
    assert main(["demo", "car", "--runs", "1"]) == 0
    assert Image.open("demo_car.gif").n_frames > 20


def test_the_benchmark(data, capsys):
    options = "--vehicle unicycle1_v0 --seeds 1 --time-limit 0.5 --move --json"
    assert main(["bench", "dynobench", "--data", str(data), *options.split()]) == 0
    figures = json.loads(capsys.readouterr().out)["variants"]["all default"]
    assert (figures["runs"], figures["solved"] > 0, figures["rejected"]) == (3, True, 0)
