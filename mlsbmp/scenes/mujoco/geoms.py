"""MuJoCo's geoms as shapes, and which of them it collides with each other."""

import functools
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, PaddedBody, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.scenes.mujoco.planned import name_of

_ELLIPSOID_ERROR, _MOST_SUBDIVISIONS = 5e-5, 6  # Metres; and 81,920 facets.
_CURE = "if the robot cannot reach it, set its contype and conaffinity to 0"


def solid_geoms(model: Any) -> np.ndarray:
    """Return the geoms that can touch anything, or refuse a model with a flex that can."""
    for flex in np.flatnonzero(model.flex_contype | model.flex_conaffinity):
        raise InputError(f"the flex {name_of(model, 'flex', flex)!r} has no rigid shape; {_CURE}")
    by_masks = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
    return np.unique(np.concatenate([by_masks, model.pair_geom1, model.pair_geom2]))


def collides(model: Any, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether MuJoCo tests each of some geoms against each of some others."""
    mujoco, (a, b) = extras.imported("mujoco"), np.ix_(some, others)
    types, affinities = model.geom_contype, model.geom_conaffinity
    tested = ((types[a] & affinities[b]) | (affinities[a] & types[b])) != 0
    bodies = model.geom_bodyid[a].astype(np.int64), model.geom_bodyid[b].astype(np.int64)
    # Bodies without a joint between them count as one. The world is no parent to be spared.
    one, other = (model.body_weldid[body] for body in bodies)
    tested &= one != other
    if not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT):
        parent = model.body_weldid[model.body_parentid]
        tested &= ~(((parent[one] == other) | (parent[other] == one)) & (one * other != 0))
    excluded = (np.minimum(*bodies) << 16) + np.maximum(*bodies)
    tested &= ~np.isin(excluded, model.exclude_signature.astype(np.uint32))
    for first, second in zip(model.pair_geom1, model.pair_geom2, strict=True):
        tested |= ((a == first) & (b == second)) | ((a == second) & (b == first))
    return tested


def paddings(model: Any) -> Array:
    """Return by how much to grow each geom, so that they touch where MuJoCo lists a contact."""
    padding = model.geom_margin + model.geom_gap
    if model.opt.enableflags & int(extras.imported("mujoco").mjtEnableBit.mjENBL_OVERRIDE):
        return model.opt.o_margin / 2 + model.geom_gap
    for k, pair in enumerate(map(list, zip(model.pair_geom1, model.pair_geom2, strict=True))):
        padding[pair] += max(model.pair_margin[k] + model.pair_gap[k] - padding[pair].sum(), 0) / 2
    return padding


def body_of(model: Any, geom: int, name: str, padding: float, reach: float) -> Body:
    """Return a geom in its own frame. A plane is the half space, as far as some ``reach``."""
    kind = extras.imported("mujoco").mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_")
    size, pose = model.geom_size[geom], np.eye(4)
    shape: Shape
    match kind:
        case "SPHERE":
            shape = Primitive.sphere(size[0])
        case "BOX":
            shape = Primitive.box(2 * size)
        case "CYLINDER":
            shape = Primitive.cylinder(size[0], 2 * size[1])
        case "CAPSULE":
            shape = Primitive.capsule(size[0], 2 * size[1], allow_zero=True)
        case "PLANE":
            shape, pose = Primitive.box([2 * reach] * 3), poses.along_axis(np.eye(3)[2], -reach)
        case "ELLIPSOID":
            shape = _ellipsoid((*size.tolist(),))
        case "MESH":
            shape = Mesh.hull_of(_hull_corners(model, model.geom_dataid[geom]))
        case _:
            what = {"HFIELD": "a height field", "SDF": "a signed distance field"}.get(kind, kind)
            raise InputError(f"the geom {name_of(model, 'geom', geom)!r} is {what}; {_CURE}")
    return (
        PaddedBody(name, shape, pose, padding=float(padding))
        if padding
        else Body(name, shape, pose)
    )


def _hull_corners(model: Any, mesh: int) -> Array:
    """With ``maxhullvert``, MuJoCo's hull has only some of a mesh's corners."""
    corners = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
    if model.mesh_graphadr[mesh] < 0:
        return corners
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    return corners[graph[2 + graph[0] : 2 + 2 * graph[0]]]


@functools.lru_cache(64)
def _ellipsoid(radii: tuple[float, ...]) -> Mesh:
    """Return a polyhedron whose facets lie just outside an ellipsoid."""
    from trimesh.creation import icosphere

    for ball in map(icosphere, range(2, _MOST_SUBDIVISIONS + 1)):
        growth = 1 / (ball.face_normals * ball.triangles[:, 0]).sum(axis=1).min()
        if (growth - 1) * max(radii) <= _ELLIPSOID_ERROR:
            break
    return Mesh.hull_of(growth * ball.vertices * radii)
