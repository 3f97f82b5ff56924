"""The hardware and the versions that a run is recorded with."""

import contextlib
import functools
import json
import platform
from importlib import metadata
from pathlib import Path

import psutil

from mlsbmp._support.parallel.pool import cores


@functools.cache
def this_machine() -> str:
    """Return the hardware and the versions as JSON."""
    facts = {"host": platform.node(), "cpu": _cpu(), "cores": cores()}
    facts["memory_gb"] = round(psutil.virtual_memory().total / 2**30)
    facts |= {"system": platform.platform(), "python": platform.python_version()}
    return json.dumps(facts | {name: metadata.version(name) for name in _PACKAGES})


_PACKAGES = ("mlsbmp", "ompl", "numpy", "numba", "onnxruntime")


def _cpu() -> str:
    with contextlib.suppress(OSError):  # On Linux, platform.processor() does not say.
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
