"""The recipe for ``cost-to-go``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.geometry.state_encoding import state_features
from mlsbmp.heuristics.roadmap_cost import CostToGoNet, encoded, excess, straight_lines
from mlsbmp.models.file import Arrays
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.tree_search import KERNELS
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.recipes.cost_to_go.roadmaps import Roadmaps

_WAVES, _WIDTH, _CODE, _PAIR_WIDTH = 16, 64, 16, 32
_QUANTILE = 0.35  # Roadmap distances are too long, and too low an estimate only lets more in.
_KEPT = 0.98  # The share of free states that the threshold lets pass.


class CostToGoRecipe(WeightsRecipe):
    """Learns one scene's distances, from a roadmap around each of many queries."""

    name = CostToGoNet.name
    batch, rate = 512, 5e-3

    def prepare(self) -> None:
        self._roadmaps = Roadmaps(self.source)
        self._space = space = self._roadmaps.space
        self.steps = int(np.clip(400 * space.dimension**2, 3000, 30_000))
        self.scenes = int(np.clip(30 * space.dimension**2, 200, 3000))
        load(*KERNELS, ask_python)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        inputs = state_features(self._space, self._space.bounds.T).shape[1]
        return {
            "frequencies": rng.normal(0, 12 / inputs, (inputs, _WAVES)),
            "phases": rng.uniform(0, 2 * np.pi, _WAVES),
            **perceptron_weights(rng, "state", (inputs + _WAVES, _WIDTH, _WIDTH, 1 + _CODE)),
            **perceptron_weights(rng, "pair", (2 * _CODE + 1, _PAIR_WIDTH, 1)),
        }

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        space, (states, costs) = self._space, self._roadmaps.draw(rng)
        straight = np.column_stack([straight_lines(space, states, end) for end in states[:2]])
        features = state_features(space, states)
        return {
            "states": features,
            "ends": features[None, :2],
            "straight": (straight / space.extent).astype(np.float32),
            "excess": ((costs - straight) / space.extent).astype(np.float32),
        }

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        # Each state is paired with one of its ends.
        n, actual = len(batch["states"]), batch["excess"]
        rows, end = torch.arange(n), torch.arange(n) % 2
        codes = encoded(torch, weights, torch.cat([batch["states"], batch["ends"][rows, end]]))
        free, actual = ~actual[:, 0].isinf(), actual[rows, end]
        guess = excess(torch, weights, codes[:n], codes[n:], batch["straight"][rows, end])
        error = 40 * (guess - actual.nan_to_num(0.0, 0.0)) * actual.isfinite()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(8 * codes[:n, 0], free.float())
        return loss + (error * (1 - _QUANTILE)).maximum(-error * _QUANTILE).mean()

    def model(self, weights: Arrays, held_out: Arrays) -> CostToGoNet:
        logits, guesses = [], []
        for states, straight in zip(held_out["states"], held_out["straight"], strict=True):
            codes = encoded(np, weights, states)
            logits.append(codes[:, 0])
            guesses.append(excess(np, weights, codes, codes[1:2], straight[:, 1]).clip(0.0, None))
        actual, scores = held_out["excess"][..., 1], np.array(logits)
        free, known = ~np.isinf(actual), np.isfinite(actual)
        threshold = min(float(np.quantile(scores[free], 1 - _KEPT)), 0.0)
        total = float((actual + held_out["straight"][..., 1])[known].sum())
        report = {
            "error": float(np.abs(np.array(guesses) - actual)[known].sum()) / total,
            "error_of_straight_line": float(np.abs(actual[known]).sum()) / total,
            "free_or_blocked_accuracy": float(np.mean((scores > 0) == free)),
        }
        details = {
            "space": self._space.description(),
            "weights": self._space.weights.tolist(),
            "unit": self._space.extent,
            "threshold": threshold,
            "report": report,
        }
        return CostToGoNet(weights, details)
