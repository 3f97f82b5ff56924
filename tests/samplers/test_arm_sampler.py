import itertools
import math
import pickle

import numpy as np
import pytest
from ompl import geometric as og

import mlsbmp
from mlsbmp import HardProblems, InputError, ModelError, Problem, Scene, bridge, demo, plan
from mlsbmp.bench.suites.tails import baxter_in
from mlsbmp.bridge.stock import box_setup
from mlsbmp.cli.main import main
from mlsbmp.collision import ArmProxy
from mlsbmp.experiments import hard_arms
from mlsbmp.models.file import ModelFile
from mlsbmp.planners import ClearanceRRT, InformedRRTstar
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.links import Link
from mlsbmp.samplers import ArmSampler
from mlsbmp.samplers.arm.kernels import AHEAD, MODES, WAYPOINTS, describe_all
from mlsbmp.samplers.arm.network import without_scene
from mlsbmp.samplers.arm.sampler import in_scene
from mlsbmp.testing import scaled
from mlsbmp.training.recipes.arm_sampler.examples import centred
from mlsbmp.training.variations import varied
from reference import Reference


@pytest.fixture(scope="module")
def cages(shelf):
    source, rng = HardProblems(shelf.robot, ["cage"]), np.random.default_rng(1)
    return [
        problem
        for problem in (source.draw(rng) for _ in range(12))
        if plan(problem, iterations=4000)
    ]


@pytest.fixture(scope="module")
def hard(cages):
    return max(cages, key=lambda problem: plan(problem, simplify=False).stats.iterations)


@pytest.fixture(scope="module")
def model(hard):
    return mlsbmp.train("arm-sampler", [hard], steps=600, scenes=32, workers=1)


def test_a_links_pose_and_jacobian_are_those_of_yourdfpy(tree, tree_urdf):
    reference, rng = Reference(tree_urdf, tree, Scene()), np.random.default_rng(0)
    q = rng.uniform(*tree.bounds.T)
    for name, wanted in reference.link_poses(q).items():
        pose, rates = Link.named(tree, name, np.eye(4)).placing()(q)
        assert pose == pytest.approx(wanted, abs=1e-6)
        for k, step in enumerate(1e-6 * np.eye(len(q))):
            change = (reference.link_poses(q + step)[name] - wanted) / 1e-6
            spin = change[:3, :3] @ wanted[:3, :3].T
            assert rates[k] == pytest.approx(
                [*change[:3, 3], *spin[[2, 0, 1], [1, 2, 0]]], abs=1e-4
            )


def test_a_hand_reaches_a_pose_within_the_limits_or_says_that_it_cannot(shelf):
    robot, rng = shelf.robot, np.random.default_rng(0)
    hand, wanted = Link.named(robot, "hand", np.eye(4)), robot.link_poses(shelf.goal)["hand"]
    tries = [hand.reaching(wanted, q, robot.bounds) for q in shelf.space.sample(30, rng)]
    found = [q for q in tries if q is not None]
    assert len(found) > 5
    for q in found:
        assert robot.link_poses(q)["hand"] == pytest.approx(wanted, abs=1e-4)
        assert (robot.bounds[:, 0] <= q).all() and (q <= robot.bounds[:, 1]).all()
    wanted[0, 3] += 5
    assert hand.reaching(wanted, shelf.goal, robot.bounds) is None


def test_fingers_are_no_limbs():
    (limb,) = limbs_of(mlsbmp.Robot.from_urdf(demo.URDF, demo.SRDF))
    assert limb.frames == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("family", ["cage", "cubbies", "windows"])
def test_generated_problems_and_their_variations_have_free_ends(shelf, family):
    source = HardProblems(shelf.robot, [family])
    problem, again = (source.draw(3) for _ in range(2))
    other = varied(problem, np.random.default_rng(0))
    assert problem.goal.tolist() == again.goal.tolist() != other.goal.tolist()
    assert Reference(demo.URDF, shelf.robot, problem.scene).path_touches(
        [problem.start, problem.goal]
    )
    for case in (problem, other):
        assert not any(
            map(
                Reference(demo.URDF, case.robot, case.scene).touches,
                (case.start, case.goal),
            )
        )


def test_both_of_baxters_arms_reach_in_and_each_has_a_network(data):
    robot = baxter_in(data)
    problem = HardProblems(robot, ["cubbies"]).draw(np.random.default_rng(0))
    poses, front = robot.link_poses(problem.goal), problem.scene.bodies[1].pose[0, 3] - 0.1
    assert min(poses[f"{side}_gripper"][0, 3] for side in ("left", "right")) > front - 0.1
    assert without_scene(robot).limb_count == 2


def test_a_feeler_measures_the_distance_to_a_floor(shelf):
    robot, q = shelf.robot, shelf.start[None]
    (limb,), blind = limbs_of(robot), without_scene(robot)
    tip = Link.on(robot, limb.frames[-1], limb.hand).at(shelf.start)[:3, 3]
    floor = Scene().add_box("floor", (9, 9, 1), (0, 0, tip[2] - 0.55))
    describe_all(
        in_scene(blind, mlsbmp.Problem.for_arm(robot, floor, q[0], q[0])),
        0,
        q,
        q,
        out := np.empty((1, blind.limbs[0].inputs), "f4"),
    )
    assert out[0, 5 * 16] == pytest.approx(2 - 2 * 0.05 / (0.1 * robot.skeleton.span), abs=1e-3)


def test_labels_keep_more_room_than_the_shortened_path(hard):
    path, proxy = plan(hard).path, ArmProxy(hard.robot, hard.scene)
    dense = np.concatenate([np.linspace(a, b, 20) for a, b in itertools.pairwise(path)])
    points = centred(path, proxy, 1.0)
    assert points[[0, -1]].tolist() == path[[0, -1]].tolist()
    assert np.quantile(proxy.from_obstacles(points), 0.2) > np.quantile(
        proxy.from_obstacles(dense), 0.2
    )


def test_the_compiled_model_reads_its_outputs_as_training_lays_them_out(hard, model):
    """One certain mode, with no spread, that turns the third joint by a unit for each unit."""
    from mlsbmp.training.recipes.arm_sampler.recipe import _modes

    variant = scaled(model, 0)
    bias = variant.arrays["limb0_2_bias"]
    logits, _, means = _modes(
        {"limb0_0": np.zeros((1, len(bias))), "limb0_0_bias": np.arange(len(bias))},
        np.zeros((1, 1)),
        0,
        7,
    )
    bias[logits.astype(int)[0, 2]], bias[means.astype(int)[0, 2, :, 2]] = 50, 1
    bias.reshape(MODES, -1)[:, 1 : 1 + WAYPOINTS] = -30
    sampler, rng = ArmSampler(hard, variant), np.random.default_rng(0)
    way, unit = (
        sampler.extend_toward(np.zeros(7), hard.goal, 0, rng)[0],
        without_scene(hard.robot).unit,
    )
    assert way[:3] == pytest.approx(np.outer(AHEAD[:3], np.eye(7)[2]) * unit, abs=1e-5)


def test_it_needs_fewer_samples_in_scenes_that_it_has_not_seen(hard, model):
    alone = {"simplify": False, "parameters": {"guided": False}}
    problems = [varied(hard, np.random.default_rng([77, k]), anew=0) for k in range(20)]
    plain, learned, ignorant = (
        [plan(problem, iterations=30_000, sampler=sampler, **alone) for problem in problems]
        for sampler in (None, model, scaled(model, 0))
    )
    samples = [
        np.median([result.stats.iterations for result in row]) for row in (plain, learned, ignorant)
    ]
    assert 2 * samples[1] < min(samples[0], samples[2])
    for problem, result in zip(problems[:3], learned, strict=False):
        assert result.stats.learned_samples
        assert not Reference(demo.URDF, problem.robot, problem.scene).path_touches(result.path)


class Binds:
    def __init__(self, model):
        self._model = model

    def bind(self, problem):
        return self._model.bind(problem)


class Forwards:
    def __init__(self, sampler):
        self._sampler = sampler

    def __getattr__(self, name):
        return getattr(self._sampler, name)


class InPython:
    """Has the public protocol and nothing else, so that each proposal passes through Python."""

    def __init__(self, sampler):
        self.sample, self.extend_toward = sampler.sample, sampler.extend_toward


def test_behind_a_wrapper_it_gives_the_same_path(hard, model):
    bare = plan(hard, sampler=model)
    assert bare.stats.learned_samples
    for wrapped in (Binds(model), Forwards(model), Forwards(ArmSampler(hard, model))):
        assert plan(hard, sampler=wrapped).path.tolist() == bare.path.tolist()


def test_through_the_public_protocol_it_needs_as_few_samples(hard, model):
    def typical(sampler):
        runs = (plan(hard, None, 60, seed, simplify=False, sampler=sampler) for seed in range(60))
        return np.exp(np.mean([np.log(run.stats.iterations) for run in runs]))

    assert typical(InPython(ArmSampler(hard, model))) == pytest.approx(typical(model), rel=0.25)


def test_an_easy_query_never_asks_the_model(shelf, model):
    scene = Scene().add_box("post", (0.1, 0.1, 1.0), (0.55, 0, 0.5))
    easy = Problem.for_arm(shelf.robot, scene, [-1, 0.8, 0, 1, 0, 0, 0], [1, 0.8, 0, 1, 0, 0, 0])
    result = plan(easy, sampler=model)
    assert result.stats.learned_samples == 0
    assert len(result.path) > 2
    assert result.path.tolist() == plan(easy, parameters={"guided": False}).path.tolist()


@pytest.mark.parametrize("factor", [0, -1, 1e6, math.nan])
@pytest.mark.parametrize("planner", ["clearance-rrt", "rrt-connect"])
def test_a_wrong_model_solves_all_with_three_times_the_samples(cages, model, planner, factor):
    wrong = scaled(model, factor)
    for problem in cages:
        plain = {"guided": False} if planner == "clearance-rrt" else {}
        needed = plan(problem, planner, 60, simplify=False, parameters=plain).stats.iterations
        result = plan(
            problem, planner, 60, iterations=3 * needed + 1, simplify=False, sampler=wrong
        )
        assert result.solved
        assert result.stats.iterations <= 3 * needed


def test_it_serves_optimal_and_stock_planners_and_attach(hard, model):
    for planner in ("neural-rrtstar", "ompl:RRTConnect"):
        result = plan(hard, planner, 60, target_cost=math.inf, sampler=model)
        assert (result.solved, result.stats.learned_samples > 0) == (True, True)
    for kind in (og.RRTConnect, ClearanceRRT):
        setup = bridge.simple_setup(hard)
        setup.setPlanner(kind(setup.getSpaceInformation()))
        attached = mlsbmp.attach(setup, sampler=model, seed=0)
        setup.solve(60.0)
        assert (setup.haveExactSolutionPath(), attached.stats.learned_samples > 0) == (True, True)
    setup = bridge.simple_setup(hard)
    setup.setPlanner(planner := InformedRRTstar(setup.getSpaceInformation(), sampler=model, seed=0))
    setup.solve(0.05)
    assert planner.stats.learned_samples


def test_behind_a_users_checker_it_needs_a_description_of_the_scene(hard, model):
    setup, validator = box_setup(hard.space.bounds, hard.start, hard.goal), hard.validator(0, bool)
    setup.setStateValidityChecker(lambda state: validator.state_fault(np.array(state[0:7])) is None)
    with pytest.raises(InputError, match="has to see the obstacles"):
        mlsbmp.attach(setup, sampler=model)
    attached = mlsbmp.attach(setup, sampler=ArmSampler(hard, model), seed=0)
    setup.solve(60.0)
    assert (setup.haveExactSolutionPath(), attached.stats.learned_samples > 0) == (True, True)


def test_its_file_gives_the_same_path_and_is_refused_for_another_robot(hard, model, tree, tmp_path):
    model.save(file := tmp_path / "model.safetensors")
    for twin in (mlsbmp.load_model(file), pickle.loads(pickle.dumps(ArmSampler(hard, model)))):
        assert plan(hard, sampler=twin).path.tolist() == plan(hard, sampler=model).path.tolist()
    with pytest.raises(ModelError, match="trained for the robot"):
        plan(Problem.for_arm(tree, Scene(), *tree.bounds.T), sampler=model)
    wrist = hard.robot.using(joints=["joint6", "joint7"])
    with pytest.raises(ModelError, match="not for"):
        plan(Problem.for_arm(wrist, Scene(), (0, 0), (0, 1)), sampler=model)
    with pytest.raises(ModelError, match="problems of an arm"):
        plan(demo.office_problem(), sampler=model)
    files = (
        "--robot",
        demo.URDF,
        "--srdf",
        demo.SRDF,
        "--scene",
        demo.SCENE,
        "--request",
        demo.REQUEST,
    )
    assert main(["plan", *map(str, files), "--weights", str(file)]) == 0
    whole = ModelFile.load(file)
    whole.arrays["limb0_2"] = whole.arrays["limb0_2"][:, :5]
    whole.save(file)
    with pytest.raises(ModelError, match="not a whole"):
        mlsbmp.load_model(file)


def test_sources_that_teach_nothing_are_refused(hard, cube):
    closed = Problem.for_arm(cube, Scene().add_box("wall", (0.1, 9, 1)), (-0.5, 0), (0.5, 0))
    for source, cause in (
        ([], "learns from arm problems"),
        (demo.office_problem(), "learns from arm problems"),
        ([(hard, [hard.start, hard.start])], "does not lead from its start to its goal"),
        ([(hard, [hard.start, hard.goal])], "its path is not free"),
        (
            [Problem.for_arm(cube, closed.scene, (0, 0), (1, 0))],
            "problem 0: start: .* touches wall",
        ),
        ([hard, closed], "problem 1: is for another robot"),
        (cube, "six joints or more"),
    ):
        with pytest.raises(InputError, match=cause):
            mlsbmp.train("arm-sampler", source, steps=1, scenes=2, workers=1)


def test_paths_alone_are_learned_when_the_obstacles_are_unknown(cube):
    path = np.array([(-0.5, 0), (-0.5, 0.8), (0.5, 0.8), (0.5, 0)])
    blind = Problem.for_arm(cube, Scene(), path[0], path[-1])
    variant = mlsbmp.train("arm-sampler", [(blind, path)], steps=400, scenes=8, workers=1)
    states = ArmSampler(blind, variant).sample(500, np.random.default_rng(0))
    assert np.median(states[np.abs(states[:, 0]) < 0.3, 1]) > 0.6


def test_only_furniture_that_is_out_of_reach_is_refused_not_an_unlucky_draw(shelf, monkeypatch):
    source = HardProblems(shelf.robot, ["cubbies"])
    goals = [source.draw(seed).goal.tolist() for seed in range(5)]
    monkeypatch.setattr(hard_arms, "_UNLUCKY", 1)
    assert [source.draw(seed).goal.tolist() for seed in range(5)] == goals
    monkeypatch.setattr(hard_arms, "_LAYOUTS", 50)
    with pytest.raises(InputError, match=r"cannot reach into .* 'cubbies'"):
        HardProblems(shelf.robot, ["cubbies"], opening=0.2).draw(0)
