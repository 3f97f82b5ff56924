"""Importing a package that only one of mlsbmp's extras installs."""

import importlib
from typing import Any

from mlsbmp.errors import InputError

_EXTRAS = {
    "distributed": ("cluster", "a scheduler needs Dask"),
    "mujoco": ("mujoco", "this needs the package mujoco"),
    "optuna": ("tune", "tuning needs optuna"),
    "pyastar2d": ("dev", "this suite compares with pyastar2d"),
    "viser": ("view", "the viewer needs viser"),
    "xacro": ("xacro", "this needs the package xacro"),
}


def imported(module: str) -> Any:
    """Return a module, or raise an ``InputError`` that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        extra, need = _EXTRAS[module]
        raise InputError(
            f'{need}; in the folder of mlsbmp, run pip install ".[{extra}]"'
        ) from error
