"""``train``: it checks the arguments, and has the method's recipe fit a model."""

import importlib.util
from collections.abc import Iterable, Mapping
from typing import Any

from mlsbmp._support.files import FilePath, as_path
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.values import whole
from mlsbmp.errors import InputError
from mlsbmp.experiments.identity import described
from mlsbmp.models.file import digest
from mlsbmp.models.model import Model
from mlsbmp.registry import RECIPES
from mlsbmp.training.checkpoints import Checkpoints
from mlsbmp.training.recipe import Recipe, TrainingRun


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
    """Train a model. A network needs torch, from the extra ``train``; our trained models do not.

    The source that each method takes:

    - ``clearance-net``: A ``SimpleSetup``, a ``SpaceInformation`` or a ``Cell``.
    - ``cost-to-go``: Any of those three, or problems in one scene.
    - ``arm-sampler``: Arm problems, each alone or with its path; a ``Robot``, for generated ones.
    - ``arm-guide``: Any of those, to fine-tune on; None, to train a new model on generated robots.
    - ``stroll``: Problems, ``SimpleSetup`` objects or a ``Cell``; None, for generated problems.
    - ``neural-rrtstar``, ``map-cost-to-go``: Maps to fine-tune on; None, to train a new model.
    - ``learned-astar``, ``loha``: Maps; None, for generated ones.
    - ``neural-astar``: Maps; None; ``.npz`` files of maps or images, their arrays; "terrain".
    - ``steering``, ``policy``: A ``Vehicle``, its name or file, a problem, a ``SimpleSetup``.
    - ``l2rrt``: An ``.npz`` file, its arrays, or a simulator with Gymnasium's interface.
    - ``ensemble``: An experiment's results or their folder; None, to run a generated one.
    - ``stopping``: An experiment's results or their folder.
    - ``manifold``: A pair: demonstrations, and their constraint.

    Args:
        method: The name of a recipe: one in this list, or one that you registered.
        source: What to learn from, or a function without arguments that returns it.
        seed: The same seed gives the same model on the same machine.
        steps: Gradient steps. The default depends on the method and the size of the problem.
        experience: For ``policy``, the decisions that it learns from by reinforcement. For
            ``l2rrt``, the transitions to collect from a simulator.
        latent_size: For ``l2rrt``, the length of a code: by default 2 for pictures, else up to 8.
        scenes: Scenes to generate, of which a tenth is held out for the report. The default
            depends on the method and the size of the problem.
        planners: For ``ensemble``, those of the results' planners to choose among. For
            ``stopping``, the one to stop.
        trade: For ``stopping``, the share of the cost that a second is worth.
        options: Values for the recipe's ``options``. Of ours, ``neural-astar``, ``learned-astar``,
            ``stroll`` and ``arm-guide`` have some.
        pretrained: For ``neural-astar`` and ``arm-guide``, a model to go on from. For the first,
            its variant is then the default.
        workers: Processes that generate scenes; by default one a core. 1 forks nothing.
        scheduler: A Dask scheduler whose workers generate them instead. They are sent the source.
        device: Where torch learns, such as ``cuda``.
        checkpoint: A folder to keep progress in, and to resume from. It is emptied at the end.
        out: A file to save the model to, before the checkpoint is emptied.
        command: What to record in the model as its origin; by default this call.

    Returns:
        The model, whose ``report`` says how it did on what was held out.

    Raises:
        InputError: If the source cannot be learned from, or the method does not take a keyword.
        ModelError: If training diverges, or the checkpoint is from another training.
    """
    kind = RECIPES[method]
    if out is not None:
        as_path(out)  # Refused now, and not once the training is done.
    if not isinstance(command, str | None):
        raise InputError(f"command must be text, got {command!r}")
    seed, place = whole(seed, "seed"), Place(workers, scheduler)
    counts = dict(steps=steps, experience=experience, latent_size=latent_size, scenes=scenes)  # noqa: C408
    given: dict[str, Any] = {key: _count(n, key) for key, n in counts.items() if n is not None}
    others = {"planners": planners, "trade": trade, "pretrained": pretrained}
    given |= {key: value for key, value in others.items() if value is not None}
    for key in [*given, *["scheduler"] * (scheduler is not None)]:
        if key not in kind.keywords:
            taken = ", ".join(kind.keywords) or "none of the keywords that differ between methods"
            raise InputError(f"{method} takes no {key}; it takes {taken}")
    _check_installation(kind, device)
    checkpoints = Checkpoints(checkpoint)
    recipe = kind(source, options, seed, **given)
    settings = {"seed": seed, **given, **({"options": options} if options else {})}
    call = ", ".join(f"{key}={described(value)!r}" for key, value in settings.items())
    checkpoints.fingerprint = digest(method, call, recipe.fingerprint())
    model = recipe.fit(TrainingRun(place, device, checkpoints))
    if not isinstance(model, Model):
        raise InputError(f"what {method}'s fit returns must be an mlsbmp.Model, got {type(model)}")
    model.command = command or f"mlsbmp.train({method!r}, source, {call})"
    if out is not None:
        model.save(out)
    checkpoints.remove()
    return model


def _check_installation(kind: type[Recipe], device: str) -> None:
    """Refuse what is missing before the source is read, which may take minutes."""
    for module in kind.requires:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"training {kind.name} needs {module}; install it, or for all that mlsbmp's "
                'methods need, run pip install ".[train]" in its folder'
            )
    if "torch" in kind.requires:
        from mlsbmp.training.loop import check_device

        check_device(device)


def _count(value: Any, what: str) -> int:
    if not whole(value, what):
        raise InputError(f"{what} must be at least 1")
    return int(value)
