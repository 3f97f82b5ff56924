"""Making scenes on many cores. Each has its own seed, so where they are made changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from mlsbmp._support.parallel.job import Failure, Job
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.progress import track
from mlsbmp.errors import InputError
from mlsbmp.models.file import Arrays


@dataclass
class Scenes(Job):
    """One round's scenes.

    Attributes:
        draw: A recipe's ``draw``.
        seeds: With its place in the round, these seed a scene.
        numbers: The scenes' numbers, counted from the first round.
        weights: The weights so far; None in the first round.
    """

    draw: Callable[[int, np.random.Generator, Arrays | None], Arrays]
    seeds: list[int]
    numbers: range
    weights: Arrays | None

    def __call__(self, task: int) -> Arrays:
        rng = np.random.default_rng([*self.seeds, task])
        return self.draw(self.numbers[task], rng, self.weights)

    def generate(self, place: Place, description: str) -> list[Arrays]:
        """Return all of them in order, and show the progress under a description."""
        tasks = range(len(self.numbers))
        if place.workers == 1:
            with threadpool_limits(1):
                return [self(task) for task in track(tasks, description)]
        with place.running(self) as results_of:
            results = results_of(tasks)
            scenes = dict(_made(*next(results)) for _ in track(tasks, description))
        return [scenes[task] for task in tasks]


def _made(task: int, scene: Arrays | Failure) -> tuple[int, Arrays]:
    if isinstance(scene, Failure):
        raise scene.error or InputError(
            f"making a scene failed in a forked process ({scene.message}); try workers=1"
        )
    return task, scene
