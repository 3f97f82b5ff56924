"""The recipe for ``l2rrt``.

First the encoder, decoder and dynamics learn together, from the observation and its predicted
successor. Then the codes stay as they are, and the dynamics and the classifier learn on them.
"""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.dynamics.worlds import WORLDS
from mlsbmp.errors import InputError
from mlsbmp.latent import networks
from mlsbmp.latent.model import LatentModel, scaled
from mlsbmp.models.file import Arrays, digest
from mlsbmp.training.dataset import HELD_OUT
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.recipes.l2rrt import initial
from mlsbmp.training.recipes.l2rrt.transitions import Transitions

MAX_SIZE = 32
FALSE_FREE, FALSE_BLOCKED = 0.05, 0.15
"""The threshold lets the first share of held-out colliding steps pass; but it blocks no more than
the second of the free ones, since a crash is made good and a tree that cannot grow is not."""

_TOGETHER = 0.1  # The share of the steps in which the codes are learned.
_PICTURES, _SAMPLE, _TARGETS = 24, 20_000, 4096
_POOR_STEP, _POOR_JUDGE = 0.7, 0.6
_ROWS, _PARTS = 128, 50
_EXPERIENCE = 200_000  # Transitions to collect from a simulator.


class LatentRecipe(WeightsRecipe):
    """Learns from recorded transitions. The loop's scenes are groups of their row numbers."""

    name = LatentModel.name
    keywords = ("steps", "experience", "latent_size")
    sources = ("--source", "--data")
    steps, batch, rate = 20_000, 512, 4e-3
    experience: int | None = None
    latent_size: int | None = None

    def prepare(self) -> None:
        self._data = data = _transitions(self.source, self.seed, self.experience)
        self._sample = rows = np.random.default_rng(0).permutation(len(data.controls))[:_SAMPLE]
        self._pictures, self._codes = data.observations.ndim > 2, list[np.ndarray]()
        most = MAX_SIZE if self._pictures else min(MAX_SIZE, data.observations.shape[1])
        self._size = size = self.latent_size or (2 if self._pictures else min(8, most))
        if size > most or (self._pictures and size % 2):
            wanted = f"at most {MAX_SIZE} and the length of a vector, and even for pictures"
            raise InputError(f"latent_size must be {wanted}")
        limits = np.column_stack([data.controls.min(axis=0), data.controls.max(axis=0)])
        self._fixed = fixed = {"limits": limits, **_normalisation(data, rows)}
        self._controls = scaled(data.controls, limits.mean(axis=1), np.ptp(limits, axis=1) / 2)
        self._scenes = np.zeros((1, 0), np.float32)
        if data.scenes is not None:
            self._scenes = scaled(data.scenes, fixed["scene_middle"], fixed["scene_scale"])
        if self._pictures and self._scenes.shape[1:3] != data.observations.shape[1:3]:
            fixed["mean_picture"] = self._seen(data.observations, rows[:2000]).mean(axis=0)[None]
        self._layers, self._groups = networks.layered(self._scenes), _grouped(data)
        self.scenes = len(self._groups)
        self._held_out = np.isin(np.arange(len(data.controls)), self._groups[::HELD_OUT])
        for part in (data.collided[self._held_out], data.collided[~self._held_out]):
            if part.all() or not part.any():
                raise InputError("too few steps collide, or are free, to learn from and hold out")

    def draw(self, number: int, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        return {"rows": self._groups[number]}

    def fingerprint(self) -> str:
        data = self._data
        seen = data.observations[self._sample[:1000]]
        return digest(seen, data.controls, data.collided, data.scene_index, self._scenes)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        data, size, width, look = self._data, self._size, self._controls.shape[1], None
        if self._pictures:
            rows = self._sample[:500]
            seen = self._seen(data.observations, rows)
            weights = initial.picture_coders(rng, seen, self._backdrops(rows), size)
        else:
            weights = initial.vector_coders(rng, self._seen(data.observations, self._sample), size)
        if self._pictures and "mean_picture" not in self._fixed:
            look = np.tile(np.eye(2), (size // 2, 1)) / (size // 2), np.zeros(2)
        elif self._scenes.ndim > 2:
            rows = np.flatnonzero(~self._held_out)
            codes = self._encoded(weights, data.observations, rows)
            scene_index = data.scene_index[rows]
            look = initial.where_to_look(codes, data.collided[rows], self._scenes, scene_index)
        weights |= perceptron_weights(rng, "dynamics", (size + width, 48, 48, size))
        weights["linear"] = np.zeros((size + width, size))
        return weights | initial.classifier(rng, size, self._layers, look)

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        data, rows = self._data, batch["rows"].cpu().numpy()

        def tensor(array: Any) -> Any:
            return None if array is None else torch.as_tensor(array, device=batch["rows"].device)

        if progress < _TOGETHER:
            rows = rows[~data.collided[rows]][: _PICTURES if self._pictures else None]
            rows = rows if len(rows) else np.flatnonzero(~data.collided)[:1]
            seen = tensor(self._seen(data.observations, rows))
            after = tensor(self._seen(data.next_observations, rows))
            behind = tensor(self._backdrops(rows))
            codes = networks.encode(torch, weights, seen, behind)
            nexts = networks.encode(torch, weights, after, behind)
            guess = networks.advance(torch, weights, codes, tensor(self._controls[rows]))
            error = (networks.decode(torch, weights, codes, behind) - seen).square().mean()
            error = error + (networks.decode(torch, weights, guess, behind) - after).square().mean()
            return error * (300 if self._pictures else 30) + 30 * (guess - nexts).square().mean()
        arrays = {} if self._codes else {name: w.numpy(force=True) for name, w in weights.items()}
        codes, nexts = (tensor(array[rows]) for array in self._all_codes(arrays))
        guess = networks.advance(torch, weights, codes, tensor(self._controls[rows]))
        free = tensor(~data.collided[rows])
        scenes = tensor(self._layers), tensor(data.scene_index[rows, None])
        # As in planning, it judges the predicted step: a simulator may stop at a wall.
        logits = networks.free_logit(torch, weights, codes, guess.detach(), *scenes)
        drift = (free[:, None] * 20 * (guess - nexts)).square().mean()
        return drift + torch.nn.functional.binary_cross_entropy_with_logits(logits, free.float())

    def model(self, weights: Arrays, held_out: Arrays) -> LatentModel:
        data, rows = self._data, np.flatnonzero(self._held_out)
        codes, nexts = self._all_codes(weights)
        guess = networks.advance(np, weights, codes[rows], self._controls[rows])
        free = ~data.collided[rows]
        scenes = self._layers, data.scene_index[rows, None]
        logits = networks.free_logit(np, weights, codes[rows], guess, *scenes)
        chances, moves = 0.5 + 0.5 * np.tanh(logits / 2), np.linalg.norm(nexts - codes, axis=1)
        threshold = np.quantile(chances[~free], 1 - FALSE_FREE)
        threshold = min(threshold, np.quantile(chances[free], FALSE_BLOCKED))
        threshold = float(np.clip(threshold, 0.5, 0.9999))
        levels = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999])
        passing = ((chances[mask, None] >= levels).mean(axis=0) for mask in (~free, free))
        curve = np.column_stack([levels, *passing])
        error = np.linalg.norm(guess - nexts[rows], axis=1)[free].mean()
        report = {
            "scenes": len(self._scenes),
            "transitions": len(codes),
            "error_of_a_step": float(error / max(moves[rows][free].mean(), 1e-9)),
            "threshold": threshold,
            "false_free": float(np.mean(chances[~free] >= threshold)),
            "false_blocked": float(np.mean(chances[free] < threshold)),
        }
        _warn_if_poor(report)
        details = {
            "observation": list(data.observations.shape[1:]),
            "scene": None if data.scenes is None else list(data.scenes.shape[1:]),
            "pace": max(float(np.quantile(moves[~data.collided], 0.9)), 1e-6),
            "threshold": threshold,
            "report": report,
        }
        arrays = weights | self._fixed | {"curve": curve, "targets": codes[self._sample[:_TARGETS]]}
        return LatentModel(arrays, details)

    def _seen(self, observations: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return scaled(observations[rows], self._fixed["middle"], self._fixed["scale"])

    def _backdrops(self, rows: np.ndarray) -> Any:
        if not self._pictures or "mean_picture" in self._fixed:
            return self._fixed.get("mean_picture")
        return self._scenes[self._data.scene_index[rows]]

    def _encoded(self, weights: Arrays, observations: np.ndarray, rows: np.ndarray) -> np.ndarray:
        single = {name: array.astype(np.float32) for name, array in weights.items()}
        parts = np.array_split(rows, 1 + len(rows) // (16 if self._pictures else 4096))
        inputs = ((self._seen(observations, part), self._backdrops(part)) for part in parts)
        return np.concatenate([networks.encode(np, single, *pair) for pair in inputs])

    def _all_codes(self, weights: Arrays) -> Any:
        """Return the codes of all observations and their successors, by the first weights given."""
        if not self._codes:
            rows = np.arange(len(self._controls))
            for observations in (self._data.observations, self._data.next_observations):
                self._codes.append(self._encoded(weights, observations, rows))
        return self._codes


def _warn_if_poor(report: Mapping[str, float]) -> None:
    if report["error_of_a_step"] > _POOR_STEP:
        reason = "dynamics predict little: are the controls in their rows, the codes long enough?"
    elif report["false_free"] + report["false_blocked"] > _POOR_JUDGE:
        reason = "classifier tells little: do the labels and scenes belong to their rows?"
    else:
        return
    warnings.warn(f"the latent {reason} If so, train with more steps or data.", stacklevel=5)


def _transitions(source: Any, seed: int, experience: int | None) -> Transitions:
    if isinstance(source, str) and source in WORLDS:
        from mlsbmp.training.recipes.l2rrt.simulators import Simulator

        source = Simulator(source)
    if all(hasattr(source, name) for name in ("reset", "step", "action_space")):
        return Transitions.collect(source, experience or _EXPERIENCE, seed)
    if experience is not None:
        raise InputError("experience is for a simulator, not for recorded transitions")
    if isinstance(source, str | os.PathLike):
        return Transitions.read(source)
    if isinstance(source, Mapping):
        return Transitions.of(source)
    wanted = "an .npz file, a mapping of its arrays, a simulator with Gymnasium's interface"
    raise InputError(f"the source must be {wanted}, or one of {', '.join(WORLDS)}; got {source!r}")


def _normalisation(data: Transitions, rows: np.ndarray) -> Arrays:
    """Return the middles and scales that bring observations and scenes to about unit size."""

    def of_pictures(pictures: np.ndarray) -> tuple[Any, Any]:
        low, high = float(pictures.min()), float(pictures.max())
        return np.array([low]), np.array([high - low or 1.0])

    if data.observations.ndim > 2:
        middle, scale = of_pictures(data.observations)
    else:
        seen = data.observations[rows].astype(float)
        after = data.next_observations[rows].astype(float)
        middle, scale = seen.mean(axis=0), initial.vector_scales(seen, after)
    fixed = {"middle": middle, "scale": scale}
    if (scenes := data.scenes) is not None:
        spread = scenes.std(axis=0, dtype=float)
        of_vectors = scenes.mean(axis=0, dtype=float), np.where(spread > 0, spread, 1.0)
        middle, scale = of_pictures(scenes) if scenes.ndim > 2 else of_vectors
        fixed |= {"scene_middle": middle, "scene_scale": scale}
    return fixed


def _grouped(data: Transitions) -> np.ndarray:
    """Return (groups, n) row numbers, with each group filled up by repeating its rows.

    Every tenth group is held out. Unless there are few scenes, no scene is in two groups.
    """
    order = np.argsort(data.scene_index, kind="stable")
    if data.scene_index.max() + 1 < _PARTS:
        groups = np.array_split(np.arange(len(order)), _PARTS)
    else:  # Whole scenes, in groups of about equal size.
        firsts = np.flatnonzero(np.diff(data.scene_index[order])) + 1
        size = max(min(4 * _ROWS, len(order) // _PARTS), 1)
        groups = np.split(order, firsts[np.diff(firsts // size, prepend=0) > 0])
    longest = max(map(len, groups))
    return np.array([np.resize(group, longest) for group in groups])
