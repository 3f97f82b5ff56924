"""A trained network as a model: its weights, and for a convolutional one its ONNX graph."""

import functools
import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mlsbmp.errors import ModelError
from mlsbmp.models.file import ModelFile
from mlsbmp.models.model import Model
from mlsbmp.models.shipped import shipped

GRAPH = "onnx"
"""The name of the array that holds the bytes of a graph."""


class Network(Model):
    """What models share that are no more than a file. ``train`` and ``load_model`` make them.

    Attributes:
        report: How it did on held-out scenes.
        command: What trained it.
    """

    inputs: ClassVar[str]
    """Names the layout of its inputs, and changes with it."""

    def __init__(
        self, arrays: Mapping[str, np.ndarray], details: dict[str, Any], command: str
    ) -> None:
        self.arrays, self.details, self.command = dict(arrays), details, command
        self.report = details["report"]

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        if file.fits != cls.inputs:
            raise ModelError(f"takes the inputs {file.fits!r}, not {cls.inputs!r}")
        try:
            model = cls(file.arrays, file.details, file.command)
            model.try_out()
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise ModelError(f"is not a whole {cls.name}: {error!r}") from error
        return model

    @classmethod
    @functools.cache
    def shipped(cls, robot: str | None = None) -> Self:
        """Return the model that comes with the package."""
        return cls.from_file(shipped(cls.name, robot))

    def try_out(self) -> None:
        """Run once, so that a model with parts missing is refused when it is opened."""
        raise NotImplementedError

    def to_file(self) -> ModelFile:
        return ModelFile(self.name, self.inputs, self.command, self.arrays, self.details)

    def __reduce__(self) -> tuple:
        return type(self), (self.arrays, self.details, self.command)

    @functools.cached_property
    def session(self) -> Any:
        """The graph in onnxruntime, on one thread."""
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
    if isinstance(given, Network):
        return f"one of {given.name}"
    return f"the class {given.__name__}" if isinstance(given, type) else reprlib.repr(given)
