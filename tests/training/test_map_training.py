"""The recipes of the map models and of the cost-to-go."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import mlsbmp
from mlsbmp import InputError, ModelError, demo, plan
from mlsbmp.cli.main import main
from mlsbmp.heuristics import MapCostNet
from mlsbmp.models.file import ModelFile
from mlsbmp.models.shipped import FOLDER, shipped
from mlsbmp.samplers import PathNet
from mlsbmp.training.recipes.neural_rrtstar import PathRecipe, logits
from scripts import Script
from walls import assert_valid, walled


def test_the_shipped_graph_is_the_shipped_weights():
    net, scene = PathNet.shipped(), PathRecipe(None).scene(np.random.default_rng(0), None)
    inputs = scene["inputs"] / np.float32(255)
    weights = {name: torch.tensor(array) for name, array in net.arrays.items()}
    assert net.predict(inputs) == pytest.approx(
        logits(weights, torch.tensor(inputs)).sigmoid().numpy(), abs=1e-4
    )


def test_shipped_models_are_small_and_say_how_they_were_made():
    for file in (files := sorted(FOLDER.iterdir())):
        assert file.stat().st_size < 3e6
        model = mlsbmp.load_model(file)
        assert model.command.startswith(f"mlsbmp train {model.name} ")
        assert f"{file.name} " in model.command
    assert 0 < sum(file.stat().st_size for file in files) < 25e6


@pytest.mark.parametrize(
    ("method", "planner"), [("neural-rrtstar",) * 2, ("map-cost-to-go", "learned-informed-rrtstar")]
)
def test_fine_tuning_on_a_users_map(method, planner, tmp_path, capsys):
    out, where = tmp_path / "own.safetensors", ["--map", str(demo.OFFICE)]
    assert (
        main(
            [
                "train",
                method,
                *where,
                "--out",
                str(out),
                "--steps",
                "30",
                "--scenes",
                "12",
                "--workers",
                "1",
            ]
        )
        == 0
    )
    model, before = mlsbmp.load_model(out), shipped(method).arrays
    changes = [np.abs(a - before[name]).max() for name, a in model.arrays.items() if name != "onnx"]
    assert 0 < max(changes) < 0.1
    assert "shipped" in capsys.readouterr().out
    ends = ["--start", "0,0", "--goal", "28,-0.2", "--target-cost", "55"]
    assert main(["plan", *where, *ends, "--planner", planner, "--weights", str(out)]) == 0


def test_the_map_cost_is_learned_from_nothing():
    report = mlsbmp.train("map-cost-to-go", steps=400, scenes=100).report
    assert report["error"] < 0.9 * report["error_without_learning"]


def test_a_cost_to_go_from_a_black_box(tmp_path):
    script = Script()
    mlsbmp.train(
        "cost-to-go", script.setup, steps=700, scenes=24, out=(file := tmp_path / "m.safetensors")
    )
    model, goal = mlsbmp.load_model(file), np.array([0.8, 0.2, 0.5])
    behind, in_sight, in_wall, home = model.estimate(
        np.array([[0.2, 0.2, 0.5], [0.8, 0.6, 0.5], [0.5, 0.3, 0.5], goal]), goal
    )
    assert behind == pytest.approx(2 * np.hypot(0.25, 0.5) + 0.1, rel=0.2)
    assert (in_sight, in_wall, home) == (pytest.approx(0.4, abs=0.08), np.inf, 0)
    with pytest.raises(ModelError, match="made for a space"):
        plan(walled(), "learned-informed-rrtstar", cost_to_go=model)


def test_a_cost_to_go_for_a_car():
    problem = walled(car="reeds-shepp", turning_radius=3)
    model = mlsbmp.train("cost-to-go", problem, steps=50, scenes=4, workers=1)
    assert_valid(
        plan(problem, "learned-informed-rrtstar", 60, target_cost=np.inf, cost_to_go=model), problem
    )


@pytest.mark.parametrize(
    ("method", "source", "words"),
    [
        ("neural-rrtstar", [], "empty"),
        ("neural-rrtstar", 3, "must be maps"),
        ("map-cost-to-go", mlsbmp.Map.from_array(free=[[1]]), "too little"),
        ("cost-to-go", None, "SimpleSetup"),
        ("cost-to-go", mlsbmp.Cell(lambda q: True, [[0, 1]]), "OMPL's own checker"),
    ],
)
def test_bad_sources_are_refused(method, source, words):
    with pytest.raises(InputError, match=words):
        mlsbmp.train(method, source, steps=1, scenes=4, workers=1)


def test_a_model_with_a_wrong_part_is_refused(tmp_path):
    path, cost = shipped(PathNet.name), shipped(MapCostNet.name)
    for file, words in (
        (replace(path, arrays={"onnx": path.arrays["onnx"][:999]}), "ONNX graph"),
        (replace(path, arrays={}), "not a whole"),
        (replace(path, fits="other"), "has the layout"),
        (replace(cost, arrays={"layer0": np.zeros((2, 2))}), "not a whole"),
        (replace(cost, arrays={}), "not a whole"),
    ):
        ModelFile.save(file, tmp_path / "m")
        with pytest.raises(ModelError, match=words):
            mlsbmp.load_model(tmp_path / "m")


def test_planning_on_a_map_needs_no_torch():
    code = "import sys, mlsbmp.demo; assert mlsbmp.plan(mlsbmp.demo.office_problem())"
    code += "; assert not {'torch', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
