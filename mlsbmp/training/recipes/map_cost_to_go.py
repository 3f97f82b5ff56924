"""The recipe for ``map-cost-to-go``: the distances of an any-angle Dijkstra search."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.heuristics import map_cost
from mlsbmp.heuristics.map_cost import MapCostNet, ratio
from mlsbmp.heuristics.routes import INPUTS, route_inputs
from mlsbmp.maps import portals
from mlsbmp.maps.field import PortalField
from mlsbmp.native.kernels import load
from mlsbmp.search import best_first
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.map_source import MapSource
from mlsbmp.training.recipe import Arrays

_ROWS, _WIDTH = 128, 16
_NEAR = 24.0  # Cells. Errors count relative to the distance plus this.
_QUANTILE = 0.35  # An estimate that is too low only lets more samples in.


class MapCostRecipe:
    """Trains from nothing on generated maps, or fine-tunes the shipped model on a user's."""

    method, rounds, batch = MapCostNet.name, 1, 1024

    def __init__(self, source: Any) -> None:
        self._maps = MapSource(source)
        self.steps, self.scenes, self.rate = (
            (2000, 400, 2e-3) if self._maps.is_own else (20_000, 4000, 1e-2)
        )
        load(*portals.KERNELS, *map_cost.KERNELS, *best_first.KERNELS)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        if self._maps.is_own:
            return dict(MapCostNet.shipped().arrays)
        return perceptron_weights(rng, "layer", (INPUTS, _WIDTH, 1))

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        grid, cells = self._maps.draw(rng)
        goal = rng.choice(cells)
        distances = best_first.GridSearch(grid, goal, any_angle=True).run().distances()
        field = PortalField.at(grid.portals, goal).everywhere()
        rows = rng.integers(field.count, size=_ROWS)
        own = grid.portals.portal_table[chosen := field.order_table[rows]]
        x, y = own["x"].astype(int), own["y"].astype(int)
        truth = (distances[y, x] + distances[y - 1 + own["upright"], x - own["upright"]]) / 2
        return {
            "inputs": route_inputs(field)[rows],
            "rough": field.mark_table["cost"][chosen],
            "truth": truth.astype(np.float32),
        }

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        truth = batch["truth"]
        error = 100 * (ratio(weights, batch["inputs"]) * batch["rough"] - truth) / (truth + _NEAR)
        return (error * (1 - _QUANTILE)).maximum(-error * _QUANTILE).mean()

    def model(
        self, weights: Arrays, held_out: Arrays, effort: dict[str, Any], command: str
    ) -> MapCostNet:
        inputs, report = held_out["inputs"].reshape(-1, INPUTS), dict(effort)
        rough, truth = held_out["rough"].ravel(), held_out["truth"].ravel()
        guesses = {"error": ratio(weights, inputs) * rough, "error_without_learning": rough}
        if self._maps.is_own:
            guesses["shipped_error"] = ratio(MapCostNet.shipped().arrays, inputs) * rough
        for name, guess in guesses.items():
            report[name] = float(np.mean(np.abs(guess - truth) / (truth + _NEAR)))
        return MapCostNet(weights, {"report": report}, command)
