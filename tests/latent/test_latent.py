"""Planning in a latent space, judged by an independent replay."""

import json
import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import mlsbmp
from mlsbmp import InputError, ModelError, Problem, System, plan, planners
from mlsbmp.cli.main import main
from mlsbmp.demo import random_problem
from mlsbmp.dynamics.snake import LINK
from mlsbmp.latent import LatentModel, networks
from mlsbmp.latent.tree import slopes
from mlsbmp.latent.trust import Trust
from mlsbmp.models.file import ModelFile
from mlsbmp.testing.vehicle_judge import controls_fault, replay

NAMES = "pictures", "snake"


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_snake_against_numpy(seed):
    problem = random_problem("snake", seed)
    controls = np.random.default_rng(seed).uniform(-1, 1, (4, 8)).repeat(5, axis=0)
    states, _ = problem.replay(controls)
    assert states == pytest.approx(replay(problem, controls)[: len(states)], abs=1e-9)
    points = np.roll(states[-1, :26].view(complex), 6)
    assert np.abs(np.diff(points)) == pytest.approx(LINK, rel=0.15)


@pytest.mark.parametrize("name", NAMES)
def test_it_arrives_on_its_own(name):
    problems = [random_problem(name, seed) for seed in range(8)]
    results = [plan(query, None, 60, iterations=40_000, fallback=False) for query in problems]
    solved = [(p, r) for p, r in zip(problems, results, strict=True) if r]
    assert len(solved) >= 6
    for problem, result in solved:
        assert not controls_fault(problem, result.controls)
        assert controls_fault(problem, result.controls[:-1])
        assert result.stats.fallbacks == 0
    again = plan(solved[0][0], "l2rrt", 60, iterations=40_000, fallback=False)
    assert again.controls.tolist() == solved[0][1].controls.tolist()


def test_from_pictures_it_needs_nothing_else():
    """The same pictures, of a system whose state is scrambled."""
    problem, mix = random_problem("pictures", 1), np.array([[3.0, 1], [-1, 2], [0.5, 0.5]])
    validator, unmix, disc = problem.validator(), np.linalg.pinv(mix), problem.robot
    system = System(
        lambda x, u: x + 0.2 * mix @ u,
        [(-99, 99)] * 3,
        [(-1, 1)] * 2,
        0.2,
        is_free=lambda x: validator.allows((unmix @ x).tolist()),
        observe=lambda x: disc.observe(unmix @ x),
        scene=disc.scene,
    )
    hidden = Problem.for_system(system, mix @ problem.start, mix @ problem.goal, 0.5)
    result = plan(hidden, None, 60, latent=LatentModel.shipped("pictures"), fallback=False)
    assert np.linalg.norm(unmix @ result.path[-1] - problem.goal) < 0.25


def spoiled(model, how):
    rng, arrays = np.random.default_rng(0), dict(model.arrays)
    for name, array in model.arrays.items():
        if how == "untrained" and name.startswith(
            ("encoder", "dynamics", "linear", "judge", "look")
        ):
            arrays[name] = rng.normal(0, 0.3, array.shape).astype(np.float32)
        elif how == "nan" and name.startswith(("encoder", "dynamics", "judge")):
            arrays[name] = np.nan * array
    if how in ("inverted", "all free"):
        arrays["judge2"] = -arrays["judge2"] * (how == "inverted")
        arrays["judge2_bias"] = -arrays["judge2_bias"] if how == "inverted" else np.float32([9])
    return LatentModel(arrays, model.details, "")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", ["untrained", "nan", "inverted", "all free"])
@pytest.mark.parametrize("name", NAMES)
def test_a_bad_model_costs_only_time(name, how):
    problem, model = random_problem(name, 2), spoiled(LatentModel.shipped(name), how)
    result = plan(problem, "l2rrt", 120, latent=model)
    assert not controls_fault(problem, result.controls)
    assert result.stats.fallbacks == 1 or how == "all free"
    alone = plan(problem, "l2rrt", 120, latent=model, fallback=False, iterations=2000)
    assert alone.stats.fallbacks == 0
    assert not alone or not controls_fault(problem, alone.controls)


def test_feedback_overcomes_dynamics_that_are_wrong():
    model, problem = LatentModel.shipped("pictures"), random_problem("pictures", 1)
    askew = model.arrays["linear"] + np.float32([[0, 0], [0, 0], [0.2, 0.15], [-0.15, 0.2]])
    result = plan(
        problem,
        None,
        60,
        latent=LatentModel({**model.arrays, "linear": askew}, model.details, ""),
        fallback=False,
    )
    assert not controls_fault(problem, result.controls)


def test_the_threshold_is_honoured():
    problem, model = random_problem("snake", 1), LatentModel.shipped("snake")
    view = model.in_scene(problem.robot.scene)
    for threshold in (0.6, 0.99):
        codes = plan(
            problem, None, 60, confidence=threshold, fallback=False, iterations=40_000
        ).route.astype(np.float32)
        assert view.confidence(codes[:-1], codes[1:])[10:].min() > threshold - 1e-3
    never = plan(problem, None, 60, confidence=1, fallback=False, iterations=300)
    assert (never.status, never.stats.iterations) == ("timeout", 300)
    assert "no way at the confidence 1" in never.message
    assert model.report["false_free"] < 0.052
    with pytest.raises(InputError, match="confidence"):
        plan(problem, confidence=90)


def test_a_crash_is_not_repeated():
    problem = random_problem("pictures", 1)
    view = LatentModel.shipped("pictures").in_scene(problem.robot.scene)
    runs = view.rolled(np.zeros((1, 2), np.float32), np.ones((6, 1, 2), np.float32))
    trust = Trust(view, 0)
    wanted, escaping = np.array([9]), np.array([False])
    assert trust.steps(runs, wanted, escaping) == [6]
    trust.distrust(runs[4, 0])
    assert trust.steps(runs, wanted, escaping) == [3]


@pytest.mark.parametrize("name", NAMES)
def test_compiled_code_agrees_with_torch_and_its_derivatives(name):
    model, problem = LatentModel.shipped(name), random_problem(name)
    view = model.in_scene(problem.robot.scene)
    weights = {k: torch.tensor(a) for k, a in model.arrays.items()}
    codes, rest = view.targets[:20], torch.zeros((20, view.width))
    nexts = networks.advance(torch, weights, given := torch.tensor(codes), rest)
    logits = networks.free_logit(
        torch,
        weights,
        given,
        nexts,
        torch.tensor(networks.layered(view._scene)),
        torch.zeros((20, 1), dtype=int),
    )
    assert view.advance(codes, rest.numpy()) == pytest.approx(nexts.numpy(), abs=1e-5)
    assert view.logits(codes, nexts.numpy()) == pytest.approx(logits.numpy(), abs=1e-3)
    true = torch.func.jacrev(lambda z, u: networks.advance(torch, weights, z, u), (0, 1))(
        given[:1], rest[:1]
    )
    for found, wanted in zip(slopes(view, codes[:1]), true, strict=True):
        assert found[0] == pytest.approx(wanted[0, :, 0].numpy(), abs=0.03)
    seen = problem.robot.observe(problem.start).astype(float)
    error = np.abs(view.decode(view.encode([seen]))[0] - seen)
    assert (error.mean() < 2) if name == "pictures" else (error[:26].max() < 0.15)


def test_looking_up_a_picture_against_scipy():
    rng = np.random.default_rng(0)
    pictures, points = rng.random((2, 6, 9, 1)), rng.uniform(-1.2, 1.2, (2, 30, 2))
    found = networks._looked_up(np, pictures, np.array([[1], [0]]), points)[0]
    at = (points[0, :, ::-1].T + 1) * [[3], [4.5]] - 0.5
    assert found == pytest.approx(
        ndimage.map_coordinates(pictures[1, ..., 0], at, order=1, mode="nearest"), abs=2e-3
    )


def test_what_does_not_fit_is_refused(tmp_path):
    snake, model = random_problem("snake"), LatentModel.shipped("pictures")
    with pytest.raises(ModelError, match=r"another system.*\(32, 32\), not \(52,\)"):
        plan(snake, latent=model)

    def problem(step=lambda x, u: x + u, limit=1, **parts):
        parts = {"observe": lambda x: 255 * np.eye(32), "scene": np.zeros((32, 32))} | parts
        system = System(
            step, [(0, 9)] * 2, [(-limit, limit)] * 2, 1, is_free=lambda x: True, **parts
        )
        return Problem.for_system(system, (1, 1), (8, 8), 0.5)

    wrong = {
        "controls in": problem(limit=5),
        "from 0 to 1, is on another scale": problem(observe=lambda x: np.eye(32)),
        "picture is on another scale": problem(scene=255 * np.eye(32)),
        "trained with a scene": problem(scene=None),
        "observation holds NaN": problem(observe=lambda x: np.full((32, 32), np.nan)),
        "must return 2 finite numbers": problem(lambda x, u: [0]),
    }
    for reason, other in wrong.items():
        with pytest.raises(mlsbmp.Error, match=reason):
            plan(other, latent=model)
    for reason, options in (
        ("train l2rrt", {"planner": "l2rrt"}),
        ("use l2rrt", {"planner": "rogue"}),
        ("margin", {"margin": 0.1}),
    ):
        with pytest.raises(InputError, match=reason):
            plan(problem(), **options)
    assert plan(problem(), time_limit=60)
    arrays = {name: array for name, array in model.arrays.items() if name != "judge0"}
    ModelFile(model.name, model.inputs, "", arrays, model.details).save(tmp_path / "model")
    with pytest.raises(ModelError, match="not a whole l2rrt"):
        mlsbmp.load_model(tmp_path / "model")


@pytest.mark.parametrize("optimised", [False, True])
def test_a_slow_simulator_is_not_stepped_on_after_the_limit(optimised):
    def step(x, u):
        calls.append(0)
        time.sleep(0.3 * (len(calls) == late))
        return u if optimised else x + 0.1 * u

    system = System(step, [(0, 4)] * 2, [(-1, 1)] * 2, 0.1, is_free=lambda x: True)
    vehicle = mlsbmp.Vehicle(step, [], [(-1, 1)] * 2, 0.1) if optimised else system
    problem = Problem.for_vehicle(vehicle, system.obstacles, (1, 1), (3, 3), 1e-4)
    for late in (3, 100, 700):
        calls = []
        plan(problem, "kino-rrt", 0.2)
        assert len(calls) <= late + 6


@pytest.mark.parametrize("name", NAMES)
def test_in_ompl(name):
    setup = mlsbmp.bridge.simple_setup(problem := random_problem(name, 1))
    setup.setPlanner(planner := planners.L2RRT(setup.getSpaceInformation(), fallback=False, seed=0))
    setup.solve(60.0)
    path, width = setup.getSolutionPath(), len(problem.robot.control_bounds)
    controls = [
        [path.getControl(k)[i] for i in range(width)] for k in range(path.getControlCount())
    ]
    assert not controls_fault(problem, np.array(controls))
    assert planner.stats.proxy_checks > 0


def test_the_demo_and_the_benchmark(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "latent", "--runs", "1"]) == 0
    assert Image.open("demo_snake.png").size == Image.open("demo_pictures.png").size
    capsys.readouterr()
    options = "--system pictures --scenes 3 --swept 1 --time-limit 0.5 --plot t.png --json"
    assert main(["bench", "latent", *options.split()]) == 0
    figures = json.loads(capsys.readouterr().out)["pictures"]
    assert [row["rejected"] for row in figures["variants"].values()] == [0] * 4
    passed = [row["false_free"] for row in figures["thresholds"].values()]
    assert 1 == passed[0] > passed[-1]
    assert Image.open("t.png").width > 100
