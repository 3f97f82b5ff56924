"""Initial weights for layers, and a network's export to ONNX."""

import itertools
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlsbmp.training.recipe import Arrays


def perceptron_weights(rng: np.random.Generator, name: str, widths: Sequence[int]) -> Arrays:
    """Return weights for ``models.network.perceptron``, whose output starts near zero."""
    weights = {}
    for k, shape in enumerate(itertools.pairwise(widths)):
        gain = 0.1 if k == len(widths) - 2 else 1.4
        weights[f"{name}{k}"] = rng.normal(0, gain / np.sqrt(shape[0]), shape)
        weights[f"{name}{k}_bias"] = np.zeros(shape[1])
    return weights


def exported(
    forward: Callable[[Mapping[str, Any], Any], Any], weights: Arrays, example: np.ndarray
) -> np.ndarray:
    """Return the bytes of the ONNX graph of ``forward(weights, inputs)``, for any batch size."""
    import torch

    class Frozen(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            for name, array in weights.items():
                self.register_buffer(name, torch.tensor(array))

        def forward(self, inputs: Any) -> Any:
            return forward({name: getattr(self, name) for name in weights}, inputs)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        model = torch.onnx.export(
            Frozen().eval(),
            (torch.tensor(example),),
            input_names=["inputs"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            verbose=False,
        ).model_proto
    graph = model.graph
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")  # Stack traces, with the paths of the trainer's files.
    return np.frombuffer(model.SerializeToString(), np.uint8)
