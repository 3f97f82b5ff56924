"""The one model file: safetensors, with a JSON header that says what the model is for."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import safetensors
import safetensors.numpy

from mlsbmp import files
from mlsbmp.errors import ModelError

FORMAT_VERSION = 1


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    return digest(*(part for name in sorted(arrays) for part in (name, arrays[name])))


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
    """

    method: str
    fits: str
    command: str
    arrays: Mapping[str, np.ndarray]

    def save(self, path: files.FilePath) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        header = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "fits": self.fits,
            "command": self.command,
            "checksum": _checksum(arrays),
        }
        files.write(path, safetensors.numpy.save(arrays, {"mlsbmp": json.dumps(header)}))

    @classmethod
    def load(cls, path: files.FilePath, method: str, fits: str) -> "ModelFile":
        """Open a model, and refuse one that is damaged or made for something else."""
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                header = json.loads((file.metadata() or {})["mlsbmp"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            expected = {"format_version": FORMAT_VERSION, "method": method, "fits": fits}
            for key, value in expected.items():
                if header[key] != value:
                    raise ModelError(f"{path}: its {key} is {header[key]!r}, not {value!r}")
            if header["checksum"] != _checksum(arrays):
                raise ModelError(f"{path}: is damaged: its checksum does not match")
            return cls(method, fits, header["command"], arrays)
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path}: is not an mlsbmp model file: {error}") from error
