"""Our robots as OMPL objects, and OMPL's objects as ours. All quirks of the bindings live here."""

from mlsbmp.bridge.validity import ValidityChecker, simple_setup

__all__ = ["ValidityChecker", "simple_setup"]
