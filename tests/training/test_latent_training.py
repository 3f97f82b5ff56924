"""Training a latent model from a user's transitions."""

import zipfile

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mlsbmp
from mlsbmp import InputError
from mlsbmp.cli.main import main
from mlsbmp.training.recipes.l2rrt import initial, transitions
from mlsbmp.training.recipes.l2rrt.simulators import Simulator
from mlsbmp.training.recipes.l2rrt.transitions import Transitions


def recorded(count=1000):
    rng = np.random.default_rng(0)
    seen, controls = rng.uniform(-1, 1, (2, count, 3))
    after = seen + 0.1 * controls
    return {
        "observations": seen,
        "controls": controls,
        "next_observations": after,
        "collided": after[:, 0] > 0.5,
    }


def with_nan(array):
    array = array.copy()
    array[7, 1] = np.nan
    return array


BAD = {
    "controls has 999 rows, but observations has 1000": {"controls": lambda a: a[1:]},
    r"next_observations has the shape \(1000, 2\)": {"next_observations": lambda a: a[:, 1:]},
    "observations holds NaN or infinity, first in row 7": {"observations": with_nan},
    "controls holds NaN": {"controls": with_nan},
    "collided is False in every row": {"collided": np.zeros_like},
    "collided is True in every row": {"collided": np.ones_like},
    "only true and false": {"collided": lambda a: 2 * a - 1},
    "one value in each row": {"collided": lambda a: np.stack([a, a], 1)},
    "each of which varies": {"controls": lambda a: a * (1, 0, 1)},
    "too few steps collide": {"collided": lambda a: np.arange(1000) == 5},
    "must be an array of numbers": {"collided": lambda a: a.astype(str)},
    "unknown array 'actions'": {"actions": lambda _: np.zeros(1000)},
    "scenes has 3 rows": {"scenes": lambda _: np.zeros((3, 4))},
    "from 0 to 2": {"scenes": lambda _: np.eye(3), "scene_index": lambda _: np.arange(1000)},
    "channels last": {"scenes": lambda _: np.zeros((1000, 3, 8, 8))},
}


@pytest.mark.parametrize("reason", BAD)
def test_bad_data_is_refused_with_its_cause(tmp_path, reason):
    arrays = recorded()
    np.savez(
        tmp_path / "data.npz",
        **arrays | {k: change(arrays.get(k)) for k, change in BAD[reason].items()},
    )
    with pytest.raises(InputError, match=reason):
        mlsbmp.train("l2rrt", tmp_path / "data.npz")


def test_data_that_teaches_nothing_gives_a_warning():
    for name, reason in (
        ("controls", "dynamics predict little"),
        ("collided", "classifier tells little"),
    ):
        arrays = recorded()
        with pytest.warns(UserWarning, match=reason):
            mlsbmp.train("l2rrt", arrays | {name: arrays[name][::-1], "scenes": None}, steps=300)


def test_files_that_are_not_data(tmp_path, monkeypatch):
    np.savez(pickled := tmp_path / "a.npz", **recorded() | {"collided": np.array([None] * 1000)})
    np.savez_compressed(whole := tmp_path / "b.npz", **recorded())
    (cut := tmp_path / "c.npz").write_bytes(whole.read_bytes()[:-99])
    np.save(single := tmp_path / "d.npy", np.zeros(3))
    with zipfile.ZipFile(other := tmp_path / "e.npz", "w") as archive:
        for name in transitions.NEEDED:
            archive.writestr(name, "text")
    for file in (pickled, cut, single, other, tmp_path / "absent.npz", tmp_path):
        with pytest.raises(InputError, match=file.name):
            Transitions.read(file)
    assert Transitions.read(whole).controls.tolist() == recorded()["controls"].tolist()
    monkeypatch.setattr("mlsbmp._support.npz_file.MAX_GIGABYTES", 1e-6)
    with pytest.raises(InputError, match="limit"):
        Transitions.read(whole)


def test_from_a_file_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", **recorded(4000))
    assert main(["train", "l2rrt", "--data", "data.npz", "--out", "own", "--steps", "800"]) == 0
    model = mlsbmp.load_model("own")
    assert model.report["error_of_a_step"] < 0.1
    view = model.in_scene()
    codes = view.encode([(0, 0, 0), (0.7, 0, 0)])
    assert (view.confidence(codes, codes) > model.threshold).tolist() == [True, False]
    for wrong in (
        "--out x",
        "--data data.npz --out data.npz",
        "--data data.npz --out x --latent-size 9",
    ):
        assert main(["train", "l2rrt", *wrong.split()]) == 2


class Camera(gymnasium.Env):
    """A red spot on a coloured picture that is not square, in one scene. It reuses its buffer."""

    action_space = gymnasium.spaces.Box(0, 2, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.picture = self.np_random.uniform(2, 8, 2), np.empty((12, 16, 3), np.uint8)
        return self.seen(self.at), {}

    def seen(self, at):
        y, x = np.indices((12, 16)) + 0.5
        self.picture[:] = np.dstack(
            [250 * np.exp(-((x - at[0]) ** 2) - (y - at[1]) ** 2), 9 * x, 9 * y]
        )
        return self.picture

    def step(self, action):
        self.at = self.at + 0.5 * (action - 1)
        return self.seen(self.at), 0, bool(np.abs(self.at - 5).max() > 3), False, {}


def test_from_a_simulator_with_a_camera():
    model = mlsbmp.train("l2rrt", camera := Camera(), experience=4000, steps=1000)
    system = mlsbmp.System(
        lambda x, u: x + 0.5 * (u - 1),
        [(0, 10)] * 2,
        [(0, 2)] * 2,
        1,
        is_free=lambda x: np.abs(x - 5).max() < 3,
        observe=camera.seen,
    )
    problem = mlsbmp.Problem.for_system(system, (3, 3), (7, 6), 0.4)
    assert (
        mlsbmp.plan(problem, latent=model, fallback=False, iterations=5000, time_limit=60).cost < 12
    )


def test_the_classifier_finds_where_a_code_is_in_the_scene():
    rng = np.random.default_rng(0)
    scenes = (rng.random((400, 6, 6)) < 0.3).repeat(4, 1).repeat(4, 2)[..., None].astype(float)
    which, places = rng.integers(400, size=60_000), rng.uniform(-1, 1, (60_000, 2))
    x, y = ((places + 1) * 12).astype(int).T
    codes = np.column_stack([places @ [[0, 2], [-1, 1]] + 3, rng.normal(size=60_000)])
    matrix, offset = initial.where_to_look(codes, scenes[which, y, x, 0] > 0, scenes, which)
    assert np.abs(codes @ matrix + offset - places).mean() < 0.05


@pytest.mark.filterwarnings("ignore:.*Box observation space", "ignore:the latent")
@pytest.mark.parametrize("name", ["pictures", "snake"])
def test_the_built_in_systems_are_gymnasium_environments(name):
    check_env(Simulator(name), skip_render_check=True)
    report = mlsbmp.train("l2rrt", name, experience=3000, steps=60).report
    assert report["transitions"] == 3000
