"""Maps in UTM coordinates are planned on as they are at the origin."""

import numpy as np
import pytest
from PIL import Image

import mlsbmp
from mlsbmp import LazyRoadmap, Map, ModelError, Problem, check, plan
from mlsbmp.cli.main import main
from mlsbmp.dynamics import Boxes, built_in

NORTH, SOUTH = (5e5, 5.4e6), (8e5, 9_999_998.0)  # The second map reaches across 1e7.
ENDS = np.array([[10.0, 10.0], [50.0, 10.0]])  # In cells.
ROBOTS = {"disc": {"radius": 0.1}, "car": {"car": "dubins", "turning_radius": 0.3, "radius": 0.1}}


def walls():
    cells = np.zeros((50, 60), bool)
    cells[:30, 28:32] = True
    return cells


def problem_at(corner, robot="disc", yaw=0.7):
    site = Map.from_array(occupied=walls(), resolution=0.1, origin=(*corner, yaw))
    ends = np.column_stack([site.to_world(ENDS), [yaw, yaw]])
    return Problem.on_map(site, *ends[:, : 2 if robot == "disc" else 3], **ROBOTS[robot])


@pytest.mark.parametrize("corner", [NORTH, SOUTH])
@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize(
    "planner", ["neural-rrtstar", "rrtstar", "lazy-prm", "stroll", "learned-astar"]
)
def test_a_path_costs_what_it_does_at_the_origin(corner, robot, planner):
    problems = problem_at((0, 0), robot), problem_at(corner, robot)
    near, far = (
        plan(problem, planner, 60, iterations=20_000 if planner == "learned-astar" else 3000)
        for problem in problems
    )
    assert far.cost == pytest.approx(near.cost, rel=0.05)
    assert check(problems[1].robot, problems[1].map, far.path.round(6)) is None


def test_a_kept_roadmap_serves_its_own_site_only(tmp_path):
    plan(problem_at(NORTH), "lazy-prm", roadmap=(roadmap := LazyRoadmap()))
    roadmap.save(tmp_path / "site.roadmap")
    kept = mlsbmp.load_model(tmp_path / "site.roadmap")
    assert plan(problem_at(NORTH), "lazy-prm", roadmap=kept)
    with pytest.raises(ModelError, match="bounds"):
        plan(problem_at(np.add(NORTH, 30)), "lazy-prm", roadmap=kept)


def test_a_vehicle_drives_among_boxes():
    x, y = NORTH
    yard = Boxes([(x, x + 6), (y, y + 5)], [(x + 3, y + 1.5)], [(0.4, 3)])
    ends = (x + 1, y + 1, 0), (x + 5, y + 1, 0)
    assert plan(Problem.for_vehicle(built_in("unicycle1_v0"), yard, *ends), time_limit=60)


def test_a_proxy_learns_an_obstacle_that_moves():
    pytest.importorskip("torch")
    ball = np.zeros((1, 2))
    cell = mlsbmp.Cell(
        lambda q: np.linalg.norm(q - ball[0]) > 2,
        np.add.outer(NORTH, [0, 10]),
        draw_poses=lambda rng: NORTH + 10 * rng.random((1, 2)),
        move=lambda poses: np.copyto(ball, poses),
    )
    model = mlsbmp.train("clearance-net", cell, steps=300, scenes=100, workers=1)
    inside, outside = places = np.add(NORTH, [[3, 3], [8, 8]])
    assert np.sign(model.at([inside]).clearance(places)).tolist() == [-1, 1]
    assert np.sign(model.at([outside]).clearance(places)).tolist() == [1, -1]


def test_the_command_line_plans_draws_and_checks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(~walls()[::-1]).save("site.png")
    (tmp_path / "site.yaml").write_text(
        f"{{image: site.png, resolution: 0.1, origin: [{SOUTH[0]}, {SOUTH[1]}, 0.7], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.196}"
    )
    problem, robot = problem_at(SOUTH), "--map site.yaml --radius 0.1"
    ends = "--start {},{} --goal {},{}".format(*problem.start, *problem.goal)
    assert main(f"plan {robot} {ends} --out path.json --plot path.png".split()) == 0
    assert main(f"check path.json {robot}".split()) == 0
