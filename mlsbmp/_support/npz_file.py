"""Reading a user's ``.npz`` file, within a size limit and without pickles."""

import zipfile
import zlib
from collections.abc import Collection

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp.errors import InputError

MAX_GIGABYTES = 4

_FAULTS = (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


def read_arrays(path: FilePath, only: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """Return a file's arrays by name: all of them, or those listed in ``only``.

    Callers add the file's name to errors with ``located``.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_GIGABYTES * 2**30:
            with np.load(path, allow_pickle=False) as file:
                return {name: file[name] for name in file if only is None or name in only}
    except _FAULTS as error:
        raise InputError(f"cannot be read as an .npz of numeric arrays: {error}") from error
    raise InputError(f"unpacks to more than the limit of {MAX_GIGABYTES} GB")
