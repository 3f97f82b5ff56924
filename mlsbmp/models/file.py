"""The one model file: safetensors, with a JSON header that says what the model is for."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from mlsbmp._support import files
from mlsbmp.errors import ModelError

FORMAT_VERSION = 1
MAX_MEGABYTES = 2048


def _checksum(arrays: Mapping[str, np.ndarray], details: dict[str, Any]) -> str:
    parts = (part for name in sorted(arrays) for part in (name, arrays[name]))
    return digest(json.dumps(details), *parts)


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
        method: What kind of model this is.
        fits: The fingerprint of the robot, mesh or space that it was made for.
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
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        header = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "fits": self.fits,
            "command": self.command,
            "details": self.details,
            "checksum": _checksum(arrays, self.details),
        }
        files.write(path, safetensors.numpy.save(arrays, {"mlsbmp": json.dumps(header)}))

    @classmethod
    def load(
        cls, path: files.FilePath, method: str | None = None, fits: str | None = None
    ) -> "ModelFile":
        """Open a model, and refuse one that is damaged or made for something else."""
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
            if header["checksum"] != _checksum(arrays, header["details"]):
                raise ModelError(f"{path}: is damaged: its checksum does not match")
            return cls(
                header["method"], header["fits"], header["command"], arrays, header["details"]
            )
        except OSError as error:
            raise ModelError(f"{path}: cannot be read: {error.strerror or error}") from error
        except (
            safetensors.SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            RecursionError,
        ) as error:
            raise ModelError(f"{path}: is cut short, or is not a model file: {error}") from error
