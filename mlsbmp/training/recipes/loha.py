"""The recipe for ``loha``: LoHA*'s local heuristic, learned on the states that searches meet."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.models.file import Arrays
from mlsbmp.search import car
from mlsbmp.search.escapes import Escapes
from mlsbmp.search.loha import HIDDEN, INPUTS, EscapeNet, car_search, log_escape, window_inputs
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.map_source import MapRecipe

_ROWS, _SIDE, _MOST_EXPANSIONS = 512, 96, 3000
_CLUTTERED, _SCALE = 0.5, 127  # The share of maps that are random cells; of inputs, as bytes.


class EscapeRecipe(MapRecipe):
    """A scene is one query. The first round searches with weighted A*, the rest with the model."""

    name = EscapeNet.name
    rounds, steps, scenes, batch, rate = 3, 45_000, 9000, 1024, 4e-3

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        window = rng.normal(0, 0.12, (INPUTS, car.HEADINGS, HIDDEN))
        first = {"window": window, "layer": rng.normal(0, 0.1, (car.LAYERS, HIDDEN))}
        return first | perceptron_weights(rng, "escape", (HIDDEN, HIDDEN, 1))

    def _map(self, rng: np.random.Generator) -> tuple[Grid, np.ndarray]:
        if self.maps.is_given or rng.random() > _CLUTTERED:
            return self.maps.draw(rng, _SIDE)
        blocked = rng.random((_SIDE, _SIDE)) < rng.uniform(0.1, 0.35)
        return Grid.of(blocked), np.argwhere(~blocked)[:, ::-1]

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        grid, places = self._map(rng)
        (start, goal), weight = rng.choice(places, 2).astype(int).tolist(), 2 ** rng.uniform(1, 7)
        if weights is None:
            search = car_search(grid, start, goal, weight, bounded=False)
        else:
            search = EscapeNet(weights, {}).search(grid, start, goal, weight)
        met = search.run(expansions=_MOST_EXPANSIONS).generated()
        states = met[rng.choice(len(met), _ROWS, len(met) < _ROWS)]
        inputs = np.rint(_SCALE * window_inputs(grid, states, goal)).astype(np.int8)
        escape = np.log1p(Escapes.toward(grid, goal).of(states), dtype=np.float32)
        return {"inputs": inputs, "layer": states[:, 2].astype(np.int16), "escape": escape}

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        said = log_escape(weights, batch["inputs"] / _SCALE, batch["layer"].long())
        return (said - batch["escape"]).square().mean()

    def model(self, weights: Arrays, held_out: Arrays) -> EscapeNet:
        scenes = zip(held_out["inputs"], held_out["layer"], strict=True)
        said = [log_escape(weights, rows / np.float32(_SCALE), layers) for rows, layers in scenes]
        error = float(np.mean((said - held_out["escape"]) ** 2))
        report = {"squared_error": error, "of_a_constant": float(held_out["escape"].var())}
        return EscapeNet(weights, {"report": report})
