"""``Experience``: what it keeps, forgets and refuses."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest

import mlsbmp
from mlsbmp import Experience, InputError, ModelError, plan
from mlsbmp.bridge.stock import seeded
from mlsbmp.models.file import ModelFile
from scripts import Script, clearance


class Hole(mlsbmp.Problem):
    """A wall across a cube of four dimensions, with one hole."""

    def __init__(self, hole=0.5, side=1.0):
        super().__init__([(-side, side)] * 4, (-0.8, 0, 0, 0), (0.8, 0, 0, 0))
        self.hole, self.calls = hole, 0

    def is_free(self, q):
        self.calls += len(q)
        return (np.abs(q[:, 0]) > 0.1) | (np.abs(q[:, 1:] - self.hole).max(axis=1) < 0.2)

    def validator(self, margin=0.0, should_stop=None):
        return mlsbmp.SampledValidator(self.space, self.is_free, 0.01)


def checks(experience, hole=0.5, seed=0):
    result = plan(problem := Hole(hole), time_limit=60, seed=seed, experience=experience)
    calls = problem.calls
    assert problem.validator().fault(result.path) is None
    return calls


def median_checks(experience, hole=0.5):
    return np.median([checks(copy.deepcopy(experience), hole, seed) for seed in range(10, 41)])


@pytest.fixture(scope="module")
def filled():
    experience = Experience()
    for seed in range(4):
        checks(experience, seed=seed)
    return experience


def test_a_scene_that_has_moved_a_little_needs_fewer_checks(filled):
    assert median_checks(filled, 0.53) < 0.7 * median_checks(Experience(), 0.53)


def test_one_from_another_scene_costs_little(filled):
    assert median_checks(filled, -0.5) < 1.5 * median_checks(Experience(), -0.5)


def test_it_serves_a_stock_planner_too():
    def samples(experience, seed):
        with seeded(seed):
            script = Script("SE3")
            attached = mlsbmp.attach(script.setup, experience=experience, lazy=True)
            script.solve()
        script.assert_valid()
        return attached.stats.iterations

    samples(experience := Experience(), 0)
    with_it, without = (
        [samples(e or Experience(), k) for k in range(1, 8)] for e in (experience, None)
    )
    assert np.median(with_it) < np.median(without)


def blocked_states(experience):
    blocks, _ = next(experience.outcomes(experience.space, 4))
    return (blocks[:, -1] < 1e29).sum()


def test_what_a_changed_scene_contradicts_is_forgotten(filled):
    open_wall = copy.deepcopy(filled)
    blocked = blocked_states(filled)
    (free := Hole()).is_free = lambda q: np.ones(len(q))
    open_wall.paths.clear()
    plan(free, "rrtstar", 60, experience=open_wall)
    assert blocked_states(open_wall) < blocked


def test_it_stays_within_its_capacity():
    experience = Experience(capacity=64)
    for seed in range(5):
        checks(experience, seed=seed)
    assert 0 < len(experience) <= 64
    assert (len(experience.paths), experience.queries) == (2, 5)


def test_with_no_capacity_it_learns_nothing():
    checks(experience := Experience(capacity=0))
    assert (len(experience), experience.paths) == (0, [])


def test_it_is_the_same_after_saving(filled, tmp_path):
    filled.save(file := tmp_path / "experience.safetensors")
    assert checks(mlsbmp.load_model(file), 0.45) == checks(copy.deepcopy(filled), 0.45)


def test_an_empty_one_can_be_saved(tmp_path):
    Experience(capacity=100).save(file := tmp_path / "experience.safetensors")
    assert checks(mlsbmp.load_model(file)) == checks(Experience(capacity=100))


def test_a_file_with_too_few_states_for_its_capacity_is_refused(filled, tmp_path):
    stored = filled.to_file()
    arrays = {**stored.arrays, "outcomes": stored.arrays["outcomes"][:, :3]}
    ModelFile(stored.method, stored.fits, "", arrays, stored.details).save(tmp_path / "cut")
    with pytest.raises(ModelError, match="not a whole experience"):
        mlsbmp.load_model(tmp_path / "cut")


def test_one_of_another_space_is_refused_with_the_reason(filled):
    with pytest.raises(ModelError, match="the experience was made for a space with the bounds"):
        plan(Hole(side=2.0), experience=filled)
    with pytest.raises(ModelError, match="4 numbers to a state, and this one has 3"):
        mlsbmp.attach(Script().setup, experience=filled)


@pytest.mark.parametrize("wrong", [{"capacity": -1}, {"capacity": 2**40}, {"head_start": "net"}])
def test_bad_arguments(wrong):
    with pytest.raises(InputError):
        Experience(**wrong)


def script_checks(experience, planner):
    script = Script() if planner else Script(planner=None)
    mlsbmp.attach(script.setup, experience=experience, lazy=True)
    script.solve()
    count = len(script.seen)
    script.assert_valid()
    return count


@pytest.mark.parametrize("is_stock", [False, True])
def test_a_head_start_spares_checks(is_stock):
    proxy = SimpleNamespace(clearance=lambda q: clearance(q) - 0.02)
    with seeded(0):
        counts = [[script_checks(Experience(p), is_stock) for _ in range(7)] for p in (proxy, None)]
    assert np.median(counts[0]) < 0.8 * np.median(counts[1])


@pytest.mark.parametrize("is_stock", [False, True])
@pytest.mark.parametrize("answer", [1.0, -1.0, np.nan])
def test_a_wrong_head_start_is_given_up(answer, is_stock):
    experience = Experience(SimpleNamespace(clearance=lambda q: np.full(len(q), answer)))
    with seeded(0):
        for _ in range(3):
            script_checks(experience, is_stock)
    assert experience.trusted_head_start is None
