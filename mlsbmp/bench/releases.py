"""Running a suite's worker in a process of its own, with this mlsbmp or an earlier one."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from mlsbmp.errors import Error


def run_worker(worker: ModuleType, checkout: Path | None, job: Any, **variables: str) -> Any:
    """Give a job to a module's script as JSON, and return the JSON that it prints.

    Args:
        worker: The module. It has to use public names alone.
        checkout: The folder with the mlsbmp that it is to import; None for this one.
        job: Values that JSON can hold, or paths.
        **variables: For its environment.
    """
    variables |= {"PYTHONPATH": str(checkout.resolve())} if checkout else {}
    arguments, text = [sys.executable, "-P", str(worker.__file__)], json.dumps(job, default=str)
    done = subprocess.run(
        arguments, input=text, text=True, capture_output=True, env=os.environ | variables
    )
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        raise Error(f"{checkout or 'the worker'} has failed: {reason}")
    return json.loads(done.stdout)
