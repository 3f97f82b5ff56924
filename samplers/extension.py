"""A sampler's proposals for extending a tree, as the compiled search asks for them."""

import ctypes
from typing import Any

import numpy as np

from mlsbmp._support.values import answer, generator, numbers, whole
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck, python_check, run_check
from mlsbmp.native.kernels import load
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, I64, POINTER, Struct, view
from mlsbmp.protocols import Array, shortcut_of

MOST_PROPOSALS, MOST_WAYPOINTS, MOST_PARTS = 20, 64, 64
PATIENCE = 20
"""The plain samples after which an arm's search follows the shipped guide."""


def proposes(sampler: object) -> bool:
    """Say whether a sampler is a ``GuidedSampler``."""
    return callable(getattr(sampler, "extend_toward", None))


class GuidedExtension(Struct):
    """A kernel ``(subject, state, target) -> bool`` that writes one proposal into this structure.

    It is called with ``proposal`` counting up from 0, and returns false once it has no more.
    """

    _fields_ = (
        ("function", ctypes.c_void_p),
        ("subject", ctypes.c_void_p),
        ("parts", I64),
        ("part", I64),  # The one that is to move.
        ("proposal", I64),
        ("waypoints", POINTER(F64)),
        ("count", I64),  # Of the waypoints; 0 if the proposal is unusable.
        ("work", I64),  # The kernel may add how many plain samples would take as long as it does.
        ("random", Random),
    )

    table: Array
    """The memory of the waypoints."""

    @classmethod
    def of(cls, sampler: Any, space: Space, seed: int) -> "GuidedExtension":
        """Return the extension for one query: the sampler's compiled one, or its Python method."""
        extension = cls.empty(space.dimension)
        extension.parts = whole(getattr(sampler, "parts", 1), "the sampler's parts")
        if not 0 < extension.parts <= MOST_PARTS:
            raise ModelError(f"a sampler has 1 to {MOST_PARTS} parts, got {extension.parts}")
        address = ctypes.addressof(extension)  # A reference would make a cycle.
        if compiled := shortcut_of(sampler, "compiled_extension", "extend_toward"):
            check = compiled(address)
        else:
            asker = _Asker(sampler, space, cls.from_address(address), extension.table, seed)
            check = python_check(asker.propose, space.dimension)
        return extension.answered_by(check)

    @classmethod
    def empty(cls, dimension: int) -> "GuidedExtension":
        """Return one that has memory for its waypoints, and no kernel yet."""
        extension, table = cls(), np.empty((MOST_WAYPOINTS, dimension))
        extension.table, extension.waypoints = table, view(F64, table)
        return extension

    def answered_by(self, kernel: MotionCheck) -> "GuidedExtension":
        """Give it its kernel, and return it."""
        self.function, self.subject, self.owner = kernel.function, kernel.subject, kernel
        return self


def compiled_proposals(
    sampler: Any, space: Space, state: Any, target: Any, part: int, rng: np.random.Generator
) -> list[Array | None]:
    """Return the (k, d) waypoints of each proposal of a sampler's ``compiled_extension``.

    The other arguments are those of ``extend_toward``. None stands for one that is no numbers.
    """
    shape = (space.dimension,)
    state, target = numbers(state, shape, "the state"), numbers(target, shape, "the target")
    if whole(part, "part") >= sampler.parts:
        raise InputError(f"part must be below {sampler.parts}, got {part}")
    request = GuidedExtension.empty(space.dimension)
    request.part, request.random.state = part, int(generator(rng).integers(2**63))
    propose, ways = sampler.compiled_extension(ctypes.addressof(request)), list[Array | None]()
    load(run_check)
    while request.proposal < MOST_PROPOSALS and run_check(propose, state, target):
        ways.append(request.table[: request.count].copy() if request.count else None)
        request.proposal += 1
    return ways


class _Asker:
    """Calls ``extend_toward`` once for each node, and hands out its proposals one at a time."""

    def __init__(
        self, sampler: Any, space: Space, extension: GuidedExtension, table: Array, seed: int
    ) -> None:
        self._sampler, self._space, self._extension, self._table = sampler, space, extension, table
        self._rng = np.random.default_rng(seed)

    def propose(self, state: Array, target: Array) -> bool:
        extension = self._extension
        if not extension.proposal:
            ends = state.copy(), target.copy()
            given = self._sampler.extend_toward(*ends, extension.part, self._rng)
            self._proposals = self._checked(answer([] if given is None else given, "extend_toward"))
        if extension.proposal >= len(self._proposals):
            return False
        waypoints = self._proposals[extension.proposal, :MOST_WAYPOINTS]
        self._table[: len(waypoints)] = self._space.clipped(waypoints)
        extension.count = len(waypoints) if np.isfinite(waypoints).all() else 0
        return True

    def _checked(self, given: Array) -> Array:
        d = self._space.dimension
        if not given.size:
            return np.empty((0, 0, d))
        if given.ndim not in (2, 3) or given.shape[-1] != d:
            wanted = f"(proposals, waypoints, {d})"
            raise ModelError(f"extend_toward must return {wanted}, got {given.shape}")
        return given if given.ndim == 3 else given[None]
