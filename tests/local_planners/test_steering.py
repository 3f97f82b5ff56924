"""The learned local planners: their labels, inputs, training and files."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from ompl import base as ob

import mlsbmp
from mlsbmp import InputError, ModelError, Problem, Vehicle, plan
from mlsbmp.cli.main import main
from mlsbmp.dynamics import Boxes, built_in, catalogue
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.local_planners.steering.networks import PolicyNet
from mlsbmp.local_planners.steering.ranges import RAYS, outline
from mlsbmp.local_planners.trajopt.optimal_control import KNOTS, SUBSTEPS, OptimalControl
from mlsbmp.models.file import ModelFile
from mlsbmp.models.network import perceptron
from mlsbmp.training.recipes.policy import reinforcement
from mlsbmp.training.recipes.policy.arena import Arena
from mlsbmp.training.vehicle_source import VehicleSource
from yards import AREA, in_the_open, shipped


def unicycle(x, u):
    return u[0] * math.cos(x[2]), u[0] * math.sin(x[2]), u[1]


def solver_for(name):
    return OptimalControl(vehicle := built_in(name), DynamicsSignature.of(vehicle, AREA))


@pytest.mark.parametrize("name", ["car1_v0", "quad2d_v0"])
def test_the_optimisers_derivatives_against_finite_differences(name):
    solver, rng = solver_for(name), np.random.default_rng(0)
    start = np.zeros(built_in(name).dimension)
    z = np.append(rng.uniform(0, 0.1, solver.size - 1), 1)
    solver.states(start, z, True)
    slopes = solver._slopes.copy()
    for k, nudge in enumerate(1e-6 * np.eye(solver.size)):
        change = solver.states(start, z + nudge).copy() - solver.states(start, z - nudge)
        assert slopes[:, k] == pytest.approx(change[SUBSTEPS::SUBSTEPS].ravel() / 2e-6, abs=1e-4)


def test_the_optimiser_finds_a_known_optimum():
    # 6 cm from rest to rest at 2 m/s^2, which stays below the speed limit.
    solver, guess = solver_for("integrator2_2d_v0"), np.append(np.zeros(2 * KNOTS), 0.2)
    found = solver.solve(np.zeros(4), np.array([0.06, 0, 0, 0]), guess)
    assert found[-1] * solver.unit == pytest.approx(2 * math.sqrt(0.06 / 2), rel=0.25)
    found = solver.solve(np.zeros(4), np.array([2.0, 0, 0, 0]), guess)
    assert found[-1] * solver.unit == pytest.approx(4.25, rel=0.04)
    assert solver.solve(np.zeros(4), np.array([100.0, 0, 0, 0]), guess) is None


def test_the_learned_cost_is_directed_and_near_that_of_dubins_curves():
    # At 0.5 m/s it turns on 1 m, and at 0.25 m/s on 0.5 m. Its optimum lies between the two cars'.
    model, rng = shipped("unicycle1_v1"), np.random.default_rng(0)
    ends = rng.uniform((-1, -1, -3), (1, 1, 3), (2, 200, 3))
    lengths = []
    for radius in (0.5, 1.0):
        space = ob.DubinsStateSpace(radius)
        a, b = space.allocState(), space.allocState()
        for first, last in zip(*ends.tolist(), strict=True):
            for state, (x, y, yaw) in ((a, first), (b, last)):
                state.setXY(x, y)
                state.setYaw(yaw)
            lengths.append(space.distance(a, b))
    (tight, wide), said = np.reshape(lengths, (2, -1)), model.duration(*ends)
    assert (
        np.mean((said > 0.9 * tight / 0.5) & (said < 1.1 * np.minimum(wide / 0.5, tight / 0.25)))
        > 0.9
    )
    there, back = model.duration([(0, 0, 0), (1, 0, 0)], [(1, 0, 0), (0, 0, 0)])
    assert (there, back > 10) == (pytest.approx(2, rel=0.1), True)


@pytest.mark.parametrize("name", catalogue.NAMED)
def test_every_built_in_vehicle_has_its_own_controller(name):
    assert f"--model {name} " in shipped(name).command


@given(st.integers(0, 2**32), st.floats(-50, 50), st.floats(-7, 7))
def test_compiled_inference_agrees_with_numpy_anywhere_in_the_plane(seed, shift, turn):
    model, rng = shipped("car1_v0"), np.random.default_rng(seed)
    ends = rng.uniform(-1, 1, (2, 5, 4))
    seconds = perceptron(model.arrays, "time", model.described(np.hstack(ends)))[:, 0]
    moved = (ends[..., :2] @ [1, 1j]) * np.exp(1j * turn) + shift
    others = np.dstack([moved.real, moved.imag, ends[..., 2:] + turn])
    unit = model.signature.steering_radius / model.signature.speed
    assert model.duration(*others) == pytest.approx(seconds.clip(0) * unit, abs=1e-2)


@pytest.mark.parametrize("on_map", [False, True])
def test_ranges_against_shapely(on_map):
    class Listener:
        senses, heard = True, []

        def control(self, states, targets, ranges):
            self.heard.append((states[0], ranges[0]))
            return [(0.5, 0.3)]

    centres = np.array([(1.5, 2.5), (4.5, 3.5), (2.5, 1.5), (3.5, 4.5)]) + 2
    solid = shapely.union_all(shapely.box(*(centres - 0.5).T, *(centres + 0.5).T))
    scene, (x, y) = Boxes([(0, 10), (0, 10)], centres, np.ones((4, 2))), np.indices((100, 100)) / 10
    if on_map:  # Turned by a quarter.
        cells = shapely.contains_xy(solid, 9.95 - x, y + 0.05)
        scene = mlsbmp.Map.from_array(occupied=cells, resolution=0.1, origin=(10, 0, math.pi / 2))
    problem = Problem.for_vehicle(vehicle := built_in("unicycle1_v0"), scene, (5, 5, 1), (9, 9, 0))
    plan(problem, "rl-rrt", 60, iterations=30, steering=Listener(), simplify=False)
    sight, hits = DynamicsSignature.of(vehicle, scene.bounds).steering_radius / 2, 0
    for state, ranges in Listener.heard[::7]:
        if np.abs(state[:2] - 5).max() < 5 - sight:
            turns = state[2] + 2 * np.pi * np.arange(RAYS) / RAYS
            tips = state[:2] + sight * np.column_stack([np.cos(turns), np.sin(turns)])
            inside = shapely.intersection(
                shapely.linestrings([(state[:2], tip) for tip in tips]), solid
            )
            true = np.nan_to_num(shapely.distance(shapely.Point(state[:2]), inside), nan=sight)
            assert ranges == pytest.approx(true, abs=1e-6)
            hits += np.sum(true < sight)
    assert hits > 30
    assert outline(vehicle)[::4] == pytest.approx([0.25, 0.125 * 2**0.5, 0.125, 0.125 * 2**0.5] * 2)


def test_the_policy_goes_round_what_it_sees():
    scene = Boxes(AREA, [(1.2, 0.05)], [(0.3, 0.6)])
    problem = Problem.for_vehicle(built_in("unicycle1_v0"), scene, (0, 0, 0), (2.4, 0, 0))
    states, arrived = mlsbmp.follow(problem, [(2.4, 0)])
    assert arrived
    assert np.abs(states[:, 1]).max() > 0.35
    assert not mlsbmp.follow(problem, [(2.4, 0, 0)], steering=shipped("unicycle1_v0"))[1]
    assert mlsbmp.follow(problem, [(2.4, 0)], 1)[0].tolist() != states.tolist()
    policy, walled = shipped("unicycle1_v0", PolicyNet), np.full((1, RAYS), 0.4)
    free, shut = (policy.duration([(0, 0, 0)], [(2, 0)], r)[0] for r in (walled + np.inf, walled))
    assert (free, shut > 2 * free) == (pytest.approx(4, abs=1), True)


def test_a_policy_allows_for_the_body_and_refuses_bad_ranges():
    small, large = (
        shipped(built_in("unicycle1_v0", size=s), PolicyNet) for s in ((0.5, 0.25), (0.9, 0.65))
    )
    given, ranges = ([(0, 0, 0)], [(1, 0.3)]), outline(built_in("unicycle1_v0"))[None] + 0.8
    larger = outline(built_in("unicycle1_v0", size=(0.9, 0.65)))[None] + 0.8
    assert large.duration(*given, larger) == pytest.approx(small.duration(*given, ranges))
    assert large.duration(*given, ranges) > small.duration(*given, ranges)
    for wrong in (-ranges, np.nan * ranges, ranges[:, 1:]):
        with pytest.raises(InputError, match="give infinity"):
            small.control(*given, wrong)


def test_a_model_knows_its_vehicle_by_its_equations():
    model, limits = shipped("unicycle1_v0"), [(-0.5, 0.5)] * 2
    assert shipped(Vehicle(unicycle, [None], limits, 0.05, radius=0.3)) is model
    others = {
        "4 and 2": built_in("car1_v0"),
        "control 0 is from -0.5 to 0.5, not -0.5 to 1": built_in("unicycle1_v0", max_vel=1),
        "other equations": Vehicle(lambda x, u: unicycle(x, u * (1, 0.9)), [None], limits, 0.1),
        "angles": Vehicle(unicycle, [(-4, 4)], limits, 0.1),
    }
    for reason, vehicle in others.items():
        with pytest.raises(ModelError, match=f"for another vehicle.*{reason}"):
            plan(in_the_open(vehicle), steering=model)
    with pytest.raises(ModelError, match="other equations"):
        plan(in_the_open(built_in("car1_v0", l=0.3)), steering=shipped("car1_v0"))
    with pytest.raises(InputError, match="mlsbmp train steering"):
        plan(in_the_open(others["angles"]), "rogue")
    with pytest.raises(ModelError, match="a policy is for rl-rrt"):
        plan(
            in_the_open("unicycle1_v0"), "kino-rrtstar", steering=shipped("unicycle1_v0", PolicyNet)
        )


def test_symmetries_are_found_by_trying():
    def drifting(x, u):
        return np.add(unicycle(x, u), (0.1, 0, 0))

    def whirling(x, u):
        return np.add(unicycle(x, u), (0.01 * x[1], 0, 0))

    signatures = [
        DynamicsSignature.of(Vehicle(f, [None], [(-1, 1)] * 2, 0.1), AREA)
        for f in (unicycle, drifting, whirling)
    ]
    assert [(c.heading, c.anywhere) for c in signatures] == [(2, True), (-1, True), (2, False)]
    assert DynamicsSignature.of(built_in("quad2d_v0"), AREA).heading == -1


@pytest.mark.parametrize("answer", [(0, math.nan, 0), (0, 0)])
def test_bad_dynamics_are_refused_before_training(answer):
    for method in ("steering", "policy"):
        with pytest.raises(InputError, match="must return 3 finite numbers"):
            mlsbmp.train(method, Vehicle(lambda x, u: answer, [None], [(-1, 1)], 0.1))


def test_training_a_controller_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fast.yaml").write_text("dynamics: unicycle1\nmax_vel: 1.0\n")
    command = "train steering --model fast.yaml --out fast.safetensors --scenes 200 --steps 1200"
    assert main([*command.split(), "--workers", "1"]) == 0
    model = mlsbmp.load_model("fast.safetensors")
    assert model.report["median_gap"] < 0.2
    assert model.duration([(0, 0, 0)], [(3, 0, 0)]) == pytest.approx(3, rel=0.2)
    query = ["plan", "--map", str(mlsbmp.demo.OFFICE), "--start", "0,0,0", "--goal", "0,5,0"]
    query += ["--weights", "fast.safetensors", "--no-simplify", "--time-limit", "60", "--model"]
    assert (main([*query, "fast.yaml"]), main([*query, "unicycle1_v0"])) == (0, 2)
    assert "for another vehicle" in capsys.readouterr().err
    for wrong in (
        "steering --out x",
        "cost-to-go --model car1_v0 --out x",
        "steering --model fast.yaml --out fast.yaml",
    ):
        assert main(["train", *wrong.split()]) == 2


def test_a_policy_learns_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(reinforcement, "_STAGE", 50_000)
    monkeypatch.setattr(reinforcement, "_MAPS", 4)
    settings = {"experience": 100_000, "steps": 20, "scenes": 2, "workers": 1}
    whole, stages = mlsbmp.train("policy", "integrator2_2d_v0", **settings), []

    def interrupted(*arguments):
        stages.append(arguments)
        if len(stages) == 2:
            raise KeyboardInterrupt
        return Arena(*arguments)

    monkeypatch.setattr(reinforcement, "Arena", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mlsbmp.train("policy", "integrator2_2d_v0", checkpoint=tmp_path, **settings)
    resumed = mlsbmp.train("policy", "integrator2_2d_v0", checkpoint=tmp_path, **settings)
    assert (len(stages), resumed.fingerprint) == (3, whole.fingerprint)
    east, west = whole.control(np.zeros((2, 4)), [(2, 0), (-2, 0)], np.full((2, RAYS), 9))[:, 0]
    assert east > 0 > west


def test_the_arena_ends_a_run_that_crashes_with_a_penalty():
    arena = Arena(VehicleSource("car1_v0"), np.random.default_rng(0), 2, 16)
    env, episodes = reinforcement.PointToPoint(arena), 0
    env.reset()
    for _ in range(130):
        inputs, rewards, ended, infos = env.step(np.tile([1.0, 0.0], (16, 1)))
        assert all(row in env.observation_space for row in inputs)
        assert ((rewards < -3) == ended & [not info for info in infos]).all()
        episodes += ended.sum()
    assert episodes >= 16


@pytest.mark.parametrize("damage", ["control1", "time0_bias", "vehicle", "modes"])
def test_a_model_with_the_wrong_parts_is_refused(tmp_path, damage):
    model = shipped("unicycle2_v0")
    arrays, details = dict(model.arrays), dict(model.details)
    if damage in arrays:
        arrays[damage] = arrays[damage][:-1]
    else:
        details[damage] = 7 if damage == "modes" else details[damage] | {"heading": 40}
    ModelFile(model.name, model.inputs, "", arrays, details).save(tmp_path / "model")
    with pytest.raises(ModelError, match="not a whole steering"):
        mlsbmp.load_model(tmp_path / "model")
