"""The fallback of every sampler: a share of uniform samples, and uniform ones for bad ones."""

import functools

import numpy as np

from mlsbmp._support.values import answer, non_negative, whole
from mlsbmp.errors import InputError, ModelError, shown
from mlsbmp.geometry.space import Space
from mlsbmp.models.model import Model
from mlsbmp.protocols import Array, Sampler
from mlsbmp.samplers.extension import proposes

UNIFORM_SHARE = 0.2
_BATCH = _PATIENCE = 64
_REMEMBERED = 100_000


def uniform_share_of(sampler: object, value: object) -> float:
    """Return the given share, or else the sampler's own ``uniform_share``, or else the default."""
    value = getattr(sampler, "uniform_share", UNIFORM_SHARE) if value is None else value
    if not 0 < (share := non_negative(value, "uniform_share", 1.0)) < 1:
        raise InputError(f"uniform_share must be above 0 and below 1, got {shown(value)}")
    return share


def patience_of(sampler: object) -> int:
    """Return how many plain samples a search draws before it asks a ``GuidedSampler``."""
    return whole(getattr(sampler, "patience", _PATIENCE), "the sampler's patience")


class Mixture:
    """A sampler's states, one at a time.

    One that is out of bounds, is not finite or has come before is replaced by a uniform one.

    Attributes:
        patience: How many uniform samples are yet to come before the first of the sampler's.
        drawn: How many of the sampler's states were handed out.
        replaced: How many were replaced.
    """

    def __init__(
        self, sampler: Sampler, space: Space, seed: int, uniform_share: float | None = None
    ) -> None:
        check_sampler(sampler, space, is_bound=False)
        self.sampler: Sampler = getattr(sampler, "for_space", lambda space: sampler)(space)
        self.space, self._seed = space, seed
        self.patience = patience_of(sampler) if proposes(sampler) else 0
        self.learned_share = 1 - uniform_share_of(sampler, uniform_share)
        self.drawn = self.replaced = 0
        self._waiting: list[tuple[Array, bool]] = []
        self._seen: set[bytes] = set()
        self._checked: list[list[float]] = []
        self._free: list[bool] = []

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)  # Which takes a tenth of an easy query's time.

    def note(self, state: list[float], free: bool) -> None:
        """Keep the outcome of a check, for a sampler that has ``observe``."""
        self._checked.append(state)
        self._free.append(free)
        if len(self._free) >= _REMEMBERED:
            self.report()

    def report(self) -> None:
        """Tell the sampler of the checks noted since the last time."""
        if self._free:
            checked, free, self._checked, self._free = self._checked, self._free, [], []
            self.sampler.observe(np.array(checked), np.array(free))  # type: ignore[attr-defined]

    def draw(self) -> Array | None:
        """Return a learned state, or None when it is the uniform share's turn."""
        if self.patience:
            self.patience -= 1
            return None
        return self.learned() if self.rng.random() < self.learned_share else None

    def learned(self) -> Array:
        """Return the sampler's next state, or the uniform one that stands in for it."""
        if self.patience:
            self.patience -= 1
            return self.space.sample(1, self.rng)[0]
        if not self._waiting:
            self._refill()
        state, good = self._waiting.pop()
        self.drawn += good
        self.replaced += not good
        return state

    def take(self, n: int) -> tuple[Array, np.ndarray]:
        """Return some of the sampler's states, at most n, and which are good. None is counted."""
        self.report()
        space = self.space
        given = answer(self.sampler.sample(n, self.rng), "the sampler's sample")
        if given.ndim != 2 or given.shape[1] != space.dimension:
            shapes = f"{(n, space.dimension)}, got {given.shape}"
            raise ModelError(f"the sampler's sample must have the shape {shapes}")
        # One that rejects some of its own draws may return fewer.
        rows = given[:n] if len(given) else np.full((min(n, 8), space.dimension), np.nan)
        states = space.wrapped(rows)
        good = np.all((space.bounds[:, 0] <= states) & (states <= space.bounds[:, 1]), axis=1)
        good[1:] &= (states[1:] != states[:-1]).any(axis=1)
        return states, good

    def usable(self, n: int) -> Array:
        """Return the good ones among n of the sampler's states."""
        states, good = self.take(n)
        return states[good]

    def _refill(self) -> None:
        (states, good), space = self.take(_BATCH), self.space
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        for i, key in enumerate(map(bytes, states)):
            good[i] &= key not in self._seen
            self._seen.add(key)
        states[~good] = space.sample(len(good) - good.sum(), self.rng)
        self._waiting = list(zip(states, good.tolist(), strict=True))[::-1]


def learns(sampler: object) -> bool:
    """Say whether a sampler wants to be told the outcome of checks."""
    return callable(getattr(sampler, "observe", None))


def check_sampler(sampler: object, space: Space, is_bound: bool = True) -> None:
    """Refuse what is no sampler, or was made for another space.

    ``is_bound`` says that it has been told its query already, if it wants to be.
    """
    if not callable(getattr(sampler, "sample", None)):
        binds = getattr(type(sampler), "bind", None) is not Model.bind and hasattr(sampler, "bind")
        cure = "; give what its bind(problem) returns" if binds and not is_bound else ""
        raise InputError(
            f"a sampler needs the method sample(n, rng), which {shown(sampler)} lacks{cure}"
        )
    if isinstance(made_for := getattr(sampler, "space", None), Space):
        made_for.require_same(space, "the sampler")
