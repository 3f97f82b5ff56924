"""Our robots as OMPL objects, and OMPL's objects as ours. All quirks of the bindings live here."""

from mlsbmp.bridge.map_checker import MapChecker
from mlsbmp.bridge.setups import simple_setup
from mlsbmp.bridge.validity import ValidityChecker

__all__ = ["MapChecker", "ValidityChecker", "simple_setup"]
