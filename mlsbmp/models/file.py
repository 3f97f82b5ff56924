"""The one model file: safetensors, with a JSON header that says what the model is for."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

from mlsbmp._support import files
from mlsbmp.errors import ModelError

Arrays: TypeAlias = dict[str, np.ndarray]

FORMAT_VERSION = 1
MAX_MEGABYTES = 2048
DAMAGE = (LookupError, TypeError, ValueError, RuntimeError)
"""What code raises that reads a file with parts missing, or of the wrong kind or shape."""


def _checksum(arrays: Mapping[str, np.ndarray], details: dict[str, Any]) -> str:
    parts = (part for name in sorted(arrays) for part in (name, arrays[name]))
    return digest(to_json(details, "the model's details"), *parts)


def to_json(values: Any, what: str) -> str:
    """Return values as JSON, with arrays and numpy's numbers as lists and plain numbers."""
    try:
        return json.dumps(values, default=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError) as error:
        raise ModelError(f"{what} must be values that JSON can hold: {error}") from error


def digest(*parts: object) -> str:
    """Return a fingerprint of arrays, bytes, and values with a stable ``repr``."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr((part.dtype.str, part.shape)).encode() + part.tobytes())
        else:
            state.update(part if isinstance(part, bytes) else repr(part).encode())
    return state.hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model's arrays and provenance.

    Attributes:
        method: The ``name`` of the model's class.
        fits: The fingerprint of the robot, mesh or space that it was made for; or the name of the
            layout of its inputs.
        command: What made it.
        arrays: Its weights.
        details: Its space, normalisation and report, as values that JSON can hold.
    """

    method: str
    fits: str
    command: str
    arrays: Mapping[str, np.ndarray]
    details: dict[str, Any] = field(default_factory=dict)

    def save(self, path: files.FilePath) -> None:
        """Write the file in one step, so that an interruption leaves any old one whole."""
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        header = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "fits": self.fits,
            "command": self.command,
            "details": self.details,
            "checksum": _checksum(arrays, self.details),
        }
        files.write(path, safetensors.numpy.save(arrays, {"mlsbmp": to_json(header, "the header")}))

    @classmethod
    def load(
        cls, path: files.FilePath, method: str | None = None, fits: str | None = None
    ) -> "ModelFile":
        """Open a file. Nothing in it is unpickled, imported or run.

        Raises:
            ModelError: If it is damaged, or has another ``method`` or ``fits`` than one given.
        """
        path = files.as_path(path)
        try:
            if os.path.getsize(path) > MAX_MEGABYTES * 2**20:
                raise ModelError(f"{path}: is larger than the limit of {MAX_MEGABYTES} MB")
            with safetensors.safe_open(path, framework="numpy") as file:
                if "mlsbmp" not in (metadata := file.metadata() or {}):
                    raise ModelError(f"{path}: is a safetensors file, but not a model of mlsbmp")
                header = json.loads(metadata["mlsbmp"])
                expected = {"format_version": FORMAT_VERSION, "method": method, "fits": fits}
                for key, value in expected.items():
                    if value is not None and header[key] != value:
                        raise ModelError(f"{path}: its {key} is {header[key]!r}, not {value!r}")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header["checksum"] != _checksum(arrays, details := header["details"]):
                raise ModelError(f"{path}: is damaged: its checksum does not match")
            return cls(header["method"], header["fits"], header["command"], arrays, details)
        except OSError as error:
            raise ModelError(f"{path}: cannot be read: {error.strerror or error}") from error
        except (safetensors.SafetensorError, *DAMAGE) as error:
            raise ModelError(f"{path}: is cut short, or is not a model file: {error}") from error
