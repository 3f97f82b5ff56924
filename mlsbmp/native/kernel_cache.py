"""Compiled kernels on disk. An entry that is damaged or cannot be read or written is a miss.

An entry is what numba's own cache would store, behind a checksum, in a file that is named after the
kernel's fingerprint. It is machine code, so it is kept only in folders that the user controls.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult

from mlsbmp._support import files, first_use
from mlsbmp.errors import InputError
from mlsbmp.native.fingerprint import fingerprint

_CHECKSUM_BYTES = 32
_VERSIONS_KEPT = 12  # A kernel has a version for each processor and Python, and for index checks.


def read(kernel: Any) -> CompileResult | None:
    """Return a kernel's stored machine code, or None if none matches its current fingerprint."""
    name = _file_name(kernel)
    for folder in _folders(kernel):
        with suppress(OSError):
            content = (folder / name).read_bytes()
            checksum, entry = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, entry):
                return CompileResult._rebuild(kernel.targetctx, *pickle.loads(entry))
    return None


def write(kernel: Any) -> None:
    """Store a compiled kernel in the first folder that can be written, and drop old versions."""
    name, entry = _file_name(kernel), serialize.dumps(kernel.overloads[kernel.declared]._reduce())
    for folder in _folders(kernel):
        with suppress(InputError):
            files.write(folder / name, _checksum(name, entry) + entry)
            with suppress(OSError):  # Another process may be doing the same.
                versions = folder.glob(f"{name.rpartition('-')[0]}-*.kernel")
                for old in sorted(versions, key=lambda f: f.stat().st_mtime)[:-_VERSIONS_KEPT]:
                    old.unlink()
            return
    first_use.warn_unwritable(first_use.cache_folder())


def _checksum(name: str, entry: bytes) -> bytes:
    return hashlib.sha256(name.encode() + entry).digest()


def _folders(kernel: Any) -> tuple[Path, Path]:
    """Return the cache folders in the order that they are tried.

    The first is numba's ``CACHE_DIR`` if that is set, and otherwise the ``__pycache__`` beside the
    kernel's source. The second is the user's cache folder.
    """
    beside = Path(kernel.py_func.__code__.co_filename).with_name("__pycache__")
    first = Path(numba.config.CACHE_DIR, "mlsbmp") if numba.config.CACHE_DIR else beside
    return first, first_use.cache_folder() / "kernels"


def _file_name(kernel: Any) -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    settings = str(numba.config.OPT), numba.config.BOUNDSCHECK
    processor = kernel.targetctx.codegen().magic_tuple()
    key = hashlib.sha256(repr((fingerprint(kernel), versions, settings, processor)).encode())
    return f"{kernel.py_func.__module__}.{kernel.py_func.__name__}-{key.hexdigest()[:32]}.kernel"
