"""Planning on costmaps: against Dijkstra, a lattice and shapely, and through each interface."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mlsbmp import Map, Problem, Results, check, demo, plan
from mlsbmp.bench.car_lattice import CarLattice
from mlsbmp.bench.costmap_queries import INFLATION, RADIUS, Site, cost_on, disc_queries, weights_of
from mlsbmp.cli.main import main
from mlsbmp.testing import Constant
from walls import BOX, assert_valid

DISC = {"radius": RADIUS, "inflation": INFLATION}
CAR = {"footprint": BOX, "car": "reeds-shepp", "turning_radius": 0.6}


def hall(*boxes):
    """Return a hall of 20 by 10 m, with obstacles given as left, bottom, right and top."""
    blocked = np.zeros((200, 400), bool)
    for left, bottom, right, top in np.rint(np.reshape(boxes, (-1, 4)) * 20).astype(int):
        blocked[bottom:top, left:right] = True
    return Map.from_array(occupied=blocked, resolution=0.05)


def swamp():
    """Return a costmap in which the straight way costs 37, and a way round 21 or so."""
    costs = np.zeros((50, 100))
    costs[:35, 25:75] = 252
    return Map.from_array(costmap=costs, resolution=0.2), (1.1, 3.1), (18.1, 3.1)


def legs_of(result):
    """Return the length of each stretch in one gear; negative in reverse."""
    steps = np.hypot(*np.diff(result.path[:, :2], axis=0).T) * result.gears
    return np.array([sum(leg) for _, leg in itertools.groupby(steps, lambda step: step > 0)])


@pytest.fixture(scope="module")
def office():
    world = Map.load(demo.OFFICE)
    weights = weights_of(world)
    found = disc_queries(Site(demo.OFFICE), world, weights, 24, 1)
    return world, weights, [(world.to_world(cells[:, ::-1] + 0.5), cost) for cells, cost in found]


def test_a_disc_costs_no_more_than_by_dijkstra(office):
    world, weights, queries = office
    ratios = []
    for ends, optimum in queries:
        assert_valid(result := plan(problem := Problem.on_map(world, *ends, **DISC)), problem)
        assert result.cost == pytest.approx(cost_on(weights, world, result.path), 1e-3)
        assert result.stats.fallbacks == 0
        ratios.append(result.cost / optimum)
    assert np.median(ratios) < 1
    assert max(ratios) < 1.05


def test_astar_finds_dijkstras_optimum_and_neural_astar_keeps_its_bound(office):
    world, _, queries = office
    for ends, optimum in queries[::6]:
        problem = Problem.on_map(world, *ends, **DISC)
        assert plan(problem, "astar", 60, simplify=False).cost == pytest.approx(optimum, 1e-4)
        for heuristic in (None, Constant(0.0)):
            options = {"heuristic": heuristic, "suboptimality": 1.02, "simplify": False}
            assert plan(problem, "neural-astar", 60, **options).cost <= 1.02 * optimum


@pytest.mark.parametrize(
    ("planner", "options"),
    [
        (None, {}),
        ("astar", {}),
        ("neural-astar", {"suboptimality": 1.1}),
        ("learned-astar", {}),
        ("rrtstar", {"target_cost": 24, "simplify": False}),
        ("informed-rrtstar", {"target_cost": 24, "simplify": False}),
        ("neural-rrtstar", {"target_cost": 24, "simplify": False}),
        ("learned-informed-rrtstar", {"target_cost": 24, "simplify": False}),
        ("ompl:RRTstar", {"target_cost": 24, "simplify": False}),
    ],
)
def test_optimal_planners_go_round_what_is_dear(planner, options):
    problem = Problem.on_map(*swamp(), 0.2)
    assert_valid(result := plan(problem, planner, 60, **options), problem)
    assert 20 < result.cost <= 24
    assert result.path[:, 1].max() > 6.5


def test_a_simple_setup_has_the_costs_as_its_objective():
    setup = Problem.on_map(*swamp(), 0.2).simple_setup()
    ends = [setup.getSpaceInformation().allocState() for _ in range(2)]
    ends[0][0], ends[0][1], ends[1][0], ends[1][1] = 1.1, 3.1, 18.1, 3.1
    assert setup.getOptimizationObjective().motionCost(*ends).value() == pytest.approx(37)


def test_without_options_it_keeps_room_and_the_cost_is_the_length():
    problem = Problem.on_map(hall((9, 0, 11, 6)), (2, 2), (18, 2), 0.25)
    roomy, tight = plan(problem), plan(problem, clearance=0)
    gaps = [shapely.LineString(r.path).distance(shapely.box(9, 0, 11, 6)) for r in (roomy, tight)]
    assert gaps[0] > 0.25 + 0.25
    assert 0.25 < gaps[1] < 0.25 + 0.08
    assert roomy.cost == pytest.approx(shapely.LineString(roomy.path).length)
    assert roomy.cost < 1.03 * tight.cost


@pytest.mark.parametrize("door", [0.55, 0.6, 0.8])
def test_a_door_with_little_room_is_still_passed(door):
    problem = Problem.on_map(hall((9, 0, 10, 5), (9, 5 + door, 10, 10)), (2, 2), (18, 2), 0.25)
    assert_valid(plan(problem, time_limit=30), problem)


def test_a_start_within_the_margin_leaves_it():
    world = hall((0, 0, 20, 1), (9, 0, 11, 6))
    problem = Problem.on_map(world, (2, 1.27), (18, 3), 0.25)
    assert_valid(result := plan(problem, margin=0.1), problem)
    assert check(problem.robot, world, result) is None
    assert shapely.LineString(result.path).distance(shapely.box(9, 0, 11, 6)) > 0.35
    assert (
        plan(Problem.on_map(world, (18, 3), (2, 1.27), 0.25), margin=0.1).status == "invalid_goal"
    )
    assert (
        plan(Problem.on_map(world, (2, 1.2), (18, 3), 0.25), margin=0.1).status == "invalid_start"
    )


def test_a_tolerance_ends_at_the_nearest_place_that_can_be_reached():
    world = hall((9, 0, 11, 6))
    goals = (9.2, 3), (10, 3), (5, 5)
    near, far, free = (plan(Problem.on_map(world, (2, 2), g, 0.25, tolerance=0.6)) for g in goals)
    assert 0.45 < math.dist(near.path[-1], goals[0]) < 0.45 + 0.03
    assert far.status == "invalid_goal"
    assert free.path[-1].tolist() == [5, 5]


def test_a_replan_keeps_its_side_unless_the_other_is_clearly_better():
    world, ends = hall((9, 3, 11, 7)), ((2, 4.9), (18, 4.9))
    above = [ends[0], (8.5, 7.9), (11.5, 7.9), ends[1]]

    def side(world, **options):
        problem = Problem.on_map(world, *ends, **DISC, **options)
        assert_valid(result := plan(problem), problem)
        return np.sign(np.interp(10, *result.path.T) - 5)

    assert (side(world), side(world, previous=above)) == (-1, 1)
    pallet = world.updated(world.to_cells((5, 6)), occupied=np.ones((10, 10)))
    assert side(pallet, previous=above) == 1
    closed = world.updated(world.to_cells((10, 7)), occupied=np.ones((60, 5)))
    assert side(closed, previous=above) == -1
    assert plan(Problem.on_map(hall(), *ends, **DISC, previous=above)).cost == pytest.approx(16)


def test_a_car_turns_round_for_a_long_way_and_reverses_a_short_one():
    far, near = (plan(Problem.on_map(hall(), (18, 5, 0), (x, 5, 0), **CAR)) for x in (2, 17))
    assert legs_of(far).min() > -2
    assert legs_of(near).tolist() == pytest.approx([-1])
    assert near.cost == pytest.approx(1)
    free = Problem.on_map(hall(), (18, 5, 0), (14, 5, 0), **CAR, reverse_cost=1)
    assert legs_of(plan(free)).tolist() == pytest.approx([-4])


def test_with_costs_a_car_pays_for_its_gears():
    problem = Problem.on_map(hall(), (5, 5, 0), (6, 5, 0), **CAR, inflation=INFLATION)
    there_and_back = np.array([(5, 5, 0), (8, 5, 0), (6, 5, 0)], float)
    assert problem.motion_cost.of_path(there_and_back) == pytest.approx(3 + 0.6 + 2.1 * 2)


@pytest.mark.parametrize("kind", ["dubins", "reeds-shepp"])
def test_cars_cost_about_as_much_as_on_an_optimal_lattice(kind):
    world = hall((4, 0, 5, 6), (9, 3, 11, 10), (14, 2, 16, 4))
    options = CAR | {"car": kind, "inflation": INFLATION}
    lattice = CarLattice(Problem.on_map(world, (0, 0, 0), (0, 0, 0), **options))
    rng, ratios = np.random.default_rng(0), []
    while len(ratios) < 10:
        states = [tuple(state) for state in rng.integers((80, 40, 16), size=(2, 3))]
        problem = Problem.on_map(world, *map(lattice.pose, states), **options)
        if any(map(problem.validator().state_fault, (problem.start, problem.goal))):
            continue
        if (optimum := lattice.optimum(*states)) < math.inf:
            assert_valid(result := plan(problem, time_limit=30), problem)
            ratios.append(result.cost / optimum)
            assert np.abs(legs := legs_of(result)).min() > 0.04
            assert legs.min() > (0 if kind == "dubins" else -5)
    assert np.median(ratios) < 1.02
    assert max(ratios) < 1.2


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([{"radius": 0.15}, {"footprint": BOX}, CAR, {}]))
def test_any_robot_on_any_costmap_gets_a_valid_path(seed, robot):
    rng = np.random.default_rng(seed)
    costs = rng.choice([0, 100, 252, 254], (7, 9), p=[0.5, 0.2, 0.2, 0.1])
    costs[0, 0] = costs[-1, -1] = costs[1] = costs[:, -2] = costs[1, 0] = costs[-1, -2] = 0
    origin = (*rng.uniform(-1e4, 1e4, 2), rng.uniform(-3, 3))
    world = Map.from_array(costmap=np.kron(costs, np.ones((17, 17))), resolution=0.1, origin=origin)
    ends = world.to_world([(8.5, 8.5), (144.5, 110.5)])
    if "footprint" in robot:
        ends = np.column_stack([ends, [origin[2]] * 2])
    problem = Problem.on_map(world, *ends, **robot)
    assert_valid(result := plan(problem, time_limit=30), problem)
    assert plan(pickle.loads(pickle.dumps(problem)), time_limit=30).cost == result.cost


def test_the_ros_path_has_headings_speed_limits_and_gears():
    slow = np.zeros((200, 400), int)
    slow[:, 350:] = 60
    problem = Problem.on_map(hall().with_masks(speed=slow), (18, 5, 0), (17, 5, 0), **CAR)
    message = json.loads(json.dumps(problem.ros_path(plan(problem), "world")))
    poses = [stamped["pose"] for stamped in message["poses"]]
    x = np.array([pose["position"]["x"] for pose in poses])
    assert (x[0], x[-1], message["header"]["frame_id"]) == (18, 17, "world")
    assert np.abs(np.diff(x)).max() <= 0.05 + 1e-9
    assert (message["speed_limits"][0], message["speed_limits"][-1]) == (40, 100)
    assert message["gears"] == [-1] * len(poses)
    north = Problem.on_map(hall(), (5, 2), (5, 6), 0.2)
    for stamped in north.ros_path(plan(north))["poses"]:
        turn = stamped["pose"]["orientation"]
        assert (turn["z"], turn["w"]) == pytest.approx((0.5**0.5,) * 2)


def test_the_command_line_and_an_experiment_keep_out_of_zones(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    zone = np.full((10, 20), 255, np.uint8)
    zone[3:, 9:11] = 0
    for name, picture, size in (
        ("hall", np.full((100, 200), 255, np.uint8), 0.1),
        ("zone", zone, 1),
    ):
        Image.fromarray(picture).save(f"{name}.png")
        fields = {"image": f"{name}.png", "resolution": size, "origin": [0, 0, 0], "negate": 0}
        text = json.dumps(fields | {"occupied_thresh": 0.65, "free_thresh": 0.2})
        (tmp_path / f"{name}.yaml").write_text(text)
    robot, zones = ["--map", "hall.yaml", "--radius", "0.2"], ["--keepout", "zone.yaml"]
    query = ["plan", *robot, "--start", "2,2", "--goal", "18,2"]
    assert main([*query, "--out", "straight.json"]) == 0
    more = "--inflation 0.7,3 --previous straight.json --ros-path ros.json --plot plan.png"
    assert main([*query, *zones, *more.split(), "--out", "round.json"]) == 0
    assert main(["check", "round.json", *robot, *zones]) == 0
    assert main(["check", "straight.json", *robot, *zones]) == 1
    assert "keep-out zone" in "".join(capsys.readouterr())
    poses = json.loads((tmp_path / "ros.json").read_text())["poses"]
    assert max(stamped["pose"]["position"]["y"] for stamped in poses) > 7.2

    entry = "{map: hall.yaml, keepout: zone.yaml, start: [2, 2], goal: [18, 2], inflation: [1, 3]}"
    (tmp_path / "run.yaml").write_text(f"problems: [{entry}]\nplanners: [default]\nseeds: 1\n")
    assert main(["bench", "run", "run.yaml", "--out", "results", "--workers", "1"]) == 0
    assert 19 < Results("results").frame().cost[0] < 25


def test_the_suite(data, capsys):
    pytest.importorskip("pyastar2d")
    arguments = ["--data", str(data), "--map", "nav2_depot, keep-out", "--queries", "3", "--json"]
    assert main(["bench", "costmaps", *arguments]) == 0
    figures = json.loads(capsys.readouterr().out)
    for part in ("disc", "dubins", "reeds-shepp", "replan"):
        (row,) = figures[part]["variants"].values()
        assert row["collide"] == 0
        assert row.get("median_cost_ratio", 1) < 1.05
