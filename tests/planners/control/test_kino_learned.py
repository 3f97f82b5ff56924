"""The learned planners for vehicles, their roadmaps, and bad models."""

import dataclasses
import json
import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import control as oc

import mlsbmp
from mlsbmp import InputError, ModelError, Problem, Roadmap, demo, plan, planners
from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.cli.main import main
from mlsbmp.dynamics import Boxes, built_in
from mlsbmp.local_planners.steering.networks import PolicyNet, SteeringNet
from mlsbmp.models.file import ModelFile
from mlsbmp.testing import judge as judged
from mlsbmp.testing import scaled
from yards import round_a_box, shipped

LEARNED = {
    "kino-rrtstar": planners.KinoRRTstar,
    "rl-rrt": planners.RLRRT,
    "prm-rl": planners.PRMRL,
    "rogue": planners.RoGuE,
}
FIRST = {"time_limit": 60, "target_cost": math.inf, "simplify": False}
OFFICE = mlsbmp.Map.load(demo.OFFICE)


def across_the_office(name="unicycle1_v0", goal=(28, -0.2), world=OFFICE):
    rest = [0] * (built_in(name).dimension - 2)
    return Problem.for_vehicle(built_in(name), world, (0, 0, *rest), (*goal, *rest))


@pytest.mark.parametrize("name", ["unicycle1_v0", "unicycle2_v0", "car1_v0"])
@pytest.mark.parametrize("planner", LEARNED)
def test_they_arrive_and_the_same_seed_gives_the_same_controls(tmp_path, planner, name):
    problem, judge = round_a_box(tmp_path, name)
    a, b = (plan(problem, planner, 60, 3, iterations=1500) for _ in range(2))
    assert judge.accepts(problem.start, problem.goal, a.controls)
    assert a.controls.tolist() == b.controls.tolist()
    assert (a.stats.iterations, a.stats.fallbacks < 1500) == (1500, True)
    assert a.cost < 12.5  # The straight line takes 8.4 s.


def test_rewiring_alone_makes_a_trajectory_quicker(tmp_path):
    problem, judge = round_a_box(tmp_path, "unicycle2_v0")
    results = [
        plan(problem, "kino-rrtstar", 60, k, iterations=4000, simplify=False) for k in range(3)
    ]
    assert all(judge.accepts(problem.start, problem.goal, r.controls) for r in results)
    assert all(r.cost < min(15, r.stats.progress[0].cost) for r in results)


@pytest.mark.parametrize("factor", [-1, 0, math.nan])
@pytest.mark.parametrize("planner", LEARNED)
def test_a_bad_model_costs_only_time(tmp_path, planner, factor):
    problem, judge = round_a_box(tmp_path, "unicycle2_v0")
    model = scaled(shipped("unicycle2_v0", PolicyNet if "rl" in planner else SteeringNet), factor)
    result = plan(problem, planner, 60, steering=model, target_cost=math.inf)
    assert judge.accepts(problem.start, problem.goal, result.controls)
    assert result.stats.fallbacks > 0 or factor == -1  # Which still moves.


class Pursuit:
    def control(self, states, targets):
        x, y = (targets - states)[:, :2].T
        turn = (np.arctan2(y, x) - states[:, 2] + np.pi) % (2 * np.pi) - np.pi
        return np.column_stack([0.5 * np.cos(turn), 3 * turn])


@pytest.mark.parametrize("planner", [*LEARNED, None])
def test_a_controller_of_ones_own(tmp_path, planner):
    problem, judge = round_a_box(tmp_path, "unicycle1_v0")
    result = plan(problem, planner, steering=Pursuit(), **FIRST)
    assert judge.accepts(problem.start, problem.goal, result.controls)
    broken = Pursuit()
    broken.control = lambda states, targets: np.zeros(3)
    for wrong, reason in ((broken, r"shape \(1, 2\)"), (object(), "must have a method control")):
        with pytest.raises(ModelError, match=reason):
            plan(problem, planner, steering=wrong, **FIRST)


@pytest.mark.parametrize("planner", ["prm-rl", "rogue"])
def test_a_roadmap_is_saved_and_spares_work(tmp_path, planner):
    problem, roadmap = across_the_office(), Roadmap()
    first = plan(problem, planner, 60, roadmap=roadmap)
    roadmap.save(tmp_path / "roadmap")
    copies = roadmap, mlsbmp.load_model(tmp_path / "roadmap"), pickle.loads(pickle.dumps(roadmap))
    again = [plan(problem, None, 60, 1, roadmap=roadmap) for roadmap in copies]
    assert again[0].controls.tolist() == again[1].controls.tolist() == again[2].controls.tolist()
    assert again[0].stats.exact_checks < first.stats.exact_checks
    other = across_the_office(goal=(9, 12.8))
    assert (result := plan(other, planner, 60, roadmap=copies[1]))
    assert judged(other, result) is None


def test_a_route_holds_under_noise():
    problem = across_the_office("unicycle2_v0")
    route = plan(problem, "prm-rl", **FIRST).route
    assert route[-1].tolist() == problem.goal[:2].tolist()
    assert sum(mlsbmp.follow(problem, route, seed)[1] for seed in range(20)) >= 18
    assert not mlsbmp.follow(problem, route[-1:])[1]
    assert sum(mlsbmp.follow(problem, route, seed, noise=50)[1] for seed in range(20)) < 10


def test_a_roadmap_is_refused_for_anything_else():
    problem, roadmap = across_the_office(goal=(0, 5)), Roadmap()
    plan(problem, "rogue", 60, roadmap=roadmap)
    cells = OFFICE.occupancy.copy()
    cells[tuple(np.argwhere(cells == 0)[-1])] = 100
    edited = mlsbmp.Map.from_array(
        occupancy=cells, resolution=OFFICE.resolution, origin=OFFICE.origin
    )
    others = {
        "map": (across_the_office(goal=(0, 5), world=edited), "rogue", {}),
        "vehicle": (across_the_office("unicycle2_v0", (0, 5)), "rogue", {}),
        "vehicle or margin": (problem, "rogue", {"margin": 0.01}),
        "controller": (problem, "rogue", {"steering": Pursuit()}),
        "planner": (problem, "prm-rl", {}),
    }
    for what, (other, planner, settings) in others.items():
        with pytest.raises(ModelError, match=f"made for another {what}"):
            plan(other, planner, roadmap=roadmap, **settings)
    for planner, wrong in (("kino-rrtstar", roadmap), ("rogue", "file"), ("rogue", 0), (None, [])):
        with pytest.raises(InputError, match="roadmap"):
            plan(problem, planner, roadmap=wrong)
    assert plan(problem, "rogue", 60, roadmap=roadmap)


def test_a_roadmap_tells_two_tunings_of_a_controller_apart(tmp_path):
    problem, other = round_a_box(tmp_path, "unicycle1_v0")[0], Pursuit()
    other.control = lambda states, targets: 0.9 * Pursuit().control(states, targets)
    roadmap = Roadmap()
    for _ in range(2):
        assert plan(problem, "rogue", 60, steering=Pursuit(), roadmap=roadmap)
    with pytest.raises(ModelError, match="another controller"):
        plan(problem, "rogue", steering=other, roadmap=roadmap)


@pytest.mark.parametrize("planner", LEARNED)
def test_a_controller_that_does_nothing_is_seldom_asked(tmp_path, planner):
    idle, calls = Pursuit(), []
    idle.control = lambda states, targets: calls.append(0) or np.zeros((1, 2))
    assert plan(round_a_box(tmp_path, "unicycle1_v0")[0], planner, steering=idle, **FIRST)
    assert len(calls) < 20_000


@pytest.mark.parametrize("planner", LEARNED)
def test_a_map_in_utm(planner):
    corner = np.array([5e5, 5.4e6, 0])
    world = mlsbmp.Map.from_array(
        occupancy=OFFICE.occupancy, resolution=OFFICE.resolution, origin=OFFICE.origin + corner
    )
    problem = Problem.for_vehicle(
        built_in("unicycle1_v0"), world, corner, np.add(corner, (9, 12.8, 0))
    )
    assert plan(problem, planner, **FIRST).cost < 150


@pytest.mark.parametrize("part", ["pairs", "costs", "states", "cruise"])
def test_a_roadmap_file_with_the_wrong_parts_is_refused(tmp_path, part):
    mlsbmp.build_roadmap(round_a_box(tmp_path, "unicycle1_v0")[0], "rogue").save(tmp_path / "r")
    file = ModelFile.load(tmp_path / "r")
    array = file.arrays[part] + 1000 if part == "pairs" else file.arrays[part][:-1]
    dataclasses.replace(file, arrays={**file.arrays, part: array}).save(tmp_path / "r")
    with pytest.raises(ModelError, match="roadmap"):
        plan(round_a_box(tmp_path, "unicycle1_v0")[0], roadmap=mlsbmp.load_model(tmp_path / "r"))


def test_a_built_roadmap_has_nothing_left_to_try(tmp_path):
    problem, judge = round_a_box(tmp_path, "unicycle1_v0")
    described = repr(roadmap := mlsbmp.build_roadmap(problem, "prm-rl"))
    assert judge.accepts(problem.start, problem.goal, plan(problem, roadmap=roadmap).controls)
    assert repr(roadmap) == described != repr(Roadmap())


@pytest.mark.parametrize("planner", LEARNED)
def test_a_walled_in_goal_and_a_tiny_area(planner):
    vehicle, wall = built_in("unicycle1_v0"), Boxes([(0, 6), (0, 3)], [(3, 1.5)], [(0.01, 9)])
    result = plan(
        Problem.for_vehicle(vehicle, wall, (1, 1, 0), (5, 1, 0)), planner, 60, iterations=9000
    )
    assert (result.status, result.route, result.stats.iterations) == ("timeout", None, 9000)
    tiny = Problem.for_vehicle(
        vehicle, Boxes([(0, 0.1), (0, 0.1)]), (0.05, 0.05, 0), (0.05, 0.05, 2)
    )
    assert plan(tiny, planner, **FIRST)


def test_by_default_a_short_drive_does_not_wait_for_a_large_roadmap():
    problem = Problem.for_vehicle(
        built_in("unicycle1_v0"), Boxes([(0, 130)] * 2), (9, 9, 0), (11, 9, 0)
    )
    result = plan(problem, time_limit=60)
    assert list(result.stats.stages).index("shortcut") < list(result.stats.stages).index("route")
    assert result.cost == pytest.approx(4, abs=0.11)


def users_setup():
    """The first-order unicycle as a user writes it, with a wall that only the checker knows."""
    space = ob.SE2StateSpace()
    space.setBounds(box_space(np.array([[0.0, 4.0]] * 2)).getBounds())
    controls = oc.RealVectorControlSpace(space, 2)
    controls.setBounds(box_space(np.array([[-0.5, 0.5]] * 2)).getBounds())
    setup = oc.SimpleSetup(controls)

    def propagate(start, u, seconds, out):
        x, y, yaw = start.getX(), start.getY(), start.getYaw()
        out.setXY(x + seconds * u[0] * math.cos(yaw), y + seconds * u[0] * math.sin(yaw))
        out.setYaw((yaw + seconds * u[1] + math.pi) % (2 * math.pi) - math.pi)

    setup.setStatePropagator(propagate)
    setup.setStateValidityChecker(lambda s: abs(s.getX() - 2) > 0.3 or s.getY() > 2.5)
    (si := setup.getSpaceInformation()).setPropagationStepSize(0.1)
    si.setMinMaxControlDuration(1, 10)
    setup.setStartAndGoalStates(*map(OmplSpace(si).to_state, ([0.5, 1, 0], [3.5, 1, 0])), 0.05)
    return setup


@pytest.mark.parametrize("kind", LEARNED.values())
def test_in_ompl(tmp_path, kind):
    problem, judge = round_a_box(tmp_path, "car1_v0")
    for setup in (users_setup(), mlsbmp.bridge.simple_setup(problem)):
        setup.setPlanner(kind(setup.getSpaceInformation(), seed=0))
        setup.solve(100.0)
        assert setup.haveExactSolutionPath()
        assert setup.getSolutionPath().check()
    path = setup.getSolutionPath()
    controls = [[path.getControl(k)[i] for i in range(2)] for k in range(path.getControlCount())]
    assert judge.accepts(problem.start, problem.goal, np.array(controls))


def test_training_from_a_control_setup():
    setup = users_setup()
    model = mlsbmp.train("steering", setup, scenes=8, steps=8, workers=1)
    assert model.signature.difference(built_in("unicycle1_v0"), np.zeros(2)) is None
    setup.setPlanner(
        planners.KinoRRTstar(setup.getSpaceInformation(), steering=model, simplify=False)
    )
    setup.solve(100.0)
    assert setup.haveExactSolutionPath()


def test_the_command_line_keeps_a_roadmap(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    query = ["plan", "--map", str(demo.OFFICE), "--start", "0,0,0", "--goal", "9,12.8,0", "--json"]
    query += ["--model", "unicycle1_v0", "--time-limit", "60", "--roadmap"]
    for planner in (["--planner", "prm-rl"], []):
        assert main([*query, "kept", *planner]) == 0
        assert json.loads(capsys.readouterr().out)["route"][-1] == [9, 12.8]
    (tmp_path / "notes").write_text("mine")
    shipped("unicycle1_v0").save("model")
    before = [file.read_bytes() for file in sorted(tmp_path.iterdir())]
    for wrong in ("notes", "model", "kept --margin 0.01", "kept --out kept", "new --weights kept"):
        assert main([*query, *wrong.split()]) == 2
    assert [file.read_bytes() for file in sorted(tmp_path.iterdir())] == before


def test_the_benchmark_of_roadmaps(data, tmp_path, capsys):
    (tmp_path / "rosmaps").mkdir()
    (tmp_path / "rosmaps" / "flat").symlink_to(data / "rosmaps" / "ipa_apartment")
    options = ["--data", str(tmp_path), *["--queries", "1", "--time-limit", "0.5", "--json"]]
    assert main(["bench", "roadmaps", *options]) == 0
    rows = json.loads(capsys.readouterr().out)["variants"]
    assert (len(rows), rows["rogue kept"]["solved"], sum(r["touch"] for r in rows.values())) == (
        7,
        1,
        0,
    )


def test_a_wrapper_with_a_models_signature_is_refused_for_another_vehicle():
    model = mlsbmp.shipped_model("steering", built_in("unicycle1_v0"))
    wrapper = SimpleNamespace(control=model.control, signature=model.signature)
    with pytest.raises(ModelError, match="is for another vehicle"):
        plan(across_the_office("unicycle2_v0"), "kino-rrtstar", steering=wrapper)
