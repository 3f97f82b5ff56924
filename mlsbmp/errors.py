"""The exceptions that mlsbmp raises. Finding no path is a status, not one of these."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Error(Exception):
    """The root of every mlsbmp exception."""


class InputError(Error, ValueError):
    """A file or an argument that cannot be used as given."""


class ModelError(Error):
    """A model that is damaged, or was made for another robot or space."""


class GeometryWarning(UserWarning):
    """Part of a robot has no collision shape, so no check can see it."""


class PluginWarning(UserWarning):
    """An installed plug-in cannot be used. Everything else works as before."""


class _Brief(reprlib.Repr):
    def repr_instance(self, x: object, level: int) -> str:
        if any(kind.__module__.startswith("ompl.") for kind in type(x).__mro__):
            return f"a {type(x).__name__}"  # OMPL's own text runs over many lines.
        return super().repr_instance(x, level)


def shown(value: object) -> str:
    """Return a value as a message quotes it: cut short, or by its type if it is one of OMPL's."""
    return _Brief().repr(value)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a name that is not among the valid ones."""
    quoted = repr(name) if isinstance(name, str) else shown(name)
    return InputError(f"unknown {kind} {quoted}; choose from: {', '.join(choices) or '(none)'}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or element name in front of any input or model error raised in the block."""
    try:
        yield
    except (InputError, ModelError) as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


@contextmanager
def readable_as(kind: str) -> Iterator[None]:
    """Refuse a file of some kind, such as "STL", for whatever its damage makes a reader raise."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except RecursionError:
        raise InputError("its parts are nested too deeply, or contain themselves") from None
    except Exception as error:
        raise InputError(f"is not a readable {kind} file: {error!r:.200}") from error
