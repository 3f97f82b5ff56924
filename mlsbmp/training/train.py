"""``train``."""

import functools
import importlib.util
import inspect
import tempfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath, as_path
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.values import whole
from mlsbmp.errors import InputError, unknown
from mlsbmp.experiments import generated
from mlsbmp.experiments.identity import described
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.models.file import digest
from mlsbmp.selection.selector import Selector
from mlsbmp.selection.stopper import Stopper
from mlsbmp.training.checkpoints import Checkpoints
from mlsbmp.training.generation import scene_of
from mlsbmp.training.recipe import Arrays, Recipe
from mlsbmp.training.recipes.arm_sampler.recipe import ArmRecipe
from mlsbmp.training.recipes.clearance_net.recipe import ClearanceRecipe
from mlsbmp.training.recipes.cost_to_go.recipe import RoadmapRecipe
from mlsbmp.training.recipes.ensemble import fit_selector
from mlsbmp.training.recipes.l2rrt.recipe import LatentRecipe
from mlsbmp.training.recipes.learned_astar import TableRecipe
from mlsbmp.training.recipes.loha import EscapeRecipe
from mlsbmp.training.recipes.map_cost_to_go import MapCostRecipe
from mlsbmp.training.recipes.neural_astar.recipe import GuidanceRecipe
from mlsbmp.training.recipes.neural_rrtstar import PathRecipe
from mlsbmp.training.recipes.policy.recipe import PolicyRecipe
from mlsbmp.training.recipes.steering import SteeringRecipe
from mlsbmp.training.recipes.stopping.recipe import fit_stopper
from mlsbmp.training.recipes.stroll.recipe import StrollRecipe
from mlsbmp.training.recorded import results_of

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
        GuidanceRecipe,
        TableRecipe,
        EscapeRecipe,
        ArmRecipe,
        StrollRecipe,
    )
}
ON_MAPS = tuple(
    own.method for own in (PathRecipe, MapCostRecipe, GuidanceRecipe, TableRecipe, EscapeRecipe)
)
FOR_VEHICLES = (SteeringRecipe.method, PolicyRecipe.method)
FROM_RESULTS = (Selector.name, Stopper.name)
METHODS = (*RECIPES, *FROM_RESULTS, Manifold.name)

_BY_SCENES = tuple(method for method in RECIPES if method != LatentRecipe.method)
_TAKERS = {
    "steps": tuple(RECIPES),
    "scenes": _BY_SCENES,
    "experience": (PolicyRecipe.method, LatentRecipe.method),
    "latent_size": (LatentRecipe.method,),
    "options": (GuidanceRecipe.method, TableRecipe.method, StrollRecipe.method),
    "pretrained": (GuidanceRecipe.method,),
    "planners": FROM_RESULTS,
    "trade": (Stopper.name,),
    "scheduler": (*_BY_SCENES, Selector.name),
}


def train(
    method: str,
    source: Any = None,
    seed: int = 0,
    *,
    steps: int | None = None,
    experience: int | None = None,
    latent_size: int | None = None,
    scenes: int | None = None,
    planners: str | Iterable[str] | None = None,
    trade: float | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: Any = None,
    workers: int | None = None,
    scheduler: Any = None,
    device: str = "cpu",
    checkpoint: FilePath | None = None,
    out: FilePath | None = None,
    command: str | None = None,
) -> Any:
    """Train a model. A network needs torch, from the extra ``train``; using the model does not.

    Args:
        method: ``clearance-net``, ``cost-to-go``, ``neural-rrtstar``, ``map-cost-to-go``,
            ``steering``, ``policy``, ``l2rrt``, ``neural-astar``, ``learned-astar``, ``loha``,
            ``ensemble``, ``stopping``, ``arm-sampler``, ``stroll`` or ``manifold``.
        source: For the first two, a ``SimpleSetup``, a ``SpaceInformation`` or a ``Cell``; for
            ``cost-to-go`` also problems in one scene. For the next two, maps to fine-tune the
            shipped model on; or None, to train a new one on generated maps. For the next two, a
            ``Vehicle``, its name or model file, a problem, or an ``ompl.control.SimpleSetup``.
            For ``l2rrt``, an ``.npz`` file, its arrays, or a simulator with Gymnasium's interface.
            For the three searches, maps or None; for ``neural-astar`` also ``.npz`` files of small
            maps or of images, their arrays, or ``terrain``.
            For the next two, an experiment's results or their folder; without any, ``ensemble``
            runs one on generated problems. For ``arm-sampler``, arm problems, each alone or paired
            with its path; or a ``Robot``, for generated ones. For ``stroll``, problems,
            ``SimpleSetup`` objects or a ``Cell``. For ``manifold``, demonstrations paired with
            their constraint. Except for results, also a function that makes the source.
        seed: The same seed gives the same model on the same machine.
        steps: Gradient steps. By default they follow from the size of the problem.
        experience: For ``policy``, the decisions that it learns from by reinforcement. For
            ``l2rrt``, the transitions to collect from a simulator.
        latent_size: For ``l2rrt``, the length of a code: by default 2 for pictures, else up to 8.
        scenes: Scenes to generate, of which a tenth is held out for the report. Likewise.
        planners: Of the results' planners, those to choose among; or the one to stop.
        trade: For ``stopping``, the share of the cost that a second is worth.
        options: For ``neural-astar``, ``learned-astar`` and ``stroll``, the variant.
        pretrained: For ``neural-astar``, a model to go on from, whose variant is the default.
        workers: Processes that generate scenes; by default one a core. 1 forks nothing.
        scheduler: In their place Dask's, as for an experiment. The source is sent to its workers.
        device: Where torch learns, such as ``cuda``.
        checkpoint: A folder to keep progress in, and to resume from. It is emptied at the end.
        out: A file to save the model to, before the checkpoint is emptied.
        command: What to record in the model as its origin; by default this call.
    """
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    for file in (out, checkpoint):  # Refused now, and not once the training is done.
        if file is not None:
            as_path(file)
    if not isinstance(command, str | None):
        raise InputError(f"command must be text, got {command!r}")
    seed, place = whole(seed, "seed"), Place(workers, scheduler)
    given: dict[str, Any] = {
        "steps": steps,
        "experience": experience,
        "latent_size": latent_size,
        "scenes": scenes,
    }
    given |= {"planners": planners, "trade": trade, "scheduler": scheduler}
    given |= (chosen := {"options": options, "pretrained": pretrained})
    for option, value in given.items():
        if value is not None and method not in _TAKERS[option]:
            raise InputError(
                f"{method} takes no {option}; that is for {', '.join(_TAKERS[option])}"
            )
    checkpoints = None
    if method == Manifold.name:
        model: Any = _manifold(_made(source), seed, command)
    elif method in FROM_RESULTS:
        command = command or f"mlsbmp.train({method!r}, results, {seed=}, {planners=}, {trade=})"
        if method == Stopper.name:
            model = fit_stopper(results_of(source), seed, planners, trade, command)
        else:
            model = _selector(source, seed, planners, place, command)
    else:
        counts = {
            key: _count(given[key], key) for key in ("steps", "scenes", "experience", "latent_size")
        }
        model, checkpoints = _network(
            method,
            source,
            {key: own for key, own in chosen.items() if own is not None},
            seed,
            counts,
            place,
            device,
            checkpoint,
            command,
        )
    if out is not None:
        model.save(out)
    if checkpoints:
        checkpoints.remove()
    return model


def _manifold(source: Any, seed: int, command: str | None) -> Manifold:
    if not (isinstance(source, tuple) and len(source) == 2):
        raise InputError("manifold learns from a pair: the demonstrations, and their constraint")
    model = Manifold.fit(*source, seed=seed)
    model.command = command or model.command
    return model


def _selector(source: Any, seed: int, planners: Any, place: Place, command: str) -> Selector:
    if source is not None:
        return fit_selector(results_of(source), seed, planners, command)
    with tempfile.TemporaryDirectory() as folder:
        results = generated.experiment(seed).run(
            folder, place.workers, place.scheduler, export=False
        )
        return fit_selector(results, seed, planners, command)


def _network(
    method: str,
    source: Any,
    chosen: dict[str, Any],
    seed: int,
    counts: dict[str, int | None],
    place: Place,
    device: str,
    folder: FilePath | None,
    command: str | None,
) -> tuple[Any, Checkpoints]:
    for package in ("torch", "stable_baselines3")[: 1 + (method == PolicyRecipe.method)]:
        if importlib.util.find_spec(package) is None:
            raise InputError(
                f'training needs {package}; in the project\'s folder, run pip install ".[train]"'
            )
    from mlsbmp.training.loop import Training, usable_device

    target, own = usable_device(device), {key: counts[key] for key in ("experience", "latent_size")}
    if method == LatentRecipe.method:
        recipe: Recipe = LatentRecipe(_made(source), seed, *own.values())
    else:
        recipe = _recipe(method, source, chosen)
    recipe.steps, recipe.scenes = counts["steps"] or recipe.steps, counts["scenes"] or recipe.scenes
    if isinstance(recipe, PolicyRecipe):
        recipe.experience = counts["experience"] or recipe.experience
        own = {"scenes": recipe.scenes, "experience": recipe.experience}
    elif not isinstance(recipe, LatentRecipe):
        own = {"scenes": recipe.scenes}
    settings = ", ".join(
        f"{k}={v}" for k, v in {"seed": seed, "steps": recipe.steps, **own}.items()
    )
    settings += "".join(f", {key}={described(value)}" for key, value in chosen.items())
    # A black box has no fingerprint, but its answers do.
    answers = [recipe.scene(np.random.default_rng([seed, 3, 0]), None)]  # Refuses a useless one.
    answers += [scene_of(recipe, [seed, 3, k], None) for k in (1, 2)]
    fits = digest(method, settings, *(array for scene in answers for array in scene.values()))
    checkpoints = Checkpoints(folder, fits)
    if isinstance(recipe, PolicyRecipe):
        recipe.practise(seed, target, checkpoints)
    remake = functools.partial(_recipe, method, source, chosen, getattr(recipe, "policy", None))
    command = command or f"mlsbmp.train({method!r}, source, {settings})"
    return Training(recipe, seed, target, checkpoints).run(place, remake, command), checkpoints


def _made(source: Any) -> Any:
    """Call a function that makes the source. One that takes arguments is a checker, say."""
    try:
        inspect.signature(source).bind()
    except (TypeError, ValueError):
        return source
    return source()


def _recipe(
    method: str, source: Any, chosen: dict[str, Any], policy: Arrays | None = None
) -> Recipe:
    recipe: Any = RECIPES[method](_made(source), **chosen)
    if policy is not None:
        recipe.policy = policy
    return recipe


def _count(value: Any, what: str) -> int | None:
    if value is not None and not whole(value, what):
        raise InputError(f"{what} must be at least 1")
    return value and int(value)
