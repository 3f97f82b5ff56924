"""The ``mlsbmp`` command, run in this process."""

import runpy
import shlex
import sys
from unittest import mock

import pytest


def exit_status(line):
    """Run a line such as ``mlsbmp check path.json --map office.yaml``."""
    with mock.patch.object(sys, "argv", shlex.split(line)), pytest.raises(SystemExit) as end:
        runpy.run_module("mlsbmp", run_name="__main__")
    return end.value.code
