"""A user's torch module in the training loop, the model file and the command."""

import copy
import json
import pickle
import sys
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch import nn

import mlsbmp
from mlsbmp import InputError, ModelError, load_model, registry, train
from mlsbmp.cli.main import main
from mlsbmp.training import loop
from mlsbmp_example.cvae import CVAERecipe, CVAESampler

BRIEF = {"steps": 12, "scenes": 12, "workers": 1}


class Mixed(nn.Module):
    """Has running statistics, dropout, and frozen, unused and tied parameters."""

    def __init__(self, dtype="float32"):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1)
        )
        self.frozen = nn.Parameter(torch.randn(1), requires_grad=False)
        self.unused = nn.Linear(1, 1)
        self.tied = self.layers[0]
        self.register_buffer("clock", torch.tensor(2**60 + 1))
        self.to(getattr(torch, dtype))

    def forward(self, x):
        return self.layers(x)[:, 0] + self.frozen


class MixedModel(mlsbmp.TorchModel):
    name, role, build = "mixed", "guide", Mixed


class MixedRecipe(mlsbmp.TorchRecipe):
    name, model_class = "mixed", MixedModel
    options: ClassVar = {"dtype": "float32", "noise": 0.1}

    def arguments(self):
        return {"dtype": self.chosen["dtype"]}

    def examples(self, item, rng):
        return {"x": rng.random((rng.integers(5), 2)), "item": [item]}  # Some have no rows.

    def loss(self, module, batch, progress):
        x = batch["x"] + self.chosen["noise"] * torch.randn_like(batch["x"])
        return (module(x) - x.sum(1)).square().mean()


@pytest.fixture(autouse=True)
def registered():
    for method in (CVAESampler, CVAERecipe, MixedModel, MixedRecipe):
        mlsbmp.register(method)


def variant(**members):
    """Register the mixed recipe with some members replaced, and return its name."""
    return mlsbmp.register(type("Variant", (MixedRecipe,), {"name": "variant", **members})).name


def state_of(model):
    return {name: tensor.tolist() for name, tensor in model.module.state_dict().items()}


def corridors(rows=range(4, 37, 2)):
    """Return problems that each lead straight across an empty map."""
    empty = mlsbmp.Map.from_array(occupied=np.zeros((40, 40), bool))
    return [mlsbmp.Problem.on_map(empty, (4, row), (36, row)) for row in rows]


def test_a_cvae_samples_along_the_path_of_a_query_that_it_never_saw():
    model = train("cvae", corridors, steps=400, scenes=20, workers=1)
    (problem,) = corridors([11])
    x, y = model.bind(problem).sample(500, np.random.default_rng(0)).T
    assert np.abs(y - 11).mean() < 1.5
    assert x.std() > 5
    assert mlsbmp.plan(problem, "rrt-connect", sampler=model).solved


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_bound_model_draws_the_same_samples(twin):
    bound = train("cvae", corridors, **BRIEF).bind(corridors()[0])
    first, second = (model.sample(3, np.random.default_rng(0)) for model in (bound, twin(bound)))
    assert first.tolist() == second.tolist()


def test_the_command_trains_a_recipe_that_its_script_registers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(
        "import mlsbmp.demo\n"
        "from mlsbmp_example import cvae\n"
        "@mlsbmp.register\n"
        "class Mine(cvae.CVAERecipe):\n"
        "    name = 'mine'\n"
        "problems = [mlsbmp.demo.office_problem()]\n"
    )
    command = "train mine --source mine.py:problems --option latent=3 --option beta=1e-3"
    command += " --out m.safetensors --seed 0 --steps 5 --scenes 2"
    assert main([*command.split(), "--workers", "1"]) == 0
    assert "held out loss" in capsys.readouterr().out
    model = load_model("m.safetensors")
    assert model.command == f"mlsbmp {command}"
    assert model.details["options"] == {"latent": 3, "beta": 0.001}


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_the_file_gives_back_every_parameter_and_buffer(tmp_path, dtype):
    model = train("mixed", 0, options={"dtype": dtype}, out=tmp_path / "m", **BRIEF)
    opened = load_model(tmp_path / "m")
    assert state_of(opened) == state_of(model)
    assert opened.module.clock.item() == 2**60 + 1
    assert opened.module.layers[1].num_batches_tracked.item() == BRIEF["steps"]
    assert not opened.module.training


def test_frozen_parameters_stay_as_they_were_built():
    short, long = (train("mixed", 0, **BRIEF | {"steps": steps}).module for steps in (1, 9))
    assert short.frozen == long.frozen
    assert (short.tied.weight != long.tied.weight).all()


def test_the_seed_decides_and_the_workers_do_not():
    a, b, c = (
        state_of(train("mixed", 0, seed, **BRIEF | {"workers": workers}))
        for seed, workers in ((1, 1), (1, 2), (2, 1))
    )
    assert a == b != c


def test_training_and_opening_leave_the_callers_random_numbers_alone(tmp_path):
    before = torch.get_rng_state()
    train("mixed", 0, out=tmp_path / "m", **BRIEF)
    load_model(tmp_path / "m")
    assert torch.equal(torch.get_rng_state(), before)


def test_an_interrupted_training_resumes_exactly(tmp_path, monkeypatch):
    name, steps, loss = variant(rounds=2), [], loop.Training._loss
    whole = train(name, [0, 1], **BRIEF)

    def interrupted(self, data, step, progress):
        steps.append(step)
        if len(steps) == 10:
            raise KeyboardInterrupt
        return loss(self, data, step, progress)

    monkeypatch.setattr(loop.Training, "_loss", interrupted)
    monkeypatch.setattr(loop, "_STEPS_BETWEEN_CHECKPOINTS", 4)
    with pytest.raises(KeyboardInterrupt):
        train(name, [0, 1], checkpoint=tmp_path, **BRIEF)
    for source, options in (([0, 2], None), ([0, 1], {"noise": 0.2})):
        with pytest.raises(ModelError, match="another source, seed or settings"):
            train(name, source, options=options, checkpoint=tmp_path, **BRIEF)
    resumed = train(name, [0, 1], checkpoint=tmp_path, **BRIEF)
    assert steps[10] == 8
    assert state_of(resumed) == state_of(whole)
    assert resumed.report["held_out_loss"] == whole.report["held_out_loss"]


def test_each_item_is_either_learned_from_or_held_out():
    seen = {True: set(), False: set()}

    def loss(self, module, batch, progress):
        seen[module.training].update(batch["item"].tolist())
        return MixedRecipe.loss(self, module, batch, progress)

    def examples(self, item, rng):
        return {"x": rng.random((2, 2)), "item": [item]}

    train(variant(loss=loss, examples=examples, rounds=2), [*range(30)], **BRIEF | {"scenes": 50})
    assert len(seen[True]) == 27
    assert len(seen[False] - seen[True]) == 3


def test_later_rounds_are_given_the_latest_model():
    given = []

    def examples(self, item, rng):
        given.append(type(self.latest))
        return {"x": torch.ones(2, 2, requires_grad=True)}

    train(variant(examples=examples, rounds=2), 0, **BRIEF | {"scenes": 4})
    assert given == [type(None)] * 2 + [MixedModel] * 2


def test_without_held_out_examples_there_is_no_held_out_loss():
    answers = [{"x": np.eye(2)}, None]
    name = variant(examples=lambda self, item, rng: answers.pop())
    assert train(name, 0, **BRIEF | {"scenes": 2}).report["held_out_loss"] is None


def returning(make):
    return {"examples": lambda self, item, rng: make(rng)}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (returning(lambda rng: None), "none of 10 scenes gave an example"),
        (returning(lambda rng: np.ones(2)), "must be a dictionary"),
        (returning(lambda rng: {"x": ["a"]}), "'x' must be rows of numbers"),
        (returning(lambda rng: {"x": [[1], [1, 2]]}), "rows of 'x' have different shapes"),
        (returning(lambda rng: {"x": np.ones((5, 2)), "goal": np.ones(2)}), r"array\[None\]"),
        (returning(lambda rng: {"x": np.ones((1, rng.integers(1, 9)))}), "only in their count"),
        ({"loss": lambda self, module, batch, _: module(batch["x"])}, r"the shape \(256,\)"),
        ({"model_class": Mixed}, "must be a subclass of mlsbmp.TorchModel"),
        ({"arguments": lambda self: {"dtype": torch.float32}}, "arguments of variant must be"),
        ({"requires": ("no_such_module",)}, "needs no_such_module"),
        ({"fit": lambda self, run: Mixed()}, "must be an mlsbmp.Model"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(members, words):
    with pytest.raises(mlsbmp.Error, match=words):
        train(variant(**members), 0, **BRIEF)


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        (0, {"options": {"nois": 1}}, "unknown option of mixed 'nois'; choose from: dtype, noise"),
        (0, {"options": {"noise": "much"}}, "noise must be a number"),
        (0, {"options": ["noise"]}, "must be a mapping"),
        (0, {"trade": 1}, "takes no trade; it takes steps, scenes"),
        ([], {}, "its source is empty"),
    ],
)
def test_bad_arguments_are_named(source, given, words):
    with pytest.raises(InputError, match=words):
        train("mixed", source, **given)


def test_a_recipe_without_a_loss_is_refused_by_name():
    with pytest.raises(InputError, match="lacks the method examples, loss, model_class"):
        mlsbmp.register(type("Bare", (mlsbmp.TorchRecipe,), {"name": "bare"}))


def test_the_file_of_an_unregistered_model_says_what_to_do(tmp_path):
    train("mixed", 0, out=tmp_path / "m", **BRIEF)
    del registry.MODELS._classes["mixed"]
    with pytest.raises(ModelError, match=r"'mixed', which is not registered; install .*register"):
        load_model(tmp_path / "m")


def test_a_file_for_another_architecture_is_refused(tmp_path, monkeypatch):
    train("mixed", 0, out=tmp_path / "m", **BRIEF)
    monkeypatch.setattr(MixedModel, "build", lambda dtype: nn.Linear(2, 1))
    with pytest.raises(ModelError, match="is not a whole mixed"):
        load_model(tmp_path / "m")


def test_a_recipe_needs_no_gradients(tmp_path, capsys):
    @mlsbmp.register
    class Mean(mlsbmp.Network):
        name, role = "mean", "guide"

    @mlsbmp.register
    class MeanRecipe(mlsbmp.Recipe):
        name, sources = "mean", ("--data",)

        def fit(self, run):
            values = np.loadtxt(self.source)
            report = {"spread": np.float32(values.std())}
            return Mean({"mean": np.array(values.mean())}, {"report": report})

    (data := tmp_path / "data.txt").write_text("1 3")
    assert main(["train", "mean", "--data", str(data), "--out", str(tmp_path / "m"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"spread": 1}
    assert load_model(tmp_path / "m").arrays["mean"].tolist() == 2
