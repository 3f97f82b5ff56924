"""Initial weights for layers, and a network's export to ONNX."""

import itertools
import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlsbmp.models.file import Arrays


def perceptron_weights(rng: np.random.Generator, name: str, widths: Sequence[int]) -> Arrays:
    """Return weights for ``models.network.perceptron``, whose output starts near zero."""
    weights = {}
    for k, shape in enumerate(itertools.pairwise(widths)):
        gain = 0.1 if k == len(widths) - 2 else 1.4
        weights[f"{name}{k}"] = rng.normal(0, gain / np.sqrt(shape[0]), shape)
        weights[f"{name}{k}_bias"] = np.zeros(shape[1])
    return weights


def exported(forward: Callable[..., Any], weights: Arrays, *examples: np.ndarray) -> np.ndarray:
    """Return the bytes of the ONNX graph of ``forward(weights, inputs[, noise])``.

    ``examples`` are some inputs, and any noise. The graph takes any size of batch and picture.
    """
    import torch

    class Frozen(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            for name, array in weights.items():
                self.register_buffer(name, torch.tensor(array))

        def forward(self, inputs: Any, noise: Any = None) -> Any:
            buffers = {name: getattr(self, name) for name in weights}
            return forward(buffers, inputs) if noise is None else forward(buffers, inputs, noise)

    given = dict(zip(("inputs", "noise"), examples, strict=False))
    dynamic = torch.export.Dim.DYNAMIC
    shapes = [dict.fromkeys((0, *range(2, array.ndim)), dynamic) for array in given.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        tensors = tuple(map(torch.tensor, given.values()))
        model = torch.onnx.export(
            Frozen().eval(), tensors, input_names=[*given], dynamic_shapes=(*shapes,), verbose=False
        ).model_proto
    graph = model.graph
    values = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in (model, graph, *graph.node, *values):
        part.ClearField("metadata_props")  # Stack traces, with the paths of the trainer's files.
    return np.frombuffer(model.SerializeToString(), np.uint8)
