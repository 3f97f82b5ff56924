"""Further processes that compile kernels into the cache, while this one compiles others.

They are started anew, as a fork would copy the locks of a user's threads. Whatever they fail to
leave in the cache, this process compiles itself.
"""

import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mlsbmp._support.parallel.pool import cores

_KERNELS_EACH = 3  # Starting a process takes about as long as compiling a kernel.
_SECONDS_BETWEEN_LOOKS = 0.02


class Helpers:
    """Processes that share out some kernels. Each takes those that no other has claimed."""

    def __init__(self, kernels: Sequence[Any]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mlsbmp-")
        names = [_name(kernel) for kernel in kernels if _name(kernel).startswith("mlsbmp.")]
        # In a program that embeds Python, the executable is that program.
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        is_wanted = is_python and not os.environ.get("MLSBMP_COMPILE_ALONE")
        count = min(cores() - 1, len(names) // _KERNELS_EACH) if is_wanted else 0
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self._processes = []
        for k in range(count):  # Neighbours share routines, so each begins at a place of its own.
            first = len(names) * (k + 1) // count
            order = [*names[first:], *names[:first]][::-1]
            command = [sys.executable, "-P", "-m", __name__, self._folder.name, *order]
            self._processes.append(subprocess.Popen(command, env=environment, **quiet))

    def claim(self, kernel: Any) -> bool:
        """Say whether this process is the first to take a kernel."""
        return _claim(self._folder.name, _name(kernel))

    def wait_for(self, kernel: Any) -> None:
        """Return once a helper is done with a kernel that it has claimed."""
        claim = _claim_of(self._folder.name, _name(kernel))
        while not (claim / "done").exists() and any(p.poll() is None for p in self._processes):
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        self._folder.cleanup()


def _name(kernel: Any) -> str:
    return f"{kernel.py_func.__module__}:{kernel.py_func.__name__}"


def _claim_of(folder: str, name: str) -> Path:
    """Return the folder whose maker compiles a kernel."""
    return Path(folder, name.replace(":", "."))


def _claim(folder: str, name: str) -> bool:
    try:
        _claim_of(folder, name).mkdir()
    except FileExistsError:
        return False
    return True


def _help(folder: str, names: list[str], build: Callable[[Any], None]) -> None:
    for name in names:
        if _claim(folder, name):
            build(pkgutil.resolve_name(name))
            (_claim_of(folder, name) / "done").touch()


if __name__ == "__main__":
    _help(sys.argv[1], sys.argv[2:], pkgutil.resolve_name("mlsbmp.native.kernels:build"))
