import json
import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

import mlsbmp
from mlsbmp import InputError, Map, ModelError, Problem, demo, plan
from mlsbmp.cli.main import main
from mlsbmp.heuristics import MapCostToGo
from mlsbmp.maps.generate import FAMILIES
from mlsbmp.native.calls import RUNNING
from mlsbmp.samplers import NeuralSampler, PathNet
from mlsbmp.search.best_first import GridSearch
from walls import BOX, SHORTEST, assert_valid, walled


def generated(family, seed, size=160):
    rng = np.random.default_rng([99, seed])
    world = Map.from_array(occupied=FAMILIES[family](rng, size))
    graph = world.grid.portals
    pairs = rng.choice(graph.cells_of(np.bincount(graph.region_table["part"]).argmax()), (9, 2))
    return Problem.on_map(world, *max(pairs, key=lambda pair: math.dist(*pair)))


@pytest.fixture(scope="module")
def office():
    return demo.office_problem()


@pytest.mark.parametrize("planner", [None, "astar", "ompl:RRT", "ensemble"])
def test_a_door_that_is_too_narrow_needs_no_search(planner):
    closed = plan(walled(4, radius=2), planner, math.inf)
    assert (closed.status, closed.stats.iterations, closed.path.shape) == ("no_path", 0, (0, 2))


@pytest.mark.parametrize("car", [None, "dubins", "reeds-shepp"])
@pytest.mark.parametrize(
    "planner", [None, "learned-informed-rrtstar", "rrtstar", "rrt-connect", "ompl:RRT"]
)
def test_footprints_and_cars(planner, car):
    problem = walled(footprint=np.array(BOX) * 8, car=car, turning_radius=car and 4.0)
    result = plan(problem, planner, 60, target_cost=planner and math.inf)
    assert_valid(result, problem)
    assert (result.joint_names, result.cost > SHORTEST) == (["x", "y", "yaw"], True)
    if car:  # Waypoints are close on turns, and the car moves along its heading.
        steps, turns = np.diff(result.path[:, :2], axis=0), np.diff(np.unwrap(result.path[:, 2]))
        along = (steps @ [1, 1j]) * np.exp(-1j * (result.path[:-1, 2] + turns / 2))
        assert np.abs(along.imag).max() < 1e-3
        assert (np.abs(turns) <= np.minimum(0.101, 1.001 * np.abs(along) / 4.0 + 1e-6)).all()
        assert car != "dubins" or along.real.min() >= 0


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_the_default_is_about_as_short_as_an_any_angle_search(family, seed):
    problem = generated(family, seed)
    assert_valid(result := plan(problem, time_limit=60, seed=seed), problem)
    taut = GridSearch(problem.map.grid, problem.start, True).run(problem.goal).path_to(problem.goal)
    assert result.cost <= 1.03 * problem.space.length(taut)


def test_the_shipped_models_save_iterations_and_vertices():
    counts = []
    for problem in (generated(family, seed, 256) for family in FAMILIES for seed in range(3)):
        target = plan(problem, "astar", simplify=False).cost
        runs = [
            plan(problem, name, 60, iterations=20_000, target_cost=target, simplify=False).stats
            for name in (
                "rrtstar",
                "neural-rrtstar",
                "informed-rrtstar",
                "learned-informed-rrtstar",
            )
        ]
        counts.append(
            (runs[0].iterations / runs[1].iterations, runs[2].vertices / runs[3].vertices)
        )
    assert (np.median(counts, axis=0) > (3, 2)).all()


def test_the_network_knows_where_in_a_block_the_door_is():
    for row in (17, 20, 22):
        blocked = np.zeros((40, 64), bool)
        blocked[:, 35] = np.arange(40) != row
        problem = Problem.on_map(Map.from_array(occupied=blocked), (4.5, 36.5), (60.5, 35.5))
        chances = NeuralSampler(problem).prediction()
        assert chances[row, 35] > 0.4
        assert not chances[blocked].any()
        assert chances[: row - 1, 32:40].max() < 0.2


def test_the_map_estimate_is_near_the_truth_in_the_maps_units():
    cells = generated("offices", 2, 256)
    world = Map.from_array(occupancy=cells.map.occupancy, resolution=0.1, origin=(5, 6, 1))
    problem = Problem.on_map(world, *world.to_world([cells.start, cells.goal]))
    validator = 0.1 * GridSearch(world.grid, cells.goal, True).run().distances()
    y, x = np.mgrid[:256:3, :256:3].reshape(2, -1)
    guess = MapCostToGo(problem).estimate(
        world.to_world(np.column_stack([x, y]) + 0.5), problem.goal
    )
    assert np.array_equal(far := np.isfinite(guess), np.isfinite(validator[y, x]))
    assert np.median(np.abs(guess[far] / (validator[y, x][far] + 1e-9) - 1)) < 0.02


def bad_components(problem):
    net, good = PathNet.shipped(), MapCostToGo(problem)
    predictions = {
        "inverted": lambda x: 1 - net.predict(x),
        "NaN": lambda x: net.predict(x) * np.nan,
        "zero": lambda x: net.predict(x) * 0,
        "huge": lambda x: net.predict(x) * 1e30 - 1e20,
    }
    estimates = {
        "ten times": lambda q, goal: 10 * good.estimate(q, goal),
        "reversed": lambda q, goal: 100 - good.estimate(q, goal),
        "no number": lambda q, goal: np.full(len(q), np.nan),
        "none": lambda q, goal: np.zeros(len(q)),
        "a decoy": lambda q, goal: np.linalg.norm(q - goal, axis=1) + 99 * (q[:, 1] > 20),
    }
    return {
        **{
            k: {"sampler": NeuralSampler(problem, SimpleNamespace(predict=f))}
            for k, f in predictions.items()
        },
        **{k: {"cost_to_go": SimpleNamespace(estimate=f)} for k, f in estimates.items()},
    }


@pytest.mark.parametrize(
    "model",
    ["inverted", "NaN", "zero", "huge", "ten times", "reversed", "no number", "none", "a decoy"],
)
def test_a_bad_model_still_converges(model):
    parts = bad_components(problem := walled())[model]
    ours = "neural-rrtstar" if "sampler" in parts else "learned-informed-rrtstar"
    for planner in (ours, "ompl:RRTstar", *["ompl:BITstar"] * ("cost_to_go" in parts)):
        result = plan(problem, planner, 60, target_cost=1.02 * SHORTEST, simplify=False, **parts)
        assert_valid(result, problem)
        assert result.cost <= 1.02 * SHORTEST
        assert result.stats.fallbacks > 0 or model not in ("NaN", "no number")


def test_bad_ends_say_which_and_where(office):
    for start, words in (
        ((40, 3), "(40, 3) m is outside the map, which spans x -2 to 30 and y -2 to 20 m"),
        ((4.98, 1), "(4.98, 1) m is in a wall"),
        ((10, 9), "(10, 9) m is in unknown space"),
        ((-0.8, 1), "at (-0.8, 1) m the robot touches a wall at (-"),
    ):
        result = plan(Problem.on_map(office.map, start, office.goal, 0.25))
        assert (result.status, f"start: {words}" in result.message) == ("invalid_start", True)
    result = plan(Problem.on_map(walled().map, (1, 1), (32, 5)))
    assert (result.status, "centre is at x + 0.5" in result.message) == ("invalid_goal", True)


def test_no_path_is_only_said_when_it_is_certain():
    for planner in (None, "astar"):  # The disc fits the door, but at no cell's centre.
        assert_valid(plan(tight := walled(4, radius=1.7), planner, 60), tight)
    plank = np.array([(-6, -1), (6, -1), (6, 1), (-6, 1)])
    assert_valid(plan(problem := walled(4, footprint=plank[:, ::-1]), time_limit=60), problem)
    assert plan(walled(4, footprint=plank * (1, 2.5))).status == "no_path"
    assert plan(walled(4, radius=1), margin=1).status == "no_path"


def test_margin_is_kept(office):
    result, without = (plan(office, margin=margin, clearance=0) for margin in (0.1, 0))
    assert_valid(result, Problem.on_map(office.map, office.start, office.goal, 0.35))
    assert mlsbmp.check(office.robot, office.map, without.path, margin=0.1)


@pytest.mark.parametrize("planner", ["neural-rrtstar", "learned-informed-rrtstar"])
def test_the_seed_decides_the_path(office, planner):
    twin, limit = pickle.loads(pickle.dumps(office)), 1500
    a, b, c = (
        plan(p, planner, 60, s, iterations=limit) for p, s in ((office, 1), (twin, 1), (office, 2))
    )
    assert a.path.tolist() == b.path.tolist() != c.path.tolist()
    assert a.stats.learned_samples > 0
    assert a.stats.iterations == limit


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 8000), (8000, 3), (64, 64), (9, 65)])
@pytest.mark.parametrize("planner", [None, "learned-informed-rrtstar", "astar"])
def test_any_shape(shape, planner):
    blocked = np.zeros(shape, bool)
    blocked[shape[0] // 2, shape[1] // 2] = min(shape) > 1
    problem = Problem.on_map(
        Map.from_array(occupied=blocked), (0.4, 0.4), np.array(shape[::-1]) - 0.4
    )
    assert_valid(plan(problem, planner, 60, target_cost=planner and math.inf), problem)


def test_eight_thousand_cells_a_side():
    blocked = np.zeros((8000, 8000), bool)
    blocked[:, 2000::2000] = True
    blocked[7000, 2000] = blocked[500, 4000] = blocked[7500, 6000] = False
    result = plan(
        Problem.on_map(Map.from_array(occupied=blocked), (9, 9), (7990, 9)), time_limit=60
    )
    corners = np.array([(9, 9), (2000, 7000), (4000, 500), (6000, 7500), (7990, 9)])
    assert result.cost == pytest.approx(
        np.linalg.norm(np.diff(corners, axis=0), axis=1).sum(), rel=1e-3
    )


def test_what_does_not_fit_is_refused(office, shelf):
    with pytest.raises(ModelError, match="another map"):
        plan(walled(), sampler=NeuralSampler(office))
    with pytest.raises(ModelError, match="on maps"):
        plan(shelf, "rrtstar", sampler=PathNet.shipped())
    with pytest.raises(InputError, match="mlsbmp train cost-to-go"):
        plan(shelf, "learned-informed-rrtstar")
    with pytest.raises(InputError, match="point or a disc"):
        plan(walled(footprint=BOX), "astar")
    for robot, words in (
        ({"radius": -1}, "radius"),
        ({"car": "dubins"}, "go together"),
        ({"car": "tank", "turning_radius": 1}, "unknown car"),
        ({"car": "dubins", "turning_radius": 0}, "positive"),
        ({"footprint": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "without crossing"),
        ({"footprint": [(0, 0), (1, 1)]}, "corners"),
    ):
        with pytest.raises(InputError, match=words):
            walled(**robot)
    with pytest.raises(InputError, match=r"start \(x, y, yaw\) must have 3"):
        Problem.on_map(office.map, (0, 0), (1, 1), footprint=BOX)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    where = ["--map", str(demo.OFFICE)]
    car = ["--footprint", str(BOX), "--car", "Reeds-Shepp", "--turning-radius", "0.6"]
    ends = ["--start", "0", "-0.1", "1.5", "--goal", "(27.5, -0.1, 0)"]
    assert main(["plan", *where, *ends, *car, "--out", "p.json", "--plot", "p.png", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["path"][0] == [0, -0.1, 1.5]
    assert imread("p.png").std() > 0.05
    assert main(["check", "p.json", *where, *car]) == 0
    assert main(["check", "p.json", *where, *car, "--radius", "0.2"]) == 1
    assert main(["plan", *where, "--start", "0,0", "--goal", "10,9", "--plot", "q.png"]) == 1
    assert "unknown space" in capsys.readouterr().out
    for more, words in (
        (["--start", "0,0"], "give --start and --goal"),
        (["--start", "a,b", "--goal", "1,1"], "--start must be numeric"),
        ([*ends, *car, "--plot", str(demo.OFFICE.with_suffix(".png"))], "would be overwritten"),
        ([*ends, "--robot", "arm.urdf"], "does not go with"),
    ):
        assert (main(["plan", *where, *more]), words in capsys.readouterr().err) == (2, True)


def test_the_demo(tmp_path, capsys):
    assert main(["demo", "map", "--out", str(tmp_path), "--runs", "1", "--json"]) == 0
    planners = json.loads(capsys.readouterr().out)["planners"]
    assert (planners["neural-rrtstar"]["reached"], planners["ompl:BITstar"]["collide"]) == (1, 0)
    assert min(imread(file).std() for file in tmp_path.glob("*.png")) > 0.05


@pytest.mark.parametrize(
    "robot",
    [
        {"radius": 0.23},
        {"radius": 0.24},
        {"footprint": BOX},
        {"footprint": BOX, "car": "reeds-shepp", "turning_radius": 0.6},
        {"footprint": BOX, "car": "dubins", "turning_radius": 0.6},
    ],
)
def test_the_default_does_not_settle_for_a_detour_round_a_snug_door(robot):
    blocked, heading = np.zeros((200, 200), bool), [0] * ("footprint" in robot)
    blocked[:, 100:103] = True
    blocked[40:50] = blocked[170:195] = False
    world = Map.from_array(occupied=blocked, resolution=0.05)
    problem = Problem.on_map(world, [2, 1, *heading], [8, 1, *heading], **robot)
    assert max(plan(problem, None, 60, seed).cost for seed in range(6)) < 8  # The detour has 17.


@pytest.mark.parametrize("role", ["sampler", "cost_to_go"])
def test_a_component_that_ran_out_of_time_is_whole_afterwards(role):
    blocked = np.random.default_rng(0).random((1500, 1500)) < 0.2
    blocked[:9, :9] = blocked[-9:, -9:] = False
    problem = Problem.on_map(Map.from_array(occupied=blocked), (2, 2), (1498, 1498))
    make = {"sampler": NeuralSampler, "cost_to_go": MapCostToGo}[role]
    used = make(problem)
    token = RUNNING.set(lambda: True)
    try:
        if role == "sampler":
            assert np.isnan(used.sample(9, np.random.default_rng(0))).all()
        else:
            assert np.isinf(used.estimate(problem.start[None], problem.goal)).all()
    finally:
        RUNNING.reset(token)
    a, b = (
        plan(problem, "rrtstar", 60, iterations=300, keep_tree=True, **{role: component})
        for component in (used, make(problem))
    )
    assert a.tree.tolist() == b.tree.tolist() != []
    assert role == "sampler" or np.isfinite(used.estimate(problem.start[None], problem.goal))
