"""The problems, planners and questions behind the files in ``stored``.

``make_fixtures.py`` runs this on 0.7.0, and the tests run it on today's code. The stored results
hold digests of the functions and classes below, so an edit to one needs new fixtures.
"""

import functools
import math
from pathlib import Path

import numpy as np
from ompl import geometric as og

import mlsbmp
from mlsbmp import PoseGoal, Problem, Straight, demo
from mlsbmp.collision import ArmProxy
from mlsbmp.heuristics import MapCostToGo
from mlsbmp.protocols import SoFar
from mlsbmp.samplers import ArmSampler, NeuralSampler

STORED = Path(__file__).with_name("stored")
FOOTPRINT = [(-0.15, -0.2), (0.55, -0.2), (0.55, 0.2), (-0.15, 0.2)]
BESIDE_THE_POST = [[turn, 0.6, 0, 1.4, 0, np.pi / 2 - 2, 0] for turn in (-0.9, 0.9)]
GRASP = PoseGoal("hand", (0.8, 0.22, 0.6), (0, 0.7071, 0, 0.7071), offset=(0, 0, 0.11))

shelf, office = functools.cache(demo.shelf_problem), functools.cache(demo.office_problem)


def model(name):
    return mlsbmp.load_model(STORED / f"{name}.safetensors")


# What a user writes.


def straight_line(problem, time_limit, seed, pause=0.0):
    return [problem.start, problem.goal]


class NearZero:
    def __init__(self, spread):
        self.spread = spread

    def sample(self, n, rng):
        return rng.normal(0.0, self.spread, (n, 7))


class ShortSteps(og.RRTConnect):
    def __init__(self, si):
        super().__init__(si)
        self.setRange(0.5)


def keeps_the_elbow_in(q):
    return abs(q[2]) < 1.0


def unicycle(state, control):
    return control[0] * math.cos(state[2]), control[0] * math.sin(state[2]), control[1]


def slide(state, control):
    return state + 0.1 * control


def in_the_square(state):
    return bool(np.abs(state - 2).max() < 2)


# Problems.


def past_the_post(constraint=None):
    scene = mlsbmp.Scene().add_box("post", size=(0.1, 0.1, 0.8), position=(0.6, 0.0, 0.4))
    return Problem.for_arm(shelf().robot, scene, *BESIDE_THE_POST, constraint=constraint)


def upright():
    return past_the_post(mlsbmp.Upright("hand", axis=(-1, 0, 0), tolerance=0.02))


def at_the_shelf(goal, **options):
    return Problem.for_arm(shelf().robot, shelf().scene, shelf().start, goal, **options)


def work_cell():
    """Return a problem with a load, a held joint, an allowed contact and each kind of shape."""
    probe = mlsbmp.Scene().add_cylinder("probe", radius=0.01, height=0.1, position=(0, 0, 0.16))
    robot = shelf().robot.using(held={"gripper": 0.02}).carrying(probe, "hand")
    scene = mlsbmp.Scene().add_sphere("lamp", radius=0.1, position=(0.6, 0.0, 0.5))
    scene.add_mesh("sign", ([(1, 0, 0), (1, 1, 0), (1, 0, 1)], [(0, 1, 2)]))
    scene.add_cloud("scan", np.linspace((-0.8, 0, 0), (-0.8, 0.2, 0.5), 20), radius=0.005)
    scene.allow("probe", "lamp")
    return Problem.for_arm(robot, scene, *BESIDE_THE_POST)


def car():
    ends = (0, 0, 1.57), (0, 5, 1.57)
    options = {"footprint": FOOTPRINT, "car": "reeds-shepp", "turning_radius": 0.6}
    return Problem.on_map(office().map, *ends, **options)


def wall(door=30):
    occupied = np.zeros((40, 60), bool)
    occupied[:, 30] = True
    occupied[door : door + 6, 30] = False
    return Problem.on_map(mlsbmp.Map.from_array(occupied=occupied), (5, 5), (55, 5), radius=0.5)


def yard():
    return Problem.from_dynobench(demo.YARD)


def in_the_office(vehicle):
    return Problem.for_vehicle(vehicle, office().map, (0, 0, 1.57), (0, 2, 1.57))


def users_system():
    bounds = {"state_bounds": [(0, 4)] * 2, "control_bounds": [(-1, 1)] * 2}
    system = mlsbmp.System(slide, **bounds, dt=0.1, is_free=in_the_square)
    return Problem.for_system(system, (0.5, 0.5), (2.0, 1.5), tolerance=0.15)


# Experiments, which share one folder of results.

PROBLEMS = {
    "shelf": shelf,
    "post": past_the_post,
    "upright": upright,
    "orientation": lambda: past_the_post(mlsbmp.Orientation("hand", (0, 1, 0, 0), (3, 3, 3))),
    "pose": lambda: at_the_shelf(GRASP, approach=Straight("hand", (0, 0, 0.1), frame="link")),
    "goal set": lambda: at_the_shelf([shelf().goal, BESIDE_THE_POST[0]]),
    "work cell": work_cell,
    "office": office,
    "car": car,
    "wall": wall,
    "yard": yard,
    "unicycle": lambda: in_the_office(mlsbmp.dynamics.built_in("unicycle1_v0", max_vel=0.4)),
    "snake": lambda: demo.random_problem("snake", seed=1),
    "user's constraint": lambda: past_the_post(keeps_the_elbow_in),
    "user's vehicle": lambda: in_the_office(
        mlsbmp.Vehicle(unicycle, [None], [(-0.5, 0.5), (-1, 1)], dt=0.2, radius=0.2)
    ),
    "user's system": users_system,
}
FIRST_PATH = {"target_cost": math.inf, "simplify": False}
PLANNERS = {  # Each with the problem that it ran on.
    "tuned": ("post", lambda: {"planner": "rrt-connect", "parameters": {"step": 0.05}}),
    "margin": ("post", lambda: {"planner": "default", "margin": 0.005}),
    "stock": ("post", lambda: "ompl:RRTConnect"),
    "OMPL's class": ("post", lambda: og.RRTConnect),
    "our class": ("post", lambda: mlsbmp.planners.ClearanceRRT),
    "user's class": ("post", lambda: ShortSteps),
    "user's function": ("post", lambda: {"planner": straight_line, "parameters": {"pause": 1}}),
    "user's sampler": ("post", lambda: given("default", sampler=NearZero(1.5))),
    "arm model": ("shelf", lambda: given("default", sampler=model("arm-sampler"))),
    "arm sampler": (
        "shelf",
        lambda: given("default", sampler=ArmSampler(shelf(), model("arm-sampler"))),
    ),
    "arm proxy": ("shelf", lambda: given("default", proxy=ArmProxy(shelf().robot, shelf().scene))),
    "clearance net": ("shelf", lambda: given("default", proxy=model("clearance-net"))),
    "cost-to-go": ("shelf", lambda: given("informed-rrtstar", cost_to_go=model("cost-to-go"))),
    "manifold": ("upright", lambda: given("default", manifold=model("manifold"))),
    "map sampler": ("office", lambda: given("rrtstar", sampler=NeuralSampler(office()))),
    "map cost": ("office", lambda: given("informed-rrtstar", cost_to_go=MapCostToGo(office()))),
    "stopping": ("wall", lambda: given("rrtstar", stop=model("stopping"))),
    "stroll": ("wall", lambda: given("stroll", edge_selector=model("stroll"))),
    "steering": (
        "yard",
        lambda: given("rogue", steering=mlsbmp.shipped_model("steering", yard().robot)),
    ),
}
EXPERIMENTS = [
    *((problem, "first path") for problem in PROBLEMS),
    *((problem, planner) for planner, (problem, _) in PLANNERS.items()),
]


def given(planner, **components):
    return {"planner": planner, **FIRST_PATH, **components}


def experiment(problem, planner, seeds=1):
    entry = PLANNERS[planner][1]() if planner in PLANNERS else given("default")
    return mlsbmp.Experiment({problem: PROBLEMS[problem]()}, {planner: entry}, seeds, 30.0)


def table_of(results):
    """Return a line of text for each run, with its key, its outcome and its main counts."""
    columns = ["problem", "planner", "seed", "status", "cost", "seconds", "iterations"]
    return results.frame()[[*columns, "exact_checks"]].to_csv(index=False).splitlines()


# What each model is asked. The answers of 0.7.0 are in stored/expected.json.


def _arm_states():
    return np.linspace(shelf().start, shelf().goal, 5)


def _curve(seconds):
    times, costs = np.array([1e-4, 3e-4]), np.array([80.0, 76.0])
    return SoFar(times, costs, seconds, 50.0, 73.0)


QUESTIONS = {
    "clearance-net": lambda net: [net.clearance(_arm_states()), *net.gradient(_arm_states()).T],
    "clearance-net-moving": lambda net: net.at([(0.5, 0.5)]).clearance([(0.5, 0.5), (0.9, 0.9)]),
    "cost-to-go": lambda net: net.estimate(_arm_states(), shelf().goal),
    "stroll": lambda policy: policy.score(
        np.linspace(0, 1, 3 * len(mlsbmp.lazy.FEATURES)).reshape(3, -1)
    ),
    "stopping": lambda rule: [rule.should_stop(_curve(s)) for s in np.geomspace(4e-4, 10, 12)],
    "ensemble": lambda selector: [*selector.chances(wall(), 0.002).values()],
}
