"""Making scenes on many cores. Each has its own seed, so where they are made changes nothing."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mlsbmp._support.parallel.job import Failure, Job
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.progress import track
from mlsbmp.errors import InputError
from mlsbmp.training.recipe import Arrays, FruitlessError, Recipe

_PATIENCE = 50


def scene_of(recipe: Recipe, seeds: list[int], weights: Arrays | None) -> Arrays:
    """For a source that has given a scene before: one unlucky draw must not end a training."""
    rng = np.random.default_rng(seeds)
    for _ in range(_PATIENCE):
        with contextlib.suppress(FruitlessError):
            return recipe.scene(rng, weights)
    return recipe.scene(rng, weights)


class Scenes(Job):
    """One round's scenes. A recipe holds compiled code, so a cluster's workers make their own."""

    def __init__(
        self, recipe: Recipe, remake: Callable[[], Recipe], seeds: list[int], weights: Arrays | None
    ) -> None:
        self._recipe, self._remake, self._seeds, self._weights = recipe, remake, seeds, weights

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recipe": None}

    def prepare(self) -> None:
        self._recipe = self._recipe or self._remake()

    def __call__(self, task: int) -> Arrays:
        return scene_of(self._recipe, [*self._seeds, task], self._weights)


def generate(job: Scenes, count: int, place: Place, description: str) -> Arrays:
    """Return the arrays of scenes 0 to ``count - 1``, stacked."""
    if place.workers == 1:
        with threadpool_limits(1):
            scenes = {index: job(index) for index in track(range(count), description)}
    else:
        with place.running(job) as results_of:
            results = results_of(range(count))
            scenes = dict(_made(*next(results)) for _ in track(range(count), description))
    return {name: np.stack([scenes[k][name] for k in range(count)]) for name in scenes[0]}


def _made(index: int, scene: Arrays | Failure) -> tuple[int, Arrays]:
    if isinstance(scene, Failure):
        raise scene.error or InputError(
            f"the checker crashed in a forked process ({scene.message}); try workers=1"
        )
    return index, scene
