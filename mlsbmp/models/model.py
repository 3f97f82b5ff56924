"""What a trained model says for itself: its role in planning, and its file."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from mlsbmp._support.files import FilePath
from mlsbmp.models.file import ModelFile


class Model(ABC):
    """Something learned, which ``save`` writes to a model file and ``load_model`` opens.

    Attributes:
        name: What ``register`` and its files know it by.
        role: The argument of ``plan`` that it is given as, such as "sampler" or "proxy".
        planner: The planner that ``plan`` chooses when it is given this model and no planner's
            name. None leaves that choice to the problem.
    """

    registered_as: ClassVar[str] = "model"
    name: ClassVar[str]
    role: ClassVar[str]
    planner: str | None = None

    def bind(self, problem: Any) -> Any:
        """Return the component for one query: by default the model itself.

        Raises:
            ModelError: If the model was made for another robot or space.
        """
        return self

    @classmethod
    @abstractmethod
    def from_file(cls, file: ModelFile) -> Self:
        """Return the model that ``to_file`` described, or raise a ``ModelError``."""

    @abstractmethod
    def to_file(self) -> ModelFile:
        """Return its arrays and details."""

    def save(self, path: FilePath) -> None:
        """Write it to a file, which holds no pickle."""
        self.to_file().save(path)
