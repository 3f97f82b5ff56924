"""The recipe for ``neural-astar``: Neural A*'s encoder, with all its variants as options."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.maps.grid import Grid
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import GRAPH, kind_of
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.search.guidance import MULTIPLE, NOISE, GuidanceNet, Variant, guided_by, planes
from mlsbmp.training.encoders import ENCODERS, Convolve, convolving, encoded, folded, weights_of
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import exported
from mlsbmp.training.recipes.neural_astar.demonstrations import OnImages, OnSets, demonstrations
from mlsbmp.training.recipes.neural_astar.report import report_on

_OPTIONS = {
    "input": Parameter.among("m", "m+", "m+d", "m+r"),
    "encoder": Parameter.among(*ENCODERS),
    "width": Parameter(int, 2, 256),
    "loss": Parameter.among("search", "path"),
    "g_ratio": Parameter(float, 0, 0.99),
    "temperature": Parameter(float, 0.01, 100),
    "learn_temperature": Parameter(bool),
    "routes": Parameter.among("one", "dropout", "gan"),
    "diagonal": Parameter.among("unit", "euclidean"),
    "corners": Parameter.among("cut", "kept"),
    "augment": Parameter(bool),
    "widen": Parameter(bool),
    "side": Parameter(int, MULTIPLE, 256),
}
PAPERS_MOVES = {"diagonal": "unit", "corners": "cut"}
PUBLISHED: dict[str, Any] = {"input": "m+", "encoder": "vgg", "loss": "search", "augment": False}
PUBLISHED |= {"width": 16, **PAPERS_MOVES}

_SEARCHED = 0.25  # The share of the cells after which a search in training is cut off.
_DROPPED = -0.5  # Normal noise is below it three times in ten.
_ADVERSARY = 0.003
_CALIBRATION = 256  # Pictures that the normalisation is fixed on.


def guidance(
    convolve: Convolve, variant: Variant, inputs: Any, noise: Any = None
) -> tuple[Any, Any]:
    """Return (n, h, w) costs, and the logits that they come from."""

    def vary(name: str, x: Any) -> Any:
        code = noise[:, :, None, None]
        if variant.routes == "gan":
            return x + convolve(f"{name}_noise", code, x.shape[1], 1, 0.7)
        if name == "down3":  # So each level drops other channels.
            code = code.flip(1)
        dropped = (code < _DROPPED).repeat(1, -(-x.shape[1] // NOISE), 1, 1)[:, : x.shape[1]]
        kept = (~dropped).float()
        return x * kept / kept.mean(dim=1, keepdim=True).clamp(min=0.1)

    varying = None if noise is None else vary
    logits = encoded(convolve, inputs, variant.encoder, variant.width, 1, varying)[:, 0]
    if variant.loss == "search":
        return logits.sigmoid(), logits
    return logits.clamp(max=30).exp().add(1).log(), logits  # Minus the log of a cell's chance.


def _doubt(convolve: Convolve, inputs: Any, marks: Any) -> Any:
    """Return the discriminator's logit that some cells are a search's, and not a demonstration."""
    import torch

    x = torch.cat([inputs, marks[:, None]], 1)
    for k in range(3):
        x = torch.nn.functional.avg_pool2d(convolve(f"judge{k}", x, 8 * 2**k).relu(), 2)
    return convolve("verdict", x, 1, 1).mean(dim=(1, 2, 3))


class GuidanceRecipe(WeightsRecipe):
    """A scene is one picture, with paths on it."""

    name = GuidanceNet.name
    keywords = (*WeightsRecipe.keywords, "pretrained")
    options = _OPTIONS
    sources = ("--source", "--map", "--data")
    needs_source = False
    batch, rate = 32, 3e-3
    pretrained: Any = None

    def prepare(self) -> None:
        if not isinstance(given := self.pretrained, GuidanceNet | None):
            raise InputError(f"pretrained must be a model of {self.name}, not {kind_of(given)}")
        start = {} if given is None else given.details["variant"]
        self._variant = variant = Variant(**start | self.chosen)
        if variant.loss != "search" and (variant.routes == "gan" or variant.learn_temperature):
            reason = "a generator and a temperature are trained through the search"
            raise InputError(f"{reason}; set loss=search")
        self._source = demonstrations(self.source, variant)
        self.steps, self.scenes = (2500, 8000) if isinstance(self._source, OnSets) else (4000, 4000)

    def _example(self) -> tuple[np.ndarray, ...]:
        channels = self._variant.channels_for(self._source.channels)
        picture = np.zeros((3, channels, 2 * MULTIPLE, 3 * MULTIPLE), np.uint8)
        inputs = planes(picture, np.zeros((3, 2, 2), int), self._variant)
        return (inputs, np.zeros((3, NOISE), np.float32))[: 1 + (self._variant.routes != "one")]

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        import torch

        variant, example = self._variant, list(map(torch.tensor, self._example()))
        weights = weights_of(lambda convolve: guidance(convolve, variant, *example), rng, True)
        if variant.loss == "path":
            weights["out_bias"] += 3.0
        if variant.routes == "gan":
            inputs = example[0]
            weights |= weights_of(lambda convolve: _doubt(convolve, inputs, inputs[:, 0]), rng)
        if variant.learn_temperature:
            weights["warmth"] = np.zeros(1)
        for name, array in self.pretrained.arrays.items() if self.pretrained else ():
            if name != GRAPH and (name not in weights or weights[name].shape != array.shape):
                raise InputError("the pretrained model has another encoder, width or input")
            weights |= {} if name == GRAPH else {name: array}
        return weights

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        return self._source.scene(rng)

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        variant, rng = self._variant, np.random.default_rng(int(progress * 2**40))
        arrays = [batch[key].cpu().numpy() for key in ("picture", "ends", "path")]
        if variant.routes == "gan":  # Each query twice, with other noise.
            arrays = [rows[: len(rows) // 2].repeat(2, axis=0) for rows in arrays]
        pictures, ends, packed = arrays
        tensor = functools.partial(torch.tensor, dtype=torch.float32, device=batch["path"].device)
        n, _, height, width = pictures.shape
        path = tensor(np.unpackbits(packed, axis=1, count=height * width).reshape(n, height, width))
        free = (pictures[:, 0] > 0) | isinstance(self._source, OnImages)
        if variant.widen:
            path = torch.max_pool2d(path, 3, 1, 1) * tensor(free)
        inputs = tensor(planes(pictures, ends, variant))
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        noise = None if variant.routes == "one" else tensor(rng.normal(size=(n, NOISE)))
        padded = guidance(convolving(weights), variant, inputs, noise)
        costs, logits = (output[:, :height, :width] for output in padded)
        if variant.loss == "path":
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, 1 - path)
        closed = self._closed(weights, costs, free, ends)
        errors = (closed - path).abs().mean(dim=(1, 2))
        if variant.routes != "gan":
            return errors.mean()
        # Only the nearer of the two has to match, so the other is free to take another route.
        nearer = errors.reshape(-1, 2).min(dim=1).values.mean()
        return nearer + self._contest(weights, inputs[..., :height, :width], closed, path)

    def _closed(
        self, weights: Mapping[str, Any], costs: Any, free: np.ndarray, ends: np.ndarray
    ) -> Any:
        """Return the (n, h, w) cells that searches under ``costs`` close, with a gradient."""
        from mlsbmp.training.recipes.neural_astar.search_gradient import ClosedCells

        variant = self._variant

        def searched(k: int, guide: np.ndarray) -> Any:
            search = guided_by(variant.lattice, Grid.of(~free[k]), ends[k], guide)
            search.ratio = variant.g_ratio
            return search.run(expansions=int(_SEARCHED * guide.size))

        temperature = costs.new_tensor(variant.temperature * math.sqrt(costs.shape[2]))
        if variant.learn_temperature:
            temperature = temperature * weights["warmth"][0].exp()
        return ClosedCells.apply(costs, temperature, searched)

    def _contest(self, weights: Mapping[str, Any], inputs: Any, closed: Any, path: Any) -> Any:
        """Return the discriminator's loss plus the generator's. Each moves only its weights."""
        from torch.nn.functional import softplus

        judge = convolving(weights)
        frozen = convolving({name: weight.detach() for name, weight in weights.items()})
        judging = softplus(_doubt(judge, inputs, path))
        judging = judging + softplus(-_doubt(judge, inputs, closed.detach()))
        return _ADVERSARY * (judging + softplus(_doubt(frozen, inputs, closed))).mean()

    def model(self, weights: Arrays, held_out: Arrays) -> GuidanceNet:
        import torch

        variant, rng = self._variant, np.random.default_rng(0)
        scene, row = (rng.integers(n, size=_CALIBRATION) for n in held_out["ends"].shape[:2])
        pictures = held_out["picture"][scene, row % held_out["picture"].shape[1]]
        inputs = planes(pictures, held_out["ends"][scene, row], variant)
        noise = rng.standard_normal((_CALIBRATION, NOISE), np.float32)
        batch = list(map(torch.tensor, (inputs, noise)[: 1 + (variant.routes != "one")]))
        graph = exported(
            lambda layers, *inputs: guidance(convolving(layers), variant, *inputs)[0],
            folded(lambda convolve: guidance(convolve, variant, *batch), weights),
            *self._example(),
        )
        details = {"variant": dataclasses.asdict(variant), "channels": self._source.channels}
        model = GuidanceNet({**weights, GRAPH: graph}, details)
        model.report.update(report_on(model, self._source))
        if variant.learn_temperature:
            model.report["temperature"] = variant.temperature * math.exp(weights["warmth"][0])
        return model
