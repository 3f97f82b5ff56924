"""Our robots as OMPL objects, and OMPL's objects as ours. All quirks of the bindings live here."""

from mlsbmp.bridge.validity import MapChecker, ValidityChecker, simple_setup

__all__ = ["MapChecker", "ValidityChecker", "simple_setup"]
