"""Compiling on several cores."""

import os
import subprocess
import sys

import pytest

from mlsbmp._support.parallel.pool import cores
from mlsbmp.geometry.vectors import dot

SCRIPT = """
import sys, time
import numpy as np
from mlsbmp.native import calls, kernels
from mlsbmp.timing import corners

sys.executable = sys.argv[1]
compiled, write = [], kernels.kernel_cache.write
kernels.kernel_cache.write = lambda entry: (compiled.append(entry), write(entry))
wanted = calls.run_check, calls.ask_python, corners._keep
with kernels.compiling(*wanted):
    kernels._helpers.wait_for(corners._keep)
    kernels.load(*wanted)
assert len(corners.without_noise(np.linspace([0.0, 0], [1, 1], 9), 1e-6)) == 2
print(corners._keep in compiled)
"""


@pytest.mark.skipif(cores() < 2, reason="there is one core")
@pytest.mark.parametrize("helps", [True, False])
def test_a_helper_compiles_some_and_a_broken_one_loses_nothing(tmp_path, helps):
    (broken := tmp_path / "python").write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    command = [sys.executable, "-c", SCRIPT, sys.executable if helps else broken]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "MLSBMP_CACHE": str(tmp_path)}
    environment.pop("MLSBMP_COMPILE_ALONE", None)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(not helps)]


def test_python_cannot_call_a_routine():
    with pytest.raises(TypeError, match="only compiled code can call dot"):
        dot((1.0, 0, 0), (1.0, 0, 0))
