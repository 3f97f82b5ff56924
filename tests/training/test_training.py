import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from ompl import geometric as og

import mlsbmp
from mlsbmp import Cell, InputError, ModelError, attach, load_model, train
from mlsbmp.cli.main import main
from mlsbmp.collision.clearance_net import gaps, pose_features, state_features
from mlsbmp.models.file import ModelFile
from mlsbmp.training import loop
from mlsbmp.training.recipes.clearance_net.examples import OTHER, UNIFORM, Examples
from mlsbmp.training.recipes.clearance_net.recipe import ClearanceRecipe
from scripts import Script, clearance

SQUARE = [(0, 1), (0, 1)]
BRIEF = {"steps": 40, "scenes": 16, "workers": 1}


def disc(q):
    return np.linalg.norm(np.subtract(q, 0.5), axis=-1) - 0.3


class Plank:
    """A point robot, and a plank of 0.6 by 0.15 that is moved and turned."""

    def draw(self, rng):
        half = rng.uniform(0, np.pi)
        return [[*rng.uniform(0.2, 0.8, 2), 0, 0, 0, np.sin(half), np.cos(half)]]

    def move(self, poses):
        self.at, self.yaw = poses[0][:2], 2 * np.arctan2(*poses[0][5:])

    def is_free(self, q):
        turned = complex(*(q - self.at)) * np.exp(-1j * self.yaw)
        return abs(turned.real) > 0.3 or abs(turned.imag) > 0.075

    def cell(self):
        return Cell(self.is_free, SQUARE, draw_poses=self.draw, move=self.move)


@pytest.fixture(scope="module")
def wall_model():
    return train("clearance-net", Script(answer=np.bool_).setup, steps=600, scenes=200)


@pytest.fixture(scope="module")
def plank_model():
    return train("clearance-net", Plank().cell(), steps=1200, scenes=400)


def weights_of(model):
    return {name: array.tolist() for name, array in model._weights.items()}


def test_labels_alone_teach_the_boundary_and_save_checks(wall_model):
    states = np.random.default_rng(0).random((3000, 3))
    accuracy = np.mean((wall_model.clearance(states) > 0) == (clearance(states) > 0))
    assert accuracy > 0.99
    assert wall_model.report["overall"]["accuracy"] == pytest.approx(accuracy, abs=0.03)
    plain, script = Script(), Script()
    attach(script.setup, proxy=wall_model)
    for each in (plain, script):
        each.solve()
        each.setup.simplifySolution()
    assert len(script.seen) < len(plain.seen) / 3
    script.assert_valid()


def test_distances_are_learned_in_their_unit():
    model = train(
        "clearance-net", Cell(lambda q: 1000 * max(disc(q), 0.0), SQUARE), steps=600, scenes=100
    )
    states = np.random.default_rng(0).random((2000, 2))
    states = states[(disc(states) > 0.02) & (disc(states) < 0.15)]
    assert model.clearance(states) == pytest.approx(1000 * disc(states), abs=15)
    outward = (states - 0.5) / np.linalg.norm(states - 0.5, axis=1, keepdims=True)
    assert np.median(np.linalg.norm(model.gradient(states) / 1000 - outward, axis=1)) < 0.15


def test_it_follows_an_obstacle_to_poses_that_it_never_saw(plank_model):
    plank, rng, validators, guesses = Plank(), np.random.default_rng(99), [], []
    for _ in range(30):
        plank.move(poses := plank.draw(rng))
        states = rng.random((200, 2))
        validators += [plank.is_free(state) for state in states]
        guesses += (plank_model.at(poses).clearance(states) > 0).tolist()
    validators, guesses = np.array(validators), np.array(guesses)
    assert min(guesses[validators].mean(), 1 - guesses[~validators].mean()) > 0.9


def test_inference_and_its_gradient_agree_with_torch(plank_model):
    model, poses = plank_model, np.array(Plank().draw(np.random.default_rng(0)))
    states = np.random.default_rng(0).random((200, 2))
    q = torch.tensor(states, dtype=torch.float32, requires_grad=True)
    inputs = torch.cat([2 * q - 1, q.sin(), q.cos()], 1)
    frames = pose_features(poses, np.array(model._details["centre"]), model._details["scale"])
    weights = {name: torch.tensor(array) for name, array in model._weights.items()}
    values = gaps(torch, weights, inputs, torch.tensor(frames)).amin(1) * model._details["unit"]
    values.sum().backward()
    assert model.at(poses).clearance(states) == pytest.approx(values.detach().numpy(), abs=1e-5)
    assert np.quantile(np.abs(model.at(poses).gradient(states) - q.grad.numpy()), 0.9) < 0.01


def test_later_samples_gather_at_the_boundary(wall_model):
    cell, rng = Cell(Script().setup), np.random.default_rng(0)
    scenes = [Examples(cell, rng, wall_model) for _ in range(10)]
    gap, kinds = (
        np.concatenate(x)
        for x in zip(*((abs(clearance(s.states)), s.kinds) for s in scenes), strict=True)
    )
    wall = np.concatenate([np.abs(np.array(s.states)[:, 0] - 0.5) for s in scenes])
    near = (gap < 0.03) & (wall < 0.1)
    assert near[kinds == OTHER].mean() > 1.5 * near[kinds == UNIFORM].mean()


@pytest.mark.parametrize("space", ["SE2", "SE3"])
def test_spaces_that_turn(space):
    script = Script(space, og.RRT)
    model = train("clearance-net", script.si, **BRIEF)
    start = np.array([script.start])
    same = start * ([1, 1, 1, -1, -1, -1, -1] if space == "SE3" else 1) + (
        [0, 0, 2 * np.pi] if space == "SE2" else 0
    )
    assert state_features(model.space, same) == pytest.approx(
        state_features(model.space, start), abs=1e-6
    )
    attach(script.setup, proxy=model)
    script.solve()
    script.assert_valid()


def test_the_seed_decides_and_the_workers_do_not():
    a, b, c = (
        weights_of(train("clearance-net", Plank().cell(), seed, **BRIEF | {"workers": workers}))
        for seed, workers in ((1, 1), (1, 2), (2, 1))
    )
    assert a == b != c


def test_held_out_scenes_are_never_learned_from(monkeypatch):
    learned, judged = set(), set()
    loss, model = ClearanceRecipe.loss, ClearanceRecipe.model

    def spy_loss(self, weights, batch, progress):
        learned.update(batch["frames"][:, 0, 3].tolist())
        return loss(self, weights, batch, progress)

    def spy_model(self, weights, held_out, *rest):
        judged.update(held_out["frames"][:, 0, 0, 3].tolist())
        return model(self, weights, held_out, *rest)

    monkeypatch.setattr(ClearanceRecipe, "loss", spy_loss)
    monkeypatch.setattr(ClearanceRecipe, "model", spy_model)
    train("clearance-net", Plank().cell(), **BRIEF | {"scenes": 80})
    assert (len(learned), len(judged), learned & judged) == (72, 2, set())


def test_an_interrupted_training_keeps_the_old_model_and_resumes_exactly(tmp_path, monkeypatch):
    out, folder, steps = tmp_path / "model.safetensors", tmp_path / "progress", []
    whole = train("clearance-net", Plank().cell(), out=out, **BRIEF)
    before, loss = out.read_bytes(), ClearanceRecipe.loss

    def interrupted(self, weights, batch, progress):
        steps.append(round(progress * 40))
        if len(steps) == 27:
            raise KeyboardInterrupt
        return loss(self, weights, batch, progress)

    monkeypatch.setattr(ClearanceRecipe, "loss", interrupted)
    monkeypatch.setattr(loop, "_STEPS_BETWEEN_CHECKPOINTS", 4)
    with pytest.raises(KeyboardInterrupt):
        train("clearance-net", Plank().cell(), out=out, checkpoint=folder, **BRIEF)
    assert out.read_bytes() == before
    with pytest.raises(ModelError, match="another source"):
        train("clearance-net", Cell(disc, SQUARE), checkpoint=folder, **BRIEF)
    resumed = train("clearance-net", Plank().cell(), out=out, checkpoint=folder, **BRIEF)
    assert (steps[27], folder.exists()) == (24, False)
    assert weights_of(resumed) == weights_of(load_model(out)) == weights_of(whole)


def test_a_saved_model_plans_without_torch(wall_model, tmp_path):
    wall_model.save(tmp_path / "wall.safetensors")
    code = (
        "import sys, mlsbmp; sys.modules['torch'] = None;"
        "print(mlsbmp.load_model(sys.argv[1]).clearance([[0.5, 0.2, 0.5]])[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "wall.safetensors"], capture_output=True, check=True
    )
    assert float(done.stdout) == wall_model.clearance([[0.5, 0.2, 0.5]])[0] < 0


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda whole: whole[:-100], "cut short"),
        (lambda whole: whole[:20], "cut short"),
        (lambda whole: b"", "cut short"),
        (lambda whole: b"PK\x03\x04" + whole, "not a model file"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (lambda whole: whole.replace(b'bounds\\": [[0.0', b'bounds\\": [[0.1'), "damaged"),
        (lambda whole: whole.replace(b'version\\": 1', b'version\\": 9'), "format_version is 9"),
        (lambda whole: whole.replace(b'"clearance-net', b'"clearance-fog'), "clearance-fog"),
        (lambda whole: safetensors.numpy.save({"w": np.ones(2)}), "not a model of mlsbmp"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(wall_model, tmp_path, damage, words):
    wall_model.save(file := tmp_path / "wall.safetensors")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match=f"wall.safetensors: .*{words}"):
        load_model(file)


def test_wrong_weights_and_a_missing_file_are_refused(wall_model, tmp_path):
    with pytest.raises(ModelError, match="cannot be read"):
        load_model(file := tmp_path / "wall.safetensors")
    ModelFile("clearance-net", "", "", {"w": np.ones(1)}, wall_model._details).save(file)
    with pytest.raises(ModelError, match="is not a whole clearance-net"):
        load_model(file)


def test_a_model_for_another_space_is_refused(wall_model, plank_model, cube):
    wider = Script()
    wider.si.getStateSpace().setBounds(0.0, 2.0)
    for script, words in (
        (Script("SE3"), "3 numbers"),
        (Script("SE2"), "kinds"),
        (wider, "bounds"),
    ):
        with pytest.raises(ModelError, match=words):
            attach(script.setup, proxy=wall_model)
    with pytest.raises(ModelError, match="3 numbers"):
        mlsbmp.plan(mlsbmp.Problem.for_arm(cube, mlsbmp.Scene(), (0, 0), (1, 1)), proxy=wall_model)
    with pytest.raises(InputError, match=r"model\.at\(poses\)"):
        plank_model.clearance([[0.5, 0.5]])
    with pytest.raises(InputError, match="1 x 7"):
        plank_model.at([[0.5, 0.5]])


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (lambda: disc, {}, "needs its space"),
        (lambda: "cell", {}, "SpaceInformation"),
        (lambda: Cell(lambda q: None, SQUARE), {}, "a bool or a distance"),
        (lambda: Cell(lambda q: np.nan, SQUARE), {}, "a bool or a distance"),
        (lambda: Cell(lambda q: False, SQUARE), {}, "no free state"),
        (lambda: Cell(disc, SQUARE, move=print), {}, "both draw_poses and move"),
        (
            lambda: Cell(disc, SQUARE, move=print, draw_poses=lambda rng: np.ones((2, 4))),
            {},
            "2, 3 or 7",
        ),
        (lambda: Cell(disc, SQUARE), {"device": "abacus"}, "device 'abacus'"),
        (lambda: Cell(disc, SQUARE), {"steps": 0}, "steps"),
    ],
)
def test_bad_sources_and_options(source, options, words):
    with pytest.raises(InputError, match=words):
        train("clearance-net", source(), **BRIEF | options)


def test_an_exception_in_a_worker_arrives_as_itself():
    calls = []

    def checker(q):
        calls.append(q)
        return 1 / (len(calls) < 700) > 0  # By then the workers have taken over.

    with pytest.raises(ZeroDivisionError):
        train("clearance-net", Cell(checker, SQUARE), **BRIEF | {"workers": 2})
    assert len(calls) < 700


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    script = "import mlsbmp\ndef make():\n    return mlsbmp.Cell(lambda q: q[0] > 0.5, [(0, 1)])\n"
    (tmp_path / "mine.py").write_text(script)
    command = "train clearance-net --source mine.py:make --out m.safetensors"
    command += " --seed 2 --steps 200 --scenes 40"
    assert main([*command.split(), "--json", "--device", "cpu"]) == 0
    model = load_model("m.safetensors")
    assert (json.loads(capsys.readouterr().out), model.command) == (
        model.report,
        f"mlsbmp {command}",
    )
    assert (model.clearance([[0.4], [0.6]]) > 0).tolist() == [False, True]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["m.safetensors", "mine.py"]
    for wrong in ("mine.py:other", "gone.py:make", "mine.py"):
        assert main([*command.split(), "--source", wrong]) == 2
