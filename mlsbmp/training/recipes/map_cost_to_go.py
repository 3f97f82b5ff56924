"""The recipe for ``map-cost-to-go``: the distances of an any-angle Dijkstra search."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.heuristics import map_cost
from mlsbmp.heuristics.map_cost import MapCostNet, ratio
from mlsbmp.heuristics.routes import INPUTS, route_inputs
from mlsbmp.maps import portals
from mlsbmp.maps.field import PortalField
from mlsbmp.models.file import Arrays
from mlsbmp.native.kernels import load
from mlsbmp.search import best_first
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.map_source import MapRecipe

_ROWS, _WIDTH = 128, 16
_NEAR = 24.0  # Cells. Errors count relative to the distance plus this.
_QUANTILE = 0.35  # An estimate that is too low only lets more samples in.


class MapCostRecipe(MapRecipe):
    """Trains from nothing on generated maps, or fine-tunes the shipped model on a user's."""

    name = MapCostNet.name
    steps, scenes, batch, rate = 20_000, 4000, 1024, 1e-2

    def prepare(self) -> None:
        super().prepare()
        if self.maps.is_given:
            self.steps, self.scenes, self.rate = 2000, 400, 2e-3
        load(*portals.KERNELS, *map_cost.KERNELS, *best_first.KERNELS)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        if self.maps.is_given:
            return dict(MapCostNet.shipped().arrays)
        return perceptron_weights(rng, "layer", (INPUTS, _WIDTH, 1))

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        grid, cells = self.maps.draw(rng)
        goal = rng.choice(cells)
        distances = best_first.GridSearch(grid, goal, any_angle=True).run().distances()
        field = PortalField.at(grid.portals, goal).everywhere()
        rows = rng.integers(field.count, size=_ROWS)
        doors = grid.portals.portal_table[chosen := field.order_table[rows]]
        x, y = doors["x"].astype(int), doors["y"].astype(int)
        exact = (distances[y, x] + distances[y - 1 + doors["upright"], x - doors["upright"]]) / 2
        inputs, rough = route_inputs(field)[rows], field.mark_table["cost"][chosen]
        return {"inputs": inputs, "rough": rough, "exact": exact.astype(np.float32)}

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        exact = batch["exact"]
        error = 100 * (ratio(weights, batch["inputs"]) * batch["rough"] - exact) / (exact + _NEAR)
        return (error * (1 - _QUANTILE)).maximum(-error * _QUANTILE).mean()

    def model(self, weights: Arrays, held_out: Arrays) -> MapCostNet:
        inputs, report = held_out["inputs"].reshape(-1, INPUTS), {}
        rough, exact = held_out["rough"].ravel(), held_out["exact"].ravel()
        guesses = {"error": ratio(weights, inputs) * rough, "error_without_learning": rough}
        if self.maps.is_given:
            guesses["shipped_error"] = ratio(MapCostNet.shipped().arrays, inputs) * rough
        for name, guess in guesses.items():
            report[name] = float(np.mean(np.abs(guess - exact) / (exact + _NEAR)))
        return MapCostNet(weights, {"report": report})
