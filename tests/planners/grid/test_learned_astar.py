"""``learned-astar``: its lattice against scipy and shapely, its losses, and through ``plan``."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse import coo_array, csgraph

import mlsbmp
from mlsbmp import Map, Problem, demo, plan, train
from mlsbmp.cli.main import main
from mlsbmp.search.cost_table import TableNet, table_for, table_search
from mlsbmp.search.primitives import FORWARD, HEADINGS, Primitives
from mlsbmp.testing import Constant, Noise
from mlsbmp.testing.map_judge import MapJudge
from mlsbmp.training.recipes.learned_astar import LOSSES, loss_of
from walls import BOX, assert_valid, walled

ROBOTS = {
    "point": {},
    "disc": {"radius": 1.5},
    "footprint": {"footprint": np.array(BOX) * 8},
    "dubins": {"footprint": np.array(BOX) * 8, "car": "dubins", "turning_radius": 4.0},
    "reeds-shepp": {"footprint": np.array(BOX) * 8, "car": "reeds-shepp", "turning_radius": 4.0},
}
OPTIONS = {"width": 6, "loss": "mae"}
BAD_TABLES = {
    "NaN": Constant(math.nan).table,
    "huge": Constant(1e300).table,
    "inverted": lambda free, distances, goal: np.broadcast_to(500 - 9 * distances, free.shape),
    "noise": Noise().table,
}


@pytest.fixture(scope="module", params=["dubins", "reeds-shepp"])
def yard(request):
    """A small lattice on a turned map, with its graph written out by the independent judge."""
    blocked = np.zeros((21, 27), bool)
    blocked[:9, 13] = blocked[15, 6] = True
    world = Map.from_array(occupied=blocked, resolution=0.1, origin=(2, -1, 0.7))
    robot = {"footprint": np.array(BOX) * 0.52, "car": request.param, "turning_radius": 0.66}
    problem = Problem.on_map(world, (0, 0, 0), (0, 0, 0), **robot)
    primitives, judge, edges = Primitives(problem.validator()), MapJudge(world), []
    shape = (*primitives.valid.shape, HEADINGS)
    for y, x in np.ndindex(shape[:2]):
        for before, dx, dy, after in FORWARD:
            states = np.array([(x, y, before), (x + dx, y + dy, after)])
            if 0 <= x + dx < shape[1] and 0 <= y + dy < shape[0]:
                poses = primitives.poses(states)
                if not judge.touches(move := Problem.on_map(world, *poses, **robot), poses):
                    numbers = np.ravel_multi_index(states[:, [1, 0, 2]].T, shape)
                    edges.append((*numbers, move.space.distance(*poses) / 0.3))
    a, b, costs = zip(*edges, strict=True)
    graph = coo_array((costs, (a, b)), (math.prod(shape),) * 2).tocsr()
    table = csgraph.dijkstra(graph, directed=request.param == "dubins")
    return lambda: (primitives, table.reshape(*shape, *shape))  # Hypothesis would print a table.


@settings(max_examples=30)
@given(seed=st.integers(0, 10**6))
def test_labels_optima_and_the_bound_are_those_of_the_written_out_graph(yard, seed):
    (primitives, validator), rng = yard(), np.random.default_rng(seed)
    pairs = np.argwhere((validator > 2) & (validator < np.inf))
    start, goal = (pair := rng.choice(pairs)).reshape(2, 3)[:, [1, 0, 2]]
    labels = (backward := primitives.search(goal, None, backward=True).run()).costs()
    assert backward.traffic()[tuple(pair[3:])] == np.isfinite(labels).sum()
    assert labels == pytest.approx(validator[(..., *pair[3:])])
    assert primitives.search(start, goal).run().cost == pytest.approx(
        least := validator[tuple(pair)]
    )
    for bound in (1, 1.2, 0):
        ends = np.array([start, goal])
        search = table_search(table_for(Noise(seed), primitives, ends), primitives, ends)
        search.bound = bound
        assert least - 1e-6 <= search.run().cost <= (bound or 1e9) * least + 1e-6


def test_the_losses_on_a_table_that_is_worked_by_hand():
    true = torch.full((1, HEADINGS, 1, 3), math.inf)
    true[0, 0, 0, :2] = torch.tensor([5.0, 4.0])  # One move joins the two known states.
    said = torch.full_like(true, 77.0)
    said[0, 0, 0, :2] = torch.tensor([8.0, 3.0])
    found = [
        float(loss_of(name, said, true, torch.zeros(1), true.new_tensor(9))) for name in LOSSES
    ]
    squares, plain, piecewise, slope = (9 + 1) / 2 / 4, (3 + 1) / 2, (2 * 3 + 1) / 2, 2 * (3 + 1)
    bases = squares, plain, piecewise, (9**0.65 * 3 + 1) / 2
    assert found == pytest.approx([base + more for base in bases for more in (0, slope)])


@pytest.mark.parametrize("robot", ROBOTS)
def test_every_robot_is_planned_for_on_its_lattice(robot):
    problem = walled(**ROBOTS[robot])
    assert_valid(result := plan(problem, "learned-astar", 60, simplify=False), problem)
    plain = plan(problem, "learned-astar", 60, simplify=False, parameters={"weight": 0})
    assert (result.stats.fallbacks, plain.stats.fallbacks) == (0, 0)
    assert 3 * result.stats.iterations < plain.stats.iterations
    assert plain.cost - 1e-6 <= result.cost <= 1.1 * plain.cost


@pytest.mark.parametrize("name", BAD_TABLES)
def test_a_bad_table_gives_a_valid_path_and_with_a_bound_a_short_one(name):
    problem, model = walled(**ROBOTS["dubins"]), SimpleNamespace(table=BAD_TABLES[name])
    assert_valid(plan(problem, "learned-astar", 60, heuristic=model), problem)
    costs = [
        plan(problem, "learned-astar", 60, heuristic=model, suboptimality=w, simplify=False).cost
        for w in (1, 1.05)
    ]
    least = plan(problem, "learned-astar", 60, simplify=False, parameters={"weight": 0}).cost
    assert (costs[0], costs[1] <= 1.05 * least) == (pytest.approx(least), True)


def test_a_door_that_the_lattice_misses_is_found_by_sampling():
    problem = walled(2, car="reeds-shepp", turning_radius=30.0)
    assert_valid(result := plan(problem, "learned-astar", 60), problem)
    assert result.stats.fallbacks == 1


def test_a_car_in_the_office_and_its_picture(tmp_path):
    options = "--start 0,0,1.57 --goal 27.5,-0.1,0 --car reeds-shepp --turning-radius 0.6"
    options += (
        f" --planner learned-astar --radius 0.2 --plot {tmp_path}/a.png --out {tmp_path}/a.json"
    )
    assert main(["plan", "--map", str(demo.OFFICE), *options.split()]) == 0
    assert json.loads((tmp_path / "a.json").read_text())["stats"]["fallbacks"] == 0
    assert np.array(Image.open(tmp_path / "a.png")).std() > 10
    result = plan(walled(**ROBOTS["reeds-shepp"]), "learned-astar", keep_tree=True, simplify=False)
    assert result.guidance[10, 10] == pytest.approx(result.cost, rel=0.3)
    assert result.tree.shape[1:] == (2, 3)


def test_bad_input():
    with pytest.raises(mlsbmp.InputError, match="on a map only"):
        plan(demo.shelf_problem(), "learned-astar")
    with pytest.raises(mlsbmp.ModelError, match=r"table\(free"):
        plan(walled(), "learned-astar", heuristic=3)
    with pytest.raises(mlsbmp.ModelError, match="must have the shape"):
        plan(walled(), "learned-astar", heuristic=SimpleNamespace(table=lambda *given: [1]))
    with pytest.raises(mlsbmp.InputError, match=r"mse\+grad"):
        train("learned-astar", options={"loss": "huber"})


def test_a_table_is_learned_saved_and_benchmarked(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("MLSBMP_DATA", raising=False)
    out = tmp_path / "table.safetensors"
    model = train("learned-astar", steps=60, scenes=40, workers=1, options=OPTIONS, out=out)
    assert model.report["mean_error"] < 0.9 * model.report["without_the_network"]
    assert isinstance(mlsbmp.load_model(out), TableNet)
    options = ["--weights", str(out), "--no-losses", "--queries", "3", "--json"]
    assert main(["bench", "lattice", *options]) == 0
    rows = json.loads(capsys.readouterr().out)["generated"]["variants"]
    assert (rows["shipped"]["median"] < 1, rows["random, w = 1.1"]["worst_cost"] <= 1.1) == (
        True,
        True,
    )
