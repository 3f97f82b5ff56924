"""The recipe for ``neural-rrtstar``: which cells lie on the paths of an any-angle A*."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.maps import portals
from mlsbmp.maps.blocks import SIDE
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import GRAPH, perceptron
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.samplers.neural import corridor
from mlsbmp.samplers.neural.corridor import CELLS, Corridor
from mlsbmp.samplers.neural.patches import INPUTS, WINDOW, describe, patches
from mlsbmp.samplers.neural.sampler import PathNet
from mlsbmp.search import best_first
from mlsbmp.training.layers import exported, perceptron_weights
from mlsbmp.training.map_source import MapRecipe

_ROWS, _STARTS = 320, 12
_WIDTH, _CHANNELS, _KERNEL = 128, 12, 5
_FAVOUR = 3.0  # How many times likelier a region of the best routes is to become an example.
_ON_PATH, _TURN = 1, 2


def logits(weights: Mapping[str, Any], inputs: Any) -> Any:
    """Return (n, 2, 64) logits.

    A 5 x 5 convolution finds corners and doors. A second branch reads the whole window with the
    route, as a convolution with a stride of one block would. It says which of those features count
    here, and adds its own guess for each cell.
    """
    import torch

    n, edge = inputs.shape[0], (WINDOW - SIDE - _KERNEL + 1) // 2
    window = inputs[:, : WINDOW * WINDOW].reshape(n, 1, WINDOW, WINDOW)[..., edge:-edge, edge:-edge]
    shapes = torch.conv2d(window, weights["shapes"], weights["shapes_bias"]).relu()
    route = perceptron(weights, "route", inputs - 0.3)
    mixing = route[:, : 2 * _CHANNELS].reshape(n, 2, _CHANNELS)
    guess = route[:, 2 * _CHANNELS :].reshape(n, 2, CELLS)
    return mixing @ shapes.reshape(n, _CHANNELS, CELLS) + guess


def _labels(path: Array, shape: tuple[int, int]) -> np.ndarray:
    """Return blocks ``[row, column]`` of 64 labels each."""
    labels = np.zeros((shape[0] * SIDE, shape[1] * SIDE), np.uint8)
    for a, b in itertools.pairwise(path):
        x, y = np.linspace(a, b, int(np.abs(b - a).max()) + 1).astype(int).T
        labels[y, x] = _ON_PATH
    x, y = path[1:-1].astype(int).T
    labels[y, x] |= _TURN
    return labels.reshape(shape[0], SIDE, shape[1], SIDE).swapaxes(1, 2).reshape(*shape, CELLS)


class PathRecipe(MapRecipe):
    """Trains from nothing on generated maps, or fine-tunes the shipped model on a user's."""

    name = PathNet.name
    steps, scenes, batch, rate = 80_000, 6000, 256, 2.5e-3

    def prepare(self) -> None:
        super().prepare()
        if self.maps.is_given:
            self.steps, self.scenes, self.rate = 4000, 400, 5e-4
        load(*portals.KERNELS, *corridor.KERNELS, describe, *best_first.KERNELS)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        if self.maps.is_given:
            return {name: a for name, a in PathNet.shipped().arrays.items() if name != GRAPH}
        widths = (INPUTS, _WIDTH, _WIDTH, _WIDTH, 2 * (_CHANNELS + CELLS))
        weights = perceptron_weights(rng, "route", widths)
        weights["route3_bias"][2 * _CHANNELS :] = -4.0
        weights["shapes"] = rng.normal(0, 0.3, (_CHANNELS, 1, _KERNEL, _KERNEL))
        weights["shapes_bias"] = np.full(_CHANNELS, 0.1)
        return weights

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        inputs, labels, odds = (list[np.ndarray]() for _ in range(3))
        while not inputs:
            grid, cells = self.maps.draw(rng)
            goal, *starts = rng.choice(cells, _STARTS + 1)
            search = best_first.GridSearch(grid, goal, any_angle=True).run()
            for start in starts:
                route = Corridor(grid, start, goal)
                rows, near, progress, _ = patches(route, route.count)
                if not len(near):
                    continue
                regions, path = route.table[near], search.path_to(start)
                assert path is not None
                blocks = _labels(path, (grid.portals.down, grid.portals.across))
                found = blocks[regions["y"].astype(int) // SIDE, regions["x"].astype(int) // SIDE]
                # Cells of other regions get no label; the best routes matter most.
                labels.append(np.where(progress[near] >= 0, found, 255).astype(np.uint8))
                inputs.append(np.rint(rows * 255).astype(np.uint8))
                odds.append(1 + (_FAVOUR - 1) * (regions["slack"] < 2))
        chance = np.concatenate(odds)
        kept = rng.choice(len(chance), _ROWS, len(chance) < _ROWS, chance / chance.sum())
        return {"inputs": np.concatenate(inputs)[kept], "labels": np.concatenate(labels)[kept]}

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        labels = batch["labels"][:, None]
        actual = torch.cat([labels & _ON_PATH, (labels & _TURN) >> 1], 1).float()
        counts = (labels != 255) * torch.tensor([[1.0], [3.0]], device=labels.device)
        said = logits(weights, batch["inputs"] / 255)
        return torch.nn.functional.binary_cross_entropy_with_logits(said, actual, counts)

    def model(self, weights: Arrays, held_out: Arrays) -> PathNet:
        inputs = held_out["inputs"].reshape(-1, INPUTS) / np.float32(255)
        labels = held_out["labels"].reshape(-1, CELLS)
        graph = exported(lambda layers, rows: logits(layers, rows).sigmoid(), weights, inputs[:3])
        model = PathNet({**weights, GRAPH: graph}, {})
        rivals = {"": model, **({"shipped_": PathNet.shipped()} if self.maps.is_given else {})}
        for prefix, rival in rivals.items():
            chances = rival.predict(inputs)
            for k, (name, bit) in enumerate((("path", _ON_PATH), ("turn", _TURN))):
                chance, actual = chances[:, k][labels != 255], labels[labels != 255] & bit > 0
                # How many times likelier than a uniform sample of the corridor one is to hit.
                gain = chance[actual].sum() / chance.sum() / actual.mean() if actual.any() else None
                model.report[f"{prefix}{name}_gain"] = gain and float(gain)
        return model
