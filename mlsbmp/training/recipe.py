"""The interface through which ``train`` and ``mlsbmp train`` know how to make a model."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from mlsbmp._support.parallel.place import Place
from mlsbmp.errors import InputError, shown, unknown
from mlsbmp.experiments import identity
from mlsbmp.models.model import Model
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.training.checkpoints import Checkpoints


@dataclass(frozen=True)
class TrainingRun:
    """Where one call of ``train`` works. A recipe's ``fit`` is given it.

    Attributes:
        place: Has ``workers`` and ``scheduler``, as they were given to ``train``.
        device: Where torch learns, such as "cpu" or "cuda".
        checkpoints: Has ``save(name, arrays)`` and ``load(name)``, to resume after an interruption.
    """

    place: Place
    device: str
    checkpoints: Checkpoints


class Recipe(ABC):
    """How a model is trained. Give a subclass a ``name`` and ``fit``, and ``register`` it.

    To train a torch module in the package's loop, subclass ``TorchRecipe`` instead.

    Attributes:
        name: The ``method`` that ``train`` and ``mlsbmp train`` know it by.
        keywords: Those keywords of ``train`` that it takes, among ``steps``, ``scenes``,
            ``experience``, ``latent_size``, ``planners``, ``trade``, ``pretrained`` and
            ``scheduler``. One that is given replaces the attribute of its name, which is thus the
            default. The scheduler is in the run's ``place`` instead.
        options: What ``options=`` and ``--option NAME=VALUE`` may set, by name. Each is a default,
            which fixes the type if it is a number or a bool; or a ``Parameter``, with a range.
        chosen: The defaults among ``options``, updated with the given values.
        sources: The command's options that can name its source, among ``--source`` (an object in
            a script), ``--map`` (a list of paths), ``--model`` and ``--results`` (a path each),
            and ``--data`` (a string, or a list of them if it is repeated).
        needs_source: Whether the command must be given a source. If not, ``source`` may be None.
        requires: The modules that have to be installed.
        source: What to learn from. If a function without arguments was given, this is its result.
        seed: The seed of all its random numbers.
    """

    registered_as: ClassVar[str] = "recipe"
    name: ClassVar[str]
    keywords: ClassVar[tuple[str, ...]] = ()
    options: ClassVar[Mapping[str, Any]] = {}
    sources: ClassVar[tuple[str, ...]] = ("--source",)
    needs_source: ClassVar[bool] = True
    requires: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Any, options: Any = None, seed: int = 0, **keywords: Any) -> None:
        self._remake = functools.partial(type(self), source, options, seed, **keywords)
        self.chosen = self._chosen({} if options is None else options)
        self.source, self.seed = _made(source), seed
        vars(self).update(keywords)
        self.prepare()
        vars(self).update(keywords)  # They outrank the defaults that follow from the source.

    def prepare(self) -> None:  # noqa: B027
        """Read and check ``source``, and set any defaults that depend on it.

        Raises:
            InputError: If it cannot be learned from.
        """

    @abstractmethod
    def fit(self, run: TrainingRun) -> Model:
        """Return the trained model. The command prints its ``report``."""

    def fingerprint(self) -> str:
        """Return what tells this source and code from others, whose checkpoints are refused."""
        return identity.fingerprint([type(self), self.source])

    def __reduce__(self) -> tuple:
        # A recipe may hold compiled code, so a cluster's workers make theirs from the source.
        return self._remake, ()

    def _chosen(self, given: Any) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise InputError(f"options must be a mapping, got {shown(given)}")
        chosen = {key: v for key, v in self.options.items() if not isinstance(v, Parameter)}
        for key, value in given.items():
            if key not in self.options:
                raise unknown(f"option of {self.name}", key, self.options)
            chosen[key] = _checked(value, self.options[key], key)
        return chosen


def _checked(value: Any, declared: Any, name: str) -> Any:
    if type(declared) in (bool, int, float):
        declared = Parameter(type(declared), -1e18, 1e18)
    return declared.value(value, name) if isinstance(declared, Parameter) else value


def _made(source: Any) -> Any:
    """Call a function that makes the source. One that takes arguments, as a checker does, is it."""
    if not callable(source):  # Asking for a setup's signature would print it, and run its checker.
        return source
    try:
        inspect.signature(source).bind()
    except (TypeError, ValueError):
        return source
    return source()
