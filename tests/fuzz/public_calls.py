"""One valid call of each public function, and how a program would go on to use its answer."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from mlsbmp import Map, Problem, Robot, Scene, bridge, demo, pieces, planners, samplers

CUBE = Path(__file__).parents[1] / "helpers" / "cube.urdf"
START, GOAL, TURNED = [-0.5, 0.0], [0.5, 0.0], [0.0, 0.0, 1.0, 0.0]
AROUND = [START, [0.0, 0.5], GOAL]
UPRIGHT = [0.0, 0.0, 0.0, 1.0]
TRIANGLE = [[0.0, -0.25, -1.0], [0.0, 0.25, -1.0], [0.0, 0.0, 1.0]], [[0, 1, 2]]


@functools.cache
def cube():
    return Robot.from_urdf(CUBE)


@functools.cache
def arm():
    return Robot.from_urdf(demo.URDF, demo.SRDF, "arm")


def post():
    return Scene().add_box("post", (0.25, 0.25, 1.0))


def past_the_post():
    return Problem.for_arm(cube(), post(), START, GOAL)


@functools.cache
def floor():
    occupied = np.zeros((16, 24), bool)
    occupied[:10, 12] = True
    return Map.from_array(occupied=occupied, resolution=0.25)


def on_the_floor():
    return Problem.on_map(floor(), [1.0, 1.0], [5.0, 1.0], 0.25)


def slide(state, control):
    return control


def slider():
    return mlsbmp.Vehicle(slide, np.empty((0, 2)), [[-1.0, 1.0]] * 2, 0.25, radius=0.25)


def simulator(**changes):
    return mlsbmp.System(**{**SIMULATOR, **changes})


SIMULATOR = {
    "step": lambda state, control: state + control / 4,
    "state_bounds": [[-1.0, 1.0]] * 2,
    "control_bounds": [[-1.0, 1.0]] * 2,
    "dt": 0.25,
    "is_free": lambda state: abs(state).max() < 0.9,
}


@functools.cache
def yard():
    return Problem.from_dynobench(demo.YARD)


@functools.cache
def driving():
    vehicle, boxes = mlsbmp.dynamics.built_in("unicycle1_v0"), mlsbmp.dynamics.Boxes([[0, 2]] * 2)
    return Problem.for_vehicle(vehicle, boxes, [0.5, 1.0, 0.0], [1.5, 1.0, 0.0], 0.25)


def timed():
    return mlsbmp.Trajectory(["x", "y"], [0.0, 2.0, 4.0], AROUND)


def script():
    """Return a user's SimpleSetup, in which the straight line is free."""
    space = ob.RealVectorStateSpace(2)
    space.setBounds(-1.0, 1.0)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(lambda state: state[1] < 0.75)
    start, goal = (setup.getSpaceInformation().allocState() for _ in range(2))
    start[0:2], goal[0:2] = START, GOAL
    setup.setStartAndGoalStates(start, goal)
    return setup


class Uniform:
    def sample(self, n, rng):
        return rng.uniform(-1, 1, (n, 2))


class Roomy:
    def clearance(self, q):
        return np.ones(len(q))


def planned(problem):
    driven = isinstance(problem.robot, mlsbmp.Vehicle)
    return mlsbmp.plan(problem, iterations=10 if driven else 300, simplify=not driven)


def to_goal(goal, constraint=None, **lines):
    return planned(Problem.for_arm(cube(), post(), START, goal, constraint, **lines))


def in_sequence(*steps):
    return mlsbmp.plan_sequence(cube(), post(), START, steps, 0.5, acceleration=2.0)


def kept(constraint):
    return to_goal(GOAL, constraint)


def solved_by(make):
    """Return a call that makes one of our OMPL planners for a script, and solves with it."""

    def call(**arguments):
        setup = script()
        si = setup.getSpaceInformation()
        setup.setPlanner(make(**{"si": si, **arguments}))
        polls = iter(range(50, 0, -1))
        return bool(setup.solve(ob.PlannerTerminationCondition(lambda: next(polls, 0) == 0)))

    call.__signature__, call.makes = inspect.signature(make), make
    return call


def with_si(make):
    """Return a call that gives a script's SpaceInformation, unless it is given something else."""

    def call(**arguments):
        return type(make(**{"si": script().getSpaceInformation(), **arguments}))

    call.__signature__, call.makes = inspect.signature(make), make
    return call


def used(answer):
    """Use an answer as a program would go on to, and return what can be compared of the outcome."""
    match answer:
        case mlsbmp.Result():
            assert np.isfinite(answer.path).all()
            return answer.status, answer.path.round(9).tolist(), answer.to_dict().keys()
        case Problem():
            return used(planned(answer))
        case Scene():
            return used(Problem.for_arm(cube(), answer, START, GOAL))
        case Robot():
            state = answer.bounds.mean(axis=1)
            return answer.joint_names, dict(answer.held), mlsbmp.check(answer, post(), [state])
        case Map():
            return answer.occupancy.tolist(), used(Problem.on_map(answer, *answer.bounds.T))
        case mlsbmp.MobileRobot():
            return mlsbmp.check(answer, floor(), [[1.0] * len(answer.joint_names)])
        case mlsbmp.Trajectory():
            return answer.joint_names, answer.to_dict(), used(answer.at(answer.duration / 2))
        case np.ndarray():
            return answer.tolist()
        case tuple() | list():
            return [*map(used, answer)]
        case dict():
            return {key: used(value) for key, value in answer.items()}
        case mlsbmp.Fault() | bool() | float() | int() | str() | type() | None:
            return answer
    return type(answer)


@dataclass
class Call:
    """A function, valid arguments by name, and what to do with its answer.

    Attributes:
        spared: Parameters to leave alone: hosts, counts of processes, and those that go unread.
    """

    function: Callable
    arguments: dict
    then: Callable = lambda answer: answer
    spared: tuple = ()

    @property
    def parameters(self):
        listed = inspect.signature(self.function).parameters.values()
        named = [p.name for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        return [
            name for name in {**dict.fromkeys(named), **self.arguments} if name not in self.spared
        ]

    def outcome(self, **changes):
        return used(self.then(self.function(**{**self.arguments, **changes})))


def call(function, *, then=Call.then, spared=(), **arguments):
    return Call(function, arguments, then, spared)


POSE = {"position": [0.0, 0.0, 0.0], "orientation": TURNED}
QUERY = {"start": START, "goal": GOAL}
MOVE = mlsbmp.Straight("cube", (0.0, 0.25, 0.0))
ROUTE = [[1.0, 1.0], [1.5, 1.0]]

# Each entry makes its call anew, since some calls change their objects.
CALLS = {
    "plan": lambda: call(
        mlsbmp.plan, problem=past_the_post(), time_limit=2.0, seed=1, iterations=300, margin=0.125
    ),
    "plan on a map": lambda: call(
        mlsbmp.plan,
        problem=on_the_floor(),
        planner="rrtstar",
        iterations=300,
        time_limit=2.0,
        parameters={"step": 0.25},
    ),
    "plan for a vehicle": lambda: call(
        mlsbmp.plan, problem=driving(), planner="kino-rrt", iterations=30, time_limit=2.0
    ),
    "check": lambda: call(
        mlsbmp.check, robot=cube(), scene=post(), path=[START, GOAL], margin=0.125
    ),
    "check a trajectory": lambda: call(mlsbmp.check, robot=cube(), scene=post(), path=timed()),
    "check on a map": lambda: call(
        mlsbmp.check, robot=mlsbmp.MobileRobot(0.25), scene=floor(), path=[[1.0, 1.0], [5.0, 1.0]]
    ),
    "move_straight": lambda: call(
        mlsbmp.move_straight, robot=cube(), scene=post(), start=START, move=MOVE
    ),
    "read_mujoco": lambda: call(
        mlsbmp.read_mujoco, model=CUBE.with_suffix(".xml"), joints=["x", "y"]
    ),
    "time_path": lambda: call(
        mlsbmp.time_path,
        problem=past_the_post(),
        path=AROUND,
        velocity=[1.0, 1.0],
        acceleration=2.0,
        period=0.125,
    ),
    "plan_many": lambda: call(
        mlsbmp.plan_many, problems=[past_the_post()], seed=1, spared=("workers", "scheduler")
    ),
    "plan_motion": lambda: call(
        mlsbmp.plan_motion,
        problem=past_the_post(),
        start_velocity=[0.25, 0.0],
        acceleration=2.0,
        jerk=32.0,
        period=0.125,
        clearance=0.03125,
        torque=True,
        spared=("refine",),
    ),
    "plan_stop": lambda: call(
        mlsbmp.plan_stop,
        problem=past_the_post(),
        trajectory=mlsbmp.time_path(past_the_post(), AROUND, acceleration=2.0),
        at=0.5,
        acceleration=2.0,
    ),
    "plan_sequence": lambda: call(
        mlsbmp.plan_sequence,
        robot=cube(),
        scene=post(),
        start=START,
        steps=[mlsbmp.Move(GOAL)],
        acceleration=2.0,
        margin=0.0625,
    ),
    "Move": lambda: call(mlsbmp.Move, goal=GOAL, then=in_sequence),
    "Grasp": lambda: call(mlsbmp.Grasp, name="post", link="cube", then=in_sequence),
    "Release": lambda: call(
        mlsbmp.Release,
        name="post",
        then=lambda step: in_sequence(mlsbmp.Grasp("post", "cube"), step),
    ),
    "Through": lambda: call(
        mlsbmp.Through,
        link="cube",
        poses=[[-0.5, 0.25, 0.0, *UPRIGHT]],
        then=lambda move: in_sequence(mlsbmp.Move(move)),
    ),
    "inverse_kinematics": lambda: call(
        mlsbmp.inverse_kinematics,
        robot=cube(),
        scene=post(),
        goal=mlsbmp.PoseGoal("cube", (0.5, 0.0, 0.0)),
        near=START,
        count=2,
    ),
    "Problem.from_ompl": lambda: call(Problem.from_ompl, setup=script()),
    "Space.within": lambda: call(mlsbmp.Space.within, bounds=[[-1.0, 1.0]] * 2),
    "SampledValidator": lambda: call(
        mlsbmp.SampledValidator,
        space=past_the_post().space,
        is_free=lambda q: q[:, 1] < 0.25,
        resolution=0.125,
        then=lambda validator: validator.fault(np.array(AROUND)),
    ),
    "register": lambda: call(mlsbmp.register, method=mlsbmp.samplers.PathNet),
    "parameter": lambda: call(mlsbmp.parameter, default=0.5, least=0.0, most=1.0),
    "bridge.OmplPlanner": lambda: call(
        solved_by(bridge.OmplPlanner), planner="rrt-connect", sampler=Uniform(), seed=1
    ),
    "load_model": lambda: call(
        mlsbmp.load_model, path=Path(mlsbmp.__file__).parent / "models/weights/stroll.safetensors"
    ),
    "shipped_model": lambda: call(mlsbmp.shipped_model, method="steering", vehicle=driving().robot),
    "follow": lambda: call(mlsbmp.follow, problem=driving(), route=ROUTE, seed=1, noise=1.0),
    "build_roadmap": lambda: call(mlsbmp.build_roadmap, problem=driving(), planner="rogue"),
    "Experience": lambda: call(mlsbmp.Experience, head_start=None, capacity=64),
    "attach with lazy checks": lambda: call(
        mlsbmp.attach, setup=script(), experience=mlsbmp.Experience(), lazy=True
    ),
    "attach": lambda: call(
        mlsbmp.attach, setup=script(), sampler=Uniform(), uniform_share=0.5, seed=1
    ),
    "train": lambda: call(
        mlsbmp.train,
        method="manifold",
        source=([[[x / 8, 0.0] for x in range(8)]], lambda q: abs(q[1]) < 0.125),
        spared=("workers", "scheduler", "device"),
    ),
    "view": lambda: call(
        mlsbmp.view,
        problem=past_the_post(),
        path=AROUND,
        block=False,
        then=lambda viewer: viewer.close(),
        spared=("host", "port", "block"),
    ),
    "Robot.from_urdf": lambda: call(Robot.from_urdf, urdf=CUBE, joints=["x"], held={"y": 0.5}),
    "Robot.from_urdf with an SRDF": lambda: call(
        Robot.from_urdf, urdf=demo.URDF, srdf=demo.SRDF, group="arm", exempt=[["hand", "base"]]
    ),
    "Robot.using": lambda: call(cube().using, joints=["y"], held={"x": 0.5}),
    "Robot.using with weights": lambda: call(
        cube().using, weights=[1.0, 0.5], then=lambda robot: robot.weights
    ),
    "Robot.carrying": lambda: call(
        cube().carrying,
        shapes=Scene().add_sphere("tool", 0.125),
        link="cube",
        touch_links=["world"],
    ),
    "Robot.without": lambda: call(
        cube().carrying(Scene().add_sphere("tool", 0.125), "cube").without, name="tool"
    ),
    "Robot.posture": lambda: call(arm().posture, name="open"),
    "Robot.state": lambda: call(cube().state, values=START, spared=("what",)),
    "Robot.link_poses": lambda: call(cube().link_poses, state=START),
    "Scene": lambda: call(Scene, bodies=post()),
    "Scene.add_box": lambda: call(Scene().add_box, name="a", size=[0.25, 0.25, 1.0], **POSE),
    "Scene.add_sphere": lambda: call(Scene().add_sphere, name="a", radius=0.25, position=[0.0] * 3),
    "Scene.add_cylinder": lambda: call(
        Scene().add_cylinder, name="a", radius=0.25, height=1.0, **POSE
    ),
    "Scene.add_capsule": lambda: call(
        Scene().add_capsule, name="a", radius=0.25, height=1.0, **POSE
    ),
    "Scene.add_mesh": lambda: call(Scene().add_mesh, name="a", mesh=TRIANGLE, scale=1.0, **POSE),
    "Scene.add_cloud": lambda: call(
        Scene().add_cloud,
        name="a",
        points=[[0.0, 0.0, 0.0], [0.5, 0.0, 0.0]],
        radius=0.125,
        robot=cube(),
        state=START,
        padding=0.125,
        **POSE,
    ),
    "Scene.move": lambda: call(post().move, name="post", **POSE),
    "Scene.remove": lambda: call(post().remove, name="post"),
    "Scene.allow": lambda: call(post().allow, name="post", other="cube"),
    "Scene.forbid": lambda: call(post().allow("post", "cube").forbid, name="post", other="cube"),
    "Scene.attach": lambda: call(
        post().move("post", (0, 0.5, 0)).add_sphere("part", 0.125).attach,
        name="part",
        robot=cube(),
        link="cube",
        state=START,
    ),
    "Scene.detach": lambda: call(
        post().detach,
        name="part",
        robot=cube().carrying(Scene().add_sphere("part", 0.125), "cube"),
        state=START,
    ),
    "Problem": lambda: call(Problem.for_arm, robot=cube(), scene=post(), **QUERY),
    "Problem.for_body": lambda: call(
        Problem.for_body,
        body=Scene().add_box("die", (0.125, 0.125, 0.125)),
        scene=post(),
        start=[-0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0],
        goal=[0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0],
        bounds=[[-1.0, 1.0]] * 3,
        then=lambda problem: mlsbmp.plan(problem, iterations=200),
    ),
    "Problem.for_arm": lambda: call(
        Problem.for_arm,
        robot=cube(),
        scene=post(),
        start={"x": -0.5, "y": 0.0},
        goal=[GOAL, [0.5, 0.5]],
        retreat=MOVE,
    ),
    "Problem.from_moveit": lambda: call(
        Problem.from_moveit, robot=arm(), scene=demo.SCENE, request=demo.REQUEST
    ),
    "Problem.on_map": lambda: call(
        Problem.on_map, map=floor(), start=[1.0, 1.0], goal=[5.0, 1.0], radius=0.25
    ),
    "Problem.on_map for a car": lambda: call(
        Problem.on_map,
        map=floor(),
        start=[1.0, 1.0, 0.0],
        goal=[2.0, 1.0, 0.0],
        footprint=[[0.0, -0.125], [0.25, 0.0], [0.0, 0.125]],
        car="dubins",
        turning_radius=0.5,
    ),
    "Problem.for_vehicle": lambda: call(
        Problem.for_vehicle,
        vehicle=slider(),
        scene=floor(),
        start=[1.0, 1.0],
        goal=[2.0, 1.0],
        tolerance=0.5,
    ),
    "Problem.for_system": lambda: call(
        Problem.for_system, system=simulator(), tolerance=0.5, **QUERY
    ),
    "Problem.from_dynobench": lambda: call(
        Problem.from_dynobench,
        problem=demo.YARD,
        tolerance=0.25,
        then=lambda problem: problem.start,
    ),
    "Problem.replay": lambda: call(driving().replay, controls=[[0.5, 0.0]] * 20, margin=0.125),
    "PoseGoal": lambda: call(
        mlsbmp.PoseGoal,
        link="cube",
        position=[0.5, 0.0, 0.0],
        orientation=UPRIGHT,
        position_tolerance=0.125,
        offset=[0.0] * 3,
        then=to_goal,
    ),
    "Straight": lambda: call(
        mlsbmp.Straight,
        link="cube",
        by=[0.125, 0.0, 0.0],
        then=lambda move: to_goal(GOAL, approach=move),
    ),
    "Upright": lambda: call(
        mlsbmp.Upright,
        link="cube",
        axis=[0.0, 0.0, 1.0],
        tolerance=0.25,
        up=[0.0, 0.0, 1.0],
        then=kept,
    ),
    "Orientation": lambda: call(
        mlsbmp.Orientation, link="cube", orientation=UPRIGHT, tolerances=[0.25] * 3, then=kept
    ),
    "Constraint": lambda: call(
        mlsbmp.Constraint, test=lambda q: q[1] > -0.125, resolution=0.125, then=kept
    ),
    "Result.save": lambda: call(planned(past_the_post()).save, path=Path("path.json")),
    "Trajectory": lambda: call(
        mlsbmp.Trajectory,
        joint_names=["x", "y"],
        times=[0.0, 2.0, 4.0],
        positions=AROUND,
        velocities=[[0.0, 0.0]] * 3,
        then=lambda made: (made, mlsbmp.check(cube(), post(), made)),
    ),
    "Trajectory.at": lambda: call(timed().at, seconds=1.0),
    "Trajectory.save": lambda: call(timed().save, path=Path("move.json")),
    "Trajectory.load": lambda: (
        timed().save("stored.json") or call(mlsbmp.Trajectory.load, path=Path("stored.json"))
    ),
    "Map.from_array": lambda: call(
        Map.from_array, occupied=[[0, 0], [0, 1]], resolution=0.5, origin=[1.0, 0.0, 0.0]
    ),
    "Map.load": lambda: call(Map.load, path=demo.OFFICE, then=lambda world: world.bounds),
    "Map.to_cells": lambda: call(floor().to_cells, points=ROUTE),
    "Map.to_world": lambda: call(floor().to_world, cells=ROUTE),
    "MobileRobot": lambda: call(
        mlsbmp.MobileRobot, radius=0.25, car="reeds-shepp", turning_radius=0.5
    ),
    "Vehicle": lambda: call(
        mlsbmp.Vehicle,
        dynamics=lambda state, control: (*control, 0.0),
        state_bounds=[None],
        control_bounds=[[-1.0, 1.0]] * 2,
        dt=0.25,
        radius=0.25,
        names=["x", "y", "yaw"],
        then=lambda made: Problem.for_vehicle(made, floor(), [1, 1, 0], [2, 1, 0], 0.5),
    ),
    "System": lambda: call(
        mlsbmp.System,
        **SIMULATOR,
        weights=[1.0, 1.0],
        then=lambda made: Problem.for_system(made, START, GOAL, 0.5),
    ),
    "Cell": lambda: call(mlsbmp.Cell, checker=lambda q: q[0] < 0.5, space=[[-1.0, 1.0]] * 2),
    "Experiment": lambda: call(
        mlsbmp.Experiment,
        problems={"post": past_the_post()},
        planners=["rrt-connect"],
        seeds=2,
        time_limit=1.0,
        then=len,
    ),
    "Experiment.load": lambda: call(
        mlsbmp.Experiment.load, path=demo.URDF.with_name("experiment.yaml"), then=len
    ),
    "Experiment.run": lambda: call(
        mlsbmp.Experiment([past_the_post()], ["rrt-connect"]).run,
        out=Path("results"),
        workers=1,
        export=False,
        spared=("workers", "scheduler", "export"),
    ),
    "Results": lambda: (
        mlsbmp.Experiment([past_the_post()], ["rrt-connect"]).run("stored", 1, export=False)
        and call(mlsbmp.Results, folder=Path("stored"))
    ),
    "HardProblems": lambda: call(mlsbmp.HardProblems, robot=arm(), families=["cage"]),
    "LazyRoadmap": lambda: call(
        mlsbmp.LazyRoadmap,
        size=64,
        then=lambda made: mlsbmp.plan(past_the_post(), "lazy-prm", iterations=300, roadmap=made),
    ),
    "Roadmap.save": lambda: call(
        mlsbmp.build_roadmap(driving(), "rogue").save, path=Path("roadmap.safetensors")
    ),
    "Manifold.fit": lambda: call(
        mlsbmp.Manifold.fit,
        demonstrations=[[[x / 8, 0.0] for x in range(8)]],
        constraint=lambda q: abs(q[1]) < 0.125,
    ),
    "bridge.simple_setup": lambda: call(bridge.simple_setup, problem=past_the_post(), margin=0.125),
    "bridge.ValidityChecker": lambda: call(
        with_si(bridge.ValidityChecker), robot=cube(), scene=post(), margin=0.125
    ),
    "bridge.MapChecker": lambda: call(with_si(bridge.MapChecker), map=floor(), radius=0.25),
    "pieces.ValidStateSampler": lambda: call(with_si(pieces.ValidStateSampler), sampler=Uniform()),
    "pieces.ProxyChecker": lambda: call(with_si(pieces.ProxyChecker), proxy=Roomy()),
    "pieces.ProxyMotionValidator": lambda: call(
        with_si(pieces.ProxyMotionValidator), proxy=Roomy()
    ),
    "collision.ArmProxy": lambda: call(
        mlsbmp.collision.ArmProxy,
        robot=cube(),
        scene=post(),
        margin=0.125,
        then=lambda proxy: proxy.clearance(AROUND),
    ),
    "collision.ArmProxy.clearance": lambda: call(
        mlsbmp.collision.ArmProxy(cube(), post()).clearance, q=AROUND
    ),
    "collision.ArmProxy.gradient": lambda: call(
        mlsbmp.collision.ArmProxy(cube(), post()).gradient, q=AROUND
    ),
    "samplers.DensitySampler": lambda: call(
        samplers.DensitySampler,
        space=[[-1.0, 1.0]] * 2,
        capacity=64,
        then=lambda made: made.sample(2, np.random.default_rng(0)),
    ),
    "samplers.DensitySampler.sample": lambda: call(
        samplers.DensitySampler([[-1, 1]] * 2).sample, n=2, rng=np.random.default_rng(0)
    ),
    "samplers.DensitySampler.observe": lambda: call(
        samplers.DensitySampler([[-1, 1]] * 2).observe, q=AROUND, free=[1, 0, 1]
    ),
    "samplers.NeuralSampler": lambda: call(
        samplers.NeuralSampler,
        problem=on_the_floor(),
        then=lambda made: made.sample(2, np.random.default_rng(0)),
    ),
    "heuristics.MapCostToGo": lambda: call(
        mlsbmp.heuristics.MapCostToGo,
        problem=on_the_floor(),
        then=lambda made: made.estimate(np.array(ROUTE), np.array([5.0, 1.0])),
    ),
    "dynamics.Boxes": lambda: call(
        mlsbmp.dynamics.Boxes,
        bounds=[[0.0, 4.0]] * 2,
        centres=[[3.0, 3.0]],
        sizes=[[1.0, 1.0]],
        then=lambda made: Problem.for_vehicle(slider(), made, [1, 1], [2, 1], 0.5),
    ),
    "dynamics.built_in": lambda: call(mlsbmp.dynamics.built_in, name="unicycle1_v0", dt=0.125),
    "dynamics.read_vehicle": lambda: (
        Path("model.yaml").write_text("dynamics: unicycle1")
        and call(mlsbmp.dynamics.read_vehicle, path=Path("model.yaml"))
    ),
    "maps.read_scenarios": lambda: (
        Path("a.scen").write_text("version 1\n0 a.map 2 2 0 0 1 1 1.41\n")
        and call(mlsbmp.maps.read_scenarios, path=Path("a.scen"))
    ),
    **{
        f"planners.{name}": lambda name=name: call(
            solved_by(getattr(planners, name)), seed=1, simplify=True
        )
        for name in (
            "RRTConnect",
            "ClearanceRRT",
            "RRTstar",
            "InformedRRTstar",
            "LazyPRM",
            "StrOLL",
        )
    },
}
