"""A trained network as a model: its weights, and for a convolutional one its ONNX graph."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mlsbmp.errors import ModelError, shown
from mlsbmp.models.file import ModelFile
from mlsbmp.models.model import Model
from mlsbmp.models.shipped import shipped

GRAPH = "onnx"
"""The name of the array that holds the bytes of a graph."""


class Network(Model):
    """A model that consists of named arrays and some details. Saving and opening are ready-made.

    Give a subclass a ``name`` and a ``role``, and ``register`` it. A copy or a pickle of it is made
    from the three arguments alone.

    Args:
        arrays: Its weights, as numpy arrays by name.
        details: Whatever else it needs, as values that JSON can hold.
        command: What trained it.

    Attributes:
        inputs: Names the layout of its inputs. Change it with that, and older files are refused.
        report: How it did on held-out scenes, which is ``details["report"]``.
    """

    inputs: ClassVar[str] = ""

    def __init__(self, arrays: Mapping, details: dict[str, Any], command: str = "") -> None:
        self.arrays: dict[str, np.ndarray] = dict(arrays)
        self.details, self.command = details, command
        self.report = details.setdefault("report", {})

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        with cls.reading(file, cls.inputs):
            model = cls(file.arrays, file.details, file.command)
            model.try_out()
        return model

    @classmethod
    @functools.cache
    def shipped(cls, robot: str | None = None) -> Self:
        """Return the model that comes with the package; of several, that for a named robot."""
        return cls.from_file(shipped(cls.name, robot))

    def try_out(self) -> None:
        """Optionally run the network once, so that a file with parts missing fails to open."""

    def to_file(self) -> ModelFile:
        return ModelFile(self.name, self.inputs, self.command, self.arrays, self.details)

    def __reduce__(self) -> tuple:
        return type(self), (self.arrays, self.details, self.command)

    @functools.cached_property
    def session(self) -> Any:
        """The ONNX graph among its arrays, in onnxruntime on one thread."""
        import onnxruntime  # Kept off the start-up of planners that need no network.

        onnxruntime.disable_telemetry_events()
        options, graph = onnxruntime.SessionOptions(), self.arrays[GRAPH].tobytes()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern, options.log_severity_level = False, 4
        try:
            return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its exceptions share no other base.
            raise ModelError(f"its ONNX graph cannot be used: {error}") from error


def perceptron(weights: Mapping[str, Any], name: str, x: Any) -> Any:
    """Apply the layers ``name0``, ``name1``, ... with ReLU between, in numpy or torch."""
    layer = 0
    while f"{name}{layer}" in weights:
        if layer:  # In torch, the gradient of clip is several times slower.
            x = x.clip(0, None) if isinstance(x, np.ndarray) else x.relu()
        x = x @ weights[f"{name}{layer}"]
        x += weights[f"{name}{layer}_bias"]
        layer += 1
    return x


def kind_of(given: Any) -> str:
    """Say in a message what was given in place of a model."""
    if isinstance(given, Model):
        return f"one of {given.name}"
    return f"the class {given.__name__}" if isinstance(given, type) else shown(given)
