"""Independent answers: yourdfpy's kinematics and meshes, and FCL's contacts and distances."""

import functools
import itertools
import math

import fcl
import numpy as np
import trimesh
import yourdfpy
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp.geometry.shapes import Mesh
from mlsbmp.geometry.solids import CYLINDER


def _bvh(triangles):
    model, corners = fcl.BVHModel(), np.reshape(triangles, (-1, 3))
    model.beginModel(len(corners), len(triangles))
    model.addSubModel(corners, np.arange(len(corners)).reshape(-1, 3))
    model.endModel()
    return model


def _placed(geometry, pose):
    return fcl.CollisionObject(geometry, fcl.Transform(pose[:3, :3], pose[:3, 3]))


def _geometry_of(shape):
    if isinstance(shape, Mesh):
        return _bvh(shape.triangles())
    if shape.kind == CYLINDER:
        return fcl.Cylinder(shape.half[0], 2 * shape.half[2])
    if shape.rounding and shape.half[2]:
        return fcl.Capsule(shape.rounding, 2 * shape.half[2])
    return fcl.Sphere(shape.rounding) if shape.rounding else fcl.Box(*2 * np.array(shape.half))


def _obstacle(body):
    return _placed(_geometry_of(body.shape), body.pose)


class Reference:
    """A URDF read by yourdfpy. Of our robot it takes the choice of joints and the exemptions."""

    def __init__(self, urdf, robot, scene):
        self.model = yourdfpy.URDF.load(str(urdf), load_meshes=False)
        self.robot, self.obstacles = robot, [_obstacle(body) for body in scene.bodies]
        self.shapes = [
            (
                name,
                self._geometry(urdf, item.geometry),
                np.eye(4) if item.origin is None else item.origin,
            )
            for name, link in self.model.link_map.items()
            for item in link.collisions
        ]
        self.loads = {}

    def carry(self, link, body):
        """Add a body in a link's frame, under its own name."""
        self.loads[body.name] = link
        self.shapes.append((body.name, _geometry_of(body.shape), body.pose))
        return self

    def see(self, points, radius):
        self.obstacles += [
            fcl.CollisionObject(fcl.Sphere(radius), fcl.Transform(p)) for p in points
        ]
        return self

    @staticmethod
    def _geometry(urdf, shape):
        if shape.box:
            return fcl.Box(*shape.box.size)
        if shape.cylinder:
            return fcl.Cylinder(shape.cylinder.radius, shape.cylinder.length)
        if shape.sphere:
            return fcl.Sphere(shape.sphere.radius)
        mesh = trimesh.load_mesh(urdf.with_name(shape.mesh.filename.rpartition("/")[2]))
        return _bvh(mesh.triangles * shape.mesh.scale)

    def link_poses(self, state):
        planned = dict(zip(self.robot.joint_names, np.array(state, float), strict=True))
        self.model.update_cfg({**self.robot.held, **planned})
        links = {name: name for name in self.model.link_map} | self.loads
        return {name: self.model.get_transform(link) for name, link in links.items()}

    @functools.cache  # noqa: B019  References are few and small.
    def _moves(self, *links):
        """Say whether a planned joint lies between two links or loads."""
        above, chains = {joint.child: joint for joint in self.model.robot.joints}, [set(), set()]
        for chain, name in zip(chains, links, strict=True):
            link = self.loads.get(name, name)
            while link in above:
                chain.add(above[link].name)
                link = above[link].parent
        for name in chains[0] ^ chains[1]:
            joint = self.model.joint_map[name]
            while joint.mimic:
                joint = self.model.joint_map[joint.mimic.joint]
            if joint.name in self.robot.joint_names:
                return True
        return False

    def _pairs(self, state):
        poses = self.link_poses(state)
        links = [(name, _placed(shape, poses[name] @ pose)) for name, shape, pose in self.shapes]
        root = self.model.base_link
        moving = (item for name, item in links if self._moves(name, root))
        yield from itertools.product(moving, self.obstacles)
        for (m, a), (n, b) in itertools.combinations(links, 2):
            if frozenset((m, n)) not in self.robot.exempt and self._moves(m, n):
                yield a, b

    def touches(self, state):
        return any(fcl.collide(a, b) for a, b in self._pairs(state))

    def distance(self, state):
        return max(0.0, min(fcl.distance(a, b) for a, b in self._pairs(state)))

    def path_touches(self, path, step=0.02):
        return any(
            self.touches(state)
            for a, b in itertools.pairwise(path)
            for state in np.linspace(a, b, math.ceil(math.dist(a, b) / step) + 1)
        )


def clutter(rng, count=6, reach=0.8):
    """Return a scene with shapes of every kind, clear of the vertical axis."""
    scene = mlsbmp.Scene()
    ring = trimesh.creation.torus(0.15, 0.02, major_sections=12, minor_sections=6)
    for i in range(count):
        turn = Rotation.from_quat(rng.normal(size=4)).as_quat()
        angle, out = rng.uniform(0, 2 * np.pi), rng.uniform(0.55, 1) * reach
        at = out * np.cos(angle), out * np.sin(angle), rng.uniform(0, reach)
        size = rng.uniform(0.01, 0.3, 3) * reach
        if i % 4 == 0:
            scene.add_box(f"box{i}", size, at, turn)
        elif i % 4 == 1:
            scene.add_cylinder(f"can{i}", size[0] / 2, size[1], at, turn)
        elif i % 4 == 2:
            scene.add_sphere(f"ball{i}", size[0] / 2, at)
        else:
            scene.add_mesh(f"ring{i}", (ring.vertices * reach, ring.faces), at, turn)
    return scene


def free_states(robot, scene, rng, count):
    states = rng.uniform(*robot.bounds.T, (400, len(robot.bounds)))
    free = (state for state in states if mlsbmp.check(robot, scene, [state]) is None)
    return np.array(list(itertools.islice(free, count)))
