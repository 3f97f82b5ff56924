"""What a trained model says for itself: its role in planning, and its file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from mlsbmp._support.files import FilePath
from mlsbmp.errors import ModelError, located
from mlsbmp.models.file import DAMAGE, ModelFile
from mlsbmp.registry import MODELS

_METHODS = {
    "sampler": "sample",
    "proxy": "clearance",
    "cost_to_go": "estimate",
    "steering": "control",
    "edge_selector": "score",
    "stop": "should_stop",
}


class Model(ABC):
    """Something learned, which ``save`` writes to a model file and ``load_model`` opens.

    ``Network`` and ``TorchModel`` are subclasses that have ``from_file`` and ``to_file`` ready.

    Attributes:
        name: What ``register`` and its files know it by.
        role: The argument of ``plan`` that it is given as, such as "sampler" or "proxy".
        planner: The planner that ``plan`` chooses when it is given this model and no planner's
            name. None leaves that choice to the problem.
        command: What made it. ``train`` sets this.
    """

    registered_as: ClassVar[str] = "model"
    name: ClassVar[str]
    role: ClassVar[str]
    planner: str | None = None
    command: str = ""

    def bind(self, problem: Any) -> Any:
        """Return the component for one query: by default the model itself.

        Raises:
            ModelError: If the model was made for another robot or space.
        """
        return self

    @classmethod
    def lacking(cls) -> str:
        """Name what the class lacks in order to be used, if anything. ``register`` asks this."""
        if not isinstance(role := getattr(cls, "role", None), str):
            return "a role, such as 'sampler'"
        if role in _METHODS and not hasattr(cls, _METHODS[role]) and cls.bind is Model.bind:
            return f"the method {_METHODS[role]} or bind"
        return ""

    @classmethod
    @abstractmethod
    def from_file(cls, file: ModelFile) -> Self:
        """Return the model that ``to_file`` described, or raise a ``ModelError``."""

    @classmethod
    @contextmanager
    def reading(cls, file: ModelFile, layout: str | None = None) -> Iterator[None]:
        """For ``from_file``: refuse another layout, and take a block that fails for damage."""
        if layout is not None and file.fits != layout:
            raise ModelError(f"has the layout {file.fits!r}, not {layout!r}")
        try:
            yield
        except DAMAGE as error:
            raise ModelError(f"is not a whole {cls.name}: {error!r}") from error

    @abstractmethod
    def to_file(self) -> ModelFile:
        """Return the model's arrays and details, with its ``name`` as the ``method``."""

    def save(self, path: FilePath) -> None:
        """Write the model to a file, which holds no pickle."""
        self.to_file().save(path)


def load_model(path: FilePath) -> Any:
    """Open a model that ``train`` or ``Model.save`` wrote.

    The file only names a registered class. Nothing in it is unpickled, imported or run.

    Raises:
        ModelError: If the file is damaged or foreign, or its model is not registered.
    """
    file = ModelFile.load(path)
    with located(path):
        if file.method not in MODELS:
            cure = "install the package that has it, or first call mlsbmp.register on its class"
            raise ModelError(f"holds the model {file.method!r}, which is not registered; {cure}")
        return MODELS[file.method].from_file(file)
