"""``train``."""

import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, unknown
from mlsbmp.files import FilePath
from mlsbmp.models.file import digest
from mlsbmp.training.checkpoints import Checkpoints
from mlsbmp.training.clearance_recipe import ClearanceRecipe
from mlsbmp.training.latent_recipe import LatentRecipe
from mlsbmp.training.map_cost_recipe import MapCostRecipe
from mlsbmp.training.path_recipe import PathRecipe
from mlsbmp.training.policy_recipe import PolicyRecipe
from mlsbmp.training.recipe import Recipe
from mlsbmp.training.roadmap_recipe import RoadmapRecipe
from mlsbmp.training.steering_recipe import SteeringRecipe
from mlsbmp.values import whole

RECIPES: dict[str, Callable[..., Recipe]] = {
    recipe.method: recipe
    for recipe in (
        ClearanceRecipe,
        PathRecipe,
        MapCostRecipe,
        RoadmapRecipe,
        SteeringRecipe,
        PolicyRecipe,
        LatentRecipe,
    )
}
ON_MAPS = (PathRecipe.method, MapCostRecipe.method)
FOR_VEHICLES = (SteeringRecipe.method, PolicyRecipe.method)


def train(
    method: str,
    source: Any = None,
    seed: int = 0,
    *,
    steps: int | None = None,
    experience: int | None = None,
    latent_size: int | None = None,
    scenes: int | None = None,
    workers: int | None = None,
    device: str = "cpu",
    checkpoint: FilePath | None = None,
    out: FilePath | None = None,
    command: str | None = None,
) -> Any:
    """Train a model. This needs torch, from the extra ``train``; using the model does not.

    Args:
        method: ``clearance-net``, ``cost-to-go``, ``neural-rrtstar``, ``map-cost-to-go``,
            ``steering``, ``policy`` or ``l2rrt``.
        source: For the first two, a ``SimpleSetup``, a ``SpaceInformation`` or a ``Cell``; for
            ``cost-to-go`` also problems in one scene. For the next two, maps to fine-tune the
            shipped model on; or None, to train a new one on generated maps. For the next two, a
            ``Vehicle``, its name or model file, a problem, or an ``ompl.control.SimpleSetup``.
            For ``l2rrt``, an ``.npz`` file, its arrays, or a simulator with Gymnasium's interface.
        seed: The same seed gives the same model on the same machine.
        steps: Gradient steps. By default they follow from the size of the problem.
        experience: For ``policy``, the decisions that it learns from by reinforcement. For
            ``l2rrt``, the transitions to collect from a simulator.
        latent_size: For ``l2rrt``, the length of a code: by default 2 for pictures, else up to 8.
        scenes: Scenes to generate, of which a tenth is held out for the report. Likewise.
        workers: Processes that generate them; by default one a core. 1 forks nothing.
        device: Where torch learns, such as ``cuda``.
        checkpoint: A folder to keep progress in, and to resume from. It is emptied at the end.
        out: A file to save the model to, before the checkpoint is emptied.
        command: What to record in the model as its origin; by default this call.
    """
    if not isinstance(method, str) or method not in RECIPES:
        raise unknown("method", method, RECIPES)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    seed, workers = whole(seed, "seed"), _count(workers, "workers", cores)
    for package in ("torch", "stable_baselines3")[: 1 + (method == PolicyRecipe.method)]:
        if importlib.util.find_spec(package) is None:
            raise InputError(
                f'training needs {package}; in the project\'s folder, run pip install ".[train]"'
            )
    from mlsbmp.training.loop import Training, usable_device

    target = usable_device(device)
    if method == LatentRecipe.method:
        if scenes is not None:
            raise InputError("l2rrt takes experience in place of scenes")
        own = _count(experience, "experience", None), _count(latent_size, "latent_size", None)
        recipe: Recipe = LatentRecipe(source, seed, *own)
    elif latent_size is not None or (experience is not None and method != PolicyRecipe.method):
        raise InputError(
            "experience is for the methods policy and l2rrt, and latent_size for l2rrt"
        )
    else:
        recipe = RECIPES[method](source)
    recipe.steps = _count(steps, "steps", recipe.steps)
    recipe.scenes = _count(scenes, "scenes", recipe.scenes)
    settings = f"seed={seed}, steps={recipe.steps}, scenes={recipe.scenes}"
    if isinstance(recipe, PolicyRecipe):
        recipe.experience = _count(experience, "experience", recipe.experience)
        settings += f", experience={recipe.experience}"
    elif isinstance(recipe, LatentRecipe):
        settings = (
            f"seed={seed}, steps={recipe.steps}, experience={experience}, latent_size={latent_size}"
        )
    # A black box has no fingerprint, but its answers do.
    answers = (recipe.scene(np.random.default_rng([seed, 3, k]), None) for k in range(3))
    fits = digest(method, settings, *(array for scene in answers for array in scene.values()))
    checkpoints = Checkpoints(checkpoint, fits)
    command = command or f"mlsbmp.train({method!r}, source, {settings})"
    if isinstance(recipe, PolicyRecipe):
        recipe.practise(seed, target, checkpoints)
    model = Training(recipe, seed, target, checkpoints).run(workers, command)
    if out is not None:
        model.save(out)
    checkpoints.remove()
    return model


def _count(value: Any, what: str, default: Any) -> Any:
    if value is not None and not whole(value, what):
        raise InputError(f"{what} must be at least 1")
    return default if value is None else int(value)
