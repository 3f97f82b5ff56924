import math

import numpy as np
import pytest
import torch

import mlsbmp
from mlsbmp import HardProblems, InputError, ModelError, PoseGoal, Problem, demo, plan
from mlsbmp.bench.suites.guide import constant
from mlsbmp.native.kernels import SINGLES, kernel, load
from mlsbmp.native.structs import data, stack_doubles
from mlsbmp.samplers import ArmGuide
from mlsbmp.samplers.guide.control_points import guided_limbs
from mlsbmp.samplers.guide.walk import MODES, PER_MODE, ROW, joint_velocity
from mlsbmp.testing import scaled
from mlsbmp.training.recipes.arm_guide.furniture import FurnishedProblems
from mlsbmp.training.recipes.arm_guide.likelihood import joint_velocities
from mlsbmp.training.recipes.arm_guide.robots import random_robot
from reference import Reference

UNGUIDED = {"parameters": {"guided": False}, "clearance": 0}


@pytest.fixture(scope="module")
def guide():
    return ArmGuide.shipped()


@pytest.fixture(scope="module")
def cubbies(shelf):
    source, rng = HardProblems(shelf.robot, ["cubbies"]), np.random.default_rng(3)
    drawn = (source.draw(rng) for _ in range(16))
    return [problem for problem in drawn if plan(problem, iterations=20_000, **UNGUIDED)]


def samples(problems, **options):
    runs = [plan(p, seed=seed, **{"clearance": 0} | options) for p in problems for seed in range(3)]
    assert all(runs)
    return np.exp(np.mean([np.log(run.stats.iterations + 1) for run in runs]))


def test_by_default_a_robot_that_it_never_saw_needs_far_fewer_samples(cubbies, guide):
    default = samples(cubbies)
    assert 3 * default < samples(cubbies, **UNGUIDED)
    assert 1.5 * default < samples(cubbies, sampler=constant(guide))
    for problem in cubbies[:2]:
        result = plan(problem)
        assert result.stats.learned_samples
        assert not Reference(demo.URDF, problem.robot, problem.scene).path_touches(result.path)


def test_it_guides_to_a_pose_too(cubbies):
    posed = [
        Problem.for_arm(
            p.robot, p.scene, p.start, PoseGoal("hand", p.robot.link_poses(p.goal)["hand"])
        )
        for p in cubbies[:6]
    ]
    assert 2 * samples(posed) < samples(posed, **UNGUIDED)


def test_behind_a_wrapper_it_gives_the_same_path(cubbies, guide):
    class Binds:
        bind = guide.bind
        prepare_for = guide.prepare_for

    paths = [plan(cubbies[0], sampler=given).path.tolist() for given in (None, guide, Binds())]
    assert paths[0] == paths[1] == paths[2]


@pytest.mark.parametrize("factor", [0, -1, 1e6, math.nan])
def test_a_wrong_model_solves_all_with_three_times_the_samples(cubbies, guide, factor):
    wrong = scaled(guide, factor)
    for problem in cubbies:
        needed = plan(problem, **UNGUIDED).stats.iterations
        result = plan(problem, iterations=3 * needed, sampler=wrong, clearance=0)
        assert result.solved
        assert result.stats.iterations <= 3 * needed


def test_it_is_a_sampler_for_other_planners(cubbies, guide):
    problem, rng = cubbies[0], np.random.default_rng(0)
    assert plan(problem, "ompl:RRTConnect", 30, sampler=guide).stats.learned_samples
    bound, (low, high) = guide.bind(problem), problem.robot.accepted.T
    states = bound.sample(50, rng)
    assert states.shape == (50, 7)
    assert ((low <= states) & (states <= high)).all()
    assert np.isnan(scaled(guide, math.nan).bind(problem).sample(5, rng)).all()
    with pytest.raises(InputError, match="part must be below 1"):
        bound.extend_toward(problem.goal, problem.start, 1, rng)
    with pytest.raises(ModelError, match="has to see an arm"):
        plan(demo.office_problem(), "rrt-connect", sampler=guide)


@kernel(SINGLES, SINGLES, SINGLES)
def compiled_velocity(mode, jacobian, out):
    stiffness, velocity = stack_doubles(len(jacobian)), stack_doubles(len(jacobian))
    for j in range(len(jacobian)):
        stiffness[j] = 1.0
    joint_velocity(data(mode), data(jacobian), len(jacobian), stiffness, velocity)
    for j in range(len(jacobian)):
        out[0, j] = velocity[j]


def test_the_compiled_joint_velocity_is_that_of_training():
    rng, out = np.random.default_rng(0), np.empty((1, 7), "f4")
    modes, rows = (
        rng.normal(0, 0.5, shape).astype("f4") for shape in ((MODES, PER_MODE), (7, ROW))
    )
    load(compiled_velocity)
    compiled_velocity(modes, rows, out)
    expected = joint_velocities(torch.tensor(modes)[None], torch.tensor(rows)[None])[0, 0]
    assert out[0] == pytest.approx(expected.numpy(), abs=1e-4)


def test_each_of_two_generated_arms_is_a_part_that_moves_alone(guide):
    robot, rng = random_robot(8), np.random.default_rng(0)
    problem = FurnishedProblems(robot).draw(rng)
    bound = guide.bind(problem)
    assert len(guided_limbs(robot)) == bound.parts == 2
    plan(problem, iterations=1)
    moved = [
        (bound.extend_toward(problem.start, problem.goal, part, rng) != problem.start).any(axis=0)
        for part in range(2)
    ]
    assert (moved[0] != moved[1]).all()


def test_fine_tuning_begins_at_the_shipped_model(cubbies, guide, tmp_path):
    file = tmp_path / "mine.safetensors"
    mlsbmp.train("arm-guide", cubbies[:3], steps=30, scenes=4, workers=1, out=file)
    tuned = mlsbmp.load_model(file)
    change = np.abs(tuned.arrays["layer0"] - guide.arrays["layer0"]).max()
    assert 0 < change < 0.05
    assert tuned.report["degrees_off_nearest_mode"] < 60
    assert 3 * samples(cubbies, sampler=tuned) < samples(cubbies, **UNGUIDED)
    with pytest.raises(InputError, match="pretrained must be a model of arm-guide"):
        mlsbmp.train("arm-guide", cubbies[:1], pretrained=3)
