"""The recipe for ``stroll``: imitation of an oracle by DAgger, or fitted Q-learning.

The oracle knows which edges are blocked, and checks the one whose loss makes the longest detour.
Q-learning charges each check what it wastes: nothing for an edge of the final path or for finding
a blocked node, half for a blocked edge, and one for a free edge that is of no use.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlsbmp.experiments import generated
from mlsbmp.lazy import loop
from mlsbmp.lazy.edge_features import COLUMNS, FEATURES
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import MAX_NODES, MAX_WORLDS, LazyRoadmap
from mlsbmp.lazy.search import KERNELS, LazySPSearch
from mlsbmp.maps.generate import FAMILIES
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import perceptron
from mlsbmp.native.calls import Clock, ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.training.gradient_recipe import FruitlessError, WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.queries import free_ends
from mlsbmp.training.recipes.stroll.worlds import DRAWS, TrainingWorld, Worlds, verdicts, world_of

_ROWS, _CANDIDATES = 48, 16  # Choices from an episode, and edges from a choice.
_MOST_CHECKS, _GROWTHS, _TRIES = 1200, 2, 40
_DISCOUNT, _EXPLORING, _ORACLES_TURN = 0.7, 0.15, 0.2
_DETOUR = FEATURES.index("detour")


class _Episode:
    """A selector that knows which edges are blocked, and records each choice."""

    def __init__(
        self, world: TrainingWorld, weights: Arrays | None, imitates: bool, rng: Any
    ) -> None:
        self._world, self._weights, self._imitates, self._rng = world, weights, imitates, rng
        self._check, self._worth = world.validator.motion_check, dict[int, int]()
        self.search: LazySPSearch
        self.choices: list[tuple[np.ndarray, np.ndarray, int, int, float]] = []

    def _faults(self, arc: int) -> int:
        """Return 0 for a free arc, 1 for a blocked one, and 2 for one with a blocked node."""
        if arc not in self._worth:
            states = self.search.states_of([arc])
            at_node = verdicts(self._check, states[0, :, None].repeat(2, 1)).any()
            self._worth[arc] = 2 if at_node else int(verdicts(self._check, states)[0])
        return self._worth[arc]

    def score(self, features: np.ndarray) -> np.ndarray:
        path, rng, k = self.search.arcs, self._rng, len(features)
        arcs = [path[step] for step in self.search.selector.steps[:k]]
        faults = np.array([self._faults(arc) for arc in arcs])
        weights = self._weights
        learned = perceptron(weights, "score", features)[:, 0] if weights else np.zeros(k)
        scores = learned
        if self._imitates and (self._weights is None or rng.random() < _ORACLES_TURN):
            scores = (faults > 0) * (2 * faults + features[:, _DETOUR])
        elif not self._imitates and (self._weights is None or rng.random() < _EXPLORING):
            scores = rng.random(k)
        chosen = int(scores.argmax())
        self.choices.append((features, faults, chosen, arcs[chosen], float(learned.max())))
        return scores


def oracles_checks(world: TrainingWorld, roadmap: LazyRoadmap, seed: int) -> int:
    """Return how many edges the oracle checks in a query, before ``plan`` would turn to trees."""
    assert world.ends is not None
    load(*KERNELS)
    rng = np.random.default_rng([seed, len(roadmap.nodes)])
    episode = _Episode(world, None, True, rng)
    episode.search = search = LazySPSearch(roadmap, world.space, world.ends, 1, episode)
    for _ in range(_GROWTHS + 2):
        if search.run(world.validator.motion_check, Clock.asking(bool), 2**40) != loop.NO_PATH:
            break
        search.grow(rng, bool)
    del episode.search
    return search.selector.checks


class StrollRecipe(WeightsRecipe):
    """A scene is one lazy search, in one of the user's worlds or else in a generated one."""

    name = EdgePolicy.name
    needs_source = False
    rounds, steps, scenes, batch, rate = 4, 4000, 400, 256, 5e-3
    options: ClassVar = {
        "learning": Parameter.among("imitation", "q-learning"),
        "nodes": Parameter(int, 2, MAX_NODES),
        "worlds": Parameter(int, 1, MAX_WORLDS),
    }

    def prepare(self) -> None:
        self._learning = self.chosen.get("learning", "imitation")
        load(*KERNELS, *tree_search.KERNELS, ask_python)
        count, self._size = self.chosen.get("worlds"), self.chosen.get("nodes")
        self._worlds = None if self.source is None else Worlds(self.source, count)
        self._roadmap = self._worlds and self._worlds.roadmap(self._size)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        return perceptron_weights(rng, "score", (COLUMNS, 32, 16, 1))

    def _setting(self, rng: np.random.Generator) -> tuple[TrainingWorld, LazyRoadmap, Any]:
        """Return a world, its roadmap, and those of the roadmap's worlds that are too like it."""
        if not (self._worlds and self._roadmap):
            world, roadmap = _generated(rng), LazyRoadmap(self._size)
            roadmap.lay_out(world.space, None, int(rng.integers(2**62)))
            return world, roadmap, []
        worlds = self._worlds
        number = int(rng.integers(worlds.count) if worlds.repeats else rng.integers(2**20, 2**62))
        world = worlds.world(number)
        if worlds.repeats and (world.ends is None or rng.random() < 0.5):  # For more queries.
            ends = free_ends(world.validator, lambda: world.space.sample(2, rng), DRAWS)
            world = TrainingWorld(world.space, world.validator, ends)
        return world, self._roadmap, worlds.kin_of(number)

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        for _ in range(_TRIES):
            world, roadmap, seen = self._setting(rng)
            if world.ends is None:
                continue
            episode = _Episode(world, weights, self._learning == "imitation", rng)
            episode.search = search = LazySPSearch(roadmap, world.space, world.ends, 1, episode)
            search.disagreements[seen] = np.inf  # It must not be able to look this very world up.
            for _ in range(_GROWTHS + 1):
                left, clock = _MOST_CHECKS - search.selector.checks, Clock.asking(lambda: False)
                outcome = search.run(world.validator.motion_check, clock, left)
                if outcome != loop.NO_PATH:
                    break
                search.grow(rng, lambda: False)
            final = search.arcs if outcome == loop.SOLVED else []
            del episode.search
            if sum(faults.any() for _, faults, *_ in episode.choices) >= 2:
                return _examples(episode.choices, final, rng)
        raise FruitlessError(f"hardly an edge was blocked in {_TRIES} queries: nothing to learn")

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        if self._learning == "q-learning":  # The chosen edge is the first.
            values = perceptron(weights, "score", batch["features"][:, 0])[:, 0]
            return (values - batch["value"]).square().mean()
        scores = perceptron(weights, "score", batch["features"])[..., 0]
        chances = scores.masked_fill(batch["faults"] < 0, -1e4).log_softmax(1)
        return -(batch["oracle"] * chances).sum(1).mean()

    def model(self, weights: Arrays, held_out: Arrays) -> EdgePolicy:
        faults = held_out["faults"].reshape(-1, _CANDIDATES)
        scores = perceptron(weights, "score", held_out["features"].reshape(-1, COLUMNS))
        chosen = np.where(faults < 0, -np.inf, scores.reshape(faults.shape)).argmax(axis=1)
        report = {
            "choices_that_are_blocked": float(np.mean(faults[np.arange(len(faults)), chosen] > 0)),
            "the_same_by_chance": float(np.mean((faults > 0).sum(1) / (faults >= 0).sum(1))),
        }
        arrays, roadmap = self._roadmap.parts() if self._roadmap else ({}, None)
        details = {"learning": self._learning, "roadmap": roadmap, "report": report}
        return EdgePolicy({**weights, **arrays}, details)


def _generated(rng: np.random.Generator) -> TrainingWorld:
    if rng.random() < 0.4:
        shapes = rng.choice([*generated.SHAPES])
        return world_of(generated.arm_problem(generated.built_in_arm(), shapes, rng))
    return world_of(generated.map_problems(rng.choice([*FAMILIES]), False, rng)[0])


def _examples(choices: list, final: list[int], rng: np.random.Generator) -> Arrays:
    """Return random choices of an episode as examples. ``final`` are the arcs of its path."""
    found: Arrays = {
        "features": np.zeros((_ROWS, _CANDIDATES, COLUMNS), np.float32),
        "faults": np.full((_ROWS, _CANDIDATES), -1, np.int8),
        "value": np.zeros(_ROWS, np.float32),
    }
    for row, at in enumerate(rng.integers(len(choices), size=_ROWS)):
        features, faults, chosen, arc, _ = choices[at]
        others = rng.permutation(np.delete(np.arange(len(faults)), chosen))
        kept = np.append(chosen, others)[:_CANDIDATES]
        found["features"][row, : len(kept)] = features[kept]
        found["faults"][row, : len(kept)] = faults[kept]
        waste = 0.0 if arc in final else 1 - faults[chosen] / 2
        later = choices[at + 1][-1] if at + 1 < len(choices) else 0.0
        found["value"][row] = _DISCOUNT * later - waste
    # Any blocked edge is a fair choice, and the oracle's the best.
    blocked = found["faults"] > 0
    merit = blocked * np.exp(found["faults"] + 2 * found["features"][..., _DETOUR])
    found["oracle"] = merit / (merit.sum(axis=1, keepdims=True) + 1e-9)
    return found
