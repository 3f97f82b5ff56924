"""A model that runs a user's torch module."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from mlsbmp.models.network import Network


class TorchModel(Network):
    """A trained ``torch.nn.Module`` in a model file. A ``TorchRecipe`` makes one.

    Give a subclass a ``name``, a ``role`` and ``build``, and ``register`` it. Then either define
    ``bind``, or the method of its role, such as a sampler's ``sample``.

    Attributes:
        module: The trained module on the CPU, in evaluation mode and without gradients.
        arguments: What ``build`` was called with.
    """

    def __init__(self, arrays: Mapping, details: dict[str, Any], command: str = "") -> None:
        import torch

        super().__init__(arrays, details, command)
        self.arguments = details["arguments"]
        with torch.random.fork_rng([]):  # Opening a model leaves the caller's random numbers alone.
            self.module = type(self).build(**self.arguments)
        self.module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        self.module.eval().requires_grad_(False)

    @staticmethod
    @abstractmethod
    def build(*args: Any, **arguments: Any) -> Any:
        """Return an untrained module, given the recipe's ``arguments``. Its class will do."""

    # Unlike other networks it holds no compiled code, so a copy keeps whatever ``bind`` has set.
    __reduce__: Any = object.__reduce__
