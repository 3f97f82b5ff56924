"""Where the training of a latent model starts from: what can be worked out without gradients."""

import numpy as np
from scipy import ndimage

from mlsbmp.models.file import Arrays
from mlsbmp.training.layers import perceptron_weights

LOOKS = 12
"""The count of points in a scene's picture that the classifier looks at."""

_SPREAD, _FITTED = 0.55, 10_000  # The deviation of places that fill a picture; rows of each kind.


def vector_scales(seen: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return what each column is divided by. One that changes slowly counts for more.

    So a code is spent on where things are, before how fast they move just now.
    """
    spread, change = seen.std(axis=0), (after - seen).std(axis=0)
    scale = np.where(spread > 0, np.maximum(change, 0.01 * spread), 1.0)
    return scale * np.sqrt(np.mean((spread / scale) ** 2))


def vector_coders(rng: np.random.Generator, seen: np.ndarray, size: int) -> Arrays:
    """Start from the principal components, of which the first has a deviation of a half."""
    values, vectors = np.linalg.eigh(seen.T.astype(float) @ seen / len(seen))
    axes, unit = vectors[:, ::-1][:, :size], 2 * np.sqrt(values[-1])
    weights = perceptron_weights(rng, "encoder", (seen.shape[1], 64, size))
    weights["encoder1"] *= 0.01
    weights |= perceptron_weights(rng, "decoder", (size, 64, seen.shape[1]))
    return weights | {"in": axes / unit, "out": axes.T * unit}


def picture_coders(
    rng: np.random.Generator, seen: np.ndarray, backdrops: np.ndarray, size: int
) -> Arrays:
    """Return the first weights of an encoder and a decoder of (n, h, w, channels) pictures."""
    channels, spots = seen.shape[3], size // 2
    behind = np.broadcast_to(backdrops, (*seen.shape[:3], backdrops.shape[3]))
    tint = np.linalg.lstsq(behind.reshape(-1, behind.shape[3]), seen.reshape(-1, channels))[0]
    return {
        **perceptron_weights(rng, "encoder", (9 * channels, 8, spots)),
        "backdrop": tint,
        "sharpness": np.log(np.tile([4.0, 12.0], (spots, 1))),
        "paint": rng.normal(0, 0.01, (2 * spots, channels)),
    }


def where_to_look(
    codes: np.ndarray, collided: np.ndarray, scenes: np.ndarray, which: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (d, 2) matrix and the offset that take a code to its place in a scene's picture.

    The two directions of the codes that matter are those that go with where a scene's obstacles
    are. Within them, it is the placement that puts most collisions, and fewest free steps, on
    obstacles. Gradient steps alone do not find it.
    """
    from scipy.optimize import minimize  # Kept off the start-up of planning.

    _, h, w, _ = scenes.shape
    middle, shares = codes.mean(axis=0), collided / collided.sum() - ~collided / (~collided).sum()
    surprise = np.zeros((len(scenes), codes.shape[1]))
    np.add.at(surprise, which, shares[:, None] * (codes - middle))
    odd = scenes - scenes.mean(axis=0)
    odd = odd[..., np.argmax(odd.var(axis=(0, 1, 2)))]
    y, x = np.indices((h, w)).reshape(2, -1) + 0.5 - [[h / 2], [w / 2]]
    plane = surprise.T @ (odd.reshape(len(odd), -1) @ np.column_stack([x, y]))
    values, vectors = np.linalg.eigh(np.cov(((codes - middle) @ plane).T))
    plane = plane @ vectors * _SPREAD / np.sqrt(np.maximum(values, 1e-30))
    kinds = np.flatnonzero(collided), np.flatnonzero(~collided)
    rows = np.concatenate([kind[:: len(kind) // _FITTED + 1] for kind in kinds])
    flat = np.column_stack([(codes[rows] - middle) @ plane, np.ones(len(rows))])
    hit = collided[rows]
    blurred = ndimage.gaussian_filter(odd, (0, h / 20, w / 20))

    def misfit(placement: np.ndarray) -> float:
        x, y = ((flat @ placement.reshape(3, 2) + 1) * [w / 2, h / 2] - 0.5).T
        seen = ndimage.map_coordinates(blurred, [which[rows], y, x], order=1, mode="nearest")
        return -abs(seen[hit].mean() - seen[~hit].mean())  # Obstacles may be bright or dark.

    turns = np.exp(2j * np.pi * np.arange(24) / 24)
    flipped = [(t, flip) for t in turns for flip in (1, -1)]
    starts = [np.array([t.real, t.imag, -f * t.imag, f * t.real, 0, 0]) for t, f in flipped]
    first = min(starts, key=misfit)
    simplex = {"initial_simplex": first + 0.15 * np.eye(7, 6), "maxfev": 300}
    placement = minimize(misfit, first, method="Nelder-Mead", options=simplex).x.reshape(3, 2)
    return plane @ placement[:2], placement[2] - middle @ plane @ placement[:2]


def classifier(
    rng: np.random.Generator, size: int, scenes: np.ndarray, look: tuple | None
) -> Arrays:
    """Return the collision classifier's first weights. ``look`` is as ``where_to_look`` returns."""
    if look is None:
        return perceptron_weights(rng, "judge", (scenes.shape[1] + 2 * size, 128, 128, 1))
    matrix = np.tile(np.vstack([look[0], np.zeros((size, 2))]), LOOKS)
    # The directions of a code that do not give its place spread the points.
    aside = np.eye(size) - look[0] @ np.linalg.pinv(look[0])
    matrix[:size] += aside @ rng.normal(0, 0.3, (size, 2 * LOOKS))
    return {
        "look": matrix,
        "look_bias": look[1] + rng.normal(0, 0.03, (LOOKS, 2)),
        **perceptron_weights(rng, "glance", (2 * size, 32, 2 * LOOKS)),
        **perceptron_weights(rng, "judge", (LOOKS * scenes.shape[3] + 2 * size, 64, 32, 1)),
    }
