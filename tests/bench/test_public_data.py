"""Real robots and problems. These run when MLSBMP_DATA is set."""

import json

import numpy as np
import pytest
import yourdfpy

import mlsbmp
from mlsbmp.bench.mbm_problems import read_problems, read_robot, single_arms_in
from mlsbmp.bench.runner import SuiteRunner
from mlsbmp.bench.suites import cell
from mlsbmp.cli.main import main
from mlsbmp.testing.arm_judge import FclChecker
from reference import clutter, free_states


@pytest.mark.parametrize("name", ["panda", "ur5"])
def test_motionbenchmaker(data, name):
    problems = read_problems(data, name, limit=3)
    assert len(problems) == 21
    robot = next(iter(problems.values())).robot
    for key, problem in problems.items():
        result = mlsbmp.plan(problem, time_limit=60)
        assert result, key
        assert FclChecker(robot, problem.scene).path_free(result.path, 0.01), key


@pytest.mark.parametrize("name", ["baxter", "kinova", "open_manipulator_x", "xarm6"])
def test_robots_load_unchanged_and_plan(data, name):
    folder, rng = data / "urdf" / name, np.random.default_rng(0)
    urdf = next(folder.rglob("*.urdf"))
    robot = mlsbmp.Robot.from_urdf(urdf, next(folder.rglob("*.srdf"), None))
    model = yourdfpy.URDF.load(str(urdf), load_meshes=False)
    assert len(robot.skeleton.bodies) == sum(len(link.collisions) for link in model.robot.links)

    scene = clutter(rng, 4, reach=0.8 * robot.skeleton.span)
    states = free_states(robot, scene, rng, 6)
    model.update_cfg(dict(zip(robot.joint_names, states[0], strict=True)))
    for link, pose in robot.link_poses(states[0]).items():
        assert pose == pytest.approx(model.get_transform(link), abs=1e-5)
    judge = FclChecker(robot, scene)
    for start, goal in states.reshape(3, 2, -1):
        result = mlsbmp.plan(mlsbmp.Problem.for_arm(robot, scene, start, goal), time_limit=20)
        assert result
        assert judge.path_free(result.path, 0.01)


def test_the_cell_benchmark_counts_what_the_checker_saw(data, tmp_path):
    work_cell = cell.cell_of(read_robot(data, "panda"))
    model = mlsbmp.train("clearance-net", cell.training_source(work_cell), steps=300, scenes=100)
    figures = cell.measure(work_cell, model, 3, SuiteRunner(tmp_path, time_limit=60))
    stock, attached, _ = figures["variants"].values()
    assert (attached["solved"], attached["invalid"]) == (3, 0)
    assert 0 < attached["median_checks"] < stock["median_checks"]


def test_a_robot_that_moves_two_arms_is_no_single_arm(data):
    assert single_arms_in(data) == ["panda", "ur5"]


def test_grid_astar_gives_the_published_lengths(data):
    files = sorted(data.glob("movingai/*/*.scen"))
    for file in files:
        scenarios = mlsbmp.maps.read_scenarios(file)
        world = mlsbmp.Map.load(file.with_name(scenarios[0].map_name))
        for scenario in scenarios[:: -len(scenarios) // 3]:
            problem = mlsbmp.Problem.on_map(world, scenario.start, scenario.goal)
            result = mlsbmp.plan(problem, "astar", 60, simplify=False)
            assert result.cost == pytest.approx(scenario.optimum, abs=0.01), (file, scenario)
    assert len(files) == 42


def test_the_ros_maps_greys(data):
    shares = {}
    for file in data.glob("rosmaps/*/*.yaml"):
        shares[file.stem] = (mlsbmp.Map.load(file).occupancy == -1).mean()
    assert shares["depot"] == 8894 / (604 * 307)  # Its free_thresh of 0.25 would leave none.
    assert min(shares["map"], shares["stata_basement"]) > 0.5


@pytest.mark.parametrize(
    "command",
    [
        "maps --family street --family ros-disc --queries 6 --time-limit 0.05",
        "maps --family game --queries 2 --taut --planner neural-rrtstar",
        "maps --family street --queries 1 --bad-models --time-limit 0.05",
        "car --queries 3 --time-limit 0.2",
    ],
)
def test_the_map_benchmarks_find_no_contact(data, command, capsys):
    assert main(["bench", *command.split(), "--data", str(data), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    tables = [figures] if "variants" in figures else figures.values()
    rows = [row for table in tables for row in table["variants"].values()]
    assert (
        sum(row["collide"] for row in rows)
        == 0
        < sum(r.get("reached", r.get("solved")) for r in rows)
    )


def test_the_suites_for_motions_and_poses(data, capsys):
    small = ["--limit", "1", "--seeds", "2", "--waypoints", "300"]
    assert main(["bench", "motion", "--data", str(data), *small, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["to pose"]["variants"]["plan_motion"]["solved"] == 1
    overloaded = {k: row["overloaded"] for k, row in figures["with 3 kg"]["variants"].items()}
    assert overloaded["default"] == 0 < overloaded["torque=False"]
    assert main(["bench", "poses", "--data", str(data), "--queries", "5", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["variants"].values()
    assert [row["mean_ratio"] < 1.15 for row in rows] == [True] * 4


def test_the_suite_for_the_guide(data, capsys):
    small = ["--robot", "ur5", "--limit", "1", "--seeds", "1", "--json"]
    parts = [
        word for part in ("release", "model", "experience", "wrong") for word in ("--part", part)
    ]
    assert main(["bench", "guide", "--data", str(data), *small, *parts]) == 0
    figures = json.loads(capsys.readouterr().out)
    default = figures["release: ur5"]["variants"]["default"]
    assert (default["solved"], default["collide"]) == (7, 0)
    assert figures["wrong: wrong models"]["variants"]["NaN"]["solved"] == 7
    assert figures["experience: ur5, cage"]["variants"]["20 problems"]["solved"] == 1
