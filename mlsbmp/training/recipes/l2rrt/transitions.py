"""Recorded transitions: from arrays, an ``.npz``, or a simulator with Gymnasium's interface."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.npz_file import read_arrays
from mlsbmp._support.progress import track
from mlsbmp.dynamics.vehicle import MAX_CONTROLS
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.models.file import Arrays

NEEDED = ("observations", "controls", "next_observations", "collided")
OPTIONAL = ("scenes", "scene_index")
MAX_SIDE, MAX_NUMBERS, LEAST = 128, 4096, 200
_EPISODE, _HOLD = 30, 10


@dataclass(frozen=True, eq=False)
class Transitions:
    """A row for each transition; but the rows of ``scenes`` are named by ``scene_index``."""

    observations: np.ndarray
    controls: np.ndarray
    next_observations: np.ndarray
    collided: np.ndarray
    scenes: np.ndarray | None
    scene_index: np.ndarray

    @classmethod
    def read(cls, path: FilePath) -> "Transitions":
        with located(path):
            return cls.of(read_arrays(path))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Transitions":
        """Return the transitions in named arrays, or refuse what cannot be learned from."""
        for name in given:
            if name not in (*NEEDED, *OPTIONAL):
                raise unknown("array", name, (*NEEDED, *OPTIONAL))
        if missing := [name for name in NEEDED if given.get(name) is None]:
            raise InputError(f"lacks the arrays {', '.join(missing)}")
        data = {name: _numeric(array, name) for name, array in given.items() if array is not None}
        seen, count = data["observations"], len(data["observations"])
        for name, array in data.items():
            if len(array) != count and not (name == "scenes" and "scene_index" in data):
                raise InputError(f"{name} has {len(array)} rows, but observations has {count}")
        if (after := data["next_observations"]).shape != seen.shape:
            shapes = f"the shape {after.shape}, but observations {seen.shape}"
            raise InputError(f"next_observations has {shapes}")
        _check_shape(seen, "observations")
        if count < LEAST:
            raise InputError(f"has {count} transitions, and training needs at least {LEAST}")
        controls = data["controls"].astype(float)
        controls = controls[:, None] if controls.ndim == 1 else controls
        collided = _column(data["collided"], "collided")
        if controls.ndim != 2 or not controls.size or not np.ptp(controls, axis=0).all():
            raise InputError("controls must be rows of numbers, each of which varies")
        if controls.shape[1] > MAX_CONTROLS:
            raise InputError(f"has {controls.shape[1]} controls, and the limit is {MAX_CONTROLS}")
        if not np.isin(collided, (0, 1)).all():
            raise InputError("collided must hold only true and false, or 0 and 1")
        if collided.all() or not collided.any():
            reason = "the classifier needs both kinds"
            raise InputError(f"collided is {bool(collided[0])} in every row; {reason}")
        if (seen == after).all():
            raise InputError("next_observations equals observations in every row")
        return cls(seen, controls, after, collided.astype(bool), *_scenes(data, count))

    @classmethod
    def collect(cls, env: Any, count: int, seed: int) -> "Transitions":
        """Record ``count`` steps of a simulator, under random controls that are held for a while.

        A step collides if ``info["collision"]``; without that, if it ends the episode.
        A reset's ``info["scene"]`` is the vector or picture of the obstacles, if they vary.
        """
        space = env.action_space
        low, high = (np.asarray(getattr(space, end, np.nan), float) for end in ("low", "high"))
        if low.ndim != 1 or not np.isfinite(high - low).all():
            raise InputError(f"the action space must be a bounded Box of one axis, got {space}")
        rng = np.random.default_rng([seed, 5])
        rows, scenes = [], list[Any]()
        left = hold = 0  # The steps until the next reset, and until the next control.
        for k in track(range(count), "Collecting transitions"):
            if not left:
                (seen, info), left, hold = env.reset(seed=None if k else seed), _EPISODE, 0
                seen = np.array(seen)
                if not (scenes and np.array_equal(info.get("scene"), scenes[-1])):
                    scenes.append(np.array(info["scene"]) if "scene" in info else None)
            if not hold:
                share = (0.5 + rng.choice([1, 3]) * (rng.random(len(low)) - 0.5)).clip(0, 1)
                control = (low + share * (high - low)).astype(space.dtype)
                hold = int(rng.integers(1, _HOLD + 1))
            after, _, ended, cut, info = env.step(control.copy())
            collided = bool(info.get("collision", ended))
            rows.append((seen, control, after := np.array(after), collided, len(scenes) - 1))
            seen, left, hold = after, 0 if ended or cut or collided else left - 1, hold - 1
        arrays = dict(zip((*NEEDED, "scene_index"), zip(*rows, strict=True), strict=True))
        if scenes[0] is None:
            del arrays["scene_index"]
        with located("the simulator's transitions"):
            return cls.of(arrays if scenes[0] is None else {**arrays, "scenes": scenes})


def _numeric(value: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} has rows of different shapes") from error
    if array.dtype.kind not in "biuf" or not array.ndim:
        got = f"{array.dtype} of the shape {array.shape}"
        raise InputError(f"{name} must be an array of numbers, got {got}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"{name} holds NaN or infinity, first in row {row}")
    return array


def _column(array: np.ndarray, name: str) -> np.ndarray:
    if array.size != len(array):
        raise InputError(f"{name} must have one value in each row, got the shape {array.shape}")
    return array.ravel()


def _check_shape(array: np.ndarray, name: str) -> None:
    shape = array.shape[1:]
    vector = len(shape) == 1 and 1 <= shape[0] <= MAX_NUMBERS
    sides_fit = len(shape) in (2, 3) and 5 <= min(shape[:2]) <= max(shape[:2]) <= MAX_SIDE
    picture = sides_fit and shape[2:] in ((), (1,), (2,), (3,), (4,))
    if not (vector or picture):
        raise InputError(
            f"{name} must be vectors of up to {MAX_NUMBERS} numbers, or pictures of 5 to "
            f"{MAX_SIDE} pixels a side with up to 4 channels last; got rows of the shape {shape}"
        )


def _scenes(data: Arrays, count: int) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the distinct scenes, if there are any, and each transition's index among them."""
    if (scenes := data.get("scenes")) is None:
        if "scene_index" in data:
            raise InputError("has scene_index, but no scenes")
        return None, np.zeros(count, int)
    _check_shape(scenes, "scenes")
    index = _column(data.get("scene_index", np.arange(count)), "scene_index")
    if not ((index >= 0) & (index < len(scenes)) & (index % 1 == 0)).all():
        raise InputError(f"scene_index must hold whole numbers from 0 to {len(scenes) - 1}")
    # A scene that is there twice must not be both learned from and held out.
    firsts: dict[bytes, int] = {}
    same = np.array([firsts.setdefault(scene.tobytes(), k) for k, scene in enumerate(scenes)])
    used, index = np.unique(same[index.astype(int)], return_inverse=True)
    return scenes[used], index
