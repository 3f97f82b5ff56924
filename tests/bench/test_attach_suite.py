"""``mlsbmp bench attach`` and ``mlsbmp demo script``, on problems that need no public data."""

import json
import shutil
import sys

import numpy as np
import pytest
import yaml
from matplotlib.image import imread

from mlsbmp import demo
from mlsbmp.bench import script_runs
from mlsbmp.bench.arm_scripts import FclArm, MujocoArm
from mlsbmp.bench.body_scripts import SCENES, body_queries
from mlsbmp.bench.script_runs import CHEAP, STOCK, ScriptRun
from mlsbmp.cli.main import main


@pytest.fixture
def data(tmp_path):
    """Two scenarios, each with one short move of the demo arm."""
    request = yaml.safe_load(demo.REQUEST.read_text())
    goal = request["goal_constraints"][0]["joint_constraints"]
    for joint, value in zip(goal, request["start_state"]["joint_state"]["position"], strict=False):
        joint["position"] = value - 0.03
    for scenario in ("first", "second"):
        (problems := tmp_path / f"mbm/arm/problems/{scenario}_arm").mkdir(parents=True)
        shutil.copy(demo.SCENE, problems / "scene0001.yaml")
        (problems / "request0001.yaml").write_text(yaml.safe_dump(request))
    for source in (demo.URDF, demo.SRDF):
        shutil.copy(source, tmp_path / "mbm/arm")
    return ["--data", str(tmp_path), "--robot", "arm", "--workers", "1"]


def test_the_parts_share_their_runs_and_plot_an_experience(data, tmp_path, capsys):
    parts = ["--part", "arms", "--part", "experience", "--plot", str(tmp_path / "checks.png")]
    assert main(["bench", "attach", *data, *parts, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    arms, experience = (figures[part]["arm"] for part in ("arms", "experience"))
    assert arms["milliseconds"]["variants"][STOCK] == experience["milliseconds"]["variants"][STOCK]
    kept = experience["paths"]["variants"]["attach, RRTConnect, experience"]
    assert (kept["solved"], kept["invalid"]) == (2, 0)
    assert imread(tmp_path / "checks.png").std() > 0.05


def test_a_missing_mujoco_is_named_before_anything_runs(data, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert main(["bench", "attach", *data]) == 2
    assert 'pip install ".[mujoco]"' in capsys.readouterr().err


def test_mujoco_and_fcl_agree_on_the_demo_arm():
    problem = demo.shelf_problem()
    states = problem.space.sample(300, np.random.default_rng(0)).tolist()
    checkers = (kind(problem.robot, problem.scene) for kind in (FclArm, MujocoArm))
    by_fcl, by_mujoco = ([*map(checker.is_valid, states)] for checker in checkers)
    assert 0.1 < np.mean(by_fcl) < 0.95
    assert by_mujoco == by_fcl


@pytest.mark.parametrize("scene", SCENES)
def test_the_judge_refuses_the_direct_motion_across_a_scene(scene):
    (query,) = body_queries(scene, 1).values()
    assert query.judge(query.ends[:1]) == (True, 1)
    assert not query.judge(query.ends)[0]


def test_the_cheap_shortcutter_starts_from_the_stock_solution():
    (query,) = body_queries("clutter", 1).values()
    full, cheap = script_runs.run_stock(query, 30.0, 0)
    assert cheap.solve_checks == full.solve_checks
    assert 0 < cheap.simplify_checks < full.simplify_checks


@pytest.mark.parametrize("planner", ["RRTstar", "BITstar"])
def test_an_attached_optimal_planner_reaches_the_cost_of_stock(planner):
    (query,) = body_queries("polygons", 1).values()
    stock = script_runs.run_stock_optimal(query, planner, 1500, 30.0, 0)
    attached = script_runs.run_attached_optimal(query, planner, 10**6, stock.length, 30.0, 0)
    assert (stock.solved, attached.solved, attached.invalid) == (True, True, False)
    assert attached.length <= stock.length + 1e-6


def test_gains_are_ratios_of_the_rows_figures():
    stock, cheap = ScriptRun(300, 3.0, 900, 9.0, True, length=2.0), ScriptRun(300, 3.0, 100, 1.0)
    attached = ScriptRun(200, 2.0, solved=True, length=2.1)
    tables = script_runs.comparison({STOCK: [stock], CHEAP: [cheap], "attached": [attached]})
    checks = tables["checks"]["variants"]["attached"]
    assert (checks["gain_median"], checks["gain_on_cheap"], checks["gain_on_solving"]) == (
        6,
        2,
        1.5,
    )
    assert tables["paths"]["variants"]["attached"]["length_to_stock"] == 1.05


def test_the_demo_has_a_valid_path_before_and_after(capsys):
    assert main(["demo", "script", "--runs", "1", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["planners"]
    assert [rows[name]["valid_paths"] for name in ("before", "after")] == [1, 1]
